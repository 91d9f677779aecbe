"""Chooses the cheapest way that the chip has to rearrange elements in UB."""

from collections.abc import Sequence
from enum import auto
from math import gcd
from typing import NamedTuple

from xdsl.utils.str_enum import StrEnum

from ...hardware.units import BLOCK
from ..policy import Policy
from .blocks import block_copies, doublings, scalar_moves
from .indexed import Tables, gather, gather_ns, scatter
from .moves import Move
from .steps import Step
from .timing import busy_ns
from .transposes import Turned, lane_transposes, matrix_transposes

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
        soc, move, turned = self.soc, move.coalesced(), dict(self._turned)
        options = [Arrangement(Method.SCALAR, scalar_moves(soc, move))]
        if move.grain == BLOCK:
            options = [Arrangement(Method.BLOCKS, block_copies(soc, move))]
        elif move.axes and (broadcast := self._seeded(move)):
            return broadcast
        elif steps := matrix_transposes(soc, move) or self._if_small(lane_transposes(soc, [move], 0, turned)):
            options.append(Arrangement(Method.TRANSPOSE, steps))
        best = min(options, key=lambda option: busy_ns(soc, option.steps))
        gathering = gather_ns(soc, [move])
        if gathering is not None and gathering * _TABLE_FACTOR < busy_ns(soc, best.steps):
            return Arrangement(Method.GATHER, gather(soc, [move], self._tables))
        if best.method is Method.TRANSPOSE:
            self._turned = turned
        return best

    def join(self, moves: Sequence[Move], shared: int) -> Arrangement:
        """Moves from dense parts that fill rows which are not whole blocks, by the chip's own method."""
        soc = self.soc
        if soc.concat_algorithm == "gather":
            if len({move.source for move in moves}) == 1 and gather_ns(soc, moves) is not None:
                return Arrangement(Method.GATHER, gather(soc, moves, self._tables))
            if soc.has_scatter:
                return Arrangement(
                    Method.SCATTER, [s for move in moves for s in scatter(soc, move, self._tables)]
                )
        elif steps := self._if_small(lane_transposes(soc, moves, shared, {})):
            return Arrangement(Method.TRANSPOSE, steps)
        return Arrangement(Method.SCALAR, [step for move in moves for step in scalar_moves(soc, move)])

    def _seeded(self, move: Move) -> Arrangement | None:
        """A broadcast along the outermost axis: as few steps of it as end on a block, and then copies of those."""
        outer, *inner = move.axes
        seed = BLOCK // gcd(BLOCK, outer.destination)
        if outer.source or outer.count <= 2 * seed:
            return None
        method, steps = self.rearrange(move._replace(axes=[outer._replace(count=seed), *inner]))
        copies = list(doublings(self.soc, move._replace(run=outer.destination, axes=()), outer, seed))
        copies[0].disjoint = False
        return Arrangement(method, steps + copies)

    def _if_small(self, steps: list[Step] | None) -> list[Step] | None:
        """Unused lanes take room too, so that even the smallest tile may not fit."""
        reach = max((place.reach for step in steps or () for place in step.places), default=0)
        return steps if not self._policy.caution or reach <= self._policy.scratch_bytes else None
