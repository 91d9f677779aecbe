"""Plays a core's events through the queues of its pipes, and works out what happens before what."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import TypeAlias

from ...hardware.units import Pipe
from .faults import DeviceFault, FaultKind, fault, note
from .steps import Event, Flag, Kind, describe

Clock: TypeAlias = tuple[int, ...]
"""For each pipe, the position of the event up to which its work is known to be done."""

PIPE_INDEX = {pipe: index for index, pipe in enumerate(Pipe)}
_START: Clock = (-1,) * len(Pipe)


class Ordering:
    """A pipe whose wait finds no flag is stalled, and what is issued to it queues up until the set arrives."""

    def __init__(self, events: Sequence[Event], core: int, counts_flags: bool) -> None:
        self.events, self.core, self._counts_flags = events, core, counts_flags
        self.retired: list[tuple[int, Clock]] = []
        """The instructions in an order that the flags allow, each with what is sure to precede it."""
        self._clocks = dict.fromkeys(Pipe, _START)
        self._floor = _START
        """What the scalar unit has waited for, which precedes all that it issues from then on."""
        self._stalled: dict[Pipe, deque[tuple[int, Clock]]] = {}
        self._raised: defaultdict[Flag | None, deque[Clock]] = defaultdict(deque)
        self._last_set: dict[Flag | None, int] = {}
        self._unanswered: dict[Flag | None, list[int]] = defaultdict(list)
        self._waits: dict[Flag | None, int] = defaultdict(int)

    def issue(self, position: int, check_flags: bool) -> None:
        step = self.events[position][0]
        if step.flag and check_flags:
            self._track_flag(position)
        if step.kind is Kind.BARRIER_ALL:
            self.require_progress()
            self._floor = (position,) * len(Pipe)
        elif step.pipe in self._stalled:
            self._stalled[step.pipe].append((position, self._floor))
        elif not self._advance(position, self._floor):
            self._stalled[step.pipe] = deque([(position, self._floor)])
            if step.pipe is Pipe.S:
                self.require_progress()
        elif self._stalled and step.kind is Kind.SET:
            self._resume()

    def require_progress(self) -> None:
        """For when the scalar unit can issue no more, so that a stalled pipe would stay so."""
        if not self._stalled:
            return
        first, *others = (
            self.events[position] for position in sorted(q[0][0] for q in self._stalled.values())
        )
        raise fault(
            FaultKind.DEADLOCK,
            first[0].op,
            self._stuck(first),
            *(note(event[0].op, self._stuck(event)) for event in others),
            'note: every wait needs a set that can be reached; prime a loop\'s "buffer free" flags before it',
        )

    def require_clear_flags(self) -> None:
        left = [
            sets[count] for flag, sets in self._unanswered.items() if (count := self._waits[flag]) < len(sets)
        ]
        if left:
            first, *others = (self.events[position] for position in sorted(left))
            raise fault(
                FaultKind.FLAG,
                first[0].op,
                self._left_set(first),
                *(note(event[0].op, self._left_set(event)) for event in others),
                f"note: it would corrupt the next kernel; add tiling.wait_flag {first[0].flag} at the end",
            )

    def _left_set(self, event: Event) -> str:
        return f"{describe(event, self.core)} sets {event[0].flag}, which is still set when the kernel ends"

    def _stuck(self, event: Event) -> str:
        return f"{describe(event, self.core)} waits for {event[0].flag}, which nothing can set any more"

    def _track_flag(self, position: int) -> None:
        event = self.events[position]
        flag = event[0].flag
        if event[0].kind is Kind.WAIT:
            self._waits[flag] += 1
            self._last_set.pop(flag, None)
            return
        if flag in self._last_set and not self._counts_flags:
            raise self._set_twice(self.events[self._last_set[flag]], event)
        self._last_set[flag] = position
        self._unanswered[flag].append(position)

    def _set_twice(self, first: Event, second: Event) -> DeviceFault:
        return fault(
            FaultKind.FLAG,
            second[0].op,
            f"{describe(second, self.core)} sets {second[0].flag} again with no wait between",
            note(first[0].op, f"{describe(first, self.core)} set it first"),
            "note: a flag is one bit; wait for it before setting it again, or use another id",
        )

    def _advance(self, position: int, floor: Clock) -> bool:
        """Takes one event off its pipe, unless it is a wait that must stall."""
        step = self.events[position][0]
        clock = self._clocks[step.pipe]
        if floor is not _START:
            clock = tuple(map(max, clock, floor))
        if step.kind is Kind.WORK or step.kind is Kind.FRESH:
            self.retired.append((position, clock))
        elif step.kind is Kind.WAIT:
            if not (raised := self._raised[step.flag]):
                return False
            seen = raised.popleft()
            self._clocks[step.pipe] = tuple(map(max, clock, seen))
            if step.pipe is Pipe.S:
                self._floor = self._clocks[Pipe.S]
        else:
            own = PIPE_INDEX[step.pipe]
            clock = (*clock[:own], position, *clock[own + 1 :])
            if step.kind is Kind.SET:
                self._raised[step.flag].append(clock)
            else:
                self._clocks[step.pipe] = clock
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
