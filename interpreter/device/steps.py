"""Instructions with their numbers filled in, checked against the chip's limits and their buffers' bounds.

Cores and iterations mostly repeat the same few steps at other `gm` addresses, so each step is built once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from xdsl.ir import Operation

from ...dialects import tiling
from ...dialects.elements import Array
from ...dialects.tiling.footprint import Box, Footprint, coincide, overlaps_itself, shared_bytes
from ...dialects.tiling.instruction import Values
from ...hardware.costs import Cost
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, Memory, Pipe
from .buffers import Buffer
from .faults import DeviceFault, FaultKind, Refusal, actor, fault

Spot: TypeAlias = tuple[Array, int]
"""The bytes of a buffer, and an offset into them."""


class Kind(Enum):
    WORK = auto()
    SET = auto()
    WAIT = auto()
    BARRIER = auto()
    BARRIER_ALL = auto()
    FRESH = auto()
    """A `tiling.alloc` in a loop, whose buffer is new each time."""


class Flag(NamedTuple):
    source: Pipe
    destination: Pipe
    event_id: int

    def __str__(self) -> str:
        return f"{self.source} -> {self.destination} id {self.event_id}"


class Access(NamedTuple):
    buffer: Buffer
    offset: int
    footprint: Footprint
    writes: bool

    def __str__(self) -> str:
        span = self.buffer.describe(self.offset, self.offset + self.footprint.end)
        return f"{'writes' if self.writes else 'reads'} {span}"


class Form:
    """An instruction with numbers in its clauses, wherever it is applied."""

    def __init__(self, op: tiling.Instruction, soc: Soc, values: Values) -> None:
        self.op, self.soc, self.values = op, soc, values
        self.refusal = _over_limit(op, soc, values)
        self.footprints: Sequence[Footprint | None] = () if self.refusal else op.footprints(values)
        self.is_idle = all(footprint is None or not footprint.size for footprint in self.footprints)
        self._costs: dict[tuple[int, int], Cost] = {}

    def cost(self, gm_offset: int, cores: int) -> Cost:
        """`gm` buffers start on a line of memory, so the offset decides the alignment."""
        bits = gm_offset | self.soc.timing.line_bytes
        key = (bits & -bits, cores)
        if key not in self._costs:
            self._costs[key] = Cost(0.0) if self.is_idle else self.op.cost(self.soc, self.values, *key)
        return self._costs[key]


@dataclass(eq=False, slots=True)
class Step:
    """All about one execution of an op, apart from its place in `gm`."""

    op: Operation
    kind: Kind
    pipe: Pipe
    form: Form | None = None
    on_chip: tuple[Access, ...] = ()
    """The accesses whose place is part of the step. On the AI CPU, those are all of them."""
    gm_position: int | None = None
    """Which of the instruction's buffers is in `gm`."""
    gm_footprint: Footprint = field(default_factory=lambda: Box(0))
    gm_alignment: int = 1
    gm_writes: bool = False
    flag: Flag | None = None
    fresh: Sequence[Buffer] = ()
    refusal: Refusal | None = None


Event: TypeAlias = tuple[Step, Buffer | None, int, tuple[int, ...]]
"""A step, its buffer and offset in `gm`, and the values of the enclosing loops' variables."""


def accesses(event: Event) -> Sequence[Access]:
    """In the order of the instruction's buffers. One that data decides reaches to the end of its buffer."""
    step, buffer, offset, _ = event
    if buffer is None or not step.gm_footprint.size:
        return step.on_chip
    in_gm = Access(buffer, offset, step.gm_footprint, step.gm_writes)
    return (*step.on_chip, in_gm) if step.gm_position else (in_gm, *step.on_chip)


def refused(refusal: Refusal, event: Event, core: int) -> DeviceFault:
    return fault(refusal.kind, event[0].op, f"{describe(event, core)} {refusal.cause}")


def describe(event: Event, core: int) -> str:
    return actor(event[0].op, event[0].pipe, core, event[3])


def gm_refusal(soc: Soc, access: Access, alignment: int, whole_blocks: bool) -> Refusal | None:
    """What is wrong with an access to `gm`, if anything. A chip that copies only whole blocks may overrun."""
    buffer, offset, footprint, writes = access
    end = buffer.size
    if whole_blocks and not soc.has_padded_copy:
        end = max(end, BLOCK) if writes else end + BLOCK - 1
    if offset < 0 or offset + footprint.end > end:
        return _outside_buffer(access)
    if writes and buffer.read_only:
        return Refusal(FaultKind.OUT_OF_BOUNDS, f"{access}, but only outputs and workspace can be written")
    return _misaligned(access, alignment) if offset % alignment else None


class Decoder:
    """Builds the steps of one instruction. `step` takes its on-chip buffers and offsets, then its numbers."""

    def __init__(self, op: tiling.Instruction, soc: Soc) -> None:
        self.op, self.soc, self.pipe = op, soc, op.pipe(soc)
        self.alignments = op.alignments(soc)
        memories = op.memories
        self.gm_position = memories.index(Memory.GM) if Memory.GM in memories else None
        self.on_chip = [(at, op.writes(at)) for at in range(len(memories)) if at != self.gm_position]
        self.form = cache(self._form)
        self.step = cache(self._step)

    def _form(self, numbers: tuple[int, ...]) -> Form:
        flat = iter(numbers)
        clauses = zip(self.op.CLAUSES, self.op.fields.data[1:], strict=True)
        values = {clause.keyword: tuple(islice(flat, len(each))) for clause, each in clauses}
        return Form(self.op, self.soc, values)

    def _step(self, *arguments: Any) -> Step:
        form = self.form(arguments[2 * len(self.on_chip) :])
        step = Step(self.op, Kind.WORK, self.pipe, form, refusal=form.refusal)
        if form.is_idle:
            return step
        found: list[Access] = []
        for (at, writes), buffer, offset in zip(self.on_chip, arguments[::2], arguments[1::2], strict=False):
            footprint = form.footprints[at] or Box(max(buffer.size - offset, 1))
            found.append(Access(buffer, offset, footprint, writes))
            step.refusal = step.refusal or self._misplaced(found[-1], self.alignments[at])
        step.on_chip = tuple(found)
        if (at := self.gm_position) is not None:
            step.gm_position, step.gm_footprint = at, form.footprints[at] or Box(0)
            step.gm_alignment, step.gm_writes = self.alignments[at], self.op.writes(at)
        elif not step.refusal and found[-1].writes and form.footprints[-1]:
            known = [each for each, footprint in zip(found, form.footprints, strict=True) if footprint]
            step.refusal = first_partial_overlap(known)
        return step

    def _misplaced(self, access: Access, alignment: int) -> Refusal | None:
        buffer, offset, footprint, _ = access
        usable = self.soc.usable(buffer.memory)
        if offset < 0 or offset + footprint.end > buffer.size:
            return _outside_buffer(access)
        if buffer.address + offset + footprint.end > usable:
            reserve = " outside the reserve" if usable < self.soc.capacity[buffer.memory] else ""
            bounds = f"{self.soc.name} has addresses [0, {usable}) in {buffer.memory}{reserve}"
            return Refusal(FaultKind.OUT_OF_BOUNDS, f"{access}, but {bounds}")
        return _misaligned(access, alignment) if (buffer.address + offset) % alignment else None


def partial_overlap(source: Access, destination: Access) -> Refusal | None:
    """A source and a destination must coincide or be disjoint."""
    here, there = source.buffer.address + source.offset, destination.buffer.address + destination.offset
    if source.buffer.memory is not destination.buffer.memory:
        return None
    if not shared_bytes(source.footprint, here, destination.footprint, there):
        return None
    if here != there or not coincide(source.footprint, destination.footprint):
        return Refusal(FaultKind.OVERLAP, f"{source} and {destination}; they must coincide or be disjoint")
    if overlaps_itself(destination.footprint):
        cause = "its strides make it read bytes that it has itself written; use an instruction for each step"
        return Refusal(FaultKind.OVERLAP, f"{source} and {destination}, and {cause}")
    return None


def first_partial_overlap(found: Sequence[Access]) -> Refusal | None:
    """Of any source with the destination, which comes last."""
    return next(filter(None, (partial_overlap(source, found[-1]) for source in found[:-1])), None)


def flag_step(op: tiling.FlagOp, soc: Soc, event_id: int) -> Step:
    flag = Flag(op.source.data, op.destination.data, event_id)
    sets = isinstance(op, tiling.SetFlagOp)
    step = Step(op, Kind.SET if sets else Kind.WAIT, flag.source if sets else flag.destination, flag=flag)
    if not 0 <= event_id < soc.event_ids:
        step.refusal = _out_of_range("the event id", event_id, soc.event_ids - 1, soc)
    return step


def _over_limit(op: tiling.Instruction, soc: Soc, values: Values) -> Refusal | None:
    limits = list(op.limits(soc, values))
    for what, value, most, _ in limits:
        if value < 0 or (most is not None and value > most):
            return _out_of_range(what, value, most, soc)
    for what, value, _, unit in limits:
        if value % unit:
            return Refusal(
                FaultKind.MISALIGNED, f"has {value} for {what}, which must be a multiple of {unit} bytes"
            )
    return None


def _out_of_range(what: str, value: int, most: int | None, soc: Soc) -> Refusal:
    allowed = "0 or more" if most is None else f"0 to {most:,}"
    return Refusal(FaultKind.LIMIT, f"has {value:,} for {what}, and {soc.name} allows {allowed}")


def _outside_buffer(access: Access) -> Refusal:
    buffer = access.buffer
    return Refusal(FaultKind.OUT_OF_BOUNDS, f"{access}, but {buffer.name} has bytes [0, {buffer.size})")


def _misaligned(access: Access, alignment: int) -> Refusal:
    return Refusal(FaultKind.MISALIGNED, f"{access}, which must start at a multiple of {alignment} bytes")
