"""The cube unit's op."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def, result_def, traits_def
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import Memory
from ..arithmetic import accumulator_for, multiply_matrices
from ..elements import Array
from ..interfaces import Approximate
from ..sizes import differ
from ..tensor import TensorType, tensor_type
from .base import AscendOp, require_memory, require_shape, tensors


@irdl_op_definition
class MatmulOp(AscendOp):
    """One tile that fits: `l0a` times `l0b`, plus the optional `acc`, in `l0c`.

    ```mlir
    %d = ascend.matmul %a, %b acc %c : (!ascend.tensor<[16, 32], f16, l0a>, !ascend.tensor<[32, 16], f16, l0b>,
        !ascend.tensor<[16, 16], f32, l0c>) -> !ascend.tensor<[16, 16], f32, l0c>
    ```

    Floats accumulate in `f32` and integers in `i32`. The form on `gm` tensors is reserved.
    """

    name = "ascend.matmul"

    lhs = operand_def(TensorType)
    rhs = operand_def(TensorType)
    acc = opt_operand_def(TensorType)
    result = result_def(TensorType)

    traits = traits_def(Approximate(sum_length=lambda op: tensor_type(op.operands[0]).shape[-1]))
    assembly_format = "$lhs `,` $rhs (`acc` $acc^)? attr-dict `:` functional-type(operands, results)"

    def __init__(self, lhs: SSAValue, rhs: SSAValue, acc: SSAValue | None = None) -> None:
        a, b = tensor_type(lhs), tensor_type(rhs)
        result = TensorType((a.shape[0], b.shape[1]), accumulator_for(a.element), Memory.L0C)
        super().__init__(operands=[lhs, rhs, acc], result_types=[result])

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        product = multiply_matrices(operands[0], operands[1], self.result.type.element)
        with np.errstate(all="ignore"):
            return [product if self.acc is None else operands[2] + product]

    def verify_types(self) -> None:
        lhs, rhs, *sums = tensors(self)
        if all(tensor.memory is Memory.GM for tensor in tensors(self)):
            raise VerifyException("ascend.matmul on gm tensors is reserved; move its operands to l0a and l0b")
        require_memory(self, "left operand", lhs, Memory.L0A)
        require_memory(self, "right operand", rhs, Memory.L0B)
        if lhs.rank != 2 or rhs.rank != 2:
            raise VerifyException(
                f"ascend.matmul multiplies tensors of rank 2, not {lhs.rank} and {rhs.rank}"
            )
        if lhs.element is not rhs.element:
            raise VerifyException(f"ascend.matmul multiplies one type, not {lhs.element} and {rhs.element}")
        if differ(lhs.shape[1], rhs.shape[0]):
            raise VerifyException(
                f"the left operand has {lhs.shape[1]} columns, the right {rhs.shape[0]} rows"
            )
        for role, tensor in zip(("result", "accumulator"), reversed(sums), strict=False):
            require_memory(self, role, tensor, Memory.L0C)
            require_shape(self, role, tensor, (lhs.shape[0], rhs.shape[1]))
            if tensor.element is not (expected := accumulator_for(lhs.element)):
                raise VerifyException(
                    f"products of {lhs.element} accumulate in {expected}, not {tensor.element}"
                )
