"""The calls for PyTorch users. This module loads without the `torch` package."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from os.path import basename
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ..hardware.errors import CompileError
from ..interop.unsupported import short_name
from ..interpreter.device.report import Report
from .host_memory import within_host_limits
from .reports.summary import counted, tally

_MAX_OPS_LISTED = 6


@within_host_limits
def from_torch(
    module: Any, args: Sequence[Any], dynamic_shapes: Any = None, *, kwargs: Mapping[str, Any] | None = None
) -> ModuleOp:
    """A `torch.nn.Module` as a function of `ascend` ops, with its parameters and buffers as constants.

    The parameters are those of `torch.export.export`. The function takes the tensors in `args` and `kwargs`, in order.
    Weights on the `meta` device have no values, so they follow as further arguments.

    - Arguments and results are flattened in order, and a `DynamicCache` is its keys and then its values.
      Arguments that are not tensors become constants, and those that stand for weights are marked
      `ascend.weight`.
    - Values keep their nodes' names. An op's location has its submodule's path and the line of your source.
    - Softmax, the norms, GELU and attention stay whole. Repeated key heads become grouped heads, and a fixed
      triangular mask becomes `causal`.
    - Writing to an intermediate tensor is fine. Writing to an argument or a buffer is refused.
    """
    if find_spec("torch") is None:
        raise CompileError("error: from_torch needs the torch package: pip install torch")
    from ..interop.torch.exported import import_module

    return import_module(module, args, dynamic_shapes, kwargs or {})


@dataclass(frozen=True)
class TorchRun:
    """One run on the device of one part of a model."""

    ops: tuple[str, ...]
    """The ATen ops, such as `aten.cat.default`."""
    place: str
    """The line of Python behind the part's last result."""
    graph: str = field(repr=False)
    """The part in the `ascend` dialect, which `compile` takes."""
    report: Report


@dataclass(frozen=True)
class TorchReports:
    """What the `torch.compile` backend has done. Printing it gives a table, the slowest part first."""

    runs: list[TorchRun] = field(default_factory=list[TorchRun])
    left_to_torch: Counter[tuple[str, str]] = field(default_factory=Counter[tuple[str, str]])
    """Calls by op and reason."""

    @property
    def time_us(self) -> float:
        """The modelled time of all runs. It leaves out what torch ran, and transfers between host and device."""
        return sum(run.report.time_us for run in self.runs)

    def __str__(self) -> str:
        parts: dict[tuple[str, tuple[str, ...]], TorchReports] = {}
        for run in self.runs:
            parts.setdefault((run.place, run.ops), TorchReports()).runs.append(run)
        lines = [f"{counted(len(self.runs), 'run')} on the device: {self.time_us:,.1f} us, modelled"]
        for (place, ops), part in sorted(parts.items(), key=lambda entry: -entry[1].time_us):
            listed = tally(Counter(map(short_name, ops)), _MAX_OPS_LISTED)
            lines.append(
                f"  {part.time_us:>10,.1f} us  {counted(len(part.runs), 'run'):>9}  {listed}  {basename(place)}"
            )
        reasons: dict[str, Counter[str]] = {}
        for (op, reason), count in self.left_to_torch.items():
            reasons.setdefault(reason, Counter())[short_name(op)] += count
        lines.append(f"{counted(self.left_to_torch.total(), 'op')} left to torch")
        lines += (f"  {reason}: {tally(ops, len(ops))}" for reason, ops in sorted(reasons.items()))
        return "\n".join(lines)


RECORD = TorchReports()
"""What the backend adds to."""


def torch_reports(*, clear: bool = False) -> TorchReports:
    """All that the `torch.compile` backend has done in this process. With `clear`, the record starts anew."""
    taken = TorchReports(RECORD.runs.copy(), RECORD.left_to_torch.copy())
    if clear:
        RECORD.runs.clear()
        RECORD.left_to_torch.clear()
    return taken
