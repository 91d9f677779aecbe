"""Searches for the cores and the tiles that make one launch fastest."""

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
from .dealing import Launch
from .program import TileProgram
from .shapes import Shapes
from .tile import Ragged, Tile
from .timing import Work

_PROBE_ELEMENTS = 8192
_MAX_ROUNDS = 4
"""The most tiles that a core's share is cut into just to overlap them."""
_ROUND_UP_FROM = 0.3
"""A family gets one tile more when its share of the cores comes this close to it."""
_SHORT_LAUNCH = 1.3
"""A launch on one core that takes under this many times the cost of starting it is not tuned."""
_CORE_STEP = 1.25
_LEAST_GAIN = 0.01
"""The share of a launch's time that more cores or more tiles have to save."""


@dataclass
class DoesNotFit(Exception):
    """Even the smallest tile needs this many bytes of UB."""

    needed: int


def plan_launch(groups: Sequence[Group], policy: Policy, cores: int | None) -> Launch:
    """`cores` fixes the cores, as far as there are tiles for them."""
    soc = policy.soc
    tilers = [_Tiler(family, policy) for family in families(groups, policy)]
    most = min(sum(tiler.most_tiles for tiler in tilers), cores or soc.vector_cores)

    def planned(count: int, rounds: int) -> Launch:
        times = [tiler.core_time(count) for tiler in tilers]
        programs = [
            program
            for tiler, time in zip(tilers, times, strict=True)
            for program in tiler.programs(count * time / sum(times), rounds, at_least=cores is not None)
        ]
        tiles = sum(program.tiles for program in programs)
        count = 1 if any(program.needs_one_core for program in programs) else min(count, tiles)
        even = count if cores else ceil_div(tiles, ceil_div(tiles, count))
        return min(
            (Launch(soc, n, programs) for n in sorted({even, count})), key=lambda launch: launch.time_ns
        )

    total, instances = Work.total(tiler.work for tiler in tilers), sum(t.family.instances for t in tilers)

    def rough(count: int) -> float:
        tiles = max(instances / count, 2)
        return launch_ns(soc, count) + total.scaled(1 / count / tiles).repeated(soc, tiles, count)

    count = most if cores else min(range(1, most + 1), key=rough)
    best, rounds = planned(count, 1), 1
    if count == 1 and best.time_ns < _SHORT_LAUNCH * launch_ns(soc, 1):
        return best
    for more in range(2, _MAX_ROUNDS + 1):
        if more <= rounds + 2 and _is_better(candidate := planned(count, more), best):
            best, rounds = candidate, more
    for step in () if cores else (_CORE_STEP, 1 / _CORE_STEP):
        while (other := min(max(round(count * step), 1), most)) != count:
            if not _is_better(candidate := planned(other, rounds), best):
                break
            best, count = candidate, other
    return best


def _is_better(candidate: Launch, best: Launch) -> bool:
    return candidate.time_ns < (1 - _LEAST_GAIN) * best.time_ns


class _Tiler:
    """Plans one tile of a middling size first, to learn what the family's elements cost in time and in UB."""

    def __init__(self, family: Family, policy: Policy) -> None:
        self.family, self._policy, self._capacity = family, policy, policy.soc.usable(Memory.UB)
        self._shapes = shapes = Shapes(family.group, policy)
        self._planned: dict[Extents, list[TileProgram]] = {}
        self.most_tiles = family.instances * (family.group.count // shapes.elements(shapes.smallest))
        probes = self._plan(shapes.shape(1, _PROBE_ELEMENTS))
        self.work = Work.total(
            probe.work.scaled(family.instances * probe.tile.group.count / shapes.elements(probe.tile.shape))
            for probe in probes
        )
        self._most = self._room(probes)

    def core_time(self, cores: int) -> float:
        """The time that all its tiles take of a launch on this many cores, added up over the cores."""
        work = self.work
        steady = max(work.load, work.compute, work.store, work.memory * cores)
        return steady + self.family.instances * self._policy.soc.timing.transfer_latency_ns

    def programs(self, share: float, rounds: int, at_least: bool) -> list[TileProgram]:
        """For `share` cores' worth of work, with `rounds` tiles for each core, or more if those would not fit."""
        family, shapes = self.family, self._shapes
        while True:
            each = max(
                rounds, ceil_div(family.instances * family.group.count, max(int(self._most * share), 1))
            )
            shape = shapes.shape(
                max(int(share * each / family.instances + _ROUND_UP_FROM), 1), self._most, at_least
            )
            programs = self._plan(shape)
            if max(program.ub_bytes for program in programs) <= self._capacity:
                return programs
            if shape == shapes.smallest:
                return [self._fitted(program) for program in programs]
            self._most = min(self._room(programs), min(self._most, shapes.elements(shape)) * 15 // 16)

    def _fitted(self, program: TileProgram) -> TileProgram:
        """A tile that cannot shrink gives up double buffering."""
        if program.ub_bytes > self._capacity:
            program = program.single_buffered()
        if program.ub_bytes > self._capacity:
            raise DoesNotFit(program.ub_bytes)
        return program

    def _room(self, programs: Sequence[TileProgram]) -> int:
        """The elements of the largest tile that is likely to fit."""
        needed = max(program.ub_bytes * 2 // program.copies for program in programs)
        return self._shapes.elements(programs[0].tile.shape) * self._capacity // needed

    def _plan(self, shape: Extents) -> list[TileProgram]:
        if shape not in self._planned:
            self._planned[shape] = list(self._peeled(self.family.group, shape))
        return self._planned[shape]

    def _peeled(self, group: Group, shape: Extents) -> Iterator[TileProgram]:
        try:
            program = TileProgram.of(replace(self.family, group=group), Tile(group, shape), self._policy)
        except Ragged as ragged:
            for start, stop, extent in _even_parts(group, shape, ragged.axis):
                part = group.restricted(ragged.axis, start, stop)
                yield from self._peeled(part, replaced(shape, ragged.axis, extent))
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
