"""Write a program as Ascend C, in a folder that is ready for the vendor's toolchain.

kernels.h has a __global__ function for each distinct launch, with the IR's names, fixed addresses, every flag and
no TPipe. main.asc reads arg0.bin and so on, launches the kernels, and writes result0.bin and so on. It holds all
workspaces until the end. device.h has the host's calls, and tables.h the constants. One of over 256 KiB gets a
file such as constant0.bin, which `xdsl-opt -t ascend-c` names but does not write.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..source import load_module
from .options import add_chip_option, add_program_options, compile_as_asked, given_sizes
from .terminal import print_warnings


def add_arguments(parser: ArgumentParser) -> None:
    add_program_options(parser)
    add_chip_option(parser)
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="DIR", help="the folder to write")


def main(args: Namespace) -> int:
    module = load_module(args.file, args.function)
    sizes = given_sizes(args, module)
    program = compile_as_asked(args, module, args.soc, sizes)
    paths = program.emit(args.output)
    print_warnings(program.warnings)
    print(*paths, sep="\n")
    return 0
