"""An elementwise op as a graph of single vector instructions.

Only the width of an operand has to suit its instruction, so reading bits as another type costs nothing.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from ...dialects.arithmetic import Function
from ...dialects.casts import Rounding
from ...dialects.elements import Element


@dataclass(frozen=True)
class Compute:
    """`tiling.vector`."""

    function: Function
    element: Element

    @property
    def result(self) -> Element:
        return self.element


@dataclass(frozen=True)
class Convert:
    """`tiling.cast`. Without `rounding` it rounds as `ascend.cast` does by default."""

    element: Element
    result: Element
    rounding: Rounding | None = None


Native: TypeAlias = Compute | Convert


@dataclass(frozen=True)
class Input:
    """One of the op's operands."""

    position: int


@dataclass(frozen=True)
class Literal:
    """One value everywhere, of 8 to 64 bits. It becomes a scalar operand where the instruction takes one."""

    bits: bytes


@dataclass(frozen=True, eq=False)
class Call:
    native: Native
    operands: tuple[Term, ...]


Term: TypeAlias = Input | Literal | Call
