"""Tensors in `.npy`, `.npz`, `.safetensors` and raw `.bin` files.

`numpy.save` records the element types that NumPy lacks as untyped bytes, or for `f8E5M2` as a type that
`numpy.load` refuses. So the header of a `.npy` file is read here, and nothing in this module can unpickle.
"""

import re
import zlib
from ast import literal_eval
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import IO, Any, cast
from zipfile import BadZipFile, ZipFile

import numpy as np
import safetensors
import safetensors.numpy

from ...dialects.blobs import SAFETENSORS_TYPES
from ...dialects.elements import Array, Element
from ...dialects.packing import from_device_bytes, to_device_bytes
from ...dialects.sizes import spell
from ...dialects.tensor import TensorType
from ...hardware.errors import InputError, suggest
from ..arguments import no_argument
from ..host_memory import require_host_memory
from .output_files import check_destination, whole_file

_FORMATS = (".npy", ".npz", ".safetensors", ".bin")
_WITH_NAMES = (".npz", ".safetensors")
_SAFETENSORS_AS_BYTES = (Element.HIF8, Element.F4E1M2, Element.F4E2M1FN)
"""Stored as `U8`, a value a byte. The format lacks the first two, and its `F4` needs an even count."""

MAX_HEADER_BYTES = 10_000


def is_raw(path: Path) -> bool:
    """Whether the file records no shape, so that reading it needs the sizes bound."""
    return _format(path) == ".bin"


def read_tensor(path: Path, name: str, tensor: TensorType) -> Array:
    """The value in `path` for an argument: the file's only tensor, or else the one called `name`."""
    with _reading(path):
        if is_raw(path):
            return _checked(_read_raw(path, name, tensor))
        if _format(path) == ".npy":
            with path.open("rb") as stream:
                return _checked(_read_npy(stream, tensor.element))
        archive = _Archive(path)
        if name not in archive.names and len(archive.names) != 1:
            raise InputError(
                f"{path}: error: the file has {len(archive.names)} tensors, and none is called "
                f"'{name}'{suggest(name, archive.names)}"
            )
        return archive.read(name if name in archive.names else archive.names[0], tensor.element)


def read_tensors(path: Path, arguments: Mapping[str, TensorType]) -> dict[str, Array]:
    """The tensors in `path`, each of which must be named after an argument."""
    if _format(path) not in _WITH_NAMES:
        raise InputError(
            f"{path}: error: this format holds one tensor with no name; give it as --input NAME=FILE"
        )
    with _reading(path):
        archive = _Archive(path)
        for name in archive.names:
            if name not in arguments:
                raise InputError(f"{path}: error: {no_argument(name, arguments)}")
        return {name: archive.read(name, arguments[name].element) for name in archive.names}


def check_output(path: Path, count: int) -> None:
    """Refuses a path that could not take `count` tensors."""
    if _format(path) not in _WITH_NAMES and count != 1:
        raise InputError(
            f"{path}: error: this format holds one tensor, and there are {count}; use .npz or .safetensors"
        )
    check_destination(path)


def check_names(path: Path, names: Iterable[str]) -> None:
    """Refuses a name that the format could not give back."""
    for name in names:
        if _format(path) == ".safetensors" and name == "__metadata__":
            raise InputError(f"{path}: error: safetensors reserves the name '{name}'; use .npz")
        if _format(path) == ".npz" and "\0" in name:
            raise InputError(f"{path}: error: .npz cannot hold the name {name!r}; use .safetensors")


def write_tensors(path: Path, tensors: Mapping[str, Array]) -> None:
    check_output(path, len(tensors))
    check_names(path, tensors)
    arrays = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    with whole_file(path) as stream:
        match _format(path):
            case ".npy":
                _write_npy(stream, *arrays.values())
            case ".bin":
                stream.write(to_device_bytes(*arrays.values()).data)
            case ".npz":
                with ZipFile(stream, "w") as archive:
                    for name, array in arrays.items():
                        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                            _write_npy(member, array)
            case _:
                stream.write(_safetensors_bytes(arrays))


class _Archive:
    """A file of named tensors."""

    def __init__(self, path: Path) -> None:
        self._zip: ZipFile | None = None
        self._entries: dict[str, Any]
        if _format(path) == ".npz":
            self._zip = ZipFile(path)
            self._entries = {member.removesuffix(".npy"): member for member in self._zip.namelist()}
        else:
            require_host_memory(2 * path.stat().st_size, f"reading {path}")
            self._entries = dict(cast(Any, safetensors).deserialize(path.read_bytes()))
        self.names = sorted(self._entries)

    def read(self, name: str, element: Element) -> Array:
        """`element` is the type of values that the file stores as plain bytes."""
        entry = self._entries[name]
        if self._zip is not None:
            with self._zip.open(entry) as member:
                return _checked(_read_npy(member, element))
        stored = SAFETENSORS_TYPES.get(entry["dtype"])
        if stored is None:
            raise ValueError(f"'{name}' is of type {entry['dtype']}, which no Ascend chip has")
        array = _unpacked(entry["data"], stored, tuple(entry["shape"]))
        as_bytes = stored is Element.UI8 and element in _SAFETENSORS_AS_BYTES
        return _checked(array.view(element.dtype) if as_bytes else array)


def _format(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: error: the name of a tensor file ends in one of {', '.join(_FORMATS)}")
    return path.suffix.lower()


@contextmanager
def _reading(path: Path) -> Generator[None]:
    damage = (ValueError, TypeError, EOFError, RuntimeError, BadZipFile, zlib.error)
    try:
        yield
    except (OSError, safetensors.SafetensorError, *damage) as error:
        cause = getattr(error, "strerror", None) or str(error) or "it is cut short"
        raise InputError(f"{path}: error: cannot read the tensor file: {cause}") from None


def _read_raw(path: Path, name: str, tensor: TensorType) -> Array:
    if (size := path.stat().st_size) != tensor.device_bytes:
        raise InputError(
            f"{path}: error: the file has {size:,} bytes, but argument '{name}', {spell(tensor.shape)} of "
            f"{tensor.element}, takes {tensor.device_bytes:,}\n"
            "note: a .bin file holds just the elements, in that type, as `array.tofile` writes them"
            + (", but two to a byte" if tensor.element.bits == 4 else "")
        )
    require_host_memory(size, f"reading {path}")
    return _unpacked(path.read_bytes(), tensor.element, tensor.static_shape)


def _unpacked(data: bytes, element: Element, shape: tuple[int, ...]) -> Array:
    return from_device_bytes(np.frombuffer(data, np.uint8), element, prod(shape)).reshape(shape)


def _safetensors_bytes(arrays: Mapping[str, Array]) -> bytes:
    types = {name: str(Element.of(a)) for name, a in arrays.items() if Element.of(a) in _SAFETENSORS_AS_BYTES}
    stored = {name: array.view(np.uint8) if name in types else array for name, array in arrays.items()}
    return cast(Any, safetensors.numpy).save(stored, types or None)


def _checked(array: Array) -> Array:
    """`array`, unless a byte of it has bits set that its type lacks."""
    element = Element.from_dtype(array.dtype)
    bits = element.value_bits if element else 8
    if bits < 8 and (largest := int(array.view(np.uint8).max(initial=0))) >> bits:
        raise ValueError(f"byte 0x{largest:02X} is not a value of {element}")
    return array


def _is_untyped_in_npy(element: Element) -> bool:
    """Whether `.npy` has no name for this type."""
    return element.dtype.type.__module__ != "numpy"


def _read_npy(stream: IO[bytes], element: Element) -> Array:
    """The array in `stream`, where untyped values of the right width are of type `element`.

    Raises `ValueError` if the bytes are not such a file.
    """
    description, fortran_order, shape = _read_npy_header(stream)
    if "O" in description:
        raise ValueError("it holds pickled Python objects, which are never loaded; save a numeric array")
    if not re.fullmatch(r"[<>|=]?[biufcV][1-9]\d?", description):
        raise ValueError(f"its type, {description[:40]!r}, is not a number; save a numeric array")
    dtype = np.dtype("V1" if description.endswith("f1") else description)
    size = prod(shape) * dtype.itemsize
    require_host_memory(size, "an array in a tensor file")
    data = stream.read(size)
    if len(data) != size:
        raise ValueError(f"it is cut short, with {len(data):,} of {size:,} bytes of data")
    flat = np.frombuffer(data, dtype)
    if description.endswith("f1"):
        flat = flat.view(Element.F8E5M2.dtype)
    elif dtype.kind == "V" and _is_untyped_in_npy(element) and dtype.itemsize == element.size:
        flat = flat.view(element.dtype)
        flat = flat.byteswap() if description.startswith(">") else flat
    return flat.reshape(shape, order="F" if fortran_order else "C")


def _write_npy(stream: IO[bytes], array: Array) -> None:
    untyped = _is_untyped_in_npy(Element.of(array))
    np.save(stream, array.view(f"V{array.itemsize}") if untyped else array, allow_pickle=False)


def _read_npy_header(stream: IO[bytes]) -> tuple[str, bool, tuple[int, ...]]:
    magic = stream.read(8)
    if len(magic) < 8 or not magic.startswith(b"\x93NUMPY"):
        raise ValueError("it does not start as a .npy file does; name raw bytes .bin")
    length = int.from_bytes(stream.read(2 if magic[6] == 1 else 4), "little")
    if length > MAX_HEADER_BYTES:
        raise ValueError(f"its header is over {MAX_HEADER_BYTES:,} bytes long")
    try:
        header = literal_eval(stream.read(length).decode())
        shape: tuple[Any, ...] = tuple(header["shape"])
        if all(type(extent) is int and extent >= 0 for extent in shape):
            return str(header["descr"]), bool(header["fortran_order"]), shape
    except (ValueError, TypeError, KeyError, SyntaxError, RecursionError, MemoryError):
        pass
    raise ValueError("its header is damaged")
