"""The semantics of the copies between memories."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ....dialects import tiling
from ....dialects.elements import Array
from ....dialects.tiling.footprint import Box
from ..events import MemoryPlace
from .base import Action, MarkAction, MarkTracker, Semantics, implements


@implements(tiling.CopyOp, tiling.LoadStridedOp)
class CopySemantics(Semantics[tiling.Instruction]):
    """Copies the first footprint to the second."""

    ONLY_MOVES: ClassVar = True

    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        reads, writes = self.footprints
        assert isinstance(reads, Box)
        assert isinstance(writes, Box)
        return copy_action(reads, writes, self.decoded.gm_position, places)


@implements(tiling.CopyPadOp)
class CopyPadSemantics(Semantics[tiling.CopyPadOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        reads, writes = self.op.payloads(self.values)
        return copy_action(reads, writes, self.decoded.gm_position, places)

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        """A load leaves the rest of each burst's last block undefined."""
        copy, (reads, writes) = self.bind(places), self.footprints
        if self.decoded.gm_writes or writes.size == reads.size:
            return copy
        padding = tracker.undefined_mark(self.op)

        def load(gm: Array, offset: int) -> None:
            writes.write(*places[0], padding)
            copy(gm, offset)

        return load


def copy_action(reads: Box, writes: Box, gm_position: int | None, places: Sequence[MemoryPlace]) -> Action:
    """Views each run as one NumPy item, which copies short runs much faster than a view of bytes does."""
    is_dense = reads.is_dense and writes.is_dense
    item, shape = np.dtype(f"V{reads.size if is_dense else reads.run}"), () if is_dense else reads.shape[:-1]
    source_strides, strides = reads.strides[: len(shape)], writes.strides[: len(shape)]
    source = None if gm_position == 0 else np.ndarray(shape, item, *places[0], source_strides)
    destination = None if gm_position == 1 else np.ndarray(shape, item, *places[-1], strides)

    def run(gm: Array, offset: int) -> None:
        view = np.ndarray(shape, item, gm, offset, strides) if destination is None else destination
        view[...] = np.ndarray(shape, item, gm, offset, source_strides) if source is None else source

    return run
