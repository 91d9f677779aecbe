"""The semantics of the vector instructions that compute.

The common cases are bound to typed views once, and then cost one NumPy call each time that they run.
"""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from ....dialects import tiling
from ....dialects.arithmetic import LOGIC, Function, compute
from ....dialects.casts import Rounding, cast, round_to_whole, saturating_cast
from ....dialects.elements import Array, Element
from ....dialects.packing import from_device_bytes, to_device_bytes
from ....dialects.tiling.footprint import Box
from ....dialects.tiling.instruction import Overlap
from ..checks.operands import partial_overlap
from ..events import MemoryPlace
from .base import Action, MarkAction, MarkTracker, Semantics, implements
from .marks import CONSTANT, INPUT, marks_per_element, pack_marks
from .masks import selected_marks

_IN_PLACE: dict[Function, np.ufunc] = {
    Function.ADD: np.add,
    Function.SUB: np.subtract,
    Function.MUL: np.multiply,
    Function.NEG: np.negative,
    Function.AND: np.bitwise_and,
    Function.OR: np.bitwise_or,
    Function.XOR: np.bitwise_xor,
}
"""Functions that are one exact NumPy call on `f32` and on integers."""

_SPOILED = 0xFF
"""What a routine leaves in its scratch."""
_NUMPY_CASTS = {(Element.BF16, Element.F32), (Element.F32, Element.BF16), (Element.F32, Element.F16)}


_Op = TypeVar("_Op", bound=tiling.VectorComputeOp)


class ElementwiseSemantics(Semantics[_Op], ABC):
    """An element of the result is undefined if the same element of any source is."""

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        *reads, (writes, destination) = zip(self.footprints, places, strict=True)
        count, before, after = self.op.work(self.values), self.op.elements[0].bits, self.op.elements[-1].bits

        def spread(gm: Array, offset: int) -> None:
            sources = [footprint.read(*place) for footprint, place in reads]
            marks: Array | int = max([int(source.max()) for source in sources], default=CONSTANT)
            scalar = self.scalar_mark
            if scalar > INPUT or marks <= INPUT:
                marks = max(marks, scalar)
            else:
                each = np.maximum.reduce(
                    [marks_per_element(source.reshape(-1), before) for source in sources]
                )[:count]
                if after < 8:
                    each = pack_marks(np.append(each, each[-1:] if count % 2 else each[:0]))
                marks = np.repeat(each, max(after // 8, 1)).reshape(writes.shape)
            writes.write(*destination, marks)

        return spread


@implements(tiling.VectorOp)
class VectorSemantics(ElementwiseSemantics[tiling.VectorOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        op, footprints = self.op, self.footprints
        function, element, writes = op.function.data, op.element, footprints[-1]
        scalar = [np.frombuffer(data, element.dtype)] if (data := op.scalar_data(self.values)) else []
        are_views = all(isinstance(each, Box) and each.shape == writes.shape for each in footprints)
        saturate = op.saturate is not None
        if are_views and function in _IN_PLACE and (element is Element.F32 or element.is_integer):
            *sources, out = (view.view(element.dtype) for view in self.views(places))
            ufunc, arguments = _IN_PLACE[function], (*sources, *scalar, out)
            return lambda gm, offset: ufunc(*arguments)
        count, reads = writes.size * 8 // element.bits, list(zip(footprints[:-1], places, strict=False))
        scalar = [np.broadcast_to(each, count) for each in scalar]

        def run(gm: Array, offset: int) -> None:
            operands = [
                from_device_bytes(each.read(*place).reshape(-1), element, count) for each, place in reads
            ]
            result = compute(function, *operands, *scalar)
            result = saturating_cast(result, element) if saturate else result
            writes.write(*places[-1], to_device_bytes(result).reshape(writes.shape))

        return run

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        if self.op.function.data in LOGIC:
            return self._bytewise_marks(places)
        if self.op.function.data is Function.SELECT and not self.op.on_aicpu:
            return self._selected_marks(places, tracker)
        return super().bind_marks(places, tracker)

    def _bytewise_marks(self, places: Sequence[MemoryPlace]) -> MarkAction:
        """Logic keeps bytes apart, so it may work on bit masks, and on narrower types that end within an element."""
        *reads, (writes, destination) = zip(self.footprints, places, strict=True)

        def spread(gm: Array, offset: int) -> None:
            marks = np.maximum.reduce([each.read(*place).reshape(writes.shape) for each, place in reads])
            writes.write(*destination, marks)

        return spread

    def _selected_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        """The value that a select drops counts for nothing."""
        *reads, (writes, destination) = zip(self.footprints, places, strict=True)
        element, condition = self.op.element, tracker.data_places(self.decoded)[0]

        def spread(gm: Array, offset: int) -> None:
            marks = (marks_per_element(each.read(*place).reshape(-1), element.bits) for each, place in reads)
            takes_first = self.footprints[0].read(*condition).reshape(-1).view(element.dtype) != 0
            picked = selected_marks(tracker, takes_first, *marks)
            writes.write(*destination, np.repeat(picked, element.size).reshape(writes.shape))

        return spread


@implements(tiling.RoutineOp)
class RoutineSemantics(Semantics[tiling.RoutineOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        function, dtype = self.op.function.data, self.op.element.dtype
        *sources, scratch, destination = self.views(places)
        *reads, spoiled, _ = self.decoded.on_chip
        overlaps = (partial_overlap(read, spoiled, Overlap.NEVER) for read in reads)
        problem = next(filter(None, overlaps), None)

        def run(gm: Array, offset: int) -> None:
            if problem:
                raise problem
            destination.view(dtype)[:] = compute(function, *(source.view(dtype) for source in sources))
            scratch[:] = _SPOILED

        return run

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        *sources, scratch, destination = self.views(places)
        size = 1 if self.op.function.data in LOGIC else self.op.element.size

        def spread(gm: Array, offset: int) -> None:
            marks = np.maximum.reduce(sources)
            is_defined = (worst := int(marks.max())) <= INPUT
            destination[:] = worst if is_defined else np.repeat(marks_per_element(marks, 8 * size), size)
            scratch[:] = tracker.undefined_mark(self.op)

        return spread


@implements(tiling.ReciprocalOp, tiling.LeakyReluOp)
class ScalingSemantics(ElementwiseSemantics[tiling.ReciprocalOp | tiling.LeakyReluOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        (reads, writes), dtype, slope = (
            self.footprints,
            self.op.element.dtype,
            self.op.scalar_data(self.values),
        )

        def run(gm: Array, offset: int) -> None:
            x = reads.read(*places[0]).reshape(-1).view(dtype)
            if slope is None:
                result = compute(Function.DIV, np.ones_like(x), x)
            else:
                slopes = np.broadcast_to(np.frombuffer(slope, dtype), x.shape)
                result = np.where(x < 0, compute(Function.MUL, x, slopes), x)
            writes.write(*places[1], to_device_bytes(result).reshape(writes.shape))

        return run


@implements(tiling.FillOp)
class FillSemantics(ElementwiseSemantics[tiling.FillOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        pattern, (writes,) = self.op.scalar_data(self.values), self.footprints
        assert pattern is not None
        data = np.frombuffer(pattern * (writes.size // len(pattern)), np.uint8).reshape(writes.shape)
        return lambda gm, offset: writes.write(*places[0], data)


@implements(tiling.CastOp)
class CastSemantics(ElementwiseSemantics[tiling.CastOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        (element, to), rounding, saturate = self.op.elements, self.op.rounding, self.op.saturate is not None
        reads, writes = self.footprints
        count = self.values["count"][0] if self.values["count"] else reads.size // element.size
        are_views = isinstance(reads, Box) and isinstance(writes, Box)
        if are_views and (element, to) in _NUMPY_CASTS and rounding in (None, Rounding.RINT) and not saturate:
            values, results = (
                view.view(each.dtype) for view, each in zip(self.views(places), (element, to), strict=True)
            )
            if values.shape == results.shape:
                return lambda gm, offset: np.copyto(results, values, casting="unsafe")
        convert = partial(cast, to=to, rounding=rounding, saturate=saturate)
        if saturate and not self.op.on_aicpu:
            convert = partial(saturating_cast, to=to, rounding=rounding)
        elif element is to and rounding and not self.op.on_aicpu:
            convert = partial(round_to_whole, rounding=rounding)

        def run(gm: Array, offset: int) -> None:
            source = from_device_bytes(reads.read(*places[0]).reshape(-1), element, count)
            writes.write(*places[1], to_device_bytes(convert(source)).reshape(writes.shape))

        return run
