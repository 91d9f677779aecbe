"""Fills an op's numbers in, and checks it against the chip's limits and its buffers' bounds."""

from __future__ import annotations

from functools import cache
from itertools import islice
from typing import Any

from ....dialects import tiling
from ....dialects.locations import error_at
from ....dialects.tiling import CrossMode
from ....dialects.tiling.footprint import Box
from ....hardware.soc import Soc
from ....hardware.units import CoreKind, Memory, Pipe
from ..checks.operands import (
    check_limits,
    check_masked_start,
    check_on_chip_access,
    check_self_overlap,
    first_partial_overlap,
    out_of_range,
)
from ..events import BufferAccess, CrossFlagId, DecodedOp, EventKind, FlagId, SizedInstruction
from ..semantics.base import semantics_class
from ..unit_flags import UnitFlagUse


class InstructionDecoder:
    """Decodes the executions of one instruction, and returns the same object for the same numbers."""

    def __init__(self, op: tiling.Instruction, soc: Soc) -> None:
        if problem := op.unsupported(soc):
            raise error_at(op, problem)
        semantics_class(op)  # an unknown instruction is an error even if it never runs
        memories = op.memories
        if memories.count(Memory.GM) > 1 and not op.on_aicpu:
            raise error_at(
                op, f"{op.name} has several buffers in gm, and an instruction of a core may have one"
            )
        self.op, self.soc, self.pipe = op, soc, op.pipe(soc)
        self.alignments = op.alignments(soc)
        self.gm_position = memories.index(Memory.GM) if Memory.GM in memories else None
        self.on_chip = [(at, op.writes(at)) for at in range(len(memories)) if at != self.gm_position]
        self._lengths = {keyword: len(entries) for keyword, entries in op.clauses.items()}
        self.sized = cache(self._size)
        """Takes the numbers of all clauses, as one tuple."""
        self._self_overlap = cache(check_self_overlap)
        self.decode = cache(self._decode)
        """Takes each on-chip buffer followed by its offset, and then the numbers of all clauses."""
        self.decode_marked = cache(self._decode_marked)
        """The same, after the mark of a scalar that was read from data."""

    def _size(self, numbers: tuple[int, ...]) -> SizedInstruction:
        flat = iter(numbers)
        values = {keyword: tuple(islice(flat, length)) for keyword, length in self._lengths.items()}
        return SizedInstruction(self.op, self.soc, values, check_limits(self.op, self.soc, values))

    def _decode_marked(self, mark: int, *arguments: Any) -> DecodedOp:
        decoded = self._decode(*arguments)
        decoded.scalar_mark = mark
        return decoded

    def _decode(self, *arguments: Any) -> DecodedOp:
        sized = self.sized(arguments[2 * len(self.on_chip) :])
        decoded = DecodedOp(self.op, EventKind.WORK, self.pipe, sized, problem=sized.problem)
        if sized.is_idle:
            if isinstance(self.op, tiling.VectorUnitOp) and (0,) not in map(
                sized.values.get, ("count", "repeats")
            ):
                for buffer, offset in zip(
                    arguments[: 2 * len(self.on_chip) : 2], arguments[1::2], strict=False
                ):
                    decoded.problem = decoded.problem or check_masked_start(self.soc, buffer, offset)
            return decoded
        found: list[BufferAccess] = []
        for (at, writes), buffer, offset in zip(self.on_chip, arguments[::2], arguments[1::2], strict=False):
            footprint = sized.footprints[at] or Box(max(buffer.size - offset, 1))
            found.append(BufferAccess(buffer, offset, footprint, writes))
            decoded.problem = decoded.problem or check_on_chip_access(
                self.soc, found[-1], self.alignments[at]
            )
        decoded.on_chip = tuple(found)
        decoded.orders_its_pipe = self.op.orders_its_pipe(self.soc, sized.values)
        if isinstance(self.op, tiling.UnitFlagOp) and not decoded.problem:
            buffer, offset, _, writes = next(each for each in found if each.buffer.memory is Memory.L0C)
            decoded.unit_flag = UnitFlagUse.of(self.op, sized.values, buffer.address + offset, writes)
        if (at := self.gm_position) is not None:
            decoded.gm_position, decoded.gm_footprint = at, sized.footprints[at] or Box(0)
            decoded.gm_alignment, decoded.gm_writes = self.alignments[at], self.op.writes(at)
            decoded.atomic = self.op.atomic if isinstance(self.op, tiling.MayStoreAtomically) else None
            decoded.gm_reads = self.op.reads(at) or self.op.atomic is not None
        elif not decoded.problem and found and found[-1].writes and sized.footprints[-1]:
            known = [each for each, footprint in zip(found, sized.footprints, strict=True) if footprint]
            decoded.problem = first_partial_overlap(known, sized)
        decoded.problem = decoded.problem or self._self_overlap(sized)
        return decoded


def decode_flag(op: tiling.FlagOp, soc: Soc, event_id: int) -> DecodedOp:
    flag = FlagId(op.source.data, op.destination.data, event_id)
    sets = isinstance(op, tiling.SetFlagOp)
    decoded = DecodedOp(
        op, EventKind.SET if sets else EventKind.WAIT, flag.source if sets else flag.destination, flag=flag
    )
    if not 0 <= event_id < soc.event_ids:
        decoded.problem = out_of_range("the event id", event_id, soc.event_ids - 1, soc)
    return decoded


def decode_cross_flag(op: tiling.CrossFlagOp, soc: Soc, peers: int, flag_id: int) -> DecodedOp:
    """`peers` counts the cores of the other kind in the block. In mode 4, each has its own range of ids."""
    flag, sets = CrossFlagId(op.cross_mode, flag_id), isinstance(op, tiling.SetCrossFlagOp)
    pipe = op.pipe.data if sets or soc.cores.cross_wait_stalls_one_pipe else Pipe.S
    decoded = DecodedOp(op, EventKind.CROSS_SET if sets else EventKind.CROSS_WAIT, pipe, cross_flag=flag)
    ids = soc.cores.cross_ids * (peers if flag.mode is CrossMode.PAIR else 1)
    if not 0 <= flag_id < ids:
        decoded.problem = out_of_range("the flag id", flag_id, ids - 1, soc)
    return decoded


def decode_sync_all(op: tiling.SyncAllOp, kind: CoreKind | None, has_both_kinds: bool) -> list[DecodedOp]:
    """The barrier and the cross-core flags that Ascend C makes `SyncAll` of, for one kind of core."""

    def send(mode: CrossMode, flag_id: int) -> DecodedOp:
        return DecodedOp(op, EventKind.CROSS_SET, Pipe.S, cross_flag=CrossFlagId(mode, flag_id))

    def wait(mode: CrossMode, flag_id: int) -> DecodedOp:
        return DecodedOp(op, EventKind.CROSS_WAIT, Pipe.S, cross_flag=CrossFlagId(mode, flag_id))

    barrier, block, among = DecodedOp(op, EventKind.BARRIER_ALL, Pipe.S), CrossMode.BLOCK, CrossMode.ALL
    if op.vector_only and kind is CoreKind.CUBE:
        return []
    if op.vector_only or not has_both_kinds:
        return [barrier, send(among, 14), wait(among, 14)]
    if kind is CoreKind.VECTOR:
        return [barrier, send(block, 12), wait(block, 13)]
    return [barrier, wait(block, 12), send(among, 11), wait(among, 11), send(block, 13)]
