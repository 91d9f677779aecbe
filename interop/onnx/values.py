"""What is known about a value of an ONNX graph before it runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

import numpy as np
from onnx import TensorProto, numpy_helper

from ...dialects.elements import Array, Element
from ...dialects.sizes import Size
from ..unsupported import Unsupported
from .model import Model, first_line

MAX_FOLDED = 1024
"""The most elements that a value may have to take part in shape arithmetic."""

_ELEMENTS: Mapping[str, Element] = {
    "BOOL": Element.I1,
    "INT8": Element.I8,
    "INT16": Element.I16,
    "INT32": Element.I32,
    "INT64": Element.I64,
    "UINT8": Element.UI8,
    "UINT16": Element.UI16,
    "UINT32": Element.UI32,
    "UINT64": Element.UI64,
    "FLOAT16": Element.F16,
    "BFLOAT16": Element.BF16,
    "FLOAT": Element.F32,
    "DOUBLE": Element.F64,
    "COMPLEX64": Element.C64,
    "FLOAT8E4M3FN": Element.F8E4M3FN,
    "FLOAT8E5M2": Element.F8E5M2,
    "FLOAT8E8M0": Element.F8E8M0FNU,
    "FLOAT4E2M1": Element.F4E2M1FN,
}
_TYPE_NAMES: Mapping[int, str] = {code: name for name, code in TensorProto.DataType.items()}
_CODES = {_ELEMENTS[name]: code for code, name in _TYPE_NAMES.items() if name in _ELEMENTS}


@dataclass(frozen=True, eq=False)
class Value:
    shape: tuple[Size, ...]
    code: int
    """The element type as ONNX numbers it, since the dialect may not have it."""
    data: Array | None = None
    """The elements, if they are constant. An array of objects holds sizes, some of them symbolic."""

    @staticmethod
    def of(data: Array, element: Element) -> Value:
        if data.dtype != object or all(isinstance(size, int) for size in data.flat):
            data = _wrapped(data).astype(element.dtype)
        return Value(data.shape, code_of(element), data)

    @staticmethod
    def from_proto(tensor: TensorProto) -> Value:
        shape = tuple(tensor.dims)
        if _TYPE_NAMES.get(tensor.data_type) not in _ELEMENTS:
            return Value(shape, tensor.data_type)
        try:
            data = numpy_helper.to_array(tensor).view(element_of(tensor.data_type).dtype)
        except (TypeError, ValueError, OverflowError) as error:
            raise Unsupported(f"the data does not fill shape {list(shape)}: {first_line(error)}") from None
        return Value(data.shape, tensor.data_type, data)

    @property
    def element(self) -> Element:
        return element_of(self.code)

    @property
    def is_foldable(self) -> bool:
        return self.data is not None and is_small(self.shape)

    @property
    def is_symbolic(self) -> bool:
        return self.data is not None and self.data.dtype == object


def initializers(model: Model) -> dict[str, Value]:
    values: dict[str, Value] = {}
    for tensor in model.graph.initializer:
        try:
            values[tensor.name] = Value.from_proto(tensor)
        except Unsupported as error:
            raise model.error(f"initializer '{tensor.name}': {error}") from None
    return values


def element_of(code: int) -> Element:
    name = _TYPE_NAMES.get(code, str(code))
    if name not in _ELEMENTS:
        raise Unsupported(f"there is no element type for {name}")
    return _ELEMENTS[name]


def code_of(element: Element) -> int:
    return _CODES[element]


def is_small(shape: tuple[Size, ...]) -> bool:
    return prod(max(n, 1) if isinstance(n, int) else MAX_FOLDED + 1 for n in shape) <= MAX_FOLDED


def _wrapped(data: Array) -> Array:
    """Python's integers wrapped to 64 bits, as ONNX's are."""
    if data.dtype != object:
        return data
    return np.array([size % 2**64 for size in data.flat], np.uint64).reshape(data.shape)
