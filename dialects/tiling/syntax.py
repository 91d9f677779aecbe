"""Parses the words, numbers, values and index expressions that the ops of the `tiling` dialect are spelled with."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from enum import Enum
from typing import TypeVar

from xdsl.ir import Operation, Region, SSAValue
from xdsl.parser import AttrParser, Parser
from xdsl.utils.exceptions import ParseError

from ...hardware.errors import suggest
from ..elements import Element
from ..sizes import MAX_SIZE
from .linear import Linear

_Variable = TypeVar("_Variable", bound=Hashable)

_Word = TypeVar("_Word", bound=Enum)

_SCF_BOUND = re.compile(r"\bscf\.for\b.*(=|\bto|\bstep)\s*-?\d")
_HEXADECIMAL = re.compile("0x[0-9a-fA-F]")


class Shorthand(Operation, ABC):
    """An op that stands for several others. A parser returns one op, so the enclosing launch expands it."""

    @abstractmethod
    def expand(self) -> None:
        """Replaces it with those ops."""


def parse_kernel(parser: Parser, arguments: Sequence[Parser.Argument]) -> Region:
    """The body of a launch, with its shorthands expanded."""
    try:
        body = parser.parse_region(arguments)
    except ParseError as problem:
        text, at = parser.lexer.input.content, problem.span.start
        if _SCF_BOUND.search(text, text.rfind("\n", 0, at) + 1, at + 2):
            parser.raise_error("scf.for takes only values as its bounds; tiling.for takes numbers too", at)
        raise
    for op in [op for op in body.walk() if isinstance(op, Shorthand)]:
        op.expand()
    return body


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


def parse_optional_element(parser: AttrParser) -> Element | None:
    """An element type, unless a value comes next."""
    return None if parser.lexer.input.content.startswith("%", parser.pos) else parse_element(parser)


def parse_amount(parser: AttrParser, is_negated: bool = False) -> int:
    """A signed number of 64 bits. In hexadecimal it gives the bits, as in MLIR."""
    start = parser.pos
    number = parser.parse_integer(allow_boolean=False)
    if _HEXADECIMAL.match(parser.lexer.input.content, start) and number >> 63 == 1:
        return number - (1 << 64)
    if abs(number) > MAX_SIZE + is_negated:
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


def parse_index(
    parser: AttrParser, variable: Callable[[], _Variable | None], may_negate: bool = True
) -> int | Linear[_Variable]:
    """A sum of terms, each a product of numbers and at most one variable."""
    result: int | Linear[_Variable] = 0
    sign: str | None = "-" if may_negate and parser.parse_optional_punctuation("-") else "+"
    while sign:
        term: int | Linear[_Variable] = -1 if sign == "-" else 1
        while True:
            start = parser.pos
            if (found := variable()) is None:
                term = term * parse_amount(parser, is_negated=term == -1)
            elif isinstance(term, int):
                term = Linear.of(found) * term
            else:
                parser.raise_error("two values multiply with arith.muli, not within an instruction", start)
            if not parser.parse_optional_punctuation("*"):
                break
        result = result + term
        sign = parser.parse_optional_punctuation("+") or parser.parse_optional_punctuation("-")
    return result
