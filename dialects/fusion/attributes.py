"""The types and attributes of the `fusion` dialect: strided accesses, schedules, and the words that ops choose from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import auto
from typing import Any, NamedTuple, TypeAlias

from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Data, ParametrizedAttribute, SpacedOpaqueSyntaxAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from ...hardware.errors import suggest
from ..layout import dense_strides, replaced
from ..sizes import spell
from ..tiling.buffers import MAX_COPIES
from ..tiling.syntax import parse_amount

Extents: TypeAlias = tuple[int, ...]


class Access(NamedTuple):
    """The flat index `offset + sum(i * strides)` at each point `i` of a loop nest."""

    offset: int
    strides: tuple[int, ...]

    @staticmethod
    def dense(extents: Sequence[int]) -> Access:
        return Access(0, dense_strides(extents))

    def plus(self, other: Access, scale: int) -> Access:
        strides = tuple(a + b * scale for a, b in zip(self.strides, other.strides, strict=True))
        return Access(self.offset + other.offset * scale, strides)

    def bounds(self, extents: Sequence[int]) -> tuple[int, int]:
        """The lowest and the highest index."""
        reaches = [stride * (extent - 1) for stride, extent in zip(self.strides, extents, strict=True)]
        return self.offset + sum(r for r in reaches if r < 0), self.offset + sum(r for r in reaches if r > 0)

    def dense_from(self, extents: Sequence[int]) -> int:
        """The first of the trailing axes that together are one contiguous run."""
        axis, run = len(extents), 1
        while axis and (extents[axis - 1] == 1 or self.strides[axis - 1] == run):
            axis, run = axis - 1, run * extents[axis - 1]
        return axis

    def advanced(self, axis: int, steps: int) -> Access:
        """For a nest that starts `steps` further along `axis`."""
        return Access(self.offset + steps * self.strides[axis], self.strides)

    def mirrored(self, axis: int, extent: int) -> Access:
        """For a nest that walks `axis` backwards."""
        last = self.advanced(axis, extent - 1)
        return Access(last.offset, replaced(self.strides, axis, -self.strides[axis]))

    def factored(self, axis: int, inner: int) -> Access:
        """For a nest in which `axis` has become two, the second of extent `inner`."""
        strides = self.strides
        return Access(self.offset, (*strides[:axis], strides[axis] * inner, *strides[axis:]))


@dataclass(frozen=True)
class Schedule:
    """How a group is cut up. A field that is None is left to `fusion-select-schedule`."""

    cores: int | None = None
    tile: Extents | None = None
    buffers: int | None = None
    order: tuple[int, ...] | None = None
    scratch: int | None = None
    inner_tile: Extents | None = None
    inner_buffers: int | None = None
    lhs_depth: int | None = None
    split: int | None = None
    band: int | None = None
    unit_flag: int | None = None
    lead: int | None = None
    vector_tile: Extents | None = None

    @property
    def given(self) -> dict[str, int | Extents]:
        """The fields that have a value."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def __str__(self) -> str:
        return ", ".join(
            f"{name} = {value if isinstance(value, int) else spell(value)}"
            for name, value in self.given.items()
        )


class Unit(StrEnum):
    """What runs a group."""

    VECTOR = auto()
    CUBE = auto()
    AICPU = auto()
    CUSTOM = auto()
    """The vector cores, with a kernel that the group's one op writes itself."""


class IteratorType(StrEnum):
    PARALLEL = auto()
    """An axis that may be cut into tiles anywhere."""
    WHOLE = auto()
    """An axis that every tile holds in full."""
    ORDERED = auto()
    """An axis whose points one core takes in order, as a scatter's updates of one element."""
    REDUCTION = auto()
    """An axis that is summed over, or otherwise combined."""


class JoinMethod(StrEnum):
    """The instructions that put the parts of a merge, or the elements of a lookup, in their places."""

    COPY = auto()
    TRANSPOSE = auto()
    GATHER = auto()
    SCATTER = auto()
    SCALAR = auto()


@irdl_attr_definition
class PickedType(ParametrizedAttribute, TypeAttribute):
    """The result of `fusion.pick`: a `gm` buffer that differs from one instance of a group to the next."""

    name = "fusion.picked"


@irdl_attr_definition
class UnitKindAttr(EnumAttribute[Unit], SpacedOpaqueSyntaxAttribute):
    """What runs a group, such as `#fusion<unit cube>`."""

    name = "fusion.unit"


@irdl_attr_definition
class IteratorTypeAttr(EnumAttribute[IteratorType], SpacedOpaqueSyntaxAttribute):
    """Whether an axis may be cut into tiles: `#fusion<iterator parallel>` or `#fusion<iterator whole>`."""

    name = "fusion.iterator"


@irdl_attr_definition
class JoinMethodAttr(EnumAttribute[JoinMethod], SpacedOpaqueSyntaxAttribute):
    """How a merge is joined, such as `#fusion<join gather>`."""

    name = "fusion.join"


@irdl_attr_definition
class AccessAttr(Data[Access]):
    """An offset and a stride for each axis, in elements: `#fusion.access<4, [8, 1]>`."""

    name = "fusion.access"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Access:
        with parser.in_angle_brackets():
            offset = parse_amount(parser)
            parser.parse_punctuation(",")
            return Access(offset, parse_numbers(parser))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data.offset}, {spell(self.data.strides)}>")


@irdl_attr_definition
class ScheduleAttr(Data[Schedule]):
    """How a group is cut up. Any field may be left out, and `fusion-select-schedule` keeps those that are given.

    ```mlir
    #fusion.schedule<cores = 8, tile = [512, 64], buffers = 2, order = [1, 0]>
    ```

    | Field | Meaning |
    |---|---|
    | `cores` | The cores that share the tiles. A launch starts as many as any of its groups asks for. |
    | `tile` | The extent of a tile on each axis. The last tile of an axis may be shorter. |
    | `buffers` | The copies of each buffer that is loaded or stored, from 1 to 64. With 2, transfers overlap work. |
    | `order` | The axes from the outermost loop over tiles to the innermost. Without it, row-major. |
    | `scratch` | The most bytes of UB that one transpose or gather table may take. Without it, no limit. |
    | `split` | The cores that share each row of the reduction axes. They combine their results in order. |

    A `split` of a reduction needs a core for each part of each tile of rows, and cannot serve a `cumsum`. In an
    `order`, the reduction axes that are cut come last.

    In a product, `cores` counts cube cores, each of which brings its vector cores if the launch needs them. `tile`
    is the m and n of a tile and the k of one load into L1, with 1 on each batch axis, and `buffers` counts the
    copies there. These fields take the place of `order` and `scratch`:

    | Field | Meaning |
    |---|---|
    | `inner_tile` | The tile in L0. It differs from `tile` only in k. |
    | `inner_buffers` | The copies in L0A and L0B, and in L0C as far as they fit. |
    | `lhs_depth` | The k of each load of the left operand, if it differs from the tile's. |
    | `split` | The parts that k is cut into, for different cores. The vector cores add them up in order. |
    | `band` | The rows of tiles that the cores walk together, column by column, to share operands in L2. |
    | `unit_flag` | 1 to order the products and their stores by the unit flag, or 0 for flags between pipes. |
    | `vector_tile` | What a vector core takes at a time: rows of one tile or, with a split, any box of the product. |

    In a convolution, m counts windows and n output channels. Where the vector cores transpose the result back,
    `vector_tile` is columns of a tile.

    In attention the axes are batch, heads, queries and keys:

    | Field | Meaning |
    |---|---|
    | `tile` | A tile of scores. It has up to 512 keys: all of them, or a multiple of 64. |
    | `buffers` | The copies in L1 of a tile's keys, values and weights. |
    | `lead` | The tiles of scores, 1 to 4, that the cube computes before it needs the weights of the first. |
    | `split` | The parts of the keys, for different cores. The vector cores merge them in order. Not with `causal`. |
    | `vector_tile` | The rows of scores that a vector core takes at a time: a multiple of 8, or all that it has. |

    With `tile = [1, 4, 1, 512]`, four heads that share a key head bring all their queries. If a vector core takes
    all its rows at once, the 950 stores the scores straight to UB.
    """

    name = "fusion.schedule"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Schedule:
        start, known = parser.pos, [field.name for field in fields(Schedule)]
        given: dict[str, Any] = {}

        def parse_field() -> None:
            at, name = parser.pos, parser.parse_optional_identifier() or ""
            if name not in known:
                parser.raise_error(f"a schedule's fields are {', '.join(known)}{suggest(name, known)}", at)
            if name in given:
                parser.raise_error(f"the schedule gives {name} twice", at)
            parser.parse_punctuation("=")
            given[name] = parse_numbers(parser) if name.endswith(("tile", "order")) else parse_amount(parser)

        parser.parse_list(parser.Delimiter.ANGLE, parse_field)
        try:
            return cls(Schedule(**given)).data
        except VerifyException as error:
            parser.raise_error(str(error), start)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")

    def verify(self) -> None:
        for name, value in self.data.given.items():
            if not isinstance(value, int):
                if name != "order" and min(value, default=1) < 1:
                    raise VerifyException(f"each extent of {name} {spell(value)} must be 1 or more")
            elif name.endswith("buffers"):
                if not 1 <= value <= MAX_COPIES:
                    raise VerifyException(f"{name} must be from 1 to {MAX_COPIES}, not {value}")
            elif name == "unit_flag":
                if value not in (0, 1):
                    raise VerifyException(f"unit_flag must be 0 or 1, not {value}")
            elif value < 1:
                raise VerifyException(f"{name} must be 1 or more, not {value}")


def parse_numbers(parser: AttrParser) -> tuple[int, ...]:
    return tuple(parser.parse_list(parser.Delimiter.SQUARE, lambda: parse_amount(parser)))
