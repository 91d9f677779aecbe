"""A copy of a strided box within UB, and the two ways to make one that need no shuffle: by blocks, and by scalars."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import gcd
from typing import NamedTuple

from ...dialects.tiling import CopyOp, MoveScalarOp
from ...hardware.costs import block_copy_cost, scalar_cost
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, Pipe, round_up
from .copy_axes import CopyAxis, as_block_copies, coalesced, destination_span, source_span
from .steps import Step, StepPlace, UbBuffer, UbView, of_width


class UbMove(NamedTuple):
    """Runs of `run` bytes along `axes`, the outermost in the destination first."""

    source: UbBuffer
    source_offset: int
    destination: UbBuffer
    destination_offset: int
    run: int
    axes: Sequence[CopyAxis]

    @staticmethod
    def between(source: UbView, destination: UbView, extents: Sequence[int], size: int) -> UbMove:
        axes = list(map(CopyAxis, extents, source.strides, destination.strides))
        return UbMove(source.buffer, source.offset, destination.buffer, destination.offset, size, axes)

    def coalesced(self) -> UbMove:
        run, axes = coalesced(self.run, self.axes)
        return self._replace(run=run, axes=axes)

    @property
    def source_start(self) -> int:
        return self.source_offset + sum((axis.count - 1) * min(axis.source, 0) for axis in self.axes)

    @property
    def source_end(self) -> int:
        return self.source_offset + source_span(self.run, self.axes)

    @property
    def destination_end(self) -> int:
        return self.destination_offset + destination_span(self.run, self.axes)

    def places(self, source_shift: int = 0, destination_shift: int = 0) -> list[StepPlace]:
        """For a step that makes the move, or the part of it that starts so many bytes in."""
        return [
            StepPlace(self.source, self.source_offset + source_shift, self.source_end),
            StepPlace(self.destination, self.destination_offset + destination_shift, self.destination_end),
        ]

    @property
    def grain(self) -> int:
        """The bytes, up to a block, that every run starts at a multiple of on both sides."""
        strides = (stride for axis in self.axes if axis.count > 1 for stride in axis.strides)
        return gcd(BLOCK, self.source_offset, self.destination_offset, *strides)


def word_size(moves: Sequence[UbMove], most: int) -> int:
    """The widest element that the moves can be seen as moving."""
    return gcd(most, *(gcd(move.grain, move.run) for move in map(UbMove.coalesced, moves)))


def block_copies(soc: Soc, move: UbMove) -> list[Step]:
    """Each run must start a block on both sides, and is copied on to the end of its last.

    A gap cannot be negative, so a broadcast is copied once and then doubled until it is full.
    """
    move = move.coalesced()
    move = move._replace(run=round_up(move.run))
    axes = [axis for axis in move.axes if axis.source]
    steps = list(_copies(soc, move._replace(axes=axes)))
    for axis in reversed([axis for axis in move.axes if not axis.source]):
        filled = [each._replace(source=each.destination) for each in axes]
        steps += doublings(soc, move._replace(axes=filled), axis, 1)
        axes.append(axis)
    return steps


def doublings(soc: Soc, seed: UbMove, axis: CopyAxis, done: int) -> Iterator[Step]:
    """Repeats the destination of `seed`, which fills `done` steps of `axis`, along all of it."""
    buffer, start = seed.destination, seed.destination_offset
    while done < axis.count:
        along = CopyAxis(min(done, axis.count - done), axis.destination, axis.destination)
        end = start + done * axis.destination
        move = UbMove(buffer, start, buffer, end, seed.run, [*seed.axes, along]).coalesced()
        yield from _copies(soc, move._replace(run=round_up(move.run)))
        done += along.count


def _copies(soc: Soc, move: UbMove) -> Iterator[Step]:
    for copy in as_block_copies(soc.limits, move.run, move.axes):
        cost = block_copy_cost(soc, copy.bursts, copy.length)
        yield Step(CopyOp, move.places(*copy.offsets), copy.clauses, Pipe.V, cost, loops=copy.loops)


def scalar_moves(soc: Soc, move: UbMove) -> list[Step]:
    """One element at a time, which is the last resort."""
    move, word = move.coalesced(), word_size([move], 8)
    return [word_by_word(soc, move.places(), move.axes, move.run, word)]


def word_by_word(
    soc: Soc, places: Sequence[StepPlace], axes: Sequence[CopyAxis], run: int, word: int
) -> Step:
    loops = [*axes, CopyAxis(run // word, word, word)]
    return Step(MoveScalarOp, places, {}, Pipe.S, scalar_cost(soc, 2), of_width(word), loops, disjoint=False)
