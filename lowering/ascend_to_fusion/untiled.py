"""Builds the groups that are not tiled: those on the AI CPU, and those with a kernel of their own."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from math import prod

from xdsl.ir import Operation, SSAValue

from ...dialects import fusion
from ...dialects.arithmetic import Function
from ...dialects.ascend import BitcastOp, CastOp
from ...dialects.casts import Rounding
from ...dialects.elements import Element
from ...dialects.fusion import Access, GroupOp, ReadOp, Unit, WriteOp
from ...dialects.interfaces import ElementwiseInterface
from ...dialects.literals import encode
from ...dialects.locations import located
from ...dialects.tensor import TensorType, tensor_type
from .launches import Cause, LaunchList
from .nodes import Splat
from .views import Views


def add_custom_group(op: Operation, kernel: Hashable, views: Views, launches: LaunchList) -> None:
    """For an op that brings a kernel of its own. It reads and writes dense buffers."""
    cause = Cause(op, kernel, f"{op.name} has a kernel of its own")
    reads = {value: _whole_read(value, views.buffer(value, cause)) for value in dict.fromkeys(op.operands)}
    new = fusion.retyped(op, [reads[value].result for value in op.operands], *map(_in_gm, op.results))
    writes = [
        _whole_write(ours, views.define_buffer(old))
        for old, ours in zip(op.results, new.results, strict=True)
    ]
    body = [located(each, op) for each in (*reads.values(), new, *writes)]
    launches.add(GroupOp.of(body, unit=Unit.CUSTOM), cause._replace(kernel=op), [op])


def add_aicpu_group(op: ElementwiseInterface, kernel: Hashable, views: Views, launches: LaunchList) -> None:
    """For an elementwise op that the vector unit cannot compute. Each op of the body is one instruction."""
    cause = Cause(
        op, kernel, f"{op.name} runs on the AI CPU, as the vector unit cannot give its exact result"
    )
    builder = _AiCpuBuilder(tensor_type(op.results[0]), launches, cause)
    operands = [builder.add(_whole_read(value, views.buffer(value, cause))) for value in op.operands]
    builder.ops.append(_whole_write(op.emit_vector(builder, *operands), views.define_buffer(op.results[0])))
    group = GroupOp.of([located(each, op) for each in builder.ops], unit=Unit.AICPU)
    launches.add(group, cause._replace(kernel=("aicpu", op)), [op])


@dataclass
class _AiCpuBuilder:
    """A `VectorBuilder` whose values all lie in `gm`. An earlier launch fills a buffer with each constant."""

    result: TensorType
    launches: LaunchList
    cause: Cause
    ops: list[Operation] = field(default_factory=list[Operation])

    def add(self, op: Operation) -> SSAValue:
        self.ops.append(op)
        return op.results[0]

    def apply(self, function: Function, *operands: SSAValue) -> SSAValue:
        return self.add(fusion.function_op(function, operands))

    def cast(
        self, value: SSAValue, to: Element, rounding: Rounding | None = None, saturate: bool = False
    ) -> SSAValue:
        return self.add(CastOp(value, to, rounding, saturate))

    def bitcast(self, value: SSAValue, to: Element) -> SSAValue:
        return self.add(BitcastOp(value, to))

    def constant(self, number: float, element: Element) -> SSAValue:
        if element.bits < 8:
            return self.cast(self.constant(number, Element.F32), element)
        shape = self.result.static_shape
        filled = self.launches.copy(
            Splat(prod(shape), element, encode(number, element)), "constant", self.cause, shape
        )
        return self.add(_whole_read(filled.buffer, filled.buffer))


def _whole_read(value: SSAValue, buffer: SSAValue) -> ReadOp:
    return ReadOp.of(buffer, Access.dense(tensor_type(value).static_shape), _in_gm(value))


def _in_gm(value: SSAValue) -> TensorType:
    return TensorType(tensor_type(value).shape, tensor_type(value).element)


def _whole_write(value: SSAValue, buffer: SSAValue) -> WriteOp:
    return WriteOp.of(value, buffer, Access.dense(tensor_type(value).static_shape))
