"""Exact arithmetic on integers that a chip lacks: 64 bits from 32-bit halves, and division from `f32` estimates.

On the 910B, `a + b` on `i64` becomes

    low  = a.low + b.low
    high = a.high + b.high, and 1 more where low < a.low as unsigned numbers

The halves of one op's result go straight into the next, so a chain is split and paired only at its ends.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ....dialects.arithmetic import Function, Predicate
from ....dialects.casts import Rounding
from ....dialects.elements import Kind
from .candidates import Candidate, Condition, NotLegalizable
from .conditions import compare, is_not_zero, nearest_f32, select

_UNDERESTIMATE = 1 - 2.0**-21
"""Makes up for four roundings of an `f32`, so that an estimate of a quotient is never too large."""
_BITS_PER_ROUND = 20
"""Of a quotient, which each estimate gets right."""


@dataclass(frozen=True)
class LongArithmetic:
    steps: Callable[..., Candidate]
    """`function_steps`, which spells what a chip lacks on the narrower type."""

    def from_halves(self, function: Function, x: Candidate, *others: Candidate) -> Candidate:
        """A function of 64-bit integers."""
        match function:
            case Function.ADD:
                return self._sum(x, *others)
            case Function.SUB:
                return self._difference(x, *others)
            case Function.MUL:
                return self._product(x, *others)
            case Function.NEG:
                return self._difference(x.like(0), x)
            case Function.ABS:
                return select(_is_negative(x), self._difference(x.like(0), x), x)
            case Function.RELU:
                return select(_is_negative(x), x.like(0), x)
            case Function.MIN | Function.MAX:
                predicate = Predicate.LE if function is Function.MIN else Predicate.GE
                return select(compare(x, predicate, others[0]), x, others[0])
            case Function.SHL | Function.SHR if (amount := others[0].literal) is not None:
                return self._shifted(function, x, int(amount[0]))
            case _:
                raise NotLegalizable

    def quotient(self, dividend: Candidate, divisor: Candidate) -> Candidate:
        """Of signed integers, truncated, and 0 for a divisor of 0.

        Each round estimates the quotient of what is left and takes that many divisors away. No estimate is too large,
        so what is left keeps its sign. After the last it is under two divisors.
        """
        element, steps = dividend.element, self.steps
        if element.kind is not Kind.SIGNED:
            raise NotLegalizable
        total, left, scale = dividend.like(0), dividend, nearest_f32(divisor)
        for number in range(element.bits // _BITS_PER_ROUND + 1):
            estimate = (nearest_f32(left) / scale * _UNDERESTIMATE).convert(element, Rounding.TRUNC)
            left = steps(Function.SUB, left, steps(Function.MUL, estimate, divisor))
            total = steps(Function.ADD, total, estimate) if number else estimate
        # Magnitudes are compared as negative numbers, of which there is one more.
        lacks_one = compare(self._negative(left), Predicate.LE, self._negative(divisor))
        is_negative = compare(nearest_f32(dividend) * scale, Predicate.LT, 0.0)
        total = select(lacks_one, steps(Function.ADD, total, select(is_negative, total.like(-1), 1)), total)
        return select(is_not_zero(divisor), total, 0)

    def _negative(self, x: Candidate) -> Candidate:
        return select(_is_negative(x), x, self.steps(Function.SUB, x.like(0), x))

    def _sum(self, a: Candidate, b: Candidate) -> Candidate:
        low, high = _plus(a.low, b.low), _plus(a.high, b.high)
        addend = a.low if b.literal is None else b.low
        return low.paired(select(_is_below(low, addend), high + 1, high), a.element)

    def _difference(self, a: Candidate, b: Candidate) -> Candidate:
        high = a.high - b.high
        return (a.low - b.low).paired(select(_is_below(a.low, b.low), high + -1, high), a.element)

    def _product(self, a: Candidate, b: Candidate) -> Candidate:
        """The carry out of the low halves comes from their own halves, whose products fit in 32 bits."""
        (a0, a1), (b0, b1) = self._quarters(a.low), self._quarters(b.low)
        first = self._quarters(_plus(_times(a1, b0), self._quarters(_times(a0, b0))[1]))
        second = self._quarters(_plus(_times(a0, b1), first[0]))
        carry = _plus(_plus(_times(a1, b1), first[1]), second[1])
        high = _plus(_plus(_times(a.low, b.high), _times(a.high, b.low)), carry)
        return _times(a.low, b.low).paired(high, a.element)

    def _quarters(self, half: Candidate) -> tuple[Candidate, Candidate]:
        """Its low and its high 16 bits, as unsigned numbers."""
        return half & 0xFFFF, self._shift(Function.SHR, half, 16, is_signed=False)

    def _shifted(self, function: Function, x: Candidate, amount: int) -> Candidate:
        """`amount` is from 0 to 64."""
        is_left, is_signed = function is Function.SHL, x.element.kind is Kind.SIGNED
        giving, taking = (x.low, x.high) if is_left else (x.high, x.low)
        given = self._shift(function, giving, amount, is_signed)
        if amount >= 32:
            taken = self._shift(function, giving, amount - 32, is_signed)
        else:
            crossing = self._shift(Function.SHR if is_left else Function.SHL, giving, 32 - amount, False)
            taken = self._shift(function, taking, amount, False) | crossing
        return given.paired(taken, x.element) if is_left else taken.paired(given, x.element)

    def _shift(self, function: Function, half: Candidate, amount: int, is_signed: bool) -> Candidate:
        if not amount:
            return half
        shifted = self.steps(function, half, half.like(min(amount, 32)))
        return shifted if is_signed or function is Function.SHL else shifted & (1 << max(32 - amount, 0)) - 1


def _is_negative(x: Candidate) -> Condition:
    return compare(x.high if x.element.bits == 64 else x, Predicate.LT, 0)


def _is_below(a: Candidate, b: Candidate) -> Condition:
    """As unsigned numbers."""
    return compare(a.in_signed_order(), Predicate.LT, b.in_signed_order())


def _is_zero(x: Candidate) -> bool:
    return x.literal is not None and not x.literal[0]


def _plus(a: Candidate, b: Candidate) -> Candidate:
    """Most of a constant's parts are 0, and take no instruction."""
    return a if _is_zero(b) else b if _is_zero(a) else a + b


def _times(a: Candidate, b: Candidate) -> Candidate:
    return a if _is_zero(a) else b if _is_zero(b) else a * b
