"""The types and attributes of the `tiling` dialect."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TypeAlias, TypeVar

from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Data, ParametrizedAttribute, SpacedOpaqueSyntaxAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ...hardware.errors import suggest
from ...hardware.units import Memory, Pipe
from ..arithmetic import Function
from ..elements import Element
from ..size_syntax import MAX_SIZE
from ..tensor import TensorType
from .linear import Linear, spell_index

_Variable = TypeVar("_Variable", bound=Hashable)
_Word = TypeVar("_Word", Memory, Pipe, Function)

Field: TypeAlias = tuple[int | Linear[int], ...]
"""The expressions of one clause. A variable is the position of an operand."""


@irdl_attr_definition
class BufferType(Data[Memory], TypeAttribute):
    """Bytes in one memory: `!tiling.buffer<ub>`. An `!ascend.tensor` serves as a buffer in `gm` too."""

    name = "tiling.buffer"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Memory:
        with parser.in_angle_brackets():
            return parse_word(parser, Memory)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


@irdl_attr_definition
class ListType(ParametrizedAttribute, TypeAttribute):
    """A list of `gm` buffers, which a kernel can pick from by number."""

    name = "tiling.list"


@irdl_attr_definition
class PipeAttr(EnumAttribute[Pipe], SpacedOpaqueSyntaxAttribute):
    """A pipe of a core, such as `#tiling<pipe mte2>`."""

    name = "tiling.pipe"


@irdl_attr_definition
class FunctionAttr(EnumAttribute[Function], SpacedOpaqueSyntaxAttribute):
    """What a vector instruction computes, such as `#tiling<function add>`."""

    name = "tiling.function"


@irdl_attr_definition
class FieldsAttr(Data[tuple[Field, ...]]):
    """Lists of index expressions over an op's operands: `#tiling.fields<[arg2 * 64, 0], [256]>`."""

    name = "tiling.fields"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Field, ...]:
        def position() -> int | None:
            word = parser.parse_optional_identifier()
            if word is not None and not (word.startswith("arg") and word[3:].isdecimal()):
                parser.raise_error("expected an operand's position, such as arg2")
            return None if word is None else int(word[3:])

        def field() -> Field:
            return tuple(parser.parse_list(parser.Delimiter.SQUARE, lambda: parse_index(parser, position)))

        return tuple(parser.parse_list(parser.Delimiter.ANGLE, field))

    def print_parameter(self, printer: Printer) -> None:
        lists = (", ".join(spell_index(index, "arg{}".format) for index in field) for field in self.data)
        printer.print_string(f"<{', '.join(f'[{entries}]' for entries in lists)}>")


def memory_of(buffer: SSAValue) -> Memory:
    if isinstance(buffer.type, BufferType):
        return buffer.type.data
    if isinstance(buffer.type, TensorType) and buffer.type.memory is Memory.GM:
        return Memory.GM
    raise VerifyException(f"expected a buffer or a gm tensor, not {buffer.type}")


def parse_word(parser: AttrParser, words: type[_Word]) -> _Word:
    """A member of an enum, in either letter case."""
    start, known = parser.pos, [str(word) for word in words]
    word = (parser.parse_optional_identifier() or "").lower()
    if word not in known:
        parser.raise_error(f"expected one of {', '.join(known)}{suggest(word, known)}", start)
    return words(word)


def parse_element(parser: AttrParser) -> Element:
    start = parser.pos
    element = Element.from_type(parser.parse_type())
    if element is None:
        parser.raise_error(f"expected an element type: one of {', '.join(map(str, Element))}", start)
    return element


def parse_amount(parser: AttrParser) -> int:
    start = parser.pos
    number = parser.parse_integer(allow_boolean=False)
    if abs(number) > MAX_SIZE:
        parser.raise_error("this number does not fit in 64 bits", start)
    return number


def parse_optional_value(parser: Parser) -> SSAValue | None:
    """An operand whose type goes unspelled, so it must be defined already."""
    operand = parser.parse_optional_unresolved_operand()
    if operand is None:
        return None
    values = parser.ssa_values.get(operand.operand_name, ())
    if operand.index >= len(values):
        hint = suggest(f"%{operand.operand_name}", (f"%{name}" for name in parser.ssa_values))
        parser.raise_error(f"%{operand.operand_name} is not defined before this use{hint}", operand.span)
    return values[operand.index]


def parse_value(parser: Parser) -> SSAValue:
    return parser.expect(lambda: parse_optional_value(parser), "expected a value")


def parse_index(parser: AttrParser, variable: Callable[[], _Variable | None]) -> int | Linear[_Variable]:
    """A sum of terms, each a product of numbers and at most one variable."""
    result: int | Linear[_Variable] = 0
    sign: str | None = parser.parse_optional_punctuation("-") or "+"
    while sign:
        term: int | Linear[_Variable] = -1 if sign == "-" else 1
        while True:
            start = parser.pos
            if (found := variable()) is None:
                term = term * parse_amount(parser)
            elif isinstance(term, int):
                term = Linear.of(found) * term
            else:
                parser.raise_error("two values multiply with arith.muli, not within an instruction", start)
            if not parser.parse_optional_punctuation("*"):
                break
        result = result + term
        sign = parser.parse_optional_punctuation("+") or parser.parse_optional_punctuation("-")
    return result
