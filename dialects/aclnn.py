"""The `aclnn` dialect: calls into CANN's operator library, before the library has decided anything."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.dialects.builtin import I64, ArrayAttr, IntegerAttr, StringAttr, i64
from xdsl.ir import Dialect, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.utils.exceptions import VerifyException

from ..hardware.errors import CompileError
from ..hardware.units import Memory
from .ascend.base import require_memory, tensors
from .ascend.directives import Axis
from .casts import cast
from .elements import Array, Element, promote
from .interfaces import PureUnlessDontTouch, TensorOpInterface
from .locations import error_at, record_locations
from .tensor import TensorType

DEFAULT_FORMAT = "ND"


@irdl_op_definition
class CatOp(IRDLOperation, TensorOpInterface):
    """`aclnnCat`, the call behind `torch.cat`. The result's type describes the caller's output.

    ```mlir
    %y = aclnn.cat %a, %b dim -1 {formats = ["NCL"]}
        : (!ascend.tensor<[2, 4, 3], f16>, !ascend.tensor<[2, 4, 5], i8>) -> !ascend.tensor<[2, 4, 8], f32>
    ```

    An input is strided if layout ops such as `ascend.as_strided` produce it, and the output is if an
    `ascend.as_strided_scatter` is its only user. `formats` has one entry for all tensors, or one for each
    input and a last one for the output. A call that CANN would refuse is valid IR: `convert-aclnn-to-ascend`
    refuses it, with CANN's status.
    """

    name = "aclnn.cat"

    inputs = var_operand_def(TensorType)
    dim = prop_def(IntegerAttr[I64])
    formats = opt_prop_def(ArrayAttr[StringAttr])
    result = result_def(TensorType)

    traits = traits_def(PureUnlessDontTouch())
    irdl_options = (ParsePropInAttrDict(),)
    custom_directives = (Axis,)
    assembly_format = "$inputs `dim` custom<Axis>($dim) attr-dict `:` functional-type(operands, results)"

    def __init__(self, inputs: Sequence[SSAValue], dim: int, result: TensorType) -> None:
        super().__init__(operands=[inputs], properties={"dim": IntegerAttr(dim, i64)}, result_types=[result])

    @property
    def tensor_formats(self) -> list[str]:
        """The format of each input, then that of the output."""
        given = [DEFAULT_FORMAT] if self.formats is None else [entry.data for entry in self.formats]
        return given * (len(self.operands) + 1) if len(given) == 1 else given

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        shape, element = self.result.type.static_shape, self.result.type.element
        filled = [operand for operand in operands if operand.size]
        if len(filled) > 1:
            promoted = self._promoted([operand for operand in operands if operand.shape != (0,)])
            filled = [cast(operand, promoted) for operand in filled]
        try:
            whole = np.concatenate(filled, self.dim.value.data) if filled else np.empty(0, element.dtype)
            return [cast(whole, element).reshape(shape)]
        except (ValueError, OverflowError):
            raise self._refused("shapes") from None

    def verify_(self) -> None:
        for tensor in tensors(self):
            require_memory(self, "tensors", tensor, Memory.GM)
            if tensor.has_origin:
                raise VerifyException("the tensors of aclnn.cat cannot have an origin")
        if len(self.tensor_formats) != len(self.operands) + 1:
            raise VerifyException(
                f"formats must have one entry, or {len(self.operands) + 1} for the inputs and the output, "
                f"not {len(self.tensor_formats)}"
            )

    def _promoted(self, operands: Sequence[Array]) -> Element:
        promoted = Element.of(operands[0])
        for operand in operands:
            if (promoted := promote(promoted, Element.of(operand))) is None:
                raise self._refused("types")
        return promoted

    def _refused(self, what: str) -> CompileError:
        return error_at(self, f"aclnnCat refuses these {what}; convert-aclnn-to-ascend gives the cause")


ACLNN = Dialect("aclnn", [CatOp])

record_locations(ACLNN.operations)
