"""The kernels that aclnnCat queues for a call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import prod
from typing import NamedTuple

from ...dialects.elements import Element
from ...dialects.layout import replaced
from ...hardware.soc import Soc
from ...hardware.units import workspace_footprint
from .checks import Call, check_cast
from .routes import batch_size, why_not_concat_v2, why_not_single, why_not_strided


class Route(StrEnum):
    EMPTY = "Empty"
    STRIDED = "Strided"
    SINGLE = "Single"
    BATCHED = "Batched"


class Kernel(StrEnum):
    CONTIGUOUS = "Contiguous"
    CAST = "Cast"
    CONCAT = "ConcatD"
    CONCAT_V2 = "ConcatDV2"
    VIEW_COPY = "ViewCopy"


class Value(NamedTuple):
    """A tensor that a step reads or writes. An input's `number` is its position, and results count on."""

    number: int
    shape: tuple[int, ...]
    element: Element

    @property
    def device_bytes(self) -> int:
        return self.element.bytes_for(prod(self.shape))


class Step(NamedTuple):
    kernel: Kernel
    operands: tuple[Value, ...]
    result: Value


@dataclass(frozen=True)
class Schedule:
    route: Route
    dim: int
    steps: tuple[Step, ...]
    ruled_out: Mapping[str, str]
    """For each faster route, and for ConcatDV2, the condition that the call fails."""

    @property
    def workspace_bytes(self) -> int:
        """The most that the steps' results take at once. Each has one reader; the last is the output."""
        live: dict[int, int] = {}
        used = peak = 0
        for step in self.steps[:-1]:
            live[step.result.number] = workspace_footprint(step.result.device_bytes)
            used += live[step.result.number]
            peak = max(peak, used)
            used -= sum(live.pop(operand.number, 0) for operand in step.operands)
        return peak


def schedule_cat(call: Call | None, soc: Soc) -> Schedule:
    """Takes the first route that applies to what `check_call` has returned."""
    if call is None:
        return Schedule(Route.EMPTY, 0, (), {})
    queue, ruled_out = _Queue(call, soc), dict[str, str]()
    if (reason := why_not_strided(call, soc)) is None:
        return queue.finish(Route.STRIDED, queue.concat(list(map(queue.input, call.inputs))), ruled_out)
    ruled_out[Route.STRIDED.value] = reason
    if (reason := why_not_single(call)) is None:
        value = queue.contiguous(*call.inputs)
        value = queue.concat([value]) if value.element.bits == 4 else value
        return queue.finish(Route.SINGLE, value, ruled_out)
    ruled_out[Route.SINGLE.value] = reason
    if reason := queue.why_not_concat_v2(map(queue.input, call.inputs), call.promoted):
        ruled_out[Kernel.CONCAT_V2.value] = reason
    size = batch_size(reason is None, soc)
    prepared = (queue.cast(queue.contiguous(index), call.promoted) for index in call.inputs)
    values = queue.batches(prepared, size)
    while len(values) > 1:
        values = queue.batches(values, size)
    return queue.finish(Route.BATCHED, values[0], ruled_out)


class _Queue:
    """Takes down steps, and leaves out those that would change nothing."""

    def __init__(self, call: Call, soc: Soc) -> None:
        self._call, self._soc = call, soc
        self._steps: list[Step] = []
        self._first_result = max(call.inputs) + 1

    def input(self, index: int) -> Value:
        tensor = self._call.inputs[index]
        return Value(index, tensor.shape, tensor.element)

    def contiguous(self, index: int) -> Value:
        value = self.input(index)
        return value if self._call.inputs[index].is_contiguous else self._copy(Kernel.CONTIGUOUS, value)

    def cast(self, value: Value, to: Element) -> Value:
        return value if value.element is to else self._add(Kernel.CAST, [value], value.shape, to)

    def concat(self, values: Sequence[Value]) -> Value:
        dim, (_, shape, element) = self._call.dim, values[0]
        joined = replaced(shape, dim, sum(value.shape[dim] for value in values))
        kernel = Kernel.CONCAT if self.why_not_concat_v2(values, element) else Kernel.CONCAT_V2
        return self._add(kernel, values, joined, element)

    def batches(self, values: Iterable[Value], size: int) -> list[Value]:
        """Joins each batch as soon as it is full, before the steps that produce the next are queued."""
        results: list[Value] = []
        batch: list[Value] = []
        for value in values:
            batch.append(value)
            if len(batch) == size:
                results.append(self.concat(batch))
                batch = []
        return results + ([self.concat(batch)] if len(batch) > 1 else batch)

    def why_not_concat_v2(self, values: Iterable[Value], element: Element) -> str | None:
        last_extents = [(value.number, value.shape[-1]) for value in values]
        return why_not_concat_v2(last_extents, self._call.dim, element, self._soc)

    def finish(self, route: Route, value: Value, ruled_out: Mapping[str, str]) -> Schedule:
        """Brings `value` into the output."""
        out, (first, *others) = self._call.out, self._call.inputs
        if value.element is not out.element:
            # Only this Cast can be missing: the types that lack some are never promoted.
            check_cast("the concatenation" if others else f"input {first}", value.element, out.element)
        value = self.cast(value, out.element)
        if not out.is_contiguous or not self._steps:
            self._copy(Kernel.VIEW_COPY, value)
        return Schedule(route, self._call.dim, tuple(self._steps), ruled_out)

    def _copy(self, kernel: Kernel, value: Value) -> Value:
        return self._add(kernel, [value], value.shape, value.element)

    def _add(
        self, kernel: Kernel, operands: Iterable[Value], shape: tuple[int, ...], element: Element
    ) -> Value:
        result = Value(self._first_result + len(self._steps), shape, element)
        self._steps.append(Step(kernel, tuple(operands), result))
        return result
