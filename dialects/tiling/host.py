"""The host's part of a program: buffers in `gm`, and the work that runs on them in order."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterator, Sequence

import numpy as np
from xdsl.dialects.builtin import I64, ArrayAttr, IndexType, IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, OperationInvT, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, NoTerminator, Pure, RecursiveMemoryEffect
from xdsl.utils.exceptions import VerifyException

from ...hardware.soc import Soc
from ...hardware.units import CoreKind, Memory, Pipe
from ..blobs import BlobAttr, bytes_attribute, bytes_of, parse_optional_stored, print_if_stored
from ..elements import Array, Element
from ..literals import BitsAttr, encode, parse_hex, parse_number, spell_hex, spell_number
from ..signature import functions
from ..strings import parse_string
from ..tensor import TensorType
from ..warnings import HasChipWarnings
from .attributes import BufferType, LaunchKind, LaunchKindAttr, ListType, PipeAttr, memory_of
from .effects import AllocatesResult
from .syntax import parse_amount, parse_element, parse_kernel, parse_value

GM_BUFFER = BufferType(Memory.GM)


class HostOp(IRDLOperation, ABC):
    traits = traits_def(HasParent(FuncOp))


@irdl_op_definition
class OutputOp(HostOp):
    """The buffer of one result. It starts undefined, or with `from` as a copy of a donated argument.

    ```mlir
    %y = tiling.output : !ascend.tensor<[8, 30], f16>
    %z = tiling.output from %x : !ascend.tensor<[8, 30], f16>
    ```
    """

    name = "tiling.output"

    initial = opt_operand_def(TensorType)
    result = result_def(TensorType)

    traits = traits_def(AllocatesResult())

    def __init__(self, tensor: TensorType, initial: SSAValue | None = None) -> None:
        super().__init__(operands=[initial], result_types=[tensor])

    def verify_(self) -> None:
        memory_of(self.result)
        if self.initial is not None and not (
            isinstance(self.initial.owner, Block) and self.initial.type == self.result.type
        ):
            raise VerifyException("an output starts from an argument of its own type")

    @classmethod
    def parse(cls, parser: Parser) -> OutputOp:
        """With `from`, the type may be given twice: for the argument, and then for the result."""
        operand = parser.parse_unresolved_operand() if parser.parse_optional_keyword("from") else None
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        result_type = parser.parse_type()
        operands = [] if operand is None else [parser.resolve_operand(operand, result_type)]
        if operands and (
            (later := parser.parse_optional_attr_dict())
            or parser.lexer.input.content.startswith(":", parser.pos)
        ):
            parser.parse_punctuation(":")
            attributes, result_type = attributes | later, parser.parse_type()
        return cls.create(operands=operands, attributes=attributes, result_types=[result_type])

    def print(self, printer: Printer) -> None:
        if self.initial is not None:
            printer.print_string(" from ")
            printer.print_ssa_value(self.initial)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)


@irdl_op_definition
class WorkspaceOp(HostOp):
    """Undefined bytes in `gm`, held from the first launch that uses them to the last.

    ```mlir
    %between = tiling.workspace 4096
    ```
    """

    name = "tiling.workspace"

    size = prop_def(IntegerAttr[I64])
    result = result_def(GM_BUFFER)

    traits = traits_def(AllocatesResult())

    def __init__(self, size: int) -> None:
        super().__init__(properties={"size": IntegerAttr(size, i64)}, result_types=[GM_BUFFER])

    def verify_(self) -> None:
        if self.size.value.data < 0:
            raise VerifyException(f"a workspace cannot have {self.size.value.data} bytes")

    @classmethod
    def parse(cls, parser: Parser) -> WorkspaceOp:
        op = cls(parse_amount(parser))
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.size.value.data}")
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class TableOp(HostOp):
    """Constants in `gm`: a list of numbers, raw bytes, or a tensor in a file.

    A kernel that reads only tables can be timed without data.

    ```mlir
    %ends = tiling.table i32 [96, 128, 640]
    %raw = tiling.table ui8 "0x0000803F"
    %weight = tiling.table ui8 stored<"model.safetensors", "name">
    ```
    """

    name = "tiling.table"

    element_type = prop_def()
    value = prop_def(BitsAttr | BlobAttr)
    result = result_def(GM_BUFFER)

    traits = traits_def(Pure())

    def __init__(self, values: Array) -> None:
        properties = {"element_type": Element.of(values).ir_type, "value": bytes_attribute(values)}
        super().__init__(properties=properties, result_types=[GM_BUFFER])

    def verify_(self) -> None:
        element, size = Element.from_type(self.element_type), len(bytes_of(self.value))
        if element is None or element.bits < 8 or size % element.size:
            raise VerifyException(f"{size} bytes are not a table of {self.element_type}")

    @classmethod
    def parse(cls, parser: Parser) -> TableOp:
        element = parse_element(parser)
        if (value := parse_optional_stored(parser)) is None:
            numbers = parser.parse_optional_comma_separated_list(
                parser.Delimiter.SQUARE, lambda: parse_number(parser)
            )
            data = parse_hex(parser) if numbers is None else b"".join(encode(n, element) for n in numbers)
            value = bytes_attribute(np.frombuffer(data, np.uint8))
        properties = {"element_type": element.ir_type, "value": value}
        return cls.create(
            properties=properties, attributes=parser.parse_optional_attr_dict(), result_types=[GM_BUFFER]
        )

    def print(self, printer: Printer) -> None:
        element, data = Element.from_type(self.element_type) or Element.UI8, bytes_of(self.value)
        printer.print_string(f" {element} ")
        if not print_if_stored(printer, self.value):
            if element is Element.UI8 or isinstance(self.value, BlobAttr):
                printer.print_string(spell_hex(data.data))
            else:
                numbers = (spell_number(entry.tobytes(), element) for entry in data.view(f"V{element.size}"))
                printer.print_string(f"[{', '.join(numbers)}]")
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class ListOp(HostOp):
    """A list of `gm` buffers for `tiling.pick`, so that a kernel's text need not name each.

    ```mlir
    %inputs = tiling.list %x, %y, %z
    ```
    """

    name = "tiling.list"

    buffers = var_operand_def()
    result = result_def(ListType)

    traits = traits_def(Pure())

    def __init__(self, buffers: Sequence[SSAValue]) -> None:
        super().__init__(operands=[buffers], result_types=[ListType()])

    def verify_(self) -> None:
        if not self.buffers or any(memory_of(buffer) is not Memory.GM for buffer in self.buffers):
            raise VerifyException("a list holds one or more gm buffers")

    @classmethod
    def parse(cls, parser: Parser) -> ListOp:
        op = cls(parser.parse_comma_separated_list(parser.Delimiter.NONE, lambda: parse_value(parser)))
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.buffers, printer.print_ssa_value)
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class LaunchOp(HostOp, HasChipWarnings):
    """Runs one kernel on several cores, each of which knows its own number. Launches run one after another.

    ```mlir
    tiling.launch "add" cores 48 as %core plan ["4096 elements a tile"] {
      ...
    }
    ```

    `plan` is optional, and says to a reader how the work is cut up. Before `cores` may stand their kind: `vector`,
    `cube`, or `mixed 1:2`. A mixed launch starts that many blocks, here each of one cube core and two vector
    cores, and `%core` is the block's number. The other ratios are `1:1`, `1:0` and `0:1`.

    A launch that names no kind gets the cores that its kernel uses. One that uses both kinds runs as on a 910A,
    with a warning. Only a mixed launch may have cross-core flags. On a chip with one kind of core, `mixed 1:1`
    runs both parts on that core.
    """

    name = "tiling.launch"

    kernel_name = prop_def(StringAttr)
    cores = prop_def(IntegerAttr[I64])
    kind = opt_prop_def(LaunchKindAttr)
    plan = prop_def(ArrayAttr[StringAttr])
    body = region_def("single_block")

    traits = traits_def(NoTerminator(), RecursiveMemoryEffect())

    def __init__(
        self,
        name: str,
        cores: int,
        plan: Sequence[str] = (),
        body: Region | None = None,
        kind: LaunchKind | None = None,
    ) -> None:
        """Without `body`, the kernel is empty."""
        if body is None:
            body = Region(Block(arg_types=[IndexType()]))
            body.block.args[0].name_hint = "core"
        properties = {
            "kernel_name": StringAttr(name),
            "cores": IntegerAttr(cores, i64),
            "kind": None if kind is None else LaunchKindAttr(kind),
            "plan": ArrayAttr(map(StringAttr, plan)),
        }
        super().__init__(properties=properties, regions=[body])

    @property
    def core(self) -> SSAValue:
        return self.body.block.args[0]

    @property
    def is_mixed(self) -> bool:
        return self.kind is not None and self.kind.data.is_mixed

    def usable(self, memory: Memory, soc: Soc) -> int:
        """The bytes of a memory that this kernel has, if it is to be native."""
        return soc.usable(memory, self.is_mixed)

    def kinds_used(self) -> list[CoreKind]:
        """The kinds of core that alone have a memory or a pipe which it uses, in the order of their first uses."""
        parts: dict[Memory | Pipe, None] = {}
        for op in self.body.walk():
            for attribute in (*op.result_types, *op.properties.values()):
                if type(attribute) is BufferType or type(attribute) is PipeAttr:
                    parts[attribute.data] = None
        return list(dict.fromkeys(filter(None, map(CoreKind.owning, parts))))

    def warnings(self, soc: Soc) -> Iterator[str]:
        if self.kind is None and soc.cores.are_split and len(self.kinds_used()) > 1:
            yield (
                f"no core of {soc.name} has the memories and pipes of both the cube and the vector unit; "
                "use a launch that is `mixed 1:1`, with tiling.on_cube and tiling.on_vector"
            )

    def verify_(self) -> None:
        if self.body.block.arg_types != (IndexType(),):
            raise VerifyException("a kernel has one argument, the index of its core")

    @classmethod
    def parse(cls, parser: Parser) -> LaunchOp:
        name = parse_string(parser)
        kind = _parse_optional_kind(parser)
        parser.parse_keyword("cores")
        cores = parse_amount(parser)
        parser.parse_keyword("as")
        core = parser.parse_argument(expect_type=False).resolve(IndexType())
        has_plan = parser.parse_optional_keyword("plan")
        plan = parser.parse_list(parser.Delimiter.SQUARE, lambda: parse_string(parser)) if has_plan else []
        attributes = parser.parse_optional_attr_dict_with_keyword()
        op = cls(name, cores, plan, parse_kernel(parser, [core]), kind)
        op.attributes |= attributes.data if attributes else {}
        return op

    def print(self, printer: Printer) -> None:
        kind = f" {self.kind.data.spelling}" if self.kind else ""
        printer.print_string(f" {self.kernel_name}{kind} cores {self.cores.value.data} as ")
        printer.print_ssa_value(self.core)
        if self.plan:
            printer.print_string(" plan [")
            with printer.indented():
                printer.print_string(",".join(f"\n{line}" for line in self.plan))
            printer.print_string("\n]")
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)


def _parse_optional_kind(parser: Parser) -> LaunchKind | None:
    word, start = parser.parse_optional_keyword_in(("vector", "cube", "mixed")), parser.pos
    if word != "mixed":
        return None if word is None else LaunchKind(word)
    cubes = parser.parse_optional_integer(allow_boolean=False)
    vectors = parser.parse_optional_punctuation(":") and parser.parse_optional_integer(allow_boolean=False)
    if (name := f"mixed_{cubes}_{vectors}") not in list(LaunchKind):
        parser.raise_error("expected the cube and vector cores of a block: 1:2, 1:1, 1:0 or 0:1", start)
    return LaunchKind(name)


@irdl_op_definition
class AiCpuOp(HostOp):
    """A task for the AI CPU, which computes what the vector unit cannot, on any type, straight in `gm`.

    ```mlir
    tiling.aicpu {
      tiling.vector add f64 %x, %y to %z count 1000
    }
    ```
    """

    name = "tiling.aicpu"

    body = region_def("single_block")

    traits = traits_def(NoTerminator(), RecursiveMemoryEffect())
    assembly_format = "attr-dict-with-keyword $body"

    def __init__(self, instructions: Sequence[IRDLOperation]) -> None:
        super().__init__(regions=[Region(Block(instructions))])


def is_lowered(root: ModuleOp | FuncOp) -> bool:
    """Whether a function, or any of a module's, is in the `tiling` dialect."""
    return any(isinstance(op, HostOp) for op in _host_level(root))


def enclosing(op: Operation, kind: type[OperationInvT]) -> list[OperationInvT]:
    """The ops of this type that hold `op`, from the innermost out."""
    found: list[OperationInvT] = []
    while parent := op.parent_op():
        if isinstance(op := parent, kind):
            found.append(op)
    return found


def enclosing_launch(op: Operation) -> LaunchOp | None:
    return next(iter(enclosing(op, LaunchOp)), None)


def launches(module: ModuleOp) -> Iterator[LaunchOp]:
    return (op for op in _host_level(module) if isinstance(op, LaunchOp))


def _host_level(root: ModuleOp | FuncOp) -> Iterator[Operation]:
    chosen = functions(root) if isinstance(root, ModuleOp) else [root]
    return (op for function in chosen for block in function.body.blocks for op in block.ops)
