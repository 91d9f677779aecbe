"""The two forms of `GatherMask`, which packs chosen elements densely."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterator, Sequence
from enum import auto
from typing import ClassVar

from xdsl.dialects.builtin import IndexType
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, SpacedOpaqueSyntaxAttribute
from xdsl.irdl import irdl_attr_definition, irdl_op_definition, prop_def, result_def
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from ...hardware.costs import Cost, vector_cost
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, REPEAT_BLOCKS, REPEAT_BYTES, InstructionKind, Memory, ceil_div
from .accessors import clause_def, opt_clause_def, place_def
from .footprint import Box, Footprint
from .instruction import Limit, Overlap, Values
from .syntax import parse_word
from .vector import VectorUnitOp, repeated


class Pattern(StrEnum):
    """Which elements of a repeat are kept, in the order that the chip numbers them from 1."""

    EVEN = auto()
    ODD = auto()
    FIRST = auto()
    """The first of every four, and likewise the next three."""
    SECOND = auto()
    THIRD = auto()
    FOURTH = auto()
    ALL = auto()

    @property
    def kept(self) -> slice:
        start, step = ((0, 2), (1, 2), (0, 4), (1, 4), (2, 4), (3, 4), (0, 1))[list(Pattern).index(self)]
        return slice(start, None, step)


@irdl_attr_definition
class PatternAttr(EnumAttribute[Pattern], SpacedOpaqueSyntaxAttribute):
    """A fixed choice of elements, such as `#tiling<pattern odd>`."""

    name = "tiling.pattern"


class CompactionOp(VectorUnitOp, ABC):
    """A repeat reads 256 bytes of the source, or else `count` elements. The strides are the source's, in blocks."""

    VECTOR_KIND: ClassVar[InstructionKind] = InstructionKind.SHUFFLE

    source = place_def(-2)
    repeats = clause_def(default=1)
    count = opt_clause_def()
    block_stride = clause_def(default=1)
    repeat_stride = clause_def(default=REPEAT_BLOCKS)

    def per_repeat(self, values: Values) -> int:
        return values["count"][0] if values["count"] else REPEAT_BYTES // self.element.size

    def source_footprint(self, values: Values) -> Footprint:
        (repeats,), (inner,), (outer,) = values["repeats"], values["block_stride"], values["repeat_stride"]
        return repeated(
            self.element.size, range(self.per_repeat(values)), repeats, inner * BLOCK, outer * BLOCK
        )

    def overlap(self, values: Values) -> Overlap:
        advances = values["repeat_stride"][0] * BLOCK >= self.per_repeat(values) * self.element.size
        stays_behind = values["block_stride"][0] > 0 and (advances or values["repeats"] == (1,))
        return Overlap.SAME_START if stays_behind else Overlap.NEVER

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        counts_all = values["count"] and not soc.widths("gather_mask_rows")
        yield Limit(
            "the number of repeats", values["repeats"][0], 1 if counts_all else soc.limits.compaction_repeats
        )
        yield from (Limit("the count", count, soc.capacity[Memory.UB]) for count in values["count"])
        yield Limit("the block stride", values["block_stride"][0], soc.limits.binary_block_stride)
        yield Limit("the repeat stride", values["repeat_stride"][0], soc.limits.reduction_stride)

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        passes = ceil_div(self.per_repeat(values) * self.element.size, REPEAT_BYTES)
        return vector_cost(soc, "gather_mask", 32, values["repeats"][0] * passes * REPEAT_BYTES // 4)

    def unsupported(self, soc: Soc) -> str | None:
        return soc.missing_width("gather_mask", self.element.bits, self.name)

    def verify_compaction(self, buffers: int) -> None:
        self.require_buffers(*[Memory.UB] * buffers)
        if self.element.bits not in (8, 16, 32):
            raise VerifyException(f"{self.name} moves elements of 8, 16 or 32 bits, not {self.element}")


@irdl_op_definition
class GatherPatternOp(CompactionOp):
    """Packs a fixed choice of each repeat's elements densely (`GatherMask` with a built-in pattern).

    ```mlir
    tiling.gather_pattern odd f16 %a to %b repeats 4
    ```

    It keeps the `even` or the `odd` elements, the `first`, `second`, `third` or `fourth` of every four, or `all`.
    A repeat is 256 bytes, or else `count` elements. `block_stride` and `repeat_stride` are the source's, in blocks.
    """

    name = "tiling.gather_pattern"

    WORDS: ClassVar = ("pattern",)

    pattern = prop_def(PatternAttr)

    def kept(self, values: Values) -> int:
        """How many elements it writes."""
        return values["repeats"][0] * len(range(self.per_repeat(values))[self.pattern.data.kept])

    def footprints(self, values: Values) -> Sequence[Footprint]:
        return self.source_footprint(values), Box(self.kept(values) * self.element.size)

    def unsupported(self, soc: Soc) -> str | None:
        if self.pattern.data is Pattern.ALL:
            return soc.missing_width("gather_mask_all", self.element.bits, f"{self.name} all")
        return super().unsupported(soc)

    def verify_instruction(self) -> None:
        self.verify_compaction(2)

    @classmethod
    def parse_words(cls, parser: Parser) -> dict[str, Attribute]:
        return {"pattern": PatternAttr(parse_word(parser, Pattern))} | super().parse_words(parser)

    def spell_words(self) -> str:
        return f"{self.pattern.data} {self.element}"


@irdl_op_definition
class GatherMaskOp(CompactionOp):
    """Packs the elements whose bit is 1 densely, and gives S their number (`GatherMask` with a buffer of bits).

    ```mlir
    %kept = tiling.gather_mask f32 %bits, %a to %b count 1000
    ```

    Element i of a repeat has bit `i mod 8` of byte `i div 8`. The bits advance `bit_stride` blocks from repeat to
    repeat, 0 by default. The other clauses are those of `tiling.gather_pattern`.
    """

    name = "tiling.gather_mask"

    RESULT_TYPES: ClassVar = (IndexType(),)

    bits = place_def(0)
    bit_stride = clause_def(default=0)
    result = result_def(IndexType)

    def footprints(self, values: Values) -> Sequence[Footprint | None]:
        bits = Box(
            ceil_div(self.per_repeat(values), 8), (values["repeats"][0], values["bit_stride"][0] * BLOCK)
        )
        return bits, self.source_footprint(values), None

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield from super().limits(soc, values)
        yield Limit("the bit stride", values["bit_stride"][0], soc.limits.repeat_stride)

    def verify_instruction(self) -> None:
        self.verify_compaction(3)
