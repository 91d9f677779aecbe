"""Reshapes a group whose rows are not whole blocks into the lanes that a transpose takes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import gcd, prod

from ...hardware.costs import SLOW_STORE_BYTES
from ...hardware.units import BLOCK, LANES, ceil_div
from ..policy import Policy
from .expressions import Group, Merge

_LANE_BYTES = 768
"""A lane holds two times this, or three where there are many parts to spread its instructions over."""
_NARROW_ROW_BYTES = 64
"""Up to this, 16 lanes of 16 rows each fit in UB with room to spare."""


def is_aligned(merge: Merge, extents: Sequence[int]) -> bool:
    """Whether every part is whole blocks of a row of whole blocks."""
    for part in merge.parts:
        axis = part.place.dense_from(part.extents)
        amounts = (part.place.offset, prod(part.extents[axis:]), *part.place.strides[:axis])
        if any(amount * merge.size % BLOCK for amount in amounts):
            return False
    return prod(extents[merge.axis :]) * merge.size % BLOCK == 0


def in_lanes(group: Group, policy: Policy) -> list[Group]:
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
    if min(widths) >= _NARROW_ROW_BYTES and (stored % BLOCK == 0 or stored > SLOW_STORE_BYTES):
        return [replace(group, lane_axis=group.outer)]
    rows = group.extents[axis]
    lane_bytes = (_LANE_BYTES * (3 if len(widths) > LANES else 2)) >> policy.caution
    lane = _rows_per_lane(rows, row, lane_bytes // (row * max(merge.size for merge, _ in merges)))
    whole = rows - rows % lane
    parts = [(group.restricted(axis, 0, whole), lane), (group.restricted(axis, whole, rows), 1)]
    return [replace(part.factored(axis, lane), lane_axis=axis + 1) for part, lane in parts if part.count]


def _rows_per_lane(rows: int, row: int, fitting: int) -> int:
    """About as many as fit. Best is a count that needs no padding, and next one that leaves no rows over."""
    most = max(1, min(fitting, ceil_div(rows, LANES)))
    even = next((lane for lane in range(most, most * 2 // 3, -1) if rows % lane == 0), most)
    unpadded = LANES // gcd(LANES, row)
    return unpadded if unpadded <= most * 3 // 2 and even % unpadded else even
