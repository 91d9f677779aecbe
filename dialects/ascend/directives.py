"""Custom directives for the ops' assembly formats: axes, lists of sizes and names, written bare."""

from abc import ABC, abstractmethod
from typing import cast

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, i64
from xdsl.ir import Attribute
from xdsl.irdl import IRDLOperation
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..size_syntax import parse_size, parse_sizes
from ..sizes import MAX_SIZE, spell
from ..strings import parse_string
from ..tensor import SizesAttr


class _Bare(CustomDirective, ABC):
    """One property, written without its attribute's name or type."""

    variable: AttributeVariable

    @abstractmethod
    def read(self, parser: Parser) -> Attribute: ...

    @abstractmethod
    def spell(self, attribute: Attribute) -> str: ...

    def parse(self, parser: Parser, state: ParsingState) -> None:
        self.variable.set(state, self.read(parser))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        state.print_whitespace(printer)
        printer.print_string(self.spell(cast(Attribute, self.variable.get(op))))

    def is_anchorable(self) -> bool:
        return self.variable.is_optional

    def is_present(self, op: IRDLOperation) -> bool:
        return self.variable.is_present(op)


@irdl_custom_directive
class Axis(_Bare):
    """`1`. A plain integer attribute would take the colon after it for the start of its type."""

    variable: AttributeVariable

    def read(self, parser: Parser) -> Attribute:
        axis = parser.parse_integer(allow_boolean=False)
        if abs(axis) > MAX_SIZE:
            parser.raise_error("an axis does not fit in 64 bits")
        return IntegerAttr(axis, i64)

    def spell(self, attribute: Attribute) -> str:
        return str(cast(IntegerAttr, attribute).value.data)


@irdl_custom_directive
class OneSize(_Bare):
    """`n + 4`, held as a list of one."""

    variable: AttributeVariable

    def read(self, parser: Parser) -> Attribute:
        return SizesAttr((parse_size(parser),))

    def spell(self, attribute: Attribute) -> str:
        return ", ".join(map(str, cast(SizesAttr, attribute).data))


@irdl_custom_directive
class Sizes(_Bare):
    """`[n, 0]`."""

    variable: AttributeVariable

    def read(self, parser: Parser) -> Attribute:
        return SizesAttr(parse_sizes(parser))

    def spell(self, attribute: Attribute) -> str:
        return spell(cast(SizesAttr, attribute).data)


@irdl_custom_directive
class SizeLists(_Bare):
    """`[[0, 0], [n, 0]]`."""

    variable: AttributeVariable

    def read(self, parser: Parser) -> Attribute:
        lists = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parse_sizes(parser))
        return ArrayAttr(map(SizesAttr, lists))

    def spell(self, attribute: Attribute) -> str:
        return f"[{', '.join(spell(entry.data) for entry in cast(ArrayAttr[SizesAttr], attribute))}]"


@irdl_custom_directive
class Text(_Bare):
    """`"größe"`. A plain string attribute would read its own escapes back as bytes."""

    variable: AttributeVariable

    def read(self, parser: Parser) -> Attribute:
        return StringAttr(parse_string(parser))

    def spell(self, attribute: Attribute) -> str:
        return str(attribute)
