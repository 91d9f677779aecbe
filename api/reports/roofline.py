"""Draws each kernel's rate of arithmetic against its arithmetic per byte, under the chip's peaks, as SVG."""

from collections.abc import Sequence
from math import ceil, floor, log10, sqrt

from ...hardware.costs import cube_peak_tflops, vector_peak_tflops
from ...hardware.soc import Soc
from .charts import bound_style, text
from .kernel_table import KernelRow

_LEFT, _TOP, _WIDTH, _HEIGHT, _MARGIN = 130, 12, 900, 260, 40
_MAX_NUMBERED = 12
_LEAST_SHARE = 0.001
"""Of the time. A lesser kernel would only stretch the axes."""


def roofline_chart(rows: Sequence[KernelRow], soc: Soc) -> str:
    """A dot for each kernel that computes and moves data, numbered as in `rows`. Empty if there is none."""
    dots = [(number, row) for number, row in enumerate(rows, 1) if row.tflops and row.gm_bytes]
    dots = [(number, row) for number, row in dots if row.share >= _LEAST_SHARE]
    if not dots:
        return ""
    peaks = {"cube, 16 bits": cube_peak_tflops(soc, 16), "vector, f32": vector_peak_tflops(soc, 32)}
    peaks = {name: peak for name, peak in peaks.items() if peak}
    slopes = {"memory": soc.timing.memory_read_gbps / 1000, "L2": soc.timing.l2_gbps / 1000}
    top, ridge = max(peaks.values()), max(peaks.values()) / slopes["memory"]
    across = _Axis([0.2, 2 * ridge, *(row.flops / row.gm_bytes for _, row in dots)], _LEFT, _WIDTH)
    up = _Axis([*peaks.values(), *(row.tflops for _, row in dots)], _TOP + _HEIGHT, -_HEIGHT)
    parts = _grid(across, up)
    for slope in slopes.values():
        start = max(across.least, up.least / slope)
        parts.append(
            _line("roof", across.at(start), up.at(start * slope), across.at(top / slope), up.at(top))
        )
    for name, peak in peaks.items():
        left = across.at(max(peak / max(slopes.values()), across.least))
        parts.append(_line("roof", left, up.at(peak), _LEFT + _WIDTH, up.at(peak)))
        parts.append(_label("label", _LEFT + _WIDTH - 4, up.at(peak) - 4, f"{name}: {peak:,.1f} TFLOP/s"))
    for name, slope in slopes.items():
        # The slower roof is labelled on its right and the faster on its left, so that neither label crosses one.
        is_fastest, height = slope == max(slopes.values()), top / 4
        x = across.at(height / slope) + (-14 if is_fastest else 18)
        parts.append(
            _label(
                "label" if is_fastest else "note",
                x,
                up.at(height) + (0 if is_fastest else 10),
                f"{name}: {slope:.3g} TB/s",
            )
        )
    parts += (_dot(number, row, across, up) for number, row in reversed(dots))
    box = f"0 0 {_LEFT + _WIDTH + 30} {_TOP + _HEIGHT + _MARGIN}"
    return f'<svg viewBox="{box}" role="img" aria-label="The roofline">{"".join(parts)}</svg>'


class _Axis:
    """A logarithmic axis of whole decades that holds some values with room to spare."""

    def __init__(self, values: Sequence[float], start: float, length: float) -> None:
        self.decades = range(floor(log10(min(values) / 1.5)), ceil(log10(max(values) * 1.5)) + 1)
        self.least = 10.0 ** self.decades[0]
        self._start, self._decade = start, length / (len(self.decades) - 1)

    def at(self, value: float) -> float:
        return self._start + self._decade * (log10(value) - self.decades[0])


def _grid(across: _Axis, up: _Axis) -> list[str]:
    parts, bottom = list[str](), _TOP + _HEIGHT
    for value in (10.0**decade for decade in across.decades):
        x = across.at(value)
        parts += _line("grid", x, _TOP, x, bottom), _label("tick", x, bottom + 15, f"{value:,g}")
    for value in (10.0**decade for decade in up.decades):
        y = up.at(value)
        parts += _line("grid", _LEFT, y, _LEFT + _WIDTH, y), _label("label", _LEFT - 8, y + 4, f"{value:,g}")
    parts.append(
        _label("tick", _LEFT + _WIDTH / 2, bottom + 33, "FLOPs for each byte to or from global memory")
    )
    parts.append(_label("note", 0, _TOP + _HEIGHT / 2, "TFLOP/s"))
    return parts


def _dot(number: int, row: KernelRow, across: _Axis, up: _Axis) -> str:
    x, y, radius = across.at(row.flops / row.gm_bytes), up.at(row.tflops), 3 + 14 * sqrt(row.share)
    title = text(f"{number}. {row.name} {row.module}", 100) + f": {row.share:.1%} of the time"
    circle = f'<circle class="{bound_style(row.bound)}" cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}">'
    caption = _label("number", x, y + 4, str(number)) if number <= _MAX_NUMBERED and radius >= 6 else ""
    return f"{circle}<title>{title}</title></circle>{caption}"


def _line(style: str, x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<line class="{style}" x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"/>'


def _label(style: str, x: float, y: float, words: str) -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y:.1f}">{words}</text>'
