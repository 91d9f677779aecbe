"""What each instruction does to bytes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ...dialects import tiling
from ...dialects.arithmetic import compute, multiply_matrices
from ...dialects.ascend.matmul import accumulator_for
from ...dialects.casts import cast
from ...dialects.elements import Array, Element
from ...dialects.tiling.footprint import Box, Footprint
from ...dialects.tiling.instruction import Values
from ...dialects.tiling.shuffles import IndexedOp
from .faults import FaultKind, Refusal

Spot: TypeAlias = tuple[Array, int]
"""The bytes of a buffer, and an offset into them."""

Action: TypeAlias = Callable[..., None]
"""Takes a `Spot` for each of an instruction's buffers."""


def action(op: tiling.Instruction, values: Values, footprints: Sequence[Any]) -> Action:
    """The instruction's effect, for these numbers in its clauses."""
    match op:
        case tiling.CopyPadOp():
            return _move(*op.payloads(values))
        case tiling.CopyOp() | tiling.LoadStridedOp() | tiling.MoveScalarOp():
            return _move(*footprints)
        case tiling.TransposeOp():
            return _transpose(op.element.size, *footprints)
        case IndexedOp():
            return _indexed(op, values["count"][0])
        case tiling.VectorOp():
            return _vector(op, footprints)
        case tiling.CastOp():
            return _cast(op, values["count"][0], *footprints)
        case tiling.MatmulOp():
            return _matmul(op, *footprints)
        case tiling.FillOp():
            return _fill(footprints[0], op.scalar.data)
        case tiling.WriteOp():
            wrapped = values["value"][0] % (1 << op.element.bits)
            return _fill(footprints[0], wrapped.to_bytes(op.element.size, "little"))
        case _:
            return _read


def decode(data: Array, element: Element, count: int) -> Array:
    """The first `count` elements that these device bytes hold."""
    if element.bits == 4:
        data = np.stack([data & 15, data >> 4], axis=-1).reshape(-1)
    return data.view(element.dtype)[:count]


def encode(values: Array) -> Array:
    """Dense elements as device bytes. Two 4-bit values share a byte, the first one low."""
    data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    if Element.of(values).bits == 4:
        data = np.append(data, np.zeros(data.size % 2, np.uint8))
        return data[::2] & 15 | data[1::2] << 4
    return data


def offsets(op: IndexedOp, count: int, spots: Sequence[Spot]) -> Array:
    """The byte offsets in an instruction's table, once they are known to lie in the buffer and on elements."""
    (table, at), (target, start), size = spots[1], spots[op.INDEXED], op.element.size
    found = table[at : at + 4 * count].view(np.uint32)
    if (highest := int(found.max())) + size > len(target) - start:
        cause = f"has an offset of {highest} bytes, but its buffer ends {len(target) - start} bytes on"
        raise Refusal(FaultKind.OUT_OF_BOUNDS, cause)
    if int(np.bitwise_or.reduce(found)) % size:
        first = found[found % size != 0][0]
        raise Refusal(
            FaultKind.MISALIGNED, f"has an offset of {first} bytes, which must be a multiple of {size}"
        )
    return found


def permute(op: IndexedOp, found: Array, source: Spot, destination: Spot) -> None:
    size = op.element.size
    reads, writes = (
        data[at : at + (len(data) - at) // size * size].view(f"u{size}") for data, at in (source, destination)
    )
    positions = found >> (size >> 1)
    if isinstance(op, tiling.GatherOp):
        writes[: len(found)] = reads.take(positions)
    else:
        writes[positions] = reads[: len(found)]


def _read(source: Spot) -> None:
    """A scalar read hands its value to the kernel, and changes no bytes."""


def _indexed(op: IndexedOp, count: int) -> Action:
    def run(source: Spot, table: Spot, destination: Spot) -> None:
        permute(op, offsets(op, count, (source, table, destination)), source, destination)

    return run


def _move(reads: Box, writes: Box) -> Action:
    size = reads.size

    def dense(source: Spot, destination: Spot) -> None:
        destination[0][destination[1] : destination[1] + size] = source[0][source[1] : source[1] + size]

    def strided(source: Spot, destination: Spot) -> None:
        writes.write(*destination, reads.read(*source))

    return (
        dense
        if reads.end == writes.end == size and reads.strides == writes.strides and len(reads.shape) < 3
        else strided
    )


def _transpose(size: int, reads: Box, writes: Box) -> Action:
    unit = np.dtype(f"u{size}")

    def run(source: Spot, destination: Spot) -> None:
        writes.read(*destination).view(unit)[...] = reads.read(*source).view(unit).swapaxes(1, 2)

    return run


def _vector(op: tiling.VectorOp, footprints: Sequence[Footprint]) -> Action:
    function, dtype = op.function.data, op.element.dtype
    *reads, writes = footprints
    element = op.element
    count = writes.size * 8 // element.bits
    scalar = [np.broadcast_to(np.frombuffer(op.scalar.data, dtype), count)] if op.scalar else []

    def run(*spots: Spot) -> None:
        operands = [
            decode(f.read(*spot).reshape(-1), element, count) for f, spot in zip(reads, spots, strict=False)
        ]
        writes.write(*spots[-1], encode(compute(function, *operands, *scalar)).reshape(writes.shape))

    return run


def _cast(op: tiling.CastOp, count: int, reads: Box, writes: Box) -> Action:
    (element, to), rounding, saturate = op.elements, op.rounding, op.saturate is not None

    def run(source: Spot, destination: Spot) -> None:
        writes.write(
            *destination, encode(cast(decode(reads.read(*source), element, count), to, rounding, saturate))
        )

    return run


def _matmul(op: tiling.MatmulOp, lefts: Box, rights: Box, sums: Box) -> Action:
    dtype, wide, accumulate = op.element.dtype, accumulator_for(op.element), op.accumulate is not None

    def run(left: Spot, right: Spot, destination: Spot) -> None:
        product = multiply_matrices(lefts.read(*left).view(dtype), rights.read(*right).view(dtype), wide)
        result = sums.read(*destination).view(wide.dtype)
        with np.errstate(all="ignore"):
            result[...] = result + product if accumulate else product

    return run


def _fill(writes: Footprint, pattern: bytes) -> Action:
    def run(destination: Spot) -> None:
        data = np.frombuffer(pattern * (writes.size // len(pattern)), np.uint8)
        writes.write(*destination, data.reshape(writes.shape))

    return run
