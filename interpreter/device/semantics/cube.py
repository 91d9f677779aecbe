"""The semantics of the cube unit's instructions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....dialects import tiling
from ....dialects.arithmetic import accumulator_for, multiply_matrices
from ....dialects.casts import cast, integer_range
from ....dialects.elements import Array, Element
from ....hardware.cube import FRACTAL_ROWS
from ....hardware.units import BLOCK
from ..events import MemoryPlace
from .base import Action, MarkAction, MarkTracker, Semantics, implements
from .marks import INPUT, marks_per_element

_EXACT_IN_F32 = 256
"""A sum of this many products of 8-bit integers is below 2^24, so BLAS computes it exactly in `f32`."""


@implements(tiling.MmadOp)
class MmadSemantics(Semantics[tiling.MmadOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        op, (lhs, rhs, *bias, result) = self.op, self._fractals(places)
        result_type, n = op.elements[1], self.values["shape"][2]
        # Rows, columns of fractals, and the columns within each. The padding rows of m are left as they are.
        sums = result.view(result_type.dtype)[:, : self.values["shape"][0]].swapaxes(0, 1)
        accumulates, is_f32 = self.values["accumulate"][0] != 0, result_type is Element.F32
        left_type, right_type = op.element, op.rhs_element
        initial = np.zeros(sums.shape[1:], result_type.dtype)

        def run(gm: Array, offset: int) -> None:
            if bias and not accumulates:
                initial.reshape(-1)[:n] = bias[0].view(result_type.dtype)
            with np.errstate(all="ignore"):
                left = self._matrix(lhs, left_type)[: len(sums)]
                product = (left @ self._matrix(rhs, right_type).T).reshape(sums.shape)
                if is_f32:
                    np.add(sums if accumulates else initial, product, out=sums)
                    return
                total = product.astype(np.float64) + (sums if accumulates else initial)
                sums[...] = total if result_type.is_float else np.clip(total, *integer_range(result_type))

        return run

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        """Each sum depends on one row of the left operand and one column of the right."""
        (m, _, n), (lhs, rhs, *bias, result) = self.values["shape"], self._fractals(places)
        size, accumulates = self.op.elements[1].size, self.values["accumulate"][0] != 0
        undefined = tracker.undefined_mark(self.op)
        sums, last_columns = result[:, :m], result[-1, :, (n - 1) % FRACTAL_ROWS * size + size :]
        padding = [each for each in (result[:, m:], last_columns) if each.size]

        def spread(gm: Array, offset: int) -> None:
            rows, columns = self._row_marks(lhs, m), self._row_marks(rhs, n)
            if bias and not accumulates:
                columns = np.maximum(columns, marks_per_element(bias[0], 8 * size))
            marks = max(rows.max(), columns.max())
            if marks > INPUT:
                each_byte = np.repeat(np.resize(columns, len(result) * FRACTAL_ROWS), size)
                marks = np.maximum(rows[:, None], each_byte.reshape(len(result), 1, -1))
            if not accumulates:
                sums[...] = marks
            elif np.ndim(marks) or sums.min() < marks:
                np.maximum(sums, marks, out=sums)
            for each in padding:
                each[...] = undefined

        return spread

    def _fractals(self, places: Sequence[MemoryPlace]) -> list[Array]:
        """Views of the bytes of each buffer.

        The axes of an operand are the fractals along m or n, their rows, the fractals along k, and a block. Those of
        the result are the columns of fractals, the rows, and 16 sums.
        """
        (m, k, n), (lhs, rhs, *bias, result) = self.op.fractals(self.values), self.views(places)
        if self.op.is_gemv(self.values):
            lhs = lhs.reshape(1, 1, k, BLOCK)
        elif self.soc.cube.l0a_layout == "zz":
            lhs = lhs.reshape(m, k, FRACTAL_ROWS, BLOCK).transpose(0, 2, 1, 3)
        else:
            lhs = lhs.reshape(k, m, FRACTAL_ROWS, BLOCK).transpose(1, 2, 0, 3)
        rhs = rhs.reshape(k, n, FRACTAL_ROWS, BLOCK).transpose(1, 2, 0, 3)
        return [lhs, rhs, *bias, result.reshape(n, m * FRACTAL_ROWS, -1)]

    def _rows(self, operand: Array) -> Array:
        """The bytes of an operand, with a row for each m or n."""
        blocks = operand.view(f"V{BLOCK}")
        return np.ascontiguousarray(blocks).view(np.uint8).reshape(-1, operand.shape[2] * BLOCK)

    def _matrix(self, operand: Array, element: Element) -> Array:
        """The values of an operand, with a row for each m or n, in a float type that holds them and their sums."""
        op, matrix = self.op, self._rows(operand).view(element.dtype)
        if op.is_i4:
            matrix = np.stack([matrix << 4 >> 4, matrix >> 4], axis=-1).reshape(len(matrix), -1)
        if not self.soc.cube.sums_k_padding:
            matrix = matrix[:, : self.values["shape"][1]]
        if op.hf32:
            return _to_hf32(matrix, self.soc.cube.hf32_fraction_bits, ties_to_even=op.hf32.data == "even")
        if element.is_integer:
            return matrix.astype(np.float32 if matrix.shape[1] <= _EXACT_IN_F32 else np.float64)
        return cast(matrix, Element.F32)

    def _row_marks(self, operand: Array, count: int) -> Array:
        """The greatest mark in each of the first `count` rows. If all are defined, one stands for them."""
        if (mark := operand.max()) <= INPUT:
            return np.full(count, mark)
        rows = self._rows(operand)[:count]
        if not self.soc.cube.sums_k_padding:
            k = self.values["shape"][1]
            rows = rows[:, : (k + 1) // 2 if self.op.is_i4 else k * self.op.element.size]
        return rows.max(axis=1)


def _to_hf32(values: Array, fraction_bits: int, ties_to_even: bool) -> Array:
    """Rounds to the nearest value with this many bits of fraction. Other ties go towards zero."""
    dropped, bits = 23 - fraction_bits, values.view(np.uint32)
    below_half = np.uint32((1 << dropped - 1) - 1)
    rounded = (bits + below_half + (bits >> dropped & 1 if ties_to_even else 0)) >> dropped << dropped
    return np.where(np.isnan(values), values, rounded.view(np.float32))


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
