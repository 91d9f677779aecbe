"""Chooses the shape of a tile of a given size, by what its copies cost."""

from collections import Counter
from collections.abc import Iterator
from math import gcd, prod
from typing import NamedTuple

from xdsl.ir import SSAValue

from ....dialects.fusion import Extents, choices
from ....dialects.layout import replaced
from ....hardware.costs import SLOW_STORE_BYTES, load_cost, store_cost
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, LANES, ceil_div, round_up
from .tile import TiledGroup

_TILE_BYTES = 1024
_BURST_BYTES = 16
"""What a tile and a burst are charged just for being one, so that ties go to the simpler plan."""
_FAR = 1_000_003
"""An odd number of rows. Those that two indices pick count as this far apart: never adjacent, and no better aligned."""


class _Copy(NamedTuple):
    """A load or a store, in bytes: `run` at each point of the outer axes, which are `strides` apart."""

    run: int
    strides: tuple[int, ...]
    start: int
    """A number that its first address is a multiple of, in every instance."""
    is_store: bool


def _copies(group: TiledGroup) -> Iterator[_Copy]:
    shared = len(group.extents)

    def start(buffer: SSAValue, offset: int) -> int:
        return gcd(offset, *(shift for _, shift in choices(buffer)))

    for span in dict.fromkeys(group.spans.values()):
        strides = [abs(stride) * span.size for stride in span.access.strides]
        inner = zip(span.shape[shared:], strides[shared:], strict=False)
        run = span.width * span.size * prod(extent for extent, stride in inner if stride)
        yield _Copy(run, tuple(strides[:shared]), start(span.buffer, span.access.offset * span.size), False)
    for lookup in group.indices:
        size, looped = lookup.tensor.element.size, group.looped(lookup)
        apart = max(abs(axis.stride) for axis in lookup.indexing.axes) * _FAR
        strides = [apart if axis in looped else abs(s) for axis, s in enumerate(lookup.access.strides)]
        yield _Copy(group.row * size, tuple(s * size for s in strides[:shared]), 0, lookup in group.writes)
    for write, value in group.writes.items():
        if write in group.indices:
            continue
        strides = tuple(each * value.size for each in write.access.strides[:shared])
        yield _Copy(
            group.row * value.size, strides, start(write.buffer, write.access.offset * value.size), True
        )


class TileShapes:
    """Tiles grow from the smallest, each time doubling the axis that saves the most on transfers."""

    def __init__(self, group: TiledGroup, soc: Soc, in_full_lanes: bool) -> None:
        self._soc, self._extents, self._row, self._narrowest = soc, group.extents, group.row, group.narrowest
        self._copies = Counter(_copies(group))
        self._costs: dict[Extents, float] = {}
        self._burst_costs: dict[tuple[bool, int, int, int], float] = {}
        self._growth = [self._smallest(group, in_full_lanes)]

    def elements(self, shape: Extents) -> int:
        return prod(shape) * self._row

    @property
    def smallest(self) -> Extents:
        return self._growth[0]

    def shape(self, tiles: int, most: int, at_least: bool = False) -> Extents:
        """A shape of at most `most` elements that makes up to `tiles` tiles, or with `at_least` no fewer.

        It starts from the row-major shape and from the grown shapes nearest that size, stretches one axis of each
        to give that many tiles, and takes the cheapest.
        """
        wanted, index = min(self.elements(self._extents) / tiles, most), 0
        while (grown := self._grown(index)) and self.elements(grown) <= wanted:
            index += 1
        bases = self._growth[max(index - 1, 0) : index + 2]
        bases.append(self._row_major(wanted))
        options = (
            shape
            for base in dict.fromkeys(bases)
            for axis in range(len(base))
            for shape in self._stretched(base, axis, tiles, most, at_least)
        )
        fitting = [shape for shape in dict.fromkeys(options) if self.elements(shape) <= most]

        def time(shape: Extents) -> float:
            count = prod(map(ceil_div, self._extents, shape))
            return (self._ragged_cost(shape) * prod(shape) + _TILE_BYTES) * round_up(count, tiles)

        return min([self._growth[index], *fitting], key=time)

    def _row_major(self, elements: float) -> Extents:
        """The innermost axes whole, as far as that makes at most so many elements."""
        shape = self.smallest
        for axis in reversed(range(len(shape))):
            if self.elements(whole := replaced(shape, axis, self._extents[axis])) > elements:
                break
            shape = whole
        return shape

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

    def _smallest(self, group: TiledGroup, in_full_lanes: bool) -> Extents:
        """Two blocks of the result if it has them, and with `in_full_lanes` a row for each lane of a transpose."""
        shape = [1] * len(self._extents)
        narrowest = min(value.size for value in group.writes.values())
        for axis in reversed(range(len(shape))):
            needed = ceil_div(2 * BLOCK, self.elements(tuple(shape)) * narrowest)
            power_of_two = 1 << (needed - 1).bit_length()
            shape[axis] = (
                self._extents[axis] if group.is_whole[axis] else min(self._extents[axis], power_of_two)
            )
        if group.aligned_from and in_full_lanes and not group.is_whole[group.aligned_from - 1]:
            shape[group.aligned_from - 1] = min(self._extents[group.aligned_from - 1], LANES)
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
        """Whether a store is short and unaligned. It gains only after several doublings, which one step cannot see."""
        axis = max(axis for axis, extent in enumerate(shape) if extent < self._extents[axis])
        run = self.elements(shape[axis:])
        return any(
            copy.is_store
            and run * copy.run // self._row <= SLOW_STORE_BYTES
            and gcd(copy.start, *copy.strides[:axis]) % BLOCK
            for copy in self._copies
        )

    def _cost(self, shape: Extents) -> float:
        """What an element takes of the bandwidth, or of a core's share of it, in bytes."""
        if shape not in self._costs:
            total = sum(count * self._copy_cost(shape, copy) for copy, count in self._copies.items())
            self._costs[shape] = total / prod(shape)
        return self._costs[shape]

    def _ragged_cost(self, shape: Extents) -> float:
        """As `_cost`, but with the short tile that ends each row, whose copies may be slow."""
        axis = max((axis for axis, extent in enumerate(shape) if self._extents[axis] % extent), default=None)
        if axis is None:
            return self._cost(shape)
        total, rest = self._extents[axis], self._extents[axis] % shape[axis]
        return (self._cost(shape) * (total - rest) + self._cost(replaced(shape, axis, rest)) * rest) / total

    def _copy_cost(self, shape: Extents, copy: _Copy) -> float:
        run, bursts, alignment = copy.run, 1, gcd(self._soc.timing.line_bytes, copy.start)
        for stride, extent, whole in sorted(zip(copy.strides, shape, self._extents, strict=True)):
            if bursts == 1 and stride < run + BLOCK:
                run += (extent - 1) * stride
                alignment = gcd(alignment, stride * extent * (extent < whole))
            else:
                bursts, alignment = bursts * extent, gcd(alignment, stride)
        if (key := (copy.is_store, bursts, run, alignment)) not in self._burst_costs:
            self._burst_costs[key] = self._bursts_cost(*key)
        return self._burst_costs[key]

    def _bursts_cost(self, is_store: bool, bursts: int, run: int, alignment: int) -> float:
        soc = self._soc
        if is_store:
            cost = store_cost(soc, bursts, run, alignment, soc.vector_cores)
        else:
            cost = load_cost(soc, bursts, run, alignment)
        rate = soc.timing.memory_read_gbps
        shared = cost.read_bytes + cost.write_bytes * rate / soc.timing.l2_gbps
        return max(shared, cost.busy_ns * rate / soc.vector_cores) + bursts * _BURST_BYTES
