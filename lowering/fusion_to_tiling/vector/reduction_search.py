"""Searches for the tile, the cores and the split of a group that has reduction axes.

A tile is some *rows*, which are points of the parallel axes, by a *length* of the reduction axes. Whole rows read
their input once, so they are tried first. Parts of rows are tried where those do not fit, leave cores idle, or
make the copies short.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from ....dialects.ascend import CumSumOp
from ....dialects.fusion import Extents, GroupOp, Schedule
from ....dialects.locations import error_at
from ....dialects.sizes import spell
from ....hardware.costs import launch_ns
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, ceil_div, round_up
from .distribution import Distribution
from .program import TileProgram
from .reduction_planner import ReductionPlanner, TileWork
from .sweeps import SweptRows
from .tile import NeedsPeeling, Tile, TiledGroup
from .tiler import FALLBACK_LEVELS, DoesNotFit, fitting_tilers, overflow_message, usable_ub

_PROBE_ELEMENTS = 4096
_LEAST_ELEMENTS = 1024
"""A smaller tile is not tried just to occupy more cores."""
_WIDTHS = (128, 1024)
"""The rows that a tile is tried with where they lie side by side in memory."""


@dataclass(frozen=True)
class ReductionTiling:
    """A group at one tile shape, with a box for each part of the parallel axes that had to be peeled off."""

    shape: Extents
    scratch_bytes: int | None
    whole: Sequence[TileProgram] = ()
    swept: Sequence[SweptRows] = ()

    @property
    def boxes(self) -> Sequence[TileProgram | SweptRows]:
        return self.whole or self.swept

    @property
    def programs(self) -> Sequence[TileProgram]:
        return self.whole or [program for box in self.swept for program in box.programs]

    @cached_property
    def ub_bytes(self) -> int:
        return max(box.ub_bytes for box in self.boxes)

    @property
    def buffers(self) -> int:
        return max(box.copies for box in self.boxes)

    @property
    def split(self) -> int:
        return self.swept[0].work.parts if self.swept else 1

    @property
    def items(self) -> int:
        """The most cores that can work at once."""
        return sum(box.tiles for box in self.whole) or max(box.items for box in self.swept)

    @property
    def needs_one_core(self) -> bool:
        return any(box.needs_one_core for box in self.boxes)

    def with_buffers(self, count: int) -> ReductionTiling:
        whole, swept = [p.with_copies(count) for p in self.whole], [p.with_copies(count) for p in self.swept]
        return replace(self, whole=whole, swept=swept)

    def with_split(self, parts: int) -> ReductionTiling:
        return replace(self, swept=[box.with_split(parts) for box in self.swept])


@dataclass(frozen=True)
class ReductionCandidate:
    tiling: ReductionTiling
    cores: int
    soc: Soc

    @cached_property
    def distribution(self) -> Distribution:
        return Distribution(self.soc, self.cores, self.tiling.whole)

    @cached_property
    def time_ns(self) -> float:
        if self.tiling.whole:
            return self.distribution.time_ns
        return launch_ns(self.soc, self.cores) + sum(box.time_ns(self.cores) for box in self.tiling.swept)


class ReductionTiler:
    """Plans the tiles of one group under one limit on scratch."""

    def __init__(self, group: TiledGroup, soc: Soc, scratch_bytes: int | None) -> None:
        """Raises `DoesNotFit` if no tile that the schedule allows fits."""
        self.group, self.scratch_bytes, self._soc, self._capacity = group, scratch_bytes, soc, usable_ub(soc)
        self._schedule, self._extents = group.op.schedule, group.op.extents
        self._parallel = [axis for axis in range(len(self._extents)) if axis not in group.reduction_axes]
        self._length = prod(self._extents[axis] for axis in group.reduction_axes)
        self._tilings: dict[Extents, ReductionTiling] = {}
        self._smallest = self._smallest_tiling()

    @property
    def is_cramped(self) -> bool:
        """Whether not even a tile of middling size fits, so that less scratch may be faster."""
        return self._schedule.tile is None and self._probe.ub_bytes > self._capacity

    @property
    def _probe(self) -> ReductionTiling:
        return self._tiling(self._shape(_PROBE_ELEMENTS // self._length, _PROBE_ELEMENTS))

    def _smallest_tiling(self) -> ReductionTiling:
        """The tile that the schedule gives, or else a very small one."""
        tile = self._schedule.tile or self._shape(1, BLOCK)
        if (least := prod(tile) * self.group.narrowest) > self._capacity:  # planning it could take very long
            raise DoesNotFit(least * (self._schedule.buffers or 1), self._schedule.buffers or 1)
        tiling = self._single_buffered_if_need_be(self._tiling(tile))
        if tiling.ub_bytes > self._capacity:
            raise DoesNotFit(tiling.ub_bytes, tiling.buffers)
        return tiling

    def tilings(self, cores: int) -> list[ReductionTiling]:
        """Those that are worth pricing for up to this many cores. They all fit."""
        if self._schedule.tile is not None:
            return [self._smallest]
        total, length = self.group.instances * self.group.count, self._length
        probe = self._probe
        most = max(prod(probe.shape) * self._capacity // probe.ub_bytes, 1) * 5 // 4
        shares = (ceil_div(total, count) for count in (max(cores // 4, 1), cores, 3 * cores))
        sizes = sorted({min(max(share, _LEAST_ELEMENTS), most) for share in shares})
        found: list[ReductionTiling | None] = []
        if length <= 2 * most and self._schedule.split in (None, 1):
            found += (self._fitting(ceil_div(size, length), length, is_whole=True) for size in sizes)
        if not any(each and self._is_good(each, cores) for each in found):
            sizes += [max(total // cores, 1)] if self._schedule.split else []
            for rows in self._rows_of_parts():
                parts = {
                    min(max(size // rows, 1), ceil_div(length, self._schedule.split or 1)) for size in sizes
                }
                found += (self._fitting(rows, part, is_whole=False) for part in sorted(parts))
                if (
                    (last := found[-1])
                    and 2 * last.items <= cores
                    and 64 * last.ub_bytes > 63 * self._capacity
                ):
                    # A split needs room for the results of all parts, so a tile that fills UB would rule it out.
                    longest = prod(last.shape[axis] for axis in self.group.reduction_axes)
                    found.append(self._fitting(rows, max(longest * 7 // 8, 1), is_whole=False))
        return list({each.shape: each for each in found if each}.values()) or [self._smallest]

    def _is_good(self, whole: ReductionTiling, cores: int) -> bool:
        """Whether parts of rows cannot do much better."""
        last = self.group.reduction_axes[-1] + 1
        is_narrow = prod(whole.shape[last:]) < min(prod(self._extents[last:]), _WIDTHS[0])
        leaves_cores_idle = 2 * whole.items <= cores and self._length > 2 * _LEAST_ELEMENTS
        is_serial = whole.needs_one_core or (whole.buffers == 1 and whole.items > cores)
        return not (is_narrow or leaves_cores_idle or is_serial)

    def _rows_of_parts(self) -> list[int]:
        """Among them are enough rows for their results to fill two blocks, which every chip can store."""
        rows, axes = self.group.count // self._length, self.group.reduction_axes
        storable = 2 * BLOCK // min(value.size for value in self.group.writes.values())
        is_innermost = axes[-1] == len(self._extents) - 1
        has_long_runs = is_innermost and self._extents[-1] >= _WIDTHS[0]
        options = [1] * is_innermost + [storable] + [*_WIDTHS] * (not has_long_runs)
        return sorted({min(each, rows) for each in options})

    def _fitting(self, rows: int, length: int, is_whole: bool) -> ReductionTiling | None:
        """The largest tile that fits. With `is_whole` it gives up rows, and otherwise length."""
        while (tiling := self._tiling(self._shape(rows, length))).ub_bytes > self._capacity:
            axes = self._parallel if is_whole else self.group.reduction_axes
            now = min(prod(tiling.shape[axis] for axis in axes), rows if is_whole else length)
            if now == 1:
                tiling = self._single_buffered_if_need_be(tiling)
                return tiling if tiling.ub_bytes <= self._capacity else None
            fewer = max(min(ceil_div(now * self._capacity, tiling.ub_bytes), now * 15 // 16), 1)
            rows, length = (fewer, length) if is_whole else (rows, fewer)
        return tiling

    def _single_buffered_if_need_be(self, tiling: ReductionTiling) -> ReductionTiling:
        is_free = tiling.ub_bytes > self._capacity and self._schedule.buffers is None
        return tiling.with_buffers(1) if is_free else tiling

    def _shape(self, rows: int, length: int) -> Extents:
        """Within each kind of axis, the innermost are whole. Cuts are even, and on round numbers."""
        shape, group = list(self._extents), self.group
        for axes, room in ((self._parallel, rows), (group.reduction_axes, length)):
            for axis in reversed(axes):
                is_whole = group.is_whole[axis] or axis >= (group.aligned_from or len(group.extents))
                if not is_whole and room < shape[axis]:
                    room = max(room, 1)
                    unit = 1 if axis != axes[-1] or room < 64 else 16 if room < 512 else 64
                    even = round_up(ceil_div(shape[axis], ceil_div(shape[axis], room)), unit)
                    shape[axis] = even if even <= room else room // unit * unit
                room //= shape[axis]
        return tuple(shape)

    def _tiling(self, shape: Extents) -> ReductionTiling:
        if shape not in self._tilings:
            boxes = list(self._boxes(Tile.over(self.group, shape[: len(self.group.extents)])))
            whole = [box for box in boxes if isinstance(box, TileProgram)]
            tiling = ReductionTiling(
                shape, self.scratch_bytes, whole, [box for box in boxes if isinstance(box, SweptRows)]
            )
            buffers = self._schedule.buffers
            self._tilings[shape] = tiling.with_buffers(buffers) if buffers else tiling
        return self._tilings[shape]

    def _boxes(self, tile: Tile) -> Iterator[TileProgram | SweptRows]:
        group = self.group
        try:
            if any(count > 1 and axis in group.reduction_axes for axis, count in enumerate(tile.counts)):
                box = SweptRows.of(group, tile, self._soc, self.scratch_bytes)
            else:
                planner = ReductionPlanner(
                    group, tile, self._soc, self.scratch_bytes, TileWork([*group.writes])
                )
                box = TileProgram.planned(planner, group.instances * prod(tile.counts) > 1)
        except NeedsPeeling as problem:
            axis = problem.axis
            step = min(prod(w.tensor.static_shape[axis + 1 :]) * v.size for w, v in group.writes.items())
            for start, stop in tile.even_ranges(axis, step):
                yield from self._boxes(tile.peeled(axis, start, stop))
        else:
            yield box


def reduction_overflow(op: GroupOp, soc: Soc, fallback_level: int) -> str | None:
    """As `ub_overflow`."""
    problems: list[DoesNotFit] = []
    fits = any(fitting_tilers(ReductionTiler, TiledGroup(op), soc, fallback_level + 1, problems))
    return None if fits else overflow_message(op.schedule, soc, problems)


class ReductionSearch:
    """`cores` holds as far as there is work for them. Those of the group's own schedule hold exactly."""

    def __init__(self, op: GroupOp, soc: Soc, cores: int | None) -> None:
        self.op, self._group, self._soc, self._given = op, TiledGroup(op), soc, op.schedule
        self._cores = op.schedule.cores or cores
        tilings, problems = list[ReductionTiling](), list[DoesNotFit]()
        for tiler in fitting_tilers(ReductionTiler, self._group, soc, FALLBACK_LEVELS, problems):
            tilings += tiler.tilings(self._cores or soc.vector_cores)
            if not tiler.is_cramped:
                break
        if not tilings:
            raise error_at(op, overflow_message(op.schedule, soc, problems))
        self._refusals: list[str] = []
        self._tried = [each for tiling in tilings for each in self._candidates(tiling)]
        if not self._tried:
            raise error_at(op, self._refusals[0])
        self.best = min(self._tried, key=lambda each: (-each.cores if cores else 0, each.time_ns))

    def _candidates(self, tiling: ReductionTiling) -> Iterator[ReductionCandidate]:
        most = self._cores or self._soc.vector_cores
        useful = min(most // tiling.items, tiling.swept[0].tiles_in_row) if tiling.swept else 1
        splits = [self._given.split] if self._given.split else sorted({1, useful // 4 or 1, useful or 1})
        for parts in splits:
            if problem := self._refusal(tiling, parts):
                self._refusals.append(problem)
            elif (split := tiling.with_split(parts)).ub_bytes > usable_ub(self._soc):
                sizes = f"{split.ub_bytes:,} bytes of UB, of {usable_ub(self._soc):,}"
                self._refusals.append(
                    f"split = {parts} cannot work: with all parts' results, a tile needs {sizes}"
                )
            else:
                yield from (
                    ReductionCandidate(split, count, self._soc) for count in self._counts(split, most)
                )

    def _counts(self, tiling: ReductionTiling, most: int) -> list[int]:
        if self._given.cores:
            return [self._given.cores]
        most = 1 if tiling.needs_one_core else min(most, tiling.items)
        if self._cores or tiling.split > 1:
            return [most]
        rounds = ceil_div(tiling.items, most)
        return sorted({ceil_div(tiling.items, rounds * factor) for factor in (1, 2, 3, 6)} | {most})

    def _refusal(self, tiling: ReductionTiling, parts: int) -> str | None:
        soc, given, group = self._soc, self._given, self._group
        tile, cores = f"tile = {spell(tiling.shape)}", self._cores or soc.vector_cores
        if tiling.needs_one_core and max(given.cores or 1, parts) > 1:
            field = f"split = {parts}" if parts > 1 else f"cores = {given.cores}"
            return (
                f"{field} cannot work with {tile}: it stores runs of under {BLOCK} bytes, which {soc.name} can "
                "only do with the scalar unit, and two cores could then share a line of memory"
            )
        cut = [
            axis in group.reduction_axes
            for axis in given.order or ()
            if tiling.shape[axis] < group.op.extents[axis]
        ]
        if cut != sorted(cut):
            return (
                f"order = {spell(given.order or ())} cannot work with {tile}: reduction axes must come last"
            )
        if parts == 1:
            return None
        tiles = tiling.swept[0].tiles_in_row if tiling.swept else 1
        if any(isinstance(value.op, CumSumOp) for value in group.reductions):
            cause = "a running sum takes the tiles of a row in order"
        elif not soc.cores.has_sync_all:
            cause = f"the cores of {soc.name} cannot wait for each other"
        elif parts > tiles:
            cause = f"{tile} cuts a row into {tiles}"
        elif parts * tiling.items > cores:
            cause = f"with {tile}, the parts of all rows need {parts * tiling.items} cores, not {cores}"
        else:
            return None
        return f"split = {parts} cannot work: {cause}"

    @property
    def schedule(self) -> Schedule:
        tiling, given = self.best.tiling, self._given
        return replace(
            given,
            cores=self.best.cores,
            tile=tiling.shape,
            buffers=given.buffers or tiling.buffers,
            scratch=tiling.scratch_bytes,
            split=tiling.split if tiling.swept else given.split,
        )

    @property
    def reason(self) -> str:
        best, tiling = self.best, self.best.tiling
        clauses = [f"the group takes {best.time_ns / 1000:.3f} us as modelled"]
        if given := self._given.given:
            clauses.append(f"{', '.join(given)} kept as given")
        if tiling.swept:
            clauses.append(
                f"a tile holds part of a row, so the row is swept {len(tiling.swept[0].sweeps)} time(s)"
            )
        else:
            clauses.append("a tile holds whole rows, so they are read once")
        if others := [each for each in self._tried if each is not best]:
            rival = min(others, key=lambda each: each.time_ns)
            theirs = Schedule(
                rival.cores, rival.tiling.shape, split=rival.tiling.split if rival.tiling.swept else None
            )
            clauses.append(
                f"the runner-up of {len(self._tried)} tried ({theirs}) takes {rival.time_ns / 1000:.3f} us"
            )
        if tiling.needs_one_core:
            clauses.append("its stores are under a block, so they need the scalar unit of a single core")
        clauses.append(f"a tile takes {tiling.ub_bytes:,} of {usable_ub(self._soc):,} bytes of UB")
        return "; ".join(clauses)
