"""The bytes of large constants, such as a model's weights, which ops share and never copy.

A blob is either memory of this process, and then prints as its bytes, or a tensor in a `.safetensors` file:

    %w = ascend.constant stored<"model.safetensors", "q_proj"> : !ascend.tensor<[576, 576], bf16>
"""

from __future__ import annotations

import json
import mmap
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast
from weakref import WeakValueDictionary

import numpy as np
import safetensors
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..hardware.errors import suggest
from .elements import Array, Element
from .literals import BitsAttr, parse_hex, spell_hex
from .sizes import Size
from .strings import parse_string

MAX_COPIED_BYTES = 1 << 16
"""A constant of up to this size has bytes of its own."""

SAFETENSORS_TYPES = {
    "BOOL": Element.I1,
    **{f"I{bits}": Element[f"I{bits}"] for bits in (8, 16, 32, 64)},
    **{f"U{bits}": Element[f"UI{bits}"] for bits in (8, 16, 32, 64)},
    **{name: Element[name] for name in ("F16", "BF16", "F32", "F64", "C64")},
    "F8_E4M3": Element.F8E4M3FN,
    "F8_E5M2": Element.F8E5M2,
    "F8_E8M0": Element.F8E8M0FNU,
    "F4": Element.F4E2M1FN,
}

_SAMPLED_BYTES = 64
_COMPARED_AT_ONCE = 1 << 16


class _FileVersion(NamedTuple):
    path: Path
    inode: int
    modified_ns: int

    @staticmethod
    def of(path: Path) -> _FileVersion:
        status = path.stat()
        return _FileVersion(path, status.st_ino, status.st_mtime_ns)


class _MappedFile:
    """A `.safetensors` file in the address space. The system reads a page when it is first used."""

    def __init__(self, version: _FileVersion) -> None:
        self.version = version
        with cast(Any, safetensors).safe_open(version.path, "numpy"):  # checks the header
            pass
        with version.path.open("rb") as stream:
            content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        start = 8 + int.from_bytes(content[:8], "little")
        self.entries: dict[str, Any] = json.loads(content[8:start])
        self.entries.pop("__metadata__", None)
        self.data = np.frombuffer(content, np.uint8)[start:]

    @property
    def is_current(self) -> bool:
        with suppress(OSError):
            return _FileVersion.of(self.version.path) == self.version
        return False


_MAPPED = WeakValueDictionary[_FileVersion, _MappedFile]()


@dataclass(frozen=True)
class StoredTensor:
    """Where a blob is in a file."""

    path: Path
    name: str
    file: _MappedFile | None = None
    """None while the file is being written."""

    def mismatch(self, element: Element, shape: tuple[Size, ...]) -> str | None:
        """Why this is not a tensor of that type, if it is not. Plain bytes may be any."""
        entry = self.file and self.file.entries[self.name]
        if not entry or entry["dtype"] == "U8":
            return None
        if (SAFETENSORS_TYPES.get(entry["dtype"]), tuple(entry["shape"])) == (element, shape):
            return None
        return f"'{self.name}' in {self.path} is {entry['shape']} of {entry['dtype']}"


class Blob:
    """Read-only bytes that compare by value. Hashing reads a few, and comparing stops at the first difference."""

    def __init__(self, data: Array, stored: StoredTensor | None = None) -> None:
        self.data, self.stored = data.view(), stored
        self.data.flags.writeable = False
        self._hash: int | None = None

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash((len(self.data), self.data[:_SAMPLED_BYTES].tobytes()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Blob) and _are_equal(self.data, other.data)

    def __repr__(self) -> str:
        return f"Blob({len(self.data):,} bytes)"

    @property
    def reference(self) -> StoredTensor | None:
        """What to print in place of the bytes. A file that has been replaced since it was read will not do."""
        stored = self.stored
        return stored if stored and (stored.file is None or stored.file.is_current) else None


@irdl_attr_definition
class BlobAttr(Data[Blob]):
    """Shared bytes: `#ascend.blob<"0x0000803F">`, or `#ascend.blob<stored<"model.safetensors", "name">>`."""

    name = "ascend.blob"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Blob:
        with parser.in_angle_brackets():
            stored = parse_optional_stored(parser)
            return stored.data if stored else Blob(np.frombuffer(parse_hex(parser), np.uint8))

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            if not print_if_stored(printer, self):
                printer.print_string(spell_hex(self.data.data.data))


def bytes_attribute(values: Array) -> BitsAttr | BlobAttr:
    """The bytes of an array. Those of a large, dense one are shared with it, so it must not change afterwards."""
    if values.nbytes <= MAX_COPIED_BYTES:
        return BitsAttr(values.tobytes())
    return BlobAttr(Blob(np.ascontiguousarray(values).reshape(-1).view(np.uint8)))


def bytes_of(attribute: BitsAttr | BlobAttr) -> Array:
    """A read-only array of `uint8`."""
    return attribute.data.data if isinstance(attribute, BlobAttr) else np.frombuffer(attribute.data, np.uint8)


def repeats_first(data: Array, size: int) -> bool:
    """Whether these bytes are one element of `size` bytes, over and over."""
    return len(data) % size == 0 and _are_equal(data[size:], data[:-size])


def parse_optional_stored(parser: AttrParser) -> BlobAttr | None:
    """`stored<"file", "name">`. A relative path starts at the folder of the text that is being read."""
    start = parser.pos
    if not parser.parse_optional_keyword("stored"):
        return None
    with parser.in_angle_brackets():
        raw = parser.parse_optional_bytes_literal()  # a file's name need not be Unicode
        written = parser.parse_str_literal() if raw is None else raw.decode(errors="surrogateescape")
        parser.parse_punctuation(",")
        name = parse_string(parser)
    path = Path(os.path.abspath(Path(parser.lexer.input.name).parent / written))
    try:
        if not path.is_file():
            parser.raise_error(f"there is no file {path}; keep the weights beside the program", start)
        version = _FileVersion.of(path)
        file = _MAPPED[version] = _MAPPED.get(version) or _MappedFile(version)
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        parser.raise_error(f"cannot read {path}: {getattr(error, 'strerror', None) or error}", start)
    if name not in file.entries:
        parser.raise_error(f"{path} has no tensor '{name}'{suggest(name, file.entries)}", start)
    begin, end = file.entries[name]["data_offsets"]
    return BlobAttr(Blob(file.data[begin:end], StoredTensor(path, name, file)))


def print_if_stored(printer: Printer, attribute: BitsAttr | BlobAttr) -> bool:
    """Prints `stored<"file", "name">` if the bytes are in a file, and returns whether they are."""
    if not isinstance(attribute, BlobAttr) or (stored := attribute.data.reference) is None:
        return False
    printer.print_string("stored")
    with printer.in_angle_brackets():
        words = (word.encode(errors="surrogateescape") for word in (str(stored.path), stored.name))
        printer.print_list(words, printer.print_bytes_literal)
    return True


def _are_equal(a: Array, b: Array) -> bool:
    if len(a) != len(b):
        return False
    if a.ctypes.data == b.ctypes.data:
        return True
    spans = (slice(start, start + _COMPARED_AT_ONCE) for start in range(0, len(a), _COMPARED_AT_ONCE))
    return all(a[span].tobytes() == b[span].tobytes() for span in spans)
