"""A graph reduced to five kinds of flat tensor, which is all that the lowering has to know of any op."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import prod

import numpy as np
from xdsl.dialects.builtin import LocationAttr

from ...dialects.arithmetic import compute
from ...dialects.casts import cast
from ..vector.terms import Compute, Native
from .affine import Access, Extents, Nest
from .storage import Storage


@dataclass(eq=False)
class Node:
    """`count` elements of `size` bytes, in row-major order."""

    count: int
    size: int

    def __post_init__(self) -> None:
        self.depth: int = 1 + max((operand.depth for operand in self.inputs()), default=0)
        self.stored: Source | None = None
        """Its copy in workspace, once it has proved too deep or too tangled to fuse."""

    def inputs(self) -> Sequence[Node]:
        return ()


@dataclass(eq=False)
class Source(Node):
    storage: Storage


@dataclass(eq=False)
class Splat(Node):
    bits: bytes

    @cached_property
    def table(self) -> Storage | None:
        """Where to load a value from that no fill can make: one of 64 bits whose halves differ."""
        is_wide = self.size == 8 and self.bits[:4] != self.bits[4:]
        return Storage.of(np.frombuffer(self.bits, np.int64), "constant") if is_wide else None


@dataclass(eq=False)
class Strided(Node):
    """Element `i` of a box with these extents is the operand's element at `access`."""

    operand: Node
    extents: Extents
    access: Access

    def inputs(self) -> Sequence[Node]:
        return (self.operand,)


@dataclass(eq=False)
class Join(Node):
    """Rows that are the rows of the members, side by side."""

    members: Sequence[Node]
    starts: Sequence[int]
    """The column of each member, then the width of a row."""
    gathers: bool
    """Whether the members may lie back to back in one buffer, for one gather to join."""
    location: LocationAttr

    def inputs(self) -> Sequence[Node]:
        return self.members


@dataclass(frozen=True)
class Operator:
    """What one instruction does to each element. With no `native`, it copies into a buffer of its own."""

    native: Native | None
    size: int
    """Of an element of the result."""
    pairs: bool = False
    """Whether an element is two values, as where 4-bit values are packed or unpacked."""


@dataclass(eq=False)
class Map(Node):
    operator: Operator
    operands: Sequence[Node]
    location: LocationAttr

    def inputs(self) -> Sequence[Node]:
        return self.operands

    @property
    def is_packed(self) -> bool:
        """Whether its values are half a byte each, so that only the next instruction can read them."""
        native = self.operator.native
        return native is not None and native.result.bits < 8 and not self.operator.pairs


def strided(operand: Node, extents: Extents, access: Access) -> Node:
    count = prod(extents)
    if isinstance(operand, Splat):
        return Splat(count, operand.size, operand.bits)
    extents, access, _ = Nest(extents, access, Access.dense(extents)).coalesced()
    if count == operand.count and access == Access.dense(extents):
        return operand
    return Strided(count, operand.size, operand, extents, access)


def joined(members: Sequence[Node], rows: int, gathers: bool, location: LocationAttr) -> Node:
    if len(members) == 1:
        return members[0]
    starts = list(accumulate((member.count // rows for member in members), initial=0))
    return Join(rows * starts[-1], members[0].size, members, starts, gathers, location)


def mapped(operator: Operator, operands: Sequence[Node], location: LocationAttr) -> Node:
    """An instruction on nothing but splats is folded, so that a widened constant is still a scalar operand."""
    count, native = operands[0].count, operator.native
    splats = [operand for operand in operands if isinstance(operand, Splat)]
    if native is None or operator.pairs or len(splats) < len(operands):
        return Map(count, operator.size, operator, operands, location)
    values = [np.frombuffer(splat.bits, native.element.dtype) for splat in splats]
    if isinstance(native, Compute):
        return Splat(count, operator.size, compute(native.function, *values).tobytes())
    return Splat(count, operator.size, cast(values[0], native.result, native.rounding).tobytes())
