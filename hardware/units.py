"""The names and sizes that all chips share."""

import re
from enum import auto
from functools import cache

from xdsl.utils.str_enum import StrEnum

BLOCK = 32
"""Bytes in a block, the unit of on-chip addressing."""

REPEAT_BLOCKS = 8
"""Blocks that one repeat of a vector instruction covers."""

REPEAT_BYTES = REPEAT_BLOCKS * BLOCK

LANES = 16
"""Rows that one step of a transpose turns."""

SCALAR_LINE = 64
"""Bytes that a scalar store to global memory writes back."""


class Memory(StrEnum):
    GM = auto()
    UB = auto()
    L1 = auto()
    L0A = auto()
    L0B = auto()
    L0C = auto()
    BT = auto()
    FIX = auto()


class Pipe(StrEnum):
    S = auto()
    V = auto()
    MTE1 = auto()
    MTE2 = auto()
    MTE3 = auto()
    M = auto()
    FIX = auto()


class InstructionKind(StrEnum):
    """The groups of instructions for which a chip's timing constants are either fitted or assumed."""

    COPY = auto()
    """Between `gm` and UB."""
    ELEMENTWISE = auto()
    CAST = auto()
    ROUTINE = auto()
    REDUCTION = auto()
    SHUFFLE = auto()
    """Whatever moves elements within UB."""
    CUBE = auto()
    """Products, and the copies to and from their memories."""
    SCALAR = auto()
    AICPU = auto()
    OTHER = auto()
    """The vector instructions of other packages."""


@cache
def spelled_bits(element: str) -> int:
    """The width that the name of a scalar type states: 16 for `bf16`, and 8 for `f8E5M2`."""
    digits = re.search(r"\d+", element)
    return int(digits[0]) if digits else 0


class CoreKind(StrEnum):
    """On a chip that splits them, each kind of core has only its own memories and pipes."""

    CUBE = auto()
    VECTOR = auto()

    @staticmethod
    def owning(part: Memory | Pipe) -> "CoreKind | None":
        """The kind of core that has this memory or pipe. None if both reach it."""
        if part is Memory.GM or part in (Pipe.S, Pipe.MTE2, Pipe.MTE3):
            return None
        return CoreKind.VECTOR if part is Memory.UB or part is Pipe.V else CoreKind.CUBE


def ceil_div(amount: int, unit: int) -> int:
    return -(-amount // unit)


def round_up(amount: int, unit: int = BLOCK) -> int:
    return -(-amount // unit) * unit


def workspace_footprint(size: int) -> int:
    """As in CANN, a buffer takes one block more than its size, rounded up to 512 bytes."""
    return round_up(size + BLOCK, 512)
