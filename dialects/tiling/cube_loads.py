"""The instructions that bring operands to the cube unit: into L1 as fractals, and from there into L0A and L0B.

A fractal is 16 rows of one 32-byte block. In Nz, a matrix is a sequence of columns of blocks, each with all its rows.
In Zz it is a sequence of rows of fractals. L0B holds the transpose of the right operand in Nz, which is called Zn.
"""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterator, Sequence
from math import gcd
from typing import ClassVar, NamedTuple

import numpy as np
from xdsl.dialects.builtin import UnitAttr
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def
from xdsl.utils.exceptions import VerifyException

from ...hardware.costs import Cost, nd_to_nz_cost, on_chip_cost
from ...hardware.cube import FRACTAL, FRACTAL_ROWS
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, Memory, Pipe, ceil_div, round_up
from ..elements import Array, Element
from ..literals import BitsAttr
from ..target import missing_type
from .accessors import clause_def, list_clause_def, opt_clause_def, place_def
from .copies import TransferOp
from .footprint import Box, Footprint, Scattered
from .instruction import Instruction, Limit, Values, given_or, in_units

OUTSIDE_IMAGE, OUTSIDE_WINDOW = -1, -2
"""What `Img2ColOp.taps` gives for a block of the pad value, and for one that only completes a fractal."""
_LARGEST_WINDOW = 1 << 22
"""A window of more bytes fits no L0, so its taps are not listed just to report that."""


def _require_width(op: Instruction, *widths: int) -> None:
    if op.element.bits not in widths:
        listed = ", ".join(map(str, widths[:-1])) + " or " * (len(widths) > 1) + str(widths[-1])
        raise VerifyException(f"{op.name} here takes a type of {listed} bits, not {op.element}")


@irdl_op_definition
class LoadNzOp(TransferOp):
    """Loads a row-major matrix from `gm` into `l1` as Nz (`DataCopy` with `Nd2NzParams`).

    ```mlir
    tiling.load_nz f16 %a[%k * 128] to %tile shape [128, 64] pitch 8192
    ```

    `pitch` is the distance between rows in `gm`. In `l1`, `row_stride` is that between rows and `column_stride` that
    between columns of blocks, by default the rows rounded up to 16. Each row's last block is completed with zeros;
    the rows that pad a fractal are not written. `matrices` repeats the copy, with `matrix_strides` in `gm` and `l1`.

    Only 2201 and 3510 have it.
    """

    name = "tiling.load_nz"

    ELEMENTS: ClassVar = ("element_type",)

    shape = list_clause_def(2)
    pitch = opt_clause_def()
    column_stride = opt_clause_def()
    row_stride = clause_def(default=BLOCK)
    matrices = clause_def(default=1)
    matrix_strides = list_clause_def(2, default=0)
    element_type = prop_def()

    def _strides(self, values: Values) -> tuple[int, int]:
        """The pitch and the column stride, with their defaults."""
        rows, columns = values["shape"]
        pitch = given_or(values, "pitch", columns * self.element.size)
        return pitch, given_or(values, "column_stride", round_up(rows, FRACTAL_ROWS) * BLOCK)

    def footprints(self, values: Values) -> Sequence[Box]:
        (rows, columns), (pitch, column_stride) = values["shape"], self._strides(values)
        in_gm, in_l1 = ((values["matrices"][0], stride) for stride in values["matrix_strides"])
        length = columns * self.element.size
        blocks = (ceil_div(length, BLOCK), column_stride)
        return Box(length, in_gm, (rows, pitch)), Box(BLOCK, in_l1, blocks, (rows, values["row_stride"][0]))

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        most, size, (pitch, column_stride) = soc.cube.limits, self.element.size, self._strides(values)
        in_gm, in_l1 = values["matrix_strides"]
        yield Limit("the number of rows", values["shape"][0], most.nz_rows)
        yield Limit("the number of columns", values["shape"][1], most.field)
        yield in_units("the pitch", pitch, most.field, size)
        yield in_units("the column stride", column_stride, most.nz_rows, BLOCK)
        yield in_units("the row stride", values["row_stride"][0], most.nz_rows, BLOCK)
        yield Limit("the number of matrices", values["matrices"][0], most.nz_matrices)
        yield in_units("the matrix stride in gm", in_gm, most.field, size)
        yield Limit("the matrix stride in l1", in_l1, most.nz_rows * size, BLOCK)

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        (rows, columns), (matrices,) = values["shape"], values["matrices"]
        alignment = gcd(gm_alignment, values["matrix_strides"][0])
        length = columns * self.element.size
        return nd_to_nz_cost(soc, matrices * rows, length, self._strides(values)[0], alignment)

    def unsupported(self, soc: Soc) -> str | None:
        if not soc.cube.has_nd_to_nz:
            return f"{soc.name} has no ND-to-NZ copy; use a tiling.copy for each column of blocks"
        return super().unsupported(soc)

    def verify_instruction(self) -> None:
        self.require_buffers(Memory.GM, Memory.L1)
        _require_width(self, 8, 16, 32)


class _FromL1Op(Instruction, ABC):
    """A copy from `l1` to a memory that feeds the cube unit."""

    ELEMENTS: ClassVar[tuple[str, ...]] = ("element_type",)

    source = place_def(0)
    destination = place_def(-1)
    element_type = prop_def()

    @property
    def target(self) -> Memory:
        return self.memories[-1]

    def pipe(self, soc: Soc) -> Pipe:
        return soc.paths[Memory.L1, self.target]

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        written = self.widest_footprints(values)[-1]
        assert written is not None
        return on_chip_cost(soc, (Memory.L1, self.target), written.size)

    def unsupported(self, soc: Soc) -> str | None:
        return None if (Memory.L1, self.target) in soc.paths else soc.missing_path(Memory.L1, self.target)

    def verify_instruction(self) -> None:
        self.require_buffers(Memory.L1, Memory.L0B if self.target is Memory.L0B else Memory.L0A)
        _require_width(self, 8, 16, 32)


@irdl_op_definition
class Load2dOp(_FromL1Op):
    """Copies fractals from `l1` to `l0a` or `l0b` (`LoadData` with `LoadData2DParams`).

    ```mlir
    tiling.load_2d f16 %tile[%k * 512] to %b repeats 16 stride 2048 {transpose}
    ```

    Each repeat copies one fractal. `stride` separates their starts in `l1`, and `gap` their ends and starts in the
    destination. `transpose` turns each fractal of a 16-bit type.
    """

    name = "tiling.load_2d"

    repeats = clause_def(default=1)
    stride = clause_def(default=FRACTAL)
    gap = clause_def(default=0)
    transpose = opt_prop_def(UnitAttr)

    def footprints(self, values: Values) -> Sequence[Box]:
        (repeats,), (stride,), (gap,) = values["repeats"], values["stride"], values["gap"]
        return Box(FRACTAL, (repeats, stride)), Box(FRACTAL, (repeats, FRACTAL + gap))

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        most = soc.cube.limits
        yield Limit("the number of repeats", values["repeats"][0], most.repeats)
        yield in_units("the stride", values["stride"][0], most.field, FRACTAL)
        ignores_gap = not soc.cube.has_load_2d_gap and values["repeats"][0] > 1
        yield in_units("the gap", values["gap"][0], 0 if ignores_gap else most.field, FRACTAL)

    def verify_instruction(self) -> None:
        super().verify_instruction()
        if self.transpose:
            _require_width(self, 16)


@irdl_op_definition
class LoadTransposedOp(_FromL1Op):
    """Transposes squares from `l1` into `l0a` or `l0b` (`LoadDataWithTranspose`).

    ```mlir
    tiling.load_transposed i8 %tile to %b repeats 4 stride 2048 gap 512
    ```

    Each repeat turns one square: a fractal of 16 bits, two consecutive ones of 8 bits that are stacked, or two of 32
    bits that lie side by side. `stride` separates the squares in `l1`. In the destination, `gap` runs from the end of
    a square's first fractal to the next square, and `fractal_gap` from there to its second fractal.

    3002 and 2201 have it, and 3510 only into `l0b`.
    """

    name = "tiling.load_transposed"

    repeats = clause_def(default=1)
    stride = clause_def()
    gap = clause_def(default=0)
    fractal_gap = clause_def(default=0)

    @property
    def square_fractals(self) -> int:
        return 1 if self.element.bits == 16 else 2

    def footprints(self, values: Values) -> Sequence[Box]:
        (repeats,), fractals = values["repeats"], self.square_fractals
        return (
            Box(fractals * FRACTAL, (repeats, values["stride"][0])),
            Box(
                FRACTAL, (repeats, FRACTAL + values["gap"][0]), (fractals, FRACTAL + values["fractal_gap"][0])
            ),
        )

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        most = soc.cube.limits
        yield Limit("the number of repeats", values["repeats"][0], most.repeats)
        yield in_units("the stride", values["stride"][0], most.field, self.square_fractals * FRACTAL)
        yield in_units("the gap", values["gap"][0], most.field, FRACTAL)
        yield in_units("the fractal gap", values["fractal_gap"][0], most.field, FRACTAL)

    def unsupported(self, soc: Soc) -> str | None:
        if self.target in soc.cube.transposed_loads:
            return super().unsupported(soc)
        other = "tiling.load_2d_v2" if soc.cube.has_load_2d_v2 else "tiling.load_2d, on 16 bits,"
        return f"{soc.name} has no {self.name} into {self.target}; {other} can transpose"


@irdl_op_definition
class Load2dV2Op(_FromL1Op):
    """Copies a window of an Nz matrix from `l1` to `l0a` or `l0b` (`LoadData` with `LoadData2DParamsV2`).

    ```mlir
    tiling.load_2d_v2 f16 %tile[%k * 16384] to %a fractals [8, 4] strides [4096, 4096]
    ```

    `fractals` counts the window's rows and columns of fractals. `strides` separate the columns in the source and in
    the destination. With `transpose`, the destination gets the whole window's transpose in Nz. An 8-bit window then
    has an even number of rows of fractals, and a 32-bit one an even number of columns.

    Only 3510 has it.
    """

    name = "tiling.load_2d_v2"

    fractals = list_clause_def(2)
    strides = list_clause_def(2)
    transpose = opt_prop_def(UnitAttr)

    def footprints(self, values: Values) -> Sequence[Box]:
        (down, across), (source_stride, stride) = values["fractals"], values["strides"]
        source = Box(down * FRACTAL, (across, source_stride))
        if not self.transpose:
            return source, Box(down * FRACTAL, (across, stride))
        block = BLOCK // self.element.size
        return source, Box(across * block * BLOCK, (ceil_div(down * FRACTAL_ROWS, block), stride))

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        most, (down, across) = soc.cube.limits, values["fractals"]
        turned_bits = self.element.bits if self.transpose else None
        yield Limit("the number of rows of fractals", down, most.repeats, 2 if turned_bits == 8 else 1)
        yield Limit("the number of columns of fractals", across, most.repeats, 2 if turned_bits == 32 else 1)
        for side, stride in zip(("source", "destination"), values["strides"], strict=True):
            yield in_units(f"the {side} stride", stride, most.field, FRACTAL)

    def unsupported(self, soc: Soc) -> str | None:
        if not soc.cube.has_load_2d_v2:
            return f"{soc.name} has no {self.name}; use tiling.load_2d in a loop"
        return super().unsupported(soc)


class _Img2ColMatrix(NamedTuple):
    """The matrix that img2col reads an image as."""

    output_width: int
    rows: int
    columns: int


@irdl_op_definition
class Img2ColOp(_FromL1Op):
    """Loads a window of an image's img2col matrix from `l1` into `l0a` or `l0b` (`LoadData` with `LoadData3DParamsV2`).

    ```mlir
    tiling.img2col f16 %image to %a image [14, 14, 32] filter [3, 3] padding [1, 1, 1, 1] from [0, %k] shape [196, 48]
    ```

    `image` is `[height, width, channels]`, stored as one plane of blocks for each 32 bytes of channels. The matrix
    has a row for each output pixel, and a block of columns for each plane, filter row and filter column. `padding` is
    `[top, bottom, left, right]`, and taps there read the optional number after the source, or else zero.

    The window starts on a block, and covers whole fractals except at the matrix's edge, past which it is undefined.
    In `l0a` it is the left operand, or with `transpose` its transpose is. In `l0b` it is the right operand.

    With no `filter` it loads a window of any Nz tile. Every architecture but 1001 has it.
    """

    name = "tiling.img2col"

    image = list_clause_def(3)
    filter = list_clause_def(2, default=1)
    strides = list_clause_def(2, default=1)
    dilations = list_clause_def(2, default=1)
    padding = list_clause_def(4, default=0)
    start = list_clause_def(2, default=0, keyword="from")
    shape = list_clause_def(2)
    scalar = opt_prop_def(BitsAttr)
    transpose = opt_prop_def(UnitAttr)

    @property
    def rows_are_k(self) -> bool:
        return self.transpose is not None or self.target is Memory.L0B

    def padded_shape(self, values: Values) -> tuple[int, int]:
        """The window with all that completes its fractals in the destination."""
        (rows, columns), block = values["shape"], BLOCK // self.element.size
        if self.rows_are_k:
            side = max(block, FRACTAL_ROWS)
            return round_up(rows, side), round_up(columns, FRACTAL_ROWS)
        return round_up(rows, FRACTAL_ROWS), round_up(columns, block)

    def _matrix(self, values: Values) -> _Img2ColMatrix:
        *extents, channels = values["image"]
        outputs: list[int] = []
        for axis, extent in enumerate(extents):
            reach = values["dilations"][axis] * (values["filter"][axis] - 1) + 1
            room = extent + sum(values["padding"][2 * axis : 2 * axis + 2]) - reach
            outputs.append(max(room // max(values["strides"][axis], 1) + 1, 0))
        taps = values["filter"][0] * values["filter"][1]
        return _Img2ColMatrix(outputs[1], outputs[0] * outputs[1], channels * taps)

    def taps(self, values: Values) -> Array:
        """For each row and each block of columns of the padded window, the number of the image's block there."""
        (height, width, _), (filter_height, filter_width) = values["image"], values["filter"]
        matrix, block = self._matrix(values), BLOCK // self.element.size
        (first_row, first_column), (rows, columns) = values["from"], values["shape"]
        padded_rows, padded_columns = self.padded_shape(values)
        row = first_row + np.arange(padded_rows)[:, None]
        column = first_column // block + np.arange(ceil_div(padded_columns, block))
        plane, tap = np.divmod(column, filter_height * filter_width)
        pixel, within = np.divmod(row, max(matrix.output_width, 1)), np.divmod(tap, filter_width)
        y, x = (
            pixel[axis] * values["strides"][axis] + within[axis] * values["dilations"][axis] - before
            for axis, before in enumerate(values["padding"][::2])
        )
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        found = np.where(inside, (plane * height + y) * width + x, OUTSIDE_IMAGE)
        past_rows = row >= min(first_row + rows, matrix.rows)
        past_columns = column * block >= min(first_column + columns, matrix.columns)
        return np.where(past_rows | past_columns, OUTSIDE_WINDOW, found)

    def footprints(self, values: Values) -> Sequence[Footprint]:
        image, window = self.widest_footprints(values)
        if not window.size:
            return Box(0), window
        if window.size > _LARGEST_WINDOW:
            return image, window
        taps = self.taps(values)
        read = np.unique(taps[taps >= 0])
        return Scattered(BLOCK, read * BLOCK) if len(read) else Box(BLOCK), window

    def widest_footprints(self, values: Values) -> Sequence[Box]:
        (height, width, channels), (rows, columns) = values["image"], self.padded_shape(values)
        image = height * width * channels * self.element.size
        return Box(image), Box(rows * columns * self.element.size if image and all(values["filter"]) else 0)

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        most, block, matrix = soc.cube.limits, BLOCK // self.element.size, self._matrix(values)
        (height, width, channels), (row, column), (rows, columns) = (
            values[key] for key in ("image", "from", "shape")
        )
        yield Limit("the height", height, most.image_extent)
        yield Limit("the width", width, most.image_extent)
        yield Limit("the number of channels", channels, most.field, block)
        for what, keyword in (
            ("the filter", "filter"),
            ("a dilation", "dilations"),
            ("the padding", "padding"),
        ):
            yield from (Limit(what, value, most.filter_extent) for value in values[keyword])
        yield from (Limit("a stride", value, most.filter_stride) for value in values["strides"])
        yield Limit("the first row", row, most.image_extent)
        yield Limit("the number of columns before the window", column, most.field, block)
        any_rows = row + rows >= matrix.rows or self.element.bits == 32
        yield Limit("the number of rows", rows, most.field, 1 if any_rows else FRACTAL_ROWS)
        any_columns = column + columns > matrix.columns - block
        yield Limit("the number of columns", columns, most.field, 1 if any_columns else block)

    def unsupported(self, soc: Soc) -> str | None:
        if self.target is Memory.L0B:
            widths, form = soc.cube.img2col_l0b_bits, "into l0b"
        elif self.transpose:
            widths, form = soc.cube.img2col_transposed_bits, "that transposes"
        else:
            widths, form = soc.cube.img2col_bits, "into l0a"
        if self.element.bits not in widths:
            return f"{soc.name} has no img2col of {self.element} {form}"
        return super().unsupported(soc)

    def verify_instruction(self) -> None:
        super().verify_instruction()
        if self.transpose and self.target is Memory.L0B:
            raise VerifyException("in l0b the window's rows are always k, so there is no transpose")


@irdl_op_definition
class LoadBiasOp(_FromL1Op):
    """Widens a bias to `f32` on its way from `l1` to `bt` (`DataCopy` between two types).

    ```mlir
    tiling.load_bias f16 %row to %bias length 256
    ```

    `length` counts the source's bytes. A bias that is `f32` or `i32` already goes by `tiling.copy`.
    """

    name = "tiling.load_bias"

    length = clause_def()

    def footprints(self, values: Values) -> Sequence[Box]:
        return Box(values["length"][0]), Box(2 * values["length"][0])

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield in_units(
            "the length", values["length"][0], soc.cube.limits.field, soc.cube.table_units[Memory.BT]
        )

    def unsupported(self, soc: Soc) -> str | None:
        lacking = f"{soc.name} cannot widen a bias of {self.element}"
        return super().unsupported(soc) or (None if self.element.spelling in soc.cube.bias_types else lacking)

    def verify_instruction(self) -> None:
        self.require_buffers(Memory.L1, Memory.BT)
        if self.element not in (Element.F16, Element.BF16):
            raise VerifyException(f"{self.name} widens f16 or bf16; tiling.copy moves {self.element}")


@irdl_op_definition
class FillMatrixOp(Instruction):
    """Fills `l1`, on MTE2, or `l0a` or `l0b`, on MTE1, with one value (`Fill`, formerly `InitConstValue`).

    ```mlir
    tiling.fill_matrix f16 0.0 to %tile[320] repeats 4 length 192 gap 320
    ```

    Lengths and gaps are whole blocks in `l1` and whole fractals elsewhere. The oldest chips take only a `length` of
    one fractal, with no gap.

    3510 fills only `l1`.
    """

    name = "tiling.fill_matrix"

    ELEMENTS: ClassVar = ("element_type",)

    destination = place_def(-1)
    repeats = clause_def(default=1)
    length = clause_def()
    gap = clause_def(default=0)
    element_type = prop_def()
    scalar = prop_def(BitsAttr)

    def pipe(self, soc: Soc) -> Pipe:
        return Pipe.MTE2 if self.memories == [Memory.L1] else Pipe.MTE1

    def footprints(self, values: Values) -> Sequence[Box]:
        (repeats,), (length,), (gap,) = values["repeats"], values["length"], values["gap"]
        return [Box(length, (repeats, length + gap))]

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        most, unit = soc.cube.limits.fill, BLOCK if self.memories == [Memory.L1] else FRACTAL
        yield Limit("the number of repeats", values["repeats"][0], most)
        if soc.cube.has_strided_fill:
            yield in_units("the length", values["length"][0], most, unit)
            yield in_units("the gap", values["gap"][0], most, unit)
        else:
            yield in_units("the length", values["length"][0], 1, FRACTAL)
            yield Limit("the gap", values["gap"][0], 0)

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        """Assumed: it is as fast as a copy from `l1` to the same memory."""
        return on_chip_cost(soc, (Memory.L1, self.memories[0]), self.footprints(values)[0].size)

    def unsupported(self, soc: Soc) -> str | None:
        if self.memories[0] not in soc.cube.fill_memories:
            return f"{soc.name} cannot fill {self.memories[0]}; fill l1, and load from there"
        if self.element.spelling not in soc.cube.fill_types:
            return f"{soc.name} fills with {', '.join(soc.cube.fill_types)}, not {self.element}"
        return None

    def verify_instruction(self) -> None:
        if self.memories not in ([Memory.L1], [Memory.L0A], [Memory.L0B]):
            raise VerifyException(f"{self.name} fills one buffer in l1, l0a or l0b; tiling.fill fills ub")
        _require_width(self, 16, 32)


@irdl_op_definition
class PreloadL0cOp(Instruction):
    """Repeats each 16 elements of `ub` in all rows of a fractal of `l0c` (`BroadCastVecToMM`).

    ```mlir
    tiling.preload_l0c f32 %bias to %c bursts 4 fractals 1 gaps [0, 1024]
    ```

    It is how a chip without `bt` starts a sum from a bias. Each burst writes `fractals` consecutive fractals.

    Only 2002 has it.
    """

    name = "tiling.preload_l0c"

    ELEMENTS: ClassVar = ("element_type",)

    source = place_def(0)
    destination = place_def(-1)
    bursts = clause_def(default=1)
    fractals = clause_def()
    gaps = list_clause_def(2, default=0)
    element_type = prop_def()

    @property
    def _fractal_bytes(self) -> int:
        return FRACTAL_ROWS**2 * self.element.size

    def pipe(self, soc: Soc) -> Pipe:
        return Pipe.V

    def footprints(self, values: Values) -> Sequence[Box]:
        written = values["fractals"][0] * self._fractal_bytes
        sides = zip((written // FRACTAL_ROWS, written), values["gaps"], strict=True)
        return [Box(length, (values["bursts"][0], length + gap)) for length, gap in sides]

    def alignments(self, soc: Soc) -> Sequence[int]:
        return soc.alignment[Memory.UB], self._fractal_bytes

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        most = soc.cube.limits.repeats
        yield Limit("the number of bursts", values["bursts"][0], most)
        yield Limit("the number of fractals", values["fractals"][0], most)
        yield in_units("the source gap", values["gaps"][0], most, BLOCK)
        yield in_units("the destination gap", values["gaps"][1], most, self._fractal_bytes)

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        """Assumed: it is as fast as the copy the other way."""
        return on_chip_cost(soc, (Memory.L0C, Memory.UB), self.footprints(values)[1].size)

    def unsupported(self, soc: Soc) -> str | None:
        if soc.cube.has_l0c_preload:
            return missing_type(soc, self.element)
        remedy = "give tiling.mmad a bias in bt" if soc.capacity[Memory.BT] else "add the bias in ub"
        return f"{soc.name} cannot preload l0c; {remedy}"

    def verify_instruction(self) -> None:
        self.require_buffers(Memory.UB, Memory.L0C)
        if self.element not in (Element.F16, Element.F32, Element.I32):
            raise VerifyException(f"{self.name} takes f16, f32 or i32, not {self.element}")
