"""A call to an ATen op, as its translation sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...dialects.ascend import CompareOp, Predicate, SelectOp
from ...dialects.casts import cast
from ...dialects.elements import Array, Element
from ...dialects.sizes import Polynomial, Size
from ...dialects.tensor import TensorType, tensor_type
from ..graph_builder import GraphBuilder
from ..unsupported import Unsupported

Operand = SSAValue | bool | int | float | complex | Polynomial
"""A tensor, or a Python number in its place."""

_Translation = TypeVar("_Translation", bound=Callable[..., SSAValue | list[SSAValue]])


@dataclass
class AtenCall:
    graph: GraphBuilder
    results: tuple[TensorType, ...]
    """The types that torch has inferred, so that its rules for shapes and promotion are not repeated here."""
    is_exact: bool = True
    """A translation clears this if it rounds in other places than torch does."""

    @property
    def shape(self) -> tuple[Size, ...]:
        return self.results[0].shape

    @property
    def element(self) -> Element:
        return self.results[0].element

    def promoted(self, operand: Operand, element: Element | None = None) -> SSAValue:
        """The operand in the result's shape, and in `element` or else the result's type."""
        element = element or self.element
        if isinstance(operand, Polynomial):
            operand = self.graph.size_as_number(operand)
        if not isinstance(operand, SSAValue):
            return self.graph.constant(number_as(operand, element), self.shape)
        return self.graph.broadcast(self.cast(operand, element), self.shape)

    def cast(self, value: SSAValue, to: Element) -> SSAValue:
        return value if tensor_type(value).element is to else self.graph.cast(value, to, None, _saturates(to))

    def intermediate(self, element: Element, shape: Sequence[Size] | None = None) -> "AtenCall":
        """A step of this call, whose operands are promoted to another type, and perhaps another shape."""
        return AtenCall(self.graph, (TensorType(self.shape if shape is None else shape, element),))

    def apply(self, op_type: Callable[..., Operation], *operands: Operand) -> SSAValue:
        return self.graph.elementwise(op_type, *map(self.promoted, operands))

    def compare(self, predicate: Predicate, x: Operand, other: Operand) -> SSAValue:
        return self.graph.add(CompareOp(predicate, self.promoted(x), self.promoted(other))).result

    def select(self, condition: SSAValue, if_true: Operand, if_false: Operand) -> SSAValue:
        condition = self.promoted(condition, Element.I1)
        return self.graph.add(SelectOp(condition, self.promoted(if_true), self.promoted(if_false))).result

    def as_result(self, value: SSAValue) -> SSAValue:
        """A value that has the result's elements, in the result's type and shape."""
        return self.graph.reshape(self.cast(value, self.element), self.shape)


class TranslationTable:
    """A decorator that registers a translation: a function of the `AtenCall` and then the op's own arguments."""

    def __init__(self) -> None:
        self.table: dict[str, Callable[..., SSAValue | list[SSAValue]]] = {}

    def __call__(self, *names: str) -> Callable[[_Translation], _Translation]:
        """A name without an overload means `default`."""

        def register(translation: _Translation) -> _Translation:
            for name in names:
                self.table[f"aten.{name}" if "." in name else f"aten.{name}.default"] = translation
            return translation

        return register


def computed_in(element: Element) -> Element:
    """Torch's kernels compute on 16-bit floats in `f32`."""
    return Element.F32 if element in (Element.F16, Element.BF16) else element


def number_as(number: complex, element: Element) -> Array:
    """A Python number, converted as torch converts one."""
    with np.errstate(all="ignore"):
        wide = np.array(number, np.complex64 if isinstance(number, complex) else None)
    return cast(wide, element, saturate=_saturates(element))


def _saturates(to: Element) -> bool:
    if to is Element.F8E8M0FNU:
        raise Unsupported(f"torch converts zero and negative numbers to {to} in its own way")
    return to is Element.F8E4M3FN
