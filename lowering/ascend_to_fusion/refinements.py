"""Splits a loop nest until a quotient, a remainder or a choice among a concat's members is affine in it.

Element `i` of a transposed 3 by 4 matrix lies at `i // 3 + i % 3 * 4`, which no strides over `i` express. Factoring
the nest `[12]` into `[4, 3]` makes it the strides `[1, 4]`. Where factoring cannot help, the nest is cut into boxes.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import gcd
from typing import NamedTuple

from ...dialects.fusion import Access, Extents
from ...dialects.layout import replaced
from ...hardware.units import ceil_div

_MAX_WRAPS = 32
"""The most cuts that one division may ask for, which keeps a kernel's text independent of its data."""


class Nest(NamedTuple):
    """A loop nest that copies: each point reads the element at `source` and puts it at `place`."""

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
        """With its axes mirrored and sorted so that `place` walks forwards, from the coarsest stride to the finest."""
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


@dataclass
class Factor(Exception):
    """Asks for `axis` to become two, the second of extent `inner`."""

    axis: int
    inner: int

    def apply(self, nest: Nest) -> list[Nest]:
        extents = replaced(nest.extents, self.axis, nest.extents[self.axis] // self.inner, self.inner)
        return [Nest(extents, *(access.factored(self.axis, self.inner) for access in nest.accesses))]


@dataclass
class Cut(Exception):
    """Asks for `axis` to be cut before each of `points`."""

    axis: int
    points: Sequence[int]

    def apply(self, nest: Nest) -> list[Nest]:
        return [
            Nest(
                replaced(nest.extents, self.axis, stop - start),
                nest.source.advanced(self.axis, start),
                nest.place.advanced(self.axis, start),
            )
            for start, stop in pairwise([0, *self.points, nest.extents[self.axis]])
        ]


class NotAffine(Exception):
    """No small number of boxes makes an index affine."""


def divide(access: Access, divisor: int, extents: Extents) -> tuple[Access, Access]:
    """The quotient and the remainder. If they are not affine, raises a `Factor` or a `Cut` to try again with."""
    rests = tuple(stride % divisor if stride >= 0 else -(-stride % divisor) for stride in access.strides)
    remainder = Access(access.offset % divisor, rests)
    low, high = remainder.bounds(extents)
    if low >= 0 and high < divisor:
        whole = access.plus(remainder, -1)
        return Access(whole.offset // divisor, tuple(each // divisor for each in whole.strides)), remainder
    for axis, (rest, extent) in enumerate(zip(rests, extents, strict=True)):
        if rest and (period := divisor // gcd(rest, divisor)) < extent:
            raise Cut(axis, [extent - extent % period]) if extent % period else Factor(axis, period)
    wraps = range((low // divisor + 1) * divisor, high + 1, divisor)
    if len(wraps) > _MAX_WRAPS:
        raise NotAffine
    raise cut_at(remainder, extents, wraps)


def through(access: Access, extents: Extents, box: Extents, view: Access) -> Access:
    """Where a nest reads, if `access` counts the elements of a box that lie at `view`. It may raise as `divide`."""
    zero = Access(0, (0,) * len(extents))
    result = zero._replace(offset=view.offset)
    for axis in reversed(range(len(box))):
        access, index = divide(access, box[axis], extents) if axis else (zero, access)
        result = result.plus(index, view.strides[axis])
    return result


def cut_at(access: Access, extents: Extents, seams: Iterable[int]) -> Cut:
    """Cuts the axis with the largest stride so that no box has indices on both sides of one of `seams`.

    A step of that axis that straddles a seam gets a box of its own, in which a finer axis is cut next.
    """
    axis = max(range(len(extents)), key=lambda axis: abs(access.strides[axis]) * (extents[axis] > 1))
    stride, extent = access.strides[axis], extents[axis]
    low, high = access.advanced(axis, 0 if stride > 0 else extent - 1).bounds(replaced(extents, axis, 1))
    if (high - low) // abs(stride) > _MAX_WRAPS and extent > _MAX_WRAPS:
        raise NotAffine
    points: set[int] = set()
    for seam in seams:
        first, last = (ceil_div(seam - end, abs(stride)) for end in (high, low))
        points.update(range(max(first, 1), min(last, extent - 1) + 1))
    return Cut(axis, sorted(point if stride > 0 else extent - point for point in points))
