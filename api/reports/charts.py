"""Draws timelines as SVG whose size does not grow with the length of a kernel."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from itertools import accumulate
from math import floor, log10

from ...dialects.locations import printable
from ...hardware.units import Memory, Pipe
from ...interpreter.device.report import KernelReport, LaunchTimeline
from .kernel_table import bound, short_place
from .summary import spell_unit

MAX_CORES_DRAWN = 4
MAX_BUFFERS_DRAWN = 200
MAX_BARS_A_ROW = 120
_MAX_LAUNCHES_A_ROW = 400

_LEFT, _PLOT, _RIGHT = 130, 900, 30
_ROW, _AXIS, _MAP = 18, 22, 220
_PIPE_ORDER = (Pipe.S, Pipe.MTE2, Pipe.MTE1, Pipe.M, Pipe.V, Pipe.FIX, Pipe.MTE3)
_BUFFER_COLOURS = 6


@dataclass(frozen=True)
class _Bar:
    start_us: float
    end_us: float
    title: str
    is_merged: bool = False


def text(words: str, limit: int = 300) -> str:
    """`words`, shortened and escaped for HTML."""
    return escape(printable(words if len(words) <= limit else f"{words[: limit - 1]}…"))


def bound_style(name: str) -> str:
    return f"by-{name.lower().replace(' ', '-')}"


def launches_chart(kernels: Sequence[KernelReport]) -> str:
    """A row for each thing that bounds some launches."""
    ends = list(accumulate(kernel.time_us for kernel in kernels))
    rows: dict[str, list[_Bar]] = defaultdict(list)
    for kernel, end in zip(kernels, ends, strict=True):
        rows[bound(kernel)].append(_Bar(end - kernel.time_us, end, f"{kernel.name} {kernel.module}".strip()))
    chart = _Chart(0, ends[-1])
    for name, bars in sorted(rows.items()):
        chart.row(name, bound_style(name), bars, _MAX_LAUNCHES_A_ROW)
    return chart.svg("The launches over time")


def pipes_chart(launch: LaunchTimeline) -> str:
    """A row for each pipe of some cores, from the first to the last."""
    rows: dict[tuple[int, Pipe], list[_Bar]] = defaultdict(list)
    for span in launch.spans:
        moved = span.transfer and f", {span.transfer.size:,} bytes from {span.transfer.source},"
        title = f"{span.name}{moved or ''} at {short_place(span.place)}"
        rows[span.core, span.pipe].append(_Bar(span.start_us, span.end_us, title))
    cores = sorted({core for core, _ in rows})
    picks = {round(step * (len(cores) - 1) / (MAX_CORES_DRAWN - 1)) for step in range(MAX_CORES_DRAWN)}
    chart = _Chart(*_period(launch))
    for core in (cores[pick] for pick in sorted(picks)):
        for pipe in _PIPE_ORDER:
            if bars := rows.get((core, pipe)):
                chart.row(f"{launch.core_names[core]} {pipe.name}", pipe.name.lower(), bars)
        chart.height += _ROW // 3
    return chart.svg("The pipes over time")


def pipes_legend(launch: LaunchTimeline, busy: Mapping[str, float]) -> str:
    used = {span.pipe for span in launch.spans}
    keys = (
        f'<i class="{pipe.name.lower()}"></i>{spell_unit(pipe.name)}: {busy.get(pipe.name, 0):.0%}'
        for pipe in _PIPE_ORDER
        if pipe in used
    )
    return f'<p class="legend">Busy{"".join(keys)}</p>'


def memory_chart(launch: LaunchTimeline, memory: Memory) -> str:
    """A box for each buffer, with addresses on the vertical axis and time on the horizontal one."""
    buffers = sorted((b for b in launch.buffers if b.memory is memory), key=lambda b: -b.size)
    del buffers[MAX_BUFFERS_DRAWN:]
    top = max(1, *(buffer.address + buffer.size for buffer in buffers))
    full = min(_MAP, _ROW * (len(buffers) + 1))
    colours: dict[str, int] = {}
    chart = _Chart(*_period(launch))
    chart.label(f"{top:,} B", 11)
    chart.label("0", full)
    for buffer in buffers:
        caption = f"{buffer.name}: {buffer.size:,} bytes"
        title = f"{caption} at {buffer.address:,}, from {short_place(buffer.place)}"
        y, height = full * (1 - (buffer.address + buffer.size) / top), full * buffer.size / top
        colour = colours.setdefault(buffer.name.partition("[")[0], len(colours))  # copies share one
        bar = _Bar(buffer.start_us, buffer.end_us, title)
        chart.boxes([bar], f"buffer b{colour % _BUFFER_COLOURS}", y, max(height, 1))
        chart.caption(bar, y, height, caption)
    chart.height = full
    return chart.svg(f"{memory.name} over time")


class _Chart:
    """Boxes over one axis of time."""

    def __init__(self, start_us: float, end_us: float) -> None:
        self.start_us, self.length_us = start_us, max(end_us - start_us, 1e-3)
        self.height = 0
        self.parts: list[str] = []

    def x(self, time_us: float) -> float:
        return _LEFT + _PLOT * (time_us - self.start_us) / self.length_us

    def label(self, words: str, y: float) -> None:
        self.parts.append(f'<text class="label" x="{_LEFT - 8}" y="{y:.0f}">{text(words)}</text>')

    def row(self, label: str, style: str, bars: Iterable[_Bar], most: int = MAX_BARS_A_ROW) -> None:
        self.label(label, self.height + _ROW - 6)
        by_title: dict[str, list[_Bar]] = defaultdict(list)
        for bar in _thinned(bars, most, self.length_us / most):
            by_title[bar.title].append(bar)
        for alike in by_title.values():
            self.boxes(alike, style, self.height + 1, _ROW - 3)
        self.height += _ROW

    def boxes(self, bars: Sequence[_Bar], style: str, y: float, height: float) -> None:
        """Bars with one title, which is written once."""
        self.parts.append(f'<g class="{style}"><title>{text(bars[0].title, 160)}</title>')
        for bar in bars:
            x, width = self.x(bar.start_us), max(self.x(bar.end_us) - self.x(bar.start_us), 1)
            merged = ' class="merged"' if bar.is_merged else ""
            self.parts.append(
                f'<rect{merged} x="{x:.1f}" y="{y:.4g}" width="{width:.1f}" height="{height:.4g}"/>'
            )
        self.parts.append("</g>")

    def caption(self, bar: _Bar, y: float, height: float, words: str) -> None:
        x, width = self.x(bar.start_us), self.x(bar.end_us) - self.x(bar.start_us)
        if height >= 11 and width >= 40:
            shown = text(words, int(width / 7))
            self.parts.append(f'<text x="{x + 4:.1f}" y="{y + height / 2 + 4:.1f}">{shown}</text>')

    def svg(self, description: str) -> str:
        power = 10.0 ** floor(log10(self.length_us / 8))
        step = next(power * factor for factor in (1, 2, 5, 10) if self.length_us / (power * factor) <= 10)
        first = -int(-self.start_us // step)
        ticks = [
            f'<line x1="{self.x(at):.1f}" x2="{self.x(at):.1f}" y2="{self.height + 4}"/>'
            f'<text class="tick" x="{self.x(at):.1f}" y="{self.height + _AXIS - 5}">{at:,.9g} µs</text>'
            for at in (step * index for index in range(first, first + 11))
            if at <= self.start_us + self.length_us
        ]
        box = f"0 0 {_LEFT + _PLOT + _RIGHT} {self.height + _AXIS}"
        return (
            f'<svg viewBox="{box}" role="img" aria-label="{description}">{"".join(ticks + self.parts)}</svg>'
        )


def _period(launch: LaunchTimeline) -> tuple[float, float]:
    """From a launch's first instruction to the last one that its timeline holds."""
    work = (*launch.spans, *launch.buffers)
    return min(each.start_us for each in work), max(each.end_us for each in work)


def _thinned(bars: Iterable[_Bar], most: int, slot_us: float) -> list[_Bar]:
    """If there are too many bars to draw, merges those that start in the same slot of time."""
    ordered = sorted(bars, key=lambda bar: bar.start_us)
    if len(ordered) <= most:
        return ordered
    kept = ordered[:1]
    for bar in ordered[1:]:
        if bar.start_us < (last := kept[-1]).start_us + slot_us:
            kept[-1] = replace(last, end_us=max(last.end_us, bar.end_us), is_merged=True)
        else:
            kept.append(bar)
    return kept
