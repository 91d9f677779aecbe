"""Range analysis of a kernel's index values: their bounds, and how they change from one iteration to the next."""

from __future__ import annotations

from typing import TypeAlias

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue
from xdsl.utils.hints import isa

from ....dialects import tiling
from ....dialects.tiling.kernel_op import KernelOp
from ....dialects.tiling.linear import Index, Linear, substitute

Interval: TypeAlias = tuple[int, int]
"""The least and the greatest value."""

Terms: TypeAlias = frozenset[tuple[SSAValue, int]]
"""The part of an index that is not constant: values, each with its factor."""

UNBOUNDED = 1 << 63
_ANY: Interval = (-UNBOUNDED, UNBOUNDED)
_Quotient = arith.DivUIOp | arith.DivSIOp | arith.FloorDivSIOp


def split(index: Index) -> tuple[Terms, int]:
    return (frozenset(), index) if isinstance(index, int) else (frozenset(index.terms), index.constant)


class IndexAnalysis:
    """Expands sums and constant multiples into linear expressions. Any other value is a variable with bounds."""

    def __init__(self, launch: tiling.LaunchOp) -> None:
        self._sums: dict[SSAValue, Index] = {}
        self._ranges: dict[SSAValue, Interval] = {launch.core: (0, launch.cores.value.data - 1)}
        for op in launch.walk():
            if isinstance(op, scf.ForOp):
                self._ranges[op.body.block.args[0]] = self._range_of(op.lb)[0], self._range_of(op.ub)[1] - 1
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
                return min(low // other_low, 0), max(-(-high // other_low), 0)
            case _:
                return _ANY
