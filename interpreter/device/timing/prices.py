"""What each event of a launch costs: its work, the banks that its operands meet in, and the scalar work before it."""

from __future__ import annotations

from collections.abc import Container, Iterator

from xdsl.dialects import arith, math, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Block, Operation, SSAValue

from ....dialects import tiling
from ....dialects.tiling.roles import Role
from ....hardware.costs import Cost, nanoseconds
from ....hardware.soc import Soc
from ..events import DecodedOp, Event, EventKind
from ..execution.dataflow import backward_slice
from ..execution.tracing import CoreTrace
from ..execution.translation import TranslatedKernel

_ISSUED = (tiling.Instruction, tiling.FlagOp, tiling.BarrierOp, tiling.CrossFlagOp)
_ARITHMETIC = ("arith", "math")
_DIVISIONS = (
    *(arith.DivSIOp, arith.DivUIOp, arith.RemSIOp, arith.RemUIOp, arith.DivfOp),
    *(arith.FloorDivSIOp, arith.CeilDivSIOp, arith.CeilDivUIOp),
)
_OPS_AN_ITERATION = 2
"""A step of the index, and a branch."""
_OPS_A_CONSTANT_DIVISION = 4
"""A compiler multiplies by the inverse, shifts and corrects."""


class Prices:
    """Prices each decoded op once."""

    def __init__(self, kernel: TranslatedKernel) -> None:
        self._soc, self._cores = kernel.soc, kernel.cores
        self._scalar_cycles: dict[Operation, float] = {}
        for role in {role.kind: role for role in kernel.roles}.values():
            self._scalar_cycles |= scalar_cycles(kernel.op, role, kernel.soc)
        self._known: dict[DecodedOp | tuple[DecodedOp, int], Cost] = {}

    def of(self, trace: CoreTrace) -> list[Cost]:
        known, line = self._known, self._soc.timing.line_bytes
        costs: list[Cost] = []
        for event in trace.events:
            decoded, _, offset, _ = event
            key = (decoded, (offset | line) & -(offset | line)) if offset else decoded
            if (cost := known.get(key)) is None:
                cost = known[key] = self._price(event)
            costs.append(cost)
        return costs

    def _price(self, event: Event) -> Cost:
        soc, decoded = self._soc, event.decoded
        busy, latency, read, written = 0.0, 0.0, 0.0, 0.0
        if (sized := decoded.sized) and not sized.is_idle:
            busy, latency, read, written, _ = sized.cost(event.gm_offset, self._cores)
            addresses = [each.buffer.address + each.offset for each in decoded.on_chip]
            busy += sized.op.stall_ns(soc, sized.values, addresses)
        is_issued = decoded.kind not in (EventKind.ALLOC, EventKind.PRINT)
        cycles = soc.timing.issue_cycles + self._scalar_cycles.get(decoded.op, 0.0) if is_issued else 0.0
        return Cost(busy, latency, read, written, nanoseconds(soc, cycles))


def scalar_cycles(launch: tiling.LaunchOp, role: Role, soc: Soc) -> dict[Operation, float]:
    """For the ops that a core issues, the cycles of arithmetic and branches that come before each.

    Work is charged to the next such op of its own block, or else to the last, so it counts as often as it runs. A
    block that only holds loops and branches is free. So is arithmetic that this core has no use for.
    """
    issued = (op for op in _walk(launch.body.block, role) if op.dialect_name() not in _ARITHMETIC)
    used = backward_slice(operand for op in issued for operand in op.operands)
    charged: dict[Operation, float] = {}

    def charge(block: Block, cycles: float) -> None:
        last = None
        for op in _ops(block, role):
            if isinstance(op, _ISSUED):
                charged[op], cycles, last = cycles, 0.0, op
                continue
            cycles += _cycles(op, used, soc)
            entry = _OPS_AN_ITERATION * soc.timing.scalar_op_cycles * isinstance(op, scf.ForOp)
            for region in op.regions:
                for inner in region.blocks:
                    charge(inner, entry)
        if last:
            charged[last] += cycles

    charge(launch.body.block, 0.0)
    return charged


def _cycles(op: Operation, used: Container[SSAValue], soc: Soc) -> float:
    timing = soc.timing
    if isinstance(op, scf.IfOp):
        return timing.scalar_op_cycles
    is_free = op.dialect_name() not in _ARITHMETIC or isinstance(op, arith.ConstantOp | arith.IndexCastOp)
    if is_free or op.results[0] not in used:
        return 0.0
    if isinstance(op, math.SqrtOp):
        return timing.scalar_divide_cycles
    if not isinstance(op, _DIVISIONS):
        return timing.scalar_op_cycles
    if not isinstance(divisor := op.operands[1].owner, arith.ConstantOp):
        return timing.scalar_divide_cycles
    is_shift = isinstance(divisor.value, IntegerAttr) and divisor.value.value.data.bit_count() == 1
    return timing.scalar_op_cycles * (1 if is_shift else _OPS_A_CONSTANT_DIVISION)


def _ops(block: Block, role: Role) -> Iterator[Operation]:
    """The ops of a block that this core runs, with those of its own parts in place."""
    for op in block.ops:
        if not isinstance(op, tiling.CorePartOp):
            yield op
        elif role.runs(op):
            yield from _ops(op.body.block, role)


def _walk(block: Block, role: Role) -> Iterator[Operation]:
    for op in _ops(block, role):
        yield op
        for region in op.regions:
            for inner in region.blocks:
                yield from _walk(inner, role)
