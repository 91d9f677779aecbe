"""Sizes that may be symbolic: integer polynomials over names that stand for 0 or more.

A constant size is a plain `int`, and ordinary operators work on any mix of the two kinds. What no polynomial can
say, such as `n floordiv 2` or `min(n, 512)`, is a `Derived` size, which takes the place of a name in one. It too
is always 0 or more, because whatever could make it negative is moved outside: `max(n - 1, 0)` is `max(n, 1) - 1`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from functools import total_ordering
from math import gcd
from typing import TypeAlias

from xdsl.utils.exceptions import VerifyException

MAX_TERMS = 50_000
MAX_DEGREE = 64
MAX_SIZE = 2**63 - 1
MAX_DERIVED_DEPTH = 10
MAX_DERIVED_LENGTH = 4000

_MAX_CASES = 4
"""The most operands of a `min` or `max` that a proof goes through, one by one."""


class Proof(Enum):
    """The answer to a question about sizes."""

    YES = auto()
    NO = auto()
    UNKNOWN = auto()


class Derivation(StrEnum):
    FLOORDIV = auto()
    MIN = auto()
    MAX = auto()
    BROADCAST = auto()


@total_ordering
@dataclass(frozen=True)
class Derived:
    """A function of sizes. `floor_divide`, `minimum`, `maximum` and `broadcast` make them, in canonical form."""

    text: str
    derivation: Derivation = field(compare=False)
    operands: tuple[Size, ...] = field(compare=False)
    depth: int = field(compare=False)

    def __lt__(self, other: str | Derived) -> bool:
        """Names come first."""
        return isinstance(other, Derived) and self.text < other.text

    def __str__(self) -> str:
        return f"({self.text})" if self.derivation is Derivation.FLOORDIV else self.text


Factor: TypeAlias = str | Derived
Monomial: TypeAlias = tuple[Factor, ...]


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

    def __floordiv__(self, other: Size) -> Size:
        return floor_divide(self, other)

    def __rfloordiv__(self, other: Size) -> Size:
        return floor_divide(other, self)

    def __mod__(self, other: Size) -> Size:
        return self - other * (self // other)

    def __rmod__(self, other: Size) -> Size:
        return other - self * (other // self)

    def __str__(self) -> str:
        if isinstance(sole := _sole_factor(self), Derived):
            return sole.text
        parts: list[str] = []
        for monomial, factor in self.terms:
            number = [str(abs(factor))] if abs(factor) != 1 or not monomial else []
            sign = (" - " if factor < 0 else " + ") if parts else ("-" if factor < 0 else "")
            parts.append(sign + "*".join([*number, *map(str, monomial)]))
        return "".join(parts)

    __repr__ = __str__


Size: TypeAlias = int | Polynomial


def symbol(name: Factor) -> Polynomial:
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
    """The names in `size`, also those within its derived sizes."""
    found: set[str] = set()
    for factor in _factors(size):
        if isinstance(factor, str):
            found.add(factor)
        else:
            found.update(*map(names, factor.operands))
    return found


def sole_name(size: Size) -> str | None:
    """The name, if `size` is nothing but one."""
    return name if isinstance(name := _sole_factor(size), str) else None


def substitute(size: Size, values: Mapping[str, Size]) -> Size:
    """`size` with the names in `values` replaced. Raises `VerifyException` if a derived size then has no value."""
    if isinstance(size, int):
        return size

    def replaced(factor: Factor) -> Size:
        if isinstance(factor, str):
            return values[factor] if factor in values else symbol(factor)
        operands = [substitute(operand, values) for operand in factor.operands]
        if factor.derivation is Derivation.FLOORDIV and any(exceeds(0, each) for each in operands):
            raise VerifyException(f"{factor.text} has a negative operand: {spell(operands)}")
        return derive(factor.derivation, operands)

    return total(product(map(replaced, monomial)) * factor for monomial, factor in size.terms)


def derive(derivation: Derivation, operands: Sequence[Size]) -> Size:
    match derivation:
        case Derivation.FLOORDIV:
            return floor_divide(*operands)
        case Derivation.MIN | Derivation.MAX:
            return _extremum(derivation, operands)
        case Derivation.BROADCAST:
            return broadcast(*operands)


def minimum(*sizes: Size) -> Size:
    return _extremum(Derivation.MIN, sizes)


def maximum(*sizes: Size) -> Size:
    return _extremum(Derivation.MAX, sizes)


def magnitude(size: Size) -> Size:
    return maximum(size, -size)


def broadcast(*extents: Size) -> Size:
    """What the extents broadcast to: the one number among them other than 1, or else 1."""
    distinct = {each for extent in extents for each in _operands_of(Derivation.BROADCAST, extent)} - {1}
    numbers = sorted(each for each in distinct if isinstance(each, int))
    if len(numbers) > 1 or (numbers and numbers[0] < 0):
        raise VerifyException(f"extents {' and '.join(map(str, numbers))} do not broadcast")
    if len(distinct) <= 1:
        return distinct.pop() if distinct else 1
    return _derived(Derivation.BROADCAST, sorted(distinct, key=_operand_order))


def floor_divide(dividend: Size, divisor: Size) -> Size:
    """Rounds down. If the divisor is not a number, binding refuses a negative dividend or divisor."""
    if not isinstance(divisor, int):
        quotient = exact_quotient(dividend, divisor)
        return _derived(Derivation.FLOORDIV, (dividend, divisor)) if quotient is None else quotient
    if divisor == 0:
        raise VerifyException(f"the size {dividend} is divided by 0")
    if divisor < 0:
        dividend, divisor = -dividend, -divisor
    whole = _collect((monomial, factor // divisor) for monomial, factor in _terms(dividend))
    rest = dividend - whole * divisor
    if isinstance(rest, int):
        return whole
    common = gcd(divisor, *(factor for monomial, factor in rest.terms if monomial))
    rest, divisor = (
        _collect((monomial, factor // common) for monomial, factor in rest.terms),
        divisor // common,
    )
    offset = _constant_term(rest)
    match _sole_factor(rest - offset):
        case Derived(derivation=Derivation.FLOORDIV, operands=(inner, int(first))):
            return whole + floor_divide(inner + offset * first, first * divisor)
        case Derived(derivation=Derivation.MIN | Derivation.MAX as kind, operands=operands):
            return whole + _extremum(kind, [floor_divide(each + offset, divisor) for each in operands])
        case _:
            return whole + _derived(Derivation.FLOORDIV, (rest, divisor))


def ceil_divide(dividend: Size, divisor: Size) -> Size:
    if isinstance(divisor, int) and divisor < 0:
        dividend, divisor = -dividend, -divisor
    quotient = exact_quotient(dividend, divisor)
    return floor_divide(dividend + divisor - 1, divisor) if quotient is None else quotient


def truncating_divide(dividend: Size, divisor: Size) -> Size:
    """Rounds towards zero. A divisor whose sign is unknown is taken to be positive, which binding checks."""
    if at_most(divisor, 0) is Proof.YES:
        dividend, divisor = -dividend, -divisor
    if (quotient := exact_quotient(dividend, divisor)) is not None:
        return quotient
    return floor_divide(maximum(dividend, 0), divisor) - floor_divide(maximum(-dividend, 0), divisor)


def exact_quotient(dividend: Size, divisor: Size) -> Size | None:
    """The polynomial that gives `dividend` when multiplied by `divisor`, if there is one."""
    if divisor == 0:
        return None
    divisor_monomial, divisor_factor = _terms(divisor)[0]
    quotient: Size = 0
    for _ in range(MAX_DEGREE * len(_terms(dividend))):
        monomial, factor = _terms(dividend)[0]
        left = list(monomial)
        for each in divisor_monomial:
            if each not in left:
                return None
            left.remove(each)
        if factor % divisor_factor:
            return None
        term = _collect([(tuple(left), factor // divisor_factor)])
        quotient, dividend = quotient + term, dividend - term * divisor
        if dividend == 0:
            break
    return quotient if dividend == 0 else None


def is_less(a: Size, b: Size) -> Size:
    """1 where `a < b`, and 0 elsewhere."""
    if (proof := at_most(b, a)) is not Proof.UNKNOWN:
        return int(proof is Proof.NO)
    return minimum(maximum(b - a, 0), 1)


def equal(a: Size, b: Size) -> Proof:
    """Two sizes provably differ when their difference is a constant other than 0."""
    if a == b:
        return Proof.YES
    return Proof.NO if isinstance(a - b, int) else Proof.UNKNOWN


def at_most(a: Size, b: Size) -> Proof:
    slack = b - a
    if isinstance(slack, int):
        return Proof.YES if slack >= 0 else Proof.NO
    if _is_natural(slack):
        return Proof.YES
    return Proof.NO if _is_natural(-slack - 1) else Proof.UNKNOWN


def exceeds(a: Size, b: Size) -> bool:
    """Whether `a` is greater than `b` whatever the names stand for."""
    return a > b if isinstance(a, int) and isinstance(b, int) else at_most(a, b) is Proof.NO


def differ(a: Size, b: Size) -> bool:
    """Whether one size provably exceeds the other, which proves a little more than `equal`."""
    return a != b and (exceeds(a, b) or exceeds(b, a))


def multiple_of(size: Size, unit: int) -> Proof:
    """Yes when every coefficient is a multiple, and no when only the constant term is not."""
    off = [monomial for monomial, factor in _terms(size) if factor % unit]
    return Proof.YES if not off else Proof.NO if off == [()] else Proof.UNKNOWN


def require_64_bits(size: Size) -> Size:
    if any(abs(factor) > MAX_SIZE for _, factor in _terms(size)):
        raise VerifyException("a size does not fit in 64 bits")
    return size


def spell(sizes: Iterable[Size]) -> str:
    """A list of sizes as the IR writes it."""
    return f"[{', '.join(map(str, sizes))}]"


def _is_natural(size: Size, steps: int = 3) -> bool:
    """Whether `size` is provably 0 or more. Each step puts a bound in the place of a derived size."""
    terms = _terms(size)
    if all(factor > 0 for _, factor in terms):
        return True
    for monomial, factor in terms if steps else ():
        if len(monomial) != 1 or not isinstance(derived := monomial[0], Derived):
            continue
        rest = size - symbol(derived) * factor
        match derived.derivation, derived.operands:
            case Derivation.FLOORDIV, (dividend, int(divisor)):
                bound = dividend if factor < 0 else dividend - divisor + 1
                return _is_natural(rest * divisor + bound * factor + divisor - 1, steps - 1)
            case Derivation.MIN | Derivation.MAX, operands if len(operands) <= _MAX_CASES:
                one_suffices = (derived.derivation is Derivation.MIN) == (factor < 0)
                cases = (_is_natural(rest + operand * factor, steps - 1) for operand in operands)
                return any(cases) if one_suffices else all(cases)
            case _:
                pass
    return False


def _extremum(kind: Derivation, sizes: Sequence[Size]) -> Size:
    flat: set[Size] = set()
    for size in sizes:
        offset = _constant_term(size)
        flat.update(operand + offset for operand in _operands_of(kind, size - offset))
    numbers = [size for size in flat if isinstance(size, int)]
    kept = sorted(flat.difference(numbers), key=_operand_order)
    if numbers:
        kept.append(min(numbers) if kind is Derivation.MIN else max(numbers))
    for size in kept.copy() if len(kept) <= _MAX_CASES else ():
        sign = 1 if kind is Derivation.MIN else -1
        if any(other != size and _is_natural((size - other) * sign) for other in kept):
            kept.remove(size)
    if len(kept) == 1:
        return kept[0]
    if len(kept) > MAX_DEGREE:
        raise VerifyException(f"a {kind} of sizes has more than {MAX_DEGREE} operands")
    # Taking out the least coefficient of each term leaves operands that are 0 or more.
    tables = [dict(_terms(size)) for size in kept]
    monomials = {monomial for table in tables for monomial in table}
    common = _collect((each, min(table.get(each, 0) for table in tables)) for each in monomials)
    return common + _derived(kind, sorted((size - common for size in kept), key=_operand_order))


def _derived(derivation: Derivation, operands: Sequence[Size]) -> Size:
    if derivation is Derivation.FLOORDIV:
        bare = [isinstance(each, int) or _sole_factor(each) is not None for each in operands]
        words = (
            str(_sole_factor(x) or x) if plain else f"({x})" for x, plain in zip(operands, bare, strict=True)
        )
        text = " floordiv ".join(words)
    else:
        text = f"{derivation}({', '.join(map(str, operands))})"
    inner = (factor for operand in operands for factor in _factors(operand) if isinstance(factor, Derived))
    depth = 1 + max((factor.depth for factor in inner), default=0)
    if depth > MAX_DERIVED_DEPTH:
        raise VerifyException(
            f"a size nests floordiv, min, max and broadcast more than {MAX_DERIVED_DEPTH} deep"
        )
    if len(text) > MAX_DERIVED_LENGTH:
        raise VerifyException(f"a {derivation} of sizes takes more than {MAX_DERIVED_LENGTH:,} characters")
    for operand in operands:
        require_64_bits(operand)
    return symbol(Derived(text, derivation, tuple(operands), depth))


def _operands_of(derivation: Derivation, size: Size) -> Sequence[Size]:
    """The operands, if `size` is nothing but such a derived size, and otherwise `size` itself."""
    sole = _sole_factor(size)
    return sole.operands if isinstance(sole, Derived) and sole.derivation is derivation else (size,)


def _operand_order(size: Size) -> tuple[bool, str]:
    return isinstance(size, int), str(size)


def _sole_factor(size: Size) -> Factor | None:
    match _terms(size):
        case [((factor,), 1)]:
            return factor
        case _:
            return None


def _constant_term(size: Size) -> int:
    return next((factor for monomial, factor in _terms(size)[-1:] if not monomial), 0)


def _factors(size: Size) -> set[Factor]:
    return {factor for monomial, _ in _terms(size) for factor in monomial}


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
