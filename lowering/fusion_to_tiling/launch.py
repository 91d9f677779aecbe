"""Searches for the cores and the tiles that make one launch fastest."""

from __future__ import annotations

from collections.abc import Sequence

from ...hardware.costs import launch_ns
from ...hardware.units import ceil_div
from ..ascend_to_fusion.expressions import Group
from ..ascend_to_fusion.grouping import families
from ..policy import Policy
from .dealing import Launch
from .tiler import Tiler
from .timing import Work

_ROUNDS = (2, 3, 4, 6, 8)
"""The numbers of tiles that a core's share may be cut into just to overlap them."""
_SHORT_LAUNCH = 1.3
"""A launch on one core that takes under this many times the cost of starting it is not tuned."""
_CORE_STEP = 1.25
_LEAST_GAIN = 0.01
"""The share of a launch's time that more cores or more tiles have to save."""


def plan_launch(groups: Sequence[Group], policy: Policy, cores: int | None) -> Launch:
    """`cores` fixes the cores, as far as there are tiles for them."""
    soc = policy.soc
    tilers = [Tiler(family, policy) for family in families(groups, policy)]
    most = min(sum(tiler.most_tiles for tiler in tilers), cores or soc.vector_cores)

    def planned(count: int, rounds: int) -> Launch:
        times = [tiler.core_time(count) for tiler in tilers]
        programs = [
            program
            for tiler, time in zip(tilers, times, strict=True)
            for program in tiler.programs(count * time / sum(times), rounds, at_least=cores is not None)
        ]
        tiles = sum(program.tiles for program in programs)
        count = 1 if any(program.needs_one_core for program in programs) else min(count, tiles)
        even = count if cores else ceil_div(tiles, ceil_div(tiles, count))
        launches = (Launch(soc, each, programs) for each in sorted({even, count}))
        return min(launches, key=lambda launch: launch.time_ns)

    total, instances = Work.total(tiler.work for tiler in tilers), sum(t.family.instances for t in tilers)

    def rough(count: int) -> float:
        tiles = max(instances / count, 2)
        return launch_ns(soc, count) + total.scaled(1 / count / tiles).repeated(soc, tiles, count)

    count = most if cores else min(range(1, most + 1), key=rough)
    best, rounds = planned(count, 1), 1
    if count == 1 and best.time_ns < _SHORT_LAUNCH * launch_ns(soc, 1):
        return best
    losses = 0
    for more in _ROUNDS:
        if _is_better(candidate := planned(count, more), best):
            best, rounds, losses = candidate, more, 0
        elif (losses := losses + (candidate.programs != best.programs)) == 2:
            break
    for step in () if cores else (_CORE_STEP, 1 / _CORE_STEP):
        while (other := min(max(round(count * step), 1), most)) != count:
            if not _is_better(candidate := planned(other, rounds), best):
                break
            best, count = candidate, other
    return best


def _is_better(candidate: Launch, best: Launch) -> bool:
    return candidate.time_ns < (1 - _LEAST_GAIN) * best.time_ns
