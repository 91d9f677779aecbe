"""The search for the instructions that compute an op: ways to get a value, priced before any of them becomes IR.

Only the width of an operand has to suit its instruction, so reading bits as another type costs nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ....dialects.arithmetic import COMMUTATIVE, Function, compute
from ....dialects.casts import Rounding, cast, default_rounding
from ....dialects.elements import Array, Element
from ....dialects.tiling.vector import TAKE_SCALAR
from ....hardware.costs import arithmetic_cost, cast_cost, vector_cost
from ....hardware.soc import Soc
from .instructions import Compute, Convert, VectorInstruction

_TYPICAL_TILE = 4096


class NotLegalizable(Exception):
    """The chip lacks an instruction that this way of computing a value needs."""


@dataclass(frozen=True, eq=False)
class Call:
    instruction: VectorInstruction
    operands: tuple[Origin, ...]


Origin: TypeAlias = int | bytes | Call
"""Where bits come from: the op's operand at that position, a literal, or an instruction."""


@dataclass(frozen=True)
class Candidate:
    """One way to get a value on one chip.

    Each method adds at most one instruction, and raises `NotLegalizable` if the chip lacks it. A Python number
    stands for a literal of the same type.
    """

    soc: Soc
    origin: Origin
    element: Element

    @staticmethod
    def of(soc: Soc, array: Array) -> Candidate:
        return Candidate(soc, array.tobytes(), Element.of(array))

    @property
    def bits(self) -> Candidate:
        return self.view(Element.integer(self.element.bits))

    def view(self, element: Element) -> Candidate:
        return replace(self, element=element)

    def like(self, number: Candidate | float) -> Candidate:
        if isinstance(number, Candidate):
            return number
        return Candidate.of(self.soc, cast(np.array(number), self.element))

    def apply(self, function: Function, *others: Candidate | float) -> Candidate:
        if not (instruction := Compute(function, self.element)).is_native(self.soc):
            raise NotLegalizable
        operands = [self, *map(self.like, others)]
        if known := _arrays(*operands):
            return Candidate.of(self.soc, compute(function, *known))
        if function in COMMUTATIVE and isinstance(self.origin, bytes):
            operands.reverse()
        return replace(self, origin=Call(instruction, tuple(x.origin for x in operands)))

    def convert(self, to: Element, rounding: Rounding | None = None) -> Candidate:
        instruction = Convert(self.element, to, None if rounding is default_rounding(to) else rounding)
        if not instruction.is_native(self.soc):
            raise NotLegalizable
        if known := _arrays(self):
            return Candidate.of(self.soc, cast(known[0], to, rounding))
        return Candidate(self.soc, Call(instruction, (self.origin,)), to)

    def where(self, condition: Candidate, otherwise: Candidate | float) -> Candidate:
        """This value where `condition`, which is as wide, has a bit set."""
        return condition.bits.apply(Function.SELECT, self.bits, self.like(otherwise).bits).view(self.element)

    def __add__(self, other: Candidate | float) -> Candidate:
        return self.apply(Function.ADD, other)

    def __sub__(self, other: Candidate) -> Candidate:
        return self.apply(Function.SUB, other)

    def __mul__(self, other: Candidate | float) -> Candidate:
        return self.apply(Function.MUL, other)

    def __truediv__(self, other: Candidate) -> Candidate:
        return self.apply(Function.DIV, other)

    def __abs__(self) -> Candidate:
        return self.apply(Function.ABS)

    def __and__(self, other: Candidate | int) -> Candidate:
        return self.apply(Function.AND, other)

    def __or__(self, other: Candidate | int) -> Candidate:
        return self.apply(Function.OR, other)

    def __lshift__(self, count: int) -> Candidate:
        return self.apply(Function.SHL, count)

    def __rshift__(self, count: int) -> Candidate:
        return self.apply(Function.SHR, count)

    def below(self, other: Candidate | float) -> Candidate:
        return self.apply(Function.LT, other)

    def above(self, other: Candidate | float) -> Candidate:
        return self.like(other).below(self)

    def reaches(self, other: Candidate | float) -> Candidate:
        return self.like(other).apply(Function.LE, self)

    def at_least(self, bound: Candidate | float) -> Candidate:
        return self.apply(Function.MAX, bound)

    def at_most(self, bound: Candidate | float) -> Candidate:
        return self.apply(Function.MIN, bound)

    def time_ns(self) -> float:
        """The modelled time of all its instructions on a typical tile."""
        pending, calls = [self.origin], dict[Call, None]()
        while pending:
            if isinstance(call := pending.pop(), Call) and call not in calls:
                calls[call] = None
                pending += call.operands
        return sum(_time_ns(self.soc, call) for call in calls)


def cheapest(*ways: Callable[[], Candidate]) -> Candidate:
    """The fastest result among the ways that the chip has the instructions for."""
    found: list[Candidate] = []
    for way in ways:
        with suppress(NotLegalizable):
            found.append(way())
    if not found:
        raise NotLegalizable
    return min(found, key=Candidate.time_ns)


def _arrays(*values: Candidate) -> list[Array] | None:
    """The numbers, if all of `values` are literals."""
    known = [np.frombuffer(x.origin, x.element.dtype) for x in values if isinstance(x.origin, bytes)]
    return known if len(known) == len(values) else None


def _time_ns(soc: Soc, call: Call) -> float:
    native, bits = call.instruction, call.instruction.element.bits
    if isinstance(native, Convert):
        return cast_cost(soc, bits, native.result.bits, _TYPICAL_TILE).busy_ns
    has_scalar = native.function in TAKE_SCALAR and isinstance(call.operands[-1], bytes)
    buffers = call.operands[:-1] if has_scalar else call.operands
    fills = sum(isinstance(operand, bytes) for operand in buffers)
    work = arithmetic_cost(soc, native.function, len(buffers), bits, _TYPICAL_TILE)
    return work.busy_ns + fills * vector_cost(soc, "fill", bits, _TYPICAL_TILE).busy_ns
