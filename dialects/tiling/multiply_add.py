"""The instruction of the vector unit that accumulates products."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException

from ...hardware.costs import Cost, vector_cost
from ...hardware.soc import Soc
from ..elements import Element
from ..literals import BitsAttr
from .accessors import opt_scalar_clause_def, place_def
from .instruction import Limit, Overlap, Values
from .syntax import parse_element
from .vector import RepeatingOp


@irdl_op_definition
class MulAddOp(RepeatingOp):
    """Adds a product to the destination, and rounds once (`MulAddDst`, or with a scalar `Axpy`).

    ```mlir
    tiling.mul_add f32 %a, %b to %sums count 2048
    tiling.mul_add f16 -> f32 %a, 0.5 to %sums count 2048
    ```

    It has the clauses of `tiling.vector`. From `f16` into `f32` a repeat has 64 elements, and no source may
    overlap the destination.
    """

    name = "tiling.mul_add"

    ELEMENTS: ClassVar = ("element_type", "result_type")

    source = place_def(0)
    result_type = prop_def()
    scalar = opt_prop_def(BitsAttr)
    runtime_scalar = opt_scalar_clause_def()

    @property
    def widens(self) -> bool:
        return self.element_type != self.result_type

    @property
    def row(self) -> str:
        """Its name in a chip's tables of instructions and of costs."""
        return "mul_add_scalar" if self.has_scalar else "mul_add"

    def reads(self, position: int) -> bool:
        return True

    def overlap(self, values: Values) -> Overlap:
        return Overlap.NEVER if self.widens else Overlap.COINCIDING

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield from super().limits(soc, values)
        if not self.has_scalar:
            yield from (
                Limit("a block stride", n, soc.limits.binary_block_stride) for n in values["block_strides"]
            )

    def flops(self, values: Values) -> int:
        return 2 * self.unmasked(values) if self.element.is_float else 0

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        words = self.work(values) * self.elements[-1].bits / 32
        return vector_cost(soc, self.row, 32, words)

    def unsupported(self, soc: Soc) -> str | None:
        what = f"{self.name}{' with a scalar' * self.has_scalar}"
        if self.widens:
            return soc.missing_instruction(f"widening_{self.row}", self.element, f"widening {what}")
        return soc.missing_instruction(self.row, self.element, what)

    def verify_instruction(self) -> None:
        if self.widens and self.elements != [Element.F16, Element.F32]:
            raise VerifyException(f"{self.name} keeps its type, or goes from f16 to f32")
        if self.element.bits == 64 and self.count is None:
            raise VerifyException("elements of 64 bits take a count, not repeats")
        self.verify_form(2 if self.has_scalar else 3)

    @classmethod
    def parse_words(cls, parser: Parser) -> dict[str, Attribute]:
        source = parse_element(parser)
        result = parse_element(parser) if parser.parse_optional_punctuation("->") else source
        return {"element_type": source.ir_type, "result_type": result.ir_type}

    def spell_words(self) -> str:
        return super().spell_words() if self.widens else str(self.element)
