"""Vector instructions on rows of `f32` in UB whose number and length may be known only at run time.

They go straight into the kernel. Those of `vector/folds.py` are plans for a search to price, on sizes that are numbers.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, SSAValue

from ....dialects import tiling
from ....dialects.arithmetic import Function
from ....dialects.elements import Element
from ....dialects.literals import BitsAttr
from ....dialects.tiling import Index
from ....dialects.tiling.instruction import Place
from ....hardware.cube import FRACTAL_ROWS
from ....hardware.units import BLOCK, REPEAT_BLOCKS, REPEAT_BYTES, round_up
from .steps import AttentionKernel, GmRows
from .tiles import PER_REPEAT, SCORE

PER_BLOCK = BLOCK // SCORE.size


@dataclass(frozen=True)
class UbRows:
    """`count` rows of `width` numbers, back to back. `most` bounds both."""

    buffer: SSAValue
    count: Index
    width: Index
    pitch: Index
    """In blocks."""
    most: tuple[int, int]

    @property
    def start(self) -> Place:
        return self.buffer, 0


class RowBytes(NamedTuple):
    """The bytes that a copy moves of each row, the most that can be, and the pitch in UB, which is whole blocks."""

    length: Index
    longest: int
    pitch: Index


def scalar(number: float, element: Element = SCORE) -> dict[str, Attribute]:
    """The properties of an instruction with a constant operand."""
    with np.errstate(over="ignore"):
        return {
            "element_type": element.ir_type,
            "scalar": BitsAttr(np.array(number, element.dtype).tobytes()),
        }


def shifted(place: Place, size: Index) -> Place:
    return place[0], place[1] + size


class RowBuilder:
    def __init__(self, kernel: AttentionKernel) -> None:
        self._kernel, self._builder = kernel, kernel.builder

    def size(self, rows: UbRows) -> Index:
        return self._builder.product(rows.count, rows.width)

    def apply(self, function: Function, places: Sequence[Place], count: Index) -> None:
        self._builder.vector(function, SCORE, places, count=count)

    def with_scalar(
        self, function: Function, source: Place, number: float, result: Place, count: Index
    ) -> None:
        properties = {"function": tiling.FunctionAttr(function), **scalar(number)}
        self._builder.insert(tiling.VectorOp.of([source, result], {"count": count}, **properties))

    def copy(self, source: Place, result: Place, count: Index) -> None:
        """Unlike `tiling.copy`, it takes any count."""
        self.with_scalar(Function.MUL, source, 1, result, count)

    def fill(self, number: float, result: Place, **clauses: Index | Sequence[Index]) -> None:
        self._builder.insert(tiling.FillOp.of([result], clauses, **scalar(number)))

    def cast(self, source: Place, element: Element, result: Place, to: Element, count: Index) -> None:
        types = {"element_type": element.ir_type, "result_type": to.ir_type}
        self._builder.insert(tiling.CastOp.of([source, result], {"count": count}, **types))

    def cast_to_fractals(self, rows: UbRows, result: SSAValue, to: Element) -> None:
        """To 16 bits, in Nz: a repeat is a piece of one row, and each of its blocks goes to another column."""
        pitch = self._kernel.tiling.column_pitch
        types = {"element_type": SCORE.ir_type, "result_type": to.ir_type}
        with self._kernel.parts(rows.width, rows.most[1], PER_REPEAT, "strip") as (strip, _):
            places = [(rows.buffer, strip * REPEAT_BYTES), (result, strip * (PER_REPEAT * to.size * pitch))]
            clauses = {"repeats": rows.count, "block_strides": (1, pitch), "repeat_strides": (rows.pitch, 1)}
            self._builder.insert(tiling.CastOp.of(places, clauses, disjoint=UnitAttr(), **types))

    def store_fractals(self, source: SSAValue, rows: UbRows, tile: SSAValue, first: Index) -> None:
        """Copies what `cast_to_fractals` gave to a tile in L1, from its row `first`."""
        shape, length = self._kernel.tiling, rows.count * BLOCK
        clauses = {
            "bursts": self._builder.quotient(rows.width, FRACTAL_ROWS),
            "length": length,
            "gaps": (
                shape.column_pitch * BLOCK - length,
                round_up(shape.rows, FRACTAL_ROWS) * BLOCK - length,
            ),
        }
        self._builder.insert(
            tiling.CopyOp.of([(source, 0), (tile, first * BLOCK)], clauses, disjoint=UnitAttr())
        )

    def reduce(self, function: Function, rows: UbRows, result: Place) -> None:
        """The sum or the maximum of each row, whose width is whole repeats.

        Each reduction of blocks makes the rows an eighth as long. That of whole repeats is several times slower, but
        saves instructions, so it finishes where rows are few.
        """
        source, length, pitch = rows.start, rows.width, rows.pitch
        if rows.most[1] > PER_REPEAT:
            source = (self._kernel["block_results"], 0)
            length = pitch
            pitch = self._builder.quotient(pitch, PER_BLOCK)
            self._reduce_blocks(function, rows.start, source, count=self.size(rows))
        if rows.most[0] <= REPEAT_BLOCKS or self._builder.soc.masked_results not in ("unwritten", "identity"):
            self.reduce_repeats(function, source, result, rows.count, length, pitch)
            return
        blocks, count = (self._kernel["row_blocks"], 0), rows.count * PER_BLOCK
        if self._builder.soc.masked_results == "unwritten" and length != PER_REPEAT:
            self.fill(0 if function is Function.ADD else -inf, blocks, count=count)
        self._reduce_blocks(
            function, source, blocks, repeats=rows.count, mask=length, repeat_strides=(pitch, 1)
        )
        self._reduce_blocks(function, blocks, result, count=count)

    def _reduce_blocks(
        self, function: Function, source: Place, result: Place, **clauses: Index | Sequence[Index]
    ) -> None:
        self._builder.insert(tiling.ReduceBlocksOp.of([source, result], clauses, **_reduction(function)))

    def reduce_repeats(
        self, function: Function, source: Place, result: Place, count: Index, length: Index, pitch: Index
    ) -> None:
        clauses = {"repeats": count, "mask": length, "repeat_strides": (pitch, 1)}
        self._builder.insert(tiling.ReduceOp.of([source, result], clauses, **_reduction(function)))

    def spread(self, source: Place, blocks: SSAValue, count: Index) -> Place:
        """Fills one block with each number."""
        clauses = {"repeats": self._builder.ceil_quotient(count, REPEAT_BLOCKS)}
        self._builder.insert(
            tiling.BroadcastOp.of([source, (blocks, 0)], clauses, element_type=SCORE.ir_type)
        )
        return blocks, 0

    def by_row(self, function: Function, rows: UbRows, blocks: Place) -> None:
        """Combines each row, in place, with the number in its block. The loop takes the shorter axis."""
        builder, (most_rows, most_width) = self._builder, rows.most
        if most_width % PER_REPEAT == 0 and most_rows < most_width // PER_REPEAT:
            with builder.loop(0, rows.count, "row") as row:
                place = rows.buffer, builder.product(row, rows.pitch) * BLOCK
                builder.vector(
                    function,
                    SCORE,
                    [place, shifted(blocks, row * BLOCK), place],
                    repeats=builder.quotient(rows.width, PER_REPEAT),
                    block_strides=(1, 0, 1),
                    repeat_strides=(REPEAT_BLOCKS, 0, REPEAT_BLOCKS),
                )
            return
        with self._kernel.parts(rows.width, most_width, PER_REPEAT, "strip") as (strip, length):
            place = rows.buffer, strip * REPEAT_BYTES
            builder.vector(
                function,
                SCORE,
                [place, blocks, place],
                repeats=rows.count,
                mask=length if most_width % PER_REPEAT else PER_REPEAT,
                block_strides=(1, 0, 1),
                repeat_strides=(rows.pitch, 1, rows.pitch),
            )

    def scale_rows(self, function: Function, rows: UbRows, numbers: Place) -> None:
        """As `by_row`, from numbers that lie side by side."""
        self.by_row(function, rows, self.spread(numbers, self._kernel["blocks"], rows.count))

    def load(self, run: GmRows, result: SSAValue, row: RowBytes, padding: Index = 0) -> None:
        """Each row is followed by `padding` zeros, which must stay within its last block."""
        with self._bursts(run, result, row) as (remote, local, clauses):
            clauses |= {} if padding == 0 else {"padding": (0, padding), "value": 0}
            element = None if padding == 0 else Element.UI8.ir_type
            self._builder.insert(
                tiling.CopyPadOp.of([remote, local], clauses, element_type=element, disjoint=UnitAttr())
            )

    def store(self, source: SSAValue, run: GmRows, row: RowBytes) -> None:
        with self._bursts(run, source, row, is_store=True) as (remote, local, clauses):
            self._builder.insert(tiling.CopyPadOp.of([local, remote], clauses, disjoint=UnitAttr()))

    @contextmanager
    def _bursts(
        self, run: GmRows, buffer: SSAValue, row: RowBytes, is_store: bool = False
    ) -> Generator[tuple[Place, Place, dict[str, Index | Sequence[Index]]], None, None]:
        """The places in `gm` and in UB, and a copy's clauses. Rows that no gap steps between go one by one."""
        builder, (length, longest, pitch) = self._builder, row
        local = buffer, builder.product(run.row, pitch)
        if length == pitch == run.pitch:
            yield run.place, local, {"length": run.count * run.pitch}
        elif longest <= run.pitch <= builder.soc.limits.padded_gm_gap:
            gaps = run.pitch - length, pitch - self._builder.round_up(length, BLOCK)
            ordered = gaps[::-1] if is_store else gaps
            yield run.place, local, {"bursts": run.count, "length": length, "gaps": ordered}
        else:
            with builder.loop(0, run.count, "row") as number:
                places = (
                    shifted(run.place, number * run.pitch),
                    shifted(local, builder.product(number, pitch)),
                )
                yield places[0], places[1], {"length": length}


def _reduction(function: Function) -> dict[str, Attribute]:
    return {"function": tiling.FunctionAttr(function), "element_type": SCORE.ir_type}
