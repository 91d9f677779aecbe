"""Compare chips on a program's modelled time and traffic, without running it.

The JSON is a list of reports with their `warnings`. A chip that cannot take the program has `soc` and `error`.
"""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from xdsl.dialects.builtin import ModuleOp

from ...dialects.target import SOC
from ...dialects.tiling import is_lowered
from ...hardware.catalog import soc_names
from ...hardware.errors import AscendError
from ...interpreter.device.report import Report
from ..reports.summary import cause
from ..source import load_module
from .options import add_chips_option, add_program_options, chips_asked, compile_as_asked, given_sizes
from .terminal import print_table, print_warnings, progress_bar

_HEADINGS = ("chip", "modelled us", "bottleneck", "bandwidth", "launches", "AI CPU", "gm bytes", "UB bytes")


def add_arguments(parser: ArgumentParser) -> None:
    add_program_options(parser)
    add_chips_option(parser, "the program's, or all")
    parser.add_argument("--json", action="store_true", help="print a list of reports as JSON")


def main(args: Namespace) -> int:
    module = load_module(args.file, args.function)
    sizes = given_sizes(args, module)
    chips = _chips(args.soc, module)
    outcomes: list[tuple[str, Report | AscendError]] = []
    warnings: dict[str, tuple[str, ...]] = {}
    with progress_bar("estimating") as progress:
        for chip in chips:
            try:
                program = compile_as_asked(args, module, chip, sizes)
                report = program.estimate()
                warnings[report.soc] = program.warnings
                outcomes.append((report.soc, report))
            except AscendError as error:
                outcomes.append((chip or "", error))
            if progress:
                progress(len(outcomes) / len(chips))
    errors = [outcome for _, outcome in outcomes if isinstance(outcome, AscendError)]
    if len(errors) == len(outcomes):
        raise errors[0]
    print_warnings(line for lines in warnings.values() for line in lines)
    if args.json:
        entries = [
            asdict(outcome) | {"warnings": warnings[name]}
            if isinstance(outcome, Report)
            else {"soc": name, "error": str(outcome)}
            for name, outcome in outcomes
        ]
        print(json.dumps(entries, indent=2))
        return 0
    print_table([_HEADINGS, *(_row(name, outcome) for name, outcome in outcomes)], "<><>>>>>")
    if any(isinstance(outcome, Report) and outcome.time_basis == "assumed" for _, outcome in outcomes):
        print("* Assumed: no timings from this chip stand behind some or all of the instructions that run.")
    for line in dict.fromkeys(
        line for _, each in outcomes if isinstance(each, Report) for line in each.assumptions.splitlines()
    ):
        print(f"note: {line}")
    return 0


def _chips(asked: list[str], module: ModuleOp) -> list[str | None]:
    """The chips to compare, where None is the program's own."""
    if not asked:
        return [None] if SOC in module.attributes or is_lowered(module) else [*soc_names()]
    return chips_asked(asked)


def _row(name: str, outcome: Report | AscendError) -> list[str]:
    if isinstance(outcome, AscendError):
        return [name, cause(outcome).partition(";")[0]]
    counts = (
        outcome.launches,
        outcome.aicpu_tasks,
        outcome.gm_read_bytes + outcome.gm_write_bytes,
        outcome.ub_peak_bytes,
    )
    return [
        name,
        f"{outcome.time_us:,.2f}{'*' if outcome.time_basis == 'assumed' else ' '}",
        outcome.bottleneck,
        f"{outcome.bandwidth_share:.0%}",
        *(f"{count:,}" for count in counts),
    ]
