"""The shape rules of array libraries, on sizes that may be symbolic.

They hold for every binding: where a rule depends on a comparison, its result has a `min` or a `max`.
"""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from ..dialects.sizes import (
    Size,
    broadcast,
    ceil_divide,
    differ,
    exact_quotient,
    is_less,
    maximum,
    minimum,
    product,
    spell,
)
from .unsupported import Unsupported

_OPEN_END = 2**31 - 1
"""Exporters write the largest 32-bit or 64-bit integer for a slice that runs to the end."""


def normal_axis(axis: int, rank: int) -> int:
    """An axis that may count from the end, counted from the start."""
    if not -rank <= axis < rank:
        raise Unsupported(f"{axis} is not an axis of a tensor of rank {rank}")
    return axis % rank


def normal_index(index: Size, extent: Size) -> Size:
    """An index that counts from the end if it is negative, counted from the start."""
    return index + extent * is_less(index, 0)


def broadcast_shape(shapes: Iterable[Sequence[Size]]) -> tuple[Size, ...]:
    shapes = list(shapes)
    result: list[Size] = []
    for column in zip_longest(*map(reversed, shapes), fillvalue=1):
        # An extent that cannot be 1 is the result. Binding then checks the others against it.
        certain = sorted((n for n in column if differ(n, 1)), key=lambda n: not isinstance(n, int))
        if any(differ(n, certain[0]) for n in certain):
            raise Unsupported(f"shapes {' and '.join(map(spell, shapes))} do not broadcast")
        result.append(certain[0] if certain else broadcast(*column))
    return tuple(reversed(result))


def infer_extent(shape: Sequence[Size], count: Size) -> tuple[Size, ...]:
    """`shape`, with its -1 replaced by what makes it hold `count` elements."""
    if -1 not in shape:
        return tuple(shape)
    others = [extent for extent in shape if extent != -1]
    known = product(others)
    are_numbers = isinstance(count, int) and isinstance(known, int)
    if len(others) < len(shape) - 1 or known == 0 or (are_numbers and exact_quotient(count, known) is None):
        raise Unsupported(f"{count} elements do not fill shape {spell(shape)}")
    return tuple(count // known if extent == -1 else extent for extent in shape)


def slice_span(extent: Size, start: Size | None, stop: Size | None, step: int) -> tuple[Size, Size]:
    """The first index and the length of a Python slice. Where the length is 0, the index may be out of range."""
    if step == 0:
        raise Unsupported("a slice has a step of 0")
    low, high = (0, extent) if step > 0 else (-1, extent - 1)

    def position(index: Size | None, default: Size) -> Size:
        if isinstance(index, int) and not isinstance(extent, int) and abs(index) >= _OPEN_END:
            return high if index > 0 else low
        return default if index is None else normal_index(index, extent)

    lower, upper = (start, stop) if step > 0 else (stop, start)
    # Each end is clamped on its outer side only. Past the other side, the span is negative anyway.
    bottom, top = maximum(position(lower, low), low), minimum(position(upper, high), high)
    span = extent if top - bottom == extent else maximum(top - bottom, 0)
    return (0, 0) if span == 0 else (bottom if step > 0 else top, ceil_divide(span, abs(step)))
