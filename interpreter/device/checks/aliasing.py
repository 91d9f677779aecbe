"""Finds a buffer whose data is overwritten through another buffer at the same addresses, and then read."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....dialects.elements import Array
from ....dialects.tiling.footprint import share_a_byte
from ..events import BufferAccess, BufferInstance, describe, locate
from ..execution.tracing import ClockedEvent
from ..faults import FaultKind, Finding, fault, note
from .operands import first_partial_overlap

_OWN, _LOST = 1, 2
"""The states of a byte: written through its own buffer, and then overwritten through another."""


def overlap_on_chip(steps: Sequence[ClockedEvent], is_exact: bool) -> Finding | None:
    """The first read of overwritten data in one block. Unless `is_exact`, a gather touches all of its buffer."""
    overwriters = _overwriters(steps)
    states: dict[BufferInstance, Array] = {buffer: np.zeros(buffer.size, np.uint8) for buffer in overwriters}
    victims = {
        overwriter: [buffer for buffer in overwriters if overwriter in overwriters[buffer]]
        for each in overwriters.values()
        for overwriter in each
    }
    for time, step in enumerate(steps if overwriters or is_exact else ()):
        event, found, core = step.event, step.on_chip(is_exact), step.trace.core
        sized, depends_on_data = event.decoded.sized, step.position in step.trace.exact
        if sized and is_exact and depends_on_data and (problem := first_partial_overlap(found, sized)):
            return Finding(core.index, step.position, locate(problem, event, core))
        for buffer in states.keys() & set(event.decoded.allocated):
            states[buffer][:] = 0
        for access in found:
            buffer, offset, footprint, writes = access
            if writes:
                for victim in victims.get(buffer, ()):
                    _overwrite(states[victim], victim, access)
                if buffer in states and depends_on_data and not is_exact:
                    # A scatter may have written any of these bytes, but is not sure to have restored any.
                    footprint.write(
                        states[buffer], offset, np.maximum(footprint.read(states[buffer], offset), _OWN)
                    )
                elif buffer in states:
                    footprint.write(states[buffer], offset, _OWN)
            elif buffer in states and footprint.read(states[buffer], offset).max() == _LOST:
                return _finding(steps[:time], step, access, is_exact)
    return None


def _overwriters(steps: Sequence[ClockedEvent]) -> dict[BufferInstance, list[BufferInstance]]:
    """For each buffer, those at the same addresses that are written between its first write and last read."""
    times: dict[BufferInstance, list[int]] = {}  # first write, last write, last read
    for time, step in enumerate(steps):
        for access in step.event.decoded.on_chip:
            if access.buffer.is_view:
                continue
            if access.writes:
                times.setdefault(access.buffer, [time, time, -1])[1] = time
            elif access.buffer in times:
                times[access.buffer][2] = time
    overwriters: dict[BufferInstance, list[BufferInstance]] = {}
    ordered = sorted(times, key=lambda buffer: (buffer.space, buffer.address))
    for index, a in enumerate(ordered):
        for b in map(ordered.__getitem__, range(index + 1, len(ordered))):
            if b.space != a.space or b.address >= a.address + a.size:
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
    earlier: Sequence[ClockedEvent], step: ClockedEvent, read: BufferAccess, is_exact: bool
) -> Finding:
    start = read.buffer.address + read.offset
    culprit, write = next(
        (each, access)
        for each in reversed(earlier)
        for access in each.on_chip(is_exact)
        if access.writes and access.buffer is not read.buffer and access.buffer.space == read.buffer.space
        if share_a_byte(access.footprint, access.buffer.address + access.offset, read.footprint, start)
    )
    event, core, overwriter = step.event, step.trace.core, write.buffer
    found = fault(
        FaultKind.OVERLAP,
        event.decoded.op,
        f"{describe(event, core)} {read}, which were overwritten through {overwriter.name}",
        note(culprit.event.decoded.op, f"{describe(culprit.event, culprit.trace.core)} {write}"),
        note(overwriter.op, f"{overwriter.name} lies over {read.buffer.name}; give it another address"),
    )
    return Finding(core.index, step.position, found)
