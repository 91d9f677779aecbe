"""Lowers a group on the cube that was placed by hand, op by op and on one core.

    %a1 = fusion.read %a ... l1                tiling.load_nz f16 %a to %a1 shape [32, 96] ...
    %a0 = ascend.move %a1 from [0, 32] ...     tiling.img2col f16 %a1[2048] to %a0 ...
    %c = ascend.matmul %a0, %b0                tiling.mmad f16 -> f32 %a0, %b0 to %c shape [32, 32, 48]
    fusion.write %c to %y                      tiling.fixpipe f32 -> f32 %c to %y shape [32, 48] ...

A value is a window of what a read or a product gave. It is loaded when a product first needs it, since only then is
it known which of its axes is k. A product that fits L0 as rows, but not as fractals, is computed in parts as it is
written.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ....dialects import fusion
from ....dialects.ascend import MatmulOp
from ....dialects.elements import Element
from ....dialects.interfaces import StridedInterface
from ....dialects.layout import Layout
from ....dialects.locations import error_at
from ....dialects.tensor import static, tensor_type
from ....dialects.tiling import HostBuilder, KernelBuilder
from ....hardware.cube import FRACTAL_ROWS
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, Memory, round_up
from ..launch_lowering import HostBuffers
from ..untiled import UntiledLowering
from .builder import (
    CubeBuilder,
    GmMatrix,
    L0Operand,
    NzTile,
    Sums,
    block_elements,
    can_transpose,
    operand_bytes,
    square_side,
    stores_any_row,
    sums_bytes,
)

_PART = 128
"""The m and n, and the bytes of k, of each part of a product that does not fit."""


class RowMatrix(NamedTuple):
    """A matrix whose rows are contiguous and do not overlap, counted in elements."""

    offset: int
    shape: tuple[int, int]
    pitch: int

    @staticmethod
    def covering(layout: Layout) -> RowMatrix | None:
        """The matrix that has the same elements as `layout`, if there is one."""
        offset, *strides = static((layout.offset, *layout.strides))
        axes = sorted(
            ((s, n) for s, n in zip(strides, static(layout.shape), strict=True) if n > 1), reverse=True
        )
        columns = axes.pop()[1] if axes and axes[-1][0] == 1 else 1
        rows, pitch = 1, axes[-1][0] if axes else columns
        for stride, extent in reversed(axes):
            if stride != rows * pitch:
                return None
            rows *= extent
        return RowMatrix(offset, (rows, columns), pitch) if pitch >= columns else None

    @property
    def layout(self) -> Layout:
        return Layout(self.shape, (self.pitch, 1), self.offset)

    def windows(self, layout: Layout) -> Iterator[Window]:
        """The ways in which a layout of rank 2 is a window of this matrix, or the transpose of one."""
        offset, *strides = static((layout.offset, *layout.strides))
        start = divmod(offset - self.offset, self.pitch)
        for is_transposed in (False, True):
            (rows, columns), (down, across) = (
                each[:: -1 if is_transposed else 1] for each in (static(layout.shape), strides)
            )
            is_inside = (
                start[0] >= 0 and start[0] + rows <= self.shape[0] and start[1] + columns <= self.shape[1]
            )
            if is_inside and (rows == 1 or down == self.pitch) and (columns == 1 or across == 1):
                yield Window(start, (rows, columns), is_transposed)


class Window(NamedTuple):
    start: tuple[int, int]
    extents: tuple[int, int]
    is_transposed: bool

    def rows_are_k(self, memory: Memory) -> bool:
        return self.is_transposed == (memory is Memory.L0A)


def operand_window(
    soc: Soc, element: Element, rows: RowMatrix, layout: Layout, memory: Memory
) -> Window | None:
    """`layout` as a window that the chip can load into L0 from a tile that holds `rows`, with zeros to pad k."""
    block, side, most = block_elements(element), square_side(element), soc.cube.limits
    if rows.shape[0] > most.nz_rows or rows.shape[1] > most.field:
        return None
    for window in rows.windows(layout):
        rows_are_k = window.rows_are_k(memory)
        (row, column), k_axis = window.start, 0 if rows_are_k else 1
        k_end = window.start[k_axis] + window.extents[k_axis]
        is_aligned = row % side == 0 and column % (side if rows_are_k else block) == 0
        is_padded = k_end % block == 0 or k_end == rows.shape[k_axis]
        if is_aligned and is_padded and (not rows_are_k or can_transpose(soc, element, memory)):
            return window
    return None


def sums_window(shape: tuple[int, ...], layout: Layout) -> Window | None:
    """`layout`, within a dense product of this shape, as a window that the chip can store."""
    rows = RowMatrix(0, (shape[0], shape[1]), shape[1])
    windows = rows.windows(layout) if len(layout.shape) == 2 else ()
    return next(
        (each for each in windows if not each.is_transposed and each.start[1] % FRACTAL_ROWS == 0), None
    )


class PlacedCubeLowering(UntiledLowering):
    @classmethod
    def handles(cls, group: fusion.GroupOp) -> bool:
        return group.unit is fusion.Unit.CUBE and not group.is_tiled

    def emit(self, host: HostBuilder, host_buffer: HostBuffers) -> Operation:
        builder, ops = self.kernel_builder(host, self._cores()), list(self.group.body.ops)
        products = sum(isinstance(op, MatmulOp) for op in ops)
        builder.describe(
            [f"{len(ops)} ops of the cube side, {products} of them products, as they were placed"]
        )
        emitter = _CubeEmitter(builder, host_buffer, ops)
        for op in ops:
            emitter.emit(op)
        return builder.launch


class _View(NamedTuple):
    """A value as a layout in the buffer that a read takes it from, or in the dense result of a product."""

    origin: fusion.ReadOp | MatmulOp
    layout: Layout


@dataclass
class _Operand:
    """A value in L0A or L0B."""

    value: SSAValue
    read: fusion.ReadOp
    window: Window
    rows_are_k: bool
    loaded: L0Operand | None = None

    @property
    def element(self) -> Element:
        return self.read.tensor.element


class _CubeEmitter:
    def __init__(self, builder: KernelBuilder, host_buffer: HostBuffers, ops: list[Operation]) -> None:
        self._builder = builder
        self._cube = CubeBuilder(builder)
        self._host_buffer = host_buffer
        self._soc = builder.soc
        self._views: dict[SSAValue, _View] = {}
        self._tiles: dict[tuple[fusion.ReadOp, bool], NzTile] = {}
        """By whether their rows are k."""
        self._operands: dict[SSAValue, _Operand] = {}
        self._tables: dict[_View, SSAValue] = {}
        self._sums: dict[MatmulOp, Sums] = {}
        self._positions = {op: position for position, op in enumerate(ops)}

    def emit(self, op: Operation) -> None:
        self._builder.location = op.location
        if op.results and not any(tensor_type(result).count for result in op.results):
            return
        if isinstance(op, MatmulOp):
            self._views[op.result] = _View(op, Layout.dense(op.result.type.shape))
            self._matmul(op)
        elif isinstance(op, fusion.ReadOp) and op.tensor.memory is Memory.L1:
            self._views[op.result] = _View(op, Layout(op.tensor.shape, op.access.strides, op.access.offset))
        elif isinstance(op, fusion.WriteOp) and op.tensor.memory is Memory.L0C:
            self._write(op)
        elif isinstance(op, StridedInterface):
            self._restride(op)
        else:
            memory = tensor_type((*op.results, *op.operands)[0]).memory
            raise error_at(op, f"{op.name} in {memory} is not modelled on the cube; do it in gm or ub")
        for result in op.results:
            if not result.uses and tensor_type(result).count:
                self._load_unused(op, result)

    def _restride(self, op: StridedInterface) -> None:
        origin, layout = self._views[op.operands[0]]
        source, target = (tensor_type(value).memory for value in (op.operands[0], op.results[0]))
        if source is not target and (source is not Memory.L1 or target is Memory.UB):
            raise error_at(op, f"a group on the cube does not move from {source} to {target}; go through gm")
        if (layouts := op.restride(layout, [tensor_type(result).shape for result in op.results])) is None:
            raise error_at(op, f"{op.name} would have to move data within {source}; do it in gm or ub")
        self._views |= {result: _View(origin, each) for result, each in zip(op.results, layouts, strict=True)}

    def _load_unused(self, op: Operation, value: SSAValue) -> None:
        """What nothing reads still takes its memory and its time."""
        memory, origin = tensor_type(value).memory, self._views[value].origin
        if memory in (Memory.BT, Memory.FIX):
            self._table(op, value)
        elif memory in (Memory.L0A, Memory.L0B):
            operand, (rows, columns) = self._operand(op, value), tensor_type(value).static_shape
            outer, k = (rows, columns) if memory is Memory.L0A else (columns, rows)
            room, size = self._soc.usable(memory), operand.element.size
            if (
                rows * round_up(columns * size)
                <= room
                < operand_bytes(operand.element, outer, k, operand.rows_are_k)
            ):
                self._load_part(operand, range(min(outer, _PART)), range(min(k, _PART // size)))
            else:
                self._whole_operand(operand)
        elif isinstance(origin, fusion.ReadOp):
            matrix = self._matrix(origin, self._rows(origin))
            (rows, columns), element = matrix.shape, matrix.element
            buffer = self._builder.alloc(
                Memory.L1, rows * round_up(columns * element.size), _name(origin.result)
            )
            self._cube.load(matrix, (0, 0), matrix.shape, NzTile(buffer, element, rows), rows_are_k=False)

    def _rows(self, read: fusion.ReadOp) -> RowMatrix:
        if rows := RowMatrix.covering(self._views[read.result].layout):
            return rows
        raise error_at(read, "the cube side reads a matrix with contiguous rows; rearrange this in gm")

    def _matrix(self, op: fusion.AccessOp, rows: RowMatrix) -> GmMatrix:
        element, (height, width) = op.tensor.element, rows.shape
        if element.bits < 8:
            raise error_at(op, f"{element} is not modelled on the cube side")
        moved = Element.I32 if element.bits > 32 else element
        shape = height, width * element.size // moved.size
        return GmMatrix(
            self._host_buffer(op.buffer), rows.offset * element.size, moved, shape, rows.pitch * element.size
        )

    def _tile(self, read: fusion.ReadOp, rows_are_k: bool) -> NzTile:
        matrix = self._matrix(read, self._rows(read))
        key = read, rows_are_k and matrix.shape[0] % block_elements(matrix.element) != 0
        if key not in self._tiles:
            self._builder.location = read.location
            self._tiles[key] = self._cube.alloc_tile(matrix.element, matrix.shape, _name(read.result))
            self._cube.load(matrix, (0, 0), matrix.shape, self._tiles[key], rows_are_k)
        return self._tiles[key]

    def _table(self, op: Operation, value: SSAValue) -> SSAValue:
        """A value in `bt` or `fix`, whose rows may all be the same."""
        view, tensor = self._views[value], tensor_type(value)
        if view not in self._tables:
            read = view.origin
            *outer, last = list(zip(view.layout.shape, view.layout.strides, strict=True)) or [(1, 1)]
            if (
                not isinstance(read, fusion.ReadOp)
                or any(n != 1 and s != 0 for n, s in outer)
                or 1 not in last
            ):
                raise error_at(op, f"a value in {tensor.memory} is one contiguous row; rearrange it in gm")
            offset, count = static((view.layout.offset, last[0]))
            matrix = self._matrix(read, RowMatrix(offset, (1, count), count))
            if matrix.element.bits == 16:  # its bits are moved, not widened
                matrix = matrix._replace(element=Element.I16)
            # There is room for the columns that pad a product.
            unit = max(self._soc.cube.table_units[tensor.memory], 2 * FRACTAL_ROWS * Element.F32.size)
            size = round_up(count * tensor.element.size, unit)
            staging = self._builder.alloc(Memory.L1, size, _name(read.result))
            self._tables[view] = self._builder.alloc(tensor.memory, size, _name(value))
            self._cube.load_table(matrix, 0, matrix.shape[1], staging, self._tables[view])
        return self._tables[view]

    def _operand(self, op: Operation, value: SSAValue) -> _Operand:
        if value not in self._operands:
            (read, layout), tensor = self._views[value], tensor_type(value)
            assert isinstance(read, fusion.ReadOp)
            window = tensor.rank == 2 and operand_window(
                self._soc, tensor.element, self._rows(read), layout, tensor.memory
            )
            if not window:
                raise error_at(
                    op,
                    f"{self._soc.name} cannot load this operand into {tensor.memory} from the fractals of its "
                    "fusion.read; give it a read of its own, with k contiguous",
                )
            self._operands[value] = _Operand(value, read, window, window.rows_are_k(tensor.memory))
        return self._operands[value]

    def _whole_operand(self, operand: _Operand) -> L0Operand:
        if operand.loaded is None:
            outer, k = operand.window.extents[:: -1 if operand.rows_are_k else 1]
            operand.loaded = self._load_part(operand, range(outer), range(k))
        return operand.loaded

    def _load_part(self, operand: _Operand, outer: range, k: range) -> L0Operand:
        tile, (row, column) = self._tile(operand.read, operand.rows_are_k), operand.window.start
        outer = range(outer.start, round_up(outer.stop, square_side(operand.element)))
        rows, columns = (k, outer) if operand.rows_are_k else (outer, k)
        size = operand_bytes(operand.element, len(outer), len(k), operand.rows_are_k)
        if isinstance(move := operand.value.owner, Operation):
            self._builder.location = move.location
        buffer = self._builder.alloc(tensor_type(operand.value).memory, size, _name(operand.value))
        start, extents = (row + rows.start, column + columns.start), (len(rows), len(columns))
        return self._cube.load_operand(tile, start, extents, buffer, operand.rows_are_k)

    def _matmul(self, op: MatmulOp) -> None:
        """A product is added to its accumulator in place. If that is still needed, it is summed again instead."""
        (m, n), chain = op.result.type.static_shape, self._chain(op)
        extents = m, tensor_type(op.lhs).static_shape[1], n
        if max(extents) > (most := self._soc.limits.matmul_extent):
            raise error_at(op, f"a product's extents go up to {most}, not {list(extents)}")
        if not all(map(self._is_one_tile, chain)):
            return
        if len(chain) > 1 and self._is_last_use(chain[-2].result, op):
            self._sums[op] = self._sums[chain[-2]]
            if _depth(op):
                lhs, rhs = (self._whole_operand(self._operand(op, value)) for value in (op.lhs, op.rhs))
                self._builder.location = op.location
                self._cube.multiply(lhs, rhs, self._sums[op].buffer, accumulate=1)
        else:
            self._sums[op] = self._sum(op, range(m), range(n), None)

    def _is_last_use(self, value: SSAValue, op: Operation) -> bool:
        users = [use.operation for use in value.uses]
        return all(
            self._positions[user] <= self._positions[op] and not isinstance(user, StridedInterface)
            for user in users
        )

    def _chain(self, op: MatmulOp) -> list[MatmulOp]:
        """The products whose sum is the result of `op`, in order."""
        chain = [op]
        while (acc := chain[-1].acc) and tensor_type(acc).memory is Memory.L0C:
            if not isinstance(acc.owner, MatmulOp):
                raise error_at(op, "the accumulator must be the whole result of another ascend.matmul")
            chain.append(acc.owner)
        return chain[::-1]

    def _is_one_tile(self, op: MatmulOp) -> bool:
        """False if it fits L0 only without the padding of its fractals. What fits neither way is an error later."""
        (m, n), k, size = op.result.type.static_shape, _depth(op), tensor_type(op.lhs).element.size
        as_rows = (
            m * round_up(k * size),
            k * round_up(n * size),
            m * round_up(n * op.result.type.element.size),
        )
        room = [self._soc.usable(memory) for memory in (Memory.L0A, Memory.L0B, Memory.L0C)]
        if not all(map(int.__le__, as_rows, room)):
            return True
        element = tensor_type(op.lhs).element
        rows_are_k = [bool(k) and self._operand(op, value).rows_are_k for value in (op.lhs, op.rhs)]
        operands = [
            operand_bytes(element, outer, k or 1, each)
            for outer, each in zip(_padded_shape(op), rows_are_k, strict=True)
        ]
        return all(map(int.__le__, (*operands, sums_bytes(*_padded_shape(op))), room))

    def _sum(self, op: MatmulOp, rows: range, columns: range, k_step: int | None) -> Sums:
        """These rows and columns of the result, in a new buffer. With `k_step`, operands are loaded in parts."""
        chain, (m, n) = self._chain(op), _padded_shape(op)
        m, n = (m, n) if k_step is None else (min(m - rows.start, _PART), min(n - columns.start, _PART))
        buffer = self._builder.alloc(Memory.L0C, sums_bytes(m, n), _name(op.result))
        acc, terms = chain[0].acc, list(filter(_depth, chain))
        bias = acc and (self._table(op, acc), columns.start * op.result.type.element.size)
        parts = [
            (each, range(first, min(first + (k_step or _depth(each)), _depth(each))))
            for each in terms
            for first in range(0, _depth(each), k_step or _depth(each))
        ]
        for number, (each, k) in enumerate(parts):
            lhs, rhs = (
                self._whole_operand(operand) if k_step is None else self._load_part(operand, outer, k)
                for operand, outer in (
                    (self._operand(each, each.lhs), rows),
                    (self._operand(each, each.rhs), columns),
                )
            )
            self._builder.location = each.location
            self._cube.multiply(lhs, rhs, buffer, accumulate=int(number > 0), bias=None if number else bias)
        if not parts:
            element = tensor_type(op.lhs).element
            lhs, rhs = self._zeros(element, m, Memory.L0A), self._zeros(element, n, Memory.L0B)
            self._cube.multiply(lhs, rhs, buffer, bias=bias)
        return Sums(buffer, op.result.type.element, m)

    def _zeros(self, element: Element, outer: int, memory: Memory) -> L0Operand:
        """An operand with one block of k. An `Mmad` with none would leave L0C as it is."""
        shape = outer, block_elements(element)
        tile = self._cube.alloc_tile(element, shape, "zeros")
        self._cube.clear(tile, shape[1])
        buffer = self._builder.alloc(memory, outer * BLOCK, "zeros")
        return self._cube.load_operand(tile, (0, 0), shape, buffer, rows_are_k=False)

    def _write(self, op: fusion.WriteOp) -> None:
        origin, layout = self._views[op.value]
        assert isinstance(origin, MatmulOp)
        shape, (offset, strides) = origin.result.type.static_shape, op.access
        if (window := sums_window(shape, layout)) is None:
            raise error_at(
                op, "the cube side writes a window of a product that starts on a multiple of 16 columns"
            )
        (rows, columns), block = window.extents, block_elements(op.tensor.element)
        pitch = strides[0] if rows > 1 else round_up(columns, block)
        if (columns > 1 and strides[1] != 1) or pitch < columns:
            raise error_at(op, "the cube side writes contiguous rows; rearrange them in gm")
        if not stores_any_row(self._soc) and pitch % block:
            raise error_at(
                op, f"{self._soc.name} writes whole blocks, so these rows must be a multiple of {block} apart"
            )
        destination = self._matrix(op, RowMatrix(offset, window.extents, pitch))
        if origin in self._sums:
            self._cube.store(self._sums[origin], window.start, window.extents, destination, (0, 0), rows)
            return
        wanted = [
            range(first, first + count) for first, count in zip(window.start, window.extents, strict=True)
        ]
        for corner in product(*(range(each.start // _PART * _PART, each.stop, _PART) for each in wanted)):
            down, across = (
                range(first, min(first + _PART, end)) for first, end in zip(corner, shape, strict=True)
            )
            sums = self._sum(origin, down, across, _PART // tensor_type(origin.lhs).element.size)
            row, column = max(down.start, wanted[0].start), max(across.start, wanted[1].start)
            extents = min(down.stop, wanted[0].stop) - row, min(across.stop, wanted[1].stop) - column
            start = (row - down.start, column - across.start)
            at = (row - wanted[0].start, column - wanted[1].start)
            self._builder.location = op.location
            self._cube.store(sums, start, extents, destination, at, extents[0])


def _padded_shape(op: MatmulOp) -> tuple[int, int]:
    """m and n in whole squares, so that all products of a sum lay it out alike, however their operands are stored."""
    (m, n), side = op.result.type.static_shape, square_side(tensor_type(op.lhs).element)
    return round_up(m, side), round_up(n, side)


def _depth(op: MatmulOp) -> int:
    return tensor_type(op.lhs).static_shape[1]


def _name(value: SSAValue) -> str:
    return value.name_hint or str(tensor_type(value).memory)
