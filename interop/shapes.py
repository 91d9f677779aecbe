"""The shape rules of array libraries, on sizes that may be symbolic.

Where a rule needs a comparison that cannot be proved, it takes the case that is in range. Ops are verified
again once names are bound, so a binding for which that does not hold is refused.
"""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from ..dialects.sizes import Polynomial, Proof, Size, at_most, differ, exceeds, product, spell, symbol
from .unsupported import Unsupported

_OPEN_END = 2**31 - 1
"""Exporters write the largest 32-bit or 64-bit integer for a slice that runs to the end."""


def normal_axis(axis: int, rank: int) -> int:
    """An axis that may count from the end, counted from the start."""
    if not -rank <= axis < rank:
        raise Unsupported(f"{axis} is not an axis of a tensor of rank {rank}")
    return axis % rank


def broadcast_shape(shapes: Iterable[Sequence[Size]]) -> tuple[Size, ...]:
    shapes = list(shapes)
    result: list[Size] = []
    for column in zip_longest(*map(reversed, shapes), fillvalue=1):
        # A number wins over a name, which may stand for 1.
        extents = sorted((n for n in column if n != 1), key=lambda n: isinstance(n, Polynomial))
        if any(differ(n, extents[0]) and differ(n, 1) and differ(extents[0], 1) for n in extents):
            raise Unsupported(f"shapes {' and '.join(map(spell, shapes))} do not broadcast")
        result.append(extents[0] if extents else 1)
    return tuple(reversed(result))


def infer_extent(shape: Sequence[Size], count: Size) -> tuple[Size, ...]:
    """`shape`, with its -1 replaced by what makes it hold `count` elements."""
    if -1 not in shape:
        return tuple(shape)
    others = [extent for extent in shape if extent != -1]
    rest = exact_quotient(count, product(others)) if len(others) == len(shape) - 1 else None
    if rest is None:
        raise Unsupported(f"{count} elements do not provably fill shape {spell(shape)}")
    return tuple(rest if extent == -1 else extent for extent in shape)


def exact_quotient(dividend: Size, divisor: Size) -> Size | None:
    """The polynomial that gives `dividend` when multiplied by `divisor`, if there is one."""
    if divisor == 0:
        return None
    divisor_names, divisor_factor = _leading_term(divisor)
    quotient: Size = 0
    while dividend != 0:
        names, factor = _leading_term(dividend)
        if factor % divisor_factor or any(names.count(n) < divisor_names.count(n) for n in divisor_names):
            return None
        for name in divisor_names:
            names.remove(name)
        term = product(map(symbol, names)) * (factor // divisor_factor)
        quotient, dividend = quotient + term, dividend - term * divisor
    return quotient


def floor_quotient(dividend: Size, divisor: Size) -> Size | None:
    """`dividend // divisor`, if that is a polynomial."""
    if not isinstance(divisor, int) or divisor == 0:
        return exact_quotient(dividend, divisor)
    constant = dividend if isinstance(dividend, int) else dict(dividend.terms).get((), 0)
    return exact_quotient(dividend - constant % divisor, divisor)


def slice_span(extent: Size, start: Size | None, stop: Size | None, step: int) -> tuple[Size, Size]:
    """The first index and the length of a Python slice. A negated name counts from the end."""
    if step == 0:
        raise Unsupported("a slice has a step of 0")
    low, high = (0, extent) if step > 0 else (-1, extent - 1)

    def clamp(index: Size) -> Size:
        if isinstance(index, int) and not isinstance(extent, int) and abs(index) >= _OPEN_END:
            return high if index > 0 else low
        if index != 0 and at_most(index, 0) is Proof.YES:
            index = index + extent
        return low if exceeds(low, index) else high if exceeds(index, high) else index

    first = (low if step > 0 else high) if start is None else clamp(start)
    end = (high if step > 0 else low) if stop is None else clamp(stop)
    span = end - first if step > 0 else first - end
    if at_most(span, 0) is Proof.YES:
        return 0, 0
    length = floor_quotient(span + abs(step) - 1, abs(step))
    if length is None:
        raise Unsupported(f"a step of {step} over {span} elements gives a length that is not a polynomial")
    return first, length


def _leading_term(size: Size) -> tuple[list[str], int]:
    names, factor = ((), size) if isinstance(size, int) else size.terms[0]
    return list(names), factor
