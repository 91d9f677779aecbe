"""Simulates cores in time: each has a queue for each pipe, stalls on flags, and has one port to memory."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Generator, Sequence
from itertools import groupby
from math import inf
from typing import NamedTuple

from ....dialects.tiling import CrossMode
from ....hardware.costs import Cost, nanoseconds
from ....hardware.units import Pipe
from ..events import Core, EventKind, FlagId
from ..execution.counters import Counters
from ..execution.tracing import CoreTrace
from ..unit_flags import UnitFlags
from .sampling import folds_of

# Naming a member through its enum takes as long as all else that most events need.
_WORK, _SET, _WAIT, _BARRIER_ALL = EventKind.WORK, EventKind.SET, EventKind.WAIT, EventKind.BARRIER_ALL
_TIMELESS, _S = (EventKind.ALLOC, EventKind.PRINT), Pipe.S


class TransferRates(NamedTuple):
    """Nanoseconds for a byte, at the bandwidth that the other cores leave to this one."""

    read_byte: float
    write_byte: float


class Signal(NamedTuple):
    """The setting of a flag."""

    arrival: float
    core: int
    """The setter's position in its team."""
    position: int
    sent: float


class _Team:
    """What the simulations of a team's cores share."""

    def __init__(self, traces: Sequence[CoreTrace]) -> None:
        soc = traces[0].kernel.soc
        self.counters = Counters[Signal]([trace.core for trace in traces], soc)
        self.latency_ns = dict.fromkeys(CrossMode, nanoseconds(soc, soc.cores.cross_latency_cycles))
        self.latency_ns[CrossMode.ALL] = soc.cores.all_cores_latency_ns
        self.first_core = traces[0].core.index
        self.woken: dict[Core, None] = {}
        """The cores whose counters have gone up since they were last resumed."""


def simulate(
    traces: Sequence[CoreTrace], costs: Sequence[Sequence[Cost]], rates: Sequence[TransferRates]
) -> list[PipeSimulation]:
    """Simulates a team. While the cores of a block wait for each other, the earliest transfer goes first."""
    team = _Team(traces)
    cores = {each[0].core: PipeSimulation(*each, team) for each in zip(traces, costs, rates, strict=True)}
    blocks = [[cores[core] for core in block] for _, block in groupby(cores, key=lambda core: core.block)]
    for core in cores.values():
        core.resume(None)
    while team.woken or any(core.next_transfer < inf for core in cores.values()):
        for block in blocks:
            while True:
                while team.woken:
                    cores[team.woken.popitem()[0]].resume(with_transfer=False)
                if (earliest := min(block, key=lambda core: core.next_transfer)).next_transfer == inf:
                    break
                earliest.resume(with_transfer=True)
    return list(cores.values())


class PipeSimulation:
    """One core, whose events must be free of deadlock. Times are in nanoseconds from the start of its team."""

    def __init__(self, trace: CoreTrace, costs: Sequence[Cost], rates: TransferRates, team: _Team) -> None:
        self._core, self._events, self._costs, self._rates, self._team = (
            trace.core,
            trace.events,
            costs,
            rates,
            team,
        )
        self._folds = folds_of(trace)
        if max(self._folds, default=1) > 1:
            self._costs = [
                Cost(
                    cost.busy_ns * n,
                    cost.latency_ns,
                    cost.read_bytes * n,
                    cost.write_bytes * n,
                    cost.issue_ns,
                )
                for cost, n in zip(costs, self._folds, strict=True)
            ]
        self.spans: list[tuple[int, float, float]] = []
        """The position of each instruction, with when it starts and ends on its pipe."""
        self.stalls: list[tuple[int, float, Signal]] = []
        """The position of each wait that held up its pipe, with when it began and what ended it."""
        self._member = trace.core.index - team.first_core
        self._queues: defaultdict[Pipe, deque[tuple[int, float]]] = defaultdict(deque)
        self._free = dict.fromkeys(Pipe, 0.0)
        self._done = dict.fromkeys(Pipe, 0.0)
        self._raised: defaultdict[FlagId | None, deque[Signal]] = defaultdict(deque)
        self._units = UnitFlags[tuple[float, float]]()
        """Stamped with when an instruction was done with its first unit, and with its last."""
        self._port = 0.0
        self._program = self._play()
        self.end = 0.0
        self.next_transfer = inf
        """While it waits for another core: when its next transfer can start."""

    def resume(self, with_transfer: bool | None) -> None:
        """Goes on until it needs another core. Only `with_transfer` does it start a transfer while it does."""
        try:
            self.next_transfer = self._program.send(with_transfer)
        except StopIteration:
            self.next_transfer, self.end = inf, max(*self._free.values(), *self._done.values())

    def _play(self) -> Generator[float, bool | None, None]:
        for position, event in enumerate(self._events):
            decoded = event.decoded
            if decoded.kind in _TIMELESS:
                continue
            issue_ns = self._costs[position].issue_ns
            self._free[_S] += issue_ns
            if decoded.kind is _BARRIER_ALL:
                yield from self._drain(None)
                self._free[_S] = max(*self._free.values(), *self._done.values())
                continue
            self._queues[decoded.pipe].append((position, self._free[_S]))
            self._free[_S] += issue_ns * (self._folds[position] - 1)
            if decoded.pipe is _S:
                yield from self._drain(_S)
            elif decoded.sized and decoded.sized.has_used_result:  # S waits for a register of that pipe
                yield from self._drain(decoded.pipe)
                self._free[_S] = max(self._free[_S], self._done[decoded.pipe])
        yield from self._drain(None)

    def _drain(self, until_empty: Pipe | None) -> Generator[float, bool | None, None]:
        """Runs queued events until the pipe `until_empty` has none or, with None, until nothing can run.

        Transfers take the port in the order that they become ready, so all other events are advanced first.
        """
        while True:
            while any(self._advance(pipe, queue) for pipe, queue in self._queues.items() if queue):
                pass
            if until_empty and not self._queues[until_empty]:
                return
            heads = [
                (max(self._free[pipe], queue[0][1]), queue[0][0], pipe)
                for pipe, queue in self._queues.items()
                if queue
            ]
            ready = [head for head in heads if self._can_start(head[1])]
            is_waiting = len(ready) < len(heads) and any(
                self._events[head[1]].decoded.cross_flag for head in heads
            )
            if is_waiting and not (yield min(ready)[0] if ready else inf):
                continue
            if not ready:
                return
            start, position, pipe = min(ready)
            self._queues[pipe].popleft()
            cost = self._costs[position]
            self._port = max(self._port, start)
            self._port += cost.read_bytes * self._rates.read_byte + cost.write_bytes * self._rates.write_byte
            self._work(position, pipe, start, max(start + cost.busy_ns, self._port))

    def _advance(self, pipe: Pipe, queue: deque[tuple[int, float]]) -> bool:
        """Takes events off a queue up to a transfer or a wait that must stall. Says whether it set a flag."""
        has_set = False
        while queue:
            position, issued = queue[0]
            decoded, cost = self._events[position].decoded, self._costs[position]
            start = max(self._free[pipe], issued)
            if use := decoded.unit_flag:
                if not self._units.allow(use):
                    break
                start = self._free[pipe] = max([start, *(first for first, _ in self._units.awaited(use))])
            if decoded.kind is _WORK:
                if cost.read_bytes or cost.write_bytes:
                    break
                has_set |= use is not None
                self._work(position, pipe, start, start + cost.busy_ns)
            elif decoded.kind is _SET:
                sent = max(start, self._done[pipe])
                self._raised[decoded.flag].append(Signal(sent, self._member, position, sent))
                has_set = True
            elif decoded.kind is _WAIT:
                if not (raised := self._raised[decoded.flag]):
                    break
                self._wait(position, pipe, start, raised.popleft())
            elif decoded.kind is EventKind.BARRIER:
                self._free[pipe] = max(start, self._done[pipe])
            elif decoded.cross_flag and decoded.kind is EventKind.CROSS_SET:
                sent = max(start, self._done[pipe])
                signal = Signal(
                    sent + self._team.latency_ns[decoded.cross_flag.mode], self._member, position, sent
                )
                for counter in self._team.counters.set(self._core, decoded.cross_flag, signal):
                    self._team.woken[counter.core] = None
            elif decoded.cross_flag:
                if (arrivals := self._team.counters.take(self._core, decoded.cross_flag)) is None:
                    break
                self._wait(position, pipe, start, max(arrivals))
            queue.popleft()
        return has_set

    def _wait(self, position: int, pipe: Pipe, start: float, signal: Signal) -> None:
        if signal.arrival > start:
            self.stalls.append((position, start, signal))
            start = signal.arrival
        self._free[pipe] = start

    def _can_start(self, position: int) -> bool:
        decoded = self._events[position].decoded
        return decoded.kind is _WORK and (not decoded.unit_flag or self._units.allow(decoded.unit_flag))

    def _work(self, position: int, pipe: Pipe, start: float, end: float) -> None:
        if use := self._events[position].decoded.unit_flag:
            # It follows the other pipe unit by unit, so it can neither start nor end before that does.
            end = max([end, *(last for _, last in self._units.awaited(use))])
            lag = self._costs[position].latency_ns if pipe is Pipe.M else 0.0
            self._units.finish(use, (start + lag, end + lag))
        self._free[pipe], self._done[pipe] = end, end + self._costs[position].latency_ns
        self.spans.append((position, start, end))
