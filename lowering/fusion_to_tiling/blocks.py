"""Rearranges whole blocks with UB-to-UB copies."""

from collections.abc import Iterator

from ...dialects.tiling import CopyOp
from ...hardware.costs import block_copy_cost
from ...hardware.soc import Soc
from ...hardware.units import Pipe, round_up
from .axes import Axis, as_block_copies
from .moves import Move
from .steps import Step


def block_copies(soc: Soc, move: Move) -> list[Step]:
    """Each run must start a block on both sides, and is copied on to the end of its last.

    A gap cannot be negative, so a broadcast is copied once and then doubled until it is full.
    """
    move = move.coalesced()
    move = move._replace(run=round_up(move.run))
    axes = [axis for axis in move.axes if axis.source]
    steps = list(_copies(soc, move._replace(axes=axes)))
    for axis in reversed([axis for axis in move.axes if not axis.source]):
        filled = [each._replace(source=each.destination) for each in axes]
        steps += doublings(soc, move._replace(axes=filled), axis, 1)
        axes.append(axis)
    return steps


def doublings(soc: Soc, seed: Move, axis: Axis, done: int) -> Iterator[Step]:
    """Repeats the destination of `seed`, which fills `done` steps of `axis`, along all of it."""
    buffer, start = seed.destination, seed.destination_offset
    while done < axis.count:
        along = Axis(min(done, axis.count - done), axis.destination, axis.destination)
        end = start + done * axis.destination
        move = Move(buffer, start, buffer, end, seed.run, [*seed.axes, along]).coalesced()
        yield from _copies(soc, move._replace(run=round_up(move.run)))
        done += along.count


def _copies(soc: Soc, move: Move) -> Iterator[Step]:
    for copy in as_block_copies(soc.limits, move.run, move.axes):
        cost = block_copy_cost(soc, copy.bursts, copy.length)
        yield Step(CopyOp, move.places(*copy.offsets), copy.clauses, Pipe.V, cost, loops=copy.loops)
