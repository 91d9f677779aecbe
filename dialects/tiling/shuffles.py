"""The instructions of the vector unit that reorder elements."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterator, Sequence
from typing import ClassVar

from xdsl.irdl import irdl_op_definition
from xdsl.utils.exceptions import VerifyException

from ...hardware.costs import Cost, transpose_cost, vector_cost
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, LANES, InstructionKind, Memory
from ..warnings import HasChipWarnings
from .accessors import clause_def, list_clause_def, place_def
from .footprint import Box
from .instruction import Limit, Values
from .vector import VectorUnitOp

OFFSET_BYTES = 4


class _ShuffleOp(VectorUnitOp, ABC):
    VECTOR_KIND: ClassVar[InstructionKind] = InstructionKind.SHUFFLE

    source = place_def(0)

    def verify_shuffle(self, buffers: int, widest: int) -> None:
        self.require_buffers(*[Memory.UB] * buffers)
        if not 8 <= self.element.bits <= widest:
            raise VerifyException(f"{self.name} moves elements of 8 to {widest} bits, not {self.element}")


class IndexedOp(_ShuffleOp, ABC):
    """Its buffers are a source, a table of 32-bit byte offsets, and a destination."""

    INDEXED: ClassVar[int]
    """The position of the buffer that the offsets point into."""

    offsets = place_def(1)
    count = clause_def()

    def footprints(self, values: Values) -> Sequence[Box | None]:
        (count,) = values["count"]
        dense, table = Box(count * self.element.size), Box(count * OFFSET_BYTES)
        return (dense, table, None) if self.INDEXED else (None, table, dense)

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield Limit("the count", values["count"][0])

    def alignments(self, soc: Soc) -> Sequence[int]:
        """The call adds a base, of any whole number of elements, to the place that the offsets count from."""
        found = list(super().alignments(soc))
        found[self.INDEXED] = self.element.size
        return found

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        return vector_cost(soc, self.name.removeprefix("tiling."), self.element.bits, values["count"][0])

    def verify_instruction(self) -> None:
        self.verify_shuffle(3, widest=64)


@irdl_op_definition
class GatherOp(IndexedOp, HasChipWarnings):
    """Reads each element at its own byte offset from the source (`Gather`).

    ```mlir
    tiling.gather f16 %a, %offsets to %b count 512
    ```
    """

    name = "tiling.gather"

    INDEXED: ClassVar = 0

    def unsupported(self, soc: Soc) -> str | None:
        bits = self.element.bits
        return None if bits in soc.gather_bits else f"{soc.name} has no gather of {bits}-bit elements"

    def warnings(self, soc: Soc) -> Iterator[str]:
        most = soc.limits.gathered_bytes
        if isinstance(self.count, int) and self.count * self.element.size > most:
            yield f"one gather of {soc.name} gives up to {most:,} bytes; split it"
        if self.source == self.destination:
            yield "a gather never works in place; give it a destination of its own"


@irdl_op_definition
class ScatterOp(IndexedOp):
    """Writes each element at its own byte offset from the destination.

    ```mlir
    tiling.scatter f16 %a, %offsets to %b count 512
    ```
    """

    name = "tiling.scatter"

    INDEXED: ClassVar = 2

    def unsupported(self, soc: Soc) -> str | None:
        return soc.missing_width("scatter", self.element.bits, "scatter")


@irdl_op_definition
class TransposeOp(_ShuffleOp, HasChipWarnings):
    """Turns 16 rows of the source into 16 columns of the destination (`TransDataTo5HD`).

    ```mlir
    tiling.transpose f16 %a to %b repeats 4 pitches [128, 32] steps [32, 512]
    ```

    A source row is one block: 16 elements of 16 bits, or 8 of 32 bits. For 8-bit elements it is either half of a
    block, and so is a destination row. `pitches` are the bytes from row to row, and `steps` from repeat to repeat.
    """

    name = "tiling.transpose"

    repeats = clause_def(default=1)
    pitches = list_clause_def(2)
    steps = list_clause_def(2, default=0)

    @staticmethod
    def columns(size: int) -> int:
        """How many elements of `size` bytes a source row has."""
        return min(LANES, BLOCK // size)

    def footprints(self, values: Values) -> Sequence[Box]:
        (repeats,), pitches, steps = values["repeats"], values["pitches"], values["steps"]
        size = self.element.size
        return (
            Box(self.columns(size) * size, (repeats, steps[0]), (LANES, pitches[0])),
            Box(LANES * size, (repeats, steps[1]), (self.columns(size), pitches[1])),
        )

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield Limit("the number of repeats", values["repeats"][0], soc.limits.repeats)
        yield from (Limit("a pitch", pitch, None, BLOCK) for pitch in values["pitches"])
        yield from (Limit("a step", step, soc.limits.block_stride * BLOCK, BLOCK) for step in values["steps"])

    def alignments(self, soc: Soc) -> Sequence[int]:
        return [min(BLOCK, LANES * self.element.size)] * 2

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        return transpose_cost(soc, values["repeats"][0])

    def warnings(self, soc: Soc) -> Iterator[str]:
        if self.element.bits not in soc.widths("transpose"):
            yield f"{soc.name} has no transpose of {self.element.bits}-bit elements; transpose their halves as i16"
        if self.repeats == 1 and any(step != 0 for step in self.steps):
            yield "a transpose with one repeat starts one step late on the chip; leave out its steps"

    def verify_instruction(self) -> None:
        self.verify_shuffle(2, widest=32)
