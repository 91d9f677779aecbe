"""Stores a tile, also on chips whose copies write nothing but whole blocks."""

from dataclasses import replace

from ...dialects.tiling.linear import variables
from ...hardware.units import BLOCK
from .amounts import Live
from .arrange import Arranger
from .axes import Axis
from .moves import Move
from .scalars import scalar_store
from .steps import Buffer, Step
from .tile import Ragged
from .transfers import Transfer, TransferPlanner


def store_steps(arranger: Arranger, transfers: TransferPlanner, transfer: Transfer, size: int) -> list[Step]:
    """`size` is that of an element."""
    if arranger.soc.has_padded_copy or transfer.is_whole_blocks:
        return transfers.store(transfer)
    for variable in variables(transfer.length):
        if isinstance(variable, Live):
            raise Ragged(variable.axis)
    if transfer.run >= BLOCK:
        return _with_tails(arranger, transfers, transfer)
    if transfer.run == transfer.storage.size:
        return transfers.store(replace(transfer, run=BLOCK, length=BLOCK))  # a buffer owns a block at least
    return [scalar_store(arranger.soc, transfer, size)]


def _with_tails(arranger: Arranger, transfers: TransferPlanner, transfer: Transfer) -> list[Step]:
    """The whole blocks of each run, and then its last 32 bytes, which are moved onto a block first."""
    whole, shift = transfer.run // BLOCK * BLOCK, transfer.run - BLOCK
    tails, pitch = list[Axis](), BLOCK
    for axis in reversed(transfer.axes):
        tails.insert(0, axis._replace(destination=pitch))
        pitch *= axis.count
    buffer = Buffer("tails")
    axes = [Axis(a.count, a.destination, b.destination) for a, b in zip(transfer.axes, tails, strict=True)]
    _, steps = arranger.rearrange(Move(transfer.buffer, transfer.ub_offset + shift, buffer, 0, BLOCK, axes))
    last = transfers.store(
        Transfer(transfer.storage, transfer.gm_offset + shift, buffer, 0, BLOCK, BLOCK, tails)
    )
    for step in last:
        step.disjoint = False
    return [*steps, *transfers.store(replace(transfer, run=whole, length=whole)), *last]
