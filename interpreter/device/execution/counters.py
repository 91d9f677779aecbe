"""The counters behind cross-core flags. Execution, the checks and the timing model each pass their own payload."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from ....dialects.tiling import CrossMode
from ....hardware.soc import Soc
from ....hardware.units import CoreKind
from ..events import Core, CrossFlagId

_Payload = TypeVar("_Payload")


class CounterId(NamedTuple):
    core: Core
    is_paired: bool
    """Mode 4 has counters of its own."""
    flag_id: int

    @staticmethod
    def of(core: Core, flag: CrossFlagId) -> CounterId:
        return CounterId(core, flag.mode is CrossMode.PAIR, flag.flag_id)


class _Route(NamedTuple, Generic[_Payload]):
    """Once each sender has a set pending, one is taken from each, and every counter goes up by 1."""

    pending: dict[Core, deque[_Payload]]
    counters: Sequence[CounterId]


class Counters(Generic[_Payload]):
    """The counters of one team."""

    def __init__(self, cores: Sequence[Core], soc: Soc) -> None:
        self._cores, self._ids = cores, soc.cores.cross_ids
        self._routes: dict[tuple[Core, CrossFlagId], _Route[_Payload]] = {}
        self.increments: defaultdict[CounterId, list[list[_Payload]]] = defaultdict(list)
        """For each time that a counter has gone up, the payloads of the sets behind it."""
        self.taken: defaultdict[CounterId, int] = defaultdict(int)

    def set(self, core: Core, flag: CrossFlagId, payload: _Payload) -> Sequence[CounterId]:
        """Returns the counters that go up."""
        pending, counters = self._routes.get((core, flag)) or self._add_route(core, flag)
        pending[core].append(payload)
        if not all(pending.values()):
            return ()
        payloads = [each.popleft() for each in pending.values()]
        for counter in counters:
            self.increments[counter].append(payloads)
        return counters

    def take(self, core: Core, flag: CrossFlagId) -> list[_Payload] | None:
        """Subtracts 1 from the core's counter, and returns the payloads of that increment. None if it is 0."""
        counter = CounterId.of(core, flag)
        increments, taken = self.increments[counter], self.taken[counter]
        if taken == len(increments):
            return None
        self.taken[counter] = taken + 1
        return increments[taken]

    def left_over(self) -> Iterator[_Payload]:
        """The first set of each flag that no wait has taken."""
        for counter, increments in self.increments.items():
            yield from (payloads[0] for payloads in increments[self.taken[counter] :][:1])
        for (core, _), route in self._routes.items():
            if route.pending[core]:
                yield route.pending[core][0]

    def awaited(self, core: Core, flag: CrossFlagId) -> list[Core]:
        """The cores that have yet to set a flag that others have set for this one."""
        counter = CounterId.of(core, flag)
        begun = (each.pending for each in self._routes.values() if counter in each.counters)
        pending = next((each for each in begun if any(each.values())), None)
        return [sender for sender, sets in pending.items() if not sets] if pending else []

    def _add_route(self, core: Core, flag: CrossFlagId) -> _Route[_Payload]:
        reached = [each for each in self._cores if flag.mode is CrossMode.ALL or each.block == core.block]
        senders = [each for each in reached if each.role.kind is core.role.kind]
        others = [each for each in reached if each.role.kind is not core.role.kind]
        if flag.mode is not CrossMode.PAIR:
            counters = [
                CounterId.of(each, flag) for each in (others if flag.mode is CrossMode.BLOCK else senders)
            ]
        elif core.role.kind is CoreKind.CUBE:
            sub_block, flag_id = divmod(flag.flag_id, self._ids)
            counters = [CounterId(others[sub_block], True, flag_id)]
        else:
            senders = [core]
            counters = [CounterId(others[0], True, core.role.sub_block * self._ids + flag.flag_id)]
        route = _Route[_Payload]({sender: deque() for sender in senders}, counters)
        self._routes |= {(sender, flag): route for sender in senders}
        return route
