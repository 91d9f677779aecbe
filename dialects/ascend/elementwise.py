"""The ops that compute each element from the same element of their operands."""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import SSAValue
from xdsl.irdl import (
    ParsePropInAttrDict,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    result_def,
)
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import Memory
from ..arithmetic import Function, compute
from ..casts import Rounding, cast, rounding_of
from ..elements import Array, Element, Kind
from ..interfaces import ElementwiseInterface, IdentityInterface, V, VectorBuilder
from ..tensor import TensorType, tensor_type
from .base import AscendOp, require_memory, require_one_memory, require_shape


@irdl_op_definition
class CastOp(AscendOp, ElementwiseInterface, IdentityInterface):
    """Converts to another element type.

    ```mlir
    %b = ascend.cast %a {round = "floor", saturate} : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], f16>
    ```

    `round` is one of `rint`, `away`, `floor`, `ceil`, `trunc` and `odd`. With `saturate`, a float result
    that would overflow is the largest finite value instead, and so is an infinity.
    """

    name = "ascend.cast"

    input = operand_def(TensorType)
    round = opt_prop_def(StringAttr)
    saturate = opt_prop_def(UnitAttr)
    result = result_def(TensorType)

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$input attr-dict `:` type($input) `->` type($result)"

    def __init__(
        self, input: SSAValue, to: Element, rounding: Rounding | None = None, saturate: bool = False
    ) -> None:
        super().__init__(
            operands=[input],
            properties={
                "round": StringAttr(str(rounding)) if rounding else None,
                "saturate": UnitAttr() if saturate else None,
            },
            result_types=[tensor_type(input).with_(element=to)],
        )

    @property
    def rounding(self) -> Rounding | None:
        return rounding_of(self.round)

    @property
    def saturates(self) -> bool:
        return self.saturate is not None

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [cast(operands[0], self.result.type.element, self.rounding, self.saturates)]

    def emit_vector(self, vector: VectorBuilder[V], *operands: V) -> V:
        return vector.cast(operands[0], self.result.type.element, self.rounding, self.saturates)

    def is_identity(self) -> bool:
        clamps_infinity = self.saturates and self.result.type.element.kind in (Kind.FLOAT, Kind.COMPLEX)
        return not clamps_infinity

    def verify_types(self) -> None:
        require_one_memory(self)
        require_memory(self, "operand", tensor_type(self.input), Memory.GM, Memory.UB)
        require_shape(self, "result", self.result.type, tensor_type(self.input).shape)
        rounding_of(self.round)


class ArithmeticOp(AscendOp, ElementwiseInterface, ABC):
    """One function of tensors of one type. Nothing broadcasts or promotes by itself."""

    FUNCTION: ClassVar[Function]
    T: ClassVar = VarConstraint("T", base(TensorType))

    result = result_def(T)

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [compute(self.FUNCTION, *operands)]

    def emit_vector(self, vector: VectorBuilder[V], *operands: V) -> V:
        return vector.apply(self.FUNCTION, *operands)

    def verify_types(self) -> None:
        require_memory(self, "operand", self.result.type, Memory.GM, Memory.UB)
        if not self.FUNCTION.accepts(self.result.type.element):
            raise VerifyException(f"{self.name} is not defined on {self.result.type.element}; cast it first")


class UnaryOp(ArithmeticOp, ABC):
    """`%b = ascend.neg %a : !ascend.tensor<[n], f32>`"""

    input = operand_def(ArithmeticOp.T)

    assembly_format = "$input attr-dict `:` type($result)"

    def __init__(self, input: SSAValue) -> None:
        super().__init__(operands=[input], result_types=[input.type])


class BinaryOp(ArithmeticOp, ABC):
    """`%c = ascend.add %a, %b : !ascend.tensor<[n], f32>`"""

    lhs = operand_def(ArithmeticOp.T)
    rhs = operand_def(ArithmeticOp.T)

    assembly_format = "$lhs `,` $rhs attr-dict `:` type($result)"

    def __init__(self, lhs: SSAValue, rhs: SSAValue) -> None:
        super().__init__(operands=[lhs, rhs], result_types=[lhs.type])


@irdl_op_definition
class NegOp(UnaryOp):
    """The negation."""

    name = "ascend.neg"
    FUNCTION: ClassVar = Function.NEG


@irdl_op_definition
class AbsOp(UnaryOp):
    """The magnitude."""

    name = "ascend.abs"
    FUNCTION: ClassVar = Function.ABS


@irdl_op_definition
class ReluOp(UnaryOp):
    """Zero in place of each value below zero. NaN and -0.0 pass."""

    name = "ascend.relu"
    FUNCTION: ClassVar = Function.RELU


@irdl_op_definition
class ExpOp(UnaryOp):
    """The exponential."""

    name = "ascend.exp"
    FUNCTION: ClassVar = Function.EXP


@irdl_op_definition
class LogOp(UnaryOp):
    """The natural logarithm."""

    name = "ascend.log"
    FUNCTION: ClassVar = Function.LOG


@irdl_op_definition
class SqrtOp(UnaryOp):
    """The square root."""

    name = "ascend.sqrt"
    FUNCTION: ClassVar = Function.SQRT


@irdl_op_definition
class RsqrtOp(UnaryOp):
    """`1 / sqrt(x)`."""

    name = "ascend.rsqrt"
    FUNCTION: ClassVar = Function.RSQRT


@irdl_op_definition
class SinOp(UnaryOp):
    """The sine."""

    name = "ascend.sin"
    FUNCTION: ClassVar = Function.SIN


@irdl_op_definition
class CosOp(UnaryOp):
    """The cosine."""

    name = "ascend.cos"
    FUNCTION: ClassVar = Function.COS


@irdl_op_definition
class TanhOp(UnaryOp):
    """The hyperbolic tangent."""

    name = "ascend.tanh"
    FUNCTION: ClassVar = Function.TANH


@irdl_op_definition
class SigmoidOp(UnaryOp):
    """`1 / (1 + exp(-x))`."""

    name = "ascend.sigmoid"
    FUNCTION: ClassVar = Function.SIGMOID


@irdl_op_definition
class AddOp(BinaryOp):
    """The sum. Integers wrap, and on `i1` it is "or"."""

    name = "ascend.add"
    FUNCTION: ClassVar = Function.ADD


@irdl_op_definition
class SubOp(BinaryOp):
    """The difference. Integers wrap."""

    name = "ascend.sub"
    FUNCTION: ClassVar = Function.SUB


@irdl_op_definition
class MulOp(BinaryOp):
    """The product. Integers wrap, and on `i1` it is "and"."""

    name = "ascend.mul"
    FUNCTION: ClassVar = Function.MUL


@irdl_op_definition
class DivOp(BinaryOp):
    """The quotient. Integers truncate, and give 0 when divided by zero."""

    name = "ascend.div"
    FUNCTION: ClassVar = Function.DIV


@irdl_op_definition
class MinOp(BinaryOp):
    """The lesser. NaN passes, and -0.0 is below 0.0."""

    name = "ascend.min"
    FUNCTION: ClassVar = Function.MIN


@irdl_op_definition
class MaxOp(BinaryOp):
    """The greater. NaN passes, and -0.0 is below 0.0."""

    name = "ascend.max"
    FUNCTION: ClassVar = Function.MAX
