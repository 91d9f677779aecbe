"""Orders the work that fills buffers in `gm` into launches."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from xdsl.dialects.builtin import LocationAttr

from ..policy import Policy
from .affine import Access, Nest
from .expressions import Group, Interner
from .nodes import Node, Source
from .pullback import Pullback, Unfusable
from .storage import Storage
from .tasks import Task


@dataclass
class Batch:
    """Work that waits for the same earlier batches, and runs as one: groups, or else other tasks."""

    level: int
    groups: list[Group] = field(default_factory=list[Group])
    tasks: list[Task] = field(default_factory=list[Task])


class Schedule:
    """Work shares a batch if it has the same `kernel` and does not depend on the rest."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._interner = Interner()
        self._batches: dict[Hashable, Batch] = {}
        self._interleaved = False

    def batches(self) -> list[Batch]:
        """In program order, which frees workspace soonest, unless a batch took more work after a later one began."""
        batches = list(self._batches.values())
        return sorted(batches, key=lambda batch: batch.level) if self._interleaved else batches

    def copy(self, node: Node, name: str, kernel: Hashable, location: LocationAttr) -> Source:
        """The node in a new workspace."""
        storage, dense = Storage(node.count * node.size, name), Access(0, (1,))
        self.write(node, Nest((node.count,), dense, dense), storage, kernel, location)
        return Source(node.count, node.size, storage)

    def write(
        self, node: Node, nest: Nest, storage: Storage, kernel: Hashable, location: LocationAttr
    ) -> None:
        """Puts the node's elements where `nest` says, after any earlier write to `storage`."""
        if not node.count:
            return
        while True:
            try:
                groups = Pullback(node, self.policy, self._interner, location).groups(nest, storage)
                break
            except Unfusable as problem:
                problem.node.stored = self.copy(problem.node, "between", kernel, location)
        reads = (read.storage for group in groups for read, _ in group.reads())
        self._batch(("groups", kernel), reads, [storage]).groups += groups

    def add(self, task: Task, kernel: Hashable, reads: Iterable[Storage], writes: Sequence[Storage]) -> None:
        self._batch(("tasks", kernel), reads, writes).tasks.append(task)

    def _batch(self, kernel: Hashable, reads: Iterable[Storage], writes: Sequence[Storage]) -> Batch:
        level = 1 + max((storage.level for storage in (*reads, *writes)), default=0)
        for storage in writes:
            storage.level = level
        batch = self._batches.setdefault((level, kernel), Batch(level))
        self._interleaved |= batch is not next(reversed(self._batches.values()))
        return batch
