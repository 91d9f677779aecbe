"""The semantics of the instructions that write and read bit masks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....dialects import tiling
from ....dialects.elements import Array
from ..events import MemoryPlace
from .base import Action, ArraySemantics, MarkAction, MarkTracker, Semantics, implements
from .marks import INPUT, marks_per_bit, marks_per_element, pack_bit_marks


@implements(tiling.CompareOp)
class CompareSemantics(ArraySemantics[tiling.CompareOp]):
    def execute(self, operands: Sequence[Array]) -> None:
        *sources, mask = operands
        if scalar := self.op.scalar_data(self.values):
            sources.append(np.frombuffer(scalar, np.uint8))
        a, b = (source.reshape(-1).view(self.op.element.dtype) for source in sources)
        mask[:] = np.packbits(self.op.predicate.data.holds(a, b), bitorder="little")

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        *reads, (writes, destination) = zip(self.footprints, places, strict=True)

        def spread(gm: Array, offset: int) -> None:
            marks = np.maximum.reduce([each.read(*place).reshape(-1) for each, place in reads])
            each = np.maximum(marks_per_element(marks, self.op.element.bits), self.scalar_mark)
            writes.write(*destination, pack_bit_marks(each))

        return spread


@implements(tiling.SelectOp)
class SelectSemantics(Semantics[tiling.SelectOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        (bit_mask, mask_place), *reads, (writes, destination) = zip(self.footprints, places, strict=True)
        positions, word = self.op.bit_positions(self.values), f"u{self.op.element.size}"
        scalar = [np.frombuffer(data, word)] if (data := self.op.scalar_data(self.values)) else []

        def run(gm: Array, offset: int) -> None:
            bits = np.unpackbits(bit_mask.read(*mask_place), bitorder="little")[positions]
            sources = [each.read(*place).copy().reshape(-1).view(word) for each, place in reads]
            result: Array = np.where(bits, *sources, *scalar)
            writes.write(*destination, result.view(np.uint8).reshape(writes.shape))

        return run

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        (bit_mask, mask_place), *reads, (writes, destination) = zip(self.footprints, places, strict=True)
        positions, element = self.op.bit_positions(self.values), self.op.element
        mask_data = bit_mask.read(*tracker.data_places(self.decoded)[0])

        def spread(gm: Array, offset: int) -> None:
            deciding = marks_per_bit(bit_mask.read(*mask_place))[positions]
            sources = [
                marks_per_element(each.read(*place).reshape(-1), element.bits) for each, place in reads
            ]
            second = sources[1] if len(sources) > 1 else self.scalar_mark
            takes_first = np.unpackbits(mask_data, bitorder="little")[positions]
            marks = selected_marks(tracker, takes_first, deciding, sources[0], second)
            writes.write(*destination, np.repeat(marks, element.size).reshape(writes.shape))

        return spread


def selected_marks(
    tracker: MarkTracker, takes_first: Array, deciding: Array, first: Array, second: Array | int
) -> Array:
    """An element is undefined if its condition is, or the source that it picks. The other counts for nothing."""
    if ((deciding == INPUT) & ((first > INPUT) != (second > INPUT))).any():
        tracker.saw_input_offsets = True
    return np.maximum(deciding, np.where(takes_first, first, second))
