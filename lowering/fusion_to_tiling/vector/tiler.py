"""Cuts one group into tiles that fit in UB, keeping whatever its schedule gives."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import TypeVar

from ....dialects.fusion import Extents, GroupOp, Schedule
from ....dialects.locations import error_at
from ....dialects.sizes import spell
from ....hardware.soc import Soc
from ....hardware.units import Memory, ceil_div
from .distribution import Distribution
from .program import TileProgram
from .steps import Work
from .tile import NeedsPeeling, Tile, TiledGroup
from .tile_shapes import TileShapes

FALLBACK_LEVELS = 4
"""Each level above 0 lets one rearrangement take a quarter as much of UB, for groups that do not fit otherwise."""
_PROBE_ELEMENTS = 8192
_LIMIT_GAIN = 1.05
"""A limit on scratch must be this much faster, as it makes tiles over some size fall to the scalar unit."""
_ROUND_UP_FROM = 0.3
"""A group gets one tile more when its share of the cores comes this close to it."""

_Tiler = TypeVar("_Tiler")


@dataclass(frozen=True)
class Tiling:
    """A group at one tile shape. It is several programs if a short last tile had to be peeled off."""

    shape: Extents
    programs: Sequence[TileProgram]

    @property
    def ub_bytes(self) -> int:
        return max(program.ub_bytes for program in self.programs)

    @property
    def buffers(self) -> int:
        return max(program.copies for program in self.programs)

    def with_buffers(self, buffers: int) -> Tiling:
        """A peeled part that is a single tile has nothing to overlap, so it keeps one copy."""
        programs, is_peeled = self.programs, len(self.programs) > 1
        return Tiling(
            self.shape, [p.with_copies(1 if is_peeled and p.tiles == 1 else buffers) for p in programs]
        )


class DoesNotFit(Exception):
    def __init__(self, needed: int, buffers: int) -> None:
        self.needed, self.buffers = needed, buffers


class Tiler:
    """Plans one tile of a middling size first, to learn what the group's elements cost in time and in UB."""

    def __init__(self, group: TiledGroup, soc: Soc, scratch_bytes: int | None) -> None:
        """Raises `DoesNotFit` if no tile that the schedule allows fits."""
        self.group, self.scratch_bytes, self._soc, self._capacity = group, scratch_bytes, soc, usable_ub(soc)
        self._tile, self._buffers = group.op.schedule.tile, group.op.schedule.buffers
        self._tilings: dict[Extents, Tiling] = {}
        self.is_cramped = False
        """Whether not even a tile of middling size fits."""
        if self._tile is None:
            self._shapes = shapes = TileShapes(group, soc, in_full_lanes=scratch_bytes is None)
            probe = self._tiling(shapes.shape(1, _PROBE_ELEMENTS))
            self.is_cramped = probe.ub_bytes > self._capacity
            self._fitting = self._fitted(self._tiling(shapes.smallest)) if self.is_cramped else probe
            self.most_tiles = group.instances * (group.count // shapes.elements(shapes.smallest))
        else:
            written = prod(self._tile) * max(value.size for value in group.writes.values())
            if written > self._capacity:  # planning such a tile could take any amount of time
                raise DoesNotFit(written * (self._buffers or 1), self._buffers or 1)
            probe = self._fitting = self._fitted(self._tiling(self._tile[: len(group.extents)]))
            self.most_tiles = sum(program.tiles for program in probe.programs)
        self.work = self._total_work(probe)
        self._probe, self._most_elements = probe, self._room(probe)

    def gains_from_a_limit(self) -> bool:
        """Whether the tightest limit on scratch would make room. It may always if this tiler has one already."""
        if self.scratch_bytes:
            return True
        tightest = scratch_limits(self.group.op, self._soc, FALLBACK_LEVELS)[-1]
        limited = _programs(self.group, Tile.over(self.group, self._probe.shape), self._soc, tightest)
        return max(program.ub_bytes for program in limited) < self._probe.ub_bytes

    @property
    def smallest(self) -> Extents:
        return self._shapes.smallest

    def at(self, shape: Extents) -> Tiling:
        """Raises `DoesNotFit` if that shape does not."""
        return self._fitted(self._tiling(shape))

    def kept_to(self, tiling: Tiling) -> Tiler:
        """This tiler, which from now on acts as if its schedule gave that tile."""
        self._tile, self._fitting, self.work = tiling.shape, tiling, self._total_work(tiling)
        self.most_tiles = sum(program.tiles for program in tiling.programs)
        return self

    def core_time(self, cores: int) -> float:
        """The time that all its tiles take of a launch on this many cores, added up over the cores."""
        work = self.work
        steady = max(work.load, work.compute, work.store, work.memory * cores)
        return steady + self.group.instances * self._soc.timing.transfer_latency_ns

    def time_on_its_cores(self) -> float:
        """A rough figure, to compare limits on scratch by. The groups of a launch share the cores evenly."""
        launch = self.group.op.parent_block()
        cores = ceil_div(self._soc.vector_cores, len(launch.ops) if launch else 1)
        tilings = (self.tiling(cores, rounds, at_least=False) for rounds in (1, 4, 16))
        return min(Distribution(self._soc, cores, each.programs).time_ns for each in tilings)

    def tiling(self, share: float, rounds: int, at_least: bool) -> Tiling:
        """For `share` cores' worth of work, with `rounds` tiles for each core, or more if those would not fit."""
        if self._tile is not None:
            return self._fitting
        group, shapes = self.group, self._shapes
        while True:
            rounds_to_fit = ceil_div(group.instances * group.count, max(int(self._most_elements * share), 1))
            tiles = int(share * max(rounds, rounds_to_fit) / group.instances + _ROUND_UP_FROM)
            tiling = self._tiling(shapes.shape(max(tiles, 1), self._most_elements, at_least))
            if tiling.ub_bytes <= self._capacity:
                return tiling
            if tiling.shape == shapes.smallest:
                return self._fitting
            smaller = min(self._most_elements, shapes.elements(tiling.shape)) * 15 // 16
            self._most_elements = min(self._room(tiling), smaller)

    def _total_work(self, tiling: Tiling) -> Work:
        return Work.total(
            each.work.scaled(self.group.instances * prod(each.tile.covered) / prod(each.tile.shape))
            for each in tiling.programs
        )

    def _fitted(self, tiling: Tiling) -> Tiling:
        """A tile that cannot shrink gives up double buffering, unless the schedule asks for it."""
        if tiling.ub_bytes > self._capacity and self._buffers is None:
            tiling = tiling.with_buffers(1)
        if tiling.ub_bytes > self._capacity:
            raise DoesNotFit(tiling.ub_bytes, tiling.buffers)
        return tiling

    def _room(self, tiling: Tiling) -> int:
        """The elements of the largest tile that is likely to fit."""
        needed = max(each.ub_bytes * (self._buffers or 2) // each.copies for each in tiling.programs)
        return prod(tiling.programs[0].tile.shape) * self.group.row * self._capacity // needed

    def _tiling(self, shape: Extents) -> Tiling:
        if shape not in self._tilings:
            tiling = Tiling(
                shape,
                list(_programs(self.group, Tile.over(self.group, shape), self._soc, self.scratch_bytes)),
            )
            self._tilings[shape] = tiling.with_buffers(self._buffers) if self._buffers else tiling
        return self._tilings[shape]


def _programs(group: TiledGroup, tile: Tile, soc: Soc, scratch_bytes: int | None) -> Iterator[TileProgram]:
    try:
        program = TileProgram.of(group, tile, soc, scratch_bytes)
    except NeedsPeeling as problem:
        narrowest = min(value.size for value in group.writes.values())
        step_bytes = prod(tile.covered[problem.axis + 1 :]) * group.row * narrowest
        for start, stop in tile.even_ranges(problem.axis, step_bytes):
            yield from _programs(group, tile.peeled(problem.axis, start, stop), soc, scratch_bytes)
    else:
        yield program


def usable_ub(soc: Soc) -> int:
    """The most UB that a tile may take, so that no copy within it is too long for the chip."""
    return min(soc.usable(Memory.UB), soc.limits.longest_copy)


def tiler_for(op: GroupOp, soc: Soc) -> Tiler:
    """The tiler with no limit on scratch, unless that leaves room for only tiny tiles and a limit is faster."""
    problems, tilers = list[DoesNotFit](), list[Tiler]()
    for tiler in fitting_tilers(Tiler, TiledGroup(op), soc, FALLBACK_LEVELS, problems):
        tilers.append(tiler)
        if not tiler.is_cramped or not tiler.gains_from_a_limit():
            break
    if not tilers:
        raise error_at(op, overflow_message(op.schedule, soc, problems))
    if len(tilers) == 1:
        return tilers[0]
    times = [tiler.time_on_its_cores() for tiler in tilers]
    return next(tiler for tiler, time in zip(tilers, times, strict=True) if time <= _LIMIT_GAIN * min(times))


def ub_overflow(op: GroupOp, soc: Soc, fallback_level: int) -> str | None:
    """Why the group does not fit, if it does not, with scratch limits down to that of this level."""
    if op.schedule == Schedule() and _smallest_tile_fits(TiledGroup(op), soc):
        return None
    problems: list[DoesNotFit] = []
    fits = any(fitting_tilers(Tiler, TiledGroup(op), soc, fallback_level + 1, problems))
    return None if fits else overflow_message(op.schedule, soc, problems)


def _smallest_tile_fits(group: TiledGroup, soc: Soc) -> bool:
    """The usual case, which takes less work to show than a `Tiler` does."""
    tile = Tile.over(group, TileShapes(group, soc, in_full_lanes=True).smallest)
    return all(each.with_copies(1).ub_bytes <= usable_ub(soc) for each in _programs(group, tile, soc, None))


def fitting_tilers(
    make: Callable[[TiledGroup, Soc, int | None], _Tiler],
    group: TiledGroup,
    soc: Soc,
    levels: int,
    problems: list[DoesNotFit],
) -> Iterator[_Tiler]:
    """One for each limit on scratch that leaves room for a tile, from the most scratch to the least."""
    for scratch_bytes in scratch_limits(group.op, soc, levels):
        try:
            yield make(group, soc, scratch_bytes)
        except DoesNotFit as problem:
            problems.append(problem)


def scratch_limits(op: GroupOp, soc: Soc, levels: int) -> list[int | None]:
    """The one that the schedule gives, or else one for each fallback level."""
    if op.schedule.scratch:
        return [op.schedule.scratch]
    return [None, *(max(usable_ub(soc) >> 2 * level, 1) for level in range(1, levels))]


def overflow_message(schedule: Schedule, soc: Soc, problems: Sequence[DoesNotFit]) -> str:
    least = min(problems, key=lambda problem: problem.needed)
    tile = "the smallest tile of this group" if schedule.tile is None else f"tile = {spell(schedule.tile)}"
    buffers = f" with buffers = {least.buffers}" if schedule.buffers else ""
    reserve = f" less a reserve of {soc.ub_reserve:,}" if soc.ub_reserve else ""
    longest = usable_ub(soc)
    limit = f", of which one copy can move {longest:,}" if longest < soc.usable(Memory.UB) else ""
    advice = (
        "\nnote: make the tile smaller" + ", or use fewer buffers" * (least.buffers > 1)
        if schedule.tile
        else ""
    )
    has = f"{soc.name} has {soc.capacity[Memory.UB]:,}{reserve}{limit}"
    return f"{tile}{buffers} needs {least.needed:,} bytes of UB, and {has}{advice}"
