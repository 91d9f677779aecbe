"""Reads `ascend.gather` and `ascend.scatter` as strided accesses with a term for each index that is data.

An index that is a constant progression, such as an iota, is no data: it becomes part of the strides. That is how
`torch.gather` keeps its rows apart, and how a lookup by nothing but such indices becomes a view.

    x [37, 500] at (iota of rows, %i)    =>    fusion.gather %x[%i] strides [500, 0], where %i has stride 1
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from math import prod
from typing import ClassVar

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...dialects import fusion
from ...dialects.ascend import ConstantOp, GatherOp, ScatterOp, Update
from ...dialects.ascend.lookups import LookupOp
from ...dialects.elements import Element
from ...dialects.fusion import Access, Extents, GroupOp, IndexedAxis, IteratorType
from ...dialects.locations import error_at, located
from ...hardware.soc import Soc
from .group_builder import GroupBuilder, Unfusable
from .launches import Cause, LaunchList
from .nodes import Lookup, Map, Node, Source, Splat, Strided, strided
from .refinements import Cut, Factor, Nest, NotAffine, through
from .views import NodeView, Views

_MAX_TABLES = 3
"""Elementwise work on a table is done after the lookup, if that looks up no more buffers than this."""


@dataclass(frozen=True)
class _Addressing:
    """How a lookup's elements find their places in a dense table."""

    op: LookupOp
    extents: Extents
    """Of the gathered tensor, or of the updates."""
    access: Access
    position: Access
    """The flat position in the index tensors."""
    axes: Sequence[IndexedAxis]
    indices: Sequence[Node]
    """With `axes`, those that are data."""

    @staticmethod
    def of(op: LookupOp, indices: Sequence[NodeView], may_fold: Callable[[Access], bool]) -> _Addressing:
        shape, first, end = op.table.static_shape, op.axes.start, op.axes.stop
        table, own = Access.dense(shape).strides, indices[0].shape

        def widened(access: Access) -> Access:
            return Access(access.offset, (*[0] * first, *access.strides, *[0] * (len(shape) - end)))

        access = Access(0, (*table[:first], *[0] * len(own), *table[end:]))
        axes, nodes = list[IndexedAxis](), list[Node]()
        for axis, index in zip(op.axes, indices, strict=True):
            if not shape[axis]:
                raise error_at(op, f"every index is out of range for axis {axis}, which has 0 elements")
            known = _progression(index, shape[axis], op.negative_indices is not None)
            if known and may_fold(known):
                access = access.plus(widened(known), table[axis])
            else:
                axes.append(IndexedAxis(axis, shape[axis], table[axis]))
                nodes.append(index.node)
        extents = (*shape[:first], *own, *shape[end:])
        return _Addressing(op, extents, access, widened(Access.dense(own)), axes, nodes)

    @property
    def ordered_axes(self) -> list[int]:
        """Along which two elements may have one place."""
        walk = enumerate(zip(self.extents, self.access.strides, strict=True))
        return [axis for axis, (extent, stride) in walk if extent > 1 and not stride]

    def lookup(self, table: Node, access: Access, strides: Sequence[int]) -> Lookup:
        """The node for a table in which the elements lie at `access`, and the indexed axes have these strides."""
        extents, access, position = Nest(self.extents, access, self.position).coalesced()
        return Lookup(
            prod(extents),
            table.element,
            table,
            extents,
            access,
            [self.op],
            indices=self.indices,
            axes=tuple(axis._replace(stride=s) for axis, s in zip(self.axes, strides, strict=True)),
            position=position,
            op=self.op,
        )


def _progression(index: NodeView, extent: int, may_be_negative: bool) -> Access | None:
    """The index as a function of its position, if it is constant, evenly spaced and in range."""
    base, (offset, strides) = index.base, index.access
    if isinstance(base, Splat):
        start, step = int.from_bytes(base.bits, "little", signed=True), 0
    elif isinstance(base, Source) and isinstance(constant := base.buffer.owner, ConstantOp):
        if constant.result.type.element is not base.element:
            return None
        values = constant.values.reshape(-1).astype(np.int64)
        start, step = int(values[0]), int(values[1 % values.size]) - int(values[0])
        if abs(step) > extent or (np.diff(values) != step).any():
            return None
    else:
        return None
    walk = zip(strides, index.shape, strict=True)
    known = Access(start + offset * step, tuple(stride * step * (n > 1) for stride, n in walk))
    low, high = known.bounds(index.shape)
    if may_be_negative and -extent <= low and high < 0:
        return known._replace(offset=known.offset + extent)
    return known if low >= 0 and high < extent else None


def gathered(op: GatherOp, kernel: Hashable, views: Views) -> Node:
    """The node of a gather's result."""
    indices = [views.seen_from(index, op, kernel) for index in op.indices]
    where, table = _Addressing.of(op, indices, lambda _: True), views.seen_from(op.source, op, kernel)
    if not where.axes:
        return strided(table.node, where.extents, where.access, [op])
    extents = (*where.extents, *(axis.extent for axis in where.axes))
    reach = Access(where.access.offset, (*where.access.strides, *(axis.stride for axis in where.axes)))
    lookups: dict[tuple[Node, Access], Node] = {}

    def picked(node: Node, access: Access) -> Node:
        """Moves the lookup past views and elementwise ops, to the buffers that they read."""
        rank, count, node = len(where.extents), prod(where.extents), node.spilled or node
        if isinstance(node, Source) and len(lookups) < _MAX_TABLES:
            own = Access(access.offset, access.strides[:rank])
            return lookups.setdefault((node, access), where.lookup(node, own, access.strides[rank:]))
        if isinstance(node, Splat):
            return Splat(count, node.element, node.bits)
        if type(node) is Strided:
            return picked(node.operand, through(access, extents, node.extents, node.access))
        if type(node) is Map and count <= node.count and node.depth <= 4 * _MAX_TABLES:
            return Map(count, node.element, [picked(each, access) for each in node.operands], node.build)
        raise NotAffine

    try:
        node = picked(table.node, reach)
        if lookups:  # or else nothing would check the indices
            return node
    except (Factor, Cut, NotAffine):
        lookups.clear()
    cause = Cause(op, kernel, f"{op.name} reads its table from gm")
    return picked(views.stored(op.source, cause).node, reach)


def write_scattered(
    op: ScatterOp, buffer: SSAValue, cause: Cause, views: Views, launches: LaunchList
) -> None:
    """Applies the updates to a buffer that holds the base."""
    if op.kind.data is Update.ADD and op.table.element is Element.F64:
        raise error_at(op, "no core adds f64, and the AI CPU has no scatter; add in f32")
    updates = views.seen_from(op.updates, op, cause.kernel).node
    indices = [views.seen_from(index, op, cause.kernel) for index in op.indices]
    where = _Addressing.of(op, indices, lambda known: sum(map(bool, known.strides)) <= 1)
    ordered = where.ordered_axes
    if op.kind.data is Update.REPLACE and not where.axes and not ordered:
        nest = Nest(where.extents, Access.dense(where.extents), where.access)
        return launches.write(updates, nest.in_memory_order(), buffer, cause)
    if not where.axes or (ordered and prod(where.extents[ordered[0] : ordered[-1] + 1]) > _repeats(where)):
        where = _Addressing.of(op, indices, lambda _: False)
    target = Source(prod(op.table.static_shape), updates.element, buffer)
    places = where.lookup(target, where.access, [axis.stride for axis in where.axes])

    def builder(root: Node, origin: Operation, soc: Soc, fallback_level: int) -> GroupBuilder:
        return _ScatterBuilder(root, origin, soc, fallback_level, places, _repeats(where))

    nest = Nest(places.extents, Access.dense(places.extents), places.access)
    launches.write(updates, nest, buffer, cause._replace(kernel=("scatter", cause.kernel)), builder)


def _repeats(where: _Addressing) -> int:
    """How many updates one element can get."""
    return prod(where.extents[axis] for axis in where.ordered_axes)


class _ScatterBuilder(GroupBuilder):
    """Its groups end in a `fusion.scatter`. All the updates of one element must lie along one axis of one group."""

    HOLDS_REDUCTIONS: ClassVar[bool] = False

    def __init__(
        self, root: Node, origin: Operation, soc: Soc, fallback_level: int, places: Lookup, repeats: int
    ) -> None:
        super().__init__(root, origin, soc, fallback_level)
        self._places, self._repeats = places, repeats

    def _write(self, nest: Nest, value: SSAValue, buffer: SSAValue) -> fusion.WritingOp:
        places, op = self._places, self._places.op
        assert isinstance(op, ScatterOp)
        ordered = [n for n, stride in zip(nest.extents, nest.place.strides, strict=True) if not stride]
        if max(ordered, default=1) != self._repeats:
            fused = (node for node in (self._root, *places.indices) if not node.spilled)
            culprit = next(node for node in fused if not isinstance(node, Source | Splat))
            raise Unfusable(culprit, "fusing it would change the order of a scatter's updates")
        self._path.append(places)
        indices, indexing = self._indices(places, nest.source, nest.extents, len(nest.extents))
        self.fused[op] = self.fused.pop(op, None)
        is_negative = op.negative_indices is not None
        scatter = fusion.ScatterOp.of(op.kind.data, value, buffer, indices, nest.place, indexing, is_negative)
        return located(scatter, op)

    def _group(self, nest: Nest, value: SSAValue, buffer: SSAValue) -> GroupOp:
        group = super()._group(nest, value, buffer)
        walk = zip(group.iterators, nest.place.strides, strict=True)
        group.iterators = [
            kind if stride or kind is IteratorType.WHOLE else IteratorType.ORDERED for kind, stride in walk
        ]
        return group
