"""The vector cores' part of an attention kernel: a softmax that sees its rows a tile of keys at a time.

Each row has a *peak*, its greatest score so far, a *total* of `exp(score - peak)`, and *sums* of the values times those
weights. When the peak rises, the total and the sums shrink by a *factor*. The peak starts finite, so the weights of a
wholly masked row are 0. Any other row's total is 1 or more, so dividing by at least 1 changes no other row.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import inf
from typing import NamedTuple

from xdsl.ir import SSAValue

from ....dialects import tiling
from ....dialects.arithmetic import Function
from ....dialects.casts import FORMATS
from ....dialects.tiling import Index
from ....dialects.tiling.instruction import Place
from ....hardware.units import REPEAT_BLOCKS
from ..launch_lowering import vector_cores_each
from .masks import Bias, BooleanMask, CausalMask, ScoreChange
from .rows import PER_BLOCK, RowBuilder, RowBytes, UbRows, shifted
from .steps import AttentionKernel, AttentionStep, GmRows, RowTile
from .tiles import PER_REPEAT, SCORE

_LOWEST = -FORMATS[SCORE].largest


class _Statistics(NamedTuple):
    """One number for each row, of one step or of one part of the keys."""

    peaks: Place
    totals: Place
    factors: Place


class _Share(NamedTuple):
    """The rows of a tile that one vector core has."""

    core: Index
    first: Index
    rows: Index


class OnlineSoftmax:
    def __init__(self, kernel: AttentionKernel, scale: float) -> None:
        self._kernel, self._builder, self._rows = kernel, kernel.builder, RowBuilder(kernel)
        self._tiling, self._attention, self._scale = kernel.tiling, kernel.tiling.attention, scale
        self._peaks, self._totals = (kernel["peaks"], 0), (kernel["totals"], 0)
        bias, mask = kernel.operands.bias, kernel.operands.mask
        self._causal = CausalMask(kernel) if self._attention.is_causal else None
        changes = (
            bias and Bias(kernel, bias, "bias"),
            mask and BooleanMask(kernel, mask, "mask"),
            self._causal,
        )
        self._changes: list[ScoreChange] = [each for each in changes if each]
        self._part_bytes = self._tiling.sums_bytes + 2 * self._tiling.column_bytes
        self._parts: SSAValue

    def prepare(self) -> None:
        builder = self._builder
        if self._causal:
            with builder.on_vector() as core:
                self._causal.load_positions(core)
        if self._tiling.split > 1:
            size = self._tiling.units * vector_cores_each(builder.soc) * self._part_bytes
            self._parts = builder.host.workspace(size, "parts")

    def weigh(self, step: AttentionStep) -> None:
        """From the step's scores to its weights and its statistics."""
        kernel, rows, chunk_rows = self._kernel, self._rows, self._tiling.chunk
        source = kernel.scores and self._builder.ring_slot(kernel.scores, step.number)
        result = kernel.weights and self._builder.ring_slot(kernel.weights, step.number)
        repeats = self._builder.ceil_quotient(step.keys, PER_REPEAT)
        with self._builder.on_vector() as core:
            new = self._statistics(kernel.slot("statistics", step.number))
            handed = None if source else kernel.slot("scores", step.number)
            for share in self._share(core, step.tile, step.is_busy):
                for _ in kernel.if_positive(1 - step.is_continued):
                    rows.fill(_LOWEST, self._peaks, count=share.rows)
                for change in self._changes:
                    change.begin(step, share.first, share.rows, repeats * PER_REPEAT)
                with kernel.parts(share.rows, self._tiling.share, chunk_rows, "chunk") as (chunk, count):
                    most = chunk_rows, self._tiling.padded_keys
                    scores = UbRows(
                        handed or kernel.slot("scores", chunk),
                        count,
                        repeats * PER_REPEAT,
                        repeats * REPEAT_BLOCKS,
                        most,
                    )
                    first = share.first + chunk * chunk_rows
                    if source:
                        rows.load(*self._in_ring(source, first, scores, scores.buffer, SCORE.size))
                    self._complete_scores(step, share, chunk, scores)
                    weights = self._exponentiate(chunk, scores, new)
                    if result:
                        run, buffer, row = self._in_ring(
                            result, first, scores, weights, self._attention.element.size
                        )
                        rows.store(buffer, run, row)
                    else:
                        rows.store_fractals(weights, scores, kernel.slot("weights_l1", step.number), first)
                self._raise_peaks(new.peaks, new.factors, share.rows)

    def _in_ring(
        self, slot: Place, first: Index, scores: UbRows, buffer: SSAValue, size: int
    ) -> tuple[GmRows, SSAValue, RowBytes]:
        """The rows of a chunk in a slot whose elements have this size."""
        pitch, length = self._tiling.padded_keys * size, scores.width * size
        return (
            GmRows(0, scores.count, shifted(slot, first * pitch), pitch),
            buffer,
            RowBytes(length, pitch, length),
        )

    def _complete_scores(self, step: AttentionStep, share: _Share, chunk: Index, scores: UbRows) -> None:
        if self._scale != 1:
            self._rows.with_scalar(
                Function.MUL, scores.start, self._scale, scores.start, self._rows.size(scores)
            )
        for change in self._changes:
            change.apply(step, share.first, chunk, scores)
        if kept := self._attention.keys % PER_REPEAT:
            for _ in self._kernel.if_positive(scores.width - step.keys):
                last_repeat = scores.buffer, (scores.width - PER_REPEAT) * SCORE.size
                self._rows.fill(
                    -inf,
                    last_repeat,
                    repeats=scores.count,
                    bits=(-1 << kept, 0),
                    repeat_strides=[scores.pitch],
                )

    def _exponentiate(self, chunk: Index, scores: UbRows, new: _Statistics) -> SSAValue:
        """Returns the weights, in the type of the values."""
        rows, offset, element = self._rows, chunk * (self._tiling.chunk * SCORE.size), self._attention.element
        peaks, weights = shifted(new.peaks, offset), self._kernel.slot("weights", chunk)
        rows.reduce(Function.MAX, scores, peaks)
        rows.apply(Function.MAX, [peaks, shifted(self._peaks, offset), peaks], scores.count)
        rows.scale_rows(Function.SUB, scores, peaks)
        powers = replace(scores, buffer=weights) if element is SCORE else scores
        rows.apply(Function.EXP, [scores.start, powers.start], rows.size(scores))
        if self._tiling.weights_go_to_l1:
            rows.cast_to_fractals(powers, weights, element)
        elif element is not SCORE:
            rows.cast(powers.start, SCORE, (weights, 0), element, rows.size(scores))
        rows.reduce(Function.ADD, powers, shifted(new.totals, offset))
        return weights

    def _raise_peaks(self, peaks: Place, factors: Place, count: Index) -> None:
        """Makes these the running peaks, and gives the factors for what was summed under the old ones."""
        self._rows.apply(Function.SUB, [self._peaks, peaks, factors], count)
        self._rows.apply(Function.EXP, [factors, factors], count)
        self._rows.copy(peaks, self._peaks, count)

    def accumulate(self, step: AttentionStep) -> None:
        """Adds the step's product to the sums, and stores them after the last."""
        kernel, pitch = self._kernel, self._attention.padded_width * SCORE.size
        source = kernel.products and self._builder.ring_slot(kernel.products, step.number)
        with self._builder.on_vector() as core:
            new = self._statistics(kernel.slot("statistics", step.number))
            incoming = kernel.slot("incoming", step.number), 0
            for share in self._share(core, step.tile, step.is_busy):
                if source:
                    self._copy(shifted(source, share.first * pitch), incoming, share.rows * pitch)
                self._add(incoming, new, step.is_continued, share.rows)
                for _ in kernel.if_positive(1 - step.continues):
                    if self._tiling.split > 1:
                        self._store_part(self._part(step.unit, share), new.peaks, share.rows)
                    else:
                        self._store_result(step.tile, share)

    def _add(self, incoming: Place, new: _Statistics, is_continued: Index, count: Index) -> None:
        rows, sums = self._rows, self._features(self._kernel["sums"], count)
        for _ in self._kernel.if_positive(1 - is_continued):
            rows.copy(new.totals, self._totals, count)
            rows.copy(incoming, sums.start, rows.size(sums))
        for _ in self._kernel.if_positive(is_continued):
            rows.apply(Function.MUL, [self._totals, new.factors, self._totals], count)
            rows.apply(Function.ADD, [self._totals, new.totals, self._totals], count)
            rows.scale_rows(Function.MUL, sums, new.factors)
            rows.apply(Function.ADD, [sums.start, incoming, sums.start], rows.size(sums))

    def _store_result(self, tile: RowTile, share: _Share) -> None:
        rows = self._rows
        element = self._attention.element
        sums = self._features(self._kernel["sums"], share.rows)
        rows.with_scalar(Function.MAX, self._totals, 1, self._totals, share.rows)
        rows.fill(1, inverses := (self._kernel["inverses"], 0), count=share.rows)
        rows.apply(Function.DIV, [inverses, self._totals, inverses], share.rows)
        rows.scale_rows(Function.MUL, sums, inverses)
        result = (
            self._kernel["result"] if self._tiling.has_result_buffer else self._kernel.slot("incoming", 0)
        )
        length = self._attention.width * element.size
        if element is SCORE:
            rows.copy(sums.start, (result, 0), rows.size(sums))
        else:
            rows.cast(sums.start, SCORE, (result, 0), element, rows.size(sums))
        with self._kernel.runs(self._kernel.operands.result, tile, share.first, share.rows) as run:
            rows.store(result, run, RowBytes(length, length, self._attention.padded_width * element.size))

    def _part(self, unit: Index, share: _Share) -> Place:
        """Where a vector core leaves a unit's peaks, totals and sums."""
        return self._parts, (unit * vector_cores_each(self._builder.soc) + share.core) * self._part_bytes

    def _store_part(self, part: Place, peaks: Place, count: Index) -> None:
        staged, size = self._statistics(self._kernel["part_statistics"]), 2 * self._tiling.column_bytes
        self._rows.copy(peaks, staged.peaks, count)
        self._rows.copy(self._totals, staged.totals, count)
        self._copy(staged.peaks, part, size)
        self._copy(
            (self._kernel["sums"], 0),
            shifted(part, size),
            count * (self._attention.padded_width * SCORE.size),
        )

    def merge_parts(self) -> None:
        """A part is added as a step is, once it has been scaled to the peaks of the parts so far."""
        kernel, builder, rows, split = self._kernel, self._builder, self._rows, self._tiling.split
        new, size = self._statistics(kernel["part_statistics"]), 2 * self._tiling.column_bytes
        higher = kernel["statistics"]
        with (
            builder.on_vector() as core,
            builder.loop(0, kernel.turns(self._tiling.units // split), "turn") as turn,
        ):
            number, peaks = turn * builder.cores + builder.core, (builder.slot(higher, 0), 0)
            tile = kernel.unpaired_tile(number)
            for share in self._share(core, tile, 1):
                incoming = self._features(kernel.slot("incoming", 0), share.rows)
                rows.fill(_LOWEST, self._peaks, count=share.rows)
                with builder.loop(0, split, "part") as index:
                    part = self._part(number * split + index, share)
                    self._copy(part, new.peaks, size)
                    self._copy(shifted(part, size), incoming.start, rows.size(incoming) * SCORE.size)
                    rows.apply(Function.MAX, [new.peaks, self._peaks, peaks], share.rows)
                    rows.apply(Function.SUB, [new.peaks, peaks, new.factors], share.rows)
                    rows.apply(Function.EXP, [new.factors, new.factors], share.rows)
                    rows.apply(Function.MUL, [new.totals, new.factors, new.totals], share.rows)
                    rows.scale_rows(Function.MUL, incoming, new.factors)
                    self._raise_peaks(peaks, new.factors, share.rows)
                    self._add(incoming.start, new, index, share.rows)
                self._store_result(tile, share)

    def _share(self, core: Index, tile: RowTile, work: Index) -> Iterator[_Share]:
        """For a `for` statement, whose body runs if there is work and this core has rows."""
        most, builder = self._tiling.share, self._builder
        is_full = tile.rows == most * vector_cores_each(builder.soc)
        rows = most if is_full else builder.minimum(tile.rows - core * most, most, "rows")
        for _ in self._kernel.if_positive(work if is_full else builder.minimum(work, rows)):
            yield _Share(core, core * most, rows)

    def _statistics(self, buffer: SSAValue) -> _Statistics:
        return _Statistics(*((buffer, number * self._tiling.column_bytes) for number in range(3)))

    def _features(self, buffer: SSAValue, count: Index) -> UbRows:
        width = self._attention.padded_width
        return UbRows(buffer, count, width, width // PER_BLOCK, (self._tiling.share, width))

    def _copy(self, source: Place, result: Place, length: Index) -> None:
        self._builder.instruction(tiling.CopyOp, [source, result], length=length)
