"""Lays out when the pipes and the buffers of one launch are in use."""

from __future__ import annotations

from collections.abc import Iterator

from ...dialects.locations import place
from .buffers import Buffer
from .report import BufferSpan, LaunchTimeline, Span
from .timing import CoreTime, LaunchTime


def launch_timeline(launch: LaunchTime, start_us: float, end_us: float) -> LaunchTimeline:
    op, begin_us = launch.kernel.op, start_us + launch.overhead_ns / 1000
    return LaunchTimeline(
        name=op.kernel_name.data,
        plan=tuple(line.data for line in op.plan),
        cores=launch.kernel.cores,
        start_us=start_us,
        end_us=end_us,
        spans=tuple(_spans(launch, begin_us)),
        buffers=tuple(_lifetimes(launch.slowest, begin_us)),
        shortened=any(core.end_ns != core.played.end for core in launch.cores),
    )


def _spans(launch: LaunchTime, begin_us: float) -> Iterator[Span]:
    for number, core in enumerate(launch.cores):
        for position, start, end in core.played.spans:
            step = core.trace.events[position][0]
            name = f"{step.op.name} {step.form.op.spell_words() if step.form else ''}".strip()
            yield Span(
                number, step.pipe, begin_us + start / 1000, begin_us + end / 1000, name, place(step.op)
            )


def _lifetimes(core: CoreTime, begin_us: float) -> Iterator[BufferSpan]:
    lives: dict[Buffer, tuple[float, float]] = {}
    for position, start, end in core.played.spans:
        for access in core.trace.events[position][0].on_chip:
            first, last = lives.get(access.buffer, (start, end))
            lives[access.buffer] = min(first, start), max(last, end)
    for buffer, (first, last) in lives.items():
        times = begin_us + first / 1000, begin_us + last / 1000
        yield BufferSpan(buffer.name, buffer.memory, buffer.address, buffer.size, *times, place(buffer.op))
