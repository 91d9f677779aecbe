"""Splits a tile's steps into what runs once and what runs for every tile, and gives their buffers bytes in UB."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from xdsl.ir import SSAValue

from ....dialects.fusion import JoinMethod, LookupOp, MergeOp, PickOp
from ....hardware.soc import Soc
from ....hardware.units import Pipe, round_up
from .planner import TilePlanner
from .steps import Step, UbBuffer, Work
from .tile import Tile, TiledGroup

_ORDER = {Pipe.MTE2: 0, Pipe.MTE3: 2}
"""Where transfers stand in a tile: loads before all else, and stores after."""


@dataclass(frozen=True, eq=False)
class TileProgram:
    """The code of one group at one tile shape, or of one peeled part of the group."""

    group: TiledGroup
    tile: Tile
    soc: Soc
    setup: Sequence[Step]
    """What is the same for every tile, such as tables and broadcast operands."""
    body: Sequence[Step]
    notes: Sequence[str]
    joins: Collection[tuple[MergeOp | LookupOp, JoinMethod]]
    copies: int
    """Of each buffer that the body loads or stores."""

    @staticmethod
    def of(group: TiledGroup, tile: Tile, soc: Soc, scratch_bytes: int | None) -> TileProgram:
        """Double-buffered, if there is more than one tile."""
        is_loop = group.instances * prod(tile.counts) > 1
        return TileProgram.planned(TilePlanner(group, tile, soc, scratch_bytes), is_loop)

    @staticmethod
    def planned(planner: TilePlanner, is_loop: bool, carried: Iterable[UbBuffer] = ()) -> TileProgram:
        """Each tile changes the `carried` buffers for the next."""
        group, tile, soc = planner.subject
        steps = sorted(
            planner.steps,
            key=lambda step: 1 if step.waits_for_data and not step.is_store else _ORDER.get(step.pipe, 1),
        )
        changing = _changing(steps, carried) if is_loop else set(steps)
        setup, body = [s for s in steps if s not in changing], [s for s in steps if s in changing]
        return TileProgram(
            group, tile, soc, setup, body, list(planner.notes), planner.joins, 2 if is_loop else 1
        )

    def with_copies(self, copies: int) -> TileProgram:
        return self if copies == self.copies else replace(self, copies=copies)

    @cached_property
    def tiles(self) -> int:
        """The tiles that cores can share out. Those along an ordered axis stay together, and count as one."""
        return self.group.instances * prod(self.tile.counts) // self.rounds

    @cached_property
    def rounds(self) -> int:
        """The tiles along the ordered axis, if there is one."""
        return prod(self.tile.counts[axis] for axis in self.group.ordered)

    @cached_property
    def work(self) -> Work:
        """Of one full tile."""
        return Work.of(self.soc, self.body)

    @cached_property
    def setup_work(self) -> Work:
        return Work.of(self.soc, self.setup)

    @cached_property
    def ub_bytes(self) -> int:
        return sum(each.size * each.copies for each in set(self.allocations.values()))

    @property
    def needs_one_core(self) -> bool:
        """Scalar stores of two cores could share a line, and the parts of a peeled ordered axis must take turns."""
        is_peeled = any(self.tile.covered[axis] < self.group.extents[axis] for axis in self.group.ordered)
        return is_peeled or any(step.may_share_lines for step in self.body)

    @cached_property
    def allocations(self) -> dict[UbBuffer, UbAllocation]:
        return _allocate(self.setup, self.body, self.copies)


def buffering_notes(copies: int) -> list[str]:
    return {1: [], 2: ["double-buffered"]}.get(copies, [f"{copies} buffers"])


def _changing(steps: Sequence[Step], carried: Iterable[UbBuffer]) -> set[Step]:
    """The stores, the steps that depend on the tile, and all that write or read a buffer that those write."""
    buffers = (place.buffer for step in steps for place in step.places)
    varying: set[Hashable] = {
        each for each in buffers if isinstance(each, SSAValue) and isinstance(each.owner, PickOp)
    }
    varying.update(carried)
    changing: set[Step] = set()
    while True:
        before = len(changing)
        for step in steps:
            if step not in changing and (
                step.is_store
                or step.varies
                or any(b in varying or not isinstance(offset, int) for b, offset, _ in step.places)
            ):
                changing.add(step)
                varying.add(step.places[-1].buffer)
        if len(changing) == before:
            return changing


@dataclass(eq=False)
class UbAllocation:
    name: str
    size: int
    copies: int
    private: bool


def _allocate(setup: Sequence[Step], body: Sequence[Step], copies: int) -> dict[UbBuffer, UbAllocation]:
    """A buffer that the body loads or stores has `copies` copies. The others reuse bytes whose last reader is done."""
    steps = [*setup, *body]
    sizes = _sizes(steps)
    last = {buffer: index for index, step in enumerate(steps) for buffer in step.buffers()}
    made_once = {buffer for step in setup for buffer in step.buffers()}
    moved = {buffer for step in steps if step.pipe in (Pipe.MTE2, Pipe.MTE3) for buffer in step.buffers()}
    kept = moved | {b for b in last if b.private or (b in made_once and last[b] >= len(setup))}
    allocations, free = dict[UbBuffer, UbAllocation](), list[UbAllocation]()
    for index, step in enumerate(steps):
        buffers = dict.fromkeys(step.buffers())
        for buffer in (buffer for buffer in buffers if buffer not in allocations):
            if buffer in kept or not free:
                count = copies if buffer in moved and buffer not in made_once else 1
                allocations[buffer] = UbAllocation(buffer.name, sizes[buffer], count, buffer.private)
            else:
                allocations[buffer] = _take(free, sizes[buffer])
        free += (allocations[buffer] for buffer in buffers if last[buffer] == index and buffer not in kept)
    return allocations


def _sizes(steps: Sequence[Step]) -> Counter[UbBuffer]:
    sizes = Counter[UbBuffer]()
    for buffer, _, reach in (place for step in steps for place in step.places):
        if isinstance(buffer, UbBuffer):
            sizes[buffer] = max(sizes[buffer], round_up(reach))
    return sizes


def _take(free: list[UbAllocation], size: int) -> UbAllocation:
    """The smallest that is large enough, or else the largest, which grows."""
    best = min(free, key=lambda each: (each.size < size, abs(each.size - size)))
    free.remove(best)
    best.name, best.size = "scratch", max(best.size, size)
    return best
