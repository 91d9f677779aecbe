"""Moves single elements with the scalar unit, which is the last resort."""

from collections.abc import Sequence

from ...dialects.tiling import MoveScalarOp
from ...hardware.costs import scalar_cost
from ...hardware.soc import Soc
from ...hardware.units import Pipe
from .axes import Axis
from .moves import Move, word_size
from .steps import Place, Step, of_width
from .transfers import Transfer


def scalar_moves(soc: Soc, move: Move) -> list[Step]:
    move, word = move.coalesced(), word_size([move], 8)
    return [_word_by_word(soc, move.places(), move.axes, move.run, word)]


def scalar_store(soc: Soc, transfer: Transfer, word: int) -> Step:
    """A scalar store writes back a whole line, so the launch that has one must run on a single core."""
    source = Place(transfer.buffer, transfer.ub_offset, transfer.ub_end)
    places = [source, Place(transfer.storage, transfer.gm_offset)]
    return _word_by_word(soc, places, [axis.swapped for axis in transfer.axes], transfer.run, word)


def _word_by_word(soc: Soc, places: Sequence[Place], axes: Sequence[Axis], run: int, word: int) -> Step:
    loops = [*axes, Axis(run // word, word, word)]
    return Step(MoveScalarOp, places, {}, Pipe.S, scalar_cost(soc, 2), of_width(word), loops, disjoint=False)
