"""The `act` dialect: two activation functions and a running sum, on `!ascend.tensor` values."""

from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import Float64Type, FloatAttr
from xdsl.ir import Dialect
from xdsl.irdl import VarConstraint, base, irdl_op_definition, operand_def, prop_def, result_def
from xdsl.utils.exceptions import VerifyException
from xdsl_ascend.dialects import ascend
from xdsl_ascend.dialects.arithmetic import Function, compute
from xdsl_ascend.dialects.casts import cast
from xdsl_ascend.dialects.interfaces import DecomposeInterface, ElementwiseInterface

from .running_sum import RunningSumOp


@irdl_op_definition
class LeakyReluOp(ascend.AscendOp, ElementwiseInterface):
    """`slope * x` where `x` is below zero, and `x` elsewhere."""

    name = "act.leaky_relu"

    T: ClassVar = VarConstraint("T", base(ascend.TensorType))
    input = operand_def(T)
    slope = prop_def(FloatAttr[Float64Type])
    result = result_def(T)

    assembly_format = "$input `slope` $slope attr-dict `:` type($result)"

    def verify_types(self):
        if not self.result.type.element.is_float:
            raise VerifyException(f"{self.name} needs floats, not {self.result.type.element}")

    def evaluate(self, x):
        slope = cast(np.full(x.shape, self.slope.value.data), self.result.type.element)
        return [np.where(x < 0, compute(Function.MUL, x, slope), x)]

    def emit_vector(self, vector, x):
        zero, slope = (vector.constant(n, self.result.type.element) for n in (0, self.slope.value.data))
        is_negative = vector.apply(Function.LT, x, zero)
        return vector.apply(Function.SELECT, is_negative, vector.apply(Function.MUL, x, slope), x)


@irdl_op_definition
class GluOp(ascend.AscendOp, DecomposeInterface):
    """The first half of the last axis, times the sigmoid of the second half."""

    name = "act.glu"

    input = operand_def(ascend.TensorType)
    result = result_def(ascend.TensorType)

    assembly_format = "$input attr-dict `:` type($input) `->` type($result)"

    def verify_types(self):
        half = self.result.type
        if not (half.rank and half.element.is_float):
            raise VerifyException(f"{self.name} needs floats and an axis to halve")
        if self.input.type != (whole := half.with_(shape=(*half.shape[:-1], 2 * half.shape[-1]))):
            raise VerifyException(f"the operand of {self.name} must be {whole}")

    def evaluate(self, x):
        value, gate = np.split(x, 2, axis=-1)
        return [compute(Function.MUL, value, compute(Function.SIGMOID, gate))]

    def decompose(self, builder):
        half = self.result.type
        value, gate = builder.insert(ascend.SplitOp(self.input, half.rank - 1, [half.shape[-1]] * 2)).results
        return builder.insert(ascend.MulOp(value, builder.insert(ascend.SigmoidOp(gate)).result)).results


ACT = Dialect("act", [LeakyReluOp, GluOp, RunningSumOp])
