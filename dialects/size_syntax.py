"""Parses sizes. They are never evaluated as Python."""

from xdsl.parser import AttrParser
from xdsl.utils.exceptions import VerifyException

from .sizes import Size, symbol, total

MAX_NESTING = 32
MAX_EXPANDED_TERMS = 1000
MAX_SIZE = 2**63 - 1
RESERVED_WORDS = ("floordiv", "ceildiv")


def parse_sizes(parser: AttrParser) -> tuple[Size, ...]:
    """A list such as `[n, 2*m + 1]`."""
    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parse_size(parser)))


def parse_size(parser: AttrParser) -> Size:
    start = parser.pos
    try:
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
    while parser.parse_optional_punctuation("*"):
        size = _bounded(_expanded(size, _factor(parser, depth)))
    if word := parser.parse_optional_keyword_in(RESERVED_WORDS):
        raise VerifyException(f"'{word}' is reserved: a size is a polynomial, so give the quotient a name")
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
        return _bounded(number)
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
    return symbol(name)


def _bounded(size: Size) -> Size:
    factors = [size] if isinstance(size, int) else [factor for _, factor in size.terms]
    if any(abs(factor) > MAX_SIZE for factor in factors):
        raise VerifyException("a size does not fit in 64 bits")
    return size
