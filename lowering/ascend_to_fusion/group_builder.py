"""Builds the groups that write one value, fusing everything that produces it.

It starts from a loop nest over the result, and follows each point back through the nodes to the buffers that it
reads. Where an index stops being affine, the nest is refined and the walk starts again:

    y = concat(a, relu(b)) along rows of 3000 + 3000      group [n, 3000] { write (read a) }
    one nest [n * 6000], factored and then cut      =>    group [n, 3000] { write (relu (read b)) offset 3000 }

A cut between short members is made within the group instead, as a `fusion.merge`.

The first reduction that the walk meets gives the group its reduction axes. They are the axes along which its result
is repeated, as in a softmax, or else new ones. A reduction that needs other axes goes through workspace.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue
from xdsl.transforms.common_subexpression_elimination import cse

from ...dialects import fusion
from ...dialects.ascend import BroadcastOp, CumSumOp, ReduceOp
from ...dialects.fusion import Access, Extents, GroupOp, in_ub, reduced_extents
from ...dialects.interfaces import DONT_TOUCH, dont_touch
from ...dialects.locations import located
from ...dialects.tensor import MAX_RANK, tensor_type
from ...hardware.soc import Soc
from ...hardware.units import BLOCK
from .concat_cuts import MAX_MEMBERS, RowLimits, cut_points, is_better_apart, row_limits
from .nodes import Join, Lookup, Map, Node, Reduced, Source, Splat, Strided
from .refinements import Cut, Factor, Nest, NotAffine, cut_at, divide, through

_MAX_VALUES = 1024
_BASE_GROUPS = 96
_GROUPS_PER_MEMBER = 4
"""With `_BASE_GROUPS`, how many groups one result may fall into."""
_MAX_MERGED_ROW = 8192
"""The elements of the longest row of a reduction that is joined in UB."""
_OTHER_ROWS = "its readers do not take it along the rows that it reduces"


@dataclass
class Unfusable(Exception):
    """This node has to go through workspace."""

    node: Node
    reason: str


@dataclass
class _NeedsReductionAxes(Exception):
    """Asks for these axes of the nest to be reduction axes. If there are none, for a new one of this length."""

    axes: tuple[int, ...]
    length: int


class GroupBuilder:
    """`origin` is the op whose result is written. Each `fallback_level` above 0 asks a quarter as much of UB."""

    HOLDS_REDUCTIONS: ClassVar[bool] = True

    def __init__(self, root: Node, origin: Operation, soc: Soc, fallback_level: int) -> None:
        self.fused: dict[Operation, None] = {}
        """The ops that the groups compute, operands first, and then the layout ops that they read through."""
        self.computed = Counter[Node]()
        """How many elements the groups compute of each node, operands first."""
        self._root, self._origin, self._soc, self._fallback_level = root, origin, soc, fallback_level
        self._layout_ops: dict[Operation, None] = {}
        self._groups_left = _BASE_GROUPS
        self._joins: set[Join] = set()
        # The state of one attempt at one group:
        self._group_nest: Nest
        self._reduction_axes: tuple[int, ...] = ()
        self._in_row: Access
        """Which element of its row a reduction takes at each point of the nest."""
        self._path: list[Node] = []
        self._known: dict[tuple[Node, Access, Extents], SSAValue] = {}
        self._ops: list[Operation] = []

    def groups(self, nest: Nest, buffer: SSAValue) -> list[GroupOp]:
        """`nest` says which of the root's elements goes where in `buffer`."""
        groups: list[GroupOp] = []

        def attempt(box: Nest) -> SSAValue:
            try:
                value = self._root_value(box, (), box.extents)
            except _NeedsReductionAxes as needed:
                if needed.axes:
                    value = self._root_value(box, needed.axes, box.extents)
                else:
                    value = self._reduced_root_value(box, needed.length)
            for node, _, extents in self._known:
                self.computed[node] += prod(extents)
            groups.append(self._group(self._group_nest, value, buffer))
            return value

        try:
            self._refined(nest, 0, attempt)
        except Unfusable:
            self._discard_ops()
            for group in groups:
                group.drop_all_references()
            raise
        self.fused |= self._layout_ops
        return groups

    def _root_value(
        self, nest: Nest, reduction_axes: tuple[int, ...], extents: Extents, in_row: Access | None = None
    ) -> SSAValue:
        self._discard_ops()
        self._in_row = in_row or _row_major(nest.extents, reduction_axes)
        self._group_nest, self._reduction_axes, self._known, self._path = nest, reduction_axes, {}, []
        return self._value(self._root, nest.source, extents, len(extents))

    def _reduced_root_value(self, box: Nest, length: int) -> SSAValue:
        """In a nest with new reduction axes. Those come last at first, and then where they lie in memory."""
        rank, source, place = len(box.extents), *(Access(a.offset, (*a.strides, 0)) for a in box.accesses)
        nest = Nest((*box.extents, length), source, place)
        while True:
            if len(nest.extents) > MAX_RANK:
                node = next((node for node in self._path if isinstance(node, Reduced)), self._path[-1])
                spilled = node.operand if node is self._root and isinstance(node, Reduced) else node
                raise Unfusable(spilled, f"its readers would need over {MAX_RANK} loops")
            axes = tuple(range(rank, len(nest.extents)))
            try:
                value = self._root_value(nest, axes, reduced_extents(nest.extents, axes))
                break
            except Factor as factor:
                if factor.axis < rank:
                    raise
                (nest,) = factor.apply(nest)
        if (order := _memory_order(self._ops, rank, len(nest.extents))) == sorted(order):
            return value
        nest, axes = nest.along(order), tuple(at for at, axis in enumerate(order) if axis >= rank)
        in_row = Access(0, tuple(self._in_row.strides[axis] for axis in order))
        return self._root_value(nest, axes, reduced_extents(nest.extents, axes), in_row)

    def _group(self, nest: Nest, value: SSAValue, buffer: SSAValue) -> GroupOp:
        """The ops so far that `value` depends on, as a group that writes it."""
        write = self._write(nest, value, buffer)
        live = set[Operation]().union(*map(_producers, write.operands[:-1]))
        body = [op for op in self._ops if op in live]
        self._ops = [op for op in self._ops if op not in live]
        self._discard_ops()
        rank = len(nest.extents)
        merged_from = min((op.axis for op in body if isinstance(op, fusion.MergeOp)), default=rank)
        iterators = fusion.iterators_for(rank, merged_from)
        for axis in self._reduction_axes:
            iterators[axis] = fusion.IteratorType.REDUCTION
        group = GroupOp.of([*body, write], nest.extents, iterators)
        if len(body) > 2:
            cse(group)
        return located(group, self._origin)

    def _write(self, nest: Nest, value: SSAValue, buffer: SSAValue) -> fusion.WritingOp:
        return located(fusion.WriteOp.of(value, buffer, nest.place), self._origin)

    def _discard_ops(self) -> None:
        while self._ops:
            self._ops.pop().drop_all_references()

    def _refined(
        self, nest: Nest, own: int, build: Callable[[Nest], SSAValue]
    ) -> list[tuple[Nest, SSAValue]]:
        """Refines the axes from `own` on until `build` succeeds on each box. An enclosing nest owns the others."""
        pending, done, depth = [nest], list[tuple[Nest, SSAValue]](), len(self._path)
        while pending:
            nest = pending.pop().squeezed(own)
            try:
                done.append((nest, build(nest)))
            except (Factor, Cut) as refinement:
                if refinement.axis < own:
                    raise
                if isinstance(refinement, Factor) and len(nest.extents) == MAX_RANK:
                    raise Unfusable(self._path[-1], f"its readers would need over {MAX_RANK} loops") from None
                del self._path[depth:]
                pending += reversed(refinement.apply(nest))
        return done

    def _value(self, node: Node, access: Access, extents: Extents, shared: int) -> SSAValue:
        """The node's elements at `access`. `shared` counts the leading axes that are still the group's own."""
        node = node.spilled or node
        if (key := (node, access, extents)) not in self._known:
            self._known[key] = self._new_value(node, access, extents, shared)
        return self._known[key]

    def _new_value(self, node: Node, access: Access, extents: Extents, shared: int) -> SSAValue:
        if isinstance(node, Source):
            return self._read(node, access, extents)
        if isinstance(node, Splat):
            return self._add(
                [located(fusion.FillOp.of(node.bits, in_ub(extents, node.element)), self._origin)]
            )
        axes = self._reduction_axes
        is_full = axes and shared == len(extents) and extents == self._group_nest.extents
        if is_full and not any(access.strides[axis] for axis in axes):
            once = self._value(node, access, reduced_extents(extents, axes), shared)
            return self._add([located(BroadcastOp(once, extents), self._origin)])
        self._path.append(node)
        if len(self._known) > (most := _MAX_VALUES >> 2 * self._fallback_level):
            self._spill(self._path[len(self._path) // 2 :], f"one group would compute over {most:,} values")
        if isinstance(node, Map):
            ops = node.build([self._value(each, access, extents, shared) for each in node.operands])
            value = self._add(ops)
            self.fused |= dict.fromkeys(ops)
        elif isinstance(node, Reduced):
            is_merged = shared < len(self._group_nest.extents)
            if is_merged or not self.HOLDS_REDUCTIONS:
                raise Unfusable(node, f"a reduction cannot be {'joined in UB' if is_merged else 'scattered'}")
            along = self._reduction if isinstance(node.op, ReduceOp) else self._running_sum
            value = self._add([located(along(node, access, extents), node.op)])
            self.fused[node.op] = None
        else:
            assert isinstance(node, Strided | Join)
            value = self._rearranged(node, access, extents, shared)
        self._path.pop()
        return value

    def _reduction(self, node: Reduced, access: Access, extents: Extents) -> Operation:
        axes, full = self._reduction_axes, self._group_nest.extents
        repeated = tuple(axis for axis, n in enumerate(extents) if n > 1 and not access.strides[axis])
        if not axes and (not repeated or prod(extents[axis] for axis in repeated) == node.length):
            raise _NeedsReductionAxes(repeated, node.length)
        if repeated or extents == full or prod(full[axis] for axis in axes) != node.length:
            raise Unfusable(node, _OTHER_ROWS)
        assert isinstance(node.op, ReduceOp)
        rows = self._value(node.operand, self._in_row.plus(access, node.length), full, len(full))
        return ReduceOp(node.op.kind.data, rows, axes)

    def _running_sum(self, node: Reduced, access: Access, extents: Extents) -> Operation:
        try:
            _, column = divide(access, node.length, extents)
        except (Cut, NotAffine):
            raise Unfusable(node, _OTHER_ROWS) from None
        axes = tuple(axis for axis, n in enumerate(extents) if n > 1 and column.strides[axis])
        if [(extents[axis], access.strides[axis]) for axis in axes] != [(node.length, 1)]:
            raise Unfusable(node, _OTHER_ROWS)
        if not self._reduction_axes:
            raise _NeedsReductionAxes(axes, node.length)
        if axes != self._reduction_axes:
            raise Unfusable(node, _OTHER_ROWS)
        try:
            return CumSumOp(self._value(node.operand, access, extents, len(extents)), axes[0])
        except Factor as factor:
            if factor.axis in axes:
                raise Unfusable(node.operand, "a running sum needs its rows along one axis") from None
            raise

    def _read(self, source: Source, access: Access, extents: Extents) -> SSAValue:
        """A read stands for the graph's load, if there is one: it takes its place, its name and its `dont_touch`."""
        read = fusion.ReadOp.of(source.buffer, access, in_ub(extents, source.element))
        if source.load:
            read.result.name_hint = source.load.results[0].name_hint
            read.attributes |= {DONT_TOUCH: UnitAttr()} if dont_touch(source.load) else {}
        return self._add([located(read, source.load or self._origin)])

    def _add(self, ops: Iterable[Operation]) -> SSAValue:
        self._ops += ops
        return self._ops[-1].results[0]

    def _rearranged(self, node: Strided | Join, access: Access, extents: Extents, shared: int) -> SSAValue:
        try:
            operand, inner = self._operand_access(node, access, extents)
        except NotAffine:
            raise Unfusable(node, "no few loop nests can express the order in which it is read") from None
        except Cut as cut:
            self._cut_into_groups(node, cut, shared)
            value = self._merge(node, cut, access, extents, shared)
            if cut.axis < shared and _reads_columns(value, cut.axis):
                self._cut_into_groups(node, cut, shared, needs_many_rows=True)
        else:
            if isinstance(node, Lookup):
                value = self._gather(node, inner, *self._indices(node, access, extents, shared))
            else:
                value = self._value(operand, inner, extents, shared)
        if isinstance(node, Join | Lookup):
            self.fused[node.op] = self.fused.pop(node.op, None)  # after all of its members
        else:
            self._layout_ops |= dict.fromkeys(node.ops)
        return value

    def _indices(
        self, node: Lookup, access: Access, extents: Extents, shared: int
    ) -> tuple[list[SSAValue], fusion.Indexing]:
        position = through(access, extents, node.extents, node.position)
        indices = [self._value(index, position, extents, shared) for index in node.indices]
        return indices, fusion.Indexing(node.axes, node.op.index_types[0].static_shape, position)

    def _gather(
        self, node: Lookup, access: Access, indices: list[SSAValue], indexing: fusion.Indexing
    ) -> SSAValue:
        table, is_negative = node.operand, node.op.negative_indices is not None
        assert isinstance(table, Source)
        tensor = in_ub(tensor_type(indices[0]).static_shape, node.element)
        gather = fusion.GatherOp.of(table.buffer, indices, access, indexing, is_negative, tensor)
        return self._add([located(gather, node.op)])

    def _operand_access(self, node: Strided | Join, access: Access, extents: Extents) -> tuple[Node, Access]:
        """The one operand that this nest reads, and where. Raises a refinement if there is no such pair."""
        zero = Access(0, (0,) * len(extents))
        if isinstance(node, Strided):
            return node.operand, through(access, extents, node.extents, node.access)
        if node not in self._joins:
            self._joins.add(node)
            self._groups_left += _GROUPS_PER_MEMBER * len(node.members)
        starts = node.starts
        row, column = divide(access, starts[-1], extents) if node.count > starts[-1] else (zero, access)
        first, last = (bisect_right(starts, end) - 1 for end in column.bounds(extents))
        if first < last:
            raise cut_at(column, extents, starts[first + 1 : last + 1])
        column = column._replace(offset=column.offset - starts[first])
        return node.members[first], column.plus(row, starts[first + 1] - starts[first])

    def _cut_into_groups(self, node: Node, cut: Cut, shared: int, needs_many_rows: bool = False) -> None:
        """Raises `Cut` at the points of `cut` that need a group of their own. The others are joined in UB."""
        if cut.axis >= shared:
            return
        extents, _, place = self._group_nest
        if cut.axis in self._reduction_axes:
            is_short = prod(extents[cut.axis :]) <= _MAX_MERGED_ROW >> 2 * self._fallback_level
            is_stored_whole = not place.strides[cut.axis] or place.dense_from(extents) <= cut.axis
            if is_short and is_stored_whole and len(cut.points) < MAX_MEMBERS and not needs_many_rows:
                return
            raise Unfusable(node, "its parts make a row of a reduction that is too large to join in UB")
        step, extent, points = prod(extents[cut.axis + 1 :]), extents[cut.axis], cut.points
        rows, size, stored_size = prod(extents[: cut.axis]), node.element.size, self._root.element.size
        are_products = isinstance(node, Join) and all(member.follows_product for member in node.members)
        stores_apart = self._soc.has_padded_copy and (are_products or is_better_apart(rows, len(points) + 1))
        if place.dense_from(extents) <= cut.axis and not stores_apart and not self._reduction_axes:
            is_aligned = all(point * step * size % BLOCK == 0 for point in (*points, extent))
            width = step * max(size // 2, stored_size)
            short, widest = row_limits(is_aligned, rows == 1, needs_many_rows, self._fallback_level)
            points = cut_points(
                points, extent, step * stored_size, RowLimits(short // width, widest // width)
            )
        if points:
            self._groups_left -= len(points)
            if self._groups_left < 0:
                self._spill([node], "fusing it would cut its reader into too many groups")
            raise Cut(cut.axis, points)

    def _merge(
        self, node: Strided | Join, cut: Cut, access: Access, extents: Extents, shared: int
    ) -> SSAValue:
        axis = cut.axis

        def build(nest: Nest) -> SSAValue:
            return self._value(node, nest.source, nest.extents, min(shared, axis))

        boxes = cut.apply(Nest(extents, access, Access.dense(extents)))
        parts = [part for box in boxes for part in self._refined(box, axis, build)]
        places = [Access(nest.place.offset, nest.place.strides[axis:]) for nest, _ in parts]
        adjacent, origin = (node.adjacent, node.op) if isinstance(node, Join) else (False, self._origin)
        merge = fusion.MergeOp.of(
            [value for _, value in parts], axis, places, in_ub(extents, node.element), adjacent
        )
        return self._add([located(merge, origin)])

    def _spill(self, candidates: list[Node], reason: str) -> None:
        """Sends the first candidate through workspace that is not the root, which is being written anyway."""
        for node in candidates:
            if node is not self._root:
                raise Unfusable(node, reason)


def _producers(value: SSAValue) -> set[Operation]:
    """The ops of a body that a value depends on, its own included."""
    found, pending = set[Operation](), [value]
    while pending:
        if isinstance(op := pending.pop().owner, Operation) and op not in found:
            found.add(op)
            pending += () if isinstance(op, fusion.ReadOp) else op.operands
    return found


def _row_major(extents: Extents, axes: Sequence[int]) -> Access:
    """Counts the points along these axes, whatever the others are."""
    dense = Access.dense([extent if axis in axes else 1 for axis, extent in enumerate(extents)])
    return Access(0, tuple(stride * (axis in axes) for axis, stride in enumerate(dense.strides)))


def _memory_order(body: Sequence[Operation], parallel: int, rank: int) -> list[int]:
    """The first `parallel` axes in their order, with the others where the largest read has them in memory."""
    reads = [op for op in body if isinstance(op, fusion.ReadOp)]
    if not reads or any(isinstance(op, fusion.MergeOp) for op in body):
        return list(range(rank))

    def distinct(read: fusion.ReadOp) -> int:
        return prod(
            n for n, stride in zip(read.tensor.static_shape, read.access.strides, strict=True) if stride
        )

    strides = [abs(stride) for stride in max(reads, key=distinct).access.strides]
    order = list(range(parallel))
    for axis in sorted(range(parallel, rank), key=lambda axis: -strides[axis]):
        finer = (at for at, other in enumerate(order) if 0 < strides[other] < strides[axis])
        order.insert(next(finer, len(order)), axis)
    return order


def _reads_columns(merged: SSAValue, axis: int) -> bool:
    """Whether a part is read transposed, so that its loads are long only in a tile of many rows."""
    for read in _producers(merged):
        if isinstance(read, fusion.ReadOp) and prod(read.tensor.static_shape[axis:]) > 1:
            rows, columns = read.access.strides[:axis], read.access.strides[axis:]
            pitches = [abs(stride) * read.tensor.element.size for stride in columns if stride]
            if 1 in rows and pitches and min(pitches) >= BLOCK:
                return True
    return False
