"""A tensor as an aclnn call sees it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import prod
from operator import index
from typing import Any

from ...dialects.aclnn import DEFAULT_FORMAT
from ...dialects.elements import Element
from ...dialects.layout import dense_strides
from ...dialects.sizes import spell
from ...dialects.tensor import MAX_RANK
from .status import invalid
from .type_names import element_named, unknown_type

MAX_ELEMENTS = 1 << 59
"""Keeps a tensor under 2^63 bytes in whichever type it is cast to."""
_MAX_DESCRIBED_RANK = 64
"""Up to this, a rank that is too high is for the call to refuse, in the order of its checks."""


@dataclass(frozen=True, init=False)
class Tensor:
    """The description of a tensor, without data. `strides` and `offset` count elements.

    Without `strides` the tensor is row-major. A type or format that does not exist is for the call to refuse.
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
        return tuple(map(index, values))
    except TypeError as error:
        raise invalid(f"{role} must be given in whole numbers: {error}") from None
