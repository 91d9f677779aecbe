"""The instructions that take sums out of L0C, converting them on the way."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterator, Sequence
from enum import auto
from math import gcd, isfinite, prod
from typing import ClassVar

from xdsl.dialects.builtin import FloatAttr, IntegerAttr, StringAttr, UnitAttr
from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from ...hardware.costs import Cost, nanoseconds, on_chip_cost, store_cost
from ...hardware.cube import FRACTAL_ROWS, SUM_ROW
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, Memory, Pipe, ceil_div, round_up
from ..arithmetic import Function
from ..elements import Element
from ..literals import encode
from .accessors import BufferPlace, clause_def, list_clause_def, opt_clause_def, place_def
from .atomics import AtomicAttr, MayStoreAtomically
from .attributes import FunctionAttr
from .buffers import PeerOp
from .cube import UnitFlagOp
from .footprint import Box
from .instruction import Instruction, Limit, Values, given_or, in_units
from .syntax import parse_word

SCALE_BYTES = 8
"""The size of an entry of `fix`."""
_SPLITS = ("rows", "columns")
OFFSET_RANGE = range(-256, 256)


class OutputLayout(StrEnum):
    ROW_MAJOR = auto()
    COLUMN_MAJOR = auto()
    NZ = auto()
    NZ_SPLIT = auto()


class FromL0cOp(Instruction, ABC):
    """Applies the optional `relu`, then the optional scale, and converts to the result's type."""

    ELEMENTS: ClassVar = ("element_type", "result_type")

    source = place_def(0)
    destination = place_def(-1)
    element_type = prop_def()
    result_type = prop_def()
    relu = opt_prop_def(UnitAttr)
    scale = opt_prop_def(FloatAttr)
    offset = opt_prop_def(IntegerAttr)

    @property
    def scales(self) -> BufferPlace | None:
        """The place in `fix` with an entry for each column, if there is one."""
        return self.places[1] if self.memories[1:-1] == [Memory.FIX] else None

    @property
    def scale_entry(self) -> int | None:
        """`scale` and `offset` as an entry of `fix`, which also says whether an 8-bit result is signed."""
        if self.scale is None:
            return None
        scale = int.from_bytes(encode(self.scale.value.data, Element.F32), "little")
        offset = 0 if self.offset is None else self.offset.value.data % len(OFFSET_RANGE)
        return scale | offset << 37 | (self.elements[1] is Element.I8) << 46

    @property
    def is_scaled(self) -> bool:
        return self.scale is not None or self.scales is not None

    @property
    def path(self) -> tuple[Memory, Memory]:
        return Memory.L0C, self.memories[-1]

    def pipe(self, soc: Soc) -> Pipe:
        return soc.paths[self.path]

    def unsupported(self, soc: Soc) -> str | None:
        source, result = self.elements
        if self.path not in soc.paths:
            return soc.missing_path(*self.path)
        if self.relu and not soc.cube.has_l0c_relu:
            return f"{soc.name} has no relu on the way out of l0c"
        forms = soc.cube.conversions.get((source.spelling, result.spelling), ())
        if ("scaled" if self.is_scaled else "plain") in forms or (source is result and not self.is_scaled):
            return None
        form = "with" if self.is_scaled else "without"
        return f"{soc.name} cannot convert {source} to {result} {form} a scale on the way out of l0c"

    def verify_instruction(self) -> None:
        if self.scale is not None and (self.scales or not isfinite(self.scale.value.data)):
            raise VerifyException("the scale is one finite number or a buffer in fix")
        if self.offset is not None:
            if self.scale is None or self.elements[1] not in (Element.I8, Element.UI8):
                raise VerifyException("an offset goes with a scale and a result of i8 or ui8")
            if self.offset.value.data not in OFFSET_RANGE:
                raise VerifyException(f"the offset is from -256 to 255, not {self.offset.value.data}")


@irdl_op_definition
class FixpipeOp(MayStoreAtomically, FromL0cOp, UnitFlagOp):
    """Moves `m` by `n` sums from `l0c` to `gm`, `l1` or `ub` (`Fixpipe`).

    ```mlir
    tiling.fixpipe f32 -> f16 %c to %y[%tile * 512] shape [128, 256] pitch 8192 {relu}
    tiling.fixpipe i32 -> i8 %c to %y shape [16, 32] {scale = 0.25 : f32, offset = 3}
    tiling.fixpipe atomic add f32 -> f32 %c to %y shape [16, 32]
    ```

    `source_stride` separates the columns of fractals in `l0c`, by default as a `tiling.mmad` of `m` rows leaves
    them. `pitch` separates the destination's rows, by default densely. With `layout = "column_major"` it separates
    the columns, and with `"nz"` the groups of 16 columns (32 for an 8-bit type; 8 for `f32` with `"nz_split"`).
    `matrices` repeats the move, with `matrix_strides` in the source and the destination. An `atomic` store combines
    each converted element with the one in `gm`.

    `relu` comes first. A scale is an `f32` whose low 13 bits are ignored. An 8-bit integer is then rounded to even,
    clamped to [-256, 255], given its `offset` and saturated. A second source, in `fix`, has 8 bytes for each column:
    the scale in bits 0 to 31, the offset in bits 37 to 45, and in bit 46 whether the result is signed.

    With `split = "rows"` or `"columns"`, the unconverted halves go to the same place in the `ub` of both vector cores.
    The first is written as the last source, and the second is its `tiling.peer`. `pitch` is that of each half.

    With `unit_flag` 2 it waits until its part of `l0c` is full. With 3 it then marks that part empty.
    """

    name = "tiling.fixpipe"

    WORDS: ClassVar = ("atomic_mode",)

    shape = list_clause_def(2)
    source_stride = opt_clause_def()
    pitch = opt_clause_def()
    matrices = clause_def(default=1)
    matrix_strides = list_clause_def(2, default=0)
    unit_flag = clause_def(default=0)
    layout = opt_prop_def(StringAttr)
    split = opt_prop_def(StringAttr)

    @property
    def split_axis(self) -> int | None:
        if self.split is not None and self.split.data not in _SPLITS:
            raise VerifyException(f"split must be one of {', '.join(_SPLITS)}, not {self.split}")
        return None if self.split is None else _SPLITS.index(self.split.data)

    def writes(self, position: int) -> bool:
        return position > 0 if self.split is not None else super().writes(position)

    @property
    def output_layout(self) -> OutputLayout:
        if self.layout is not None and self.layout.data not in list(OutputLayout):
            raise VerifyException(f"layout must be one of {', '.join(OutputLayout)}, not {self.layout}")
        return OutputLayout.ROW_MAJOR if self.layout is None else OutputLayout(self.layout.data)

    @property
    def group_columns(self) -> int | None:
        """For output in fractals, the columns that lie together."""
        if self.output_layout is OutputLayout.NZ:
            return max(FRACTAL_ROWS, BLOCK // self.elements[1].size)
        return FRACTAL_ROWS // 2 if self.output_layout is OutputLayout.NZ_SPLIT else None

    def _read(self, values: Values, rows: int) -> Box:
        m, n = values["shape"]
        stride = given_or(values, "source_stride", round_up(m, FRACTAL_ROWS) * SUM_ROW)
        matrices = values["matrices"][0], values["matrix_strides"][0]
        return Box(rows * SUM_ROW, matrices, (ceil_div(n, FRACTAL_ROWS), stride))

    def _written(self, values: Values) -> Box:
        m, n = (
            extent // 2 if axis == self.split_axis else extent for axis, extent in enumerate(values["shape"])
        )
        size = self.elements[1].size
        if group := self.group_columns:
            runs, run, dense = ceil_div(n, group), m * group, round_up(m, FRACTAL_ROWS) * group
        elif self.output_layout is OutputLayout.COLUMN_MAJOR:
            runs, run, dense = n, m, m
        else:
            runs, run, dense = m, n, n
        matrices = values["matrices"][0], values["matrix_strides"][1]
        return Box(run * size, matrices, (runs, given_or(values, "pitch", dense * size)))

    def footprints(self, values: Values) -> Sequence[Box]:
        (m, n), written = values["shape"], self._written(values)
        scales = [Box(n * SCALE_BYTES if written.size else 0)] if self.scales else []
        return [self._read(values, m), *scales, *[written] * (1 if self.split is None else 2)]

    def flagged_bytes(self, values: Values) -> Box:
        """Assumed: whole fractals, so that the same `m` matches the `tiling.mmad` that wrote them."""
        return self._read(values, round_up(values["shape"][0], FRACTAL_ROWS))

    def alignments(self, soc: Soc) -> Sequence[int]:
        *sources, result = super().alignments(soc)
        result = max(result, self.elements[1].size if self.atomic else 1)
        return [*sources, result if self.output_layout is OutputLayout.ROW_MAJOR else BLOCK]

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        most, (m, n), size = soc.cube.limits, values["shape"], self.elements[1].size
        group, (source_step, step) = self.group_columns, values["matrix_strides"]
        yield Limit(
            "the number of rows",
            m,
            most.field if group else most.fixpipe_rows,
            2 if self.split_axis == 0 else 1,
        )
        yield Limit(
            "the number of columns",
            n,
            most.fixpipe_columns,
            2 * FRACTAL_ROWS if self.split_axis == 1 else group or 1,
        )
        yield in_units("the source stride", self._read(values, m).strides[1], most.field, SUM_ROW)
        unit = BLOCK if group or self.path[1] is not Memory.GM else size
        yield Limit("the pitch", self._written(values).strides[1], most.fixpipe_pitch * size, unit)
        yield Limit("the number of matrices", values["matrices"][0], 1 if group else most.field)
        yield in_units("the matrix stride in l0c", source_step, most.field, SUM_ROW)
        yield Limit("the destination's matrix stride", step, most.fixpipe_pitch * size, unit)
        yield self.unit_flag_limit(values)

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        written = self._written(values)
        cost = on_chip_cost(soc, self.path, written.size)
        cycles = written.size / self.elements[1].size / soc.cube.timing.fixpipe_elements_per_cycle
        least_ns = max(cost.busy_ns, nanoseconds(soc, cycles))
        if self.path[1] is Memory.GM:
            bursts = 1 if written.is_dense else prod(written.shape[:-1])
            alignment = gcd(gm_alignment, written.period if bursts > 1 else 0)
            cost = store_cost(soc, bursts, written.size // bursts, alignment, cores, Memory.L0C)
        return cost._replace(busy_ns=max(cost.busy_ns, least_ns))

    def unsupported(self, soc: Soc) -> str | None:
        if not soc.has_pipe(Pipe.FIX) or soc.paths.get(self.path, Pipe.FIX) is not Pipe.FIX:
            return f"{soc.name} has no Fixpipe; tiling.copy_l0c moves fractals to ub"
        if self.output_layout is OutputLayout.COLUMN_MAJOR and not soc.cube.has_column_major_output:
            return f"{soc.name} cannot write column-major; swap the operands to get the transpose"
        if self.split is not None and not soc.cores.are_split:
            return f"a core of {soc.name} has only one ub"
        is_narrow_nz = self.output_layout is OutputLayout.NZ and self.elements[1].bits < 32
        if self.path[1] is Memory.L1 and soc.cube.narrows_into_l1 and not is_narrow_nz:
            return f'{soc.name} writes l1 only with layout = "nz" and a type of under 32 bits; go through gm'
        return super().unsupported(soc) or self.missing_unit_flag(soc) or self.missing_atomic(soc)

    def verify_instruction(self) -> None:
        target = self.path[1] if self.path[1] in (Memory.L1, Memory.UB) else Memory.GM
        if self.split_axis is None:
            self.require_buffers(Memory.L0C, *([Memory.FIX] if len(self.buffers) > 2 else []), target)
        else:
            self._verify_split()
        super().verify_instruction()
        if self.element not in (Element.F32, Element.I32):
            raise VerifyException(f"{self.name} reads sums of f32 or i32, not {self.element}")
        is_plain_f32 = self.elements == [Element.F32] * 2 and target is Memory.GM and self.unit_flag == 0
        if self.output_layout is OutputLayout.NZ_SPLIT and not is_plain_f32:
            raise VerifyException("nz_split writes f32 to gm, without the unit flag")
        self.verify_atomic()
        if self.atomic and self.atomic.element is not self.elements[1]:
            raise VerifyException(
                f"an atomic store of {self.elements[1]} cannot combine {self.atomic.element}"
            )

    def _verify_split(self) -> None:
        self.require_buffers(Memory.L0C, Memory.UB, Memory.UB)
        _, first, second = self.places
        peer = second.buffer.owner
        if not (
            isinstance(peer, PeerOp)
            and (peer.choices, peer.index, second.offset) == (first.buffer, 1, first.offset)
        ):
            raise VerifyException("the halves go to one offset of a buffer and of its tiling.peer 1")
        is_converted = self.relu is not None or self.is_scaled or len(set(self.elements)) > 1
        if is_converted or self.output_layout is OutputLayout.COLUMN_MAJOR:
            raise VerifyException("halves are row-major or nz, with no relu, scale or cast")

    @classmethod
    def parse_words(cls, parser: Parser) -> dict[str, Attribute]:
        start = parser.pos
        function = parse_word(parser, Function) if parser.parse_optional_keyword("atomic") else None
        words = super().parse_words(parser)
        if function is None:
            return words
        try:
            return words | {"atomic_mode": AtomicAttr(FunctionAttr(function), words["result_type"])}
        except VerifyException as problem:
            parser.raise_error(str(problem), start)

    def spell_words(self) -> str:
        return (f"atomic {self.atomic.function.data} " if self.atomic else "") + super().spell_words()


@irdl_op_definition
class CopyL0cOp(FromL0cOp):
    """Copies whole fractals from `l0c` to `ub` on V, on chips without FIX (`DataCopy` with `BLOCK_MODE_MATRIX`).

    ```mlir
    tiling.copy_l0c f32 -> f16 %c to %nz fractals 8 {relu}
    ```

    Each burst copies `fractals` consecutive fractals of 16 by 16, which stay in Nz. `relu`, `scale` and `offset` are
    those of `tiling.fixpipe`.
    """

    name = "tiling.copy_l0c"

    bursts = clause_def(default=1)
    fractals = clause_def()
    gaps = list_clause_def(2, default=0)

    def footprints(self, values: Values) -> Sequence[Box]:
        lengths = (values["fractals"][0] * FRACTAL_ROWS**2 * element.size for element in self.elements)
        sides = zip(lengths, values["gaps"], strict=True)
        return [Box(length, (values["bursts"][0], length + gap)) for length, gap in sides]

    def alignments(self, soc: Soc) -> Sequence[int]:
        return FRACTAL_ROWS**2 * self.element.size, soc.alignment[Memory.UB]

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        most = soc.cube.limits.field
        yield Limit("the number of bursts", values["bursts"][0], soc.limits.bursts)
        yield Limit("the number of fractals", values["fractals"][0], most)
        for side, gap, unit in zip(
            ("source", "destination"), values["gaps"], self.alignments(soc), strict=True
        ):
            yield in_units(f"the {side} gap", gap, most, unit)

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        return on_chip_cost(soc, self.path, self.footprints(values)[0].size)

    def unsupported(self, soc: Soc) -> str | None:
        if soc.paths.get(self.path) is not Pipe.V:
            return f"the vector unit of {soc.name} does not read l0c; use tiling.fixpipe"
        return super().unsupported(soc)

    def verify_instruction(self) -> None:
        self.require_buffers(Memory.L0C, Memory.UB)
        super().verify_instruction()
        if self.element not in (Element.F16, Element.F32, Element.I32, Element.UI32):
            raise VerifyException(f"{self.name} reads sums of f16, f32, i32 or ui32, not {self.element}")
