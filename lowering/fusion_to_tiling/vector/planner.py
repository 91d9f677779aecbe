"""Lists the steps that load, rearrange, compute and store one tile.

It works back from each write, asking for the written value in a layout that suits the store. A read is loaded
straight into that layout if a copy can do so. Otherwise its span is loaded as it lies and then rearranged. A value
that is only a broadcast along some axes is computed once, and then read with strides of 0 or spread.

For `relu(x[:, ::2])`, the store wants dense rows, and so does the `relu`. No copy can skip elements, so the steps are:

    load the span of x that holds the tile;  pick every second element;  relu;  store
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from typing import NamedTuple

from xdsl.ir import Operation

from ....dialects.ascend import Ub2UbOp
from ....dialects.fusion import (
    Access,
    CompareOp,
    Extents,
    FillOp,
    GatherOp,
    JoinMethod,
    LookupOp,
    MergeOp,
    ReadingOp,
    ReadOp,
    ScatterOp,
    SubbyteOp,
    WritingOp,
)
from ....dialects.locations import error_at
from ....hardware.costs import SLOW_STORE_BYTES
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, LANES, ceil_div, round_up
from ....transforms.fusion.align_rows import is_transposed
from ....transforms.fusion.legalize.instructions import Compute, Half, Pair
from .computes import compute_steps, fill_steps, split_scalar
from .copy_axes import CopyAxis
from .folds import AlignedRows, boxwise, spread_to_blocks, takes_strides
from .load_spans import LoadSpan
from .lookups import RowPlanner, row_start, scatter_method
from .moves import UbMove, block_copies
from .rearrange import Rearranger
from .steps import Step, UbBuffer, UbView, Work, busy_ns
from .tile import BodyValue, Tile, TiledGroup, UbLayout
from .transfers import Transfer, TransferPlanner, span_transfer, store_steps
from .window_gather import WindowGather, gather_method

_LONG_RUN = SLOW_STORE_BYTES
"""Unaligned runs longer than this are padded in UB. Shorter ones are packed, as their stores would be slow."""
_COPIED_ROW = 128
"""Rows this long are loaded with a copy each if bursts cannot do it, as transposes would need hundreds at a time."""
_FEW_BURSTS = 4
"""So few that even short ones take less time than any rearrangement."""
_STAGING_GAIN = 0.85
"""A load that costs a block copy in UB must take under this share of the bandwidth of one that does not."""
_METHOD_NAMES = {JoinMethod.COPY: "block copies", JoinMethod.SCALAR: "scalar moves"}


class _Part(NamedTuple):
    """One part of a merge, within a tile."""

    value: BodyValue
    shape: Extents
    target: UbView


class TilePlanner:
    """In its methods, `shape` is the part of a value that is wanted: the tile's, less any axes of a broadcast."""

    def __init__(self, group: TiledGroup, tile: Tile, soc: Soc, scratch_bytes: int | None) -> None:
        self.subject = group, tile, soc
        self.steps: list[Step] = []
        self.notes: dict[str, None] = {}
        """How elements are rearranged, in words."""
        self.joins: set[tuple[MergeOp | LookupOp, JoinMethod]] = set()
        self._group, self._tile, self._soc, self._is_scratch_limited = (
            group,
            tile,
            soc,
            scratch_bytes is not None,
        )
        self._transfers, self._rearranger = TransferPlanner(soc), Rearranger(soc, scratch_bytes)
        self._staged: dict[ReadingOp, UbView] = {}
        self._views: dict[tuple[BodyValue, tuple[int, ...]], UbView] = {}
        self._blocks: dict[tuple[BodyValue, Extents], UbView] = {}
        self._unit = max(BLOCK // group.narrowest, LANES if group.aligned_from else 1)
        self._store_all()

    def _store_all(self) -> None:
        shape = self._tile.part_of(self._group.op.extents)
        layout = UbLayout(self._row_axis(shape), self._unit)
        for write, value in self._group.writes.items():
            if isinstance(write, ScatterOp):
                self._scatter(write, value, shape)
            else:
                self._store(write, shape, layout)

    def _store(self, write: WritingOp, shape: Extents, layout: UbLayout) -> None:
        tile, value = self._tile, self._group.writes[write]
        view = self._materialize(value, shape, layout)
        axes = tile.axes(shape, write.access, value.size, view.strides)
        transfer = Transfer.of(write.buffer, tile.offset(write.access, value.size), view, value.size, axes)
        self._add(store_steps(self._rearranger, self._transfers, transfer, value.size), write)

    def _row_axis(self, shape: Extents) -> int:
        """The layout is padded wherever a store, or a long load, starts a new burst."""
        group = self._group
        full = (write for write in group.writes if write.tensor.shape == group.op.extents)
        breaks = [group.aligned_from, *(write.access.dense_from(shape) for write in full)]
        # Without the padded copy, what counts for a store is the whole blocks of its run.
        stores_blocks = self._soc.gather_bits and not self._soc.has_padded_copy
        longest_packed = _LONG_RUN + (BLOCK - 1 if stores_blocks else 0)
        for read in group.reads:
            axis = read.access.dense_from(shape) if read.tensor.shape == group.op.extents else 0
            if axis <= len(group.extents) and prod(shape[axis:]) * read.tensor.element.size > longest_packed:
                breaks.append(axis)
            if axis and not group.reduction_axes and not group.op.merges:
                breaks += self._long_columns(read, shape)
            if axis and not self._soc.gather_bits:
                breaks += self._long_rows(read, shape)
        for lookup in group.indices:
            if lookup.tensor.shape == group.op.extents and not self._is_by_gather(lookup):
                axis = row_start(lookup, shape, group.looped(lookup))
                if axis <= len(group.extents) and prod(shape[axis:]) * lookup.tensor.element.size > _LONG_RUN:
                    breaks.append(axis)
        return max(breaks)

    def _long_columns(self, read: ReadOp, shape: Extents) -> list[int]:
        """The axis from which a read is one value for a long row. Rows that start blocks can read it in place."""
        axis = max((at + 1 for at, stride in enumerate(read.access.strides) if stride), default=0)
        return [axis] if prod(shape[axis:]) * self._group.narrowest > _LONG_RUN else []

    def _long_rows(self, read: ReadOp, shape: Extents) -> list[int]:
        """The axes at which long rows of a read start. Transposes fill a few rows only if each starts a block."""
        strides, size = read.access.strides, read.tensor.element.size
        return [
            axis
            for axis in range(1, min(len(self._group.extents) + 1, len(shape)))
            if strides[axis - 1] != strides[axis] * shape[axis]
            and prod(shape[axis:]) * size > _LONG_RUN
            and prod(shape[:axis]) > 1
        ]

    def _scatter(self, op: ScatterOp, value: BodyValue, shape: Extents) -> None:
        axis = row_start(op, shape, self._group.looped(op))
        method = scatter_method(op, prod(shape[axis:]) * value.size, self._soc)
        layout = UbLayout(axis, self._unit) if method is JoinMethod.COPY else UbLayout()
        if layout.row_axis > len(self._group.extents):  # a merged row is made dense, and then spread out
            view = UbView(UbBuffer("rows"), 0, layout.strides(shape, value.size))
            move = UbMove.between(self._materialize(value, shape, UbLayout()), view, shape, value.size)
            self._add(self._rearranger.rearrange(move).steps, op)
        else:
            view = self._materialize(value, shape, layout)
        self._add(self._rows(op, shape).store(view, method, self._rearranger), op)
        self._note_lookup(op, method)

    def _rows(self, op: LookupOp, shape: Extents) -> RowPlanner:
        indices = [
            self._load_span(index.op)
            if isinstance(index.op, ReadOp)
            else self._materialize_any_layout(index, _varying(index, shape), UbLayout())
            for index in self._group.indices[op]
        ]
        return RowPlanner(op, self._tile, shape, indices, self._group.looped(op), self._soc)

    def _note_lookup(self, op: LookupOp, method: JoinMethod) -> None:
        self.joins.add((op, method))
        how = "a copy for each index" if method is JoinMethod.COPY else _METHOD_NAMES.get(method, method)
        self.notes[f"{'updated' if isinstance(op, ScatterOp) else 'looked up'} by {how}"] = None

    def _is_by_gather(self, op: LookupOp) -> bool:
        looped, may_take_room = self._group.looped(op), not self._is_scratch_limited
        return (
            isinstance(op, GatherOp)
            and gather_method(op, looped, self._soc, may_take_room) is JoinMethod.GATHER
        )

    def _try_gather_into(self, op: GatherOp, shape: Extents, view: UbView) -> bool:
        if self._is_by_gather(op) or (steps := self._rows(op, shape).load_into(view)) is None:
            return False
        self._add(steps, op)
        self._note_lookup(op, JoinMethod.COPY)
        return True

    def _gather(self, op: GatherOp, shape: Extents) -> UbView:
        if op in self._staged:
            return self._staged[op]
        window = (
            WindowGather(op, self._tile, shape, self._soc, self._rearranger)
            if self._is_by_gather(op)
            else None
        )
        if window and window.is_within_reach:
            shapes = [_varying(index, shape) for index in self._group.indices[op]]
            dense = [
                (self._materialize(index, own, UbLayout()), own)
                for index, own in zip(self._group.indices[op], shapes, strict=True)
            ]
            indices = [_repeating(view, own) for view, own in dense]
            rows = RowPlanner(op, self._tile, shape, indices, self._group.looped(op), self._soc)
            self._staged[op] = window.plan(dense, rows)
            self._add(window.steps, op)
            self._note_lookup(op, JoinMethod.GATHER)
        else:
            steps, self._staged[op] = self._rows(op, shape).load()
            self._add(steps, op)
            self._note_lookup(op, JoinMethod.COPY)
        return self._staged[op]

    def _materialize(self, value: BodyValue, shape: Extents, layout: UbLayout) -> UbView:
        """The value in that layout, in bytes that nothing overwrites within the tile."""
        strides = layout.strides(shape, value.size)
        key = value, (*shape, *(stride for stride, extent in zip(strides, shape, strict=True) if extent > 1))
        if key not in self._views:
            view = UbView(UbBuffer(_name(value.op), private=isinstance(value.op, Ub2UbOp)), 0, strides)
            if not self._try_materialize_into(value, shape, layout, view):
                source = self._materialize_any_layout(value, shape, layout)
                move = UbMove.between(source, view, shape, value.size)
                same_strides = all(axis.source == axis.destination for axis in move.axes if axis.count > 1)
                if same_strides and source.offset % BLOCK == 0:
                    view = source._replace(strides=strides)
                else:
                    readers = len(self._group.spans[value.op].reads) if isinstance(value.op, ReadOp) else 1
                    method, steps = self._rearranger.rearrange(move, readers)
                    self._note("rearranged", method)
                    self._add(steps, value.op)
            self._views[key] = view
        return self._views[key]

    def _try_materialize_into(self, value: BodyValue, shape: Extents, layout: UbLayout, view: UbView) -> bool:
        """Loads or computes the value straight into `view`, which has that layout, if it can be."""
        if _without_broadcasts(value, shape) != shape:
            return False
        match op := value.op:
            case ReadOp():
                return self._try_load_into(op, shape, view)
            case GatherOp():
                return self._try_gather_into(op, shape, view)
            case FillOp():
                self._add(fill_steps(self._soc, op.bits, view, layout.count(shape)), op)
            case MergeOp():
                self._merge(op, value, shape, view)
            case Ub2UbOp():
                source, size = (
                    self._materialize(value.operands[0], shape, layout),
                    layout.count(shape) * value.size,
                )
                move = UbMove(source.buffer, source.offset, view.buffer, view.offset, run=size, axes=())
                self._add(block_copies(self._soc, move), op)
            case _:
                self._compute(value, shape, layout, view)
        return True

    def _materialize_any_layout(self, value: BodyValue, shape: Extents, layout: UbLayout) -> UbView:
        """The value with any strides. Along the axes of a broadcast they are 0, so it is computed only once."""
        distinct = _without_broadcasts(value, shape)
        if isinstance(value.op, ReadOp) and (distinct == shape or self._group.spans[value.op].is_shared):
            return self._load_span(value.op)
        if isinstance(value.op, GatherOp) and distinct == shape:
            return self._gather(value.op, shape)
        keeps_rows = distinct[layout.row_axis :] == shape[layout.row_axis :]
        view = self._materialize(value, distinct, layout if keeps_rows else UbLayout())
        return _repeating(view, distinct)

    def _try_load_into(self, read: ReadOp, shape: Extents, view: UbView) -> bool:
        tile, span = self._tile, self._group.spans[read]
        if span.is_shared:
            return False
        axes = tile.axes(shape, read.access, span.size, view.strides)
        transfer = Transfer.of(read.buffer, tile.offset(read.access, span.size), view, span.size, axes)
        is_forwards = all(axis.source > 0 for axis in transfer.axes)
        if not (is_forwards and self._transfers.can_move(transfer)):
            return False
        steps = self._transfers.load(transfer)
        if transfer.axes and transfer.run < _LONG_RUN and self._is_span_better(span, transfer, steps):
            return False
        self._add(steps, read)
        return True

    def _is_span_better(self, span: LoadSpan, direct: Transfer, steps: list[Step]) -> bool:
        """Whether loading the whole span, and then rearranging it, beats these steps."""
        if prod(axis.count for axis in direct.axes) <= _FEW_BURSTS:
            return False
        whole, _ = span_transfer(self._soc, self._tile, span)
        if whole.run <= direct.run:
            return False
        if direct.run < BLOCK:
            return True
        if not self._soc.has_padded_copy and direct.axes[-1].source % BLOCK:
            # With no room for transposes, a copy for each row beats the scalar unit.
            return not self._is_scratch_limited and direct.run < _COPIED_ROW
        needs_no_shuffle = direct.is_whole_blocks and all(axis.source % BLOCK == 0 for axis in direct.axes)
        span_ns, direct_ns = (Work.of(self._soc, each).read for each in (self._transfers.load(whole), steps))
        return needs_no_shuffle and span_ns < _STAGING_GAIN * direct_ns

    def _load_span(self, read: ReadOp) -> UbView:
        if read not in self._staged:
            transfer, views = span_transfer(self._soc, self._tile, self._group.spans[read])
            self._add(self._transfers.load(transfer), read)
            self._staged |= views
        return self._staged[read]

    def _compute(self, value: BodyValue, shape: Extents, layout: UbLayout, view: UbView) -> None:
        instruction, count = value.instruction, layout.count(shape)
        operands, scalar = split_scalar(self._soc, instruction, value.operands)
        if scalar is None and self._try_compute_from_broadcasts(value, shape, layout, view):
            return
        views = [self._materialize(operand, shape, layout) for operand in operands]
        if isinstance(instruction, Half | Pair):
            return self._add(self._rearranger.shuffle_halves(instruction, [*views, view], count), value.op)
        count *= 2 if isinstance(value.op, SubbyteOp) else 1
        self._add(compute_steps(self._soc, instruction, [*views, view], count, scalar), value.op)

    def _try_compute_from_broadcasts(
        self, value: BodyValue, shape: Extents, layout: UbLayout, view: UbView
    ) -> bool:
        """Reads operands that repeat with strides of 0, if that beats spreading them first.

        One that is a single value along each row is first spread to one block a row.
        """
        soc, instruction, size = self._soc, value.instruction, value.size
        if self._group.op.reduction_axes or not isinstance(instruction, Compute):
            return False
        shapes = [_without_broadcasts(operand, shape) for operand in value.operands]
        if set(shapes) == {shape} or not takes_strides(soc, instruction.function, instruction.element):
            return False
        outer = max(_row_start(own, shape) for own in shapes)
        are_columns = [own[outer:] != shape[outer:] for own in shapes]
        if any(are_columns) and 8 * size not in soc.widths("broadcast"):
            return False
        layouts = [
            layout if not is_column and (own == shape or layout.row_axis >= outer) else UbLayout()
            for own, is_column in zip(shapes, are_columns, strict=True)
        ]
        wanted = list(zip(value.operands, shapes, layouts, are_columns, strict=True))
        length = layout.count((1,) * outer + shape[outer:])
        # The steps are priced on these stand-ins, as materialising an operand cannot be undone.
        sources = [
            _repeating(view._replace(strides=each.strides(own, BLOCK if is_column else size)), own)
            for _, own, each, is_column in wanted
        ]
        pitches = (
            each.strides[axis] for each in (*sources, view) for axis in range(outer) if shape[axis] > 1
        )
        if any(pitch % BLOCK for pitch in pitches):
            return False

        def in_place(sources: Sequence[UbView]) -> list[Step]:
            function, element = instruction.function, instruction.element
            return boxwise(soc, function, element, [*sources, view], shape[:outer], length, are_columns)

        spread_ns = busy_ns(soc, compute_steps(soc, instruction, [*sources, view], layout.count(shape)))
        for (operand, own, _, is_column), source in zip(wanted, sources, strict=True):
            if own != shape:
                move = UbMove.between(source, view, shape, size)
                if is_column:
                    move = move._replace(
                        run=BLOCK,
                        axes=[*move.axes[:outer], CopyAxis(ceil_div(length * size, BLOCK), 0, BLOCK)],
                    )
                spread_ns += busy_ns(soc, block_copies(soc, move)) / self._tiles_served_by(operand)
        if busy_ns(soc, in_place(sources)) >= spread_ns:
            return False
        sources = [
            _repeating(
                self._in_blocks(operand, own) if is_column else self._materialize(operand, own, each), own
            )
            for operand, own, each, is_column in wanted
        ]
        self._add(in_place(sources), value.op)
        return True

    def _in_blocks(self, value: BodyValue, shape: Extents) -> UbView:
        """The value, with each element repeated to fill a block."""
        if (key := (value, shape)) not in self._blocks:
            dense, blocks = self._materialize(value, shape, UbLayout()), UbBuffer("blocks")
            source = AlignedRows(dense.buffer, dense.offset, 0)
            self._add(spread_to_blocks(self._soc, source, blocks, prod(shape), value.size), value.op)
            self._blocks[key] = UbView(blocks, 0, UbLayout().strides(shape, BLOCK))
        return self._blocks[key]

    def _tiles_served_by(self, value: BodyValue) -> float:
        """For how many tiles a core uses the value, if it is the same in all and so is made before their loop."""
        counts = self._tile.counts
        if self._group.instances > 1 or any(n > 1 and axis in value.varies for axis, n in enumerate(counts)):
            return 1
        return max(prod(counts) / self._soc.vector_cores, 1)

    def _merge(self, merge: MergeOp, value: BodyValue, shape: Extents, view: UbView) -> None:
        axis, size, parts = merge.axis, value.size, list[_Part]()
        for operand, place in zip(value.operands, merge.places, strict=True):
            strides = view.strides[:axis] + tuple(stride * size for stride in place.strides)
            target = UbView(view.buffer, view.offset + place.offset * size, strides)
            parts.append(_Part(operand, shape[:axis] + operand.shape[axis:], target))
        if merge.method in (None, JoinMethod.COPY) and merge.is_block_aligned:
            method = JoinMethod.COPY
            for part in parts:
                self._copy_into_slice(part, merge)
        else:
            sources = zip(self._join_sources(merge, parts), parts, strict=True)
            moves = [UbMove.between(source, part.target, part.shape, size) for source, part in sources]
            if (
                joined := self._rearranger.join(moves, axis, merge.method, is_transposed(merge, self._soc))
            ) is None:
                raise error_at(
                    merge, f"this merge cannot be joined by {merge.method}: {_obstacle(merge, self._soc)}"
                )
            method = joined.method
            self._add(joined.steps, merge)
        self.joins.add((merge, method))
        self._note(f"{len(parts)} parts of {merge.row_bytes}-byte rows joined", method)

    def _join_sources(self, merge: MergeOp, parts: Sequence[_Part]) -> list[UbView]:
        """Each part by itself. For a gather they lie back to back in one buffer."""
        soc, method, size = self._soc, merge.method, parts[0].value.size
        can_gather = soc.concat_algorithm == "gather" and 8 * min(size, 4) in soc.gather_bits
        is_adjacent = merge.adjacent and (method is JoinMethod.GATHER or (method is None and can_gather))
        if not is_adjacent:
            is_dense = method is not JoinMethod.SCALAR and not is_transposed(merge, soc)
            layout = UbLayout(0 if is_dense else self._group.aligned_from, self._unit)
            views = [self._materialize(part.value, part.shape, layout) for part in parts]
            if method is not JoinMethod.GATHER or len({view.buffer for view in views}) == 1:
                return views
        inputs, offset, views = UbBuffer("inputs", private=True), 0, list[UbView]()
        for part in parts:
            views.append(UbView(inputs, offset, UbLayout().strides(part.shape, size)))
            self._copy_into_slice(part._replace(target=views[-1]), merge, may_compute_there=bool(is_adjacent))
            offset += round_up(prod(part.shape) * size)
        return views

    def _copy_into_slice(self, part: _Part, merge: MergeOp, may_compute_there: bool = True) -> None:
        """Fills a part of a shared buffer, whose runs are whole blocks or end where the part does."""
        (value, shape, view), dense = part, UbLayout()
        is_dense = Access(0, tuple(s // value.size for s in view.strides)).dense_from(shape) == 0
        is_direct = isinstance(value.op, ReadOp) or (is_dense and not isinstance(value.op, MergeOp))
        is_only_copy = may_compute_there and value.readers == 1
        if is_only_copy and is_direct and self._try_materialize_into(value, shape, dense, view):
            return
        is_shared = isinstance(value.op, ReadOp) and self._group.spans[value.op].is_shared
        if is_shared or _without_broadcasts(value, shape) != shape:
            source = self._materialize_any_layout(value, shape, dense)
            move = UbMove.between(source, view, shape, value.size).coalesced()
            if move.grain == BLOCK and (move.run % BLOCK == 0 or not move.axes):
                return self._add(block_copies(self._soc, move), merge)
        move = UbMove.between(self._materialize(value, shape, dense), view, shape, value.size)
        self._add(block_copies(self._soc, move), merge)

    def _note(self, what: str, method: JoinMethod) -> None:
        self.notes[f"{what} by {_METHOD_NAMES.get(method, method)}"] = None

    def _add(self, steps: Iterable[Step], origin: Operation) -> None:
        for step in steps:
            step.location = origin.location
            self.steps.append(step)


def _without_broadcasts(value: BodyValue, shape: Extents) -> Extents:
    """`shape`, with 1 on the axes along which the value is only repeated.

    A fill is cheaper made whole, and a bit mask cannot be spread afterwards.
    """
    if isinstance(value.op, FillOp | CompareOp):
        return shape
    return _varying(value, shape)


def _row_start(own: Extents, shape: Extents) -> int:
    """The first axis from which a value of the shape `own` either has all of `shape` or is a single element."""
    return next(axis for axis in range(len(shape) + 1) if own[axis:] == shape[axis:] or prod(own[axis:]) == 1)


def _repeating(view: UbView, shape: Extents) -> UbView:
    """The view of a value of that shape, as a broadcast along its axes of extent 1."""
    return view._replace(strides=tuple(s * (n > 1) for s, n in zip(view.strides, shape, strict=True)))


def _varying(value: BodyValue, shape: Extents) -> Extents:
    return tuple(extent if axis in value.varies else 1 for axis, extent in enumerate(shape))


def _obstacle(merge: MergeOp, soc: Soc) -> str:
    """Why the method that the merge asks for cannot work."""
    if merge.method is JoinMethod.COPY:
        return f"the parts of its {merge.row_bytes}-byte rows are not whole blocks of {BLOCK} bytes"
    if merge.method is JoinMethod.GATHER and soc.gather_bits:
        widths = " or ".join(map(str, soc.gather_bits))
        return f"{soc.name} gathers elements of {widths} bits, not {merge.result.type.element.bits}"
    return f"{soc.name} has no {merge.method} that can do it"


def _name(op: Operation) -> str:
    """For the buffer that holds the op's result."""
    defaults = {"read": "in", "merge": "joined", "fill": "filled", "ub2ub": "copy"}
    name = op.name.partition(".")[2]
    return (op.results[0].name_hint if isinstance(op, ReadOp) else None) or defaults.get(name, name)
