"""Gathers a program's arguments from the files that a command line names."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from os.path import expanduser
from pathlib import Path

from ...dialects.elements import Array
from ...hardware.errors import InputError
from ...transforms.ascend.bind_sizes import parse_bindings
from ..arguments import Signature, no_argument
from ..files.tensor_files import is_raw, read_tensor, read_tensors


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
