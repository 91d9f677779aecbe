"""The arrays that callers give to aclnnCat: NumPy arrays with any strides, and torch tensors on the CPU."""

import sys
from typing import Any

import numpy as np

from ...dialects.elements import Array
from ...lowering.aclnn_to_ascend.status import AclnnError, Status, invalid
from ...lowering.aclnn_to_ascend.tensor import Tensor


def is_numpy(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def is_torch(value: object) -> bool:
    # A caller who has a tensor has imported torch, so nobody else pays for the import.
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def describe(name: str, value: Any) -> Tensor:
    """What aclnn would be told about an array."""
    if isinstance(value, Tensor):
        return value
    if is_torch(value):
        if value.device.type != "cpu" or value.layout is not sys.modules["torch"].strided or value.is_nested:
            raise invalid(f"{name} must be a dense tensor on the CPU, not {value.layout} on {value.device}")
        return Tensor(value.shape, str(value.dtype), value.stride(), value.storage_offset())
    array = _numpy(name, value)
    size = array.itemsize
    # aclnn counts strides in elements. The host packs an array that has others, such as a record's field.
    whole = size and not any(stride % size for stride in array.strides)
    strides = [stride // size for stride in array.strides] if whole else None
    return Tensor(array.shape, array.dtype.name, strides)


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


def require_like(name: str, value: Any, planned: Tensor) -> Tensor:
    """The description of an array, which must have the shape and the type that were planned."""
    if value is None:
        raise AclnnError(Status.ACLNN_ERR_PARAM_NULLPTR, f"{name} is null")
    if isinstance(value, Tensor):
        raise invalid(f"{name} is a description without data, and a run needs an array")
    given = describe(name, value)
    if given.shape != planned.shape or (given.dtype != planned.dtype and given.shape != (0,)):
        raise invalid(f"{name} is {given}, but the plan is for {planned}")
    return given


def _numpy(name: str, value: Any) -> Array:
    if not is_numpy(value):
        raise invalid(f"{name} must be a NumPy array or a torch tensor, not {type(value).__name__}")
    return np.asarray(value)
