"""Run a pipeline pass by pass, and name the first pass that changes a result.

Inputs that are not given are seeded random values; then edge values (signed zeros, NaN, infinities, subnormals,
ties, and numbers around the end of each narrower type's range); then only zeros, NaN and infinities, so that they
meet in pairs. Small arguments get up to 32 rounds of the last two. On edge values, where the order decides
whether a sum overflows, only exact results are compared.

Sizes that neither --size nor the pipeline binds become 3, 5, 7 and so on; then all 8, 2, 1 and 0; then each of
the first four alone 1 and 0. Bindings under which the original is invalid are left out. Passes see the symbolic
program, until one needs numbers.

The exit status is 1 if a pass is at fault, and 2 if one refuses the program.
"""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...dialects.locations import printable
from ...dialects.signature import argument_names, entry_function
from ...dialects.target import target
from ...dialects.warnings import report_warnings, warn_of_missing_forms, warn_of_unknown_attributes
from ...transforms.ascend.bind_sizes import parse_bindings
from ..arguments import Signature
from ..checking.trials import spell_sizes
from ..checking.validation import Failure, check
from ..files.tensor_files import check_names, check_output, write_tensors
from ..reports.summary import counted
from ..source import load_module
from .options import (
    add_chip_option,
    add_file_argument,
    add_input_options,
    add_size_option,
    add_strict_option,
    given_inputs,
    whole_number,
)
from .terminal import print_table


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_file_argument(parser)
    add(
        "-p",
        "--passes",
        default="ascend-compile",
        metavar="PIPELINE",
        help="as for xdsl-opt (default: %(default)s)",
    )
    add_chip_option(parser)
    add("--function", metavar="NAME", help="the function to check, if there are several")
    add_size_option(parser)
    add_input_options(parser)
    add("--seed", type=whole_number(0), default=0, metavar="N", help="of the inputs (default: 0)")
    add("--save-inputs", type=Path, metavar="FILE", help="write the inputs that fail, for `run --inputs`")
    add_strict_option(parser)


def main(args: Namespace) -> int:
    module = load_module(args.file, args.function)
    function = entry_function(module)
    if args.save_inputs:
        check_output(args.save_inputs, len(function.args))
        check_names(args.save_inputs, argument_names(function))
    with report_warnings(args.strict):
        warn_of_unknown_attributes(module)
        warn_of_missing_forms(module, target(module, args.soc))
    signature = Signature.of(function)
    given, sizes = (
        given_inputs(args, signature) if args.input or args.inputs else ({}, parse_bindings(args.size))
    )
    inputs = {signature.names[index]: array for index, array in given.items()}
    verdict = check(module, args.passes, soc=args.soc, sizes=sizes, seed=args.seed, inputs=inputs)
    print(printable(f"{function.sym_name.data}: {counted(verdict.runs, 'set')} of inputs (seed {args.seed})"))
    if any(verdict.bindings):
        print(printable(f"sizes: {'  '.join(map(spell_sizes, verdict.bindings))}"))
    print_table([(name, outcome.value) for name, outcome in verdict.outcomes], "<<", indent="  ")
    if (failure := verdict.failure) is None:
        print("no pass changed a result")
        return 0
    print(*map(printable, str(failure).split("\n")), sep="\n")
    print(printable(f"to reproduce: {_command(args, failure)}"))
    if args.save_inputs and failure.inputs is not None:
        write_tensors(args.save_inputs, dict(zip(argument_names(function), failure.inputs, strict=True)))
        print(printable(f"the inputs are in {args.save_inputs}"))
    return 1


def _command(args: Namespace, failure: Failure) -> str:
    options = {
        "-p": args.passes,
        "--soc": args.soc,
        "--function": args.function,
        "--size": spell_sizes(failure.sizes),
        "--seed": str(args.seed),
    }
    words = (word for option, value in options.items() if value for word in (option, value))
    files = (
        word
        for option in ("input", "inputs")
        for each in getattr(args, option)
        for word in (f"--{option}", str(each))
    )
    return shlex.join(["xdsl-ascend", "check", str(args.file), *words, *files])
