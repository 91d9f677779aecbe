"""The semantics of the cube unit's instructions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....dialects import tiling
from ....dialects.arithmetic import accumulator_for, multiply_matrices
from ....dialects.elements import Array
from ..events import MemoryPlace
from .base import Action, MarkAction, MarkTracker, Semantics, implements
from .marks import marks_per_element


@implements(tiling.MatmulOp)
class MatmulSemantics(Semantics[tiling.MatmulOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        element, accumulate = self.op.element, self.op.accumulate is not None
        wide = accumulator_for(element)
        typed = zip(self.views(places), (element, element, wide), strict=True)
        left, right, sums = (view.view(each.dtype) for view, each in typed)

        def run(gm: Array, offset: int) -> None:
            product = multiply_matrices(left, right, wide)
            sums[...] = sums + product if accumulate else product

        return run

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        """Each sum depends on one row of the left matrix and one column of the right."""
        op, (left, right, sums) = self.op, self.views(places)
        bits, size = op.element.bits, accumulator_for(op.element).size

        def spread(gm: Array, offset: int) -> None:
            marks = np.maximum.outer(
                left.max(axis=1, initial=0), marks_per_element(right.max(axis=0, initial=0), bits)
            )
            if op.accumulate:
                marks = np.maximum(marks, marks_per_element(sums.reshape(-1), 8 * size).reshape(marks.shape))
            sums[...] = np.repeat(marks, size, axis=1)

        return spread
