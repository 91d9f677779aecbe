"""Decides which members of a concat are merged in UB, and at which boundaries it is cut into separate groups.

A long member is best copied straight to its place, by a group of its own. Short ones are merged in UB first,
because short stores are slow, and a chip without the padded copy cannot store less than a block at all.

    members   | 3000 bytes | 8 | 8 | 24 | 3000 bytes |
    groups    |     1      |     2      |     3      |
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ...hardware.costs import SLOW_STORE_BYTES
from ...hardware.units import BLOCK, ceil_div

MAX_MEMBERS = 64
"""The most parts that one tile joins. Each costs instructions in the kernel's text."""
_LONG_STORE_BYTES = SLOW_STORE_BYTES + BLOCK


class RowLimits(NamedTuple):
    short: int
    """The longest member that counts as short."""
    widest: int
    """The widest row that is merged whole."""


def row_limits(is_aligned: bool, is_one_row: bool, needs_many_rows: bool, fallback_level: int) -> RowLimits:
    """Unaligned stores are slow up to 512 bytes, and transposes hold 16 unaligned rows a few times over."""
    if is_aligned:
        short, widest = 2048, 4096
    else:
        short, widest = (2 * BLOCK, 4 * BLOCK) if is_one_row else (_LONG_STORE_BYTES, 2304)
    if needs_many_rows:
        short = widest = min(short, _LONG_STORE_BYTES)
    return RowLimits(max(short >> 2 * fallback_level, BLOCK), max(widest >> 2 * fallback_level, 2 * BLOCK))


def is_better_apart(rows: int, members: int) -> bool:
    """Whether a concat has so few rows that a store for each member beats a few instructions for each in UB."""
    return rows == 1 or (rows <= 4 and 8 < members <= 128 // rows)


def cut_points(boundaries: Sequence[int], extent: int, step_bytes: int, limits: RowLimits) -> list[int]:
    """Where to cut an axis whose indices are `step_bytes` apart in the result. `limits` count its indices."""
    short, widest = limits
    members = list(pairwise([0, *boundaries, extent]))
    in_long = sum(stop - start for start, stop in members if stop - start > short)
    longest_uncut = widest if 2 * in_long <= extent else min(2 * short, widest)
    if len(members) <= MAX_MEMBERS and extent <= longest_uncut:
        return []
    cuts, gathered = [0], 0
    for start, stop in members:
        if stop - start > short and gathered:
            cuts.append(start)
        gathered += 1
        if stop - cuts[-1] > short or gathered >= MAX_MEMBERS * 3 // 4 or stop == extent:
            cuts.append(stop)
            gathered = 0
    if len(cuts) > 3 and extent - cuts[-2] <= short and extent - cuts[-3] <= 2 * short:
        del cuts[-2]
    return _widened(cuts, ceil_div(BLOCK, step_bytes))[1:-1]


def _widened(cuts: list[int], least: int) -> list[int]:
    """Moves or drops cuts so that no piece is narrower than `least`."""
    extent, result = cuts[-1], [0]
    for cut in cuts[1:-1]:
        cut = min(max(cut, result[-1] + least), extent - least)
        if cut - result[-1] >= least:
            result.append(cut)
    return [*result, extent]
