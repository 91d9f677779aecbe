"""Finds an order for the events of a team of cores that all flags allow, or the deadlock that prevents one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ....hardware.units import Pipe
from ..checks.ordering import Clock, waits_done
from ..events import Core, EventKind, describe
from ..faults import FaultKind, Finding, fault, note
from .counters import CounterId, Counters
from .tracing import ClockedEvent, CoreTrace

_MOST_NAMED = 4


class Segment(NamedTuple):
    """Events that one core runs without a break: entries of `HappensBefore.retired`."""

    trace: CoreTrace
    retired: Sequence[tuple[int, Clock]]


class Interleaving:
    """Runs each core until a cross-core wait stops it. A block goes on for as long as any of its cores can."""

    def __init__(self, traces: Sequence[CoreTrace], execute: Callable[[Segment], None] | None = None) -> None:
        """`execute` is given each segment in turn. It must resume a trace whose scalar read ends the segment."""
        self.traces, self._execute = traces, execute
        self.segments: list[Segment] = []
        self.flag_steps: list[ClockedEvent] = []
        """The cross-core sets and waits, in the order of the segments."""
        self._counters = Counters[ClockedEvent]([trace.core for trace in traces], traces[0].kernel.soc)
        self._done = dict.fromkeys(traces, 0)

    def run(self) -> None:
        blocks = [list(cores) for _, cores in groupby(self.traces, key=lambda trace: trace.core.block)]
        while sum(map(self._run_block, blocks)) or any(map(self._overtake, self.traces)):
            pass

    def steps(self, block: int | None = None) -> Iterator[ClockedEvent]:
        """Those of the team, or of one block, in order."""
        chosen = (segment for segment in self.segments if block in (None, segment.trace.core.block))
        return (ClockedEvent(trace, *each) for trace, retired in chosen for each in retired)

    def unfinished(self) -> Finding | None:
        """After `run`: a deadlock, or else a flag that is left set. A core's own fault would explain either."""
        if any(trace.fault for trace in self.traces):
            return None
        stuck = [
            ClockedEvent(trace, *each)
            for trace, at in self._done.items()
            for each in trace.ordering.retired[at:][:1]
        ]
        if stuck:
            return self._deadlock(stuck)
        left = min(
            self._counters.left_over(), key=lambda step: (step.trace.core.index, step.position), default=None
        )
        if left is None:
            return None
        event, core = left.event, left.trace.core
        found = fault(
            FaultKind.FLAG,
            event.decoded.op,
            f"{describe(event, core)} sets {event.decoded.cross_flag}, which is still set when the kernel ends",
            "note: it would corrupt the next kernel; each core that it reaches needs a tiling.wait_cross_flag",
        )
        return Finding(core.index, left.position, found)

    def _run_block(self, traces: Sequence[CoreTrace]) -> bool:
        moved = False
        while sum(map(self._advance, traces)):
            moved = True
        return moved

    def _advance(self, trace: CoreTrace) -> bool:
        retired, start = trace.ordering.retired, self._done[trace]
        stop = self._pass_flags(trace, start) if trace.kernel.has_cross_flags else len(retired)
        if stop == start:
            return False
        self._done[trace] = stop
        self.segments.append(Segment(trace, retired[start:stop]))
        if self._execute:
            self._execute(self.segments[-1])
        return True

    def _pass_flags(self, trace: CoreTrace, start: int) -> int:
        """Sets and takes flags from `start` on. Returns where it had to stop."""
        retired, events = trace.ordering.retired, trace.events
        for at in range(start, len(retired)):
            decoded = events[retired[at][0]].decoded
            if flag := decoded.cross_flag:
                step = ClockedEvent(trace, *retired[at])
                if decoded.kind is EventKind.CROSS_SET:
                    self._counters.set(trace.core, flag, step)
                elif self._counters.take(trace.core, flag) is None:
                    return at
                self.flag_steps.append(step)
        return len(retired)

    def _overtake(self, trace: CoreTrace) -> bool:
        """A wait that stalls one pipe lets the others go on. Moves their next flag or read ahead of such waits."""
        retired, start, counters = trace.ordering.retired, self._done[trace], self._counters
        stalled: dict[Pipe, int] = {}
        ahead, behind = list[tuple[int, Clock]](), list[tuple[int, Clock]]()
        for at in range(start, len(retired)):
            position, clock = retired[at]
            decoded = trace.events[position].decoded
            is_held = any(
                waits_done(pipe, position, decoded.pipe, clock) > wait for pipe, wait in stalled.items()
            )
            if not is_held and decoded.cross_flag and decoded.kind is EventKind.CROSS_WAIT:
                counter = CounterId.of(trace.core, decoded.cross_flag)
                if is_held := counters.taken[counter] == len(counters.increments[counter]):
                    stalled[decoded.pipe] = position
            (behind if is_held else ahead).append((position, clock))
            if not is_held and (
                decoded.cross_flag or (trace.is_reading and position == len(trace.events) - 1)
            ):
                retired[start : at + 1] = ahead + behind
                return True
        return False

    def _deadlock(self, stuck: Sequence[ClockedEvent]) -> Finding:
        alike: defaultdict[object, list[ClockedEvent]] = defaultdict(list)
        for step in stuck:
            alike[step.event.decoded.op, step.event.decoded.cross_flag].append(step)
        first, *others = alike.values()
        found = fault(
            FaultKind.DEADLOCK,
            first[0].event.decoded.op,
            self._describe_stuck(first),
            *(note(steps[0].event.decoded.op, self._describe_stuck(steps)) for steps in others),
            "note: every core that a flag's mode names must set it once for each wait, in every branch",
        )
        return Finding(first[0].trace.core.index, first[0].position, found)

    def _describe_stuck(self, steps: Sequence[ClockedEvent]) -> str:
        event, core = steps[0].event, steps[0].trace.core
        assert event.decoded.cross_flag is not None
        awaited = self._counters.awaited(core, event.decoded.cross_flag)
        reason = f"{_names(awaited)} will never set" if awaited else "nothing can set any more"
        also = f"; the same on {_names([step.trace.core for step in steps[1:]])}" if steps[1:] else ""
        return f"{describe(event, core)} waits for {event.decoded.cross_flag}, which {reason}{also}"


def _names(cores: Sequence[Core]) -> str:
    more = f" and {len(cores) - _MOST_NAMED} more" if len(cores) > _MOST_NAMED else ""
    return ", ".join(core.name for core in cores[:_MOST_NAMED]) + more
