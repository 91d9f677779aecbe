"""The instructions of the cube unit, and the unit flag that orders it with `tiling.fixpipe`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from math import prod
from typing import ClassVar, NamedTuple

from xdsl.dialects.builtin import IntegerType, StringAttr, UnitAttr
from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException

from ...hardware.costs import Cost, cube_peak_tflops, matmul_cost, mmad_cost
from ...hardware.cube import FRACTAL, FRACTAL_ROWS
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, Memory, Pipe, ceil_div, round_up
from ..arithmetic import accumulator_for
from ..elements import Element
from ..target import missing_product
from ..warnings import HasChipWarnings
from .accessors import BufferPlace, clause_def, list_clause_def, place_def
from .footprint import Box
from .instruction import Instruction, Limit, Values
from .syntax import parse_element

UNIT_FLAG_KEEP, UNIT_FLAG_FLIP = 2, 3
HF32_TIES = ("even", "zero")

_I4 = IntegerType(4)


class UnitFlagOp(Instruction, ABC):
    """An instruction that can wait on the "full" bit that L0C has for each 512 bytes.

    Its clause `unit_flag` is 0 to ignore the bits, 2 to wait for them, and 3 to wait for them and then flip them.
    """

    @abstractmethod
    def flagged_bytes(self, values: Values) -> Box:
        """The bytes, from its place in L0C, whose bits it waits for: to be empty if it writes, or else full."""

    @property
    def has_unit_flag(self) -> bool:
        return self.clause("unit_flag") != (0,)

    def unit_flag_limit(self, values: Values) -> Limit:
        (value,) = values["unit_flag"]
        return Limit("the unit flag", value, UNIT_FLAG_FLIP, least=UNIT_FLAG_KEEP if value else 0)

    def missing_unit_flag(self, soc: Soc) -> str | None:
        if soc.cube.has_unit_flag or not self.has_unit_flag:
            return None
        return f"{soc.name} has no unit flag; order M and FIX with tiling.set_flag and tiling.wait_flag"


class FractalCounts(NamedTuple):
    """How many fractals a product has along each axis."""

    m: int
    k: int
    n: int


@irdl_op_definition
class MmadOp(UnitFlagOp):
    """Multiplies `m` by `k` elements in `l0a` with `k` by `n` in `l0b`, all in fractals, into `l0c` (`Mmad`).

    ```mlir
    tiling.mmad f16 -> f32 %a, %b, %bias to %c shape [128, 64, 256] accumulate %k unit_flag %is_last + 2
    ```

    `shape` is `[m, k, n]`. The sum starts from what `l0c` holds if `accumulate` is not 0, or else from the optional
    bias of `n` values in `bt`, or else from zero. Integer sums saturate. The padding of k, up to a whole block, must
    be zero. That of m and n is undefined in the result. With `m` = 1 the left operand is `k` consecutive elements,
    unless `no_gemv` is set. The operands may also be `i4`, two to a byte with the first one low.

    `rhs_type` is the right operand's type, if it differs. On `f32`, `hf32 = "even"` or `"zero"` first rounds the
    operands to the nearest HF32 value with such ties, and `k_align` skips the fractal that pads each row of the left
    operand to an even number, as a transposing load leaves it.

    With `unit_flag` 2 it waits until its part of `l0c` is empty. With 3 it then marks that part full.

    It needs no barrier before the next if `(m div 16) * (n div 16)` is 10 or more. It is modelled as one cycle
    for each pair of fractals (for `f32` without HF32: 2, or 8 on 3510), plus 6. Its result comes 54 cycles later
    (84 on 3510), which only a barrier or a flag waits for.
    """

    name = "tiling.mmad"

    ELEMENTS: ClassVar = ("element_type", "result_type")

    lhs = place_def(0)
    rhs = place_def(1)
    destination = place_def(-1)
    shape = list_clause_def(3)
    accumulate = clause_def(default=0)
    unit_flag = clause_def(default=0)
    element_type = prop_def()
    result_type = prop_def()
    rhs_type = opt_prop_def()
    hf32 = opt_prop_def(StringAttr)
    k_align = opt_prop_def(UnitAttr)
    no_gemv = opt_prop_def(UnitAttr)

    @property
    def bias(self) -> BufferPlace | None:
        return self.places[2] if len(self.buffers) == 4 else None

    @property
    def is_i4(self) -> bool:
        return self.element_type == _I4

    @property
    def elements(self) -> list[Element]:
        """The types of the left operand and of the result. A pair of `i4` counts as an `i8`."""
        return [self._stored(self.element_type), self._stored(self.result_type)]

    @property
    def rhs_element(self) -> Element:
        return self._stored(self.rhs_type or self.element_type)

    def _stored(self, kind: Attribute) -> Element:
        if (element := Element.I8 if kind == _I4 else Element.from_type(kind)) is None:
            raise VerifyException(f"{self.name} names a type that is not an element type")
        return element

    def fractals(self, values: Values) -> FractalCounts:
        m, k, n = values["shape"]
        bits = 4 if self.is_i4 else self.element.bits
        return FractalCounts(
            ceil_div(m, FRACTAL_ROWS), ceil_div(k * bits, 8 * BLOCK), ceil_div(n, FRACTAL_ROWS)
        )

    def is_gemv(self, values: Values) -> bool:
        return values["shape"][0] == 1 and self.no_gemv is None

    def orders_its_pipe(self, soc: Soc, values: Values) -> bool:
        m, _, n = values["shape"]
        return (m // FRACTAL_ROWS) * (n // FRACTAL_ROWS) >= soc.cube.pipelined_fractals

    def reads(self, position: int) -> bool:
        return self.accumulate != 0 or super().reads(position)

    def pipe(self, soc: Soc) -> Pipe:
        return Pipe.M

    def footprints(self, values: Values) -> Sequence[Box]:
        m, k, n = self.fractals(values)
        if not m * k * n:
            return [Box(0)] * len(self.buffers)
        if self.is_gemv(values):
            lhs = Box(k * BLOCK)
        elif self.k_align:
            lhs = Box(k * FRACTAL, (m, round_up(k, 2) * FRACTAL))
        else:
            lhs = Box(m * k * FRACTAL)
        bias = [Box(values["shape"][2] * self.elements[1].size)] if self.bias else []
        return [lhs, Box(k * n * FRACTAL), *bias, self.flagged_bytes(values)]

    def flagged_bytes(self, values: Values) -> Box:
        m, _, n = self.fractals(values)
        return Box(m * n * FRACTAL_ROWS**2 * self.elements[1].size)

    def alignments(self, soc: Soc) -> Sequence[int]:
        *sources, result = super().alignments(soc)
        return [*sources, max(result, FRACTAL_ROWS**2 * self.elements[1].size)]

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        for name, extent in zip("mkn", values["shape"], strict=True):
            yield Limit(name, extent, soc.limits.matmul_extent)
        yield self.unit_flag_limit(values)

    def flops(self, values: Values) -> int:
        return 2 * prod(values["shape"])

    def peak_tflops(self, soc: Soc) -> float:
        cycles = soc.cube.timing.f32_cycles if self.element is Element.F32 and not self.hf32 else 1
        return cube_peak_tflops(soc, 4 if self.is_i4 else self.element.bits, cycles)

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        return mmad_cost(soc, prod(self.fractals(values)), self.element is Element.F32 and not self.hf32)

    def unsupported(self, soc: Soc) -> str | None:
        lacks = {
            "bias table; preload l0c, or add the bias in ub": self.bias and not soc.capacity[Memory.BT],
            "HF32 mode": self.hf32 and not soc.cube.hf32_fraction_bits,
            "k_align; pad k to a multiple of 16 with zeros": self.k_align and not soc.cube.has_k_align,
            "no_gemv; give 16 for m": self.no_gemv and not soc.cube.has_gemv_switch,
        }
        missing = next((f"{soc.name} has no {what}" for what, lacking in lacks.items() if lacking), None)
        return self._missing_types(soc) or missing or self.missing_unit_flag(soc)

    def _missing_types(self, soc: Soc) -> str | None:
        element, result = self.elements
        product = f"{self.element_type} x {self.rhs_type or self.element_type} -> {result}"
        if product in soc.cube.other_products:
            return None
        if product == f"{element} x {element} -> {accumulator_for(element)}":
            return missing_product(soc, element)
        return f"the cube unit of {soc.name} has no product {product}"

    def verify_instruction(self) -> None:
        self.require_buffers(Memory.L0A, Memory.L0B, *([Memory.BT] if self.bias else []), Memory.L0C)
        if self.rhs_element.bits != self.element.bits:
            raise VerifyException(f"the operands have one width, not {self.element} and {self.rhs_element}")
        if (self.hf32 or self.k_align) and self.element is not Element.F32:
            raise VerifyException(f"hf32 and k_align apply to f32, not {self.element_type}")
        if self.hf32 is not None and self.hf32.data not in HF32_TIES:
            raise VerifyException(f"hf32 must be one of {', '.join(HF32_TIES)}, not {self.hf32}")

    @classmethod
    def parse_words(cls, parser: Parser) -> dict[str, Attribute]:
        operands = parser.parse_type()
        parser.parse_punctuation("->")
        return {"element_type": operands, "result_type": parse_element(parser).ir_type}

    def spell_words(self) -> str:
        return f"{self.element_type} -> {self.result_type}"


@irdl_op_definition
class MatmulOp(Instruction, HasChipWarnings):
    """Multiplies `m` by `k` elements in `l0a` with `k` by `n` in `l0b`, into `f32` or `i32` in `l0c`.

    ```mlir
    tiling.matmul f16 %a, %b to %c shape [32, 64, 16] {accumulate}
    ```

    `shape` is `[m, k, n]`. Matrices are row-major with each row padded to whole blocks. With `accumulate`, the
    product is added to what the destination holds. No chip has this form: `tiling.mmad` is the native one.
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

    def flops(self, values: Values) -> int:
        return 2 * prod(values["shape"])

    def peak_tflops(self, soc: Soc) -> float:
        return cube_peak_tflops(soc, self.element.bits)

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        products = prod(round_up(extent, FRACTAL_ROWS) for extent in values["shape"])
        return matmul_cost(soc, products, self.element.bits)

    def unsupported(self, soc: Soc) -> str | None:
        return missing_product(soc, self.element)

    def warnings(self, soc: Soc) -> Iterator[str]:
        yield f"{soc.name} multiplies fractals, not row-major matrices; use tiling.mmad"

    def verify_instruction(self) -> None:
        self.require_buffers(Memory.L0A, Memory.L0B, Memory.L0C)
