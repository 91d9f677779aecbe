"""Scalars as the operands of instructions.

A scalar of an integer type is an index expression, which wraps. One of a float type is a single value of that
type, or a number. Once a clause has been evaluated, a float is the integer with the same bits.
"""

from __future__ import annotations

from xdsl.ir import SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ..elements import Element
from ..literals import encode, parse_number, spell_number
from .kernel_op import print_expression
from .linear import Index, Linear, variables
from .syntax import parse_index, parse_optional_value

SCALAR_FLOATS = (Element.F16, Element.BF16, Element.F32)
"""The floats that the scalar unit can hold."""


def scalar_bytes(number: int, element: Element) -> bytes:
    return (number % (1 << 8 * element.size)).to_bytes(element.size, "little")


def scalar_literal(data: bytes) -> int:
    """The constant expression that stands for an element with these bytes."""
    return int.from_bytes(data, "little", signed=len(data) == 8)


def parse_scalar(parser: Parser, element: Element, first: SSAValue | None = None) -> Index:
    """`first` is the value that the scalar starts with, if that has been parsed already."""
    pending = [first] if first else []

    def value() -> SSAValue | None:
        return pending.pop() if pending else parse_optional_value(parser)

    if element.is_float:
        found = value()
        return Linear.of(found) if found else scalar_literal(encode(parse_number(parser), element))
    return parse_index(parser, value, may_negate=first is None)


def print_scalar(printer: Printer, scalar: Index, element: Element) -> None:
    if element.is_float and isinstance(scalar, int):
        printer.print_string(spell_number(scalar_bytes(scalar, element), element))
    else:
        print_expression(printer, scalar)


def verify_float(scalar: Index, element: Element) -> None:
    for value in variables(scalar):
        if scalar != Linear.of(value) or value.type != element.ir_type:
            raise VerifyException(
                f"the scalar must be a number or one value of {element}, not of {value.type}"
            )
