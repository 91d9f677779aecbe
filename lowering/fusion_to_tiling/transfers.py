"""Copies a strided box between `gm` and UB, with the copies that the chip has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import gcd, prod

from xdsl.dialects.builtin import UnitAttr

from ...dialects.tiling import CopyOp, CopyPadOp, Linear, LoadStridedOp
from ...dialects.tiling.copies import MAX_STRIDED_AXES
from ...hardware.costs import Cost, load_cost, store_cost
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, Pipe, round_up
from ..ascend_to_fusion.storage import Storage
from .amounts import Amount, common_factor, padded
from .axes import Axis, coalesced, destination_span, repeated
from .steps import Buffer, Place, Step


@dataclass(frozen=True)
class Transfer:
    """Runs of `length` bytes along `axes`, whose source strides are those in `gm` whichever way the bytes go."""

    storage: Storage
    gm_offset: Amount
    buffer: Buffer
    ub_offset: int
    run: int
    length: Amount
    """`run`, or less in a short tile."""
    axes: Sequence[Axis]

    @staticmethod
    def of(gm: tuple[Storage, Amount], ub: tuple[Buffer, int], run: int, axes: Sequence[Axis]) -> Transfer:
        run, axes = coalesced(run, axes)
        length: Amount = run
        if axes and axes[-1].source == axes[-1].destination == run:
            last = axes.pop()
            run, length = run * last.count, last.trips * run
        return Transfer(*gm, *ub, run, length, axes)

    def merged(self) -> Transfer:
        """With axes merged among themselves, but none into the run."""
        return replace(self, axes=coalesced(0, self.axes)[1])

    @property
    def ub_end(self) -> int:
        return self.ub_offset + destination_span(self.run, self.axes)

    @property
    def starts_blocks(self) -> bool:
        """Whether every run starts a block in UB."""
        return gcd(self.ub_offset, *(axis.destination for axis in self.axes)) % BLOCK == 0

    @property
    def is_whole_blocks(self) -> bool:
        return common_factor(self.length) % BLOCK == 0


class TransferPlanner:
    def __init__(self, soc: Soc) -> None:
        self._soc = soc

    def can_move(self, transfer: Transfer) -> bool:
        return transfer.starts_blocks or self._packed_axis(transfer) is not None

    def load(self, transfer: Transfer) -> list[Step]:
        """The last block of each run is overwritten to its end."""
        steps = list(self._bursts(transfer, is_load=True))
        limits = self._soc.limits
        fits = len(transfer.axes) <= MAX_STRIDED_AXES and all(
            0 <= axis.source <= limits.padded_gm_gap and axis.count <= limits.bursts for axis in transfer.axes
        )
        if self._soc.has_strided_load and steps[0].loops and fits:
            return [self._strided_load(transfer)]
        return steps

    def store(self, transfer: Transfer) -> list[Step]:
        """Without the padded copy, the runs must be whole blocks."""
        return list(self._bursts(transfer, is_load=False))

    def _packed_axis(self, transfer: Transfer) -> Axis | None:
        """The axis along which a compact copy can lay runs back to back, if that is all that is unaligned."""
        has_compact_copy = self._soc.has_padded_copy and self._soc.has_compact_copy
        if not (has_compact_copy and transfer.axes and isinstance(transfer.length, int)):
            return None
        *others, last = transfer.axes
        aligned = gcd(transfer.ub_offset, *(axis.destination for axis in others)) % BLOCK == 0
        fits = 0 <= last.source - transfer.run <= self._soc.limits.padded_gm_gap
        is_one_copy = last.destination == transfer.run and last.count <= self._soc.limits.bursts
        return last if aligned and fits and is_one_copy else None

    def _bursts(self, transfer: Transfer, is_load: bool) -> Iterator[Step]:
        soc = self._soc
        packed = None if transfer.starts_blocks else self._packed_axis(transfer)
        eligible = [packed] if packed else [axis for axis in transfer.axes if self._can_burst(transfer, axis)]
        reach = round_up(transfer.ub_end)
        blocks = transfer.length if transfer.is_whole_blocks else padded(transfer.length)
        for first, bursts, loops in repeated(transfer.axes, eligible, soc.limits.bursts):
            is_plain = not soc.has_padded_copy or (
                transfer.is_whole_blocks and self._gap_is_plain(transfer, bursts)
            )
            length = blocks if is_plain else transfer.length
            ub_gap = 0 if packed else bursts.destination - blocks
            gaps = [bursts.source - length, ub_gap] if eligible else [0, 0]
            places = [
                Place(transfer.storage, transfer.gm_offset + first * bursts.source),
                Place(transfer.buffer, transfer.ub_offset + first * bursts.destination, reach),
            ]
            if not is_load:
                loops = [axis.swapped for axis in loops]
            order = slice(None, None, 1 if is_load else -1)
            yield Step(
                CopyOp if is_plain else CopyPadOp,
                places[order],
                {"bursts": bursts.trips, "length": length, "gaps": gaps[order]},
                Pipe.MTE2 if is_load else Pipe.MTE3,
                self._cost(transfer, bursts.count, is_load),
                {"compact": UnitAttr()} if packed else {},
                loops,
            )

    def _can_burst(self, transfer: Transfer, axis: Axis) -> bool:
        if not self._soc.limits.can_step(axis.destination):
            return False
        if not self._soc.has_padded_copy:
            return axis.source >= round_up(transfer.run) and self._gap_is_plain(transfer, axis)
        return transfer.run <= axis.source <= self._soc.limits.padded_gm_gap

    def _gap_is_plain(self, transfer: Transfer, axis: Axis) -> bool:
        return axis.source % BLOCK == 0 and self._soc.limits.can_step(axis.source)

    def _strided_load(self, transfer: Transfer) -> Step:
        axes = transfer.axes
        clauses = {
            "length": transfer.length,
            "shape": [axis.trips for axis in axes],
            "from": [axis.source for axis in axes],
            "into": [axis.destination for axis in axes],
        }
        reach = round_up(transfer.ub_end)
        places = [
            Place(transfer.storage, transfer.gm_offset),
            Place(transfer.buffer, transfer.ub_offset, reach),
        ]
        cost = self._cost(transfer, prod(axis.count for axis in axes), is_load=True)
        return Step(LoadStridedOp, places, clauses, Pipe.MTE2, cost)

    def _cost(self, transfer: Transfer, bursts: int, is_load: bool) -> Cost:
        offset = transfer.gm_offset
        # A tile starts a whole number of runs along, so only the constant and the other axes can misalign it.
        start = gcd(offset.constant, transfer.run) if isinstance(offset, Linear) else offset
        alignment = gcd(self._soc.timing.line_bytes, start, *(axis.source for axis in transfer.axes))
        if is_load:
            return load_cost(self._soc, bursts, transfer.run, alignment)
        return store_cost(self._soc, bursts, transfer.run, alignment, self._soc.vector_cores)
