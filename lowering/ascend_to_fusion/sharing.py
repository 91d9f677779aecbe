"""Merges the groups that read the same bytes, so that a tile loads those once."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from math import prod

from ...hardware.units import BLOCK
from .expressions import Group

_MAX_SHARED_WRITES = 8


def sharing_reads(groups: Iterable[Group]) -> list[Group]:
    merged: list[Group] = []
    readers: dict[Hashable, int] = {}
    for group in groups:
        keys = list(_large_reads(group))
        index = next((readers[key] for key in keys if key in readers), len(merged))
        if index < len(merged) and (both := _together(merged[index], group)):
            merged[index] = both
        else:
            index = len(merged)
            merged.append(group)
        readers |= dict.fromkeys(keys, index)
    return merged


def _large_reads(group: Group) -> Iterator[Hashable]:
    """A key for each read that is worth sharing. Reads that interleave within a block have the same."""
    outer = group.extents[: group.outer]
    for read, _ in group.reads():
        strides = read.access.strides[: group.outer]
        if 4 * prod(extent for extent, stride in zip(outer, strides, strict=True) if stride) >= prod(outer):
            yield group.extents, read.storage, strides, read.access.offset * read.size // BLOCK


def _together(a: Group, b: Group) -> Group | None:
    both = Group(a.extents, a.writes + b.writes)
    rows_are_dense = all(write.access.dense_from(a.extents) <= both.outer for write in both.writes)
    return both if rows_are_dense and len(both.writes) <= _MAX_SHARED_WRITES else None
