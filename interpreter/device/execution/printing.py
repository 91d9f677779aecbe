"""Spells what a kernel prints or asserts."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....dialects import tiling
from ....dialects.elements import Array, Element
from ....dialects.locations import printable
from ....dialects.packing import from_device_bytes
from ....dialects.tiling.debugging import PLACEHOLDER, MessageOp
from ....dialects.tiling.footprint import Box
from ....dialects.tiling.linear import variables
from ....dialects.tiling.operands import scalar_bytes
from ....hardware.soc import Soc
from ....hardware.units import Memory, Pipe, ceil_div
from ..checks.operands import check_gm_access, check_on_chip_access, out_of_range
from ..events import BufferAccess, BufferInstance, DecodedOp, EventKind, PrintedElements
from ..semantics.marks import INPUT, marks_per_element

_UNDEFINED = "?"


def spell_message(op: MessageOp, *values: int | None) -> str:
    """`values` are as a kernel holds them, or None where undefined."""
    words: list[str] = []
    for index, value in zip(op.values, values, strict=True):
        element = next((Element.from_type(each.type) for each in variables(index)), None)
        if value is not None and element is not None and element.is_float:
            words.append(str(np.frombuffer(scalar_bytes(value, element), element.dtype)[0]))
        else:
            words.append(_UNDEFINED if value is None else str(value))
    pieces = op.message.data.split(PLACEHOLDER)
    return printable("".join(piece + word for piece, word in zip(pieces, [*words, ""], strict=True)))


def decode_print(op: tiling.PrintOp, *values: int | None) -> DecodedOp:
    return DecodedOp(op, EventKind.PRINT, Pipe.S, printed=spell_message(op, *values))


def decode_print_buffer(
    op: tiling.PrintBufferOp, soc: Soc, buffer: BufferInstance, offset: int, count: int
) -> DecodedOp:
    access = BufferAccess(buffer, offset, Box(ceil_div(max(count, 0) * op.element.bits, 8)), writes=False)
    if count < 0:
        problem = out_of_range("the count", count, None, soc)
    elif buffer.memory is Memory.GM:
        problem = check_gm_access(soc, access, 1, whole_blocks=False)
    else:
        problem = check_on_chip_access(soc, access, 1)
    return DecodedOp(
        op, EventKind.PRINT, Pipe.S, printed=PrintedElements(access, op.element, count), problem=problem
    )


def spell_elements(printed: PrintedElements, data: Array, marks: Array | None) -> str:
    """`data` and `marks` are those of the whole buffer. A run without checks has no marks."""
    (buffer, offset, footprint, _), element, count = printed
    span = slice(offset, offset + footprint.size)
    values = from_device_bytes(data[span].copy(), element, count)
    undefined: Sequence[bool] = [False] * count
    if marks is not None:
        undefined = (marks_per_element(marks[span].copy(), element.bits)[:count] > INPUT).tolist()
    words = (
        _UNDEFINED if is_undefined else str(value)
        for value, is_undefined in zip(values, undefined, strict=True)
    )
    return f"{buffer.name}{f'[{offset}]' if offset else ''} as {element}: [{', '.join(words)}]"
