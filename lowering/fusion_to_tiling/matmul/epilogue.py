"""The vector cores' part of a product, planned as an ordinary vector group that reads the sums from workspace.

If k is whole, the cube core hands over each tile in a ring of two slots, and its vector cores share the tile's rows.
If k is split, all partial sums are stored first. After a barrier, the vector cores add them up in order, and do all
that the cube would otherwise have done to the sums.

Where the results are written transposed, the vector group has n before m, so its rows are the product's columns.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from math import prod

from xdsl.ir import Operation, SSAValue

from ....dialects import fusion
from ....dialects.ascend import AddOp, CastOp, LoadOp
from ....dialects.elements import Element
from ....dialects.fusion import Access, Extents, GroupOp, ReadOp, Schedule, in_ub
from ....dialects.fusion.products import conversions
from ....dialects.locations import located
from ....dialects.tensor import TensorType, tensor_type
from ....dialects.tiling import Index, KernelBuilder
from ....dialects.tiling.builder import GmRing
from ....hardware.cube import FRACTAL_ROWS
from ....hardware.soc import Soc
from ....hardware.units import round_up
from ....transforms.fusion.legalize.pattern import legalize
from ..cube.builder import GmMatrix
from ..cube.operands import offset_at
from ..launch_lowering import HostBuffers, vector_cores_each
from ..vector.emit import LoopEmitter, allocate, emit_tiles
from ..vector.launch import ScheduleSearch
from ..vector.program import TileProgram
from ..vector.tile import NeedsPeeling, Tile, TiledGroup
from ..vector.tiler import tiler_for
from .product import Product


class _VectorPart:
    """A vector group outside the function. It names stand-ins for the function's buffers, to add no uses to them."""

    def __init__(self, product: Product, soc: Soc) -> None:
        self.product, self.soc, self.shape = product, soc, product.group.extents[:-1]
        self._extents = product.as_written(self.shape)
        self._ops: list[Operation] = []
        self._values: dict[SSAValue, SSAValue] = {}
        self._originals: dict[SSAValue, SSAValue] = {}
        self._workspaces: dict[SSAValue, SSAValue] = {}

    def _add(self, op: Operation) -> SSAValue:
        self._ops.append(located(op, self.product.group))
        return op.results[0]

    def _as_written(self, access: Access) -> Access:
        return Access(access.offset, self.product.as_written(access.strides))

    def _read_sums(self, buffer: SSAValue, access: Access) -> SSAValue:
        value = self._add(
            ReadOp.of(buffer, self._as_written(access), in_ub(self._extents, tensor_type(buffer).element))
        )
        value.name_hint = "product"
        return value

    def _clone(self, op: Operation) -> None:
        """Into `ub`."""
        if isinstance(op, fusion.AccessOp) and op.buffer not in self._values:
            self._values[op.buffer] = fusion.BufferOp(tensor_type(op.buffer)).result
            self._originals[self._values[op.buffer]] = op.buffer
        types = (in_ub(self._extents, tensor_type(result).element) for result in op.results)
        self._ops.append(new := fusion.retyped(op, [self._values[value] for value in op.operands], *types))
        if isinstance(new, fusion.AccessOp):
            new.remap(self._as_written)
        self._values.update(zip(op.results, new.results, strict=True))

    def _group(self) -> GroupOp:
        rank = len(self.shape)
        group = located(
            GroupOp.of(self._ops, self._extents, fusion.iterators_for(rank, rank)), self.product.group
        )
        legalize(group, self.soc)
        return group

    def _host_buffers(self, host_buffer: HostBuffers) -> HostBuffers:
        return lambda value: self._workspaces.get(value) or host_buffer(self._originals[value])


class TileEpilogue(_VectorPart):
    """For a product in tiles of `rows` by `columns`."""

    def __init__(self, product: Product, soc: Soc, rows: int, columns: int) -> None:
        super().__init__(product, soc)
        self.rows, self.columns, self._pitch = rows, columns, round_up(columns, 2 * FRACTAL_ROWS)
        # The group reads the product as if all its rows were as far apart as a slot's. `emit` shifts each read.
        self._access = Access.dense((*self.shape[:-1], self._pitch))
        self._rings: dict[LoadOp, SSAValue] = {}
        self._in_gm: dict[SSAValue, GmRing] = {}
        for op in product.epilogue:
            if isinstance(op, LoadOp):
                slot = TensorType((rows, self._pitch), op.result.type.element)
                self._rings[op] = fusion.BufferOp(slot).result
                self._values[op.result] = self._read_sums(self._rings[op], self._access)
            else:
                self._clone(op)
        self._tiled = TiledGroup(self._group())
        self._programs: dict[int, list[TileProgram]] = {}
        self._emitters: list[tuple[Tile, LoopEmitter]] = []

    def programs(self, rows: int) -> list[TileProgram]:
        """For so many rows at a time. They are several if a short last tile needs code of its own."""
        if rows not in self._programs:
            shape = (
                *(1,) * len(self.product.batch),
                rows,
                self.product.as_written((self.rows, self.columns))[1],
            )
            self._programs[rows] = list(self._planned(Tile.over(self._tiled, shape)))
        return self._programs[rows]

    def _planned(self, tile: Tile) -> Iterator[TileProgram]:
        try:
            program = TileProgram.of(self._tiled, tile, self.soc, None)
        except NeedsPeeling as problem:
            total = tile.covered[problem.axis]
            whole = total - total % tile.shape[problem.axis]
            yield from self._planned(tile.peeled(problem.axis, 0, whole))
            yield from self._planned(tile.peeled(problem.axis, whole, total))
        else:
            yield program

    def ub_bytes(self, rows: int) -> int:
        return sum(program.ub_bytes for program in self.programs(rows))

    def prepare(self, builder: KernelBuilder, host_buffer: HostBuffers, rows: int) -> None:
        """Emits what comes before the loop over tiles."""
        for ring in self._rings.values():
            self._in_gm[ring] = builder.ring(tensor_type(ring).device_bytes, "tiles")
        buffers = self._host_buffers(host_buffer)
        self._emitters = [
            (
                each.tile,
                LoopEmitter(each, builder, buffers, allocate(each.allocations.values(), builder, True)),
            )
            for each in self.programs(rows)
        ]
        if any(program.setup for program in self.programs(rows)):
            with ExitStack() as part:
                _enter_vector_part(part, builder)
                for _, emitter in self._emitters:
                    emitter.emit_setup()

    def slot(self, load: LoadOp, builder: KernelBuilder, turn: Index) -> GmMatrix:
        """Where the cube core puts the tile of this turn."""
        tensor = tensor_type(ring := self._rings[load])
        buffer, offset = builder.ring_slot(self._in_gm[ring], turn)
        pitch = self._pitch * tensor.element.size
        return GmMatrix(buffer, offset, tensor.element, (self.rows, self.columns), pitch)

    def emit(
        self, builder: KernelBuilder, corner: Sequence[Index], rows: Index, turn: Index, step: int
    ) -> None:
        """For the tile at `corner` that has so many rows, `step` of them at a time."""
        each = vector_cores_each(self.soc)
        with ExitStack() as regions:
            sub = _enter_vector_part(regions, builder)
            count = builder.ceil_quotient(builder.ceil_quotient(rows, step) - sub, each)
            number = regions.enter_context(builder.loop(0, count, "rows"))
            *batch, row, column = self.product.as_written(corner)
            start = (*batch, row + (number * each + sub) * step, column)
            shifts: dict[SSAValue, tuple[SSAValue, Index]] = {}
            for load, ring in self._rings.items():
                slot = self.slot(load, builder, turn)
                shifts[ring] = slot.buffer, slot.offset - offset_at(self._access, corner) * slot.element.size
            for tile, emitter in self._emitters:
                with ExitStack() as guards:
                    for at, first, covered, total in zip(
                        start, tile.corner, tile.covered, self._extents, strict=True
                    ):
                        if covered < total:
                            guard = (
                                builder.when_less(first - 1, at) if first else builder.when_less(at, covered)
                            )
                            guards.enter_context(guard)
                    emitter.emit_tile(start, number, shifts)


class SplitEpilogue(_VectorPart):
    """For a product whose k is cut into `parts`."""

    def __init__(self, product: Product, soc: Soc, parts: int, cores: int, tile: Extents | None) -> None:
        super().__init__(product, soc)
        self._cores, self._pitch = cores, round_up(self.shape[-1], FRACTAL_ROWS)
        padded = (*self.shape[:-1], self._pitch)
        self._access, self._part = Access.dense(padded), prod(padded)
        self._partials = fusion.BufferOp(TensorType((parts, *padded), product.sums)).result
        self._values[product.result] = self._cast(self._total(parts), tensor_type(product.result).element)
        for end in (*product.stores, *product.loads):
            for op in conversions(end.operands[0])[1:]:
                if op.results[0] not in self._values:
                    self._clone(op)
        for op in (*product.stores, *product.epilogue):
            if isinstance(op, LoadOp):
                self._values[op.result] = self._values[op.input]
            else:
                self._clone(op)
        self._op = self._group()
        self._op.schedule = Schedule(tile=tile and product.as_written(tile))

    def _total(self, parts: int) -> SSAValue:
        total = self._read_sums(self._partials, self._access)
        if bias := self.product.bias:
            self._clone(bias)
            total = self._add(AddOp(self._cast(self._values[bias.result], self.product.sums), total))
        for part in range(1, parts):
            partial = self._read_sums(self._partials, self._access._replace(offset=part * self._part))
            total = self._add(AddOp(total, partial))
        return total

    def _cast(self, value: SSAValue, element: Element) -> SSAValue:
        return value if tensor_type(value).element is element else self._add(CastOp(value, element))

    @cached_property
    def search(self) -> ScheduleSearch:
        cores = self._cores * vector_cores_each(self.soc)
        return ScheduleSearch([tiler_for(self._op, self.soc)], self.soc, cores, is_exact=False)

    def prepare(self, builder: KernelBuilder) -> None:
        size = tensor_type(self._partials).device_bytes
        self._workspaces[self._partials] = builder.host.workspace(size, "partial_sums")

    def partial(self, part: Index, batch: Sequence[Index]) -> GmMatrix:
        """Where the cube cores put one part of one matrix."""
        sums, (m, n, _) = self.product.sums, self.product.mnk
        offset = (part * self._part + offset_at(self._access, batch)) * sums.size
        return GmMatrix(self._workspaces[self._partials], offset, sums, (m, n), self._pitch * sums.size)

    def emit(self, builder: KernelBuilder, host_buffer: HostBuffers) -> None:
        distribution, each = self.search.best.distribution, vector_cores_each(self.soc)
        with ExitStack() as regions:
            core = builder.core * each + _enter_vector_part(regions, builder)
            if distribution.cores < builder.cores * each:
                regions.enter_context(builder.when_less(core, distribution.cores))
            regions.enter_context(builder.as_core(core, distribution.cores))
            emit_tiles([distribution], builder, self._host_buffers(host_buffer))


def _enter_vector_part(regions: ExitStack, builder: KernelBuilder) -> Index:
    """Gives the number of the vector core within its block."""
    return regions.enter_context(builder.on_vector()) if builder.soc.cores.are_split else 0
