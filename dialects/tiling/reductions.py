"""The instructions of the vector unit that reduce, and the broadcast that spreads their results over blocks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from enum import auto
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, SpacedOpaqueSyntaxAttribute
from xdsl.irdl import irdl_attr_definition, irdl_op_definition, opt_prop_def, prop_def, result_def
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from ...hardware.costs import Cost, vector_cost
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, REPEAT_BLOCKS, REPEAT_BYTES, InstructionKind, Memory, ceil_div, round_up
from ..arithmetic import Function
from ..elements import Element, Kind
from .accessors import clause_def, place_def
from .attributes import FunctionAttr
from .footprint import Box, Footprint, Scattered
from .instruction import Limit, Overlap, Values
from .syntax import parse_word
from .vector import MaskedOp, VectorUnitOp, repeated

INDEX_BYTES = 4
"""The width of an index that comes without its value."""


class ReduceOrder(StrEnum):
    """What a whole `max` or `min` writes for each repeat."""

    VALUE = auto()
    VALUE_INDEX = auto()
    INDEX_VALUE = auto()
    INDEX = auto()


@irdl_attr_definition
class ReduceOrderAttr(EnumAttribute[ReduceOrder], SpacedOpaqueSyntaxAttribute):
    """What a whole reduction writes, such as `#tiling<order value_index>`."""

    name = "tiling.order"


class ReductionOp(MaskedOp, ABC):
    """Cuts each repeat of its source into groups of neighbours, and writes one result for each group."""

    VECTOR_KIND: ClassVar[InstructionKind] = InstructionKind.REDUCTION
    WORDS: ClassVar[tuple[str, ...]] = ()
    FUNCTIONS: ClassVar[tuple[Function, ...]] = (Function.ADD, Function.MAX, Function.MIN)

    source = place_def(0)
    function = prop_def(FunctionAttr)
    saturate = opt_prop_def(UnitAttr)

    @property
    @abstractmethod
    def group(self) -> int:
        """How many neighbours give one result."""

    @property
    def row(self) -> str:
        """Its name in a chip's tables of instructions and of costs."""
        return self.name.removeprefix("tiling.")

    @property
    def result_bytes(self) -> int:
        return self.element.size

    @property
    def bytes_per_repeat(self) -> int:
        """The size of the results of one repeat, which is the unit of the destination's stride."""
        return self.per_repeat // self.group * self.result_bytes

    def written_groups(self, soc: Soc | None, values: Values) -> Sequence[int]:
        """The groups of a repeat that get a result. Without a chip, those that do on any."""
        lanes = self.lanes(values)
        if lanes and (soc is None or soc.masked_results != "unwritten"):
            return range(self.per_repeat // self.group)
        return sorted({lane // self.group for lane in lanes})

    def footprints(self, values: Values) -> Sequence[Footprint]:
        return self.footprints_on(None, values)

    def footprints_on(self, soc: Soc | None, values: Values) -> Sequence[Footprint]:
        size, width = self.element.size, self.result_bytes
        if values["count"]:
            (count,) = values["count"]
            if soc is not None and soc.masked_results == "unwritten":
                return Box(count * size), Box(ceil_div(count, self.group) * width)
            return Box(count * size), Box(ceil_div(count, self.per_repeat) * self.bytes_per_repeat)
        (repeats,), (block_stride,) = values["repeats"], values["block_strides"] or (1,)
        (source_step, step), groups = self._steps(values), self.written_groups(soc, values)
        source = repeated(size, self.lanes(values), repeats, block_stride * BLOCK, source_step)
        if not groups or groups[-1] == len(groups) - 1:
            return source, Box(len(groups) * width, (repeats, step))
        starts = np.add.outer(np.arange(repeats) * step, np.array(groups) * width)
        return source, Scattered(width, starts.reshape(-1))

    def _steps(self, values: Values) -> tuple[int, int]:
        """The bytes from one repeat to the next, in the source and in the destination."""
        source, destination = values["repeat_strides"] or (REPEAT_BLOCKS, 1)
        return source * BLOCK, destination * self.bytes_per_repeat

    def overlap(self, values: Values) -> Overlap:
        source_step, step = self._steps(values)
        stays_behind = max(step, self.bytes_per_repeat) <= source_step
        return Overlap.SAME_START if stays_behind or values["repeats"] == (1,) else Overlap.NEVER

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        most, least = soc.limits.reduction_stride, 0 if soc.has_zero_result_stride else 1
        yield from self.mask_limits(soc, values)
        yield from (Limit("the block stride", stride, most) for stride in values["block_strides"])
        if values["repeat_strides"]:
            source, destination = values["repeat_strides"]
            yield Limit("the source's repeat stride", source, most)
            yield Limit("the destination's repeat stride", destination, most, least=least)

    def alignments(self, soc: Soc) -> Sequence[int]:
        return BLOCK, min(self.bytes_per_repeat, BLOCK)

    def flops(self, values: Values) -> int:
        return self.unmasked(values) if self.element.is_float else 0

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        whole_repeats = round_up(self.work(values), self.per_repeat)
        return vector_cost(soc, self.row, self.element.bits, whole_repeats)

    def unsupported(self, soc: Soc) -> str | None:
        if self.saturate and not soc.has_saturation_switch:
            return f"{soc.name} has no saturating mode"
        return soc.missing_instruction(self.row, self.element, f"{self.name} {self.function.data}")

    def verify_instruction(self) -> None:
        self.require_buffers(Memory.UB, Memory.UB)
        if self.function.data not in self.FUNCTIONS:
            raise VerifyException(f"{self.name} does {', '.join(self.FUNCTIONS)}, not {self.function.data}")
        if self.element.bits not in (16, 32):
            raise VerifyException(f"{self.name} takes a type of 16 or 32 bits, not {self.element}")
        if self.saturate and (self.function.data, self.element) != (Function.ADD, Element.F16):
            raise VerifyException("only a sum of f16 can saturate")
        self.verify_mask()
        if len(self.block_strides) > 1 or len(self.repeat_strides) not in (0, 2):
            raise VerifyException(
                f"{self.name} has one block stride, the source's, and a repeat stride for each of its 2 buffers"
            )

    @classmethod
    def parse_words(cls, parser: Parser) -> dict[str, Attribute]:
        words: dict[str, Attribute] = {"function": FunctionAttr(parse_word(parser, Function))}
        if "order" in cls.WORDS and (order := parser.parse_optional_keyword_in(set(map(str, ReduceOrder)))):
            words["order"] = ReduceOrderAttr(ReduceOrder(order))
        return words | super().parse_words(parser)

    def spell_words(self) -> str:
        return f"{self.function.data} {self.element}"


@irdl_op_definition
class ReduceOp(ReductionOp):
    """One sum, maximum or minimum for each repeat (`WholeReduceSum`, `WholeReduceMax`, `WholeReduceMin`).

    ```mlir
    tiling.reduce add f32 %rows to %sums repeats 16 mask 50 repeat_strides [7, 1]
    tiling.reduce max value_index f16 %a to %b count 1000
    ```

    It has the clauses of `tiling.vector`, but only the source has a block stride, and the destination's repeat
    stride counts the results of one repeat. With a `count`, each 256 bytes still give their own result.

    A sum adds neighbours, then neighbouring sums, and rounds each time. Integers are summed into 32 bits. With
    `saturate`, each partial sum of `f16` stays finite. `max` and `min` pass NaN on, and write the `value`, or
    `value_index`, `index_value` or `index`. The index is the first within the repeat. It is unsigned, and as
    wide as the value, or of 32 bits if it stands alone.
    """

    name = "tiling.reduce"

    MAY_WRITE_TWICE: ClassVar = True

    WORDS: ClassVar = ("order",)

    order = opt_prop_def(ReduceOrderAttr)

    @property
    def written(self) -> ReduceOrder:
        return self.order.data if self.order else ReduceOrder.VALUE

    @property
    def group(self) -> int:
        return self.per_repeat

    @property
    def row(self) -> str:
        return "reduce_sum" if self.function.data is Function.ADD else "reduce_max"

    @property
    def result_element(self) -> Element:
        if self.function.data is Function.ADD and self.element.is_integer:
            return Element.I32 if self.element.kind is Kind.SIGNED else Element.UI32
        return self.element

    @property
    def result_bytes(self) -> int:
        if self.written is ReduceOrder.VALUE:
            return self.result_element.size
        return INDEX_BYTES if self.written is ReduceOrder.INDEX else 2 * self.element.size

    def unsupported(self, soc: Soc) -> str | None:
        if problem := super().unsupported(soc):
            return problem
        if self.function.data is Function.ADD or self.written in soc.reduce_orders:
            return None
        lacking = f"{soc.name} has no {self.name} {self.function.data} {self.written}"
        return f"{lacking}; it writes {' or '.join(soc.reduce_orders)}"

    def verify_instruction(self) -> None:
        super().verify_instruction()
        if self.order and self.function.data is Function.ADD:
            raise VerifyException(f"only max and min have an order such as {self.written}")

    def spell_words(self) -> str:
        return f"{self.function.data}{f' {self.written}' if self.order else ''} {self.element}"


@irdl_op_definition
class ReduceBlocksOp(ReductionOp):
    """One sum, maximum or minimum for each block, so 8 for a repeat (`BlockReduceSum`, `Max`, `Min`).

    ```mlir
    tiling.reduce_blocks max f32 %a to %b repeats 8
    ```

    It is otherwise as `tiling.reduce`. The chip decides whether a wholly masked block gets a result.
    """

    name = "tiling.reduce_blocks"

    @property
    def group(self) -> int:
        return BLOCK // self.element.size


@irdl_op_definition
class ReducePairsOp(ReductionOp):
    """Adds each even element to the next (`PairReduceSum`). It is otherwise as `tiling.reduce_blocks`.

    ```mlir
    tiling.reduce_pairs add f16 %a to %b count 256
    ```
    """

    name = "tiling.reduce_pairs"

    FUNCTIONS: ClassVar = (Function.ADD,)

    @property
    def group(self) -> int:
        return 2


@irdl_op_definition
class SumToScalarOp(VectorUnitOp):
    """Sums each repeat as `tiling.reduce` does, and adds those sums in order into a register that S then reads.

    ```mlir
    %total = tiling.sum_to_scalar f32 %a count 1000
    ```
    """

    name = "tiling.sum_to_scalar"

    VECTOR_KIND: ClassVar[InstructionKind] = InstructionKind.REDUCTION
    WRITES: ClassVar = False

    source = place_def(0)
    count = clause_def()
    result = result_def()

    @classmethod
    def infer_results(cls, properties: Mapping[str, Attribute | None]) -> Sequence[Attribute]:
        return [properties.get("element_type") or Element.F32.ir_type]

    def footprints(self, values: Values) -> Sequence[Box]:
        return [Box(values["count"][0] * self.element.size)]

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield Limit("the count", values["count"][0])

    def flops(self, values: Values) -> int:
        return values["count"][0]

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        per_repeat = REPEAT_BYTES // self.element.size
        return vector_cost(soc, "reduce_sum", self.element.bits, round_up(values["count"][0], per_repeat))

    def unsupported(self, soc: Soc) -> str | None:
        return soc.missing_instruction("sum_to_scalar", self.element, self.name)

    def verify_instruction(self) -> None:
        self.require_buffers(Memory.UB)
        if self.element not in (Element.F16, Element.F32) or self.result.type != self.element_type:
            raise VerifyException(f"{self.name} takes f16 or f32, and gives the same type")


@irdl_op_definition
class BroadcastOp(VectorUnitOp):
    """Fills one block with each source element, 8 of them in a repeat (`Brcb`).

    ```mlir
    tiling.broadcast f32 %sums to %blocks repeats 2
    ```

    `block_stride` and `repeat_stride` are the destination's, in blocks. An instruction that reads the result
    with a block stride of 0 then has one scalar for each of its repeats.
    """

    name = "tiling.broadcast"

    VECTOR_KIND: ClassVar[InstructionKind] = InstructionKind.SHUFFLE

    source = place_def(0)
    repeats = clause_def(default=1)
    block_stride = clause_def(default=1)
    repeat_stride = clause_def(default=REPEAT_BLOCKS)

    def footprints(self, values: Values) -> Sequence[Box]:
        (repeats,), (inner,), (outer,) = values["repeats"], values["block_stride"], values["repeat_stride"]
        return (
            Box(repeats * REPEAT_BLOCKS * self.element.size),
            Box(BLOCK, (repeats, outer * BLOCK), (REPEAT_BLOCKS, inner * BLOCK)),
        )

    def overlap(self, values: Values) -> Overlap:
        return Overlap.NEVER

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield Limit("the number of repeats", values["repeats"][0], soc.limits.repeats)
        yield Limit("the block stride", values["block_stride"][0], soc.limits.block_stride, least=1)
        yield Limit("the repeat stride", values["repeat_stride"][0], soc.limits.reduction_stride)

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        words = values["repeats"][0] * REPEAT_BYTES // 4
        return vector_cost(soc, "broadcast", 32, words)

    def unsupported(self, soc: Soc) -> str | None:
        return soc.missing_width("broadcast", self.element.bits, self.name)

    def verify_instruction(self) -> None:
        self.require_buffers(Memory.UB, Memory.UB)
        if self.element.bits < 8:
            raise VerifyException(f"{self.name} cannot take an element of {self.element}")
