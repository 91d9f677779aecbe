"""Rearranges elements by a table of offsets: with a gather, or with a scatter."""

from collections.abc import Callable, Iterator, Sequence
from math import gcd, lcm
from typing import NamedTuple, TypeAlias

import numpy as np

from ....dialects.arithmetic import Function
from ....dialects.elements import Array, Element
from ....dialects.fusion import Access
from ....dialects.tiling import GatherOp, ScatterOp
from ....dialects.tiling.shuffles import OFFSET_BYTES
from ....hardware.costs import cast_cost, vector_cost
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, Pipe, round_up
from ....transforms.fusion.legalize.instructions import Compute, Convert
from .computes import instruction_step, table_load
from .copy_axes import CopyAxis
from .moves import UbMove, word_size
from .steps import Step, StepPlace, Table, UbBuffer, of_width

_PER_BLOCK = BLOCK // OFFSET_BYTES
_SEED_ENTRIES = 128
"""A table of up to this many offsets is loaded whole. A longer one is loaded in part and extended in UB."""

Tables: TypeAlias = dict[bytes, StepPlace]
"""The tables that a tile has so far, by their contents."""


def gather_ns(soc: Soc, moves: Sequence[UbMove]) -> float | None:
    """What `gather` would take for each tile, or None if no gather of the chip can reach these elements."""
    word = word_size(moves, 4)
    length = max(move.destination_end for move in moves) - min(move.destination_offset for move in moves)
    if 8 * word not in soc.gather_bits or _within_reach(soc, moves, word) is None:
        return None
    return vector_cost(soc, "gather", 8 * word, length // word).busy_ns


def gather(soc: Soc, moves: Sequence[UbMove], tables: Tables) -> list[Step]:
    """Moves from one buffer that fill one destination. What lies between their runs is overwritten."""
    word = word_size(moves, 4)
    pieces = _within_reach(soc, moves, word)
    assert pieces is not None
    return [step for piece in pieces for step in _gather_piece(soc, piece, word, tables)]


class _Piece(NamedTuple):
    """Moves that one table serves. Its offsets count from `base` in their source."""

    moves: Sequence[UbMove]
    base: int


def _within_reach(soc: Soc, moves: Sequence[UbMove], word: int) -> list[_Piece] | None:
    """Offsets of narrow elements have a range. A move that spans more is cut along its outermost axis."""
    reach = soc.limits.indexed_bytes(word)
    if max(move.source_end for move in moves) <= reach:
        return [_Piece(moves, 0)]
    if len(moves) > 1 or not (move := moves[0].coalesced()).axes:
        return None
    outer, *inner = move.axes
    row = move._replace(axes=inner)
    room = reach - BLOCK - (row.source_end - row.source_start)
    unit = BLOCK // gcd(BLOCK, outer.source, outer.destination)
    if room < 0 or not (rows := (room // max(abs(outer.source), 1) + 1) // unit * unit):
        return None
    pieces: list[_Piece] = []
    for first in range(0, outer.count, rows):
        part = move._replace(
            source_offset=move.source_offset + first * outer.source,
            destination_offset=move.destination_offset + first * outer.destination,
            axes=[outer._replace(count=min(rows, outer.count - first)), *inner],
        )
        pieces.append(_Piece([part], part.source_start // BLOCK * BLOCK))
    return pieces


def _gather_piece(soc: Soc, piece: _Piece, word: int, tables: Tables) -> list[Step]:
    moves, base = piece
    start = min(move.destination_offset for move in moves)
    count = (max(move.destination_end for move in moves) - start) // word
    offsets, written = np.zeros(count, np.int32), np.zeros(count, np.int32)
    for move in map(UbMove.coalesced, moves):
        sources, destinations = _offsets(move, word)
        places = (destinations - start) // word
        offsets[places], written[places] = sources - base, places
    periods = {axis.destination // word for axis in moves[0].axes}
    table, steps = offset_table(soc, offsets[np.maximum.accumulate(written)], periods, tables)
    source = StepPlace(moves[0].source, base, max(move.source_end for move in moves))
    result = StepPlace(moves[0].destination, start, start + count * word)
    return [*steps, *gather_steps(soc, source, table, result, word)]


def gather_steps(soc: Soc, source: StepPlace, table: StepPlace, result: StepPlace, word: int) -> list[Step]:
    """Fills `result` up to its reach, with as many gathers as the limit on each one's result takes."""
    assert isinstance(result.offset, int)
    count, steps = (result.reach - result.offset) // word, list[Step]()
    most = max(soc.limits.gathered_bytes // BLOCK, 1) * BLOCK // word
    for first in range(0, count, most):
        length = min(most, count - first)
        part = result._replace(offset=result.offset + first * word)
        operands = [source, table._replace(offset=first * OFFSET_BYTES), part]
        cost = vector_cost(soc, "gather", 8 * word, length)
        steps.append(Step(GatherOp, operands, {"count": length}, Pipe.V, cost, of_width(word)))
    return steps


def widened_gather_ns(soc: Soc, move: UbMove) -> float | None:
    """What a `widened` gather would take, or None if the chip cannot do it."""
    if 16 not in soc.gather_bits or not can_widen(soc):
        return None
    if 2 * move.source_end > soc.limits.indexed_bytes(2):
        return None
    count = move.destination_end - move.destination_offset
    costs = (
        cast_cost(soc, 8, 16, move.source_end),
        vector_cost(soc, "gather", 16, count),
        cast_cost(soc, 16, 8, count),
    )
    return sum(cost.busy_ns for cost in costs)


def can_widen(soc: Soc) -> bool:
    return ("ui8", "f16") in soc.casts and ("f16", "ui8") in soc.casts


def widened(
    soc: Soc, moves: Sequence[UbMove], method: Callable[[list[UbMove]], list[Step] | None]
) -> list[Step]:
    """Moves bytes by a method for 16 bits, or gives no steps if that cannot. They travel as `f16`, which is exact."""
    widen, narrow = Convert(Element.UI8, Element.F16), Convert(Element.F16, Element.UI8)
    start, end = min(move.destination_offset for move in moves), max(move.destination_end for move in moves)
    after, steps, doubled = UbBuffer("wide"), list[Step](), list[UbMove]()
    for move in moves:
        before, first = UbBuffer("wide"), move.source_start // BLOCK * BLOCK
        count = move.source_end - first
        places = [StepPlace(move.source, first, move.source_end), StepPlace(before, 0, 2 * count)]
        steps.append(instruction_step(soc, widen, places, count))
        axes = [CopyAxis(axis.count, 2 * axis.source, 2 * axis.destination) for axis in move.axes]
        source, destination = 2 * (move.source_offset - first), 2 * (move.destination_offset - start)
        doubled.append(UbMove(before, source, after, destination, 2 * move.run, axes))
    places = [StepPlace(after, 0, 2 * (end - start)), StepPlace(moves[0].destination, start, end)]
    moving = method(doubled)
    return [*steps, *moving, instruction_step(soc, narrow, places, end - start)] if moving else []


def can_scatter(soc: Soc, move: UbMove) -> bool:
    """A scatter takes its source's elements one after another, so that can have no padding."""
    word, move = word_size([move], 4), move.coalesced()
    source = Access(0, (*(axis.source for axis in move.axes), 1))
    if source.dense_from((*(axis.count for axis in move.axes), move.run)) > 0:
        return False
    return 8 * word in soc.widths("scatter") and move.destination_end <= soc.limits.indexed_bytes(word)


def scatter(soc: Soc, move: UbMove, tables: Tables) -> list[Step]:
    word, move = word_size([move], 4), move.coalesced()
    _, offsets = _offsets(move, word)
    table, steps = offset_table(soc, offsets, {axis.source // word for axis in move.axes}, tables)
    source = StepPlace(move.source, move.source_offset, move.source_end)
    places = [source, table, StepPlace(move.destination, 0, move.destination_end)]
    cost = vector_cost(soc, "scatter", 8 * word, offsets.size)
    return [*steps, Step(ScatterOp, places, {"count": offsets.size}, Pipe.V, cost, of_width(word))]


def _offsets(move: UbMove, word: int) -> tuple[Array, Array]:
    """Of each element, in the source and in the destination."""
    source: Array = np.arange(move.source_offset, move.source_offset + move.run, word, dtype=np.int32)
    destination: Array = source + (move.destination_offset - move.source_offset)
    for axis in reversed(move.axes):
        indices = np.arange(axis.count, dtype=np.int32)
        source = np.add.outer(indices * axis.source, source)
        destination = np.add.outer(indices * axis.destination, destination)
    return source.reshape(-1), destination.reshape(-1)


def offset_table(soc: Soc, offsets: Array, periods: set[int], tables: Tables) -> tuple[StepPlace, list[Step]]:
    """The offsets in UB. Where they repeat with a constant shift, only the first period comes from `gm`."""
    if (key := offsets.tobytes()) in tables:
        return tables[key], []
    buffer, steps = UbBuffer("offsets"), list[Step]()
    tables[key] = StepPlace(buffer, 0, round_up(len(key)))
    for period in sorted({lcm(period, _PER_BLOCK) for period in periods | {1} if period}, reverse=True):
        period *= max(1, _SEED_ENTRIES // period)
        shifts = offsets[period:] - offsets[:-period]
        if shifts.size and (shifts == shifts[0]).all():
            steps[:0] = _extensions(soc, buffer, period, offsets.size, int(shifts[0]))
            offsets = offsets[:period]
    seed = Table(np.pad(offsets, (0, -offsets.size % _PER_BLOCK)), "offsets")
    return tables[key], [table_load(soc, seed, tables[key]), *steps]


def _extensions(soc: Soc, table: UbBuffer, period: int, total: int, shift: int) -> Iterator[Step]:
    done = period
    while done < total:
        count, scalar = min(done, total - done), np.int32(shift * (done // period)).tobytes()
        places = [StepPlace(table, 0), StepPlace(table, done * OFFSET_BYTES)]
        yield instruction_step(soc, Compute(Function.ADD, Element.I32), places, count, scalar)
        done += count
