"""Plans one launch: its cores, the tiles of each family, and which core takes which."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

from ...hardware.costs import launch_ns
from ...hardware.units import BLOCK, Memory, ceil_div
from ..graph.affine import Extents, replaced
from ..graph.expressions import Group
from ..graph.grouping import Family, families
from ..policy import Policy
from .program import TileProgram
from .shapes import Shapes
from .tile import Ragged, Tile
from .timing import Work

_PROBE_ELEMENTS = 8192
_MAX_ROUNDS = 4
"""The most tiles that a core's share is cut into just to overlap them."""
_LEAST_GAIN = 0.02
"""The share of a launch's time that one more tile for each core has to save."""


@dataclass
class DoesNotFit(Exception):
    """Even the smallest tile of this program is too large."""

    program: TileProgram


@dataclass(frozen=True)
class Launch:
    cores: int
    programs: Sequence[TileProgram]
    weights: Sequence[int]
    """The time of one tile of each. Cores take runs of tiles that weigh about the same."""


def plan_launch(groups: Sequence[Group], policy: Policy, cores: int | None) -> Launch:
    soc = policy.soc
    tilers = [_Tiler(family, policy) for family in families(groups, policy)]
    total = Work(0, 0, 0, 0)
    for tiler in tilers:
        total = total.plus(tiler.work)
    most = min(sum(tiler.most_tiles for tiler in tilers), soc.vector_cores)

    def time(count: int, rounds: int) -> float:
        return launch_ns(soc, count) + total.scaled(1 / count).on(count, rounds)

    count = min(cores, most) if cores else min(range(1, most + 1), key=lambda count: time(count, 2))
    rounds = 1
    while rounds < _MAX_ROUNDS and time(count, rounds + 1) < (1 - _LEAST_GAIN) * time(count, rounds):
        rounds += 1
    times = [tiler.work.on(count, rounds) for tiler in tilers]
    programs = [
        program
        for tiler, share in zip(tilers, times, strict=True)
        for program in tiler.programs(count * share / sum(times), rounds, count, at_least=cores is not None)
    ]
    weights = [max(1, round(Work.of(soc, each.body).on(count, rounds))) for each in programs]
    count = (
        1
        if any(each.needs_one_core for each in programs)
        else min(count, sum(each.tiles for each in programs))
    )
    return Launch(count, programs, weights)


class _Tiler:
    """Plans one tile of a middling size first, to learn what the family's elements cost in time and in UB."""

    def __init__(self, family: Family, policy: Policy) -> None:
        self._family, self._policy, self._capacity = family, policy, policy.soc.usable(Memory.UB)
        self._shapes = Shapes(family.group, policy.soc)
        self._planned: dict[Extents, list[TileProgram]] = {}
        self.most_tiles = family.instances * (
            family.group.count // self._shapes.elements(self._shapes.smallest)
        )
        probes = self._plan(self._shapes.shape(1, _PROBE_ELEMENTS), policy.soc.vector_cores)
        self.work = Work(0, 0, 0, 0)
        for probe in probes:
            elements = self._shapes.elements(probe.tile.shape)
            tiles = family.instances * probe.tile.group.count / elements
            self.work = self.work.plus(Work.of(policy.soc, probe.body).scaled(tiles))
        self._most = self._room(probes)

    def programs(self, share: float, rounds: int, cores: int, at_least: bool) -> list[TileProgram]:
        """For `share` cores' worth of work, with `rounds` tiles for each core, or more if those would not fit."""
        family, shapes, most = self._family, self._shapes, self._most
        while True:
            each = max(rounds, ceil_div(family.instances * family.group.count, max(int(most * share), 1)))
            shape = shapes.shape(max(int(share * each / family.instances + 1e-6), 1), most, at_least)
            programs = self._plan(shape, cores)
            largest = max(programs, key=lambda program: program.ub_bytes)
            if largest.ub_bytes <= self._capacity:
                return programs
            if shape == shapes.smallest:
                raise DoesNotFit(largest)
            most = min(self._room(programs), min(most, shapes.elements(shape)) * 7 // 8)

    def _room(self, programs: Sequence[TileProgram]) -> int:
        """The elements of the largest tile that is likely to fit. A tile that is alone was not double-buffered."""
        needed = max(program.ub_bytes * (2 if program.tiles == 1 else 1) for program in programs)
        return self._shapes.elements(programs[0].tile.shape) * self._capacity // needed

    def _plan(self, shape: Extents, cores: int) -> list[TileProgram]:
        if shape not in self._planned:
            self._planned[shape] = list(self._peeled(self._family.group, shape, cores))
        return self._planned[shape]

    def _peeled(self, group: Group, shape: Extents, cores: int) -> Iterator[TileProgram]:
        try:
            program = TileProgram(replace(self._family, group=group), Tile(group, shape), self._policy, cores)
        except Ragged as ragged:
            for start, stop, extent in _even_parts(group, shape, ragged.axis):
                part = group.restricted(ragged.axis, start, stop)
                yield from self._peeled(part, replaced(shape, ragged.axis, extent), cores)
        else:
            yield program


def _even_parts(group: Group, shape: Extents, axis: int) -> list[tuple[int, int, int]]:
    """Ranges of an axis, each with a tile extent that divides it. A rest under a block shares the tile before it."""
    total, extent = group.extents[axis], shape[axis]
    step = prod(group.extents[axis + 1 :]) * min(write.value.size for write in group.writes)
    whole = total - total % extent
    cuts = [whole] if (total - whole) * step >= BLOCK else [whole - extent, (whole - extent + total) // 2]
    parts = zip([0, *cuts], [*cuts, total], strict=True)
    return [(start, stop, min(stop - start, extent)) for start, stop in parts if start < stop]
