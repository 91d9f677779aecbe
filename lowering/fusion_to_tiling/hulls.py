"""Loads the span that reads lie in, where copying just their elements would be slow or impossible."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from math import prod

from ...hardware.soc import Soc
from ...hardware.units import BLOCK, round_up
from ..ascend_to_fusion.affine import Access, Extents
from ..ascend_to_fusion.expressions import Group, Read
from .amounts import Amount
from .axes import Axis
from .steps import Buffer, View
from .tile import Ragged, Tile
from .transfers import Transfer

_SPARSEST_PITCH = 128
"""Rows under a block are loaded with what lies between them, if they are at most this many bytes apart."""

ReadUse = tuple[Read, Extents]


@dataclass(eq=False)
class Hull:
    """Runs of `width` elements, from `access`. A hull of several reads has just the group's outer axes."""

    reads: list[ReadUse]
    access: Access
    width: int

    @property
    def size(self) -> int:
        return self.reads[0][0].size


def hulls(group: Group) -> Iterator[Hull]:
    """Reads whose rows overlap or nearly touch share a hull, so that their bytes are loaded once."""
    outer, alike = group.outer, dict[Hashable, list[tuple[int, int, ReadUse]]]()
    for read, extents in group.reads():
        inner = Access(read.access.offset, read.access.strides[outer:])
        low, high = inner.bounds(extents[outer:])
        if (high - low) * read.size <= 4 * prod(extents[outer:]) * read.size + BLOCK:
            key = read.storage, read.size, read.access.strides[:outer]
            alike.setdefault(key, []).append((low, high + 1, (read, extents)))
        else:
            yield Hull([(read, extents)], read.access, 1)
    for spans in alike.values():
        for low, high, reads in _touching(spans):
            first = reads[0][0]
            if len(reads) == 1:
                yield Hull(reads, first.access, 1)
            else:
                yield Hull(reads, Access(low, first.access.strides[:outer]), high - low)


def _touching(spans: Sequence[tuple[int, int, ReadUse]]) -> list[tuple[int, int, list[ReadUse]]]:
    merged: list[tuple[int, int, list[ReadUse]]] = []
    for low, high, use in sorted(spans, key=lambda span: span[:2]):
        if merged and (low - merged[-1][1]) * use[0].size < BLOCK:
            start, end, reads = merged.pop()
            merged.append((start, max(end, high), [*reads, use]))
        else:
            merged.append((low, high, [use]))
    return merged


def staged(soc: Soc, tile: Tile, hull: Hull) -> tuple[Transfer, dict[ReadUse, View]]:
    """The copy that brings one tile of a hull into a buffer of its own, and where each read then lies."""
    size, strides = hull.size, [stride * hull.size for stride in hull.access.strides]
    extents = tile.extents(hull.reads[0][1])[: len(strides)]
    moving = [axis for axis, stride in enumerate(strides) if stride and extents[axis] > 1]
    for axis in moving:
        if strides[axis] < 0 and tile.is_ragged(axis):
            raise Ragged(axis)
    run, ub_strides, bursts = hull.width * size, [0] * len(strides), list[int]()
    length: Amount = run
    for axis in sorted(moving, key=lambda axis: abs(strides[axis])):
        pitch = abs(strides[axis])
        skips_an_inner_axis = any(later > axis and not ub_strides[later] for later in moving)
        is_transposed = skips_an_inner_axis or any(ub_strides[:axis])
        if not bursts and _absorbs(soc, run, pitch, is_transposed):
            run, ub_strides[axis] = run + (extents[axis] - 1) * pitch, pitch
            length = length + ((tile.live(axis) or extents[axis]) - 1) * pitch
        else:
            bursts.append(axis)
    pitch = round_up(run)
    for axis in sorted(bursts, reverse=True):
        ub_strides[axis], pitch = pitch, pitch * extents[axis]
    backwards = [axis for axis in moving if strides[axis] < 0]
    lowest = tile.offset(hull.access, size) + sum((extents[axis] - 1) * strides[axis] for axis in backwards)
    first = sum((extents[axis] - 1) * ub_strides[axis] for axis in backwards)
    buffer = Buffer(hull.reads[0][0].storage.name or "in")
    axes = [Axis(extents[axis], abs(strides[axis]), ub_strides[axis], tile.live(axis)) for axis in bursts]
    transfer = Transfer(hull.reads[0][0].storage, lowest, buffer, 0, run, length, axes).merged()
    signed = tuple(-stride if axis in backwards else stride for axis, stride in enumerate(ub_strides))
    views = {
        (read, nest): View(
            buffer,
            first + (read.access.offset - hull.access.offset) * size,
            signed + tuple(stride * size for stride in read.access.strides[len(signed) :]),
        )
        for read, nest in hull.reads
    }
    return transfer, views


def _absorbs(soc: Soc, run: int, pitch: int, is_transposed: bool) -> bool:
    """Whether runs this far apart are better loaded as one."""
    splits_lines = run % BLOCK == 0 and run % soc.timing.line_bytes != 0 and run.bit_count() > 1
    can_burst = soc.has_padded_copy or pitch % BLOCK == 0
    if is_transposed and run >= 4 * BLOCK and not splits_lines and can_burst:
        return False  # a burst for each puts the rows on blocks, and in the order of the nest
    if run < BLOCK:
        return pitch <= _SPARSEST_PITCH
    return pitch < run + max(BLOCK, run // 6) or (not can_burst and pitch <= 2 * run)
