"""The instructions of the vector unit that compute."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException

from ...hardware.costs import (
    Cost,
    SourceBlocks,
    arithmetic_cost,
    bank_conflict_ns,
    cast_cost,
    operand_conflict_ns,
    routine_cost,
    vector_cost,
    vector_peak_tflops,
)
from ...hardware.soc import Soc
from ...hardware.units import (
    BLOCK,
    REPEAT_BLOCKS,
    REPEAT_BYTES,
    InstructionKind,
    Memory,
    Pipe,
    ceil_div,
)
from ..arithmetic import BITWISE, LOGIC, Function
from ..casts import Rounding, default_rounding, integer_range, rounding_of
from ..elements import Element, Kind
from ..literals import BitsAttr
from ..target import missing_type
from ..warnings import HasChipWarnings
from .accessors import (
    clause_def,
    list_clause_def,
    opt_bits_clause_def,
    opt_clause_def,
    opt_scalar_clause_def,
    place_def,
)
from .attributes import FunctionAttr
from .footprint import Box, Footprint, Scattered
from .instruction import Instruction, Limit, Overlap, Values
from .syntax import parse_word

TAKE_SCALAR = frozenset(map(Function, ("add", "mul", "min", "max", "shl", "shr")))
ROUTINES = frozenset(map(Function, ("sin", "cos", "tanh", "sigmoid", "erf", "xor")))
"""The functions that Ascend C has as library routines of several steps."""
COMPARISONS = frozenset((Function.LT, Function.LE, Function.EQ))
_EMULATED_ON_INTEGERS = (
    BITWISE | COMPARISONS | frozenset(map(Function, ("add", "sub", "mul", "min", "max", "select")))
)
_WITHOUT = {
    Function.XOR: "use `(a or b) and not (a and b)`",
    Function.SHL: "multiply by a power of two",
    Function.SHR: "scale it as a float, and cast back with `floor`",
    Function.SIGMOID: "use `1 / (1 + exp(-x))`",
}
"""How to do without a function that a chip has on no type."""
_SATURATING_FLOATS = (Element.F16, Element.BF16)


def has_function(soc: Soc, function: Function, element: Element, with_scalar: bool = False) -> bool:
    """Whether one call computes this, as an instruction or as a routine."""
    name = f"{function}_scalar" if with_scalar else function
    return function is not Function.SELECT and soc.has_instruction(name, element)


def _is_emulated(soc: Soc, function: Function, element: Element) -> bool:
    """Whether `tiling.vector` runs, with a warning, where the chip has no call for it."""
    if element in (Element.I16, Element.I32):
        return function in _EMULATED_ON_INTEGERS
    return element.spelling in soc.vector_floats and function.accepts(element)


def can_overflow(source: Element, to: Element) -> bool:
    """Whether a cast is between integers, and some value of the first is none of the second."""
    if not (source.is_integer and to.is_integer):
        return False
    (low, high), (least, most) = integer_range(source), integer_range(to)
    return low < least or high > most


def can_wrap(soc: Soc, source: Element, to: Element) -> bool:
    """Whether a cast between integers can keep the low bits. An unsigned result takes no negative number."""
    return soc.has_saturation_switch and not (source.kind is Kind.SIGNED and to.kind is Kind.UNSIGNED)


def native_roundings(soc: Soc, source: Element, to: Element) -> set[Rounding]:
    """The modes in which one instruction makes this cast."""
    modes = soc.casts.get((source.spelling, to.spelling), ())
    return {default_rounding(to) if mode == "default" else Rounding(mode) for mode in modes}


def repeated(
    size: int, lanes: Sequence[int], repeats: int, block_stride: int, repeat_stride: int
) -> Footprint:
    """The elements of each repeat that `lanes` lists in ascending order. The strides count bytes."""
    kept = len(lanes) * size
    if not lanes or lanes[-1] == len(lanes) - 1:
        if block_stride == BLOCK or kept <= BLOCK:
            return Box(kept, (repeats, repeat_stride))
        if kept % BLOCK == 0:
            return Box(BLOCK, (repeats, repeat_stride), (kept // BLOCK, block_stride))
    block, within = np.divmod(np.array(lanes) * size, BLOCK)
    starts = np.add.outer(np.arange(repeats) * repeat_stride, block * block_stride + within)
    return Scattered(size, starts.reshape(-1))


class VectorUnitOp(Instruction, ABC):
    ELEMENTS: ClassVar[tuple[str, ...]] = ("element_type",)

    destination = place_def(-1)
    element_type = prop_def()

    def pipe(self, soc: Soc) -> Pipe:
        return Pipe.V

    def peak_tflops(self, soc: Soc) -> float:
        return vector_peak_tflops(soc, max(element.bits for element in self.elements))


class VectorComputeOp(VectorUnitOp, ABC):
    """An instruction in which each element of the result depends on the same element of each source."""

    VECTOR_KIND: ClassVar[InstructionKind] = InstructionKind.ELEMENTWISE

    @abstractmethod
    def work(self, values: Values) -> int:
        """How many elements the instruction spends time on, masked ones included."""


class MaskedOp(VectorUnitOp, ABC):
    """Works on `count` consecutive elements, or on `repeats` of 8 blocks each.

    Of a repeat, `mask` keeps the first elements, or `bits` keeps element i if bit i of its two words is set.
    """

    count = opt_clause_def()
    repeats = opt_clause_def()
    mask = opt_clause_def()
    block_strides = list_clause_def(optional=True)
    repeat_strides = list_clause_def(optional=True)
    bits = opt_bits_clause_def(2)

    @property
    def per_repeat(self) -> int:
        """The elements of a repeat, which the widest type decides."""
        return REPEAT_BYTES // max(element.size for element in self.elements)

    def work(self, values: Values) -> int:
        return values["count"][0] if values["count"] else values["repeats"][0] * self.per_repeat

    def lanes(self, values: Values) -> Sequence[int]:
        """The elements of a repeat that are not masked."""
        if values["bits"]:
            bits = sum(word % (1 << 64) << 64 * at for at, word in enumerate(values["bits"]))
            return [lane for lane in range(self.per_repeat) if bits >> lane & 1]
        return range(values["mask"][0] if values["mask"] else self.per_repeat)

    def unmasked(self, values: Values) -> int:
        """How many elements it computes."""
        return values["count"][0] if values["count"] else values["repeats"][0] * len(self.lanes(values))

    def mask_limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield from (Limit("the count", count) for count in values["count"])
        yield from (Limit("the number of repeats", n, soc.limits.repeats) for n in values["repeats"])
        yield from (Limit("the mask", mask, self.per_repeat) for mask in values["mask"])

    def needs_count(self, soc: Soc) -> str | None:
        """The problem, if this is arithmetic on a width that takes no repeats."""
        if self.count is None and self.element.bits in (8, 64):
            return f"on {self.element}, {soc.name} takes a count, not repeats"
        return None

    def verify_mask(self) -> None:
        masks = (self.mask is not None) + bool(self.bits)
        has_count, has_strides = self.count is not None, self.block_strides or self.repeat_strides
        if has_count == (self.repeats is not None) or (has_count and (masks or has_strides)):
            raise VerifyException(f"{self.name} takes either a count, or repeats with their mask and strides")
        if masks > 1:
            raise VerifyException(f"{self.name} takes either a mask or bits")
        if not has_count and min(element.bits for element in self.elements) < 8:
            raise VerifyException("elements of 4 bits take a count, not repeats")
        if self.bits and self.per_repeat > 128:
            raise VerifyException(f"128 bits cannot mask the {self.per_repeat} elements of a repeat")


class RepeatingOp(MaskedOp, VectorComputeOp, ABC):
    """Its sources have the first of its types, and its destination the last."""

    @property
    def buffer_elements(self) -> list[Element]:
        return [*[self.element] * (len(self.buffers) - 1), self.elements[-1]]

    def footprints(self, values: Values) -> Sequence[Footprint]:
        elements = self.buffer_elements
        if values["count"]:
            return [Box(element.bytes_for(values["count"][0])) for element in elements]
        (repeats,), lanes = values["repeats"], self.lanes(values)
        operands = zip(
            elements,
            values["block_strides"] or (1,) * len(elements),
            values["repeat_strides"] or [self.per_repeat * each.size // BLOCK for each in elements],
            strict=True,
        )
        return [
            repeated(each.size, lanes, repeats, inner * BLOCK, outer * BLOCK)
            for each, inner, outer in operands
        ]

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield from self.mask_limits(soc, values)
        yield from (Limit("a block stride", n, soc.limits.block_stride) for n in values["block_strides"])
        yield from (Limit("a repeat stride", n, soc.limits.repeat_stride) for n in values["repeat_strides"])

    def alignments(self, soc: Soc) -> Sequence[int]:
        if soc.vector_operands_element_aligned:
            return [element.size for element in self.buffer_elements]
        return super().alignments(soc)

    def stall_ns(self, soc: Soc, values: Values, addresses: Sequence[int]) -> float:
        return bank_conflict_ns(soc, sum(values["repeats"]), values["block_strides"])

    def verify_form(self, buffers: int) -> None:
        self.require_buffers(*[Memory.UB] * buffers)
        self.verify_mask()
        if any(len(each) not in (0, buffers) for each in (self.block_strides, self.repeat_strides)):
            raise VerifyException(f"a list of strides has one for each of the {buffers} buffers")
        scalar = self.properties.get("scalar")
        if isinstance(scalar, BitsAttr) and len(scalar.data) != self.element.size:
            raise VerifyException(f"the scalar is not one value of {self.element}")
        if scalar and self.clauses.get("runtime_scalar"):
            raise VerifyException(f"{self.name} takes one scalar, not two")


@irdl_op_definition
class VectorOp(RepeatingOp, HasChipWarnings):
    """One elementwise function. A source and the destination coincide or are disjoint.

    ```mlir
    tiling.vector add f16 %a, %b to %c count 2048
    tiling.vector mul f32 %a, 0.5 to %a count 2048
    tiling.vector mul f32 %a, %scale to %a count 2048
    tiling.vector relu f16 %a to %c repeats 4 mask 100 block_strides [1, 1] repeat_strides [16, 8]
    ```

    The functions are those of the `ascend` dialect, and `erf`, `and`, `or`, `xor`, `not`, `shl` and `shr`. The
    second operand of `add`, `mul`, `min`, `max`, `shl` and `shr` may be a number, a float value of the element
    type, or for integers an index expression. A repeat covers 8 blocks, of which `mask` keeps the first
    elements, or `bits [low, high]` any of them. Its strides count blocks, one for each buffer. With the unit
    attribute `saturate`, an infinite 16-bit float becomes the largest finite one, and NaN becomes 0.

    No chip has `lt`, `le` and `eq`, which write 1 or 0, or the `select` that reads those. They run with a
    warning, as does any function on `i16`, `i32` or the chip's floats that the chip has no call for.
    """

    name = "tiling.vector"

    RUNS_ON_AICPU: ClassVar = True

    function = prop_def(FunctionAttr)
    scalar = opt_prop_def(BitsAttr)
    runtime_scalar = opt_scalar_clause_def()
    saturate = opt_prop_def(UnitAttr)

    def flops(self, values: Values) -> int:
        return self.unmasked(values) if self.element.is_float else 0

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        tensors = len(self.buffers) - 1
        return arithmetic_cost(soc, self.function.data, tensors, self.element.bits, self.work(values))

    def stall_ns(self, soc: Soc, values: Values, addresses: Sequence[int]) -> float:
        within = super().stall_ns(soc, values, addresses)
        if len(addresses) != 3:
            return within
        repeats = ceil_div(self.work(values), self.per_repeat)
        blocks = self.lanes(values)[-1] * self.element.size // BLOCK + 1
        inner, outer = values["block_strides"] or (1, 1), values["repeat_strides"] or (REPEAT_BLOCKS,) * 2
        a, b = (SourceBlocks(addresses[at] // BLOCK, inner[at], outer[at]) for at in range(2))
        fixed = arithmetic_cost(soc, self.function.data, 2, self.element.bits, 0)
        unhindered = self.cost(soc, values, BLOCK, 1).busy_ns - fixed.busy_ns
        return max(within, operand_conflict_ns(soc, unhindered, repeats, blocks, (a, b)))

    def unsupported(self, soc: Soc) -> str | None:
        function, element = self.function.data, self.element
        if self.saturate and not soc.has_saturation_switch:
            return f"{soc.name} has no switch for saturation; clamp with min and max"
        if self.on_aicpu or _is_emulated(soc, function, element):
            return missing_type(soc, element)
        if has_function(soc, function, element, self.has_scalar):
            return self.needs_count(soc)
        if has_function(soc, function, element) or has_function(soc, function, element, with_scalar=True):
            return self._native_way(soc)
        return f"{soc.name} has no vector {function} on {element}; widen it or use tiling.aicpu"

    def warnings(self, soc: Soc) -> Iterator[str]:
        if self.on_aicpu:
            return
        function, element = self.function.data, self.element
        if not has_function(soc, function, element, self.has_scalar):
            yield self._native_way(soc)
        elif soc.scratch_factor(function, element.bits):
            yield f"{function} is a library routine on {soc.name}; use tiling.routine, which takes its scratch"
        elif function in ROUTINES - {Function.XOR}:
            if self.count is None or self.destination in self.sources:
                yield f"{function} is a library routine; give it a count, and a destination apart from its source"
        elif (
            function in BITWISE and self.scalar and int.from_bytes(self.scalar.data, "little") > element.bits
        ):
            yield f"{soc.name} shifts {element} by 0 to {element.bits}; shift by {element.bits} for any more"
        most = soc.limits.binary_block_stride
        if len(self.sources) == 2 and any(isinstance(n, int) and n > most for n in self.block_strides):
            yield f"with two sources, {soc.name} takes block strides up to {most}; use one repeat for each block"

    def _native_way(self, soc: Soc) -> str:
        """What the chip lacks, and how to do without."""
        function, element = self.function.data, self.element
        if function in COMPARISONS or function is Function.SELECT:
            return f"{soc.name} has no {function} on numbers that are 1 or 0; use tiling.compare and tiling.select"
        lacking = f"{soc.name} has no vector {function} on {element}"
        if self.has_scalar and has_function(soc, function, element):
            return f"{lacking} and a scalar; put the scalar in a buffer with tiling.fill"
        if not self.has_scalar and has_function(soc, function, element, with_scalar=True):
            return f"{lacking} with two buffers; give the second operand as a scalar"
        if function is Function.NEG:
            return f"{lacking}; multiply by -1"
        if function in LOGIC and has_function(soc, function, Element.I16):
            routine = " with tiling.routine" if soc.scratch_factor(function, 16) else ""
            return f"{lacking}; work on the same bytes as i16{routine}"
        if types := soc.instructions.get(f"{function}_scalar" if self.has_scalar else function):
            return f"{lacking}; cast to one of {', '.join(types)}"
        return f"{lacking}; {_WITHOUT.get(function, 'use tiling.aicpu')}"

    def verify_instruction(self) -> None:
        function = self.function.data
        if not function.accepts(self.element):
            raise VerifyException(f"{function} is not defined on {self.element}")
        if self.saturate and (self.on_aicpu or self.element not in _SATURATING_FLOATS):
            raise VerifyException("arithmetic saturates only on the vector unit, in f16 and bf16")
        if self.has_scalar and function not in TAKE_SCALAR:
            raise VerifyException(f"{function} takes no scalar; tiling.fill puts one in a buffer")
        self.verify_form(function.arity + (0 if self.has_scalar else 1))

    @classmethod
    def parse_words(cls, parser: Parser) -> dict[str, Attribute]:
        return {"function": FunctionAttr(parse_word(parser, Function))} | super().parse_words(parser)

    def spell_words(self) -> str:
        return f"{self.function.data} {super().spell_words()}"


@irdl_op_definition
class FillOp(RepeatingOp):
    """Fills with one value (`Duplicate`), of 16 or 32 bits on most chips. It has the clauses of `tiling.vector`.

    ```mlir
    tiling.fill f32 0.0 to %sum count 1024
    ```
    """

    name = "tiling.fill"

    scalar = opt_prop_def(BitsAttr)
    runtime_scalar = opt_scalar_clause_def()

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        return vector_cost(soc, "fill", self.element.bits, self.work(values))

    def unsupported(self, soc: Soc) -> str | None:
        if self.element.bits not in soc.widths("fill"):
            return f"{soc.name} fills only with values of {' or '.join(map(str, soc.widths('fill')))} bits"
        if soc.has_instruction("fill", self.element):
            return self.needs_count(soc)
        return missing_type(soc, self.element) or self.needs_count(soc)

    def verify_instruction(self) -> None:
        if self.element.bits < 8:
            raise VerifyException(f"tiling.fill takes a type of 8 bits or more, not {self.element}")
        if not self.has_scalar:
            raise VerifyException("tiling.fill needs the value to fill with")
        self.verify_form(1)


@irdl_op_definition
class ReciprocalOp(RepeatingOp):
    """Divides 1 by each element (`Reciprocal`). It has the clauses of `tiling.vector`.

    ```mlir
    tiling.reciprocal f32 %a to %b count 1024
    ```

    Before the 950 a chip only estimates this, as it does `rsqrt`. The model rounds correctly.
    """

    name = "tiling.reciprocal"

    source = place_def(0)

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        return arithmetic_cost(soc, Function.RSQRT, 1, self.element.bits, self.work(values))

    def unsupported(self, soc: Soc) -> str | None:
        return soc.missing_instruction(Function.RSQRT, self.element, "reciprocal")

    def verify_instruction(self) -> None:
        self.verify_form(2)


@irdl_op_definition
class LeakyReluOp(RepeatingOp):
    """Multiplies the negative elements by a scalar (`LeakyRelu`). It has the clauses of `tiling.vector`.

    ```mlir
    tiling.leaky_relu f32 %a, 0.01 to %b count 1024
    ```
    """

    name = "tiling.leaky_relu"

    source = place_def(0)
    scalar = opt_prop_def(BitsAttr)
    runtime_scalar = opt_scalar_clause_def()

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        """Assumed: as much as a product with a scalar."""
        return arithmetic_cost(soc, Function.MUL, 1, self.element.bits, self.work(values))

    def unsupported(self, soc: Soc) -> str | None:
        if self.element in (Element.F16, Element.F32):
            return soc.missing_instruction("mul_scalar", self.element, "leaky relu")
        return f"{soc.name} has no leaky relu on {self.element}; cast to f16 or f32"

    def verify_instruction(self) -> None:
        if not self.has_scalar:
            raise VerifyException("tiling.leaky_relu needs the slope, as a scalar after its source")
        self.verify_form(2)


@irdl_op_definition
class CastOp(RepeatingOp, HasChipWarnings):
    """A cast that the chip has (`Cast`), with the meaning of `ascend.cast`: between integers it wraps.

    ```mlir
    tiling.cast f32 -> bf16 %a to %b count 2048 {round = "floor"}
    tiling.cast f16 -> f32 %a to %b repeats 16 mask 50 repeat_strides [4, 8]
    tiling.cast i32 -> i16 %a to %b count 2048 {saturate}
    ```

    It has the clauses of `tiling.vector`. A repeat covers 8 blocks of the wider type. With `saturate`, the result
    is clamped to the finite range of its type, and NaN becomes 0; on the AI CPU it means what it does in
    `ascend.cast`. Wrapping is native only on a chip that can switch saturation off. From `f32` to `f32`, it
    rounds to a whole number.
    """

    name = "tiling.cast"

    VECTOR_KIND: ClassVar[InstructionKind] = InstructionKind.CAST
    ELEMENTS: ClassVar = ("element_type", "result_type")
    RUNS_ON_AICPU: ClassVar = True

    source = place_def(0)
    result_type = prop_def()
    round = opt_prop_def(StringAttr)
    saturate = opt_prop_def(UnitAttr)

    @property
    def rounding(self) -> Rounding | None:
        return rounding_of(self.round)

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        source, to = self.elements
        return cast_cost(soc, source.bits, to.bits, self.work(values))

    def unsupported(self, soc: Soc) -> str | None:
        source, to = self.elements
        if problem := missing_type(soc, source) or missing_type(soc, to):
            return problem
        if self.saturate and to.is_float and not (self.on_aicpu or soc.has_saturation_switch):
            return f"{soc.name} has no switch for saturation; clamp with min and max"
        modes, wanted = native_roundings(soc, source, to), self.rounding or default_rounding(to)
        if self.on_aicpu or wanted in modes:
            return None
        others = f" that rounds by {wanted}; it has {', '.join(sorted(modes))}" if modes else ""
        return f"{soc.name} has no cast from {source} to {to}{others}"

    def warnings(self, soc: Soc) -> Iterator[str]:
        source, to = self.elements
        if can_overflow(source, to) and not (self.on_aicpu or self.saturate or can_wrap(soc, source, to)):
            lacking = f"{soc.name} has no cast from {source} to {to} that wraps"
            yield f"{lacking}; mask or sign-extend the low bits first, and cast with {{saturate}}"

    def verify_instruction(self) -> None:
        self.verify_form(2)
        source, to = self.elements
        rounding = self.rounding
        if self.on_aicpu:
            return
        if self.saturate and not to.is_integer and to.bits > 16:
            raise VerifyException(f"the vector unit never saturates {to}; clamp with min and max")
        if source is to and not (to is Element.F32 and rounding):
            raise VerifyException("tiling.cast changes the type, or rounds f32; tiling.copy keeps it")


@irdl_op_definition
class RoutineOp(VectorComputeOp):
    """A library routine: `sin`, `cos`, `tanh`, `sigmoid`, `erf` or `xor`. Its last source is its scratch.

    ```mlir
    tiling.routine erf f32 %a, %scratch to %b count 2048 scratch 24576
    ```

    It leaves those `scratch` bytes undefined. The chip's description says how many times the size of the source
    one pass needs. With less, down to that many times 256 bytes, the routine takes several passes. Sources,
    scratch and destination are disjoint. On a chip whose routines need no scratch, `tiling.vector` calls them too.
    """

    name = "tiling.routine"

    VECTOR_KIND: ClassVar[InstructionKind] = InstructionKind.ROUTINE

    function = prop_def(FunctionAttr)
    scratch_buffer = place_def(-2)
    count = clause_def()
    scratch = clause_def()

    def writes(self, position: int) -> bool:
        return position >= self.function.data.arity

    def work(self, values: Values) -> int:
        return values["count"][0]

    def footprints(self, values: Values) -> Sequence[Box]:
        data = Box(self.element.bytes_for(self.work(values)))
        return [*[data] * self.function.data.arity, Box(values["scratch"][0] if data.size else 0), data]

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        least = REPEAT_BYTES * soc.scratch_factor(self.function.data, self.element.bits)
        yield Limit("the count", self.work(values))
        yield Limit("the scratch", values["scratch"][0], least=least)

    def overlap(self, values: Values) -> Overlap:
        return Overlap.NEVER

    def flops(self, values: Values) -> int:
        return self.work(values) if self.element.is_float else 0

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        return routine_cost(
            soc, self.function.data, self.element.bits, self.work(values), values["scratch"][0]
        )

    def unsupported(self, soc: Soc) -> str | None:
        if has_function(soc, self.function.data, self.element):
            return None
        types = soc.instructions.get(self.function.data)
        remedy = (
            f"it takes {', '.join(types)}" if types else _WITHOUT.get(self.function.data, "use tiling.aicpu")
        )
        return f"{soc.name} has no routine for {self.function.data} on {self.element}; {remedy}"

    def verify_instruction(self) -> None:
        function = self.function.data
        if function not in ROUTINES:
            raise VerifyException(f"{function} is no library routine; use tiling.vector")
        if not function.accepts(self.element):
            raise VerifyException(f"{function} is not defined on {self.element}")
        self.require_buffers(*[Memory.UB] * (function.arity + 2))

    @classmethod
    def parse_words(cls, parser: Parser) -> dict[str, Attribute]:
        return {"function": FunctionAttr(parse_word(parser, Function))} | super().parse_words(parser)

    def spell_words(self) -> str:
        return f"{self.function.data} {super().spell_words()}"
