"""Compile and run an Ascend C program that has its own main, with its kernels on the simulated chip.

This runs the program's C++ on this machine, in the current folder. Arguments after `--` go to it.
The exit status is 1 after a fault, or if the program's own is not 0.
"""

import json
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from ...dialects.locations import printable
from ...dialects.warnings import collect_warnings
from ...hardware.catalog import DEFAULT_SOC, load_soc, read_chip
from ...interop.ascendc.build import BuildOptions, build
from ...interop.ascendc.host import running
from ...interop.ascendc.kernel import DEFAULT_TIMEOUT, RunOptions
from ...interpreter.device import DEFAULT_MAX_INSTRUCTIONS
from ..ascendc import Run
from ..files.output_files import write_text
from ..reports.html_report import html_report
from ..reports.summary import caveat, counted, summary_rows
from ..reports.trace import chrome_trace
from .options import add_chip_option, add_picture_options, check_destinations, whole_number
from .terminal import print_table, print_warnings, progress_bar

_MAX_LAUNCHES_LISTED = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] FILE [-- ARGS]"
    parser.set_defaults(passed_on=())
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="the source, such as main.asc")
    add_chip_option(parser, DEFAULT_SOC)
    add(
        "--no-auto-sync",
        action="store_true",
        help="leave only the flags, barriers and queues that are written",
    )
    add("-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]", help="define a macro")
    add(
        "-I",
        dest="folders",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="search DIR for headers",
    )
    add("--unneeded-sync", action="store_true", help="list the barriers and flags that the run did not need")
    add(
        "--max-instructions",
        type=whole_number(1),
        metavar="N",
        help=f"the most calls in a launch (default: {DEFAULT_MAX_INSTRUCTIONS:,})",
    )
    add(
        "--timeout",
        type=whole_number(1),
        metavar="SECONDS",
        help=f"how long a core may run without a call (default: {DEFAULT_TIMEOUT:g})",
    )
    add_picture_options(add)
    add("--json", action="store_true", help="print the summary as JSON, and the program's output on stderr")


def main(args: Namespace) -> int:
    check_destinations(args, args.file, ("trace", "report"))
    chip = read_chip(args.soc)
    soc = load_soc(chip)
    defines = {
        name: value if equals else None
        for name, equals, value in (each.partition("=") for each in args.defines)
    }
    with progress_bar("compiling"):
        executable = build(args.file, BuildOptions(soc, defines, args.folders))
    options = RunOptions(
        not args.no_auto_sync,
        args.max_instructions or DEFAULT_MAX_INSTRUCTIONS,
        args.timeout or DEFAULT_TIMEOUT,
    )
    command, output = [str(args.file), *args.passed_on], sys.__stderr__ and sys.__stderr__.fileno()
    with (
        collect_warnings() as warnings,
        running(executable, soc, options, command, output if args.json else None) as host,
    ):
        status = host.serve()
    run = Run(host, chip, warnings)
    print_warnings(run.warnings)
    unneeded = run.unneeded_sync if args.unneeded_sync else None
    launches = run.timeline() if args.trace or args.report else ()
    if args.trace:
        write_text(args.trace, chrome_trace(soc.name, launches))
    if args.report:
        write_text(args.report, html_report(args.file.name, soc, run.report, launches, unneeded or (), None))
    if args.json:
        facts = {
            "exit_status": status,
            "warnings": run.warnings,
            "unneeded_sync": unneeded,
        }
        print(json.dumps(asdict(run.report) | facts, indent=2))
    else:
        print(printable(f"{args.file.name} on {soc.name}"))
        rows = [
            (each.name, f"{counted(each.cores, 'core')}, {each.time_us:,.2f} us")
            for each in run.report.kernels[:_MAX_LAUNCHES_LISTED]
        ]
        print_table(rows + summary_rows(run.report, with_workspace=False), "<<", indent="  ")
        if note := caveat(run.report, soc):
            print(printable(f"note: {note}"))
        if unneeded is not None:
            print(*unneeded or ["every barrier and flag was needed"], sep="\n")
    if status:
        print(printable(f"{args.file}: error: the program exits with status {status}"), file=sys.stderr)
    return 1 if status else 0
