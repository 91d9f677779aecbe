"""A `tiling` program loaded onto a modelled chip."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import count
from queue import Empty, SimpleQueue

import numpy as np
from xdsl.dialects.func import FuncOp

from ...dialects import tiling
from ...dialects.elements import Array
from ...dialects.locations import error_at
from ...hardware.soc import Soc
from .checks.undefined import ShadowMemory, undefined_result
from .events import Event
from .execution.aicpu import AiCpuRoutine
from .execution.cores import LaunchRunner
from .execution.host import HostProgram, HostTask
from .execution.memory import BlockSwitch, DeviceMemory
from .execution.tracing import CoreTrace, InstructionBudget
from .execution.translation import TranslatedKernel
from .faults import DeviceFault, PendingFault
from .report import LaunchTimeline, Report
from .semantics.marks import INPUT
from .timing.launch import sample_launch
from .timing.program import ProgramTime

DEFAULT_MAX_INSTRUCTIONS = 5_000_000


@dataclass(frozen=True)
class _Recording:
    """The instructions of a finished run. No address or branch depended on data, so later runs can replay them."""

    scripts: dict[TranslatedKernel, list[tuple[int, list[Event]]]]
    report: Report
    is_checked: bool


class Device:
    """Runs and estimates one function. Several threads may run it at once, as each run has its own memory."""

    def __init__(
        self,
        function: FuncOp,
        soc: Soc,
        max_instructions: int = DEFAULT_MAX_INSTRUCTIONS,
        *,
        share_kernels: bool = True,
    ) -> None:
        """With `share_kernels`, equal launches are translated, checked and timed once."""
        self._function, self._max_instructions = function, max_instructions
        self._host = HostProgram(function, soc, share_kernels)
        self._units: dict[HostTask, TranslatedKernel | AiCpuRoutine] = {}
        for task in self._host.tasks:
            if task.original:
                self._units[task] = self._units[task.original]
            elif isinstance(task.op, tiling.LaunchOp):
                self._units[task] = TranslatedKernel(task, task.op, self._host)
            else:
                self._units[task] = AiCpuRoutine(task, self._host)
        self._data_reads = [
            read
            for unit in self._units.values()
            if isinstance(unit, TranslatedKernel)
            for read in unit.data_reads
        ]
        self._recording: _Recording | None = None
        self._idle: SimpleQueue[DeviceMemory] = SimpleQueue()
        self.workspace_bytes = self._host.workspace_bytes

    def run(
        self, arguments: Sequence[Array], check: bool = True, progress: Callable[[float], None] | None = None
    ) -> tuple[list[Array], Report]:
        """The results that the instructions leave in `gm`. `progress` is told the share that is done."""
        try:
            return self._run(arguments, check, progress)
        except DeviceFault:
            if not any(task.original for task in self._units):
                raise
        # The fault may name the lines and buffers of another, equal launch. Find it again with a kernel for each.
        return self._unshared.run(arguments, check)

    @cached_property
    def _unshared(self) -> Device:
        return Device(self._function, self._host.soc, self._max_instructions, share_kernels=False)

    @np.errstate(all="ignore")
    def _run(
        self, arguments: Sequence[Array], check: bool, progress: Callable[[float], None] | None
    ) -> tuple[list[Array], Report]:
        total = sum(
            max(unit.blocks, 1) if isinstance(unit, TranslatedKernel) else 1 for unit in self._units.values()
        )
        done = count(1)

        def advance() -> None:
            if progress:
                progress(min(next(done) / total, 1.0))

        try:
            memories = self._idle.get_nowait()
        except Empty:
            memories = DeviceMemory(self._host)
        memories.begin_run(arguments)
        recording = self._recording
        if recording and (recording.is_checked or not check):
            try:
                report = self._replay(recording, memories, advance)
            except PendingFault:
                # This run's data has a bad offset. A full execution reports the core and the iteration.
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
    def _estimate(self) -> ProgramTime:
        if self._data_reads:
            cause = "the kernel reads data with its scalar unit, so only a run can tell its time"
            raise error_at(self._data_reads[0], cause)
        budget = InstructionBudget(self._max_instructions)
        summary, sample = ProgramTime(self._host, budget), cache(partial(sample_launch, budget=budget))
        for task, unit in self._units.items():
            if isinstance(unit, TranslatedKernel):
                summary.add_launch(task, unit, sample(unit))
            else:
                unit.check()
                summary.add_aicpu(unit)
        return summary

    def _replay(self, recording: _Recording, memories: DeviceMemory, advance: Callable[[], None]) -> Report:
        for task, unit in self._units.items():
            if isinstance(unit, TranslatedKernel):
                memories.begin(task, unit)
                with memories.renamed(task.renaming):
                    # A checked run has shown that what an earlier block left behind reaches no result.
                    is_isolated = unit.spans_blocks or not recording.is_checked
                    blocks = BlockSwitch(memories.on_chip(unit) if is_isolated else (), (), unit.spans_blocks)
                    for block, script in recording.scripts[unit]:
                        blocks.enter(block)
                        memories.apply(script)
                        advance()
            else:
                memories.begin(task, None)
                unit.run(memories, None)
                advance()
            memories.end(task)
        return recording.report

    def _execute(self, memories: DeviceMemory, check: bool, advance: Callable[[], None]) -> Report:
        budget = InstructionBudget(self._max_instructions)
        shadow, summary = ShadowMemory(memories) if check else None, ProgramTime(self._host, budget)
        runner = LaunchRunner(memories, shadow, budget, advance)
        scripts, traces = dict[TranslatedKernel, list[tuple[int, list[Event]]]](), list[CoreTrace]()
        for task, unit in self._units.items():
            if isinstance(unit, TranslatedKernel):
                memories.begin(task, unit)
                record = runner.run(task, unit)
                scripts[unit] = record.script
                traces += record.traces
                summary.add_launch(task, unit, record.traces)
            else:
                memories.begin(task, None)
                unit.run(memories, shadow)
                summary.add_aicpu(unit)
                advance()
            freed = memories.end(task)
            if shadow:
                shadow.end_task([*freed, *(unit.buffers if isinstance(unit, TranslatedKernel) else ())])
        for buffer in (self._host.by_value[value] for value in self._host.results):
            if shadow and shadow[buffer][: buffer.size].max(initial=0) > INPUT:
                raise undefined_result(buffer, shadow, traces)
        report = summary.report()
        if not self._data_reads:
            self._recording = _Recording(scripts, report, shadow is not None and not shadow.saw_input_offsets)
        return report
