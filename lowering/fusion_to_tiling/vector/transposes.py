"""Rearranges elements with the transpose instruction, which every chip has."""

from collections.abc import Iterator, Sequence
from math import gcd, lcm
from typing import TypeAlias

from ....dialects.tiling import TransposeOp
from ....hardware.costs import transpose_cost
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, LANES, Pipe, ceil_div, round_up
from .copy_axes import CopyAxis, destination_span, source_span, split_among_loops
from .moves import UbMove, block_copies, word_size
from .steps import Step, StepPlace, UbBuffer, UbView, of_width

_MAX_SLICES = 8

TransposedSources: TypeAlias = dict[tuple[UbBuffer, int, CopyAxis, CopyAxis], UbBuffer]
"""The sources that a tile has transposed so far."""


def matrix_transposes(soc: Soc, move: UbMove) -> list[Step] | None:
    """For a move whose source is contiguous along one axis, and its destination along another."""
    move = move.coalesced()
    word, axes = move.run, list(move.axes)
    if (columns := _matrix_columns(soc, move)) is None:
        return None
    has_room_for_columns = columns is axes[0] or columns.count % (BLOCK // word) == 0
    has_room_for_rows = round_up(axes[-1].count, _lanes(word)) * word <= axes[-2].destination
    rows = axes.pop()
    axes.remove(columns)
    aligned = gcd(move.destination_offset, *(axis.destination for axis in move.axes[:-1])) % BLOCK == 0
    if not (aligned and has_room_for_columns and has_room_for_rows):
        return None
    return list(_transpose_matrices(soc, move._replace(axes=axes), rows, columns))


def padded_transposes(soc: Soc, move: UbMove) -> tuple[list[Step], UbMove] | None:
    """As `matrix_transposes`, but into scratch that has room for whole instructions. Also gives the move from there."""
    if (columns := _matrix_columns(soc, move)) is None:
        return None
    word, (*outer, rows), scratch = move.run, move.axes, UbBuffer("turned")
    there, back, pitch = [rows], [rows._replace(source=word)], round_up(rows.count, _lanes(word)) * word
    for axis in reversed(outer):
        count = round_up(axis.count, BLOCK // word) if axis is columns else axis.count
        there.insert(0, CopyAxis(count, axis.source, pitch))
        back.insert(0, axis._replace(source=pitch))
        pitch *= count
    steps = matrix_transposes(soc, move._replace(destination=scratch, destination_offset=0, axes=there))
    return (steps, move._replace(source=scratch, source_offset=0, axes=back).coalesced()) if steps else None


def _matrix_columns(soc: Soc, move: UbMove) -> CopyAxis | None:
    """The axis along which the source is contiguous, if its rows start blocks and the destination runs across them."""
    word, axes = move.run, move.axes
    columns = next((axis for axis in axes[:-1] if axis.source == word), None)
    if columns is None or 8 * word not in soc.widths("transpose"):
        return None
    is_aligned = gcd(move.source_offset, *(axis.source for axis in axes if axis is not columns)) % BLOCK == 0
    return columns if is_aligned and axes[-1].destination == word and axes[-1].source > 0 else None


def lane_transposes(
    soc: Soc, moves: Sequence[UbMove], shared: int, transposed: TransposedSources
) -> list[Step] | None:
    """Any moves that fill one destination, and have their first `shared` axes in common.

    The outermost axis is split into 16 *lanes*. Once those are transposed, each element of a lane is a whole block
    that holds it for all 16, so block copies can put it anywhere. A second transpose restores the lanes.
    """
    word = word_size(moves, max(soc.widths("transpose"), default=8) // 8)
    if 8 * word not in soc.widths("transpose"):
        return None
    moves, lanes = _with_lane_axis(moves, shared, word), _lanes(word)
    outer = moves[0].axes[0]
    unit = lcm(
        lanes * word // gcd(lanes * word, outer.destination),
        *(BLOCK // gcd(BLOCK, move.axes[0].source) for move in moves),
    )
    per_lane = round_up(ceil_div(outer.count, lanes), unit)
    start = min(move.destination_offset for move in moves)
    parts = [
        move._replace(axes=[move.axes[0]._replace(count=min(per_lane, outer.count)), *move.axes[1:]])
        for move in moves
    ]
    length = max(lane.destination_end for lane in parts) - start
    joined, steps, reached = UbView(UbBuffer("lanes"), 0, (lanes * word,)), list[Step](), 0
    for lane in sorted(parts, key=lambda lane: (bool(lane.coalesced().axes), lane.destination_offset)):
        first, along = lane.source_start // BLOCK * BLOCK, _single_axis(lane, word)
        rows = CopyAxis(lanes, per_lane * lane.axes[0].source, word)
        columns = CopyAxis(round_up(lane.source_end - first) // word, word, lanes * word)
        source, destination = (lane.source_offset - first) * lanes, (lane.destination_offset - start) * lanes
        is_overwritten = destination < reached
        is_dense = along and along.source == word and not source and rows.source >= 0
        if (
            len(parts) > 1
            and along
            and is_dense
            and (along.destination == word or along.count == columns.count)
        ):
            # A dense part is transposed straight to its place. The end of its last block runs on into later parts.
            matrix = UbMove(lane.source, first, joined.buffer, destination, word, ())
            columns = columns._replace(destination=along.destination * lanes)
            placing = list(_transpose_matrices(soc, matrix, rows, columns))
            if along.destination == word:
                reached = destination + columns.count * columns.destination
        else:
            # Of lanes that run backwards, only those in use are transposed.
            used = ceil_div(outer.count, per_lane) if rows.source < 0 else lanes
            if (key := (lane.source, first, rows._replace(count=used), columns)) not in transposed:
                transposed[key] = UbBuffer("lanes")
                matrix = UbMove(lane.source, first, transposed[key], 0, word, ())
                steps += _into_lanes(soc, matrix, rows, columns, used)
            if len(parts) == 1 and along and along.source > 0 and along.destination == word:
                joined = UbView(transposed[key], source, (along.source * lanes,))
                continue
            axes = [CopyAxis(axis.count, axis.source * lanes, axis.destination * lanes) for axis in lane.axes]
            placing = block_copies(
                soc, UbMove(transposed[key], source, joined.buffer, destination, lane.run * lanes, axes)
            )
        for step in placing:
            step.disjoint &= not is_overwritten
        steps += placing
    rows = CopyAxis(length // word, joined.strides[0], word)
    columns = CopyAxis(lanes, word, per_lane * outer.destination)
    matrix = UbMove(joined.buffer, joined.offset, moves[0].destination, start, word, ())
    return [*steps, *_transpose_matrices(soc, matrix, rows, columns)]


def _single_axis(move: UbMove, word: int) -> CopyAxis | None:
    """The move as one axis of words, if it is no more than that."""
    move = move.coalesced()
    if not move.axes:
        return CopyAxis(move.run // word, word, word)
    return move.axes[0] if len(move.axes) == 1 and move.run == word else None


def grid_transposes(soc: Soc, move: UbMove, index: int) -> list[Step] | None:
    """As `lane_transposes`, but with the lanes along any axis of one coalesced move, or along its run.

    The transposes are repeated over the axes whose steps are whole blocks and lie outside a lane.
    """
    word = word_size([move], max(soc.widths("transpose"), default=8) // 8)
    if index == len(move.axes):
        move = move._replace(run=word, axes=[*move.axes, CopyAxis(move.run // word, word, word)])
    axis, outer, lanes = move.axes[index], move.axes[:index], _lanes(word)
    is_aligned = gcd(move.destination_offset, *(each.destination for each in outer)) % BLOCK == 0
    if 8 * word not in soc.widths("transpose") or not is_aligned or not axis.source or axis.count < lanes:
        return None
    unit = lcm(lanes * word // gcd(lanes * word, axis.destination), BLOCK // gcd(BLOCK, axis.source))
    per_lane = round_up(ceil_div(axis.count, lanes), unit)
    axes = [*outer, axis._replace(count=min(per_lane, axis.count)), *move.axes[index + 1 :]]
    apart = [
        at
        for at, each in enumerate(axes)
        if abs(each.source) > abs(axis.source) and each.source % BLOCK == 0 and axis.source > 0
    ]
    lane = move._replace(axes=[each for at, each in enumerate(axes) if at not in apart])
    first = lane.source_start // BLOCK * BLOCK
    width = round_up(lane.source_end - first)
    length = destination_span(move.run, axes[index:])

    within = [CopyAxis(each.count, each.source * lanes, each.destination * lanes) for each in axes]
    loads, pitch = list[CopyAxis](), width * lanes
    for at in reversed(apart):
        loads.append(axes[at]._replace(destination=pitch))
        within[at], pitch = within[at]._replace(source=pitch), pitch * axes[at].count
    stores, pitch = list[CopyAxis](), round_up(length, lanes * word) * lanes
    for at in reversed(range(index)):
        stores.append(axes[at]._replace(source=pitch))
        within[at], pitch = within[at]._replace(destination=pitch), pitch * axes[at].count

    transposed, joined = UbBuffer("lanes"), UbBuffer("lanes")
    rows, columns = CopyAxis(lanes, per_lane * axis.source, word), CopyAxis(width // word, word, lanes * word)
    matrices = UbMove(move.source, first, transposed, 0, word, loads)
    steps = _into_lanes(soc, matrices, rows, columns, ceil_div(axis.count, per_lane))
    start = (lane.source_offset - first) * lanes
    steps += block_copies(soc, UbMove(transposed, start, joined, 0, move.run * lanes, within))
    rows = CopyAxis(length // word, lanes * word, word)
    columns = CopyAxis(lanes, word, per_lane * axis.destination)
    matrices = UbMove(joined, 0, move.destination, move.destination_offset, word, stores)
    if not outer or lanes * columns.destination <= outer[-1].destination:
        return [*steps, *_transpose_matrices(soc, matrices, rows, columns)]
    # Unused lanes would run on into the next row, so the rows are made further apart and then copied.
    wide, spread, pitch = UbBuffer("lanes"), list[CopyAxis](), lanes * columns.destination
    for each in stores:
        spread.append(each._replace(destination=pitch))
        pitch *= each.count
    steps += _transpose_matrices(soc, UbMove(joined, 0, wide, 0, word, spread), rows, columns)
    back = [each._replace(source=far.destination) for each, far in zip(stores, spread, strict=True)]
    row = destination_span(move.run, move.axes[index:])
    return [*steps, *block_copies(soc, matrices._replace(source=wide, run=row, axes=back))]


def sliced_transposes(soc: Soc, move: UbMove, transposed: TransposedSources) -> list[Step] | None:
    """For a move whose outermost axis is too short to split into lanes: each step of it on its own."""
    outer, *inner = move.axes or [CopyAxis(1, 0, 0)]
    if not inner or outer.count > _MAX_SLICES or outer.destination % BLOCK:
        return None
    steps: list[Step] = []
    for index in range(outer.count):
        source = move.source_offset + index * outer.source
        destination = move.destination_offset + index * outer.destination
        part = move._replace(source_offset=source, destination_offset=destination, axes=inner)
        if (more := lane_transposes(soc, [part], 0, transposed)) is None:
            return None
        steps += more
    for step in steps:
        # Unused lanes run on into the next slice.
        step.disjoint &= step.places[-1].buffer is not move.destination
    return steps


def _into_lanes(soc: Soc, move: UbMove, rows: CopyAxis, columns: CopyAxis, used: int) -> list[Step]:
    """The first transpose. Its rows cannot run backwards, so if the `used` lanes do they are copied first."""
    if rows.source >= 0:
        return list(_transpose_matrices(soc, move, rows, columns))
    rising, width = UbBuffer("lanes"), columns.count * move.run
    lanes = UbMove(move.source, move.source_offset, rising, 0, width, [CopyAxis(used, rows.source, width)])
    matrix = move._replace(source=rising, source_offset=0)
    return [
        *_in_rising_order(soc, lanes),
        *_transpose_matrices(soc, matrix, rows._replace(source=width), columns),
    ]


def _in_rising_order(soc: Soc, lanes: UbMove) -> list[Step]:
    """Copies lanes that run backwards through their source. The last may be short, and start before its buffer."""
    (axis,) = lanes.axes
    if (missing := -lanes.source_start) <= 0:
        return block_copies(soc, lanes)
    end = (axis.count - 1) * axis.destination
    last = lanes._replace(source_offset=0, destination_offset=end + missing, run=lanes.run - missing, axes=())
    others = lanes._replace(axes=[axis._replace(count=axis.count - 1)])
    return [*block_copies(soc, others), *block_copies(soc, last)]


def _lanes(word: int) -> int:
    """Bytes take two transposes of 16 lanes to fill a block."""
    return max(LANES, BLOCK // word)


def _with_lane_axis(moves: Sequence[UbMove], shared: int, word: int) -> list[UbMove]:
    """The moves with one first axis in common: the longest that their shared axes merge into."""
    if len(moves) == 1:
        move = moves[0].coalesced()
        return [move if move.axes else move._replace(run=word, axes=[CopyAxis(move.run // word, word, word)])]
    kept = [index for index in range(shared) if moves[0].axes[index].count > 1]
    if not kept:
        row = round_up(max(move.destination_end for move in moves), _lanes(word) * word)
        return [move._replace(axes=[CopyAxis(1, 0, row), *move.axes]) for move in moves]
    last, count = kept[0], moves[0].axes[kept[0]].count
    for index in kept[1:]:
        if not all(move.axes[last].continues(move.axes[index]) for move in moves):
            break
        last, count = index, count * moves[0].axes[index].count
    return [
        move._replace(axes=[move.axes[last]._replace(count=count), *move.axes[last + 1 :]]) for move in moves
    ]


def _transpose_matrices(soc: Soc, move: UbMove, rows: CopyAxis, columns: CopyAxis) -> Iterator[Step]:
    """Transposes a matrix at each point of `move`. Its rows and columns are rounded up to whole instructions."""
    word, width = move.run, TransposeOp.columns(move.run)
    grid = list(move.axes)
    for axis, cell, whole in ((rows, LANES, _lanes(word)), (columns, width, BLOCK // word)):
        grid.append(CopyAxis(ceil_div(axis.count, whole), axis.source * whole, axis.destination * whole))
        grid.append(CopyAxis(whole // cell, axis.source * cell, axis.destination * cell))
    grid = [axis for axis in grid if axis.count > 1]
    read, written = (LANES - 1) * rows.source + width * word, (width - 1) * columns.destination + LANES * word
    source_end = move.source_offset + source_span(read, grid)
    destination_end = move.destination_offset + destination_span(written, grid)
    most = soc.limits.block_stride * BLOCK
    eligible = [
        axis for axis in grid if all(0 <= stride <= most and stride % BLOCK == 0 for stride in axis.strides)
    ]
    element = of_width(word)
    for first, repeats, loops in split_among_loops(grid, eligible, soc.limits.repeats):
        places = [
            StepPlace(move.source, move.source_offset + first * repeats.source, source_end),
            StepPlace(
                move.destination, move.destination_offset + first * repeats.destination, destination_end
            ),
        ]
        clauses = {
            "repeats": repeats.count,
            "pitches": [rows.source, columns.destination],
            "steps": repeats.strides if repeats.count > 1 else (0, 0),
        }
        yield Step(TransposeOp, places, clauses, Pipe.V, transpose_cost(soc, repeats.count), element, loops)
