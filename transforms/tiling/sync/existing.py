"""Reads the flags and barriers that a kernel has already: what they are sure to order, and which ids they leave.

A flag is one bit, so a wait takes the latest set of its id before it, or a later one. That is all that is relied
on. A wait whose set cannot be told, such as one in another block, counts for nothing.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

from xdsl.dialects import scf
from xdsl.ir import Operation

from ....dialects import tiling
from ....dialects.tiling.cores import enclosing_part, sole_kind
from ....hardware.soc import Soc
from ....hardware.units import CoreKind, Pipe
from .indices import IndexAnalysis, Terms, split

PipePair: TypeAlias = tuple[Pipe, Pipe]
"""A source and a destination. It stands for a barrier if they are equal, or else a set followed by its wait."""

_FIRST_SYSTEM_ID = 6


@dataclass(eq=False)
class LoopCarriedFlag:
    """A flag that is set after the op at `set_after`, and waited for `distance` iterations later."""

    source: Pipe
    destination: Pipe
    distance: int
    set_after: int


Existing: TypeAlias = PipePair | LoopCarriedFlag | None
"""A barrier on one pipe, a wait, or a barrier on all pipes."""

_EventId: TypeAlias = tuple[Terms, int]


class CoreFlags:
    """The flags of one kind of core in one kernel. `kind` is None unless the launch has two kinds."""

    def __init__(
        self, launch: tiling.LaunchOp, kind: CoreKind | None, soc: Soc, indices: IndexAnalysis
    ) -> None:
        self.kind, self.soc, self.indices = kind, soc, indices
        self._core = kind or sole_kind(launch)
        self._taken: defaultdict[PipePair, set[int]] = defaultdict(set)
        self._free: dict[PipePair, range] = {}
        for op in launch.walk():
            if isinstance(op, tiling.FlagOp) and (
                not kind or (part := enclosing_part(op)) is None or part.KIND is kind
            ):
                low, high = indices.range(*self._event_id(op))
                self._taken[_pipes(op)].update(range(max(low, 0), min(high + 1, soc.event_ids)))

    def has_any(self, first: Pipe, second: Pipe) -> bool:
        """Whether the kernel has a flag between these pipes, either way."""
        return bool(self._taken[first, second] or self._taken[second, first])

    def free_ids(self, edge: PipePair) -> range:
        """The longest run of ids that the kernel leaves. It is empty if the chip has no such flag."""
        if edge not in self._free:
            count = min(self.soc.event_ids, _FIRST_SYSTEM_ID) if self.soc.has_flag(*edge, self._core) else 0
            runs = (
                list(ids) for taken, ids in groupby(range(count), self._taken[edge].__contains__) if not taken
            )
            longest = max(runs, key=len, default=None)
            self._free[edge] = range(longest[0], longest[-1] + 1) if longest else range(0)
        return self._free[edge]

    def existing(self, ops: Sequence[Operation], loop: scf.ForOp | None) -> dict[int, Existing]:
        """The barriers and waits among the ops of one block, by position."""
        found: dict[int, Existing] = {}
        latest: defaultdict[PipePair, dict[_EventId, int]] = defaultdict(dict)
        unmatched: list[tuple[int, tiling.WaitFlagOp]] = []
        for position, op in enumerate(ops):
            if isinstance(op, tiling.BarrierOp) and not (op.pipe and op.pipe.data is Pipe.S):
                found[position] = op.pipe and (op.pipe.data, op.pipe.data)
            elif isinstance(op, tiling.SyncAllOp) and not (op.vector_only and self._core is CoreKind.CUBE):
                found[position] = None
            elif isinstance(op, tiling.SetFlagOp):
                latest[_pipes(op)][self._event_id(op)] = position
            elif isinstance(op, tiling.WaitFlagOp) and not self.soc.counts_flags:
                if (set_at := latest[_pipes(op)].get(self._event_id(op))) is None:
                    unmatched.append((position, op))
                else:
                    found[position] = LoopCarriedFlag(*_pipes(op), 0, set_at)
        for position, op in unmatched:
            sets = [
                (distance, -set_at)
                for event_id, set_at in latest[_pipes(op)].items()
                if loop and (distance := self._distance(event_id, self._event_id(op), loop))
            ]
            if sets:
                found[position] = LoopCarriedFlag(*_pipes(op), min(sets)[0], -min(sets)[1])
        return found

    def _event_id(self, op: tiling.FlagOp) -> _EventId:
        return split(self.indices.expanded(op.event_id))

    def _distance(self, sets: _EventId, waits: _EventId, loop: scf.ForOp) -> int | None:
        """The fewest iterations after which the wait has the id that the set had."""
        if sets == waits and self.indices.advance(sets[0], loop) == 0:
            return 1
        if sets[1] != waits[1] or len(sets[0]) != 1 or len(waits[0]) != 1:
            return None
        ((theirs, their_factor),), ((ours, factor),) = sets[0], waits[0]
        earlier, later = self.indices.cycle(theirs), self.indices.cycle(ours)
        if not (earlier and later) or (their_factor, earlier.terms, earlier.period) != (
            factor,
            later.terms,
            later.period,
        ):
            return None
        step, lag = self.indices.advance(later.terms, loop), earlier.constant - later.constant
        distances = range(1, min(later.period, self.soc.event_ids) + 1)
        return (
            None
            if step is None
            else next((d for d in distances if (lag - d * step) % later.period == 0), None)
        )


def _pipes(op: tiling.FlagOp) -> PipePair:
    return op.source.data, op.destination.data
