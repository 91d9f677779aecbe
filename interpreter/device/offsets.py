"""The table of byte offsets that a gather or a scatter follows."""

from collections.abc import Sequence

import numpy as np

from ...dialects.elements import Array
from ...dialects.tiling.shuffles import OFFSET_BYTES, IndexedOp
from .faults import FaultKind, Refusal
from .steps import Spot


class Offsets:
    """A table seldom changes between two uses, so it is checked and decoded only when it has."""

    def __init__(self, op: IndexedOp, count: int, spots: Sequence[Spot]) -> None:
        (table, at), (target, start) = spots[1], spots[op.INDEXED]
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
        if (highest := int(found.max())) + size > self._room:
            cause = f"has an offset of {highest} bytes, but its buffer ends {self._room} bytes on"
            raise Refusal(FaultKind.OUT_OF_BOUNDS, cause)
        if int(np.bitwise_or.reduce(found)) % size:
            first = found[found % size != 0][0]
            cause = f"has an offset of {first} bytes, which must be a multiple of {size}"
            raise Refusal(FaultKind.MISALIGNED, cause)
