"""Marks: one shadow byte for each byte of data, which says whether it is defined and, if not, where it came from.

A value that is computed from several bytes gets the greatest of their marks. Anything above `INPUT` is undefined.
"""

from __future__ import annotations

import numpy as np

from ....dialects.elements import Array

CONSTANT, INPUT = 0, 1
LOW_HALF, HIGH_HALF = 2, 3
"""A byte with two 4-bit values, of which only this one is undefined."""
SEVEN_BITS, ONE_BIT = 4, 10
"""From the first to the second: a byte of a bit mask, of which only so many low bits are defined."""
PAST_THE_END, ANY_ORIGIN = 11, 255
"""Each mark between these two stands for one op that undefined bytes came from."""


def marks_per_element(marks: Array, bits: int) -> Array:
    """From the marks of bytes to one mark for each element of `bits` bits."""
    if bits < 8:
        halves = [np.where(marks == other, INPUT, marks) for other in (HIGH_HALF, LOW_HALF)]
        each = np.stack(halves, axis=-1).reshape(-1)
    else:
        each = np.maximum.reduce([marks[byte :: bits // 8] for byte in range(bits // 8)])
    each[(each > INPUT) & (each < PAST_THE_END)] = ANY_ORIGIN
    return each


def pack_marks(marks: Array) -> Array:
    """From the marks of an even number of 4-bit values to those of their bytes."""
    low, high = marks[::2], marks[1::2]
    half = np.where(low > INPUT, LOW_HALF, HIGH_HALF).astype(np.uint8)
    return np.where((low > INPUT) == (high > INPUT), np.maximum(low, high), half)


def pack_bit_marks(marks: Array) -> Array:
    """From the marks of the bits of a mask to those of its bytes. Bits after an undefined one count as undefined."""
    rows = marks.reshape(-1, 8)
    defined: Array = (rows > INPUT).argmax(axis=1)
    worst: Array = rows.max(axis=1)
    return np.where(defined > 0, ONE_BIT + 1 - defined, worst).astype(np.uint8)


def marks_per_bit(marks: Array) -> Array:
    """The inverse of `pack_bit_marks`."""
    each = marks.reshape(-1, 1).astype(np.int16)
    partly = np.where(np.arange(8) <= ONE_BIT - each, INPUT, ANY_ORIGIN)
    whole = np.where((each == LOW_HALF) | (each == HIGH_HALF), ANY_ORIGIN, each)
    return np.where((each >= SEVEN_BITS) & (each <= ONE_BIT), partly, whole).astype(np.uint8).reshape(-1)
