"""A copy of a strided box within UB, and the ways to make one without scratch: by blocks, by a pattern, by scalars."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from math import gcd, isqrt
from typing import NamedTuple

from ....dialects.tiling import CopyOp, GatherPatternOp, MoveScalarOp
from ....dialects.tiling.compaction import Pattern, PatternAttr
from ....hardware.costs import block_copy_cost, scalar_cost, vector_cost
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, REPEAT_BYTES, Pipe, ceil_div, round_up
from .copy_axes import CopyAxis, as_block_copies, coalesced, destination_span, source_span
from .steps import Step, StepPlace, UbBuffer, UbView, busy_ns, of_width

_LEAST_REVERSED = 16
_PATTERNS = {
    2: (Pattern.EVEN, Pattern.ODD),
    4: (Pattern.FIRST, Pattern.SECOND, Pattern.THIRD, Pattern.FOURTH),
}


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
        return UbMove(self.source, self.source_offset, self.destination, self.destination_offset, run, axes)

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
    if any(axis.source < 0 and axis.count >= _LEAST_REVERSED for axis in axes):
        steps = min(steps, _reversal(soc, move._replace(axes=axes)), key=partial(busy_ns, soc))
    for axis in reversed([axis for axis in move.axes if not axis.source]):
        filled = [each._replace(source=each.destination) for each in axes]
        steps += doublings(soc, move._replace(axes=filled), axis, 1)
        axes.append(axis)
    return steps


def _reversal(soc: Soc, move: UbMove) -> list[Step]:
    """Bursts cannot run backwards, so reversing n runs takes n copies. By way of scratch, about 2 * sqrt(n) do.

    source     | a b c | d e f |
    scratch    | c b a | f e d |      a copy for each place in a batch
    result     | f e d | c b a |      a copy for each batch
    """
    others, run = list(move.axes), move.run
    others.remove(axis := max((each for each in others if each.source < 0), key=lambda each: each.count))
    width = isqrt(axis.count)
    batches, rest = divmod(axis.count, width)
    there = [CopyAxis(batches, -width * axis.source, width * run), CopyAxis(width, axis.source, run)]
    back = [CopyAxis(batches, -width * run, width * axis.destination), CopyAxis(width, run, axis.destination)]
    pitch, scratch, done = batches * width * run, UbBuffer("reversed"), batches * width
    for each in reversed(others):
        there.append(each._replace(destination=pitch))
        back.append(each._replace(source=pitch))
        pitch *= each.count
    moves = [
        UbMove(move.source, move.source_offset + (done - width) * axis.source, scratch, 0, run, there),
        move._replace(source=scratch, source_offset=(done - width) * run, axes=back),
    ]
    if rest:
        source, destination = (
            move.source_offset + done * axis.source,
            move.destination_offset + done * axis.destination,
        )
        moves.append(
            UbMove(
                move.source, source, move.destination, destination, run, [*others, axis._replace(count=rest)]
            )
        )
    return [step for each in moves for step in _copies(soc, each)]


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


def pattern_picks(soc: Soc, move: UbMove) -> list[Step] | None:
    """For a coalesced move that packs every second or every fourth element of rows that start blocks."""
    if not move.axes or 8 * move.run not in soc.widths("gather_mask"):
        return None
    (*loops, inner), word, phase = move.axes, move.run, move.source_offset % BLOCK
    patterns = _PATTERNS.get(inner.source // word, ())
    if inner.destination != word or inner.source % word or phase % word or phase // word >= len(patterns):
        return None
    length = inner.count * inner.source
    passes, counts_rows = ceil_div(length, REPEAT_BYTES), bool(soc.widths("gather_mask_rows"))
    clauses = {"repeats": passes}
    if not loops:
        length = passes * REPEAT_BYTES
    elif counts_rows and loops[-1].destination == inner.count * word and loops[-1].source % BLOCK == 0:
        rows = loops.pop()
        clauses = {"repeats": rows.count, "count": length // word, "repeat_stride": rows.source // BLOCK}
        passes *= rows.count
    elif length % REPEAT_BYTES:
        return None
    is_aligned = gcd(move.destination_offset, *(s for axis in loops for s in axis.strides)) % BLOCK == 0
    fits = 0 <= clauses.get("repeat_stride", 0) <= soc.limits.reduction_stride
    if not (is_aligned and fits and clauses["repeats"] <= soc.limits.compaction_repeats):
        return None
    whole = move._replace(
        source_offset=move.source_offset - phase,
        axes=[*move.axes[:-1], inner._replace(count=length // inner.source)],
    )
    source, result = whole.places()
    places = [source._replace(reach=source.reach + inner.source - word), result]
    properties = {**of_width(word), "pattern": PatternAttr(patterns[phase // word])}
    cost = vector_cost(soc, "gather_mask", 32, passes * REPEAT_BYTES // 4)
    return [Step(GatherPatternOp, places, clauses, Pipe.V, cost, properties, loops)]


def scalar_moves(soc: Soc, move: UbMove) -> list[Step]:
    """One element at a time, which is the last resort."""
    move, word = move.coalesced(), word_size([move], 8)
    return [word_by_word(soc, move.places(), move.axes, move.run, word)]


def word_by_word(
    soc: Soc, places: Sequence[StepPlace], axes: Sequence[CopyAxis], run: int, word: int
) -> Step:
    loops = [*axes, CopyAxis(run // word, word, word)]
    return Step(MoveScalarOp, places, {}, Pipe.S, scalar_cost(soc, 2), of_width(word), loops, disjoint=False)
