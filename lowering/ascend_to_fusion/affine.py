"""Indices that are affine in a loop nest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ...dialects.layout import dense_strides, replaced

Extents: TypeAlias = tuple[int, ...]


class Access(NamedTuple):
    """The flat index `offset + sum(i * strides)` at each point `i` of a nest."""

    offset: int
    strides: tuple[int, ...]

    @staticmethod
    def dense(extents: Sequence[int]) -> Access:
        return Access(0, dense_strides(extents))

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
        last = self.advanced(axis, extent - 1)
        return Access(last.offset, replaced(self.strides, axis, -self.strides[axis]))

    def factored(self, axis: int, inner: int) -> Access:
        strides = self.strides
        return Access(self.offset, (*strides[:axis], strides[axis] * inner, *strides[axis:]))


class Nest(NamedTuple):
    """A box of points, with the element that each reads and the place where it puts that."""

    extents: Extents
    source: Access
    place: Access

    @property
    def accesses(self) -> tuple[Access, Access]:
        return self.source, self.place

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
        source, place = (Access(a.offset, tuple(a.strides[axis] for axis in axes)) for a in self.accesses)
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
