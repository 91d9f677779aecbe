"""The records that execution, the checks and the timing model share.

A core issues a list of `Event`s. Cores and iterations mostly repeat the same few ops at other `gm` addresses, so
all of an event but that address is in a `DecodedOp`, which is built and checked once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from xdsl.ir import Operation

from ...dialects import tiling
from ...dialects.elements import Array, Element
from ...dialects.tiling.footprint import Box, Footprint
from ...dialects.tiling.instruction import Values
from ...dialects.tiling.roles import Role
from ...hardware.costs import Cost
from ...hardware.soc import Soc
from ...hardware.units import Memory, Pipe
from .faults import DeviceFault, PendingFault, describe_op, fault
from .unit_flags import UnitFlagUse


@dataclass(frozen=True, eq=False, slots=True)
class Core:
    """One core of a launch."""

    index: int
    """Its position among all of them: block by block, each with its cube core first."""
    block: int
    role: Role
    name: str
    """Such as "core 3", or "vector core 7" in a launch that has both kinds."""


@dataclass(eq=False, slots=True)
class BufferInstance:
    """A buffer in `gm`, or one copy of an on-chip buffer."""

    index: int
    """Its position among all buffers of the program."""
    name: str
    memory: Memory
    size: int
    op: Operation
    address: int = 0
    read_only: bool = False
    constant: Array | None = None
    """The bytes of a table."""
    copy: int = 0
    """Which copy of its allocation an on-chip buffer is."""
    sub_block: int = 0
    """Which vector core of its block has a buffer in `ub`."""
    is_view: bool = False
    """Whether it means to share its data with any other buffer at its addresses, as a tensor of Ascend C does."""

    @property
    def space(self) -> tuple[Memory, int]:
        """Within a block, on-chip buffers share addresses if this is equal."""
        return self.memory, self.sub_block

    def describe(self, start: int, end: int) -> str:
        """A range of its bytes, for a message."""
        span = f"{self.memory} {self.name} bytes [{start}, {end})"
        if self.memory is Memory.GM:
            return span
        return f"{span} (addresses [{self.address + start}, {self.address + end}))"


MemoryPlace: TypeAlias = tuple[Array, int]
"""The bytes of a buffer, and an offset into them."""


class EventKind(Enum):
    WORK = auto()
    SET = auto()
    WAIT = auto()
    BARRIER = auto()
    BARRIER_ALL = auto()
    CROSS_SET = auto()
    CROSS_WAIT = auto()
    PRINT = auto()
    """It takes no time and orders nothing. With nothing to print, it only marks a point in the program."""
    ALLOC = auto()
    """A `tiling.alloc` in a loop, whose buffer is new each time."""


class FlagId(NamedTuple):
    source: Pipe
    destination: Pipe
    event_id: int

    def __str__(self) -> str:
        return f"{self.source} -> {self.destination} id {self.event_id}"


class CrossFlagId(NamedTuple):
    mode: tiling.CrossMode
    flag_id: int

    def __str__(self) -> str:
        return f"mode {self.mode} id {self.flag_id}"


class BufferAccess(NamedTuple):
    buffer: BufferInstance
    offset: int
    footprint: Footprint
    writes: bool

    def __str__(self) -> str:
        span = self.buffer.describe(self.offset, self.offset + self.footprint.end)
        return f"{'writes' if self.writes else 'reads'} {span}"


class PrintedElements(NamedTuple):
    access: BufferAccess
    element: Element
    length: int


class SizedInstruction:
    """An instruction with numbers for its clauses, which fix its footprints. Its places are still open."""

    def __init__(
        self, op: tiling.Instruction, soc: Soc, values: Values, problem: PendingFault | None
    ) -> None:
        self.op, self.soc, self.values = op, soc, values
        self.problem = problem
        """Which limit of the chip it breaks, if any."""
        self.footprints: Sequence[Footprint | None] = () if self.problem else op.footprints_on(soc, values)
        sizes = [footprint.size for footprint in self.footprints if footprint is not None]
        self.is_idle = problem is not None or (bool(sizes) and not any(sizes))
        """Whether it does nothing, as with a count of 0."""
        self.has_used_result = bool(op.results and op.results[0].uses)
        self._costs: dict[tuple[int, int], Cost] = {}

    def cost(self, gm_offset: int, cores: int) -> Cost:
        """`gm` buffers start on a line of memory, so the offset decides the alignment."""
        bits = gm_offset | self.soc.timing.line_bytes
        key = (bits & -bits, cores)
        if key not in self._costs:
            self._costs[key] = Cost(0.0) if self.is_idle else self.op.cost(self.soc, self.values, *key)
        return self._costs[key]


@dataclass(eq=False, slots=True)
class DecodedOp:
    """One execution of an op, with everything filled in except its buffer and offset in `gm`."""

    op: Operation
    kind: EventKind
    pipe: Pipe
    sized: SizedInstruction | None = None
    on_chip: tuple[BufferAccess, ...] = ()
    """Its accesses to on-chip buffers. On the AI CPU, this has its accesses to `gm`."""
    gm_position: int | None = None
    """Which of the instruction's buffers is in `gm`."""
    gm_footprint: Footprint = field(default_factory=lambda: Box(0))
    gm_alignment: int = 1
    gm_reads: bool = False
    """A store reads too if it combines with what is there."""
    gm_writes: bool = False
    atomic: tiling.AtomicAttr | None = None
    flag: FlagId | None = None
    cross_flag: CrossFlagId | None = None
    unit_flag: UnitFlagUse | None = None
    orders_its_pipe: bool = False
    """Whether what follows on its pipe needs no barrier after it."""
    allocated: Sequence[BufferInstance] = ()
    printed: str | PrintedElements | None = None
    scalar_mark: int = 0
    """The mark of the scalars that it computes with. See `semantics.marks`."""
    problem: PendingFault | None = None
    """The fault to raise when it is issued."""


class Event(NamedTuple):
    """One op that a core issues."""

    decoded: DecodedOp
    gm_buffer: BufferInstance | None
    gm_offset: int
    iterations: tuple[int, ...]
    """The values of the enclosing loops' variables."""


class OpStream:
    """What a core issues, but for its addresses in `gm`.

    Most cores of a launch share one of a few streams, so what follows from a stream alone is worked out once.
    """

    def __init__(self, ops: tuple[DecodedOp, ...]) -> None:
        self.ops = ops
        self.in_gm = [position for position, decoded in enumerate(ops) if decoded.gm_position is not None]
        """The positions of the ops that have a buffer in `gm`."""
        self.retired: dict[bool, Sequence[tuple[int, tuple[int, ...]]]] = {}
        """`HappensBefore.retired` of a core that had no fault, by whether its flags were checked."""


class Undefined(NamedTuple):
    """Why a scalar is undefined: the read that it was computed from, and the mark of the bytes read."""

    read: Event
    mark: int
    origin: str


def accesses(event: Event) -> Sequence[BufferAccess]:
    """An event's accesses, in the order of its buffers. One that depends on data reaches to its buffer's end."""
    decoded, buffer, offset, _ = event
    if buffer is None or not decoded.gm_footprint.size:
        return decoded.on_chip
    in_gm = BufferAccess(buffer, offset, decoded.gm_footprint, decoded.gm_writes)
    at = decoded.gm_position
    return (*decoded.on_chip[:at], in_gm, *decoded.on_chip[at:])


def locate(problem: PendingFault, event: Event, core: Core) -> DeviceFault:
    """Completes a fault with the op, the core and the iteration in which it happened."""
    return fault(problem.kind, event.decoded.op, f"{describe(event, core)} {problem.cause}")


def describe(event: Event, core: Core) -> str:
    return describe_op(event.decoded.op, event.decoded.pipe, core.name, event.iterations)
