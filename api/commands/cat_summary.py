"""The text that `xdsl-ascend cat` prints, made from the facts that its `--json` prints."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from ...dialects.locations import printable
from ...dialects.sizes import spell
from ..reports.summary import counted
from .terminal import print_table

_END_ROWS = 8
"""How many rows a long table of steps shows at each end."""

_COSTS = {
    "launches": ("launches", ","),
    "aicpu_tasks": ("AI CPU tasks", ","),
    "gm_read_bytes": ("gm bytes read", ","),
    "gm_write_bytes": ("gm bytes written", ","),
    "time_us": ("modelled time, us", ",.2f"),
}


def print_summary(facts: Mapping[str, Any]) -> None:
    print(f"aclnnCat on {printable(facts['soc'])}: status {facts['status']} ({facts['status_name']})")
    if facts["status"]:
        print(f"cause: {printable(facts['cause'])}")
        return
    if not facts["steps"]:
        print("no steps: no input has elements")
        return
    print(f"route: {facts['route']}")
    for route, reason in facts["ruled_out"].items():
        print(f"  not {route}: {printable(reason)}")
    _print_steps(facts["steps"])
    print(f"workspace: {facts['workspace_bytes']:,} bytes")
    if facts["concat_v2_tiling"]:
        _print_split(facts["concat_v2_tiling"])
    if "aclnn" in facts:
        _print_costs(facts["aclnn"], facts["fused"])
    elif "not_costed" in facts:
        print(f"not costed: {facts['not_costed']}")


def _print_steps(steps: Sequence[Mapping[str, Any]]) -> None:
    counts = Counter(step["name"] for step in steps)
    print(f"steps: {', '.join(f'{count:,} {name}' for name, count in counts.items())}")
    rows = [
        [
            f"{len(list(run)):,} x",
            step["name"],
            counted(step["inputs"], "tensor"),
            f"-> {spell(step['shape'])} {step['dtype']}",
            counted(step["bytes"], "byte"),
        ]
        for step, run in groupby(steps)
    ]
    if (hidden := len(rows) - 2 * _END_ROWS) > 1:
        rows[_END_ROWS:-_END_ROWS] = [["...", f"{hidden:,} more rows, which --json lists"]]
    print_table(rows, "><<<>", "  ")


def _print_split(tiling: Mapping[str, Any]) -> None:
    cores, per_round = tiling["block_dim"], tiling["elements_per_loop"]
    print(f"ConcatDV2 uses {counted(cores, 'core')}, with up to {per_round:,} elements a round:")
    rows = [["core", "elements", "rounds", "stops in input", "after elements"]]
    for core, stop in enumerate(zip(tiling["end_tensor"], tiling["end_offset"], strict=True)):
        keys = ("tail_core_elements", "tail_loops") if core == cores - 1 else ("elements_per_core", "loops")
        rows.append([f"{number:,}" for number in (core, *(tiling[key] for key in keys), *stop)])
    print_table(rows, ">>>>>", "  ")


def _print_costs(stepwise: Mapping[str, Any], fused: Mapping[str, Any]) -> None:
    print(f"cost (this chip's time constants are {stepwise['time_basis']}):")
    rows = [
        [label, format(stepwise[key], style), format(fused[key], style)]
        for key, (label, style) in _COSTS.items()
    ]
    print_table([["", "these steps", "fused"], *rows], "<>>", "  ")
