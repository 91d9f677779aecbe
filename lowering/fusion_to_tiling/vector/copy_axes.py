"""The axes of a strided copy, and how to share them between an instruction and the loops around it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....hardware.soc import Limits
from .tile_expr import Clamped, TileExpr, variable


class CopyAxis(NamedTuple):
    """`count` steps, each of so many bytes in the source and in the destination."""

    count: int  # pyright: ignore[reportIncompatibleMethodOverride]
    source: int
    destination: int
    live: TileExpr | None = None
    """The count in a given tile, if it is not always `count`."""

    @property
    def strides(self) -> tuple[int, int]:
        return self.source, self.destination

    @property
    def swapped(self) -> CopyAxis:
        return self._replace(source=self.destination, destination=self.source)

    @property
    def trips(self) -> TileExpr:
        return self.count if self.live is None else self.live

    def continues(self, inner: CopyAxis) -> bool:
        """Whether its stride spans exactly all of `inner`, so that the two can be one axis."""
        return self.strides == (inner.source * inner.count, inner.destination * inner.count)


def source_span(run: int, axes: Sequence[CopyAxis]) -> int:
    """The bytes from the start of the first run to the end of the furthest."""
    return run + sum((axis.count - 1) * max(axis.source, 0) for axis in axes)


def destination_span(run: int, axes: Sequence[CopyAxis]) -> int:
    return run + sum((axis.count - 1) * max(axis.destination, 0) for axis in axes)


def coalesced(run: int, axes: Sequence[CopyAxis]) -> tuple[int, list[CopyAxis]]:
    """The same box in the fewest axes and the longest run that does not depend on the tile."""
    inner_first: list[CopyAxis] = []
    for axis in sorted((axis for axis in axes if axis.count > 1), key=lambda axis: abs(axis.destination)):
        last = inner_first[-1] if inner_first else None
        if last is None and axis.live is None and axis.source == axis.destination == run:
            run *= axis.count
        elif last and last.live is None and axis.continues(last):
            live = None if axis.live is None else axis.live * last.count
            inner_first[-1] = last._replace(count=axis.count * last.count, live=live)
        else:
            inner_first.append(axis)
    return run, inner_first[::-1]


def split_among_loops(
    axes: Sequence[CopyAxis], eligible: Sequence[CopyAxis], most: int
) -> Iterator[tuple[int, CopyAxis, list[CopyAxis]]]:
    """Gives the longest eligible axis to the instruction, `most` steps at a time, and the others to loops.

    Each item is the first step along that axis, the instruction's share of it, and the loops.
    """
    loops = list(axes)
    if not eligible:
        yield 0, CopyAxis(1, 0, 0), loops
        return
    loops.remove(axis := max(eligible, key=lambda axis: axis.count))
    for first in range(0, axis.count, most):
        count, live = min(most, axis.count - first), axis.live
        if live is not None and axis.count > most:
            live = variable(Clamped(live - first, count))
        yield first, axis._replace(count=count, live=live), loops


class BlockCopy(NamedTuple):
    """One `tiling.copy`, in a nest of loops."""

    offsets: tuple[int, int]
    """From the start of the box, in the source and in the destination."""
    bursts: int
    length: int
    gaps: list[int]
    loops: list[CopyAxis]

    @property
    def clauses(self) -> dict[str, int | list[int]]:
        return {"bursts": self.bursts, "length": self.length, "gaps": self.gaps}


def as_block_copies(limits: Limits, run: int, axes: Sequence[CopyAxis]) -> Iterator[BlockCopy]:
    """A box whose runs are whole blocks on both sides, as the fewest copies that the chip's limits allow."""
    run, axes = coalesced(run, axes)
    eligible = [axis for axis in axes if axis.source >= run and limits.can_step(*axis.strides)]
    for first, bursts, loops in split_among_loops(axes, eligible, limits.bursts):
        gaps = [stride - run for stride in bursts.strides] if eligible else [0, 0]
        yield BlockCopy((first * bursts.source, first * bursts.destination), bursts.count, run, gaps, loops)
