"""Turns the simulation of a launch into its timeline, with the names and places that the program has."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from xdsl.ir import Operation

from ....dialects import tiling
from ....dialects.locations import place, printable
from ....hardware.units import Memory, Pipe
from ..events import BufferAccess, BufferInstance, Event, accesses
from ..execution.host import HostProgram, HostTask
from ..execution.translation import copy_name
from ..faults import name_of
from ..report import BufferSpan, LaunchTimeline, Span, Transfer, Wait
from .launch import LaunchTime

_COPYING = (Pipe.MTE1, Pipe.MTE2, Pipe.MTE3, Pipe.FIX)


def launch_timeline(
    host: HostProgram, task: HostTask, launch: LaunchTime, start_us: float, end_us: float, is_detailed: bool
) -> LaunchTimeline:
    op = task.op
    assert isinstance(op, tiling.LaunchOp)
    outline = LaunchTimeline(
        name=op.kernel_name.data,
        plan=tuple(line.data for line in op.plan),
        cores=launch.kernel.cores,
        start_us=start_us,
        end_us=end_us,
        spans=(),
        buffers=(),
        shortened=any(core.end_ns != core.played.end for core in launch.cores),
        core_names=tuple(core.name for team in launch.kernel.teams for core in team),
    )
    if not is_detailed:
        return outline
    details = _Details(host, task, launch, start_us + launch.overhead_ns / 1000)
    return replace(
        outline, spans=tuple(details.spans()), buffers=tuple(details.buffers()), waits=tuple(details.waits())
    )


class _Details:
    """The launch may have been timed on an equal one, so names and locations are taken from the task's own ops."""

    def __init__(self, host: HostProgram, task: HostTask, launch: LaunchTime, begin_us: float) -> None:
        self._host, self._task, self._launch, self._begin_us = host, task, launch, begin_us
        self._own = dict(zip(launch.kernel.op.walk(), task.op.walk(), strict=True))

    def spans(self) -> Iterator[Span]:
        for number, core in enumerate(self._launch.cores):
            for position, start, end in core.played.spans:
                yield self._span(number, position, start, end)

    def waits(self) -> Iterator[Wait]:
        for team in self._launch.kernel.teams:
            for core in team:
                for position, start, signal in self._launch.cores[core.index].played.stalls:
                    yield Wait(
                        self._span(core.index, position, start, signal.arrival),
                        self._span(team[signal.core].index, signal.position, signal.sent, signal.sent),
                    )

    def buffers(self) -> Iterator[BufferSpan]:
        seen: set[tuple[Operation, int]] = set()
        for core in self._launch.slowest_of_each_kind:
            lives: dict[BufferInstance, tuple[float, float]] = {}
            for position, start, end in core.played.spans:
                for access in core.trace.events[position].decoded.on_chip:
                    first, last = lives.get(access.buffer, (start, end))
                    lives[access.buffer] = min(first, start), max(last, end)
            for buffer, (first, last) in lives.items():
                if (buffer.op, buffer.copy) not in seen:
                    seen.add((buffer.op, buffer.copy))
                    name, where = self._on_chip_name(buffer), place(self._own[buffer.op])
                    yield BufferSpan(
                        name,
                        buffer.memory,
                        buffer.address,
                        buffer.size,
                        self._us(first),
                        self._us(last),
                        where,
                    )

    def _us(self, ns: float) -> float:
        return self._begin_us + ns / 1000

    def _span(self, core: int, position: int, start: float, end: float) -> Span:
        event = self._launch.cores[core].trace.events[position]
        decoded = event.decoded
        words = decoded.sized.op.spell_words() if decoded.sized else decoded.flag or decoded.cross_flag
        name, where = f"{name_of(decoded.op)} {words}".strip(), place(self._own[decoded.op])
        return Span(
            core, decoded.pipe, self._us(start), self._us(end), name, where, self._transfer(core, event)
        )

    def _transfer(self, core: int, event: Event) -> Transfer | None:
        if event.decoded.pipe not in _COPYING or len(ends := accesses(event)) < 2:
            return None
        size = (event.decoded.gm_footprint if event.gm_buffer else ends[-1].footprint).size
        return Transfer(self._end(core, event, ends[0]), self._end(core, event, ends[-1]), size)

    def _end(self, core: int, event: Event, access: BufferAccess) -> str:
        buffer = access.buffer
        if buffer.memory is not Memory.GM:
            return f"{buffer.memory} {self._on_chip_name(buffer)}"
        # Cores with equal costs share one simulation, and each may pick another buffer of a list.
        is_own_trace = self._launch.cores[core].trace.core.index == core
        if is_own_trace or event.decoded.op.operands[event.decoded.gm_position or 0] in self._host.by_value:
            return f"gm {self._task.renaming.get(buffer, buffer).name}"
        return "gm, one of a list"

    def _on_chip_name(self, buffer: BufferInstance) -> str:
        alloc = self._own[buffer.op]
        assert isinstance(alloc, tiling.AllocOp)
        return printable(f"%{copy_name(alloc, buffer.copy)}")
