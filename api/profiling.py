"""Where a model's time and memory go on one chip, as `xdsl-ascend profile` tells it."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from os.path import isdir, isfile
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ..dialects.locations import printable
from ..dialects.signature import WEIGHT, argument_attributes, entry_function
from ..hardware.errors import CompileError
from ..hardware.units import Memory
from ..interop.workload import ModelInputs, Workload
from ..interpreter.device.report import Report
from .program import Program
from .reports.kernel_table import KernelRow, kernel_rows
from .source import load_module

_PROGRAM_SUFFIXES = (".mlir", ".onnx", ".pt2")


@dataclass(frozen=True)
class MemoryUse:
    """Bytes of `gm`."""

    weights: int
    """With every other constant."""
    cache: int
    """The keys and values that a step is given, and those that it returns."""
    workspace: int
    other: int
    """The remaining arguments and results."""
    total: int
    capacity: int
    excess: int
    """How much of the total does not fit."""


@dataclass(frozen=True)
class Profile:
    program: Program
    report: Report
    tokens_per_second: float | None
    memory: MemoryUse
    rows: list[KernelRow]


def is_program_file(model: str) -> bool:
    """Whether `model` names a file with a graph in it, and not a model of `transformers`."""
    if isdir(model) or Path(model).name == "config.json":
        return False
    return isfile(model) or model.lower().endswith(_PROGRAM_SUFFIXES)


def load_program_file(path: Path, function: str | None) -> Workload:
    if path.suffix.lower() != ".pt2":
        return Workload(load_module(path, function), str(path))
    _require_packages(str(path), "torch")
    from ..interop.torch.exported import import_archive

    return Workload(load_module(import_archive(path), function), str(path))


def load_pretrained(model: str, inputs: ModelInputs) -> Workload:
    _require_packages(model, "torch", "transformers")
    from ..interop.torch.pretrained import import_pretrained

    return import_pretrained(model, inputs)


def profile(workload: Workload, program: Program, sizes: Mapping[str, int]) -> Profile:
    """`program` is the workload's module, compiled with these sizes."""
    report = program.estimate()
    weights = report.constant_bytes + _weight_argument_bytes(workload.module, program, sizes)
    total, capacity = report.gm_peak_bytes, program.soc.capacity[Memory.GM]
    memory = MemoryUse(
        weights=weights,
        cache=workload.cache_bytes,
        workspace=report.workspace_bytes,
        other=total - weights - workload.cache_bytes - report.workspace_bytes,
        total=total,
        capacity=capacity,
        excess=max(total - capacity, 0),
    )
    rate = workload.tokens * 1e6 / report.time_us if workload.tokens and report.time_us else None
    return Profile(program, report, rate, memory, kernel_rows(report, program.soc))


def _weight_argument_bytes(module: ModuleOp, program: Program, sizes: Mapping[str, int]) -> int:
    return sum(
        program.signature.bound_type(index, sizes).device_bytes
        for index, attributes in enumerate(argument_attributes(entry_function(module)))
        if WEIGHT in attributes
    )


def _require_packages(model: str, *packages: str) -> None:
    if missing := [package for package in packages if find_spec(package) is None]:
        raise CompileError(
            f"{printable(model)}: error: reading this model needs {' and '.join(missing)}: "
            f"pip install {' '.join(missing)}"
        )
