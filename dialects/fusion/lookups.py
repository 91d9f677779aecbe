"""The reads and writes whose addresses depend on data.

Each is a strided access with further terms: at each point of the nest, every index operand adds its value times a
stride. The other clauses say what is in range, and how to name an index that is not.
"""

from __future__ import annotations

from abc import ABC
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Data, SSAValue
from xdsl.irdl import (
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryWriteEffect
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import Memory
from ..ascend.base import FLOATS, INDICES, INTEGERS, require_element
from ..ascend.lookups import Update, UpdateAttr
from ..interfaces import PureUnlessDontTouch
from ..layout import overlaps_itself
from ..sizes import spell
from ..tensor import TensorType
from ..tiling.syntax import parse_amount, parse_value, parse_word
from .attributes import Access, AccessAttr, Extents, JoinMethod, JoinMethodAttr, parse_numbers
from .memory import (
    AccessOp,
    ReadingOp,
    WritingOp,
    parse_result_type,
    parse_values,
    print_result_type,
    print_values,
    static_type,
)


class IndexedAxis(NamedTuple):
    """An axis of a table that an index points into."""

    number: int
    extent: int
    stride: int


@dataclass(frozen=True)
class Indexing:
    axes: tuple[IndexedAxis, ...]
    """One for each index operand."""
    shape: Extents
    """Of the index tensors in the graph."""
    position: Access
    """Which of their elements each point of the nest uses."""


@irdl_attr_definition
class IndexingAttr(Data[Indexing]):
    """What the indices of a `fusion.gather` or a `fusion.scatter` point into, and where they come from.

    ```mlir
    #fusion.indexing<axis 0 extent 5000 stride 576, of [3, 41] at 0 [1, 0]>
    ```

    There is an `axis` for each index. The rest is for errors, which give an index's position in the graph's tensor:
    that tensor's shape, and the offset and the strides at which the nest walks it.
    """

    name = "fusion.indexing"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Indexing:
        def after(keyword: str) -> int:
            parser.parse_keyword(keyword)
            return parse_amount(parser)

        with parser.in_angle_brackets():
            axes: list[IndexedAxis] = []
            while not (axes and parser.parse_optional_keyword("of")):
                axes.append(IndexedAxis(after("axis"), after("extent"), after("stride")))
                parser.parse_punctuation(",")
            return Indexing(tuple(axes), parse_numbers(parser), Access(after("at"), parse_numbers(parser)))

    def print_parameter(self, printer: Printer) -> None:
        axes = "".join(f"axis {a.number} extent {a.extent} stride {a.stride}, " for a in self.data.axes)
        offset, strides = self.data.position
        printer.print_string(f"<{axes}of {spell(self.data.shape)} at {offset} {spell(strides)}>")


class LookupOp(AccessOp, ABC):
    """What `fusion.gather` and `fusion.scatter` share."""

    indexing_attr = prop_def(IndexingAttr, prop_name="indexing")
    negative_indices = opt_prop_def(UnitAttr)
    by = opt_prop_def(JoinMethodAttr)

    @property
    def index_values(self) -> Sequence[SSAValue]:
        return self.operands[-1 - len(self.indexing.axes) : -1]

    @property
    def indexing(self) -> Indexing:
        return self.indexing_attr.data

    @property
    def method(self) -> JoinMethod | None:
        return None if self.by is None else self.by.data

    @method.setter
    def method(self, method: JoinMethod | None) -> None:
        self.by = None if method is None else JoinMethodAttr(method)

    def lowest(self, axis: IndexedAxis) -> int:
        """The least index that is in range."""
        return -axis.extent if self.negative_indices else 0

    def remap(self, moved: Callable[[Access], Access]) -> None:
        super().remap(moved)
        self.indexing_attr = IndexingAttr(replace(self.indexing, position=moved(self.indexing.position)))

    def reachable(self) -> tuple[Extents, Access]:
        """The nest, with one more axis for each index."""
        axes, (offset, strides) = self.indexing.axes, self.access
        extents = (*self.tensor.static_shape, *(axis.extent for axis in axes))
        return extents, Access(offset, (*strides, *(axis.stride for axis in axes)))

    def verify_lookup(self, indices: Sequence[SSAValue], *methods: JoinMethod) -> None:
        indexing, tensor = self.indexing, static_type((*self.results, *self.operands)[0])
        if len(indices) != len(indexing.axes):
            raise VerifyException(f"{self.name} has {len(indices)} indices for {len(indexing.axes)} axes")
        for index in map(static_type, indices):
            require_element(self, "indices", index, *INDICES)
            if index.shape != tensor.shape or Memory.GM in (index.memory, tensor.memory):
                raise VerifyException(
                    f"{self.name} works in ub, with an index for each element of {spell(tensor.shape)}"
                )
        if any(axis.extent < 1 for axis in indexing.axes):
            raise VerifyException("an indexed axis needs an extent of 1 or more")
        position = indexing.position
        if len(position.strides) != tensor.rank or not all(
            0 <= end < prod(indexing.shape) for end in position.bounds(tensor.static_shape)
        ):
            raise VerifyException(
                f"{position.offset} {spell(position.strides)} does not walk a nest of {spell(tensor.shape)} "
                f"within indices of {spell(indexing.shape)}"
            )
        if self.method not in (None, *methods):
            raise VerifyException(f"{self.name} works by {' or '.join(methods)}, not by {self.method}")

    @classmethod
    def parse_lookup(cls, parser: Parser) -> tuple[list[SSAValue], dict[str, Attribute]]:
        """The indices and then the buffer, and the properties."""
        buffer = parse_value(parser)
        with parser.in_square_brackets():
            indices = parse_values(parser)
        offset, strides = cls.parse_access(parser)
        if strides is None:
            parser.raise_error("expected strides")
        start, indexing = parser.pos, parser.parse_attribute()
        if not isinstance(indexing, IndexingAttr):
            parser.raise_error(f"expected a #fusion.indexing, not {indexing}", start)
        negative = parser.parse_optional_keyword("negative_indices") is not None
        properties = _properties(Access(offset, strides), indexing.data, negative)
        if parser.parse_optional_keyword("by"):
            properties["by"] = JoinMethodAttr(parse_word(parser, JoinMethod))
        return [*indices, buffer], properties

    def print_lookup(self, printer: Printer) -> None:
        print_values(printer, [self.buffer])
        with printer.in_square_brackets():
            printer.print_list(self.index_values, printer.print_ssa_value)
        self.print_access(printer)
        printer.print_string(f" {self.indexing_attr}" + " negative_indices" * bool(self.negative_indices))
        printer.print_string(f" by {self.method}" * bool(self.method))


@irdl_op_definition
class GatherOp(LookupOp, ReadingOp):
    """A `fusion.read` in which each index moves the element's address along an axis of the table.

    ```mlir
    %i = fusion.read %ids strides [1, 0] : !ascend.tensor<[123, 576], i64, ub>
    %rows = fusion.gather %table[%i] strides [0, 1]
        #fusion.indexing<axis 0 extent 5000 stride 576, of [3, 41] at 0 [1, 0]> by copy
        : !ascend.tensor<[123, 576], f16, ub>
    ```

    The indices have the result's shape. An index out of range is an error, and with `negative_indices`, -1 is the
    last element. `by copy` loads a row for each index. `by gather` loads all that the tile's indices could point
    at, and picks from that in UB. Left out, it is chosen with the schedule.
    """

    name = "fusion.gather"

    indices = var_operand_def(TensorType)
    source = operand_def(TensorType)

    traits = traits_def(PureUnlessDontTouch())

    @classmethod
    def of(
        cls,
        buffer: SSAValue,
        indices: Sequence[SSAValue],
        access: Access,
        indexing: Indexing,
        negative_indices: bool,
        tensor: TensorType,
    ) -> GatherOp:
        properties = _properties(access, indexing, negative_indices)
        return cls.create(operands=[*indices, buffer], properties=properties, result_types=[tensor])

    def verify_(self) -> None:
        self.verify_lookup(self.indices, JoinMethod.COPY, JoinMethod.GATHER)
        super().verify_()

    @classmethod
    def parse(cls, parser: Parser) -> GatherOp:
        operands, properties = cls.parse_lookup(parser)
        attributes, tensor = parser.parse_optional_attr_dict(), parse_result_type(parser)
        return cls.create(
            operands=operands, properties=properties, attributes=attributes, result_types=[tensor]
        )

    def print(self, printer: Printer) -> None:
        self.print_lookup(printer)
        print_result_type(printer, self)


@irdl_op_definition
class ScatterOp(LookupOp, WritingOp):
    """A `fusion.write` with the addresses of a `fusion.gather`, whose values `replace` those there or `add` to them.

    ```mlir
    fusion.scatter add %v to %total[%i] strides [0, 1]
        #fusion.indexing<axis 0 extent 12 stride 40, of [300] at 0 [1, 0]> by copy
    ```

    Points that differ only along an axis of stride 0 may meet at one element. There is at most one such axis, which
    is `ordered` in the group. `by copy` stores a row for each index, atomically to add. `by scalar` goes element by
    element, on one core unless the tiles share no line of memory.
    """

    name = "fusion.scatter"

    kind = prop_def(UpdateAttr)
    updates = operand_def(TensorType)
    indices = var_operand_def(TensorType)
    destination = operand_def(TensorType)

    traits = traits_def(MemoryWriteEffect())

    @classmethod
    def of(
        cls,
        kind: Update,
        value: SSAValue,
        buffer: SSAValue,
        indices: Sequence[SSAValue],
        access: Access,
        indexing: Indexing,
        negative_indices: bool,
    ) -> ScatterOp:
        properties = {"kind": UpdateAttr(kind), **_properties(access, indexing, negative_indices)}
        return cls.create(operands=[value, *indices, buffer], properties=properties)

    @property
    def adds(self) -> bool:
        return self.kind.data is Update.ADD

    @property
    def ordered_axes(self) -> list[int]:
        walk = enumerate(zip(self.tensor.static_shape, self.access.strides, strict=True))
        return [axis for axis, (extent, stride) in walk if extent > 1 and not stride]

    def verify_(self) -> None:
        self.verify_lookup(self.indices, JoinMethod.COPY, JoinMethod.SCALAR)
        super().verify_()
        if self.adds:
            require_element(self, "updates", self.tensor, *FLOATS, *INTEGERS)
        (extents, access), ordered = self.reachable(), self.ordered_axes
        if overlaps_itself([1 if a in ordered[:1] else n for a, n in enumerate(extents)], access.strides):
            raise VerifyException(
                f"strides {spell(access.strides)} make a scatter of shape {spell(extents)} overlap itself "
                "along more than one axis of stride 0"
            )

    @classmethod
    def parse(cls, parser: Parser) -> ScatterOp:
        kind, value = UpdateAttr(parse_word(parser, Update)), parse_value(parser)
        parser.parse_keyword("to")
        operands, properties = cls.parse_lookup(parser)
        return cls.create(
            operands=[value, *operands],
            properties={"kind": kind, **properties},
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.kind.data}")
        print_values(printer, [self.value])
        printer.print_string(" to")
        self.print_lookup(printer)
        printer.print_op_attributes(self.attributes)


def _properties(access: Access, indexing: Indexing, negative_indices: bool) -> dict[str, Attribute]:
    properties: dict[str, Attribute] = {"access": AccessAttr(access), "indexing": IndexingAttr(indexing)}
    return properties | ({"negative_indices": UnitAttr()} if negative_indices else {})
