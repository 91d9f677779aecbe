"""Marks: one shadow byte for each byte of data, which says whether it is defined and, if not, where it came from.

A value that is computed from several bytes gets the greatest of their marks. Anything above `INPUT` is undefined.
"""

from __future__ import annotations

import numpy as np

from ....dialects.elements import Array

CONSTANT, INPUT = 0, 1
LOW_HALF, HIGH_HALF = 2, 3
"""A byte with two 4-bit values, of which only this one is undefined."""
PAST_THE_END, ANY_ORIGIN = 4, 255
"""Each mark between these two stands for one op that undefined bytes came from."""


def marks_per_element(marks: Array, bits: int) -> Array:
    """From the marks of bytes to one mark for each element of `bits` bits."""
    if bits < 8:
        halves = [np.where(marks == other, INPUT, marks) for other in (HIGH_HALF, LOW_HALF)]
        each = np.stack(halves, axis=-1).reshape(-1)
    else:
        each = np.maximum.reduce([marks[byte :: bits // 8] for byte in range(bits // 8)])
    each[(each == LOW_HALF) | (each == HIGH_HALF)] = ANY_ORIGIN
    return each


def pack_marks(marks: Array) -> Array:
    """From the marks of an even number of 4-bit values to those of their bytes."""
    low, high = marks[::2], marks[1::2]
    half = np.where(low > INPUT, LOW_HALF, HIGH_HALF).astype(np.uint8)
    return np.where((low > INPUT) == (high > INPUT), np.maximum(low, high), half)
