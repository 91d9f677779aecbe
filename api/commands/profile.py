"""Say how long a model takes on each chip, whether it fits, and where its time goes.

A Hugging Face model is built from its config.json alone: no weights are read, and none of its own code is run.

The JSON has an entry for each chip, with the totals, `memory` and `kernels`, or else `error`. Each line of the
CSV ends with its chip's totals and memory. The report and the trace are for one chip; the trace has every launch,
and the pipes of each kernel's first.
"""

import csv
import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from ...dialects.locations import printable
from ...hardware.catalog import DEFAULT_SOC
from ...hardware.errors import AscendError, InputError
from ...interop.workload import DTYPES, ModelInputs, Workload
from ..files.output_files import write_text
from ..profiling import MemoryUse, Profile, is_program_file, load_pretrained, load_program_file, profile
from ..reports.html_report import html_report, launches_to_draw
from ..reports.kernel_table import KernelRow, short_place, time_by_bound
from ..reports.summary import cause, caveat, counted, spell_bytes, spell_launches, spell_time
from ..reports.trace import chrome_trace
from .options import (
    add_chips_option,
    add_compile_options,
    add_picture_options,
    check_destinations,
    chips_asked,
    compile_as_asked,
    given_sizes,
    whole_number,
)
from .terminal import print_kernels, print_table, print_warnings, progress_bar

_DEFAULT_ROWS = 20
_DTYPE_NAMES = {"fp16": "f16", "fp32": "f32"} | {theirs: ours for ours, theirs in DTYPES.items()}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a Hugging Face name, a folder with a config.json, or a .pt2, .onnx or .mlir file",
    )
    add_chips_option(parser, f"the program's, or {DEFAULT_SOC}")
    add = parser.add_argument_group("for a Hugging Face model").add_argument
    add("--batch", type=whole_number(1), metavar="N", help="sequences or images (default: 1)")
    add(
        "--tokens",
        type=whole_number(1),
        metavar="N",
        help="of each sequence (default: 128, or 1 with --past)",
    )
    add("--past", type=whole_number(0), metavar="N", help="tokens already in the cache, for a decode step")
    add(
        "--image-size",
        type=whole_number(1),
        metavar="N",
        help="pixels on a side (default: the model's, or 224)",
    )
    add("--dtype", type=_dtype, choices=DTYPES, help="of the weights (default: the checkpoint's)")
    output = parser.add_argument_group("output")
    output.add_argument(
        "--top",
        type=whole_number(1),
        metavar="N",
        help=f"the kernels to list (default: {_DEFAULT_ROWS}, or all for JSON and CSV)",
    )
    formats = output.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print a list with an entry for each chip")
    formats.add_argument("--csv", action="store_true", help="print a line for each kernel of each chip")
    add_picture_options(output.add_argument)
    add_compile_options(parser)


def _dtype(name: str) -> str:
    return _DTYPE_NAMES.get(name.lower(), name.lower())


def main(args: Namespace) -> int:
    chips = chips_asked(args.soc) or [None]
    if len(chips) > 1 and (args.report or args.trace):
        raise InputError(f"error: --report and --trace show one chip, and --soc names {len(chips)}")
    check_destinations(args, args.model, ("trace", "report"))
    with progress_bar("importing"):
        workload = _load(args)
    sizes = given_sizes(args, workload.module)
    outcomes: dict[str, Profile | AscendError] = {}
    for chip in chips:
        with progress_bar(f"compiling for {chip}" if chip else "compiling"):
            try:
                program = compile_as_asked(args, workload.module, chip, sizes, must_fit=False)
                outcomes[chip or program.soc.name] = profile(workload, program, sizes)
            except AscendError as error:
                outcomes[chip or ""] = error
    profiles = [each for each in outcomes.values() if isinstance(each, Profile)]
    errors = {chip: each for chip, each in outcomes.items() if isinstance(each, AscendError)}
    if not profiles:
        raise _with_remedy(next(iter(errors.values())), args)
    print_warnings([*workload.warnings, *(line for each in profiles for line in each.program.warnings)])
    _write_pictures(args, workload, profiles[0])
    if args.json:
        print(
            json.dumps(
                [_as_json(workload, chip, each, args.top) for chip, each in outcomes.items()], indent=2
            )
        )
    elif args.csv:
        print_warnings(
            printable(f"{chip}: warning: left out: {cause(error)}") for chip, error in errors.items()
        )
        _print_csv(profiles, args.top)
    else:
        _print_text(workload, profiles, errors, args.top or _DEFAULT_ROWS)
    return 0


def _load(args: Namespace) -> Workload:
    inputs = ModelInputs(**{each.name: getattr(args, each.name) for each in fields(ModelInputs)})
    if not is_program_file(args.model):
        if args.function or args.size:
            option = "--function" if args.function else "--size"
            raise InputError(f"error: {option} applies to a file; this model takes --batch and --tokens")
        workload = load_pretrained(args.model, inputs)
        if args.strict and workload.warnings:
            raise InputError(workload.warnings[0].replace(": warning: ", ": error: ", 1))
        return workload
    if given := [name.replace("_", "-") for name, value in asdict(inputs).items() if value is not None]:
        raise InputError(
            f"{printable(args.model)}: error: --{given[0]} applies to a Hugging Face model\n"
            "note: a file has its own shapes and types, and --size NAME=N binds its symbolic sizes"
        )
    return load_program_file(Path(args.model), args.function)


def _with_remedy(error: AscendError, args: Namespace) -> AscendError:
    if is_program_file(args.model) or args.dtype == "f16" or not any(kind in cause(error) for kind in DTYPES):
        return error
    return InputError(f"{error}\nnote: every chip takes --dtype f16")


def _write_pictures(args: Namespace, workload: Workload, found: Profile) -> None:
    program, soc = found.program, found.program.soc
    if args.trace:
        launches = program.timeline({row.launches[0] for row in found.rows})
        write_text(args.trace, chrome_trace(soc.name, launches))
    if args.report:
        launches = program.timeline(launches_to_draw(found.report, soc))
        name = os.path.basename(workload.name) if is_program_file(workload.name) else workload.name
        page = html_report(name, soc, found.report, launches, program.remarks, None, workload.description)
        write_text(args.report, page)


def _totals(found: Profile) -> dict[str, Any]:
    report = found.report
    return {
        "time_us": report.time_us,
        "time_basis": report.time_basis,
        "tokens_per_second": found.tokens_per_second,
        "launches": report.launches,
        "aicpu_tasks": report.aicpu_tasks,
        "fits": not found.memory.excess,
    }


def _memory(memory: MemoryUse) -> dict[str, int]:
    return {f"{name}_bytes": size for name, size in asdict(memory).items()}


def _as_json(workload: Workload, chip: str, found: Profile | AscendError, top: int | None) -> dict[str, Any]:
    if isinstance(found, AscendError):
        return {"soc": chip, "error": str(found)}
    return {
        "soc": found.report.soc,
        "model": workload.name,
        "description": workload.description,
        **_totals(found),
        "time_us_by_bound": dict(time_by_bound(found.report.kernels)),
        "memory": _memory(found.memory),
        "kernels": [asdict(row) for row in found.rows[:top]],
        "assumptions": found.report.assumptions,
        "warnings": [*workload.warnings, *found.program.warnings],
    }


def _print_csv(profiles: Sequence[Profile], top: int | None) -> None:
    """Each line ends with its chip's totals."""
    columns = [each.name for each in fields(KernelRow) if each.name != "launches"]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    for found in profiles:
        totals = {f"model_{name}": value for name, value in _totals(found).items()} | _memory(found.memory)
        if found is profiles[0]:
            writer.writerow(["soc", *columns, *totals])
        for row in found.rows[:top]:
            cells = [found.report.soc, *(getattr(row, column) for column in columns), *totals.values()]
            writer.writerow([printable(cell) if isinstance(cell, str) else cell for cell in cells])


def _print_text(
    workload: Workload, profiles: Sequence[Profile], errors: Mapping[str, AscendError], top: int
) -> None:
    print(printable(": ".join(filter(None, (workload.name, workload.description)))), end="\n\n")
    columns = [_summary(each) for each in profiles]
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    print_table([row for row in rows if any(row[1:])], "<" * len(rows[0]))
    for chip, error in errors.items():
        print(printable(f"{chip} cannot take this model: {cause(error).partition(';')[0]}"))
    for found in profiles:
        print()
        print(printable(f"{counted(len(found.rows), 'kernel')} on {found.report.soc}:"))
        print_kernels(found.rows, top)
        if note := caveat(found.report, found.program.soc):
            print(printable(f"* {note[0].upper()}{note[1:]}."))
        for line in found.report.assumptions.splitlines():
            place, _, assumption = line.partition(": ")
            print(f"note: {short_place(place)}: {assumption}")


def _summary(found: Profile) -> dict[str, str]:
    """One chip's column. A figure that does not apply is empty."""
    report, memory = found.report, found.memory
    shares = [(name, time / report.time_us) for name, time in time_by_bound(report.kernels) if time]
    verdict = f"DOES NOT FIT by {spell_bytes(memory.excess)}" if memory.excess else "fits"
    return {
        "chip": report.soc,
        "modelled time": spell_time(report.time_us) + ("*" if report.time_basis == "assumed" else ""),
        "tokens a second": f"{found.tokens_per_second:,.1f}" if found.tokens_per_second else "",
        "launches": spell_launches(report),
        "launch cost": f"{report.launch_share:.0%} of the time",
        "bound by": ", ".join(f"{name} {share:.0%}" for name, share in shares if share >= 0.005),
        "weights": spell_bytes(memory.weights) if memory.weights else "",
        "cache": spell_bytes(memory.cache) if memory.cache else "",
        "workspace": spell_bytes(memory.workspace),
        "inputs and outputs": spell_bytes(memory.other),
        "memory": f"{spell_bytes(memory.total)} of {spell_bytes(memory.capacity)}: {verdict}",
    }
