"""An analysis of a graph: each value as a flat list of elements that is one of a few kinds of node.

Chains of layout ops collapse into one `Strided`, and concats and assembles become `Join`s along one axis. So the
group builder needs index maths for two kinds of node, however many ops there are.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import prod
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ...dialects.ascend import CumSumOp, ReduceOp
from ...dialects.ascend.lookups import LookupOp
from ...dialects.elements import Element
from ...dialects.fusion import Access, Extents, IndexedAxis
from ...dialects.layout import replaced
from ...dialects.tensor import tensor_type
from ...hardware.units import BLOCK
from .refinements import Nest


@dataclass(eq=False)
class Node:
    """`count` elements, in row-major order."""

    count: int
    element: Element

    def __post_init__(self) -> None:
        self.depth: int = 1 + max((operand.depth for operand in self.inputs()), default=0)
        self.follows_product: bool = isinstance(self, ProductSource) or (
            isinstance(self, Map) and any(operand.follows_product for operand in self.operands)
        )
        """Whether it is a product, or elementwise work on one, which the product's launch could write."""
        self.follows_slow_op: bool = (isinstance(self, Map) and self.is_slow) or any(
            operand.follows_slow_op for operand in self.inputs()
        )
        self.spilled: Source | None = None
        """Its copy in workspace, once it has proved impossible to fuse with its readers."""
        self.stored: Source | None = None
        """A copy in `gm` that some reader has needed."""

    def inputs(self) -> Sequence[Node]:
        return ()


@dataclass(eq=False)
class Source(Node):
    """The contents of a buffer in `gm`."""

    buffer: SSAValue
    load: Operation | None = None
    """The op that loads it, if the graph has one."""


@dataclass(eq=False)
class ProductSource(Source):
    """A buffer that a launch on the cube fills."""


@dataclass(eq=False)
class Splat(Node):
    bits: bytes


@dataclass(eq=False)
class Strided(Node):
    """Element `i` of a box with these extents is the operand's element at `access`."""

    operand: Node
    extents: Extents
    access: Access
    ops: Sequence[Operation]
    """The layout ops that it stands for."""

    def inputs(self) -> Sequence[Node]:
        return (self.operand,)


@dataclass(eq=False, kw_only=True)
class Lookup(Strided):
    """A view of a `Source` in which each index moves the element along one of `axes`."""

    indices: Sequence[Node]
    axes: tuple[IndexedAxis, ...]
    position: Access
    """Which element of the indices each element of the box uses."""
    op: LookupOp

    def inputs(self) -> Sequence[Node]:
        return self.indices


@dataclass(eq=False)
class Join(Node):
    """Each of its rows is one row of each member, side by side."""

    members: Sequence[Node]
    starts: Sequence[int]
    """The column of each member, then the width of a row."""
    adjacent: bool
    """Whether the members may lie back to back in one buffer, for one gather to join."""
    op: Operation

    def inputs(self) -> Sequence[Node]:
        return self.members


@dataclass(eq=False)
class Map(Node):
    """Each element is computed from the same element of each operand."""

    operands: Sequence[Node]
    build: Callable[[Sequence[SSAValue]], Sequence[Operation]]
    """Makes the ops of a group's body from the operands' values there. The last gives the result."""
    is_slow: bool = False
    """Whether its instructions take longer than a round trip through `gm`."""

    def inputs(self) -> Sequence[Node]:
        return self.operands


@dataclass(eq=False)
class Reduced(Node):
    """Each element is from one row of `length` consecutive elements of the operand: all of it, or its start."""

    operand: Node
    length: int
    op: ReduceOp | CumSumOp

    def inputs(self) -> Sequence[Node]:
        return (self.operand,)


class Piece(NamedTuple):
    """A box of a tensor."""

    node: Node
    corner: Extents
    shape: Extents


def is_costly(node: Node) -> bool:
    """Whether computing it again takes a reduction, a lookup or a slow op, or reads twice as much as a load would."""
    seen, pending, read = set[Node](), [node], 0
    while pending:
        if (each := pending.pop()) not in seen:
            seen.add(each)
            if isinstance(each.spilled or each, Source):
                read += min(each.count, node.count)
            elif isinstance(each, Reduced | Lookup) or (isinstance(each, Map) and each.is_slow):
                return isinstance(node, Map | Reduced | Lookup)
            else:
                pending += each.inputs()
    return isinstance(node, Map) and read >= 2 * node.count


def strided(operand: Node, extents: Extents, access: Access, ops: Sequence[Operation] = ()) -> Node:
    count = prod(extents)
    if isinstance(operand, Splat):
        return Splat(count, operand.element, operand.bits)
    extents, access, _ = Nest(extents, access, Access.dense(extents)).coalesced()
    if count == operand.count and access == Access.dense(extents):
        return operand
    return Strided(count, operand.element, operand, extents, access, ops)


def reduced(operand: Node, op: ReduceOp | CumSumOp) -> Node:
    """The op's axes are made the last by a view."""
    shape, axes = tensor_type(op.input).static_shape, op.axes if isinstance(op, ReduceOp) else (op.axis,)
    order, dense = sorted(range(len(shape)), key=axes.__contains__), Access.dense(shape)
    extents, access, place = Nest(shape, dense, dense).along(order)
    rows, length = strided(operand, extents, access), prod(shape[axis] for axis in axes)
    if isinstance(op, ReduceOp):
        return Reduced(operand.count // length, operand.element, rows, length, op)
    back = Nest(extents, Access.dense(extents), place).along([order.index(axis) for axis in sorted(order)])
    return strided(Reduced(operand.count, operand.element, rows, length, op), shape, back.source)


def joined(members: Sequence[Node], rows: int, adjacent: bool, op: Operation) -> Node:
    if len(members) == 1:
        return members[0]
    width = members[0].count // rows
    if width * members[0].element.size % BLOCK == 0 and all(member is members[0] for member in members):
        # As a broadcast, which block copies can spread, it lets its readers be computed only once.
        return strided(members[0], (rows, len(members), width), Access(0, (width, 0, 1)), [op])
    starts = list(accumulate((member.count // rows for member in members), initial=0))
    return Join(rows * starts[-1], members[0].element, members, starts, adjacent, op)


def assembled(pieces: Sequence[Piece], adjacent: bool, op: Operation, axis: int = 0) -> Node:
    """Pieces that lie anywhere in a tensor, as joins along one axis at a time.

    They must fill a box and agree on the axes before `axis`. None may be empty.
    """
    if len(pieces) == 1:
        return pieces[0].node
    seams = sorted({piece.corner[axis] + end for piece in pieces for end in (0, piece.shape[axis])})
    numbers = {seam: number for number, seam in enumerate(seams)}
    slabs: list[list[Piece]] = [[] for _ in seams[1:]]
    for piece in pieces:
        first, last = (numbers[piece.corner[axis] + end] for end in (0, piece.shape[axis]))
        for number, (start, stop) in enumerate(pairwise(seams[first : last + 1]), first):
            slabs[number].append(piece if last == first + 1 else _sliced(piece, axis, start, stop))
    members = [assembled(slab, adjacent, op, axis + 1) for slab in slabs]
    return joined(members, prod(pieces[0].shape[:axis]), adjacent, op)


def _sliced(piece: Piece, axis: int, start: int, stop: int) -> Piece:
    shape = replaced(piece.shape, axis, stop - start)
    window = Access.dense(piece.shape).advanced(axis, start - piece.corner[axis])
    return Piece(strided(piece.node, shape, window), replaced(piece.corner, axis, start), shape)
