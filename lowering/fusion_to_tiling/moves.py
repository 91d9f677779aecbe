"""A copy of a strided box within UB, which is what every rearrangement is made of."""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd
from typing import NamedTuple

from ...hardware.units import BLOCK
from .axes import Axis, coalesced, destination_span, source_span
from .steps import Buffer, Place, View


class Move(NamedTuple):
    """Runs of `run` bytes along `axes`, the outermost in the destination first."""

    source: Buffer
    source_offset: int
    destination: Buffer
    destination_offset: int
    run: int
    axes: Sequence[Axis]

    @staticmethod
    def between(source: View, destination: View, extents: Sequence[int], size: int) -> Move:
        axes = list(map(Axis, extents, source.strides, destination.strides))
        return Move(source.buffer, source.offset, destination.buffer, destination.offset, size, axes)

    def coalesced(self) -> Move:
        run, axes = coalesced(self.run, self.axes)
        return self._replace(run=run, axes=axes)

    @property
    def source_start(self) -> int:
        return self.source_offset + sum((axis.count - 1) * min(axis.source, 0) for axis in self.axes)

    @property
    def source_end(self) -> int:
        return self.source_offset + source_span(self.run, self.axes)

    @property
    def destination_end(self) -> int:
        return self.destination_offset + destination_span(self.run, self.axes)

    def places(self, source_shift: int = 0, destination_shift: int = 0) -> list[Place]:
        """For a step that makes the move, or the part of it that starts so many bytes in."""
        return [
            Place(self.source, self.source_offset + source_shift, self.source_end),
            Place(self.destination, self.destination_offset + destination_shift, self.destination_end),
        ]

    @property
    def grain(self) -> int:
        """The bytes, up to a block, that every run starts at a multiple of on both sides."""
        strides = (stride for axis in self.axes if axis.count > 1 for stride in axis.strides)
        return gcd(BLOCK, self.source_offset, self.destination_offset, *strides)


def word_size(moves: Sequence[Move], most: int) -> int:
    """The widest element that the moves can be seen as moving."""
    return gcd(most, *(gcd(move.grain, move.run) for move in map(Move.coalesced, moves)))
