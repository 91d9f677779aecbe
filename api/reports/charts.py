"""Draws timelines as SVG whose size does not grow with the length of a kernel."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from html import escape
from math import floor, log10

from ...dialects.locations import printable
from ...hardware.units import Memory, Pipe
from ...interpreter.device.report import LaunchTimeline
from .summary import spell_unit

MAX_CORES_DRAWN = 4
MAX_BUFFERS_DRAWN = 200
MAX_BARS_A_ROW = 120

_LEFT, _PLOT, _RIGHT = 110, 920, 30
_ROW, _AXIS, _MAP = 18, 22, 220
_PIPE_ORDER = (Pipe.S, Pipe.MTE2, Pipe.MTE1, Pipe.M, Pipe.V, Pipe.FIX, Pipe.MTE3)
_BUFFER_COLOURS = 6


@dataclass(frozen=True)
class _Bar:
    start_us: float
    end_us: float
    title: str
    merged: int = 0


def text(words: str, limit: int = 300) -> str:
    """`words`, shortened and escaped for HTML."""
    return escape(printable(words if len(words) <= limit else f"{words[: limit - 1]}…"))


def launches_chart(launches: Sequence[LaunchTimeline]) -> str:
    chart = _Chart(0, launches[-1].end_us)
    for label, on_cores in (("launches", True), ("AI CPU", False)):
        if chosen := [launch for launch in launches if bool(launch.cores) == on_cores]:
            chart.row(label, "launch", [_Bar(each.start_us, each.end_us, each.name) for each in chosen])
    return chart.svg("The launches over time")


def pipes_chart(launch: LaunchTimeline) -> str:
    """A row for each pipe of some cores, from the first to the last."""
    rows: dict[tuple[int, Pipe], list[_Bar]] = defaultdict(list)
    for span in launch.spans:
        rows[span.core, span.pipe].append(_Bar(span.start_us, span.end_us, f"{span.name} at {span.place}"))
    cores = sorted({core for core, _ in rows})
    picks = {round(step * (len(cores) - 1) / (MAX_CORES_DRAWN - 1)) for step in range(MAX_CORES_DRAWN)}
    chart = _Chart(*_period(launch))
    for core in (cores[pick] for pick in sorted(picks)):
        for pipe in _PIPE_ORDER:
            if bars := rows.get((core, pipe)):
                chart.row(f"core {core} {pipe.name}", pipe.name.lower(), bars)
        chart.height += _ROW // 3
    return chart.svg("The pipes over time")


def pipes_legend(launch: LaunchTimeline) -> str:
    used = {span.pipe for span in launch.spans}
    keys = (
        f'<i class="{pipe.name.lower()}"></i>{spell_unit(pipe.name)}' for pipe in _PIPE_ORDER if pipe in used
    )
    return f'<p class="legend">{"".join(keys)}</p>'


def ub_chart(launch: LaunchTimeline) -> str:
    """A box for each buffer, with addresses on the vertical axis and time on the horizontal one."""
    buffers = sorted((b for b in launch.buffers if b.memory is Memory.UB), key=lambda b: -b.size)
    del buffers[MAX_BUFFERS_DRAWN:]
    top = max(1, *(buffer.address + buffer.size for buffer in buffers))
    colours: dict[str, int] = {}
    chart = _Chart(*_period(launch))
    chart.label(f"{top:,} B", 11)
    chart.label("0", _MAP)
    for buffer in buffers:
        caption = f"{buffer.name}: {buffer.size:,} bytes"
        title = f"{caption} at {buffer.address:,}, from {buffer.place}"
        y, height = _MAP * (1 - (buffer.address + buffer.size) / top), _MAP * buffer.size / top
        colour = colours.setdefault(buffer.name.partition("[")[0], len(colours))  # copies share one
        style = f"buffer b{colour % _BUFFER_COLOURS}"
        chart.box(_Bar(buffer.start_us, buffer.end_us, title), style, y, max(height, 1), caption)
    chart.height = _MAP
    return chart.svg("The Unified Buffer over time")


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

    def row(self, label: str, style: str, bars: Iterable[_Bar]) -> None:
        self.label(label, self.height + _ROW - 6)
        for bar in _thinned(bars, self.length_us / MAX_BARS_A_ROW):
            self.box(bar, style, self.height + 1, _ROW - 3)
        self.height += _ROW

    def box(self, bar: _Bar, style: str, y: float, height: float, caption: str = "") -> None:
        x, width = self.x(bar.start_us), max(self.x(bar.end_us) - self.x(bar.start_us), 1)
        more = f", and {bar.merged:,} more" if bar.merged else ""
        self.parts.append(
            f'<rect class="{style}{" merged" if bar.merged else ""}" x="{x:.1f}" y="{y:.1f}" '
            f'width="{width:.1f}" height="{height:.1f}"><title>{text(bar.title, 160)}{more}</title></rect>'
        )
        if caption and height >= 11 and width >= 40:
            words = text(caption, int(width / 7))
            self.parts.append(f'<text x="{x + 4:.1f}" y="{y + height / 2 + 4:.1f}">{words}</text>')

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


def _thinned(bars: Iterable[_Bar], slot_us: float) -> list[_Bar]:
    """If there are too many bars to draw, merges those that start in the same slot of time."""
    ordered = sorted(bars, key=lambda bar: bar.start_us)
    if len(ordered) <= MAX_BARS_A_ROW:
        return ordered
    kept = ordered[:1]
    for bar in ordered[1:]:
        if bar.start_us < (last := kept[-1]).start_us + slot_us:
            kept[-1] = replace(last, end_us=max(last.end_us, bar.end_us), merged=last.merged + 1)
        else:
            kept.append(bar)
    return kept
