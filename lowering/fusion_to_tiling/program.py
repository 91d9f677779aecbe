"""Splits a tile's steps into what runs once and what runs for every tile."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from ...hardware.soc import Soc
from ...hardware.units import Pipe
from ..ascend_to_fusion.grouping import Family
from ..ascend_to_fusion.storage import Storage
from ..policy import Policy
from .allocations import Allocation, allocate
from .planner import TilePlanner
from .steps import Buffer, Step
from .tile import Tile
from .timing import Work

_ORDER = {Pipe.MTE2: 0, Pipe.MTE3: 2}
"""Where transfers stand in a tile: loads before all else, and stores after."""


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
        steps = sorted(planner.steps, key=lambda step: _ORDER.get(step.pipe, 1))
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
        return allocate(self.setup, self.body, self.copies)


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
