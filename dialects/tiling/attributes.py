"""The types and attributes of the `tiling` dialect."""

from __future__ import annotations

from enum import auto
from typing import TypeAlias

from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Data, ParametrizedAttribute, SpacedOpaqueSyntaxAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from ...hardware.soc import Soc
from ...hardware.units import CoreKind, Memory, Pipe
from ..arithmetic import Function
from ..tensor import TensorType
from .linear import Linear, spell_index
from .syntax import parse_index, parse_word

Field: TypeAlias = tuple[int | Linear[int], ...]
"""The expressions of one clause. A variable is the position of an operand."""


@irdl_attr_definition
class BufferType(Data[Memory], TypeAttribute):
    """Bytes in one memory: `!tiling.buffer<ub>`. An `!ascend.tensor` serves as a buffer in `gm` too."""

    name = "tiling.buffer"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Memory:
        with parser.in_angle_brackets():
            return parse_word(parser, Memory)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


@irdl_attr_definition
class ListType(ParametrizedAttribute, TypeAttribute):
    """A list of `gm` buffers, which a kernel can pick from by number."""

    name = "tiling.list"


@irdl_attr_definition
class PipeAttr(EnumAttribute[Pipe], SpacedOpaqueSyntaxAttribute):
    """A pipe of a core, such as `#tiling<pipe mte2>`."""

    name = "tiling.pipe"


class LaunchKind(StrEnum):
    """Which cores one block of a launch has. The values follow Ascend C's kernel task types."""

    VECTOR = auto()
    CUBE = auto()
    MIXED_1_2 = auto()
    MIXED_1_1 = auto()
    MIXED_1_0 = auto()
    MIXED_0_1 = auto()

    @staticmethod
    def mixed_on(soc: Soc) -> LaunchKind:
        """The launch that uses all the cube and vector units of a chip."""
        has_two = soc.cores.are_split and soc.vector_cores >= 2 * soc.cube_cores
        return LaunchKind.MIXED_1_2 if has_two else LaunchKind.MIXED_1_1

    @property
    def is_mixed(self) -> bool:
        return self not in (LaunchKind.VECTOR, LaunchKind.CUBE)

    def cores_of(self, kind: CoreKind) -> int:
        if not self.is_mixed:
            return int(str(self) == str(kind))
        _, cubes, vectors = str(self).split("_")
        return int(cubes if kind is CoreKind.CUBE else vectors)

    @property
    def spelling(self) -> str:
        """Such as `mixed 1:2`."""
        return str(self).replace("_", " ", 1).replace("_", ":")


@irdl_attr_definition
class LaunchKindAttr(EnumAttribute[LaunchKind], SpacedOpaqueSyntaxAttribute):
    """The cores of a launch, such as `#tiling<launch_kind mixed_1_2>`."""

    name = "tiling.launch_kind"


@irdl_attr_definition
class FunctionAttr(EnumAttribute[Function], SpacedOpaqueSyntaxAttribute):
    """What a vector instruction computes, such as `#tiling<function add>`."""

    name = "tiling.function"


@irdl_attr_definition
class FieldsAttr(Data[tuple[Field, ...]]):
    """Lists of index expressions over an op's operands: `#tiling.fields<[arg2 * 64, 0], [256]>`."""

    name = "tiling.fields"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Field, ...]:
        def position() -> int | None:
            word = parser.parse_optional_identifier()
            if word is not None and not (word.startswith("arg") and word[3:].isdecimal()):
                parser.raise_error("expected an operand's position, such as arg2")
            return None if word is None else int(word[3:])

        def field() -> Field:
            return tuple(parser.parse_list(parser.Delimiter.SQUARE, lambda: parse_index(parser, position)))

        return tuple(parser.parse_list(parser.Delimiter.ANGLE, field))

    def print_parameter(self, printer: Printer) -> None:
        lists = (", ".join(spell_index(index, "arg{}".format) for index in field) for field in self.data)
        printer.print_string(f"<{', '.join(f'[{entries}]' for entries in lists)}>")


def memory_of(buffer: SSAValue) -> Memory:
    if isinstance(buffer.type, BufferType):
        return buffer.type.data
    if isinstance(buffer.type, TensorType) and buffer.type.memory is Memory.GM:
        return Memory.GM
    raise VerifyException(f"expected a buffer or a gm tensor, not {buffer.type}")
