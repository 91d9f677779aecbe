"""The buffers in `gm`, and the ops with which a group reads and writes them."""

from __future__ import annotations

from abc import ABC
from collections.abc import Callable, Sequence
from functools import lru_cache

from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, MemoryAllocEffect, MemoryWriteEffect, NoMemoryEffect
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import Memory
from ..elements import Element
from ..interfaces import PureUnlessDontTouch
from ..layout import overlaps_itself
from ..sizes import spell
from ..tensor import TensorType, tensor_type
from ..tiling.syntax import parse_amount, parse_value
from .attributes import Access, AccessAttr, Extents, PickedType, parse_numbers


@lru_cache(maxsize=4096)
def in_ub(extents: Extents, element: Element) -> TensorType:
    """The type of a value in a group's body."""
    return TensorType(extents, element, Memory.UB)


def static_type(value: SSAValue) -> TensorType:
    """The type of a value that must be a tensor whose sizes are numbers."""
    tensor = tensor_type(value)
    if not all(isinstance(extent, int) for extent in tensor.shape):
        raise VerifyException(f"the fusion dialect needs sizes that are numbers, not {spell(tensor.shape)}")
    return tensor


@irdl_op_definition
class BufferOp(IRDLOperation):
    """A buffer in `gm` for launches to write: a result if the function returns it, and otherwise workspace.

    ```mlir
    %y = fusion.buffer : !ascend.tensor<[4096, 5], f32>
    ```

    It starts undefined. A result may instead start as a donated argument, with `from %argument`.
    """

    name = "fusion.buffer"

    initial = opt_operand_def(TensorType)
    result = result_def(TensorType)

    traits = traits_def(HasParent(FuncOp), MemoryAllocEffect())

    def __init__(self, tensor: TensorType, initial: SSAValue | None = None) -> None:
        super().__init__(operands=[initial], result_types=[tensor])

    def verify_(self) -> None:
        if static_type(self.result).memory is not Memory.GM:
            raise VerifyException(f"a fusion.buffer is in gm, not {self.result.type.memory}")
        if self.initial and not (
            isinstance(self.initial.owner, Block) and self.initial.type == self.result.type
        ):
            raise VerifyException("a fusion.buffer starts from an argument of its own type")

    @classmethod
    def parse(cls, parser: Parser) -> BufferOp:
        initial = [parse_value(parser)] if parser.parse_optional_keyword("from") else []
        attributes = parser.parse_optional_attr_dict()
        return cls.create(operands=initial, attributes=attributes, result_types=[parse_result_type(parser)])

    def print(self, printer: Printer) -> None:
        if self.initial:
            printer.print_string(" from ")
            printer.print_ssa_value(self.initial)
        print_result_type(printer, self)


@irdl_op_definition
class PickOp(IRDLOperation):
    """In a group with several instances, the buffer of the current one, moved on by its shift in bytes.

    ```mlir
    %in = fusion.pick %a, %b, %c shifts [0, 0, 0]
    %out = fusion.pick %y shifts [0, 2000, 4000]
    ```

    There is a shift for each instance, and either a buffer for each or one for all.
    """

    name = "fusion.pick"

    buffers = var_operand_def(TensorType)
    byte_shifts = prop_def(DenseArrayBase.constr(i64), prop_name="shifts")
    result = result_def(PickedType)

    traits = traits_def(NoMemoryEffect())

    def __init__(self, buffers: Sequence[SSAValue], shifts: Sequence[int]) -> None:
        super().__init__(
            operands=[buffers[:1] if len(set(buffers)) == 1 else buffers],
            properties={"shifts": DenseArrayBase.from_list(i64, shifts)},
            result_types=[PickedType()],
        )

    @property
    def shifts(self) -> tuple[int, ...]:
        return self.byte_shifts.get_values()

    def verify_(self) -> None:
        if len(self.buffers) not in (1, len(self.shifts)):
            raise VerifyException(
                f"fusion.pick has {len(self.buffers)} buffers for {len(self.shifts)} shifts"
            )

    @classmethod
    def parse(cls, parser: Parser) -> PickOp:
        buffers = parse_values(parser)
        parser.parse_keyword("shifts")
        op = cls(buffers, parse_numbers(parser))
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        print_values(printer, self.buffers)
        printer.print_string(f" shifts {spell(self.shifts)}")
        printer.print_op_attributes(self.attributes)


def choices(buffer: SSAValue) -> list[tuple[SSAValue, int]]:
    """What the buffer of a read or a write stands for in each instance: a `gm` tensor, and a shift in bytes."""
    if not isinstance(pick := buffer.owner, PickOp):
        return [(buffer, 0)]
    buffers, shifts = list(pick.buffers), pick.shifts
    return list(zip(buffers * len(shifts) if len(buffers) == 1 else buffers, shifts, strict=True))


class AccessOp(IRDLOperation, ABC):
    """A read or a write of a strided box of a buffer."""

    access_attr = prop_def(AccessAttr, prop_name="access")

    @property
    def buffer(self) -> SSAValue:
        return self.operands[-1]

    @property
    def tensor(self) -> TensorType:
        """The type of what is read or written."""
        return tensor_type((*self.results, *self.operands)[0])

    @property
    def access(self) -> Access:
        return self.access_attr.data

    @property
    def is_dense(self) -> bool:
        """Whether the box is the start of the buffer, in row-major order."""
        return self.access == Access.dense(self.tensor.static_shape)

    def remap(self, moved: Callable[[Access], Access]) -> None:
        """Follows a change to the axes of its group. `moved` gives an access in terms of the new ones."""
        self.access_attr = AccessAttr(moved(self.access))

    def reachable(self) -> tuple[Extents, Access]:
        """A box that holds every element that it can touch."""
        return self.tensor.static_shape, self.access

    def verify_(self) -> None:
        tensor, access = static_type((*self.results, *self.operands)[0]), self.access
        shape, element = tensor.static_shape, tensor.element
        if len(access.strides) != tensor.rank:
            raise VerifyException(
                f"strides {spell(access.strides)} must have one entry for each of the {tensor.rank} axes"
            )
        if tensor.memory is Memory.UB and element.bits < 8:
            raise VerifyException(f"no copy moves {element}; use fusion.unpack and fusion.pack")
        if 0 in shape:
            return
        extents, reach = self.reachable()
        low, high = reach.bounds(extents)
        for buffer, shift in choices(self.buffer):
            whole = static_type(buffer)
            if whole.memory is not Memory.GM:
                raise VerifyException(f"{self.name} takes a buffer in gm, not in {whole.memory}")
            if shift % element.size:
                raise VerifyException(f"a shift of {shift} bytes is not a whole number of {element}")
            start, end = shift + low * element.size, shift + element.bytes_for(high + 1)
            if start < 0 or end > whole.device_bytes:
                raise VerifyException(
                    f"{self.name} reaches from byte {start:,} to {end:,} of a buffer of {whole.device_bytes:,}"
                )

    @staticmethod
    def parse_access(parser: Parser) -> tuple[int, tuple[int, ...] | None]:
        """The offset, and the strides unless they are left out."""
        offset = parse_amount(parser) if parser.parse_optional_keyword("offset") else 0
        return offset, parse_numbers(parser) if parser.parse_optional_keyword("strides") else None

    @staticmethod
    def properties_for(
        offset: int, strides: tuple[int, ...] | None, tensor: TensorType
    ) -> dict[str, AccessAttr]:
        dense = Access.dense([extent if isinstance(extent, int) else 1 for extent in tensor.shape])
        return {"access": AccessAttr(Access(offset, dense.strides if strides is None else strides))}

    def print_access(self, printer: Printer) -> None:
        if self.access.offset:
            printer.print_string(f" offset {self.access.offset}")
        if self.tensor.memory is not Memory.GM or not self.is_dense:
            printer.print_string(f" strides {spell(self.access.strides)}")


class ReadingOp(AccessOp, ABC):
    """`fusion.read` or `fusion.gather`."""

    result = result_def(TensorType)


class WritingOp(AccessOp, ABC):
    """`fusion.write` or `fusion.scatter`."""

    @property
    def value(self) -> SSAValue:
        return self.operands[0]

    def verify_(self) -> None:
        super().verify_()
        if not all(isinstance(buffer.owner, BufferOp) for buffer, _ in choices(self.buffer)):
            raise VerifyException(
                "only a fusion.buffer can be written; arguments and constants are read-only"
            )


@irdl_op_definition
class ReadOp(ReadingOp):
    """A strided box of a buffer, brought into the memory of the result.

    ```mlir
    %a = fusion.read %x offset 4 strides [8, 1] : !ascend.tensor<[4096, 3], f32, ub>
    ```

    The offset and the strides count elements of the result's type, whatever type the buffer has. A stride of 0
    repeats elements, and a negative one reverses them. Without `strides` the box is dense. A result in `gm` is
    the box where it lies, for ops that work there in place or load their own operands.
    """

    name = "fusion.read"

    source = operand_def(TensorType | PickedType)

    # A launch never writes a buffer that it reads, so within a launch a read always gives the same value.
    traits = traits_def(PureUnlessDontTouch())

    @classmethod
    def of(cls, buffer: SSAValue, access: Access, tensor: TensorType) -> ReadOp:
        return cls.create(operands=[buffer], properties={"access": AccessAttr(access)}, result_types=[tensor])

    @classmethod
    def parse(cls, parser: Parser) -> ReadOp:
        buffer, (offset, strides) = parse_value(parser), cls.parse_access(parser)
        attributes, tensor = parser.parse_optional_attr_dict(), parse_result_type(parser)
        properties = cls.properties_for(offset, strides, tensor)
        return cls.create(
            operands=[buffer], properties=properties, attributes=attributes, result_types=[tensor]
        )

    def print(self, printer: Printer) -> None:
        print_values(printer, [self.buffer])
        self.print_access(printer)
        print_result_type(printer, self)


@irdl_op_definition
class WriteOp(WritingOp):
    """Puts a value into a strided box of a `fusion.buffer`. The box must not overlap itself.

    ```mlir
    fusion.write %c to %y offset 3 strides [5, 1]
    ```
    """

    name = "fusion.write"

    written = operand_def(TensorType)
    destination = operand_def(TensorType | PickedType)

    traits = traits_def(MemoryWriteEffect())

    @classmethod
    def of(cls, value: SSAValue, buffer: SSAValue, access: Access) -> WriteOp:
        return cls.create(operands=[value, buffer], properties={"access": AccessAttr(access)})

    def verify_(self) -> None:
        super().verify_()
        if overlaps_itself(self.tensor.static_shape, self.access.strides):
            raise VerifyException(
                f"strides {spell(self.access.strides)} make a write of shape {spell(self.tensor.shape)} overlap itself"
            )

    @classmethod
    def parse(cls, parser: Parser) -> WriteOp:
        start, value = parser.pos, parse_value(parser)
        if not isinstance(value.type, TensorType):
            parser.raise_error(f"expected an !ascend.tensor, not {value.type}", start)
        parser.parse_keyword("to")
        operands = [value, parse_value(parser)]
        properties = cls.properties_for(*cls.parse_access(parser), value.type)
        return cls.create(
            operands=operands, properties=properties, attributes=parser.parse_optional_attr_dict()
        )

    def print(self, printer: Printer) -> None:
        print_values(printer, [self.value])
        printer.print_string(" to")
        print_values(printer, [self.buffer])
        self.print_access(printer)
        printer.print_op_attributes(self.attributes)


def parse_values(parser: Parser) -> list[SSAValue]:
    return parser.parse_list(parser.Delimiter.NONE, lambda: parse_value(parser))


def print_values(printer: Printer, values: Sequence[SSAValue]) -> None:
    printer.print_string(" ")
    printer.print_list(values, printer.print_ssa_value)


def parse_result_type(parser: Parser) -> TensorType:
    parser.parse_punctuation(":")
    start, tensor = parser.pos, parser.parse_type()
    if not isinstance(tensor, TensorType):
        parser.raise_error(f"expected an !ascend.tensor, not {tensor}", start)
    return tensor


def print_result_type(printer: Printer, op: Operation) -> None:
    """The op's attributes, and then the type."""
    printer.print_op_attributes(op.attributes)
    printer.print_string(" : ")
    printer.print_attribute(op.results[0].type)
