"""One tile of a group, as it lies in `gm`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...hardware.units import ceil_div
from ..ascend_to_fusion.affine import Access, Extents
from ..ascend_to_fusion.expressions import Group
from .amounts import Amount, Live, Start, variable
from .axes import Axis


@dataclass
class Ragged(Exception):
    """The copies of this tile cannot be shortened along `axis`, so its last tile needs code of its own."""

    axis: int


@dataclass(frozen=True)
class Tile:
    group: Group
    shape: Extents
    """Its extents on the group's outer axes."""

    @property
    def counts(self) -> Extents:
        """The tiles along each outer axis."""
        return tuple(map(ceil_div, self.group.extents, self.shape))

    def extents(self, nest: Extents) -> Extents:
        """This tile's part of a nest of the group."""
        return self.shape + nest[len(self.shape) :]

    def is_ragged(self, axis: int) -> bool:
        return axis < len(self.shape) and self.group.extents[axis] % self.shape[axis] != 0

    def live(self, axis: int) -> Amount | None:
        return variable(Live(axis)) if self.is_ragged(axis) else None

    def offset(self, access: Access, size: int) -> Amount:
        """In bytes, of the tile's first element."""
        offset: Amount = access.offset * size
        for axis, count in enumerate(self.counts):
            if count > 1:
                offset = offset + variable(Start(axis)) * (access.strides[axis] * size)
        return offset

    def axes(self, extents: Extents, access: Access, size: int, ub_strides: Sequence[int]) -> list[Axis]:
        """For a copy between `access` in `gm` and these strides in UB."""
        steps = enumerate(zip(extents, access.strides, ub_strides, strict=True))
        return [Axis(count, gm * size, ub, self.live(axis)) for axis, (count, gm, ub) in steps]
