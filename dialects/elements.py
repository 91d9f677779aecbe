"""The element types, each with its spelling in the IR and its NumPy type, and PyTorch's rules for mixing them."""

from __future__ import annotations

from enum import Enum, auto
from functools import cache, cached_property
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
from xdsl.dialects import builtin
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition

from ..hardware.errors import CompileError

Array: TypeAlias = npt.NDArray[Any]


@irdl_attr_definition
class HiF8Type(ParametrizedAttribute, TypeAttribute):
    """Huawei's 8-bit float, whose precision tapers away from 1."""

    name = "ascend.hif8"


@irdl_attr_definition
class F4E1M2Type(ParametrizedAttribute, TypeAttribute):
    """A 4-bit float that holds the multiples of 0.25 up to 1.75."""

    name = "ascend.f4e1m2"


class Kind(Enum):
    BOOL = auto()
    SIGNED = auto()
    UNSIGNED = auto()
    FLOAT = auto()
    COMPLEX = auto()


def _unsigned(bits: int) -> Attribute:
    return builtin.IntegerType(bits, builtin.Signedness.UNSIGNED)


class Element(Enum):
    """An element type. `str` gives its spelling in the IR, and `bits` its width in device memory."""

    I1 = builtin.i1, Kind.BOOL, 8, "numpy.bool"
    I8 = builtin.i8, Kind.SIGNED, 8, "numpy.int8"
    I16 = builtin.i16, Kind.SIGNED, 16, "numpy.int16"
    I32 = builtin.i32, Kind.SIGNED, 32, "numpy.int32"
    I64 = builtin.i64, Kind.SIGNED, 64, "numpy.int64"
    UI8 = _unsigned(8), Kind.UNSIGNED, 8, "numpy.uint8"
    UI16 = _unsigned(16), Kind.UNSIGNED, 16, "numpy.uint16"
    UI32 = _unsigned(32), Kind.UNSIGNED, 32, "numpy.uint32"
    UI64 = _unsigned(64), Kind.UNSIGNED, 64, "numpy.uint64"
    F16 = builtin.f16, Kind.FLOAT, 16, "numpy.float16"
    BF16 = builtin.bf16, Kind.FLOAT, 16, "ml_dtypes.bfloat16"
    F32 = builtin.f32, Kind.FLOAT, 32, "numpy.float32"
    F64 = builtin.f64, Kind.FLOAT, 64, "numpy.float64"
    C64 = builtin.ComplexType(builtin.f32), Kind.COMPLEX, 64, "numpy.complex64"
    F8E4M3FN = builtin.f8E4M3FN, Kind.FLOAT, 8, "ml_dtypes.float8_e4m3fn"
    F8E5M2 = builtin.f8E5M2, Kind.FLOAT, 8, "ml_dtypes.float8_e5m2"
    F8E8M0FNU = builtin.f8E8M0FNU, Kind.FLOAT, 8, "ml_dtypes.float8_e8m0fnu"
    HIF8 = HiF8Type(), Kind.FLOAT, 8, "en_dtypes.hifloat8"
    F4E2M1FN = builtin.f4E2M1FN, Kind.FLOAT, 4, "ml_dtypes.float4_e2m1fn"
    F4E1M2 = F4E1M2Type(), Kind.FLOAT, 4, "en_dtypes.float4_e1m2"

    def __init__(self, ir_type: Attribute, kind: Kind, bits: int, numpy_name: str) -> None:
        self.ir_type = ir_type
        self.kind = kind
        self.bits = bits
        self.value_bits = 1 if kind is Kind.BOOL else bits
        """The bits that a value may set."""
        self.size = max(bits // 8, 1)
        """Bytes for one element on the host, and on the device too from 8 bits up."""
        self.is_float = kind is Kind.FLOAT
        self.is_integer = kind in (Kind.SIGNED, Kind.UNSIGNED)
        self.spelling = str(ir_type)
        self._module, _, self.numpy_name = numpy_name.partition(".")

    __hash__ = object.__hash__

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return getattr, (Element, self.name)

    def __str__(self) -> str:
        return self.spelling

    __repr__ = __str__

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        try:
            return np.dtype(getattr(import_module(self._module), self.numpy_name))
        except ImportError:
            raise CompileError(
                f"error: values of type {self} need the en_dtypes package: pip install en_dtypes"
            ) from None

    def bytes_for(self, count: int) -> int:
        """The bytes that `count` elements take on the device."""
        return (count * self.bits + 7) // 8

    @staticmethod
    def from_type(ir_type: Attribute) -> Element | None:
        return _BY_IDENTITY.get(id(ir_type)) or _BY_TYPE.get(ir_type)  # hashing an attribute is slow

    @staticmethod
    def from_spelling(spelling: str) -> Element | None:
        return _BY_SPELLING.get(spelling)

    @staticmethod
    @cache
    def from_dtype(dtype: np.dtype[Any]) -> Element | None:
        return next((element for element in Element if element.numpy_name == dtype.name), None)

    @staticmethod
    def of(array: Array) -> Element:
        """The element type of an array that is known to have one."""
        element = Element.from_dtype(array.dtype)
        if element is None:
            raise TypeError(f"{array.dtype} is not an element type of the ascend dialect")
        return element

    @staticmethod
    def integer(bits: int) -> Element:
        """The signed integer of this width, which is how moves see any element."""
        return Element[f"I{bits}"]


_BY_TYPE = {element.ir_type: element for element in Element}
_BY_IDENTITY = {id(element.ir_type): element for element in Element}
_BY_SPELLING = {element.spelling: element for element in Element}


_ORDER = (
    *(Element.I1, Element.UI8, Element.I8, Element.I16, Element.I32, Element.I64),
    *(Element.F16, Element.BF16, Element.F32, Element.F64, Element.C64),
)
_RANK = {element: rank for rank, element in enumerate(_ORDER)}
_NEITHER_HOLDS_THE_OTHER: dict[frozenset[Element], Element | None] = {
    frozenset((Element.UI8, Element.I8)): Element.I16,
    frozenset((Element.F16, Element.BF16)): Element.F32,
    frozenset((Element.F64, Element.C64)): None,  # complex<f64>, which no chip has
}
_CATEGORY = {Kind.BOOL: 0, Kind.SIGNED: 1, Kind.UNSIGNED: 1, Kind.FLOAT: 2, Kind.COMPLEX: 3}


def promotes_only_with_itself(element: Element) -> bool:
    return element not in _RANK


def promote(a: Element, b: Element) -> Element | None:
    """`torch.promote_types`, or None where that fails or gives no element type."""
    if a is b:
        return a
    if promotes_only_with_itself(a) or promotes_only_with_itself(b):
        return None
    return _NEITHER_HOLDS_THE_OTHER.get(frozenset((a, b)), _ORDER[max(_RANK[a], _RANK[b])])


def can_cast(source: Element, to: Element) -> bool:
    """`torch.can_cast`: never complex to real, float to integer, or anything else to `i1`."""
    return _CATEGORY[source.kind] <= _CATEGORY[to.kind]
