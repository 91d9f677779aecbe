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

from ...hardware.costs import Cost, arithmetic_cost, cast_cost, vector_cost
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, REPEAT_BLOCKS, Memory, Pipe
from ..arithmetic import BITWISE, Function
from ..casts import Rounding, default_rounding, rounding_of
from ..elements import Element
from ..literals import BitsAttr
from ..target import missing_type
from .accessors import list_clause_def, opt_bits_clause_def, opt_clause_def, opt_scalar_clause_def, place_def
from .attributes import FunctionAttr
from .footprint import Box, Footprint, Scattered
from .instruction import Instruction, Limit, Values
from .syntax import parse_word

TAKE_SCALAR = frozenset(map(Function, ("add", "mul", "min", "max", "shl", "shr")))
_ON_INTEGERS = BITWISE | frozenset(
    map(Function, ("add", "sub", "mul", "min", "max", "lt", "le", "eq", "select"))
)


def has_function(soc: Soc, function: Function, element: Element) -> bool:
    """Whether one vector instruction computes this. An assumption, as the documentation lists no closed set."""
    if element in (Element.I16, Element.I32):
        return function in _ON_INTEGERS
    return element.spelling in soc.vector_floats and function.accepts(element)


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


class VectorComputeOp(VectorUnitOp, ABC):
    """An instruction in which each element of the result depends on the same element of each source."""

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
        return REPEAT_BLOCKS * BLOCK // max(element.size for element in self.elements)

    def work(self, values: Values) -> int:
        return values["count"][0] if values["count"] else values["repeats"][0] * self.per_repeat

    def lanes(self, values: Values) -> Sequence[int]:
        """The elements of a repeat that are not masked."""
        if values["bits"]:
            bits = sum(word % (1 << 64) << 64 * at for at, word in enumerate(values["bits"]))
            return [lane for lane in range(self.per_repeat) if bits >> lane & 1]
        return range(values["mask"][0] if values["mask"] else self.per_repeat)

    def mask_limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield from (Limit("the count", count) for count in values["count"])
        yield from (Limit("the number of repeats", n, soc.limits.repeats) for n in values["repeats"])
        yield from (Limit("the mask", mask, self.per_repeat) for mask in values["mask"])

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
class VectorOp(RepeatingOp):
    """One elementwise function. A source and the destination coincide or are disjoint.

    ```mlir
    tiling.vector add f16 %a, %b to %c count 2048
    tiling.vector mul f32 %a, 0.5 to %a count 2048
    tiling.vector mul f32 %a, %scale to %a count 2048
    tiling.vector relu f16 %a to %c repeats 4 mask 100 block_strides [1, 1] repeat_strides [16, 8]
    ```

    The functions are those of the `ascend` dialect, and `and`, `or`, `xor`, `shl`, `shr`, `lt`, `le`, `eq` and
    `select`. The second operand of `add`, `mul`, `min`, `max`, `shl` and `shr` may be a number, a float value
    of the element type, or for integers an index expression. A repeat covers 8 blocks, of which `mask` keeps the
    first elements, or `bits [low, high]` any of them. Its strides count blocks, one for each buffer.
    """

    name = "tiling.vector"

    RUNS_ON_AICPU: ClassVar = True

    function = prop_def(FunctionAttr)
    scalar = opt_prop_def(BitsAttr)
    runtime_scalar = opt_scalar_clause_def()

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        tensors = len(self.buffers) - 1
        return arithmetic_cost(soc, self.function.data, tensors, self.element.bits, self.work(values))

    def unsupported(self, soc: Soc) -> str | None:
        if self.on_aicpu or has_function(soc, self.function.data, self.element):
            return missing_type(soc, self.element)
        lacking = f"{soc.name} has no vector {self.function.data} on {self.element}"
        return f"{lacking}; widen it or use tiling.aicpu"

    def verify_instruction(self) -> None:
        function = self.function.data
        if not function.accepts(self.element):
            raise VerifyException(f"{function} is not defined on {self.element}")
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
    """Fills with one value of 16 or 32 bits (`Duplicate`). It has the clauses of `tiling.vector`.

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
        return missing_type(soc, self.element)

    def verify_instruction(self) -> None:
        if self.element.bits not in (16, 32):
            raise VerifyException(f"tiling.fill takes a type of 16 or 32 bits, not {self.element}")
        if not self.has_scalar:
            raise VerifyException("tiling.fill needs the value to fill with")
        self.verify_form(1)


@irdl_op_definition
class CastOp(RepeatingOp):
    """A cast that the chip has, with the meaning of `ascend.cast`. Only the AI CPU can `saturate`.

    ```mlir
    tiling.cast f32 -> bf16 %a to %b count 2048 {round = "floor"}
    tiling.cast f16 -> f32 %a to %b repeats 16 mask 50 repeat_strides [4, 8]
    ```

    It has the clauses of `tiling.vector`. A repeat covers 8 blocks of the wider type.
    """

    name = "tiling.cast"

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
        modes, wanted = native_roundings(soc, source, to), self.rounding or default_rounding(to)
        if self.on_aicpu or wanted in modes:
            return None
        others = f" that rounds by {wanted}; it has {', '.join(sorted(modes))}" if modes else ""
        return f"{soc.name} has no cast from {source} to {to}{others}"

    def verify_instruction(self) -> None:
        self.verify_form(2)
        rounding_of(self.round)
        if self.saturate and not self.on_aicpu:
            raise VerifyException("the vector unit does not saturate; clamp with min and max first")
        if len(set(self.elements)) == 1 and not self.on_aicpu:
            raise VerifyException("tiling.cast changes the type; tiling.copy keeps it")
