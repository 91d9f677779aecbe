"""The vector instructions that combine the elements of rows in UB, and that read a value for each row in place.

A *fold* combines the far part of each row with the near part, so it halves the row with one elementwise
instruction. Masks keep the padding of a row out of every result.

    row        | a b c d e f g h i j . . |
    folded     | a+i b+j c d e f g h |
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from xdsl.ir import Attribute

from ....dialects import tiling
from ....dialects.arithmetic import Function
from ....dialects.elements import Element
from ....dialects.tiling.reductions import ReduceOrder, ReduceOrderAttr
from ....hardware.costs import arithmetic_cost, vector_cost
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, REPEAT_BLOCKS, REPEAT_BYTES, Pipe, ceil_div, round_up
from .copy_axes import CopyAxis
from .moves import UbMove, block_copies
from .steps import Step, StepPlace, UbBuffer, UbView, of_width

_BINARY = (Function.ADD, Function.SUB, Function.MUL, Function.DIV, Function.MIN, Function.MAX)


class AlignedRows(NamedTuple):
    """Rows that start blocks, `pitch` bytes apart. With a pitch of 0 they are all the same."""

    buffer: UbBuffer
    offset: int
    pitch: int
    is_one_block: bool = False
    """Whether each row is a single block that stands for all its blocks."""

    def shifted(self, size: int) -> AlignedRows:
        return self._replace(offset=self.offset + size)


ConsecutiveSteps = Callable[[Sequence[AlignedRows], int], list[Step]]
"""From two operands and a result that are one row each, and a count, to the steps that combine them."""


def takes_strides(soc: Soc, function: Function, element: Element) -> bool:
    """Whether one instruction computes this, with repeats and strides."""
    is_instruction = function in _BINARY and element.spelling not in soc.inexact.get(function, ())
    return element.size in (2, 4) and is_instruction and soc.has_instruction(function, element)


def rowwise(
    soc: Soc, function: Function, element: Element, operands: Sequence[AlignedRows], rows: int, length: int
) -> list[Step]:
    """A function of two sources on `length` elements of each row. `operands` ends with the result.

    Of the rows and the repeats within a row, the instruction takes the more numerous, and a loop the others.
    """
    size, per_repeat = element.size, REPEAT_BYTES // element.size
    properties = {"function": tiling.FunctionAttr(function), "element_type": element.ir_type}
    ends = [
        each.offset + (rows - 1) * each.pitch + (BLOCK if each.is_one_block else length * size)
        for each in operands
    ]
    down = _StridedAxis(rows, [each.pitch for each in operands])

    def step(start: Sequence[int], clauses: _Clauses, count: int, loops: Sequence[_StridedAxis]) -> Step:
        places = [
            StepPlace(each.buffer, each.offset + shift, end)
            for each, shift, end in zip(operands, start, ends, strict=True)
        ]
        cost = arithmetic_cost(soc, function, 2, element.bits, count)
        return _looped(Step(tiling.VectorOp, places, clauses, Pipe.V, cost, properties), loops)

    can_repeat_rows = max(down.strides) <= soc.limits.repeat_stride * BLOCK
    if not any(each.is_one_block for each in operands):
        if rows == 1 or set(down.strides) == {length * size}:
            return [step([0] * 3, {"count": rows * length}, rows * length, [])]
        if not can_repeat_rows or rows <= ceil_div(length, per_repeat):
            return [step([0] * 3, {"count": length}, length, [down])]
    advance, steps = [0 if each.is_one_block else REPEAT_BYTES for each in operands], list[Step]()
    whole, rest = divmod(length, per_repeat)
    for first, count, mask in ((0, whole, per_repeat), (whole, 1 if rest else 0, rest)):
        along = _StridedAxis(count, advance)
        inner, outer = (down, along) if can_repeat_rows and rows > count else (along, down)
        for done, repeats, loop in _in_repeats(soc, inner) if count else ():
            clauses: _Clauses = {
                "repeats": repeats,
                "block_strides": [int(not each.is_one_block) for each in operands],
                "repeat_strides": [stride // BLOCK for stride in inner.strides],
            }
            clauses |= {"mask": mask} if mask < per_repeat else {}
            start = [first * a + done * b for a, b in zip(advance, inner.strides, strict=True)]
            steps.append(step(start, clauses, repeats * per_repeat, [outer, loop]))
    return steps


def boxwise(
    soc: Soc,
    function: Function,
    element: Element,
    views: Sequence[UbView],
    extents: Sequence[int],
    length: int,
    are_one_block: Sequence[bool],
) -> list[Step]:
    """As `rowwise`, with a row at each point of a box. The first strides of the views are those of its axes.

    `are_one_block` has `is_one_block` for each source.
    """
    axes: list[_StridedAxis] = []
    for at, extent in enumerate(extents):
        strides = [view.strides[at] for view in views]
        if axes and axes[-1].strides == [extent * stride for stride in strides]:
            axes[-1] = _StridedAxis(axes[-1].extent * extent, strides)
        elif extent > 1:
            axes.append(_StridedAxis(extent, strides))
    axes = axes or [_StridedAxis(1, [0] * len(views))]
    axes.remove(rows := max(axes, key=lambda axis: axis.extent))
    operands = [
        AlignedRows(view.buffer, view.offset, pitch, is_one_block)
        for view, pitch, is_one_block in zip(views, rows.strides, [*are_one_block, False], strict=True)
    ]
    beyond = [sum((axis.extent - 1) * axis.strides[at] for axis in axes) for at in range(len(views))]
    steps = rowwise(soc, function, element, operands, rows.extent, length)
    for step in steps:
        step.places = [p._replace(reach=p.reach + more) for p, more in zip(step.places, beyond, strict=True)]
        _looped(step, axes)
    return steps


def spread_to_blocks(soc: Soc, source: AlignedRows, result: UbBuffer, rows: int, size: int) -> list[Step]:
    """Fills one block with each of `rows` consecutive elements (`Brcb`)."""
    axis = _StridedAxis(ceil_div(rows, REPEAT_BLOCKS), [REPEAT_BLOCKS * size, REPEAT_BYTES])
    steps = list[Step]()
    for done, repeats, loop in _in_repeats(soc, axis):
        places = axis.places([source, AlignedRows(result, 0, BLOCK)], done)
        cost = vector_cost(soc, "broadcast", 32, repeats * REPEAT_BYTES // 4)
        step = Step(tiling.BroadcastOp, places, {"repeats": repeats}, Pipe.V, cost, of_width(size))
        steps.append(_looped(step, [loop]))
    return steps


class Folder:
    """Collects the steps that combine elements of one type with one function. No source is overwritten.

    `consecutive` serves a function that takes no strides. Its operands are then one row of whole blocks.
    """

    def __init__(self, soc: Soc, function: Function, element: Element, consecutive: ConsecutiveSteps) -> None:
        self.steps: list[Step] = []
        self.has_strides = takes_strides(soc, function, element)
        self._soc, self._function, self._element, self._consecutive = soc, function, element, consecutive
        self._size, self._row = element.size, "reduce_sum" if function is Function.ADD else "reduce_max"
        self.has_whole_reduction = self.has_strides and soc.has_instruction(self._row, element)

    def combine(self, a: AlignedRows, b: AlignedRows, result: AlignedRows, rows: int, length: int) -> None:
        if self.has_strides:
            steps = rowwise(self._soc, self._function, self._element, [a, b, result], rows, length)
            self.steps += (replace(step, disjoint=False) if a == result else step for step in steps)
        else:
            scratch = AlignedRows(UbBuffer("combined"), 0, 0)
            self.steps += self._consecutive([a, b, scratch], length)
            self.copy(scratch, result, 1, length * self._size)

    def copy(self, source: AlignedRows, result: AlignedRows, rows: int, size: int) -> None:
        axes = [CopyAxis(rows, source.pitch, result.pitch)]
        move = UbMove(source.buffer, source.offset, result.buffer, result.offset, round_up(size), axes)
        self.steps += (replace(step, disjoint=False) for step in block_copies(self._soc, move))

    def fold(self, source: AlignedRows, rows: int, length: int, unit: int) -> AlignedRows:
        """Folds each row to its first `unit` elements, which must be whole blocks."""
        while length > unit:
            source, length = self._halve(source, rows, length, unit)
        return source

    def reduce_rows(self, source: AlignedRows, rows: int, length: int) -> tuple[UbBuffer, int]:
        """One result for each row, and the bytes between the results. It needs the whole reduction."""
        per_repeat = REPEAT_BYTES // self._size
        while length > per_repeat:
            is_dense = rows == 1 or source.pitch == length * self._size
            if is_dense and length % per_repeat == 0 and length > 2 * per_repeat and self._has_fast_blocks:
                source, length = self._reduce_blocks(source, rows, length)
            else:
                source, length = self._halve(source, rows, length, per_repeat)
        return self._reduce_repeats(source, rows, length)

    def running(self, source: AlignedRows, count: int, width: int) -> AlignedRows:
        """Each of `count` consecutive runs of `width` elements, combined with all before it (Hillis and Steele)."""
        run = width * self._size
        for distance in (1 << step for step in range((count - 1).bit_length())):
            result, shift = AlignedRows(UbBuffer("running"), 0, 0), distance * run
            self.copy(source, result, 1, shift)
            self.combine(source.shifted(shift), source, result.shifted(shift), 1, (count - distance) * width)
            source = result
        return source

    @property
    def _has_fast_blocks(self) -> bool:
        """On 16 bits, the block reduction is slower than folding."""
        return self._size == 4 and self._soc.has_instruction("reduce_blocks", self._element)

    def _halve(self, source: AlignedRows, rows: int, length: int, unit: int) -> tuple[AlignedRows, int]:
        size, kept = self._size, round_up(ceil_div(length, 2), unit)
        result, paired = AlignedRows(UbBuffer("folded"), 0, kept * size), length - kept
        if paired < kept:
            start = paired * size // BLOCK * BLOCK
            self.copy(source.shifted(start), result.shifted(start), rows, kept * size - start)
        first = len(self.steps)
        self.combine(source, source.shifted(kept * size), result, rows, paired)
        if paired * size % BLOCK:  # the copy has written the last block too
            self.steps[first:] = [replace(step, disjoint=False) for step in self.steps[first:]]
        return result, kept

    def _reduce_blocks(self, source: AlignedRows, rows: int, length: int) -> tuple[AlignedRows, int]:
        count, kept = rows * length, length * self._size // BLOCK
        result = AlignedRows(UbBuffer("blocks"), 0, kept * self._size)
        places = [
            StepPlace(source.buffer, source.offset, source.offset + count * self._size),
            StepPlace(result.buffer, 0, rows * result.pitch),
        ]
        cost = vector_cost(self._soc, "reduce_blocks", self._element.bits, count)
        self.steps.append(
            Step(tiling.ReduceBlocksOp, places, {"count": count}, Pipe.V, cost, self._properties())
        )
        return result, kept

    def _reduce_repeats(self, source: AlignedRows, rows: int, length: int) -> tuple[UbBuffer, int]:
        soc, properties, width = self._soc, self._properties(), self._size
        if self._function is not Function.ADD and ReduceOrder.VALUE not in soc.reduce_orders:
            properties["order"], width = ReduceOrderAttr(ReduceOrder.VALUE_INDEX), 2 * width
        pitch = source.pitch if rows > 1 else round_up(length * self._size)
        result, axis = AlignedRows(UbBuffer("reduced"), 0, width), _StridedAxis(rows, [pitch, width])
        for done, repeats, loop in _in_repeats(soc, axis):
            clauses: _Clauses = {"repeats": repeats, "mask": length, "repeat_strides": [pitch // BLOCK, 1]}
            cost = vector_cost(soc, self._row, self._element.bits, repeats * REPEAT_BYTES // self._size)
            step = Step(
                tiling.ReduceOp, axis.places([source, result], done), clauses, Pipe.V, cost, properties
            )
            self.steps.append(_looped(step, [loop]))
        return result.buffer, width

    def _properties(self) -> dict[str, Attribute]:
        return {"function": tiling.FunctionAttr(self._function), "element_type": self._element.ir_type}


_Clauses = dict[str, int | list[int]]


class _StridedAxis(NamedTuple):
    """So many steps, with a stride in bytes for each place of an instruction."""

    extent: int
    strides: Sequence[int]

    def places(self, operands: Sequence[AlignedRows], done: int) -> list[StepPlace]:
        return [
            StepPlace(each.buffer, each.offset + done * stride, each.offset + self.extent * stride)
            for each, stride in zip(operands, self.strides, strict=True)
        ]


def _in_repeats(soc: Soc, axis: _StridedAxis) -> Iterator[tuple[int, int, _StridedAxis]]:
    """Cuts an axis by the most repeats of an instruction: the steps before each part, its repeats, and its loop."""
    most = axis.extent if axis.extent <= soc.limits.repeats else soc.limits.repeats // 2 * 2
    trips, rest = divmod(axis.extent, most)
    yield 0, most, _StridedAxis(trips, [stride * most for stride in axis.strides])
    if rest:
        yield trips * most, rest, axis._replace(extent=1)


def _looped(step: Step, loops: Sequence[_StridedAxis]) -> Step:
    """Puts these loops around any that the step has."""
    step.loops = [*(CopyAxis(loop.extent, loop.strides[0], loop.strides[-1]) for loop in loops), *step.loops]
    step.inner_strides = [*(loop.strides[1:-1] for loop in loops), *step.inner_strides]
    return step
