"""Checks one instruction on its own: its limits, its bounds, its alignment, and overlap between its operands."""

from __future__ import annotations

from collections.abc import Sequence

from ....dialects import tiling
from ....dialects.locations import printable
from ....dialects.tiling.footprint import coincide, overlaps_itself, share_a_byte
from ....dialects.tiling.instruction import Overlap, Values
from ....hardware.soc import Soc
from ....hardware.units import BLOCK
from ..events import BufferAccess, BufferInstance, SizedInstruction
from ..faults import FaultKind, PendingFault


def check_limits(op: tiling.Instruction, soc: Soc, values: Values) -> PendingFault | None:
    limits = list(op.limits(soc, values))
    for what, value, most, _, least in limits:
        if value < least or (most is not None and value > most):
            return out_of_range(what, value, most, soc, least)
    for what, value, _, unit, _ in limits:
        if value % unit:
            multiple = str(unit) if what.startswith("the number of") else f"{unit} bytes"
            return PendingFault(
                FaultKind.MISALIGNED, f"has {value} for {what}, which must be a multiple of {multiple}"
            )
    return None


def check_gm_access(
    soc: Soc, access: BufferAccess, alignment: int, whole_blocks: bool
) -> PendingFault | None:
    """The fault in an access to `gm`, if any. A chip that copies only whole blocks may go past a buffer's end."""
    buffer, offset, footprint, writes = access
    end = buffer.size
    if whole_blocks and not soc.has_padded_copy:
        end = max(end, BLOCK) if writes else end + BLOCK - 1
    if offset < 0 or offset + footprint.end > end:
        return _outside_buffer(access)
    if writes and buffer.read_only:
        return PendingFault(
            FaultKind.OUT_OF_BOUNDS, f"{access}, but only outputs and workspace can be written"
        )
    return _misaligned(access, alignment) if offset % alignment else None


def check_on_chip_access(soc: Soc, access: BufferAccess, alignment: int) -> PendingFault | None:
    buffer, offset, footprint, _ = access
    usable = soc.addressable(buffer.memory)
    if offset < 0 or offset + footprint.end > buffer.size:
        return _outside_buffer(access)
    if buffer.address + offset + footprint.end > usable:
        reserve = " outside the reserve" if usable < soc.capacity[buffer.memory] else ""
        bounds = f"{soc.name} has addresses [0, {usable}) in {buffer.memory}{reserve}"
        return PendingFault(FaultKind.OUT_OF_BOUNDS, f"{access}, but {bounds}")
    return _misaligned(access, alignment) if (buffer.address + offset) % alignment else None


def check_masked_start(soc: Soc, buffer: BufferInstance, offset: int) -> PendingFault | None:
    """A vector operand must start inside its memory even if every element is masked."""
    address, usable = buffer.address + offset, soc.addressable(buffer.memory)
    if 0 <= address < usable:
        return None
    operand = f"an operand at {buffer.memory} {buffer.name} byte {offset} (address {address})"
    cause = f"has {operand}, and {soc.name} has addresses [0, {usable}); a mask does not excuse that"
    return PendingFault(FaultKind.OUT_OF_BOUNDS, cause)


def check_self_overlap(sized: SizedInstruction) -> PendingFault | None:
    """An instruction may not write a byte twice."""
    for at, footprint in enumerate(() if sized.op.MAY_WRITE_TWICE else sized.footprints):
        if footprint is not None and sized.op.writes(at) and overlaps_itself(footprint):
            name = printable(f"%{sized.op.buffers[at].name_hint or 'buffer'}")
            cause = f"writes some bytes of {sized.op.memories[at]} {name} twice, in no set order; widen its strides"
            return PendingFault(FaultKind.OVERLAP, cause)
    return None


def partial_overlap(source: BufferAccess, destination: BufferAccess, rule: Overlap) -> PendingFault | None:
    """A source and a destination are disjoint, or overlap as the instruction's rule allows."""
    here, there = source.buffer.address + source.offset, destination.buffer.address + destination.offset
    if source.buffer.space != destination.buffer.space:
        return None
    if not share_a_byte(source.footprint, here, destination.footprint, there):
        return None
    if rule is Overlap.NEVER:
        return PendingFault(FaultKind.OVERLAP, f"{source} and {destination}; they must be disjoint")
    if rule is Overlap.SAME_START:
        cause = f"{source} and {destination}; they must start at one address or be disjoint"
        return None if here == there else PendingFault(FaultKind.OVERLAP, cause)
    if here != there or not coincide(source.footprint, destination.footprint):
        return PendingFault(
            FaultKind.OVERLAP, f"{source} and {destination}; they must coincide or be disjoint"
        )
    if overlaps_itself(destination.footprint):
        cause = "its strides make it read bytes that it has itself written; use an instruction for each step"
        return PendingFault(FaultKind.OVERLAP, f"{source} and {destination}, and {cause}")
    return None


def first_partial_overlap(found: Sequence[BufferAccess], sized: SizedInstruction) -> PendingFault | None:
    """The first partial overlap of a source with the destination, which is the last access."""
    rule = sized.op.overlap(sized.values)
    return next(filter(None, (partial_overlap(source, found[-1], rule) for source in found[:-1])), None)


def out_of_range(what: str, value: int, most: int | None, soc: Soc, least: int = 0) -> PendingFault:
    allowed = f"{least} or more" if most is None else f"{least} to {most:,}"
    return PendingFault(FaultKind.LIMIT, f"has {value:,} for {what}, and {soc.name} allows {allowed}")


def _outside_buffer(access: BufferAccess) -> PendingFault:
    buffer = access.buffer
    return PendingFault(FaultKind.OUT_OF_BOUNDS, f"{access}, but {buffer.name} has bytes [0, {buffer.size})")


def _misaligned(access: BufferAccess, alignment: int) -> PendingFault:
    return PendingFault(
        FaultKind.MISALIGNED, f"{access}, which must start at a multiple of {alignment} bytes"
    )
