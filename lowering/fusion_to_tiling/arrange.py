"""Chooses the cheapest way that the chip has to rearrange elements in UB."""

from collections.abc import Iterator, Sequence
from enum import auto
from math import gcd
from typing import NamedTuple

from xdsl.utils.str_enum import StrEnum

from ...dialects.tiling.shuffles import OFFSET_BYTES
from ...hardware.units import BLOCK, ceil_div
from ..ascend_to_fusion.affine import Access
from ..policy import Policy
from .axes import Axis
from .blocks import block_copies, doublings
from .indexed import Tables, gather, gather_ns, scatter, widened_gather, widened_gather_ns
from .moves import Move
from .scalars import scalar_moves
from .steps import Buffer, Step
from .timing import busy_ns
from .transposes import Turned, lane_transposes, matrix_transposes, sliced_transposes

_LEAST_COPIED_BLOCKS = 4
_TABLE_FACTOR = 1.1
"""What a gather is charged for its table, which takes UB and has to be built on each core."""


class Method(StrEnum):
    BLOCKS = "block copies"
    TRANSPOSE = auto()
    GATHER = auto()
    SCATTER = auto()
    SCALAR = "scalar moves"


class Arrangement(NamedTuple):
    method: Method
    steps: list[Step]


class Arranger:
    """Serves one tile, within which a table is built once and a source is transposed once."""

    def __init__(self, policy: Policy) -> None:
        self.soc, self._policy = policy.soc, policy
        self._tables: Tables = {}
        self._turned: Turned = {}

    def rearrange(self, move: Move) -> Arrangement:
        """A move into a buffer of its own, where anything between and after its runs may be overwritten."""
        soc, move = self.soc, move.coalesced()
        if move.grain < BLOCK and (broadcast := self._outer_broadcast(move) or self._inner_broadcast(move)):
            return broadcast
        best, turned = min(self._without_tables(move), key=lambda option: busy_ns(soc, option[0].steps))
        time, gathering = busy_ns(soc, best.steps), gather_ns(soc, [move])
        if self._has_room(move.destination_end * OFFSET_BYTES):
            if gathering is not None and gathering * _TABLE_FACTOR < time:
                return Arrangement(Method.GATHER, gather(soc, [move], self._tables))
            if gathering is None and (wide := widened_gather_ns(soc, move)) and wide * _TABLE_FACTOR < time:
                return Arrangement(Method.GATHER, widened_gather(soc, move, self._tables))
        self._turned = turned
        return best

    def _without_tables(self, move: Move) -> Iterator[tuple[Arrangement, Turned]]:
        """Each way, with the sources that would be transposed after it."""
        soc, before = self.soc, self._turned
        if move.grain == BLOCK:
            yield Arrangement(Method.BLOCKS, block_copies(soc, move)), before
            return
        yield Arrangement(Method.SCALAR, scalar_moves(soc, move)), before
        if steps := matrix_transposes(soc, move):
            yield Arrangement(Method.TRANSPOSE, steps), before
            return
        if steps := self._if_small(lane_transposes(soc, [move], 0, turned := dict(before))):
            yield Arrangement(Method.TRANSPOSE, steps), turned
        if steps := self._if_small(sliced_transposes(soc, move, turned := dict(before))):
            yield Arrangement(Method.TRANSPOSE, steps), turned

    def join(self, moves: Sequence[Move], shared: int) -> Arrangement:
        """Moves from dense parts that fill rows which are not whole blocks, by the chip's own method."""
        soc = self.soc
        if soc.concat_algorithm == "gather":
            if len({move.source for move in moves}) == 1 and gather_ns(soc, moves) is not None:
                return Arrangement(Method.GATHER, gather(soc, moves, self._tables))
            if soc.has_scatter:
                steps = [step for move in moves for step in scatter(soc, move, self._tables)]
                return Arrangement(Method.SCATTER, steps)
        elif steps := self._if_small(lane_transposes(soc, moves, shared, {})):
            return Arrangement(Method.TRANSPOSE, steps)
        return Arrangement(Method.SCALAR, [step for move in moves for step in scalar_moves(soc, move)])

    def _outer_broadcast(self, move: Move) -> Arrangement | None:
        """A broadcast along the outermost axis: as few steps of it as end on a block, and then copies of those."""
        outer, *inner = move.axes or [Axis(1, 0, 0)]
        seed = BLOCK // gcd(BLOCK, outer.destination)
        if outer.source or outer.count <= 2 * seed:
            return None
        method, steps = self.rearrange(move._replace(axes=[outer._replace(count=seed), *inner]))
        copies = list(doublings(self.soc, move._replace(run=outer.destination, axes=()), outer, seed))
        copies[0].disjoint = False
        return Arrangement(method, steps + copies)

    def _inner_broadcast(self, move: Move) -> Arrangement | None:
        """A broadcast along rows that start blocks: one block of each, and then copies of those."""
        *outer, inner = move.axes or [Axis(1, 0, 0)]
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
        seeds, one_block = Buffer("seeds"), inner._replace(count=BLOCK // move.run)
        axes = [
            Axis(count, axis.source, pitch) for axis, count, pitch in zip(outer, counts, pitches, strict=True)
        ]
        method, steps = self.rearrange(
            move._replace(destination=seeds, destination_offset=0, axes=[*axes, one_block])
        )
        axes = [axis._replace(source=pitch) for axis, pitch in zip(outer, pitches, strict=True)]
        spread = move._replace(source=seeds, source_offset=0, run=BLOCK, axes=[*axes, Axis(blocks, 0, BLOCK)])
        return Arrangement(method, steps + block_copies(self.soc, spread))

    def _if_small(self, steps: list[Step] | None) -> list[Step] | None:
        """Unused lanes take room too, so that even the smallest tile may not fit."""
        reach = max((place.reach for step in steps or () for place in step.places), default=0)
        return steps if self._has_room(reach) else None

    def _has_room(self, size: int) -> bool:
        return not self._policy.caution or size <= self._policy.scratch_bytes
