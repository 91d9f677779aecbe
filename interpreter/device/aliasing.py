"""Finds a buffer whose data is overwritten through another buffer, and then read."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...dialects.elements import Array
from ...dialects.tiling.footprint import shared_bytes
from .buffers import Buffer
from .faults import FaultKind, Finding, fault, note
from .steps import Access, describe, first_partial_overlap, refused
from .trace import Trace

_OWN, _LOST = 1, 2


def overlap_within(trace: Trace, exact: Mapping[int, Sequence[Access]]) -> Finding | None:
    """The first such read on one core. `exact` replaces the accesses of some events."""
    rivals = _rivals(trace)
    states: dict[Buffer, Array] = {buffer: np.zeros(buffer.size, np.uint8) for buffer in rivals}
    victims = {
        rival: [buffer for buffer in rivals if rival in rivals[buffer]]
        for each in rivals.values()
        for rival in each
    }
    for position, _ in trace.ordering.retired if rivals or exact else ():
        event = trace.events[position]
        found = exact.get(position) or event[0].on_chip
        if position in exact and (refusal := first_partial_overlap(found)):
            return Finding(position, refused(refusal, event, trace.core))
        for buffer in states.keys() & set(event[0].fresh):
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


def _rivals(trace: Trace) -> dict[Buffer, list[Buffer]]:
    """For each buffer, those at the same addresses that are written between its first write and last read."""
    times: dict[Buffer, list[int]] = {}  # first write, last write, last read
    for time, (position, _) in enumerate(trace.ordering.retired):
        for access in trace.events[position][0].on_chip:
            if access.writes:
                times.setdefault(access.buffer, [time, time, -1])[1] = time
            elif access.buffer in times:
                times[access.buffer][2] = time
    rivals: dict[Buffer, list[Buffer]] = {}
    ordered = sorted(times, key=lambda buffer: (buffer.memory, buffer.address))
    for index, a in enumerate(ordered):
        for b in map(ordered.__getitem__, range(index + 1, len(ordered))):
            if b.memory is not a.memory or b.address >= a.address + a.size:
                break
            for victim, rival in ((a, b), (b, a)):
                if times[victim][0] < times[rival][1] and times[rival][0] < times[victim][2]:
                    rivals.setdefault(victim, []).append(rival)
    return rivals


def _overwrite(state: Array, victim: Buffer, access: Access) -> None:
    start = access.buffer.address + access.offset
    base = min(start, victim.address)
    hit = np.zeros(max(start + access.footprint.end, victim.address + victim.size) - base, np.uint8)
    access.footprint.write(hit, start - base, 1)
    state[(hit[victim.address - base :][: victim.size] == 1) & (state == _OWN)] = _LOST


def _finding(trace: Trace, position: int, read: Access, exact: Mapping[int, Sequence[Access]]) -> Finding:
    order = [at for at, _ in trace.ordering.retired]
    start = read.buffer.address + read.offset
    culprit, write = next(
        (trace.events[at], access)
        for at in reversed(order[: order.index(position)])
        for access in exact.get(at) or trace.events[at][0].on_chip
        if access.writes and access.buffer is not read.buffer and access.buffer.memory is read.buffer.memory
        if shared_bytes(access.footprint, access.buffer.address + access.offset, read.footprint, start)
    )
    event, core, rival = trace.events[position], trace.core, write.buffer
    found = fault(
        FaultKind.OVERLAP,
        event[0].op,
        f"{describe(event, core)} {read}, which were overwritten through {rival.name}",
        note(culprit[0].op, f"{describe(culprit, core)} {write}"),
        note(rival.op, f"{rival.name} lies over {read.buffer.name}; give it another address"),
    )
    return Finding(position, found)
