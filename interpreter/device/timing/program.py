"""Adds up the times of a program's tasks into its report and its timeline."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Hashable, Iterator, Sequence

from xdsl.ir import Operation

from ....dialects import tiling
from ....dialects.locations import module_path, place
from ....hardware.costs import aicpu_ns
from ....hardware.units import InstructionKind, Memory, Pipe
from ..events import BufferInstance
from ..execution.aicpu import AiCpuRoutine
from ..execution.host import HostProgram, HostTask
from ..execution.tracing import CoreTrace, InstructionBudget
from ..execution.translation import TranslatedKernel
from ..report import AI_CPU, LAUNCH, KernelReport, LaunchTimeline, Report
from .bandwidth import L2Contents
from .launch import LaunchTime, time_launch
from .timeline import launch_timeline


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
        self._resident = L2Contents(host.soc, host.warm)
        if cold := [each.name for each in host.warm if each not in self._resident]:
            self.assumptions.append(
                f"the warm arguments take {sum(each.size for each in host.warm):,} bytes and L2 has "
                f"{host.soc.l2_bytes:,}, so these start cold: {', '.join(cold[:8])}{', ...' * (len(cold) > 8)}"
            )

    def add_launch(self, task: HostTask, kernel: TranslatedKernel, traces: Sequence[CoreTrace]) -> None:
        """`kernel` and `traces` may be those of the task's original, and then name that one's buffers."""
        actual = task.renaming
        resident = frozenset(each for each in kernel.task.used if actual.get(each, each) in self._resident)
        if kernel.deciding_reads or (kernel, resident) not in self._timed:
            self._budget.begin_launch(kernel)
            self._timed[kernel, resident] = time_launch(kernel, traces, resident, self._budget)
        launch = self._tasks[task] = self._timed[kernel, resident]
        self._resident.add_launch(launch.traffic, actual)

    def add_aicpu(self, task: AiCpuRoutine) -> None:
        self._tasks[task.task] = task

    def report(self) -> Report:
        soc = self._host.soc
        kernels = tuple(self._kernels())
        launches = [task for task in self._tasks.values() if isinstance(task, LaunchTime)]
        read = sum(kernel.gm_read_bytes for kernel in kernels)
        written = sum(kernel.gm_write_bytes for kernel in kernels)
        time_ns = sum(map(self._duration_ns, self._tasks.values()))
        shares = Counter[str]()
        for task in self._tasks.values():
            shares.update(self._shares_ns(task))
        is_assumed = any(kernel.assumed_kinds for kernel in kernels)
        return Report(
            soc=soc.name,
            launches=len(launches),
            aicpu_tasks=len(kernels) - len(launches),
            gm_read_bytes=read,
            gm_write_bytes=written,
            ub_peak_bytes=max((launch.kernel.extent.get(Memory.UB, 0) for launch in launches), default=0),
            workspace_bytes=self._host.workspace_bytes,
            time_us=time_ns / 1000,
            time_basis="assumed" if is_assumed else soc.timing.basis,
            bottleneck=max(shares, key=shares.__getitem__, default=""),
            launch_share=sum(launch.overhead_ns for launch in launches) / time_ns if time_ns else 0.0,
            bandwidth_share=(read + written) / time_ns / soc.timing.memory_read_gbps if time_ns else 0.0,
            assumptions="\n".join(self.assumptions),
            constant_bytes=sum(
                each.size for each in self._host.by_value.values() if each.constant is not None
            ),
            gm_peak_bytes=self._host.gm_bytes,
            kernels=kernels,
        )

    def timeline(self, detailed: Container[int] | None = None) -> Iterator[LaunchTimeline]:
        """Only the launches at the positions in `detailed` get their spans, buffers and waits. None stands for all."""
        start = 0.0
        for position, (host_task, task) in enumerate(self._tasks.items()):
            end = start + self._duration_ns(task) / 1000
            if isinstance(task, AiCpuRoutine):
                yield LaunchTimeline(AI_CPU, _steps(task), 0, start, end, (), (), shortened=False)
            else:
                is_detailed = detailed is None or position in detailed
                yield launch_timeline(self._host, host_task, task, start, end, is_detailed)
            start = end

    def _kernels(self) -> Iterator[KernelReport]:
        firsts: dict[Hashable, int] = {}
        for position, (host_task, task) in enumerate(self._tasks.items()):
            key = task.kernel if isinstance(task, LaunchTime) else (_steps(task), task.elements)
            yield self._kernel(host_task.op, task, firsts.setdefault(key, position))

    def _kernel(self, op: Operation, task: LaunchTime | AiCpuRoutine, same_as: int) -> KernelReport:
        soc, time_ns, shares = self._host.soc, self._duration_ns(task), self._shares_ns(task)
        origin = op
        if isinstance(task, LaunchTime):
            if task.main_instruction:
                origin = _counterpart(task.main_instruction, op)
            cores, kinds = task.kernel.cores, task.kinds
            read, written = task.traffic.read.total(), task.traffic.written.total()
            flops = task.flops.total()
            peak = task.flops.most_common(1)[0][0].peak_tflops(soc) if flops else 0.0
        else:
            cores, kinds, peak = 0, frozenset([InstructionKind.AICPU]), 0.0
            read, written = task.traffic(writes=False), task.traffic(writes=True)
            flops = sum(sized.op.flops(sized.values) for sized, _ in task.work)
        fitted = soc.timing.fitted_kinds if soc.timing.basis == "fitted" else ()
        assumed = tuple(sorted(str(kind) for kind in kinds if kind not in fitted))
        return KernelReport(
            name=op.kernel_name.data if isinstance(op, tiling.LaunchOp) else AI_CPU,
            source=place(origin),
            module=module_path(origin),
            same_as=same_as,
            cores=cores,
            time_us=time_ns / 1000,
            launch_us=shares.get(LAUNCH, 0) / 1000,
            gm_read_bytes=read,
            gm_write_bytes=written,
            flops=flops,
            peak_tflops=peak,
            busy={pipe.name: shares[pipe.name] / time_ns for pipe in Pipe if pipe.name in shares},
            bottleneck=max(shares, key=shares.__getitem__),
            time_basis="assumed" if assumed else soc.timing.basis,
            assumed_kinds=assumed,
        )

    def _shares_ns(self, task: LaunchTime | AiCpuRoutine) -> dict[str, float]:
        """The time of each thing that could be the bottleneck."""
        if isinstance(task, AiCpuRoutine):
            return {AI_CPU: self._duration_ns(task)}
        return {LAUNCH: task.overhead_ns, **{pipe.name: ns for pipe, ns in task.busy_ns.items()}}

    def _duration_ns(self, task: LaunchTime | AiCpuRoutine) -> float:
        if isinstance(task, AiCpuRoutine):
            return aicpu_ns(self._host.soc, task.elements)
        return task.overhead_ns + task.slowest.end_ns


def _counterpart(op: Operation, launch: Operation) -> Operation:
    """The op of `launch` that stands where `op` does in an equal launch."""
    block, parent = op.parent_block(), op.parent_op()
    if isinstance(op, tiling.LaunchOp) or block is None or parent is None:
        return launch
    regions = zip(parent.regions, _counterpart(parent, launch).regions, strict=True)
    own = next(own for theirs, own in regions if theirs is block.parent)
    return next(mine for other, mine in zip(block.ops, own.block.ops, strict=True) if other is op)


def _steps(task: AiCpuRoutine) -> tuple[str, ...]:
    return tuple(f"{sized.op.name} {sized.op.spell_words()}" for sized, _ in task.work)
