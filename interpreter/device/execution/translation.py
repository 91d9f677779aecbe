"""Translates a kernel into a Python function that lists the events of one core.

    scf.for %i = %zero to %four step %one {
      tiling.copy %x[%i * 256] to %a length 256
    }

becomes, in outline,

    for i in tracer.loop(0, 4, 1):
        emit(Event(decode(a, 0, 256), x, i * 256, (i,)))

Each kind of core of a mixed launch gets a function of its own, and so does each vector core of a block.
The generated text holds only numbers and names made here. Nothing that a program spells becomes code.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any, Protocol, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, i1, i64
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.hints import isa

from ....dialects import tiling
from ....dialects.literals import encode
from ....dialects.locations import error_at
from ....dialects.tiling.buffers import origins
from ....dialects.tiling.linear import spell_index, variables
from ....dialects.tiling.operands import scalar_literal
from ....dialects.tiling.roles import Role, check_roles, most_blocks, roles
from ....hardware.units import CoreKind, Memory, Pipe
from ..events import BufferInstance, Core, DecodedOp, Event, EventKind, OpStream, Undefined
from ..faults import FaultKind, PendingScalarFault, fault
from ..semantics.base import semantics_of
from ..semantics.marks import INPUT
from .dataflow import backward_slice, block_of, clause_values, deciding_values, forward_slice, work_values
from .decoding import InstructionDecoder, decode_cross_flag, decode_flag, decode_sync_all
from .float_maths import FLOAT_TYPES, float_constant, float_function
from .host import HostProgram, HostTask
from .index_maths import HELPERS, formula
from .printing import decode_print, decode_print_buffer, spell_message

Scalar: TypeAlias = int
"""The result of a scalar read."""

ReadResult: TypeAlias = tuple[Scalar, Undefined | None]

CoreProgram: TypeAlias = Generator[Event, ReadResult | None, None]
"""Lists a core's events. It yields each scalar read of data, and is sent the result."""


class TranslatedKernel:
    """A launch, ready to list the events of any of its cores."""

    def __init__(self, task: HostTask, launch: tiling.LaunchOp, host: HostProgram) -> None:
        self.task, self.op, self.soc, self.blocks = task, launch, host.soc, launch.cores.value.data
        check_roles(launch, self.soc)
        self.roles = roles(launch, self.soc)
        self.cores = self.blocks * len(self.roles)
        self.data_reads = [op for op in launch.walk() if _reads_data(op)]
        """The scalar reads from anything but a table. With none, the events do not depend on data."""
        translator = KernelTranslator(
            host, self.roles, forward_slice(op.results[0] for op in self.data_reads)
        )
        self._programs = {role: translator.translate(launch, role) for role in self.roles}
        self.has_cross_flags = bool(translator.cross_modes)
        self.spans_blocks = tiling.CrossMode.ALL in translator.cross_modes
        """Whether flags join its blocks, so that these cannot run one after another."""
        self.semantics = cache(semantics_of)
        self.buffers = translator.buffers
        self.loop_sizes = translator.loop_sizes
        """How many ops the body of each loop has."""
        self.prints = translator.prints
        deciders = (each for each in launch.walk() if not isinstance(each, tiling.AssertOp))
        deciding = (
            backward_slice(chain.from_iterable(map(deciding_values, deciders))) if self.data_reads else ()
        )
        self.deciding_reads = [op for op in self.data_reads if op.results[0] in deciding]
        """The reads of data that may affect an address or a branch, and so the time."""
        self.extent: dict[Memory, int] = {}
        """How far into each memory its buffers reach."""
        self.spaces = {buffer.space for buffer in self.buffers}
        for buffer in self.buffers:
            end = min(buffer.address + buffer.size, self.soc.capacity[buffer.memory])
            self.extent[buffer.memory] = max(self.extent.get(buffer.memory, 0), end)

    def start(self, tracer: Tracer, core: Core) -> CoreProgram:
        return self._programs[core.role](tracer, core.block)

    def stream_of(self, events: Sequence[Event]) -> OpStream:
        """The same object for events that differ only in their addresses in `gm`."""
        ops = tuple([event.decoded for event in events])
        return self._streams.get(ops) or self._streams.setdefault(ops, OpStream(ops))

    @cached_property
    def _streams(self) -> WeakValueDictionary[tuple[DecodedOp, ...], OpStream]:
        return WeakValueDictionary()

    @cached_property
    def teams(self) -> list[list[Core]]:
        """The cores, in sets that no flag joins. A team is one block, or the whole launch."""
        most = most_blocks(self.op, self.soc)
        if not 1 <= self.blocks <= most:
            asks = f"{self.blocks} {'blocks' if len(self.roles) > 1 else 'cores'}"
            cause = f"this launch asks for {asks}, and {self.soc.name} allows 1 to {most} for it"
            raise fault(FaultKind.LIMIT, self.op, cause)
        blocks = [[self._core(block, role) for role in self.roles] for block in range(self.blocks)]
        return [list(chain(*blocks))] if self.spans_blocks else blocks

    def _core(self, block: int, role: Role) -> Core:
        number = block * sum(each.kind is role.kind for each in self.roles) + role.sub_block
        name = f"{role.kind} core {number}" if len(self.roles) > 1 else f"core {number}"
        return Core(block * len(self.roles) + self.roles.index(role), block, role, name)


def _reads_data(op: Operation) -> bool:
    if not (isinstance(op, tiling.Instruction) and op.results) or (op.WRITES and not op.results[0].uses):
        return False
    return not isinstance(op.buffers[0].owner, tiling.TableOp)


def assumed_number(read: Operation) -> int:
    """What an estimate takes a scalar read of data to give."""
    return read.assume.value.data if isinstance(read, tiling.ReadOp) and read.assume else 0


def assumed_value(read: Operation) -> Scalar:
    """That number, as a kernel holds it."""
    if isinstance(read, tiling.ReadOp) and read.assume and read.element.is_float:
        return scalar_literal(encode(assumed_number(read), read.element))
    return assumed_number(read)


class Tracer(Protocol):
    """What a translated kernel calls."""

    events: list[Event]

    def loop(
        self, op: scf.ForOp, start: int, stop: int, step: int, work: IterationWork | None
    ) -> Iterable[int]: ...

    def read_table(self, event: Event) -> Scalar: ...

    def decided_by(self, undefined: Undefined) -> None: ...

    def assertion_failed(self, op: tiling.AssertOp, message: str, iterations: Sequence[int]) -> None: ...


IterationWork = Callable[[Any], Sequence[Any]]
"""For an array of a loop's indices, the values that decide how much work each of those iterations is."""


class KernelTranslator:
    """Writes the Python text of one kernel. Objects that the text needs go into its global scope."""

    def __init__(self, host: HostProgram, roles: Sequence[Role], from_data: Collection[SSAValue]) -> None:
        """Each value in `from_data` gets a second variable, which holds an `Undefined` or None."""
        self.host, self.soc, self.roles, self.from_data = host, host.soc, roles, from_data
        self.prints = False
        self.role = roles[0]
        """The core that is being translated for."""
        self.lines: list[str] = []
        self.scope: dict[str, Any] = {
            "__builtins__": {},
            "new": tuple[Any, ...].__new__,
            "Event": Event,
            **HELPERS,
        }
        self.names: dict[SSAValue, str] = {}
        self.buffers: list[BufferInstance] = []
        self.loop_sizes: dict[Operation, int] = {}
        self.cross_modes: set[tiling.CrossMode] = set()
        self.allocations: dict[tiling.AllocOp, list[list[BufferInstance]]] = {}
        """The copies of each buffer, for each core of a block that has its memory."""
        self.decoders: dict[tiling.Instruction, InstructionDecoder] = {}

    def translate(self, launch: tiling.LaunchOp, role: Role) -> Callable[[Tracer, int], CoreProgram]:
        self.role = role
        self.lines = [
            f"def kernel(tracer, {self.define(launch.core)}):",
            " emit, at0 = tracer.events.append, ()",
            " yield from ()",
        ]
        self.block(launch.body.block, " ", 0, ())
        exec(compile("\n".join(self.lines), "<kernel>", "exec"), self.scope)
        return self.scope["kernel"]

    def constant(self, value: object) -> str:
        self.scope[name := f"k{len(self.scope)}"] = value
        return name

    def define(self, value: SSAValue) -> str:
        return self.names.setdefault(value, f"v{len(self.names)}")

    def name(self, value: SSAValue) -> str:
        if value not in self.names:
            buffers, op = self.host.by_value, value.owner
            found = (
                [buffers[each] for each in op.buffers] if isinstance(op, tiling.ListOp) else buffers[value]
            )
            self.names[value] = self.constant(found)
        return self.names[value]

    def expression(self, index: tiling.Index) -> str:
        return spell_index(index, self.name)

    def event(self, decoded: str, depth: int, in_gm: str = "None, 0") -> str:
        """Python for an `Event`. It calls `tuple.__new__`, which is faster than a named tuple's constructor."""
        return f"new(Event, ({decoded}, {in_gm}, at{depth}))"

    def block(self, block: Block, indent: str, depth: int, results: Sequence[SSAValue]) -> None:
        """`results` receive what the block yields, and `depth` counts the loops around it."""
        self.lines.append(f"{indent}pass")
        for op in block.ops:
            if self.from_data and (undefined := self.undefined(deciding_values(op))):
                self.lines.append(f"{indent}if {undefined}: tracer.decided_by({undefined})")
            if isinstance(op, scf.ForOp):
                self.loop(op, indent, depth)
            elif isinstance(op, scf.IfOp):
                self.lines.append(f"{indent}if {self.name(op.cond)} & 1:")
                self.block(op.true_region.block, indent + " ", depth, op.results)
                for otherwise in op.false_region.blocks:
                    self.lines.append(f"{indent}else:")
                    self.block(otherwise, indent + " ", depth, op.results)
            elif isinstance(op, tiling.CorePartOp):
                if self.role.runs(op):
                    self.names |= dict.fromkeys(op.body.block.args, f"({self.role.sub_block})")
                    self.block(op.body.block, indent, depth, ())
            elif isinstance(op, scf.YieldOp):
                self.assign(op, indent, results, op.operands)
            elif line := self.statement(op, depth):
                self.lines.append(indent + line)
                if op.results and op.results[0] in self.from_data and not isinstance(op, tiling.Instruction):
                    self.lines.append(f"{indent}u{self.name(op.results[0])} = {self.undefined_result(op)}")

    def undefined(self, values: Iterable[SSAValue]) -> str:
        """Python for why any of these values is undefined. It is empty if none can be."""
        return " or ".join(
            dict.fromkeys(f"u{self.name(value)}" for value in values if value in self.from_data)
        )

    def undefined_result(self, op: Operation) -> str:
        """The value that a select drops counts for nothing."""
        if not isinstance(op, arith.SelectOp):
            return self.undefined(op.operands)
        condition, chosen, other = (self.undefined([value]) or "None" for value in op.operands)
        return f"{condition} or ({chosen} if {self.name(op.cond)} & 1 else {other})"

    def assign(
        self, op: Operation, indent: str, targets: Sequence[SSAValue], values: Sequence[SSAValue]
    ) -> None:
        if [value.type for value in targets] != [value.type for value in values]:
            raise error_at(op, "the values that a region yields do not match its results")
        _require_indices(op, targets)
        if targets:
            left, right = list(map(self.define, targets)), list(map(self.name, values))
            for target, value in zip(targets, values, strict=True):
                if target in self.from_data:
                    left.append(f"u{self.name(target)}")
                    right.append(self.undefined([value]) or "None")
            self.lines.append(f"{indent}{', '.join(left)} = {', '.join(right)}")

    def loop(self, op: scf.ForOp, indent: str, depth: int) -> None:
        body = op.body.block
        index, *carried = body.args
        _require_indices(op, [index])
        parts = [each.body.block for each in body.ops if isinstance(each, tiling.CorePartOp)]
        self.loop_sizes[op] = len(body.ops) + max((len(part.ops) for part in parts), default=0)
        self.assign(op, indent, carried, op.iter_args)
        step = f"{self.constant(partial(_checked_step, op))}({self.name(op.step)}, at{depth})"
        bounds = f"{self.name(op.lb)}, {self.name(op.ub)}, {step}"
        header = len(self.lines)
        self.lines.append(f"{indent} at{depth + 1} = at{depth} + ({self.define(index)},)")
        self.block(body, indent + " ", depth + 1, carried)
        work = [] if carried else self.work_function(body, f"work{depth}")
        call = f"tracer.loop({self.constant(op)}, {bounds}, {f'work{depth}' if work else None})"
        self.lines[header:header] = [indent + line for line in (*work, f"for {self.name(index)} in {call}:")]
        self.assign(op, indent, op.results, carried)

    def work_function(self, body: Block, name: str) -> list[str]:
        """The text of a loop's `IterationWork`, or no lines if that cannot be computed before the loop runs."""
        local = [value for value in backward_slice(work_values(body), body) if block_of(value) is body]
        needed = backward_slice(local)
        lines = [f"def {name}({self.name(body.args[0])}):"]
        for op in body.ops:
            if needed.isdisjoint(op.results) or isinstance(op, arith.ConstantOp):
                continue
            if _reads_data(op):
                lines.append(f" {self.name(op.results[0])} = {self.constant(assumed_value(op))}")
            elif isinstance(op, tiling.ReadOp) and op.element.is_integer:
                table = self.constant(partial(_look_up, self.host.by_value[op.source.buffer], op))
                offset = self.expression(op.source.offset)
                lines.append(f" {self.name(op.result)} = {table}({offset})")
            elif text := formula(op):
                lines.append(f" {self.name(op.results[0])} = {text.format(*map(self.name, op.operands))}")
            else:
                return []
        return [*lines, f" return [{', '.join(sorted(map(self.name, local)))}]"]

    def statement(self, op: Operation, depth: int) -> str | None:
        match op:
            case _ if formula(op) and not isinstance(op, arith.IndexCastOp):  # the commonest, so first
                return self.index_maths(op, depth)
            case tiling.Instruction():
                return self.instruction(op, depth)
            case tiling.FlagOp():
                self.require_pipes(op, op.source.data, op.destination.data)
                decode = self.constant(cache(partial(decode_flag, op, self.soc)))
                return f"emit({self.event(f'{decode}({self.expression(op.event_id)})', depth)})"
            case tiling.BarrierOp():
                barrier = (
                    DecodedOp(op, EventKind.BARRIER, op.pipe.data)
                    if op.pipe
                    else DecodedOp(op, EventKind.BARRIER_ALL, Pipe.S)
                )
                self.require_pipes(op, barrier.pipe)
                return f"emit({self.event(self.constant(barrier), depth)})"
            case tiling.CrossFlagOp():
                self.require_pipes(op, op.pipe.data)
                self.cross_modes.add(op.cross_mode)
                peers = sum(role.kind is not self.role.kind for role in self.roles)
                decode = self.constant(cache(partial(decode_cross_flag, op, self.soc, peers)))
                return f"emit({self.event(f'{decode}({self.expression(op.flag_id)})', depth)})"
            case tiling.SyncAllOp():
                self.cross_modes.add(tiling.CrossMode.ALL)
                steps = decode_sync_all(op, self.role.kind, len(self.roles) > 1)
                return "; ".join(f"emit({self.event(self.constant(step), depth)})" for step in steps)
            case tiling.AllocOp():
                decoded = DecodedOp(op, EventKind.ALLOC, Pipe.S, allocated=self.allocate(op))
                is_renewed = depth and self.role.kind in (None, CoreKind.owning(op.memory))
                return f"emit({self.event(self.constant(decoded), depth)})" if is_renewed else None
            case tiling.PrintOp():
                self.prints = True
                decoded = f"{self.constant(partial(decode_print, op))}({self.message_values(op)})"
                return f"emit({self.event(decoded, depth)})"
            case tiling.PrintBufferOp():
                self.prints = True
                arguments = (
                    f"{self.name(op.buffer)}, {self.expression(op.offset)}, {self.expression(op.count)}"
                )
                decoded = f"{self.constant(partial(decode_print_buffer, op, self.soc))}({arguments})"
                return f"emit({self.event(decoded, depth)})"
            case tiling.AssertOp():
                message = f"{self.constant(partial(spell_message, op))}({self.message_values(op)})"
                failure = f"tracer.assertion_failed({self.constant(op)}, {message}, at{depth})"
                return f"if not {self.name(op.condition)} & 1: {failure}"
            case tiling.PeerOp():
                return f"{self.define(op.result)} = {self.peer(op, depth)}"
            case tiling.SlotOp() | tiling.PickOp():
                return f"{self.define(op.result)} = {self.choice(op, depth)}"
            case arith.ConstantOp() if isa(op.value, IntegerAttr):
                _require_indices(op, op.results)
                if (number := i64.normalized_value(op.value.value.data)) is None:
                    raise error_at(op, "this index does not fit in 64 bits")
                self.names[op.result] = f"({number & 1 if op.result.type == i1 else number})"
                return None
            case arith.ConstantOp() if (bits := float_constant(op)) is not None:
                self.names[op.result] = f"({bits})"
                return None
            case _ if function := float_function(op, self.soc):
                operands = ", ".join(map(self.name, op.operands))
                return f"{self.define(op.results[0])} = {self.constant(function)}({operands})"
            case _:
                return self.index_maths(op, depth)

    def message_values(self, op: tiling.PrintOp | tiling.AssertOp) -> str:
        return ", ".join(
            f"None if {self.undefined(variables(index)) or 0} else {self.expression(index)}"
            for index in op.values
        )

    def require_pipes(self, op: Operation, *pipes: Pipe) -> None:
        for pipe in pipes:
            if not self.soc.has_pipe(pipe):
                raise error_at(op, f"{self.soc.name} has no pipe {pipe.name}")

    def choice(self, op: tiling.SlotOp | tiling.PickOp, depth: int) -> str:
        choices, index = self.name(op.choices), self.expression(op.index)
        if isinstance(alloc := op.choices.owner, tiling.AllocOp):
            copies = alloc.copies.value.data
            return choices if copies == 1 else f"{choices}[({index}) % {copies}]"
        return f"{self.constant(partial(_pick, op))}({choices}, {index}, at{depth})"

    def peer(self, op: tiling.PeerOp, depth: int) -> str:
        alloc = origins(op.result)[0].owner
        assert isinstance(alloc, tiling.AllocOp)
        by_copy = self.constant(list(zip(*self.allocations[alloc], strict=True)))
        choices = f"{by_copy}[{self.name(op.choices)}.copy]"
        return f"{self.constant(partial(_pick, op))}({choices}, {self.expression(op.index)}, at{depth})"

    def index_maths(self, op: Operation, depth: int) -> str:
        text = formula(op)
        if text is None:
            raise error_at(op, f"a kernel cannot run {op.name}; it has scf.for, scf.if and arith ops")
        _require_indices(op, [*op.operands, *op.results])
        operands = list(map(self.name, op.operands))
        divides = "//" in text or "%" in text or "divide" in text
        if divides and not (isinstance(op.operands[1].owner, arith.ConstantOp) and operands[1] != "(0)"):
            operands[1] = f"{self.constant(partial(_divisor, op))}({operands[1]}, at{depth})"
        return f"{self.define(op.results[0])} = {text.format(*operands)}"

    def instruction(self, op: tiling.Instruction, depth: int) -> str:
        if op not in self.decoders:
            self.decoders[op] = InstructionDecoder(op, self.soc)
        decoder = self.decoders[op]
        places = [f"{self.name(place.buffer)}, {self.expression(place.offset)}" for place in op.places]
        in_gm = "None, 0" if decoder.gm_position is None else places.pop(decoder.gm_position)
        numbers = [self.expression(index) for indices in op.clauses.values() for index in indices]
        decode, arguments = decoder.decode, places + numbers
        if self.from_data and (undefined := self.undefined(clause_values(op, is_data=True))):
            decode, arguments = (
                decoder.decode_marked,
                [f"({undefined}).mark if {undefined} else {INPUT}", *arguments],
            )
        event = self.event(f"{self.constant(decode)}({', '.join(arguments)})", depth, in_gm)
        if _reads_data(op):
            return f"{(result := self.define(op.results[0]))}, u{result} = yield {event}"
        if op.results and not op.WRITES:
            return f"{self.define(op.results[0])} = tracer.read_table({event})"
        return f"emit({event})"

    def allocate(self, op: tiling.AllocOp) -> list[BufferInstance]:
        """The copies that this core means by the buffer: its own, or else those of the first core that has it."""
        if op not in self.allocations:
            owners = [role for role in self.roles if role.kind in (None, CoreKind.owning(op.memory))]
            self.allocations[op] = [self.new_copies(op, role) for role in owners]
        copies = self.allocations[op][self.role.sub_block if op.memory is Memory.UB else 0]
        self.names[op.result] = self.constant(copies if len(copies) > 1 else copies[0])
        return copies

    def new_copies(self, op: tiling.AllocOp, owner: Role) -> list[BufferInstance]:
        name, count = op.result.name_hint or "buffer", op.copies.value.data
        if op.address is None or op.address.value.data < 0:
            raise error_at(
                op, f"%{name} needs an address of 0 or more: give it `at N`, or run tiling-allocate"
            )
        if op.size.value.data > (capacity := self.soc.capacity[op.memory]):
            has = f"{self.soc.name} has {capacity:,} in {op.memory}"
            raise error_at(op, f"out-of-bounds: %{name} takes {op.size.value.data:,} bytes, and {has}")
        copies = [
            self.host.add(
                copy_name(op, copy),
                op.memory,
                op.size.value.data,
                op,
                op.address.value.data + copy * op.pitch(self.soc),
            )
            for copy in range(count)
        ]
        for copy, buffer in enumerate(copies):
            buffer.copy, buffer.sub_block = copy, owner.sub_block
        self.buffers += copies
        return copies


def copy_name(op: tiling.AllocOp, copy: int) -> str:
    name = op.result.name_hint or "buffer"
    return f"{name}[{copy}]" if op.copies.value.data > 1 else name


def _require_indices(op: Operation, values: Iterable[SSAValue]) -> None:
    for value in values:
        if not isinstance(value.type, IndexType) and value.type not in (i1, i64, *FLOAT_TYPES):
            raise error_at(
                op, f"a kernel computes with index, i64, i1 and floats of 16 or 32 bits, not {value.type}"
            )


def _checked_step(op: Operation, step: int, iterations: Sequence[int]) -> int:
    if step <= 0:
        cause = f"has a step of {step}, so it would never end; steps are 1 or more"
        raise PendingScalarFault(FaultKind.LIMIT, cause, op, iterations)
    return step


def _pick(
    op: Operation, buffers: Sequence[BufferInstance], index: int, iterations: Sequence[int]
) -> BufferInstance:
    if not 0 <= index < len(buffers):
        what = "buffer {} of a list" if isinstance(op, tiling.PickOp) else "vector core {} of a block"
        cause = f"asks for {what.format(index)} with [0, {len(buffers)})"
        raise PendingScalarFault(FaultKind.OUT_OF_BOUNDS, cause, op, iterations)
    return buffers[index]


def _divisor(op: Operation, value: int, iterations: Sequence[int]) -> int:
    if not value:
        raise PendingScalarFault(FaultKind.LIMIT, "divides by 0", op, iterations)
    return value


def _look_up(table: BufferInstance, op: tiling.ReadOp, offsets: Any) -> Any:
    """Entries of a table, for an `IterationWork`. Offsets are clipped: the read itself reports one out of range."""
    size, data = op.element.size, table.constant
    if data is None or len(data) < size:
        return np.zeros_like(offsets)
    entries = data[: len(data) // size * size].view(op.element.dtype)
    return entries.take(offsets // size, mode="clip").astype(np.int64)
