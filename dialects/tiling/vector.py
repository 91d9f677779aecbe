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
from .accessors import clause_def, list_clause_def, opt_clause_def, place_def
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


def _repeated(size: int, mask: int, repeats: int, block_stride: int, repeat_stride: int) -> Footprint:
    """The first `mask` elements of each repeat. The strides count bytes."""
    kept = mask * size
    if block_stride == BLOCK or kept <= BLOCK:
        return Box(kept, (repeats, repeat_stride))
    if kept % BLOCK == 0:
        return Box(BLOCK, (repeats, repeat_stride), (kept // BLOCK, block_stride))
    block, within = np.divmod(np.arange(0, kept, size), BLOCK)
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


class _RepeatingOp(VectorComputeOp, ABC):
    """Works on `count` consecutive elements, or on `repeats` of 8 blocks each."""

    count = opt_clause_def()
    repeats = opt_clause_def()
    mask = opt_clause_def()
    block_strides = list_clause_def(optional=True)
    repeat_strides = list_clause_def(optional=True)

    @property
    def per_repeat(self) -> int:
        return REPEAT_BLOCKS * BLOCK // self.element.size

    def work(self, values: Values) -> int:
        return values["count"][0] if values["count"] else values["repeats"][0] * self.per_repeat

    def footprints(self, values: Values) -> Sequence[Footprint]:
        size, buffers = self.element.size, len(self.buffers)
        if values["count"]:
            return [Box(self.element.bytes_for(values["count"][0]))] * buffers
        (repeats,), (mask,) = values["repeats"], values["mask"] or (self.per_repeat,)
        strides = zip(
            values["block_strides"] or (1,) * buffers,
            values["repeat_strides"] or (REPEAT_BLOCKS,) * buffers,
            strict=True,
        )
        return [_repeated(size, mask, repeats, inner * BLOCK, outer * BLOCK) for inner, outer in strides]

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield from (Limit("the count", count) for count in values["count"])
        yield from (Limit("the number of repeats", n, soc.limits.repeats) for n in values["repeats"])
        yield from (Limit("the mask", mask, self.per_repeat) for mask in values["mask"])
        yield from (Limit("a block stride", n, soc.limits.block_stride) for n in values["block_strides"])
        yield from (Limit("a repeat stride", n, soc.limits.repeat_stride) for n in values["repeat_strides"])

    def alignments(self, soc: Soc) -> Sequence[int]:
        if soc.vector_operands_element_aligned:
            return [self.element.size] * len(self.buffers)
        return super().alignments(soc)

    def verify_form(self, buffers: int) -> None:
        self.require_buffers(*[Memory.UB] * buffers)
        has_count, strides = self.count is not None, (self.block_strides, self.repeat_strides)
        if has_count == (self.repeats is not None) or (has_count and (self.mask is not None or any(strides))):
            raise VerifyException(f"{self.name} takes either a count, or repeats with their mask and strides")
        if any(len(each) not in (0, buffers) for each in strides):
            raise VerifyException(f"a list of strides has one for each of the {buffers} buffers")
        scalar = self.properties.get("scalar")
        if isinstance(scalar, BitsAttr) and len(scalar.data) != self.element.size:
            raise VerifyException(f"the scalar is not one value of {self.element}")


@irdl_op_definition
class VectorOp(_RepeatingOp):
    """One elementwise function. A source and the destination coincide or are disjoint.

    ```mlir
    tiling.vector add f16 %a, %b to %c count 2048
    tiling.vector mul f32 %a, 0.5 to %a count 2048
    tiling.vector relu f16 %a to %c repeats 4 mask 100 block_strides [1, 1] repeat_strides [16, 8]
    ```

    The functions are those of the `ascend` dialect, and `and`, `or`, `xor`, `shl`, `shr`, `lt`, `le`, `eq` and
    `select`. The second operand of `add`, `mul`, `min`, `max`, `shl` and `shr` may be a number. A repeat covers
    8 blocks, of which `mask` keeps the first elements; its strides count blocks, one for each buffer.
    """

    name = "tiling.vector"

    RUNS_ON_AICPU: ClassVar = True

    function = prop_def(FunctionAttr)
    scalar = opt_prop_def(BitsAttr)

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
        if self.scalar and function not in TAKE_SCALAR:
            raise VerifyException(f"{function} takes no scalar; tiling.fill puts one in a buffer")
        self.verify_form(function.arity + (0 if self.scalar else 1))

    @classmethod
    def parse_words(cls, parser: Parser) -> dict[str, Attribute]:
        return {"function": FunctionAttr(parse_word(parser, Function))} | super().parse_words(parser)

    def spell_words(self) -> str:
        return f"{self.function.data} {super().spell_words()}"


@irdl_op_definition
class FillOp(_RepeatingOp):
    """Fills with one value of 16 or 32 bits (`Duplicate`). It has the clauses of `tiling.vector`.

    ```mlir
    tiling.fill f32 0.0 to %sum count 1024
    ```
    """

    name = "tiling.fill"

    scalar = prop_def(BitsAttr)

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        return vector_cost(soc, "fill", self.element.bits, self.work(values))

    def unsupported(self, soc: Soc) -> str | None:
        return missing_type(soc, self.element)

    def verify_instruction(self) -> None:
        if self.element.bits not in (16, 32):
            raise VerifyException(f"tiling.fill takes a type of 16 or 32 bits, not {self.element}")
        self.verify_form(1)


@irdl_op_definition
class CastOp(VectorComputeOp):
    """A cast that the chip has, with the meaning of `ascend.cast`. Only the AI CPU can `saturate`.

    ```mlir
    tiling.cast f32 -> bf16 %a to %b count 2048 {round = "floor"}
    ```
    """

    name = "tiling.cast"

    ELEMENTS: ClassVar = ("element_type", "result_type")
    RUNS_ON_AICPU: ClassVar = True

    source = place_def(0)
    count = clause_def()
    result_type = prop_def()
    round = opt_prop_def(StringAttr)
    saturate = opt_prop_def(UnitAttr)

    @property
    def rounding(self) -> Rounding | None:
        return rounding_of(self.round)

    def work(self, values: Values) -> int:
        return values["count"][0]

    def footprints(self, values: Values) -> Sequence[Box]:
        return [Box(element.bytes_for(self.work(values))) for element in self.elements]

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield Limit("the count", self.work(values))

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
        self.require_buffers(Memory.UB, Memory.UB)
        rounding_of(self.round)
        if self.saturate and not self.on_aicpu:
            raise VerifyException("the vector unit does not saturate; clamp with min and max first")
        if len(set(self.elements)) == 1 and not self.on_aicpu:
            raise VerifyException("tiling.cast changes the type; tiling.copy keeps it")
