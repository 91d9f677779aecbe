"""Range analysis of a kernel's index values: their bounds, and how they change from one iteration to the next."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.hints import isa

from ....dialects import tiling
from ....dialects.tiling.kernel_op import KernelOp
from ....dialects.tiling.linear import Index, Linear, substitute
from ....hardware.units import CoreKind, ceil_div

Interval: TypeAlias = tuple[int, int]
"""The least and the greatest value."""

Terms: TypeAlias = frozenset[tuple[SSAValue, int]]
"""The part of an index that is not constant: values, each with its factor."""

UNBOUNDED = 1 << 63
_ANY: Interval = (-UNBOUNDED, UNBOUNDED)
_Quotient = arith.DivUIOp | arith.DivSIOp | arith.FloorDivSIOp


class Cycle(NamedTuple):
    """The remainder of `terms + constant` by `period`."""

    terms: Terms
    constant: int
    period: int


def split(index: Index) -> tuple[Terms, int]:
    return (frozenset(), index) if isinstance(index, int) else (frozenset(index.terms), index.constant)


class IndexAnalysis:
    """Expands sums and constant multiples into linear expressions. Any other value is a variable with bounds."""

    def __init__(self, launch: tiling.LaunchOp) -> None:
        self._sums: dict[SSAValue, Index] = {}
        self._ranges: dict[SSAValue, Interval] = {launch.core: (0, launch.cores.value.data - 1)}
        self._counters: dict[SSAValue, scf.ForOp] = {}
        """The values that count a loop's iterations from 0."""
        # All parts of a vector core see one sub-block number, so a value from outside them stands for it.
        sub_block = Block(arg_types=[IndexType()]).args[0]
        self._ranges[sub_block] = 0, launch.kind.data.cores_of(CoreKind.VECTOR) - 1 if launch.kind else 0
        for op in launch.walk():
            if isinstance(op, scf.ForOp):
                self._ranges[op.body.block.args[0]] = self._range_of(op.lb)[0], self._range_of(op.ub)[1] - 1
            elif isinstance(op, tiling.OnVectorOp):
                self._sums[op.sub_block] = Linear.of(sub_block) if self._ranges[sub_block][1] else 0
            elif isinstance(op, _Quotient) and (loop := self._counted_loop(op)):
                self._counters[op.result], self._ranges[op.result] = loop, (0, self.most_trips(loop) - 1)
            elif isinstance(op, KernelOp) or len(op.results) != 1:
                continue
            elif (found := self._sum(op)) is not None:
                self._sums[op.results[0]] = found
            else:
                self._ranges[op.results[0]] = self._result_range(op)

    def of(self, value: SSAValue) -> Index:
        return self._sums[value] if value in self._sums else Linear.of(value)

    def expanded(self, index: Index) -> Index:
        """`index`, with each value that is itself a sum replaced by that sum."""
        return substitute(index, self.of)

    def range(self, terms: Terms, constant: int = 0) -> Interval:
        low = high = constant
        for value, factor in terms:
            ends = [end * factor for end in self._ranges.get(value, _ANY)]
            low, high = low + min(ends), high + max(ends)
        return low, high

    def most_trips(self, loop: scf.ForOp) -> int:
        span = self.range(*split(self.of(loop.ub) - self.of(loop.lb)))[1]
        return max(ceil_div(span, max(self._range_of(loop.step)[0], 1)), 0)

    def cycle(self, value: SSAValue) -> Cycle | None:
        """If a value is a remainder by a constant, such that dividends of different residues give different values."""
        op = value.owner
        if not isinstance(op, arith.RemUIOp | arith.RemSIOp) or not isinstance(
            period := self.of(op.rhs), int
        ):
            return None
        may_wrap = isinstance(op, arith.RemUIOp) and period & (period - 1) and self._range_of(op.lhs)[0] < 0
        return None if period < 1 or may_wrap else Cycle(*split(self.of(op.lhs)), period)

    def _counted_loop(self, op: _Quotient) -> scf.ForOp | None:
        """The loop of which `op` is `(index - start) / step`, if any."""
        for value, _ in split(dividend := self.of(op.lhs))[0]:
            loop = value.owner.parent_op() if isinstance(value.owner, Block) else None
            if isinstance(loop, scf.ForOp) and value is loop.body.block.args[0]:
                travelled = Linear.of(value) - self.of(loop.lb)
                if split(dividend) == split(travelled) and self.of(op.rhs) == self.of(loop.step):
                    return loop
        return None

    def advance(self, terms: Terms, loop: scf.ForOp) -> int | None:
        """What each iteration adds to a sum, if that is always the same."""
        total = 0
        for value, factor in terms:
            if (each := self._advance(value, loop)) is None:
                return None
            total += each * factor
        return total

    def _advance(self, value: SSAValue, loop: scf.ForOp) -> int | None:
        if not loop.is_ancestor(value.owner):
            return 0
        if value is loop.body.block.args[0]:
            return step if isinstance(step := self.of(loop.step), int) else None
        if self._counters.get(value) is loop:
            return 1
        if isinstance(op := value.owner, _Quotient) and isinstance(divisor := self.of(op.rhs), int):
            # A loop that steps by the number of cores derives its iteration number with such a quotient.
            terms, constant = split(self.of(op.lhs))
            is_plain = all(not isinstance(each.owner, _Quotient) for each, _ in terms)
            if is_plain and divisor > 0 and self.range(terms, constant)[0] >= 0:
                dividend = self.advance(terms, loop)
                return None if dividend is None or dividend % divisor else dividend // divisor
        return None

    def _range_of(self, value: SSAValue) -> Interval:
        return self.range(*split(self.of(value)))

    def _sum(self, op: Operation) -> Index | None:
        match op:
            case arith.ConstantOp() if isa(op.value, IntegerAttr):
                return op.value.value.data
            case arith.AddiOp():
                return self.of(op.lhs) + self.of(op.rhs)
            case arith.SubiOp():
                return self.of(op.lhs) - self.of(op.rhs)
            case arith.MuliOp() if isinstance(factor := self.of(op.rhs), int):
                return self.of(op.lhs) * factor
            case arith.MuliOp() if isinstance(factor := self.of(op.lhs), int):
                return self.of(op.rhs) * factor
            case _:
                return None

    def _result_range(self, op: Operation) -> Interval:
        if not isinstance(op, arith.SignlessIntegerBinaryOperation | arith.SelectOp):
            return _ANY
        (low, high), (other_low, other_high) = map(self._range_of, op.operands[-2:])
        is_natural = low >= 0 and other_low > 0
        match op:
            case arith.SelectOp():
                return min(low, other_low), max(high, other_high)
            case arith.MinSIOp():
                return min(low, other_low), min(high, other_high)
            case arith.MaxSIOp():
                return max(low, other_low), max(high, other_high)
            case arith.MinUIOp() if other_low >= 0:
                return 0, other_high
            case arith.MuliOp() if max(-low, high, -other_low, other_high) < UNBOUNDED:
                corners = [a * b for a in (low, high) for b in (other_low, other_high)]
                return min(corners), max(corners)
            case arith.RemUIOp() if other_low > 0:
                return 0, other_high - 1
            case arith.RemSIOp() if other_low > 0:
                return (0 if is_natural else 1 - other_high), other_high - 1
            case arith.DivUIOp() | arith.DivSIOp() | arith.FloorDivSIOp() if is_natural:
                return low // other_high, high // other_low
            case arith.FloorDivSIOp() | arith.DivSIOp() | arith.CeilDivSIOp() if other_low > 0:
                return min(low // other_low, 0), max(ceil_div(high, other_low), 0)
            case _:
                return _ANY
