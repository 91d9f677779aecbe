"""Decides which seams of a row are joined in UB, and at which it is cut into groups that are stored apart."""

from collections.abc import Sequence
from itertools import pairwise

from ...hardware.units import BLOCK, ceil_div

MAX_MEMBERS = 64
"""The most parts that one tile joins. Each costs instructions in the kernel's text."""


def is_better_apart(rows: int, members: int) -> bool:
    """Whether a join has so few rows that a store for each member beats a few instructions for each in UB."""
    return rows == 1 or (rows <= 4 and 8 < members <= 128 // rows)


def windows(seams: Sequence[int], extent: int, step_bytes: int, short: int, widest: int) -> list[int]:
    """Where to cut an axis whose indices are `step_bytes` apart in the result. The last two count indices.

    A member longer than `short` stands alone, since one copy takes it to its place. Shorter ones are gathered into
    windows, as short stores are slow, and on chips without the padded copy a store under one block is impossible.
    A row of up to `widest` that is mostly short members is not cut at all.
    """
    members = list(pairwise([0, *seams, extent]))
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
    """A window narrower than `least` takes the rest from a neighbour, or else joins it."""
    extent, result = cuts[-1], [0]
    for cut in cuts[1:-1]:
        cut = min(max(cut, result[-1] + least), extent - least)
        if cut - result[-1] >= least:
            result.append(cut)
    return [*result, extent]
