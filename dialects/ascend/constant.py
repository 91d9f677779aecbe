"""The op that holds a literal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from xdsl.irdl import irdl_op_definition, prop_def, result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import Memory
from ..blobs import BlobAttr, bytes_attribute, bytes_of, parse_optional_stored, print_if_stored, repeats_first
from ..elements import Array, Element
from ..interfaces import CseInterface
from ..literals import BitsAttr, Nested, encode, flatten, parse_hex, parse_nested, spell_values
from ..sizes import Size
from ..tensor import TensorType
from .base import AscendOp, require_memory


@irdl_op_definition
class ConstantOp(AscendOp, CseInterface):
    """A literal in `gm`: one value, nested lists, or its bytes. Printing and parsing keep every bit.

    ```mlir
    %half = ascend.constant dense<0.5> : !ascend.tensor<[n, 4], f32>
    %rows = ascend.constant dense<[[1, 2], [3, 4]]> : !ascend.tensor<[2, 2], i32>
    %nan = ascend.constant dense<"0x0000C07F"> : !ascend.tensor<[], f32>
    %weight = ascend.constant stored<"model.safetensors", "name"> : !ascend.tensor<[576, 576], bf16>
    ```

    In the hexadecimal form a 4-bit value takes a byte of its own. A relative path after `stored` starts at the
    folder of the text.
    """

    name = "ascend.constant"

    value = prop_def(BitsAttr | BlobAttr)
    """The bytes of every element, or of one if all are the same."""
    result = result_def(TensorType)

    def __init__(self, values: Array, shape: Iterable[Size] | None = None) -> None:
        """A constant with these values, or with a single value repeated to `shape`. A large array is not copied."""
        element = Element.of(values)
        super().__init__(
            properties={"value": _shortest(np.ascontiguousarray(values).reshape(-1).view(np.uint8), element)},
            result_types=[TensorType(values.shape if shape is None else shape, element)],
        )

    @property
    def is_splat(self) -> bool:
        return len(bytes_of(self.value)) == self.result.type.element.size

    @property
    def values(self) -> Array:
        """The elements, or a rank-0 array if all are the same."""
        flat = bytes_of(self.value).view(self.result.type.element.dtype)
        return flat.reshape(() if self.is_splat else self.result.type.static_shape)

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [np.broadcast_to(self.values, self.result.type.static_shape)]

    def cse_key(self) -> BitsAttr | BlobAttr:
        """The same for two constants of one type with equal bits, however each is spelled."""
        return _shortest(bytes_of(self.value), self.result.type.element)

    def verify_types(self) -> None:
        result, data = self.result.type, bytes_of(self.value)
        require_memory(self, "result", result, Memory.GM)
        if not self.is_splat and not all(isinstance(extent, int) for extent in result.shape):
            raise VerifyException("a constant with symbolic extents takes a single value")
        stored = self.value.data.stored if isinstance(self.value, BlobAttr) else None
        if stored and (problem := stored.mismatch(result.element, result.shape)):
            raise VerifyException(f"{problem}, which is not {result}")
        if not self.is_splat and len(data) != result.count * result.element.size:
            raise VerifyException(
                f"the literal has {len(data)} bytes, but one element takes {result.element.size} "
                f"and all take {result.count * result.element.size}"
            )
        if (bits := result.element.value_bits) < 8 and (largest := int(data.max(initial=0))) >> bits:
            raise VerifyException(f"byte 0x{largest:02X} is not a value of {result.element}")

    @classmethod
    def parse(cls, parser: Parser) -> ConstantOp:
        start = parser.pos
        literal = parse_optional_stored(parser) or _parse_dense(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        result = parser.parse_type()
        if not isinstance(result, TensorType):
            parser.raise_error(f"expected an !ascend.tensor, not {result}", start)
        if not isinstance(literal, bytes | BlobAttr):
            try:
                numbers = flatten(literal, result.shape) if isinstance(literal, list) else [literal]
                literal = b"".join(encode(number, result.element) for number in numbers)
            except VerifyException as error:
                parser.raise_error(str(error), start)
        if isinstance(literal, bytes):
            data = np.frombuffer(literal, np.uint8)
            is_whole = len(data) == result.count * result.element.size
            literal = _shortest(data, result.element) if is_whole else bytes_attribute(data)
        return cls.create(properties={"value": literal}, attributes=attributes, result_types=[result])

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        if not print_if_stored(printer, self.value):
            printer.print_string(f"dense<{spell_values(self.values)}>")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)


def _parse_dense(parser: Parser) -> bytes | Nested:
    parser.parse_keyword("dense")
    with parser.in_angle_brackets():
        is_hex = parser.lexer.input.content.startswith('"', parser.pos)
        return parse_hex(parser) if is_hex else parse_nested(parser)


def _shortest(data: Array, element: Element) -> BitsAttr | BlobAttr:
    return bytes_attribute(data[: element.size] if repeats_first(data, element.size) else data)
