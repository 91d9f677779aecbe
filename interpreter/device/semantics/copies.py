"""The semantics of the copies between memories."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from ....dialects import tiling
from ....dialects.arithmetic import compute
from ....dialects.elements import Array
from ....dialects.tiling.footprint import Box, Footprint
from ....dialects.tiling.operands import scalar_bytes
from ....hardware.units import BLOCK
from ..events import MemoryPlace
from .base import Action, MarkAction, MarkTracker, Semantics, implements
from .marks import marks_per_element


@implements(tiling.CopyOp, tiling.LoadStridedOp)
class CopySemantics(Semantics[tiling.Instruction]):
    """Copies the first footprint to the second."""

    ONLY_MOVES: ClassVar = True

    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        reads, writes = self.footprints
        assert isinstance(reads, Box)
        assert isinstance(writes, Box)
        if isinstance(atomic := self.op.atomic, tiling.AtomicAttr):
            return atomic_action(partial(combine, atomic), reads, writes, places[0])
        return copy_action(reads, writes, self.decoded.gm_position, places)

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        if isinstance(atomic := self.op.atomic, tiling.AtomicAttr):
            return atomic_action(
                partial(combine_marks, atomic), self.footprints[0], self.footprints[1], places[0]
            )
        return super().bind_marks(places, tracker)


@implements(tiling.CopyPadOp)
class CopyPadSemantics(Semantics[tiling.CopyPadOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        op, writes = self.op, self.footprints[1]
        if op.atomic:
            return atomic_action(partial(combine, op.atomic), self.footprints[0], writes, places[0])
        if not self._writes_value:
            return self._copy(places)
        value = np.frombuffer(scalar_bytes(self.values["value"][0], op.element), np.uint8)
        pattern = np.tile(value, BLOCK * 2 // len(value))
        return self._padded(places, lambda width: pattern[:width])

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        """Without a value, a load leaves its padding and the rest of each burst's last block undefined."""
        op, (reads, writes) = self.op, self.footprints
        if op.atomic:
            return atomic_action(partial(combine_marks, op.atomic), reads, writes, places[0])
        if self._writes_value:
            return self._padded(places, lambda width: self.scalar_mark)
        if self.decoded.gm_writes or writes.size == reads.size:
            return self._copy(places)
        undefined = tracker.undefined_mark(op)
        return self._padded(places, lambda width: undefined)

    @property
    def _writes_value(self) -> bool:
        return bool(self.values["value"]) and (any(self.values["padding"]) or self.op.compact is not None)

    def _copy(self, places: Sequence[MemoryPlace]) -> Action:
        (reads, writes), (data, start) = self.op.payloads(self.values), places[0]
        before, _ = self.op.margins(self.values)
        return copy_action(reads, writes, self.decoded.gm_position, [(data, start + before)])

    def _padded(self, places: Sequence[MemoryPlace], filler: Callable[[int], Array | int]) -> Action:
        """A load that also fills the bytes around its data. `filler` gives that many bytes."""
        copy, (reads, writes) = self._copy(places), self.footprints
        rows, (before, _) = writes.read(*places[0]), self.op.margins(self.values)
        end = reads.size if self.op.compact else before + reads.run
        margins = [margin for margin in (rows[..., :before], rows[..., end:]) if margin.size]

        def load(gm: Array, offset: int) -> None:
            for margin in margins:
                margin[...] = filler(margin.shape[-1])
            copy(gm, offset)

        return load


def combine(atomic: tiling.AtomicAttr, old: Array, new: Array) -> Array:
    """The bytes that an atomic store of the bytes `new` leaves in place of `old`. Assumed: integers wrap."""
    operands = (data.reshape(-1).view(atomic.element.dtype) for data in (old, new))
    return compute(atomic.function.data, *operands).view(np.uint8).reshape(old.shape)


def combine_marks(atomic: tiling.AtomicAttr, old: Array, new: Array) -> Array:
    """The same for marks: an element that was undefined stays so."""
    marks = marks_per_element(np.maximum(old.reshape(-1), new.reshape(-1)), atomic.element.bits)
    return np.repeat(marks, atomic.element.size).reshape(old.shape)


def atomic_action(
    merge: Callable[[Array, Array], Array], reads: Footprint, writes: Footprint, source: MemoryPlace
) -> Action:
    def store(gm: Array, offset: int) -> None:
        writes.write(gm, offset, merge(writes.read(gm, offset), reads.read(*source)))

    return store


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
