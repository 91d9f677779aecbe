"""Chooses the cheapest way that the chip has to rearrange elements in UB."""

from collections.abc import Iterable, Sequence
from enum import auto
from math import gcd
from typing import NamedTuple

from xdsl.utils.str_enum import StrEnum

from ...hardware.costs import nanoseconds
from ...hardware.soc import Soc
from ...hardware.units import BLOCK
from ..policy import Policy
from .blocks import block_copies, doublings, scalar_moves
from .indexed import gather, gather_ns, scatter
from .moves import Move
from .steps import Step
from .transposes import lane_transposes, matrix_transposes

_TABLE_NS = 120.0
"""What a gather is charged here for its table, which is built once a core and not once a tile."""


class Method(StrEnum):
    BLOCKS = "block copies"
    TRANSPOSE = auto()
    GATHER = auto()
    SCATTER = auto()
    SCALAR = "scalar moves"


class Arrangement(NamedTuple):
    method: Method
    steps: list[Step]


def busy_ns(soc: Soc, steps: Iterable[Step]) -> float:
    issue = nanoseconds(soc, soc.timing.issue_cycles)
    return sum(step.executions * (step.cost.busy_ns + issue) for step in steps)


def rearrange(policy: Policy, move: Move) -> Arrangement:
    """A move into a buffer of its own, where anything between and after its runs may be overwritten."""
    soc, move = policy.soc, move.coalesced()
    options = [Arrangement(Method.SCALAR, scalar_moves(soc, move))]
    if move.grain == BLOCK:
        options = [Arrangement(Method.BLOCKS, block_copies(soc, move))]
    elif move.axes and (broadcast := _seeded(policy, move)):
        return broadcast
    elif steps := matrix_transposes(soc, move) or _if_small(policy, lane_transposes(soc, [move], 0)):
        options.append(Arrangement(Method.TRANSPOSE, steps))
    best = min(options, key=lambda option: busy_ns(soc, option.steps))
    gathering = gather_ns(soc, [move])
    if gathering is not None and gathering + _TABLE_NS < busy_ns(soc, best.steps):
        return Arrangement(Method.GATHER, gather(soc, [move]))
    return best


def join(policy: Policy, moves: Sequence[Move], shared: int) -> Arrangement:
    """Moves from dense parts that fill rows which are not whole blocks, by the chip's own method."""
    soc = policy.soc
    if soc.concat_algorithm == "gather":
        if len({move.source for move in moves}) == 1 and gather_ns(soc, moves) is not None:
            return Arrangement(Method.GATHER, gather(soc, moves))
        if soc.has_scatter:
            return Arrangement(Method.SCATTER, [step for move in moves for step in scatter(soc, move)])
    elif steps := _if_small(policy, lane_transposes(soc, moves, shared)):
        return Arrangement(Method.TRANSPOSE, steps)
    return Arrangement(Method.SCALAR, [step for move in moves for step in scalar_moves(soc, move)])


def _seeded(policy: Policy, move: Move) -> Arrangement | None:
    """A broadcast along the outermost axis: as few steps of it as end on a block, and then copies of those."""
    outer, *inner = move.axes
    seed = BLOCK // gcd(BLOCK, outer.destination)
    if outer.source or outer.count <= 2 * seed:
        return None
    method, steps = rearrange(policy, move._replace(axes=[outer._replace(count=seed), *inner]))
    whole_rows = move._replace(run=outer.destination, axes=())
    copies = list(doublings(policy.soc, whole_rows, outer, seed))
    copies[0].disjoint = False
    return Arrangement(method, steps + copies)


def _if_small(policy: Policy, steps: list[Step] | None) -> list[Step] | None:
    """Unused lanes take room too, so that even the smallest tile may not fit."""
    reach = max((place.reach for step in steps or () for place in step.places), default=0)
    return steps if not policy.caution or reach <= policy.scratch_bytes else None
