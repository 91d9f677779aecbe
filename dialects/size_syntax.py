"""Parses sizes. They are never evaluated as Python."""

import re

from xdsl.parser import AttrParser
from xdsl.utils.exceptions import VerifyException

from .sizes import Derivation, Size, ceil_divide, derive, floor_divide, require_64_bits, symbol, total

MAX_NESTING = 32
MAX_EXPANDED_TERMS = 1000
RESERVED_WORDS = ("floordiv", "ceildiv")

_PLAIN_NUMBER = re.compile(r"[0-9]+[,\]]")
_FUNCTIONS = (Derivation.MIN, Derivation.MAX, Derivation.BROADCAST)


def parse_sizes(parser: AttrParser) -> tuple[Size, ...]:
    """A list such as `[n, 2*m + 1, min(n floordiv 2, 512)]`."""
    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parse_size(parser)))


def parse_size(parser: AttrParser) -> Size:
    start = parser.pos
    try:
        if _PLAIN_NUMBER.match(parser.lexer.input.content, start):  # as most are, and it saves much time
            return _factor(parser, 0)
        return _sum(parser, 0)
    except VerifyException as error:
        parser.raise_error(str(error), start)


def _sum(parser: AttrParser, depth: int) -> Size:
    terms = [_product(parser, depth)]
    while sign := parser.parse_optional_punctuation("+") or parser.parse_optional_punctuation("-"):
        terms.append(_product(parser, depth) * (1 if sign == "+" else -1))
    return terms[0] if len(terms) == 1 else total(terms)


def _product(parser: AttrParser, depth: int) -> Size:
    size = _factor(parser, depth)
    while word := parser.parse_optional_punctuation("*") or parser.parse_optional_keyword_in(RESERVED_WORDS):
        combine = {"*": _expanded, "floordiv": floor_divide, "ceildiv": ceil_divide}[word]
        size = require_64_bits(combine(size, _factor(parser, depth)))
    return size


def _expanded(a: Size, b: Size) -> Size:
    """The product. Sums multiplied by sums are how a short text could stand for a huge size."""
    counts = [1 if isinstance(size, int) else len(size.terms) for size in (a, b)]
    if min(counts) > 1 and counts[0] * counts[1] > MAX_EXPANDED_TERMS:
        raise VerifyException(
            f"a product of sums has more than {MAX_EXPANDED_TERMS:,} terms when multiplied out"
        )
    return a * b


def _factor(parser: AttrParser, depth: int) -> Size:
    if (number := parser.parse_optional_integer(allow_boolean=False, allow_negative=False)) is not None:
        return require_64_bits(number)
    if depth > MAX_NESTING:
        raise VerifyException(f"a size is nested more than {MAX_NESTING} deep")
    if parser.parse_optional_punctuation("-"):
        return -_factor(parser, depth + 1)
    if parser.parse_optional_punctuation("("):
        size = _sum(parser, depth + 1)
        parser.parse_punctuation(")")
        return size
    name = parser.expect(
        parser.parse_optional_identifier, "expected a size: a number, a name or a sum of them"
    )
    if name in RESERVED_WORDS:
        raise VerifyException(f"'{name}' is reserved and cannot name a size")
    if name in _FUNCTIONS and parser.parse_optional_punctuation("("):
        operands = parser.parse_comma_separated_list(parser.Delimiter.NONE, lambda: _sum(parser, depth + 1))
        parser.parse_punctuation(")")
        return derive(Derivation(name), operands)
    return symbol(name)
