"""The semantics of the instructions that bring operands to the cube unit."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, TypeVar

import numpy as np

from ....dialects import tiling
from ....dialects.casts import cast
from ....dialects.elements import Array, Element
from ....dialects.tiling.cube_loads import OUTSIDE_IMAGE, OUTSIDE_WINDOW
from ....dialects.tiling.footprint import Box
from ....hardware.cube import FRACTAL_ROWS
from ....hardware.units import BLOCK, Memory
from ..events import MemoryPlace
from .base import Action, MarkAction, MarkTracker, Semantics, implements
from .marks import CONSTANT, marks_per_element

_Op = TypeVar("_Op", bound=tiling.Instruction)
_BLOCK = np.dtype(f"V{BLOCK}")
"""A block as one item, which NumPy copies much faster than 32 bytes."""


@implements(tiling.LoadNzOp)
class LoadNzSemantics(Semantics[tiling.LoadNzOp]):
    # The zeros that complete a row are right for marks too, since `CONSTANT` is 0.
    ONLY_MOVES: ClassVar = True

    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        reads, writes = self.footprints
        assert isinstance(reads, Box)
        whole, tail = divmod(reads.run, BLOCK)
        blocks = writes.read(*places[0])
        whole_blocks, last_blocks = blocks[:, :whole].view(_BLOCK)[..., 0], blocks[:, -1]
        matrix_stride, pitch, _ = reads.strides

        def run(gm: Array, offset: int) -> None:
            if whole:
                whole_blocks[...] = np.ndarray(
                    whole_blocks.shape, _BLOCK, gm, offset, (matrix_stride, BLOCK, pitch)
                )
            if tail:
                last_blocks[..., tail:] = 0
                last_blocks[..., :tail] = reads.read(gm, offset)[..., -tail:]

        return run


class _RearrangingSemantics(Semantics[_Op], ABC):
    """One copy between two strided views."""

    ONLY_MOVES: ClassVar = True

    @abstractmethod
    def matched(self, source: Array, destination: Array) -> tuple[Array, Array]:
        """From the elements of both footprints, views in which each element faces the place that it goes to."""

    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        source, destination = self.matched(
            *(view.view(f"u{self.op.element.size}") for view in self.views(places))
        )
        return lambda gm, offset: np.copyto(destination, source)


@implements(tiling.Load2dOp)
class Load2dSemantics(_RearrangingSemantics[tiling.Load2dOp]):
    def matched(self, source: Array, destination: Array) -> tuple[Array, Array]:
        if not self.op.transpose:
            return source, destination
        squares = (-1, FRACTAL_ROWS, FRACTAL_ROWS)
        return source.reshape(squares).swapaxes(1, 2), destination.reshape(squares)


@implements(tiling.LoadTransposedOp)
class LoadTransposedSemantics(_RearrangingSemantics[tiling.LoadTransposedOp]):
    def matched(self, source: Array, destination: Array) -> tuple[Array, Array]:
        if self.op.element.bits == 32:  # each fractal has 8 columns of the square, before and after
            quarters = (-1, 2, 2, 8, 8)
            return source.reshape(quarters).transpose(0, 2, 1, 4, 3), destination.reshape(quarters)
        fractals, side = self.op.square_fractals, BLOCK // self.op.element.size
        turned = source.reshape(-1, side, fractals, FRACTAL_ROWS).transpose(0, 2, 3, 1)
        return turned, destination.reshape(turned.shape)


@implements(tiling.Load2dV2Op)
class Load2dV2Semantics(_RearrangingSemantics[tiling.Load2dV2Op]):
    def matched(self, source: Array, destination: Array) -> tuple[Array, Array]:
        if not self.op.transpose:
            return source, destination
        side = BLOCK // self.op.element.size
        turned = source.reshape(len(source), -1, side, side).transpose(1, 0, 3, 2)
        return turned, destination.reshape(turned.shape)


@implements(tiling.PreloadL0cOp)
class PreloadL0cSemantics(_RearrangingSemantics[tiling.PreloadL0cOp]):
    def matched(self, source: Array, destination: Array) -> tuple[Array, Array]:
        rows = source.reshape(len(source), -1, 1, FRACTAL_ROWS)
        return rows, destination.reshape(len(source), -1, FRACTAL_ROWS, FRACTAL_ROWS)


@implements(tiling.Img2ColOp)
class Img2ColSemantics(Semantics[tiling.Img2ColOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        value = self.op.scalar.data if self.op.scalar else bytes(1)
        return self._gather(places, np.resize(np.frombuffer(value, np.uint8), BLOCK), 0)

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        return self._gather(places, np.full(BLOCK, CONSTANT, np.uint8), tracker.undefined_mark(self.op))

    def _gather(self, places: Sequence[MemoryPlace], pad_block: Array, junk: int) -> Action:
        """Takes the blocks from the image, overwrites those outside it, and copies them to the destination."""
        (memory, start), taps = places[0], self.op.taps(self.values)
        image = memory[start : start + self.footprints[0].end].view(_BLOCK)
        window = np.empty(taps.size * BLOCK, np.uint8).reshape(-1, BLOCK)
        blocks = window.view(_BLOCK).reshape(taps.shape)
        patches = [
            (where, block)
            for kind, block in ((OUTSIDE_IMAGE, pad_block), (OUTSIDE_WINDOW, junk))
            if len(where := np.flatnonzero(taps == kind))
        ]
        source, destination = self._matched(blocks, self.footprints[1].read(*places[1]))

        def run(gm: Array, offset: int) -> None:
            image.take(taps, out=blocks, mode="clip")
            for where, block in patches:
                window[where] = block
            destination[...] = source

        return run

    def _matched(self, blocks: Array, destination: Array) -> tuple[Array, Array]:
        """The row-major window and the destination, both as rows of fractals, columns of fractals, and rows."""
        size, (rows, columns) = self.op.element.size, self.op.padded_shape(self.values)
        if self.op.rows_are_k:
            matrix = blocks.view(f"u{size}")[:, :columns].T
            source = matrix.reshape(-1, FRACTAL_ROWS, rows * size // BLOCK, BLOCK // size)
        else:
            source = blocks.reshape(-1, FRACTAL_ROWS, blocks.shape[1], 1)
        is_zz = self.op.target is Memory.L0A and self.soc.cube.l0a_layout == "zz"
        source = source.transpose((0, 2, 1, 3) if is_zz else (2, 0, 1, 3))
        return source, destination.view(source.dtype).reshape(source.shape)


@implements(tiling.LoadBiasOp)
class LoadBiasSemantics(Semantics[tiling.LoadBiasOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        source, destination = self.views(places)
        narrow, wide = source.view(self.op.element.dtype), destination.view(np.float32)
        return lambda gm, offset: np.copyto(wide, cast(narrow, Element.F32))

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        source, destination = self.views(places)
        wide = destination.reshape(-1, Element.F32.size)
        return lambda gm, offset: np.copyto(wide, marks_per_element(source, self.op.element.bits)[:, None])


@implements(tiling.FillMatrixOp)
class FillMatrixSemantics(Semantics[tiling.FillMatrixOp]):
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        kind = f"u{self.op.element.size}"
        destination, value = self.views(places)[0].view(kind), np.frombuffer(self.op.scalar.data, kind)[0]
        return lambda gm, offset: destination.fill(value)
