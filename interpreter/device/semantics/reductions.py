"""The semantics of the reductions, and of the broadcast of their results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

from ....dialects import tiling
from ....dialects.arithmetic import Function
from ....dialects.casts import integer_range
from ....dialects.elements import Array, Element
from ....dialects.tiling.reductions import ReduceOrder, ReductionOp
from ....hardware.units import REPEAT_BLOCKS, REPEAT_BYTES, ceil_div
from ..events import MemoryPlace
from .base import Action, MarkAction, MarkTracker, Semantics, implements
from .marks import CONSTANT, INPUT, marks_per_element

_LARGEST_F16 = 65504.0


def tree_sum(groups: Array, saturate: bool = False) -> Array:
    """The sum of each row, whose length is a power of two: neighbours first, and then neighbouring sums."""
    sums = groups.reshape(-1)
    while len(sums) > len(groups):
        sums = sums[::2] + sums[1::2]
        if saturate:
            np.nan_to_num(sums, copy=False)
    return sums


def _extremes(groups: Array, function: Function) -> Array:
    """The greatest or the least of each row. NaN wins, and -0.0 is below 0.0."""
    found = groups.max(axis=1) if function is Function.MAX else groups.min(axis=1)
    if groups.dtype.kind == "f" and not found.all():
        tied = np.flatnonzero(found == 0)
        signs = np.signbit(groups[tied])
        is_negative = signs.all(axis=1) if function is Function.MAX else signs.any(axis=1)
        found[tied] = np.where(is_negative, -0.0, 0.0)
    return found


def _identity(function: Function, element: Element) -> float:
    low, high = (-np.inf, np.inf) if element.is_float else integer_range(element)
    return {Function.ADD: 0, Function.MAX: low, Function.MIN: high}[function]


@implements(tiling.ReduceOp, tiling.ReduceBlocksOp, tiling.ReducePairsOp)
class ReductionSemantics(Semantics[ReductionOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        op, reads = self.op, self.footprints[0]
        dtype, reduce, store = op.element.dtype, self._reducer(), self._storer(places[1])
        group = self._grouper(_identity(op.function.data, op.element), dtype)
        return lambda gm, offset: store(reduce(group(reads.read(*places[0]).reshape(-1).view(dtype))))

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        """A result is undefined if any element of its group is, other than a masked one."""
        op, (reads, writes) = self.op, self.footprints
        group, store = self._grouper(CONSTANT, np.dtype(np.uint8)), self._storer(places[1])

        def spread(gm: Array, offset: int) -> None:
            marks = reads.read(*places[0])
            if (worst := int(marks.max())) <= INPUT:
                writes.write(*places[1], worst)
            else:
                each = marks_per_element(marks.reshape(-1), op.element.bits)
                store(np.repeat(group(each).max(axis=1), op.result_bytes))

        return spread

    def _grouper(self, filler: float, dtype: np.dtype[np.generic]) -> Callable[[Array], Array]:
        """From the elements that are read to a row for each group, with `filler` for the masked ones."""
        op, (count,) = self.op, self.values["count"] or (None,)
        lanes, per_repeat, group = op.lanes(self.values), op.per_repeat, op.group
        repeats = ceil_div(op.work(self.values), per_repeat)
        if len(lanes) == per_repeat and count in (None, repeats * per_repeat):
            return lambda elements: elements.reshape(-1, group)
        where = slice(len(lanes)) if isinstance(lanes, range) else np.array(lanes)

        def padded(elements: Array) -> Array:
            whole = np.full((repeats, per_repeat), filler, dtype)
            if count is None:
                whole[:, where] = elements.reshape(repeats, -1)
            else:
                whole.reshape(-1)[:count] = elements
            return whole.reshape(-1, group)

        return padded

    def _storer(self, place: MemoryPlace) -> Callable[[Array], None]:
        """Takes the results of all groups, and writes those that the chip does."""
        op, writes = self.op, self.footprints[1]
        groups, width = op.per_repeat // op.group, op.result_bytes
        written = list(op.written_groups(self.soc, self.values))

        def store(results: Array) -> None:
            data = results.reshape(-1).view(np.uint8)
            if len(written) < groups:
                data = data.reshape(-1, groups, width)[:, written].reshape(-1)
            writes.write(*place, data[: writes.size].reshape(writes.shape))

        return store

    def _reducer(self) -> Callable[[Array], Array]:
        op, function, saturate = self.op, self.op.function.data, self.op.saturate is not None
        is_whole = isinstance(op, tiling.ReduceOp)
        if is_whole and op.written is not ReduceOrder.VALUE:
            return self._with_indices(op)
        if function is Function.ADD:
            wide = (op.result_element if is_whole else op.element).dtype
            return lambda groups: tree_sum(groups.astype(wide, copy=False), saturate)
        if is_whole or self.soc.masked_results != "finite" or op.element is not Element.F16:
            return lambda groups: _extremes(groups, function)
        is_masked = ~self._grouper(False, np.dtype(bool))(np.ones(self.footprints[0].size // 2, bool)).any(
            axis=1
        )
        bound = np.float16(-_LARGEST_F16 if function is Function.MAX else _LARGEST_F16)
        return lambda groups: np.where(is_masked, bound, _extremes(groups, function))

    def _with_indices(self, op: tiling.ReduceOp) -> Callable[[Array], Array]:
        function, order, unsigned = op.function.data, op.written, f"u{op.element.size}"
        first = op.lanes(self.values)[0]

        def reduce(groups: Array) -> Array:
            found = groups.argmax(axis=1) if function is Function.MAX else groups.argmin(axis=1)
            indices = np.maximum(found, first)  # a masked element wins only where all elements tie
            if order is ReduceOrder.INDEX:
                return indices.astype(np.uint32)
            pair = _extremes(groups, function).view(unsigned), indices.astype(unsigned)
            return np.stack(pair if order is ReduceOrder.VALUE_INDEX else pair[::-1], axis=1)

        return reduce


@implements(tiling.SumToScalarOp)
class SumToScalarSemantics(Semantics[tiling.SumToScalarOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        return lambda gm, offset: None  # it changes no bytes

    def result(self, data: bytes) -> int:
        repeat, dtype = REPEAT_BYTES, self.op.element.dtype
        elements = np.frombuffer(data + bytes(-len(data) % repeat), dtype)
        sums = tree_sum(elements.reshape(-1, repeat // dtype.itemsize))
        return int.from_bytes(np.add.accumulate(sums)[-1:].tobytes(), "little")


@implements(tiling.BroadcastOp)
class BroadcastSemantics(Semantics[tiling.BroadcastOp]):
    ONLY_MOVES: ClassVar = True

    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        source, blocks = (view.view(f"u{self.op.element.size}") for view in self.views(places))
        elements = source.reshape(-1, REPEAT_BLOCKS, 1)
        return lambda gm, offset: np.copyto(blocks, elements)
