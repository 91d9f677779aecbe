"""The report as one HTML page that needs no scripts and no other file."""

from collections.abc import Sequence
from pathlib import Path
from string import Template

from ...hardware.soc import Soc
from ...hardware.units import Memory
from ...interpreter.device.report import LaunchTimeline, Report
from .charts import MAX_CORES_DRAWN, launches_chart, pipes_chart, pipes_legend, text, ub_chart
from .summary import caveat, counted, summary_rows

MAX_LAUNCHES_DRAWN = 6
MAX_LINES = 200


def html_report(
    name: str,
    soc: Soc,
    report: Report,
    launches: Sequence[LaunchTimeline],
    remarks: Sequence[str],
    least_traffic: tuple[int, int] | None,
) -> str:
    """`least_traffic` is the bytes read and written, or None if they are unknown."""
    figures = (
        f"<div><dt>{text(label)}</dt><dd>{text(figure).replace(' us', ' µs')}</dd></div>"
        for label, figure in summary_rows(report)
        if label != "gm traffic"
    )
    note = caveat(report)
    return Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8")).substitute(
        name=text(name),
        soc=text(soc.name),
        caveat=f'<p class="caveat">Note: {text(note)}.</p>' if note else "",
        figures="".join(figures),
        traffic=_traffic(report, least_traffic),
        launches=_launches(launches, soc),
        remarks=_lines(remarks) or "<p>The passes made no remarks.</p>",
    )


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
        verdict = "The least possible traffic is known only for a graph, and one of moderate size."
    elif sum(least):
        verdict = f"This is <b>{sum(moved) / sum(least):.2f} times</b> the least possible: "
        verdict += "the results, and the elements of the arguments that they depend on."
    else:
        verdict = "The results are empty."
    return f"<table>{rows}</table><p>{verdict}</p>"


def _launches(launches: Sequence[LaunchTimeline], soc: Soc) -> str:
    if not launches:
        return "<h2>Launches</h2><p>Nothing runs.</p>"
    longest = sorted(range(len(launches)), key=lambda at: launches[at].start_us - launches[at].end_us)
    parts = [f"<h2>Launches</h2>{launches_chart(launches)}"] if len(launches) > 1 else []
    if len(launches) > MAX_LAUNCHES_DRAWN:
        parts.append(f"<p>The {MAX_LAUNCHES_DRAWN} longest of the {len(launches):,} follow.</p>")
    parts += (_launch(at, launches[at], soc) for at in sorted(longest[:MAX_LAUNCHES_DRAWN]))
    return "\n".join(parts)


def _launch(number: int, launch: LaunchTimeline, soc: Soc) -> str:
    where = counted(launch.cores, "core") if launch.cores else "the AI CPU"
    parts = [
        f"<h2>Launch {number}: {text(launch.name)} "
        f"<small>{launch.end_us - launch.start_us:,.2f} µs on {where}</small></h2>"
    ]
    if launch.plan:
        parts.append(f"<h3>Tiling plan</h3>{_lines(launch.plan)}")
    if launch.spans:
        parts.append(
            f"<h3>Pipes <small>{_pipe_notes(launch)}</small></h3>{pipes_chart(launch)}{pipes_legend(launch)}"
        )
    if any(buffer.memory is Memory.UB for buffer in launch.buffers):
        note = f"each buffer's addresses and lifetime on the busiest core, which has {soc.capacity[Memory.UB]:,} bytes"
        parts.append(f"<h3>Unified Buffer <small>{note}</small></h3>{ub_chart(launch)}")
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
