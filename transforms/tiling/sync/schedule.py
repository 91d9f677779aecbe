"""Chooses the flags and barriers that meet the needs of one block, leaving out those that others imply."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ....hardware.soc import Soc
from ....hardware.units import Pipe, ceil_div
from .dependences import Needs
from .indices import UNBOUNDED

Edge: TypeAlias = tuple[Pipe, Pipe]
"""A source and a destination: a barrier if they are one pipe, else a flag that is set and waited for at once."""

_Clock: TypeAlias = Mapping[Pipe, int]
"""What a pipe has waited for: on each pipe, the work of all ops before this position."""


@dataclass(eq=False)
class Carried:
    """A flag that one iteration sets after an op, for the one `distance` later to wait for before an op."""

    source: Pipe
    destination: Pipe
    distance: int
    set_after: int


class Schedule:
    """The block is swept for the needs within an iteration, and then as its own next iterations."""

    def __init__(self, needs: Sequence[Needs], barriers: Mapping[int, Pipe | None], soc: Soc) -> None:
        """`barriers` are those that the block has already, by position. None stands for all pipes."""
        self._needs, self._barriers, self._soc = needs, barriers, soc
        self.before: list[list[Edge | Carried]] = [[] for _ in needs]
        """What goes before each op, in order."""
        self._carried: dict[tuple[Pipe, Pipe, int], Carried] = {}
        self._clocks: dict[Pipe, _Clock] = {pipe: {} for pipe in Pipe}
        self._history: list[dict[Pipe, _Clock]] = []
        """The clocks after each op, in the sweep before this one."""
        self._sweep(lambda edge, source: source >= 0)
        if any(source < 0 for each in needs for source in each.values()):
            # Barriers come last, because the flags between iterations make most of them needless.
            self._sweep(lambda edge, source: edge[0] is not edge[1])
            self._sweep(lambda edge, source: True)

    @property
    def carried(self) -> list[Carried]:
        return list(self._carried.values())

    def _sweep(self, is_due: Callable[[Edge, int], bool]) -> None:
        self._clocks = {pipe: _shifted(clock, len(self._needs)) for pipe, clock in self._clocks.items()}
        history: list[dict[Pipe, _Clock]] = []
        for position, needs in enumerate(self._needs):
            if position in self._barriers:
                self._barrier(self._barriers[position], position)
            for each in self.before[position]:
                if isinstance(each, Carried):
                    self._wait(each)
                else:
                    self._join(each, position)
            # The latest work has waited for the most, and a flag may make a barrier needless.
            for edge, source in sorted(needs.items(), key=lambda need: (need[0][0] is need[0][1], -need[1])):
                if is_due(edge, source) and not self._is_met(edge, source):
                    self._meet(edge, source, position)
            history.append(dict(self._clocks))
        self._history = history

    def _is_met(self, edge: Edge, source: int) -> bool:
        pipe, waiter = edge
        if pipe is waiter and self._soc.orders(pipe):
            return True
        return source < self._clocks[waiter].get(pipe, -UNBOUNDED)

    def _meet(self, edge: Edge, source: int, position: int) -> None:
        (pipe, waiter), length = edge, len(self._needs)
        if source >= 0 or pipe is waiter:
            self.before[position].append(edge)
            self._join(edge, position)
            return
        distance = ceil_div(-source, length)
        if (pipe, waiter, distance) not in self._carried:
            # A set that came before the wait in the body would find its flag still set.
            self._carried[pipe, waiter, distance] = Carried(pipe, waiter, distance, position)
            self.before[position].append(self._carried[pipe, waiter, distance])
        flag = self._carried[pipe, waiter, distance]
        flag.set_after = max(flag.set_after, source + distance * length)
        self._wait(flag)

    def _wait(self, flag: Carried) -> None:
        seen = {**self._history[flag.set_after][flag.source], flag.source: flag.set_after + 1}
        self._learn(flag.destination, _shifted(seen, flag.distance * len(self._needs)))

    def _join(self, edge: Edge, position: int) -> None:
        pipe, waiter = edge
        self._learn(waiter, {**self._clocks[pipe], pipe: position})

    def _barrier(self, pipe: Pipe | None, position: int) -> None:
        if pipe is None:
            self._clocks = dict.fromkeys(Pipe, dict.fromkeys(Pipe, position))
        elif pipe is not Pipe.S:
            self._join((pipe, pipe), position)

    def _learn(self, waiter: Pipe, seen: _Clock) -> None:
        """A wait on S holds back all pipes."""
        for each in Pipe if waiter is Pipe.S else (waiter,):
            clock = self._clocks[each]
            later = {pipe: at for pipe, at in seen.items() if at > clock.get(pipe, -UNBOUNDED)}
            self._clocks[each] = {**clock, **later}


def _shifted(clock: _Clock, by: int) -> _Clock:
    return {pipe: position - by for pipe, position in clock.items()}
