"""Copies a strided box between `gm` and UB, with the copies that the chip has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import gcd, prod

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import SSAValue

from ....dialects.fusion import ReadingOp, choices
from ....dialects.tensor import tensor_type
from ....dialects.tiling import CopyOp, CopyPadOp, Linear, LoadStridedOp
from ....dialects.tiling.copies import interleaves
from ....dialects.tiling.linear import variables
from ....hardware.costs import Cost, load_cost, store_cost
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, Pipe, round_up
from .copy_axes import CopyAxis, coalesced, destination_span, split_among_loops
from .load_spans import LoadSpan
from .moves import UbMove, word_by_word
from .rearrange import Rearranger
from .steps import Step, StepPlace, UbBuffer, UbView
from .tile import NeedsPeeling, Tile
from .tile_expr import TileExpr, TileExtent, common_factor, padded

_SPARSEST_PITCH = 128
"""Rows under a block are loaded with what lies between them, if they are at most this many bytes apart."""
_LONG_ROW = 1024
"""A copy of this many bytes takes about as long to move them as to start."""


@dataclass(frozen=True)
class Transfer:
    """Runs of `length` bytes along `axes`, whose source strides are those in `gm` whichever way the bytes go."""

    storage: SSAValue
    gm_offset: TileExpr
    buffer: UbBuffer
    ub_offset: int
    run: int
    length: TileExpr
    """`run`, or less in a short tile."""
    axes: Sequence[CopyAxis]

    @staticmethod
    def of(
        storage: SSAValue, gm_offset: TileExpr, ub: UbView, run: int, axes: Sequence[CopyAxis]
    ) -> Transfer:
        run, axes = coalesced(run, axes)
        length: TileExpr = run
        if axes and axes[-1].source == axes[-1].destination == run:
            last = axes.pop()
            run, length = run * last.count, last.trips * run
        return Transfer(storage, gm_offset, ub.buffer, ub.offset, run, length, axes)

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

    def require_fixed_length(self) -> None:
        """Without the padded copy, a run that is not whole blocks must have the same length in every tile."""
        for variable in variables(self.length):
            if isinstance(variable, TileExtent):
                raise NeedsPeeling(variable.axis)


class TransferPlanner:
    def __init__(self, soc: Soc) -> None:
        self._soc = soc

    def can_move(self, transfer: Transfer) -> bool:
        return transfer.starts_blocks or self._packed_axis(transfer) is not None

    def load(self, transfer: Transfer) -> list[Step]:
        """The last block of each run is overwritten to its end."""
        steps = list(self._bursts(transfer, is_load=True))
        limits = self._soc.limits
        fits = not interleaves(
            transfer.run, [(axis.destination, axis.count) for axis in transfer.axes]
        ) and all(
            0 <= axis.source <= limits.strided_stride and axis.count <= limits.strided_extent
            for axis in transfer.axes
        )
        starts_blocks = all(axis.destination % BLOCK == 0 for axis in transfer.axes[: -limits.strided_axes])
        if self._soc.has_strided_load and steps[0].loops and fits and starts_blocks:
            return [self._strided_load(transfer)]
        return steps

    def store(self, transfer: Transfer) -> list[Step]:
        """Without the padded copy, the runs must be whole blocks."""
        return list(self._bursts(transfer, is_load=False))

    def _packed_axis(self, transfer: Transfer) -> CopyAxis | None:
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
        for first, bursts, loops in split_among_loops(transfer.axes, eligible, soc.limits.bursts):
            is_plain = not soc.has_padded_copy or (
                transfer.is_whole_blocks and self._gap_is_plain(transfer, bursts)
            )
            length = blocks if is_plain else transfer.length
            ub_gap = 0 if packed else bursts.destination - blocks
            gaps = [bursts.source - length, ub_gap] if eligible else [0, 0]
            places = [
                StepPlace(transfer.storage, transfer.gm_offset + first * bursts.source),
                StepPlace(transfer.buffer, transfer.ub_offset + first * bursts.destination, reach),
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

    def _can_burst(self, transfer: Transfer, axis: CopyAxis) -> bool:
        if not self._soc.limits.can_step(axis.destination):
            return False
        if not self._soc.has_padded_copy:
            return axis.source >= round_up(transfer.run) and self._gap_is_plain(transfer, axis)
        return transfer.run <= axis.source <= self._soc.limits.padded_gm_gap

    def _gap_is_plain(self, transfer: Transfer, axis: CopyAxis) -> bool:
        return axis.source % BLOCK == 0 and self._soc.limits.can_step(axis.source)

    def _strided_load(self, transfer: Transfer) -> Step:
        """The axes that the instruction has no room for become loops."""
        most = self._soc.limits.strided_axes
        loops, axes = transfer.axes[:-most], transfer.axes[-most:]
        clauses = {
            "length": transfer.length,
            "shape": [axis.trips for axis in axes],
            "from": [axis.source for axis in axes],
            "into": [axis.destination for axis in axes],
        }
        reach = round_up(transfer.ub_end)
        places = [
            StepPlace(transfer.storage, transfer.gm_offset),
            StepPlace(transfer.buffer, transfer.ub_offset, reach),
        ]
        cost = self._cost(transfer, prod(axis.count for axis in axes), is_load=True)
        return Step(LoadStridedOp, places, clauses, Pipe.MTE2, cost, loops=loops)

    def _cost(self, transfer: Transfer, bursts: int, is_load: bool) -> Cost:
        offset = transfer.gm_offset
        # A tile starts a whole number of runs along, so only the constant and the other axes can misalign it.
        start = gcd(offset.constant, transfer.run) if isinstance(offset, Linear) else offset
        alignment = gcd(self._soc.timing.line_bytes, start, *(axis.source for axis in transfer.axes))
        if is_load:
            return load_cost(self._soc, bursts, transfer.run, alignment)
        return store_cost(self._soc, bursts, transfer.run, alignment, self._soc.vector_cores)


def span_transfer(soc: Soc, tile: Tile, span: LoadSpan) -> tuple[Transfer, dict[ReadingOp, UbView]]:
    """The copy that brings one tile of a span into a buffer of its own, and where each read then lies."""
    size, strides = span.size, [stride * span.size for stride in span.access.strides]
    extents = tile.part_of(span.shape)[: len(strides)]
    moving = [axis for axis, stride in enumerate(strides) if stride and extents[axis] > 1]
    for axis in moving:
        if strides[axis] < 0 and tile.is_ragged(axis):
            raise NeedsPeeling(axis)
    run, ub_strides, bursts = span.width * size, [0] * len(strides), list[int]()
    length: TileExpr = run
    for axis in sorted(moving, key=lambda axis: abs(strides[axis])):
        pitch = abs(strides[axis])
        skips_an_inner_axis = any(later > axis and not ub_strides[later] for later in moving)
        is_transposed = skips_an_inner_axis or any(ub_strides[:axis])
        if not bursts and _absorbs(soc, run, pitch, is_transposed):
            run, ub_strides[axis] = run + (extents[axis] - 1) * pitch, pitch
            length = length + ((tile.live(axis) or extents[axis]) - 1) * pitch
        else:
            bursts.append(axis)
    pitch = round_up(run)
    for axis in sorted(bursts, reverse=True):
        ub_strides[axis], pitch = pitch, pitch * extents[axis]
    backwards = [axis for axis in moving if strides[axis] < 0]
    lowest = tile.offset(span.access, size) + sum((extents[axis] - 1) * strides[axis] for axis in backwards)
    first = sum((extents[axis] - 1) * ub_strides[axis] for axis in backwards)
    buffer = UbBuffer(span.reads[0].result.name_hint or "in")
    axes = [CopyAxis(extents[axis], abs(strides[axis]), ub_strides[axis], tile.live(axis)) for axis in bursts]
    transfer = Transfer(span.buffer, lowest, buffer, 0, run, length, axes).merged()
    signed = tuple(-stride if axis in backwards else stride for axis, stride in enumerate(ub_strides))
    views = {
        read: UbView(
            buffer,
            first + (read.access.offset - span.access.offset) * size,
            signed + tuple(stride * size for stride in read.access.strides[len(signed) :]),
        )
        for read in span.reads
    }
    return transfer, views


def _absorbs(soc: Soc, run: int, pitch: int, is_transposed: bool) -> bool:
    """Whether runs this far apart are better loaded as one."""
    splits_lines = run % BLOCK == 0 and run % soc.timing.line_bytes != 0 and run.bit_count() > 1
    can_burst = soc.has_padded_copy or pitch % BLOCK == 0
    if is_transposed and run >= 4 * BLOCK and not splits_lines and can_burst:
        return False  # a burst for each puts the rows on blocks, and in the order of the nest
    if not (can_burst or soc.gather_bits) and run >= _LONG_ROW and pitch > run:
        return False  # transposes need 16 rows or more to put them on blocks
    if run < BLOCK:
        return pitch <= _SPARSEST_PITCH
    return pitch < run + max(BLOCK, run // 6) or (not can_burst and pitch <= 2 * run)


def store_steps(
    rearranger: Rearranger, transfers: TransferPlanner, transfer: Transfer, size: int
) -> list[Step]:
    """Stores a tile of elements of `size` bytes, also on chips whose copies write nothing but whole blocks."""
    if rearranger.soc.has_padded_copy or transfer.is_whole_blocks:
        return transfers.store(transfer)
    transfer.require_fixed_length()
    if transfer.run >= BLOCK:
        return _with_tails(rearranger, transfers, transfer)
    if all(tensor_type(buffer).device_bytes == transfer.run for buffer, _ in choices(transfer.storage)):
        return transfers.store(replace(transfer, run=BLOCK, length=BLOCK))  # a buffer owns a block at least
    return [_scalar_store(rearranger.soc, transfer, size)]


def _with_tails(rearranger: Rearranger, transfers: TransferPlanner, transfer: Transfer) -> list[Step]:
    """The whole blocks of each run, and then its last 32 bytes, which are moved onto a block first."""
    whole, shift = transfer.run // BLOCK * BLOCK, transfer.run - BLOCK
    tails, pitch = list[CopyAxis](), BLOCK
    for axis in reversed(transfer.axes):
        tails.insert(0, axis._replace(destination=pitch))
        pitch *= axis.count
    buffer = UbBuffer("tails")
    axes = [
        CopyAxis(a.count, a.destination, b.destination) for a, b in zip(transfer.axes, tails, strict=True)
    ]
    steps = rearranger.rearrange(
        UbMove(transfer.buffer, transfer.ub_offset + shift, buffer, 0, BLOCK, axes)
    ).steps
    last = transfers.store(
        Transfer(transfer.storage, transfer.gm_offset + shift, buffer, 0, BLOCK, BLOCK, tails)
    )
    for step in last:
        step.disjoint = False
        bursts = [axis.source for axis in tails if axis.swapped not in step.loops]
        if any(loop.destination < pitch for loop in step.loops for pitch in bursts):
            # Its executions interleave in `gm`, so each gets a barrier.
            step.cost = step.cost._replace(busy_ns=step.cost.busy_ns + step.cost.latency_ns)
    return [*steps, *transfers.store(replace(transfer, run=whole, length=whole)), *last]


def _scalar_store(soc: Soc, transfer: Transfer, word: int) -> Step:
    """A scalar store writes back a whole line, so the launch that has one must run on a single core."""
    source = StepPlace(transfer.buffer, transfer.ub_offset, transfer.ub_end)
    places = [source, StepPlace(transfer.storage, transfer.gm_offset)]
    return word_by_word(soc, places, [axis.swapped for axis in transfer.axes], transfer.run, word)
