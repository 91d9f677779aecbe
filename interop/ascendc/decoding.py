"""Turns the description of a call into the device's decoded ops.

Each line of the source gets one `tiling` op for each kind of instruction that it issues, and the numbers of each
call are filled into that, as they are for an op in a loop. So a long run makes no more IR than a short one.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, TypeVar

from xdsl.dialects.builtin import UnrealizedConversionCastOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from ...dialects import tiling
from ...dialects.locations import error_at
from ...dialects.tiling.roles import Role, cross_core_problem
from ...dialects.warnings import HasChipWarnings, warn
from ...hardware.errors import CompileError
from ...hardware.units import CoreKind, Memory, Pipe
from ...interpreter.device.events import BufferInstance, DecodedOp, Event, EventKind
from ...interpreter.device.execution.decoding import (
    InstructionDecoder,
    decode_cross_flag,
    decode_flag,
    decode_sync_all,
)
from .auto_sync import Reach
from .calls import FORMS
from .calls.forms import (
    Answer,
    Barrier,
    Caveat,
    CoreState,
    CrossFlag,
    Dump,
    Flag,
    InstructionStep,
    Invalid,
    LocalBuffer,
    Modes,
    NotModelled,
    Order,
    Site,
    SyncAll,
)
from .memory import SourceMemory
from .messages import at_site, buffer_name
from .process import Call, Process

_Op = TypeVar("_Op", bound=Operation)


class Issue(NamedTuple):
    """An op to issue. Only an instruction has a `reach`."""

    event: Event
    reach: Reach | None = None
    gm_offset: int | None = None
    """Where its place in `gm` is, from the address that the call gives."""


@dataclass(eq=False, slots=True)
class CallPlan:
    """What one call does on one kind of core in given modes."""

    call: Call
    modes: Modes
    """The modes after it."""
    following: dict[bytes, CallPlan]
    """The plans for those modes, by description."""
    steps: list[Issue | Order] = field(default_factory=list[Issue | Order])
    answer: int = 0
    dump: Dump | None = None
    has_result: bool = False
    """Whether its last instruction gives the answer."""


class CallDecoder:
    """Decodes the calls of one launch, and puts their ops in its body."""

    def __init__(
        self, launch: tiling.LaunchOp, roles: Sequence[Role], memory: SourceMemory, process: Process
    ) -> None:
        self._launch, self._roles, self._memory, self._process = launch, roles, memory, process
        self._soc = memory.host.soc
        self._plans: dict[tuple[Role, Modes], dict[bytes, CallPlan]] = {}
        self._ops: dict[Hashable, Operation] = {}
        self._decoders: dict[Hashable, InstructionDecoder] = {}
        self._syncs: dict[Hashable, list[Event]] = {}
        self.ordering = cache(self._ordering)
        self._buffers: dict[tuple[LocalBuffer, int], BufferInstance] = {}
        self._in_gm = tiling.WorkspaceOp(0).result
        self.extent: dict[Memory, int] = {}

    def plans(self, role: Role, modes: Modes) -> dict[bytes, CallPlan]:
        return self._plans.setdefault((role, modes), {})

    def plan(self, description: bytes, role: Role, modes: Modes) -> CallPlan:
        core = CoreState(self._soc, modes)
        try:
            call = self._process.parse(description)
            steps = list(FORMS[call.form](core, *call.arguments)) if call.form in FORMS else []
        except NotModelled as problem:
            call = self._process.parse_head(description)
            raise CompileError(f"{call.site}: error: {call.name} {problem} is unsupported") from None
        except Invalid as problem:
            raise CompileError(f"{self._process.parse_head(description).site}: error: {problem}") from None
        plan = CallPlan(call, core.modes, self.plans(role, core.modes))
        for step in steps:
            match step:
                case InstructionStep():
                    plan.steps += (issues := self._instruction(call, step, role))
                    plan.has_result = any(issue.event.decoded.op.results for issue in issues)
                case Order():
                    is_needed = step.earlier is not step.later or not self._soc.orders(step.later)
                    plan.steps += [step] if is_needed and self._is_own(call, role, step) else []
                case Answer():
                    plan.answer = step.bits
                case Caveat():
                    warn(self.marker(call), f"{call.name} {step.text}")
                case Dump():
                    plan.dump = step
                case _:
                    plan.steps += map(Issue, self._synchronisation(call, step, role))
        self.plans(role, modes)[description] = plan
        return plan

    def marker(self, call: Call) -> Operation:
        """An op that only stands for a call, in messages."""
        key = call.site, call.name
        if key not in self._ops:
            self._ops[key] = at_site(tiling.BarrierOp(None), call.site, call.name)
        return self._ops[key]

    def _ordering(
        self, site: Site, name: str, earlier: Pipe, later: Pipe, free_id: int | None, role: Role
    ) -> list[Event]:
        call = Call("order", name, site, [])
        if free_id is None:
            return self._synchronisation(call, Barrier(later if earlier is later else None), role)
        flags = (Flag(op_type, earlier, later, free_id) for op_type in (tiling.SetFlagOp, tiling.WaitFlagOp))
        return [event for flag in flags for event in self._synchronisation(call, flag, role)]

    def _synchronisation(
        self, call: Call, step: Flag | CrossFlag | Barrier | SyncAll, role: Role
    ) -> list[Event]:
        key = call.site, call.name, type(step), step, role.kind
        if key not in self._syncs:
            self._syncs[key] = [
                Event(each, None, 0, ()) for each in self._decode_synchronisation(call, step, role)
            ]
        return self._syncs[key]

    def buffer(self, buffer: LocalBuffer, role: Role) -> BufferInstance:
        in_ub = buffer.memory is Memory.UB
        sub_block = (role.sub_block if buffer.sub_block is None else buffer.sub_block) if in_ub else 0
        key = buffer._replace(sub_block=None), sub_block
        if key not in self._buffers:
            name, op = buffer_name(buffer), tiling.AllocOp(buffer.memory, buffer.size, address=buffer.address)
            op.result.name_hint = (
                re.sub(r"^(?=\d)|\W", "", name.replace(" ", "_"), flags=re.ASCII).lstrip("0123456789") or None
            )
            op.location = at_site(op, buffer.declared).location if buffer.declared else self._launch.location
            if (buffer.memory, sub_block) not in self._memory.wholes:
                raise error_at(
                    op, f"no core of this launch on {self._soc.name} has this {buffer.memory.name}"
                )
            self._launch.body.block.add_op(op)
            if buffer.declared:
                self._warn(op)
                end = min(buffer.address + buffer.size, self._soc.capacity[buffer.memory])
                self.extent[buffer.memory] = max(self.extent.get(buffer.memory, 0), end)
            self._buffers[key] = self._memory.add_on_chip(name, op, buffer.address, sub_block)
        return self._buffers[key]

    def _is_own(self, call: Call, role: Role, parts: Sequence[Pipe | Memory], is_work: bool = False) -> bool:
        """Whether this core has all of these. In a mixed kernel, a call for the other kind of core does nothing."""
        foreign = [part for part in parts if role.kind and CoreKind.owning(part) not in (None, role.kind)]
        if foreign and len(self._roles) == 1:
            cause = f"{call.name} needs {foreign[0].name}, which a {role.kind} core lacks"
            if is_work:
                advice = "note: declare a kernel that uses both kinds of core as __mix__(1, 2)"
                raise error_at(self.marker(call), f"{cause}\n{advice}")
            warn(self.marker(call), f"{cause}, so it does nothing")
        return not foreign

    def _add(self, op: _Op, call: Call) -> _Op:
        self._launch.body.block.add_op(at_site(op, call.site, call.name))
        try:
            op.verify()
        except VerifyException as problem:
            cause = re.search(r"does not verify: (.*)", str(problem))
            raise error_at(
                op, f"{call.name}: {cause[1] if cause else str(problem).strip().splitlines()[0]}"
            ) from None
        self._warn(op)
        return op

    def _warn(self, op: Operation) -> None:
        for message in op.warnings(self._soc) if isinstance(op, HasChipWarnings) else ():
            warn(op, message)

    def _instruction(self, call: Call, instruction: InstructionStep, role: Role) -> list[Issue]:
        memories = [place.memory for place in instruction.places]
        if not self._is_own(
            call, role, [each for each in memories if each is not Memory.GM][:1], is_work=True
        ):
            return []
        on_chip = [
            (self.buffer(place.buffer, role), place.offset) for place in instruction.places if place.buffer
        ]
        lengths = [
            (keyword, 1 if isinstance(given, int) else len(given))
            for keyword, given in instruction.clauses.items()
        ]
        key = call.site, call.name, instruction.op_type, *memories, *lengths, *instruction.properties.items()
        if (decoder := self._decoders.get(key)) is None:
            decoder = self._decoders[key] = InstructionDecoder(
                self._new_instruction(call, instruction, role), self._soc
            )
        numbers: list[int] = []
        for clause in instruction.op_type.clause_defs():
            given = instruction.clauses.get(
                clause.keyword, [] if clause.default is None else [clause.default] * (clause.length or 0)
            )
            numbers += [given] if isinstance(given, int) else given
        decoded = decoder.decode(*(each for place in on_chip for each in place), *numbers)
        in_gm = next((place.offset for place in instruction.places if not place.buffer), None)
        return [Issue(Event(decoded, None, 0, ()), Reach.of(decoded), in_gm)]

    def _new_instruction(self, call: Call, instruction: InstructionStep, role: Role) -> tiling.Instruction:
        places = [
            (self.buffer(place.buffer, role).op.results[0] if place.buffer else self._in_gm, place.offset)
            for place in instruction.places
        ]
        if instruction.properties.get("split"):
            peer = self._add(tiling.PeerOp.of(places[-2][0], 1), call)
            places[-1] = peer.result, places[-1][1]
        op = self._add(instruction.op_type.of(places, instruction.clauses, **instruction.properties), call)
        if op.results:
            # The device waits only for a result that has a use.
            self._launch.body.block.add_op(UnrealizedConversionCastOp.get(op.results, op.result_types))
        return op

    def _decode_synchronisation(
        self, call: Call, step: Flag | CrossFlag | Barrier | SyncAll, role: Role
    ) -> Iterator[DecodedOp]:
        soc, pipes = self._soc, [each for each in step if isinstance(each, Pipe)]
        if not self._is_own(call, role, pipes):
            return
        if missing := [pipe for pipe in pipes if not soc.has_pipe(pipe)]:
            raise error_at(self.marker(call), f"{soc.name} has no pipe {missing[0].name}")
        match step:
            case Flag():
                flag = self._add(step.op_type.of(step.source, step.destination, step.event_id), call)
                yield decode_flag(flag, soc, step.event_id)
            case Barrier():
                kind = EventKind.BARRIER if step.pipe else EventKind.BARRIER_ALL
                yield DecodedOp(self._add(tiling.BarrierOp(step.pipe), call), kind, step.pipe or Pipe.S)
            case CrossFlag():
                cross = self._across_cores(step.op_type.of(step.pipe, step.mode, step.flag_id), call, role)
                peers = sum(each.kind is not role.kind for each in self._roles)
                yield decode_cross_flag(cross, soc, peers, step.flag_id)
            case SyncAll():
                has_vectors = any(each.kind is not CoreKind.CUBE for each in self._roles)
                every = self._across_cores(tiling.SyncAllOp(step.vector_only and has_vectors), call, role)
                yield from decode_sync_all(every, role.kind, len(self._roles) > 1)

    def _across_cores(self, op: _Op, call: Call, role: Role) -> _Op:
        self._add(op, call)
        kinds = {each.kind for each in self._roles if each.kind}
        # A wait that leaves out its mode takes the counter that modes 0 to 2 share.
        if problem := cross_core_problem(op, {role.kind} if role.kind else set(), kinds, self._soc):
            raise error_at(op, problem)
        return op
