"""Compile a program, run it on the simulated chip and compare it with the reference interpreter.

Arguments that are not given are seeded random values. The exit status is 1 after a fault or a mismatch.

Random floats are normal with a deviation of 3, and random integers are within 100 of 0, or in range where they
are indices. An input file binds each size that stands alone as one of its extents. An output format with names
calls the results result0, result1 and so on.

The JSON has the fields of the report, and `sizes`, `results`, `comparison` (`equal`, `close`, `different` or
`skipped`), `difference` and `warnings`.
"""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ...dialects.binding import bind_sizes
from ...dialects.elements import Array, Element
from ...dialects.locations import printable
from ...dialects.signature import entry_function
from ...dialects.sizes import spell
from ...dialects.tensor import tensor_type
from ...hardware.errors import InputError
from ...hardware.soc import Soc
from ...interpreter.device.faults import DeviceFault, OverBudget
from ...interpreter.device.report import LaunchTimeline, Report
from ..arguments import Signature
from ..checking.comparison import first_difference, result_tolerances
from ..files.output_files import write_text
from ..files.tensor_files import check_output, write_tensors
from ..host_memory import require_reference_memory, require_run_memory
from ..program import Program, Result, evaluate
from ..reports.html_report import html_report, launches_to_draw
from ..reports.kernel_table import kernel_rows
from ..reports.summary import caveat, counted, summary_rows
from ..reports.trace import chrome_trace
from ..reports.traffic import least_traffic
from ..samples import argument_stream, random_array, wrap_indices
from ..source import load_module
from .options import (
    add_chip_option,
    add_input_options,
    add_picture_options,
    add_program_options,
    check_destinations,
    compile_as_asked,
    given_inputs,
    whole_number,
)
from .terminal import print_kernels, print_table, print_warnings, progress_bar

_MAX_RESULTS_LISTED = 8
_MAX_KERNELS_LISTED = 20
_VERDICTS = {
    "equal": "equal to the reference, bit for bit",
    "close": "equal to the reference, within the tolerance of its approximate ops",
    "skipped": "not compared: tiling IR has no reference",
    "different": "DIFFERENT from the reference",
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_chip_option(parser)
    add_program_options(parser)
    add_input_options(parser)
    add("--seed", type=whole_number(0), default=0, metavar="N", help="of the random arguments (default: 0)")
    add("--no-check", action="store_true", help="skip the device's fault checks")
    add("--output", type=Path, metavar="FILE", help="write the results as .npy, .npz, .safetensors or .bin")
    add_picture_options(add)
    add(
        "--dump",
        type=Path,
        metavar="FILE",
        help="after a fault, write that core's memories as .npz or .safetensors",
    )
    add("--explain", action="store_true", help="print the passes' remarks and each launch's tiling plan")
    add("--json", action="store_true", help="print the summary as JSON")


def main(args: Namespace) -> int:
    with progress_bar("compiling"):
        module = load_module(args.file, args.function)
        function = entry_function(module)
        _check_destinations(args, function)
        given, sizes = given_inputs(args, Signature.of(function))
        program = compile_as_asked(args, module, args.soc, sizes)
        if sizes:
            bind_sizes(function, sizes)
        require_run_memory(function)
        require_reference_memory(function)
    print_warnings(program.warnings)
    arrays, result = _run(args, program, function, given)
    launches = result.timeline
    with progress_bar("comparing"):
        verdict, difference = ("skipped", None) if program.is_lowered else _compare(module, arrays, result)
        _write_files(args, program, function, result, launches)
    explanation = {"remarks": list(program.remarks), "plans": _plans(launches)} if args.explain else {}
    if args.json:
        outputs = [{"shape": array.shape, "type": str(Element.of(array))} for array in result.outputs]
        facts = {"sizes": sizes, "results": outputs, "comparison": verdict, "difference": difference}
        print(
            json.dumps(asdict(result.report) | facts | {"warnings": program.warnings} | explanation, indent=2)
        )
    else:
        print(printable(f"{function.sym_name.data} on {result.report.soc}"))
        rows = [
            ("arguments", _spell_origins(len(given), len(arrays) - len(given), args.seed)),
            ("results", _spell_results(result.outputs)),
            ("comparison", _VERDICTS[verdict] + (f": {difference}" if difference else "")),
        ]
        _print_summary(rows, result.report, program.soc, explanation)
    return 1 if difference else 0


def _run(
    args: Namespace, program: Program, function: FuncOp, given: Mapping[int, Array]
) -> tuple[list[Array], Result]:
    printed: list[str] = []
    try:
        with progress_bar("running") as progress:
            arrays = _arguments(function, given, args.seed)
            timeline = bool(args.trace or args.report or args.explain)
            if timeline and not args.trace:
                timeline = partial(launches_to_draw, soc=program.soc)
            return arrays, program.run(
                *arrays, check=not args.no_check, progress=progress, timeline=timeline, printer=printed.append
            )
    except DeviceFault as fault:
        if not args.dump or isinstance(fault, OverBudget):
            raise
        raise DeviceFault(fault.kind, f"{fault}\nnote: {_dump(fault, args.dump)}") from None
    finally:
        for line in printed:
            print(line, file=sys.stderr if args.json else sys.stdout)


def _dump(fault: DeviceFault, path: Path) -> str:
    if not fault.memories:
        return printable(f"this fault is on no core, so nothing was written to {path}")
    write_tensors(path, fault.memories)
    return printable(f"that core's memories and buffers are in {path}, as bytes")


def _check_destinations(args: Namespace, function: FuncOp) -> None:
    if args.output:
        check_output(args.output, len(function.function_type.outputs))
    if args.dump and args.dump.suffix.lower() not in (".npz", ".safetensors"):
        raise InputError(f"{args.dump}: error: --dump writes several arrays; use .npz or .safetensors")
    check_destinations(args, args.file, ("output", "trace", "report", "dump"))


def _arguments(function: FuncOp, given: Mapping[int, Array], seed: int) -> list[Array]:
    return [
        given[index]
        if index in given
        else wrap_indices(random_array(argument_stream(seed, index), tensor_type(argument)), argument)
        for index, argument in enumerate(function.args)
    ]


def _compare(module: ModuleOp, arrays: Sequence[Array], result: Result) -> tuple[str, str | None]:
    """A key of `_VERDICTS`, and the first difference if there is one."""
    expected = evaluate(module, *arrays)
    if first_difference(result.outputs, expected) is None:
        return "equal", None
    difference = first_difference(result.outputs, expected, result_tolerances(entry_function(module)))
    return ("close", None) if difference is None else ("different", str(difference))


def _write_files(
    args: Namespace, program: Program, function: FuncOp, result: Result, launches: Sequence[LaunchTimeline]
) -> None:
    if args.output:
        write_tensors(args.output, {f"result{index}": array for index, array in enumerate(result.outputs)})
    if args.trace:
        write_text(args.trace, chrome_trace(program.soc.name, launches))
    if args.report:
        least = None if program.is_lowered else least_traffic(function)
        page = html_report(
            function.sym_name.data, program.soc, result.report, launches, program.remarks, least
        )
        write_text(args.report, page)


def _plans(launches: Sequence[LaunchTimeline]) -> list[str]:
    plans: list[str] = []
    for launch in launches:
        plans.append(f"{launch.name} on {counted(launch.cores, 'core')}" if launch.cores else launch.name)
        plans += (f"  {line}" for line in launch.plan)
    return plans


def _spell_origins(given: int, drawn: int, seed: int) -> str:
    parts = ((given, "given"), (drawn, f"random (seed {seed})"))
    return ", ".join(f"{count:,} {origin}" for count, origin in parts if count) or "none"


def _spell_results(outputs: Sequence[Array]) -> str:
    listed = [f"{spell(array.shape)} of {Element.of(array)}" for array in outputs[:_MAX_RESULTS_LISTED]]
    if len(outputs) > len(listed):
        listed.append(f"and {len(outputs) - len(listed):,} more")
    return ", ".join(listed) or "none"


def _print_summary(
    rows: list[tuple[str, str]], report: Report, soc: Soc, explanation: Mapping[str, list[str]]
) -> None:
    print_table(rows + summary_rows(report), "<<", indent="  ")
    if len(report.kernels) > 1:
        print()
        print_kernels(kernel_rows(report, soc), _MAX_KERNELS_LISTED)
    if note := caveat(report, soc):
        print(printable(f"note: {note}"))
    for heading, lines in explanation.items():
        print(f"{heading}:", *map(printable, lines or ["none"]), sep="\n  ")
