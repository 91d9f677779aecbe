"""The ConcatDV2 kernel, which its tiling's tables drive."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from ...dialects import tiling
from ...dialects.ascend import ConcatOp
from ...dialects.locations import error_at
from ...dialects.tensor import tensor_type
from ...dialects.tiling import Index, KernelBuilder, Linear
from ...dialects.tiling.instruction import Place
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, Memory
from ..aclnn_to_ascend.concat_v2_tiling import ConcatV2Tiling, tiling_on
from ..aclnn_to_ascend.conversion import CONCAT_V2


@dataclass(frozen=True)
class ConcatV2Kernel:
    """For a concat that asks for it, what `KernelInterface` is for other ops."""

    op: ConcatOp

    def choose_cores(self, soc: Soc, most: int) -> int:
        return self._tiling(soc, most).block_dim

    def emit_kernel(
        self, builder: KernelBuilder, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue]
    ) -> None:
        data = self._tiling(builder.soc, builder.cores)
        builder.describe(_plan(data))
        _ConcatV2Emitter(self.op, data, builder, inputs, outputs[0]).emit()

    def _tiling(self, soc: Soc, cores: int) -> ConcatV2Tiling:
        _check(self.op)
        shapes = [tensor_type(value).static_shape for value in self.op.operands]
        return tiling_on(soc, shapes, self.op.result.type.element, cores)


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


class _ConcatV2Emitter:
    """Every number that depends on the inputs comes from a table. Positions count elements of the output."""

    def __init__(
        self,
        op: ConcatOp,
        data: ConcatV2Tiling,
        builder: KernelBuilder,
        inputs: Sequence[SSAValue],
        output: SSAValue,
    ) -> None:
        self._data, self._builder, self._inputs, self._output = data, builder, inputs, output
        self._size, core = op.result.type.element.size, builder.core
        counts = (tensor_type(value).device_bytes // self._size for value in op.operands)
        self._input_starts = list(accumulate(counts, initial=0))
        self._packed = builder.alloc(Memory.UB, data.elements_per_loop * self._size, "packed")
        per_core = self._read("elements_per_core", [data.elements_per_core], 0, "per_core")
        self._begin = self._computed(arith.MuliOp, "begin", core, per_core)
        self._last = self._read("end_tensor", data.end_tensor, core, "last")
        offset = self._read("end_offset", data.end_offset, core, "offset")
        self._stop = self._start_of(self._last, "last_start") + offset

    def emit(self) -> None:
        """A core starts in the input in which the core before it stops."""
        builder, core = self._builder, self._builder.core
        before = self._read("end_tensor", self._data.end_tensor, builder.maximum(core - 1, 0), "before")
        with builder.loop(self._if_less(0, core, before, 0, "first"), self._last + 1, "tensor") as tensor:
            self._rounds_from(tensor)

    def _rounds_from(self, tensor: Index) -> None:
        """The rounds that begin in one input. Only the last of them can reach into others."""
        builder, per_loop = self._builder, self._data.elements_per_loop
        start, end = self._start_of(tensor, "start"), self._start_of(tensor + 1, "end")
        first = self._rounds_before(builder.maximum(start, self._begin), "rounds_before")
        after = self._rounds_before(builder.minimum(end, self._stop), "rounds_after")
        with builder.when_less(first, after):
            with builder.loop(first, after - 1, "round") as number:
                low = self._begin + number * per_loop
                self._load(tensor, low - start, 0, per_loop)
                self._store(low, per_loop)
            low = self._begin + (after - 1) * per_loop
            self._packed_round(tensor, low, builder.minimum(low + per_loop, self._stop, "high"))

    def _packed_round(self, first: Index, low: Index, high: Index) -> None:
        """Packs the output from `low` to `high` into the buffer, a piece from each input, and stores it."""
        builder = self._builder
        with builder.loop(first, self._holder(high - 1, first) + 1, "piece") as tensor:
            start, end = self._start_of(tensor, "piece_start"), self._start_of(tensor + 1, "piece_end")
            at, to = builder.maximum(start, low, "at"), builder.minimum(end, high, "to")
            self._load(tensor, at - start, at - low, to - at)
        self._store(low, high - low)

    def _holder(self, position: Index, first: Index) -> Index:
        """The input that holds a position, by bisection: a loop cannot stop early."""
        widest = max(b - a for a, b in pairwise((0, *self._data.end_tensor)))
        steps = self._read("search_steps", [widest.bit_length()], 0, "steps")

        def narrow(step: Index, found: Index) -> Index:
            stride = self._computed(arith.ShLIOp, "stride", 1, steps - step - 1)
            probe = self._builder.minimum(found + stride, self._last, "probe")
            return self._if_less(position, self._start_of(probe, "probe_start"), found, probe, "better")

        return self._builder.accumulate(steps, first, narrow, "holder")

    def _load(self, tensor: Index, offset: Index, into: Index, count: Index) -> None:
        self._copy((self._builder.pick(self._inputs, tensor, "input"), offset), (self._packed, into), count)

    def _store(self, position: Index, count: Index) -> None:
        self._copy((self._packed, 0), (self._output, position), count)

    def _copy(self, source: Place, destination: Place, count: Index) -> None:
        places = [(buffer, offset * self._size) for buffer, offset in (source, destination)]
        self._builder.insert(tiling.CopyOp.of(places, {"length": count * self._size}, disjoint=UnitAttr()))

    def _rounds_before(self, position: Index, name: str) -> Index:
        return self._builder.ceil_quotient(position - self._begin, self._data.elements_per_loop, name)

    def _start_of(self, tensor: Index, name: str) -> Index:
        return self._read("input_starts", self._input_starts, tensor, name)

    def _read(self, table: str, entries: Sequence[int], entry: Index, name: str) -> Index:
        return self._builder.entry(self._builder.host.table(entries, table), entry, name)

    def _if_less(self, a: Index, b: Index, then: Index, otherwise: Index, name: str) -> Index:
        is_less = self._builder.insert(arith.CmpiOp(self._builder.value(a), self._builder.value(b), "slt"))
        return self._computed(partial(arith.SelectOp, is_less), name, then, otherwise)

    def _computed(
        self, make: Callable[[SSAValue, SSAValue], Operation], name: str, a: Index, b: Index
    ) -> Index:
        op = make(self._builder.value(a), self._builder.value(b))
        return Linear.of(self._builder.insert(op, name).results[0])
