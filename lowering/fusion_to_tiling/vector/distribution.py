"""Distributes the tiles of a launch over its cores, in runs that take about the same time."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import gcd
from typing import NamedTuple

from ....hardware.costs import launch_ns
from ....hardware.soc import Soc
from ....hardware.units import ceil_div
from .program import TileProgram


class Share(NamedTuple):
    """Core `c` starts at tile `(c * step + shift) // weight`, as far as there is such a tile."""

    step: int
    shift: int
    weight: int

    def first(self, core: int, tiles: int) -> int:
        return min(max((core * self.step + self.shift) // self.weight, 0), tiles)


@dataclass(frozen=True)
class Distribution:
    soc: Soc
    cores: int
    programs: Sequence[TileProgram]

    @cached_property
    def shares(self) -> list[Share]:
        """Balances the load: lays the tiles end to end by estimated time, cuts that into one equal part a core,
        and assigns each tile by its midpoint.
        """
        if len(self.programs) == 1:
            common = gcd(self.programs[0].tiles, self.cores)
            return [Share(self.programs[0].tiles // common, 0, self.cores // common)]
        each_core = ceil_div(sum(each.tiles for each in self.programs), self.cores)
        times = (int(self._time(each, each_core, self.cores)) for each in self.programs)
        weights = [ceil_div(time, each_core) for time in times]
        total = sum(weight * each.tiles for weight, each in zip(weights, self.programs, strict=True))
        step = ceil_div(total, self.cores)
        shares, before = list[Share](), 0
        for program, weight in zip(self.programs, weights, strict=True):
            shares.append(Share(step, weight // 2 - before, weight))
            before += weight * program.tiles
        return shares

    @cached_property
    def time_ns(self) -> float:
        """The launch, and then its slowest core."""
        assigned = defaultdict[int, list[tuple[TileProgram, int]]](list)
        for program, share in zip(self.programs, self.shares, strict=True):
            core, tiles = max(-share.shift // share.step - 1, 0), program.tiles
            first = share.first(core, tiles)
            while first < tiles:
                if (following := share.first(core + 1, tiles)) > first:
                    assigned[core].append((program, following - first))
                core, first = core + 1, following
        cores_with = Counter(map(tuple, assigned.values()))
        demands = {
            load: sum(each.setup_work.memory + each.work.memory * n * each.rounds for each, n in load)
            for load in cores_with
        }
        slowest = 0.0
        for load, demand in demands.items():
            served = sum(min(demands[other], demand) * cores for other, cores in cores_with.items())
            sharers = served / demand if demand else 1.0
            slowest = max(slowest, sum(self._time(program, tiles, sharers) for program, tiles in load))
        return launch_ns(self.soc, self.cores) + slowest

    def _time(self, program: TileProgram, tiles: int, sharers: float) -> float:
        setup = program.setup_work
        before = max(setup.load, setup.read * sharers) + setup.compute
        return before + program.work.repeated(self.soc, tiles * program.rounds, sharers, program.copies)
