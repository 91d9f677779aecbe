"""Compiles a program and runs it on the modelled device, or evaluates it on the reference interpreter."""

from __future__ import annotations

import os
from collections import OrderedDict
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ..dialects.binding import bind_sizes
from ..dialects.elements import Array
from ..dialects.signature import entry_function
from ..dialects.target import target
from ..dialects.tiling import is_lowered
from ..dialects.warnings import collect_warnings, warn_of_missing_forms, warn_of_unknown_attributes
from ..hardware.catalog import ChipSource
from ..hardware.errors import CompileError, InputError
from ..hardware.soc import UNLIMITED, Soc
from ..hardware.units import Memory
from ..interop.ascendc.emit.program import Project, emit
from ..interpreter import reference
from ..interpreter.device import Device, Report
from ..interpreter.device.report import LaunchTimeline
from ..lowering.chip_checks import check_chip, check_cores
from ..lowering.pipeline import CompilePass
from ..transforms.remarks import collect_remarks
from .arguments import Signature
from .files.output_files import write_folder
from .files.saved_modules import save_module
from .host_memory import pausing_gc, require_reference_memory, require_run_memory, within_host_limits
from .parameters import checked_path, checked_whole, one_or_many
from .source import Source, load_module, new_context, parse, print_module, read_module

_CACHED_BINDINGS = 64


@dataclass(frozen=True)
class Result:
    """What `Program.run` returns."""

    outputs: list[Array]
    report: Report
    timeline: tuple[LaunchTimeline, ...] = ()
    """Empty unless the run was asked for it."""


@dataclass(frozen=True)
class _CompileOptions:
    cores: int | None
    optimize: bool
    max_instructions: int | None
    strict: bool
    must_fit: bool
    warm: bool | tuple[str, ...]


@dataclass
class _Lowered:
    """The program for one binding of its sizes."""

    module: ModuleOp
    device: Device
    remarks: tuple[str, ...]
    is_known_to_fit: bool = False

    @cached_property
    def text(self) -> str:
        return print_module(self.module)


class Program:
    """What `compile` returns. It pickles, and several threads may run it at once."""

    def __init__(self, module: ModuleOp, sizes: Mapping[str, int] | None, options: _CompileOptions) -> None:
        self.soc: Soc = target(module)
        self.signature = Signature.of(entry_function(module))
        self.is_lowered = is_lowered(module)
        """Whether the source was in the `tiling` dialect already."""
        self._module, self._warm = module, self.signature.positions(options.warm)
        self._sizes, self._options = self.signature.checked_sizes(sizes), options
        self._bindings: OrderedDict[frozenset[tuple[str, int]], _Lowered] = OrderedDict()
        self._lock = Lock()
        with collect_warnings(options.strict) as self._warnings:
            warn_of_unknown_attributes(module)
        if self.signature.size_names <= self._sizes.keys():
            self._lowered(self._sizes)
        else:
            check_chip(entry_function(module), self.soc)

    @property
    @within_host_limits
    def ir(self) -> str:
        """The lowered module as text, which `compile` takes back."""
        return self._lowered(self._sizes).text

    @property
    @within_host_limits
    def remarks(self) -> tuple[str, ...]:
        """What the graph passes decided, why each launch ends where it does, and why it has its schedule."""
        return self._lowered(self._sizes).remarks

    @property
    def warnings(self) -> tuple[str, ...]:
        """A line for each warning about the source, and about the kernels of every binding lowered so far.

        They are about attributes that an op does not know, and forms of instructions that the chip lacks.
        """
        with self._lock:
            return tuple(self._warnings)

    @within_host_limits
    @pausing_gc()
    def run(
        self,
        *arrays: Any,
        check: bool = True,
        progress: Callable[[float], None] | None = None,
        timeline: bool | Callable[[Report], Container[int]] = False,
        printer: Callable[[str], None] = print,
    ) -> Result:
        """Runs on NumPy arrays, in argument order. `progress` is told the share that is done.

        With `timeline`, the result has one, in which a launch that depends on data is shown as it ran. It may be
        a function that picks the launches to show in detail, by position. `printer` is given each line that a
        kernel prints.

        `check=False` skips the checks for races, flags, undefined bytes, and overlaps between instructions.
        """
        self.signature.require_weights()
        arguments, sizes = self.signature.match(arrays, self._sizes)
        lowered = self._lowered(sizes)
        lowered.device.require_fit(self.soc)
        if not lowered.is_known_to_fit:
            require_run_memory(entry_function(lowered.module), lowered.device.workspace_bytes)
            lowered.is_known_to_fit = True
        outcome = lowered.device.execute(arguments, check, progress, printer)
        detailed = timeline(outcome.report) if callable(timeline) else None
        return Result(outcome.results, outcome.report, outcome.timeline(detailed) if timeline else ())

    @within_host_limits
    @pausing_gc()
    def estimate(self) -> Report:
        """The report of a run, without any data. Its `assumptions` say what it took for data that decides the time."""
        return self._lowered(self._sizes).device.estimate()

    @within_host_limits
    def timeline(self, detailed: Container[int] | None = None) -> tuple[LaunchTimeline, ...]:
        """When each pipe works, as modelled: in every launch, or only in those at the positions in `detailed`."""
        if not isinstance(detailed, Container | None):  # pyright: ignore[reportUnnecessaryIsInstance]
            raise InputError(
                f"error: detailed must hold positions of launches, as [0] does, not {detailed!r}"
            )
        return self._lowered(self._sizes).device.timeline(detailed)

    @within_host_limits
    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the lowered module, as `api.save` writes a graph."""
        save_module(self._lowered(self._sizes).module, path)

    @property
    @within_host_limits
    def ascend_c(self) -> str:
        """The kernels and a `main` as one file of Ascend C."""
        return self._project().as_one_file()

    @within_host_limits
    def emit(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Writes the program as Ascend C, with a project for the vendor's CMake. Returns the paths of the files."""
        destination, project = checked_path("the folder", folder, InputError), self._project()
        texts = {name: text.encode() for name, text in project.sources.items()}
        return write_folder(
            destination, {**texts, **{name: data.data for name, data in project.data.items()}}
        )

    def _project(self) -> Project:
        self.signature.require_weights()
        function = entry_function(self._lowered(self._sizes).module)
        with collect_warnings(self._options.strict) as warnings:
            project = emit(function, self.soc)
        with self._lock:
            self._warnings |= warnings
        if self.is_lowered:
            self.estimate()  # finds a number past the chip's limits, which C++ would silently cut to its field
        return project

    @within_host_limits
    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return _unpickle, (print_module(self._module, locations=True), self._sizes, self._options)

    def _lowered(self, sizes: Mapping[str, int]) -> _Lowered:
        self.signature.require_bound(sizes)
        key = frozenset(sizes.items())
        with self._lock:
            lowered = self._bindings[key] = self._bindings.pop(key, None) or self._lower(sizes)
            if len(self._bindings) > _CACHED_BINDINGS:
                self._bindings.popitem(last=False)
        return lowered

    @pausing_gc()
    def _lower(self, sizes: Mapping[str, int]) -> _Lowered:
        options = self._options
        module = self._module if self.is_lowered and not sizes else self._module.clone()
        if sizes:
            bind_sizes(entry_function(module), sizes)
        with collect_remarks() as remarks, collect_warnings(options.strict) as warnings:
            if self.is_lowered:
                warn_of_missing_forms(module, self.soc)
            else:
                pipeline = CompilePass(cores=options.cores, optimize=options.optimize, remarks=True)
                pipeline.apply(new_context(), module)
        self._warnings |= warnings
        soc = self.soc
        if not options.must_fit:
            soc = replace(soc, capacity={**soc.capacity, Memory.GM: UNLIMITED})
        device = Device(entry_function(module), soc, options.max_instructions, warm=self._warm)
        return _Lowered(module, device, tuple(remarks))


@within_host_limits
@pausing_gc()
def compile(
    source: Source,
    *,
    soc: ChipSource | None = None,
    sizes: Mapping[str, int] | None = None,
    cores: int | None = None,
    optimize: bool = True,
    ub_reserve: int | None = None,
    function: str | None = None,
    max_instructions: int | None = None,
    strict: bool = False,
    must_fit: bool = True,
    warm: bool | str | Iterable[str] = False,
) -> Program:
    """Compiles a path (`.mlir` or `.onnx`), IR text or a module, which it leaves unchanged.

    A module in the `tiling` dialect is taken as written. The same input and options always give the same IR.

    - `soc` is a chip's name or the path of a description. By default it is the module's `ascend.soc`, or else
      Ascend910B2.
    - `sizes` gives numbers for symbolic sizes, as in `{"n": 8}`.
    - `cores` fixes the cores of each launch, as far as there is work for them. By default the fastest number is
      taken.
    - `optimize=False` gives one launch for each op that moves data, and no rewrites.
    - `ub_reserve` keeps that many bytes at the top of UB free.
    - `function` chooses among several. By default it is `main`, or else the only public one that nothing calls.
    - `max_instructions` stops a run that executes more. By default each launch has a budget of its own.
    - `strict` makes each warning a `CompileError`.
    - `must_fit=False` lets a program that needs more `gm` than the chip has be estimated, though not run.
    - `warm` names the arguments that start in L2, or is True for all. It changes only the modelled time.
    """
    options = _CompileOptions(
        cores=_optional_whole("cores", cores, 1),
        optimize=bool(optimize),
        max_instructions=_optional_whole("max_instructions", max_instructions, 1),
        strict=bool(strict),
        must_fit=bool(must_fit),
        warm=_warm_names(warm),
    )
    ub_reserve = _optional_whole("ub_reserve", ub_reserve, 0)
    module = load_module(source, function)
    check_cores(options.cores, target(module, soc, ub_reserve))
    return Program(module, sizes, options)


@within_host_limits
def save(source: Source, path: str | os.PathLike[str]) -> None:
    """Writes a module to `NAME.mlir`, and each constant of over 256 bytes to `NAME.safetensors`.

    It replaces the second file only if it wrote it. `compile` and `xdsl-opt` map that file into memory, and what
    they print refers to it by its absolute path.
    """
    save_module(read_module(source), path)


def _warm_names(warm: object) -> bool | tuple[str, ...]:
    if isinstance(warm, bool):
        return warm
    names = one_or_many(warm)
    if not all(isinstance(name, str) for name in names):
        raise CompileError(f"error: warm must be True, False or names of arguments, not {warm!r}")
    return tuple(map(str, names))


def _optional_whole(name: str, value: object, least: int) -> int | None:
    return None if value is None else checked_whole(name, value, least)


@within_host_limits
def _unpickle(text: str, sizes: Mapping[str, int], options: _CompileOptions) -> Program:
    return Program(parse(text), sizes, options)


@within_host_limits
def evaluate(
    source: Source, *arrays: Any, sizes: Mapping[str, int] | None = None, function: str | None = None
) -> list[Array]:
    """The results that a graph is defined to have, whatever the chip."""
    module = load_module(source, function)
    entry = entry_function(module)
    signature = Signature.of(entry)
    signature.require_weights()
    arguments, bound = signature.match(arrays, signature.checked_sizes(sizes))
    if bound:
        bind_sizes(entry, bound)
    require_run_memory(entry)
    require_reference_memory(entry)
    return reference.evaluate(module, entry, arguments)
