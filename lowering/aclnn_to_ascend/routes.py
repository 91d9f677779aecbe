"""Picks aclnnCat's route for a call, and lists the kernels that it launches.

Two strided f16 inputs and an f32 output give:

    on a 910B    Batched    Contiguous, Contiguous, ConcatD, Cast
    on a 950     Strided    ConcatD, Cast
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import prod
from typing import NamedTuple

from ...dialects.casts import FORMATS
from ...dialects.elements import Element
from ...dialects.layout import replaced
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, workspace_footprint
from .checks import CheckedCall, check_cast
from .descriptors import TensorDescriptor

SMALL_BATCH = 32
CONCAT_V2_BATCH = 2048
"""The most inputs that one ConcatDV2 takes. It is used only for more than `SMALL_BATCH`."""

_MAX_STRIDE = 2**32 - 2
_LONG_BYTES = 128
_SMALL_BYTES_PER_CORE = 8192


class Route(StrEnum):
    EMPTY = "Empty"
    STRIDED = "Strided"
    SINGLE = "Single"
    BATCHED = "Batched"


class LibraryKernel(StrEnum):
    """The kernels of CANN's library, under CANN's names."""

    CONTIGUOUS = "Contiguous"
    CAST = "Cast"
    CONCAT = "ConcatD"
    CONCAT_V2 = "ConcatDV2"
    VIEW_COPY = "ViewCopy"


class QueuedTensor(NamedTuple):
    """A tensor that a launch reads or writes. Inputs are numbered by position, and results follow them."""

    number: int
    shape: tuple[int, ...]
    element: Element

    @property
    def device_bytes(self) -> int:
        return self.element.bytes_for(prod(self.shape))


class QueuedLaunch(NamedTuple):
    """One launch of a library kernel. `Plan.steps` lists their names."""

    kernel: LibraryKernel
    operands: tuple[QueuedTensor, ...]
    result: QueuedTensor


@dataclass(frozen=True)
class LaunchQueue:
    """The route that a call takes, and its launches in order."""

    route: Route
    dim: int
    launches: tuple[QueuedLaunch, ...]
    ruled_out: Mapping[str, str]
    """For each faster route, and for ConcatDV2, the condition that the call fails."""

    @property
    def workspace_bytes(self) -> int:
        """The peak bytes of intermediate results. Each is freed once its one reader has run."""
        live: dict[int, int] = {}
        used = peak = 0
        for launch in self.launches[:-1]:
            live[launch.result.number] = workspace_footprint(launch.result.device_bytes)
            used += live[launch.result.number]
            peak = max(peak, used)
            used -= sum(live.pop(operand.number, 0) for operand in launch.operands)
        return peak


def queue_launches(call: CheckedCall | None, soc: Soc) -> LaunchQueue:
    """Takes the first route that applies to what `check_call` has returned."""
    if call is None:
        return LaunchQueue(Route.EMPTY, 0, (), {})
    builder, ruled_out = _QueueBuilder(call, soc), dict[str, str]()
    if (reason := why_not_strided(call, soc)) is None:
        value = builder.concat(list(map(builder.input, call.inputs)))
        if _may_round(value.element, call.promoted):  # only an empty input can make the two types differ
            value = builder.cast(value, call.promoted)
        return builder.finish(Route.STRIDED, value, ruled_out)
    ruled_out[Route.STRIDED.value] = reason
    if (reason := why_not_single(call)) is None:
        value = builder.contiguous(*call.inputs)
        value = builder.concat([value]) if value.element.bits == 4 else value
        return builder.finish(Route.SINGLE, value, ruled_out)
    ruled_out[Route.SINGLE.value] = reason
    if reason := builder.why_not_concat_v2(map(builder.input, call.inputs), call.promoted):
        ruled_out[LibraryKernel.CONCAT_V2.value] = reason
    size = CONCAT_V2_BATCH if reason is None else soc.concat_batch
    prepared = (builder.cast(builder.contiguous(index), call.promoted) for index in call.inputs)
    values = builder.batches(prepared, size)
    while len(values) > 1:
        values = builder.batches(values, size)
    return builder.finish(Route.BATCHED, values[0], ruled_out)


def _may_round(element: Element, promoted: Element) -> bool:
    """Whether promotion can change a value, so that a Cast straight to the output's type would give another."""
    return (
        element.is_integer and promoted.is_float and element.value_bits > FORMATS[promoted].fraction_bits + 1
    )


class _QueueBuilder:
    """Records launches in order, and leaves out those that would change nothing."""

    def __init__(self, call: CheckedCall, soc: Soc) -> None:
        self._call, self._soc = call, soc
        self._launches: list[QueuedLaunch] = []
        self._first_result = max(call.inputs) + 1

    def input(self, index: int) -> QueuedTensor:
        tensor = self._call.inputs[index]
        return QueuedTensor(index, tensor.shape, tensor.element)

    def contiguous(self, index: int) -> QueuedTensor:
        value = self.input(index)
        return (
            value if self._call.inputs[index].is_contiguous else self._copy(LibraryKernel.CONTIGUOUS, value)
        )

    def cast(self, value: QueuedTensor, to: Element) -> QueuedTensor:
        return value if value.element is to else self._add(LibraryKernel.CAST, [value], value.shape, to)

    def concat(self, values: Sequence[QueuedTensor]) -> QueuedTensor:
        dim, (_, shape, element) = self._call.dim, values[0]
        joined = replaced(shape, dim, sum(value.shape[dim] for value in values))
        kernel = LibraryKernel.CONCAT if self.why_not_concat_v2(values, element) else LibraryKernel.CONCAT_V2
        return self._add(kernel, values, joined, element)

    def batches(self, values: Iterable[QueuedTensor], size: int) -> list[QueuedTensor]:
        """Joins each batch as soon as it is full, before the steps that produce the next are queued."""
        results: list[QueuedTensor] = []
        batch: list[QueuedTensor] = []
        for value in values:
            batch.append(value)
            if len(batch) == size:
                results.append(self.concat(batch))
                batch = []
        return results + ([self.concat(batch)] if len(batch) > 1 else batch)

    def why_not_concat_v2(self, values: Iterable[QueuedTensor], element: Element) -> str | None:
        last_extents = [(value.number, value.shape[-1]) for value in values]
        return why_not_concat_v2(last_extents, self._call.dim, element, self._soc)

    def finish(self, route: Route, value: QueuedTensor, ruled_out: Mapping[str, str]) -> LaunchQueue:
        """Casts `value` to the output's type, and copies it there unless the last launch can write in place."""
        out, (first, *others) = self._call.out, self._call.inputs
        if value.element is not out.element:
            # Only this Cast can be missing: the types that lack some are never promoted.
            check_cast("the concatenation" if others else f"input {first}", value.element, out.element)
        value = self.cast(value, out.element)
        if not out.is_contiguous or not self._launches:
            self._copy(LibraryKernel.VIEW_COPY, value)
        return LaunchQueue(route, self._call.dim, tuple(self._launches), ruled_out)

    def _copy(self, kernel: LibraryKernel, value: QueuedTensor) -> QueuedTensor:
        return self._add(kernel, [value], value.shape, value.element)

    def _add(
        self,
        kernel: LibraryKernel,
        operands: Iterable[QueuedTensor],
        shape: tuple[int, ...],
        element: Element,
    ) -> QueuedTensor:
        result = QueuedTensor(self._first_result + len(self._launches), shape, element)
        self._launches.append(QueuedLaunch(kernel, tuple(operands), result))
        return result


def why_not_strided(call: CheckedCall, soc: Soc) -> str | None:
    """The first condition of the strided route that the call fails, or None."""
    if not soc.has_strided_concat:
        return f"{soc.name} has no ConcatD that reads strided inputs"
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


def why_not_single(call: CheckedCall) -> str | None:
    return None if len(call.inputs) == 1 else f"{len(call.inputs):,} inputs have elements"


def why_not_concat_v2(
    last_extents: Collection[tuple[int, int]], dim: int, element: Element, soc: Soc
) -> str | None:
    """`last_extents` pairs the number of each tensor in the list with its last extent."""
    if not soc.has_concat_v2:
        return f"{soc.name} has no ConcatDV2"
    if dim != 0:
        return f"dim is {dim}, not 0"
    if not SMALL_BATCH < len(last_extents) <= CONCAT_V2_BATCH:
        return _other_count(len(last_extents), SMALL_BATCH + 1, CONCAT_V2_BATCH)
    for index, extent in last_extents:
        if (size := element.bytes_for(extent)) % BLOCK:
            return (
                f"the last extent of input {index}, {extent}, takes {size} bytes in {element}, "
                f"which is not a multiple of {BLOCK}"
            )
    return None


def _other_count(count: int, least: int, most: int) -> str:
    return f"it takes {least} to {most:,} inputs with elements, not {count:,}"


def _packed_stride(tensor: TensorDescriptor, axis: int) -> int:
    """The stride that would leave no gap after the next axis."""
    return 1 if axis == tensor.rank - 1 else tensor.strides[axis + 1] * tensor.shape[axis + 1]


def _unreadable_strides(tensor: TensorDescriptor, dim: int) -> str | None:
    for axis in reversed(range(tensor.rank)):
        stride, packed = tensor.strides[axis], _packed_stride(tensor, axis)
        if axis != dim - 1 and stride != packed:
            return f"has stride {stride} on axis {axis}, not {packed}; only axis {dim - 1} may have a gap"
        if axis == dim - 1 and not 0 <= stride <= _MAX_STRIDE:
            return f"has stride {stride} on axis {axis}, which is not from 0 to {_MAX_STRIDE:,}"
    return None


def _slow_in_place(tensor: TensorDescriptor, dim: int, soc: Soc) -> str | None:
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
