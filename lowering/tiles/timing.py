"""A closed form of the timing model, which is all that choosing cores and tiles needs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...hardware.soc import Soc
from ...hardware.units import Pipe
from .arrange import busy_ns
from .steps import Step


class Work(NamedTuple):
    """In nanoseconds: what some steps take on each pipe of a core alone, and on the memory that all cores share."""

    load: float
    compute: float
    store: float
    memory: float

    @staticmethod
    def of(soc: Soc, steps: Sequence[Step]) -> Work:
        load, store = (busy_ns(soc, (s for s in steps if s.pipe is pipe)) for pipe in (Pipe.MTE2, Pipe.MTE3))
        read = sum(step.executions * step.cost.read_bytes for step in steps)
        written = sum(step.executions * step.cost.write_bytes for step in steps)
        memory = read / soc.timing.memory_read_gbps + written / soc.timing.l2_gbps
        return Work(load, busy_ns(soc, steps) - load - store, store, memory)

    def scaled(self, factor: float) -> Work:
        return Work(*(each * factor for each in self))

    def plus(self, other: Work) -> Work:
        return Work(*(a + b for a, b in zip(self, other, strict=True)))

    def on(self, cores: int, tiles: float) -> float:
        """The time of a core that has this work in `tiles` double-buffered tiles, while `cores` share the memory."""
        slowdown = max(1.0, self.memory * cores / max(self.load + self.store, 1.0))
        stages = (self.load * slowdown, self.compute, self.store * slowdown)
        longest = max(*stages, self.memory * cores)
        return longest + (sum(stages) - longest) / max(tiles, 1.0)
