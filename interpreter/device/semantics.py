"""What each instruction does to bytes.

An instruction is bound to views of its buffers once, and then costs about one NumPy call each time that it runs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ...dialects import tiling
from ...dialects.arithmetic import Function, accumulator_for, compute, multiply_matrices
from ...dialects.casts import Rounding, cast
from ...dialects.elements import Array, Element
from ...dialects.packing import from_device_bytes, to_device_bytes
from ...dialects.tiling.footprint import Box, Footprint
from ...dialects.tiling.shuffles import IndexedOp
from .offsets import Offsets
from .steps import Spot, Step

Effect: TypeAlias = Callable[[Array, int], None]
"""Takes the bytes of the instruction's buffer in `gm` and the offset into them, which most have no use for."""

_IN_PLACE: dict[Function, np.ufunc] = {
    Function.ADD: np.add,
    Function.SUB: np.subtract,
    Function.MUL: np.multiply,
    Function.NEG: np.negative,
    Function.AND: np.bitwise_and,
    Function.OR: np.bitwise_or,
    Function.XOR: np.bitwise_xor,
}
"""Functions that are one exact NumPy call on `f32` and on integers."""

_NUMPY_CASTS = {(Element.BF16, Element.F32), (Element.F32, Element.BF16), (Element.F32, Element.F16)}


def effect(step: Step, spots: Sequence[Spot]) -> Effect:
    """`spots` are the places of the step's on-chip accesses. Run it with NumPy's warnings off."""
    assert step.form is not None
    op, values, footprints = step.form.op, step.form.values, list[Any](step.form.footprints)
    match op:
        case tiling.CopyPadOp():
            reads, writes = op.payloads(values)
            return _move(reads, writes, step.gm_position, spots)
        case tiling.CopyOp() | tiling.LoadStridedOp() | tiling.MoveScalarOp():
            return _move(footprints[0], footprints[1], step.gm_position, spots)
        case tiling.TransposeOp():
            return _transpose(op.element.size, footprints, spots)
        case IndexedOp():
            return permutation(op, Offsets(op, values["count"][0], spots), spots)
        case tiling.VectorOp():
            return _vector(op, footprints, spots)
        case tiling.CastOp():
            return _cast(op, values["count"][0], footprints, spots)
        case tiling.MatmulOp():
            return _matmul(op, footprints, spots)
        case tiling.FillOp():
            return _fill(footprints[0], op.scalar.data, spots)
        case tiling.WriteOp():
            wrapped = values["value"][0] % (1 << op.element.bits)
            return _fill(footprints[0], wrapped.to_bytes(op.element.size, "little"), spots)
        case _:
            return lambda gm, offset: None  # a read hands its value to the kernel, and changes no bytes


def permutation(op: IndexedOp, offsets: Offsets, spots: Sequence[Spot]) -> Effect:
    size, count = op.element.size, offsets.count
    reads, writes = (
        data[at : at + (len(data) - at) // size * size].view(f"u{size}") for data, at in (spots[0], spots[2])
    )

    def gather(gm: Array, offset: int) -> None:
        reads.take(offsets.positions(), out=writes[:count], mode="wrap")  # in range, and this mode is fastest

    def scatter(gm: Array, offset: int) -> None:
        writes[offsets.positions()] = reads[:count]

    return gather if isinstance(op, tiling.GatherOp) else scatter


def _move(reads: Box, writes: Box, gm_position: int | None, spots: Sequence[Spot]) -> Effect:
    """Each run is one item to NumPy, which is much faster on short runs than a loop over their bytes."""
    is_dense = reads.is_dense and writes.is_dense
    item, shape = np.dtype(f"V{reads.size if is_dense else reads.run}"), () if is_dense else reads.shape[:-1]
    source_strides, strides = reads.strides[: len(shape)], writes.strides[: len(shape)]
    source = None if gm_position == 0 else np.ndarray(shape, item, *spots[0], source_strides)
    destination = None if gm_position == 1 else np.ndarray(shape, item, *spots[-1], strides)

    def run(gm: Array, offset: int) -> None:
        view = np.ndarray(shape, item, gm, offset, strides) if destination is None else destination
        view[...] = np.ndarray(shape, item, gm, offset, source_strides) if source is None else source

    return run


def _transpose(size: int, footprints: Sequence[Box], spots: Sequence[Spot]) -> Effect:
    rows, columns = (box.read(*spot).view(f"u{size}") for box, spot in zip(footprints, spots, strict=True))
    turned = rows.swapaxes(1, 2)
    return lambda gm, offset: np.copyto(columns, turned)


def _vector(op: tiling.VectorOp, footprints: Sequence[Footprint], spots: Sequence[Spot]) -> Effect:
    function, element, writes = op.function.data, op.element, footprints[-1]
    count, places = writes.size * 8 // element.bits, list(zip(footprints, spots, strict=True))
    scalar = [np.frombuffer(op.scalar.data, element.dtype)] if op.scalar else []
    are_views = all(isinstance(each, Box) and each.shape == writes.shape for each in footprints)
    if are_views and function in _IN_PLACE and (element is Element.F32 or element.is_integer):
        *sources, out = (footprint.read(*spot).view(element.dtype) for footprint, spot in places)
        ufunc, arguments = _IN_PLACE[function], (*sources, *scalar, out)
        return lambda gm, offset: ufunc(*arguments)
    scalar = [np.broadcast_to(each, count) for each in scalar]

    def run(gm: Array, offset: int) -> None:
        operands = [
            from_device_bytes(each.read(*spot).reshape(-1), element, count) for each, spot in places[:-1]
        ]
        writes.write(*spots[-1], to_device_bytes(compute(function, *operands, *scalar)).reshape(writes.shape))

    return run


def _cast(op: tiling.CastOp, count: int, footprints: Sequence[Box], spots: Sequence[Spot]) -> Effect:
    (element, to), rounding, saturate = op.elements, op.rounding, op.saturate is not None
    source, destination = (box.read(*spot) for box, spot in zip(footprints, spots, strict=True))
    if (element, to) in _NUMPY_CASTS and rounding in (None, Rounding.RINT) and not saturate:
        values, results = source.view(element.dtype), destination.view(to.dtype)
        return lambda gm, offset: np.copyto(results, values, casting="unsafe")

    def run(gm: Array, offset: int) -> None:
        destination[:] = to_device_bytes(
            cast(from_device_bytes(source, element, count), to, rounding, saturate)
        )

    return run


def _matmul(op: tiling.MatmulOp, footprints: Sequence[Box], spots: Sequence[Spot]) -> Effect:
    wide, accumulate = accumulator_for(op.element), op.accumulate is not None
    elements = (op.element, op.element, wide)
    left, right, sums = (
        box.read(*spot).view(each.dtype) for box, spot, each in zip(footprints, spots, elements, strict=True)
    )

    def run(gm: Array, offset: int) -> None:
        product = multiply_matrices(left, right, wide)
        sums[...] = sums + product if accumulate else product

    return run


def _fill(writes: Footprint, pattern: bytes, spots: Sequence[Spot]) -> Effect:
    data = np.frombuffer(pattern * (writes.size // len(pattern)), np.uint8).reshape(writes.shape)
    return lambda gm, offset: writes.write(*(spots[0] if spots else (gm, offset)), data)
