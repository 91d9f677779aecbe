"""The bytes that an op of a kernel may touch, as ranges that hold for every core and iteration."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ....dialects import tiling
from ....dialects.tiling.buffers import origins
from ....hardware.soc import Soc
from ....hardware.units import Pipe
from .indices import UNBOUNDED, Indices, Terms, split


class Access(NamedTuple):
    """Bytes `base + low` up to `base + high` of one buffer."""

    buffer: SSAValue
    slot: tuple[Terms, int] | None
    """Which copy of the buffer, if that is known."""
    base: Terms
    low: int
    high: int
    pipe: Pipe
    writes: bool
    disjoint: bool


class Accesses:
    def __init__(self, launch: tiling.LaunchOp, soc: Soc) -> None:
        self.soc, self.indices = soc, Indices(launch)
        written = {op.buffers[-1] for op in launch.walk() if isinstance(op, tiling.Instruction) and op.WRITES}
        self._written = {origin for buffer in written for origin in origins(buffer)}

    def of(self, op: tiling.Instruction) -> Iterator[Access]:
        """Leaves out the buffers in `gm` that the kernel only reads."""
        pipe, disjoint = op.pipe(self.soc), op.disjoint is not None
        places = zip(op.buffers, self.indices.field(op, 0), self._reaches(op), strict=True)
        for position, (buffer, offset, reach) in enumerate(places):
            (base, low), writes, slot = split(offset), op.writes(position), None
            if isinstance(buffer.owner, tiling.SlotOp):
                slot = split(self.indices.field(buffer.owner, 0)[0])
            for origin in origins(buffer) if reach else ():
                if origin in self._written or isinstance(origin.owner, tiling.AllocOp):
                    yield Access(origin, slot, base, low, low + reach, pipe, writes, disjoint and writes)

    def seen_from_outside(self, found: Iterable[Access], op: Operation) -> Iterator[Access]:
        """The accesses within a loop or a branch, in terms of the values that are defined before it."""
        for access in found:
            if access.slot and any(op.is_ancestor(value.owner) for value, _ in access.slot[0]):
                access = access._replace(slot=None)
            inner = frozenset(term for term in access.base if op.is_ancestor(term[0].owner))
            yield self.widened(access, inner)

    def widened(self, access: Access, terms: Terms) -> Access:
        """The access over all values of these terms of its base."""
        if not terms:
            return access
        low, high = self.indices.range(terms)
        return access._replace(base=access.base - terms, low=access.low + low, high=access.high + high)

    def _reaches(self, op: tiling.Instruction) -> list[int]:
        """How far past its offset it may go in each buffer. No footprint shrinks as a number grows."""
        values = {
            clause.keyword: tuple(
                max(self.indices.range(*split(index))[1], 0) for index in self.indices.field(op, number)
            )
            for number, clause in enumerate(op.CLAUSES, 1)
        }
        if any(most is not None and value > most for _, value, most, _ in op.limits(self.soc, values)):
            return [UNBOUNDED] * len(op.buffers)
        return [UNBOUNDED if each is None else each.end for each in op.footprints(values)]
