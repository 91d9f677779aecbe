"""Chooses the shape of a tile of a given size, by what its copies cost."""

from collections import Counter
from math import gcd, prod

from ...hardware.costs import load_cost
from ...hardware.units import BLOCK, LANES, ceil_div, round_up
from ..graph.affine import Extents, replaced
from ..graph.expressions import Group
from ..policy import Policy
from .hulls import hulls

_TILE_BYTES = 1024
"""What a tile is charged for being one, as bandwidth."""


class Shapes:
    """Tiles grow from the smallest, each time doubling the axis that saves the most on transfers."""

    def __init__(self, group: Group, policy: Policy) -> None:
        self._soc, self._extents = policy.soc, group.extents[: group.outer]
        self._row = prod(group.extents[group.outer :])
        self._narrowest = min(value.size for value, _ in group.uses)
        self._accesses = Counter[tuple[int, tuple[int, ...]]]()
        """The bytes at one point of the outer axes, and the strides along them."""
        for hull in hulls(group):
            strides = [abs(stride) * hull.size for stride in hull.access.strides]
            inner = zip(hull.reads[0][1][group.outer :], strides[group.outer :], strict=False)
            width = hull.width * prod(extent for extent, stride in inner if stride)
            self._accesses[width * hull.size, tuple(strides[: group.outer])] += 1
        for _, access, value, _ in group.writes:
            self._accesses[
                self._row * value.size, tuple(s * value.size for s in access.strides[: group.outer])
            ] += 1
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
            self._stretched(base, axis, tiles, most, at_least) for base in bases for axis in range(len(base))
        )
        fitting = [shape for shape in dict.fromkeys(options) if self.elements(shape) <= most]

        def time(shape: Extents) -> float:
            count = prod(map(ceil_div, self._extents, shape))
            return (self._cost(shape) * prod(shape) + _TILE_BYTES) * round_up(count, tiles)

        return min([self._growth[index], *fitting], key=time) if fitting else self._growth[index]

    def _stretched(self, shape: Extents, axis: int, tiles: int, most: int, at_least: bool) -> Extents:
        others = prod(map(ceil_div, replaced(self._extents, axis), replaced(shape, axis)))
        longest, total = max(most // self.elements(replaced(shape, axis)), 1), self._extents[axis]
        pieces = max(ceil_div(tiles, others) if at_least else tiles // others, ceil_div(total, longest))
        extent = self._aligned(ceil_div(total, pieces), axis, longest)
        return replaced(shape, axis, min(max(extent, self.smallest[axis]), total))

    def _aligned(self, extent: int, axis: int, most: int) -> int:
        """Tiles start on a line of memory where that changes their size little, or else on a block."""
        if (
            self._extents[axis] % extent == 0
            and extent * prod(self._extents[axis + 1 :]) * self._row % BLOCK == 0
        ):
            return extent
        step = prod(self._extents[axis + 1 :]) * self._row * self._narrowest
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
            shape[axis] = (
                self._extents[axis]
                if is_in_lane
                else min(self._extents[axis], 1 << (needed - 1).bit_length())
            )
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
            self._growth.append(options[gain.index(max(gain))])
        return self._growth[index + 1]

    def _cost(self, shape: Extents) -> float:
        """The bandwidth that an element takes, in bytes."""
        total = 0.0
        for (run, strides), copies in self._accesses.items():
            bursts, alignment = 1, self._soc.timing.line_bytes
            for stride, extent in sorted(zip(strides, shape, strict=True)):
                if bursts == 1 and stride < run + BLOCK:
                    run += (extent - 1) * stride
                elif extent > 1:
                    bursts, alignment = bursts * extent, gcd(alignment, stride)
            total += copies * (load_cost(self._soc, bursts, run, alignment).read_bytes + bursts * BLOCK)
        return total / prod(shape)
