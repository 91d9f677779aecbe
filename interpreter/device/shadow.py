"""Follows where each byte came from, to find undefined bytes that decide something or end up in a result."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np
from xdsl.ir import Operation

from ...dialects import tiling
from ...dialects.arithmetic import accumulator_for
from ...dialects.elements import Array
from ...dialects.locations import place
from ...dialects.tiling.footprint import Footprint, Scattered
from ...dialects.tiling.shuffles import IndexedOp
from ...hardware.units import BLOCK, Memory
from .buffers import Buffer
from .dataflow import written_from
from .faults import FaultKind, Refusal
from .memory import NOTHING, Memories
from .offsets import Offsets
from .semantics import Effect, effect, permutation
from .steps import Access, Spot, Step

# A shadow byte. What is computed from several bytes gets the greatest of theirs.
# Each mark between the last two stands for one origin of undefined bytes.
# The two halves are for a pair of 4-bit values of which only that one is undefined.
CONSTANT, INPUT, _LOW_HALF, _HIGH_HALF, _PAST_THE_END, _ANY_ORIGIN = 0, 1, 2, 3, 4, 255

_Follower: TypeAlias = Callable[[Array, int], Sequence[Access] | None]
"""An `Effect` on the shadow. If data decides the instruction's accesses, it returns the real ones."""


class Shadow:
    """One shadow byte for each byte of each buffer. Moves run on it just as they do on the data."""

    def __init__(self, memories: Memories) -> None:
        self.saw_input_offsets = False
        """Whether input data decided an offset, so that another run's verdict may differ."""
        self._memories = memories
        self._arrays: dict[Buffer, Array] = {}
        self._read_only: dict[tuple[int, int], Array] = {}
        self._origins: dict[Operation, int] = {}
        self._registers: dict[Operation, int] = {}
        self._followers: dict[Step, _Follower] = {}

    def __getitem__(self, buffer: Buffer) -> Array:
        if buffer not in self._arrays:
            self._arrays[buffer] = self._new(buffer)
        return self._arrays[buffer]

    def renew(self, buffers: Iterable[Buffer]) -> None:
        """Makes on-chip buffers undefined again."""
        for buffer in buffers:
            self[buffer].fill(self._mark(buffer.op))

    def end_task(self, freed: Iterable[Buffer]) -> None:
        self._followers.clear()
        for buffer in freed:
            self._arrays.pop(buffer, None)

    def origin(self, mark: int) -> str:
        if mark == _PAST_THE_END:
            return "loaded from past the end of a buffer"
        if mark in (_LOW_HALF, _HIGH_HALF, _ANY_ORIGIN):
            return "never written, or the padding of a load"
        op = next(op for op, each in self._origins.items() if each == mark)
        if isinstance(op, tiling.Instruction):
            return f"the padding of the load at {place(op)}"
        return f"never written in the buffer from {place(op)}"

    def follow(self, step: Step, in_gm: Buffer | None, offset: int) -> Sequence[Access] | None:
        """Follows an instruction that is about to run. If data decides its accesses, returns the real ones."""
        if step not in self._followers:
            self._followers[step] = self._follower(step)
        return self._followers[step](NOTHING if in_gm is None else self[in_gm], offset)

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
            return np.full(len(self._memories.arrays[buffer.index]), self._mark(buffer.op), np.uint8)
        given = buffer.read_only or buffer in self._memories.host.initial
        mark = CONSTANT if buffer.constant is not None else INPUT if given else self._mark(buffer.op)
        if buffer.read_only and (mark, buffer.size) in self._read_only:
            return self._read_only[mark, buffer.size]
        marks = np.full(buffer.size + BLOCK, mark, np.uint8)
        marks[buffer.size :] = _PAST_THE_END
        return self._read_only.setdefault((mark, buffer.size), marks) if buffer.read_only else marks

    def _follower(self, step: Step) -> _Follower:
        assert step.form is not None
        op, values = step.form.op, step.form.values
        spots = [(self[access.buffer], access.offset) for access in step.on_chip]
        places = [(access.footprint, spot) for access, spot in zip(step.on_chip, spots, strict=True)]
        match op:
            case IndexedOp():
                return self._indexed(op, values["count"][0], step, spots)
            case tiling.VectorOp() | tiling.CastOp() | tiling.FillOp():
                return _elementwise(op, op.work(values), places)
            case tiling.MatmulOp():
                return _matmul(op, places)
            case tiling.ReadOp() | tiling.WriteOp():
                return self._scalar(op, spots)
            case _ if step.gm_position == 0 and places[0][0].size > step.gm_footprint.size:
                return _padded(effect(step, spots), *places[0], self._mark(op))
            case _:
                return effect(step, spots)

    def _indexed(self, op: IndexedOp, count: int, step: Step, spots: Sequence[Spot]) -> _Follower:
        offsets, found = Offsets(op, count, self._memories.spots(step)), list(step.on_chip)
        permute, size = permutation(op, offsets, spots), op.element.size
        known: Array | None = None

        def follow(gm: Array, offset: int) -> Sequence[Access]:
            nonlocal known
            self.require_defined(found[1], "addresses")
            if (positions := offsets.positions()) is not known:
                known = positions
                found[op.INDEXED] = found[op.INDEXED]._replace(footprint=Scattered(size, positions * size))
            permute(gm, offset)
            return tuple(found)

        return follow

    def _scalar(self, op: tiling.ReadOp | tiling.WriteOp, spots: Sequence[Spot]) -> Effect:
        size, reads = op.element.size, written_from(op) if isinstance(op, tiling.WriteOp) else None

        def follow(gm: Array, offset: int) -> None:
            marks, at = spots[0] if spots else (gm, offset)
            if reads is None:
                self._registers[op] = int(marks[at : at + size].max())
            else:
                marks[at : at + size] = max(
                    (self._registers.get(r, CONSTANT) for r in reads), default=CONSTANT
                )

        return follow


def _padded(load: Effect, blocks: Footprint, spot: Spot, mark: int) -> Effect:
    def follow(gm: Array, offset: int) -> None:
        blocks.write(*spot, mark)
        load(gm, offset)

    return follow


def _elementwise(op: tiling.Instruction, count: int, places: Sequence[tuple[Footprint, Spot]]) -> Effect:
    (*reads, (writes, destination)), before, after = places, op.elements[0].bits, op.elements[-1].bits

    def follow(gm: Array, offset: int) -> None:
        sources = [footprint.read(*spot) for footprint, spot in reads]
        marks: Array | int = max([int(source.max()) for source in sources], default=CONSTANT)
        if marks > INPUT:
            each = np.maximum.reduce([_per_element(source.reshape(-1), before) for source in sources])[:count]
            if after < 8:
                each = _packed(np.append(each, each[-1:] if count % 2 else each[:0]))
            marks = np.repeat(each, max(after // 8, 1)).reshape(writes.shape)
        writes.write(*destination, marks)

    return follow


def _per_element(marks: Array, bits: int) -> Array:
    if bits < 8:
        halves = [np.where(marks == other, INPUT, marks) for other in (_HIGH_HALF, _LOW_HALF)]
        each = np.stack(halves, axis=-1).reshape(-1)
    else:
        each = np.maximum.reduce([marks[byte :: bits // 8] for byte in range(bits // 8)])
    each[(each == _LOW_HALF) | (each == _HIGH_HALF)] = _ANY_ORIGIN
    return each


def _packed(marks: Array) -> Array:
    """From the marks of an even number of 4-bit values to those of their bytes."""
    low, high = marks[::2], marks[1::2]
    half = np.where(low > INPUT, _LOW_HALF, _HIGH_HALF).astype(np.uint8)
    return np.where((low > INPUT) == (high > INPUT), np.maximum(low, high), half)


def _matmul(op: tiling.MatmulOp, places: Sequence[tuple[Footprint, Spot]]) -> Effect:
    left, right, sums = (footprint.read(*spot) for footprint, spot in places)
    bits, size = op.element.bits, accumulator_for(op.element).size

    def follow(gm: Array, offset: int) -> None:
        marks = np.maximum.outer(
            left.max(axis=1, initial=0), _per_element(right.max(axis=0, initial=0), bits)
        )
        if op.accumulate:
            marks = np.maximum(marks, _per_element(sums.reshape(-1), 8 * size).reshape(marks.shape))
        sums[...] = np.repeat(marks, size, axis=1)

    return follow
