"""How the operands of a product get from `gm` to L0. A product's loops and search know only `Operand`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd, prod
from typing import NamedTuple, TypeVar

from xdsl.ir import SSAValue

from ....dialects.elements import Element
from ....dialects.fusion import Access, Extents
from ....dialects.tensor import static, tensor_type
from ....dialects.tiling import Index
from ....hardware.costs import Cost, load_cost, nd_to_nz_cost
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, Memory, ceil_div
from ..launch_lowering import HostBuffers
from .builder import CubeBuilder, GmMatrix, L0Operand, NzTile, can_transpose, tile_bytes

_T = TypeVar("_T", bound=Index)


class OperandWindow(NamedTuple):
    """A part of one operand. `outer` is m for the left operand, and n for the right."""

    batch: Sequence[Index]
    outer_start: Index
    outer: Index
    k_start: Index
    k: Index


@dataclass(frozen=True)
class Operand(ABC):
    element: Element
    rows_are_k: bool
    """Whether it is transposed on its way into L0."""

    @property
    @abstractmethod
    def gm_bytes(self) -> int:
        """The bytes that it has in `gm`, however often they are read."""

    @property
    def is_one_matrix(self) -> bool:
        """Whether all of the batch has the same."""
        return False

    def depths(self, k: int) -> Sequence[int]:
        """The k that one load might best cover, if one of the other operand covers `k`."""
        return (k,)

    @abstractmethod
    def l1_bytes(self, outer: int, k: int) -> int:
        """What `allocate` takes for one copy."""

    @abstractmethod
    def load_cost(self, soc: Soc, outer: int, k: int) -> Cost:
        """Of one `load` of a full window."""

    @abstractmethod
    def allocate(self, cube: CubeBuilder, outer: int, k: int, name: str, copies: int) -> NzTile:
        """Room in L1 for a window of at most these extents."""

    @abstractmethod
    def load(self, cube: CubeBuilder, host_buffer: HostBuffers, window: OperandWindow, tile: NzTile) -> None:
        """From `gm` to L1."""

    @abstractmethod
    def to_l0(
        self,
        cube: CubeBuilder,
        tile: NzTile,
        loaded: OperandWindow,
        part: OperandWindow,
        destination: SSAValue,
    ) -> L0Operand:
        """From L1, which holds `loaded`, to L0. `part` differs from it only in k."""


@dataclass(frozen=True)
class MatrixOperand(Operand):
    """A batch of matrices whose rows are contiguous, read where they lie. Amounts count elements."""

    buffer: SSAValue
    batch: Extents
    batch_access: Access
    shape: tuple[int, int]
    """The rows and the columns, as they lie."""
    pitch: int

    @staticmethod
    def of(
        soc: Soc,
        buffer: SSAValue,
        element: Element,
        shape: Extents,
        access: Access,
        memory: Memory,
        may_transpose: bool = True,
    ) -> MatrixOperand | None:
        """The left operand if `memory` is L0A, or else the right. None if the chip cannot load it in place."""
        order = slice(None, None, 1 if memory is Memory.L0A else -1)
        (outer, k), (outer_stride, k_stride) = shape[-2:][order], access.strides[-2:][order]
        turns = may_transpose and can_transpose(soc, element, memory)
        if turns and outer_stride == 1 and outer > 1 and (k_stride != 1 or k == 1):
            rows_are_k = True
        elif k_stride == 1 or k == 1:
            rows_are_k = False
        elif turns and outer == 1:
            rows_are_k = True
        else:
            return None
        rows, columns, pitch = (k, outer, k_stride) if rows_are_k else (outer, k, outer_stride)
        batch_access = Access(access.offset, access.strides[:-2])
        return MatrixOperand(
            element,
            rows_are_k,
            buffer,
            shape[:-2],
            batch_access,
            (rows, columns),
            pitch if rows > 1 else columns,
        )

    def has_regular_rows(self, soc: Soc) -> bool:
        """Whether its pitch is one that copies can step by, if it is not too long."""
        is_aligned = soc.cube.has_nd_to_nz or self.pitch * self.element.size % BLOCK == 0
        return self.shape[0] == 1 or (self.pitch > 0 and is_aligned)

    @property
    def gm_bytes(self) -> int:
        distinct = (n for n, stride in zip(self.batch, self.batch_access.strides, strict=True) if stride)
        return prod(distinct) * prod(self.shape) * self.element.size

    @property
    def is_one_matrix(self) -> bool:
        return self.gm_bytes == prod(self.shape) * self.element.size

    @property
    def _has_whole_blocks(self) -> bool:
        starts = self.pitch, self.batch_access.offset, *self.batch_access.strides
        return (
            gcd(gcd(*starts) * self.element.size, static([tensor_type(self.buffer).device_bytes])[0]) % BLOCK
            == 0
        )

    def l1_bytes(self, outer: int, k: int) -> int:
        return tile_bytes(self.element, (outer, k))

    def load_cost(self, soc: Soc, outer: int, k: int) -> Cost:
        (rows, columns), size = self._as_stored(outer, k), self.element.size
        length, pitch = columns * size, self.pitch * size
        starts = (self.batch_access.offset, *self.batch_access.strides, columns * (columns < self.shape[1]))
        alignment = gcd(soc.timing.line_bytes, *(each * size for each in starts))
        if not soc.cube.has_nd_to_nz:
            copies = ceil_div(length, BLOCK)
            cost = load_cost(soc, rows, BLOCK, gcd(alignment, pitch), Memory.L1)
        elif 0 < self.pitch <= soc.cube.limits.field:
            copies, cost = 1, nd_to_nz_cost(soc, rows, length, pitch, alignment)
        else:
            copies, cost = rows, nd_to_nz_cost(soc, 1, length, pitch, gcd(alignment, pitch))
        return Cost(cost.busy_ns * copies, cost.latency_ns, cost.read_bytes * copies)

    def allocate(self, cube: CubeBuilder, outer: int, k: int, name: str, copies: int) -> NzTile:
        return cube.alloc_tile(self.element, self._as_stored(outer, k), name, copies)

    def load(self, cube: CubeBuilder, host_buffer: HostBuffers, window: OperandWindow, tile: NzTile) -> None:
        size = self.element.size
        offset = offset_at(self.batch_access, window.batch) * size
        matrix = GmMatrix(
            host_buffer(self.buffer),
            offset,
            self.element,
            self.shape,
            self.pitch * size,
            self._has_whole_blocks,
        )
        start = self._as_stored(window.outer_start, window.k_start)
        extents = self._as_stored(window.outer, window.k)
        cube.load(matrix, start, extents, tile, self.rows_are_k)

    def to_l0(
        self,
        cube: CubeBuilder,
        tile: NzTile,
        loaded: OperandWindow,
        part: OperandWindow,
        destination: SSAValue,
    ) -> L0Operand:
        start = self._as_stored(0, part.k_start - loaded.k_start)
        extents = self._as_stored(part.outer, part.k)
        return cube.load_operand(tile, start, extents, destination, self.rows_are_k)

    def _as_stored(self, outer: _T, k: _T) -> tuple[_T, _T]:
        """As rows and columns."""
        return (k, outer) if self.rows_are_k else (outer, k)


def offset_at(access: Access, point: Sequence[Index]) -> Index:
    """In elements. `point` may leave out the last axes."""
    return sum((at * stride for at, stride in zip(point, access.strides, strict=False)), start=access.offset)
