"""Gathers the groups of one launch into families, whose members differ so little that they share code."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from ..policy import Policy
from .expressions import Apply, Expression, Fill, Group, Merge, Read
from .lanes import in_lanes
from .sharing import sharing_reads
from .storage import Storage

Binding = tuple[Storage, int]
"""A buffer, and a shift of every offset into it, in bytes."""


@dataclass(frozen=True)
class Family:
    """One group's code, run once for each of its instances."""

    group: Group
    instances: int
    bindings: dict[Storage, list[Binding]]
    """What each of the group's buffers stands for in each instance, where that varies."""


def families(groups: Iterable[Group], policy: Policy) -> list[Family]:
    shared = groups if policy.caution else sharing_reads(groups)
    alike: dict[Hashable, list[tuple[Group, dict[Storage, int]]]] = {}
    for group in (each for whole in shared for each in in_lanes(whole, policy)):
        key, bases = _code_key(group)
        alike.setdefault(key, []).append((group, bases))
    return [_family(members) for members in alike.values()]


def _code_key(group: Group) -> tuple[Hashable, dict[Storage, int]]:
    """All that the group's code depends on, and the first byte offset into each buffer, on which it does not."""
    bases: dict[Storage, int] = {}
    numbers: dict[Storage | Expression, int] = {}

    def place(storage: Storage, offset: int) -> Hashable:
        return numbers.setdefault(storage, len(numbers)), offset - bases.setdefault(storage, offset)

    def key(value: Expression) -> Hashable:
        match value:
            case Read():
                start = place(value.storage, value.access.offset * value.size)
                return value.size, start, value.access.strides
            case Fill():
                return value
            case Apply():
                return value.operator, tuple(numbers[operand] for operand in value.operands)
            case Merge():
                parts = tuple((part.extents, part.place, numbers[part.value]) for part in value.parts)
                return value.axis, value.gathers, parts

    values: list[Hashable] = []
    for value, _ in group.uses:
        values.append(key(value))
        numbers.setdefault(value, len(numbers))
    for storage, access, value, _ in group.writes:
        values.append((place(storage, access.offset * value.size), access.strides, numbers[value]))
    return (group.extents, group.lane_axis, *values), bases


def _family(members: Sequence[tuple[Group, dict[Storage, int]]]) -> Family:
    group, first = members[0]
    columns = zip(*(bases.items() for _, bases in members), strict=True)
    bindings = {
        storage: [(other, offset - base) for other, offset in column]
        for (storage, base), column in zip(first.items(), columns, strict=True)
    }
    return Family(group, len(members), {key: each for key, each in bindings.items() if len(set(each)) > 1})
