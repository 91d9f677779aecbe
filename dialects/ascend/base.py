"""What all ops of the `ascend` dialect have in common."""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr, UnitAttr
from xdsl.interfaces import HasCanonicalizationPatternsInterface
from xdsl.ir import Operation
from xdsl.irdl import IRDLOperation, traits_def
from xdsl.pattern_rewriter import RewritePattern
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ...hardware.units import Memory
from ..elements import Element
from ..interfaces import DONT_TOUCH, SUBGRAPH, PureUnlessDontTouch, TensorOpInterface
from ..sizes import Size, differ, spell
from ..tensor import TensorType, tensor_type

FLOATS = (Element.F16, Element.BF16, Element.F32, Element.F64)
"""The floats that sums are defined on. Narrower ones must be cast first."""
INTEGERS = tuple(element for element in Element if element.is_integer)
INDICES = (Element.I32, Element.I64)


class AscendOp(IRDLOperation, TensorOpInterface, HasCanonicalizationPatternsInterface, ABC):
    """Checks the rules that hold for every op, then the op's own."""

    traits = traits_def(PureUnlessDontTouch())

    READS_WINDOWS: ClassVar[bool] = False
    """Whether an operand may have an `origin`."""

    def verify_(self) -> None:
        if (id_ := self.attributes.get(SUBGRAPH)) is not None and not isa(id_, IntegerAttr):
            raise VerifyException(f"{SUBGRAPH} must be an integer, not {id_}")
        if not isinstance(self.attributes.get(DONT_TOUCH, UnitAttr()), UnitAttr):
            raise VerifyException(f"{DONT_TOUCH} is a unit attribute and takes no value")
        if not self.READS_WINDOWS and any(tensor_type(operand).has_origin for operand in self.operands):
            raise VerifyException(
                f"{self.name} reads a tensor with an origin; only view, copy_in and move may"
            )
        self.verify_types()

    def verify_types(self) -> None:
        """Rejects what is provably wrong. It runs again once names are bound."""

    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        """The patterns that follow from the op's interfaces. An op puts its own before these."""
        from ...transforms.ascend.canonicalize import interface_patterns

        return interface_patterns(cls)


def tensors(op: Operation) -> list[TensorType]:
    """The types of the operands, then of the results."""
    return [tensor_type(value) for value in (*op.operands, *op.results)]


def require_one_element(op: Operation) -> None:
    first, *others = tensors(op)
    for other in others:
        if other.element is not first.element:
            raise VerifyException(
                f"{op.name} needs one element type, not {first.element} and {other.element}"
            )


def require_one_memory(op: Operation) -> None:
    first, *others = tensors(op)
    for other in others:
        if other.memory is not first.memory:
            raise VerifyException(f"{op.name} works within one memory, not {first.memory} and {other.memory}")


def require_memory(op: Operation, role: str, tensor: TensorType, *allowed: Memory) -> None:
    if tensor.memory not in allowed:
        raise VerifyException(
            f"the {role} of {op.name} must be in {' or '.join(allowed)}, not {tensor.memory}"
        )


def require_gm(op: Operation) -> None:
    for tensor in tensors(op):
        if tensor.memory is not Memory.GM:
            raise VerifyException(f"{op.name} works on gm tensors, not in {tensor.memory}")


def require_element(op: Operation, role: str, tensor: TensorType, *allowed: Element) -> None:
    if tensor.element not in allowed:
        *others, last = map(str, allowed)
        choices = f"{', '.join(others)} or {last}" if others else last
        raise VerifyException(f"the {role} of {op.name} must be of {choices}, not {tensor.element}")


def require_whole_bytes(op: Operation) -> None:
    """Bits can be read as another type only if every pattern of them is a value."""
    for tensor in tensors(op):
        if tensor.element.value_bits < 8:
            raise VerifyException(f"{op.name} needs types of 8 bits or more, not {tensor.element}")


def require_axis(axis: int, tensor: TensorType) -> None:
    if not 0 <= axis < tensor.rank:
        raise VerifyException(f"dim {axis} is not an axis of a tensor of rank {tensor.rank}")


def require_shape(op: Operation, role: str, tensor: TensorType, expected: Sequence[Size]) -> None:
    if tensor.rank != len(expected) or any(map(differ, tensor.shape, expected)):
        raise VerifyException(
            f"the {role} of {op.name} must have shape {spell(expected)}, not {spell(tensor.shape)}"
        )


def require_rank(keyword: str, entries: Sequence[Size], rank: int) -> None:
    if len(entries) != rank:
        raise VerifyException(f"{keyword} {spell(entries)} must have one entry for each of the {rank} axes")
