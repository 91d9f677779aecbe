"""A report in words, as the terminal and the HTML page show it."""

from collections import Counter

from ...hardware.soc import Soc
from ...interpreter.device.report import LAUNCH, Report

_UNITS = {
    "S": "scalar unit",
    "V": "vector unit",
    "M": "cube unit",
    "MTE1": "copies from L1",
    "MTE2": "loads",
    "MTE3": "stores",
    "FIX": "copies from L0C",
}


def summary_rows(report: Report, with_workspace: bool = True) -> list[tuple[str, str]]:
    """Labels and their figures. In Ascend C source, workspace is a buffer like any other, so it has no figure."""
    with_l2 = ", with the help of L2" if report.bandwidth_share > 1 else ""
    return [
        ("launches", spell_launches(report)),
        ("gm traffic", f"{report.gm_read_bytes:,} bytes read, {report.gm_write_bytes:,} written"),
        ("UB peak", f"{report.ub_peak_bytes:,} bytes"),
        *([("workspace", f"{report.workspace_bytes:,} bytes")] if with_workspace else []),
        ("modelled time", f"{report.time_us:,.2f} us"),
        (
            "bottleneck",
            "launch cost" if report.bottleneck == LAUNCH else spell_unit(report.bottleneck) or "none",
        ),
        ("launch cost", f"{report.launch_share:.0%} of the time"),
        ("bandwidth", f"{report.bandwidth_share:.0%} of the memory's peak{with_l2}"),
    ]


def spell_unit(name: str) -> str:
    """Such as `MTE2 (loads)`."""
    return f"{name} ({_UNITS[name]})" if name in _UNITS else name


def caveat(report: Report, soc: Soc) -> str | None:
    """What the modelled time rests on, unless device timings stand behind all of it."""
    if report.time_basis == "fitted":
        return None
    if soc.timing.basis == "assumed":
        return all_assumed(soc)
    kinds = ", ".join(sorted({kind for kernel in report.kernels for kind in kernel.assumed_kinds}))
    return (
        f"the time is partly assumed: no timings from {report.soc} stand behind these instructions: {kinds}"
    )


def all_assumed(soc: Soc) -> str:
    return f"the time constants of {soc.name} are assumed: no timings from a device stand behind them"


def spell_launches(report: Report) -> str:
    tasks = f", and {counted(report.aicpu_tasks, 'AI CPU task')}" if report.aicpu_tasks else ""
    return f"{report.launches:,}{tasks}"


def spell_bytes(size: int) -> str:
    for power, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >> power:
            return f"{size / (1 << power):,.1f} {unit}"
    return counted(size, "byte")


def spell_time(time_us: float) -> str:
    return f"{time_us / 1000:,.2f} ms" if time_us >= 1000 else f"{time_us:,.2f} us"


def tally(kinds: Counter[str], most: int) -> str:
    """Such as `2 Mul, Add`."""
    listed = [kind if count == 1 else f"{count:,} {kind}" for kind, count in kinds.most_common(most)]
    return ", ".join(listed) + (", ..." if len(kinds) > most else "")


def cause(error: Exception) -> str:
    """The first line of an error, without its place."""
    return str(error).partition("\n")[0].rpartition("error: ")[2]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
