"""Works out what happens before what on one core, with a vector clock for each pipe.

It finds deadlocks and misused flags on the way. It takes every cross-core wait to pass: `cross_core` adds the
order that those give.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import TypeAlias

from ....hardware.units import Pipe
from ..events import Core, Event, EventKind, FlagId, describe
from ..faults import DeviceFault, FaultKind, fault, note
from ..unit_flags import UnitFlags

Clock: TypeAlias = tuple[int, ...]
"""For each pipe, the position of the event up to which its work is known to be done."""

PIPE_INDEX = {pipe: index for index, pipe in enumerate(Pipe)}
_ONLY_RETIRE = EventKind.WORK, EventKind.ALLOC, EventKind.PRINT, EventKind.CROSS_SET, EventKind.CROSS_WAIT
# Naming a member through its enum takes as long as all else that most events need.
_SET, _WAIT, _BARRIER_ALL, _S = EventKind.SET, EventKind.WAIT, EventKind.BARRIER_ALL, Pipe.S
_START: Clock = (-1,) * len(Pipe)


def waits_done(pipe: Pipe, position: int, own: Pipe, clock: Clock) -> int:
    """For the event at `position` on pipe `own`: the position before which all waits on `pipe` have passed."""
    if pipe is Pipe.S:
        return max(position, *clock)
    return position if pipe is own else clock[PIPE_INDEX[pipe]]


def _latest(a: Clock, b: Clock) -> Clock:
    return tuple([x if x > y else y for x, y in zip(a, b, strict=True)])


class HappensBefore:
    """Takes a core's events in program order.

    A wait whose flag is clear stalls its pipe. Later events for that pipe queue up until the flag is set.
    """

    def __init__(self, events: Sequence[Event], core: Core, counts_flags: bool) -> None:
        self.events, self.core, self._counts_flags = events, core, counts_flags
        self.retired: list[tuple[int, Clock]] = []
        """The instructions and cross-core flags in an order that the flags allow, each with the clock of the work
        that precedes it."""
        self._clocks = dict.fromkeys(Pipe, _START)
        self._scalar_clock = _START
        """What the scalar unit has waited for, which precedes all that it issues from then on."""
        self._stalled: dict[Pipe, deque[tuple[int, Clock]]] = {}
        self._raised: defaultdict[FlagId | None, deque[Clock]] = defaultdict(deque)
        self._units = UnitFlags[Clock]()
        self._last_set: dict[FlagId | None, int] = {}
        self._sets: dict[FlagId | None, list[int]] = defaultdict(list)
        self._waits: dict[FlagId | None, int] = defaultdict(int)

    def issue(self, position: int, check_flags: bool) -> None:
        decoded = self.events[position].decoded
        if decoded.flag and check_flags:
            self._track_flag(position)
        if decoded.kind is _BARRIER_ALL:
            self.require_progress()
            self._scalar_clock = (position,) * len(Pipe)
        elif decoded.pipe in self._stalled:
            self._stalled[decoded.pipe].append((position, self._scalar_clock))
        elif not self._advance(position, self._scalar_clock):
            self._stalled[decoded.pipe] = deque([(position, self._scalar_clock)])
            if decoded.pipe is _S:
                self.require_progress()
        elif self._stalled and (decoded.kind is _SET or decoded.unit_flag):
            self._resume()

    def require_progress(self) -> None:
        """Reports a deadlock if a pipe is stalled. Call it when the scalar unit can issue nothing more."""
        if not self._stalled:
            return
        first, *others = (
            self.events[position] for position in sorted(q[0][0] for q in self._stalled.values())
        )
        raise fault(
            FaultKind.DEADLOCK,
            first.decoded.op,
            self._stuck(first),
            *(note(event.decoded.op, self._stuck(event)) for event in others),
            'note: every wait needs a set that can be reached; prime a loop\'s "buffer free" flags before it',
        )

    def require_clear_flags(self) -> None:
        for clock in self._units.left_full():
            event = self.events[clock[PIPE_INDEX[Pipe.M]]]
            cause = (
                f"{describe(event, self.core)} marks part of l0c full, which it still is when the kernel ends"
            )
            advice = "note: it would hang the next kernel; read all of it with tiling.fixpipe and unit_flag 3"
            raise fault(FaultKind.FLAG, event.decoded.op, cause, advice)
        left = [sets[count] for flag, sets in self._sets.items() if (count := self._waits[flag]) < len(sets)]
        if left:
            first, *others = (self.events[position] for position in sorted(left))
            raise fault(
                FaultKind.FLAG,
                first.decoded.op,
                self._left_set(first),
                *(note(event.decoded.op, self._left_set(event)) for event in others),
                f"note: it would corrupt the next kernel; add tiling.wait_flag {first.decoded.flag} at the end",
            )

    def _left_set(self, event: Event) -> str:
        return (
            f"{describe(event, self.core)} sets {event.decoded.flag}, which is still set when the kernel ends"
        )

    def _stuck(self, event: Event) -> str:
        if use := event.decoded.unit_flag:
            advice = "give unit_flag 3 to the last tiling.mmad of a sum, and to each tiling.fixpipe"
            return f"{describe(event, self.core)} waits for {use}, which nothing can do any more; {advice}"
        return f"{describe(event, self.core)} waits for {event.decoded.flag}, which nothing can set any more"

    def _track_flag(self, position: int) -> None:
        event = self.events[position]
        flag = event.decoded.flag
        if event.decoded.kind is _WAIT:
            self._waits[flag] += 1
            self._last_set.pop(flag, None)
            return
        if flag in self._last_set and not self._counts_flags:
            raise self._set_twice(self.events[self._last_set[flag]], event)
        self._last_set[flag] = position
        self._sets[flag].append(position)

    def _set_twice(self, first: Event, second: Event) -> DeviceFault:
        return fault(
            FaultKind.FLAG,
            second.decoded.op,
            f"{describe(second, self.core)} sets {second.decoded.flag} again with no wait between",
            note(first.decoded.op, f"{describe(first, self.core)} set it first"),
            "note: a flag is one bit; wait for it before setting it again, or use another id",
        )

    def _advance(self, position: int, floor: Clock) -> bool:
        """Takes one event off its pipe, unless it is a wait that must stall."""
        decoded = self.events[position].decoded
        clock = self._clocks[decoded.pipe]
        if floor is not _START:
            clock = _latest(clock, floor)
        if decoded.unit_flag or decoded.orders_its_pipe:
            return self._advance_on_cube(position, clock)
        if decoded.kind in _ONLY_RETIRE:
            self.retired.append((position, clock))
        elif decoded.kind is _WAIT:
            if not (raised := self._raised[decoded.flag]):
                return False
            seen = raised.popleft()
            self._clocks[decoded.pipe] = _latest(clock, seen)
            if decoded.pipe is _S:
                self._scalar_clock = self._clocks[_S]
        else:
            own = PIPE_INDEX[decoded.pipe]
            clock = (*clock[:own], position, *clock[own + 1 :])
            if decoded.kind is _SET:
                self._raised[decoded.flag].append(clock)
            else:
                self._clocks[decoded.pipe] = clock
        return True

    def _advance_on_cube(self, position: int, clock: Clock) -> bool:
        """The same for an instruction that also acts as a wait, a set or a barrier."""
        decoded = self.events[position].decoded
        use, own = decoded.unit_flag, PIPE_INDEX[decoded.pipe]
        if use and not self._units.allow(use):
            return False
        for seen in self._units.awaited(use) if use else ():
            clock = _latest(clock, seen)
        self.retired.append((position, clock))
        done = (*clock[:own], position, *clock[own + 1 :])
        self._clocks[decoded.pipe] = done if decoded.orders_its_pipe else clock
        if use:
            self._units.finish(use, done)
        return True

    def _resume(self) -> None:
        moved = True
        while moved:
            moved = False
            for pipe, queue in list(self._stalled.items()):
                while queue and self._advance(*queue[0]):
                    queue.popleft()
                    moved = True
                if not queue:
                    del self._stalled[pipe]
