"""The ops that combine elements along axes: reduce, argmax, argmin and cumsum.

A reduced axis stays, with extent 1, so that the result broadcasts against the operand. A reshape drops it.
"""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterable, Sequence
from enum import auto
from math import inf
from typing import ClassVar, cast

import numpy as np
from xdsl.dialects.builtin import I64, IntegerAttr, i64
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Operation, SpacedOpaqueSyntaxAttribute, SSAValue
from xdsl.irdl import (
    VarConstraint,
    base,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from ...hardware.units import Memory
from ..arithmetic import Function, narrowed, sum_dtype, widened
from ..casts import integer_range
from ..elements import Array, Element
from ..interfaces import Approximate
from ..layout import replaced
from ..sizes import Size, exceeds, product, spell
from ..tensor import SizesAttr, TensorType, static, tensor_type
from .base import (
    FLOATS,
    INDICES,
    INTEGERS,
    AscendOp,
    require_axis,
    require_element,
    require_memory,
    require_one_element,
    require_one_memory,
    require_shape,
)
from .directives import Axis, Sizes


class Reduction(StrEnum):
    ADD = auto()
    MAX = auto()
    MIN = auto()

    @property
    def function(self) -> Function:
        """The function that combines two partial results."""
        return Function(self.value)

    def identity(self, element: Element) -> float:
        """The result for no elements."""
        low, high = (-inf, inf) if element.is_float else integer_range(element)
        return {Reduction.ADD: 0, Reduction.MAX: low, Reduction.MIN: high}[self]

    def apply(self, x: Array, axes: tuple[int, ...]) -> Array:
        """`x` reduced along `axes`, which stay with extent 1."""
        element, wide = Element.of(x), widened(x)
        with np.errstate(all="ignore"):
            if self is Reduction.ADD:
                return narrowed(wide.sum(axes, sum_dtype(element), keepdims=True), element)
            pick = np.maximum if self is Reduction.MAX else np.minimum
            result = np.asarray(pick.reduce(wide, axes, keepdims=True, initial=self.identity(element)))
        if element.is_float and (is_zero := result == 0).any():  # NumPy picks either zero
            signs = np.signbit(wide)
            is_negative = (signs.all if self is Reduction.MAX else signs.any)(axes, keepdims=True)
            result = np.where(is_zero, np.where(is_negative, -0.0, 0.0), result)
        return narrowed(result, element)


@irdl_attr_definition
class ReductionAttr(EnumAttribute[Reduction], SpacedOpaqueSyntaxAttribute):
    """How `ascend.reduce` combines elements, such as `#ascend<reduction max>`."""

    name = "ascend.reduction"


def _is_sum(op: Operation) -> bool:
    return cast(ReduceOp, op).kind.data is Reduction.ADD


def _reduced_count(op: Operation) -> Size:
    return product(tensor_type(op.operands[0]).shape[axis] for axis in cast(ReduceOp, op).axes)


@irdl_op_definition
class ReduceOp(AscendOp):
    """The sum (`add`), `max` or `min` along the axes in `dims`, which stay with extent 1.

    ```mlir
    %b = ascend.reduce add %a dims [1] : !ascend.tensor<[n, 64], f16> -> !ascend.tensor<[n, 1], f16>
    ```

    A sum of 16-bit floats accumulates in `f32` and is rounded once. A sum of integers wraps.
    `max` and `min` pass NaN on, and put -0.0 below 0.0. On `i1` they are "any" and "all".
    An empty axis gives 0, the least value of the type, or the greatest.
    """

    name = "ascend.reduce"

    kind = prop_def(ReductionAttr)
    input = operand_def(TensorType)
    dims = prop_def(SizesAttr)
    result = result_def(TensorType)

    traits = traits_def(Approximate(sum_length=_reduced_count, when=_is_sum))
    custom_directives = (Sizes,)
    assembly_format = "$kind $input `dims` custom<Sizes>($dims) attr-dict `:` type($input) `->` type($result)"

    def __init__(self, kind: Reduction, input: SSAValue, axes: Iterable[int]) -> None:
        source, axes = tensor_type(input), tuple(sorted(axes))
        super().__init__(
            operands=[input],
            properties={"kind": ReductionAttr(kind), "dims": SizesAttr(axes)},
            result_types=[source.with_(shape=_reduced_shape(source, axes))],
        )

    @property
    def axes(self) -> tuple[int, ...]:
        return static(self.dims.data)

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [self.kind.data.apply(operands[0], self.axes)]

    def verify_types(self) -> None:
        source, dims = tensor_type(self.input), self.dims.data
        _require_vector_memory(self)
        require_one_element(self)
        truth = () if self.kind.data is Reduction.ADD else (Element.I1,)
        require_element(self, "operand", source, *FLOATS, *INTEGERS, *truth)
        if not dims or list(dims) != [axis for axis in range(source.rank) if axis in dims]:
            raise VerifyException(
                f"dims {spell(dims)} must list one or more of the {source.rank} axes, in increasing order"
            )
        require_shape(self, "result", self.result.type, _reduced_shape(source, self.axes))


class ArgReduceOp(AscendOp, ABC):
    """`%i = ascend.argmax %a dim 1 : !ascend.tensor<[n, 64], f32> -> !ascend.tensor<[n, 1], i64>`"""

    KIND: ClassVar[Reduction]

    input = operand_def(TensorType)
    dim = prop_def(IntegerAttr[I64])
    result = result_def(TensorType)

    custom_directives = (Axis,)
    assembly_format = "$input `dim` custom<Axis>($dim) attr-dict `:` type($input) `->` type($result)"

    def __init__(self, input: SSAValue, axis: int, element: Element = Element.I64) -> None:
        source = tensor_type(input)
        super().__init__(
            operands=[input],
            properties={"dim": IntegerAttr(axis, i64)},
            result_types=[source.with_(shape=_reduced_shape(source, [axis]), element=element)],
        )

    @property
    def axis(self) -> int:
        return self.dim.value.data

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        find = np.argmax if self.KIND is Reduction.MAX else np.argmin
        return [find(widened(operands[0]), self.axis, keepdims=True).astype(self.result.type.element.dtype)]

    def verify_types(self) -> None:
        source, result = tensor_type(self.input), self.result.type
        _require_vector_memory(self)
        require_element(self, "operand", source, *FLOATS, *INTEGERS)
        require_element(self, "result", result, *INDICES)
        require_axis(self.axis, source)
        require_shape(self, "result", result, replaced(source.shape, self.axis, 1))
        if (extent := source.shape[self.axis]) == 0:
            raise VerifyException(f"{self.name} has no result, because axis {self.axis} is empty")
        if exceeds(extent - 1, integer_range(result.element)[1]):
            raise VerifyException(f"{result.element} cannot count the {extent} elements of axis {self.axis}")


@irdl_op_definition
class ArgMaxOp(ArgReduceOp):
    """The index, in `i32` or `i64`, of the first NaN along an axis, or else of the first greatest element.

    -0.0 ties with 0.0. The axis stays with extent 1, and must not be empty.
    """

    name = "ascend.argmax"
    KIND: ClassVar = Reduction.MAX


@irdl_op_definition
class ArgMinOp(ArgReduceOp):
    """The index, in `i32` or `i64`, of the first NaN along an axis, or else of the first least element.

    -0.0 ties with 0.0. The axis stays with extent 1, and must not be empty.
    """

    name = "ascend.argmin"
    KIND: ClassVar = Reduction.MIN


@irdl_op_definition
class CumSumOp(AscendOp):
    """Each element plus all before it along an axis. 16-bit floats accumulate in `f32`, and integers wrap.

    ```mlir
    %b = ascend.cumsum %a dim 1 : !ascend.tensor<[n, 64], i32>
    ```
    """

    name = "ascend.cumsum"

    T: ClassVar = VarConstraint("T", base(TensorType))

    input = operand_def(T)
    dim = prop_def(IntegerAttr[I64])
    result = result_def(T)

    traits = traits_def(Approximate())
    custom_directives = (Axis,)
    assembly_format = "$input `dim` custom<Axis>($dim) attr-dict `:` type($result)"

    def __init__(self, input: SSAValue, axis: int) -> None:
        super().__init__(
            operands=[input], properties={"dim": IntegerAttr(axis, i64)}, result_types=[input.type]
        )

    @property
    def axis(self) -> int:
        return self.dim.value.data

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        element = self.result.type.element
        with np.errstate(all="ignore"):
            return [narrowed(widened(operands[0]).cumsum(self.axis, sum_dtype(element)), element)]

    def verify_types(self) -> None:
        _require_vector_memory(self)
        require_element(self, "operand", self.result.type, *FLOATS, *INTEGERS)
        require_axis(self.axis, self.result.type)


def _reduced_shape(source: TensorType, axes: Sequence[int]) -> list[Size]:
    return [1 if axis in axes else extent for axis, extent in enumerate(source.shape)]


def _require_vector_memory(op: Operation) -> None:
    require_one_memory(op)
    require_memory(op, "operand", tensor_type(op.operands[0]), Memory.GM, Memory.UB)
