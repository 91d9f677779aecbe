"""The vector instructions that compute a value."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import Attribute

from ....dialects import fusion
from ....dialects.arithmetic import COMMUTATIVE
from ....dialects.literals import BitsAttr
from ....dialects.tiling import (
    CastOp,
    CompareOp,
    CopyOp,
    FillOp,
    FunctionAttr,
    Instruction,
    PredicateAttr,
    RoutineOp,
    SelectOp,
    VectorOp,
)
from ....hardware.costs import load_cost, vector_cost
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, REPEAT_BYTES, Pipe, ceil_div, round_up
from ....transforms.fusion.legalize.instructions import (
    MASK_CHUNK,
    Compare,
    Compute,
    Convert,
    Half,
    Pair,
    Select,
    VectorInstruction,
    streams_masks,
)
from .copy_axes import CopyAxis
from .moves import UbMove, block_copies
from .steps import Step, StepPlace, Table, UbBuffer, UbView, of_width
from .tile import BodyValue


def split_scalar(
    soc: Soc, instruction: VectorInstruction, operands: Sequence[BodyValue]
) -> tuple[Sequence[BodyValue], bytes | None]:
    """The operands that need a buffer, and the one that the instruction can hold itself."""
    if instruction.takes_scalar(soc):
        if isinstance(last := operands[-1].op, fusion.FillOp):
            return operands[:-1], last.bits
        is_commutative = isinstance(instruction, Compute) and instruction.function in COMMUTATIVE
        if is_commutative and isinstance(first := operands[0].op, fusion.FillOp):
            return operands[1:], first.bits
    return operands, None


def instruction_syntax(
    instruction: VectorInstruction, scalar: bytes | None = None
) -> tuple[type[Instruction], dict[str, Attribute | None]]:
    """The `tiling` op for an instruction, and its properties."""
    properties: dict[str, Attribute | None] = {"element_type": instruction.element.ir_type}
    if scalar is not None:
        properties["scalar"] = BitsAttr(scalar)
    match instruction:
        case Compute():
            return VectorOp, properties | {"function": FunctionAttr(instruction.function)}
        case Compare():
            return CompareOp, properties | {"predicate": PredicateAttr(instruction.predicate)}
        case Select():
            return SelectOp, properties
        case Half() | Pair():
            raise AssertionError("the rearranger spells these")
        case Convert(element, result, rounding, saturate):
            is_implied = element.is_float and result.is_integer
            return CastOp, properties | {
                "result_type": result.ir_type,
                "round": StringAttr(str(rounding)) if rounding else None,
                "saturate": UnitAttr() if saturate and not is_implied else None,
            }


def compute_steps(
    soc: Soc, instruction: VectorInstruction, views: Sequence[UbView], count: int, scalar: bytes | None = None
) -> list[Step]:
    """The instruction on `count` consecutive values. `views` has its sources first."""
    if isinstance(instruction, Compare | Select):
        return _mask_steps(soc, instruction, views, count, scalar)
    if isinstance(instruction, Compute):
        size, instruction = instruction.element.bytes_for(count), instruction.as_written(soc)
        count = ceil_div(size, instruction.element.size)
    places = [_place(view, instruction.element.bytes_for(count)) for view in views[:-1]]
    places.append(_place(views[-1], instruction.result.bytes_for(count)))
    if isinstance(instruction, Compute) and soc.scratch_factor(
        instruction.function, instruction.element.bits
    ):
        return [_routine_step(soc, instruction, places, count)]
    return [instruction_step(soc, instruction, places, count, scalar)]


def instruction_step(
    soc: Soc,
    instruction: VectorInstruction,
    places: Sequence[StepPlace],
    count: int,
    scalar: bytes | None = None,
) -> Step:
    """Exactly this instruction, once."""
    op_type, properties = instruction_syntax(instruction, scalar)
    cost = instruction.cost(soc, count, with_scalar=scalar is not None)
    return Step(op_type, places, {"count": count}, Pipe.V, cost, properties)


def _place(view: UbView, size: int) -> StepPlace:
    return StepPlace(view.buffer, view.offset, view.offset + size)


def _routine_step(soc: Soc, routine: Compute, places: Sequence[StepPlace], count: int) -> Step:
    """With the scratch for one pass."""
    size = round_up(routine.element.bytes_for(count), REPEAT_BYTES)
    scratch = size * soc.scratch_factor(routine.function, routine.element.bits)
    places = [*places[:-1], StepPlace(UbBuffer("scratch"), 0, scratch), places[-1]]
    clauses, (_, properties) = {"count": count, "scratch": scratch}, instruction_syntax(routine)
    return Step(RoutineOp, places, clauses, Pipe.V, routine.cost(soc, count), properties, disjoint=False)


def _mask_steps(
    soc: Soc, instruction: Compare | Select, views: Sequence[UbView], count: int, scalar: bytes | None
) -> list[Step]:
    """A compare covers whole repeats. Without streams, each chunk's bits start a block of the mask."""
    size, is_compare = instruction.element.size, isinstance(instruction, Compare)
    mask_at = len(views) - 1 if is_compare else 0
    if is_compare:
        count = round_up(count, REPEAT_BYTES // size)
    mask_bytes = ceil_div(count, 8) if streams_masks(soc) else ceil_div(count, MASK_CHUNK) * BLOCK
    places = [_place(view, mask_bytes if at == mask_at else count * size) for at, view in enumerate(views)]
    if streams_masks(soc):
        return [instruction_step(soc, instruction, places, count, scalar)]
    strides = [BLOCK if at == mask_at else MASK_CHUNK * size for at in range(len(views))]
    (chunks, rest), steps = divmod(count, MASK_CHUNK), list[Step]()
    for first, trips, length in ((0, chunks, MASK_CHUNK), (chunks, 1, rest)):
        if trips and length:
            moved = [
                place._replace(offset=place.offset + first * n)
                for place, n in zip(places, strides, strict=True)
            ]
            step = instruction_step(soc, instruction, moved, length, scalar)
            step.loops, step.inner_strides = [CopyAxis(trips, strides[0], strides[-1])], [strides[1:-1]]
            if not is_compare:
                step.properties = {**step.properties, "reuse_bits": UnitAttr()}
            steps.append(step)
    return steps


def fill_steps(soc: Soc, bits: bytes, result: UbView, count: int) -> list[Step]:
    """A value of 64 bits whose halves differ is loaded from a table and copied, unless the chip can fill with it."""
    size = count * len(bits)
    is_wide = bits[:4] != bits[-4:]
    if is_wide and 64 not in soc.widths("fill"):
        seed, blocks = UbBuffer("constant"), CopyAxis(ceil_div(size, BLOCK), 0, BLOCK)
        table = Table(np.frombuffer(bits * (BLOCK // len(bits)), np.int64), "constant")
        spread = UbMove(seed, 0, result.buffer, result.offset, BLOCK, [blocks])
        return [table_load(soc, table, StepPlace(seed, 0, BLOCK)), *block_copies(soc, spread)]
    word = bits if is_wide else (bits * 2)[: min(max(len(bits), 2), 4)]
    count = ceil_div(size, len(word))
    place = StepPlace(result.buffer, result.offset, result.offset + count * len(word))
    properties = {**of_width(len(word)), "scalar": BitsAttr(word)}
    return [
        Step(
            FillOp,
            [place],
            {"count": count},
            Pipe.V,
            vector_cost(soc, "fill", 8 * len(word), count),
            properties,
        )
    ]


def table_load(soc: Soc, table: Table, place: StepPlace) -> Step:
    """The table must be whole blocks."""
    size = table.values.nbytes
    cost = load_cost(soc, 1, size, soc.timing.line_bytes)
    return Step(CopyOp, [StepPlace(table, 0), place], {"length": size}, Pipe.MTE2, cost)
