"""The report as one HTML page that needs no scripts and no other file."""

from collections.abc import Sequence
from pathlib import Path
from string import Template

from ...hardware.soc import Soc
from ...hardware.units import Memory
from ...interpreter.device.report import KernelReport, LaunchTimeline, Report
from .charts import (
    MAX_CORES_DRAWN,
    bound_style,
    launches_chart,
    memory_chart,
    pipes_chart,
    pipes_legend,
    text,
)
from .kernel_table import ALIGNMENT, HEADINGS, KernelRow, kernel_rows, time_by_bound
from .roofline import roofline_chart
from .summary import caveat, counted, summary_rows

MAX_LAUNCHES_DRAWN = 6
MAX_KERNELS_LISTED = 200
MAX_LINES = 200
_ROWS_SHOWN = 15
"""The others fold away, so that the roofline stays near the top."""
_LAUNCH_BYTES = 1_200_000
"""What the sections on single launches may take together."""

_MEMORIES = {Memory.UB: "Unified Buffer"} | {
    each: each.name for each in (Memory.L1, Memory.L0A, Memory.L0B, Memory.L0C)
}


def launches_to_draw(report: Report, soc: Soc) -> list[int]:
    """The positions of the launches that the page shows in detail: the first of each of the slowest kernels."""
    return [row.launches[0] for row in kernel_rows(report, soc)[:MAX_LAUNCHES_DRAWN]]


def html_report(
    name: str,
    soc: Soc,
    report: Report,
    launches: Sequence[LaunchTimeline],
    remarks: Sequence[str],
    least_traffic: tuple[int, int] | None,
    description: str = "",
) -> str:
    """`least_traffic` is the bytes read and written, or None if they are unknown."""
    figures = (
        f"<div><dt>{text(label)}</dt><dd>{text(figure).replace(' us', ' µs')}</dd></div>"
        for label, figure in summary_rows(report, with_workspace=report.workspace_bytes > 0)
        if label != "gm traffic"
    )
    note, rows = caveat(report, soc), kernel_rows(report, soc)
    return Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8")).substitute(
        name=text(name),
        soc=text(soc.name),
        description=f"{text(description)}. " if description else "",
        figures="".join(figures),
        kernels=_kernels(rows),
        caveat=f'<p class="caveat">* {text(note[0].upper() + note[1:])}.</p>' if note else "",
        overview=_overview(report, rows, soc),
        traffic=_traffic(report, least_traffic),
        launches=_launches(report, rows, launches, soc),
        remarks=_lines(remarks) or "<p>The passes made no remarks.</p>",
    )


def _kernels(rows: Sequence[KernelRow]) -> str:
    if not rows:
        return "<p>Nothing runs.</p>"
    parts = [_kernel_table(rows[:_ROWS_SHOWN], 1)]
    if rest := rows[_ROWS_SHOWN:]:
        listed = rows[_ROWS_SHOWN:MAX_KERNELS_LISTED]
        parts.append(
            f"<details><summary>{len(rest):,} more, with {sum(row.share for row in rest):.1%} of the time"
            f"{f'; the first {len(listed)} follow' if len(listed) < len(rest) else ''}</summary>"
            f"{_kernel_table(listed, _ROWS_SHOWN + 1)}</details>"
        )
    return "".join(parts)


def _kernel_table(rows: Sequence[KernelRow], first_number: int) -> str:
    """The module and the source, which are the last two cells of a row, go under the kernel's name."""
    sides = ["" if side == ">" else ' class="left"' for side in ALIGNMENT]
    headings = (
        f"<th{side}>{'µs' if name == 'us' else name}</th>"
        for name, side in zip(HEADINGS[:-2], sides, strict=False)
    )
    lines = [f"<tr><th></th>{''.join(headings)}</tr>"]
    for number, row in enumerate(rows, first_number):
        name, *figures, bound, module, source = (text(cell, 100) for cell in row.cells())
        lines.append(
            f'<tr><td>{number}</td><td class="left name"><b>{name}</b> <small>{module} {source}</small></td>'
            f"{''.join(f'<td>{figure}</td>' for figure in figures)}"
            f'<td class="left"><i class="{bound_style(row.bound)}"></i>{bound}</td></tr>'
        )
    return f'<table class="kernels">{"".join(lines)}</table>'


def _overview(report: Report, rows: Sequence[KernelRow], soc: Soc) -> str:
    parts: list[str] = []
    if roofline := roofline_chart(rows[:MAX_KERNELS_LISTED], soc):
        keys = "".join(
            f'<i class="{bound_style(name)}"></i>{name}: {time / report.time_us:.0%}'
            for name, time in time_by_bound(report.kernels)
        )
        parts.append(
            "<h2>Roofline <small>a dot for each kernel with 0.1% of the time or more, sized by its share</small></h2>"
        )
        parts.append(f'{roofline}<p class="legend">Bound by{keys}</p>')
    if len(report.kernels) > 1:
        parts.append(f"<h2>Launches <small>by what bounds them</small></h2>{launches_chart(report.kernels)}")
    return "".join(parts)


def _traffic(report: Report, least: tuple[int, int] | None) -> str:
    moved = (report.gm_read_bytes, report.gm_write_bytes)
    scale = max(*moved, *(least or ()), 1)

    def bar(label: str, size: int, style: str) -> str:
        return (
            f'<tr><th>{label}</th><td class="number">{size:,} bytes</td>'
            f'<td class="wide"><div class="{style}" style="width:{100 * size / scale:.1f}%"></div></td></tr>'
        )

    rows = ""
    for index, label in enumerate(("read", "written")):
        rows += bar(label, moved[index], "moved")
        rows += bar("least possible", least[index], "least") if least else ""
    if least is None:
        verdict = "<code>xdsl-ascend run</code> compares this with the least possible, for a graph of moderate size."
    elif sum(least):
        verdict = f"This is <b>{sum(moved) / sum(least):.2f} times</b> the least possible: "
        verdict += "the results, and the elements of the arguments that they depend on."
    else:
        verdict = "The results are empty."
    return f"<table>{rows}</table><p>{verdict}</p>"


def _launches(report: Report, rows: Sequence[KernelRow], launches: Sequence[LaunchTimeline], soc: Soc) -> str:
    sections, room = list[str](), _LAUNCH_BYTES
    for number, row in enumerate(rows[:MAX_LAUNCHES_DRAWN], 1):
        at = row.launches[0]
        section = _launch(number, at, report.kernels[at], launches[at], soc)
        if (room := room - len(section.encode())) < 0:
            break
        sections.append(section)
    if len(sections) < len(rows):
        sections.insert(0, f"<p>The {len(sections)} slowest of the {len(rows):,} kernels follow.</p>")
    return "\n".join(sections)


def _launch(number: int, position: int, kernel: KernelReport, launch: LaunchTimeline, soc: Soc) -> str:
    where = counted(launch.cores, "core") if launch.cores else "the AI CPU"
    module = f" of {text(kernel.module)}" if kernel.module else ""
    parts = [
        f"<h2>Kernel {number}: {text(launch.name)} "
        f"<small>launch {position}{module}, {kernel.time_us:,.2f} µs on {where}</small></h2>"
    ]
    if launch.plan:
        parts.append(f"<h3>Tiling plan</h3>{_lines(launch.plan)}")
    if launch.spans:
        chart = pipes_chart(launch) + pipes_legend(launch, kernel.busy)
        parts.append(f"<h3>Pipes <small>{_pipe_notes(launch)}</small></h3>{chart}")
    for memory, name in _MEMORIES.items():
        if any(buffer.memory is memory for buffer in launch.buffers):
            note = f"each buffer's addresses and lifetime on the slowest core, which has {soc.capacity[memory]:,} bytes"
            parts.append(f"<h3>{name} <small>{note}</small></h3>{memory_chart(launch, memory)}")
    return f'<section class="launch">{"".join(parts)}</section>'


def _pipe_notes(launch: LaunchTimeline) -> str:
    wait_us = min(span.start_us for span in launch.spans) - launch.start_us
    notes = [f"after {wait_us:,.2f} µs of launch cost"]
    if launch.cores > MAX_CORES_DRAWN:
        notes.append(f"{MAX_CORES_DRAWN} of the cores")
    if launch.shortened:
        notes.append("long loops show only some of their iterations")
    return "; ".join([*notes, "hover over a bar for its source line"])


def _lines(lines: Sequence[str]) -> str:
    shown = [text(line) for line in lines[:MAX_LINES]]
    if len(lines) > MAX_LINES:
        shown.append(f"… and {len(lines) - MAX_LINES:,} more")
    return "<pre>" + "\n".join(shown) + "</pre>" if shown else ""
