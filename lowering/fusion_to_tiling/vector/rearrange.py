"""Chooses the cheapest way that the chip has to rearrange elements in UB."""

from collections.abc import Iterator, Sequence
from math import gcd
from operator import itemgetter
from typing import NamedTuple

from ....dialects.arithmetic import Function
from ....dialects.elements import Array, Element
from ....dialects.fusion import Access, JoinMethod
from ....dialects.tiling.shuffles import OFFSET_BYTES
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, ceil_div, round_up
from ....transforms.fusion.legalize.instructions import Compute, Half, Pair
from .computes import compute_steps
from .copy_axes import CopyAxis
from .moves import UbMove, block_copies, doublings, pattern_picks, scalar_moves, word_size
from .offset_tables import (
    Tables,
    can_scatter,
    can_widen,
    gather,
    gather_ns,
    offset_table,
    scatter,
    widened,
    widened_gather_ns,
)
from .steps import Step, StepPlace, UbBuffer, UbView, busy_ns
from .transposes import (
    TransposedSources,
    grid_transposes,
    lane_transposes,
    matrix_transposes,
    padded_transposes,
    sliced_transposes,
)

_LEAST_COPIED_BLOCKS = 4
_TABLE_FACTOR = 1.1
"""What a gather is charged for its table, which takes UB and has to be built on each core."""


class Rearrangement(NamedTuple):
    method: JoinMethod
    steps: list[Step]


class Rearranger:
    """Serves one tile, so that it builds each table and transposes each source only once."""

    def __init__(self, soc: Soc, scratch_bytes: int | None) -> None:
        self.soc, self._scratch_bytes = soc, scratch_bytes
        self._tables: Tables = {}
        self._transposed: TransposedSources = {}

    def rearrange(self, move: UbMove, readers: int = 1) -> Rearrangement:
        """A move into a buffer of its own, where anything between and after its runs may be overwritten.

        `readers` counts the moves like it that read the same source, and so share the cost of transposing that.
        """
        soc, move = self.soc, move.coalesced()
        if move.grain < BLOCK and (broadcast := self._outer_broadcast(move) or self._inner_broadcast(move)):
            return broadcast

        def price(option: Rearrangement, transposed: TransposedSources) -> float:
            sources = transposed.values() if readers > 1 else ()
            shared = [step for step in option.steps if step.places[-1].buffer in sources]
            return busy_ns(soc, option.steps) - busy_ns(soc, shared) * (1 - 1 / readers)

        options = ((price(*option), *option) for option in self._without_tables(move))
        (time, best, transposed), gathering = min(options, key=itemgetter(0)), gather_ns(soc, [move])
        if self._has_room(move.destination_end * OFFSET_BYTES):
            if gathering is not None and gathering * _TABLE_FACTOR < time:
                return Rearrangement(JoinMethod.GATHER, gather(soc, [move], self._tables))
            if gathering is None and (wide := widened_gather_ns(soc, move)) and wide * _TABLE_FACTOR < time:
                steps = widened(soc, [move], lambda wide: gather(soc, wide, self._tables))
                return Rearrangement(JoinMethod.GATHER, steps)
        self._transposed = transposed
        return best

    def shuffle_halves(self, instruction: Half | Pair, views: Sequence[UbView], count: int) -> list[Step]:
        """Splits or pairs `count` consecutive values of 64 bits. `views` has the sources first."""

        def copied(source: UbView, to: UbView, size: int) -> list[Step]:
            return block_copies(
                self.soc, UbMove(source.buffer, source.offset, to.buffer, to.offset, size, ())
            )

        steps, own, word = list[Step](), UbView(UbBuffer("halves"), 0, ()), Element.I32.size
        if isinstance(instruction, Half):
            source = views[0]._replace(offset=views[0].offset + word * instruction.is_high)
            axes = [CopyAxis(count, 2 * word, word)]
        else:
            source, apart = UbView(UbBuffer("halves"), 0, ()), round_up(count * word)
            steps += copied(views[0], source, apart) + copied(views[1], source._replace(offset=apart), apart)
            axes = [CopyAxis(count, word, 2 * word), CopyAxis(2, apart, word)]
        steps += self.rearrange(UbMove(source.buffer, source.offset, own.buffer, 0, word, axes)).steps
        # A rearrangement may write past its last element, and so may a copy. `x or x` stops there.
        words = count * instruction.result.size // word
        return steps + compute_steps(
            self.soc, Compute(Function.OR, Element.I32), [own, own, views[-1]], words
        )

    def table(self, offsets: Array, periods: set[int]) -> tuple[StepPlace, list[Step]]:
        """A table of offsets in UB, and the steps that are still needed to put it there."""
        return offset_table(self.soc, offsets, periods, self._tables)

    def _without_tables(self, move: UbMove) -> Iterator[tuple[Rearrangement, TransposedSources]]:
        """Each way, with the sources that the tile will have transposed if it is chosen."""
        soc, before = self.soc, self._transposed
        if move.grain == BLOCK:
            yield Rearrangement(JoinMethod.COPY, block_copies(soc, move)), before
            return
        yield Rearrangement(JoinMethod.SCALAR, scalar_moves(soc, move)), before
        if steps := matrix_transposes(soc, move):
            yield Rearrangement(JoinMethod.TRANSPOSE, steps), before
            return
        if steps := pattern_picks(soc, move):
            yield Rearrangement(JoinMethod.GATHER, steps), before
        if (padded := padded_transposes(soc, move)) and self._if_small(padded[0]):
            for rest, transposed in self._without_tables(padded[1]):
                if rest.method is not JoinMethod.SCALAR:
                    yield Rearrangement(JoinMethod.TRANSPOSE, padded[0] + rest.steps), transposed
        if steps := self._if_small(lane_transposes(soc, [move], 0, transposed := dict(before))):
            yield Rearrangement(JoinMethod.TRANSPOSE, steps), transposed
        if steps := self._if_small(self._widened_transposes([move], 0)):
            yield Rearrangement(JoinMethod.TRANSPOSE, steps), before
        if steps := self._if_small(sliced_transposes(soc, move, transposed := dict(before))):
            yield Rearrangement(JoinMethod.TRANSPOSE, steps), transposed
        for index in range(len(move.axes) + 1) if move.axes and not soc.gather_bits else ():
            if steps := self._if_small(grid_transposes(soc, move, index)):
                yield Rearrangement(JoinMethod.TRANSPOSE, steps), before

    def join(
        self, moves: Sequence[UbMove], shared: int, method: JoinMethod | None, by_lanes: bool
    ) -> Rearrangement | None:
        """Moves from dense parts that fill one destination, and have their first `shared` axes in common.

        Without `method` it takes the first that works of transposes, if `by_lanes`, the chip's tables and scalar
        moves. None if `method` cannot work.
        """
        by_table = self.soc.concat_algorithm == "gather"
        preferred = (JoinMethod.TRANSPOSE,) * by_lanes + (JoinMethod.GATHER, JoinMethod.SCATTER) * by_table
        for each in (method,) if method else (*preferred, JoinMethod.SCALAR):
            if steps := self._join_by(each, moves, shared, is_required=method is not None):
                return Rearrangement(each, steps)
        return None

    def _join_by(
        self, method: JoinMethod, moves: Sequence[UbMove], shared: int, is_required: bool
    ) -> list[Step] | None:
        soc = self.soc
        match method:
            case JoinMethod.GATHER if len({move.source for move in moves}) == 1 and gather_ns(soc, moves):
                return gather(soc, moves, self._tables)
            case JoinMethod.SCATTER if all(can_scatter(soc, move) for move in moves):
                return [step for move in moves for step in scatter(soc, move, self._tables)]
            case JoinMethod.TRANSPOSE:
                ways = [lane_transposes(soc, moves, shared, {}), self._widened_transposes(moves, shared)]
                ways = list(filter(self._if_small, ways)) or ways * is_required
                return min(filter(None, ways), key=lambda steps: busy_ns(soc, steps), default=None)
            case JoinMethod.SCALAR:
                return [step for move in moves for step in scalar_moves(soc, move)]
            case _:
                return None

    def _widened_transposes(self, moves: Sequence[UbMove], shared: int) -> list[Step] | None:
        """Odd rows of bytes fill the lanes only 1,024 at a time. As 16 bits, 256 rows do."""
        if word_size(moves, 2) > 1 or not can_widen(self.soc):
            return None
        return widened(self.soc, moves, lambda wide: lane_transposes(self.soc, wide, shared, {}))

    def _outer_broadcast(self, move: UbMove) -> Rearrangement | None:
        """A broadcast along the outermost axis: rearranges just enough repeats to end on a block, then copies them."""
        outer, *inner = move.axes or [CopyAxis(1, 0, 0)]
        seed = BLOCK // gcd(BLOCK, outer.destination)
        if outer.source or outer.count <= 2 * seed:
            return None
        method, steps = self.rearrange(move._replace(axes=[outer._replace(count=seed), *inner]))
        copies = list(doublings(self.soc, move._replace(run=outer.destination, axes=()), outer, seed))
        copies[0].disjoint = False
        return Rearrangement(method, steps + copies)

    def _inner_broadcast(self, move: UbMove) -> Rearrangement | None:
        """A broadcast along rows that start blocks: fills the first block of each row, then copies it."""
        *outer, inner = move.axes or [CopyAxis(1, 0, 0)]
        blocks = ceil_div(inner.count * move.run, BLOCK)
        if inner.source or inner.destination != move.run or BLOCK % move.run or blocks < _LEAST_COPIED_BLOCKS:
            return None
        if gcd(move.destination_offset, *(axis.destination for axis in outer)) % BLOCK:
            return None
        counts = [axis.count if axis.source else 1 for axis in outer]
        pitches = [
            BLOCK * stride * (count > 1)
            for stride, count in zip(Access.dense(counts).strides, counts, strict=True)
        ]
        seeds, one_block = UbBuffer("seeds"), inner._replace(count=BLOCK // move.run)
        axes = [
            CopyAxis(count, axis.source, pitch)
            for axis, count, pitch in zip(outer, counts, pitches, strict=True)
        ]
        method, steps = self.rearrange(
            move._replace(destination=seeds, destination_offset=0, axes=[*axes, one_block])
        )
        axes = [axis._replace(source=pitch) for axis, pitch in zip(outer, pitches, strict=True)]
        spread = move._replace(
            source=seeds, source_offset=0, run=BLOCK, axes=[*axes, CopyAxis(blocks, 0, BLOCK)]
        )
        return Rearrangement(method, steps + block_copies(self.soc, spread))

    def _if_small(self, steps: list[Step] | None) -> list[Step] | None:
        """The steps, if they keep within the scratch limit. Unused lanes take room, so even a small tile may not."""
        reach = max((place.reach for step in steps or () for place in step.places), default=0)
        return steps if self._has_room(reach) else None

    def _has_room(self, size: int) -> bool:
        return self._scratch_bytes is None or size <= self._scratch_bytes
