"""The search for the instructions that compute an op: ways to get a value, priced before any of them becomes IR.

Only the width of an operand has to suit its instruction, so reading bits as another type costs nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias, TypeVar

import numpy as np

from ....dialects.arithmetic import COMMUTATIVE, Function, Predicate, compute
from ....dialects.casts import Rounding, cast, default_rounding, saturating_cast
from ....dialects.elements import Array, Element
from ....hardware.costs import vector_cost
from ....hardware.soc import Soc
from .instructions import Compare, Compute, Convert, Half, Pair, VectorInstruction

TYPICAL_TILE = 4096


class NotLegalizable(Exception):
    """The chip lacks an instruction that this way of computing a value needs."""


@dataclass(frozen=True, eq=False)
class InstructionCall:
    instruction: VectorInstruction
    operands: tuple[Origin, ...]


Origin: TypeAlias = int | bytes | InstructionCall
"""Where bits come from: the value at that position among those in the IR, a literal, or an instruction."""


@dataclass(frozen=True)
class Condition:
    """A bit mask, or its inverse. A select takes either at no cost, by exchanging its sources."""

    soc: Soc
    origin: Origin
    is_inverted: bool = False

    def __invert__(self) -> Condition:
        return replace(self, is_inverted=not self.is_inverted)

    def time_ns(self) -> float:
        return _time_ns(self.soc, self.origin)


@dataclass(frozen=True)
class Candidate:
    """One way to get a value on one chip.

    Each method adds at most one instruction, and raises `NotLegalizable` if the chip lacks it. A Python number
    stands for a literal of the same type.
    """

    soc: Soc
    origin: Origin
    element: Element
    truth: Condition | None = None
    """Where it is 1, if it is known to be 0 everywhere else."""

    @staticmethod
    def of(soc: Soc, array: Array) -> Candidate:
        return Candidate(soc, array.tobytes(), Element.of(array))

    @property
    def literal(self) -> Array | None:
        """Its one value, if it is the same everywhere."""
        return np.frombuffer(self.origin, self.element.dtype) if isinstance(self.origin, bytes) else None

    @property
    def bits(self) -> Candidate:
        return self.view(Element.integer(self.element.bits))

    @property
    def unsigned(self) -> Candidate:
        return self.view(Element[f"UI{self.element.bits}"])

    @property
    def low(self) -> Candidate:
        """Of 64 bits, the low 32 as an `i32`."""
        return self._half(is_high=False)

    @property
    def high(self) -> Candidate:
        return self._half(is_high=True)

    @property
    def is_paired(self) -> bool:
        """Whether its halves are at hand."""
        return isinstance(self.origin, InstructionCall) and isinstance(self.origin.instruction, Pair)

    def _half(self, is_high: bool) -> Candidate:
        if isinstance(origin := self.origin, bytes):
            return Candidate(self.soc, origin[4:] if is_high else origin[:4], Element.I32)
        if isinstance(origin, InstructionCall) and self.is_paired:
            return Candidate(self.soc, origin.operands[is_high], Element.I32)
        return self.call(Half(is_high), origin)

    def paired(self, high: Candidate, element: Element = Element.I64) -> Candidate:
        """The 64 bits of which this is the low half."""
        if isinstance(self.origin, bytes) and isinstance(high.origin, bytes):
            return Candidate(self.soc, self.origin + high.origin, element)
        return self.call(Pair(), self.origin, high.origin).view(element)

    def in_signed_order(self) -> Candidate:
        """An `i32` that compares as these 32 bits do without a sign."""
        return self.bits + (-1 << 31)

    def view(self, element: Element) -> Candidate:
        return self if element is self.element else Candidate(self.soc, self.origin, element)

    def like(self, number: Candidate | float) -> Candidate:
        if isinstance(number, Candidate):
            return number
        return Candidate.of(self.soc, cast(np.array(number), self.element))

    def apply(self, function: Function, *others: Candidate | float) -> Candidate:
        operands = [self, *map(self.like, others)]
        if known := _arrays(*operands):
            return Candidate.of(self.soc, compute(function, *known))
        if function in COMMUTATIVE and isinstance(self.origin, bytes):
            operands.reverse()
        return self.call(Compute(function, self.element), *(x.origin for x in operands))

    def convert(self, to: Element, rounding: Rounding | None = None) -> Candidate:
        """As `ascend.cast`."""
        if known := _arrays(self):
            return Candidate.of(self.soc, cast(known[0], to, rounding))
        mode = None if rounding is default_rounding(to) else rounding
        return self.call(Convert(self.element, to, mode), self.origin)

    def narrow(self, to: Element, rounding: Rounding | None = None) -> Candidate:
        """To an integer, clamped to its range. If that is unsigned, no number may be negative."""
        if known := _arrays(self):
            return Candidate.of(self.soc, saturating_cast(known[0], to, rounding))
        mode = None if rounding is default_rounding(to) else rounding
        return self.call(Convert(self.element, to, mode, saturate=True), self.origin)

    def compare(self, predicate: Predicate, other: Candidate | float) -> Condition:
        other = self.like(other)
        if known := _arrays(self, other):
            return Condition(self.soc, predicate.holds(*known).tobytes())
        if isinstance(self.origin, bytes):
            return other.compare(predicate.swapped, self)
        mask = self.call(Compare(predicate, self.element), self.origin, other.origin)
        return Condition(self.soc, mask.origin)

    def call(self, instruction: VectorInstruction, *operands: Origin) -> Candidate:
        if not instruction.is_native(self.soc, isinstance(operands[-1], bytes)):
            raise NotLegalizable
        return Candidate(self.soc, InstructionCall(instruction, operands), instruction.result)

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

    def __invert__(self) -> Candidate:
        return self.apply(Function.NOT)

    def __lshift__(self, count: int) -> Candidate:
        return self.apply(Function.SHL, count)

    def __rshift__(self, count: int) -> Candidate:
        return self.apply(Function.SHR, count)

    def at_least(self, bound: Candidate | float) -> Candidate:
        return self.apply(Function.MAX, bound)

    def at_most(self, bound: Candidate | float) -> Candidate:
        return self.apply(Function.MIN, bound)

    def time_ns(self) -> float:
        return _time_ns(self.soc, self.origin)


class _Priced(Protocol):
    def time_ns(self) -> float: ...


_Result = TypeVar("_Result", bound=_Priced)


def cheapest(*ways: Callable[[], _Result]) -> _Result:
    """The fastest result among the ways that the chip has the instructions for."""
    found: list[_Result] = []
    for way in ways:
        with suppress(NotLegalizable):
            found.append(way())
    if not found:
        raise NotLegalizable
    return min(found, key=lambda result: result.time_ns())


def _arrays(*values: Candidate) -> list[Array] | None:
    """The numbers, if all of `values` are literals."""
    known = [x.literal for x in values if x.literal is not None]
    return known if len(known) == len(values) else None


def _time_ns(soc: Soc, origin: Origin) -> float:
    """The modelled time of all the instructions behind a value, on a typical tile."""
    pending, calls = [origin], dict[InstructionCall, None]()
    while pending:
        if isinstance(call := pending.pop(), InstructionCall) and call not in calls:
            calls[call] = None
            pending += call.operands
    total = 0.0
    for call in calls:
        instruction = call.instruction
        with_scalar = isinstance(call.operands[-1], bytes) and instruction.takes_scalar(soc)
        fills = sum(isinstance(operand, bytes) for operand in call.operands) - with_scalar
        total += instruction.cost(soc, TYPICAL_TILE, with_scalar).busy_ns
        total += fills * vector_cost(soc, "fill", instruction.element.bits, TYPICAL_TILE).busy_ns
    return total
