"""List the chips that can be simulated."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from ...hardware.catalog import all_socs, load_soc
from ...hardware.soc import Soc
from ...hardware.units import Memory
from .terminal import print_table

_HEADINGS = ("chip", "arch", "vector cores", "cube cores", "MHz", "UB KiB", "L1 KiB", "GM GiB", "timing")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "chips", nargs="*", metavar="CHIP", help="names, or .toml descriptions (default: all)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON, with every memory and element type")


def main(args: Namespace) -> int:
    socs = [load_soc(name) for name in args.chips] or all_socs()
    if args.json:
        print(json.dumps([_facts(soc) for soc in socs], indent=2))
    else:
        print_table([_HEADINGS, *map(_row, socs)], "<<>>>>>><")
    return 0


def _row(soc: Soc) -> list[str]:
    sizes = (
        soc.capacity[Memory.UB] / 2**10,
        soc.capacity[Memory.L1] / 2**10,
        soc.capacity[Memory.GM] / 2**30,
    )
    figures = (soc.vector_cores, soc.cube_cores, soc.clock_mhz, *sizes)
    return [soc.name, soc.architecture, *(f"{round(figure, 1):g}" for figure in figures), soc.timing.basis]


def _facts(soc: Soc) -> dict[str, Any]:
    keys = (
        "name",
        "architecture",
        "vector_cores",
        "cube_cores",
        "clock_mhz",
        "l2_bytes",
        "capacity",
        "types",
    )
    return {key: getattr(soc, key) for key in keys} | {"time_basis": soc.timing.basis}
