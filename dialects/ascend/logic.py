"""The elementwise ops that make, combine and use truth values: compare, select, and, or, xor and not."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import SpacedOpaqueSyntaxAttribute, SSAValue
from xdsl.irdl import (
    VarConstraint,
    base,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
)
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import Memory
from ..arithmetic import Function, Predicate
from ..casts import integer_range
from ..elements import Array, Element, Kind
from ..interfaces import ElementwiseInterface, V, VectorBuilder
from ..tensor import TensorType, tensor_type
from .base import AscendOp, require_element, require_memory, require_one_memory, require_shape
from .elementwise import BinaryOp, UnaryElementwiseOp


@irdl_attr_definition
class PredicateAttr(EnumAttribute[Predicate], SpacedOpaqueSyntaxAttribute):
    """What `ascend.compare` tests, such as `#ascend<predicate lt>`."""

    name = "ascend.predicate"


@irdl_op_definition
class CompareOp(AscendOp, ElementwiseInterface):
    """Whether `eq`, `ne`, `lt`, `le`, `gt` or `ge` holds. Only `ne` holds of NaN, and -0.0 equals 0.0.

    ```mlir
    %c = ascend.compare lt %a, %b : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i1>
    ```
    """

    name = "ascend.compare"

    T: ClassVar = VarConstraint("T", base(TensorType))

    predicate = prop_def(PredicateAttr)
    lhs = operand_def(T)
    rhs = operand_def(T)
    result = result_def(TensorType)

    assembly_format = "$predicate $lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)"

    def __init__(self, predicate: Predicate, lhs: SSAValue, rhs: SSAValue) -> None:
        super().__init__(
            operands=[lhs, rhs],
            properties={"predicate": PredicateAttr(predicate)},
            result_types=[tensor_type(lhs).with_(element=Element.I1)],
        )

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [self.predicate.data.holds(*operands)]

    def emit_vector(self, vector: VectorBuilder[V], *operands: V) -> V:
        element = tensor_type(self.lhs).element
        if element is Element.I1 or (element.is_float and element.bits < 16):
            element = Element.F32 if element.is_float else Element.UI8
            operands = tuple(vector.cast(operand, element) for operand in operands)
        a, b = operands
        match self.predicate.data:
            case Predicate.EQ:
                holds = vector.apply(Function.EQ, a, b)
            case Predicate.NE:
                holds = vector.apply(
                    Function.EQ, vector.apply(Function.EQ, a, b), vector.constant(0, element)
                )
            case Predicate.LT:
                holds = vector.apply(Function.LT, a, b)
            case Predicate.LE:
                holds = vector.apply(Function.LE, a, b)
            case Predicate.GT:
                holds = vector.apply(Function.LT, b, a)
            case Predicate.GE:
                holds = vector.apply(Function.LE, b, a)
        return vector.cast(holds, Element.I1)

    def verify_types(self) -> None:
        source = tensor_type(self.lhs)
        require_one_memory(self)
        require_memory(self, "operand", source, Memory.GM, Memory.UB)
        require_shape(self, "result", self.result.type, source.shape)
        require_element(self, "result", self.result.type, Element.I1)
        if source.element.kind is Kind.COMPLEX:
            raise VerifyException(f"{self.name} is not defined on {source.element}; cast it first")


@irdl_op_definition
class SelectOp(AscendOp, ElementwiseInterface):
    """The second operand where the first is true, and the third elsewhere.

    ```mlir
    %d = ascend.select %c, %a, %b : !ascend.tensor<[n], i1>, !ascend.tensor<[n], f32>
    ```
    """

    name = "ascend.select"

    T: ClassVar = VarConstraint("T", base(TensorType))

    condition = operand_def(TensorType)
    if_true = operand_def(T)
    if_false = operand_def(T)
    result = result_def(T)

    assembly_format = "$condition `,` $if_true `,` $if_false attr-dict `:` type($condition) `,` type($result)"

    def __init__(self, condition: SSAValue, if_true: SSAValue, if_false: SSAValue) -> None:
        super().__init__(operands=[condition, if_true, if_false], result_types=[if_true.type])

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [np.where(operands[0], operands[1], operands[2])]

    def emit_vector(self, vector: VectorBuilder[V], *operands: V) -> V:
        condition, *choices = operands
        element = self.result.type.element
        if element is Element.I1:
            if_true = vector.apply(Function.MIN, condition, choices[0])
            is_false = vector.apply(Function.XOR, condition, vector.constant(1, element))
            return vector.apply(Function.MAX, if_true, vector.apply(Function.MIN, is_false, choices[1]))
        if element.bits < 8 or element.is_integer or element in (Element.F16, Element.F32, Element.F64):
            return vector.apply(Function.SELECT, vector.cast(condition, element), *choices)
        # No vector unit computes on the other types, but choosing needs only their bits.
        word = Element.integer(element.bits)
        words = (vector.bitcast(choice, word) for choice in choices)
        return vector.bitcast(vector.apply(Function.SELECT, vector.cast(condition, word), *words), element)

    def verify_types(self) -> None:
        require_one_memory(self)
        require_memory(self, "operand", self.result.type, Memory.GM, Memory.UB)
        require_element(self, "condition", tensor_type(self.condition), Element.I1)
        require_shape(self, "condition", tensor_type(self.condition), self.result.type.shape)


@irdl_op_definition
class AndOp(BinaryOp):
    """The bitwise "and" of integers or of `i1`."""

    name = "ascend.and"
    FUNCTION: ClassVar = Function.AND


@irdl_op_definition
class OrOp(BinaryOp):
    """The bitwise "or" of integers or of `i1`."""

    name = "ascend.or"
    FUNCTION: ClassVar = Function.OR


@irdl_op_definition
class XorOp(BinaryOp):
    """The bitwise "exclusive or" of integers or of `i1`."""

    name = "ascend.xor"
    FUNCTION: ClassVar = Function.XOR


@irdl_op_definition
class NotOp(UnaryElementwiseOp):
    """An integer or an `i1` with every bit flipped."""

    name = "ascend.not"

    @classmethod
    def accepts(cls, element: Element) -> bool:
        return Function.XOR.accepts(element)

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [~operands[0]]

    def emit_vector(self, vector: VectorBuilder[V], *operands: V) -> V:
        element = self.result.type.element
        all_ones = -1 if element.kind is Kind.SIGNED else integer_range(element)[1]
        return vector.apply(Function.XOR, operands[0], vector.constant(all_ones, element))
