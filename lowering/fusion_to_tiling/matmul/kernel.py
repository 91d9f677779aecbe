"""Writes the kernel of a product: a loop over this core's tiles, with loops along k for L1 and for L0 in it.

    for each tile of this core:
      for each load along k:        gm -> L1, both operands
        for each step of the load:  L1 -> L0A and L0B, then Mmad into L0C
      L0C -> gm, for each write and for the vector cores
      the vector cores' work on the tile

The cores take the tiles in turn, so those that run at one time are neighbours and share their operands in L2.
An operand that is the same for every tile is loaded before the loop.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from math import gcd, prod
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ....dialects.fusion import GroupOp
from ....dialects.sizes import spell
from ....dialects.tiling import HostBuilder, Index, KernelBuilder
from ....dialects.tiling.attributes import LaunchKind
from ....dialects.tiling.cube import UNIT_FLAG_FLIP, UNIT_FLAG_KEEP
from ....hardware.cube import FRACTAL_ROWS
from ....hardware.units import Memory, ceil_div, round_up
from ..cube.builder import CubeBuilder, GmMatrix, NzTile, Sums, operand_bytes, outer_unit, sums_bytes
from ..cube.operands import Operand, OperandWindow, offset_at
from ..launch_lowering import HostBuffers, LaunchLowering
from .epilogue import SplitEpilogue, TileEpilogue
from .product import Product
from .schedule import ProductSearch, bias_bytes


class ProductLowering(LaunchLowering):
    @classmethod
    def handles(cls, group: GroupOp) -> bool:
        return group.is_product

    def select_schedule(self, cores: int | None) -> dict[GroupOp, str]:
        search = ProductSearch(Product.of(self.group, self.soc), self.soc, cores)
        self.group.schedule = search.schedule
        return {self.group: search.reason}

    def emit(self, host: HostBuilder, host_buffer: HostBuffers) -> Operation:
        search = ProductSearch(Product.of(self.group, self.soc), self.soc)
        if not self.soc.cores.are_split:
            kind = LaunchKind.MIXED_1_1 if search.best.split > 1 else None
        elif search.epilogue:
            kind = LaunchKind.mixed_on(self.soc)
        else:
            kind = LaunchKind.CUBE
        builder = self.kernel_builder(host, search.best.cores, kind)
        _ProductEmitter(search, builder, host_buffer).emit()
        return builder.launch


class _Side(NamedTuple):
    """An operand with its buffers."""

    operand: Operand
    depth: int
    """The k of one load."""
    l1: NzTile
    l0: SSAValue
    is_kept: bool
    """Whether it is loaded once for all tiles."""


class _Tile(NamedTuple):
    """One core's turn: a tile of the product, and which part of k it sums."""

    batch: Sequence[Index]
    starts: tuple[Index, Index]
    extents: tuple[Index, Index]
    part: Index


class _Span(NamedTuple):
    """A range of k."""

    start: Index
    length: Index
    most: int
    """The longest that it can be."""
    unit: int
    """A number that divides every length."""
    number: Index
    """Counts this core's spans of the same depth, to choose among the copies of a buffer."""
    is_later: Index = 0
    """1 unless it starts the sum."""
    goes_on: Index = 0
    """1 unless it ends the sum. Both are clamped at each depth, so that an estimate sees alike iterations as such."""


class _ProductEmitter:
    def __init__(self, search: ProductSearch, builder: KernelBuilder, host_buffer: HostBuffers) -> None:
        self._search, self._builder, self._host_buffer = search, builder, host_buffer
        self._product, self._tiling, self._epilogue = search.product, search.best, search.epilogue
        self._cube, self._soc = CubeBuilder(builder), builder.soc
        product, best = search.product, search.best
        keeps_lhs, keeps_rhs = search.timing.kept_sides(best)
        self._sides = (
            self._side(product.lhs, best.m, best.lhs_depth, Memory.L0A, "lhs", keeps_lhs),
            self._side(product.rhs, best.n, best.k, Memory.L0B, "rhs", keeps_rhs),
        )
        m, n = (
            round_up(extent, outer_unit(each.element, each.rows_are_k))
            for extent, each in ((best.m, product.lhs), (best.n, product.rhs))
        )
        self._l0c = builder.alloc(Memory.L0C, sums_bytes(m, n), "sums", best.sum_buffers)
        self._bias: list[SSAValue] = []
        if product.bias and best.split == 1:
            size = bias_bytes(self._soc, n)
            self._bias = [builder.alloc(Memory.L1, size, "bias_l1"), builder.alloc(Memory.BT, size, "bias")]
        # The state of the current tile:
        self._tile: _Tile
        self._sums: SSAValue

    def _side(
        self, operand: Operand, outer: int, depth: int, memory: Memory, name: str, is_kept: bool
    ) -> _Side:
        best = self._tiling
        l1 = operand.allocate(self._cube, outer, depth, f"{name}_l1", 1 if is_kept else best.buffers)
        size = operand_bytes(operand.element, outer, best.step, operand.rows_are_k)
        return _Side(operand, depth, l1, self._builder.alloc(memory, size, name, best.inner_buffers), is_kept)

    def emit(self) -> None:
        builder, epilogue, vector_tile = self._builder, self._epilogue, self._search.vector_tile or (1, 1)
        vector_rows = self._product.as_written(vector_tile)[-2]
        builder.describe(self._plan())
        if isinstance(epilogue, TileEpilogue):
            epilogue.prepare(builder, self._host_buffer, vector_rows)
        elif epilogue:
            epilogue.prepare(builder)
        work = prod(self._product.batch) * prod(self._search.tile_counts) * self._tiling.split
        self._load_kept()
        with ExitStack() as regions:
            number: Index = 0
            if work % builder.cores:
                count = builder.ceil_quotient(work - builder.core, builder.cores, "tiles")
                number = regions.enter_context(builder.loop(0, count, "tile"))
            elif work > builder.cores:
                number = regions.enter_context(builder.loop(0, work // builder.cores, "tile"))
            builder.location = self._product.group.location
            self._tile = tile = self._locate(number * builder.cores + builder.core if work > 1 else 0)
            with self._on_cube():
                self._store(self._multiply(number), number)
            if isinstance(epilogue, TileEpilogue):
                rows, _ = self._product.as_written(tile.extents)
                epilogue.emit(builder, (*tile.batch, *tile.starts), rows, number, vector_rows)
        if isinstance(epilogue, SplitEpilogue):
            builder.sync_all()
            epilogue.emit(builder, self._host_buffer)

    def _on_cube(self) -> AbstractContextManager[object]:
        return self._builder.on_cube() if self._epilogue and self._soc.cores.are_split else nullcontext()

    def _load_kept(self) -> None:
        product = self._product
        for side, outer in zip(self._sides, product.mnk, strict=False):
            if side.is_kept:
                self._builder.location = product.group.location
                window = OperandWindow([0] * len(product.batch), 0, outer, 0, side.depth)
                with self._on_cube():
                    side.operand.load(self._cube, self._host_buffer, window, side.l1)

    def _plan(self) -> Iterator[str]:
        product, best = self._product, self._tiling
        tiles = prod(product.batch) * prod(self._search.tile_counts)
        yield (
            f"a product of {spell(product.group.extents)} in {tiles} tile{'s' * (tiles > 1)} of "
            f"{spell((best.m, best.n))}, {best.k} of k a load and {best.step} a step"
        )
        for side, name in zip(self._sides, ("left", "right"), strict=True):
            if side.is_kept:
                yield f"the {name} operand stays in L1"
        if best.split > 1:
            yield f"k in {best.split} parts, which the vector cores add up in order"
        elif self._search.vector_tile:
            yield f"the vector cores take {spell(self._search.vector_tile[-2:])} of each tile at a time"

    def _locate(self, number: Index) -> _Tile:
        """Each matrix is cut into bands of rows of tiles, and each band is walked column by column."""
        builder, best, (rows, columns) = self._builder, self._tiling, self._search.tile_counts
        *batch, number, part = builder.digits(number, (*self._product.batch, rows * columns, best.split))
        band = min(self._search.band, rows)
        which, number = builder.digits(number, (ceil_div(rows, band), band * columns))
        if rows % band:
            height = builder.maximum(builder.minimum(rows - which * band, band), 1, "height")
            column = builder.quotient(number, height)
            row = builder.remainder(number, height)
        else:
            column, row = builder.digits(number, (columns, band))
        starts = (which * band + row) * best.m, column * best.n
        m, n, _ = self._product.mnk
        extents = self._extent(m, starts[0], best.m, "rows"), self._extent(n, starts[1], best.n, "columns")
        return _Tile(batch, starts, extents, part)

    def _extent(self, total: int, start: Index, size: int, name: str) -> Index:
        """The lower bound changes no value. It tells the synchronisation how small a product can be."""
        if total % size == 0:
            return size
        return self._builder.maximum(self._builder.minimum(total - start, size), total % size, name)

    def _multiply(self, number: Index) -> Sums:
        builder, best, k = self._builder, self._tiling, self._product.mnk[2]
        depths = sorted({best.k, best.lhs_depth, best.step}, reverse=True)
        self._sums, whole = builder.slot(self._l0c, number), _Span(0, k, k, k, number)
        if best.split > 1:
            loads, part = ceil_div(k, depths[0]), self._tile.part
            start, stop = (
                builder.quotient(each * loads, best.split) * depths[0] for each in (part, part + 1)
            )
            length = (builder.minimum(stop, k) if k % depths[0] else stop) - start
            whole = _Span(start, length, ceil_div(loads, best.split) * depths[0], gcd(k, depths[0]), number)
        if self._bias:
            self._load_bias()
        return self._walk(whole, depths, {})

    def _load_bias(self) -> None:
        read, tile = self._product.bias, self._tile
        assert read
        element, n = read.tensor.element, self._product.mnk[1]
        offset = offset_at(read.access, tile.batch) * element.size
        row = GmMatrix(self._host_buffer(read.buffer), offset, element, (1, n), n * element.size)
        self._cube.load_table(row, tile.starts[1], tile.extents[1], *self._bias)

    def _walk(
        self, span: _Span, depths: Sequence[int], loaded: Mapping[int, tuple[NzTile, OperandWindow]]
    ) -> Sums:
        """Cuts the span at the first of `depths`, and loads the operands of that depth. `loaded` has the others."""
        builder, (depth, *shallower), loaded = self._builder, depths, dict(loaded)
        with ExitStack() as loop:
            if span.most > depth:
                count = builder.ceil_quotient(span.length, depth)
                index = loop.enter_context(builder.loop(0, count, "load" if shallower else "step"))
                is_even = span.unit % depth == 0
                length = depth if is_even else builder.minimum(span.length - index * depth, depth, "depth")
                number = span.number * ceil_div(span.most, depth) + index
                is_later = builder.minimum(span.is_later + index, 1, "is_later")
                has_flag = self._tiling.unit_flag
                goes_on = builder.minimum(span.goes_on + count - 1 - index, 1, "goes_on") if has_flag else 0
                start, unit = span.start + index * depth, gcd(span.unit, depth)
                span = _Span(start, length, depth, unit, number, is_later, goes_on)
            for at, side in enumerate(self._sides):
                if side.depth == depth:
                    tile = side.l1._replace(buffer=builder.slot(side.l1.buffer, span.number))
                    loaded[at] = tile, self._window(at, span)
                    if not side.is_kept:
                        side.operand.load(self._cube, self._host_buffer, loaded[at][1], tile)
            return self._walk(span, shallower, loaded) if shallower else self._step(span, loaded)

    def _window(self, side: int, span: _Span) -> OperandWindow:
        tile = self._tile
        return OperandWindow(tile.batch, tile.starts[side], tile.extents[side], span.start, span.length)

    def _step(self, span: _Span, loaded: Mapping[int, tuple[NzTile, OperandWindow]]) -> Sums:
        builder = self._builder
        lhs, rhs = (
            side.operand.to_l0(
                self._cube, *loaded[at], self._window(at, span), builder.slot(side.l0, span.number)
            )
            for at, side in enumerate(self._sides)
        )
        unit_flag = UNIT_FLAG_FLIP - span.goes_on if self._tiling.unit_flag else 0
        bias = (self._bias[-1], 0) if self._bias else None
        return self._cube.multiply(lhs, rhs, self._sums, span.is_later, bias, unit_flag)

    def _store(self, sums: Sums, turn: Index) -> None:
        destinations, tile = list(self._destinations(turn)), self._tile
        for count, (matrix, corner, relu) in enumerate(destinations, 1):
            unit_flag = UNIT_FLAG_FLIP if count == len(destinations) else UNIT_FLAG_KEEP
            rows, columns = tile.extents
            if isinstance(self._epilogue, TileEpilogue) and count <= len(self._product.loads):
                # A slot has room for whole fractals, and short rows that split a block are slow to store.
                columns = self._builder.round_up(columns, FRACTAL_ROWS)
            self._cube.store(
                sums,
                (0, 0),
                (rows, columns),
                matrix,
                corner,
                self._tiling.m,
                relu,
                unit_flag * self._tiling.unit_flag,
            )

    def _destinations(self, turn: Index) -> Iterator[tuple[GmMatrix, tuple[Index, Index], bool]]:
        """Each with the tile's corner there, and whether a relu comes first."""
        product, epilogue, tile, (m, n, _) = self._product, self._epilogue, self._tile, self._product.mnk
        if isinstance(epilogue, SplitEpilogue):
            yield epilogue.partial(tile.part, tile.batch), tile.starts, False
            return
        for load in product.loads:
            assert epilogue
            yield (
                epilogue.slot(load, self._builder, turn),
                (0, 0),
                product.conversion(load.input, self._soc).relu,
            )
        for write in product.stores:
            element, relu = product.conversion(write.value, self._soc)
            pitch = write.access.strides[-2] * element.size if m > 1 else round_up(n * element.size)
            offset = offset_at(write.access, tile.batch) * element.size
            yield GmMatrix(self._host_buffer(write.buffer), offset, element, (m, n), pitch), tile.starts, relu
