"""The tensor type of the `ascend` dialect."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from math import prod
from typing import Literal, cast

from xdsl.dialects.builtin import NoneAttr
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import (
    Attribute,
    Data,
    ParametrizedAttribute,
    SpacedOpaqueSyntaxAttribute,
    SSAValue,
    TypeAttribute,
)
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ..hardware.errors import CompileError
from ..hardware.units import Memory
from .elements import Element
from .locations import note_position
from .size_syntax import parse_sizes
from .sizes import MAX_SIZE, Size, exceeds, names, product, spell

MAX_RANK = 8


@irdl_attr_definition
class SizesAttr(Data[tuple[Size, ...]], SpacedOpaqueSyntaxAttribute):
    """A list of sizes, such as `[n, 2*m + 1]`. `ascend-bind-sizes` binds its names in any op that has one.

    A size may also use `a floordiv b`, `a ceildiv b`, `min(a, b)`, `max(a, b)`, and `broadcast(a, b)`, which is
    the extent that the two broadcast to.

    A question about sizes is answered provably yes, provably no, or unknown. `4*n + 8` is provably a multiple of
    4, `4*n + 2` provably is not, and for `2*n` and `2*n + 1` that is unknown. Two sizes provably differ if they
    do so by a constant, as `n` and `n + 2` do; whether `n` differs from `m` or from 3 is unknown.
    """

    name = "ascend.sizes"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Size, ...]:
        return parse_sizes(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(spell(self.data))


@irdl_attr_definition
class MemoryAttr(EnumAttribute[Memory], SpacedOpaqueSyntaxAttribute):
    """A memory of the chip, such as `#ascend<memory ub>`."""

    name = "ascend.memory"


_MEMORIES = {memory: MemoryAttr(memory) for memory in Memory}
_NONE = NoneAttr()
_PLAIN = re.compile(r"<\[(\d{1,18}(?:, \d{1,18})*)\], (\w+)(, ub)?>", re.ASCII)


@irdl_attr_definition
class TensorType(ParametrizedAttribute, TypeAttribute):
    """An immutable, row-major tensor in one memory.

    ```mlir
    !ascend.tensor<[n, 16], f32, ub, valid [n, 15], origin [8, 0]>
    ```

    `valid` gives the extents that hold data where the tensor reserves more. `origin` makes the tensor a
    window that starts there in a larger coordinate system.
    """

    name = "ascend.tensor"

    extents_attr: SizesAttr
    element_type: Attribute
    memory_attr: MemoryAttr
    valid_attr: SizesAttr | NoneAttr
    origin_attr: SizesAttr | NoneAttr

    def __init__(
        self,
        extents: Iterable[Size],
        element: Element,
        memory: Memory = Memory.GM,
        valid: Iterable[Size] | None = None,
        origin: Iterable[Size] | None = None,
    ) -> None:
        super().__init__(*_parameters(tuple(extents), element.ir_type, memory, valid, origin))

    @property
    def extents(self) -> tuple[Size, ...]:
        """The reserved extents."""
        return self.extents_attr.data

    @property
    def valid(self) -> tuple[Size, ...] | None:
        return self.valid_attr.data if isinstance(self.valid_attr, SizesAttr) else None

    @property
    def shape(self) -> tuple[Size, ...]:
        """The extents of the value: the valid ones if there are any."""
        return (self.valid_attr if isinstance(self.valid_attr, SizesAttr) else self.extents_attr).data

    @property
    def static_shape(self) -> tuple[int, ...]:
        """`shape`, once all names are bound."""
        return static(self.shape)

    @property
    def rank(self) -> int:
        return len(self.extents)

    @property
    def count(self) -> Size:
        return product(self.shape)

    @property
    def device_bytes(self) -> int:
        return self.element.bytes_for(prod(self.static_shape))

    @property
    def element(self) -> Element:
        element = Element.from_type(self.element_type)
        if element is None:
            known = ", ".join(map(str, Element))
            raise VerifyException(f"{self.element_type} is not an element type; they are {known}")
        return element

    @property
    def memory(self) -> Memory:
        return self.memory_attr.data

    @property
    def has_origin(self) -> bool:
        return isinstance(self.origin_attr, SizesAttr)

    @property
    def origin(self) -> tuple[Size, ...]:
        return self.origin_attr.data if isinstance(self.origin_attr, SizesAttr) else (0,) * self.rank

    def with_(
        self,
        *,
        shape: Iterable[Size] | None = None,
        element: Element | None = None,
        memory: Memory | None = None,
        origin: Iterable[Size] | Literal["same"] | None = "same",
    ) -> TensorType:
        """This type with some parts changed. A new shape comes without `valid` or `origin`."""
        element, memory = element or self.element, memory or self.memory
        if origin == "same":
            origin = self.origin if shape is None else None
        if shape is None:
            return TensorType(self.extents, element, memory, self.valid, origin)
        return TensorType(shape, element, memory, None, origin)

    def verify(self) -> None:
        element = self.element
        if self.rank > MAX_RANK:
            raise VerifyException(f"rank {self.rank} is over the limit of {MAX_RANK}")
        for keyword, sizes in (("valid", self.shape), ("origin", self.origin)):
            if len(sizes) != self.rank:
                raise VerifyException(
                    f"{keyword} {spell(sizes)} does not have the tensor's rank, {self.rank}"
                )
        for extent, valid in zip(self.extents, self.shape, strict=True):
            if exceeds(0, extent) or exceeds(0, valid):
                raise VerifyException(f"extent {extent if exceeds(0, extent) else valid} is negative")
            if exceeds(valid, extent):
                raise VerifyException(f"valid extent {valid} is over the reserved extent {extent}")
        if prod(max(n, 1) for n in self.extents if isinstance(n, int)) * element.size > MAX_SIZE:
            raise VerifyException(f"extents {spell(self.extents)} span more than 2^63 bytes")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        start = parser.pos
        parameters = _parse_plain(parser) or _parse_any(parser)
        try:
            cls.new(parameters)
        except VerifyException as error:
            parser.raise_error(str(error), start)
        note_position(parameters[0], parser.lexer.input, start)
        return parameters

    def print_parameters(self, printer: Printer) -> None:
        parts = [spell(self.extents), self.element.spelling]
        if self.memory is not Memory.GM:
            parts.append(self.memory)
        if self.valid is not None:
            parts.append(f"valid {spell(self.valid)}")
        if self.has_origin:
            parts.append(f"origin {spell(self.origin)}")
        printer.print_string(f"<{', '.join(parts)}>")


def _parse_plain(parser: AttrParser) -> Sequence[Attribute] | None:
    """Reads a type of plain numbers in one step. Token by token, those take half of the time to parse a file."""
    match = _PLAIN.match(parser.lexer.input.content, parser.pos)
    if match is None or (element := Element.from_spelling(match[2])) is None:
        return None
    parser.lexer.pos = match.end()
    parser.parse_punctuation("<")  # which takes the token after the type next
    extents = tuple(map(int, match[1].split(",")))
    return _parameters(extents, element.ir_type, Memory.UB if match[3] else Memory.GM, None, None)


def _parse_any(parser: AttrParser) -> Sequence[Attribute]:
    with parser.in_angle_brackets():
        extents = parse_sizes(parser)
        parser.parse_punctuation(",")
        element = parser.parse_type()
        element = known.ir_type if (known := Element.from_type(element)) else element
        memory, clauses = Memory.GM, dict[str, tuple[Size, ...]]()
        expected = [*Memory, "valid", "origin"]
        while expected and parser.parse_optional_punctuation(","):
            word = parser.parse_optional_keyword_in(expected)
            if word is None:
                parser.raise_error(f"expected one of {', '.join(expected)}")
            if word in ("valid", "origin"):
                clauses[word] = parse_sizes(parser)
            else:
                memory = Memory(word)
            expected = {"valid": ["origin"], "origin": []}.get(word, ["valid", "origin"])
    return _parameters(extents, element, memory, clauses.get("valid"), clauses.get("origin"))


def tensor_type(value: SSAValue) -> TensorType:
    """The type of a value that is known to be a tensor."""
    if not isinstance(value.type, TensorType):
        raise VerifyException(f"expected an !ascend.tensor, not {value.type}")
    return value.type


def static(sizes: Iterable[Size]) -> tuple[int, ...]:
    """Sizes whose names are all bound."""
    sizes = tuple(sizes)
    for size in sizes:
        if not isinstance(size, int):
            raise unbound(name for size in sizes for name in names(size))
    return cast("tuple[int, ...]", sizes)


def unbound(missing: Iterable[str]) -> CompileError:
    listed = sorted(set(missing))
    return CompileError(
        f"error: no value for the size{'s' if len(listed) > 1 else ''} {', '.join(listed)}; give "
        f"sizes={{'{listed[0]}': ...}} in Python, --size {listed[0]}=... to the command, "
        f'or sizes="{listed[0]}=..." to the pass'
    )


def _parameters(
    extents: tuple[Size, ...],
    element: Attribute,
    memory: Memory,
    valid: Iterable[Size] | None,
    origin: Iterable[Size] | None,
) -> tuple[Attribute, ...]:
    origin = None if origin is None else tuple(origin)
    at_zero = origin is None or origin == (0,) * len(extents)
    return (
        SizesAttr(extents),
        element,
        _MEMORIES[memory],
        _NONE if valid is None else SizesAttr(tuple(valid)),
        _NONE if origin is None or at_zero else SizesAttr(origin),
    )
