"""The semantics of the instructions that take sums out of L0C."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ....dialects import tiling
from ....dialects.casts import cast
from ....dialects.elements import Array
from ....dialects.tiling.cube_stores import OFFSET_RANGE, SCALE_BYTES, FromL0cOp, OutputLayout
from ....hardware.cube import FRACTAL_ROWS
from ..events import MemoryPlace
from .base import Action, MarkAction, MarkTracker, Semantics, implements
from .copies import combine, combine_marks
from .marks import INPUT

_Op = TypeVar("_Op", bound=FromL0cOp)

_SCALE_BITS = 0xFFFFE000
"""The chip keeps 10 bits of a scale's fraction."""


class _Quantisation(NamedTuple):
    """The fields of the entries of `fix`, each with one value for all columns or one for each."""

    scale: Array
    offset: Array
    is_signed: Array
    shift: Array

    @staticmethod
    def of_entries(entries: Array) -> _Quantisation:
        scale = (entries & _SCALE_BITS).astype(np.uint32).view(np.float32)
        offset = ((entries >> 37 & 0x1FF) ^ 0x100) - 0x100
        shift = (entries >> 36 & 1) * ((entries >> 32 & 0xF) + 1)
        return _Quantisation(scale, offset, entries >> 46 & 1, shift)


class _ConvertingSemantics(Semantics[_Op], ABC):
    @abstractmethod
    def read(self, source: Array) -> Array:
        """From the elements of the source's footprint to an array whose last axis has the columns."""

    def arrange(self, results: Array) -> list[Array]:
        """From that array to the part for each destination, in the order of its footprint."""
        return [results]

    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        source_type, result_type = self.op.elements
        source = self.footprints[0].read(*places[0]).view(source_type.dtype)
        if self.op.scales:
            table = self.footprints[1].read(*places[1]).view(np.int64)
        else:
            table = None if (entry := self.op.scale_entry) is None else np.array([entry], np.int64)
        store, relu = self._store(places, result_type.dtype, combine), self.op.relu is not None

        def run(gm: Array, offset: int) -> None:
            sums = self.read(source)
            if relu:
                sums = np.where(sums < 0, sums.dtype.type(0), sums)
            store(gm, offset, cast(sums, result_type) if table is None else self._scaled(sums, table))

        return run

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        """All bytes of a sum have one mark, because only whole sums are written to L0C."""
        source_size, size = (element.size for element in self.op.elements)
        source = self.footprints[0].read(*places[0])
        table = self.footprints[1].read(*places[1]).reshape(-1, SCALE_BYTES) if self.op.scales else None
        kind = np.dtype(f"u{size}")
        store, each_byte = self._store(places, kind, combine_marks), np.ones(size, np.uint8).view(kind)

        def spread(gm: Array, offset: int) -> None:
            if table is None and not self.op.atomic and (mark := source.max()) <= INPUT:
                for place in self._destinations(places, gm, offset):
                    self.footprints[-1].write(*place, mark)
                return
            marks = self.read(source[..., ::source_size])
            if table is not None:
                marks = np.maximum(marks, table.max(axis=1))
            store(gm, offset, marks * each_byte)

        return spread

    def _store(
        self,
        places: Sequence[MemoryPlace],
        kind: np.dtype,
        merge: Callable[[tiling.AtomicAttr, Array, Array], Array],
    ) -> Callable[[Array, int, Array], None]:
        """A function that writes results to the destination. An atomic store uses `merge` on old and new bytes."""
        atomic = self.op.atomic

        def store(gm: Array, offset: int, results: Array) -> None:
            for place, part in zip(
                self._destinations(places, gm, offset), self.arrange(results), strict=True
            ):
                destination = self.footprints[-1].read(*place)
                if isinstance(atomic, tiling.AtomicAttr):
                    destination[...] = merge(atomic, destination, np.ascontiguousarray(part).view(np.uint8))
                else:
                    destination.view(kind).reshape(part.shape)[...] = part

        return store

    def _destinations(self, places: Sequence[MemoryPlace], gm: Array, offset: int) -> Sequence[MemoryPlace]:
        is_split = len(self.footprints) > 2 and self.op.writes(1)
        return self.all_places(places, gm, offset)[-2 if is_split else -1 :]

    def _scaled(self, sums: Array, entries: Array) -> Array:
        fields, result_type = _Quantisation.of_entries(entries), self.op.elements[1]
        if self.soc.cube.has_scale_shift and sums.dtype == np.int32 and fields.shift.any():
            # Assumed: the step to 16 bits saturates.
            sums = np.where(fields.shift, np.clip(sums >> fields.shift, -(2**15), 2**15 - 1), sums)
        with np.errstate(all="ignore"):
            scaled = sums.astype(np.float32) * fields.scale
        if result_type.is_float:
            return cast(scaled, result_type)
        whole = np.clip(np.rint(np.nan_to_num(scaled)), OFFSET_RANGE[0], OFFSET_RANGE[-1]).astype(np.int16)
        low = -128 * fields.is_signed
        return np.clip(whole + fields.offset, low, low + 255).astype(result_type.dtype)


@implements(tiling.FixpipeOp)
class FixpipeSemantics(_ConvertingSemantics[tiling.FixpipeOp]):
    def read(self, source: Array) -> Array:
        (m, n), matrices = self.values["shape"], len(source)
        rows = source.reshape(matrices, -1, m, FRACTAL_ROWS).swapaxes(1, 2)
        return rows.reshape(matrices, m, -1)[..., :n]

    def arrange(self, results: Array) -> list[Array]:
        axis = self.op.split_axis
        parts = [results] if axis is None else np.split(results, 2, axis + 1)
        if group := self.op.group_columns:
            return [part.reshape(*part.shape[:2], -1, group).swapaxes(1, 2) for part in parts]
        return [results.swapaxes(1, 2)] if self.op.output_layout is OutputLayout.COLUMN_MAJOR else parts


@implements(tiling.CopyL0cOp)
class CopyL0cSemantics(_ConvertingSemantics[tiling.CopyL0cOp]):
    def read(self, source: Array) -> Array:
        return source
