"""A `tiling` program loaded onto a modelled chip."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import chain, count
from queue import Empty, SimpleQueue
from typing import NamedTuple

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ...dialects import tiling
from ...dialects.elements import Array
from ...dialects.locations import place, printable
from ...hardware.errors import InputError
from ...hardware.soc import Soc
from .checks.undefined import MarkSnapshot, ShadowMemory, undefined_result
from .events import Event
from .execution.aicpu import AiCpuRoutine
from .execution.blas import BLAS_THREADS
from .execution.cores import LaunchRunner, run_up_to
from .execution.host import HostProgram, HostTask
from .execution.memory import BlockSwitch, DeviceMemory
from .execution.tracing import CoreTrace, InstructionBudget
from .execution.translation import TranslatedKernel, assumed_number
from .faults import DeviceFault, FaultSite, OverBudget, PendingFault
from .report import LaunchTimeline, Report
from .semantics.marks import INPUT
from .timing.launch import sample_launch
from .timing.program import ProgramTime


@dataclass(frozen=True)
class _MarkChange:
    """The marks of a launch's `gm` buffers before it, and those of the ones that it writes after it."""

    before: MarkSnapshot
    after: MarkSnapshot


@dataclass
class _Recording:
    """What a finished run did. Later runs replay each launch that does not depend on data."""

    is_checked: bool
    time: ProgramTime
    scripts: dict[HostTask, list[tuple[int, list[Event]]]] = field(default_factory=lambda: {})
    traces: dict[HostTask, Sequence[CoreTrace]] = field(default_factory=lambda: {})
    """Kept only if the program's time depends on data."""
    varying: dict[HostTask, _MarkChange] = field(default_factory=lambda: {})
    """The launches whose verdict depends on data. While their marks stay the same, the others' verdicts hold."""
    origins: Mapping[Operation, int] = field(default_factory=lambda: {})

    @cached_property
    def report(self) -> Report:
        return self.time.report()


@dataclass
class _Run:
    """The state of one run."""

    memories: DeviceMemory
    check: bool
    advance: Callable[[], None]
    printed: list[str]
    traces: dict[HostTask, Sequence[CoreTrace]] = field(default_factory=lambda: {})
    """Those of the launches that were executed, and not replayed."""


class RunOutcome(NamedTuple):
    results: list[Array]
    report: Report
    timeline: Callable[[Container[int] | None], tuple[LaunchTimeline, ...]]
    """As `Device.timeline`, but a launch whose time depends on data is shown as it ran."""


class _StaleRecording(Exception):
    """A launch has left other bytes undefined than it did in the recorded run."""


class Device:
    """Runs and estimates one function. Several threads may run it at once, as each run has its own memory."""

    def __init__(
        self,
        function: FuncOp,
        soc: Soc,
        max_instructions: int | None = None,
        *,
        share_kernels: bool = True,
        warm: Sequence[int] = (),
    ) -> None:
        """With `share_kernels`, equal launches are translated, checked and timed once.

        `warm` has the positions of the arguments that start in L2.
        """
        self._function, self._max_instructions, self._warm = function, max_instructions, warm
        self._host = HostProgram(function, soc, share_kernels, warm)
        self._units: dict[HostTask, TranslatedKernel | AiCpuRoutine] = {}
        for task in self._host.tasks:
            if task.original:
                self._units[task] = self._units[task.original]
            elif isinstance(task.op, tiling.LaunchOp):
                self._units[task] = TranslatedKernel(task, task.op, self._host)
            else:
                self._units[task] = AiCpuRoutine(task, self._host)
        kernels = [unit for unit in self._units.values() if isinstance(unit, TranslatedKernel)]
        self._time_depends_on_data = any(kernel.deciding_reads for kernel in kernels)
        self._steps = sum(max(kernel.blocks, 1) for kernel in kernels) + len(self._units) - len(kernels)
        self._recording: _Recording | None = None
        self._idle: SimpleQueue[DeviceMemory] = SimpleQueue()
        self.workspace_bytes = self._host.workspace_bytes

    def run(
        self, arguments: Sequence[Array], check: bool = True, progress: Callable[[float], None] | None = None
    ) -> tuple[list[Array], Report]:
        """The results that the instructions leave in `gm`. `progress` is told the share that is done."""
        results, report, _ = self.execute(arguments, check, progress)
        return results, report

    def execute(
        self,
        arguments: Sequence[Array],
        check: bool = True,
        progress: Callable[[float], None] | None = None,
        printer: Callable[[str], None] = print,
    ) -> RunOutcome:
        """As `run`. `printer` is given the lines that the kernels print, once the run has ended or failed."""
        printed: list[str] = []
        try:
            return self._run(arguments, check, progress, printed)
        except (DeviceFault, InputError) as error:
            if not any(task.original for task in self._units):
                if isinstance(error, DeviceFault) and error.site:
                    error.read_memories = partial(self._memories_at, error.site, arguments)
                raise
            printed.clear()
        finally:
            for line in printed:
                printer(line)
        # The fault may name the lines and buffers of another, equal launch. Find it again with a kernel for each.
        return self._unshared.execute(arguments, check, printer=printer)

    def require_fit(self, soc: Soc) -> None:
        self._host.require_fit(soc)

    def estimate(self) -> Report:
        return self._estimate.report()

    def timeline(self, detailed: Container[int] | None = None) -> tuple[LaunchTimeline, ...]:
        return tuple(self._estimate.timeline(detailed))

    @cached_property
    def _unshared(self) -> Device:
        return Device(
            self._function, self._host.soc, self._max_instructions, share_kernels=False, warm=self._warm
        )

    @cached_property
    def _estimate(self) -> ProgramTime:
        return self._time_with({})

    def _time_with(self, known: Mapping[HostTask, Sequence[CoreTrace]]) -> ProgramTime:
        """Times the launches in `known` by those traces, and the others by samples."""
        budget = InstructionBudget.of_estimate(self._max_instructions)
        summary = ProgramTime(self._host, budget)
        sample = cache(partial(_sample_with_assumptions, budget=budget, assumptions=summary.assumptions))
        for task, unit in self._units.items():
            if isinstance(unit, TranslatedKernel):
                summary.add_launch(task, unit, known.get(task) or sample(unit))
            else:
                unit.check()
                summary.add_aicpu(unit)
        return summary

    @np.errstate(all="ignore")
    @BLAS_THREADS.only_one()
    def _run(
        self,
        arguments: Sequence[Array],
        check: bool,
        progress: Callable[[float], None] | None,
        printed: list[str],
    ) -> RunOutcome:
        done = count(1)

        def advance() -> None:
            if progress:
                progress(min(next(done) / self._steps, 1.0))

        try:
            memories = self._idle.get_nowait()
        except Empty:
            memories = DeviceMemory(self._host)
        run, recording, report = _Run(memories, check, advance, printed), self._recording, None
        if recording and (recording.is_checked or not check):
            memories.begin_run(arguments)
            # After a bad offset in this run's data, a full execution reports the core and the iteration.
            with suppress(PendingFault, _StaleRecording):
                report = self._replay(recording, run)
        if report is None:
            printed.clear()
            memories.begin_run(arguments)
            self._recording = recording = self._record(run)
            report = recording.report
        results = memories.end_run()
        self._idle.put(memories)
        known = {task: traces for task, traces in run.traces.items() if traces[0].kernel.deciding_reads}

        def timeline(detailed: Container[int] | None = None) -> tuple[LaunchTimeline, ...]:
            return tuple((self._time_with(known) if known else self._estimate).timeline(detailed))

        return RunOutcome(results, report, timeline)

    def _record(self, run: _Run) -> _Recording:
        """Executes every task."""
        memories, budget = run.memories, InstructionBudget.of_run(self._max_instructions)
        shadow = ShadowMemory(memories, {}) if run.check else None
        recording = _Recording(run.check, ProgramTime(self._host, budget))
        runner = LaunchRunner(memories, shadow, budget, run.advance, run.printed)
        for task, unit in self._units.items():
            if isinstance(unit, TranslatedKernel):
                memories.begin(task, unit)
                overwritten = shadow.snapshot(task.written) if shadow else {}
                record = runner.run(task, unit)
                run.traces[task] = record.traces
                if not (unit.data_reads or unit.prints):
                    recording.scripts[task] = record.script
                if shadow and (shadow.saw_input_offsets or task not in recording.scripts):
                    before = shadow.snapshot(task.used - task.written) | overwritten
                    shadow.mark_as_input(task.written)
                    recording.varying[task] = _MarkChange(before, shadow.snapshot(task.written))
                recording.time.add_launch(task, unit, record.traces)
            else:
                memories.begin(task, None)
                unit.run(memories, shadow)
                recording.time.add_aicpu(unit)
                run.advance()
            freed = memories.end(task)
            if shadow:
                shadow.end_task([*freed, *(unit.buffers if isinstance(unit, TranslatedKernel) else ())])
        for buffer in (self._host.by_value[value] for value in self._host.results):
            if shadow and shadow[buffer][: buffer.size].max(initial=0) > INPUT:
                raise undefined_result(buffer, shadow, list(chain(*run.traces.values())))
        recording.origins = shadow.origins if shadow else {}
        recording.traces = dict(run.traces) if self._time_depends_on_data else {}
        return recording

    def _replay(self, recording: _Recording, run: _Run) -> Report:
        """Executes and checks only the launches that depend on data."""
        memories, budget = run.memories, InstructionBudget.of_run(self._max_instructions)
        shadow = ShadowMemory(memories, recording.origins) if run.check else None
        runner = LaunchRunner(memories, shadow, budget, run.advance, run.printed)
        for task, unit in self._units.items():
            memories.begin(task, unit if isinstance(unit, TranslatedKernel) else None)
            if not isinstance(unit, TranslatedKernel):
                unit.run(memories, None)
                run.advance()
            elif shadow and (marks := recording.varying.get(task)):
                shadow.restore(task.used, marks.before)
                run.traces[task] = runner.run(task, unit).traces
                shadow.mark_as_input(task.written)
                if shadow.snapshot(task.written) != marks.after:
                    raise _StaleRecording
                shadow.end_task([*task.used, *unit.buffers])
            elif task not in recording.scripts:
                run.traces[task] = runner.run(task, unit).traces
            else:
                # A checked run has shown that what an earlier block left behind reaches no result.
                is_isolated = unit.spans_blocks or not recording.is_checked or task in recording.varying
                blocks = BlockSwitch(memories.on_chip(unit) if is_isolated else (), (), unit.spans_blocks)
                with memories.renamed(task.renaming):
                    for block, script in recording.scripts[task]:
                        blocks.enter(block)
                        memories.apply(script)
                        run.advance()
            memories.end(task)
        if not self._time_depends_on_data:
            return recording.report
        time = ProgramTime(self._host, budget, recording.time)
        for task, unit in self._units.items():
            if isinstance(unit, TranslatedKernel):
                time.add_launch(task, unit, run.traces.get(task) or recording.traces[task])
            else:
                time.add_aicpu(unit)
        return time.report()

    @np.errstate(all="ignore")
    @BLAS_THREADS.only_one()
    def _memories_at(self, site: FaultSite, arguments: Sequence[Array]) -> dict[str, Array]:
        memories, budget = DeviceMemory(self._host), InstructionBudget.of_run(self._max_instructions)
        runner = LaunchRunner(memories, None, budget, lambda: None, [])
        memories.begin_run(arguments)
        for task, unit in self._units.items():
            memories.begin(task, unit if isinstance(unit, TranslatedKernel) else None)
            if not isinstance(unit, TranslatedKernel):
                unit.run(memories, None)
            elif task.op is site.launch:
                return memories.seen_by(run_up_to(site, unit, memories, budget), unit)
            else:
                runner.run(task, unit)
            memories.end(task)
        return {}


def _sample_with_assumptions(
    kernel: TranslatedKernel, budget: InstructionBudget, assumptions: list[str]
) -> list[CoreTrace]:
    """Adds a line to `assumptions` if the kernel's time depends on data."""
    budget.begin_launch(kernel)
    if not kernel.deciding_reads:
        return sample_launch(kernel, budget)
    values = sorted({assumed_number(read) for read in kernel.deciding_reads})
    name, cores = printable(kernel.op.kernel_name.data), [core for team in kernel.teams for core in team]
    line = (
        f'{place(kernel.deciding_reads[0])}: the time of launch "{name}" depends on data; '
        f"the estimate assumes that the values it reads are {' or '.join(map(str, values))}"
    )
    try:
        traces = sample_launch(kernel, budget)
    except OverBudget:
        raise
    except DeviceFault as found:
        line += f", which is a fault ({found.kind}), so it counts only the launch cost"
        line += "; give the reads {assume = N}"
        traces = [CoreTrace(kernel, core, budget, check_flags=False) for core in cores]
    assumptions.append(line)
    return traces
