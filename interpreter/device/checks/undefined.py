"""Finds undefined bytes that decide an address or a branch, or that end up in a result.

Each byte has a mark (see `semantics.marks`), and each instruction's semantics says how marks spread.
"""

from __future__ import annotations

from collections.abc import Collection, Generator, Hashable, Iterable, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TypeAlias

import numpy as np
from xdsl.ir import Operation

from ....dialects import tiling
from ....dialects.elements import Array
from ....dialects.locations import place
from ....dialects.tiling.footprint import Box, share_a_byte
from ....hardware.units import BLOCK, Memory
from ..events import (
    BufferAccess,
    BufferInstance,
    DecodedOp,
    Event,
    MemoryPlace,
    Undefined,
    accesses,
    describe,
)
from ..execution.memory import NOTHING, DeviceMemory
from ..execution.tracing import CoreTrace
from ..faults import DeviceFault, FaultKind, Finding, PendingFault, fault
from ..semantics.base import MarkAction, semantics_of
from ..semantics.marks import ANY_ORIGIN, CONSTANT, INPUT, PAST_THE_END

MarkSnapshot: TypeAlias = dict[BufferInstance, tuple[bytes, bytes]]
"""For each buffer, its runs of equal marks: their values and their lengths."""


def _run_lengths(marks: Array) -> tuple[bytes, bytes]:
    ends = np.append(np.flatnonzero(marks[1:] != marks[:-1]) + 1, len(marks))
    return marks[ends - 1].tobytes(), np.diff(ends, prepend=0).tobytes()


class ShadowMemory:
    """The marks of every buffer. It is the `MarkTracker` that semantics are given."""

    def __init__(self, memories: DeviceMemory, origins: Mapping[Operation, int]) -> None:
        """`origins` are those of an earlier run, whose marks then mean the same in this one."""
        self.saw_input_offsets = False
        """Whether input data decided an offset in this task, so that another run's verdict may differ."""
        self._memories = memories
        self._arrays: dict[BufferInstance, Array] = {}
        self._read_only: dict[tuple[int, int], Array] = {}
        self.origins = dict(origins)
        """The mark of each op that undefined bytes have come from."""
        self._actions: dict[DecodedOp, MarkAction] = {}
        self._same_marks: dict[int, Array] = dict.fromkeys((CONSTANT, INPUT), NOTHING)

    def __getitem__(self, buffer: BufferInstance) -> Array:
        if buffer not in self._arrays:
            self._arrays[buffer] = self._new(buffer)
        return self._arrays[buffer]

    def renew(self, buffers: Iterable[BufferInstance]) -> None:
        """Makes on-chip buffers undefined again."""
        for buffer in buffers:
            self[buffer].fill(self.undefined_mark(buffer.op))

    @contextmanager
    def renamed(self, renaming: Mapping[BufferInstance, BufferInstance]) -> Generator[None, None, None]:
        """Within this, each key of `renaming` has the marks of its value."""
        during = {buffer: self[actual] for buffer, actual in renaming.items()}
        before = {buffer: self._arrays[buffer] for buffer in renaming if buffer in self._arrays}
        self._arrays |= during
        try:
            yield
        finally:
            for buffer in renaming:
                del self._arrays[buffer]
            self._arrays |= before

    def snapshot(self, buffers: Iterable[BufferInstance]) -> MarkSnapshot:
        """The marks of those `gm` buffers that have been touched and can change."""
        return {
            each: _run_lengths(self[each]) for each in buffers if each in self._arrays and not each.read_only
        }

    def restore(self, buffers: Iterable[BufferInstance], snapshot: MarkSnapshot) -> None:
        for buffer in buffers:
            self._arrays.pop(buffer, None)
        for buffer, (marks, lengths) in snapshot.items():
            self._arrays[buffer] = np.repeat(np.frombuffer(marks, np.uint8), np.frombuffer(lengths, np.intp))

    def mark_as_input(self, buffers: Iterable[BufferInstance]) -> None:
        """After a launch that depends on data, even which constant a byte holds may do so."""
        for buffer in buffers:
            if not buffer.read_only:
                np.maximum(self[buffer], INPUT, out=self[buffer])

    def undefined_scalar(self, read: Event) -> Undefined | None:
        buffer, offset, footprint, _ = accesses(read)[0]
        mark = int(footprint.read(self[buffer], offset).max())
        return Undefined(read, mark, self.origin(mark)) if mark > INPUT else None

    def end_task(self, freed: Iterable[BufferInstance]) -> None:
        self._actions.clear()
        self.saw_input_offsets = False
        for buffer in freed:
            self._arrays.pop(buffer, None)

    def origin(self, mark: int) -> str:
        if mark == PAST_THE_END:
            return "loaded from past the end of a buffer"
        if mark < PAST_THE_END or mark == ANY_ORIGIN:
            return "never written, or the padding of a load"
        op = next(op for op, each in self.origins.items() if each == mark)
        if isinstance(op, tiling.RoutineOp):
            return f"the scratch of the routine at {place(op)}"
        if isinstance(op, tiling.MmadOp):
            return f"the padding of the product at {place(op)}"
        if isinstance(op, tiling.Instruction):
            return f"the padding of the load at {place(op)}"
        return f"never written in the buffer from {place(op)}"

    def follow(
        self, decoded: DecodedOp, in_gm: BufferInstance | None, offset: int
    ) -> Sequence[BufferAccess] | None:
        """Updates the marks for an instruction that is about to run. Returns its accesses if they depend on data."""
        if decoded not in self._actions:
            places = [(self[access.buffer], access.offset) for access in decoded.on_chip]
            self._actions[decoded] = semantics_of(decoded).bind_marks(places, self)
        action = self._actions[decoded]
        if in_gm is None:
            return action(NOTHING, offset)
        end = decoded.gm_footprint.end
        if in_gm.read_only and in_gm not in self._arrays and offset + end <= in_gm.size:
            # All of its bytes have one mark, so it need not take memory for them.
            mark = self._first_mark(in_gm)
            if len(self._same_marks[mark]) < end:
                self._same_marks[mark] = np.full(end, mark, np.uint8)
            return action(self._same_marks[mark], 0)
        return action(self[in_gm], offset)

    def defined_mark(self, buffer: BufferInstance) -> int | None:
        """The mark of a `gm` buffer whose bytes are all constants, or all from the input."""
        if buffer.read_only and buffer not in self._arrays:
            return self._first_mark(buffer)
        marks = self[buffer]
        if marks is self._read_only.get((marks.item(0), buffer.size)):
            return marks.item(0)
        return _defined_mark(marks[: buffer.size])

    def data_places(self, decoded: DecodedOp) -> list[MemoryPlace]:
        return self._memories.places(decoded)

    def require_defined(self, access: BufferAccess, decides: str) -> None:
        mark = int(access.footprint.read(self[access.buffer], access.offset).max())
        if mark > INPUT:
            cause = f"{access}, which decide {decides} but are undefined: {self.origin(mark)}"
            raise PendingFault(FaultKind.UNINITIALISED, cause)
        self.saw_input_offsets |= mark == INPUT

    def undefined_mark(self, origin: Operation) -> int:
        return self.origins.setdefault(origin, min(PAST_THE_END + 1 + len(self.origins), ANY_ORIGIN))

    def _first_mark(self, buffer: BufferInstance) -> int:
        if buffer.constant is not None:
            return CONSTANT
        is_given = buffer.read_only or buffer in self._memories.host.initial
        return INPUT if is_given else self.undefined_mark(buffer.op)

    def _new(self, buffer: BufferInstance) -> Array:
        if buffer.memory is not Memory.GM:
            return np.full(len(self._memories.arrays[buffer.index]), self.undefined_mark(buffer.op), np.uint8)
        mark = self._first_mark(buffer)
        if buffer.read_only and (mark, buffer.size) in self._read_only:
            return self._read_only[mark, buffer.size]
        marks = np.zeros(buffer.size + BLOCK, np.uint8)  # pages that stay zero take no memory
        if mark:
            marks.fill(mark)
        marks[buffer.size :] = PAST_THE_END
        return self._read_only.setdefault((mark, buffer.size), marks) if buffer.read_only else marks


def _defined_mark(marks: Array) -> int | None:
    highest = int(marks.max(initial=CONSTANT))
    return highest if highest <= INPUT and marks.min(initial=highest) == highest else None


class AlikeCores:
    """Finds the cores of a launch that are sure to store the same marks, so that only the first need be followed.

    Cores are alike if they issue the same stream, load only defined bytes and the same constants, and no input
    data decides where marks go. That holds for most cores of a generated kernel.
    """

    def __init__(self, shadow: ShadowMemory, written: Collection[BufferInstance]) -> None:
        """For a kernel whose cores have no memory in common but `gm`, no flags between them and no scalar reads."""
        self._shadow, self._written, self._defined_mark = shadow, written, cache(shadow.defined_mark)
        self._followed: dict[Hashable, tuple[dict[int, int], dict[int, Sequence[BufferAccess]]]] = {}
        """The mark that each store wrote, by position, and the core's `exact` accesses."""
        self._key: Hashable = None
        self._stored: dict[int, int] = {}

    def try_repeat(self, trace: CoreTrace) -> bool:
        """Marks what a core stores, if an alike one was followed. If not, follow it, with `note_store` and `end`."""
        self._key, self._stored = self._key_of(trace), {}
        if self._key not in self._followed:
            return False
        stored, exact = self._followed[self._key]
        trace.exact |= exact
        for position, mark in stored.items():
            decoded, buffer, offset, _ = trace.events[position]
            assert buffer is not None
            decoded.gm_footprint.write(self._shadow[buffer], offset, mark)
        return True

    def note_store(self, position: int, event: Event) -> None:
        decoded, buffer, offset, _ = event
        if self._key and buffer:
            if (mark := _defined_mark(decoded.gm_footprint.read(self._shadow[buffer], offset))) is None:
                self._key = None
            else:
                self._stored[position] = mark

    def end(self, trace: CoreTrace) -> None:
        if self._key and not self._shadow.saw_input_offsets:
            self._followed[self._key] = self._stored, dict(trace.exact)

    def _key_of(self, trace: CoreTrace) -> Hashable:
        """None if what it loads is not simple enough."""
        loaded: list[Hashable] = []
        for position in trace.stream.in_gm:
            decoded, buffer, offset, _ = trace.events[position]
            if buffer is None or not decoded.gm_reads:
                continue
            if buffer in self._written or (mark := self._defined_mark(buffer)) is None:
                return None
            is_anywhere = mark == INPUT and offset + decoded.gm_footprint.end <= buffer.size
            loaded.append(None if is_anywhere else (buffer, offset))
        return trace.stream, *loaded


def undefined_result(
    buffer: BufferInstance, shadow: ShadowMemory, traces: Sequence[CoreTrace]
) -> DeviceFault:
    """The fault for a result with undefined bytes, at the instruction that last wrote the first of them."""
    marks = shadow[buffer][: buffer.size]
    start, byte = int(np.argmax(marks > INPUT)), Box(1)
    span = buffer.describe(start, start + int(np.argmax(np.append(marks[start:], 0) != marks[start])))
    problem = f"undefined in a result: {shadow.origin(int(marks[start]))}"
    for trace in reversed(traces):
        for position, event in reversed(list(enumerate(trace.events))):
            decoded, written, offset, _ = event
            if (
                written is buffer
                and decoded.gm_writes
                and share_a_byte(decoded.gm_footprint, offset, byte, start)
            ):
                cause = f"{describe(event, trace.core)} leaves {span} {problem}"
                found = fault(FaultKind.UNINITIALISED, decoded.op, cause)
                return Finding(trace.core.index, position, found).raised_in(trace.kernel.op)
    return fault(FaultKind.UNINITIALISED, buffer.op, f"{span} are {problem}")
