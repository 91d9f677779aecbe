"""The instructions of one tile as plain data, so that plans can be costed and compared before any IR exists."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute, SSAValue

from ....dialects.elements import Array, Element
from ....dialects.tiling import Instruction
from ....hardware.costs import Cost, nanoseconds
from ....hardware.soc import Soc
from ....hardware.units import Pipe
from .copy_axes import CopyAxis
from .tile_expr import TileExpr


@dataclass(eq=False)
class UbBuffer:
    """Bytes in UB. Each step that uses it says how far it reaches, so it needs no size of its own."""

    name: str
    private: bool = False
    """Whether no other value may ever share its bytes."""


@dataclass(frozen=True, eq=False)
class Table:
    """Constants that a step loads from `gm`."""

    values: Array
    name: str


class UbView(NamedTuple):
    """Where the elements of a nest lie in a buffer, in bytes."""

    buffer: UbBuffer
    offset: int
    strides: tuple[int, ...]


class StepPlace(NamedTuple):
    buffer: UbBuffer | SSAValue | Table
    """A value is the buffer of a `fusion.read` or a `fusion.write`."""
    offset: TileExpr
    reach: int = 0
    """How far into a buffer in UB the step goes, over all its loops."""


@dataclass(eq=False)
class Step:
    """One instruction in a nest of loops, which advance its first and its last place."""

    op_type: type[Instruction]
    places: Sequence[StepPlace]
    clauses: Mapping[str, TileExpr | Sequence[TileExpr]]
    pipe: Pipe
    cost: Cost
    """Of one execution, in a full tile."""
    properties: Mapping[str, Attribute | None] = field(default_factory=dict[str, Attribute | None])
    loops: Sequence[CopyAxis] = ()
    disjoint: bool = True
    """Whether it writes no byte that an earlier step wrote and nothing has read since."""
    location: LocationAttr | None = None
    inner_strides: Sequence[Sequence[int]] = ()
    """If the loops advance every place: for each loop, the strides of those between the first and the last."""

    @property
    def executions(self) -> int:
        return prod([loop.count for loop in self.loops]) if self.loops else 1

    @property
    def is_store(self) -> bool:
        return not isinstance(self.places[-1].buffer, UbBuffer)

    @property
    def may_share_lines(self) -> bool:
        """Whether it is a scalar store that could claim a line of memory which another tile writes too."""
        return self.pipe is Pipe.S and self.is_store

    @property
    def waits_for_data(self) -> bool:
        """Whether its addresses come from UB, so that it cannot move ahead of the steps that put them there."""
        return False

    @property
    def varies(self) -> bool:
        """Whether it differs from tile to tile in more than its places."""
        return False

    def buffers(self) -> list[UbBuffer]:
        return [place.buffer for place in self.places if isinstance(place.buffer, UbBuffer)]


def of_width(word: int) -> dict[str, Attribute]:
    """The properties of an instruction that moves elements of so many bytes, whatever their type."""
    return {"element_type": Element.integer(8 * word).ir_type}


def busy_ns(soc: Soc, steps: Iterable[Step]) -> float:
    issue = nanoseconds(soc, soc.timing.issue_cycles)
    return sum(step.executions * (step.cost.busy_ns + issue) for step in steps)


class Work(NamedTuple):
    """A closed form of the timing model, which is all that choosing cores and tiles needs.

    The first three fields are the nanoseconds that some steps take on each pipe of a core that runs alone. The last
    two are what they take of the memory that all cores share.
    """

    load: float = 0.0
    compute: float = 0.0
    store: float = 0.0
    read: float = 0.0
    write: float = 0.0

    @staticmethod
    def of(soc: Soc, steps: Sequence[Step]) -> Work:
        by_pipe: defaultdict[Pipe, list[Step]] = defaultdict(list)
        for step in steps:
            by_pipe[step.pipe].append(step)
        load, store = busy_ns(soc, by_pipe.pop(Pipe.MTE2, ())), busy_ns(soc, by_pipe.pop(Pipe.MTE3, ()))
        moving = [step for step in steps if step.cost.read_bytes or step.cost.write_bytes]
        read = sum(step.executions * step.cost.read_bytes for step in moving) / soc.timing.memory_read_gbps
        write = sum(step.executions * step.cost.write_bytes for step in moving) / soc.timing.l2_gbps
        return Work(load, busy_ns(soc, chain(*by_pipe.values())), store, read, write)

    @staticmethod
    def total(works: Iterable[Work]) -> Work:
        return Work(*map(sum, zip(*works, strict=True)))

    @property
    def memory(self) -> float:
        return self.read + self.write

    def scaled(self, factor: float) -> Work:
        return Work(*(each * factor for each in self))

    def repeated(self, soc: Soc, tiles: float, sharers: float, copies: int = 2) -> float:
        """The time of a core that does this once for each tile, while `sharers` cores use the memory alike."""
        load, store = max(self.load, self.read * sharers), max(self.store, self.write * sharers)
        latency = soc.timing.transfer_latency_ns
        # With no vector work between them, one buffer is held from the start of its load to the end of its store.
        held = max(load, store) + latency + self.compute if self.compute else load + store + 2 * latency
        period = max(load, self.compute, store, self.memory * sharers, held / copies)
        return load + self.compute + store + latency * (bool(load) + bool(store)) + (tiles - 1) * period
