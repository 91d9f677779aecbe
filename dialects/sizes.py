"""Sizes that may be symbolic: integer polynomials over names that stand for 0 or more.

A constant size is a plain `int`, and ordinary operators work on any mix of the two kinds.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from math import prod
from typing import TypeAlias

from xdsl.utils.exceptions import VerifyException

MAX_TERMS = 50_000
MAX_DEGREE = 64

Monomial: TypeAlias = tuple[str, ...]


class Proof(Enum):
    """The answer to a question about sizes."""

    YES = auto()
    NO = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Polynomial:
    """A size that depends on a name. Terms are in canonical order, so equal polynomials compare equal."""

    terms: tuple[tuple[Monomial, int], ...]

    def __add__(self, other: Size) -> Size:
        return total((self, other))

    __radd__ = __add__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __mul__(self, other: Size) -> Size:
        others = _terms(other)
        if len(self.terms) * len(others) > MAX_TERMS:
            raise VerifyException(f"a size has more than {MAX_TERMS:,} terms when multiplied out")
        if others and len(self.terms[0][0]) + len(others[0][0]) > MAX_DEGREE:
            raise VerifyException(f"a size multiplies more than {MAX_DEGREE} names together")
        return _collect((tuple(sorted(a + b)), x * y) for a, x in self.terms for b, y in others)

    __rmul__ = __mul__

    def __str__(self) -> str:
        parts: list[str] = []
        for monomial, factor in self.terms:
            number = [str(abs(factor))] if abs(factor) != 1 or not monomial else []
            sign = (" - " if factor < 0 else " + ") if parts else ("-" if factor < 0 else "")
            parts.append(sign + "*".join([*number, *monomial]))
        return "".join(parts)

    __repr__ = __str__


Size: TypeAlias = int | Polynomial


def symbol(name: str) -> Polynomial:
    return Polynomial((((name,), 1),))


def total(sizes: Iterable[Size]) -> Size:
    """The sum, in time linear in the terms."""
    return _collect(term for size in sizes for term in _terms(size))


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def names(size: Size) -> set[str]:
    return {name for monomial, _ in _terms(size) for name in monomial}


def sole_name(size: Size) -> str | None:
    """The name, if `size` is nothing but one."""
    match _terms(size):
        case [((name,), 1)]:
            return name
        case _:
            return None


def substitute(size: Size, values: Mapping[str, int]) -> Size:
    """`size` with the names in `values` replaced. Other names stay."""
    if isinstance(size, int):
        return size
    return _collect(
        (tuple(n for n in monomial if n not in values), factor * prod(values.get(n, 1) for n in monomial))
        for monomial, factor in size.terms
    )


def equal(a: Size, b: Size) -> Proof:
    """Two sizes provably differ when their difference is a constant other than 0."""
    if a == b:
        return Proof.YES
    return Proof.NO if isinstance(a - b, int) else Proof.UNKNOWN


def at_most(a: Size, b: Size) -> Proof:
    slack = b - a
    if isinstance(slack, int):
        return Proof.YES if slack >= 0 else Proof.NO
    if all(factor > 0 for _, factor in slack.terms):
        return Proof.YES
    has_constant = not slack.terms[-1][0]
    return Proof.NO if has_constant and all(factor < 0 for _, factor in slack.terms) else Proof.UNKNOWN


def exceeds(a: Size, b: Size) -> bool:
    """Whether `a` is greater than `b` whatever the names stand for."""
    return at_most(a, b) is Proof.NO


def differ(a: Size, b: Size) -> bool:
    """Whether one size provably exceeds the other, which proves a little more than `equal`."""
    return a != b and (exceeds(a, b) or exceeds(b, a))


def multiple_of(size: Size, unit: int) -> Proof:
    """Yes when every coefficient is a multiple, and no when only the constant term is not."""
    off = [monomial for monomial, factor in _terms(size) if factor % unit]
    return Proof.YES if not off else Proof.NO if off == [()] else Proof.UNKNOWN


def spell(sizes: Iterable[Size]) -> str:
    """A list of sizes as the IR writes it."""
    return f"[{', '.join(map(str, sizes))}]"


def _terms(size: Size) -> tuple[tuple[Monomial, int], ...]:
    if isinstance(size, Polynomial):
        return size.terms
    return (((), size),) if size else ()


def _collect(terms: Iterable[tuple[Monomial, int]]) -> Size:
    factors: dict[Monomial, int] = {}
    for monomial, factor in terms:
        factors[monomial] = factors.get(monomial, 0) + factor
    kept = sorted((term for term in factors.items() if term[1]), key=lambda term: (-len(term[0]), term[0]))
    return Polynomial(tuple(kept)) if kept and kept[0][0] else factors.get((), 0)
