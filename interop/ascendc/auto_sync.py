"""Models the barriers and flags that the vendor's compiler adds by default.

It orders dependent instructions within V, and those of S with those of V, MTE2 and MTE3, either way. The compiler
decides that from the source. Here it is decided as the calls arrive, from the blocks of UB that each spans, and from
the buffers in `gm` as wholes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...hardware.soc import Soc
from ...hardware.units import BLOCK, Memory, Pipe, ceil_div
from ...interpreter.device.events import BufferInstance, DecodedOp, EventKind, FlagId


class Reach(NamedTuple):
    """What an instruction reads and writes in UB, with a bit for each block."""

    read: int
    written: int

    @staticmethod
    def of(decoded: DecodedOp) -> Reach:
        masks = [0, 0]
        for buffer, offset, footprint, writes in () if decoded.problem else decoded.on_chip:
            if buffer.memory is Memory.UB:
                start = buffer.address + offset
                masks[writes] |= (1 << ceil_div(start + footprint.end, BLOCK)) - (1 << start // BLOCK)
        return Reach(*masks)


class _Unordered:
    """What one pipe has touched that another has not waited for."""

    __slots__ = ("earlier", "later", "read", "version", "written")

    def __init__(self, earlier: Pipe, later: Pipe) -> None:
        self.earlier, self.later = earlier, later
        self.read = self.written = self.version = 0


class AutoSync:
    """Follows the events of one core."""

    def __init__(self, soc: Soc) -> None:
        others = (Pipe.V, Pipe.MTE2, Pipe.MTE3)
        pairs = [*((Pipe.S, each) for each in others), *((each, Pipe.S) for each in others)]
        pairs += [] if soc.orders(Pipe.V) else [(Pipe.V, Pipe.V)]
        self._pairs = {pair: _Unordered(*pair) for pair in pairs}
        self._into = {pipe: [each for each in self._pairs.values() if each.later is pipe] for pipe in Pipe}
        self._out_of = {
            pipe: [each for each in self._pairs.values() if each.earlier is pipe] for pipe in Pipe
        }
        self._first_gm_bit = ceil_div(soc.capacity[Memory.UB], BLOCK)
        self._gm_bits: dict[BufferInstance, int] = {}
        self._version_at_set: dict[FlagId, int] = {}

    def before(self, decoded: DecodedOp, reach: Reach, in_gm: BufferInstance | None) -> Sequence[Pipe]:
        """Takes an instruction, and returns the pipes that must be waited for first."""
        read, written = reach
        if in_gm is not None:
            if (bit := self._gm_bits.get(in_gm)) is None:
                bit = self._gm_bits[in_gm] = 1 << self._first_gm_bit + len(self._gm_bits)
            read, written = (read, written | bit) if decoded.gm_writes else (read | bit, written)
        awaited: list[Pipe] = []
        for pair in self._into[decoded.pipe]:
            if pair.written & read or pair.written & written or pair.read & written:
                awaited.append(pair.earlier)
                pair.read = pair.written = 0
        for pair in self._out_of[decoded.pipe]:
            pair.read |= read
            pair.written |= written
            pair.version += 1
        return awaited

    def observe(self, decoded: DecodedOp) -> None:
        """Takes one of the kernel's own flags and barriers, which may leave nothing to add."""
        if flag := decoded.flag:
            if (pair := self._pairs.get(flag[:2])) is None:
                return
            if decoded.kind is EventKind.SET:
                self._version_at_set[flag] = pair.version
            elif self._version_at_set.pop(flag, None) == pair.version:
                pair.read = pair.written = 0
        elif decoded.kind is EventKind.BARRIER_ALL:
            for pair in self._pairs.values():
                pair.read = pair.written = 0
        elif decoded.kind is EventKind.BARRIER and (pair := self._pairs.get((decoded.pipe, decoded.pipe))):
            pair.read = pair.written = 0
