"""Searches for the cores and the tiles of a launch on the vector unit.

A candidate is priced by planning its tile's instructions and adding up their costs in a closed form of the timing
model. The search starts from a rough guess of the cores, then tries more tiles for each core, then more or fewer cores.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ....dialects.fusion import GroupOp, JoinMethod, MergeOp, Schedule, Unit, choices
from ....dialects.locations import error_at
from ....dialects.tiling import HostBuilder
from ....dialects.tiling.attributes import LaunchKind
from ....hardware.costs import launch_ns
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, ceil_div
from ....transforms.fusion.align_rows import is_transposed
from ..launch_lowering import HostBuffers, LaunchLowering
from .distribution import Distribution
from .emit import emit_tiles
from .program import TileProgram
from .reduction_search import ReductionSearch
from .steps import Work
from .sweeps import SweepEmitter
from .tile_climbing import climbed, is_slow
from .tiler import Tiler, Tiling, tiler_for, usable_ub

_ROUNDS = (2, 3, 4, 6, 8)
"""The numbers of tiles that a core's share may be cut into just to overlap them."""
_SHORT_LAUNCH = 1.3
"""A launch on one core that takes under this many times the cost of starting it is not tuned."""
_CORE_STEP = 1.25
_LEAST_GAIN = 0.01
"""The share of a launch's time that more cores or more tiles have to save."""


class VectorLowering(LaunchLowering):
    @classmethod
    def handles(cls, group: GroupOp) -> bool:
        return group.unit is Unit.VECTOR

    def select_schedule(self, cores: int | None) -> dict[GroupOp, str]:
        reasons: dict[GroupOp, str] = {}
        searches, reductions = self._plan(cores)
        for each in reductions:
            reasons[each.op], each.op.schedule = each.reason, each.schedule
            _record_methods(each.best.tiling.programs, self.soc)
        for search in searches:
            for tiler, chosen in zip(search.tilers, search.best.tilings, strict=True):
                group = tiler.group.op
                reasons[group] = search.reason(tiler, chosen)
                tile = chosen.shape + group.extents[len(chosen.shape) :]
                buffers = group.schedule.buffers or chosen.buffers
                group.schedule = replace(
                    group.schedule,
                    cores=search.best.cores,
                    tile=tile,
                    buffers=buffers,
                    scratch=tiler.scratch_bytes,
                )
                _record_methods(chosen.programs, self.soc)
        return reasons

    def emit(self, host: HostBuilder, host_buffer: HostBuffers) -> Operation:
        searches, reductions = self._plan(None)
        chosen = [each.best for each in reductions]
        distributions = [search.best.distribution for search in searches]
        distributions += [each.distribution for each in chosen if each.tiling.whole]
        kind = LaunchKind.MIXED_0_1 if any(each.tiling.split > 1 for each in chosen) else None
        builder = self.kernel_builder(host, max(each.cores for each in (*distributions, *chosen)), kind)
        swept_bytes = max((each.tiling.ub_bytes for each in chosen if each.tiling.swept), default=0)
        emit_tiles(distributions, builder, host_buffer, swept_bytes)
        for each in chosen:
            for rows in each.tiling.swept:
                builder.describe([str(rows)])
                SweepEmitter(rows, each.cores, builder, host_buffer).emit()
        return builder.launch

    def _plan(self, cores: int | None) -> tuple[list[ScheduleSearch], list[ReductionSearch]]:
        """The elementwise groups are balanced together. Each reduction group is spread over the cores by itself."""
        groups, soc = self.launch.groups, self.soc
        for group in groups:
            if (given := group.schedule.cores) and given > soc.vector_cores:
                raise error_at(
                    group, f"cores = {given} is too many: {soc.name} has {soc.vector_cores} vector cores"
                )
        searches = _plan_elementwise([group for group in groups if not group.reduction_axes], soc, cores)
        reductions = [ReductionSearch(group, soc, cores) for group in groups if group.reduction_axes]
        programs = [program for search in searches for program in search.best.distribution.programs]
        programs += [program for search in reductions for program in search.best.tiling.programs]
        serial = [program.group.op for program in programs if program.needs_one_core]
        if reductions and cores != 1 and any(each.best.cores > 1 for each in (*searches, *reductions)):
            written = [buffer for group in groups for buffer in _written(group)]
            if any(written.count(buffer) > 1 for group in serial for buffer in _written(group)):
                return self._plan(1)
        return searches, reductions


def _written(group: GroupOp) -> set[SSAValue]:
    return {buffer for write in group.writes for buffer, _ in choices(write.buffer)}


def _record_methods(programs: Sequence[TileProgram], soc: Soc) -> None:
    """Writes down each method that, once it is given, leads to the same steps again."""
    joins = {join for program in programs for join in program.joins}
    methods = Counter[Operation](merge for merge, _ in joins)
    for merge, method in joins:
        # A table that stands in for transposes takes the parts as they lie in lanes. Asked for, it would pack them.
        is_by_table = method in (JoinMethod.GATHER, JoinMethod.SCATTER)
        stands_in = is_by_table and isinstance(merge, MergeOp) and is_transposed(merge, soc)
        # Peeled parts may use different methods, and then each keeps its own choice.
        if methods[merge] == 1 and not stands_in:
            merge.method = method


def _plan_elementwise(groups: Sequence[GroupOp], soc: Soc, cores: int | None) -> list[ScheduleSearch]:
    """One search for each number of cores that the groups give. Groups that give none go with the largest."""
    most = max((group.schedule.cores or 0 for group in groups), default=0) or None
    by_cores: dict[int | None, list[Tiler]] = {}
    for group in groups:
        by_cores.setdefault(group.schedule.cores or most, []).append(tiler_for(group, soc))
    searches = [
        ScheduleSearch(tilers, soc, given or cores, is_exact=bool(given))
        for given, tilers in by_cores.items()
    ]
    for program in (program for search in searches for program in search.best.distribution.programs):
        if program.needs_one_core and most and most > 1:
            raise error_at(
                program.group.op,
                f"cores = {most} cannot work with this tile: it stores runs of under {BLOCK} bytes, which "
                f"{soc.name} can only do with the scalar unit, and two cores could then share a line of memory\n"
                "note: use cores = 1 for the whole launch, or a tile with longer rows",
            )
    return searches


class ScheduleCandidate(NamedTuple):
    distribution: Distribution
    tilings: Sequence[Tiling]

    @property
    def cores(self) -> int:
        return self.distribution.cores

    @property
    def time_ns(self) -> float:
        return self.distribution.time_ns


class ScheduleSearch:
    """For groups that share their cores. Without `is_exact`, `cores` holds only as far as there are tiles for them."""

    def __init__(self, tilers: Sequence[Tiler], soc: Soc, cores: int | None, is_exact: bool) -> None:
        self.tilers: Sequence[Tiler] = tilers
        self._soc, self._cores, self._is_exact = soc, cores, is_exact
        self._tried: dict[tuple[object, ...], ScheduleCandidate] = {}
        self.best: ScheduleCandidate = self._search()
        self._climb()

    def _climb(self) -> None:
        """Searches again with better tiles, if there are any, for the groups that are far slower than a copy."""
        soc, before = self._soc, (self.tilers, self._tried, self.best)
        cores, pairs = self._cores or soc.vector_cores, zip(self.tilers, self.best.tilings, strict=True)
        self.tilers = [
            climbed(each, at, soc, cores) if is_slow(each, at, soc) else each for each, at in pairs
        ]
        if self.tilers != list(before[0]):
            self._tried = {}
            self.best = self._search()
            if not _is_better(self.best, before[2]):
                self.tilers, self._tried, self.best = before

    def _search(self) -> ScheduleCandidate:
        most = min(sum(tiler.most_tiles for tiler in self.tilers), self._cores or self._soc.vector_cores)
        count = most if self._cores else self._rough_cores(most)
        best, rounds, losses = self._candidate(count, 1), 1, 0
        if count == 1 and best.time_ns < _SHORT_LAUNCH * launch_ns(self._soc, 1):
            return best
        for more in _ROUNDS:
            if _is_better(candidate := self._candidate(count, more), best):
                best, rounds, losses = candidate, more, 0
            elif (losses := losses + (candidate.tilings != best.tilings)) == 2:
                break
        for step in () if self._cores else (_CORE_STEP, 1 / _CORE_STEP):
            while (other := min(max(round(count * step), 1), most)) != count:
                if not _is_better(candidate := self._candidate(other, rounds), best):
                    break
                best, count = candidate, other
        return best

    def _rough_cores(self, most: int) -> int:
        """The best count if the work could be cut up evenly."""
        soc, total = self._soc, Work.total(tiler.work for tiler in self.tilers)
        instances = sum(tiler.group.instances for tiler in self.tilers)

        def time_ns(count: int) -> float:
            tiles = max(instances / count, 2)
            return launch_ns(soc, count) + total.scaled(1 / count / tiles).repeated(soc, tiles, count)

        return min(range(1, most + 1), key=time_ns)

    def _candidate(self, count: int, rounds: int) -> ScheduleCandidate:
        """About `rounds` tiles for each of `count` cores, or on fewer cores where that takes no more rounds."""
        times = [tiler.core_time(count) for tiler in self.tilers]
        tilings = [
            tiler.tiling(count * time / sum(times), rounds, at_least=self._cores is not None)
            for tiler, time in zip(self.tilers, times, strict=True)
        ]
        programs = [program for each in tilings for program in each.programs]
        tiles = sum(program.tiles for program in programs)
        count = 1 if any(program.needs_one_core for program in programs) else min(count, tiles)
        if self._cores:
            counts = [self._cores if self._is_exact else count]
        else:
            counts = sorted({ceil_div(tiles, ceil_div(tiles, count)), count})
        candidates = [
            self._tried.setdefault(
                (cores, *(each.shape for each in tilings)),
                ScheduleCandidate(Distribution(self._soc, cores, programs), tilings),
            )
            for cores in counts
        ]
        return candidates[0] if len(candidates) == 1 else min(candidates, key=lambda each: each.time_ns)

    def reason(self, tiler: Tiler, chosen: Tiling) -> str:
        """Why this group got its part of the best candidate."""
        clauses = [f"the launch takes {self.best.time_ns / 1000:.3f} us as modelled"]
        if given := tiler.group.op.schedule.given:
            clauses.append(f"{', '.join(given)} kept as given")
        if others := [each for each in self._tried.values() if each is not self.best]:
            rival = min(others, key=lambda each: each.time_ns)
            shape = rival.tilings[self.tilers.index(tiler)].shape
            theirs = Schedule(rival.cores, shape + tiler.group.op.extents[len(shape) :])
            verdict = "is slower" if rival.time_ns > self.best.time_ns else f"saves under {_LEAST_GAIN:.0%}"
            clauses.append(
                f"the runner-up of {len(self._tried)} tried ({theirs}) {verdict}, at {rival.time_ns / 1000:.3f} us"
            )
        elif not {"cores", "tile"} <= given.keys():
            clauses.append("there is too little work to try others")
        if any(program.needs_one_core for program in chosen.programs):
            clauses.append("its stores are under a block, so they need the scalar unit of a single core")
        clauses.append(f"a tile takes {chosen.ub_bytes:,} of {usable_ub(self._soc):,} bytes of UB")
        if tiler.scratch_bytes and "scratch" not in given:
            clauses.append("scratch is limited to leave room for the tile")
        return "; ".join(clauses)


def _is_better(candidate: ScheduleCandidate, best: ScheduleCandidate) -> bool:
    return candidate is not best and candidate.time_ns < (1 - _LEAST_GAIN) * best.time_ns
