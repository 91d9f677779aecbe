"""Declares the buffers and clauses of an instruction, as `operand_def` declares the operands of other ops.

    class CopyOp(Instruction):
        source = place_def(0)
        destination = place_def(-1)
        length = clause_def()

`copy.length` is then an index expression, and `copy.source.offset` another. Both kinds can be assigned to.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, cast

from xdsl.ir import SSAValue

from .linear import Index

if TYPE_CHECKING:
    from .instruction import Instruction

Place: TypeAlias = tuple[SSAValue, Index]
"""What an instruction accepts as a place: a `BufferPlace`, or a plain pair."""


class BufferPlace(NamedTuple):
    """A buffer and an offset into it, in bytes."""

    buffer: SSAValue
    offset: Index


class Clause(property):
    """A keyword with one expression or, if `length` is not 1, a list of them."""

    def __init__(
        self,
        keyword: str = "",
        length: int | None = 1,
        default: int | None = None,
        optional: bool = False,
        is_data: bool = False,
        is_scalar: bool = False,
        is_bits: bool = False,
    ) -> None:
        super().__init__(self._get, self._set)
        self.keyword, self.length = keyword, length
        self.default = default
        """What each entry is when the clause is left out."""
        self.optional = optional
        """Whether the clause may be left out and have no entries at all."""
        self.is_data = is_data
        """Whether it is a value to compute with, which affects neither the bytes touched nor the cost."""
        self.is_scalar = is_scalar
        """Whether it is one element of the instruction's type, which may be a float."""
        self.is_bits = is_bits
        """Whether each entry is 64 separate bits, and so is printed in hexadecimal."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.keyword = self.keyword or name

    def _get(self, op: Instruction) -> Index | tuple[Index, ...] | None:
        entries = op.clause(self.keyword)
        return entries if self.length != 1 else entries[0] if entries else None

    def _set(self, op: Instruction, given: Index | Sequence[Index] | None) -> None:
        op.update(op.places, {**op.clauses, self.keyword: () if given is None else given})


def clause_def(*, default: int | None = None, is_data: bool = False) -> Index:
    """A clause of one expression, such as `length 64`. Its keyword is the name that it is assigned to."""
    return cast(Index, Clause(default=default, is_data=is_data))


def opt_clause_def(*, is_data: bool = False) -> Index | None:
    """A clause of one expression, which is None if it is left out."""
    return cast(Index | None, Clause(optional=True, is_data=is_data))


def scalar_clause_def() -> Index:
    """A clause such as `value %x`, which holds one element of the instruction's type."""
    return cast(Index, Clause(is_data=True, is_scalar=True))


def opt_scalar_clause_def() -> Index | None:
    return cast(Index | None, Clause(optional=True, is_data=True, is_scalar=True))


def opt_bits_clause_def(length: int) -> tuple[Index, ...]:
    """A clause such as `bits [0xFF, 0x0]`, which is empty if it is left out."""
    return cast(tuple[Index, ...], Clause(length=length, optional=True, is_bits=True))


def list_clause_def(
    length: int | None = None, *, default: int | None = None, optional: bool = False, keyword: str = ""
) -> tuple[Index, ...]:
    """A clause such as `gaps [0, 64]`, with `length` expressions or else any number."""
    return cast(tuple[Index, ...], Clause(keyword, length, default, optional))


def place_def(position: int) -> BufferPlace:
    """Names one of an instruction's places. The destination is at -1."""

    def read(op: Instruction) -> BufferPlace:
        return op.places[position]

    def write(op: Instruction, place: Place) -> None:
        places = list[Place](op.places)
        places[position] = place
        op.update(places, op.clauses)

    return cast(BufferPlace, property(read, write))
