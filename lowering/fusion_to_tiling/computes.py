"""The vector instructions that compute a value."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import Attribute, Operation

from ...dialects import fusion
from ...dialects.arithmetic import COMMUTATIVE
from ...dialects.interfaces import ElementwiseInterface
from ...dialects.literals import BitsAttr
from ...dialects.locations import error_at
from ...dialects.tiling import CastOp, CopyOp, FillOp, FunctionAttr, Instruction, VectorOp
from ...dialects.tiling.vector import TAKE_SCALAR
from ...hardware.costs import arithmetic_cost, cast_cost, load_cost, vector_cost
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, Pipe, ceil_div
from ...transforms.fusion.legalize.instructions import Compute, Convert, VectorInstruction, instruction_of
from .copy_axes import CopyAxis
from .moves import UbMove, block_copies
from .steps import Step, StepPlace, Table, UbBuffer, UbView, of_width
from .tile import BodyValue


def instruction_for(op: Operation) -> VectorInstruction:
    """The one instruction that a legalised op stands for."""
    if isinstance(op, fusion.UnpackOp):
        return Convert(op.packed, fusion.UNPACKED)
    if isinstance(op, fusion.PackOp):
        return Convert(fusion.UNPACKED, op.packed)
    if isinstance(op, ElementwiseInterface) and (instruction := instruction_of(op)):
        return instruction
    raise error_at(op, f"{op.name} cannot be lowered in this group: it is not one elementwise instruction")


def split_scalar(
    instruction: VectorInstruction, operands: Sequence[BodyValue]
) -> tuple[Sequence[BodyValue], bytes | None]:
    """The operands that need a buffer, and the one that the instruction can hold itself."""
    if isinstance(instruction, Compute) and instruction.function in TAKE_SCALAR:
        first, second = operands
        if isinstance(second.op, fusion.FillOp):
            return [first], second.op.bits
        if isinstance(first.op, fusion.FillOp) and instruction.function in COMMUTATIVE:
            return [second], first.op.bits
    return operands, None


def instruction_syntax(
    instruction: VectorInstruction, scalar: bytes | None = None
) -> tuple[type[Instruction], dict[str, Attribute | None]]:
    """The `tiling` op for an instruction, and its properties."""
    properties: dict[str, Attribute | None] = {"element_type": instruction.element.ir_type}
    if isinstance(instruction, Compute):
        operand = None if scalar is None else BitsAttr(scalar)
        return VectorOp, properties | {"function": FunctionAttr(instruction.function), "scalar": operand}
    return CastOp, properties | {
        "result_type": instruction.result.ir_type,
        "round": StringAttr(str(instruction.rounding)) if instruction.rounding else None,
        "saturate": UnitAttr() if instruction.saturate else None,
    }


def instruction_step(
    soc: Soc,
    instruction: VectorInstruction,
    places: Sequence[StepPlace],
    count: int,
    scalar: bytes | None = None,
) -> Step:
    """One vector instruction on `count` consecutive values. `places` has its sources first."""
    op_type, properties = instruction_syntax(instruction, scalar)
    if isinstance(instruction, Compute):
        cost = arithmetic_cost(soc, instruction.function, len(places) - 1, instruction.element.bits, count)
    else:
        cost = cast_cost(soc, instruction.element.bits, instruction.result.bits, count)
    return Step(op_type, places, {"count": count}, Pipe.V, cost, properties)


def fill_steps(soc: Soc, bits: bytes, result: UbView, count: int) -> list[Step]:
    """The instruction repeats 16 or 32 bits. A wider value whose halves differ is loaded from a table and copied."""
    size = count * len(bits)
    if bits[:4] != bits[-4:]:
        seed, blocks = UbBuffer("constant"), CopyAxis(ceil_div(size, BLOCK), 0, BLOCK)
        table = Table(np.frombuffer(bits * (BLOCK // len(bits)), np.int64), "constant")
        spread = UbMove(seed, 0, result.buffer, result.offset, BLOCK, [blocks])
        return [table_load(soc, table, StepPlace(seed, 0, BLOCK)), *block_copies(soc, spread)]
    word = (bits * 2)[: min(max(len(bits), 2), 4)]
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
