"""Cuts one family into tiles that fit in UB."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

from ...dialects.layout import replaced
from ...hardware.units import BLOCK, ceil_div
from ..ascend_to_fusion.affine import Extents
from ..ascend_to_fusion.expressions import Group
from ..ascend_to_fusion.grouping import Family
from ..policy import Policy
from .program import TileProgram
from .shapes import Shapes
from .tile import Ragged, Tile
from .timing import Work

_PROBE_ELEMENTS = 8192

_ROUND_UP_FROM = 0.3
"""A family gets one tile more when its share of the cores comes this close to it."""


@dataclass
class DoesNotFit(Exception):
    """Even the smallest tile needs this many bytes of UB."""

    needed: int


class Tiler:
    """Plans one tile of a middling size first, to learn what the family's elements cost in time and in UB."""

    def __init__(self, family: Family, policy: Policy) -> None:
        self.family, self._policy, self._capacity = family, policy, policy.ub_bytes
        self._shapes = shapes = Shapes(family, policy)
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
            rounds_to_fit = ceil_div(family.instances * family.group.count, max(int(self._most * share), 1))
            tiles = int(share * max(rounds, rounds_to_fit) / family.instances + _ROUND_UP_FROM)
            shape = shapes.shape(max(tiles, 1), self._most, at_least)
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
