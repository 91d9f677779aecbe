"""What a group computes at each point of its nest."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import NamedTuple, TypeAlias

from xdsl.dialects.builtin import LocationAttr

from ...dialects.layout import replaced
from .affine import Access, Extents
from .nodes import Operator
from .storage import Storage


@dataclass(frozen=True)
class Read:
    size: int
    storage: Storage
    access: Access


@dataclass(frozen=True)
class Fill:
    size: int
    bits: bytes


@dataclass(frozen=True, eq=False)
class Apply:
    size: int
    operator: Operator
    operands: tuple[Expression, ...]
    location: LocationAttr


class Part(NamedTuple):
    """One box of a merge. Its nest is the merge's leading axes, then `extents`."""

    extents: Extents
    place: Access
    """Over `extents`: where it lies among the merge's trailing axes, taken as one dense row."""
    value: Expression


@dataclass(frozen=True, eq=False)
class Merge:
    """Parts that are joined in UB. They share the axes before `axis`, and a tile holds the others whole."""

    size: int
    axis: int
    parts: tuple[Part, ...]
    gathers: bool
    location: LocationAttr


Expression: TypeAlias = Read | Fill | Apply | Merge

Use: TypeAlias = tuple[Expression, Extents]
"""An expression with the extents of its nest."""


class Write(NamedTuple):
    storage: Storage
    access: Access
    value: Expression
    location: LocationAttr


def operands(value: Expression, extents: Extents) -> list[Use]:
    if isinstance(value, Merge):
        return [(part.value, extents[: value.axis] + part.extents) for part in value.parts]
    return [(operand, extents) for operand in value.operands] if isinstance(value, Apply) else []


def in_order(roots: Iterable[Use]) -> list[Use]:
    """These expressions and all that they depend on, each after those that it reads."""
    found: dict[Use, None] = {}

    def visit(use: Use) -> None:
        if use not in found:
            for operand in operands(*use):
                visit(operand)
            found[use] = None

    for root in roots:
        visit(root)
    return list(found)


@dataclass(frozen=True, eq=False)
class Group:
    """Writes over one nest, which are tiled together."""

    extents: Extents
    writes: tuple[Write, ...]
    lane_axis: int = 0
    """If not 0, the parts of an unaligned merge start a block at each step of the axis before this one."""

    @cached_property
    def uses(self) -> list[Use]:
        return in_order((write.value, self.extents) for write in self.writes)

    @cached_property
    def outer(self) -> int:
        """How many leading axes all expressions share. Only those can be tiled."""
        merged_from = (value.axis for value, _ in self.uses if isinstance(value, Merge))
        return min(merged_from, default=len(self.extents))

    @property
    def count(self) -> int:
        return prod(self.extents)

    def reads(self) -> Iterator[tuple[Read, Extents]]:
        return ((value, extents) for value, extents in self.uses if isinstance(value, Read))

    def restricted(self, axis: int, start: int, stop: int) -> Group:
        """The part of the group between two indices of an outer axis."""
        extents = replaced(self.extents, axis, stop - start)
        return self._renested(extents, lambda access: access.advanced(axis, start))

    def factored(self, axis: int, inner: int) -> Group:
        extents = replaced(self.extents, axis, self.extents[axis] // inner, inner)
        return self._renested(extents, lambda access: access.factored(axis, inner))

    def _renested(self, extents: Extents, change: Callable[[Access], Access]) -> Group:
        new: dict[Expression, Expression] = {}
        added_axes = len(extents) - len(self.extents)
        for value in dict.fromkeys(value for value, _ in self.uses):
            match value:
                case Read():
                    new[value] = replace(value, access=change(value.access))
                case Fill():
                    new[value] = value
                case Apply():
                    new[value] = replace(value, operands=tuple(new[each] for each in value.operands))
                case Merge():
                    parts = tuple(part._replace(value=new[part.value]) for part in value.parts)
                    new[value] = replace(value, axis=value.axis + added_axes, parts=parts)
        writes = tuple(w._replace(access=change(w.access), value=new[w.value]) for w in self.writes)
        return Group(extents, writes, self.lane_axis)


class Interner:
    """Gives equal expressions one identity, so that a tile computes each once."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Expression] = {}

    def apply(self, value: Apply, identity: Hashable = None) -> Expression:
        """Those that differ in `identity` stay apart."""
        return self._known.setdefault((value.operator, value.operands, identity), value)

    def merge(self, value: Merge) -> Expression:
        return self._known.setdefault((value.axis, value.parts, value.gathers), value)
