"""Writes the kernel of an attention: a loop over this core's steps, in which the cube runs `lead` steps ahead.

    for each step i:
      cube:    scores(i) = queries · keysᵀ
      vector:  weights(i) = exp(scores(i) - the row's peak so far)
      cube:    product(i - lead) = weights(i - lead) · values
      vector:  sums = sums * exp(old peak - new peak) + product(i - lead); after the last keys, divide and store

This is the online softmax of Dao et al., "FlashAttention". The stages meet in rings in `gm`, or in UB and L1 where
the cores can store there, and `tiling-insert-sync` places the flags between them. If the keys are split, each unit
stores its sums, and after a barrier the vector cores merge the parts in order.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ....dialects.fusion import GroupOp
from ....dialects.fusion.attention import AttentionBody
from ....dialects.tiling import HostBuilder, Index
from ....dialects.tiling.attributes import LaunchKind
from ....dialects.tiling.builder import GmRing
from ....hardware.cube import FRACTAL_ROWS
from ....hardware.units import round_up
from ..cube.builder import CubeBuilder, GmMatrix, L0Operand, NzTile
from ..cube.operands import MatrixOperand, OperandWindow
from ..launch_lowering import HostBuffers, LaunchLowering
from .operands import Operands
from .schedule import AttentionSearch
from .softmax import OnlineSoftmax
from .steps import AttentionKernel, AttentionStep
from .tiles import PER_REPEAT, SCORE, AttentionTiling, InnerTile


class AttentionLowering(LaunchLowering):
    @classmethod
    def handles(cls, group: GroupOp) -> bool:
        return group.is_attention

    def _search(self, cores: int | None = None) -> AttentionSearch:
        op = AttentionBody.of(self.group.body.ops, self.group.extents).attention
        may_stack_heads = not Operands.of(self.group, self.soc).query.rows_are_k
        return AttentionSearch(self.group, op, self.soc, may_stack_heads, cores)

    def select_schedule(self, cores: int | None) -> dict[GroupOp, str]:
        search = self._search(cores)
        self.group.schedule = search.schedule
        return {self.group: search.reason}

    def emit(self, host: HostBuilder, host_buffer: HostBuffers) -> Operation:
        op, tiling = AttentionBody.of(self.group.body.ops, self.group.extents).attention, self._search().best
        kind = LaunchKind.mixed_on(self.soc)
        builder = self.kernel_builder(host, tiling.cores, kind)
        builder.describe(_plan(tiling))
        kernel = AttentionKernel(builder, tiling, Operands.of(self.group, self.soc), host_buffer)
        products, softmax = _Products(kernel), OnlineSoftmax(kernel, op.scale.value.data)
        softmax.prepare()
        steps = kernel.turns(tiling.units) * tiling.period
        with builder.loop(0, steps + tiling.lead, "step") as number:
            ahead, behind = kernel.step(number, steps), kernel.step(number - tiling.lead, steps)
            products.score(ahead)
            softmax.weigh(ahead)
            products.multiply_values(behind)
            softmax.accumulate(behind)
        if tiling.split > 1:
            builder.sync_all()
            softmax.merge_parts()
        kernel.drop_unused_buffers()
        return builder.launch


def _plan(tiling: AttentionTiling) -> Iterator[str]:
    heads = f" of {tiling.heads} heads" if tiling.heads > 1 else ""
    yield f"tiles of {tiling.rows} rows{heads} by {tiling.keys} keys"
    yield f"{tiling.units:,} units of {tiling.period:,} steps, with the cube {tiling.lead} ahead"
    if tiling.attention.is_causal:
        yield (
            "tiles above the diagonal are skipped"
            + ", and a unit pairs a short row of tiles with a long one" * tiling.is_paired
        )
    if tiling.split > 1:
        yield f"the keys are split into {tiling.split} parts, which the vector cores merge in order"


class _Factor(NamedTuple):
    """An operand in L1. `outer` is its m or n, and at most `most`."""

    tile: NzTile
    rows_are_k: bool
    outer: Index
    most: int


class _Destination(NamedTuple):
    """Where so many rows of a product go, from its row `first`."""

    matrix: GmMatrix
    first: int
    rows: Index
    width: Index
    """The elements from one row to the next."""


class _Products:
    """The two stages on the cube."""

    def __init__(self, kernel: AttentionKernel) -> None:
        self._kernel, self._builder, self._cube = kernel, kernel.builder, CubeBuilder(kernel.builder)
        self._tiling = kernel.tiling
        self._attention = kernel.tiling.attention
        self._operands = kernel.operands

    def score(self, step: AttentionStep) -> None:
        kernel, tiling, depth = self._kernel, self._tiling, self._attention.depth
        query, key = self._operands.query, self._operands.key
        width = self._builder.round_up(step.keys, PER_REPEAT)
        with self._builder.on_cube():
            scores = self._destinations(step, kernel.scores, "scores", tiling.padded_keys, width)
            queries = self._tile(kernel["queries_l1"], depth if query.rows_are_k else tiling.rows)
            keys = self._tile(kernel.slot("keys_l1", step.number), depth if key.rows_are_k else tiling.keys)
            for _ in kernel.if_positive(step.is_busy):
                for _ in kernel.if_positive(1 - step.is_continued):
                    self._load_queries(step, queries)
                self._load_shared(key, step, OperandWindow((), step.key, step.keys, 0, depth), keys)
                lhs = _Factor(queries, query.rows_are_k, step.tile.rows, tiling.rows)
                rhs = _Factor(keys, key.rows_are_k, step.keys, tiling.keys)
                self._multiply("scoring", tiling.scoring, lhs, rhs, depth, depth, scores)

    def multiply_values(self, step: AttentionStep) -> None:
        kernel, tiling, attention, value = self._kernel, self._tiling, self._attention, self._operands.value
        form = attention.element, (tiling.rows, tiling.keys), tiling.padded_keys * attention.element.size
        source = kernel.weights and GmMatrix(*self._builder.ring_slot(kernel.weights, step.number), *form)
        with self._builder.on_cube():
            product = self._destinations(
                step, kernel.products, "incoming", attention.padded_width, attention.padded_width
            )
            weights = self._tile(kernel.slot("weights_l1", step.number), tiling.rows)
            values = self._tile(
                kernel.slot("values_l1", step.number), tiling.keys if value.rows_are_k else attention.width
            )
            for _ in kernel.if_positive(step.is_busy):
                self._load_shared(
                    value, step, OperandWindow((), 0, attention.width, step.key, step.keys), values
                )
                if source:
                    self._cube.load(source, (0, 0), (step.tile.rows, step.keys), weights, rows_are_k=False)
                lhs = _Factor(weights, False, step.tile.rows, tiling.rows)
                rhs = _Factor(values, value.rows_are_k, attention.width, attention.width)
                self._multiply("weighing", tiling.weighing, lhs, rhs, step.keys, tiling.keys, product)

    def _destinations(
        self, step: AttentionStep, ring: GmRing | None, name: str, columns: int, width: Index
    ) -> list[_Destination]:
        """A slot of the ring with rows of `columns`, or else each vector core's own buffer, with rows of `width`."""
        builder, share, rows = self._builder, self._tiling.share, step.tile.rows
        form = SCORE, (self._tiling.rows, columns), columns * SCORE.size
        if ring:
            return [_Destination(GmMatrix(*builder.ring_slot(ring, step.number), *form), 0, rows, columns)]
        buffer = self._kernel.slot(name, step.number)
        return [
            _Destination(
                GmMatrix(builder.peer(buffer, core), 0, *form),
                first,
                builder.minimum(rows - first, share),
                width,
            )
            for core, first in enumerate(range(0, self._tiling.rows, share))
        ]

    def _tile(self, buffer: SSAValue, rows: int) -> NzTile:
        return NzTile(buffer, self._attention.element, round_up(rows, FRACTAL_ROWS))

    def _load_queries(self, step: AttentionStep, tile: NzTile) -> None:
        kernel, rows, depth = self._kernel, step.tile, self._attention.depth
        if self._tiling.heads == 1:
            window = OperandWindow((rows.batch, rows.head), rows.query, rows.rows, 0, depth)
            self._operands.query.load(self._cube, kernel.host_buffer, window, tile)
            return
        with kernel.runs(self._operands.query_rows, rows, 0, rows.rows) as run:
            matrix = GmMatrix(*run.place, tile.element, (self._tiling.rows, depth), run.pitch)
            self._cube.load(
                matrix, (0, 0), (run.count, depth), tile._replace(first_row=run.row), rows_are_k=False
            )

    def _load_shared(
        self, operand: MatrixOperand, step: AttentionStep, window: OperandWindow, tile: NzTile
    ) -> None:
        """From the key head of the step's rows."""
        batch = step.tile.batch, self._builder.quotient(step.tile.head, self._attention.heads_per_key)
        operand.load(self._cube, self._kernel.host_buffer, window._replace(batch=batch), tile)

    def _multiply(
        self,
        name: str,
        inner: InnerTile,
        lhs: _Factor,
        rhs: _Factor,
        k: Index,
        most_k: int,
        result: Sequence[_Destination],
    ) -> None:
        """From L1 to the vector cores. A left operand that fits L0A whole is loaded once."""
        kernel, cube, is_deep = self._kernel, self._cube, inner.k < most_k
        whole_lhs = None if is_deep else self._to_l0(lhs, (0, 0), (lhs.outer, k), kernel[f"{name}_lhs"])
        with kernel.parts(rhs.outer, rhs.most, inner.n, "columns") as (strip, columns):
            l0c = kernel.slot(f"{name}_sums", strip)
            with kernel.parts(k, most_k, inner.k, "k") as (part, depth):
                start = part * inner.k
                left = whole_lhs or self._to_l0(
                    lhs, (0, start), (lhs.outer, depth), kernel.slot(f"{name}_lhs", part)
                )
                l0b = kernel.slot(f"{name}_rhs", part if is_deep else strip)
                cube.multiply(
                    left, self._to_l0(rhs, (strip * inner.n, start), (columns, depth), l0b), l0c, part
                )
            sums = cube.sums(l0c, self._attention.element, lhs.outer, lhs.rows_are_k)
            for matrix, first, rows, width in result:
                for _ in kernel.if_positive(rows if first else 1):
                    cube.store(
                        sums,
                        (first, 0),
                        (rows, columns),
                        matrix,
                        (0, strip * inner.n),
                        lhs.most,
                        pitch=width * SCORE.size,
                    )

    def _to_l0(
        self, factor: _Factor, start: tuple[Index, Index], extents: tuple[Index, Index], destination: SSAValue
    ) -> L0Operand:
        """`start` and `extents` have k last."""
        if factor.rows_are_k:
            start, extents = (start[1], start[0]), (extents[1], extents[0])
        return self._cube.load_operand(factor.tile, start, extents, destination, factor.rows_are_k)
