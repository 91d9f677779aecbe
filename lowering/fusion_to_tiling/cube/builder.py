"""The steps of a product of matrices, each in the instructions that the chip has for it.

```python
cube = CubeBuilder(builder)
tile = cube.alloc_tile(Element.F16, (128, 256), "a")
cube.load(a, (row, k), (rows, 256), tile, rows_are_k=False)                       # gm to L1
lhs = cube.load_operand(tile, (0, step * 64), (rows, 64), l0a, rows_are_k=False)  # L1 to L0A
sums = cube.multiply(lhs, rhs, l0c, accumulate=step)
cube.store(sums, (0, 0), (rows, columns), c, (row, column), most_rows=128)        # L0C to gm
```

Starts and extents count elements, rows first, and may be run-time values. A matrix keeps its orientation up to L1,
and `rows_are_k` says which of its axes is summed over: it holds for a right operand that is stored K by N, and for a
left one that is stored K by M. Those need a transposing load, which `can_transpose` says whether the chip has.

The padding of k is zeroed. For that, a window starts on a multiple of `square_side` and, along k, ends on a whole
block or at the edge of its matrix.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple, TypeAlias

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, SSAValue

from ....dialects import tiling
from ....dialects.arithmetic import accumulator_for
from ....dialects.elements import Element
from ....dialects.literals import BitsAttr
from ....dialects.tiling import Index, KernelBuilder
from ....dialects.tiling.attributes import memory_of
from ....dialects.tiling.instruction import Place
from ....hardware.cube import FRACTAL, FRACTAL_ROWS
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, REPEAT_BLOCKS, Memory, ceil_div, round_up

Pair: TypeAlias = tuple[Index, Index]

_SUM_BYTES = 4
_TAIL_ROWS = 512
"""How many rows have their last blocks zeroed in UB at a time."""


class GmMatrix(NamedTuple):
    """A matrix in `gm` whose rows are contiguous. `offset` and `pitch` count bytes."""

    buffer: SSAValue
    offset: Index
    element: Element
    shape: tuple[int, int]
    pitch: int
    has_whole_blocks: bool = False
    """Whether its buffer goes on to the end of each row's last block."""

    def at(self, row: Index, column: Index) -> Place:
        return self.buffer, self.offset + row * self.pitch + column * self.element.size


class NzTile(NamedTuple):
    """Room in L1 for `height` rows in Nz. To use one copy of a double buffer, `_replace` the buffer with a slot."""

    buffer: SSAValue
    element: Element
    height: int
    first_row: Index = 0
    """For a load that fills the tile from this row on."""

    @property
    def column_stride(self) -> int:
        return self.height * BLOCK

    def at(self, row: Index, column: Index) -> Place:
        """`column` starts a block."""
        return self.buffer, (self.first_row + row) * BLOCK + column * (self.element.size * self.height)


class L0Operand(NamedTuple):
    """An operand in L0A or L0B. `outer` is its m or n, with the padding that its layout has."""

    buffer: SSAValue
    element: Element
    outer: Index
    k: Index
    k_align: bool = False


class Sums(NamedTuple):
    """A product in L0C, whose columns of fractals have `height` rows."""

    buffer: SSAValue
    element: Element
    height: Index


def block_elements(element: Element) -> int:
    """The vendor's C0."""
    return BLOCK // element.size


def square_side(element: Element) -> int:
    """The side of the smallest square that is whole fractals both ways."""
    return max(block_elements(element), FRACTAL_ROWS)


def outer_unit(element: Element, rows_are_k: bool) -> int:
    """What an operand's m or n is padded to. Where it is over 16, do not use the unit flag on a ragged tile."""
    return square_side(element) if rows_are_k else FRACTAL_ROWS


def tile_bytes(element: Element, shape: tuple[int, int]) -> int:
    """What a matrix takes in L1, at most."""
    rows, columns = (round_up(extent, square_side(element)) for extent in shape)
    return rows * columns * element.size


def operand_bytes(element: Element, outer: int, k: int, rows_are_k: bool) -> int:
    """What an operand takes in L0A or L0B."""
    depth = round_up(k, square_side(element) if rows_are_k else block_elements(element))
    return round_up(outer, outer_unit(element, rows_are_k)) * depth * element.size


def sums_bytes(m: int, n: int) -> int:
    """What a product takes in L0C, given each operand's `outer`."""
    return round_up(m, FRACTAL_ROWS) * round_up(n, FRACTAL_ROWS) * _SUM_BYTES


def can_transpose(soc: Soc, element: Element, memory: Memory) -> bool:
    """Whether an operand whose rows are k can be loaded into `memory`."""
    by_squares = element.bits == 8 and memory in soc.cube.transposed_loads
    return (
        element.bits == 16
        or by_squares
        or soc.cube.has_load_2d_v2
        or _has_img2col(soc, element, memory, True)
    )


def stores_any_row(soc: Soc) -> bool:
    """Whether `CubeBuilder.store` writes rows of any length. Otherwise it writes on to the end of a block."""
    return (Memory.L0C, Memory.GM) in soc.paths


def _has_img2col(soc: Soc, element: Element, memory: Memory, rows_are_k: bool) -> bool:
    cube = soc.cube
    if memory is Memory.L0B:
        return rows_are_k and element.bits in cube.img2col_l0b_bits
    if not rows_are_k:
        return element.bits in cube.img2col_bits
    return element.bits in cube.img2col_transposed_bits and (element.bits != 32 or cube.has_k_align)


def _flag(is_set: bool) -> UnitAttr | None:
    return UnitAttr() if is_set else None


def _zero(element: Element) -> dict[str, Attribute]:
    return {"element_type": element.ir_type, "scalar": BitsAttr(bytes(element.size))}


class CubeBuilder:
    def __init__(self, builder: KernelBuilder) -> None:
        self.builder, self._soc = builder, builder.soc

    def alloc_tile(self, element: Element, shape: tuple[int, int], name: str, copies: int = 1) -> NzTile:
        buffer = self.builder.alloc(Memory.L1, tile_bytes(element, shape), name, copies)
        return NzTile(buffer, element, round_up(shape[0], square_side(element)))

    def clear(self, tile: NzTile, columns: Index) -> None:
        """Zeroes all rows of these first columns."""
        blocks = self.builder.ceil_quotient(columns, block_elements(tile.element))
        clauses = {"repeats": blocks * (tile.height // FRACTAL_ROWS), "length": FRACTAL}
        self.builder.insert(tiling.FillMatrixOp.of([tile.at(0, 0)], clauses, **_zero(Element.F16)))

    def load(self, source: GmMatrix, start: Pair, extents: Pair, tile: NzTile, rows_are_k: bool) -> None:
        """Loads a window of `source` to the corner of `tile`."""
        (rows, columns), block = extents, block_elements(tile.element)
        if rows_are_k and source.shape[0] % block and (not isinstance(rows, int) or rows % block):
            self._zero_padding_rows(tile, rows, columns)
        window = source._replace(offset=source.at(*start)[1])
        if not self._soc.cube.has_nd_to_nz:
            self._load_by_blocks(window, rows, columns, tile)
            return
        most, element = self._soc.cube.limits.field, source.element
        has_pitch = 0 < source.pitch <= most * element.size
        widest = min(source.shape[1], self._soc.capacity[Memory.L1] // (tile.height * element.size))
        with (
            self._repeat(1 if has_pitch else rows, "row") as row,
            self._chunks(columns, widest, most // block * block) as (first, count),
        ):
            places = [window.at(row, first), tile.at(row, first)]
            clauses = {"shape": (rows if has_pitch else 1, count), "column_stride": tile.column_stride}
            self.builder.insert(
                tiling.LoadNzOp.of(
                    places,
                    {**clauses, "pitch": source.pitch if has_pitch else element.size},
                    element_type=element.ir_type,
                    disjoint=_flag(not has_pitch),
                )
            )

    def _zero_padding_rows(self, tile: NzTile, rows: Index, columns: Index) -> None:
        block = block_elements(tile.element)
        padded = self.builder.round_up(rows, block)
        with self._when_less(rows, padded):
            if not self._soc.cube.has_strided_fill:
                self.clear(tile, columns)
                return
            length = (padded - rows) * BLOCK
            clauses = {
                "repeats": self.builder.ceil_quotient(columns, block),
                "length": length,
                "gap": tile.column_stride - length,
            }
            self.builder.insert(tiling.FillMatrixOp.of([tile.at(rows, 0)], clauses, **_zero(Element.F16)))

    def _load_by_blocks(self, source: GmMatrix, rows: Index, columns: Index, tile: NzTile) -> None:
        """Without the ND-to-NZ copy: a plain copy for each column of blocks or, if the pitch forbids, for each row."""
        block, limits = block_elements(tile.element), self._soc.limits
        blocks = self.builder.quotient(columns, block)
        if blocks != 0 and self._can_step(source.pitch) and tile.height <= limits.bursts:
            with self._repeat(blocks, "block") as number:
                places = [source.at(0, number * block), tile.at(0, number * block)]
                self._copy(places, rows, BLOCK, (source.pitch - BLOCK, 0))
        elif blocks != 0:
            with (
                self._repeat(rows, "row") as row,
                self._chunks(blocks, source.shape[1] // block, limits.bursts) as part,
            ):
                first, count = part
                places = [source.at(row, first * block), tile.at(row, first * block)]
                self._copy(places, count, BLOCK, (0, tile.column_stride - BLOCK))
        tail = source.shape[1] % block
        if tail and (not isinstance(columns, int) or columns % block):
            with (
                self._when_less(blocks * block, columns),
                self._chunks(rows, tile.height, _TAIL_ROWS) as part,
            ):
                first, count = part
                last_blocks = source._replace(offset=source.at(first, blocks * block)[1])
                scratch = self._zero_padded_blocks(last_blocks, count, min(tile.height, _TAIL_ROWS), tail)
                self._copy([(scratch, 0), tile.at(first, blocks * block)], 1, count * BLOCK, (0, 0))

    def _zero_padded_blocks(self, source: GmMatrix, rows: Index, most_rows: int, columns: int) -> SSAValue:
        """A buffer in UB with a block for each row: its first `columns` elements, and then zeros."""
        builder, length = self.builder, columns * source.element.size
        scratch = builder.alloc(Memory.UB, round_up(most_rows, REPEAT_BLOCKS) * BLOCK, "last_blocks")
        # A padded copy never reads past the end of the matrix, which the chips that have one do not allow.
        is_exact = self._soc.has_padded_copy and not source.has_whole_blocks
        op_type, read = (tiling.CopyPadOp, length) if is_exact else (tiling.CopyOp, BLOCK)
        is_padded = is_exact and 0 <= source.pitch - read <= self._soc.limits.padded_gm_gap
        if is_padded or self._can_step(source.pitch):
            places = [source.at(0, 0), (scratch, 0)]
            builder.instruction(op_type, places, bursts=rows, length=read, gaps=(source.pitch - read, 0))
        else:
            with self._repeat(rows, "row") as row:
                places = [source.at(row, 0), (scratch, row * BLOCK)]
                builder.insert(op_type.of(places, {"length": read}, disjoint=UnitAttr()))
        lanes = BLOCK // Element.I16.size
        if padding := (1 << lanes) - (1 << ceil_div(length, Element.I16.size)):
            word = int.from_bytes(padding.to_bytes(2, "little") * 4, "little", signed=True)
            clauses = {"repeats": self.builder.ceil_quotient(rows, REPEAT_BLOCKS), "bits": (word, word)}
            builder.insert(tiling.FillOp.of([(scratch, 0)], clauses, **_zero(Element.I16)))
        if length % Element.I16.size:  # the vector unit cannot write one byte
            with self._repeat(rows, "row") as row:
                place = scratch, row * BLOCK + length
                builder.insert(tiling.WriteOp.of([place], {"value": 0}, element_type=Element.I8.ir_type))
        return scratch

    def load_operand(
        self, tile: NzTile, start: Pair, extents: Pair, destination: SSAValue, rows_are_k: bool
    ) -> L0Operand:
        """Loads a window of `tile` into L0A or L0B, which needs `operand_bytes`."""
        element, memory = tile.element, memory_of(destination)
        (outer, k), unit = extents[:: -1 if rows_are_k else 1], outer_unit(element, rows_are_k)
        outer_fractals = self.builder.ceil_quotient(outer, unit) * (unit // FRACTAL_ROWS)
        operand = L0Operand(destination, element, outer_fractals * FRACTAL_ROWS, k)
        if self._soc.cube.has_load_2d_v2:
            self._load_window(tile, start, operand, outer_fractals, rows_are_k)
        elif _has_img2col(self._soc, element, memory, rows_are_k):
            self._load_as_image(tile, start, operand, rows_are_k)
            return operand._replace(k_align=rows_are_k and memory is Memory.L0A and element.bits == 32)
        else:
            self._load_fractals(tile, start, operand, outer_fractals, rows_are_k)
        return operand

    def _load_window(
        self, tile: NzTile, start: Pair, operand: L0Operand, outer_fractals: Index, rows_are_k: bool
    ) -> None:
        block, side = block_elements(tile.element), square_side(tile.element)
        if rows_are_k:
            down = self.builder.ceil_quotient(operand.k, side) * (side // FRACTAL_ROWS)
            fractals = down, self.builder.quotient(operand.outer, block)
        else:
            fractals = outer_fractals, self.builder.ceil_quotient(operand.k, block)
        self.builder.insert(
            tiling.Load2dV2Op.of(
                [tile.at(*start), (operand.buffer, 0)],
                {"fractals": fractals, "strides": (tile.column_stride, operand.outer * BLOCK)},
                element_type=tile.element.ir_type,
                transpose=_flag(rows_are_k),
            )
        )

    def _load_as_image(self, tile: NzTile, start: Pair, operand: L0Operand, rows_are_k: bool) -> None:
        """An Nz tile is an image of one row of pixels, whose img2col matrix under a 1 by 1 filter is itself."""
        block = block_elements(tile.element)
        depth = self.builder.round_up(operand.k, block)
        rows, columns = (depth, operand.outer) if rows_are_k else (operand.outer, depth)
        self.builder.insert(
            tiling.Img2ColOp.of(
                [tile.at(0, start[1]), (operand.buffer, 0)],
                {"image": (1, tile.height, columns), "from": (start[0], 0), "shape": (rows, columns)},
                element_type=tile.element.ir_type,
                transpose=_flag(rows_are_k and memory_of(operand.buffer) is Memory.L0A),
            )
        )

    def _load_fractals(
        self, tile: NzTile, start: Pair, operand: L0Operand, outer_fractals: Index, rows_are_k: bool
    ) -> None:
        """One instruction for each block of k."""
        builder, element, block = self.builder, tile.element, block_elements(tile.element)
        k_fractals, (row, column) = self.builder.ceil_quotient(operand.k, block), start
        is_zz = memory_of(operand.buffer) is Memory.L0A and self._soc.cube.l0a_layout == "zz"
        if not (is_zz or rows_are_k) and operand.outer == tile.height:  # the window is one run of fractals
            clauses = {"repeats": builder.product(k_fractals, outer_fractals)}
            places = [tile.at(*start), (operand.buffer, 0)]
            builder.insert(tiling.Load2dOp.of(places, clauses, element_type=element.ir_type))
            return
        outer_stride = k_fractals * FRACTAL if is_zz else FRACTAL
        properties = {"element_type": element.ir_type, "disjoint": UnitAttr()}
        with self._repeat(k_fractals, "block") as step:
            source = (
                tile.at(row + step * block, column) if rows_are_k else tile.at(row, column + step * block)
            )
            places = [
                source,
                (operand.buffer, builder.product(step, 1 if is_zz else outer_fractals) * FRACTAL),
            ]
            clauses: dict[str, Index] = {"stride": tile.column_stride if rows_are_k else FRACTAL}
            if rows_are_k and element.bits == 8:
                clauses["repeats"] = builder.quotient(outer_fractals, 2)
                clauses |= {"gap": outer_stride * 2 - FRACTAL, "fractal_gap": outer_stride - FRACTAL}
                builder.insert(tiling.LoadTransposedOp.of(places, clauses, **properties))
            else:
                clauses |= {"repeats": outer_fractals, "gap": outer_stride - FRACTAL}
                builder.insert(tiling.Load2dOp.of(places, clauses, transpose=_flag(rows_are_k), **properties))

    def load_table(
        self, source: GmMatrix, start: Index, count: Index, staging: SSAValue, table: SSAValue
    ) -> None:
        """Loads elements of the first row of `source` into `bt` or `fix`. A 16-bit bias is widened.

        `staging` is in L1, and holds them rounded up to the chip's `table_units`.
        """
        element, unit = source.element, self._soc.cube.table_units[memory_of(table)]
        self.load(source, (0, start), (1, count), NzTile(staging, element, 1), rows_are_k=False)
        places, length = [(staging, 0), (table, 0)], self.builder.round_up(count * element.size, unit)
        if memory_of(table) is Memory.BT and element.is_float and element.bits == 16:
            self.builder.insert(
                tiling.LoadBiasOp.of(places, {"length": length}, element_type=element.ir_type)
            )
        else:
            self.builder.instruction(tiling.CopyOp, places, length=length)

    def multiply(
        self,
        lhs: L0Operand,
        rhs: L0Operand,
        destination: SSAValue,
        accumulate: Index = 0,
        bias: Place | None = None,
        unit_flag: Index = 0,
    ) -> Sums:
        """m and n are given with their padding, so one row is not read as a vector. The bias has room for all of n."""
        wide = accumulator_for(lhs.element)
        self.builder.insert(
            tiling.MmadOp.of(
                [(lhs.buffer, 0), (rhs.buffer, 0), *([bias] if bias else []), (destination, 0)],
                {"shape": (lhs.outer, lhs.k, rhs.outer), "accumulate": accumulate, "unit_flag": unit_flag},
                element_type=lhs.element.ir_type,
                result_type=wide.ir_type,
                rhs_type=None if rhs.element is lhs.element else rhs.element.ir_type,
                k_align=_flag(lhs.k_align),
            )
        )
        return Sums(destination, wide, lhs.outer)

    def sums(self, buffer: SSAValue, element: Element, m: Index, rows_are_k: bool) -> Sums:
        """What `multiply` gives for such a left operand, for a store that stands outside the loop over k."""
        unit = outer_unit(element, rows_are_k)
        return Sums(buffer, accumulator_for(element), self.builder.round_up(m, unit))

    def store(
        self,
        sums: Sums,
        start: Pair,
        extents: Pair,
        destination: GmMatrix,
        at: Pair,
        most_rows: int,
        relu: bool = False,
        unit_flag: Index = 0,
        atomic: tiling.AtomicAttr | None = None,
        pitch: Index | None = None,
    ) -> None:
        """Stores a window of at most `most_rows` rows, converted to the destination's type, with its corner `at`.

        The window starts on a multiple of 16 columns. Unless `stores_any_row`, the pitch is whole blocks. If it
        holds, `pitch` may replace the destination's with a run-time value.
        """
        builder, (rows, columns) = self.builder, extents
        corner = builder.product(start[1], sums.height) * _SUM_BYTES
        types = {
            "element_type": sums.element.ir_type,
            "result_type": destination.element.ir_type,
            "relu": _flag(relu),
        }
        row_bytes, column_stride = FRACTAL_ROWS * _SUM_BYTES, sums.height * (FRACTAL_ROWS * _SUM_BYTES)
        if stores_any_row(self._soc):
            places = [(sums.buffer, corner + start[0] * row_bytes), destination.at(*at)]
            clauses = {
                "shape": extents,
                "source_stride": column_stride,
                "pitch": pitch or destination.pitch,
                "unit_flag": unit_flag,
            }
            builder.insert(tiling.FixpipeOp.of(places, clauses, atomic_mode=atomic, **types))
            return
        # A column of fractals is a row-major matrix of 16 columns, so strided copies restore the rows.
        size, skipped = destination.element.size, builder.remainder(start[0], FRACTAL_ROWS)
        most_fractals = ceil_div(
            most_rows + (skipped if isinstance(skipped, int) else FRACTAL_ROWS - 1), FRACTAL_ROWS
        )
        staged_bytes = most_fractals * FRACTAL_ROWS**2 * size
        copies = 2 if 4 * staged_bytes <= self._soc.usable(Memory.UB) else 1
        staging = builder.alloc(Memory.UB, staged_bytes, "columns", copies)
        with self._repeat(self.builder.ceil_quotient(columns, FRACTAL_ROWS), "columns") as step:
            staged, first = builder.slot(staging, step), step * FRACTAL_ROWS
            source = (
                sums.buffer,
                corner + (start[0] - skipped) * row_bytes + builder.product(step, column_stride),
            )
            fractals = self.builder.ceil_quotient(skipped + rows, FRACTAL_ROWS)
            builder.insert(tiling.CopyL0cOp.of([source, (staged, 0)], {"fractals": fractals}, **types))
            length = self.builder.round_up(builder.minimum(columns - first, FRACTAL_ROWS) * size, BLOCK)
            places = [(staged, skipped * (FRACTAL_ROWS * size)), destination.at(at[0], at[1] + first)]
            if self._can_step(destination.pitch):
                self._copy(
                    places, rows, length, (FRACTAL_ROWS * size - length, destination.pitch - length), atomic
                )
                return
            with builder.strided(places, [(rows, FRACTAL_ROWS * size, destination.pitch)]) as places:
                self._copy(places, 1, length, (0, 0), atomic)

    def _copy(
        self,
        places: list[Place],
        bursts: Index,
        length: Index,
        gaps: Pair,
        atomic: tiling.AtomicAttr | None = None,
    ) -> None:
        """One of several copies that write different bytes."""
        clauses = {"bursts": bursts, "length": length, "gaps": gaps}
        self.builder.insert(tiling.CopyOp.of(places, clauses, disjoint=UnitAttr(), atomic_mode=atomic))

    def _can_step(self, pitch: int) -> bool:
        return pitch > 0 and pitch % BLOCK == 0 and self._soc.limits.can_step(pitch)

    def _repeat(self, count: Index, name: str) -> AbstractContextManager[Index]:
        return nullcontext(0) if count == 1 else self.builder.loop(0, count, name)

    def _when_less(self, a: Index, b: Index) -> AbstractContextManager[None]:
        """The caller has ruled out two numbers for which it is false."""
        return nullcontext() if isinstance(a, int) and isinstance(b, int) else self.builder.when_less(a, b)

    @contextmanager
    def _chunks(self, count: Index, most: int, chunk: int) -> Generator[Pair, None, None]:
        """The start and the length of each part of `count`, which is at most `most`."""
        if (count if isinstance(count, int) else most) <= chunk:
            yield 0, count
            return
        with self.builder.loop(0, self.builder.ceil_quotient(count, chunk), "part") as part:
            yield part * chunk, self.builder.minimum(count - part * chunk, chunk)
