"""Literal values in the IR, printed so that every bit reads back.

xDSL's own `dense` attribute does not round-trip infinities, NaNs or signed zeros.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from .casts import default_rounding, integer_range, round_float
from .elements import Array, Element
from .tensor import MAX_RANK

_MAX_LISTED = 64
_BARE_EXPONENT = re.compile(r"\d+[eE](?P<sign>[-+]?)\d+(?![\w.$])")


@irdl_attr_definition
class BitsAttr(Data[bytes]):
    """Raw little-endian bytes: `#ascend.bits<"0x0000803F">`."""

    name = "ascend.bits"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> bytes:
        with parser.in_angle_brackets():
            return parse_hex(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{spell_hex(self.data)}>")


@dataclass(frozen=True)
class BitPattern:
    """A number written in hexadecimal. For a float it gives the bits, as in MLIR."""

    bits: int


Number: TypeAlias = int | float | complex | BitPattern
Nested: TypeAlias = "Number | list[Nested]"


def parse_hex(parser: AttrParser) -> bytes:
    start = parser.pos
    text = parser.parse_str_literal()
    try:
        if text.startswith("0x"):
            return bytes.fromhex(text[2:])
    except ValueError:
        pass
    parser.raise_error('expected "0x" and two hexadecimal digits for each byte', start)


def spell_hex(data: bytes | memoryview) -> str:
    return f'"0x{data.hex().upper()}"'


def parse_number(parser: AttrParser) -> Number:
    """A number, `true`, `false`, `inf`, `nan`, a bit pattern, or a complex `(real, imaginary)`."""
    if parser.parse_optional_punctuation("("):
        real = _parse_real(parser)
        parser.parse_punctuation(",")
        imaginary = _parse_real(parser)
        parser.parse_punctuation(")")
        return complex(_as_float(real), _as_float(imaginary))
    if parser.lexer.input.content.startswith("0x", parser.pos):
        return BitPattern(parser.parse_integer())
    return _parse_real(parser)


def parse_nested(parser: AttrParser, depth: int = 0) -> Nested:
    if depth > MAX_RANK:
        parser.raise_error(f"a literal is nested more than {MAX_RANK} deep")
    entries = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: parse_nested(parser, depth + 1)
    )
    return parse_number(parser) if entries is None else entries


def flatten(literal: Nested, shape: Sequence[object]) -> list[Number]:
    """The numbers of nested lists, which must have this shape."""
    if not isinstance(literal, list):
        if shape:
            raise VerifyException(f"the literal has a number where the type has a list of {shape[0]}")
        return [literal]
    if not shape or len(literal) != shape[0]:
        expected = f"a list of {shape[0]}" if shape else "a number"
        raise VerifyException(f"the literal has a list of {len(literal)} where the type has {expected}")
    return [number for entry in literal for number in flatten(entry, shape[1:])]


def encode(number: Number, element: Element) -> bytes:
    """The bytes of the `element` nearest to `number`."""
    if isinstance(number, BitPattern):
        if number.bits >> element.value_bits:
            raise VerifyException(f"0x{number.bits:X} has more bits than {element}")
        return number.bits.to_bytes(element.size, "little")
    with np.errstate(all="ignore"):
        if element is Element.C64:
            return np.complex64(number if isinstance(number, complex) else _as_float(number)).tobytes()
        if isinstance(number, complex):
            raise VerifyException(f"{number} is not a value of {element}")
        if element.is_float:
            wide = np.array([_as_float(number)])
            rounded = (
                wide if element is Element.F64 else round_float(wide, element, default_rounding(element))
            )
            return rounded.tobytes()
    low, high = integer_range(element)
    if not low <= number <= high or number != int(number):
        raise VerifyException(
            f"{number} is not a value of {element}, which holds integers from {low} to {high}"
        )
    return int(number).to_bytes(element.size, "little", signed=low < 0)


def spell_number(data: bytes, element: Element) -> str:
    """The shortest text that `parse_number` and `encode` turn back into these bytes."""
    return _spell_decimal(data, element) or f"0x{int.from_bytes(data, 'little'):0{2 * len(data)}X}"


def spell_values(values: Array) -> str:
    """An array as one number or nested lists, or as its bytes if it is long or decimals would lose bits."""
    if 0 < values.size <= _MAX_LISTED:
        element, data = Element.of(values), values.tobytes()
        size = element.size
        words = [_spell_decimal(data[at : at + size], element) for at in range(0, len(data), size)]
        if all(words):
            return str(np.array(words).reshape(values.shape).tolist()).replace("'", "")
    return spell_hex(values.tobytes())


def _parse_real(parser: AttrParser) -> int | float:
    sign = -1 if parser.parse_optional_punctuation("-") else 1
    word = parser.parse_optional_keyword_in(("inf", "nan"))
    magnitude = float(word) if word else _parse_magnitude(parser)
    return -0.0 if sign < 0 and not magnitude else sign * magnitude  # an int has no negative zero


def _parse_magnitude(parser: AttrParser) -> int | float:
    found = _BARE_EXPONENT.match(parser.lexer.input.content, parser.pos)
    number = parser.parse_number(allow_boolean=True)
    if found is None:
        return number
    # MLIR's lexer wants a point in a float, so it splits `1e-6` into 1, e, - and 6.
    parser.parse_identifier()
    if found["sign"]:
        parser.parse_characters(found["sign"])
        parser.parse_integer()
    return float(found[0])


def _as_float(number: int | float) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _spell_decimal(data: bytes, element: Element) -> str | None:
    if element is Element.I1:
        return "true" if data[0] else "false"
    if element.is_integer:
        return str(np.frombuffer(data, element.dtype)[0])
    if element is Element.C64:
        return None
    with np.errstate(all="ignore"):
        value = float(np.frombuffer(data, element.dtype).astype(np.float64)[0])
    if not math.isfinite(value):
        return None
    # An exact short value reads better than a shorter one that only rounds to it.
    candidates = [value] if float(f"{value:.6g}") == value else []
    candidates += (float(f"{value:.{digits}e}") for digits in range(17))
    text = next((repr(number) for number in candidates if encode(number, element) == data), None)
    return text if text is None or "." in text else text.replace("e", ".0e")
