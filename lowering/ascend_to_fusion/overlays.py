"""Expresses a strided store of short runs as joins, so that it is put together in UB and stored densely.

    x into base, offset 1, strides [2]     =>     rows of [base[2 * i], x[i]]

A store of a few bytes takes as long as one of thousands, and a chip without the padded copy has none under a block.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

from xdsl.ir import Operation

from ...dialects.fusion import Access, Extents
from ...hardware.costs import SLOW_STORE_BYTES
from ...hardware.soc import Soc
from ...hardware.units import BLOCK
from .nodes import Node, joined, strided
from .refinements import Nest

_FEW_RUNS = 128
"""So few stores take no longer than the tables or transposes of a join."""
_WIDEST_PITCH = 1024
"""Runs that are further apart on average, in bytes, are stored one by one if the chip can do so."""


def is_better_joined(nest: Nest, size: int, soc: Soc) -> bool:
    """Whether a store of elements of `size` bytes is many short runs. The nest is in memory order."""
    extents, _, place = nest
    outer = place.dense_from(extents)
    runs, run = prod(extents[:outer]), prod(extents[outer:]) * size
    is_nested = all(place.strides[axis] >= _span(nest, axis + 1) for axis in range(outer))
    if runs <= _FEW_RUNS or run > SLOW_STORE_BYTES or not is_nested:
        return False
    if run < BLOCK and not soc.has_padded_copy:
        return True
    is_aligned = all(n * size % BLOCK == 0 for n in (place.offset, *place.strides[:outer]))
    return bool(run % BLOCK or not is_aligned) and _span(nest, 0) * size <= runs * _WIDEST_PITCH


def overlaid(base: Node, update: Node, nest: Nest, window: range, op: Operation) -> Node:
    """The elements of `base` in `window`, with those of `update` where `nest` puts them."""
    rows = _Rows((), Access(nest.source.offset, ()), Access(window.start, ()))
    return _Overlay(base, update, nest, op).rows(rows, len(window), nest.place.offset - window.start, 0)


def _span(nest: Nest, axis: int) -> int:
    """The elements from the first to the last that the axes from `axis` on write."""
    inner = zip(nest.extents[axis:], nest.place.strides[axis:], strict=True)
    return 1 + sum((extent - 1) * stride for extent, stride in inner)


@dataclass(frozen=True)
class _Rows:
    """A box of rows, with where each starts in the update and in the base."""

    extents: Extents
    update: Access
    base: Access

    def shifted(self, in_update: int, in_base: int) -> _Rows:
        update, base = self.update, self.base
        return _Rows(
            self.extents,
            Access(update.offset + in_update, update.strides),
            Access(base.offset + in_base, base.strides),
        )

    def divided(self, count: int, in_update: int, in_base: int) -> _Rows:
        """Each row as `count` rows, with these strides."""
        update, base = self.update, self.base
        return _Rows(
            (*self.extents, count),
            Access(update.offset, (*update.strides, in_update)),
            Access(base.offset, (*base.strides, in_base)),
        )


@dataclass(frozen=True)
class _Overlay:
    base: Node
    update: Node
    nest: Nest
    op: Operation

    def rows(self, rows: _Rows, width: int, offset: int, axis: int) -> Node:
        """Rows of `width` elements, into each of which the axes from `axis` on write, starting at `offset`."""
        extents, source, place = self.nest
        span = _span(self.nest, axis)
        if axis >= place.dense_from(extents):
            access = Access(rows.update.offset, rows.update.strides + source.strides[axis:])
            start, stop = offset, offset + span
            members = [strided(self.update, rows.extents + extents[axis:], access)]
        else:
            step, pitch = source.strides[axis], place.strides[axis]
            lead = min(offset % pitch, pitch - _span(self.nest, axis + 1))
            start = offset - lead
            whole = min(extents[axis], (width - start) // pitch)
            stop = start + whole * pitch
            members = [self.rows(rows.shifted(0, start).divided(whole, step, pitch), pitch, lead, axis + 1)]
            if whole < extents[axis]:  # the row ends within the gap after the last step
                members.append(self.rows(rows.shifted(whole * step, stop), width - stop, lead, axis + 1))
                stop = width
        members = [*self._kept(rows, 0, start), *members, *self._kept(rows, stop, width)]
        return joined(members, prod(rows.extents), False, self.op)

    def _kept(self, rows: _Rows, start: int, stop: int) -> list[Node]:
        """These columns of the base, if there are any."""
        columns = rows.shifted(0, start).divided(stop - start, 0, 1)
        return [strided(self.base, columns.extents, columns.base)] if start < stop else []
