"""The semantics of the vector instructions that pack chosen elements densely."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ....dialects import tiling
from ....dialects.elements import Array
from ....dialects.tiling.footprint import Box
from ..events import BufferAccess, MemoryPlace
from ..faults import FaultKind, PendingFault
from .base import Action, MarkAction, MarkTracker, Semantics, implements


@implements(tiling.GatherPatternOp)
class GatherPatternSemantics(Semantics[tiling.GatherPatternOp]):
    ONLY_MOVES: ClassVar = True

    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        (reads, writes), (repeats,) = self.footprints, self.values["repeats"]
        word, kept = f"u{self.op.element.size}", self.op.pattern.data.kept
        results = writes.read(*places[1]).view(word).reshape(repeats, -1)
        return lambda gm, offset: np.copyto(
            results, reads.read(*places[0]).reshape(repeats, -1).view(word)[:, kept]
        )


@implements(tiling.GatherMaskOp)
class GatherMaskSemantics(Semantics[tiling.GatherMaskOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        def run(gm: Array, offset: int) -> None:
            self._pack(places[0], places)

        return run

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        """Moves the marks by the bits in the data, and tells the race check how far it has written."""
        bits, source, destination = self.decoded.on_chip
        data = tracker.data_places(self.decoded)[0]

        def spread(gm: Array, offset: int) -> Sequence[BufferAccess]:
            tracker.require_defined(bits, "addresses")
            return bits, source, destination._replace(footprint=Box(self._pack(data, places)))

        return spread

    def result(self, data: bytes) -> int:
        return int(np.count_nonzero(self._chosen(np.frombuffer(data, np.uint8))))

    def _chosen(self, bits: Array) -> Array:
        rows = bits.reshape(self.values["repeats"][0], -1)
        return np.unpackbits(rows, axis=1, count=self.op.per_repeat(self.values), bitorder="little").reshape(
            -1
        )

    def _pack(self, bits: MemoryPlace, places: Sequence[MemoryPlace]) -> int:
        """Returns how many bytes it has written."""
        elements = self.footprints[1].read(*places[1]).reshape(-1).view(f"u{self.op.element.size}")
        packed = elements.compress(self._chosen(self.footprints[0].read(*bits))).view(np.uint8)
        destination, start = places[2]
        if len(packed) > (room := len(destination) - start):
            cause = f"keeps {len(packed)} bytes, but its destination ends {room} bytes on"
            raise PendingFault(FaultKind.OUT_OF_BOUNDS, cause)
        if np.shares_memory(destination[start : start + len(packed)], self.footprints[0].read(*bits)):
            raise PendingFault(FaultKind.OVERLAP, "writes over its own bits; they must be disjoint")
        destination[start : start + len(packed)] = packed
        return len(packed)
