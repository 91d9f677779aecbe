"""Reads strings that are not ASCII.

xDSL 0.75 prints such a string with escapes, as in `"gr\\C3\\B6\\C3\\9Fe"`, and then parses that as bytes.
"""

from xdsl.dialects.builtin import BytesAttr, StringAttr
from xdsl.ir import Attribute
from xdsl.parser import AttrParser


def string_value(attribute: Attribute | None) -> str | None:
    """The text of an attribute that is a string, or that was one when it was printed."""
    if isinstance(attribute, BytesAttr):
        return _decoded(attribute.data)
    return attribute.data if isinstance(attribute, StringAttr) else None


def parse_string(parser: AttrParser) -> str:
    data = parser.parse_optional_bytes_literal()
    return parser.parse_str_literal() if data is None else _decoded(data)


def _decoded(data: bytes) -> str:
    return data.decode(errors="backslashreplace")
