"""The ConcatDV2 kernel, which its tiling's tables drive."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr, i64
from xdsl.ir import Operation, SSAValue

from ...dialects import tiling
from ...dialects.ascend import ConcatOp
from ...dialects.elements import Element
from ...dialects.locations import error_at, located
from ...dialects.tensor import tensor_type
from ...dialects.tiling import Index, Linear
from ...hardware.units import BLOCK, Memory
from ..graph.storage import Storage
from ..graph.tasks import ConcatV2Task
from ..host import Host
from ..kernel_builder import KernelBuilder
from .concat_v2_tiling import ConcatV2Tiling, tiling_on
from .conversion import CONCAT_V2


def emit_concat_v2(task: ConcatV2Task, host: Host, cores: int | None) -> None:
    _check(task.op)
    shapes = [tensor_type(value).static_shape for value in task.op.operands]
    data = tiling_on(host.soc, shapes, task.op.result.type.element, cores)
    launch = located(tiling.LaunchOp(host.next_kernel_name(), data.block_dim, list(_plan(data))), task.op)
    _Kernel(task, data, KernelBuilder(launch), host).emit()
    host.add(launch)


def _check(op: ConcatOp) -> None:
    """aclnnCat marks only concats that pass, but anyone can write the attribute."""
    if op.axis != 0:
        raise error_at(op, f"{CONCAT_V2} joins along dim 0, not {op.axis}; remove the attribute")
    for index, value in enumerate(op.operands):
        if (size := tensor_type(value).device_bytes) % BLOCK:
            raise error_at(
                op,
                f"{CONCAT_V2} moves blocks of {BLOCK} bytes, but input {index} has {size:,} bytes; "
                "remove the attribute",
            )


def _plan(data: ConcatV2Tiling) -> Iterator[str]:
    yield "ConcatDV2: each core walks its inputs up to its entries in %end_tensor and %end_offset"
    yield f"elements_per_core {data.elements_per_core}, loops {data.loops}"
    yield f"tail_core_elements {data.tail_core_elements}, tail_loops {data.tail_loops}"
    yield f"elements_per_loop {data.elements_per_loop}, row_elements {data.row_elements}"


class _Inputs(NamedTuple):
    """The inputs that one core reads."""

    first: Index
    last: Index
    search_steps: Index
    """How many halvings find any of them."""


class _Kernel:
    """Every number that depends on the inputs comes from a table. Positions count elements of the output."""

    def __init__(self, task: ConcatV2Task, data: ConcatV2Tiling, builder: KernelBuilder, host: Host) -> None:
        self._task, self._data, self._builder, self._host = task, data, builder, host
        self._size = task.op.result.type.element.size
        counts = (tensor_type(value).device_bytes // self._size for value in task.op.operands)
        self._input_starts = list(accumulate(counts, initial=0))
        self._packed = builder.alloc(Memory.UB, data.elements_per_loop * self._size, "packed")

    def emit(self) -> None:
        builder, data, core = self._builder, self._data, self._builder.core
        per_core = self._read("elements_per_core", [data.elements_per_core], 0, "per_core")
        begin = self._computed(arith.MuliOp, "begin", core, per_core)
        inputs = self._own_inputs()
        offset = self._read("end_offset", data.end_offset, core, "offset")
        stop = self._start_of(inputs.last, "last_start") + offset
        rounds = builder.quotient(stop - begin + data.elements_per_loop - 1, data.elements_per_loop, "rounds")
        with builder.loop(0, rounds, "round") as number:
            low = begin + number * data.elements_per_loop
            self._round(inputs, low, builder.minimum(low + data.elements_per_loop, stop, "high"))

    def _own_inputs(self) -> _Inputs:
        """From the input in which the core before stops, to the one in which this core does."""
        builder, core, ends = self._builder, self._builder.core, self._data.end_tensor
        before = self._read("end_tensor", ends, builder.maximum(core - 1, 0), "before")
        widest = max(last - first for first, last in pairwise((0, *ends)))
        return _Inputs(
            self._if_less(0, core, before, 0, "first"),
            self._read("end_tensor", ends, core, "last"),
            self._read("search_steps", [widest.bit_length()], 0, "steps"),
        )

    def _round(self, inputs: _Inputs, low: Index, high: Index) -> None:
        """Packs the output from `low` to `high` into the buffer, a piece from each input, and stores it."""
        builder, size = self._builder, self._size
        first, last = self._holder(inputs, low, "low_input"), self._holder(inputs, high - 1, "high_input")
        with builder.loop(first, last + 1, "tensor") as tensor:
            source = builder.insert(tiling.PickOp.of(self._host.listed(self._task.operands), tensor), "input")
            start, end = self._start_of(tensor, "start"), self._start_of(tensor + 1, "end")
            at, to = builder.maximum(start, low, "at"), builder.minimum(end, high, "to")
            piece = [(source.result, (at - start) * size), (self._packed, (at - low) * size)]
            builder.insert(tiling.CopyOp.of(piece, {"length": (to - at) * size}, disjoint=UnitAttr()))
        packed = [(self._packed, 0), (self._host.buffer(self._task.result), low * size)]
        builder.insert(tiling.CopyOp.of(packed, {"length": (high - low) * size}, disjoint=UnitAttr()))

    def _holder(self, inputs: _Inputs, position: Index, name: str) -> Index:
        """The input that holds a position, by bisection: a scan in each round would cost rounds times inputs."""

        def narrow(step: Index, found: Index) -> Index:
            stride = self._computed(arith.ShLIOp, "stride", 1, inputs.search_steps - step - 1)
            probe = self._builder.minimum(found + stride, inputs.last, "probe")
            return self._if_less(position, self._start_of(probe, "probe_start"), found, probe, "better")

        return self._builder.accumulate(inputs.search_steps, inputs.first, narrow, name)

    def _start_of(self, tensor: Index, name: str) -> Index:
        return self._read("input_starts", self._input_starts, tensor, name)

    def _read(self, table: str, entries: Sequence[int], entry: Index, name: str) -> Index:
        buffer = self._host.buffer(Storage.of(np.array(entries, np.int64), table))
        read = tiling.ReadOp.of([(buffer, entry * Element.I64.size)], {}, element_type=i64)
        return Linear.of(self._builder.insert(read, name).results[0])

    def _if_less(self, a: Index, b: Index, then: Index, otherwise: Index, name: str) -> Index:
        is_less = self._builder.insert(arith.CmpiOp(self._builder.value(a), self._builder.value(b), "slt"))
        return self._computed(partial(arith.SelectOp, is_less), name, then, otherwise)

    def _computed(
        self, make: Callable[[SSAValue, SSAValue], Operation], name: str, a: Index, b: Index
    ) -> Index:
        op = make(self._builder.value(a), self._builder.value(b))
        return Linear.of(self._builder.insert(op, name).results[0])
