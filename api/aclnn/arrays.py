"""Moves the caller's arrays (NumPy with any strides, or torch on the CPU) to the device's buffers and back."""

import sys
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ...dialects.elements import Array
from ...dialects.fusion import Access
from ...dialects.tensor import TensorType
from ...lowering.aclnn_to_ascend.descriptors import AclnnError, Status, TensorDescriptor, invalid
from ..host_memory import require_host_memory


def is_numpy(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def is_torch(value: object) -> bool:
    # A caller who has a tensor has imported torch, so nobody else pays for the import.
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def describe(name: str, value: Any) -> TensorDescriptor:
    """What aclnn would be told about an array."""
    if isinstance(value, TensorDescriptor):
        return value
    if is_torch(value):
        if value.device.type != "cpu" or value.layout is not sys.modules["torch"].strided or value.is_nested:
            raise invalid(f"{name} must be a dense tensor on the CPU, not {value.layout} on {value.device}")
        return TensorDescriptor(value.shape, str(value.dtype), value.stride(), value.storage_offset())
    array = _numpy(name, value)
    size = array.itemsize
    # aclnn counts strides in elements. The host packs an array that has others, such as a record's field.
    whole = size and not any(stride % size for stride in array.strides)
    strides = [stride // size for stride in array.strides] if whole else None
    return TensorDescriptor(array.shape, array.dtype.name, strides)


def read(name: str, value: Any) -> Array:
    """The elements of an array that `require_like` has accepted."""
    if not is_torch(value):
        return _numpy(name, value)
    from ...interop.torch.tensors import to_array

    return to_array(value)


def write(out: Any, values: Array) -> None:
    if is_torch(out):
        out.detach().copy_(to_torch(values))
    else:
        out[...] = values


def to_torch(array: Array) -> Any:
    torch = sys.modules["torch"]
    integers = array.view(f"i{array.itemsize}").copy()  # torch knows no ml_dtypes and no negative strides
    return torch.from_numpy(integers).view(getattr(torch, array.dtype.name))


def require_like(name: str, value: Any, planned: TensorDescriptor) -> TensorDescriptor:
    """The description of an array, which must have the shape and the type that were planned."""
    if value is None:
        raise AclnnError(Status.ACLNN_ERR_PARAM_NULLPTR, f"{name} is null")
    if isinstance(value, TensorDescriptor):
        raise invalid(f"{name} is a description without data, and a run needs an array")
    given = describe(name, value)
    if given.shape != planned.shape or (given.dtype != planned.dtype and given.shape != (0,)):
        raise invalid(f"{name} is {given}, but the plan is for {planned}")
    return given


def _numpy(name: str, value: Any) -> Array:
    if not is_numpy(value):
        raise invalid(f"{name} must be a NumPy array or a torch tensor, not {type(value).__name__}")
    return np.asarray(value)


@dataclass(frozen=True)
class DeviceBuffer:
    """The device memory behind a tensor. For a strided one it is flat, from the lowest element to the highest."""

    tensor: TensorDescriptor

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
        """The offsets of the lowest and the highest element, from the first."""
        return Access(0, self.tensor.strides).bounds(self.tensor.shape)
