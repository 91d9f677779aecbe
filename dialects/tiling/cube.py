"""The instruction of the cube unit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import UnitAttr
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def

from ...hardware.costs import Cost, matmul_cost
from ...hardware.soc import Soc
from ...hardware.units import LANES, Memory, Pipe, round_up
from ..arithmetic import accumulator_for
from ..target import missing_product
from .accessors import list_clause_def, place_def
from .footprint import Box
from .instruction import Instruction, Limit, Values


@irdl_op_definition
class MatmulOp(Instruction):
    """Multiplies `m` by `k` elements in `l0a` with `k` by `n` in `l0b`, into `f32` or `i32` in `l0c` (`Mmad`).

    ```mlir
    tiling.matmul f16 %a, %b to %c shape [32, 64, 16] {accumulate}
    ```

    `shape` is `[m, k, n]`. Matrices are row-major with each row padded to whole blocks: the chip's fractal
    layouts are not modelled. With `accumulate`, the product is added to what the destination holds.
    """

    name = "tiling.matmul"

    ELEMENTS: ClassVar = ("element_type",)

    lhs = place_def(0)
    rhs = place_def(1)
    destination = place_def(-1)
    shape = list_clause_def(3)
    element_type = prop_def()
    accumulate = opt_prop_def(UnitAttr)

    def reads(self, position: int) -> bool:
        return self.accumulate is not None or super().reads(position)

    def pipe(self, soc: Soc) -> Pipe:
        return Pipe.M

    def footprints(self, values: Values) -> Sequence[Box]:
        (m, k, n), size = values["shape"], self.element.size
        matrices = ((m, k * size), (k, n * size), (m, n * accumulator_for(self.element).size))
        return [Box(row, (rows, round_up(row))) for rows, row in matrices]

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        for name, extent in zip("mkn", values["shape"], strict=True):
            yield Limit(name, extent, soc.limits.matmul_extent)

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        products = prod(round_up(extent, LANES) for extent in values["shape"])
        return matmul_cost(soc, products, self.element.bits)

    def unsupported(self, soc: Soc) -> str | None:
        return missing_product(soc, self.element)

    def verify_instruction(self) -> None:
        self.require_buffers(Memory.L0A, Memory.L0B, Memory.L0C)
