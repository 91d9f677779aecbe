"""What the planner needs to know of a group's body, and one tile of it: where it lies in `gm`, and how in UB."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from xdsl.ir import Operation, SSAValue

from ....dialects import fusion
from ....dialects.ascend import BitcastOp, BroadcastOp, CumSumOp, ReduceOp
from ....dialects.fusion import Access, Extents, GroupOp, IteratorType
from ....dialects.layout import replaced
from ....dialects.tensor import tensor_type
from ....hardware.units import BLOCK, ceil_div, round_up
from ....transforms.fusion.legalize.instructions import VectorInstruction, instruction_for
from .copy_axes import CopyAxis
from .load_spans import load_spans
from .tile_expr import TileExpr, TileExtent, TileStart, variable

_MASK_SIZE = BLOCK // 8
"""The element size that a bit mask counts as. It pads rows to 8 elements, so that each starts a byte of the mask."""


@dataclass(eq=False)
class BodyValue:
    """Facts about the result of one op of a body. Bitcasts and broadcasts are looked through."""

    op: Operation
    shape: Extents
    size: int
    """Of an element, in bytes."""
    operands: Sequence[BodyValue]
    varies: frozenset[int]
    """The axes along which it is more than a broadcast."""
    sweeps: int = 0
    """The most reductions that lead to it one after another, its own included."""
    readers: int = 0

    @cached_property
    def instruction(self) -> VectorInstruction:
        return instruction_for(self.op)


class TiledGroup:
    """An analysis of a vector group, made once for all the tiles that are tried. Dead ops are left out."""

    def __init__(self, op: GroupOp) -> None:
        self.op, self.instances, self.aligned_from = op, op.instances, op.aligned_from
        self.extents = op.extents[: op.shared_rank]
        """Of the axes that all values share. Only those can be tiled."""
        self.row = prod(op.extents[op.shared_rank :])
        """The elements that are written at each point of those axes."""
        self.count = prod(op.extents)
        self.is_whole = [kind is IteratorType.WHOLE for kind in op.iterators]
        self.ordered = [axis for axis, kind in enumerate(op.iterators) if kind is IteratorType.ORDERED]
        """The axis, if any, whose tiles one core must take in order."""
        self.reduction_axes = op.reduction_axes
        self._values: dict[SSAValue, BodyValue] = {}
        live = {value for write in op.writes for value in write.operands}
        for each in reversed(op.body.block.ops):
            live.update(() if live.isdisjoint(each.results) else each.operands)
        for each in op.body.block.ops:
            if not live.isdisjoint(each.results) and not isinstance(
                each, BitcastOp | BroadcastOp | fusion.PickOp
            ):
                self._values[each.results[0]] = self._analyse(each)
        self.writes = {write: self._use(write.value) for write in op.writes}
        self.indices = {
            each: list(map(self._use, each.index_values)) for each in op.lookups if each in self.writes
        }
        """The index operands of each scatter and gather."""
        values = self._values.values()
        self.indices |= {
            each.op: list(each.operands) for each in values if isinstance(each.op, fusion.GatherOp)
        }
        self.reductions = [value for value in values if isinstance(value.op, ReduceOp | CumSumOp)]
        # A reduction of 64 bits may be done on halves, which no op of the body shows.
        self.narrowest = min(*(value.size for value in values), 4 if self.reductions else 8)
        self.reads = [value.op for value in self._values.values() if isinstance(value.op, fusion.ReadOp)]
        self.spans = {read: span for span in load_spans(self.reads, len(self.extents)) for read in span.reads}

    def looped(self, lookup: fusion.LookupOp) -> set[int]:
        """The axes along which a lookup takes each index in turn."""
        ordered = lookup.ordered_axes if isinstance(lookup, fusion.ScatterOp) else ()
        return set(ordered).union(*(index.varies for index in self.indices[lookup]))

    def _analyse(self, op: Operation) -> BodyValue:
        tensor = tensor_type(op.results[0])
        if isinstance(op, fusion.ReadOp):
            operands, varies = [], {axis for axis, stride in enumerate(op.access.strides) if stride}
        elif isinstance(op, fusion.GatherOp):
            operands = list(map(self._use, op.indices))
            varies = {axis for axis, stride in enumerate(op.access.strides) if stride}
            varies.update(*(operand.varies for operand in operands))
        else:
            operands = list(map(self._use, op.operands))
            varies = {axis for operand in operands for axis in operand.varies}
        if isinstance(op, fusion.MergeOp):  # past the shared axes, each part has axes of its own
            shared = len(self.extents)
            varies = {axis for axis in varies if axis < shared}.union(range(shared, tensor.rank))
        if isinstance(op, ReduceOp | CumSumOp):
            varies = set(range(tensor.rank)).difference(op.axes if isinstance(op, ReduceOp) else ())
        sweeps = max((operand.sweeps for operand in operands), default=0) + isinstance(op, ReduceOp)
        size = _MASK_SIZE if isinstance(op, fusion.CompareOp) else tensor.element.size
        return BodyValue(op, tensor.static_shape, size, operands, frozenset(varies), sweeps)

    def _use(self, value: SSAValue) -> BodyValue:
        while isinstance(value.owner, BitcastOp | BroadcastOp):
            value = value.owner.input
        found = self._values[value]
        found.readers += 1
        return found


@dataclass
class NeedsPeeling(Exception):
    """The copies of this tile cannot be shortened along `axis`, so its last tile needs code of its own."""

    axis: int


@dataclass(frozen=True)
class Tile:
    """A tile's shape, and the box of the group's shared axes that such tiles cover: all of them, unless peeled."""

    shape: Extents
    corner: Extents
    covered: Extents

    @staticmethod
    def over(group: TiledGroup, shape: Extents) -> Tile:
        return Tile(shape, (0,) * len(shape), group.extents)

    @property
    def counts(self) -> Extents:
        """The tiles along each axis."""
        return tuple(map(ceil_div, self.covered, self.shape))

    def peeled(self, axis: int, start: int, stop: int) -> Tile:
        """The tile for just this range of one axis."""
        return replace(
            self,
            shape=replaced(self.shape, axis, min(self.shape[axis], stop - start)),
            corner=replaced(self.corner, axis, self.corner[axis] + start),
            covered=replaced(self.covered, axis, stop - start),
        )

    def even_ranges(self, axis: int, step_bytes: int) -> list[tuple[int, int]]:
        """Ranges of an axis that are whole tiles or one short tile. A rest under a block shares the tile before it."""
        total, extent = self.covered[axis], self.shape[axis]
        whole = total - total % extent
        cuts = (
            [whole]
            if (total - whole) * step_bytes >= BLOCK
            else [whole - extent, (whole - extent + total) // 2]
        )
        return [(start, stop) for start, stop in zip([0, *cuts], [*cuts, total], strict=True) if start < stop]

    def part_of(self, shape: Extents) -> Extents:
        """This tile's part of a value of that shape."""
        return self.shape + shape[len(self.shape) :]

    def is_ragged(self, axis: int) -> bool:
        """Whether the last tile along `axis` is short."""
        return axis < len(self.shape) and self.covered[axis] % self.shape[axis] != 0

    def live(self, axis: int) -> TileExpr | None:
        """The extent along `axis` in a given tile, if it is not the same in all."""
        return variable(TileExtent(axis)) if self.is_ragged(axis) else None

    def offset(self, access: Access, size: int) -> TileExpr:
        """In bytes, of the tile's first element."""
        offset: TileExpr = access.offset * size
        for axis, count in enumerate(self.counts):
            stride = access.strides[axis] * size
            offset = offset + self.corner[axis] * stride
            if count > 1 and stride:
                offset = offset + variable(TileStart(axis)) * stride
        return offset

    def axes(self, extents: Extents, access: Access, size: int, ub_strides: Sequence[int]) -> list[CopyAxis]:
        """For a copy between `access` in `gm` and these strides in UB."""
        steps = enumerate(zip(extents, access.strides, ub_strides, strict=True))
        return [CopyAxis(count, gm * size, ub, self.live(axis)) for axis, (count, gm, ub) in steps]


@dataclass(frozen=True)
class UbLayout:
    """Row-major, except that the axes from `row_axis` on are padded to a multiple of `unit` elements.

    It counts elements and not bytes, so values of different widths line up for a cast.
    """

    row_axis: int = 0
    unit: int = 1

    def strides(self, extents: Extents, size: int) -> tuple[int, ...]:
        strides, stride, row_axis = [0] * len(extents), 1, min(self.row_axis, len(extents))
        for axis in reversed(range(len(extents))):
            stride = round_up(stride, self.unit) if axis + 1 == row_axis else stride
            strides[axis], stride = stride * size, stride * extents[axis]
        return tuple(strides)

    def count(self, extents: Extents) -> int:
        """The elements from the first to the last, padding included."""
        row = prod(extents[self.row_axis :])
        return (prod(extents[: self.row_axis]) - 1) * round_up(row, self.unit) + row
