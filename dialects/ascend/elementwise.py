"""The ops that compute each element from the same element of their operands."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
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
    traits_def,
)
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import Memory
from ..arithmetic import Function, accumulator_for, compute, narrowed, widened
from ..casts import FORMATS, Rounding, cast, round_to_whole, rounding_of
from ..elements import Array, Element, Kind
from ..interfaces import Approximate, ElementwiseInterface, IdentityInterface, V, VectorBuilder
from ..tensor import TensorType, tensor_type
from .base import FLOATS, AscendOp, require_memory, require_one_memory, require_shape, require_whole_bytes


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


@irdl_op_definition
class BitcastOp(AscendOp, ElementwiseInterface, IdentityInterface):
    """The bits of each element as another type of the same width. `ascend.reinterpret` changes the width.

    ```mlir
    %b = ascend.bitcast %a : !ascend.tensor<[n], f16> -> !ascend.tensor<[n], i16>
    ```
    """

    name = "ascend.bitcast"

    input = operand_def(TensorType)
    result = result_def(TensorType)

    assembly_format = "$input attr-dict `:` type($input) `->` type($result)"

    def __init__(self, input: SSAValue, to: Element) -> None:
        super().__init__(operands=[input], result_types=[tensor_type(input).with_(element=to)])

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [operands[0].view(self.result.type.element.dtype)]

    def emit_vector(self, vector: VectorBuilder[V], *operands: V) -> V:
        return vector.bitcast(operands[0], self.result.type.element)

    def is_identity(self) -> bool:
        return True

    def verify_types(self) -> None:
        source, result = tensor_type(self.input), self.result.type
        require_one_memory(self)
        require_memory(self, "operand", source, Memory.GM, Memory.UB)
        require_shape(self, "result", result, source.shape)
        if source.memory is Memory.GM or source.element.bits < 8:  # legalisation in ub sees an i1 as its byte
            require_whole_bytes(self)
        if source.element.bits != result.element.bits:
            raise VerifyException(
                f"{source.element} and {result.element} differ in width; use ascend.reinterpret"
            )


class SameTypeOp(AscendOp, ElementwiseInterface, ABC):
    """One function of tensors of one type. Nothing broadcasts or promotes by itself."""

    T: ClassVar = VarConstraint("T", base(TensorType))

    result = result_def(T)

    @classmethod
    @abstractmethod
    def accepts(cls, element: Element) -> bool:
        """Whether the op is defined on this type."""

    def verify_types(self) -> None:
        require_memory(self, "operand", self.result.type, Memory.GM, Memory.UB)
        if not self.accepts(self.result.type.element):
            raise VerifyException(f"{self.name} is not defined on {self.result.type.element}; cast it first")


class UnaryElementwiseOp(SameTypeOp, ABC):
    """`%b = ascend.neg %a : !ascend.tensor<[n], f32>`"""

    input = operand_def(SameTypeOp.T)

    assembly_format = "$input attr-dict `:` type($result)"

    def __init__(self, input: SSAValue) -> None:
        super().__init__(operands=[input], result_types=[input.type])


class BinaryElementwiseOp(SameTypeOp, ABC):
    """`%c = ascend.add %a, %b : !ascend.tensor<[n], f32>`"""

    lhs = operand_def(SameTypeOp.T)
    rhs = operand_def(SameTypeOp.T)

    assembly_format = "$lhs `,` $rhs attr-dict `:` type($result)"

    def __init__(self, lhs: SSAValue, rhs: SSAValue) -> None:
        super().__init__(operands=[lhs, rhs], result_types=[lhs.type])


class ArithmeticOp(SameTypeOp, ABC):
    """An op that is one `Function`."""

    FUNCTION: ClassVar[Function]

    @classmethod
    def accepts(cls, element: Element) -> bool:
        return cls.FUNCTION.accepts(element)

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [compute(self.FUNCTION, *operands)]

    def emit_vector(self, vector: VectorBuilder[V], *operands: V) -> V:
        return vector.apply(self.FUNCTION, *operands)


class UnaryOp(ArithmeticOp, UnaryElementwiseOp, ABC):
    """A `Function` of one operand."""


class BinaryOp(ArithmeticOp, BinaryElementwiseOp, ABC):
    """A `Function` of two operands."""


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
class ErfOp(UnaryOp):
    """The error function."""

    name = "ascend.erf"
    FUNCTION: ClassVar = Function.ERF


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


class RoundingOp(UnaryElementwiseOp, ABC):
    """Rounds a float to a whole number of the same type. A zero keeps the operand's sign."""

    ROUNDING: ClassVar[Rounding]

    @classmethod
    def accepts(cls, element: Element) -> bool:
        return element.is_float

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [narrowed(round_to_whole(widened(operands[0]), self.ROUNDING), self.result.type.element)]

    def emit_vector(self, vector: VectorBuilder[V], *operands: V) -> V:
        element = self.result.type.element
        wide = accumulator_for(element)
        x = vector.cast(operands[0], wide)
        whole = _to_whole(vector, x, wide, self.ROUNDING)
        signed_zero = vector.apply(Function.MUL, x, vector.constant(0, wide))
        is_zero = vector.apply(Function.EQ, whole, vector.constant(0, wide))
        return vector.cast(vector.apply(Function.SELECT, is_zero, signed_zero, whole), element)


@irdl_op_definition
class FloorOp(RoundingOp):
    """The greatest whole number that is not above a float."""

    name = "ascend.floor"
    ROUNDING: ClassVar = Rounding.FLOOR


@irdl_op_definition
class CeilOp(RoundingOp):
    """The least whole number that is not below a float."""

    name = "ascend.ceil"
    ROUNDING: ClassVar = Rounding.CEIL


@irdl_op_definition
class RoundOp(RoundingOp):
    """The whole number nearest to a float. Ties go to the even one."""

    name = "ascend.round"
    ROUNDING: ClassVar = Rounding.RINT


@irdl_op_definition
class PowOp(BinaryElementwiseOp):
    """A float to the power of another, with the special cases of C's `pow`.

    Chips compute it as `exp(y * log|x|)`, which in `f32` is within 2^-15 of the result.
    """

    name = "ascend.pow"

    # The exponential turns the error of its argument, up to 3 roundings of a number below 89, into a relative one.
    traits = traits_def(Approximate(tolerance=2.0**-15))

    @classmethod
    def accepts(cls, element: Element) -> bool:
        return element in FLOATS

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        x, y = (np.array(cast(operand, Element.F64), ndmin=1) for operand in operands)
        with np.errstate(all="ignore"):
            return [narrowed(np.power(x, y), self.result.type.element).reshape(operands[0].shape)]

    def emit_vector(self, vector: VectorBuilder[V], *operands: V) -> V:
        element = self.result.type.element
        wide, apply = accumulator_for(element), vector.apply

        def is_whole(value: V) -> V:
            return apply(Function.EQ, _to_whole(vector, value, wide, Rounding.TRUNC), value)

        x, y = (vector.cast(operand, wide) for operand in operands)
        zero, half, one, lowest, nan = (vector.constant(n, wide) for n in (0, 0.5, 1, -np.inf, np.nan))
        logarithm = apply(Function.LOG, apply(Function.ABS, x))
        # A zero in either factor gives a power of 1, even if the other is infinite or NaN.
        has_zero = apply(Function.MAX, apply(Function.EQ, y, zero), apply(Function.EQ, logarithm, zero))
        exponent = apply(Function.SELECT, has_zero, zero, apply(Function.MUL, y, logarithm))
        power = apply(Function.EXP, exponent)
        # `x + 1/x` has the sign of `x` and is never zero, so this holds of -0.0 too.
        has_sign = apply(Function.LT, apply(Function.ADD, x, apply(Function.DIV, one, x)), zero)
        is_integer = is_whole(y)
        is_odd = apply(Function.LT, is_whole(apply(Function.MUL, y, half)), is_integer)
        power = apply(
            Function.SELECT, apply(Function.MUL, has_sign, is_odd), apply(Function.NEG, power), power
        )
        is_negative = apply(Function.MUL, apply(Function.LT, x, zero), apply(Function.LT, lowest, x))
        is_undefined = apply(Function.LT, is_integer, is_negative)
        return vector.cast(apply(Function.SELECT, is_undefined, nan, power), element)


def _to_whole(vector: VectorBuilder[V], x: V, element: Element, rounding: Rounding) -> V:
    """Rounds through an integer, which loses the sign of a zero. A float too large for that is whole already."""
    rounded = vector.cast(vector.cast(x, Element.integer(element.bits), rounding), element)
    limit = vector.constant(2.0 ** FORMATS[element].fraction_bits, element)
    has_fraction = vector.apply(Function.LT, vector.apply(Function.ABS, x), limit)
    return vector.apply(Function.SELECT, has_fraction, rounded, x)
