"""The modelled time of one launch, from the events of its cores."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain, repeat
from operator import sub
from typing import TypeAlias

from xdsl.dialects import scf
from xdsl.ir import Operation

from ....dialects.locations import module_path
from ....dialects.tiling import Instruction
from ....dialects.tiling.host import enclosing
from ....hardware.costs import Cost, launch_ns
from ....hardware.units import CoreKind, InstructionKind, Pipe
from ..events import BufferInstance, Core, EventKind, OpStream, SizedInstruction
from ..execution.interleaving import Interleaving
from ..execution.tracing import CoreTrace, InstructionBudget
from ..execution.translation import TranslatedKernel
from ..faults import DeviceFault, OverBudget
from .bandwidth import GmTraffic, fair_shares, transfers_of
from .pipes import PipeSimulation, TransferRates, simulate
from .prices import Prices
from .sampling import SampledTrace, SampleSize, folds_of, weights_of

Loop: TypeAlias = scf.ForOp | None
"""An outermost loop. None stands for all that is outside loops."""

WHOLE_LAUNCH = 30_000
"""The estimate simulates every event of a launch that has at most this many."""
_WHOLE_LOOPS = 16
"""In a longer launch, it simulates every iteration of a loop that has at most this many."""
_SAMPLE_EVENTS = 2000
"""A sample of short iterations is lengthened to about this many events, so that no one of them counts for much."""
_SIMILAR = 0.02
"""If even the samples are long, as in causal attention, teams whose work differs by this share are timed as one."""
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
    executions: Mapping[SizedInstruction, int]
    """How often each instruction does work, over all cores."""

    @cached_property
    def overhead_ns(self) -> float:
        kernel, kind = self.kernel, self.kernel.op.kind
        cubes = kind.data.cores_of(CoreKind.CUBE) if kind else CoreKind.CUBE in kernel.op.kinds_used()
        return launch_ns(kernel.soc, kernel.cores, kernel.blocks * cubes)

    @cached_property
    def slowest(self) -> CoreTime:
        return max(self.cores, key=lambda core: core.end_ns)

    @cached_property
    def slowest_of_each_kind(self) -> list[CoreTime]:
        """In a mixed kernel a cube core and a vector core, and otherwise one core."""
        by_time = sorted(self.cores, key=lambda core: core.end_ns)
        return list({core.trace.core.role.kind: core for core in by_time}.values())

    @cached_property
    def busy_ns(self) -> Counter[Pipe]:
        """How long each pipe is at work, on the slowest core that has it."""
        busiest = Counter[Pipe]()
        for core in self.slowest_of_each_kind:
            events, busy = core.trace.events, defaultdict[Pipe, float](float)
            for position, start, end in core.played.spans:
                busy[events[position].decoded.pipe] += end - start
            busiest |= Counter(
                {pipe: round(ns * core.end_ns / core.played.end) for pipe, ns in busy.items() if ns}
            )
        return busiest

    @cached_property
    def flops(self) -> Counter[Instruction]:
        found = Counter[Instruction]()
        for sized, count in self.executions.items():
            found[sized.op] += count * sized.op.flops(sized.values)
        return +found

    @cached_property
    def main_instruction(self) -> Instruction | None:
        """In an imported model, the instruction with the most FLOPs of the submodule that has the most."""
        by_module = Counter[str]()
        for op, flops in self.flops.items():
            by_module[module_path(op)] += flops
        if not (module := max(by_module, key=by_module.__getitem__, default="")):
            return None
        return next(op for op, _ in self.flops.most_common() if module_path(op) == module)

    @cached_property
    def kinds(self) -> frozenset[InstructionKind]:
        return frozenset(op.kind(self.kernel.soc) for op in {sized.op for sized in self.executions})


def sample_launch(kernel: TranslatedKernel, budget: InstructionBudget) -> list[CoreTrace]:
    """Each core's events: all of them if they are few, or else a weighted sample whose totals are exact."""
    teams = [_sample(kernel, team, budget, SampleSize(1, 3)) for team in kernel.teams]
    if sum(sum(sample.weights) for team in teams for sample in team) > WHOLE_LAUNCH:
        return [sample for team in teams for sample in team]
    most_ops = min(budget.total, WHOLE_LAUNCH)
    chosen = [(_is_shortened(team) and _whole(kernel, _cores(team), most_ops)) or team for team in teams]
    return [trace for team in chosen for trace in team]


def time_launch(
    kernel: TranslatedKernel,
    traces: Sequence[CoreTrace],
    resident: Collection[BufferInstance],
    budget: InstructionBudget,
) -> LaunchTime:
    """Times a launch, given the buffers that are `resident` in L2. Teams with equal costs are simulated once."""
    soc, traffic = kernel.soc, GmTraffic(traces)
    block = _typical(kernel, budget) if traffic.reads_again and not kernel.deciding_reads else traces
    read, write = traffic.ns_per_byte(soc, block[: len(kernel.roles)], resident)
    prices, transfers = Prices(kernel), list(map(_transfer_costs, traces))
    demands = [
        sum((cost.read_bytes * read + cost.write_bytes * write) * n for cost, n in each) for each in transfers
    ]
    rates = [TransferRates(read * share, write * share) for share in fair_shares(demands)]
    parts = [slice(members[0].index, members[-1].index + 1) for members in kernel.teams]
    first_with: dict[object, int] = {}
    equals: list[int] = []  # for each team, the one that is simulated in its place
    alike = _alike_streams(traces)
    for number, part in enumerate(parts):
        key = tuple(alike[trace.stream] for trace in traces[part]), tuple(chain(*transfers[part]))
        equals.append(first_with.setdefault(key, number))
    sampled = {
        number: parts[number] for number in first_with.values() if _is_shortened(traces[parts[number]])
    }
    if sum(_events(traces[part]) for part in sampled.values()) > WHOLE_LAUNCH:
        work = {number: _work_ns(traces[part], prices, demands[part]) for number, part in sampled.items()}
        stand_ins = _stand_ins(work)
        equals = [stand_ins.get(number, number) for number in equals]
    played: dict[int, list[CoreTime]] = {}
    for number in dict.fromkeys(equals):
        team, own_rates = traces[parts[number]], rates[parts[number]]
        if number in sampled:
            played[number] = _extrapolate(team, prices, own_rates, budget)
        else:
            played[number] = _play(team, prices, own_rates)
    cores = [core for number in equals for core in played[number]]
    return LaunchTime(kernel, traffic, cores, _executions(traces))


def _alike_streams(traces: Sequence[CoreTrace]) -> dict[OpStream, OpStream]:
    """For each stream, the first one that differs from it only in its addresses on the chip."""
    first_with: dict[object, OpStream] = {}
    return {
        stream: first_with.setdefault(
            tuple([each.sized or each.flag or each.cross_flag for each in stream.ops]), stream
        )
        for stream in dict.fromkeys(trace.stream for trace in traces)
    }


def _executions(traces: Sequence[CoreTrace]) -> dict[SizedInstruction, int]:
    counts = defaultdict[SizedInstruction | None, int](int)
    whole = Counter(trace.stream for trace in traces if not _is_shortened([trace]))
    weighted = [(stream, repeat(cores)) for stream, cores in whole.items()]
    sampled = [(trace.stream, weights_of(trace)) for trace in traces if _is_shortened([trace])]
    for stream, weights in (*weighted, *sampled):
        for decoded, weight in zip(stream.ops, weights, strict=False):
            counts[decoded.sized] += weight
    return {sized: count for sized, count in counts.items() if sized and not sized.is_idle}


def _work_ns(team: Sequence[CoreTrace], prices: Prices, demands: Sequence[float]) -> list[float]:
    """For each core, how long its transfers take, and how long each pipe is busy."""
    work = list(demands)
    for trace in team:
        busy = dict.fromkeys(Pipe, 0.0)
        for event, cost, weight in zip(trace.events, prices.of(trace), weights_of(trace), strict=False):
            busy[event.decoded.pipe] += weight * cost.busy_ns
        work += busy.values()
    return work


def _stand_ins(work: Mapping[int, Sequence[float]]) -> dict[int, int]:
    """For each team, the busiest one that has nearly the same work."""
    chosen: list[int] = []
    stand_ins: dict[int, int] = {}
    for number in sorted(work, key=lambda number: -sum(work[number])):
        margin = _SIMILAR * max(work[number])
        similar = (each for each in chosen if max(map(abs, map(sub, work[each], work[number]))) <= margin)
        stand_ins[number] = next(similar, number)
        if stand_ins[number] == number:
            chosen.append(number)
    return stand_ins


def _typical(kernel: TranslatedKernel, budget: InstructionBudget) -> Sequence[CoreTrace]:
    """The team from which reuse distances are taken. A run and an estimate use the same one, so that they agree."""
    team = kernel.teams[0]
    return _whole(kernel, team, _WHOLE_CORE * len(team)) or _sample(
        kernel, team, replace(budget, spent=0), SampleSize(4, _WHOLE_LOOPS)
    )


def _whole(kernel: TranslatedKernel, cores: Sequence[Core], most_ops: int) -> list[CoreTrace] | None:
    budget = InstructionBudget(most_ops)
    team = [CoreTrace(kernel, core, budget, check_flags=False) for core in cores]
    return None if _list_events(team) else team


def _list_events(team: Sequence[CoreTrace]) -> DeviceFault | None:
    """Runs the traces without data, and returns the first fault."""
    for trace in team:
        trace.run()
        if trace.fault:
            return trace.fault
    if not team[0].kernel.has_cross_flags:
        return None
    interleaving = Interleaving(team)
    interleaving.run()
    return (finding := interleaving.unfinished()) and finding.fault


def _cores(team: Sequence[CoreTrace]) -> list[Core]:
    return [trace.core for trace in team]


def _events(team: Sequence[CoreTrace]) -> int:
    return sum(len(trace.events) for trace in team)


def _is_shortened(team: Sequence[CoreTrace]) -> bool:
    return any(isinstance(trace, SampledTrace) and trace.is_shortened for trace in team)


def _transfer_costs(trace: CoreTrace) -> list[tuple[Cost, int]]:
    """The cost and the weight of each event that names `gm`. Only those depend on more than the stream."""
    cores = trace.kernel.cores
    return [
        (decoded.sized.cost(offset, cores), weight)
        for (decoded, _, offset, _), weight in transfers_of(trace)
        if decoded.sized
    ]


def _sample(
    kernel: TranslatedKernel, cores: Sequence[Core], budget: InstructionBudget, size: SampleSize
) -> list[SampledTrace]:
    team = [SampledTrace(kernel, core, budget, size) for core in cores]
    found = _list_events(team)
    if found and not isinstance(found, OverBudget) and _is_shortened(team):
        # Skipping iterations can separate a wait from its set, so confirm the fault on the whole loop.
        team = [SampledTrace(kernel, core, budget, size._replace(longest=budget.total)) for core in cores]
        found = _list_events(team)
    if found:
        raise found
    return team


def _play(team: Sequence[CoreTrace], prices: Prices, rates: Sequence[TransferRates]) -> list[CoreTime]:
    played = simulate(team, list(map(prices.of, team)), rates)
    return [CoreTime(each.end, trace, each) for trace, each in zip(team, played, strict=True)]


def _extrapolate(
    team: Sequence[CoreTrace], prices: Prices, rates: Sequence[TransferRates], budget: InstructionBudget
) -> list[CoreTime]:
    """Simulates the long loops at two lengths, and extrapolates each linearly to its real amount of work."""
    kernel, cores = team[0].kernel, _cores(team)

    def sample(pairs: int, spread: int) -> list[SampledTrace]:
        return _sample(kernel, cores, replace(budget, spent=0), SampleSize(pairs, _WHOLE_LOOPS, spread))

    # Cores that wait for each other must keep the same iterations.
    spread = 0 if kernel.has_cross_flags else 1
    longer = sample(4, spread)
    if spread and _is_shortened(longer):
        # Rare kinds of iteration can grow by more than the others, so half of the budget is left for them.
        room = min(_SAMPLE_EVENTS // max(_events(longer), 1), budget.total // (2 * longer[0].budget.spent))
        if room > 1:
            spread, longer = room, sample(4, room)
    far = _play(longer, prices, rates)
    if not _is_shortened(longer):
        return far
    near = _play(sample(2, spread), prices, rates)
    return [_extrapolate_core(prices, *each) for each in zip(near, far, rates, strict=True)]


def _extrapolate_core(prices: Prices, near: CoreTime, far: CoreTime, rates: TransferRates) -> CoreTime:
    near_work, far_work = (_least_ns(core.trace, prices, rates, folds_of(core.trace)) for core in (near, far))
    near_time, far_time, end = _loop_ns(near), _loop_ns(far), far.end_ns
    for loop, work in _least_ns(far.trace, prices, rates, weights_of(far.trace)).items():
        added = far_work[loop] - near_work.get(loop, 0.0)
        slope = (far_time[loop] - near_time[loop]) / added if added > 0 else 1.0
        end += max(slope, 1.0) * (work - far_work[loop])
    return CoreTime(end, far.trace, far.played)


def _least_ns(
    trace: CoreTrace, prices: Prices, rates: TransferRates, weights: Iterable[int]
) -> dict[Loop, float]:
    """A lower bound on each loop's time: that of its busiest pipe, or of the port to memory if that is busier."""
    loops: defaultdict[Loop, defaultdict[Pipe | None, float]] = defaultdict(lambda: defaultdict(float))
    outermost = cache(_outermost_loop)
    for (decoded, *_), cost, weight in zip(trace.events, prices.of(trace), weights, strict=False):
        if decoded.kind is EventKind.PRINT:
            continue
        busy = loops[outermost(decoded.op)]
        port = cost.read_bytes * rates.read_byte + cost.write_bytes * rates.write_byte
        busy[Pipe.S] += weight * cost.issue_ns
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
    return next(reversed(enclosing(op, scf.ForOp)), None)
