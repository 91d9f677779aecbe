"""The table of kernels: a row for each set of equal launches, the slowest first."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...hardware.soc import Soc
from ...interpreter.device.report import KernelReport, Report

HEADINGS = (
    "kernel",
    "calls",
    "us",
    "share",
    "TFLOP/s",
    "of peak",
    "GB/s",
    "of peak",
    "bound",
    "module",
    "source",
)
ALIGNMENT = "<>>>>>>><<<"

_BOUNDS = {
    "M": "cube",
    "MTE1": "cube",
    "V": "vector",
    "S": "scalar",
    "MTE2": "memory",
    "MTE3": "memory",
    "FIX": "memory",
}
_MAX_MODULES_NAMED = 3
_FILE_PLACE = re.compile(r"(?:.*[/\\])?(.*:\d+):\d+")
_NUMBER = re.compile(r"(?<![^./])\d+(?![^./])")


@dataclass(frozen=True)
class KernelRow:
    """Times, bytes and FLOPs are those of all calls together."""

    name: str
    module: str
    source: str
    """That of the first call."""
    calls: int
    cores: int
    time_us: float
    share: float
    flops: int
    tflops: float
    flops_share: float
    """Of the peak of the unit that does most of them."""
    gm_bytes: int
    gbps: float
    bandwidth_share: float
    bound: str
    time_basis: str
    launches: tuple[int, ...]
    """Positions in `Report.kernels`."""

    def cells(self) -> list[str]:
        """One for each of `HEADINGS`."""
        return [
            self.name,
            f"{self.calls:,}",
            f"{self.time_us:,.1f}{'*' if self.time_basis == 'assumed' else ' '}",
            f"{self.share:.1%}",
            f"{self.tflops:,.2f}" if self.flops else "-",
            f"{self.flops_share:.0%}" if self.flops else "-",
            f"{self.gbps:,.0f}",
            f"{self.bandwidth_share:.0%}",
            self.bound,
            self.module,
            short_place(self.source),
        ]


def kernel_rows(report: Report, soc: Soc) -> list[KernelRow]:
    equals: dict[int, list[int]] = {}
    for position, kernel in enumerate(report.kernels):
        equals.setdefault(kernel.same_as, []).append(position)
    return sorted((_row(report, soc, each) for each in equals.values()), key=lambda row: -row.time_us)


def bound(kernel: KernelReport) -> str:
    """What limits it: "cube", "vector", "scalar", "memory", "launch" or "AI CPU"."""
    return _BOUNDS.get(kernel.bottleneck, kernel.bottleneck)


def time_by_bound(kernels: Sequence[KernelReport]) -> list[tuple[str, float]]:
    """The time of the kernels that each thing limits, the longest first."""
    times: dict[str, float] = {}
    for kernel in kernels:
        times[bound(kernel)] = times.get(bound(kernel), 0.0) + kernel.time_us
    return sorted(times.items(), key=lambda entry: -entry[1])


def short_place(place: str) -> str:
    """`name.py:12` for `folder/name.py:12:1`."""
    return found[1] if (found := _FILE_PLACE.fullmatch(place)) else place


def merged_path(paths: Sequence[str]) -> str:
    """Such as `layers.*.mlp.{gate_proj,up_proj}`."""
    paths = list(dict.fromkeys(filter(None, paths)))
    if len(paths) <= 1:
        return "".join(paths)
    named = list(dict.fromkeys(_NUMBER.sub("*", path) for path in paths))
    if len(named) == 1:
        return named[0]
    parents = (named[0][: dot.end()] for dot in re.finditer(r"[./]", named[0]))
    prefix = max((each for each in parents if all(path.startswith(each) for path in named)), default="")
    endings = [path.removeprefix(prefix) for path in named[:_MAX_MODULES_NAMED]]
    return f"{prefix}{{{','.join(endings)}{',...' if len(named) > len(endings) else ''}}}"


def _row(report: Report, soc: Soc, positions: Sequence[int]) -> KernelRow:
    kernels = [report.kernels[position] for position in positions]
    first, time_us = kernels[0], sum(kernel.time_us for kernel in kernels)
    flops = sum(kernel.flops for kernel in kernels)
    moved = sum(kernel.gm_read_bytes + kernel.gm_write_bytes for kernel in kernels)
    tflops, gbps = (flops / time_us / 1e6, moved / time_us / 1e3) if time_us else (0.0, 0.0)
    return KernelRow(
        name=first.name,
        module=merged_path([kernel.module for kernel in kernels]),
        source=first.source,
        calls=len(kernels),
        cores=first.cores,
        time_us=time_us,
        share=time_us / report.time_us if time_us else 0.0,
        flops=flops,
        tflops=tflops,
        flops_share=tflops / first.peak_tflops if first.peak_tflops else 0.0,
        gm_bytes=moved,
        gbps=gbps,
        bandwidth_share=gbps / soc.timing.memory_read_gbps,
        bound=time_by_bound(kernels)[0][0],
        time_basis=first.time_basis,
        launches=tuple(positions),
    )
