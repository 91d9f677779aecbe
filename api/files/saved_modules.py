"""Saves a module as IR text, with its large constants in a `.safetensors` file beside it."""

import json
import os
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import BinaryIO

from xdsl.dialects.builtin import ModuleOp

from ...dialects.ascend import ConstantOp
from ...dialects.blobs import SAFETENSORS_TYPES, Blob, BlobAttr, StoredTensor, bytes_of
from ...dialects.elements import Array, Element
from ...dialects.tiling import TableOp
from ...hardware.errors import InputError
from ..parameters import checked_path
from ..source import print_module
from .output_files import check_destination, whole_file

MAX_PRINTED_BYTES = 256
"""A larger constant goes into the file of weights."""

_TYPE_NAMES = {element: name for name, element in SAFETENSORS_TYPES.items() if element.bits >= 8}


def save_module(module: ModuleOp, destination: str | os.PathLike[str]) -> None:
    """Leaves `module` unchanged. If it has no large constant, there is no second file."""
    path = checked_path("the file to save to", destination, InputError)
    if path.suffix.lower() != ".mlir":
        raise InputError(f"{path}: error: the name of a saved program ends in .mlir")
    weights_path = path.with_suffix(".safetensors")
    check_destination(path)
    module = module.clone()
    tensors = _move_out_constants(module, Path(weights_path.name))
    with whole_file(path) as text:
        text.write(print_module(module, locations=True).encode())
        text.flush()
        if tensors:
            check_destination(weights_path)
            _require_ours(weights_path)
            with whole_file(weights_path) as stream:
                _write_safetensors(stream, tensors)


def _move_out_constants(module: ModuleOp, file: Path) -> dict[str, Array]:
    """Makes each large constant refer to `file`, and returns what that must hold. Equal ones are stored once."""
    tensors: dict[str, Array] = {}
    names: dict[object, str] = {}
    for op in module.walk():
        if not isinstance(op, ConstantOp | TableOp) or len(data := bytes_of(op.value)) <= MAX_PRINTED_BYTES:
            continue
        values = op.values if isinstance(op, ConstantOp) and op.result.type.element in _TYPE_NAMES else data
        if (key := (Blob(data), values.dtype, values.shape)) not in names:
            hint = (op.result.name_hint or "constant").lstrip("_")
            names[key] = next(name for n in count() if (name := f"{hint}.{n}" if n else hint) not in tensors)
            tensors[names[key]] = values
        op.value = BlobAttr(Blob(data, StoredTensor(file, names[key])))
    return tensors


_METADATA = {"format": "xdsl-ascend"}
_HEADER_START = json.dumps({"__metadata__": _METADATA}).removesuffix("}").encode()


def _require_ours(path: Path) -> None:
    """The caller did not name this file, and `model.safetensors` is also what a checkpoint is called."""
    if path.is_file():
        with path.open("rb") as stream:
            if stream.read(8 + len(_HEADER_START))[8:] != _HEADER_START:
                raise InputError(
                    f"{path}: error: the weights would replace this file, which `save` did not write; "
                    "choose another name for the program"
                )


def _write_safetensors(stream: BinaryIO, tensors: Mapping[str, Array]) -> None:
    """The library's `save` joins all tensors in memory, and only the owner can read what `save_file` writes."""
    ordered = sorted(tensors.items(), key=lambda entry: -entry[1].itemsize)  # so that each is aligned
    entries: dict[str, object] = {"__metadata__": _METADATA}
    offset = 0
    for name, values in ordered:
        entries[name] = {
            "dtype": _TYPE_NAMES[Element.of(values)],
            "shape": values.shape,
            "data_offsets": (offset, offset + values.nbytes),
        }
        offset += values.nbytes
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    stream.write(len(header).to_bytes(8, "little") + header)
    for _, values in ordered:
        stream.write(values.reshape(-1).view("u1").data)
