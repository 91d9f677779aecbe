"""The semantics of the vector instructions that reorder elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ....dialects import tiling
from ....dialects.elements import Array
from ....dialects.tiling.footprint import Scattered
from ....dialects.tiling.shuffles import OFFSET_BYTES, IndexedOp
from ....hardware.soc import Soc
from ..events import BufferAccess, MemoryPlace
from ..faults import FaultKind, PendingFault
from .base import Action, MarkAction, MarkTracker, Semantics, implements


@implements(tiling.TransposeOp)
class TransposeSemantics(Semantics[tiling.TransposeOp]):
    ONLY_MOVES: ClassVar = True

    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        rows, columns = (view.view(f"u{self.op.element.size}") for view in self.views(places))
        turned = rows.swapaxes(1, 2)
        return lambda gm, offset: np.copyto(columns, turned)


@implements(tiling.GatherOp, tiling.ScatterOp)
class IndexedSemantics(Semantics[IndexedOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        return self._permute(self._offsets(places), places)

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        """Moves the marks by the offsets in the data, and tells the race check which bytes those are."""
        op, size, found = self.op, self.op.element.size, list(self.decoded.on_chip)
        offsets = self._offsets(tracker.data_places(self.decoded))
        permute = self._permute(offsets, places)
        known: Array | None = None

        def spread(gm: Array, offset: int) -> Sequence[BufferAccess]:
            nonlocal known
            tracker.require_defined(found[1], "addresses")
            if (positions := offsets.positions()) is not known:
                known = positions
                found[op.INDEXED] = found[op.INDEXED]._replace(footprint=Scattered(size, positions * size))
            permute(gm, offset)
            return tuple(found)

        return spread

    def _offsets(self, places: Sequence[MemoryPlace]) -> OffsetTable:
        return OffsetTable(self.op, self.soc, self.values["count"][0], places)

    def _permute(self, offsets: OffsetTable, places: Sequence[MemoryPlace]) -> Action:
        size, count = self.op.element.size, offsets.count
        reads, writes = (
            data[at : at + (len(data) - at) // size * size].view(f"u{size}")
            for data, at in (places[0], places[2])
        )

        def gather(gm: Array, offset: int) -> None:
            # The offsets are in range, so nothing wraps. This mode is NumPy's fastest.
            reads.take(offsets.positions(), out=writes[:count], mode="wrap")

        def scatter(gm: Array, offset: int) -> None:
            writes[offsets.positions()] = reads[:count]

        return scatter if self.op.writes(self.op.INDEXED) else gather


class OffsetTable:
    """The byte offsets of a gather or a scatter. They seldom change, and are checked and decoded when they do."""

    def __init__(self, op: IndexedOp, soc: Soc, count: int, places: Sequence[MemoryPlace]) -> None:
        self._soc, self._must_differ = soc, op.writes(op.INDEXED)
        (table, at), (target, start) = places[1], places[op.INDEXED]
        self.count, self._size, self._room = count, op.element.size, len(target) - start
        self._table = table[at : at + OFFSET_BYTES * count].view(np.uint32)
        self._seen, self._positions = b"", np.empty(0, np.intp)

    def positions(self) -> Array:
        """The offsets in elements. The same table gives the same array."""
        if (now := self._table.tobytes()) != self._seen:
            self._check()
            self._seen, self._positions = now, (self._table // self._size).astype(np.intp)
        return self._positions

    def _check(self) -> None:
        found, size = self._table, self._size
        highest, end = int(found.max()), self._soc.limits.indexed_bytes(size)
        if end <= highest < self._room:
            allowed = f"{self._soc.name} allows 0 to {end - size:,} with elements of {8 * size} bits"
            raise PendingFault(FaultKind.LIMIT, f"has {highest:,} for an offset, and {allowed}")
        if highest + size > self._room:
            cause = f"has an offset of {highest} bytes, but its buffer ends {self._room} bytes on"
            raise PendingFault(FaultKind.OUT_OF_BOUNDS, cause)
        if int(np.bitwise_or.reduce(found)) % size:
            first = found[found % size != 0][0]
            cause = f"has an offset of {first} bytes, which must be a multiple of {size}"
            raise PendingFault(FaultKind.MISALIGNED, cause)
        ordered = np.sort(found) if self._must_differ else found[:0]
        if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            cause = (
                f"has the offset {repeated[0]} twice, and so writes those bytes twice; offsets must differ"
            )
            raise PendingFault(FaultKind.OVERLAP, cause)
