"""The modelled time of one launch, from the events of its cores."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import repeat
from typing import TypeAlias

from xdsl.dialects import scf
from xdsl.ir import Operation

from ....hardware.costs import Cost, launch_ns, nanoseconds
from ....hardware.units import Pipe
from ..events import BufferInstance
from ..execution.tracing import CoreTrace, InstructionBudget
from ..execution.translation import TranslatedKernel
from .bandwidth import GmTraffic, fair_shares, weights_of
from .pipes import PipeSimulation, TransferRates
from .sampling import SampledTrace

Loop: TypeAlias = scf.ForOp | None
"""An outermost loop. None stands for all that is outside loops."""

WHOLE_LAUNCH = 30_000
"""The estimate simulates every event of a launch that has at most this many."""
_FREE = Cost(0.0)
_WHOLE_LOOPS = 16
"""In a longer launch, it simulates every iteration of a loop that has at most this many."""
_WHOLE_CORE = 5000
"""The most ops that are listed in full to find what a core reads twice."""


@dataclass(frozen=True)
class CoreTime:
    end_ns: float
    trace: CoreTrace
    played: PipeSimulation
    """The simulation of `trace`, which in an estimate may have only a sample of the core's events."""


@dataclass(frozen=True)
class LaunchTime:
    kernel: TranslatedKernel
    traffic: GmTraffic
    cores: Sequence[CoreTime]

    @property
    def overhead_ns(self) -> float:
        return launch_ns(self.kernel.soc, self.kernel.cores)

    @cached_property
    def slowest(self) -> CoreTime:
        return max(self.cores, key=lambda core: core.end_ns)

    @cached_property
    def busy_ns(self) -> Counter[Pipe]:
        """How long each pipe of the slowest core is at work."""
        core, busy = self.slowest, Counter[Pipe]()
        for position, start, end in core.played.spans:
            busy[core.trace.events[position].decoded.pipe] += round(
                (end - start) * core.end_ns / core.played.end
            )
        return busy


def sample_launch(kernel: TranslatedKernel, budget: InstructionBudget) -> list[CoreTrace]:
    """Each core's events: all of them if they are few, or else a weighted sample whose totals are exact."""
    kernel.require_cores()
    samples = [_sample(kernel, core, budget, 1, 3) for core in range(kernel.cores)]
    if sum(sum(sample.weights) for sample in samples) > WHOLE_LAUNCH:
        return [*samples]
    most_ops = min(budget.total, WHOLE_LAUNCH)
    return [(sample.is_shortened and _whole(kernel, sample.core, most_ops)) or sample for sample in samples]


def time_launch(
    kernel: TranslatedKernel,
    traces: Sequence[CoreTrace],
    resident: Collection[BufferInstance],
    budget: InstructionBudget,
) -> LaunchTime:
    """Times a launch, given the buffers that are `resident` in L2. Cores with equal costs are simulated once."""
    soc, traffic = kernel.soc, GmTraffic(traces)
    typical = _typical(kernel, budget) if traffic.reads_again and not kernel.data_reads else traces[0]
    read, write = traffic.ns_per_byte(soc, typical, resident)
    costs = list(map(_costs, traces))
    demands = [
        sum(
            (cost.read_bytes * read + cost.write_bytes * write) * n
            for cost, n in zip(each, weights_of(trace), strict=False)
        )
        for trace, each in zip(traces, costs, strict=True)
    ]
    played: dict[object, CoreTime] = {}
    cores: list[CoreTime] = []
    for trace, each, demand, share in zip(traces, costs, demands, fair_shares(demands), strict=True):
        key = demand, tuple(map(id, each)), tuple([event.decoded.flag for event in trace.events])
        if key not in played:
            rates = TransferRates(read * share, write * share, nanoseconds(soc, soc.timing.issue_cycles))
            played[key] = _extrapolate(trace, rates, budget) if _is_shortened(trace) else _play(trace, rates)
        cores.append(played[key])
    return LaunchTime(kernel, traffic, cores)


def _typical(kernel: TranslatedKernel, budget: InstructionBudget) -> CoreTrace:
    """The trace from which reuse distances are taken. A run and an estimate use the same one, so that they agree."""
    return _whole(kernel, 0, _WHOLE_CORE) or _sample(kernel, 0, budget, 4, _WHOLE_LOOPS)


def _whole(kernel: TranslatedKernel, core: int, most_ops: int) -> CoreTrace | None:
    trace = CoreTrace(kernel, core, InstructionBudget(most_ops), check_flags=False)
    trace.run()
    return None if trace.fault else trace


def _is_shortened(trace: CoreTrace) -> bool:
    return isinstance(trace, SampledTrace) and trace.is_shortened


def _costs(trace: CoreTrace) -> list[Cost]:
    cores = trace.kernel.cores
    return [
        decoded.sized.cost(offset, cores) if decoded.sized else _FREE
        for decoded, _, offset, _ in trace.events
    ]


def _sample(
    kernel: TranslatedKernel, core: int, budget: InstructionBudget, pairs: int, longest: int
) -> SampledTrace:
    sample = SampledTrace(kernel, core, InstructionBudget(budget.total), pairs, longest)
    sample.run()
    if sample.fault and sample.is_shortened:
        # Skipping iterations can separate a wait from its set, so confirm the fault on the whole loop.
        sample = SampledTrace(kernel, core, budget, pairs, budget.total)
        sample.run()
    if sample.fault:
        raise sample.fault
    return sample


def _play(trace: CoreTrace, rates: TransferRates) -> CoreTime:
    pipeline = PipeSimulation(trace.events, _costs(trace), rates)
    return CoreTime(pipeline.end, trace, pipeline)


def _extrapolate(trace: CoreTrace, rates: TransferRates, budget: InstructionBudget) -> CoreTime:
    """Simulates the long loops at two lengths, and extrapolates each linearly to its real amount of work."""
    longer = _sample(trace.kernel, trace.core, budget, 4, _WHOLE_LOOPS)
    far = _play(longer, rates)
    if not longer.is_shortened:
        return far
    near = _play(_sample(trace.kernel, trace.core, budget, 2, _WHOLE_LOOPS), rates)
    near_work, far_work = (_least_ns(core.trace, rates, repeat(1)) for core in (near, far))
    near_time, far_time, end = _loop_ns(near), _loop_ns(far), far.end_ns
    for loop, work in _least_ns(longer, rates, longer.weights).items():
        added = far_work[loop] - near_work.get(loop, 0.0)
        slope = (far_time[loop] - near_time[loop]) / added if added > 0 else 1.0
        end += max(slope, 1.0) * (work - far_work[loop])
    return CoreTime(end, longer, far.played)


def _least_ns(trace: CoreTrace, rates: TransferRates, weights: Iterable[int]) -> dict[Loop, float]:
    """A lower bound on each loop's time: that of its busiest pipe, or of the port to memory if that is busier."""
    loops: defaultdict[Loop, defaultdict[Pipe | None, float]] = defaultdict(lambda: defaultdict(float))
    outermost = cache(_outermost_loop)
    for (decoded, *_), cost, weight in zip(trace.events, _costs(trace), weights, strict=False):
        busy = loops[outermost(decoded.op)]
        port = cost.read_bytes * rates.read_byte + cost.write_bytes * rates.write_byte
        busy[Pipe.S] += weight * rates.issue
        busy[decoded.pipe] += weight * max(cost.busy_ns, port)
        busy[None] += weight * port
    return {loop: max(busy.values()) for loop, busy in loops.items()}


def _loop_ns(core: CoreTime) -> defaultdict[Loop, float]:
    """How long each loop goes on after all that precedes it is done."""
    times, done, outermost = defaultdict[Loop, float](float), 0.0, cache(_outermost_loop)
    for position, _, end in sorted(core.played.spans):
        times[outermost(core.trace.events[position].decoded.op)] += max(end - done, 0.0)
        done = max(done, end)
    return times


def _outermost_loop(op: Operation) -> Loop:
    parent = op.parent_op()
    return (parent and _outermost_loop(parent)) or (op if isinstance(op, scf.ForOp) else None)
