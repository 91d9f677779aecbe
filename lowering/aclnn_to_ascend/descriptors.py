"""The terms in which a caller talks to aclnn: status codes, names of element types, and tensor descriptors."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from math import prod
from operator import index
from typing import Any

from ...dialects.aclnn import DEFAULT_FORMAT
from ...dialects.elements import Element
from ...dialects.layout import dense_strides
from ...dialects.locations import printable
from ...dialects.sizes import spell
from ...dialects.tensor import MAX_RANK
from ...hardware.errors import AscendError, suggest


class Status(IntEnum):
    """CANN's return codes, under CANN's names."""

    ACLNN_SUCCESS = 0
    ACLNN_ERR_PARAM_NULLPTR = 161001
    ACLNN_ERR_PARAM_INVALID = 161002
    ACLNN_ERR_INNER_TILING_ERROR = 561002


class AclnnError(AscendError):
    """A call that aclnn refuses. `status` is the code that it returns, and `cause` the reason, which CANN omits."""

    def __init__(self, status: Status, cause: str, place: str | None = None) -> None:
        prefix = f"{place}: " if place else ""
        super().__init__(f"{prefix}error: aclnnCat fails with {status.value} ({status.name}): {cause}")
        self.status = status
        self.cause = cause
        self.place = place

    def __reduce__(self) -> tuple[Any, ...]:
        return AclnnError, (self.status, self.cause, self.place)


def invalid(cause: str) -> AclnnError:
    return AclnnError(Status.ACLNN_ERR_PARAM_INVALID, cause)


# Where two disagree the IR wins, then torch and ACL: `i8` has 8 bits, and `float` and `int` have 32.
_OTHER_NAMES = {
    Element.I1: ["bool_"],
    Element.I16: ["short"],
    Element.I32: ["int"],
    Element.I64: ["long"],
    Element.UI8: ["u8"],
    Element.UI16: ["u16"],
    Element.UI32: ["u32"],
    Element.UI64: ["u64"],
    Element.F16: ["half", "fp16"],
    Element.F32: ["float", "single", "fp32"],
    Element.F64: ["double", "fp64"],
    Element.C64: ["cfloat", "c64"],
    Element.F8E8M0FNU: ["float8_e8m0"],
    Element.HIF8: ["hif8"],
    Element.F4E2M1FN: ["float4_e2m1"],
    Element.F4E1M2: ["f4e1m2"],
}
_BY_NAME = {
    name.lower(): element
    for element in Element
    for name in (element.spelling, element.numpy_name, *_OTHER_NAMES.get(element, ()))
}
_PREFIXES = ("torch.", "numpy.", "np.", "ml_dtypes.", "en_dtypes.", "acl_", "dt_")


def element_named(name: str) -> Element | None:
    """The type that `f16`, `torch.half`, `np.float16` and `ACL_FLOAT16` all name."""
    return _BY_NAME.get(_key(name))


def unknown_type(name: str) -> str:
    """A phrase for a name that `element_named` does not know."""
    exists = _key(name) in ("complex128", "complex<f64>", "cdouble", "complex32", "complex<f16>", "chalf")
    return f"'{printable(name)}', which no chip has{'' if exists else suggest(_key(name), _BY_NAME)}"


def _key(name: str) -> str:
    key = name.strip().lower()
    return next((key.removeprefix(prefix) for prefix in _PREFIXES if key.startswith(prefix)), key)


MAX_ELEMENTS = 1 << 59
"""Keeps a tensor under 2^63 bytes in whichever type it is cast to."""
_MAX_NUMBER_BITS = 1024
"""Longer numbers are refused without being printed."""
_MAX_DESCRIBED_RANK = 64
"""Higher ranks are refused at once. Ranks from 9 to this are left for the call to refuse, in its own order."""


@dataclass(frozen=True, init=False)
class TensorDescriptor:
    """The description of a tensor, without data. `strides` and `offset` count elements.

    Without `strides` the tensor is row-major. Its type and format are not checked until it is used in a call.
    """

    shape: tuple[int, ...]
    dtype: str
    strides: tuple[int, ...]
    offset: int
    format: str

    def __init__(
        self,
        shape: Iterable[int],
        dtype: str,
        strides: Iterable[int] | None = None,
        offset: int = 0,
        format: str = DEFAULT_FORMAT,
    ) -> None:
        shape = checked_shape(shape)
        strides = dense_strides(shape) if strides is None else whole_numbers("strides", strides)
        (offset,) = whole_numbers("an offset", [offset])
        if len(strides) != len(shape):
            raise invalid(f"strides {spell(strides)} must have one entry for each axis of {spell(shape)}")
        if offset < 0:
            raise invalid(f"offset {offset} is negative")
        if sum(abs(stride) * extent for extent, stride in zip(shape, strides, strict=True)) >> 63:
            raise invalid(f"strides {spell(strides)} spread shape {spell(shape)} over 2^63 elements or more")
        name = str(element_named(str(dtype)) or dtype)
        self.__dict__.update(shape=shape, dtype=name, strides=strides, offset=offset, format=str(format))

    def __str__(self) -> str:
        strides = "" if self.is_dense else f" with strides {spell(self.strides)}"
        return f"{spell(self.shape)} {self.dtype}{strides}"

    @cached_property
    def element(self) -> Element:
        if (element := element_named(self.dtype)) is None:
            raise invalid(f"a tensor has type {unknown_type(self.dtype)}")
        return element

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def count(self) -> int:
        return prod(self.shape)

    @property
    def is_dense(self) -> bool:
        """Whether every stride is the row-major one."""
        return self.strides == dense_strides(self.shape)

    @property
    def is_contiguous(self) -> bool:
        """Whether the elements lie in row-major order, whatever the strides on axes of extent 1."""
        axes = zip(self.shape, self.strides, dense_strides(self.shape), strict=True)
        return all(stride == dense or extent == 1 for extent, stride, dense in axes)


def checked_shape(extents: Iterable[int]) -> tuple[int, ...]:
    shape = whole_numbers("a shape", extents)
    if len(shape) > _MAX_DESCRIBED_RANK:
        raise invalid(f"a shape has {len(shape)} axes, and the limit is {MAX_RANK}")
    for axis, extent in enumerate(shape):
        if extent < 0:
            raise invalid(f"on axis {axis}, shape {spell(shape)} has the negative extent {extent}")
    if prod(filter(None, shape)) > MAX_ELEMENTS:
        raise invalid(f"shape {spell(shape)} has more than 2^59 elements")
    return shape


def whole_numbers(role: str, values: Iterable[Any]) -> tuple[int, ...]:
    try:
        numbers = tuple(map(index, values))
    except TypeError as error:
        raise invalid(f"{role} must be given in whole numbers: {error}") from None
    if any(number.bit_length() > _MAX_NUMBER_BITS for number in numbers):
        raise invalid(f"{role} must be given in numbers that fit in 64 bits")
    return numbers
