"""The instructions of one tile as plain data, so that plans can be costed and compared before any IR exists."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple, TypeAlias

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute

from ...dialects.tiling import Instruction, Linear
from ...hardware.costs import Cost
from ...hardware.units import Pipe, round_up
from ..graph.storage import Storage


@dataclass(frozen=True)
class Start:
    """The index at which the tile starts on an axis."""

    axis: int


@dataclass(frozen=True)
class Live:
    """The tile's extent on an axis whose last tile is short. Only copies to and from `gm` depend on it."""

    axis: int


@dataclass(frozen=True)
class Padded:
    """An amount of bytes, rounded up to whole blocks."""

    amount: Amount


@dataclass(frozen=True)
class Clamped:
    """An amount, kept from 0 to `most`."""

    amount: Amount
    most: int


Variable: TypeAlias = Start | Live | Padded | Clamped
Amount: TypeAlias = int | Linear[Variable]


def variable(name: Variable) -> Amount:
    return Linear(((name, 1),))


def padded(amount: Amount) -> Amount:
    return round_up(amount) if isinstance(amount, int) else variable(Padded(amount))


@dataclass(eq=False)
class Buffer:
    """Bytes in UB. Each step that uses it says how far it reaches, so it needs no size of its own."""

    name: str
    private: bool = False
    """Whether no other value may ever share its bytes."""


class View(NamedTuple):
    """Where the elements of a nest lie in a buffer, in bytes."""

    buffer: Buffer
    offset: int
    strides: tuple[int, ...]


class Axis(NamedTuple):
    """`count` steps, each of so many bytes in the source and in the destination."""

    count: int  # pyright: ignore[reportIncompatibleMethodOverride]
    source: int
    destination: int
    live: Amount | None = None
    """The count in a given tile, if it is not always `count`."""

    @property
    def strides(self) -> tuple[int, int]:
        return self.source, self.destination

    @property
    def swapped(self) -> Axis:
        return self._replace(source=self.destination, destination=self.source)

    @property
    def trips(self) -> Amount:
        return self.count if self.live is None else self.live


class Place(NamedTuple):
    buffer: Buffer | Storage
    offset: Amount
    reach: int = 0
    """How far into a buffer in UB the step goes, over all its loops."""


@dataclass(eq=False)
class Step:
    """One instruction in a nest of loops, which advance its first and its last place."""

    op_type: type[Instruction]
    places: Sequence[Place]
    clauses: Mapping[str, Amount | Sequence[Amount]]
    pipe: Pipe
    cost: Cost
    """Of one execution, in a full tile."""
    properties: Mapping[str, Attribute | None] = field(default_factory=dict[str, Attribute | None])
    loops: Sequence[Axis] = ()
    disjoint: bool = True
    """Whether it writes no byte that an earlier step wrote and nothing has read since."""
    location: LocationAttr | None = None

    @property
    def executions(self) -> int:
        return prod(loop.count for loop in self.loops)

    def buffers(self) -> Iterator[Buffer]:
        return (place.buffer for place in self.places if isinstance(place.buffer, Buffer))


def span(run: int, axes: Sequence[Axis], side: int) -> int:
    """The bytes from the first to past the last that a box covers: in the source (0) or the destination (1)."""
    return run + sum((axis.count - 1) * max(axis.strides[side], 0) for axis in axes)


def coalesced(run: int, axes: Sequence[Axis]) -> tuple[int, list[Axis]]:
    """The same box in the fewest axes and the longest run that does not depend on the tile."""
    inner_first: list[Axis] = []
    for axis in sorted((axis for axis in axes if axis.count > 1), key=lambda axis: abs(axis.destination)):
        last = inner_first[-1] if inner_first else None
        if last is None and axis.live is None and axis.source == axis.destination == run:
            run *= axis.count
        elif (
            last
            and last.live is None
            and axis.strides == (last.source * last.count, last.destination * last.count)
        ):
            live = None if axis.live is None else axis.live * last.count
            inner_first[-1] = last._replace(count=axis.count * last.count, live=live)
        else:
            inner_first.append(axis)
    return run, inner_first[::-1]


def repeated(
    axes: Sequence[Axis], eligible: Sequence[Axis], most: int
) -> Iterator[tuple[int, Axis, list[Axis]]]:
    """Gives the longest eligible axis to the instruction, `most` steps at a time, and the others to loops.

    Each item is the first step along that axis, the instruction's share of it, and the loops.
    """
    loops = list(axes)
    if not eligible:
        yield 0, Axis(1, 0, 0), loops
        return
    loops.remove(axis := max(eligible, key=lambda axis: axis.count))
    for first in range(0, axis.count, most):
        count, live = min(most, axis.count - first), axis.live
        if live is not None and axis.count > most:
            live = variable(Clamped(live - first, count))
        yield first, axis._replace(count=count, live=live), loops
