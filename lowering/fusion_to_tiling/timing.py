"""A closed form of the timing model, which is all that choosing cores and tiles needs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...hardware.costs import nanoseconds
from ...hardware.soc import Soc
from ...hardware.units import Pipe
from .steps import Step


def busy_ns(soc: Soc, steps: Iterable[Step]) -> float:
    issue = nanoseconds(soc, soc.timing.issue_cycles)
    return sum(step.executions * (step.cost.busy_ns + issue) for step in steps)


class Work(NamedTuple):
    """In nanoseconds: what some steps take on each pipe of a core alone, and of the memory that all cores share."""

    load: float = 0.0
    compute: float = 0.0
    store: float = 0.0
    read: float = 0.0
    write: float = 0.0

    @staticmethod
    def of(soc: Soc, steps: Sequence[Step]) -> Work:
        load, store = (busy_ns(soc, (s for s in steps if s.pipe is pipe)) for pipe in (Pipe.MTE2, Pipe.MTE3))
        read = sum(step.executions * step.cost.read_bytes for step in steps) / soc.timing.memory_read_gbps
        write = sum(step.executions * step.cost.write_bytes for step in steps) / soc.timing.l2_gbps
        compute = busy_ns(soc, (step for step in steps if step.pipe not in (Pipe.MTE2, Pipe.MTE3)))
        return Work(load, compute, store, read, write)

    @staticmethod
    def total(works: Iterable[Work]) -> Work:
        return Work(*map(sum, zip(*works, strict=True)))

    @property
    def memory(self) -> float:
        return self.read + self.write

    def scaled(self, factor: float) -> Work:
        return Work(*(each * factor for each in self))

    def repeated(self, soc: Soc, tiles: float, sharers: float, copies: int = 2) -> float:
        """The time of a core that does this once for each tile, while `sharers` cores use the memory alike."""
        load, store = max(self.load, self.read * sharers), max(self.store, self.write * sharers)
        latency = soc.timing.transfer_latency_ns
        # With no vector work between them, one buffer is held from the start of its load to the end of its store.
        held = max(load, store) + latency + self.compute if self.compute else load + store + 2 * latency
        period = max(load, self.compute, store, self.memory * sharers, held / copies)
        return load + self.compute + store + latency * (bool(load) + bool(store)) + (tiles - 1) * period
