"""aclnnCat, the CANN call behind `torch.cat`, replayed on the device interpreter."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any

from ...dialects.elements import Array
from ...dialects.layout import overlaps_itself
from ...dialects.sizes import spell
from ...hardware.catalog import DEFAULT_SOC, ChipFile, ChipSource, load_soc, read_chip
from ...interpreter.device.report import Report
from ...lowering.aclnn_to_ascend.checks import check_call, natural_output
from ...lowering.aclnn_to_ascend.concat_v2_tiling import ConcatV2Tiling, concat_v2_tiling, tiling_on
from ...lowering.aclnn_to_ascend.descriptors import (
    AclnnError,
    Status,
    TensorDescriptor,
    invalid,
    whole_numbers,
)
from ...lowering.aclnn_to_ascend.routes import LibraryKernel, queue_launches
from ..host_memory import within_host_limits
from ..program import Program, compile
from .arrays import DeviceBuffer, describe, is_numpy, is_torch, read, require_like, to_torch, write
from .module import call_module, fused_module

__all__ = ["AclnnError", "ConcatV2Tiling", "Plan", "Status", "Tensor", "cat", "concat_v2_tiling", "plan_cat"]

Tensor = TensorDescriptor
"""The public name of a tensor's description."""

_OUTPUT = "the output"


class Plan:
    """What aclnnCat has decided for a call. `plan_cat` makes one; it is compiled when it first runs."""

    def __init__(
        self,
        inputs: tuple[TensorDescriptor | None, ...] | None,
        dim: int,
        out: TensorDescriptor | None,
        soc: str | ChipFile,
    ) -> None:
        self._inputs, self._soc_source, self._soc = inputs or (), soc, load_soc(soc)
        self._call = check_call(inputs, dim, out, self._soc)
        self.queue = queue_launches(self._call, self._soc)
        """The launches, with the shapes and types of what they read and write."""

    def __repr__(self) -> str:
        return f"<aclnn.Plan on {self._soc.name}: route {self.route}, {len(self.steps):,} steps>"

    @property
    def route(self) -> str:
        """`Strided`, `Single` or `Batched`; `Empty` if no input has elements."""
        return self.queue.route.value

    @property
    def ruled_out(self) -> Mapping[str, str]:
        """For each faster route, and for ConcatDV2, the condition that this call fails."""
        return dict(self.queue.ruled_out)

    @cached_property
    def steps(self) -> tuple[str, ...]:
        """The name of each kernel that the call launches, in order."""
        return tuple(step.kernel.value for step in self.queue.launches)

    @cached_property
    def workspace_bytes(self) -> int:
        """The most that the results of all steps but the last hold at once.

        Each takes its size plus 32 bytes, rounded up to 512, until its reader has run.
        """
        return self.queue.workspace_bytes

    @cached_property
    def tiling(self) -> ConcatV2Tiling | None:
        """The tiling of the ConcatDV2 step, if there is one.

        It is for the UB that a kernel may use on the chip, which is 188,160 bytes on the 910B2.
        """
        for step in self.queue.launches:
            if step.kernel is LibraryKernel.CONCAT_V2:
                return tiling_on(self._soc, (each.shape for each in step.operands), step.result.element)
        return None

    @cached_property
    def program(self) -> Program:
        """The steps, a launch each. Its `ir` and `estimate()` need no data."""
        return compile(call_module(self._call), soc=self._soc_source, optimize=False)

    @cached_property
    def fused_program(self) -> Program:
        """The same call as this compiler would lower it, free of aclnn's steps."""
        return compile(fused_module(self._call), soc=self._soc_source)

    @within_host_limits
    def run(self, inputs: Iterable[Any], out: Any) -> Report:
        """Runs the steps with the fault checks on. `out` is written last, so it may overlap an input.

        The arrays must have the planned shapes and types. On the device they get the planned strides.
        They are NumPy arrays with any strides, or torch tensors on the CPU. An output that overlaps an input is
        not safe on a real device, and one that overlaps itself can be planned but not run.
        """
        arguments = self._stage_inputs(_listed(inputs))
        if self._call is None:
            return self.program.run().report
        planned = self._call.out
        _require_writable(out, planned)
        if not planned.is_contiguous:
            arguments.append(DeviceBuffer(planned).empty())
        result = self.program.run(*arguments)
        (values,) = result.outputs
        write(out, values if planned.is_contiguous else DeviceBuffer(planned).view(values))
        return result.report

    def _stage_inputs(self, inputs: list[Any] | None) -> list[Array]:
        if inputs is None:
            raise AclnnError(Status.ACLNN_ERR_PARAM_NULLPTR, "the list of inputs is null")
        if len(inputs) != len(self._inputs):
            raise invalid(f"the plan is for {len(self._inputs)} inputs, but {len(inputs)} were given")
        return [
            staged
            for index, (value, planned) in enumerate(zip(inputs, self._inputs, strict=True))
            if planned is not None and (staged := _stage(f"input {index}", value, planned)) is not None
        ]


@within_host_limits
def plan_cat(inputs: Iterable[Any] | None, dim: int, out: Any, *, soc: ChipSource | None = None) -> Plan:
    """`aclnnCatGetWorkspaceSize`: checks a call and picks its steps. Each tensor is a `Tensor` or an array.

    A plan keeps its kernels, and the last 16 plans are reused by equal calls.
    """
    (dim,), chip = whole_numbers("dim", [dim]), read_chip(soc or DEFAULT_SOC)
    described = _describe_all(_listed(inputs))
    return _plan(described, dim, None if out is None else describe(_OUTPUT, out), chip)


@within_host_limits
def cat(inputs: Iterable[Any] | None, dim: int = 0, *, out: Any = None, soc: ChipSource | None = None) -> Any:
    """Plans a call and runs it. Returns `out`, or a new array, which is a torch tensor if input 0 is one."""
    arrays = _listed(inputs)
    if out is None:
        (dim,) = whole_numbers("dim", [dim])
        natural = natural_output(_describe_all(arrays), dim, load_soc(soc or DEFAULT_SOC))
        out = DeviceBuffer(natural).empty()
        if arrays and is_torch(arrays[0]):
            out = to_torch(out)
    plan_cat(arrays, dim, out, soc=soc).run(arrays or (), out)
    return out


@lru_cache(maxsize=16)
def _plan(
    inputs: tuple[TensorDescriptor | None, ...] | None,
    dim: int,
    out: TensorDescriptor | None,
    soc: str | ChipFile,
) -> Plan:
    """Lets a repeated call reuse its kernels."""
    return Plan(inputs, dim, out, soc)


def _listed(inputs: Any) -> list[Any] | None:
    if inputs is None:
        return None
    if is_numpy(inputs) or is_torch(inputs) or not hasattr(inputs, "__iter__"):
        raise invalid(f"the inputs must be a list of tensors, not {type(inputs).__name__}")
    return list(inputs)


def _describe_all(inputs: list[Any] | None) -> tuple[TensorDescriptor | None, ...] | None:
    if inputs is None:
        return None
    return tuple(None if x is None else describe(f"input {index}", x) for index, x in enumerate(inputs))


def _stage(name: str, value: Any, planned: TensorDescriptor) -> Array | None:
    """The buffer that holds an input on the device, if it needs one."""
    given = require_like(name, value, planned)
    if not planned.count:
        return None
    axes = zip(planned.shape, planned.strides, given.strides, strict=True)
    is_restrided = any(extent > 1 and a != b for extent, a, b in axes)
    if is_restrided and overlaps_itself(planned.shape, planned.strides):
        raise invalid(
            f"{name} has strides {spell(given.strides)}, and cannot be given the planned "
            f"{spell(planned.strides)}, under which elements coincide"
        )
    return DeviceBuffer(planned).holding(read(name, value))


def _require_writable(out: Any, planned: TensorDescriptor) -> None:
    for tensor in (planned, require_like(_OUTPUT, out, planned)):
        if overlaps_itself(tensor.shape, tensor.strides):
            raise invalid(
                f"the output overlaps itself: shape {spell(tensor.shape)} has strides {spell(tensor.strides)}"
            )
    if not is_torch(out) and not out.flags.writeable:
        raise invalid("the output is read-only")
