"""Decides which seams of a row are joined in UB, and at which it is cut into groups that are stored apart."""

from collections.abc import Sequence
from itertools import pairwise

from ...hardware.units import BLOCK, ceil_div

MAX_MEMBERS = 64
"""The most parts that one tile joins. Each costs instructions in the kernel's text."""


def windows(seams: Sequence[int], extent: int, step_bytes: int, widest: int) -> list[int]:
    """Where to cut an axis whose indices are `step_bytes` apart in the result, for windows of at most `widest`.

    Long members stand alone, since one copy takes each to its place. Short ones are gathered into windows, as
    short stores are slow, and on chips without the padded copy a store under one block is impossible.
    """
    if extent <= widest and len(seams) < MAX_MEMBERS:
        return []
    enough, cuts, members = widest // 2, [0], 0
    for start, stop in pairwise([0, *seams, extent]):
        if stop - start > enough and members:
            cuts.append(start)
        members += 1
        if stop - cuts[-1] > enough or members >= MAX_MEMBERS * 3 // 4 or stop == extent:
            cuts.append(stop)
            members = 0
    return _widened(cuts, ceil_div(BLOCK, step_bytes))[1:-1]


def _widened(cuts: list[int], least: int) -> list[int]:
    """A window narrower than `least` takes the rest from a neighbour, or else joins it."""
    extent, result = cuts[-1], [0]
    for cut in cuts[1:-1]:
        cut = min(max(cut, result[-1] + least), extent - least)
        if cut - result[-1] >= least:
            result.append(cut)
    return [*result, extent]
