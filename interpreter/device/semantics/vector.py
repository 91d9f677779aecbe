"""The semantics of the vector instructions that compute.

The common cases are bound to typed views once, and then cost one NumPy call each time that they run.
"""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from ....dialects import tiling
from ....dialects.arithmetic import Function, compute
from ....dialects.casts import Rounding, cast
from ....dialects.elements import Array, Element
from ....dialects.packing import from_device_bytes, to_device_bytes
from ....dialects.tiling.footprint import Box
from ..events import MemoryPlace
from .base import Action, MarkAction, MarkTracker, Semantics, implements
from .marks import CONSTANT, INPUT, marks_per_element, pack_marks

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
            scalar = self.scalar_mark(tracker)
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
            writes.write(
                *places[-1], to_device_bytes(compute(function, *operands, *scalar)).reshape(writes.shape)
            )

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

        def run(gm: Array, offset: int) -> None:
            source = from_device_bytes(reads.read(*places[0]).reshape(-1), element, count)
            writes.write(
                *places[1], to_device_bytes(cast(source, to, rounding, saturate)).reshape(writes.shape)
            )

        return run
