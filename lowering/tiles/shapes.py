"""Chooses the shape of a tile of a given size, by what its copies cost."""

from collections import Counter
from collections.abc import Iterator
from math import gcd, prod

from ...dialects.layout import replaced
from ...hardware.costs import SLOW_STORE_BYTES, load_cost, store_cost
from ...hardware.units import BLOCK, LANES, ceil_div, round_up
from ..graph.affine import Extents
from ..graph.expressions import Group
from ..policy import Policy
from .hulls import hulls

_TILE_BYTES = 1024
_BURST_BYTES = 16
"""What a tile and a burst are charged just for being one, so that ties go to the simpler plan."""


class Shapes:
    """Tiles grow from the smallest, each time doubling the axis that saves the most on transfers."""

    def __init__(self, group: Group, policy: Policy) -> None:
        self._soc, self._extents = policy.soc, group.extents[: group.outer]
        self._row = prod(group.extents[group.outer :])
        self._narrowest = min(value.size for value, _ in group.uses)
        self._accesses = Counter[tuple[int, tuple[int, ...], bool]]()
        """The bytes at one point of the outer axes, the strides along them, and whether it is a store."""
        for hull in hulls(group):
            strides = [abs(stride) * hull.size for stride in hull.access.strides]
            inner = zip(hull.reads[0][1][group.outer :], strides[group.outer :], strict=False)
            width = hull.width * prod(extent for extent, stride in inner if stride)
            self._accesses[width * hull.size, tuple(strides[: group.outer]), False] += 1
        for _, access, value, _ in group.writes:
            strides = [stride * value.size for stride in access.strides[: group.outer]]
            self._accesses[self._row * value.size, tuple(strides), True] += 1
        self._costs: dict[Extents, float] = {}
        self._growth = [self._smallest(group, not policy.caution)]

    def elements(self, shape: Extents) -> int:
        return prod(shape) * self._row

    @property
    def smallest(self) -> Extents:
        return self._growth[0]

    def shape(self, tiles: int, most: int, at_least: bool = False) -> Extents:
        """A shape of at most `most` elements that makes up to `tiles` tiles, or with `at_least` no fewer.

        The candidates are the two shapes of the growth around that size, each with one axis stretched to suit.
        """
        wanted, index = min(self.elements(self._extents) / tiles, most), 0
        while (grown := self._grown(index)) and self.elements(grown) <= wanted:
            index += 1
        bases = self._growth[max(index - 1, 0) : index + 2]
        options = (
            shape
            for base in bases
            for axis in range(len(base))
            for shape in self._stretched(base, axis, tiles, most, at_least)
        )
        fitting = [shape for shape in dict.fromkeys(options) if self.elements(shape) <= most]

        def time(shape: Extents) -> float:
            count = prod(map(ceil_div, self._extents, shape))
            return (self._cost(shape) * prod(shape) + _TILE_BYTES) * round_up(count, tiles)

        return min([self._growth[index], *fitting], key=time) if fitting else self._growth[index]

    def _stretched(
        self, shape: Extents, axis: int, tiles: int, most: int, at_least: bool
    ) -> Iterator[Extents]:
        """The extent that gives that many tiles, and the round ones near it, which may be better aligned."""
        others = prod(map(ceil_div, replaced(self._extents, axis), replaced(shape, axis)))
        longest, total = max(most // self.elements(replaced(shape, axis)), 1), self._extents[axis]
        pieces = max(ceil_div(tiles, others) if at_least else tiles // others, ceil_div(total, longest))
        extent = self._aligned(ceil_div(total, pieces), axis, longest)
        unit = 1 << max(extent.bit_length() - 2, 0)
        for each in (extent, extent // unit * unit, round_up(extent, unit))[: 2 if at_least else 3]:
            yield replaced(shape, axis, min(max(each, self.smallest[axis]), total))

    def _aligned(self, extent: int, axis: int, most: int) -> int:
        """Tiles start on a line of memory where that changes their size little, or else on a block."""
        inner = prod(self._extents[axis + 1 :]) * self._row
        if self._extents[axis] % extent == 0 and extent * inner % BLOCK == 0:
            return extent
        step = inner * self._narrowest
        for alignment, slack in ((self._soc.timing.line_bytes, 8), (BLOCK, 1)):
            unit = alignment // gcd(alignment, step)
            if extent >= slack * unit:
                return round_up(extent, unit) if round_up(extent, unit) <= most else extent // unit * unit
        return extent

    def _smallest(self, group: Group, in_full_lanes: bool) -> Extents:
        """Two blocks of the result if it has them, and whole lanes."""
        shape = [1] * len(self._extents)
        narrowest = min(write.value.size for write in group.writes)
        for axis in reversed(range(len(shape))):
            needed = ceil_div(2 * BLOCK, self.elements(tuple(shape)) * narrowest)
            is_in_lane = 0 < group.lane_axis <= axis
            power_of_two = 1 << (needed - 1).bit_length()
            shape[axis] = self._extents[axis] if is_in_lane else min(self._extents[axis], power_of_two)
        if group.lane_axis and in_full_lanes:
            shape[group.lane_axis - 1] = min(self._extents[group.lane_axis - 1], LANES)
        return tuple(shape)

    def _grown(self, index: int) -> Extents | None:
        if index + 1 == len(self._growth):
            shape = self._growth[index]
            options = [
                replaced(shape, axis, min(2 * shape[axis], self._extents[axis]))
                for axis in reversed(range(len(shape)))
                if shape[axis] < self._extents[axis]
            ]
            if not options:
                return None
            now = self._cost(shape)
            gain = [
                round((now - self._cost(each)) / now / (prod(each) / prod(shape) - 1), 3) for each in options
            ]
            self._growth.append(options[0 if self._stores_slowly(shape) else gain.index(max(gain))])
        return self._growth[index + 1]

    def _stores_slowly(self, shape: Extents) -> bool:
        """Short unaligned stores gain nothing from one doubling, and much from the several that make them long."""
        axis = max(axis for axis, extent in enumerate(shape) if extent < self._extents[axis])
        run = self.elements(shape[axis:])
        return any(
            is_store and run * width // self._row <= SLOW_STORE_BYTES and gcd(*strides[:axis]) % BLOCK
            for width, strides, is_store in self._accesses
        )

    def _cost(self, shape: Extents) -> float:
        """What an element takes of the bandwidth, or of a core's share of it, in bytes."""
        if shape not in self._costs:
            total = sum(copies * self._copy_cost(shape, *access) for access, copies in self._accesses.items())
            self._costs[shape] = total / prod(shape)
        return self._costs[shape]

    def _copy_cost(self, shape: Extents, run: int, strides: tuple[int, ...], is_store: bool) -> float:
        soc, bursts, alignment = self._soc, 1, self._soc.timing.line_bytes
        for stride, extent, whole in sorted(zip(strides, shape, self._extents, strict=True)):
            if bursts == 1 and stride < run + BLOCK:
                run += (extent - 1) * stride
                alignment = gcd(alignment, stride * extent * (extent < whole))
            else:
                bursts, alignment = bursts * extent, gcd(alignment, stride)
        if is_store:
            cost = store_cost(soc, bursts, run, alignment, soc.vector_cores)
        else:
            cost = load_cost(soc, bursts, run, alignment)
        rate = soc.timing.memory_read_gbps
        shared = cost.read_bytes + cost.write_bytes * rate / soc.timing.l2_gbps
        return max(shared, cost.busy_ns * rate / soc.vector_cores) + bursts * _BURST_BYTES
