"""The conditions for aclnnCat's faster routes. Each function gives the first that fails, or None."""

from collections.abc import Collection
from math import prod

from ...dialects.elements import Element
from ...hardware.soc import Soc
from ...hardware.units import BLOCK
from .checks import Call
from .tensor import Tensor

SMALL_BATCH = 32
LARGE_BATCH = 2048

_REGBASE = "3510"
_CONCAT_V2 = "2201"
_MAX_STRIDE = 2**32 - 2
_LONG_BYTES = 128
_SMALL_BYTES_PER_CORE = 8192


def why_not_strided(call: Call, soc: Soc) -> str | None:
    if soc.architecture != _REGBASE:
        return _other_architecture(soc, _REGBASE)
    if call.dim == 0:
        return "dim is 0"
    if not 2 <= len(call.inputs) <= SMALL_BATCH:
        return _other_count(len(call.inputs), 2, SMALL_BATCH)
    lead, first = next(iter(call.inputs.items()))
    for index, tensor in call.inputs.items():
        if tensor.element is not first.element:
            return f"input {index} has type {tensor.element} but input {lead} has {first.element}"
    if first.element.bits == 4:
        return f"{first.element} is a 4-bit type"
    for index, tensor in call.inputs.items():
        if problem := _unreadable_strides(tensor, call.dim):
            return f"input {index} {problem}"
    if all(t.strides[call.dim - 1] == _packed_stride(t, call.dim - 1) for t in call.inputs.values()):
        return "every input is dense already"
    for index, tensor in call.inputs.items():
        if problem := _slow_in_place(tensor, call.dim, soc):
            return f"input {index} {problem}"
    return None


def why_not_single(call: Call) -> str | None:
    return None if len(call.inputs) == 1 else f"{len(call.inputs):,} inputs have elements"


def why_not_concat_v2(
    last_extents: Collection[tuple[int, int]], dim: int, element: Element, soc: Soc
) -> str | None:
    """`last_extents` pairs the number of each tensor in the list with its last extent."""
    if soc.architecture != _CONCAT_V2:
        return _other_architecture(soc, _CONCAT_V2)
    if dim != 0:
        return f"dim is {dim}, not 0"
    if not SMALL_BATCH < len(last_extents) <= LARGE_BATCH:
        return _other_count(len(last_extents), SMALL_BATCH + 1, LARGE_BATCH)
    for index, extent in last_extents:
        if (size := element.bytes_for(extent)) % BLOCK:
            return (
                f"the last extent of input {index}, {extent}, takes {size} bytes in {element}, "
                f"which is not a multiple of {BLOCK}"
            )
    return None


def batch_size(suits_concat_v2: bool, soc: Soc) -> int:
    return LARGE_BATCH if suits_concat_v2 or soc.architecture == _REGBASE else SMALL_BATCH


def _other_architecture(soc: Soc, needed: str) -> str:
    return f"it needs architecture {needed}, and {soc.name} is {soc.architecture}"


def _other_count(count: int, least: int, most: int) -> str:
    return f"it takes {least} to {most:,} inputs with elements, not {count:,}"


def _packed_stride(tensor: Tensor, axis: int) -> int:
    """The stride that would leave no gap after the next axis."""
    return 1 if axis == tensor.rank - 1 else tensor.strides[axis + 1] * tensor.shape[axis + 1]


def _unreadable_strides(tensor: Tensor, dim: int) -> str | None:
    for axis in reversed(range(tensor.rank)):
        stride, packed = tensor.strides[axis], _packed_stride(tensor, axis)
        if axis != dim - 1 and stride != packed:
            return f"has stride {stride} on axis {axis}, not {packed}; only axis {dim - 1} may have a gap"
        if axis == dim - 1 and not 0 <= stride <= _MAX_STRIDE:
            return f"has stride {stride} on axis {axis}, which is not from 0 to {_MAX_STRIDE:,}"
    return None


def _slow_in_place(tensor: Tensor, dim: int, soc: Soc) -> str | None:
    row, stride, size = map(
        tensor.element.bytes_for, (prod(tensor.shape[dim:]), tensor.strides[dim - 1], tensor.count)
    )
    small = _SMALL_BYTES_PER_CORE * soc.vector_cores
    if row >= _LONG_BYTES or stride > _LONG_BYTES or size < small:
        return None
    return (
        f"has rows of {row} bytes (under {_LONG_BYTES}), {stride} bytes apart (not over {_LONG_BYTES}), "
        f"and a size of {size:,} bytes (not under {small:,})"
    )
