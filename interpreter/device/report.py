"""What the device tells about a run. Every time in it is modelled, not measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ...hardware.units import Memory, Pipe

LAUNCH, AI_CPU = "launch", "AI CPU"
"""The bottlenecks that are not pipes."""


@dataclass(frozen=True)
class KernelReport:
    """One launch, or one AI CPU task, which has no cores."""

    name: str
    source: str = field(compare=False)
    """`file:line:column`, or the name of an imported node."""
    module: str = field(compare=False)
    """The path of the submodule in an imported model."""
    same_as: int = field(compare=False)
    """The position in `Report.kernels` of the first launch of an equal kernel, which may be this one."""
    cores: int
    time_us: float
    launch_us: float
    """The part of `time_us` that goes to starting it."""
    gm_read_bytes: int
    gm_write_bytes: int
    flops: int
    """Counted from the instructions, so padding and work that is done twice are included."""
    peak_tflops: float
    """The chip's peak for the unit and the type that do most of those."""
    busy: Mapping[str, float] = field(hash=False)
    """For each pipe that is used, the share of `time_us` that it is at work on the slowest core that has it."""
    bottleneck: str
    time_basis: Literal["fitted", "assumed"]
    assumed_kinds: tuple[str, ...]
    """The kinds of its instructions that no timings from this chip stand behind."""


@dataclass(frozen=True)
class Report:
    """The traffic and the modelled time of a run or an estimate."""

    soc: str
    """The chip's name."""
    launches: int
    aicpu_tasks: int
    """Tasks for arithmetic that the vector unit lacks."""
    gm_read_bytes: int
    """Over all cores, as is `gm_write_bytes`."""
    gm_write_bytes: int
    ub_peak_bytes: int
    """The most of one core's UB that a launch takes."""
    workspace_bytes: int
    """The most `gm` that is held between launches."""
    time_us: float
    time_basis: Literal["fitted", "assumed"]
    """Whether timings from a device stand behind every kind of instruction that runs, on this chip."""
    bottleneck: str
    """The pipe that is at work the longest, such as "MTE2", or else "launch" or "AI CPU". Empty if nothing runs."""
    launch_share: float
    """The part of the time that goes to starting kernels."""
    bandwidth_share: float
    """The `gm` traffic over the time, as a share of the chip's memory bandwidth. L2 can lift it past 1."""
    assumptions: str = ""
    """In an estimate, a line for each kernel whose time depends on data, with what was taken for that data.

    There is also a line if the `warm` arguments do not fit L2.
    """
    constant_bytes: int = 0
    gm_peak_bytes: int = 0
    """Arguments, results, constants and workspace together."""
    kernels: tuple[KernelReport, ...] = field(default=(), repr=False)
    """A row for each launch and each AI CPU task, in order. Their times add up to `time_us`."""


@dataclass(frozen=True)
class Transfer:
    """What a copy moves. Each end is a memory and a buffer, such as `gm %x`."""

    source: str
    destination: str
    size: int


@dataclass(frozen=True)
class Span:
    """One instruction at work on its pipe."""

    core: int
    pipe: Pipe
    start_us: float
    end_us: float
    name: str
    place: str
    transfer: Transfer | None = None


@dataclass(frozen=True)
class Wait:
    """A pipe that stalls until a flag is set."""

    waiting: Span
    setting: Span
    """Takes no time."""


@dataclass(frozen=True)
class BufferSpan:
    """One copy of an on-chip buffer of the slowest core that has its memory, from its first use to its last."""

    name: str
    memory: Memory
    address: int
    size: int
    start_us: float
    end_us: float
    place: str


@dataclass(frozen=True)
class LaunchTimeline:
    """One launch, or one AI CPU task, which has no cores. Times count from the start of the program."""

    name: str
    plan: tuple[str, ...]
    cores: int
    start_us: float
    end_us: float
    spans: tuple[Span, ...]
    buffers: tuple[BufferSpan, ...]
    shortened: bool
    """Whether long loops show only some of their iterations, so that the spans end before the launch does."""
    core_names: tuple[str, ...] = ()
    """For each `Span.core`, a name such as "core 3" or "vector core 7"."""
    waits: tuple[Wait, ...] = ()
