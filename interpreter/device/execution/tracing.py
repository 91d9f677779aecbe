"""Runs a translated kernel for one core, and checks each event as the scalar unit issues it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from xdsl.dialects import scf

from ....dialects import tiling
from ....dialects.locations import place
from ....hardware.errors import InputError
from ....hardware.units import Pipe
from ..checks.operands import check_gm_access
from ..checks.ordering import Clock, HappensBefore
from ..events import BufferAccess, Core, Event, OpStream, Undefined, accesses, locate
from ..faults import DeviceFault, FaultKind, OverBudget, PendingFault, PendingScalarFault, describe_op, fault
from .translation import IterationWork, ReadResult, Scalar, TranslatedKernel, assumed_value

DEFAULT_MAX_INSTRUCTIONS = 5_000_000
_BYTES_PER_INSTRUCTION = 32
"""By default, a launch with very large buffers has a budget of their size divided by this."""


@dataclass
class InstructionBudget:
    """The ops that loops may still execute in one run, or in one launch."""

    total: int
    spent: int = 0
    is_per_launch: bool = False
    grows_with_data: bool = True

    @staticmethod
    def of_run(max_instructions: int | None) -> InstructionBudget:
        """Without a number, each launch has a budget of its own: a model has many, and one is enough to hang."""
        return InstructionBudget(
            max_instructions or DEFAULT_MAX_INSTRUCTIONS, is_per_launch=max_instructions is None
        )

    @staticmethod
    def of_estimate(max_instructions: int | None) -> InstructionBudget:
        """An estimate executes a sample, and the host's memory does not bound its buffers."""
        return replace(InstructionBudget.of_run(max_instructions), grows_with_data=False)

    def begin_launch(self, kernel: TranslatedKernel) -> None:
        if self.is_per_launch:
            size = sum(buffer.size for buffer in kernel.task.used) if self.grows_with_data else 0
            self.total, self.spent = max(DEFAULT_MAX_INSTRUCTIONS, size // _BYTES_PER_INSTRUCTION), 0

    def spend(self, count: int, loop: scf.ForOp) -> None:
        self.spent += count
        if self.spent > self.total:
            scope = "launch" if self.is_per_launch else "run"
            found = fault(
                FaultKind.LIMIT,
                loop,
                f"this loop takes the {scope} past its budget of {self.total:,} instructions",
                "note: if it does end, raise max_instructions (--max-instructions on the command line)",
            )
            raise OverBudget(*found.args)


class CoreTrace:
    """The events of one core. If there is a fault, they end before it and `fault` holds it."""

    def __init__(
        self, kernel: TranslatedKernel, core: Core, budget: InstructionBudget, check_flags: bool
    ) -> None:
        self.kernel, self.core, self.budget, self.check_flags = kernel, core, budget, check_flags
        self.events: list[Event] = []
        self.ordering = HappensBefore(self.events, core, kernel.soc.counts_flags)
        self.fault: DeviceFault | None = None
        self.exact: dict[int, Sequence[BufferAccess]] = {}
        """By position, the accesses of the events for which they depend on data, as those of a gather do."""
        self.is_reading = False
        """Whether the kernel is paused at its last event, a scalar read of data."""
        self._issued = 0
        self._has_assumed = False
        self._program = kernel.start(self, core)

    @cached_property
    def stream(self) -> OpStream:
        """Only for a trace that has ended."""
        return self.kernel.stream_of(self.events)

    def run(self) -> None:
        """Lists all events without data. Each scalar read of data gives the value that it says to assume."""
        self.resume(None)
        while self.is_reading:
            self._has_assumed = True
            self.resume((assumed_value(self.events[-1].decoded.op), None))

    def resume(self, value: ReadResult | None) -> None:
        """Lists the events up to the next scalar read of data. `value` is the result of the last such read."""
        self.is_reading = False
        try:
            try:
                self.events.append(self._program.send(value))
                self._issue()
                self.is_reading = True
            except StopIteration:
                self._finish()
            except PendingScalarFault as problem:
                self._issue()
                who = describe_op(problem.op, Pipe.S, self.core.name, problem.iterations)
                raise fault(problem.kind, problem.op, f"{who} {problem.cause}") from None
        except DeviceFault as found:
            self.fault = found
            del self.events[self._issued :]

    def loop(
        self, op: scf.ForOp, start: int, stop: int, step: int, work: IterationWork | None
    ) -> Iterable[int]:
        self.budget.spend(trip_count(start, stop, step) * self.kernel.loop_sizes[op], op)
        return range(start, stop, step)

    def read_table(self, event: Event) -> Scalar:
        self.events.append(event)
        if self._problem(event):
            self._issue()
        decoded, buffer, offset, _ = event
        assert buffer is not None
        assert buffer.constant is not None
        return self.kernel.semantics(decoded).result(
            buffer.constant[offset : offset + decoded.gm_footprint.size].tobytes()
        )

    def decided_by(self, undefined: Undefined) -> None:
        self._issue()
        access = accesses(undefined.read)[0]
        cause = f"{access}, which decide an address or a branch but are undefined: {undefined.origin}"
        raise locate(PendingFault(FaultKind.UNINITIALISED, cause), undefined.read, self.core)

    def assertion_failed(self, op: tiling.AssertOp, message: str, iterations: Sequence[int]) -> None:
        if self._has_assumed:
            return  # the real data may pass
        if op.blames_input:
            raise InputError(f"{place(op)}: error: {message}")
        raise PendingScalarFault(FaultKind.ASSERTION, f"fails: {message}", op, iterations)

    def _finish(self) -> None:
        """Takes the order of the events from an earlier core with the same stream, if there is one."""
        events, stream, has_paused = self.events, self.kernel.stream_of(self.events), self._issued > 0
        retired = None if has_paused else stream.retired.get(self.check_flags)
        if retired is None or any(self._problem(events[position]) for position in stream.in_gm):
            self._issue()
            self.ordering.require_progress()
            self.ordering.require_clear_flags()
            if not has_paused:
                stream.retired[self.check_flags] = self.ordering.retired.copy()
        else:
            self.ordering.retired += retired
        self.stream = stream

    def _issue(self) -> None:
        issue, check_flags = self.ordering.issue, self.check_flags
        for event in self.events[self._issued :]:
            if problem := event.decoded.problem if event.gm_buffer is None else self._problem(event):
                raise locate(problem, event, self.core)
            issue(self._issued, check_flags)
            self._issued += 1

    def _problem(self, event: Event) -> PendingFault | None:
        decoded, buffer, offset, _ = event
        if buffer is None or decoded.problem or not decoded.gm_footprint.size:
            return decoded.problem
        inside = 0 <= offset <= buffer.size - decoded.gm_footprint.end
        if inside and offset % decoded.gm_alignment == 0 and not (decoded.gm_writes and buffer.read_only):
            return None
        access = BufferAccess(buffer, offset, decoded.gm_footprint, decoded.gm_writes)
        return check_gm_access(self.kernel.soc, access, decoded.gm_alignment, decoded.pipe is not Pipe.S)


class ClockedEvent(NamedTuple):
    """An event of some core, with the clock of that core's work that precedes it."""

    trace: CoreTrace
    position: int
    clock: Clock

    @property
    def event(self) -> Event:
        return self.trace.events[self.position]

    def on_chip(self, is_exact: bool) -> Sequence[BufferAccess]:
        """Its accesses to on-chip buffers. Unless `is_exact`, those that depend on data reach to the buffer's end."""
        return (is_exact and self.trace.exact.get(self.position)) or self.event.decoded.on_chip


def trip_count(start: int, stop: int, step: int) -> int:
    return max(-((start - stop) // step), 0)
