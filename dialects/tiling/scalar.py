"""The instructions of the scalar unit, which touch single elements in `ub` or `gm`."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType
from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, result_def
from xdsl.utils.exceptions import VerifyException

from ...hardware.costs import Cost, scalar_cost
from ...hardware.soc import Soc
from ...hardware.units import Memory, Pipe
from .accessors import place_def, scalar_clause_def
from .footprint import Box
from .instruction import Instruction, Limit, Values
from .operands import SCALAR_FLOATS


class ScalarOp(Instruction, ABC):
    ELEMENTS: ClassVar = ("element_type",)
    BUFFERS: ClassVar[int] = 1

    element_type = prop_def()

    def pipe(self, soc: Soc) -> Pipe:
        return Pipe.S

    def footprints(self, values: Values) -> Sequence[Box]:
        return [Box(self.element.size)] * self.BUFFERS

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        return iter(())

    def alignments(self, soc: Soc) -> Sequence[int]:
        return [self.element.size] * self.BUFFERS

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        return scalar_cost(soc, self.BUFFERS)

    def verify_instruction(self) -> None:
        memories = self.memories
        if len(memories) != self.BUFFERS or not set(memories) <= {Memory.GM, Memory.UB}:
            raise VerifyException(f"{self.name} takes {self.BUFFERS} of the buffers in ub or gm")
        if memories.count(Memory.GM) > 1:
            raise VerifyException("there is no copy from gm to gm; go through ub")
        is_held = self.element.is_integer or self.element in SCALAR_FLOATS
        if self.element.bits < 8 or (self.BUFFERS == 1 and not is_held):
            raise VerifyException(f"{self.name} cannot take an element of {self.element}")


@irdl_op_definition
class ReadOp(ScalarOp):
    """Reads one element: an integer as an index, or an `f16`, `bf16` or `f32` as a value of that type.

    ```mlir
    %end = tiling.read i32 %ends[%core * 4]
    %sum = tiling.read f32 %sums
    ```

    An estimate has no data, so it takes a read from anything but a table to give 0, or N with `{assume = N}`.
    """

    name = "tiling.read"

    WRITES: ClassVar = False

    source = place_def(0)
    assume = opt_prop_def(IntegerAttr[IntegerType | IndexType])
    result = result_def()

    @classmethod
    def infer_results(cls, properties: Mapping[str, Attribute | None]) -> Sequence[Attribute]:
        floats = [each.ir_type for each in SCALAR_FLOATS if each.ir_type == properties.get("element_type")]
        return floats or [IndexType()]

    def verify_instruction(self) -> None:
        super().verify_instruction()
        (expected,) = self.infer_results(self.properties)
        if self.result.type != expected:
            raise VerifyException(f"a read of {self.element} gives {expected}, not {self.result.type}")


@irdl_op_definition
class WriteOp(ScalarOp):
    """Writes one float, or one integer, which wraps. In `gm` this claims the whole 64-byte line for the core.

    ```mlir
    tiling.write i32 to %y[%core * 64] value %count + 1
    tiling.write f32 to %a[4] value %mean
    ```
    """

    name = "tiling.write"

    destination = place_def(-1)
    value = scalar_clause_def()


@irdl_op_definition
class MoveScalarOp(ScalarOp):
    """Reads one element of any type and writes it elsewhere, at the cost of both.

    ```mlir
    tiling.move_scalar f16 %a[%i * 32] to %b[%i * 2]
    ```
    """

    name = "tiling.move_scalar"

    BUFFERS: ClassVar = 2

    source = place_def(0)
    destination = place_def(-1)
