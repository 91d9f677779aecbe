"""The semantics of the vector unit's multiply-add."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....dialects import tiling
from ....dialects.casts import Rounding, round_float
from ....dialects.elements import Array, Element
from ..events import MemoryPlace
from .base import Action, MarkAction, MarkTracker, Semantics, implements
from .marks import INPUT, marks_per_element

_BELOW_A_TIE = (1 << 28) - 1
"""The bits of an `f64` that are 0 if it lies halfway between two narrower floats. Only then can two roundings err."""


def _add_rounding_to_odd(a: Array, b: Array) -> Array:
    total = a + b
    part = total - a
    lost = (a - (total - part)) + (b - part)  # Knuth's two-sum
    moves = (np.abs(lost) > 0) & (total.view(np.uint64) & 1 == 0)
    return np.where(moves, np.nextafter(total, np.copysign(np.inf, lost)), total)


def fused_multiply_add(a: Array, b: Array, c: Array, element: Element) -> Array:
    """`a * b + c` with one rounding, for floats of up to 32 bits. `c` and the result are of type `element`."""
    product, addend = a.astype(np.float64) * b.astype(np.float64), c.astype(np.float64)  # both are exact
    total = product + addend
    may_tie = np.flatnonzero(total.view(np.uint64) & _BELOW_A_TIE == 0)
    if len(may_tie):
        total[may_tie] = _add_rounding_to_odd(product[may_tie], addend[may_tie])
    if element is Element.BF16:  # its own conversion goes through f32
        return round_float(total, element, Rounding.RINT)
    return total.astype(element.dtype)


@implements(tiling.MulAddOp)
class MulAddSemantics(Semantics[tiling.MulAddOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        op, writes, to = self.op, self.footprints[-1], self.op.elements[-1]
        operands = list(zip(self.footprints, places, op.buffer_elements, strict=True))
        scalar = [np.frombuffer(data, op.element.dtype)] if (data := op.scalar_data(self.values)) else []

        def run(gm: Array, offset: int) -> None:
            *sources, sums = (
                each.read(*place).reshape(-1).view(element.dtype) for each, place, element in operands
            )
            a, b = *sources, *scalar
            results = fused_multiply_add(a, b, sums, to) if to.is_float else a * b + sums
            writes.write(*places[-1], results.view(np.uint8).reshape(writes.shape))

        return run

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        """An element is undefined if the same element of a source, or of the destination before, is."""
        elements, writes = self.op.buffer_elements, self.footprints[-1]

        def spread(gm: Array, offset: int) -> None:
            found, scalar = self.views(places), self.scalar_mark
            marks: Array | int = max(scalar, *(int(each.max()) for each in found))
            if marks > INPUT:
                typed = zip(found, elements, strict=True)
                each = np.maximum.reduce(
                    [marks_per_element(m.reshape(-1), element.bits) for m, element in typed]
                )
                marks = np.repeat(np.maximum(each, scalar), elements[-1].size).reshape(writes.shape)
            writes.write(*places[-1], marks)

        return spread
