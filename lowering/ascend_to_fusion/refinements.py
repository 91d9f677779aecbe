"""The ways to split a loop nest so that a quotient, a remainder or a choice of member becomes affine in it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import gcd

from ...dialects.layout import replaced
from ...hardware.units import ceil_div
from .affine import Access, Extents, Nest

_MAX_WRAPS = 32
"""The most cuts that one division may ask for, which keeps a kernel's text independent of its data."""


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


class Tangled(Exception):
    """No small number of boxes makes an index affine."""


def divide(access: Access, divisor: int, extents: Extents) -> tuple[Access, Access]:
    """The quotient and the remainder. If they are not affine, raises a refinement that brings them nearer."""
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
        raise Tangled
    raise cut_at(remainder, extents, wraps)


def cut_at(access: Access, extents: Extents, seams: Iterable[int]) -> Cut:
    """The cut of the coarsest axis that parts the points below each seam from the others.

    An index of that axis that straddles a seam gets a box of its own, in which a finer axis is cut next.
    """
    axis = max(range(len(extents)), key=lambda axis: abs(access.strides[axis]) * (extents[axis] > 1))
    stride, extent = access.strides[axis], extents[axis]
    low, high = access.advanced(axis, 0 if stride > 0 else extent - 1).bounds(replaced(extents, axis, 1))
    if (high - low) // abs(stride) > _MAX_WRAPS and extent > _MAX_WRAPS:
        raise Tangled
    points: set[int] = set()
    for seam in seams:
        first, last = (ceil_div(seam - end, abs(stride)) for end in (high, low))
        points.update(range(max(first, 1), min(last, extent - 1) + 1))
    return Cut(axis, sorted(point if stride > 0 else extent - point for point in points))
