"""The product of matrices."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import zip_longest

import numpy as np
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def, result_def, traits_def
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import Memory
from ..arithmetic import accumulator_for, multiply_matrices
from ..casts import cast
from ..elements import Array, Element
from ..interfaces import Approximate
from ..sizes import Size, broadcast, differ, spell
from ..tensor import TensorType, tensor_type
from .base import AscendOp, require_element, require_memory, require_shape, tensors


@irdl_op_definition
class MatmulOp(AscendOp):
    """The product of matrices, plus the optional `acc`. Floats accumulate in `f32` and integers in `i32`.

    On `gm` tensors it takes any size, and leading batch axes broadcast as in `numpy.matmul`. `acc` has the result's
    shape, so a bias is a broadcast. It and the result have the accumulator's type or the operands'.

    ```mlir
    %c = ascend.matmul %a, %b : (!ascend.tensor<[8, n, 200], f16>, !ascend.tensor<[200, 50], f16>)
        -> !ascend.tensor<[8, n, 50], f16>
    ```

    On the chip it is one tile that fits: `l0a` times `l0b`, in `l0c`. `acc` is in `l0c` too, or it is a bias
    of shape `[n]` or `[1, n]` in `bt`.

    ```mlir
    %d = ascend.matmul %a, %b acc %c : (!ascend.tensor<[16, 32], f16, l0a>, !ascend.tensor<[32, 16], f16, l0b>,
        !ascend.tensor<[16, 16], f32, l0c>) -> !ascend.tensor<[16, 16], f32, l0c>
    ```
    """

    name = "ascend.matmul"

    lhs = operand_def(TensorType)
    rhs = operand_def(TensorType)
    acc = opt_operand_def(TensorType)
    result = result_def(TensorType)

    traits = traits_def(Approximate(sum_length=lambda op: tensor_type(op.operands[0]).shape[-1]))
    assembly_format = "$lhs `,` $rhs (`acc` $acc^)? attr-dict `:` functional-type(operands, results)"

    def __init__(
        self, lhs: SSAValue, rhs: SSAValue, acc: SSAValue | None = None, element: Element | None = None
    ) -> None:
        """By default the result has the accumulator's type."""
        a, b = tensor_type(lhs), tensor_type(rhs)
        memory = Memory.GM if a.memory is Memory.GM else Memory.L0C
        result = TensorType(_product_shape(a, b), element or accumulator_for(a.element), memory)
        super().__init__(operands=[lhs, rhs, acc], result_types=[result])

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        wide = accumulator_for(tensor_type(self.lhs).element)
        sums = multiply_matrices(operands[0], operands[1], wide)
        with np.errstate(all="ignore"):
            sums = sums if self.acc is None else cast(operands[2], wide) + sums
        return [cast(sums, self.result.type.element)]

    def verify_types(self) -> None:
        lhs, rhs, *rest = tensors(self)
        sums = dict[str, TensorType](zip(("result", "accumulator"), reversed(rest), strict=False))
        if all(tensor.memory is Memory.GM for tensor in tensors(self)):
            if lhs.rank < 2 or rhs.rank < 2:
                raise VerifyException(
                    f"ascend.matmul multiplies tensors of rank 2 or more, not {lhs.rank} and {rhs.rank}"
                )
        else:
            self._verify_tile(lhs, rhs, sums)
        require_product_types(self, lhs, rhs, sums)
        if differ(lhs.shape[-1], rhs.shape[-2]):
            raise VerifyException(
                f"the left operand has {lhs.shape[-1]} columns, the right {rhs.shape[-2]} rows"
            )
        for role, tensor in sums.items():
            shape = _product_shape(lhs, rhs)
            if tensor.memory is Memory.BT:
                shape = (1, shape[-1]) if tensor.rank == 2 else shape[-1:]
            require_shape(self, role, tensor, shape)

    def _verify_tile(self, lhs: TensorType, rhs: TensorType, sums: Mapping[str, TensorType]) -> None:
        require_memory(self, "left operand", lhs, Memory.L0A)
        require_memory(self, "right operand", rhs, Memory.L0B)
        if lhs.rank != 2 or rhs.rank != 2:
            raise VerifyException(
                f"ascend.matmul multiplies tensors of rank 2, not {lhs.rank} and {rhs.rank}"
            )
        for role, tensor in sums.items():
            require_memory(self, role, tensor, Memory.L0C, *([Memory.BT] if role == "accumulator" else []))
            if tensor.element is not (expected := accumulator_for(lhs.element)):
                raise VerifyException(
                    f"products of {lhs.element} accumulate in {expected}, not {tensor.element}"
                )


def require_product_types(
    op: Operation, lhs: TensorType, rhs: TensorType, sums: Mapping[str, TensorType]
) -> None:
    """The factors share a real type. Each of `sums`, by its role, has that type or the accumulator's."""
    element = lhs.element
    if element is not rhs.element:
        raise VerifyException(f"{op.name} multiplies one type, not {element} and {rhs.element}")
    if not (element.is_float or element.is_integer):
        raise VerifyException(f"{op.name} is not defined on {element}; cast it first")
    for role, tensor in sums.items():
        require_element(op, role, tensor, *dict.fromkeys((accumulator_for(element), element)))


def _product_shape(lhs: TensorType, rhs: TensorType) -> tuple[Size, ...]:
    batches = lhs.shape[:-2], rhs.shape[:-2]
    try:
        batch = [broadcast(a, b) for a, b in zip_longest(*map(reversed, batches), fillvalue=1)]
    except VerifyException:
        raise VerifyException(f"batch axes {' and '.join(map(spell, batches))} do not broadcast") from None
    return (*reversed(batch), lhs.shape[-2], rhs.shape[-1])
