"""The bytes on the device behind a tensor of an aclnn call."""

from dataclasses import dataclass
from math import prod

import numpy as np

from ...dialects.elements import Array
from ...dialects.tensor import TensorType
from ...lowering.aclnn_to_ascend.tensor import Tensor
from ...lowering.ascend_to_fusion.affine import Access
from ..host_memory import require_host_memory


@dataclass(frozen=True)
class Storage:
    """The device buffer behind a tensor: from its lowest element to its highest, or the tensor if dense."""

    tensor: Tensor

    @property
    def offset(self) -> int:
        return -self._bounds()[0]

    @property
    def type(self) -> TensorType:
        low, high = self._bounds()
        flat = (high - low + 1,)
        return TensorType(self.tensor.shape if self.tensor.is_dense else flat, self.tensor.element)

    def empty(self) -> Array:
        shape, element = self.type.static_shape, self.tensor.element
        require_host_memory(prod(shape) * element.size, f"the storage of {self.tensor}")
        return np.zeros(shape, element.dtype)

    def holding(self, values: Array) -> Array:
        if self.tensor.is_dense:
            return values
        buffer = self.empty()
        self.view(buffer)[...] = values
        return buffer

    def view(self, buffer: Array) -> Array:
        """The tensor within `buffer`."""
        size, axes = buffer.itemsize, zip(self.tensor.shape, self.tensor.strides, strict=True)
        strides = [stride * size if extent > 1 else 0 for extent, stride in axes]
        return np.ndarray(self.tensor.shape, buffer.dtype, buffer, self.offset * size, strides)

    def _bounds(self) -> tuple[int, int]:
        return Access(0, tuple(self.tensor.strides)).bounds(self.tensor.shape)
