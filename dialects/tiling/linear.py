"""Index expressions such as `%tile * 4096 + 32`, which instructions take in place of single values."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

A = TypeVar("A", bound=Hashable)
B = TypeVar("B", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Linear(Generic[A]):
    """A constant plus multiples of variables. Arithmetic that leaves no variable gives an `int`."""

    terms: tuple[tuple[A, int], ...]
    constant: int = 0

    @staticmethod
    def of(variable: B) -> Linear[B]:
        return Linear(((variable, 1),))

    def __add__(self, other: int | Linear[A]) -> int | Linear[A]:
        if isinstance(other, int):
            return Linear(self.terms, self.constant + other) if other else self
        factors = dict(self.terms)
        for variable, factor in other.terms:
            factors[variable] = factors.get(variable, 0) + factor
        terms = tuple(term for term in factors.items() if term[1])
        return Linear(terms, self.constant + other.constant) if terms else self.constant + other.constant

    __radd__ = __add__

    def __mul__(self, scale: int) -> int | Linear[A]:
        if scale == 1:
            return self
        terms = tuple([(variable, factor * scale) for variable, factor in self.terms])
        return Linear(terms, self.constant * scale) if scale else 0

    __rmul__ = __mul__

    def __sub__(self, other: int | Linear[A]) -> int | Linear[A]:
        return self + other * -1

    def __rsub__(self, other: int) -> int | Linear[A]:
        return self * -1 + other


Index: TypeAlias = int | Linear[SSAValue]


def substitute(index: int | Linear[A], value_of: Callable[[A], int | Linear[B]]) -> int | Linear[B]:
    if isinstance(index, int):
        return index
    result: int | Linear[B] = index.constant
    for variable, factor in index.terms:
        result = result + value_of(variable) * factor
    return result


def materialize(
    index: Index, constant: Callable[[int], SSAValue], insert: Callable[[Operation], Operation]
) -> SSAValue:
    """An index expression as one value. `insert` places each new op, and returns it."""
    if isinstance(index, int):
        return constant(index)
    terms = [v if k == 1 else insert(arith.MuliOp(v, constant(k))).results[0] for v, k in index.terms]
    total, *others = terms + ([constant(index.constant)] if index.constant else [])
    for term in others:
        total = insert(arith.AddiOp(total, term)).results[0]
    return total


def variables(index: int | Linear[A]) -> list[A]:
    return [] if isinstance(index, int) else [variable for variable, _ in index.terms]


def spell_index(index: int | Linear[A], name_of: Callable[[A], str]) -> str:
    if isinstance(index, int):
        return str(index)
    words = [
        (factor, name_of(variable) + ("" if abs(factor) == 1 else f" * {abs(factor)}"))
        for variable, factor in index.terms
    ]
    words += [(index.constant, str(abs(index.constant)))] if index.constant else []
    text = "".join(f" {'-' if sign < 0 else '+'} {word}" for sign, word in words)
    return text[3:] if text.startswith(" +") else f"-{text[3:]}"
