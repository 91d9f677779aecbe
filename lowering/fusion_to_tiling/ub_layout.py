"""How the values of a tile lie in UB."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

from ...hardware.units import round_up
from ..ascend_to_fusion.affine import Access, Extents


@dataclass(frozen=True)
class UbLayout:
    """Row-major, except that the axes from `row_axis` on are padded to a multiple of `unit` elements.

    It counts elements and not bytes, so values of different widths line up for a cast.
    """

    row_axis: int = 0
    unit: int = 1

    def strides(self, extents: Extents, size: int) -> tuple[int, ...]:
        row = extents[self.row_axis :]
        pitch = round_up(prod(row), self.unit)
        outer = (pitch * stride for stride in Access.dense(extents[: self.row_axis]).strides)
        return tuple(stride * size for stride in (*outer, *Access.dense(row).strides))

    def count(self, extents: Extents) -> int:
        """The elements from the first to the last, padding included."""
        return 1 + Access(0, self.strides(extents, 1)).bounds(extents)[1]
