"""Turns an elementwise op into the vector instructions of one chip."""

from dataclasses import dataclass

from ...dialects.arithmetic import Function
from ...dialects.casts import Rounding
from ...dialects.elements import Element
from ...dialects.interfaces import ElementwiseInterface
from ...dialects.literals import encode
from ...dialects.tensor import tensor_type
from ...hardware.soc import Soc
from .arithmetic import function_steps
from .casts import cast_steps
from .terms import Input, Literal, Term
from .values import NoSteps, Value


def legalize(op: ElementwiseInterface, soc: Soc) -> Term | None:
    """Instructions that give exactly the bits of `op`, or None if it needs the AI CPU."""
    inputs = [Value(soc, Input(index), tensor_type(x).element) for index, x in enumerate(op.operands)]
    try:
        result = op.emit_vector(_ChipBuilder(soc), *inputs)
    except NoSteps:
        return None
    return None if isinstance(result.term, Literal) and result.element.bits < 8 else result.term


@dataclass(frozen=True)
class _ChipBuilder:
    """The `VectorBuilder` of one chip."""

    soc: Soc

    def apply(self, function: Function, *operands: Value) -> Value:
        return function_steps(function, *operands)

    def cast(
        self, value: Value, to: Element, rounding: Rounding | None = None, saturate: bool = False
    ) -> Value:
        return cast_steps(value, to, rounding, saturate)

    def bitcast(self, value: Value, to: Element) -> Value:
        return value.view(to)

    def constant(self, number: float, element: Element) -> Value:
        return Value(self.soc, Literal(encode(number, element)), element)
