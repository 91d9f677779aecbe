"""Simulates one core in time: a queue for each pipe, stalls on flags, and one port to memory."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from ....hardware.costs import Cost
from ....hardware.units import Pipe
from ..events import Event, EventKind, FlagId


class TransferRates(NamedTuple):
    """Nanoseconds for a byte, at the bandwidth that the other cores leave to this one, and for issuing an op."""

    read_byte: float
    write_byte: float
    issue: float


class PipeSimulation:
    """The events must be free of deadlock. Times are in nanoseconds from the core's start."""

    def __init__(self, events: Sequence[Event], costs: Sequence[Cost], rates: TransferRates) -> None:
        self._events, self._costs, self._rates = events, costs, rates
        self.spans: list[tuple[int, float, float]] = []
        """The position of each instruction, with when it starts and ends on its pipe."""
        self._queues: defaultdict[Pipe, deque[tuple[int, float]]] = defaultdict(deque)
        self._free = dict.fromkeys(Pipe, 0.0)
        self._done = dict.fromkeys(Pipe, 0.0)
        self._raised: defaultdict[FlagId | None, deque[float]] = defaultdict(deque)
        self._port = 0.0
        self._play()
        self.end = max(*self._free.values(), *self._done.values())

    def _play(self) -> None:
        for position, event in enumerate(self._events):
            decoded = event.decoded
            if decoded.kind is EventKind.ALLOC:
                continue
            self._free[Pipe.S] += self._rates.issue
            if decoded.kind is EventKind.BARRIER_ALL:
                self._drain(None)
                self._free[Pipe.S] = max(*self._free.values(), *self._done.values())
                continue
            self._queues[decoded.pipe].append((position, self._free[Pipe.S]))
            if decoded.pipe is Pipe.S:
                self._drain(Pipe.S)
        self._drain(None)

    def _drain(self, until_empty: Pipe | None) -> None:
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
            ready = [head for head in heads if self._events[head[1]].decoded.kind is EventKind.WORK]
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
            if decoded.kind is EventKind.WORK:
                if cost.read_bytes or cost.write_bytes:
                    break
                self._work(position, pipe, start, start + cost.busy_ns)
            elif decoded.kind is EventKind.SET:
                self._raised[decoded.flag].append(max(start, self._done[pipe]))
                has_set = True
            elif decoded.kind is EventKind.BARRIER:
                self._free[pipe] = max(start, self._done[pipe])
            elif raised := self._raised[decoded.flag]:
                self._free[pipe] = max(start, raised.popleft())
            else:
                break
            queue.popleft()
        return has_set

    def _work(self, position: int, pipe: Pipe, start: float, end: float) -> None:
        self._free[pipe], self._done[pipe] = end, end + self._costs[position].latency_ns
        self.spans.append((position, start, end))
