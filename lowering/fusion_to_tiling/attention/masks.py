"""What changes the scores before their softmax: the bias, the mask, and the causal mask.

A hidden score is replaced by -infinity, so it does not matter what it was.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import inf

import numpy as np
from xdsl.ir import SSAValue

from ....dialects import tiling
from ....dialects.arithmetic import Function, Predicate
from ....dialects.elements import Element
from ....dialects.tiling import Index
from ....dialects.tiling.instruction import Place
from ....dialects.tiling.masks import PredicateAttr
from ....hardware.units import BLOCK, REPEAT_BYTES
from ..launch_lowering import vector_cores_each
from .operands import RowOperand
from .rows import RowBuilder, RowBytes, UbRows, scalar
from .steps import AttentionKernel, AttentionStep
from .tiles import PER_REPEAT, SCORE


class ScoreChange(ABC):
    """`first` is a row of the step's tile: the first that this vector core has."""

    def __init__(self, kernel: AttentionKernel) -> None:
        self._kernel, self._builder, self._rows = kernel, kernel.builder, RowBuilder(kernel)

    @abstractmethod
    def begin(self, step: AttentionStep, first: Index, rows: Index, width: Index) -> None:
        """Does what all chunks of a step share."""

    @abstractmethod
    def apply(self, step: AttentionStep, first: Index, chunk: Index, scores: UbRows) -> None:
        """Changes the scores of chunk number `chunk`."""

    def _hide(self, bits: SSAValue, scores: Place, **clauses: Index | Sequence[Index]) -> None:
        self._builder.insert(tiling.SelectOp.of([(bits, 0), scores, scores], clauses, **scalar(-inf)))

    def _hide_strip(self, bits: SSAValue, scores: UbRows, strip: Index) -> None:
        """`bits` has those of one repeat for each row."""
        strides = scores.pitch, scores.pitch
        self._hide(bits, (scores.buffer, strip * REPEAT_BYTES), repeats=scores.count, repeat_strides=strides)


class _OperandChange(ScoreChange, ABC):
    """One that reads an operand. If the rows of a tile all have the same part of it, a step loads that once."""

    def __init__(self, kernel: AttentionKernel, operand: RowOperand, name: str) -> None:
        super().__init__(kernel)
        self._operand, self._name = operand, name
        self._is_shared = kernel.row_stride(operand) == 0
        self._is_by_row = operand.access.strides[3] == 0
        """Whether it has one element for all the keys of a row."""
        self._loaded: Place

    def begin(self, step: AttentionStep, first: Index, rows: Index, width: Index) -> None:
        if self._is_shared:
            self._load(step, first, 0, self._builder.minimum(rows, self._kernel.tiling.chunk), width)

    def apply(self, step: AttentionStep, first: Index, chunk: Index, scores: UbRows) -> None:
        if not self._is_shared:
            self._load(step, first + chunk * self._kernel.tiling.chunk, chunk, scores.count, scores.width)
        self._combine(scores)

    def _load(self, step: AttentionStep, first: Index, chunk: Index, rows: Index, width: Index) -> None:
        kernel, size = self._kernel, self._operand.element.size
        staged = kernel.slot(self._name, chunk)
        with kernel.runs(self._operand, step.tile, first, rows, step.key) as run:
            if self._is_by_row:
                self._rows.load(run, staged, RowBytes(size, size, BLOCK))
            else:
                row = RowBytes(step.keys * size, kernel.tiling.keys * size, width * size)
                self._rows.load(run, staged, row, self._padding(step))
        if not self._is_by_row:
            self._loaded = self._converted((staged, 0), rows, width)
            return
        values, floats = (kernel["row_values"], 0), self._as_floats((staged, 0), rows * (BLOCK // size))
        self._rows.reduce_repeats(Function.MAX, floats, values, rows, length=1, pitch=SCORE.size // size)
        self._loaded = self._rows.spread(values, kernel[f"{self._name}_blocks"], rows)

    def _padding(self, step: AttentionStep) -> Index:
        return 0

    @abstractmethod
    def _converted(self, staged: Place, rows: Index, width: Index) -> Place:
        """Whole rows, in the form that `_combine` takes."""

    @abstractmethod
    def _as_floats(self, staged: Place, count: Index) -> Place: ...

    @abstractmethod
    def _combine(self, scores: UbRows) -> None: ...


class Bias(_OperandChange):
    def _converted(self, staged: Place, rows: Index, width: Index) -> Place:
        return self._widened(staged, "bias_f32", self._builder.product(rows, width))

    def _as_floats(self, staged: Place, count: Index) -> Place:
        return self._widened(staged, "row_floats", count)

    def _widened(self, staged: Place, name: str, count: Index) -> Place:
        if self._operand.element is SCORE:
            return staged
        self._rows.cast(staged, self._operand.element, result := (self._kernel[name], 0), SCORE, count)
        return result

    def _combine(self, scores: UbRows) -> None:
        if self._is_by_row:
            self._rows.by_row(Function.ADD, scores, self._loaded)
        else:
            self._rows.apply(
                Function.ADD, [scores.start, self._loaded, scores.start], self._rows.size(scores)
            )


class BooleanMask(_OperandChange):
    def _padding(self, step: AttentionStep) -> Index:
        """Eight elements share a byte of bits, so those past the last key must be defined."""
        is_ragged = self._kernel.tiling.attention.keys % 8
        return self._builder.round_up(step.keys, 8) - step.keys if is_ragged else 0

    def _converted(self, staged: Place, rows: Index, width: Index) -> Place:
        count, bits = self._builder.product(rows, width), (self._kernel["mask_bits"], 0)
        whole_repeats = self._builder.round_up(count, 2 * PER_REPEAT)
        self._compare_with_zero(self._as_halves(staged, count), Element.F16, count=whole_repeats)
        return bits

    def _as_halves(self, staged: Place, count: Index) -> Place:
        self._rows.cast(staged, Element.UI8, halves := (self._kernel["mask_f16"], 0), Element.F16, count)
        return halves

    def _as_floats(self, staged: Place, count: Index) -> Place:
        floats = self._kernel["row_floats"], 0
        self._rows.cast(self._as_halves(staged, count), Element.F16, floats, SCORE, count)
        return floats

    def _compare_with_zero(self, source: Place, element: Element, **clauses: Index | Sequence[Index]) -> None:
        places, predicate = [source, (self._kernel["mask_bits"], 0)], PredicateAttr(Predicate.NE)
        self._builder.insert(tiling.CompareOp.of(places, clauses, predicate=predicate, **scalar(0, element)))

    def _combine(self, scores: UbRows) -> None:
        bits = self._kernel["mask_bits"]
        if not self._is_by_row:
            self._hide(bits, scores.start, count=self._rows.size(scores))
            return
        self._compare_with_zero(
            self._loaded, SCORE, repeats=scores.count, block_strides=[0], repeat_strides=[1]
        )
        with self._kernel.parts(scores.width, scores.most[1], PER_REPEAT, "strip") as (strip, _):
            self._hide_strip(bits, scores, strip)


class CausalMask(ScoreChange):
    """Compares the number of each column with the last that its row sees, in the strips that the diagonal crosses."""

    def load_positions(self, sub_block: Index) -> None:
        """The numbers of the columns, and then the query of each of this core's rows, both counted within a tile."""
        kernel, builder, shape = self._kernel, self._builder, self._kernel.tiling
        rows = np.arange(shape.column_bytes // SCORE.size)
        entries = [
            np.concatenate([np.arange(shape.padded_keys), (core * shape.share + rows) % shape.queries])
            for core in range(vector_cores_each(builder.soc))
        ]
        table = builder.host.table(np.concatenate(entries).astype(np.int32), "positions")
        size, positions = len(entries[0]) * SCORE.size, (kernel["positions"], 0)
        builder.instruction(tiling.CopyOp, [(table, sub_block * size), positions], length=size)
        self._rows.cast(positions, Element.I32, (kernel["ramp"], 0), SCORE, shape.padded_keys)

    def begin(self, step: AttentionStep, first: Index, rows: Index, width: Index) -> None:
        kernel, limits = self._kernel, (self._kernel["limits"], 0)
        for _ in kernel.if_positive(width - 1 - step.diagonal):
            positions = kernel["positions"], kernel.tiling.padded_keys * SCORE.size
            offset = step.diagonal
            self._builder.vector(
                Function.ADD, Element.I32, [positions, limits], count=rows, runtime_scalar=offset
            )
            self._rows.cast(limits, Element.I32, limits, SCORE, rows)
            self._rows.spread(limits, kernel["limit_blocks"], rows)

    def apply(self, step: AttentionStep, first: Index, chunk: Index, scores: UbRows) -> None:
        kernel, builder, row = self._kernel, self._builder, chunk * self._kernel.tiling.chunk
        lowest = step.diagonal + (first + row if kernel.tiling.heads == 1 else 0)
        seen_by_all = builder.quotient(builder.maximum(lowest + 1, 0), PER_REPEAT)
        with builder.loop(seen_by_all, builder.quotient(scores.width, PER_REPEAT), "strip") as strip:
            places = [
                (kernel["ramp"], strip * REPEAT_BYTES),
                (kernel["limit_blocks"], row * BLOCK),
                (kernel["visible"], 0),
            ]
            clauses = {"repeats": scores.count, "block_strides": (1, 0), "repeat_strides": (0, 1)}
            predicate = PredicateAttr(Predicate.LE)
            builder.insert(
                tiling.CompareOp.of(places, clauses, predicate=predicate, element_type=SCORE.ir_type)
            )
            self._hide_strip(kernel["visible"], scores, strip)
