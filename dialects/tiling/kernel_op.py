"""The base of the ops within a kernel, which take buffers and index expressions."""

from __future__ import annotations

from abc import ABC
from collections.abc import Collection, Mapping, Sequence
from itertools import zip_longest
from typing import Self

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import IRDLOperation, prop_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasAncestor
from xdsl.utils.exceptions import VerifyException

from .attributes import FieldsAttr
from .host import AiCpuOp, LaunchOp
from .linear import Index, Linear, spell_index, substitute, variables
from .syntax import parse_index, parse_optional_value


class KernelOp(IRDLOperation, ABC):
    """An op whose operands are its buffers, followed by the values that its index expressions use.

    The property `fields` stores those expressions, with the positions of operands for variables.
    """

    arguments = var_operand_def()
    fields = prop_def(FieldsAttr)

    traits = traits_def(HasAncestor(LaunchOp, AiCpuOp))

    @classmethod
    def assemble(
        cls,
        buffers: Sequence[SSAValue],
        fields: Sequence[Sequence[Index]],
        properties: Mapping[str, Attribute | None],
        result_types: Sequence[Attribute] = (),
    ) -> Self:
        operands, stored = pack_fields(buffers, fields)
        present = {name: value for name, value in properties.items() if value is not None}
        return cls.create(
            operands=operands, properties={"fields": stored, **present}, result_types=result_types
        )

    def field(self, number: int) -> tuple[Index, ...]:
        """The expressions of one field, over the operands. Subclasses give each field a name."""
        fields = self.fields.data
        if number >= len(fields):
            return ()
        return tuple([substitute(index, self._operand) for index in fields[number]])

    def _operand(self, position: int) -> Index:
        return Linear.of(self.operands[position])

    def verify_fields(
        self, buffers: int, lengths: Sequence[int | None], floats: Collection[int] = ()
    ) -> None:
        """Checks the operands, and that each field has as many expressions as `lengths` says.

        Empty fields at the end may be left out. The fields numbered in `floats` hold no indices.
        """
        found, types = self.fields.data, self.operand_types
        sizes = zip_longest(lengths, map(len, found), fillvalue=0)
        fits = 0 < len(found) <= len(lengths) and all(wanted in (None, size) for wanted, size in sizes)
        used = [{at for index in field for at in variables(index)} for field in found]
        if not fits or len(types) < buffers or set[int]().union(*used) != set(range(buffers, len(types))):
            raise VerifyException(f"the fields of {self.name} do not match its operands and clauses")
        for kind in (types[at] for number, each in enumerate(used) if number not in floats for at in each):
            if not isinstance(kind, IndexType):
                raise VerifyException(f"an index expression takes values of type index, not {kind}")


def pack_fields(
    buffers: Sequence[SSAValue], fields: Sequence[Sequence[Index]]
) -> tuple[list[SSAValue], FieldsAttr]:
    """The operands and the `fields` of an op with these buffers and expressions."""
    positions: dict[SSAValue, int] = {}

    def position(value: SSAValue) -> Linear[int]:
        return Linear.of(positions.setdefault(value, len(buffers) + len(positions)))

    stored = FieldsAttr(tuple(tuple(substitute(index, position) for index in field) for field in fields))
    return [*buffers, *positions], stored


def parse_expression(parser: Parser) -> Index:
    return parse_index(parser, lambda: parse_optional_value(parser))


def print_expression(printer: Printer, index: Index) -> None:
    pieces = spell_index(index, lambda _: "%").split("%")
    for text, value in zip(pieces, variables(index), strict=False):
        printer.print_string(text)
        printer.print_ssa_value(value)
    printer.print_string(pieces[-1])
