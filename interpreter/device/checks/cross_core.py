"""Works out what happens before what across the cores of a team, and finds counters that may overflow.

Each core's own clocks stay as `ordering` made them. Every cross-core wait adds a *team clock*, with an entry for
each pipe of each core. An event then knows the team clocks of those waits of its core that precede it.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from ....dialects.elements import Array
from ....hardware.units import Pipe
from ..events import Core, EventKind, describe
from ..execution.counters import CounterId, Counters
from ..execution.tracing import ClockedEvent, CoreTrace
from ..faults import FaultKind, Finding, fault, note
from .ordering import PIPE_INDEX, waits_done

_StepId: TypeAlias = tuple[CoreTrace, int]


class _Signal(NamedTuple):
    """A set, with the team clock of what precedes it, and that of what is sure once it has been counted."""

    step: ClockedEvent
    before: Array
    sure: Array


class TeamOrder:
    """Happens-before for the events of one team."""

    def __init__(self, traces: Sequence[CoreTrace], flag_steps: Sequence[ClockedEvent]) -> None:
        """`flag_steps` are the cross-core sets and waits, in an order that they allow."""
        self._soc, self._cores = traces[0].kernel.soc, [trace.core for trace in traces]
        self._nothing = np.full((len(traces), len(Pipe)), -1, np.int32)
        self._steps = flag_steps
        self.finding: Finding | None = None
        """The first set that may take a counter past its limit, or mix two modes in it."""
        self._propagate({})
        if delays := self._overtakers():
            self._propagate(delays)

    def precedes(self, earlier: ClockedEvent, later: ClockedEvent) -> bool:
        """Whether the work of `earlier` is done before that of `later` starts."""
        pipe = earlier.trace.events[earlier.position].decoded.pipe
        if earlier.trace is later.trace:
            if earlier.position <= later.clock[PIPE_INDEX[pipe]]:
                return True
            if pipe is later.event.decoded.pipe and self._soc.orders(pipe):
                return True
        entry = self._row(earlier.trace.core), PIPE_INDEX[pipe]
        return any(clock.item(entry) >= earlier.position for clock in self._heard(later))

    def _row(self, core: Core) -> int:
        return core.index - self._cores[0].index

    def _heard(self, step: ClockedEvent) -> list[Array]:
        """The team clock of the latest wait on each pipe that precedes a step."""
        found: list[Array] = []
        for pipe, (positions, clocks) in self._waits[step.trace].items():
            if count := bisect_left(
                positions, waits_done(pipe, step.position, step.event.decoded.pipe, step.clock)
            ):
                found.append(clocks[count - 1])
        return found

    def _propagate(self, delays: Mapping[_StepId, int]) -> None:
        """`delays` says, for a set, how many later ones of its flag may be counted before it."""
        self.finding = None
        self._waits: defaultdict[CoreTrace, dict[Pipe, tuple[list[int], list[Array]]]] = defaultdict(dict)
        self._takers: defaultdict[CounterId, defaultdict[Pipe, list[int]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._signals: defaultdict[object, list[_Signal]] = defaultdict(list)
        self._counters = Counters[_Signal](self._cores, self._soc)
        due: defaultdict[object, list[Array]] = defaultdict(list)
        for step in self._steps:
            decoded, core = step.event.decoded, step.trace.core
            assert decoded.cross_flag is not None
            if decoded.kind is EventKind.CROSS_WAIT:
                self._wait(step, CounterId.of(core, decoded.cross_flag))
                continue
            before = reduce(np.maximum, self._heard(step), self._nothing).copy()
            own = before[self._row(core)]
            np.maximum(own, step.clock, out=own, casting="unsafe")
            own[PIPE_INDEX[decoded.pipe]] = step.position
            earlier = self._signals[key := (core, decoded.cross_flag)]
            due[key, len(earlier) + delays.get((step.trace, step.position), 0)].append(before)
            sure = reduce(
                np.maximum, due.pop((key, len(earlier)), ()), earlier[-1].sure if earlier else self._nothing
            )
            earlier.append(_Signal(step, before, sure))
            if counters := self._counters.set(core, decoded.cross_flag, earlier[-1]):
                self._check_increments(counters)

    def _wait(self, step: ClockedEvent, counter: CounterId) -> None:
        """A wait on another pipe may overtake this one, so only those that precede it count towards its turn."""
        own, takers = step.event.decoded.pipe, self._takers[counter]
        turn = sum(
            bisect_left(each, waits_done(pipe, step.position, own, step.clock))
            for pipe, each in takers.items()
        )
        takers[own].append(step.position)
        positions, clocks = self._waits[step.trace].setdefault(own, ([], []))
        signals = self._counters.increments[counter][turn]
        positions.append(step.position)
        clocks.append(reduce(np.maximum, [*clocks[-1:], *(signal.sure for signal in signals)]))

    def _overtakers(self) -> dict[_StepId, int]:
        """Sets of one flag on two pipes may arrive in either order, unless something orders them."""
        delays: dict[_StepId, int] = {}
        for signals in self._signals.values():
            if len({signal.step.event.decoded.pipe for signal in signals}) > 1:
                for at, (step, _, _) in enumerate(signals, 1):
                    entry = self._row(step.trace.core), PIPE_INDEX[step.event.decoded.pipe]
                    later = signals[at : at + self._soc.cores.cross_limit]
                    if count := sum(each.before.item(entry) < step.position for each in later):
                        delays[step.trace, step.position] = count
        return delays

    def _check_increments(self, counters: Sequence[CounterId]) -> None:
        signals = self._counters.increments[counters[0]][-1]
        known = reduce(np.maximum, [signal.before for signal in signals])
        step, limit = signals[0].step, self._soc.cores.cross_limit
        for counter in counters if self.finding is None else ():
            increments, row = self._counters.increments[counter], known[self._row(counter.core)].tolist()
            done = [max(row) if pipe is Pipe.S else row[PIPE_INDEX[pipe]] for pipe in self._takers[counter]]
            level = len(increments) - sum(map(bisect_left, self._takers[counter].values(), done))
            if level > limit:
                self.finding = self._overflow(step, counter, level)
            elif level > 1 and _mode(previous := increments[-2][0].step) != _mode(step):
                self.finding = _mixed_modes(previous, step)
            if self.finding:
                return

    def _overflow(self, step: ClockedEvent, counter: CounterId, level: int) -> Finding:
        event, core, soc = step.event, step.trace.core, self._soc
        found = fault(
            FaultKind.LIMIT,
            event.decoded.op,
            f"{describe(event, core)} sets {event.decoded.cross_flag}, which can take the counter of "
            f"{counter.core.name} to {level}, and {soc.name} allows 0 to {soc.cores.cross_limit}",
            "note: nothing holds this core back; let it wait for a flag that the other sets as it catches up",
        )
        return Finding(core.index, step.position, found)


def _mode(step: ClockedEvent) -> int | None:
    return (flag := step.event.decoded.cross_flag) and flag.mode


def _mixed_modes(previous: ClockedEvent, step: ClockedEvent) -> Finding:
    event, core, other = step.event, step.trace.core, previous.event
    found = fault(
        FaultKind.FLAG,
        event.decoded.op,
        f"{describe(event, core)} sets {event.decoded.cross_flag} while that id may be set in another mode",
        note(other.decoded.op, f"{describe(other, previous.trace.core)} set {other.decoded.cross_flag}"),
        "note: use another id, or wait until this one is drained",
    )
    return Finding(core.index, step.position, found)
