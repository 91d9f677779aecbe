"""A `tiling` program loaded onto a modelled chip."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from queue import Empty, SimpleQueue

import numpy as np
from xdsl.dialects.func import FuncOp

from ...dialects import tiling
from ...dialects.elements import Array
from ...dialects.locations import error_at
from ...dialects.tiling.footprint import Box, shared_bytes
from ...hardware.soc import Soc
from .aicpu import AiCpuTask
from .buffers import Buffer
from .execution import execute
from .faults import DeviceFault, FaultKind, Refusal, fault
from .host import Host
from .kernel import Kernel
from .memory import Memories
from .report import LaunchTimeline, Report
from .shadow import INPUT, Shadow
from .steps import Event, describe
from .summary import Summary
from .timing import sample_launch
from .trace import Budget, Trace

DEFAULT_MAX_INSTRUCTIONS = 5_000_000


@dataclass(frozen=True)
class _Recording:
    """A finished run in which no data decided an address or a branch, so that every run takes its steps."""

    scripts: dict[Kernel, list[list[Event]]]
    report: Report
    is_checked: bool


class Device:
    """Runs may go on in several threads at once, as each has memories of its own."""

    def __init__(self, function: FuncOp, soc: Soc, max_instructions: int = DEFAULT_MAX_INSTRUCTIONS) -> None:
        self._host, self._max_instructions = Host(function, soc), max_instructions
        self._units = [
            Kernel(task, task.op, self._host)
            if isinstance(task.op, tiling.LaunchOp)
            else AiCpuTask(task, self._host)
            for task in self._host.tasks
        ]
        self._data_reads = [
            read for unit in self._units if isinstance(unit, Kernel) for read in unit.data_reads
        ]
        self._recording: _Recording | None = None
        self._idle: SimpleQueue[Memories] = SimpleQueue()
        self.workspace_bytes = self._host.workspace_bytes

    @np.errstate(all="ignore")
    def run(
        self, arguments: Sequence[Array], check: bool = True, progress: Callable[[float], None] | None = None
    ) -> tuple[list[Array], Report]:
        """The results that the instructions leave in `gm`. `progress` is told the share that is done."""
        total = sum(max(unit.cores, 1) if isinstance(unit, Kernel) else 1 for unit in self._units)
        done = count(1)

        def advance() -> None:
            if progress:
                progress(min(next(done) / total, 1.0))

        try:
            memories = self._idle.get_nowait()
        except Empty:
            memories = Memories(self._host)
        memories.begin_run(arguments)
        recording = self._recording
        if recording and (recording.is_checked or not check):
            try:
                report = self._replay(recording, memories, advance)
            except Refusal:
                # An offset in this run's data is bad, and the long way says where.
                memories.begin_run(arguments)
                report = self._execute(memories, check, advance)
        else:
            report = self._execute(memories, check, advance)
        results = memories.end_run()
        self._idle.put(memories)
        return results, report

    def estimate(self) -> Report:
        return self._estimate.report()

    def timeline(self) -> tuple[LaunchTimeline, ...]:
        return tuple(self._estimate.timeline())

    @cached_property
    def _estimate(self) -> Summary:
        if self._data_reads:
            cause = "the kernel reads data with its scalar unit, so only a run can tell its time"
            raise error_at(self._data_reads[0], cause)
        budget = Budget(self._max_instructions)
        summary = Summary(self._host, budget)
        for unit in self._units:
            if isinstance(unit, Kernel):
                summary.add_launch(unit, sample_launch(unit, budget))
            else:
                unit.check()
                summary.add_aicpu(unit)
        return summary

    def _replay(self, recording: _Recording, memories: Memories, advance: Callable[[], None]) -> Report:
        for unit in self._units:
            if isinstance(unit, Kernel):
                memories.begin(unit.task, unit)
                for script in recording.scripts[unit]:
                    if not recording.is_checked:  # or else no result depends on what the memories held
                        memories.begin_core(unit)
                    memories.apply(script)
                    advance()
            else:
                memories.begin(unit.task, None)
                unit.run(memories, None)
                advance()
            memories.end(unit.task)
        return recording.report

    def _execute(self, memories: Memories, check: bool, advance: Callable[[], None]) -> Report:
        budget = Budget(self._max_instructions)
        shadow, summary = Shadow(memories) if check else None, Summary(self._host, budget)
        scripts, traces = dict[Kernel, list[list[Event]]](), list[Trace]()
        for unit in self._units:
            if isinstance(unit, Kernel):
                memories.begin(unit.task, unit)
                cores = execute(unit, memories, shadow, budget, advance)
                scripts[unit] = [core.script for core in cores]
                traces += (core.trace for core in cores)
                summary.add_launch(unit, traces[-len(cores) :])
            else:
                memories.begin(unit.task, None)
                unit.run(memories, shadow)
                summary.add_aicpu(unit)
                advance()
            freed = memories.end(unit.task)
            if shadow:
                shadow.end_task([*freed, *(unit.buffers if isinstance(unit, Kernel) else ())])
        for buffer in (self._host.by_value[value] for value in self._host.results):
            if shadow and shadow[buffer][: buffer.size].max(initial=0) > INPUT:
                raise _undefined_result(buffer, shadow, traces)
        report = summary.report()
        if not self._data_reads:
            self._recording = _Recording(scripts, report, shadow is not None and not shadow.saw_input_offsets)
        return report


def _undefined_result(buffer: Buffer, shadow: Shadow, traces: Sequence[Trace]) -> DeviceFault:
    marks = shadow[buffer][: buffer.size]
    start, byte = int(np.argmax(marks > INPUT)), Box(1)
    span = buffer.describe(start, start + int(np.argmax(np.append(marks[start:], 0) != marks[start])))
    problem = f"undefined in a result: {shadow.origin(int(marks[start]))}"
    for trace in reversed(traces):
        for event in reversed(trace.events):
            step, written, offset, _ = event
            if written is buffer and step.gm_writes and shared_bytes(step.gm_footprint, offset, byte, start):
                cause = f"{describe(event, trace.core)} leaves {span} {problem}"
                return fault(FaultKind.UNINITIALISED, step.op, cause)
    return fault(FaultKind.UNINITIALISED, buffer.op, f"{span} are {problem}")
