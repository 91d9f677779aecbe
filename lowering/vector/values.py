"""A term with its element type, and the single instructions that make one from others."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ...dialects.arithmetic import COMMUTATIVE, Function, compute
from ...dialects.casts import Rounding, cast, default_rounding
from ...dialects.elements import Array, Element
from ...dialects.tiling.vector import TAKE_SCALAR, has_function, native_roundings
from ...hardware.costs import arithmetic_cost, cast_cost, vector_cost
from ...hardware.soc import Soc
from .terms import Call, Compute, Convert, Literal, Term

_TYPICAL_TILE = 4096


class NoSteps(Exception):
    """The chip lacks an instruction that this way of computing a value needs."""


@dataclass(frozen=True)
class Value:
    """Each method is at most one instruction. A Python number stands for a literal of the same type."""

    soc: Soc
    term: Term
    element: Element

    @staticmethod
    def of(soc: Soc, array: Array) -> Value:
        return Value(soc, Literal(array.tobytes()), Element.of(array))

    @property
    def bits(self) -> Value:
        return self.view(Element.integer(self.element.bits))

    def view(self, element: Element) -> Value:
        return replace(self, element=element)

    def like(self, number: Value | float) -> Value:
        if isinstance(number, Value):
            return number
        return Value.of(self.soc, cast(np.array(number), self.element))

    def apply(self, function: Function, *others: Value | float) -> Value:
        if not has_function(self.soc, function, self.element):
            raise NoSteps
        operands = [self, *map(self.like, others)]
        if known := _arrays(*operands):
            return Value.of(self.soc, compute(function, *known))
        if function in COMMUTATIVE and isinstance(self.term, Literal):
            operands.reverse()
        return replace(self, term=Call(Compute(function, self.element), tuple(x.term for x in operands)))

    def convert(self, to: Element, rounding: Rounding | None = None) -> Value:
        default = default_rounding(to)
        if to is self.element or (rounding or default) not in native_roundings(self.soc, self.element, to):
            raise NoSteps
        if known := _arrays(self):
            return Value.of(self.soc, cast(known[0], to, rounding))
        native = Convert(self.element, to, None if rounding is default else rounding)
        return Value(self.soc, Call(native, (self.term,)), to)

    def where(self, condition: Value, otherwise: Value | float) -> Value:
        """This value where `condition`, which is as wide, has a bit set."""
        return condition.bits.apply(Function.SELECT, self.bits, self.like(otherwise).bits).view(self.element)

    def __add__(self, other: Value | float) -> Value:
        return self.apply(Function.ADD, other)

    def __sub__(self, other: Value) -> Value:
        return self.apply(Function.SUB, other)

    def __mul__(self, other: Value | float) -> Value:
        return self.apply(Function.MUL, other)

    def __truediv__(self, other: Value) -> Value:
        return self.apply(Function.DIV, other)

    def __abs__(self) -> Value:
        return self.apply(Function.ABS)

    def __and__(self, other: Value | int) -> Value:
        return self.apply(Function.AND, other)

    def __or__(self, other: Value | int) -> Value:
        return self.apply(Function.OR, other)

    def __lshift__(self, count: int) -> Value:
        return self.apply(Function.SHL, count)

    def __rshift__(self, count: int) -> Value:
        return self.apply(Function.SHR, count)

    def below(self, other: Value | float) -> Value:
        return self.apply(Function.LT, other)

    def above(self, other: Value | float) -> Value:
        return self.like(other).below(self)

    def reaches(self, other: Value | float) -> Value:
        return self.like(other).apply(Function.LE, self)

    def at_least(self, bound: Value | float) -> Value:
        return self.apply(Function.MAX, bound)

    def at_most(self, bound: Value | float) -> Value:
        return self.apply(Function.MIN, bound)

    def time_ns(self) -> float:
        """The modelled time of all its instructions on a typical tile."""
        pending, calls = [self.term], dict[Call, None]()
        while pending:
            if isinstance(term := pending.pop(), Call) and term not in calls:
                calls[term] = None
                pending += term.operands
        return sum(_time_ns(self.soc, call) for call in calls)


def cheapest(*ways: Callable[[], Value]) -> Value:
    """The fastest result among the ways that the chip has the instructions for."""
    found: list[Value] = []
    for way in ways:
        with suppress(NoSteps):
            found.append(way())
    if not found:
        raise NoSteps
    return min(found, key=Value.time_ns)


def _arrays(*values: Value) -> list[Array] | None:
    """The numbers, if all of `values` are literals."""
    known = [np.frombuffer(x.term.bits, x.element.dtype) for x in values if isinstance(x.term, Literal)]
    return known if len(known) == len(values) else None


def _time_ns(soc: Soc, call: Call) -> float:
    native, bits = call.native, call.native.element.bits
    if isinstance(native, Convert):
        return cast_cost(soc, bits, native.result.bits, _TYPICAL_TILE).busy_ns
    has_scalar = native.function in TAKE_SCALAR and isinstance(call.operands[-1], Literal)
    buffers = call.operands[:-1] if has_scalar else call.operands
    fills = sum(isinstance(operand, Literal) for operand in buffers)
    work = arithmetic_cost(soc, native.function, len(buffers), bits, _TYPICAL_TILE)
    return work.busy_ns + fills * vector_cost(soc, "fill", bits, _TYPICAL_TILE).busy_ns
