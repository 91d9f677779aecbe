"""Takes down an elementwise op as it is, for the AI CPU."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import Attribute

from ...dialects import tiling
from ...dialects.arithmetic import Function
from ...dialects.casts import Rounding
from ...dialects.elements import Element
from ...dialects.literals import encode
from .nodes import Splat
from .storage import Storage
from .tasks import AiCpuCall


class Operand(NamedTuple):
    storage: Storage
    element: Element


class AiCpuBuilder:
    """A `VectorBuilder` whose values all lie in `gm`. `fill` puts a constant there."""

    def __init__(self, count: int, fill: Callable[[Splat], Storage]) -> None:
        self.calls: list[AiCpuCall] = []
        self._count, self._fill = count, fill

    def apply(self, function: Function, *operands: Operand) -> Operand:
        element = operands[0].element
        return self._call(tiling.VectorOp, operands, element, function=tiling.FunctionAttr(function))

    def cast(
        self, value: Operand, to: Element, rounding: Rounding | None = None, saturate: bool = False
    ) -> Operand:
        mode = StringAttr(str(rounding)) if rounding else None
        clamps = UnitAttr() if saturate else None
        return self._call(tiling.CastOp, [value], to, result_type=to.ir_type, round=mode, saturate=clamps)

    def bitcast(self, value: Operand, to: Element) -> Operand:
        return Operand(value.storage, to)

    def constant(self, number: float, element: Element) -> Operand:
        if element.bits < 8:
            return self.cast(self.constant(number, Element.F32), element)
        return Operand(self._fill(Splat(self._count, element.size, encode(number, element))), element)

    def _call(
        self,
        op_type: type[tiling.Instruction],
        operands: Sequence[Operand],
        to: Element,
        **properties: Attribute | None,
    ) -> Operand:
        result = Operand(Storage(to.bytes_for(self._count), "computed"), to)
        buffers = [operand.storage for operand in (*operands, result)]
        properties["element_type"] = operands[0].element.ir_type
        self.calls.append(AiCpuCall(op_type, buffers, self._count, properties))
        return result
