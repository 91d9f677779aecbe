"""Runs Ascend C kernels on the modelled device. This compiles the source with the host's C++ compiler, and runs it.

kernel = ascendc.load("softmax.cpp", soc="Ascend910B2")
run = kernel.launch(4, x, y, 37, 203)  # 4 blocks; y is written in place
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..dialects.casts import integer_range
from ..dialects.elements import Array, Element
from ..dialects.packing import from_device_bytes, to_device_bytes
from ..dialects.target import target
from ..dialects.tensor import TensorType
from ..dialects.warnings import collect_warnings
from ..hardware.catalog import DEFAULT_SOC, ChipSource, load_soc, read_chip
from ..hardware.errors import CompileError, InputError
from ..hardware.soc import Soc
from ..interop.ascendc.build import BuildOptions, build
from ..interop.ascendc.calls.forms import Site
from ..interop.ascendc.host import Host, running
from ..interop.ascendc.kernel import DEFAULT_TIMEOUT, RunOptions
from ..interop.ascendc.messages import reword
from ..interop.ascendc.unneeded import unneeded_synchronisation
from ..interop.ascendc.unrolling import unroll
from ..interpreter.device import DEFAULT_MAX_INSTRUCTIONS, Report
from ..interpreter.device.checks.undefined import undefined_result
from ..interpreter.device.events import BufferInstance
from ..interpreter.device.report import LaunchTimeline
from ..interpreter.device.semantics.marks import INPUT
from .host_memory import within_host_limits
from .parameters import checked_mapping, checked_path, checked_whole, one_or_many
from .source import print_module

__all__ = ["Kernel", "Run", "load"]

PathLike = str | os.PathLike[str]


class Run:
    """What a launch, or a whole program, did on the device.

    Its `report` and `warnings` are as those of a `Program`.
    """

    def __init__(
        self,
        host: Host,
        soc: ChipSource,
        warnings: Iterable[str],
        arguments: Mapping[BufferInstance, TensorType] | None = None,
    ) -> None:
        self._launches, self._time = host.launches, host.time
        self._soc, self._arguments = soc, arguments or {}
        self.report: Report = host.time.report()
        self.warnings = tuple(map(reword, warnings))

    @cached_property
    @within_host_limits
    def ir(self) -> str:
        """The instructions as a `tiling` program. It takes the arrays, and returns those that are written."""
        module = unroll(self._launches, self._arguments)
        target(module, self._soc)
        return print_module(module)

    @cached_property
    @within_host_limits
    def unneeded_sync(self) -> tuple[str, ...]:
        """A line for each barrier and each group of flags that this run did not need. All of them can go together."""
        return tuple(unneeded_synchronisation(self._launches))

    def timeline(self) -> tuple[LaunchTimeline, ...]:
        """When each pipe works, as modelled."""
        return tuple(self._time.timeline())


class Kernel:
    """What `load` returns. Each launch is a process of its own, so several threads may launch it at once."""

    def __init__(self, path: Path, chip: ChipSource, building: BuildOptions, options: RunOptions) -> None:
        self.soc: Soc = building.soc
        self._path, self._chip, self._building, self._options = path, chip, building, options
        self._executable = build(path, building)

    @within_host_limits
    def launch(self, blocks: int, *arguments: Any, tiling_key: int = 0) -> Run:
        """Runs the kernel on `blocks` blocks.

        An array or None stands for a pointer, a number for a scalar, and a structured value for a struct or a
        pointer to one. Arrays are written in place once the kernel has ended, so after a fault they are
        unchanged.
        """
        blocks = checked_whole("blocks", blocks, 0, 2**31 - 1, InputError)
        tiling_key = checked_whole("tiling_key", tiling_key, 0, 2**64 - 1, InputError)
        if not self._executable.path.exists():  # the cache has been cleared
            self._executable = build(self._path, self._building)
        with (
            collect_warnings() as warnings,
            running(self._executable, self.soc, self._options, [str(self._path)]) as host,
        ):
            given = _Arguments(host, self._path, arguments)

            def send(types: Sequence[str]) -> None:
                host.process.send(0, blocks, tiling_key, data=given.encode(types))

            if (status := host.serve(send)) or not host.launches:
                raise CompileError(f"{self._path}: error: the program exits with status {status} on its own")
            given.write_back()
        return Run(host, self._chip, warnings, given.types)


class _Arguments:
    """The arguments of one launch, and the device's copies of its arrays."""

    def __init__(self, host: Host, path: Path, values: Sequence[Any]) -> None:
        self._host, self._path, self._values = host, path, values
        self._arrays: list[tuple[Array, BufferInstance, int]] = []
        self.types: dict[BufferInstance, TensorType] = {}

    def encode(self, types: Sequence[str]) -> bytes:
        """`types` has a kind and a size for each parameter, such as `f32:4`."""
        if len(types) != len(self._values):
            raise InputError(
                f"{self._path}: error: the kernel takes {len(types)} arguments, not {len(self._values)}"
            )
        data = b""
        for position, (spelled, value) in enumerate(zip(types, self._values, strict=True)):
            kind, size = spelled.split(":")
            try:
                if kind == "pointer":
                    data += self._address(value, position).to_bytes(8, "little")
                else:
                    data += _struct(value, int(size)) if kind == "struct" else _scalar(value, kind)
            except InputError as error:
                raise InputError(f"{self._path}: error: argument {position} {error}") from None
        return data

    def _address(self, value: Any, position: int) -> int:
        if value is None:
            return 0
        array = _as_array(value)
        if array is None or array.dtype.hasobject or not array.dtype.isnative:
            raise InputError(
                f"is a pointer, so it takes a NumPy array or a structured value, not {_spell(value)}"
            )
        for other, _, address in self._arrays:
            if array.__array_interface__ == other.__array_interface__:
                return address
            if np.shares_memory(array, other):
                raise InputError(
                    "shares part of its memory with an earlier one; pass one array twice, or copies"
                )
        element = Element.from_dtype(array.dtype)
        data = to_device_bytes(array) if element else np.frombuffer(array.tobytes(), np.uint8)
        memory = self._host.memory
        if (found := memory.allocate(f"argument {position}", len(data), Site(str(self._path), 1))) is None:
            raise InputError(f"has {len(data):,} bytes, which {memory.host.soc.name} has no room for")
        buffer, address = found
        memory.arrays[buffer.index][: buffer.size] = data
        memory.define(buffer, 0, buffer.size)
        self._arrays.append((array, buffer, address))
        self.types[buffer] = (
            TensorType(array.shape, element) if element else TensorType([buffer.size], Element.UI8)
        )
        return address

    def write_back(self) -> None:
        """Checks the results first. Junk may stay in a parameter that is called a workspace."""
        memory, traces = self._host.memory, self._host.launches[-1].traces
        changed: list[tuple[Array, Array]] = []
        for array, buffer, _ in self._arrays:
            is_result = not re.search("work_?space", buffer.name, re.IGNORECASE)
            if is_result and memory.shadow[buffer][: buffer.size].max(initial=0) > INPUT:
                raise undefined_result(buffer, memory.shadow, traces)
            data, element = memory.arrays[buffer.index][: buffer.size], Element.from_dtype(array.dtype)
            values = from_device_bytes(data, element, array.size) if element else data.view(array.dtype)
            if values.tobytes() != array.tobytes():
                if not array.flags.writeable:
                    raise InputError(
                        f"{self._path}: error: the kernel writes {buffer.name}, which is read-only"
                    )
                changed.append((array, values))
        for array, values in changed:
            array[...] = values.reshape(array.shape)


def _as_array(value: object) -> Array | None:
    return np.asarray(cast(Any, value)) if isinstance(value, np.ndarray | np.void) else None


def _scalar(value: Any, spelling: str) -> bytes:
    element = Element.from_spelling(spelling)
    assert element is not None
    number: object = value.item() if getattr(value, "shape", None) == () else value
    if element.is_float and isinstance(number, int | float):
        with np.errstate(over="ignore"):
            return np.array(float(number), element.dtype).tobytes()
    if element.is_float or not isinstance(number, int):
        whole = "" if element.is_float else "whole "
        raise InputError(f"is of {element}, so it takes a {whole}number, not {_spell(value)}")
    least, most = (0, 1) if element is Element.I1 else integer_range(element)
    if not least <= number <= most:
        raise InputError(f"is of {element}, which holds {least:,} to {most:,}, not {number:,}")
    return np.array(number, element.dtype).tobytes()


def _struct(value: object, size: int) -> bytes:
    """A packed dtype also stands for the struct that C++ makes of the same fields."""
    array = _as_array(value)
    if array is None or not array.dtype.names or array.size != 1 or array.dtype.hasobject:
        raise InputError(f"is a struct, so it takes one structured NumPy value, not {_spell(value)}")
    for layout in (array.dtype, _aligned(array.dtype)):
        if layout.itemsize == size:
            return array.astype(layout).tobytes()
    raise InputError(f"is a struct of {size} bytes, and the value has {array.dtype.itemsize}")


def _aligned(layout: np.dtype[Any]) -> np.dtype[Any]:
    if not layout.names:
        return layout
    return np.dtype(
        [(name, _aligned(layout[name].base), layout[name].shape) for name in layout.names], align=True
    )


def _spell(value: object) -> str:
    array = _as_array(value)
    return type(value).__name__ if array is None else f"an array of {array.dtype}"


@within_host_limits
def load(
    path: PathLike,
    *,
    name: str | None = None,
    soc: ChipSource | None = None,
    auto_sync: bool = True,
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[PathLike] = (),
    tiling: Any = None,
    max_instructions: int = DEFAULT_MAX_INSTRUCTIONS,
    timeout: float = DEFAULT_TIMEOUT,
) -> Kernel:
    """Compiles one `__global__` function of a source file.

    - `name` chooses among several `__global__` functions, or gives a template's arguments, as in `"add<half>"`.
    - `auto_sync` adds the barriers and flags that the vendor's compiler adds by default.
    - `defines` and `include_dirs` are a compiler's `-D` and `-I`.
    - `tiling` is a structured dtype, from which `GET_TILING_DATA` makes its struct if the source registers none.
    - A launch is stopped after `max_instructions` calls, or once a core has made none for `timeout` seconds.
    """
    source = checked_path("a kernel's source", path)
    budget = checked_whole("max_instructions", max_instructions, 1, 2**63 - 1, InputError)
    if not isinstance(timeout, Real) or not timeout > 0:
        raise InputError(f"error: timeout must be a number of seconds above 0, not {timeout!r}")
    chip = read_chip(soc or DEFAULT_SOC)
    building = BuildOptions(
        soc=load_soc(chip),
        defines=checked_mapping("defines", defines, "values, as in {'TILE': 64}"),
        include_dirs=[checked_path("each of include_dirs", each) for each in one_or_many(include_dirs)],
        has_main=False,
        name=None if name is None else str(name),
        tiling=_layout(tiling),
    )
    return Kernel(source, chip, building, RunOptions(bool(auto_sync), budget, timeout))


def _layout(tiling: Any) -> np.dtype[Any] | None:
    try:
        layout: np.dtype[Any] | None = None if tiling is None else np.dtype(tiling)
    except (TypeError, ValueError):
        layout = np.dtype(object)
    if layout is not None and not layout.names:
        raise CompileError(f"error: tiling must be a structured NumPy dtype, not {tiling!r}")
    return layout
