"""Writes one launch as a `__global__` function: its control flow, its synchronisation, and the core's modes.

Buffers keep their addresses and flags their ids, so the function uses no `TPipe` and no queues.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import groupby
from math import gcd

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from ....dialects import tiling
from ....dialects.elements import Element
from ....dialects.locations import error_at
from ....dialects.tiling.cores import sole_kind
from ....dialects.tiling.debugging import PLACEHOLDER
from ....dialects.tiling.linear import variables
from ....dialects.tiling.reductions import ReductionOp
from ....dialects.tiling.vector import RepeatingOp, can_overflow
from ....dialects.warnings import HasChipWarnings
from ....hardware.soc import Soc
from ....hardware.units import CoreKind
from . import cube, vector
from .calls import CallWriter, write_call
from .code import comment
from .scalars import Known, compared, spell, type_name

__all__ = ["cube", "vector", "write_kernel"]  # the first two register their calls

_SATURATION_BITS = {"FLOAT": 48, "CAST": 59}
"""Of 3510's control register, in which 1 turns saturation off."""
_BUFFER_OPS = (tiling.AllocOp, tiling.SlotOp, tiling.PickOp, tiling.PeerOp)


def write_kernel(launch: tiling.LaunchOp, soc: Soc, name: str, parameters: Mapping[SSAValue, str]) -> str:
    """`parameters` has a name to start from for each of the host's buffers and lists that the launch uses."""
    for op in launch.walk():
        _require_native(op, soc)
    return _KernelWriter(launch, soc).function(name, parameters)


def _require_native(op: Operation, soc: Soc) -> None:
    for problem in op.warnings(soc) if isinstance(op, HasChipWarnings) else ():
        raise error_at(op, f"this {op.name} cannot be written as Ascend C: {problem}")
    if isinstance(op, tiling.Instruction) and not isinstance(op, tiling.FixpipeOp):
        for buffer in op.buffers:
            if isinstance(buffer.owner, tiling.PeerOp) and buffer.owner.index != 0:
                raise error_at(op, "of Ascend C's calls, only Fixpipe reaches the second vector core's ub")


def _saturation(op: Operation) -> Iterator[tuple[str, bool]]:
    """The switch that decides what an instruction does on overflow, if one does, and how it must stand."""
    if not isinstance(op, RepeatingOp | ReductionOp | tiling.RoutineOp | tiling.FixpipeOp):
        return
    source, to, saturates = op.element, op.elements[-1], "saturate" in op.properties
    if to.is_float and to.bits <= 16 and not isinstance(op, tiling.FillOp):
        yield "FLOAT", saturates
    elif isinstance(op, tiling.CastOp) and to.is_integer and (source.is_float or can_overflow(source, to)):
        yield "CAST", saturates or source.is_float


class _KernelWriter(CallWriter):
    def __init__(self, launch: tiling.LaunchOp, soc: Soc) -> None:
        super().__init__(launch, soc)
        self._launch = launch
        wishes = Counter(
            wish for op in launch.walk() for wish in _saturation(op) if soc.has_saturation_switch
        )
        self._usual_saturation = dict(wish for wish, _ in reversed(wishes.most_common()))
        """How each switch stands, except around an instruction that needs the opposite."""

    def function(self, name: str, parameters: Mapping[SSAValue, str]) -> str:
        launch, code = self._launch, self.code
        names = {value: code.name(hint.removesuffix("_gm")) for value, hint in parameters.items()}
        blocks = launch.cores.value.data
        code.add(*(comment(line.data) for line in launch.plan))
        code.add(comment(f"Launch it with {blocks} block{'s' * (blocks != 1)}."))
        signature = ", ".join(f"GM_ADDR {each}" for each in names.values())
        with code.block(f"{self._qualifiers()} void {name}({signature})"):
            self.call("InitSocState")
            for switch, saturates in sorted(self._usual_saturation.items()):
                self._set_saturation(switch, saturates)
            if launch.core.first_use is not None:
                block = "GetBlockIdx() / GetTaskRatio()" if launch.is_mixed else "GetBlockIdx()"
                self.scalars.declare(launch.core, "core", block, Known(0, blocks - 1))
            self.tensors.begin(names)
            self._block(launch.body.block, ())
            last = launch.body.block.last_op
            if not (isinstance(last, tiling.BarrierOp) and last.pipe is None):
                self.call("PipeBarrier<PIPE_ALL>")
        return str(code)

    def _qualifiers(self) -> str:
        launch = self._launch
        if not self.soc.cores.are_split:
            return "__global__ __aicore__"
        if not (launch.kind and launch.is_mixed):
            return f"__global__ __{sole_kind(launch) or CoreKind.VECTOR}__"
        cubes, vectors = (launch.kind.data.cores_of(kind) for kind in (CoreKind.CUBE, CoreKind.VECTOR))
        joins_blocks = any(
            isinstance(op, tiling.SyncAllOp)
            or (isinstance(op, tiling.CrossFlagOp) and op.cross_mode is tiling.CrossMode.ALL)
            for op in launch.walk()
        )
        # Blocks that wait for each other must all be started together.
        return f"{'__schedmode__(1) ' * joins_blocks}__global__ __mix__({cubes}, {vectors})"

    def _set_saturation(self, switch: str, saturates: bool) -> None:
        if self.is_3510:
            bit, what = (
                _SATURATION_BITS[switch],
                "16-bit floats" if switch == "FLOAT" else "casts to integers",
            )
            effect = "saturate" if saturates else "do not saturate"
            self.code.add(f"SetCtrlSpr<{bit}, {bit}>({int(not saturates)}); // {what} {effect}")
        else:
            self.call(f"SetSaturationFlag<SaturationMode::{switch}>", saturates)

    def _block(self, block: Block, results: Sequence[str]) -> None:
        for kind, ops in groupby(
            block.ops, lambda op: op.KIND if isinstance(op, tiling.CorePartOp) else None
        ):
            if kind:
                self._parts(kind, [op.regions[0].block for op in ops])
            else:
                self._ops(ops, results)

    def _ops(self, ops: Iterable[Operation], results: Sequence[str]) -> None:
        for op in ops:
            if isinstance(op, scf.YieldOp):
                self._assign(results, op.operands)
            elif isinstance(op, scf.ForOp):
                self._loop(op)
            elif isinstance(op, scf.IfOp):
                self._branch(op)
            elif isinstance(op, _BUFFER_OPS):
                self.tensors.define(op)
            elif isinstance(op, tiling.Instruction):
                self._instruction(op)
            else:
                self._statement(op)

    def _assign(self, names: Sequence[str], values: Sequence[SSAValue]) -> None:
        """All at once: a value that reads one of the other variables is computed before any of them changes."""
        texts = [spell(self.scalars[value]) for value in values]
        for position, value in enumerate(values):
            if any(name in texts[position] for name in names[:position]):
                held = self.code.name(f"next_{names[position]}")
                self.code.add(f"const {type_name(value)} {held} = {texts[position]};")
                texts[position] = held
        self.code.add(*(f"{name} = {text};" for name, text in zip(names, texts, strict=True) if name != text))

    def _loop(self, op: scf.ForOp) -> None:
        scalars, (counter, *carried) = self.scalars, op.body.block.args
        names = [scalars.variable(argument, "carried") for argument in carried]
        for name, argument, first, result in zip(names, carried, op.iter_args, op.results, strict=True):
            self.code.add(f"{type_name(first)} {name} = {spell(scalars[first])};")
            scalars.bind(result, scalars[argument])
        start, stop, step = scalars[op.lb], scalars[op.ub], scalars[op.step]
        first = scalars.known(start)
        known = Known(
            first.least, scalars.known(stop).most - 1, gcd(first.divisor, scalars.known(step).divisor)
        )
        with self.code.block() as head:
            name = scalars.variable(counter, "i", known)
            advance = f"++{name}" if step == 1 else f"{name} += {spell(step)}"
            head[0] = f"for (int64_t {name} = {spell(start)}; {name} < {compared(stop)}; {advance}) {{"
            self._block(op.body.block, names)

    def _branch(self, op: scf.IfOp) -> None:
        names = [self.scalars.variable(result, "chosen") for result in op.results]
        self.code.add(
            *(f"{type_name(result)} {name};" for result, name in zip(op.results, names, strict=True))
        )
        with self.code.block(f"if ({spell(self.scalars[op.cond])})"):
            self._block(op.true_region.block, names)
        for block in op.false_region.blocks:
            if names or len(block.ops) > 1:
                with self.code.block("else"):
                    self._block(block, names)

    def _parts(self, kind: CoreKind, blocks: Sequence[Block]) -> None:
        """Neighbouring parts for one kind of core, under one test."""
        is_split = self.soc.cores.are_split
        test = "if ASCEND_IS_AIC" if kind is CoreKind.CUBE else "if ASCEND_IS_AIV"
        with self.code.block(test if is_split else ""):
            used = [each for block in blocks for each in block.args if each.first_use is not None]
            if used and is_split:
                self.scalars.declare(used[0], "sub", "GetSubBlockIdx()", Known(0, 1))
            for sub_block in used:
                self.scalars.bind(sub_block, self.scalars[used[0]] if is_split else 0)
            for block in blocks:
                self._block(block, ())

    def _instruction(self, op: tiling.Instruction) -> None:
        usual = self._usual_saturation
        changes = [(switch, wish) for switch, wish in _saturation(op) if usual.get(switch, wish) != wish]
        with ExitStack() as guard:
            # On 3510 a vector call must not be given a count of 0.
            has_count = self.is_3510 and isinstance(op, tiling.VectorUnitOp) and not op.results
            for count in op.clauses.get("count", ()) if has_count else ():
                value = self.scalars[count]
                if self.scalars.known(value).least < 1:
                    constant = value if isinstance(value, int) else value.constant
                    guard.enter_context(self.code.block(f"if ({compared(value - constant)} > {-constant})"))
            for switch, wish in changes:
                self._set_saturation(switch, wish)
            write_call(op, self)
            for switch, wish in changes:
                self._set_saturation(switch, not wish)

    def _statement(self, op: Operation) -> None:
        match op:
            case tiling.FlagOp():
                verb = "SetFlag" if isinstance(op, tiling.SetFlagOp) else "WaitFlag"
                source, destination = op.source.data.name, op.destination.data.name
                if self.soc.architecture == "3002":
                    self.call(
                        f"TQueSync<PIPE_{source}, PIPE_{destination}>().{verb}", self.units(op.event_id)
                    )
                else:
                    self.call(f"{verb}<HardEvent::{source}_{destination}>", self.units(op.event_id))
            case tiling.BarrierOp():
                self.call(f"PipeBarrier<PIPE_{op.pipe.data.name if op.pipe else 'ALL'}>")
            case tiling.CrossFlagOp():
                verb = "Set" if isinstance(op, tiling.SetCrossFlagOp) else "Wait"
                options = f"{op.mode.value.data}, PIPE_{op.pipe.data.name}"
                self.call(f"CrossCore{verb}Flag<{options}>", self.units(op.flag_id))
            case tiling.SyncAllOp():
                self.call(f"SyncAll<{'true' if op.vector_only else 'false'}>")
            case tiling.PrintOp():
                self.call("AscendC::printf", *self._message(op))
            case tiling.AssertOp():
                self.call("ascendc_assert", self.scalars[op.condition], *self._message(op))
            case tiling.PrintBufferOp():
                tensor = self.at(tiling.BufferPlace(op.buffer, op.offset), op.element)
                self.call("DumpTensor", tensor, 0, self.units(op.count))
            case _:
                self.scalars.compute(op)

    def _message(self, op: tiling.PrintOp | tiling.AssertOp) -> list[str]:
        """The arguments of a `printf`."""
        text, *pieces = op.message.data.replace("%", "%%").split(PLACEHOLDER)
        arguments: list[str] = []
        for index, piece in zip(op.values, pieces, strict=True):
            elements = [Element.from_type(value.type) for value in variables(index)]
            value = spell(self.scalars[index])
            if any(element and element.is_float for element in elements):
                text += f"%f{piece}"
                arguments.append(f"Cast({value})" if Element.BF16 in elements else f"float({value})")
            else:
                text += f"%ld{piece}"
                arguments.append(f"int64_t({value})")
        return [json.dumps(f"{text}\n", ensure_ascii=False), *arguments]
