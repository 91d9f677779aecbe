"""The options that several commands share: how to compile a program, and which files hold its arguments."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping, Sequence
from os.path import expanduser, realpath
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ...dialects.elements import Array
from ...dialects.signature import entry_function
from ...hardware.catalog import DEFAULT_SOC, canonical_name, load_soc, soc_names
from ...hardware.errors import InputError
from ...transforms.ascend.bind_sizes import parse_bindings
from ..arguments import Signature, no_argument
from ..files.output_files import check_destination
from ..files.tensor_files import is_raw, read_tensor, read_tensors
from ..program import Program, compile


def add_program_options(parser: ArgumentParser) -> None:
    """The file to compile, and how. Each command adds a `--soc` of its own."""
    add_file_argument(parser)
    add_compile_options(parser)


def add_file_argument(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="the program: IR text, or an .onnx model")


def add_size_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--size", action="append", default=[], metavar="NAME=N", help="a symbolic size; may be repeated"
    )


def add_chip_option(parser: ArgumentParser, default: str | None = None) -> None:
    """Without a `default`, the program names the chip."""
    shown = default or f"the program's, or {DEFAULT_SOC}"
    parser.add_argument(
        "--soc", default=default, metavar="CHIP", help=f"a name or a .toml file (default: {shown})"
    )


def add_compile_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--function", metavar="NAME", help="the function to compile, if there are several")
    add_size_option(parser)
    add("--cores", type=whole_number(1), metavar="N", help="the cores of each launch (default: the fastest)")
    add("--ub-reserve", type=whole_number(0), metavar="BYTES", help="leave the top of UB alone")
    add("--no-optimize", action="store_true", help="no rewrites, and a launch for each op that moves data")
    add(
        "--max-instructions",
        type=whole_number(1),
        metavar="N",
        help="the instruction budget of the whole run",
    )
    add("--warm", action="append", default=[], metavar="NAME", help="an argument that starts in L2, or all")
    add_strict_option(parser)


def add_strict_option(parser: ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help="make each warning an error")


def compile_as_asked(
    args: Namespace, module: ModuleOp, soc: str | None, sizes: Mapping[str, int], must_fit: bool = True
) -> Program:
    return compile(
        module,
        soc=soc,
        sizes=sizes,
        cores=args.cores,
        optimize=not args.no_optimize,
        ub_reserve=args.ub_reserve,
        max_instructions=args.max_instructions,
        strict=args.strict,
        must_fit=must_fit,
        warm="all" in args.warm or args.warm,
    )


def add_chips_option(parser: ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--soc",
        action="append",
        default=[],
        metavar="CHIP",
        help=f"names or .toml files, with commas between; may be repeated (default: {default})",
    )


def chips_asked(entries: Sequence[str]) -> list[str | None]:
    names: list[str | None] = []
    for name in (name for entry in entries for name in entry.split(",")):
        if name.lower() == "all":
            names += soc_names()
        else:
            load_soc(name)  # a mistyped chip is an error of the command, and not a row of its table
            names.append(canonical_name(name))
    return names


def add_picture_options(add: Callable[..., object]) -> None:
    add("--trace", type=Path, metavar="FILE", help="write the timeline as Chrome trace JSON, for Perfetto")
    add("--report", type=Path, metavar="FILE", help="write the report as one HTML page")


def check_destinations(args: Namespace, program: str | Path, options: Sequence[str]) -> None:
    """Refuses files that cannot be written, or that would replace the program or each other."""
    taken = {realpath(program): "the program"}
    for option in options:
        if path := getattr(args, option):
            check_destination(path)
            if (other := taken.setdefault(realpath(path), f"--{option}")) != f"--{option}":
                raise InputError(f"{path}: error: --{option} names the same file as {other}")


def whole_number(least: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.replace("_", "").isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"expected a whole number of {least} or more, not {text!r}")
        return int(text)

    convert.__name__ = "whole number"
    return convert


def add_input_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="NAME=FILE",
        help="an argument, from a .npy, .npz, .safetensors or raw .bin file; may be repeated",
    )
    parser.add_argument(
        "--inputs",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="arguments by name, from a .npz or .safetensors file",
    )


def given_sizes(args: Namespace, module: ModuleOp) -> dict[str, int]:
    """The numbers of `--size`, which must bind every name in the module."""
    signature = Signature.of(entry_function(module))
    sizes = signature.checked_sizes(parse_bindings(args.size))
    signature.require_bound(sizes)
    return sizes


def given_inputs(args: Namespace, signature: Signature) -> tuple[dict[int, Array], dict[str, int]]:
    """The arrays that were given, by position, and every size: from `--size` or from their shapes."""
    sizes = signature.checked_sizes(parse_bindings(args.size))
    arrays: dict[int, Array] = {}
    paths: dict[int, Path] = {}
    types = dict(zip(signature.names, signature.types, strict=True))
    for path in args.inputs:
        for name, array in read_tensors(path, types).items():
            index = _position(name, signature, paths)
            arrays[index], paths[index] = array, path
    for entry in args.input:
        name, _, file = entry.partition("=")
        if not file:
            raise InputError(f"error: --input takes NAME=FILE, not '{entry}'")
        index = _position(name, signature, paths)
        paths[index] = Path(expanduser(file))
        if not is_raw(paths[index]):
            arrays[index] = read_tensor(paths[index], signature.names[index], signature.types[index])
    index = 0
    try:
        for index, array in arrays.items():
            sizes = signature.bind({index: array}, sizes)
        signature.require_bound(sizes)
        for index, array in arrays.items():
            signature.check(index, array, sizes)
    except InputError as error:
        raise InputError(f"{paths[index]}: {error}") from None
    for index in sorted(paths.keys() - arrays.keys()):
        arrays[index] = read_tensor(paths[index], signature.names[index], signature.bound_type(index, sizes))
    return arrays, sizes


def _position(name: str, signature: Signature, taken: Mapping[int, Path]) -> int:
    name = name if name in signature.names else name.removeprefix("%")
    if name not in signature.names:
        raise InputError(f"error: {no_argument(name, signature.names)}")
    if (index := signature.names.index(name)) in taken:
        raise InputError(f"error: argument '{name}' is given twice, first in {taken[index]}")
    return index
