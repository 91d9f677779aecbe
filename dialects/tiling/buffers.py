"""The ops that give a kernel its buffers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Self

from xdsl.dialects.builtin import I64, IntegerAttr, UnitAttr, i64
from xdsl.ir import Block, Operation, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, opt_prop_def, prop_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import ConditionallySpeculatable, HasAncestor, NoMemoryEffect, Pure
from xdsl.utils.exceptions import VerifyException

from ...hardware.soc import Soc
from ...hardware.units import Memory, round_up
from ..warnings import HasChipWarnings
from .attributes import BufferType
from .effects import AllocatesResult
from .host import GM_BUFFER, HostOp, LaunchOp, ListOp, enclosing_launch
from .kernel_op import KernelOp, parse_expression, print_expression
from .linear import Index
from .syntax import parse_amount, parse_value, parse_word

MAX_COPIES = 64


@irdl_op_definition
class AllocOp(IRDLOperation, HasChipWarnings):
    """Undefined bytes in one of a core's own memories.

    ```mlir
    %sum = tiling.alloc ub 4096
    %queue = tiling.alloc ub 4096 copies 2 at 8192
    ```

    `copies 2` makes a double buffer, which is used through `tiling.slot`. `at` gives the address of the first
    copy; `tiling-allocate` fills in those that are left out. It never lets another buffer share the addresses
    of one with the unit attribute `exclusive`.
    """

    name = "tiling.alloc"

    size = prop_def(IntegerAttr[I64])
    copies = prop_def(IntegerAttr[I64])
    address = opt_prop_def(IntegerAttr[I64])
    exclusive = opt_prop_def(UnitAttr)
    result = result_def(BufferType)

    traits = traits_def(HasAncestor(LaunchOp), AllocatesResult())

    def __init__(
        self, memory: Memory, size: int, copies: int = 1, address: int | None = None, exclusive: bool = False
    ) -> None:
        numbers = {"size": size, "copies": copies, "address": address}
        properties = {name: IntegerAttr(n, i64) for name, n in numbers.items() if n is not None}
        super().__init__(
            properties={**properties, "exclusive": UnitAttr() if exclusive else None},
            result_types=[BufferType(memory)],
        )

    @property
    def memory(self) -> Memory:
        return self.result.type.data

    def pitch(self, soc: Soc) -> int:
        """The distance from one copy to the next."""
        return round_up(self.size.value.data, soc.alignment[self.memory])

    def extent(self, soc: Soc) -> int:
        """The bytes that all copies take."""
        return self.pitch(soc) * self.copies.value.data

    def warnings(self, soc: Soc) -> Iterator[str]:
        if self.address is None:
            return
        end = self.address.value.data + self.extent(soc) - self.pitch(soc) + self.size.value.data
        if (launch := enclosing_launch(self)) and end > (usable := launch.usable(self.memory, soc)):
            cause = (
                "Ascend C keeps the rest"
                if end <= soc.addressable(self.memory)
                else "an access past them is a fault"
            )
            has = f"a kernel on {soc.name} has {usable:,} bytes of {self.memory.name}, and {cause}"
            yield f"this buffer ends at {end:,}, but {has}; make it smaller or move it down"

    def verify_(self) -> None:
        if self.memory is Memory.GM:
            raise VerifyException("a kernel cannot allocate gm; the host does, with tiling.workspace")
        if self.size.value.data < 0:
            raise VerifyException(f"a buffer cannot have {self.size.value.data} bytes")
        if not 1 <= self.copies.value.data <= MAX_COPIES:
            raise VerifyException(f"a buffer has 1 to {MAX_COPIES} copies, not {self.copies.value.data}")

    @classmethod
    def parse(cls, parser: Parser) -> AllocOp:
        memory, size = parse_word(parser, Memory), parse_amount(parser)
        copies = parse_amount(parser) if parser.parse_optional_keyword("copies") else 1
        address = parse_amount(parser) if parser.parse_optional_keyword("at") else None
        attributes = parser.parse_optional_attr_dict()
        op = cls(memory, size, copies, address, attributes.pop("exclusive", None) is not None)
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        copies = f" copies {self.copies.value.data}" if self.copies.value.data != 1 else ""
        address = "" if self.address is None else f" at {self.address.value.data}"
        printer.print_string(f" {self.memory} {self.size.value.data}{copies}{address}")
        printer.print_op_attributes(
            self.properties | self.attributes, reserved_attr_names=("size", "copies", "address")
        )


class _ChoiceOp(KernelOp, ABC):
    """One of several buffers, chosen by an index."""

    result = result_def(BufferType)

    @classmethod
    @abstractmethod
    def of(cls, choices: SSAValue, index: Index) -> Self: ...

    @property
    def choices(self) -> SSAValue:
        """The allocation or the list to choose from."""
        return self.operands[0]

    @property
    def index(self) -> Index:
        return self.field(0)[0]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        choices = parse_value(parser)
        with parser.in_square_brackets():
            op = cls.of(choices, parse_expression(parser))
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.choices)
        with printer.in_square_brackets():
            print_expression(printer, self.index)
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class SlotOp(_ChoiceOp):
    """One copy of a buffer: the index modulo the number of copies says which.

    ```mlir
    %x = tiling.slot %queue[%i]
    ```
    """

    name = "tiling.slot"

    traits = traits_def(Pure())

    @classmethod
    def of(cls, choices: SSAValue, index: Index) -> Self:
        kind = choices.type if isinstance(choices.type, BufferType) else GM_BUFFER
        return cls.assemble([choices], [[index]], {}, [kind])

    def verify_(self) -> None:
        self.verify_fields(1, [1])
        if not isinstance(self.choices.owner, AllocOp) or self.result.type != self.choices.type:
            raise VerifyException("tiling.slot takes the result of a tiling.alloc")


class _SpeculatableInRange(ConditionallySpeculatable):
    """A pick past the end of its list is a fault, so only one with a literal index in range may be hoisted."""

    @classmethod
    def is_speculatable(cls, op: Operation) -> bool:
        assert isinstance(op, PickOp)
        return isinstance(op.index, int) and 0 <= op.index < len(origins(op.result))


@irdl_op_definition
class PickOp(_ChoiceOp):
    """One buffer of a `tiling.list`.

    ```mlir
    %x = tiling.pick %inputs[%i]
    ```
    """

    name = "tiling.pick"

    traits = traits_def(NoMemoryEffect(), _SpeculatableInRange())

    @classmethod
    def of(cls, choices: SSAValue, index: Index) -> Self:
        return cls.assemble([choices], [[index]], {}, [GM_BUFFER])

    def verify_(self) -> None:
        self.verify_fields(1, [1])
        if not isinstance(self.choices.owner, ListOp) or self.result.type != GM_BUFFER:
            raise VerifyException("tiling.pick takes the result of a tiling.list")


@irdl_op_definition
class PeerOp(_ChoiceOp):
    """For a cube core, the copy of a buffer in `ub` that one of its vector cores has. Without it, that of the first.

    ```mlir
    %theirs = tiling.peer %a[1]
    ```

    Only the 950 has this path, and that from a vector core to its block's `l1`. Allocate the buffers that another
    core reaches into outside all parts and loops.
    """

    name = "tiling.peer"

    traits = traits_def(NoMemoryEffect())

    @classmethod
    def of(cls, choices: SSAValue, index: Index) -> Self:
        return cls.assemble([choices], [[index]], {}, [BufferType(Memory.UB)])

    def verify_(self) -> None:
        self.verify_fields(1, [1])
        if {self.choices.type, self.result.type} != {BufferType(Memory.UB)} or isinstance(
            self.choices.owner, PeerOp
        ):
            raise VerifyException("tiling.peer takes a buffer in ub, from tiling.alloc or tiling.slot")
        verify_origin(self.choices)


def origins(buffer: SSAValue) -> list[SSAValue]:
    """What a buffer may refer to: the allocation behind a slot, the list's buffers behind a pick, or else itself."""
    if isinstance(buffer.owner, PeerOp):
        return origins(buffer.owner.choices)
    if isinstance(buffer.owner, SlotOp):
        return [buffer.owner.choices]
    if isinstance(buffer.owner, PickOp) and isinstance(choices := buffer.owner.choices.owner, ListOp):
        return list(choices.buffers)
    return [buffer]


def verify_origin(buffer: SSAValue) -> None:
    """Refuses a buffer whose origin the passes could not trace."""
    owner = buffer.owner
    if isinstance(owner, AllocOp) and owner.copies.value.data > 1:
        raise VerifyException(f"%{buffer.name_hint} has several copies; choose one with tiling.slot")
    is_argument = isinstance(owner, Block) and not isinstance(buffer.type, BufferType)
    if not is_argument and not isinstance(owner, AllocOp | _ChoiceOp | HostOp):
        raise VerifyException("a buffer is an argument, or comes straight from an op of the tiling dialect")
