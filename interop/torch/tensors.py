"""Carries torch's tensors to and from the device, keeping every bit and every stride."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from xdsl.ir import SSAValue

from ...dialects.ascend import AsStridedOp
from ...dialects.elements import Array, Element
from ...dialects.sizes import Polynomial
from ...dialects.tensor import tensor_type
from ..graph_builder import GraphBuilder
from ..unsupported import Unsupported

_DTYPES = {
    element: dtype
    for element in Element
    if element.bits >= 8 and isinstance(dtype := getattr(torch, element.numpy_name, None), torch.dtype)
}
_ELEMENTS = {dtype: element for element, dtype in _DTYPES.items()}


@dataclass(frozen=True)
class TensorLayout:
    """A torch tensor's shape, strides and type. The device gets the same strides, so it pays for reordering."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    is_dense: bool

    @staticmethod
    def of(tensor: torch.Tensor) -> "TensorLayout":
        return TensorLayout(tuple(tensor.shape), tuple(tensor.stride()), tensor.dtype, tensor.is_contiguous())

    @property
    def order(self) -> list[int]:
        """The axes, from the outermost in memory to the innermost."""
        axes = range(len(self.shape))
        return list(axes) if self.is_dense else sorted(axes, key=lambda axis: -self.strides[axis])

    def empty(self) -> torch.Tensor:
        return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device="cpu")

    def argument(self, graph: GraphBuilder, name: str) -> SSAValue:
        """Adds an argument for the array that `read` returns, and gives the tensor as a view of it."""
        if self.is_dense:
            return graph.argument(name, self.shape, element_of(self.dtype))
        storage = graph.argument(name, [self._span], element_of(self.dtype))
        return graph.add(AsStridedOp(storage, self.shape, self.strides, 0)).result

    def read(self, tensor: torch.Tensor) -> Array:
        return to_array(tensor if self.is_dense else tensor.as_strided([self._span], [1]))

    def holding(self, array: Array) -> torch.Tensor:
        """A new tensor with the elements of an array whose axes are in `order`."""
        tensor = self.empty()
        np.copyto(_shared(tensor).transpose(self.order), array)
        return tensor

    @property
    def _span(self) -> int:
        return 1 + sum((extent - 1) * stride for extent, stride in zip(self.shape, self.strides, strict=True))


def element_of(dtype: torch.dtype) -> Element:
    if dtype not in _ELEMENTS:
        raise Unsupported(f"the ascend dialect has no type for {dtype}")
    return _ELEMENTS[dtype]


def common_element(*operands: SSAValue | complex | Polynomial) -> Element:
    """The type that torch promotes two operands to. Numbers and tensors of rank 0 count for less."""

    def example(operand: SSAValue | complex | Polynomial) -> Any:
        if not isinstance(operand, SSAValue):
            return 0 if isinstance(operand, Polynomial) else operand
        kind = tensor_type(operand)
        return torch.empty([1] * kind.rank, dtype=_DTYPES[kind.element], device="meta")

    return element_of(torch.result_type(*map(example, operands)))


def to_array(tensor: torch.Tensor) -> Array:
    """The tensor's elements, dense. The array may share the tensor's memory."""
    return np.asarray(_shared(tensor.detach().cpu().resolve_conj().resolve_neg()), order="C")


def _shared(tensor: torch.Tensor) -> Array:
    """An array on the tensor's memory. It goes through an integer type, since NumPy lacks torch's narrow floats."""
    element = element_of(tensor.dtype)
    return tensor.view(_DTYPES[Element.integer(element.bits)]).numpy().view(element.dtype)
