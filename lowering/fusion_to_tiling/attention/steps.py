"""The index maths and the buffers that the cube's and the vector cores' parts of an attention kernel share.

A step is found from its number alone, so the kernel is one flat loop whose stages can each be at another step.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ....dialects.tiling import Index, KernelBuilder
from ....dialects.tiling.instruction import Place
from ....hardware.units import round_up
from ..cube.operands import offset_at
from ..launch_lowering import HostBuffers, vector_cores_each
from .operands import Operands, RowOperand
from .tiles import PER_REPEAT, SCORE, AttentionTiling


class RowTile(NamedTuple):
    """Where a tile of rows starts, and how many it has."""

    batch: Index
    head: Index
    query: Index
    rows: Index


@dataclass(frozen=True)
class AttentionStep:
    """Each condition is 0 or 1, and `diagonal` is clamped, so that an estimate finds most steps alike."""

    number: Index
    """Counts this core's steps, to choose among the copies of a buffer."""
    unit: Index
    tile: RowTile
    key: Index
    keys: Index
    is_busy: Index
    is_continued: Index
    """Whether an earlier step had the same rows."""
    continues: Index
    """Whether a later one has."""
    diagonal: Index
    """The last column that the first query sees under a causal mask, or the tile's width if that is less."""


@dataclass(frozen=True)
class GmRows:
    """Rows that are evenly spaced in `gm`. `row` counts from the first that was asked for."""

    row: Index
    count: Index
    place: Place
    pitch: int


class AttentionKernel:
    """One kernel in the making."""

    def __init__(
        self, builder: KernelBuilder, tiling: AttentionTiling, operands: Operands, host_buffer: HostBuffers
    ) -> None:
        self.builder, self.tiling, self.operands, self.host_buffer = builder, tiling, operands, host_buffer
        attention = tiling.attention
        self._buffers = {
            name: builder.alloc(memory, size, name, copies)
            for name, (memory, size, copies) in tiling.all_buffers().items()
        }
        # `tiling-insert-sync` must see each copy within its slot. It bounds a burst's length and its gap each alone,
        # so to it the last chunk may be twice as long.
        rows = vector_cores_each(builder.soc) * round_up(tiling.share, tiling.chunk) + tiling.chunk
        count, copies = rows * tiling.padded_keys, tiling.lead + 1
        self.scores = None if tiling.scores_go_to_ub else builder.ring(count * SCORE.size, "scores", copies)
        self.weights = (
            None
            if tiling.weights_go_to_l1
            else builder.ring(count * attention.element.size, "weights", copies)
        )
        size = vector_cores_each(builder.soc) * tiling.sums_bytes
        self.products = None if tiling.stores_to_ub else builder.ring(size, "products")

    def __getitem__(self, name: str) -> SSAValue:
        return self._buffers[name]

    def slot(self, name: str, number: Index) -> SSAValue:
        return self.builder.slot(self._buffers[name], number)

    def drop_unused_buffers(self) -> None:
        for buffer in self._buffers.values():
            if buffer.first_use is None and isinstance(buffer.owner, Operation):
                Rewriter.erase_op(buffer.owner)

    def turns(self, count: int) -> Index:
        """How many of `count` things this core takes, if the cores take them in turn."""
        cores = self.builder.cores
        return (
            self.builder.ceil_quotient(count - self.builder.core, cores) if count % cores else count // cores
        )

    def step(self, number: Index, steps: Index) -> AttentionStep:
        """Step `number` of this core's `steps`. A number outside those gives an idle step."""
        builder, tiling = self.builder, self.tiling
        turn, index = self._divided(builder.maximum(number, 0), tiling.period)
        unit = turn * builder.cores + builder.core
        rows_unit, part = self._divided(unit, tiling.split)
        head_tile, query_tile = self._divided(rows_unit, tiling.query_units)
        work, start = builder.minimum(number + 1, steps - number), 0
        if tiling.is_paired:
            first_steps = self.builder.ceil_quotient(self._seen_keys(query_tile), tiling.keys)
            is_second = builder.minimum(builder.quotient(index, first_steps), 1, "is_second")
            distance = tiling.query_tiles - 1 - query_tile * 2
            query_tile += builder.product(is_second, distance)
            index -= builder.product(is_second, first_steps)
            if tiling.query_tiles % 2:  # the middle tile has no partner
                work = builder.minimum(work, distance + 1 - is_second)
        stop = self._seen_keys(query_tile)
        if tiling.split > 1:
            start, end = (
                builder.quotient(n * tiling.key_tiles, tiling.split) * tiling.keys for n in (part, part + 1)
            )
            stop = builder.minimum(stop, end)
        key = start + index * tiling.keys
        is_whole = not tiling.attention.is_causal and tiling.attention.keys % tiling.keys == 0
        keys = (
            tiling.keys if is_whole else builder.maximum(builder.minimum(stop - key, tiling.keys), 1, "keys")
        )
        return AttentionStep(
            # Not negative, and the same modulo the copies of any buffer that passes from one stage to another.
            number=number + 2 * (tiling.lead + 1),
            unit=unit,
            tile=self.row_tile(head_tile, query_tile),
            key=key,
            keys=keys,
            is_busy=self._is_positive(builder.minimum(work, stop - key), "is_busy"),
            is_continued=self._is_positive(index, "is_continued"),
            continues=self._is_positive(stop - key - tiling.keys, "continues"),
            diagonal=builder.minimum(query_tile * tiling.queries - key, tiling.padded_keys, "diagonal"),
        )

    def _is_positive(self, amount: Index, name: str) -> Index:
        return self.builder.minimum(self.builder.maximum(amount, 0), 1, name)

    def unpaired_tile(self, number: Index) -> RowTile:
        return self.row_tile(*self._divided(number, self.tiling.query_tiles))

    def row_tile(self, head_tile: Index, query_tile: Index) -> RowTile:
        tiling, attention = self.tiling, self.tiling.attention
        batch, head = self._divided(head_tile, attention.heads // tiling.heads)
        query, rows = query_tile * tiling.queries, tiling.rows
        if attention.queries % tiling.queries:
            rows = self.builder.minimum(attention.queries - query, tiling.queries, "rows")
        return RowTile(batch, head * tiling.heads, query, rows)

    def _seen_keys(self, query_tile: Index) -> Index:
        """As `AttentionTiling.seen_keys`."""
        most = self.tiling.seen_keys(self.tiling.query_tiles - 1)
        if not self.tiling.attention.is_causal:
            return most
        return self.builder.minimum(
            self.builder.round_up((query_tile + 1) * self.tiling.queries, PER_REPEAT), most
        )

    @contextmanager
    def runs(
        self, operand: RowOperand, tile: RowTile, first: Index, count: Index, column: Index = 0
    ) -> Generator[GmRows, None, None]:
        """`count` rows of a tile, from its row `first`. If they are not evenly spaced, this is a loop over heads."""
        builder, queries, size = self.builder, self.tiling.queries, operand.element.size
        buffer, (_, head_stride, query_stride, _) = self.host_buffer(operand.buffer), operand.access.strides
        start = offset_at(operand.access, (tile.batch, tile.head, tile.query, column))
        if (stride := self.row_stride(operand)) is not None:
            yield GmRows(0, count, (buffer, (start + first * stride) * size), stride * size)
            return
        with builder.loop(
            builder.quotient(first, queries), self.builder.ceil_quotient(first + count, queries), "head"
        ) as head:
            row = builder.maximum(head * queries, first)
            rows = builder.minimum(builder.minimum((head + 1) * queries, first + count) - row, queries)
            offset = start + head * head_stride + (row - head * queries) * query_stride
            yield GmRows(row - first, rows, (buffer, offset * size), query_stride * size)

    def row_stride(self, operand: RowOperand) -> int | None:
        """The elements between the rows of a tile, if that is always the same."""
        _, head_stride, query_stride, _ = operand.access.strides
        if self.tiling.heads == 1 or head_stride == query_stride * self.tiling.queries:
            return query_stride
        return head_stride if self.tiling.queries == 1 else None

    def _divided(self, a: Index, b: int) -> tuple[Index, Index]:
        return self.builder.quotient(a, b), self.builder.remainder(a, b)

    @contextmanager
    def parts(
        self, total: Index, most: int, size: int, name: str
    ) -> Generator[tuple[Index, Index], None, None]:
        """The number and the length of each part of `total`, which is at most `most`."""
        if most <= size:
            yield 0, total
            return
        with self.builder.loop(0, self.builder.ceil_quotient(total, size), name) as number:
            is_even = isinstance(total, int) and total % size == 0
            yield number, size if is_even else self.builder.minimum(total - number * size, size)

    def if_positive(self, amount: Index) -> Generator[None, None, None]:
        """For a `for` statement, whose body is left out of the kernel if `amount` is a number and not positive."""
        if not isinstance(amount, int):
            with self.builder.when_less(0, amount):
                yield
        elif amount > 0:
            yield
