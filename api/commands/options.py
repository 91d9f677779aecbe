"""The options that several commands take."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ...interpreter.device import DEFAULT_MAX_INSTRUCTIONS
from ..program import Program, compile


def add_program_options(parser: ArgumentParser) -> None:
    """The file to compile, and how. Each command adds a `--soc` of its own."""
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="the program: IR text, or an .onnx model")
    add("--function", metavar="NAME", help="the function to compile, if there are several")
    add("--size", action="append", default=[], metavar="NAME=N", help="a symbolic size; may be repeated")
    add("--cores", type=whole_number(1), metavar="N", help="the cores of each launch (default: the fastest)")
    add("--ub-reserve", type=whole_number(0), metavar="BYTES", help="leave the top of UB alone")
    add("--no-optimize", action="store_true", help="no rewrites, and a launch for each op that moves data")
    add("--max-instructions", type=whole_number(1), metavar="N", help="raise the instruction budget")
    add_strict_option(parser)


def add_strict_option(parser: ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help="make each warning an error")


def compile_as_asked(args: Namespace, module: ModuleOp, soc: str | None, sizes: Mapping[str, int]) -> Program:
    return compile(
        module,
        soc=soc,
        sizes=sizes,
        cores=args.cores,
        optimize=not args.no_optimize,
        ub_reserve=args.ub_reserve,
        max_instructions=args.max_instructions or DEFAULT_MAX_INSTRUCTIONS,
        strict=args.strict,
    )


def whole_number(least: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.replace("_", "").isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"expected a whole number of {least} or more, not {text!r}")
        return int(text)

    convert.__name__ = "whole number"
    return convert
