"""The single instructions that compute, and how to tell that an op is just one of them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

from ....dialects.arithmetic import Function
from ....dialects.casts import Rounding, default_rounding
from ....dialects.elements import Element
from ....dialects.interfaces import ElementwiseInterface
from ....dialects.tensor import tensor_type
from ....dialects.tiling.vector import has_function, native_roundings
from ....hardware.soc import Soc


@dataclass(frozen=True)
class Compute:
    """A `tiling.vector`."""

    function: Function
    element: Element

    @property
    def result(self) -> Element:
        return self.element

    def is_native(self, soc: Soc) -> bool:
        return has_function(soc, self.function, self.element)


@dataclass(frozen=True)
class Convert:
    """A `tiling.cast`. Without `rounding` it rounds as `ascend.cast` does by default."""

    element: Element
    result: Element
    rounding: Rounding | None = None
    saturate: bool = False

    def is_native(self, soc: Soc) -> bool:
        modes = native_roundings(soc, self.element, self.result)
        is_plain = self.element is not self.result and not self.saturate
        return is_plain and (self.rounding or default_rounding(self.result)) in modes


VectorInstruction: TypeAlias = Compute | Convert


def instruction_of(op: ElementwiseInterface) -> VectorInstruction | None:
    """The instruction, if `op` is just one on all its operands in order. A chip may or may not have it."""
    recorder = _Recorder([tensor_type(value).element for value in op.operands])
    operands = tuple(range(len(op.operands)))
    result = op.emit_vector(recorder, *operands)
    if len(recorder.elements) == len(operands) + 1 == result + 1 and recorder.operands == operands:
        return recorder.instruction
    return None


@dataclass
class _Recorder:
    """A `VectorBuilder` that numbers its values, and remembers the last call."""

    elements: list[Element]
    instruction: VectorInstruction | None = None
    operands: tuple[int, ...] = field(default_factory=tuple[int, ...])

    def apply(self, function: Function, *operands: int) -> int:
        self.instruction, self.operands = Compute(function, self.elements[operands[0]]), operands
        return self.constant(0, self.instruction.result)

    def cast(self, value: int, to: Element, rounding: Rounding | None = None, saturate: bool = False) -> int:
        self.instruction, self.operands = Convert(self.elements[value], to, rounding, saturate), (value,)
        return self.constant(0, to)

    def bitcast(self, value: int, to: Element) -> int:
        self.instruction = None
        return self.constant(0, to)

    def constant(self, number: float, element: Element) -> int:
        self.elements.append(element)
        return len(self.elements) - 1
