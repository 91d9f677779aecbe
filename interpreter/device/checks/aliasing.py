"""Finds a buffer whose data is overwritten through another buffer at the same addresses, and then read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ....dialects.elements import Array
from ....dialects.tiling.footprint import shared_bytes
from ..events import BufferAccess, BufferInstance, describe, locate
from ..execution.tracing import CoreTrace
from ..faults import FaultKind, Finding, fault, note
from .operands import first_partial_overlap

_OWN, _LOST = 1, 2
"""The states of a byte: written through its own buffer, and then overwritten through another."""


def overlap_within(trace: CoreTrace, exact: Mapping[int, Sequence[BufferAccess]]) -> Finding | None:
    """The first read of overwritten data on one core. `exact` replaces the accesses of some events."""
    overwriters = _overwriters(trace)
    states: dict[BufferInstance, Array] = {buffer: np.zeros(buffer.size, np.uint8) for buffer in overwriters}
    victims = {
        overwriter: [buffer for buffer in overwriters if overwriter in overwriters[buffer]]
        for each in overwriters.values()
        for overwriter in each
    }
    for position, _ in trace.ordering.retired if overwriters or exact else ():
        event = trace.events[position]
        found = exact.get(position) or event.decoded.on_chip
        sized = event.decoded.sized
        if sized and position in exact and (problem := first_partial_overlap(found, sized)):
            return Finding(position, locate(problem, event, trace.core))
        for buffer in states.keys() & set(event.decoded.allocated):
            states[buffer][:] = 0
        for access in found:
            buffer, offset, footprint, writes = access
            if writes:
                for victim in victims.get(buffer, ()):
                    _overwrite(states[victim], victim, access)
                if buffer in states:
                    footprint.write(states[buffer], offset, _OWN)
            elif buffer in states and footprint.read(states[buffer], offset).max() == _LOST:
                return _finding(trace, position, access, exact)
    return None


def _overwriters(trace: CoreTrace) -> dict[BufferInstance, list[BufferInstance]]:
    """For each buffer, those at the same addresses that are written between its first write and last read."""
    times: dict[BufferInstance, list[int]] = {}  # first write, last write, last read
    for time, (position, _) in enumerate(trace.ordering.retired):
        for access in trace.events[position].decoded.on_chip:
            if access.writes:
                times.setdefault(access.buffer, [time, time, -1])[1] = time
            elif access.buffer in times:
                times[access.buffer][2] = time
    overwriters: dict[BufferInstance, list[BufferInstance]] = {}
    ordered = sorted(times, key=lambda buffer: (buffer.memory, buffer.address))
    for index, a in enumerate(ordered):
        for b in map(ordered.__getitem__, range(index + 1, len(ordered))):
            if b.memory is not a.memory or b.address >= a.address + a.size:
                break
            for victim, overwriter in ((a, b), (b, a)):
                if times[victim][0] < times[overwriter][1] and times[overwriter][0] < times[victim][2]:
                    overwriters.setdefault(victim, []).append(overwriter)
    return overwriters


def _overwrite(state: Array, victim: BufferInstance, access: BufferAccess) -> None:
    start = access.buffer.address + access.offset
    base = min(start, victim.address)
    hit = np.zeros(max(start + access.footprint.end, victim.address + victim.size) - base, np.uint8)
    access.footprint.write(hit, start - base, 1)
    state[(hit[victim.address - base :][: victim.size] == 1) & (state == _OWN)] = _LOST


def _finding(
    trace: CoreTrace, position: int, read: BufferAccess, exact: Mapping[int, Sequence[BufferAccess]]
) -> Finding:
    order = [at for at, _ in trace.ordering.retired]
    start = read.buffer.address + read.offset
    culprit, write = next(
        (trace.events[at], access)
        for at in reversed(order[: order.index(position)])
        for access in exact.get(at) or trace.events[at].decoded.on_chip
        if access.writes and access.buffer is not read.buffer and access.buffer.memory is read.buffer.memory
        if shared_bytes(access.footprint, access.buffer.address + access.offset, read.footprint, start)
    )
    event, core, overwriter = trace.events[position], trace.core, write.buffer
    found = fault(
        FaultKind.OVERLAP,
        event.decoded.op,
        f"{describe(event, core)} {read}, which were overwritten through {overwriter.name}",
        note(culprit.decoded.op, f"{describe(culprit, core)} {write}"),
        note(overwriter.op, f"{overwriter.name} lies over {read.buffer.name}; give it another address"),
    )
    return Finding(position, found)
