"""Stores a tile, also on chips whose copies write nothing but whole blocks."""

from dataclasses import replace

from ...dialects.elements import Element
from ...dialects.tiling import MoveScalarOp
from ...dialects.tiling.linear import variables
from ...hardware.costs import scalar_cost
from ...hardware.units import BLOCK, Pipe
from .arrange import Arranger
from .moves import Move
from .steps import Axis, Buffer, Live, Place, Step, span
from .tile import Ragged
from .transfers import Mover, Transfer


def store_steps(arranger: Arranger, mover: Mover, transfer: Transfer, size: int) -> list[Step]:
    """`size` is that of an element."""
    if arranger.soc.has_padded_copy or transfer.is_whole_blocks:
        return mover.store(transfer)
    for variable in variables(transfer.length):
        if isinstance(variable, Live):
            raise Ragged(variable.axis)
    if transfer.run >= BLOCK:
        return _with_tails(arranger, mover, transfer)
    if transfer.run == transfer.storage.size:
        return mover.store(replace(transfer, run=BLOCK, length=BLOCK))  # a buffer owns a block at least
    return [_scalar_store(arranger, transfer, size)]


def _with_tails(arranger: Arranger, mover: Mover, transfer: Transfer) -> list[Step]:
    """The whole blocks of each run, and then its last 32 bytes, which are moved onto a block first."""
    whole, shift = transfer.run // BLOCK * BLOCK, transfer.run - BLOCK
    tails, pitch = list[Axis](), BLOCK
    for axis in reversed(transfer.axes):
        tails.insert(0, axis._replace(destination=pitch))
        pitch *= axis.count
    buffer = Buffer("tails")
    axes = [Axis(a.count, a.destination, b.destination) for a, b in zip(transfer.axes, tails, strict=True)]
    _, steps = arranger.rearrange(Move(transfer.buffer, transfer.ub_offset + shift, buffer, 0, BLOCK, axes))
    last = mover.store(Transfer(transfer.storage, transfer.gm_offset + shift, buffer, 0, BLOCK, BLOCK, tails))
    for step in last:
        step.disjoint = False
    return [*steps, *mover.store(replace(transfer, run=whole, length=whole)), *last]


def _scalar_store(arranger: Arranger, transfer: Transfer, word: int) -> Step:
    """A scalar store writes back a whole line, so the launch that has one must run on a single core."""
    loops = [axis.swapped for axis in transfer.axes]
    places = [
        Place(transfer.buffer, transfer.ub_offset, transfer.ub_offset + span(transfer.run, transfer.axes, 1)),
        Place(transfer.storage, transfer.gm_offset),
    ]
    element = {"element_type": Element.integer(8 * word).ir_type}
    loops.append(Axis(transfer.run // word, word, word))
    return Step(
        MoveScalarOp, places, {}, Pipe.S, scalar_cost(arranger.soc, 2), element, loops, disjoint=False
    )
