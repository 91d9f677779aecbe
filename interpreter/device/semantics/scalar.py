"""The semantics of the scalar unit's instructions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from ....dialects import tiling
from ....dialects.elements import Kind
from ..events import MemoryPlace
from .base import Action, Semantics, implements
from .copies import CopySemantics


@implements(tiling.ReadOp)
class ReadSemantics(Semantics[tiling.ReadOp]):
    ONLY_MOVES: ClassVar = True

    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        return lambda gm, offset: None  # it changes no bytes

    def result(self, data: bytes) -> int:
        """An index has 64 bits and a sign, so the largest `ui64` values wrap."""
        return int.from_bytes(data, "little", signed=len(data) == 8 or self._is_signed)

    @cached_property
    def _is_signed(self) -> bool:
        return self.op.element.kind is Kind.SIGNED


@implements(tiling.WriteOp)
class WriteSemantics(Semantics[tiling.WriteOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        element, (writes,) = self.op.element, self.footprints
        wrapped = self.values["value"][0] % (1 << element.bits)
        data = np.frombuffer(wrapped.to_bytes(element.size, "little"), np.uint8)
        return lambda gm, offset: writes.write(*self.all_places(places, gm, offset)[0], data)


@implements(tiling.MoveScalarOp)
class MoveScalarSemantics(CopySemantics):
    """A copy of one element."""
