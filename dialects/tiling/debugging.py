"""The ops that let a kernel report: prints and assertions. They take no modelled time, and order nothing."""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType, StringAttr, UnitAttr, i1, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasAncestor
from xdsl.utils.exceptions import VerifyException

from ..elements import Element
from ..strings import parse_string
from .attributes import memory_of
from .buffers import verify_origin
from .host import LaunchOp
from .kernel_op import KernelOp, parse_expression, print_expression
from .linear import Index, Linear, variables
from .operands import SCALAR_FLOATS
from .syntax import parse_element, parse_value

PLACEHOLDER = "{}"


class MessageOp(KernelOp, ABC):
    """An op with a message. Each `{}` in that stands for an index expression, or for one value of another type."""

    CONDITIONS: ClassVar[int] = 0

    message = prop_def(StringAttr)

    traits = traits_def(HasAncestor(LaunchOp))

    @property
    def values(self) -> tuple[Index, ...]:
        return self.field(0)

    def verify_(self) -> None:
        used = {at for field in self.fields.data for index in field for at in variables(index)}
        conditions = tuple(self.operand_types[: self.CONDITIONS])
        if len(self.fields.data) != 1 or used != set(range(self.CONDITIONS, len(self.operands))):
            raise VerifyException(f"the fields of {self.name} do not match its operands")
        if conditions != (i1,) * self.CONDITIONS:
            raise VerifyException(f"{self.name} takes a condition of type i1")
        if (count := self.message.data.count(PLACEHOLDER)) != len(self.values):
            raise VerifyException(f"the message has {count} of {PLACEHOLDER}, for {len(self.values)} values")
        for index, value in ((each, value) for each in self.values for value in variables(each)):
            is_scalar = value.type in (i1, i64, *(element.ir_type for element in SCALAR_FLOATS))
            if value.type != IndexType() and not (is_scalar and index == Linear.of(value)):
                raise VerifyException(
                    f"a message takes index expressions and single scalars, not this {value.type}"
                )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        conditions = [parse_value(parser) for _ in range(cls.CONDITIONS)]
        if conditions:
            parser.parse_punctuation(",")
        properties: dict[str, Attribute] = {"message": StringAttr(parse_string(parser))}
        values: list[Index] = []
        while parser.parse_optional_punctuation(","):
            values.append(parse_expression(parser))
        attributes = parser.parse_optional_attr_dict()
        known = cls.get_irdl_definition().properties.keys() - {"fields", "message"}
        properties |= {name: attributes.pop(name) for name in known & attributes.keys()}
        op = cls.assemble(conditions, [values], properties)
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        for condition in self.operands[: self.CONDITIONS]:
            printer.print_ssa_value(condition)
            printer.print_string(", ")
        printer.print_attribute(self.message)
        for index in self.values:
            printer.print_string(", ")
            print_expression(printer, index)
        printer.print_op_attributes(
            self.properties | self.attributes, reserved_attr_names=("fields", "message")
        )


@irdl_op_definition
class PrintOp(MessageOp):
    """Prints a line, after the name of the core. An undefined value shows as `?`.

    ```mlir
    tiling.print "row {} has the sum {}", %i + 1, %sum
    ```
    """

    name = "tiling.print"

    @classmethod
    def of(cls, message: str, values: Sequence[Index] = ()) -> Self:
        return cls.assemble([], [values], {"message": StringAttr(message)})


@irdl_op_definition
class AssertOp(MessageOp):
    """Stops the run with a fault of the kind `assertion` unless its condition holds.

    ```mlir
    tiling.assert %fits, "index {} at position {} is out of range", %index, %i {blames_input}
    ```

    With `blames_input` it is an `InputError` instead, which has the message alone.
    """

    name = "tiling.assert"

    CONDITIONS: ClassVar = 1

    blames_input = opt_prop_def(UnitAttr)

    @classmethod
    def of(
        cls, condition: SSAValue, message: str, values: Sequence[Index] = (), blames_input: bool = False
    ) -> Self:
        properties = {"message": StringAttr(message), "blames_input": UnitAttr() if blames_input else None}
        return cls.assemble([condition], [values], properties)

    @property
    def condition(self) -> SSAValue:
        return self.operands[0]


@irdl_op_definition
class PrintBufferOp(KernelOp):
    """Prints consecutive elements of any buffer, as the instructions before it leave them.

    ```mlir
    tiling.print_buffer f32 %a[64] count 8
    ```

    An undefined element shows as `?`.
    """

    name = "tiling.print_buffer"

    element_type = prop_def()

    traits = traits_def(HasAncestor(LaunchOp))

    @classmethod
    def of(cls, element: Element, buffer: SSAValue, offset: Index, count: Index) -> Self:
        return cls.assemble([buffer], [[offset], [count]], {"element_type": element.ir_type})

    @property
    def element(self) -> Element:
        element = Element.from_type(self.element_type)
        assert element is not None
        return element

    @property
    def buffer(self) -> SSAValue:
        return self.operands[0]

    @property
    def offset(self) -> Index:
        return self.field(0)[0]

    @property
    def count(self) -> Index:
        return self.field(1)[0]

    def verify_(self) -> None:
        self.verify_fields(1, [1, 1])
        if Element.from_type(self.element_type) is None:
            raise VerifyException(f"{self.element_type} is not an element type")
        memory_of(self.buffer)
        verify_origin(self.buffer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        element, buffer, offset = parse_element(parser), parse_value(parser), 0
        if parser.parse_optional_punctuation("["):
            offset = parse_expression(parser)
            parser.parse_punctuation("]")
        parser.parse_keyword("count")
        op = cls.of(element, buffer, offset, parse_expression(parser))
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.element} ")
        printer.print_ssa_value(self.buffer)
        if self.offset != 0:
            with printer.in_square_brackets():
                print_expression(printer, self.offset)
        printer.print_string(" count ")
        print_expression(printer, self.count)
        printer.print_op_attributes(self.attributes)
