"""Follows where each byte came from, to find undefined bytes that decide something or end up in a result."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.ir import Operation

from ...dialects import tiling
from ...dialects.ascend.matmul import accumulator_for
from ...dialects.elements import Array
from ...dialects.locations import place
from ...dialects.tiling.footprint import Footprint, Scattered
from ...dialects.tiling.shuffles import IndexedOp
from ...hardware.units import BLOCK, Memory
from .buffers import Buffer
from .faults import FaultKind, Refusal
from .kernel import written_from
from .semantics import Spot, offsets, permute
from .steps import Access, Form

# A shadow byte. What is computed from several bytes gets the greatest of theirs.
# Each mark between the last two stands for one origin of undefined bytes.
CONSTANT, INPUT, _PAST_THE_END, _ANY_ORIGIN = 0, 1, 2, 255


class Shadow:
    """One shadow byte for each byte of each buffer. Moves run on it just as they do on the data."""

    def __init__(self, initial: Sequence[Buffer]) -> None:
        self.saw_input_offsets = False
        """Whether input data decided an offset, so that another run's verdict may differ."""
        self._arrays: dict[Buffer, Array] = {}
        self._read_only: dict[tuple[int, int], Array] = {}
        self._initial = set(initial)
        self._origins: dict[Operation, int] = {}
        self._registers: dict[Operation, int] = {}

    def __getitem__(self, buffer: Buffer) -> Array:
        if buffer not in self._arrays:
            self._arrays[buffer] = self._new(buffer)
        return self._arrays[buffer]

    def forget(self, buffers: Sequence[Buffer]) -> None:
        for buffer in buffers:
            self._arrays.pop(buffer, None)

    def origin(self, mark: int) -> str:
        if mark == _PAST_THE_END:
            return "loaded from past the end of a buffer"
        if mark == _ANY_ORIGIN:
            return "never written, or the padding of a load"
        op = next(op for op, each in self._origins.items() if each == mark)
        if isinstance(op, tiling.Instruction):
            return f"the padding of the load at {place(op)}"
        return f"never written in the buffer from {place(op)}"

    def follow(self, form: Form, found: Sequence[Access], data: Sequence[Spot]) -> Sequence[Access] | None:
        """Follows an instruction that is about to run. If data decides its accesses, returns the real ones."""
        op, spots = form.op, [(self[access.buffer], access.offset) for access in found]
        footprints = [access.footprint for access in found]
        if isinstance(op, IndexedOp):
            return self._indexed(op, form.values["count"][0], found, spots, data)
        if isinstance(op, tiling.VectorOp | tiling.CastOp | tiling.FillOp):
            _elementwise(op, op.work(form.values), footprints, spots)
        elif isinstance(op, tiling.MatmulOp):
            _matmul(op, footprints, spots)
        elif isinstance(op, tiling.ReadOp):
            self._registers[op] = int(footprints[0].read(*spots[0]).max())
        elif isinstance(op, tiling.WriteOp):
            marks = (self._registers.get(read, CONSTANT) for read in written_from(op))
            footprints[0].write(*spots[0], max(marks, default=CONSTANT))
        else:
            if footprints[-1].size > footprints[0].size:
                footprints[-1].write(*spots[-1], self._mark(op))
            form.run(*spots)
        return None

    def require_defined(self, access: Access, decides: str) -> None:
        mark = int(access.footprint.read(self[access.buffer], access.offset).max())
        if mark > INPUT:
            cause = f"{access}, which decide {decides} but are undefined: {self.origin(mark)}"
            raise Refusal(FaultKind.UNINITIALISED, cause)
        self.saw_input_offsets |= mark == INPUT

    def _mark(self, origin: Operation) -> int:
        return self._origins.setdefault(origin, min(_PAST_THE_END + 1 + len(self._origins), _ANY_ORIGIN))

    def _new(self, buffer: Buffer) -> Array:
        if buffer.memory is not Memory.GM:
            return np.full(min(buffer.size, 1 << 28), self._mark(buffer.op), np.uint8)
        given = buffer.read_only or buffer in self._initial
        key = (
            (CONSTANT if buffer.constant is not None else INPUT if given else self._mark(buffer.op)),
            buffer.size,
        )
        if buffer.read_only and key in self._read_only:
            return self._read_only[key]
        marks = np.full(buffer.size + BLOCK, key[0], np.uint8)
        marks[buffer.size :] = _PAST_THE_END
        return self._read_only.setdefault(key, marks) if buffer.read_only else marks

    def _indexed(
        self, op: IndexedOp, count: int, found: Sequence[Access], spots: Sequence[Spot], data: Sequence[Spot]
    ) -> Sequence[Access]:
        self.require_defined(found[1], "addresses")
        table = offsets(op, count, data)
        permute(op, table, spots[0], spots[2])
        reached = found[op.INDEXED]._replace(footprint=Scattered(op.element.size, table))
        return [reached if position == op.INDEXED else access for position, access in enumerate(found)]


def _elementwise(
    op: tiling.Instruction, count: int, footprints: Sequence[Footprint], spots: Sequence[Spot]
) -> None:
    sources = [footprint.read(*spot) for footprint, spot in zip(footprints[:-1], spots, strict=False)]
    marks: Array | int = max((int(source.max()) for source in sources), default=CONSTANT)
    if marks > INPUT:
        before, after = op.elements[0].bits, op.elements[-1].bits
        each = np.maximum.reduce([_per_element(source.reshape(-1), before) for source in sources])[:count]
        if after < 8:
            each = _per_element(np.append(each, each[-1:] if count % 2 else each[:0]), 16)
        marks = np.repeat(each, max(after // 8, 1)).reshape(footprints[-1].shape)
    footprints[-1].write(*spots[-1], marks)


def _per_element(marks: Array, bits: int) -> Array:
    if bits < 8:
        return np.repeat(marks, 2)
    return np.maximum.reduce([marks[byte :: bits // 8] for byte in range(bits // 8)])


def _matmul(op: tiling.MatmulOp, footprints: Sequence[Footprint], spots: Sequence[Spot]) -> None:
    left, right, sums = (footprint.read(*spot) for footprint, spot in zip(footprints, spots, strict=True))
    rows, columns = left.max(axis=1, initial=0), _per_element(right.max(axis=0, initial=0), op.element.bits)
    size = accumulator_for(op.element).size
    marks = np.maximum.outer(rows, columns)
    if op.accumulate:
        marks = np.maximum(marks, _per_element(sums.reshape(-1), 8 * size).reshape(marks.shape))
    sums[...] = np.repeat(marks, size, axis=1)
