"""The instructions that write and read bit masks. Element i has bit `i mod 8` of byte `i div 8`."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, SpacedOpaqueSyntaxAttribute
from xdsl.irdl import irdl_attr_definition, irdl_op_definition, opt_prop_def, prop_def
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException

from ...hardware.costs import Cost, vector_cost
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, REPEAT_BLOCKS, REPEAT_BYTES, InstructionKind, Memory, ceil_div
from ..arithmetic import Predicate
from ..elements import Array, Element
from ..literals import BitsAttr
from .accessors import opt_scalar_clause_def, place_def
from .footprint import Box, Footprint
from .instruction import Limit, Overlap, Values
from .syntax import parse_word
from .vector import MaskedOp, repeated


@irdl_attr_definition
class PredicateAttr(EnumAttribute[Predicate], SpacedOpaqueSyntaxAttribute):
    """What a comparison asks, such as `#tiling<predicate lt>`."""

    name = "tiling.predicate"


def has_compare(soc: Soc, predicate: Predicate, element: Element, with_scalar: bool = False) -> bool:
    form = "_scalar" if with_scalar else ""
    names = ("compare", "compare_eq") if predicate is Predicate.EQ else ("compare",)
    return any(soc.has_instruction(name + form, element) for name in names)


class _BitMaskOp(MaskedOp, ABC):
    """One buffer is a bit mask, which has no strides. The others hold elements."""

    VECTOR_KIND: ClassVar[InstructionKind] = InstructionKind.ELEMENTWISE

    scalar = opt_prop_def(BitsAttr)
    runtime_scalar = opt_scalar_clause_def()

    def element_footprints(self, values: Values) -> list[Footprint]:
        size, buffers = self.element.size, len(self.buffers) - 1
        if values["count"]:
            return [Box(values["count"][0] * size)] * buffers
        (repeats,), lanes = values["repeats"], self.lanes(values)
        strides = zip(
            values["block_strides"] or (1,) * buffers,
            values["repeat_strides"] or (REPEAT_BLOCKS,) * buffers,
            strict=True,
        )
        return [repeated(size, lanes, repeats, inner * BLOCK, outer * BLOCK) for inner, outer in strides]

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield from self.mask_limits(soc, values)
        most = min(soc.limits.block_stride, soc.limits.binary_block_stride)
        yield from (Limit("a block stride", n, most) for n in values["block_strides"])
        yield from (Limit("a repeat stride", n, soc.limits.repeat_stride) for n in values["repeat_strides"])

    def verify_form(self, operands: int) -> None:
        """`operands` counts the mask, the destination, and the scalar if there is one."""
        buffers = operands - self.has_scalar
        self.require_buffers(*[Memory.UB] * buffers)
        self.verify_mask()
        if not (self.element.is_integer or self.element.is_float) or self.element.bits < 8:
            raise VerifyException(f"{self.name} is not defined on {self.element}")
        if any(len(each) not in (0, buffers - 1) for each in (self.block_strides, self.repeat_strides)):
            raise VerifyException(
                f"a list of strides has one for each of the {buffers - 1} buffers of elements"
            )
        if self.scalar and (len(self.scalar.data) != self.element.size or self.runtime_scalar is not None):
            raise VerifyException(f"the scalar is not one value of {self.element}")


@irdl_op_definition
class CompareOp(_BitMaskOp):
    """Writes one bit for each element, lowest bit first (`Compare`, `Compares`).

    ```mlir
    tiling.compare lt f32 %a, %b to %mask count 2048
    tiling.compare ne f16 %a, 0.0 to %mask repeats 4 repeat_strides [16]
    ```

    The predicates are `lt`, `le`, `gt`, `ge`, `eq` and `ne`, of which only `ne` holds for NaN. It works on whole
    repeats, so a `count` covers a multiple of 256 bytes. Strides are given for the sources alone.

    It may therefore read past the data. The bits from there are undefined, and harmless unless a select uses
    them.
    """

    name = "tiling.compare"

    WORDS: ClassVar = ("predicate",)

    predicate = prop_def(PredicateAttr)

    def footprints(self, values: Values) -> Sequence[Footprint]:
        return [*self.element_footprints(values), Box(self.work(values) // 8)]

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield from super().limits(soc, values)
        for count in values["count"]:
            yield Limit("the size of a source", count * self.element.size, unit=REPEAT_BYTES)

    def overlap(self, values: Values) -> Overlap:
        return Overlap.SAME_START

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        name = "compare_scalar" if self.has_scalar else "compare"
        return vector_cost(soc, name, self.element.bits, self.work(values))

    def unsupported(self, soc: Soc) -> str | None:
        predicate, element = self.predicate.data, self.element
        if has_compare(soc, predicate, element, self.has_scalar):
            return self.needs_count(soc)
        if has_compare(soc, predicate, element):
            return f"{soc.name} cannot compare with a scalar; put it in a buffer with tiling.fill"
        types = ", ".join(soc.instructions.get("compare", ())) or "nothing"
        return f"{soc.name} has no compare {predicate} on {element}; it compares {types}"

    def verify_instruction(self) -> None:
        self.verify_form(3)
        if self.mask is not None or self.bits:
            raise VerifyException("tiling.compare works on whole repeats, so it takes no mask")

    @classmethod
    def parse_words(cls, parser: Parser) -> dict[str, Attribute]:
        return {"predicate": PredicateAttr(parse_word(parser, Predicate))} | super().parse_words(parser)

    def spell_words(self) -> str:
        return f"{self.predicate.data} {super().spell_words()}"


@irdl_op_definition
class SelectOp(_BitMaskOp):
    """Takes the first source where a bit mask has 1, and the second, or a scalar, where it has 0 (`Select`).

    ```mlir
    tiling.select f32 %mask, %a, %b to %c count 2048
    tiling.select f16 %mask, %a, 0.0 to %c count 2048
    ```

    It has the clauses of `tiling.vector`, with no strides for the bit mask. Each repeat reads on through the bits.
    With the unit attribute `reuse_bits`, every 256 bytes use the same first bits, and there is no scalar: the only
    form that the 910A has.
    """

    name = "tiling.select"

    bit_mask = place_def(0)
    reuse_bits = opt_prop_def(UnitAttr)

    def bit_positions(self, values: Values) -> Array:
        """The bit that decides each element of the result."""
        if values["count"]:
            positions = np.arange(values["count"][0])
        else:
            starts = np.arange(values["repeats"][0]) * self.per_repeat
            positions = np.add.outer(starts, np.array(self.lanes(values), np.intp)).reshape(-1)
        return positions % self.per_repeat if self.reuse_bits else positions

    def footprints(self, values: Values) -> Sequence[Footprint]:
        elements = self.element_footprints(values)
        bits = min(self.work(values), self.per_repeat) if self.reuse_bits else self.work(values)
        return [Box(ceil_div(bits, 8) if elements[-1].size else 0), *elements]

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        return vector_cost(soc, "select", self.element.bits, self.work(values))

    def unsupported(self, soc: Soc) -> str | None:
        if not soc.has_instruction("select", self.element):
            types = ", ".join(soc.instructions.get("select", ())) or "nothing"
            return f"{soc.name} has no select on {self.element}; it selects {types}, and keeps their bits"
        if not (self.reuse_bits or soc.has_instruction("select_stream", self.element)):
            return f"{soc.name} selects only with {{reuse_bits}}; compare and select 256 bytes at a time"
        return self.needs_count(soc)

    def verify_instruction(self) -> None:
        self.verify_form(4)
        if self.reuse_bits and self.has_scalar:
            raise VerifyException(
                "a select that reuses its bits takes no scalar; tiling.fill puts one in a buffer"
            )
