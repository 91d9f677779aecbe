"""Finds two unordered accesses that share a byte, one of which writes it.

The order comes from the flags and barriers that ran, independently of the pass that placed them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ....dialects.elements import Array
from ....dialects.tiling.footprint import Box, shared_bytes
from ....hardware.units import SCALAR_LINE, Memory, Pipe, round_up
from ..events import BufferAccess, BufferInstance, Event, accesses, describe
from ..execution.tracing import CoreTrace
from ..faults import DeviceFault, FaultKind, Finding, fault, note
from .ordering import PIPE_INDEX

_MARKS = 255


class _Entry(NamedTuple):
    """An earlier access, with the range of addresses that holds it."""

    position: int
    access: BufferAccess
    low: int
    high: int
    run_start: int
    """The first entry of the run that ends here. In a run, each entry lies outside the span of those before it.

    A search skips a whole run if it misses that run's span, `run_low` to `run_high`.
    """
    run_low: int
    run_high: int


def race_within(
    trace: CoreTrace, exact: Mapping[int, Sequence[BufferAccess]], with_gm: bool
) -> Finding | None:
    """The first race between the pipes of one core. `exact` replaces the accesses of some events."""
    history: defaultdict[object, dict[tuple[Pipe, bool], list[_Entry]]] = defaultdict(dict)
    soc, events = trace.kernel.soc, trace.events
    for position, clock in trace.ordering.retired:
        event = events[position]
        pipe = event.decoded.pipe
        found = exact.get(position) or (accesses(event) if with_gm else event.decoded.on_chip)
        for access in found:
            for (other, wrote), entries in history[_space(access.buffer)].items():
                done = clock[PIPE_INDEX[other]]
                if entries[-1].position <= done or (other is pipe and soc.orders(pipe)):
                    continue
                if wrote or access.writes:
                    for earlier in _unordered(entries, done, access):
                        theirs = events[earlier.position], earlier.access, trace.core
                        return Finding(position, _race(theirs, (event, access, trace.core)))
        for access in found:
            if not access.buffer.read_only:
                alike = history[_space(access.buffer)].setdefault((pipe, access.writes), [])
                _record(alike, position, access)
    return None


def _space(buffer: BufferInstance) -> object:
    """The address space of a buffer. On-chip buffers share that of their memory, and each `gm` buffer has its own."""
    return buffer if buffer.memory is Memory.GM else buffer.memory


def _record(entries: list[_Entry], position: int, access: BufferAccess) -> None:
    low = access.buffer.address + access.offset
    high = low + access.footprint.end
    if entries and (low >= (last := entries[-1]).run_high or high <= last.run_low):
        run = last.run_start, min(low, last.run_low), max(high, last.run_high)
    else:
        run = len(entries), low, high
    entries.append(_Entry(position, access, low, high, *run))


def _unordered(entries: Sequence[_Entry], done: int, access: BufferAccess) -> Iterator[_Entry]:
    """The entries after position `done` that share a byte with `access`, the latest first."""
    low = access.buffer.address + access.offset
    high, index = low + access.footprint.end, len(entries) - 1
    while index >= 0 and (entry := entries[index]).position > done:
        if low >= entry.run_high or high <= entry.run_low:
            index = entry.run_start
        elif (
            low < entry.high
            and entry.low < high
            and shared_bytes(entry.access.footprint, entry.low, access.footprint, low)
        ):
            yield entry
        index -= 1


class GmOwners:
    """Which core has written, and which first read, each byte of the `gm` buffers that a launch may write."""

    def __init__(self, written: frozenset[BufferInstance]) -> None:
        self._written = written
        self._marks: dict[tuple[BufferInstance, bool], Array] = {}
        self._earlier: list[CoreTrace] = []

    def claim(self, trace: CoreTrace) -> tuple[Finding | None, bool]:
        """The first race with an earlier core, and whether the core may touch some byte twice itself."""
        own, revisits = trace.core % _MARKS + 1, False
        for position, event in enumerate(trace.events):
            if event.gm_buffer not in self._written or not event.decoded.gm_footprint.size:
                continue
            access = _claimed(event)
            for writes in (True, False) if access.writes else (True,):
                marks = self._marks.get((access.buffer, writes))
                if marks is not None and (seen := access.footprint.read(marks, access.offset)).max():
                    revisits = True
                    foreign = trace.core >= _MARKS or ((seen != 0) & (seen != own)).any()
                    if foreign and (found := self._search(event, access, trace.core)):
                        return Finding(position, found), revisits
            self._mark(access, own)
        self._earlier.append(trace)
        return None, revisits

    def _mark(self, access: BufferAccess, own: int) -> None:
        key = access.buffer, access.writes
        if key not in self._marks:
            self._marks[key] = np.zeros(round_up(access.buffer.size, SCALAR_LINE) + SCALAR_LINE, np.uint8)
        marks = access.footprint.read(self._marks[key], access.offset)
        marks[...] = own if access.writes else np.where(marks, marks, own)

    def _search(self, event: Event, access: BufferAccess, core: int) -> DeviceFault | None:
        for trace in self._earlier:
            for other in trace.events:
                if other.gm_buffer is access.buffer and (access.writes or other.decoded.gm_writes):
                    theirs = _claimed(other)
                    if shared_bytes(theirs.footprint, theirs.offset, access.footprint, access.offset):
                        return _race((other, theirs, trace.core), (event, access, core))
        return None


def _claimed(event: Event) -> BufferAccess:
    """An event's access to `gm`. That of a scalar store is its whole cache line."""
    decoded, buffer, offset, _ = event
    assert buffer is not None
    if decoded.pipe is Pipe.S and decoded.gm_writes:
        return BufferAccess(buffer, offset - offset % SCALAR_LINE, Box(SCALAR_LINE), True)
    return BufferAccess(buffer, offset, decoded.gm_footprint, decoded.gm_writes)


def _race(first: tuple[Event, BufferAccess, int], second: tuple[Event, BufferAccess, int]) -> DeviceFault:
    (earlier, theirs, other_core), (later, ours, core) = first, second
    hazard = "WAR" if not theirs.writes else "WAW" if ours.writes else "RAW"
    source, destination = earlier.decoded.pipe, later.decoded.pipe
    if core != other_core:
        fix = "the cores of a launch are not ordered: give each its own bytes, or use a second launch"
        if any(decoded.pipe is Pipe.S and decoded.gm_writes for decoded in (earlier.decoded, later.decoded)):
            fix += f"; a scalar store writes back its whole {SCALAR_LINE}-byte line"
    elif source is destination:
        fix = f"put tiling.barrier {source} between them"
    else:
        flag = f"{source} -> {destination}"
        fix = (
            f"put tiling.set_flag {flag} after the earlier one, and tiling.wait_flag {flag} before the later"
        )
    return fault(
        FaultKind.RACE,
        later.decoded.op,
        f"{hazard}: {describe(later, core)} {ours}",
        note(earlier.decoded.op, f"{describe(earlier, other_core)} {theirs}, and nothing orders the two"),
        f"note: {fix}",
    )
