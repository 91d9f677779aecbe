"""`act-try-schedules`: times the neighbours of each group's schedule on the modelled chip, and keeps the fastest.

`fusion-select-schedule` prices its candidates with a formula. This pass runs the whole timing model on each, which
is slower and sometimes finds a better one.
"""

import math
from dataclasses import dataclass, replace

from xdsl.passes import ModulePass
from xdsl_ascend import api
from xdsl_ascend.dialects import fusion


def neighbours(group):
    """The group's schedule, then others with one field changed."""
    schedule = group.schedule
    yield schedule
    for buffers in (1, 2, 3):
        yield replace(schedule, buffers=buffers)
    for axis, extent in enumerate(schedule.tile or ()):
        for other in (-(-extent // 2), min(2 * extent, group.extents[axis])):
            yield replace(schedule, tile=(*schedule.tile[:axis], other, *schedule.tile[axis + 1 :]))


def time_with(module, group, schedule):
    group.schedule = schedule
    try:
        return api.compile(module).estimate().time_us
    except api.CompileError:  # the schedule was refused
        return math.inf


@dataclass(frozen=True)
class TrySchedulesPass(ModulePass):
    """Run it after `fusion-select-schedule`."""

    name = "act-try-schedules"

    def apply(self, ctx, op):
        for group in [each for each in op.walk() if isinstance(each, fusion.GroupOp)]:
            times = {
                schedule: time_with(op, group, schedule) for schedule in dict.fromkeys(neighbours(group))
            }
            group.schedule = min(times, key=times.get)
