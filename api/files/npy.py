"""NumPy's `.npy` format, with the element types that NumPy itself lacks.

`numpy.save` records those as untyped bytes, or for `f8E5M2` as a type that `numpy.load` refuses. So the
header is read here, and nothing in this module can unpickle.
"""

import re
from ast import literal_eval
from math import prod
from typing import IO, Any

import numpy as np

from ...dialects.elements import Array, Element
from ..host_memory import require_host_memory

MAX_HEADER_BYTES = 10_000


def is_foreign(element: Element) -> bool:
    """Whether the format has no name for this type."""
    return element.dtype.type.__module__ != "numpy"


def read_npy(stream: IO[bytes], element: Element) -> Array:
    """The array in `stream`, where untyped values of the right width are of type `element`.

    Raises `ValueError` if the bytes are not such a file.
    """
    description, fortran_order, shape = _read_header(stream)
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
    elif dtype.kind == "V" and is_foreign(element) and dtype.itemsize == element.size:
        flat = flat.view(element.dtype)
        flat = flat.byteswap() if description.startswith(">") else flat
    return flat.reshape(shape, order="F" if fortran_order else "C")


def write_npy(stream: IO[bytes], array: Array) -> None:
    untyped = is_foreign(Element.of(array))
    np.save(stream, array.view(f"V{array.itemsize}") if untyped else array, allow_pickle=False)


def _read_header(stream: IO[bytes]) -> tuple[str, bool, tuple[int, ...]]:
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
