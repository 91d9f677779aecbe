"""Splits a tile's steps into what runs once and what runs for every tile, and gives them their buffers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from ...hardware.soc import Soc
from ...hardware.units import Pipe, round_up
from ..graph.grouping import Family
from ..graph.storage import Storage
from ..policy import Policy
from .planner import TilePlanner
from .steps import Buffer, Step
from .tile import Tile
from .timing import Work

_TRANSFERS = {Pipe.MTE2: 0, Pipe.MTE3: 2}
"""Where transfers stand in a tile: loads before all else, and stores after."""


@dataclass(eq=False)
class Allocation:
    name: str
    size: int
    copies: int
    private: bool


@dataclass(frozen=True, eq=False)
class TileProgram:
    """The code of one family at one tile shape."""

    family: Family
    tile: Tile
    soc: Soc
    setup: Sequence[Step]
    """What is the same for every tile, such as tables and broadcast operands."""
    body: Sequence[Step]
    notes: Sequence[str]
    copies: int
    """Of each buffer that the body loads or stores."""

    @staticmethod
    def of(family: Family, tile: Tile, policy: Policy) -> TileProgram:
        planner = TilePlanner(tile, policy)
        steps = sorted(planner.steps, key=lambda step: _TRANSFERS.get(step.pipe, 1))
        is_loop = family.instances * prod(tile.counts) > 1
        changing = _changing(steps, family.bindings) if is_loop else set(steps)
        setup, body = [s for s in steps if s not in changing], [s for s in steps if s in changing]
        return TileProgram(family, tile, policy.soc, setup, body, list(planner.notes), 2 if is_loop else 1)

    def single_buffered(self) -> TileProgram:
        return replace(self, copies=1)

    @cached_property
    def tiles(self) -> int:
        return self.family.instances * prod(self.tile.counts)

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
        """Scalar stores of two cores could share a line."""
        return any(step.pipe is Pipe.S and isinstance(step.places[-1].buffer, Storage) for step in self.body)

    @cached_property
    def allocations(self) -> dict[Buffer, Allocation]:
        """Buffers that transfers touch are doubled. The rest hand their bytes on once their last reader is done."""
        steps, sizes = [*self.setup, *self.body], Counter[Buffer]()
        last = {buffer: index for index, step in enumerate(steps) for buffer in step.buffers()}
        for buffer, _, reach in (place for step in steps for place in step.places):
            if isinstance(buffer, Buffer):
                sizes[buffer] = max(sizes[buffer], round_up(reach))
        made_once = {buffer for step in self.setup for buffer in step.buffers()}
        moved = {buffer for step in steps if step.pipe in _TRANSFERS for buffer in step.buffers()}
        kept = moved | {b for b in last if b.private or (b in made_once and last[b] >= len(self.setup))}
        allocations, free = dict[Buffer, Allocation](), list[Allocation]()
        for index, step in enumerate(steps):
            for buffer in (buffer for buffer in step.buffers() if buffer not in allocations):
                if buffer in kept or not free:
                    copies = self.copies if buffer in moved and buffer not in made_once else 1
                    allocations[buffer] = Allocation(buffer.name, sizes[buffer], copies, buffer.private)
                else:
                    allocations[buffer] = _take(free, sizes[buffer])
            free += (
                allocations[b] for b in dict.fromkeys(step.buffers()) if last[b] == index and b not in kept
            )
        return allocations


def _take(free: list[Allocation], size: int) -> Allocation:
    """The smallest that is large enough, or else the largest, which grows."""
    best = min(free, key=lambda each: (each.size < size, abs(each.size - size)))
    free.remove(best)
    best.name, best.size = "scratch", max(best.size, size)
    return best


def _changing(steps: Sequence[Step], rebound: Collection[Storage]) -> set[Step]:
    """The stores, the steps that depend on the tile, and all that write or read a buffer that those write."""
    varying: set[Buffer | Storage] = set(rebound)
    changing: set[Step] = set()
    while True:
        before = len(changing)
        for step in steps:
            is_store = isinstance(step.places[-1].buffer, Storage)
            if is_store or any(b in varying or not isinstance(offset, int) for b, offset, _ in step.places):
                changing.add(step)
                varying.add(step.places[-1].buffer)
        if len(changing) == before:
            return changing
