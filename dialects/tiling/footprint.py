"""The bytes that an instruction touches in one buffer, counted from the offset that it is given."""

from __future__ import annotations

from functools import cached_property
from math import gcd, prod
from typing import TypeAlias

import numpy as np

from ..elements import Array

_BYTE = np.dtype(np.uint8)


class Box:
    """Runs of `run` bytes, repeated along axes. Each axis is a count and a stride, the outermost first."""

    __slots__ = ("end", "grain", "period", "run", "shape", "size", "strides")

    def __init__(self, run: int, *axes: tuple[int, int]) -> None:
        self.run = run
        self.shape = (*(count for count, _ in axes), run)
        self.strides = (*(stride for _, stride in axes), 1)
        self.size = prod(self.shape)
        self.end = run + sum((count - 1) * stride for count, stride in axes) if self.size else 0
        self.period = gcd(*(stride for count, stride in axes if count > 1))
        """All runs start a multiple of this apart."""
        self.grain = gcd(run, self.period)
        """The largest unit that its runs are whole multiples of, in length and in distance."""

    @property
    def is_dense(self) -> bool:
        """Whether it is one range of bytes, in order."""
        axes = zip(self.shape, self.strides, strict=True)
        return all(n == 1 or stride == prod(self.shape[at:]) for at, (n, stride) in enumerate(axes, 1))

    def in_units(self, unit: int) -> Box:
        """The same, in an array with one entry for every `unit` bytes. That must divide its `grain`."""
        axes = zip(self.shape[:-1], self.strides, strict=False)
        return Box(self.run // unit, *((count, stride // unit) for count, stride in axes))

    def read(self, memory: Array, start: int) -> Array:
        """A view of these bytes of `memory`."""
        return np.ndarray(self.shape, _BYTE, memory, start, self.strides)

    def write(self, memory: Array, start: int, values: Array | int) -> None:
        np.ndarray(self.shape, _BYTE, memory, start, self.strides)[...] = values


class Scattered:
    """Runs of `run` bytes that start at arbitrary offsets."""

    def __init__(self, run: int, starts: Array) -> None:
        self.run, self.starts = run, starts.astype(np.int64)
        self.shape, self.size = (len(starts), run), len(starts) * run

    @cached_property
    def end(self) -> int:
        return int(self.starts.max()) + self.run if self.size else 0

    @cached_property
    def places(self) -> Array:
        return np.add.outer(self.starts, np.arange(self.run))

    @cached_property
    def grain(self) -> int:
        return gcd(self.run, int(np.gcd.reduce(self.starts)))

    def in_units(self, unit: int) -> Scattered:
        return Scattered(self.run // unit, self.starts // unit)

    def read(self, memory: Array, start: int) -> Array:
        return memory[start:][self.places]

    def write(self, memory: Array, start: int, values: Array | int) -> None:
        memory[start:][self.places] = values


Footprint: TypeAlias = Box | Scattered


def share_a_byte(a: Footprint, a_start: int, b: Footprint, b_start: int) -> bool:
    """Whether two footprints have a byte in common."""
    if max(a_start, b_start) >= min(a_start + a.end, b_start + b.end):
        return False
    if a.end == a.run and b.end == b.run:
        return True
    if _interleave(a, a_start, b, b_start):
        return False
    base = min(a_start, b_start)
    marks = np.zeros(max(a_start + a.end, b_start + b.end) - base, _BYTE)
    a.write(marks, a_start - base, 1)
    return bool(b.read(marks, b_start - base).any())


def _interleave(a: Footprint, a_start: int, b: Footprint, b_start: int) -> bool:
    """Whether both repeat with a common period and take different parts of it, as the columns of a concat do."""
    if not (isinstance(a, Box) and isinstance(b, Box)):
        return False
    period = gcd(a.period, b.period)
    return period > 0 and a.run <= (b_start - a_start) % period <= period - b.run


def overlaps_itself(footprint: Footprint) -> bool:
    """Whether it lists some byte twice."""
    if footprint.size <= footprint.run:
        return False
    if isinstance(footprint, Scattered):
        return bool((np.diff(np.sort(footprint.starts)) < footprint.run).any())
    reach, is_nested = 1, True
    for stride, count in sorted(zip(footprint.strides, footprint.shape, strict=True)):
        is_nested &= count == 1 or stride >= reach
        reach += (count - 1) * stride
    if is_nested or footprint.size > footprint.end:
        return not is_nested
    marks = np.zeros(footprint.end, _BYTE)
    footprint.write(marks, 0, 1)
    return int(marks.sum()) < footprint.size


def coincide(a: Footprint, b: Footprint) -> bool:
    """Whether two footprints list the same bytes in the same order."""
    if a.size == a.run == a.end and b.size == b.run == b.end:
        return a.size == b.size
    places = [np.arange(max(a.end, b.end), dtype=np.int64) >> shift & 0xFF for shift in (0, 8, 16, 24)]
    digits = [place.astype(_BYTE) for place in places]
    return all(np.array_equal(a.read(d, 0).reshape(-1), b.read(d, 0).reshape(-1)) for d in digits)
