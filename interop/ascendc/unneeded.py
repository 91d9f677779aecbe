"""Finds the barriers and flags in a kernel's source that a run did not need.

Each line's barrier, or each group of lines whose sets and waits pair up, is taken out of the recorded events, and
the race check is run again. What passes stays out while the rest is tried, so all that is listed can go together.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from ...dialects.locations import place
from ...interpreter.device.checks.cross_core import TeamOrder
from ...interpreter.device.checks.ordering import HappensBefore
from ...interpreter.device.checks.races import race_in_gm, race_on_chip
from ...interpreter.device.events import DecodedOp, EventKind, FlagId
from ...interpreter.device.execution.interleaving import Interleaving
from ...interpreter.device.execution.tracing import CoreTrace
from ...interpreter.device.faults import DeviceFault, name_of
from .host import Launched

_WRITTEN = ("PipeBarrier", "SetFlag", "WaitFlag")
"""The calls that an author can take out. Queues and library calls keep their own flags."""


class _Statement(NamedTuple):
    place: str
    call: str


def unneeded_synchronisation(launches: Sequence[Launched]) -> Iterator[str]:
    statements = {
        decoded: _statement(decoded)
        for launch in launches
        for trace in launch.traces
        for decoded in {event.decoded: None for event in trace.events}
        if name_of(decoded.op) in _WRITTEN
    }
    users = [
        {statements.get(event.decoded) for trace in each.traces for event in trace.events}
        for each in launches
    ]
    removed = set[_Statement]()
    for group in _candidates(launches, statements):
        without = removed.union(group)
        idle = {each: _idle(each) for each, statement in statements.items() if statement in without}
        affected = (launch for launch, used in zip(launches, users, strict=True) if used.intersection(group))
        if all(_is_clean(team, idle) for each in affected for team in _distinct_teams(each)):
            removed = without
            first, *others = group
            rest = ", ".join(f"{each.call} at {each.place}" for each in others)
            yield f"{first.place}: note: {first.call} is not needed" + (f", nor is {rest}" if rest else "")


def _statement(decoded: DecodedOp) -> _Statement:
    if decoded.flag:
        argument = f"HardEvent::{decoded.flag.source.name}_{decoded.flag.destination.name}"
    else:
        argument = "PIPE_ALL" if decoded.kind is EventKind.BARRIER_ALL else f"PIPE_{decoded.pipe.name}"
    return _Statement(place(decoded.op), f"{name_of(decoded.op)}<{argument}>")


def _idle(decoded: DecodedOp) -> DecodedOp:
    return replace(decoded, kind=EventKind.PRINT, flag=None)


def _distinct_teams(launch: Launched) -> Iterator[Sequence[CoreTrace]]:
    """Teams that issue the same ops, at the same distances in `gm`, have the same races."""
    seen = set[object]()
    for cores in launch.kernel.teams:
        team, starts = launch.traces[cores[0].index : cores[-1].index + 1], dict[object, int]()
        key = tuple(
            (decoded, buffer, offset - starts.setdefault(buffer, offset))
            for trace in team
            for decoded, buffer, offset, _ in trace.events
        )
        if key not in seen:
            seen.add(key)
            yield team


def _is_clean(team: Sequence[CoreTrace], idle: dict[DecodedOp, DecodedOp]) -> bool:
    """Whether a team has no fault of order once some ops do nothing. A gather counts as reading all of its buffer."""
    try:
        traces = [_replayed(trace, idle) for trace in team]
    except DeviceFault:
        return False
    interleaving = Interleaving(traces)
    interleaving.run()
    if interleaving.unfinished():
        return False
    order = TeamOrder(traces, interleaving.flag_steps)
    written = {
        buffer for trace in team for decoded, buffer, *_ in trace.events if buffer and decoded.gm_writes
    }
    blocks = {trace.core.block for trace in team}
    return not (
        order.finding
        or any(race_on_chip(interleaving.steps(block), order, is_exact=False) for block in blocks)
        or race_in_gm(interleaving.steps(), order, written)
    )


def _replayed(original: CoreTrace, idle: dict[DecodedOp, DecodedOp]) -> CoreTrace:
    trace = copy(original)
    trace.events = [
        each._replace(decoded=idle[each.decoded]) if each.decoded in idle else each
        for each in original.events
    ]
    trace.ordering = HappensBefore(trace.events, trace.core, trace.kernel.soc.counts_flags)
    for position in range(len(trace.events)):
        trace.ordering.issue(position, check_flags=True)
    trace.ordering.require_progress()
    trace.ordering.require_clear_flags()
    return trace


def _candidates(
    launches: Sequence[Launched], statements: dict[DecodedOp, _Statement]
) -> list[list[_Statement]]:
    """The groups to try, with barriers on all pipes first, as they cost the most."""
    groups = {each: [each] for each in statements.values()}
    kept = set[_Statement]()
    for trace in (trace for launch in launches for trace in launch.traces):
        # The vendor asks for a last barrier, so that no work of this kernel overlaps the next.
        last = [event.decoded for event in trace.events if event.decoded.kind is not EventKind.PRINT][-1:]
        kept |= {
            statements[each] for each in last if each.kind is EventKind.BARRIER_ALL and each in statements
        }
        for pair in _pairs(trace):
            a, b = map(statements.get, pair)
            if a is None or b is None:
                kept.update(filter(None, (a, b)))
            elif groups[a] is not groups[b]:
                groups |= dict.fromkeys(joined := groups[a] + groups[b], joined)
    distinct = [group for each, group in groups.items() if group[0] == each and kept.isdisjoint(group)]
    return sorted(distinct, key=lambda group: "PIPE_ALL" not in group[0].call)


def _pairs(trace: CoreTrace) -> set[tuple[DecodedOp, DecodedOp]]:
    """Each set with the wait that takes it."""
    sets, waits = defaultdict[FlagId, deque[DecodedOp]](deque), defaultdict[FlagId, deque[DecodedOp]](deque)
    for decoded, *_ in trace.events:
        if decoded.flag:
            (sets if decoded.kind is EventKind.SET else waits)[decoded.flag].append(decoded)
    return {pair for flag in sets for pair in zip(sets[flag], waits[flag], strict=False)}
