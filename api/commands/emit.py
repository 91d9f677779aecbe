"""Write a program as Ascend C, in a folder that is ready for the vendor's toolchain."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...dialects.signature import entry_function
from ...transforms.ascend.bind_sizes import parse_bindings
from ..arguments import Signature
from ..source import load_module
from .options import add_program_options, compile_as_asked
from .terminal import print_warnings


def add_arguments(parser: ArgumentParser) -> None:
    add_program_options(parser)
    parser.add_argument("--soc", metavar="CHIP", help="a chip's name or .toml file (default: the program's)")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="DIR", help="the folder to write")


def main(args: Namespace) -> int:
    module = load_module(args.file, args.function)
    signature = Signature.of(entry_function(module))
    sizes = signature.checked_sizes(parse_bindings(args.size))
    signature.require_bound(sizes)
    program = compile_as_asked(args, module, args.soc, sizes)
    paths = program.emit(args.output)
    print_warnings(program.warnings)
    print(*paths, sep="\n")
    return 0
