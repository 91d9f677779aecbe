"""Lists the steps of one tile of a group that has reduction axes.

UB is padded so that the innermost axes of one kind, reduced or kept, are rows that start blocks. Outer reduction
axes are then folded elementwise, and the rows last. What does not lie so, such as rows of under a block, is first
rearranged so that all reduction axes are outermost.

A value that is the same along a row is not spread over it: one block of it is read in place, with strides of 0.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from math import prod

from ....dialects import fusion
from ....dialects.arithmetic import Function
from ....dialects.ascend import CumSumOp, ReduceOp
from ....dialects.elements import Element
from ....dialects.fusion import Access, Extents, FillOp, JoinMethod, ReadOp, WriteOp, reduced_extents
from ....dialects.tensor import TensorType, tensor_type
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, round_up
from ....transforms.fusion.legalize.instructions import Compute, instruction_of
from ....transforms.fusion.legalize.pattern import legalize
from .copy_axes import CopyAxis
from .folds import AlignedRows, Folder, rowwise, spread_to_blocks, takes_strides
from .moves import UbMove
from .planner import TilePlanner
from .steps import Step, UbBuffer, UbView
from .tile import BodyValue, Tile, TiledGroup, UbLayout

_LONG_ROW_BYTES = 4096
"""A row this long that all rows share is read in place. A shorter one is repeated, to save instructions."""
_MASK_LANES = 8
"""Rows are padded to whole bytes of a bit mask, as combining two values may take a compare."""


@dataclass(frozen=True)
class TileWork:
    """What a tile does. Only a tile that holds part of the reduction axes has anything carried."""

    writes: Sequence[fusion.WritingOp] = ()
    accumulated: Sequence[BodyValue] = ()
    """The reductions whose result for this tile is combined into what is carried."""
    carried: Mapping[BodyValue, UbBuffer] = field(default_factory=dict[BodyValue, UbBuffer])
    """For each reduction and running sum, its result over the tiles so far."""
    gathered: Mapping[BodyValue, UbBuffer] = field(default_factory=dict[BodyValue, UbBuffer])
    """The results of `parts` cores, back to back, which are combined to replace what is carried."""
    parts: int = 1


def carried_layout(group: TiledGroup, tile: Tile) -> tuple[Extents, UbLayout]:
    """The shape and the layout of a tile's reduced values. They are the same for all tiles along a row."""
    axes = group.reduction_axes
    shape, first = reduced_extents(tile.part_of(group.op.extents), axes), axes[-1] + 1
    is_padded = prod(shape[first:]) * group.narrowest >= BLOCK
    return shape, UbLayout(first, max(BLOCK // group.narrowest, _MASK_LANES)) if is_padded else UbLayout()


def carried_bytes(group: TiledGroup, tile: Tile, value: BodyValue) -> int:
    shape, layout = carried_layout(group, tile)
    return round_up(layout.count(shape) * value.size, max(BLOCK, _MASK_LANES * value.size))


class ReductionPlanner(TilePlanner):
    def __init__(
        self, group: TiledGroup, tile: Tile, soc: Soc, scratch_bytes: int | None, work: TileWork
    ) -> None:
        self._work, self._axes, self._shape = work, group.reduction_axes, tile.part_of(group.op.extents)
        self._reduced_shape, self._reduced_layout = carried_layout(group, tile)
        self._results: dict[BodyValue, UbView] = {}
        self._row_blocks: dict[BodyValue, AlignedRows] = {}
        super().__init__(group, tile, soc, scratch_bytes)

    def _store_all(self) -> None:
        work, reduced = self._work, self._reduced_shape
        self._layout = UbLayout(self._row_axis(self._shape), self._unit)
        for value, parts in work.gathered.items():
            folder, width = self._folder(value), self._width(value)
            total = folder.fold(AlignedRows(parts, 0, 0), 1, work.parts * width, width)
            folder.copy(total, AlignedRows(work.carried[value], 0, 0), 1, width * value.size)
            self._add(folder.steps, value.op)
        for value in work.accumulated:
            view = self._materialize(value, reduced, self._reduced_layout)
            folder, total = self._folder(value), AlignedRows(work.carried[value], 0, 0)
            folder.combine(total, AlignedRows(view.buffer, view.offset, 0), total, 1, self._width(value))
            self._add(folder.steps, value.op)
        for write in work.writes:
            if write.tensor.shape == self._group.op.extents:
                self._store(write, self._shape, self._layout)
            else:
                row_axis = max(write.access.dense_from(reduced), self._reduced_layout.row_axis)
                self._store(write, reduced, UbLayout(row_axis, self._unit))

    def _row_axis(self, shape: Extents) -> int:
        group, kinds = self._group, [(axis, axis in self._axes) for axis, n in enumerate(shape) if n > 1]
        first = max((axis + 1 for axis, kind in kinds if kind != kinds[-1][1]), default=0)
        widest = max((value.size for value in group.reductions), default=group.narrowest)
        is_padded = prod(shape[first:]) * widest >= BLOCK and first <= len(group.extents)
        return max(super()._row_axis(shape), first if is_padded else 0)

    def _try_materialize_into(self, value: BodyValue, shape: Extents, layout: UbLayout, view: UbView) -> bool:
        if isinstance(value.op, ReduceOp | CumSumOp):
            return False
        return super()._try_materialize_into(value, shape, layout, view)

    def _materialize_any_layout(self, value: BodyValue, shape: Extents, layout: UbLayout) -> UbView:
        if not isinstance(value.op, ReduceOp | CumSumOp):
            return super()._materialize_any_layout(value, shape, layout)
        if value not in self._results:
            if isinstance(value.op, CumSumOp):
                self._results[value] = self._running_sum(value)
            elif value in self._work.carried and value not in self._work.accumulated:
                self._results[value] = UbView(self._work.carried[value], 0, self._reduced_strides(value))
            else:
                self._results[value] = self._reduce(value)
        return self._results[value]

    def _reduce(self, value: BodyValue) -> UbView:
        """The result has strides of 0 on the reduction axes."""
        shape, row_axis, size, folder = self._shape, self._layout.row_axis, value.size, self._folder(value)
        view = self._materialize(value.operands[0], shape, self._layout)
        kinds = {axis in self._axes for axis in range(row_axis, len(shape)) if shape[axis] > 1}
        if len(kinds) > 1 or not folder.has_strides:
            return self._reduce_outermost(value, view, shape)
        length, pitch = prod(shape[row_axis:]), round_up(prod(shape[row_axis:]), self._unit)
        rows, outer = AlignedRows(view.buffer, view.offset, 0), shape[:row_axis]
        for axis in (axis for axis in self._axes if axis < row_axis and shape[axis] > 1):
            run = prod(outer[axis + 1 :]) * pitch
            rows = rows._replace(pitch=outer[axis] * run * size)
            rows = folder.fold(rows, prod(outer[:axis]), outer[axis] * run, run)
            outer = reduced_extents(outer, [axis])
        rows = rows._replace(pitch=pitch * size)
        if kinds != {True}:
            strides = self._layout.strides(self._reduced_shape, size)
            result = UbView(rows.buffer, rows.offset, _repeating(strides, self._axes))
        elif folder.has_whole_reduction:
            buffer, width = folder.reduce_rows(rows, prod(outer), length)
            result = UbView(buffer, 0, _repeating(UbLayout().strides(self._reduced_shape, width), self._axes))
        else:
            rows = folder.fold(rows, prod(outer), length, BLOCK // size)
            self._add(folder.steps, value.op)
            shape = (*outer, *[1] * (len(shape) - row_axis))
            last = max(axis for axis in self._axes if axis >= row_axis)
            strides = list(UbLayout().strides(shape, rows.pitch))
            strides[last], shape = size, (*shape[:last], min(length, BLOCK // size), *shape[last + 1 :])
            return self._reduce_outermost(value, UbView(rows.buffer, rows.offset, tuple(strides)), shape)
        self._add(folder.steps, value.op)
        return result

    def _reduce_outermost(self, value: BodyValue, view: UbView, shape: Extents) -> UbView:
        folder, width = self._folder(value), self._width(value)
        view = self._with_reduction_axes_outermost(value, view, shape)
        length = prod(shape[axis] for axis in self._axes) * width
        rows = folder.fold(AlignedRows(view.buffer, view.offset, 0), 1, length, width)
        self._add(folder.steps, value.op)
        return UbView(rows.buffer, rows.offset, self._reduced_strides(value))

    def _running_sum(self, value: BodyValue) -> UbView:
        folder, width, count = self._folder(value), self._width(value), self._shape[self._axes[0]]
        view = self._materialize(value.operands[0], self._shape, self._layout)
        view = self._with_reduction_axes_outermost(value, view, self._shape)
        rows, run = AlignedRows(view.buffer, view.offset, 0), width * value.size
        if buffer := self._work.carried.get(value):
            carry, source, rows = AlignedRows(buffer, 0, 0), rows, AlignedRows(UbBuffer("continued"), 0, 0)
            folder.combine(source, carry, rows, 1, width)
            if count > 1:
                folder.copy(source.shifted(run), rows.shifted(run), 1, (count - 1) * run)
        rows = folder.running(rows, count, width)
        if buffer:
            folder.copy(rows.shifted((count - 1) * run), AlignedRows(buffer, 0, 0), 1, run)
        self._add(folder.steps, value.op)
        return UbView(rows.buffer, rows.offset, view.strides)

    def _with_reduction_axes_outermost(self, value: BodyValue, source: UbView, shape: Extents) -> UbView:
        """As consecutive runs, each of which is laid out as a reduced value."""
        strides, run = list(self._reduced_strides(value)), self._width(value) * value.size
        for axis in reversed(self._axes):
            strides[axis], run = run, run * shape[axis]
        view = UbView(UbBuffer("turned"), 0, tuple(strides))
        move = UbMove.between(source, view, shape, value.size)
        if all(axis.source == axis.destination for axis in move.axes if axis.count > 1):
            return source._replace(strides=view.strides)
        self._rearrange(move, value)
        return view

    def _rearrange(self, move: UbMove, value: BodyValue) -> None:
        method, steps = self._rearranger.rearrange(move)
        if method is not JoinMethod.COPY:
            self._note("rearranged", method)
        self._add(steps, value.op)

    def _compute(self, value: BodyValue, shape: Extents, layout: UbLayout, view: UbView) -> None:
        instruction = instruction_of(value.op)
        row_axis, size = layout.row_axis, value.size
        rows, length = prod(shape[:row_axis]), prod(shape[row_axis:])
        if not (
            isinstance(instruction, Compute)
            and (shape, layout) == (self._shape, self._layout)
            and len(value.operands) == 2
            and takes_strides(self._soc, instruction.function, instruction.element)
            and length * size >= BLOCK
            and not any(isinstance(operand.op, FillOp) for operand in value.operands)
        ):
            return super()._compute(value, shape, layout, view)
        operands, pitch = list[AlignedRows](), round_up(length, layout.unit) * size
        for operand in value.operands:
            varies = [axis for axis in operand.varies if shape[axis] > 1]
            if all(axis < row_axis for axis in varies):
                operands.append(self._one_block_a_row(operand))
            elif all(axis >= row_axis for axis in varies) and pitch >= _LONG_ROW_BYTES:
                row = self._materialize(operand, reduced_extents(shape, range(row_axis)), layout)
                operands.append(AlignedRows(row.buffer, row.offset, 0))
            else:
                whole = self._materialize(operand, shape, layout)
                operands.append(AlignedRows(whole.buffer, whole.offset, pitch))
        if all(each.pitch == pitch and not each.is_one_block for each in operands):
            return super()._compute(value, shape, layout, view)
        operands.append(AlignedRows(view.buffer, view.offset, pitch))
        self._add(
            rowwise(self._soc, instruction.function, instruction.element, operands, rows, length), value.op
        )

    def _one_block_a_row(self, value: BodyValue) -> AlignedRows:
        if value not in self._row_blocks:
            shape = reduced_extents(self._shape, range(self._layout.row_axis, len(self._shape)))
            view, size = self._materialize(value, shape, UbLayout()), value.size
            blocks = self._row_blocks[value] = AlignedRows(UbBuffer("blocks"), 0, BLOCK, is_one_block=True)
            if 8 * size in self._soc.widths("broadcast"):
                source = AlignedRows(view.buffer, view.offset, size)
                self._add(spread_to_blocks(self._soc, source, blocks.buffer, prod(shape), size), value.op)
            else:
                axes = [CopyAxis(prod(shape), size, BLOCK), CopyAxis(BLOCK // size, 0, size)]
                self._rearrange(UbMove(view.buffer, view.offset, blocks.buffer, 0, size, axes), value)
        return self._row_blocks[value]

    def _folder(self, value: BodyValue) -> Folder:
        function = value.op.kind.data.function if isinstance(value.op, ReduceOp) else Function.ADD
        element = tensor_type(value.op.results[0]).element
        return Folder(self._soc, function, element, partial(_legalised_steps, self._soc, function, element))

    def _width(self, value: BodyValue) -> int:
        """The elements of a reduced value, with its padding."""
        return carried_bytes(self._group, self._tile, value) // value.size

    def _reduced_strides(self, value: BodyValue) -> tuple[int, ...]:
        return _repeating(self._reduced_layout.strides(self._reduced_shape, value.size), self._axes)


def _repeating(strides: Sequence[int], axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(0 if axis in axes else stride for axis, stride in enumerate(strides))


@lru_cache(maxsize=256)
def _combining_group(soc: Soc, function: Function, element: Element, count: int) -> TiledGroup:
    """A legalised group that combines the two halves of a buffer."""
    buffer = fusion.BufferOp(TensorType([2 * count], element)).result
    reads = [ReadOp.of(buffer, Access(start, (1,)), fusion.in_ub((count,), element)) for start in (0, count)]
    op = fusion.function_op(function, [read.result for read in reads])
    body = [*reads, op, WriteOp.of(op.results[0], buffer, Access(0, (1,)))]
    legalize(group := fusion.GroupOp.of(body, (count,), fusion.iterators_for(1, 1)), soc)
    return TiledGroup(group)


def _legalised_steps(
    soc: Soc, function: Function, element: Element, operands: Sequence[AlignedRows], count: int
) -> list[Step]:
    return _CombiningPlanner(_combining_group(soc, function, element, count), soc, operands).steps


class _CombiningPlanner(TilePlanner):
    """Plans a combining group whose operands and result lie in UB already."""

    def __init__(self, group: TiledGroup, soc: Soc, operands: Sequence[AlignedRows]) -> None:
        self._operands = operands
        super().__init__(group, Tile.over(group, group.extents), soc, None)

    def _store_all(self) -> None:
        (value,), result = self._group.writes.values(), self._operands[-1]
        view = UbView(result.buffer, result.offset, (value.size,))
        self._try_materialize_into(value, self._group.extents, UbLayout(), view)

    def _materialize(self, value: BodyValue, shape: Extents, layout: UbLayout) -> UbView:
        if not isinstance(value.op, ReadOp):
            return super()._materialize(value, shape, layout)
        rows = self._operands[value.op.access.offset > 0]
        return UbView(rows.buffer, rows.offset, (value.size,))
