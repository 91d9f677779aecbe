"""Finds two unordered accesses that share a byte, one of which writes it.

The order comes from the flags and barriers that ran, independently of the pass that placed them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from math import gcd
from typing import Any, Literal, TypeAlias

import numpy as np
from xdsl.dialects import scf

from ....dialects.elements import Array
from ....dialects.tiling import AtomicAttr
from ....dialects.tiling.cores import kind_of_core
from ....dialects.tiling.footprint import Box, Footprint, share_a_byte
from ....hardware.units import SCALAR_LINE, Memory, Pipe, ceil_div
from ..events import BufferAccess, BufferInstance, DecodedOp, Event, describe
from ..execution.tracing import ClockedEvent, CoreTrace
from ..faults import FaultKind, Finding, fault, note
from .cross_core import TeamOrder

_MARKS = 255
"""The teams that a byte can tell apart. Later ones reuse the marks, and are compared access by access."""
_LINE = Box(SCALAR_LINE)


_Kind: TypeAlias = Literal["read", "write"] | AtomicAttr


def _commute(a: _Kind, b: _Kind) -> bool:
    """Whether two accesses to one byte need no order: two reads, or two atomic stores of one kind and type."""
    return a == b != "write"


class Touch:
    """One access of one step."""

    __slots__ = ("access", "kind", "pipe", "step")

    def __init__(self, step: ClockedEvent, access: BufferAccess) -> None:
        decoded = step.trace.events[step.position].decoded
        self.step, self.access, self.pipe = step, access, decoded.pipe
        self.kind: _Kind = _kind(decoded, access.writes)


def _kind(decoded: DecodedOp, writes: bool) -> _Kind:
    return (decoded.atomic or "write") if writes else "read"


def race_on_chip(steps: Iterable[ClockedEvent], order: TeamOrder, is_exact: bool) -> Finding | None:
    """The first race in the memories of one block. Unless `is_exact`, a gather touches all of its buffer."""
    touches = [
        Touch(step, access) for step in steps for access in step.on_chip(is_exact) if access.footprint.size
    ]
    return _first_race(touches, order)


def race_in_gm(
    steps: Iterable[ClockedEvent], order: TeamOrder, buffers: Collection[BufferInstance]
) -> Finding | None:
    """The first race on these buffers within one team."""
    return _first_race(
        [Touch(step, _claimed(step.event)) for step in steps if _touches(step.event, buffers)], order
    )


def _first_race(touches: Sequence[Touch], order: TeamOrder) -> Finding | None:
    history = _History({touch.access for touch in touches})
    conflicts: list[tuple[Touch, Touch]] = []
    for touch in touches:
        if conflicts and conflicts[0][1].step is not touch.step:
            break
        if races := history.add(touch, order):
            conflicts += ((earlier, touch) for earlier in races)
    return _race(conflicts, order) if conflicts else None


class _History:
    """For each byte, the last write and each pipe's last access since.

    Bytes that are only ever touched together share a cell, and cells with the same past share a state. So the time
    of an access does not depend on how many others are unordered.
    """

    def __init__(self, accesses: Collection[BufferAccess]) -> None:
        self._states: list[Sequence[Touch]] = [()]
        self._cells: dict[BufferAccess, tuple[Array, Any]] = {}
        """For each access, an array of state numbers and the index of its cells in that."""
        spaces: defaultdict[object, list[BufferAccess]] = defaultdict(list)
        for access in accesses:
            spaces[access.buffer if access.buffer.memory is Memory.GM else access.buffer.space].append(access)
        for found in spaces.values():
            for overlapping in _overlapping(found):
                self._add_cells(overlapping)

    def add(self, touch: Touch, order: TeamOrder) -> list[Touch]:
        """Records an access, and returns the earlier ones that it races with."""
        cells, index = self._cells[touch.access]
        races: list[Touch] = []
        seen = cells[index]
        data = seen.tobytes()  # comparing bytes costs less than any NumPy call
        if data[seen.itemsize :] == data[: -seen.itemsize]:
            cells[index] = self._next_state(seen.item(0), touch, order, races)
        else:
            flat = np.frombuffer(data, np.int32)
            states = sorted({flat.item(-1), *flat[:-1][flat[:-1] != flat[1:]].tolist()})
            following = [self._next_state(state, touch, order, races) for state in states]
            cells[index] = np.array(following, np.int32)[np.array(states, np.int32).searchsorted(seen)]
        return races

    def _next_state(self, state: int, touch: Touch, order: TeamOrder, races: list[Touch]) -> int:
        step, kind, kept = touch.step, touch.kind, [touch]
        for earlier in self._states[state]:
            if earlier.step is step:
                is_superseded = kind == "write"
            elif _commute(earlier.kind, kind):
                # What follows the later of two on one pipe follows the earlier too.
                is_superseded = earlier.step.trace is step.trace and earlier.pipe is touch.pipe
            elif order.precedes(earlier.step, step):
                is_superseded = kind == "write"
            else:
                is_superseded = False
                races += [] if _only_share_a_line(earlier, touch) else [earlier]
            if not is_superseded:
                kept.append(earlier)
        if kept != self._states[-1]:
            self._states.append(kept)
        return len(self._states) - 1

    def _add_cells(self, accesses: Sequence[BufferAccess]) -> None:
        starts = list(map(_address, accesses))
        base = min(starts)
        unit = gcd(*(start - base for start in starts), *(access.footprint.grain for access in accesses))
        end = max(start + access.footprint.end for start, access in zip(starts, accesses, strict=True))
        cells = np.zeros((end - base) // unit, np.int32)
        for start, access in zip(starts, accesses, strict=True):
            footprint, first, run = access.footprint, (start - base) // unit, access.footprint.run // unit
            if isinstance(footprint, Box):
                strides = [stride // unit * cells.itemsize for stride in (*footprint.strides[:-1], unit)]
                view = np.ndarray(
                    (*footprint.shape[:-1], run), np.int32, cells, first * cells.itemsize, strides
                )
                self._cells[access] = view, ...
            else:
                self._cells[access] = cells, np.add.outer(first + footprint.starts // unit, np.arange(run))


def _address(access: BufferAccess) -> int:
    return access.buffer.address + access.offset


def _overlapping(accesses: Iterable[BufferAccess]) -> list[list[BufferAccess]]:
    """Groups the accesses to one memory whose ranges overlap, so that each group can have its own size of cell."""
    groups, end = list[list[BufferAccess]](), 0
    for access in sorted(accesses, key=_address):
        if not groups or _address(access) >= end:
            groups.append([])
        groups[-1].append(access)
        end = max(end, _address(access) + access.footprint.end)
    return groups


def _only_share_a_line(a: Touch, b: Touch) -> bool:
    """A scalar store claims its line of `gm` from other cores, but only its own bytes from its own core."""
    if a.step.trace is not b.step.trace or a.access.buffer.memory is not Memory.GM:
        return False
    first, second = a.step.event, b.step.event
    return not share_a_byte(
        first.decoded.gm_footprint, first.gm_offset, second.decoded.gm_footprint, second.gm_offset
    )


class _OwnerMarks:
    """For each kind of access to one buffer, a mark for each unit of its bytes: 0, or that of the first team.

    The unit is the largest that divides all accesses so far, so the arrays are mostly far smaller than the buffer.
    """

    def __init__(self, buffer: BufferInstance) -> None:
        self.kinds: dict[_Kind, Array] = {}
        self._size, self._unit = buffer.size + 2 * SCALAR_LINE, 0
        self._in_units = cache(_in_units)

    def locate(self, access: BufferAccess, kind: _Kind) -> tuple[Footprint, int]:
        """Where an access lies in the arrays, of which there is then one for `kind`."""
        unit = gcd(self._unit, access.offset, access.footprint.grain)
        if unit != self._unit:
            self.kinds = {each: marks.repeat(self._unit // unit) for each, marks in self.kinds.items()}
            self._unit = unit
        if kind not in self.kinds:
            self.kinds[kind] = np.zeros(ceil_div(self._size, unit), np.uint8)
        return self._in_units(access.footprint, unit), access.offset // unit


def _in_units(footprint: Footprint, unit: int) -> Footprint:
    return footprint.in_units(unit)


class GmOwners:
    """For each kind of access, which team first made one to each byte of the `gm` buffers that a launch may write.

    Nothing orders two teams, so they may share bytes only where their accesses commute.
    """

    def __init__(self, written: frozenset[BufferInstance]) -> None:
        self._marks = {buffer: _OwnerMarks(buffer) for buffer in written}
        self._earlier: list[Sequence[CoreTrace]] = []

    def claim(self, team: Sequence[CoreTrace]) -> tuple[Finding | None, set[BufferInstance]]:
        """The first race with an earlier team, and the buffers in which this one may touch some byte twice."""
        own, revisited = len(self._earlier) % _MARKS + 1, set[BufferInstance]()
        for trace in team:
            for position in trace.stream.in_gm:
                if not _touches(event := trace.events[position], self._marks):
                    continue
                access = _claimed(event)
                kind: _Kind = _kind(event.decoded, access.writes)
                owners = self._marks[access.buffer]
                footprint, start = owners.locate(access, kind)
                for other, marks in owners.kinds.items():
                    if not _commute(other, kind) and np.count_nonzero(seen := footprint.read(marks, start)):
                        revisited.add(access.buffer)
                        if len(self._earlier) >= _MARKS or ((seen != 0) & (seen != own)).any():
                            touch = Touch(ClockedEvent(trace, position, ()), access)
                            for earlier in self._conflicts(touch):
                                return _race_between_cores(earlier, touch), revisited
                marks = owners.kinds[kind]
                if kind == "write":
                    footprint.write(marks, start, own)
                else:
                    seen = footprint.read(marks, start)
                    footprint.write(marks, start, np.where(seen, seen, own))
        self._earlier.append(team)
        return None, revisited

    def _conflicts(self, touch: Touch) -> Iterator[Touch]:
        buffer, offset, footprint, _ = touch.access
        for trace in (trace for team in self._earlier for trace in team):
            for position, event in enumerate(trace.events):
                if _touches(event, (buffer,)):
                    earlier = Touch(ClockedEvent(trace, position, ()), theirs := _claimed(event))
                    if not _commute(earlier.kind, touch.kind) and share_a_byte(
                        theirs.footprint, theirs.offset, footprint, offset
                    ):
                        yield earlier


def _touches(event: Event, buffers: Collection[BufferInstance]) -> bool:
    return event.gm_buffer in buffers and event.decoded.gm_footprint.size > 0


def _claimed(event: Event) -> BufferAccess:
    """An event's access to `gm`. That of a scalar store is its whole cache line."""
    decoded, buffer, offset, _ = event
    assert buffer is not None
    if decoded.gm_writes and decoded.pipe is Pipe.S:
        return BufferAccess(buffer, offset - offset % SCALAR_LINE, _LINE, True)
    return BufferAccess(buffer, offset, decoded.gm_footprint, decoded.gm_writes)


def _race(conflicts: Sequence[tuple[Touch, Touch]], order: TeamOrder) -> Finding:
    """The fault for all that one instruction races with. It names the latest, and its advice orders them all."""
    for earlier, later in conflicts:
        if earlier.step.trace is not later.step.trace:
            return _race_between_cores(earlier, later)
    latest_first = sorted(conflicts, key=lambda pair: -pair[0].step.position)
    earlier, later = latest_first[0]
    if earlier.step.position > later.step.position:  # a stalled pipe let it run first
        return _finding(later, earlier, _advice([later], earlier))
    needed: list[Touch] = []
    for each, _ in latest_first:
        if not any(each.pipe is other.pipe or order.precedes(each.step, other.step) for other in needed):
            needed.append(each)
    return _finding(earlier, later, _advice(needed, later))


def _advice(earlier: Sequence[Touch], later: Touch) -> str:
    """Ops that the chip has, with ids that the core does not use, so that they fit whatever the loops around."""
    trace, destination, ops = later.step.trace, later.pipe, list[str]()
    soc, used = trace.kernel.soc, {event.decoded.flag for event in trace.events}
    for source in (each.pipe for each in earlier):
        free = [each for each in range(soc.event_ids) if (source, destination, each) not in used]
        if source is destination:
            ops.append(f"tiling.barrier {source}")
        elif free and soc.has_flag(source, destination, kind_of_core(later.step.event.decoded.op)):
            ops += (f"tiling.{verb}_flag {source} -> {destination} id {free[0]}" for verb in ("set", "wait"))
        else:
            return "put tiling.barrier all between them"
    return f"put {', then '.join(ops)} {'just before the later one' if ops[1:] else 'between them'}"


def _race_between_cores(earlier: Touch, later: Touch) -> Finding:
    theirs, ours = earlier.step.trace.core, later.step.trace.core
    if theirs.block == ours.block and _is_written_before(later.step, earlier.step):
        earlier, later = later, earlier
    if theirs.block == ours.block and earlier.pipe is not Pipe.S:
        mode = 1 if theirs.role.kind is ours.role.kind else 2
        advice = (
            f"only cross-core flags order two cores: put tiling.set_cross_flag {earlier.pipe} mode {mode} after "
            f"the one that must come first, and tiling.wait_cross_flag {later.pipe} mode {mode} before the other"
        )
    else:
        advice = (
            "the cores of a launch are not ordered: give each its own bytes, use a second launch, "
            "or put tiling.sync_all between them in a mixed launch"
        )
    if any(each.access.footprint is _LINE for each in (earlier, later)):
        advice += f"; a scalar store writes back its whole {SCALAR_LINE}-byte line"
    return _finding(earlier, later, advice)


def _is_written_before(a: ClockedEvent, b: ClockedEvent) -> bool:
    """Whether `a` would come first if the parts of its kernel ran one after another. The author meant that order."""
    ops = list(a.trace.kernel.op.walk())
    pair = a.event.decoded.op, b.event.decoded.op
    shared = sum(isinstance(op, scf.ForOp) and all(map(op.is_ancestor, pair)) for op in ops)
    return (a.event.iterations[:shared], ops.index(pair[0])) < (
        b.event.iterations[:shared],
        ops.index(pair[1]),
    )


def _finding(earlier: Touch, later: Touch, advice: str) -> Finding:
    hazard = "WAR" if not earlier.access.writes else "WAW" if later.access.writes else "RAW"
    found = fault(
        FaultKind.RACE,
        later.step.event.decoded.op,
        f"{hazard}: {_describe(later)}",
        note(earlier.step.event.decoded.op, f"{_describe(earlier)}, and nothing orders the two"),
        f"note: {advice}",
    )
    return Finding(later.step.trace.core.index, later.step.position, found)


def _describe(touch: Touch) -> str:
    return f"{describe(touch.step.event, touch.step.trace.core)} {touch.access}"
