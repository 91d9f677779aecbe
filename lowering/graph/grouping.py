"""Regroups the groups of one launch: those that read the same bytes share tiles, and lookalikes share code."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import gcd, prod

from ...hardware.units import BLOCK, LANES, ceil_div
from ..policy import Policy
from .expressions import Apply, Expression, Fill, Group, Merge, Read
from .storage import Storage

_MAX_SHARED_WRITES = 8
_LANE_BYTES = 768
_SLOW_STORE_BYTES = 512
_NARROW_ROW_BYTES = 64

Binding = tuple[Storage, int]
"""A buffer, and a shift of every offset into it, in bytes."""


@dataclass(frozen=True)
class Family:
    """One group's code, run once for each of its instances."""

    group: Group
    instances: int
    bindings: dict[Storage, list[Binding]]
    """What each of the group's buffers stands for in each instance, where that varies."""


def families(groups: Iterable[Group], policy: Policy) -> list[Family]:
    shared = groups if policy.caution else _sharing_reads(groups)
    by_shape: dict[Hashable, list[tuple[Group, dict[Storage, int]]]] = {}
    for group in (each for whole in shared for each in _in_lanes(whole, policy)):
        shape, bases = _shape(group)
        by_shape.setdefault(shape, []).append((group, bases))
    return [_family(members) for members in by_shape.values()]


def is_aligned(merge: Merge, extents: Sequence[int]) -> bool:
    """Whether every part is whole blocks of a row of whole blocks."""
    for part in merge.parts:
        axis = part.place.dense_from(part.extents)
        amounts = (part.place.offset, prod(part.extents[axis:]), *part.place.strides[:axis])
        if any(amount * merge.size % BLOCK for amount in amounts):
            return False
    return prod(extents[merge.axis :]) * merge.size % BLOCK == 0


def _sharing_reads(groups: Iterable[Group]) -> list[Group]:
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


def _in_lanes(group: Group, policy: Policy) -> list[Group]:
    """Splits the rows of an unaligned merge into lanes of a few rows, each of which starts a block.

    A transpose takes 16 lanes. Narrow rows need no help, as 16 of them end on a block whatever their width.
    """
    merges = [
        (value, extents)
        for value, extents in group.uses
        if isinstance(value, Merge) and prod(extents[value.axis :]) * value.size > _NARROW_ROW_BYTES
        if not is_aligned(value, extents)
    ]
    if policy.soc.concat_algorithm != "transpose" or not merges or not group.outer:
        return [group]
    axis, row = group.outer - 1, prod(group.extents[group.outer :])
    widths = [prod(part.extents) * merge.size for merge, _ in merges for part in merge.parts]
    stored = row * min(write.value.size for write in group.writes)
    if min(widths) >= _NARROW_ROW_BYTES and (stored % BLOCK == 0 or stored > _SLOW_STORE_BYTES):
        return [replace(group, lane_axis=group.outer)]
    lane_bytes = _LANE_BYTES * (3 if len(widths) > LANES else 2) >> policy.caution
    rows = group.extents[axis]
    most = max(1, min(lane_bytes // (row * max(merge.size for merge, _ in merges)), ceil_div(rows, LANES)))
    lane = next((lane for lane in range(most, most * 2 // 3, -1) if rows % lane == 0), most)
    lane = dense if (dense := LANES // gcd(LANES, row)) <= most * 3 // 2 and lane % dense else lane
    whole = rows - rows % lane
    parts = [(group.restricted(axis, 0, whole), lane), (group.restricted(axis, whole, rows), 1)]
    return [replace(part.factored(axis, lane), lane_axis=axis + 1) for part, lane in parts if part.count]


def _shape(group: Group) -> tuple[Hashable, dict[Storage, int]]:
    """All that the group's code depends on, and the first byte offset into each buffer, on which it does not."""
    bases: dict[Storage, int] = {}
    numbers: dict[Storage | Expression, int] = {}

    def place(storage: Storage, offset: int) -> Hashable:
        return numbers.setdefault(storage, len(numbers)), offset - bases.setdefault(storage, offset)

    def shape(value: Expression) -> Hashable:
        match value:
            case Read():
                return (
                    value.size,
                    place(value.storage, value.access.offset * value.size),
                    value.access.strides,
                )
            case Fill():
                return value
            case Apply():
                return value.operator, tuple(numbers[operand] for operand in value.operands)
            case Merge():
                return (
                    value.axis,
                    value.gathers,
                    tuple((*part[:2], numbers[part.value]) for part in value.parts),
                )

    values: list[Hashable] = []
    for value, _ in group.uses:
        values.append(shape(value))
        numbers.setdefault(value, len(numbers))
    for storage, access, value, _ in group.writes:
        values.append((place(storage, access.offset * value.size), access.strides, numbers[value]))
    return (group.extents, group.lane_axis, *values), bases


def _family(members: Sequence[tuple[Group, dict[Storage, int]]]) -> Family:
    group, first = members[0]
    columns = zip(*(bases.items() for _, bases in members), strict=True)
    bindings = {
        storage: [(other, offset - base) for other, offset in column]
        for (storage, base), column in zip(first.items(), columns, strict=True)
    }
    return Family(group, len(members), {key: each for key, each in bindings.items() if len(set(each)) > 1})
