"""Adds up the times of a program's tasks into its report and its timeline."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from xdsl.ir import Operation

from ....dialects import tiling
from ....dialects.locations import place, printable
from ....hardware.costs import aicpu_ns
from ....hardware.units import Memory
from ..events import BufferInstance
from ..execution.aicpu import AiCpuRoutine
from ..execution.host import HostProgram, HostTask
from ..execution.tracing import CoreTrace, InstructionBudget
from ..execution.translation import TranslatedKernel, copy_name
from ..faults import name_of
from ..report import BufferSpan, LaunchTimeline, Report, Span
from .launch import CoreTime, LaunchTime, time_launch


class ProgramTime:
    def __init__(
        self, host: HostProgram, budget: InstructionBudget, earlier: ProgramTime | None = None
    ) -> None:
        """The times that an `earlier` run of the program found are reused, unless they depend on data."""
        self.assumptions: list[str] = []
        self._host, self._budget = host, budget
        self._tasks: dict[HostTask, LaunchTime | AiCpuRoutine] = {}
        self._timed: dict[tuple[TranslatedKernel, frozenset[BufferInstance]], LaunchTime] = (
            dict(earlier._timed) if earlier else {}
        )
        """The time of each kernel, by which of its buffers are in L2."""
        self._resident: dict[BufferInstance, int] = {}
        """What earlier launches wrote that L2 still holds, the oldest first."""

    def add_launch(self, task: HostTask, kernel: TranslatedKernel, traces: Sequence[CoreTrace]) -> None:
        """`kernel` and `traces` may be those of the task's original, and then name that one's buffers."""
        actual = task.renaming
        resident = frozenset(each for each in kernel.task.used if actual.get(each, each) in self._resident)
        if kernel.deciding_reads or (kernel, resident) not in self._timed:
            self._budget.begin_launch(kernel)
            self._timed[kernel, resident] = time_launch(kernel, traces, resident, self._budget)
        launch = self._tasks[task] = self._timed[kernel, resident]
        soc = self._host.soc
        room = soc.timing.l2_write_share * soc.l2_bytes - launch.traffic.read.total()
        self._resident |= {actual.get(each, each): size for each, size in launch.traffic.written.items()}
        while self._resident and sum(self._resident.values()) > room:
            del self._resident[next(iter(self._resident))]

    def add_aicpu(self, task: AiCpuRoutine) -> None:
        self._tasks[task.task] = task

    def report(self) -> Report:
        soc = self._host.soc
        launches = [task for task in self._tasks.values() if isinstance(task, LaunchTime)]
        others = [task for task in self._tasks.values() if isinstance(task, AiCpuRoutine)]
        read = sum(each.traffic.read.total() for each in launches)
        read += sum(each.traffic(writes=False) for each in others)
        written = sum(each.traffic.written.total() for each in launches)
        written += sum(each.traffic(writes=True) for each in others)
        time_ns = sum(map(self._duration_ns, self._tasks.values()))
        shares = Counter({"AI CPU": round(sum(map(self._duration_ns, others)))})
        for launch in launches:
            shares.update({pipe.name: ns for pipe, ns in launch.busy_ns.items()})
        return Report(
            soc=soc.name,
            launches=len(launches),
            aicpu_tasks=len(others),
            gm_read_bytes=read,
            gm_write_bytes=written,
            ub_peak_bytes=max((launch.kernel.extent.get(Memory.UB, 0) for launch in launches), default=0),
            workspace_bytes=self._host.workspace_bytes,
            time_us=time_ns / 1000,
            time_basis=soc.timing.basis,
            bottleneck=max(+shares, key=shares.__getitem__, default=""),
            launch_share=sum(launch.overhead_ns for launch in launches) / time_ns if time_ns else 0.0,
            bandwidth_share=(read + written) / time_ns / soc.timing.memory_read_gbps if time_ns else 0.0,
            assumptions="\n".join(self.assumptions),
        )

    def durations_us(self) -> list[float]:
        return [self._duration_ns(task) / 1000 for task in self._tasks.values()]

    def timeline(self) -> Iterator[LaunchTimeline]:
        start = 0.0
        for host_task, task in self._tasks.items():
            end = start + self._duration_ns(task) / 1000
            if isinstance(task, AiCpuRoutine):
                plan = tuple(f"{sized.op.name} {sized.op.spell_words()}" for sized, _ in task.work)
                yield LaunchTimeline("AI CPU", plan, 0, start, end, (), (), shortened=False)
            else:
                yield _launch_timeline(host_task.op, task, start, end)
            start = end

    def _duration_ns(self, task: LaunchTime | AiCpuRoutine) -> float:
        if isinstance(task, AiCpuRoutine):
            return aicpu_ns(self._host.soc, task.elements)
        return task.overhead_ns + task.slowest.end_ns


def _launch_timeline(op: Operation, launch: LaunchTime, start_us: float, end_us: float) -> LaunchTimeline:
    """`launch` may have been timed on an equal launch, so names and locations are taken from `op`."""
    assert isinstance(op, tiling.LaunchOp)
    own = dict(zip(launch.kernel.op.walk(), op.walk(), strict=True))
    begin_us = start_us + launch.overhead_ns / 1000
    return LaunchTimeline(
        name=op.kernel_name.data,
        plan=tuple(line.data for line in op.plan),
        cores=launch.kernel.cores,
        start_us=start_us,
        end_us=end_us,
        spans=tuple(_spans(launch, own, begin_us)),
        buffers=tuple(_lifetimes(launch.slowest, own, begin_us)),
        shortened=any(core.end_ns != core.played.end for core in launch.cores),
        core_names=tuple(core.name for team in launch.kernel.teams for core in team),
    )


def _spans(launch: LaunchTime, own: Mapping[Operation, Operation], begin_us: float) -> Iterator[Span]:
    for number, core in enumerate(launch.cores):
        for position, start, end in core.played.spans:
            decoded = core.trace.events[position].decoded
            name = f"{name_of(decoded.op)} {decoded.sized.op.spell_words() if decoded.sized else ''}".strip()
            yield Span(
                number,
                decoded.pipe,
                begin_us + start / 1000,
                begin_us + end / 1000,
                name,
                place(own[decoded.op]),
            )


def _lifetimes(core: CoreTime, own: Mapping[Operation, Operation], begin_us: float) -> Iterator[BufferSpan]:
    lives: dict[BufferInstance, tuple[float, float]] = {}
    for position, start, end in core.played.spans:
        for access in core.trace.events[position].decoded.on_chip:
            first, last = lives.get(access.buffer, (start, end))
            lives[access.buffer] = min(first, start), max(last, end)
    for buffer, (first, last) in lives.items():
        times = begin_us + first / 1000, begin_us + last / 1000
        alloc = own[buffer.op]
        assert isinstance(alloc, tiling.AllocOp)
        name = printable(f"%{copy_name(alloc, buffer.copy)}")
        yield BufferSpan(name, buffer.memory, buffer.address, buffer.size, *times, place(alloc))
