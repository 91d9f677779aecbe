"""The measures of a concat that decide whether one gather can serve it. All use reserved extents."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from ...dialects.ascend import ConcatOp
from ...dialects.elements import Element
from ...dialects.interfaces import is_load as is_load
from ...dialects.sizes import Proof, Size, equal, multiple_of, product
from ...dialects.tensor import tensor_type

ALIGNMENT = 4
"""Bytes. A scatter is slow on rows that are not a multiple of this."""

MAX_ROW_BYTES = 128
MAX_COPIES = 3


@dataclass(frozen=True)
class Row:
    """An input's elements from the concat dimension onward. `str` gives its bytes."""

    count: Size
    element: Element

    @staticmethod
    def of(value: SSAValue, axis: int) -> Row:
        tensor = tensor_type(value)
        return Row(product(tensor.extents[axis:]), tensor.element)

    @property
    def aligned(self) -> Proof:
        return multiple_of(self.count * self.element.bits, 8 * ALIGNMENT)

    def __str__(self) -> str:
        if self.element.bits >= 8:
            return f"{self.count * self.element.size} bytes"
        if isinstance(self.count, int):
            return f"{self.count // 2}{'.5' * (self.count % 2)} bytes"
        return f"({self.count})/2 bytes"


def unequal_widths(concat: ConcatOp) -> str | None:
    """Describes the first input whose extent on the concat dimension provably differs from input 0's, if any."""
    axis = concat.axis
    widths = [tensor_type(value).extents[axis] for value in concat.inputs]
    for index, width in enumerate(widths):
        if equal(width, widths[0]) is Proof.NO:
            return f"input {index} has extent {width} on dim {axis}, and input 0 has {widths[0]}"
    return None


def row_too_long(concat: ConcatOp) -> str | None:
    """Describes input 0's row if its length is a constant that is too long for a gather."""
    row = Row.of(concat.operands[0], concat.axis)
    if isinstance(row.count, int) and row.count * row.element.bits > 8 * MAX_ROW_BYTES:
        return f"rows of {row} are over the gather's limit of {MAX_ROW_BYTES}"
    return None


def all_loads(concat: Operation) -> bool:
    return all(is_load(value.owner) for value in concat.operands)


def positions_to_copy(concat: Operation) -> list[int]:
    """The positions that hold a load, or a value that an earlier position holds."""
    first: dict[SSAValue, int] = {}
    return [
        position
        for position, value in enumerate(concat.operands)
        if first.setdefault(value, position) != position or is_load(value.owner)
    ]


def too_many_copies(concat: ConcatOp) -> str | None:
    count = len(positions_to_copy(concat))
    return f"{count} positions need a copy, over the limit of {MAX_COPIES}" if count > MAX_COPIES else None


def gather_obstacle(concat: ConcatOp) -> str | None:
    """Why the concat cannot gather, even once its inputs are unified. None if it can."""
    return (
        unequal_widths(concat)
        or row_too_long(concat)
        or (None if all_loads(concat) else too_many_copies(concat))
    )
