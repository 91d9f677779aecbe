"""Tells two computations apart: which elements differ, and the edge values most likely to make them differ."""

import math
from functools import cache

import numpy as np

from .casts import FORMATS, cast, integer_range
from .elements import Array, Element

_POWERS = (11, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64)
"""Where the range of some integer type ends, or the whole numbers of some float."""


@cache
def edge_values(element: Element) -> Array:
    """Signed zeros, NaN, infinities, subnormals, ties, and values around the end of each type's range.

    Each occurs once, and those that break the most rewrites come first.
    """
    whole = [(1 << power) + step for power in _POWERS for step in (1, 0, -1)]
    if element is Element.C64:
        parts = edge_values(Element.F32)
        values = np.stack([parts, np.roll(parts, 1)], axis=1).view(element.dtype).reshape(-1)
    elif element.is_float:
        signed = [sign * x for x in (*_magnitudes(element), *map(float, whole)) for sign in (-1, 1)]
        values = cast(np.array(signed), element)
    else:
        low, high = integer_range(element)
        signed = [0, low, high, *(sign * n for n in (1, *whole) for sign in (-1, 1)), low + 1, high - 1]
        values = np.array([n for n in signed if low <= n <= high], element.dtype)
    values = values[np.sort(np.unique(values.view(f"u{element.size}"), return_index=True)[1])]
    values.flags.writeable = False
    return values


def _magnitudes(element: Element) -> list[float]:
    magnitudes = [0.0, math.nan, math.inf]
    for layout in (FORMATS[element], FORMATS[Element.F16], *FORMATS.values()):
        step = 2.0**-layout.fraction_bits
        least = step * 2.0**layout.min_exponent
        magnitudes += [least, 1 + step, layout.largest]
        magnitudes += [1 + step / 2, 1 + 3 * step / 2, least / 2, layout.largest * (1 + step)]
        magnitudes.append(1 + step / 2 + 2.0**-23)  # rounding twice mistakes this for a tie
    return [*magnitudes, 0.5, 1.5, 2.5]


def differing(a: Array, b: Array) -> Array:
    """Where two arrays of one shape and type have different bits. All NaNs are equal."""
    element, shape = Element.of(a), a.shape
    a, b = np.ascontiguousarray(a).reshape(-1), np.ascontiguousarray(b).reshape(-1)
    if element is Element.C64:
        parts = differing(a.view(np.float32), b.view(np.float32))
        return (parts[::2] | parts[1::2]).reshape(shape)
    different = a.view(f"u{element.size}") != b.view(f"u{element.size}")
    if element.is_float and different.any():
        with np.errstate(all="ignore"):
            different &= (a == a) | (b == b)
    return different.reshape(shape)
