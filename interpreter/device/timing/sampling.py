"""Lists a core's events without data, keeping only a few iterations of each long loop."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np
from xdsl.dialects import scf
from xdsl.ir import Operation

from ....dialects import tiling
from ....dialects.tiling.host import enclosing
from ..events import Core, EventKind
from ..execution.tracing import CoreTrace, InstructionBudget, trip_count
from ..execution.translation import IterationWork, TranslatedKernel

_PAIR = 2
"""Iterations are kept and skipped in pairs, so that double buffers and their flags still alternate."""

_MAX_CLASSIFIED = 1 << 24
_CLASSIFIED_AN_OP = 64
"""The iterations of a loop, over all cores, that may be classified for each op of the budget."""
_DEPTH_FACTOR = 8
_LONG_DEPTH = 64
_RING_PAIRS = 12
"""Skipping a multiple of this many pairs keeps the turn of every usual ring of buffers."""
_GOLDEN = (5**0.5 - 1) / 2
"""Its multiples spread evenly over a range, and fall in step with no period."""


class SampleSize(NamedTuple):
    pairs: int
    """The pairs of iterations that are kept of a loop's commonest kind. Rarer kinds get fewer."""
    longest: int
    """Loops of up to this many iterations are kept whole."""
    spread: int = 0
    """If not 0, an outermost loop keeps this many times the pairs, from all over it.

    Its first iterations are often the only ones with aligned addresses.
    """


class SampledTrace(CoreTrace):
    """A trace that groups a loop's iterations by their amount of work, and keeps some pairs of each group.

    Each event has a weight, the number of events that it stands for, so weighted totals are exact. An inner
    loop that only feeds one pipe is *folded*: its events also take as long as all that they stand for. So a sampled
    tile keeps the balance between its pipes, and only the number of tiles has to be extrapolated.
    """

    def __init__(
        self, kernel: TranslatedKernel, core: Core, budget: InstructionBudget, size: SampleSize
    ) -> None:
        super().__init__(kernel, core, budget, check_flags=False)
        self._size = size
        self.is_shortened = False
        self._weights: list[int] = []
        self._folds: dict[int, int] = {}
        self._loop_limits: dict[scf.ForOp, tuple[int, int]] = {}

    @property
    def weights(self) -> list[int]:
        self._weights += [1] * (len(self.events) - len(self._weights))
        return self._weights

    @property
    def folds(self) -> list[int]:
        """The part of each event's weight that is from folded loops."""
        return [self._folds.get(position, 1) for position in range(len(self.events))]

    def loop(
        self, op: scf.ForOp, start: int, stop: int, step: int, work: IterationWork | None
    ) -> Iterable[int]:
        trips = trip_count(start, stop, step)
        pairs, longest = self._limits(op)
        if work is None or trips <= longest:
            return super().loop(op, start, stop, step, work)
        is_inner = bool(enclosing(op, scf.ForOp))
        pick = _first
        if self._size.spread and not is_inner:
            pairs, pick = pairs * self._size.spread, _spread
        try:
            kept = self._choose(start, step, trips, work, pairs, pick)
        except ArithmeticError:  # such as a division by 0, which the loop itself reports with its place
            kept = None
        if kept is None:
            return super().loop(op, start, stop, step, work)
        self.is_shortened = True
        self.budget.spend(len(kept) * self.kernel.loop_sizes[op], op)
        return self._weighted(kept, may_fold=is_inner)

    def _limits(self, op: scf.ForOp) -> tuple[int, int]:
        """`pairs` and `longest` for this loop.

        A sample that is timed must keep the balance between a tile's products and the rest of its work. So it keeps
        more of the loops along k, and in return fewer tiles.
        """
        pairs, longest, _ = self._size
        if pairs == 1 or longest > _LONG_DEPTH:
            return pairs, longest
        if op not in self._loop_limits:
            self._loop_limits[op] = pairs, longest
            if enclosing(op, scf.ForOp) and _multiplies(op):
                self._loop_limits[op] = pairs * _DEPTH_FACTOR, _LONG_DEPTH
            elif any(isinstance(each, scf.ForOp) and _multiplies(each) for each in op.body.walk()):
                self._loop_limits[op] = pairs // 2, pairs
        return self._loop_limits[op]

    def _choose(
        self,
        start: int,
        step: int,
        trips: int,
        work: IterationWork,
        pairs: int,
        pick: Callable[[int, int], list[int]],
    ) -> list[tuple[int, int]] | None:
        """The indices to keep, each with its weight."""
        total = trips // _PAIR
        with np.errstate(all="ignore"):
            is_uniform = not work(np.array([start]))
        if is_uniform:
            classes = [(pick(pairs, total), total)]
        elif trips > min(_MAX_CLASSIFIED, _CLASSIFIED_AN_OP * self.budget.total // self.kernel.cores):
            return None
        else:
            indices = start + step * np.arange(total * _PAIR)
            with np.errstate(all="ignore"):
                keys = np.stack(np.broadcast_arrays(indices, *work(indices))[1:], axis=1).reshape(total, -1)
            order = np.lexsort(keys.T)
            breaks = np.flatnonzero((keys[order[1:]] != keys[order[:-1]]).any(axis=1)) + 1
            groups = np.split(order, breaks)
            # Short tiles are slow for their work, so rare ones must not set the slope between two samples.
            most = max(map(len, groups))
            classes = [
                (each[pick(max(round(pairs * len(each) / most), 1), len(each))].tolist(), len(each))
                for each in groups
            ]
        # Spread a group's weight evenly over the pairs kept, as their addresses may differ in alignment.
        weights = {
            pair: (count + rank) // len(members)
            for members, count in classes
            for rank, pair in enumerate(members)
        }
        kept = [
            (pair * _PAIR + half, weight) for pair, weight in sorted(weights.items()) for half in range(_PAIR)
        ]
        kept += [(trip, 1) for trip in range(total * _PAIR, trips)]
        return [(start + trip * step, weight) for trip, weight in kept]

    def _weighted(self, kept: list[tuple[int, int]], may_fold: bool) -> Iterator[int]:
        for index, weight in kept:
            first = len(self.events)
            yield index
            if weight > 1:
                self.weights[first:] = [each * weight for each in self.weights[first:]]
                if may_fold and self._feeds_one_pipe(first):
                    for position in range(first, len(self.events)):
                        self._folds[position] = self._folds.get(position, 1) * weight

    def _feeds_one_pipe(self, first: int) -> bool:
        """Whether the events from this one on are all work for the same pipe, and wait for nothing."""
        decoded = [event.decoded for event in self.events[first:]]
        is_work = all(each.kind is EventKind.WORK and not each.unit_flag for each in decoded)
        return is_work and len({each.pipe for each in decoded}) == 1


def _first(count: int, total: int) -> list[int]:
    return list(range(min(count, total)))


def _spread(count: int, total: int) -> list[int]:
    """Up to `count` numbers under `total`, starting with 0."""
    rings = max(total - count, 0) // _RING_PAIRS
    skips = sorted(round(rank * _GOLDEN % 1 * rings) for rank in _first(count, total))
    return [rank + skip * _RING_PAIRS for rank, skip in enumerate(skips)]


def weights_of(trace: CoreTrace) -> Iterable[int]:
    """How many executions each event stands for."""
    return trace.weights if isinstance(trace, SampledTrace) else repeat(1)


def folds_of(trace: CoreTrace) -> list[int]:
    """How many executions each event takes the time of."""
    return trace.folds if isinstance(trace, SampledTrace) else [1] * len(trace.events)


def _multiplies(op: Operation) -> bool:
    return any(isinstance(each, tiling.MmadOp) for each in op.walk())
