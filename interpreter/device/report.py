"""What the device tells about a run. Every time in it is modelled, not measured."""

from dataclasses import dataclass
from typing import Literal

from ...hardware.units import Memory, Pipe


@dataclass(frozen=True)
class Report:
    soc: str
    launches: int
    aicpu_tasks: int
    gm_read_bytes: int
    gm_write_bytes: int
    ub_peak_bytes: int
    workspace_bytes: int
    time_us: float
    time_basis: Literal["fitted", "assumed"]
    """Whether timings from a device stand behind this chip's time constants."""
    bottleneck: str
    """The pipe that is at work the longest, such as "MTE2", or "AI CPU". Empty if nothing runs."""
    launch_share: float
    """The part of the time that goes to starting kernels."""
    bandwidth_share: float
    """The `gm` traffic over the time, as a share of the chip's memory bandwidth. L2 can lift it past 1."""
    assumptions: str = ""
    """In an estimate, a line for each kernel whose time depends on data, with what was taken for that data."""


@dataclass(frozen=True)
class Span:
    """One instruction at work on its pipe."""

    core: int
    pipe: Pipe
    start_us: float
    end_us: float
    name: str
    place: str


@dataclass(frozen=True)
class BufferSpan:
    """One copy of an on-chip buffer of the busiest core, from its first use to its last."""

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
