"""Pulls a result's loop nest back through the nodes that produce it, refining it until every index is affine."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from math import prod

from xdsl.dialects.builtin import LocationAttr

from ...hardware.units import BLOCK
from ..policy import Policy
from .affine import Access, Extents, Nest
from .expressions import Apply, Expression, Fill, Group, Interner, Merge, Part, Read, Write, in_order
from .nodes import Join, Map, Node, Source, Splat, Strided
from .refinements import Cut, Factor, Tangled, cut_at, divide
from .storage import Storage
from .windows import is_better_apart, windows

_BASE_GROUPS = 96
_GROUPS_PER_MEMBER = 4
"""With `_BASE_GROUPS`, how many groups one result may fall into."""


@dataclass
class Unfusable(Exception):
    """This node has to go through workspace."""

    node: Node


class Pullback:
    """The groups that write one node."""

    def __init__(self, root: Node, policy: Policy, interner: Interner, location: LocationAttr) -> None:
        self._root, self._policy, self._interner, self._location = root, policy, interner, location
        self._groups_left = _BASE_GROUPS
        self._joins: set[Join] = set()
        self._path: list[Node] = []
        self._known: dict[tuple[Node, Access, Extents], Expression] = {}
        self._group_nest: Nest

    def groups(self, nest: Nest, storage: Storage) -> list[Group]:
        """`nest` says which element goes where in `storage`."""
        return [
            Group(box.extents, (Write(storage, box.place, value, self._location),))
            for box, value in self._refined(nest, 0, self._attempt)
        ]

    def _attempt(self, nest: Nest) -> Expression:
        self._group_nest, self._known, self._path = nest, {}, []
        return self._pull(self._root, nest.source, nest.extents, len(nest.extents))

    def _refined(
        self, nest: Nest, own: int, pull: Callable[[Nest], Expression]
    ) -> list[tuple[Nest, Expression]]:
        """Refines the axes from `own` on until `pull` succeeds. The others belong to an enclosing nest."""
        pending, done, depth = [nest], list[tuple[Nest, Expression]](), len(self._path)
        while pending:
            nest = pending.pop().squeezed(own)
            try:
                done.append((nest, pull(nest)))
            except (Factor, Cut) as refinement:
                if refinement.axis < own:
                    raise
                del self._path[depth:]
                pending += reversed(refinement.apply(nest))
        return done

    def _pull(self, node: Node, access: Access, extents: Extents, shared: int) -> Expression:
        """`shared` counts the leading axes that are still the group's own."""
        node = node.stored or node
        if isinstance(node, Source):
            return Read(node.size, node.storage, access)
        if isinstance(node, Splat):
            everywhere = Access(0, (0,) * len(extents))
            return Read(node.size, node.table, everywhere) if node.table else Fill(node.size, node.bits)
        if (key := (node, access, extents)) not in self._known:
            self._path.append(node)
            if len(self._known) > self._policy.expressions:
                self._give_up(self._path[len(self._path) // 2 :])
            self._known[key] = self._through(node, access, extents, shared)
            self._path.pop()
        return self._known[key]

    def _through(self, node: Node, access: Access, extents: Extents, shared: int) -> Expression:
        if isinstance(node, Map):
            operands = tuple([self._pull(each, access, extents, shared) for each in node.operands])
            value = Apply(node.size, node.operator, operands, node.location)
            return self._interner.apply(value, None if node.operator.native else node)
        try:
            operand, inner = self._step(node, access, extents)
        except Tangled:
            raise Unfusable(node) from None
        except Cut as cut:
            self._fork_unless_local(node, cut, shared)
            merge = self._merge(node, cut, access, extents, shared)
            if cut.axis < shared and _reads_columns(merge, extents, cut.axis):
                self._fork_unless_local(node, cut, shared, needs_many_rows=True)
            return merge
        return self._pull(operand, inner, extents, shared)

    def _step(self, node: Node, access: Access, extents: Extents) -> tuple[Node, Access]:
        """The one operand that this nest reads, and where."""
        zero = Access(0, (0,) * len(extents))
        if isinstance(node, Strided):
            result = zero._replace(offset=node.access.offset)
            for axis in reversed(range(len(node.extents))):
                access, index = divide(access, node.extents[axis], extents) if axis else (zero, access)
                result = result.plus(index, node.access.strides[axis])
            return node.operand, result
        assert isinstance(node, Join)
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

    def _fork_unless_local(self, node: Node, cut: Cut, shared: int, needs_many_rows: bool = False) -> None:
        """Raises the part of a cut that makes separate groups."""
        if cut.axis >= shared:
            return
        (extents, _, place), policy = self._group_nest, self._policy
        step, extent, points = prod(extents[cut.axis + 1 :]), extents[cut.axis], cut.points
        rows = prod(extents[: cut.axis])
        stores_apart = policy.soc.has_padded_copy and is_better_apart(rows, len(points) + 1)
        if place.dense_from(extents) <= cut.axis and not stores_apart:
            aligned = all(point * step * node.size % BLOCK == 0 for point in (*points, extent))
            width = step * max(node.size // 2, self._root.size)
            limits = policy.row_bytes(aligned, rows == 1, needs_many_rows)
            short, widest = (limit // width for limit in limits)
            points = windows(points, extent, step * self._root.size, short, widest)
        if points:
            self._groups_left -= len(points)
            if self._groups_left < 0:
                self._give_up([node])
            raise Cut(cut.axis, points)

    def _merge(self, node: Node, cut: Cut, access: Access, extents: Extents, shared: int) -> Expression:
        axis = cut.axis

        def pull(nest: Nest) -> Expression:
            return self._pull(node, nest.source, nest.extents, min(shared, axis))

        parts = tuple(
            Part(nest.extents[axis:], Access(nest.place.offset, nest.place.strides[axis:]), value)
            for box in cut.apply(Nest(extents, access, Access.dense(extents)))
            for nest, value in self._refined(box, axis, pull)
        )
        gathers = isinstance(node, Join) and node.gathers
        location = node.location if isinstance(node, Join) else self._location
        return self._interner.merge(Merge(node.size, axis, parts, gathers, location))

    def _give_up(self, candidates: list[Node]) -> None:
        """Sends the first candidate through workspace that can go there. The root has nowhere else to go."""
        for node in candidates:
            if node is not self._root and not (isinstance(node, Map) and node.is_packed):
                raise Unfusable(node)


def _reads_columns(merge: Expression, extents: Extents, axis: int) -> bool:
    """Whether a part is transposed, so that its loads are long only in a tile of many rows."""
    for value, nest in in_order([(merge, extents)]):
        if isinstance(value, Read) and prod(nest[axis:]) > 1:
            rows, columns = value.access.strides[:axis], value.access.strides[axis:]
            if (
                1 in rows
                and any(columns)
                and all(abs(stride) * value.size >= BLOCK for stride in columns if stride)
            ):
                return True
    return False
