"""The single instructions that compute, and how to tell that an op is just one of them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar, TypeAlias

from xdsl.ir import Operation

from ....dialects import fusion
from ....dialects.arithmetic import LOGIC, Function, Predicate
from ....dialects.casts import Rounding, default_rounding
from ....dialects.elements import Element, Kind
from ....dialects.interfaces import ElementwiseInterface
from ....dialects.locations import error_at
from ....dialects.tensor import tensor_type
from ....dialects.tiling.masks import has_compare
from ....dialects.tiling.vector import can_overflow, can_wrap, has_function, native_roundings
from ....hardware.costs import Cost, arithmetic_cost, cast_cost, vector_cost
from ....hardware.soc import Soc
from ....hardware.units import REPEAT_BYTES, ceil_div

MASK_CHUNK = REPEAT_BYTES // Element.F32.size
"""The elements of one compare and of one select, on a chip whose select cannot read on through its bits."""


@dataclass(frozen=True)
class Compute:
    """A `tiling.vector` or a `tiling.routine`."""

    function: Function
    element: Element

    @property
    def result(self) -> Element:
        return self.element

    def as_written(self, soc: Soc) -> Compute:
        """Logic is the same on any type, so a chip that lacks it on one does it on the same bytes as `i16`."""
        is_viewed = self.function in LOGIC and not has_function(soc, self.function, self.element)
        return Compute(self.function, Element.I16) if is_viewed else self

    def takes_scalar(self, soc: Soc) -> bool:
        return has_function(soc, self.function, self.element, with_scalar=True)

    def is_native(self, soc: Soc, ends_in_literal: bool = False) -> bool:
        """Whether the chip has it, and it is more than an estimate. A literal can always be put in a buffer."""
        if self.element.spelling in soc.inexact.get(self.function, ()):
            return False
        is_on_buffers = has_function(soc, self.function, self.as_written(soc).element)
        return is_on_buffers or (ends_in_literal and self.takes_scalar(soc))

    def cost(self, soc: Soc, count: int, with_scalar: bool = False) -> Cost:
        bits = self.as_written(soc).element.bits
        count = ceil_div(count * self.element.bits, bits)
        return arithmetic_cost(soc, self.function, self.function.arity - with_scalar, bits, count)


@dataclass(frozen=True)
class Convert:
    """A `tiling.cast`. Without `rounding` it rounds as `ascend.cast` does by default."""

    element: Element
    result: Element
    rounding: Rounding | None = None
    saturate: bool = False
    """For an integer result it means a `fusion.narrow`. For a float it is the attribute of `ascend.cast`."""

    def takes_scalar(self, soc: Soc) -> bool:
        return False

    def is_native(self, soc: Soc, ends_in_literal: bool = False) -> bool:
        source, to = self.element, self.result
        if source is to or (self.rounding or default_rounding(to)) not in native_roundings(soc, source, to):
            return False
        if self.saturate:
            return to.is_integer  # a chip that saturates a float also turns NaN into 0
        if source.is_float and to.kind is Kind.UNSIGNED:
            return False  # a negative number would be invalid
        return not can_overflow(source, to) or can_wrap(soc, source, to)

    def cost(self, soc: Soc, count: int, with_scalar: bool = False) -> Cost:
        return cast_cost(soc, self.element.bits, self.result.bits, count)


@dataclass(frozen=True)
class Compare:
    """A `tiling.compare`."""

    predicate: Predicate
    element: Element

    @property
    def result(self) -> Element:
        return Element.I1

    def takes_scalar(self, soc: Soc) -> bool:
        return has_compare(soc, self.predicate, self.element, with_scalar=True)

    def is_native(self, soc: Soc, ends_in_literal: bool = False) -> bool:
        if not streams_masks(soc) and self.element.size * MASK_CHUNK != REPEAT_BYTES:
            return False  # a select of another width could not reach the second half of its bits
        return has_compare(soc, self.predicate, self.element) or (ends_in_literal and self.takes_scalar(soc))

    def cost(self, soc: Soc, count: int, with_scalar: bool = False) -> Cost:
        return _mask_cost(soc, "compare_scalar" if with_scalar else "compare", self.element, count)


@dataclass(frozen=True)
class Select:
    """A `tiling.select`. Its first operand is the result of a `Compare`."""

    element: Element

    @property
    def result(self) -> Element:
        return self.element

    def takes_scalar(self, soc: Soc) -> bool:
        return streams_masks(soc)

    def is_native(self, soc: Soc, ends_in_literal: bool = False) -> bool:
        return soc.has_instruction("select", self.element)

    def cost(self, soc: Soc, count: int, with_scalar: bool = False) -> Cost:
        return _mask_cost(soc, "select", self.element, count)


class _Shuffle:
    """A rearrangement of 32-bit words. Every chip has some way to make one, which is priced as a gather."""

    def takes_scalar(self, soc: Soc) -> bool:
        return False

    def is_native(self, soc: Soc, ends_in_literal: bool = False) -> bool:
        return True

    def cost(self, soc: Soc, count: int, with_scalar: bool = False) -> Cost:
        return vector_cost(soc, "gather", 32, count * (2 if isinstance(self, Pair) else 1))


@dataclass(frozen=True)
class Half(_Shuffle):
    """A `fusion.half`."""

    is_high: bool
    element: ClassVar = Element.I64
    result: ClassVar = Element.I32


@dataclass(frozen=True)
class Pair(_Shuffle):
    """A `fusion.pair`."""

    element: ClassVar = Element.I32
    result: ClassVar = Element.I64


VectorInstruction: TypeAlias = Compute | Convert | Compare | Select | Half | Pair


def streams_masks(soc: Soc) -> bool:
    """Whether one select can read on through a bit mask. If not, masks are made and used in chunks."""
    return bool(soc.instructions.get("select_stream"))


def _mask_cost(soc: Soc, name: str, element: Element, count: int) -> Cost:
    if streams_masks(soc) or count <= MASK_CHUNK:
        return vector_cost(soc, name, element.bits, count)
    return Cost(ceil_div(count, MASK_CHUNK) * vector_cost(soc, name, element.bits, MASK_CHUNK).busy_ns)


def instruction_for(op: Operation) -> VectorInstruction:
    """The one instruction that a legalised op stands for."""
    if isinstance(op, fusion.UnpackOp):
        return Convert(op.packed, fusion.UNPACKED)
    if isinstance(op, fusion.PackOp):
        return Convert(fusion.UNPACKED, op.packed)
    if instruction := instruction_of(op):
        return instruction
    raise error_at(op, f"{op.name} cannot be lowered in this group: it is not one elementwise instruction")


def instruction_of(op: Operation) -> VectorInstruction | None:
    """The instruction, if `op` is just one on all its operands in order. A chip may or may not have it."""
    match op:
        case fusion.CompareOp():
            return Compare(op.predicate.data, tensor_type(op.lhs).element)
        case fusion.SelectOp():
            return Select(op.result.type.element)
        case fusion.NarrowOp():
            return Convert(tensor_type(op.input).element, op.result.type.element, op.rounding, saturate=True)
        case fusion.HalfOp():
            return Half(is_high=op.high is not None)
        case fusion.PairOp():
            return Pair()
        case ElementwiseInterface():
            recorder = _Recorder([tensor_type(value).element for value in op.operands])
            operands = tuple(range(len(op.operands)))
            result = op.emit_vector(recorder, *operands)
            is_one = len(recorder.elements) == len(operands) + 1 == result + 1
            return recorder.instruction if is_one and recorder.operands == operands else None
        case _:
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
        saturate = saturate and not to.is_integer  # which `ascend.cast` ignores
        self.instruction, self.operands = Convert(self.elements[value], to, rounding, saturate), (value,)
        return self.constant(0, to)

    def bitcast(self, value: int, to: Element) -> int:
        self.instruction = None
        return self.constant(0, to)

    def constant(self, number: float, element: Element) -> int:
        self.elements.append(element)
        return len(self.elements) - 1
