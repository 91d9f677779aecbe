"""A second search for a group's tile, for when the first has left it far slower than a copy.

`TileShapes` goes by what transfers cost, and cannot see what a shape does to the rearrangements in UB: whether it
fills the lanes of a transpose, or leaves no room for one. This search plans every shape that it tries, so it sees all
of that, and takes too long to be the usual one. It climbs from a few shapes to whichever neighbour is faster.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import permutations
from math import inf, prod

from ....dialects.fusion import Extents
from ....dialects.layout import replaced
from ....dialects.tiling import CastOp, CompareOp, RoutineOp, SelectOp, VectorOp
from ....hardware.costs import launch_ns
from ....hardware.soc import Soc
from ....hardware.units import ceil_div
from .distribution import Distribution
from .steps import Work
from .tiler import FALLBACK_LEVELS, DoesNotFit, Tiler, Tiling, scratch_limits, usable_ub

_ARITHMETIC = (VectorOp, CastOp, CompareOp, SelectOp, RoutineOp)
_SLOW = 2.5
"""A tiling is slow if it takes this many times as long to move its elements as a dense copy would."""
_LEAST_LOSS = 2
"""It must also lose the launch this many times what starting it costs."""
_LEAST_GAIN = 0.97


def is_slow(tiler: Tiler, tiling: Tiling, soc: Soc) -> bool:
    """Whether another tile could save much. Arithmetic and lookups take as long in any."""
    group, cores, timing = tiler.group, soc.vector_cores, soc.timing
    if group.op.schedule.tile is not None or group.indices:
        return False
    work = Work.total(
        Work.of(soc, [step for step in each.body if step.op_type not in _ARITHMETIC]).scaled(
            each.tiles * (cores if each.needs_one_core else 1)
        )
        for each in tiling.programs
    )
    read = group.instances * sum(
        each.tensor.element.size
        * prod(n for n, stride in zip(each.tensor.static_shape, each.access.strides, strict=True) if stride)
        for each in group.reads
    )
    written = group.instances * group.count * sum(value.size for value in group.writes.values())
    shared = read / timing.memory_read_gbps + written / timing.l2_gbps
    dense = max(read / timing.load_gbps, written / timing.store_gbps, shared * cores)
    taken = max(work.load, work.compute, work.store, work.memory * cores)
    return taken > _SLOW * dense and taken - dense > _LEAST_LOSS * cores * launch_ns(soc, cores)


def climbed(tiler: Tiler, start: Tiling, soc: Soc, cores: int) -> Tiler:
    """A tiler that keeps to the fastest tile found for so many cores. Scratch is limited while that is slow."""
    climbs: list[_Climb] = []
    for scratch_bytes in scratch_limits(tiler.group.op, soc, FALLBACK_LEVELS):
        with suppress(DoesNotFit):
            climbs.append(climb := _Climb(Tiler(tiler.group, soc, scratch_bytes), soc, cores))
            climb.run(start.shape)
            if climb.best and not is_slow(tiler, climb.best, soc):
                break
    fastest = min(climbs, key=lambda each: each.time_ns, default=None)
    if fastest and fastest.best and fastest.time_ns < Distribution(soc, cores, start.programs).time_ns:
        return fastest.tiler.kept_to(fastest.best)
    return tiler


class _Climb:
    def __init__(self, tiler: Tiler, soc: Soc, cores: int) -> None:
        self.tiler, self.time_ns, self._soc, self._cores = tiler, inf, soc, cores
        self.best: Tiling | None = None
        self._extents, self._smallest = tiler.group.extents, tiler.smallest
        self._widest = tiler.group.row * max(value.size for value in tiler.group.writes.values())
        self._tried: set[Extents] = set()

    def run(self, start: Extents) -> None:
        for shape in (start, *self._seeds()):
            self._try(shape)
        while self.best:
            shape, before = self.best.shape, self.time_ns
            for neighbour in self._neighbours(shape):
                self._try(neighbour)
            if self.time_ns > _LEAST_GAIN * before:
                break

    def _seeds(self) -> Iterator[Extents]:
        """Shapes of two sizes that take the axes in the order of the result, or of a read, or the shortest first."""
        axes, group = range(len(self._extents))[::-1], self.tiler.group
        orders = {tuple(axes), tuple(sorted(axes, key=self._extents.__getitem__))}
        orders |= {tuple(sorted(axes, key=lambda at: abs(read.access.strides[at]))) for read in group.reads}
        for order in sorted(orders):
            for share in (8, 32):
                shape, most = self._smallest, usable_ub(self._soc) // share // self._widest
                for axis in order:
                    room = most * shape[axis] // prod(shape)
                    extent = (
                        self._extents[axis] if room >= self._extents[axis] else 1 << room.bit_length() >> 1
                    )
                    shape = self._resized(shape, axis, extent)
                yield shape

    def _neighbours(self, shape: Extents) -> Iterator[Extents]:
        """One axis twice as long, to a power of two, or half as long, or one of each."""
        axes = range(len(shape))
        for axis in axes:
            yield self._resized(shape, axis, 2 * shape[axis])
            yield self._resized(shape, axis, 1 << shape[axis].bit_length())
            yield self._resized(shape, axis, ceil_div(shape[axis], 2))
        for longer, shorter in permutations(axes, 2):
            grown = self._resized(shape, longer, 2 * shape[longer])
            if grown != shape:
                yield self._resized(grown, shorter, ceil_div(shape[shorter], 2))

    def _resized(self, shape: Extents, axis: int, extent: int) -> Extents:
        return replaced(shape, axis, min(max(extent, self._smallest[axis]), self._extents[axis]))

    def _try(self, shape: Extents) -> None:
        if shape in self._tried or prod(shape) * self._widest > usable_ub(self._soc):
            return
        self._tried.add(shape)
        with suppress(DoesNotFit):
            tiling = self.tiler.at(shape)
            cores = 1 if any(each.needs_one_core for each in tiling.programs) else self._cores
            if (time := Distribution(self._soc, cores, tiling.programs).time_ns) < self.time_ns:
                self.best, self.time_ns = tiling, time
