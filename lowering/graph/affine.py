"""Indices that are affine in a loop nest, and the refinements of a nest that keep them so."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import gcd, prod
from typing import NamedTuple, TypeAlias

from ...hardware.units import ceil_div

Extents: TypeAlias = tuple[int, ...]

MAX_WRAPS = 32
"""The most cuts that one division may ask for, which keeps a kernel's text independent of its data."""


class Access(NamedTuple):
    """The flat index `offset + sum(i * strides)` at each point `i` of a nest."""

    offset: int
    strides: tuple[int, ...]

    @staticmethod
    def dense(extents: Sequence[int]) -> Access:
        return Access(0, tuple(prod(extents[axis + 1 :]) for axis in range(len(extents))))

    def plus(self, other: Access, scale: int) -> Access:
        strides = tuple(a + b * scale for a, b in zip(self.strides, other.strides, strict=True))
        return Access(self.offset + other.offset * scale, strides)

    def bounds(self, extents: Sequence[int]) -> tuple[int, int]:
        """The lowest and the highest index."""
        reaches = [stride * (extent - 1) for stride, extent in zip(self.strides, extents, strict=True)]
        return self.offset + sum(r for r in reaches if r < 0), self.offset + sum(r for r in reaches if r > 0)

    def dense_from(self, extents: Sequence[int]) -> int:
        """The first of the trailing axes that together are one contiguous run."""
        axis, run = len(extents), 1
        while axis and (extents[axis - 1] == 1 or self.strides[axis - 1] == run):
            axis, run = axis - 1, run * extents[axis - 1]
        return axis

    def advanced(self, axis: int, steps: int) -> Access:
        return Access(self.offset + steps * self.strides[axis], self.strides)

    def mirrored(self, axis: int, extent: int) -> Access:
        return Access(
            self.advanced(axis, extent - 1).offset, replaced(self.strides, axis, -self.strides[axis])
        )

    def factored(self, axis: int, inner: int) -> Access:
        strides = self.strides
        return Access(self.offset, (*strides[:axis], strides[axis] * inner, *strides[axis:]))


def replaced(extents: Extents, axis: int, *new: int) -> Extents:
    return (*extents[:axis], *new, *extents[axis + 1 :])


class Nest(NamedTuple):
    """A box of points, with the element that each reads and the place where it puts that."""

    extents: Extents
    source: Access
    place: Access

    def squeezed(self, first: int) -> Nest:
        """Without the axes of extent 1, from axis `first` on."""
        return self.along([axis for axis, extent in enumerate(self.extents) if extent != 1 or axis < first])

    def in_memory_order(self) -> Nest:
        """With its axes turned and sorted so that `place` walks forwards, from the coarsest stride to the finest."""
        extents, source, place = self
        for axis in [axis for axis, stride in enumerate(place.strides) if stride < 0]:
            source, place = (access.mirrored(axis, extents[axis]) for access in (source, place))
        order = sorted(range(len(extents)), key=lambda axis: -place.strides[axis])
        return Nest(extents, source, place).along(order).coalesced()

    def along(self, axes: Sequence[int]) -> Nest:
        """With just these axes, in this order."""
        source, place = (Access(a.offset, tuple(a.strides[axis] for axis in axes)) for a in self[1:])
        return Nest(tuple(self.extents[axis] for axis in axes), source, place)

    def coalesced(self) -> Nest:
        """With neighbouring axes merged wherever both accesses allow."""
        axes: list[tuple[int, int, int]] = []
        for extent, read, write in zip(self.extents, self.source.strides, self.place.strides, strict=True):
            if axes and axes[-1][1:] == (read * extent, write * extent):
                axes[-1] = (axes[-1][0] * extent, read, write)
            elif extent != 1:
                axes.append((extent, read, write))
        extents, reads, writes = (tuple(axis[part] for axis in axes) for part in range(3))
        return Nest(extents, Access(self.source.offset, reads), Access(self.place.offset, writes))


@dataclass
class Factor(Exception):
    """Asks for `axis` to become two, the second of extent `inner`."""

    axis: int
    inner: int

    def apply(self, nest: Nest) -> list[Nest]:
        extents = replaced(nest.extents, self.axis, nest.extents[self.axis] // self.inner, self.inner)
        return [Nest(extents, *(access.factored(self.axis, self.inner) for access in nest[1:]))]


@dataclass
class Cut(Exception):
    """Asks for `axis` to be cut before each of `points`."""

    axis: int
    points: Sequence[int]

    def apply(self, nest: Nest) -> list[Nest]:
        return [
            Nest(
                replaced(nest.extents, self.axis, stop - start),
                *(a.advanced(self.axis, start) for a in nest[1:]),
            )
            for start, stop in pairwise([0, *self.points, nest.extents[self.axis]])
        ]


class Tangled(Exception):
    """No small number of boxes makes an index affine."""


def divide(access: Access, divisor: int, extents: Extents) -> tuple[Access, Access]:
    """The quotient and the remainder. If they are not affine, raises a refinement that brings them nearer."""
    rests = tuple(stride % divisor if stride >= 0 else -(-stride % divisor) for stride in access.strides)
    remainder = Access(access.offset % divisor, rests)
    low, high = remainder.bounds(extents)
    if low >= 0 and high < divisor:
        strides = tuple(
            (stride - rest) // divisor for stride, rest in zip(access.strides, rests, strict=True)
        )
        return Access(access.offset // divisor, strides), remainder
    for axis, (rest, extent) in enumerate(zip(rests, extents, strict=True)):
        if rest and (period := divisor // gcd(rest, divisor)) < extent:
            raise Cut(axis, [extent - extent % period]) if extent % period else Factor(axis, period)
    wraps = range((low // divisor + 1) * divisor, high + 1, divisor)
    if len(wraps) > MAX_WRAPS:
        raise Tangled
    raise cut_at(remainder, extents, wraps)


def cut_at(access: Access, extents: Extents, seams: Iterable[int]) -> Cut:
    """The cut of the coarsest axis that parts the points below each seam from the others.

    An index of that axis that straddles a seam gets a box of its own, in which a finer axis is cut next.
    """
    axis = max(range(len(extents)), key=lambda axis: abs(access.strides[axis]) * (extents[axis] > 1))
    stride, extent = access.strides[axis], extents[axis]
    low, high = access.advanced(axis, 0 if stride > 0 else extent - 1).bounds(replaced(extents, axis, 1))
    if (high - low) // abs(stride) > MAX_WRAPS and extent > MAX_WRAPS:
        raise Tangled
    points: set[int] = set()
    for seam in seams:
        first, last = (ceil_div(seam - end, abs(stride)) for end in (high, low))
        points.update(range(max(first, 1), min(last, extent - 1) + 1))
    return Cut(axis, sorted(point if stride > 0 else extent - point for point in points))
