"""The ops that a group's body needs besides those of the `ascend` dialect."""

from __future__ import annotations

from abc import ABC
from collections.abc import Mapping, Sequence
from math import prod
from typing import ClassVar, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided
from xdsl.dialects.builtin import I64, ArrayAttr, IntegerAttr, UnitAttr, i64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import BLOCK
from ..arithmetic import Function, compute
from ..ascend import ASCEND, ArithmeticOp, BitcastOp
from ..ascend.base import require_one_element, require_one_memory
from ..casts import cast
from ..elements import Array, Element
from ..interfaces import (
    SUBGRAPH,
    ElementwiseInterface,
    PureUnlessDontTouch,
    TensorOpInterface,
    V,
    VectorBuilder,
)
from ..literals import BitsAttr, encode, parse_number, spell_number
from ..packing import from_device_bytes, to_device_bytes
from ..sizes import spell
from ..tensor import TensorType, tensor_type
from ..tiling import FunctionAttr
from ..tiling.syntax import parse_amount, parse_element, parse_word
from .attributes import Access, AccessAttr, JoinMethod, JoinMethodAttr, parse_numbers
from .memory import parse_result_type, parse_values, print_result_type, print_values, static_type

MAX_MERGED_ROW = 1 << 20
"""Elements. A tile holds a merged row whole, so a longer one fits no chip."""
UNPACKED = Element.BF16
"""The type in which 4-bit values are moved, as no copy moves half a byte. It holds each of them exactly."""


class ValueOp(IRDLOperation, TensorOpInterface, ABC):
    """An op of a body with one result. By default it is written as its operands and then the result's type."""

    result = result_def(TensorType)

    traits = traits_def(PureUnlessDontTouch())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.parse_from_operands(parser, {})

    @classmethod
    def parse_from_operands(cls, parser: Parser, properties: Mapping[str, Attribute]) -> Self:
        """For an op whose properties stand before its operands, and have been read."""
        operands, attributes = parse_values(parser), parser.parse_optional_attr_dict()
        types = [parse_result_type(parser)]
        return cls.create(operands=operands, properties=properties, attributes=attributes, result_types=types)

    def print(self, printer: Printer) -> None:
        print_values(printer, self.operands)
        print_result_type(printer, self)


@irdl_op_definition
class FillOp(ValueOp):
    """One number in every element. It becomes a scalar operand where the instruction that reads it takes one.

    ```mlir
    %half = fusion.fill 0.5 : !ascend.tensor<[4096, 5], f32, ub>
    ```
    """

    name = "fusion.fill"

    value = prop_def(BitsAttr)

    @classmethod
    def of(cls, bits: bytes, tensor: TensorType) -> FillOp:
        return cls.create(properties={"value": BitsAttr(bits)}, result_types=[tensor])

    @property
    def bits(self) -> bytes:
        return self.value.data

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        tensor = self.result.type
        return [np.broadcast_to(np.frombuffer(self.bits, tensor.element.dtype)[0], tensor.static_shape)]

    def verify_(self) -> None:
        element = static_type(self.result).element
        if len(self.bits) != element.size or int.from_bytes(self.bits, "little") >> element.value_bits:
            raise VerifyException(f"0x{self.bits.hex().upper()} is not one value of {element}")

    @classmethod
    def parse(cls, parser: Parser) -> FillOp:
        start, number = parser.pos, parse_number(parser)
        attributes, tensor = parser.parse_optional_attr_dict(), parse_result_type(parser)
        try:
            op = cls.of(encode(number, tensor.element), tensor)
        except VerifyException as error:
            parser.raise_error(str(error), start)
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {spell_number(self.bits, self.result.type.element)}")
        print_result_type(printer, self)


@irdl_op_definition
class MergeOp(ValueOp):
    """Joins parts within a tile. It is what remains of a concat, or of a view that wraps round.

    ```mlir
    %c = fusion.merge %a, %b from axis 1 at [0, 3] by transpose : !ascend.tensor<[4096, 5], f32, ub>
    ```

    The parts share the result's axes before `axis`. The result's other axes are taken as one dense row, which
    the parts fill exactly: `at` is where each starts, and `strides`, if the row's own innermost strides will not
    do, lists those of each part's other axes.

    `by` is how they are joined: `copy` for parts of whole blocks, or `transpose`, `gather`, `scatter` or
    `scalar`. Left out, it is chosen with the schedule. With `adjacent`, the parts may be made back to back in one
    buffer, so that a gather needs no copies first.
    """

    name = "fusion.merge"

    parts = var_operand_def(TensorType)
    first_axis = prop_def(IntegerAttr[I64], prop_name="axis")
    part_places = prop_def(ArrayAttr[AccessAttr], prop_name="places")
    by = opt_prop_def(JoinMethodAttr)
    adjacent = opt_prop_def(UnitAttr)

    @classmethod
    def of(
        cls,
        parts: Sequence[SSAValue],
        axis: int,
        places: Sequence[Access],
        tensor: TensorType,
        adjacent: bool,
    ) -> MergeOp:
        properties: dict[str, Attribute] = {
            "axis": IntegerAttr(axis, i64),
            "places": ArrayAttr(map(AccessAttr, places)),
        }
        properties |= {"adjacent": UnitAttr()} if adjacent else {}
        return cls.create(operands=parts, properties=properties, result_types=[tensor])

    @property
    def axis(self) -> int:
        return self.first_axis.value.data

    @property
    def places(self) -> list[Access]:
        """Where each part lies in a row."""
        return [place.data for place in self.part_places]

    @property
    def method(self) -> JoinMethod | None:
        return None if self.by is None else self.by.data

    @method.setter
    def method(self, method: JoinMethod | None) -> None:
        self.by = None if method is None else JoinMethodAttr(method)

    @property
    def row_bytes(self) -> int:
        return prod(self.result.type.static_shape[self.axis :]) * self.result.type.element.size

    @property
    def is_block_aligned(self) -> bool:
        """Whether every part is whole blocks of a row of whole blocks."""
        size = self.result.type.element.size
        for part, place in zip(self.parts, self.places, strict=True):
            extents = tensor_type(part).static_shape[self.axis :]
            axis = place.dense_from(extents)
            if any(n * size % BLOCK for n in (place.offset, prod(extents[axis:]), *place.strides[:axis])):
                return False
        return self.row_bytes % BLOCK == 0

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        shape, element = self.result.type.static_shape, self.result.type.element
        rows = np.empty((*shape[: self.axis], prod(shape[self.axis :])), f"u{element.size}")
        for part, place in zip(operands, self.places, strict=True):
            own = zip(part.shape[self.axis :], place.strides, strict=True)
            strides = (*rows.strides[:-1], *(stride * element.size * (n > 1) for n, stride in own))
            as_strided(rows[..., place.offset :], part.shape, strides)[...] = part.view(rows.dtype)
        return [rows.view(element.dtype).reshape(shape)]

    def verify_(self) -> None:
        shape, axis = static_type(self.result).static_shape, self.axis
        require_one_element(self)
        require_one_memory(self)
        if self.result.type.element.bits < 8:
            raise VerifyException(f"no copy moves {self.result.type.element}; cast the parts first")
        if not 0 <= axis < len(shape):
            raise VerifyException(f"axis {axis} is not an axis of a tensor of rank {len(shape)}")
        if not self.parts or len(self.parts) != len(self.places):
            raise VerifyException(f"fusion.merge has {len(self.parts)} parts and {len(self.places)} places")
        if (row := prod(shape[axis:])) > MAX_MERGED_ROW:
            raise VerifyException(f"a row of {row:,} elements is over the limit of {MAX_MERGED_ROW:,}")
        filled = np.zeros(row, np.bool)
        for index, (part, place) in enumerate(zip(self.parts, self.places, strict=True)):
            extents = static_type(part).static_shape
            if extents[:axis] != shape[:axis] or len(extents) != axis + len(place.strides) or 0 in extents:
                raise VerifyException(
                    f"part {index} has shape {spell(extents)}, but needs {spell(shape[:axis])} "
                    f"and then an extent of 1 or more for each of its strides {spell(place.strides)}"
                )
            low, high = place.bounds(extents[axis:])
            if low < 0 or high >= row or min(place.strides, default=0) < 0:
                raise VerifyException(f"part {index} must run forwards within a row of {row} elements")
            steps = [stride * (n > 1) for n, stride in zip(extents[axis:], place.strides, strict=True)]
            as_strided(filled[place.offset :], [min(n, row) for n in extents[axis:]], steps)[...] = True
        count = sum(prod(tensor_type(part).static_shape[axis:]) for part in self.parts)
        if count != row or not filled.all():
            raise VerifyException(
                f"the parts must fill each of a row's {row} elements once, but their {count} fill {filled.sum()}"
            )

    def _default_strides(self, part: SSAValue) -> tuple[int, ...]:
        dense = Access.dense(static_type(self.result).static_shape).strides
        return dense[len(dense) - max(tensor_type(part).rank - self.axis, 0) :]

    @classmethod
    def parse(cls, parser: Parser) -> MergeOp:
        start, parts = parser.pos, parse_values(parser)
        parser.parse_keyword("from")
        parser.parse_keyword("axis")
        axis = parse_amount(parser)
        parser.parse_keyword("at")
        offsets, strides = parse_numbers(parser), None
        if parser.parse_optional_keyword("strides"):
            strides = parser.parse_list(parser.Delimiter.SQUARE, lambda: parse_numbers(parser))
        adjacent = parser.parse_optional_keyword("adjacent") is not None
        method = parse_word(parser, JoinMethod) if parser.parse_optional_keyword("by") else None
        attributes = parser.parse_optional_attr_dict()
        op = cls.of(parts, axis, [], parse_result_type(parser), adjacent)
        try:
            strides = list(map(op._default_strides, parts)) if strides is None else strides
        except VerifyException as error:
            parser.raise_error(str(error), start)
        if not len(parts) == len(offsets) == len(strides):
            parser.raise_error(
                f"at and strides must have one entry for each of the {len(parts)} parts", start
            )
        op.part_places, op.method = ArrayAttr(map(AccessAttr, map(Access, offsets, strides))), method
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        print_values(printer, self.parts)
        printer.print_string(f" from axis {self.axis} at {spell(place.offset for place in self.places)}")
        strides = [place.strides for place in self.places]
        if strides != list(map(self._default_strides, self.parts)):
            printer.print_string(f" strides [{', '.join(map(spell, strides))}]")
        printer.print_string(" adjacent" * bool(self.adjacent) + f" by {self.method}" * bool(self.method))
        print_result_type(printer, self)


@irdl_op_definition
class VectorOp(ValueOp, ElementwiseInterface):
    """A function of the vector unit that the `ascend` dialect has no op for. Legalisation writes these.

    ```mlir
    %m = fusion.vector and %a, %b : !ascend.tensor<[4096], i16, ub>
    ```
    """

    name = "fusion.vector"

    inputs = var_operand_def(TensorType)
    function = prop_def(FunctionAttr)

    @classmethod
    def of(cls, function: Function, inputs: Sequence[SSAValue]) -> VectorOp:
        properties = {"function": FunctionAttr(function)}
        return cls.create(operands=inputs, properties=properties, result_types=[inputs[0].type])

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [compute(self.function.data, *operands)]

    def emit_vector(self, vector: VectorBuilder[V], *operands: V) -> V:
        return vector.apply(self.function.data, *operands)

    def verify_(self) -> None:
        function, tensor = self.function.data, self.result.type
        if self.operand_types != (tensor,) * function.arity:
            raise VerifyException(f"{function} takes {function.arity} operands of its result's type")
        if not function.accepts(tensor.element):
            raise VerifyException(f"{function} is not defined on {tensor.element}")

    @classmethod
    def parse(cls, parser: Parser) -> VectorOp:
        return cls.parse_from_operands(parser, {"function": FunctionAttr(parse_word(parser, Function))})

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.function.data}")
        super().print(printer)


class SubbyteOp(ValueOp, ABC):
    """A cast between a `ui8` that holds two 4-bit values and a `ui32` that holds the same two as `bf16`."""

    FROM: ClassVar[Element]
    TO: ClassVar[Element]

    input = operand_def(TensorType)
    packed_type = prop_def()

    @classmethod
    def of(cls, input: SSAValue, packed: Element) -> Self:
        tensor = tensor_type(input).with_(element=cls.TO)
        return cls.create(operands=[input], properties={"packed_type": packed.ir_type}, result_types=[tensor])

    @property
    def packed(self) -> Element:
        element = Element.from_type(self.packed_type)
        if element is None or element.bits != 4:
            raise VerifyException(f"{self.name} is for 4-bit types, not {self.packed_type}")
        return element

    def verify_(self) -> None:
        source = tensor_type(self.input)
        if source.element is not self.FROM or self.result.type != source.with_(element=self.TO):
            raise VerifyException(
                f"{self.name} {self.packed} turns a tensor of {self.FROM} into one of {self.TO}"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.parse_from_operands(parser, {"packed_type": parse_element(parser).ir_type})

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.packed_type}")
        super().print(printer)


@irdl_op_definition
class UnpackOp(SubbyteOp):
    """Turns each byte of two 4-bit values into a pair of `bf16`, which copies can move one by one.

    ```mlir
    %pairs = fusion.unpack f4E2M1FN %bytes : !ascend.tensor<[512], ui32, ub>
    ```
    """

    name = "fusion.unpack"

    FROM: ClassVar = Element.UI8
    TO: ClassVar = Element.UI32

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        (data,) = operands
        values = from_device_bytes(data.reshape(-1), self.packed, 2 * data.size)
        return [cast(values, UNPACKED).view(np.uint32).reshape(data.shape)]


@irdl_op_definition
class PackOp(SubbyteOp):
    """The inverse of `fusion.unpack`.

    ```mlir
    %bytes = fusion.pack f4E2M1FN %pairs : !ascend.tensor<[512], ui8, ub>
    ```
    """

    name = "fusion.pack"

    FROM: ClassVar = Element.UI32
    TO: ClassVar = Element.UI8

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        values = np.ascontiguousarray(operands[0]).reshape(-1).view(UNPACKED.dtype)
        return [to_device_bytes(cast(values, self.packed)).reshape(operands[0].shape)]


_OPS_BY_FUNCTION = {op.FUNCTION: op for op in ASCEND.operations if issubclass(op, ArithmeticOp)}


def function_op(function: Function, operands: Sequence[SSAValue]) -> Operation:
    """The `ascend` op that computes `function`, or else a `fusion.vector`."""
    if op_type := _OPS_BY_FUNCTION.get(function):
        return op_type.create(operands=operands, result_types=[operands[0].type])
    return VectorOp.of(function, operands)


def retyped(op: Operation, operands: Sequence[SSAValue], *result_types: TensorType) -> Operation:
    """A copy of an op for a group's body, on other operands and with other result types."""
    new = op.create(
        operands=operands,
        result_types=result_types,
        properties=op.properties,
        attributes={name: value for name, value in op.attributes.items() if name != SUBGRAPH},
        location=op.location,
    )
    for old, result in zip(op.results, new.results, strict=True):
        result.name_hint = old.name_hint
    return new


def without_bitcasts(value: SSAValue) -> SSAValue:
    """The value whose bytes this one is. A bitcast takes no instruction."""
    while isinstance(value.owner, BitcastOp):
        value = value.owner.input
    return value
