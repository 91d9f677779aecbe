"""Steps that run once for each index of a tile: the scalar unit reads the index, checks it, and adds it to an address.

scf.for %row = %c0 to %c8 step %c1 {
  %index = tiling.read i64 %ids[%row * 8]
  tiling.assert ...
  tiling.copy %table[%index * 1152] to %rows[%row * 1152] length 1152
}
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import Enum, auto
from math import gcd, prod
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, UnitAttr, f32, i64
from xdsl.ir import SSAValue

from ....dialects import tiling
from ....dialects.ascend.lookups import out_of_range
from ....dialects.elements import Element
from ....dialects.fusion import LookupOp
from ....dialects.tensor import tensor_type
from ....dialects.tiling import Index, KernelBuilder, Linear
from ....dialects.tiling.instruction import Place
from ....hardware.units import round_up
from .steps import Step
from .tile_expr import TileExpr

BATCH = 16
"""The most stores that are in flight together, if they must keep their order wherever they meet."""
STAMPS = 2039
"""The entries, of 32 bits, in a table of the last batch that has used each row. A prime spreads regular indices."""
_STAMP_PERIOD = 1 << 30


class RowLoop(NamedTuple):
    """A loop over one axis of a tile along which the indices differ. Strides are in bytes."""

    extent: int
    trips: TileExpr
    in_gm: int
    in_ub: int
    in_indices: tuple[int, ...]
    in_positions: int
    """In elements of the graph's index tensors."""


class RowAction(Enum):
    ISSUE = auto()
    """The step's instruction."""
    ISSUE_AND_WAIT = auto()
    """The same and then a barrier, for atomic stores whose order matters."""
    ISSUE_IN_BATCHES = auto()
    """The same, with a barrier before each batch, and before a row that the batch may have stored already.

    The place before the last is a table of `STAMPS`, which starts as zeros. Rows that share an entry just wait more.
    """
    ADD = auto()
    """A scalar addition of the first place to the last."""
    CHECK = auto()
    """Nothing but the check, and that only if the `i32` at the last place is above 0."""


@dataclass(eq=False, kw_only=True)
class IndexedStep(Step):
    """Its places are a source, the buffer of each index, and a destination. The indices move the one in `gm`."""

    lookup: LookupOp
    rows: Sequence[RowLoop] = field(default_factory=tuple[RowLoop, ...])
    position: TileExpr
    """Of the tile's first index in the graph's tensor."""
    action: RowAction = RowAction.ISSUE
    has_own_lines: bool = False
    """Whether the tiles of different cores meet only at the ends of lines of memory."""

    @property
    def may_share_lines(self) -> bool:
        return super().may_share_lines and not self.has_own_lines

    @property
    def executions(self) -> int:
        return super().executions * (1 if self.action is RowAction.CHECK else self.row_count)

    @property
    def row_count(self) -> int:
        return prod(row.extent for row in self.rows)

    @property
    def waits_for_data(self) -> bool:
        return True

    @property
    def varies(self) -> bool:
        return not all(isinstance(each, int) for each in (self.position, *(row.trips for row in self.rows)))


def emit_indexed(
    step: IndexedStep,
    builder: KernelBuilder,
    places: Sequence[Place],
    clauses: dict[str, Index | list[Index]],
    index_of: Callable[[TileExpr], Index],
    tile: Index,
) -> None:
    """`places` and `clauses` are those of the step in tile number `tile`, and `index_of` gives any other expression."""
    loops = [(index_of(loop.trips), *loop.strides) for loop in step.loops if loop.count > 1]
    trips, position = [index_of(row.trips) for row in step.rows], index_of(step.position)
    (source, source_offset), *indices, (destination, destination_offset) = places
    stamps = indices.pop() if step.action is RowAction.ISSUE_IN_BATCHES else None
    with ExitStack() as nest:
        if step.action is RowAction.CHECK:
            nest.enter_context(builder.when_less(0, Linear.of(_read(builder, places[-1], Element.I32))))
        in_gm: Index = 0
        in_ub: Index = 0
        done: Index = 0
        for row, count in zip(step.rows, trips, strict=True):
            at = nest.enter_context(builder.loop(0, count, "row"))
            in_gm, in_ub = in_gm + at * row.in_gm, in_ub + at * row.in_ub
            position, done = position + at * row.in_positions, done * row.extent + at
            indices = [(b, offset + at * s) for (b, offset), s in zip(indices, row.in_indices, strict=True)]
        address = _address(builder, step.lookup, indices, position)
        in_gm = in_gm + address
        if step.action is RowAction.CHECK:
            return
        if stamps:
            _wait_if_stored(step, builder, stamps, address, tile * round_up(step.row_count, BATCH) + done)
        shifts = (in_ub, in_gm) if step.is_store else (in_gm, in_ub)
        ends = [(source, source_offset + shifts[0]), (destination, destination_offset + shifts[1])]
        with builder.strided(ends, loops) as ends:
            if step.action is RowAction.ADD:
                _add(builder, *ends, element=step.lookup.tensor.element)
            else:
                disjoint = UnitAttr() if step.disjoint else None
                builder.insert(step.op_type.of(ends, clauses, disjoint=disjoint, **step.properties))
        if step.action is RowAction.ISSUE_AND_WAIT:
            builder.insert(tiling.BarrierOp(step.pipe))


def _wait_if_stored(
    step: IndexedStep, builder: KernelBuilder, stamps: Place, address: Index, row: Index
) -> None:
    """Stamps the entry of `address` with the batch of `row`.

    A barrier comes first if the row starts its batch, or if the entry has that stamp already.
    """
    lookup, (table, start) = step.lookup, stamps
    pitch = gcd(*(axis.stride for axis in lookup.indexing.axes)) * lookup.tensor.element.size
    entry = (
        table,
        start + builder.remainder(builder.quotient(address, pitch), STAMPS, "entry") * Element.I32.size,
    )
    stamp = builder.remainder(builder.quotient(row, BATCH), _STAMP_PERIOD, "batch") + 1
    age = stamp + _STAMP_PERIOD - Linear.of(_read(builder, entry, Element.I32, name="stamp"))
    with builder.when_less(
        builder.minimum(builder.remainder(age, _STAMP_PERIOD), builder.remainder(row, BATCH)), 1
    ):
        builder.insert(tiling.BarrierOp(step.pipe))
    builder.insert(tiling.WriteOp.of([entry], {"value": stamp}, element_type=Element.I32.ir_type))


def _address(builder: KernelBuilder, lookup: LookupOp, indices: Sequence[Place], position: Index) -> Index:
    """The bytes that the indices add. An estimate takes each to be 1, as most rows are aligned like that one."""
    address: Index = 0
    coordinates: list[Index] = []
    for extent in reversed(lookup.indexing.shape[1:]):
        coordinates.insert(0, builder.remainder(position, extent))
        position = builder.quotient(position, extent)
    coordinates = [position, *coordinates][: len(lookup.indexing.shape)]
    for place, value, axis in zip(indices, lookup.index_values, lookup.indexing.axes, strict=True):
        element, assumed = tensor_type(value).element, min(1, axis.extent - 1)
        index: Index = Linear.of(_read(builder, place, element, assumed, "index"))
        message = out_of_range("{}", ["{}"] * len(coordinates), axis.number, axis.extent)
        lowest = lookup.lowest(axis)
        builder.require_below(index - lowest, axis.extent - lowest, message, [index, *coordinates])
        if lookup.negative_indices:
            index = index - builder.quotient(index, axis.extent, "wraps") * axis.extent
        address = address + index * (axis.stride * lookup.tensor.element.size)
    return address


def _read(
    builder: KernelBuilder, place: Place, element: Element, assumed: int = 0, name: str | None = None
) -> SSAValue:
    assume = IntegerAttr(assumed, i64) if assumed else None
    read = tiling.ReadOp.of([place], {}, element_type=element.ir_type, assume=assume)
    return builder.insert(read, name).results[0]


def _add(builder: KernelBuilder, source: Place, destination: Place, element: Element) -> None:
    """The scalar unit computes in `f32`, and its integers wrap as they are written."""
    old, update = _read(builder, destination, element, name="old"), _read(builder, source, element)
    total: SSAValue
    if element.is_integer:
        total = builder.insert(arith.AddiOp(old, update), "sum").result
    elif element is Element.F32:
        total = builder.insert(arith.AddfOp(old, update), "sum").result
    else:
        a, b = (builder.insert(arith.ExtFOp(value, f32)).result for value in (old, update))
        rounded = arith.TruncFOp.create(
            operands=[builder.insert(arith.AddfOp(a, b), "sum").result], result_types=[element.ir_type]
        )
        total = builder.insert(rounded).result
    builder.insert(
        tiling.WriteOp.of([destination], {"value": Linear[SSAValue].of(total)}, element_type=element.ir_type)
    )
