"""Launches, and the groups that they consist of."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence

from xdsl.dialects.builtin import I64, ArrayAttr, IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, opt_prop_def, prop_def, region_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, NoTerminator
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import BLOCK, Memory
from ..ascend.directives import Text
from ..interfaces import TensorOpInterface
from ..signature import functions
from ..sizes import spell
from ..structure import StructuralKey
from ..tensor import SizesAttr, static, tensor_type
from ..tiling.syntax import parse_amount, parse_word
from .attention import ATTENTION_FIELDS, AttentionBody, is_attention
from .attributes import (
    Extents,
    IteratorType,
    IteratorTypeAttr,
    Schedule,
    ScheduleAttr,
    Unit,
    UnitKindAttr,
    parse_numbers,
)
from .lookups import LookupOp, ScatterOp
from .memory import AccessOp, BufferOp, PickOp, ReadingOp, WritingOp, choices, static_type
from .products import ProductBody, is_product
from .reductions import reduced_extents, verify_reductions
from .values import MergeOp

_UNITS = {unit: UnitKindAttr(unit) for unit in Unit}
_ITERATORS = {kind: IteratorTypeAttr(kind) for kind in IteratorType}
_CUBE_FIELDS = ("inner_tile", "inner_buffers", "lhs_depth", "band", "unit_flag", "lead", "vector_tile")


@irdl_op_definition
class LaunchOp(IRDLOperation):
    """The groups of one kernel, in no particular order. Launches run one after another.

    ```mlir
    fusion.launch "relu_concat" {
      ...
    }
    ```

    Its cores do not wait for each other, so a launch cannot read a buffer that it writes.
    """

    name = "fusion.launch"

    kernel_name = prop_def(StringAttr)
    body = region_def("single_block")

    traits = traits_def(HasParent(FuncOp), NoTerminator())

    custom_directives = (Text,)
    assembly_format = "custom<Text>($kernel_name) attr-dict-with-keyword $body"

    @classmethod
    def of(cls, name: str, groups: Iterable[GroupOp]) -> LaunchOp:
        return cls.create(properties={"kernel_name": StringAttr(name)}, regions=[Region(Block(groups))])

    @property
    def groups(self) -> list[GroupOp]:
        return [op for op in self.body.block.ops if isinstance(op, GroupOp)]

    def verify_(self) -> None:
        groups = self.groups
        if self.body.block.args or not groups or len(groups) != len(self.body.block.ops):
            raise VerifyException("a fusion.launch holds one or more fusion.group, and nothing else")
        if len(groups) > 1 and any(group.unit is not Unit.VECTOR for group in groups):
            raise VerifyException("only groups on the vector unit can share a launch")
        written = _buffers(write for group in groups for write in group.writes)
        for buffer in _buffers(read for group in groups for read in group.reads) & written:
            raise VerifyException(
                f"this launch both reads and writes %{buffer.name_hint or 'buffer'}; put the read in a later one"
            )


@irdl_op_definition
class GroupOp(IRDLOperation):
    """A loop nest over strided reads and writes of `gm`, whose tiles can be computed in any order.

    ```mlir
    fusion.group [4096, 5] [parallel, whole] #fusion.schedule<cores = 8, tile = [512, 5], buffers = 2> {
      %a = fusion.read %x strides [3, 1] : !ascend.tensor<[4096, 3], f32, ub>
      %b = fusion.read %y strides [2, 1] : !ascend.tensor<[4096, 2], f32, ub>
      %r = ascend.relu %b : !ascend.tensor<[4096, 2], f32, ub>
      %c = fusion.merge %a, %r from axis 1 at [0, 3] : !ascend.tensor<[4096, 5], f32, ub>
      fusion.write %c to %out strides [5, 1]
    }
    ```

    The body is written on whole tensors, and each write has the group's extents. A `parallel` axis may be cut
    into tiles, and a `whole` one may not. Two clauses may come before the schedule:

    - `instances 3` runs the group that often, with `fusion.pick` choosing the buffers.
    - `aligned from 1` pads UB so that each row of the axes from that one on starts a block, as transposes need.

    With `reduction` axes, `ascend.reduce` over just those gives a value with extent 1 on them, which can be written
    too. `ascend.broadcast` gives it the group's extents again, and `ascend.cumsum` runs along the one such axis.

    A group `on cube` with extents is a tiled product. Its axes are the batch axes, m, n, and k as a `reduction`.
    It holds an `ascend.matmul` of reads in `gm`. The cube applies a relu or a cast in `gm` as it stores the
    product, and what follows an `ascend.load` of it runs on the vector cores. Or it holds one
    `ascend.attention`, and its axes are those of the scores.

    A group without extents is not tiled, so its schedule has only `cores`. One `on cube` holds ops placed in `l1`
    and `l0`. One `on aicpu` or `on custom` works on dense `gm` tensors: elementwise ops that the vector unit lacks,
    or one op that brings a kernel of its own.
    """

    name = "fusion.group"

    on = prop_def(UnitKindAttr)
    extents_attr = prop_def(SizesAttr, prop_name="extents")
    iterator_types = prop_def(ArrayAttr[IteratorTypeAttr])
    instances_attr = opt_prop_def(IntegerAttr[I64], prop_name="instances")
    aligned_attr = opt_prop_def(IntegerAttr[I64], prop_name="aligned_from")
    schedule_attr = opt_prop_def(ScheduleAttr, prop_name="schedule")
    body = region_def("single_block")

    traits = traits_def(HasParent(LaunchOp), NoTerminator())

    @classmethod
    def of(
        cls,
        body: Sequence[Operation] | Region,
        extents: Extents = (),
        iterators: Iterable[IteratorType] = (),
        unit: Unit = Unit.VECTOR,
    ) -> GroupOp:
        properties: dict[str, Attribute] = {
            "on": _UNITS[unit],
            "extents": SizesAttr(extents),
            "iterator_types": ArrayAttr(_ITERATORS[kind] for kind in iterators),
        }
        return cls.create(
            properties=properties, regions=[body if isinstance(body, Region) else Region(Block(body))]
        )

    @property
    def unit(self) -> Unit:
        return self.on.data

    @property
    def extents(self) -> Extents:
        return static(self.extents_attr.data)

    @property
    def iterators(self) -> tuple[IteratorType, ...]:
        return tuple(kind.data for kind in self.iterator_types)

    @iterators.setter
    def iterators(self, iterators: Iterable[IteratorType]) -> None:
        self.iterator_types = ArrayAttr(_ITERATORS[kind] for kind in iterators)

    @property
    def instances(self) -> int:
        return 1 if self.instances_attr is None else self.instances_attr.value.data

    @instances.setter
    def instances(self, count: int) -> None:
        self.instances_attr = None if count == 1 else IntegerAttr(count, i64)

    @property
    def aligned_from(self) -> int:
        """0 if the group pads no rows."""
        return 0 if self.aligned_attr is None else self.aligned_attr.value.data

    @aligned_from.setter
    def aligned_from(self, axis: int) -> None:
        self.aligned_attr = IntegerAttr(axis, i64) if axis else None

    @property
    def schedule(self) -> Schedule:
        return Schedule() if self.schedule_attr is None else self.schedule_attr.data

    @schedule.setter
    def schedule(self, schedule: Schedule) -> None:
        self.schedule_attr = ScheduleAttr(schedule) if schedule.given else None

    @property
    def is_tiled(self) -> bool:
        return self.unit is Unit.VECTOR or bool(self.extents_attr.data)

    @property
    def is_product(self) -> bool:
        """Whether it is a tiled `ascend.matmul`."""
        return self.unit is Unit.CUBE and self.is_tiled and is_product(self.body.block.ops)

    @property
    def is_attention(self) -> bool:
        return self.unit is Unit.CUBE and self.is_tiled and is_attention(self.body.block.ops)

    @property
    def reads(self) -> list[ReadingOp]:
        return [op for op in self.body.block.ops if isinstance(op, ReadingOp)]

    @property
    def writes(self) -> list[WritingOp]:
        return [op for op in self.body.block.ops if isinstance(op, WritingOp)]

    @property
    def lookups(self) -> list[LookupOp]:
        return [op for op in self.body.block.ops if isinstance(op, LookupOp)]

    @property
    def merges(self) -> list[MergeOp]:
        return [op for op in self.body.block.ops if isinstance(op, MergeOp)]

    @property
    def reduction_axes(self) -> tuple[int, ...]:
        return tuple(axis for axis, kind in enumerate(self.iterators) if kind is IteratorType.REDUCTION)

    @property
    def shared_rank(self) -> int:
        """How many leading axes all values of the body share. The parts of a merge differ on the others."""
        return min((merge.axis for merge in self.merges), default=len(self.extents_attr.data))

    def verify_(self) -> None:
        block = self.body.block
        for op in block.ops:
            self._verify_member(op)
        if block.args:
            raise VerifyException("the body of a group takes no arguments")
        if self.unit is Unit.VECTOR:
            self._verify_nest()
            self._verify_schedule()
            if others := [name for name in self.schedule.given if name in _CUBE_FIELDS]:
                raise VerifyException(f"{others[0]} is for the schedule of a group on cube")
        elif self.unit is Unit.CUBE and self.is_tiled:
            self._verify_cube_nest()
            self._verify_schedule()
        elif any(op.tensor.memory is Memory.GM and not op.is_dense for op in (*self.reads, *self.writes)):
            raise VerifyException("a value that stays in gm is a dense buffer, with no offset or strides")
        elif self.extents_attr.data or self.iterators or self.instances_attr or self.aligned_attr:
            raise VerifyException(f"a group on {self.unit} is not tiled, so it has no extents or instances")
        elif others := [name for name in self.schedule.given if name != "cores"]:
            raise VerifyException(f"a group on {self.unit} is not tiled, so its schedule has no {others[0]}")

    def _verify_member(self, op: Operation) -> None:
        def is_inside(value: SSAValue) -> bool:
            return value.owner.parent is self.body.block

        if op.regions or not isinstance(op, AccessOp | PickOp | TensorOpInterface):
            raise VerifyException(
                f"{op.name} cannot stand in a group: it does not implement TensorOpInterface"
            )
        if isinstance(op, LookupOp) and self.unit is not Unit.VECTOR:
            raise VerifyException(f"{op.name} needs a group on the vector unit, not on {self.unit}")
        values, buffers = list(op.operands), list[SSAValue]()
        if isinstance(op, AccessOp):
            buffers = [buffer for buffer, _ in choices(values.pop())]
        elif isinstance(op, PickOp):
            values = []
            if len(op.shifts) != self.instances:
                raise VerifyException(
                    f"fusion.pick has {len(op.shifts)} shifts for {self.instances} instances"
                )
        if not all(map(is_inside, values)):
            raise VerifyException(f"{op.name} uses a value from outside its group; use fusion.read")
        if any(map(is_inside, buffers)):
            raise VerifyException(f"the buffer of {op.name} must come from outside the group")

    def _verify_cube_nest(self) -> None:
        self._verify_extents()
        if self.instances_attr or self.aligned_attr:
            raise VerifyException("a group on cube has no instances or aligned rows")
        if self.is_attention:
            AttentionBody.of(self.body.block.ops, self.extents)
            if self.iterators != product_iterators(len(self.extents)):
                raise VerifyException(
                    "the keys of an attention are a reduction, and its other axes are parallel"
                )
            if others := [name for name in self.schedule.given if name not in ATTENTION_FIELDS]:
                raise VerifyException(
                    f"the schedule of an attention has {', '.join(ATTENTION_FIELDS)}, not {others[0]}"
                )
        elif self.schedule.lead:
            raise VerifyException("lead is for the schedule of an attention")
        elif self.is_product:
            ProductBody.of(self.body.block.ops, self.extents)
            if self.iterators != product_iterators(len(self.extents)):
                raise VerifyException(
                    "the last axis of a product is a reduction, and the others are parallel"
                )

    def _verify_extents(self) -> None:
        extents = self.extents_attr.data
        if len(extents) != len(self.iterators) or not all(isinstance(n, int) and n > 0 for n in extents):
            raise VerifyException(
                f"extents {spell(extents)} must be numbers of 1 or more, one for each iterator"
            )
        if not self.writes:
            raise VerifyException("a group needs a fusion.write")

    def _verify_nest(self) -> None:
        self._verify_extents()
        extents, iterators = self.extents_attr.data, self.iterators
        for op in self.body.block.ops:
            for tensor in () if isinstance(op, PickOp) else map(static_type, op.results):
                if tensor.memory is not Memory.UB or tensor.valid is not None or tensor.has_origin:
                    raise VerifyException(
                        f"on the vector unit, {op.name} must give a plain ub tensor, not {tensor}"
                    )
        verify_reductions(self.body.block.ops, self.extents, self.reduction_axes)
        if self.schedule.split and not self.reduction_axes:
            raise VerifyException("split is for a group with a reduction axis")
        for write in self.writes:
            if write.tensor.shape not in (extents, reduced_extents(self.extents, self.reduction_axes)):
                raise VerifyException(
                    f"a write of shape {spell(write.tensor.shape)} is in a group of {spell(extents)}"
                )
            if len(set(choices(write.buffer))) != self.instances:
                raise VerifyException(
                    f"each of the group's {self.instances} instances must write a place of its own"
                )
            for axis in write.ordered_axes if isinstance(write, ScatterOp) else ():
                if iterators[axis] not in (IteratorType.ORDERED, IteratorType.WHOLE):
                    raise VerifyException(f"a scatter has stride 0 on axis {axis}, so that must be ordered")
        if iterators.count(IteratorType.ORDERED) > 1:
            raise VerifyException("a group has at most one ordered axis")
        if not 0 <= self.aligned_from <= self.shared_rank:
            raise VerifyException(
                f"rows can be aligned from axis 1 to {self.shared_rank}, not {self.aligned_from}"
            )
        for axis in range(self.aligned_from or self.shared_rank, len(extents)):
            if iterators[axis] not in (IteratorType.WHOLE, IteratorType.REDUCTION):
                raise VerifyException(f"axis {axis} is part of a merged or aligned row, so it must be whole")
        if self.reduction_axes and any(isinstance(write, ScatterOp) for write in self.writes):
            raise VerifyException("a group with a reduction axis cannot scatter")

    def _verify_schedule(self) -> None:
        tile, order, extents = self.schedule.tile, self.schedule.order, self.extents
        if order is not None and sorted(order) != list(range(len(extents))):
            raise VerifyException(
                f"order {spell(order)} must list each of the group's {len(extents)} axes once"
            )
        if tile is None:
            return
        if len(tile) != len(extents) or any(a > b for a, b in zip(tile, extents, strict=True)):
            raise VerifyException(
                f"tile {spell(tile)} does not lie within the group's extents {spell(extents)}"
            )
        for axis, kind in enumerate(self.iterators):
            is_whole = kind is IteratorType.WHOLE or axis >= (self.aligned_from or self.shared_rank)
            if is_whole and tile[axis] != extents[axis]:
                raise VerifyException(
                    f"tile {spell(tile)} cuts axis {axis}, which is whole: it must keep its extent of {extents[axis]}"
                )

    @classmethod
    def parse(cls, parser: Parser) -> GroupOp:
        unit = parse_word(parser, Unit) if parser.parse_optional_keyword("on") else Unit.VECTOR
        extents, iterators = (), list[IteratorType]()
        if unit is Unit.VECTOR or parser.lexer.input.content.startswith("[", parser.pos):
            extents = parse_numbers(parser)
            iterators = parser.parse_list(parser.Delimiter.SQUARE, lambda: parse_word(parser, IteratorType))
        instances = parse_amount(parser) if parser.parse_optional_keyword("instances") else 1
        aligned_from = 0
        if parser.parse_optional_keyword("aligned"):
            parser.parse_keyword("from")
            aligned_from = parse_amount(parser)
        start = parser.pos
        schedule = parser.parse_attribute() if parser.lexer.input.content.startswith("#", start) else None
        if schedule is not None and not isinstance(schedule, ScheduleAttr):
            parser.raise_error(f"expected a #fusion.schedule, not {schedule}", start)
        attributes = parser.parse_optional_attr_dict_with_keyword()
        op = cls.of(parser.parse_region(), extents, iterators, unit)
        op.instances, op.aligned_from, op.schedule_attr = instances, aligned_from, schedule
        op.attributes |= attributes.data if attributes else {}
        return op

    def print(self, printer: Printer) -> None:
        if self.unit is not Unit.VECTOR:
            printer.print_string(f" on {self.unit}")
        if self.is_tiled:
            printer.print_string(f" {spell(self.extents_attr.data)} [{', '.join(self.iterators)}]")
        if self.instances_attr:
            printer.print_string(f" instances {self.instances}")
        if self.aligned_attr:
            printer.print_string(f" aligned from {self.aligned_from}")
        if self.schedule_attr:
            printer.print_string(f" {self.schedule_attr}")
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body)


class FusionKey(StructuralKey):
    """Equal for two launches, or two groups, that lower to the same code."""

    def _describe(self, outer: SSAValue) -> Hashable:
        super()._describe(outer)
        # A buffer under one block is stored in its own way.
        return min(tensor_type(outer).device_bytes, BLOCK)


def iterators_for(rank: int, whole_from: int) -> list[IteratorType]:
    return [IteratorType.PARALLEL] * whole_from + [IteratorType.WHOLE] * (rank - whole_from)


def product_iterators(rank: int) -> tuple[IteratorType, ...]:
    return (IteratorType.PARALLEL,) * (rank - 1) + (IteratorType.REDUCTION,)


def is_fused(function: FuncOp) -> bool:
    """Whether a function is in the `fusion` dialect."""
    return any(isinstance(op, LaunchOp | BufferOp) for block in function.body.blocks for op in block.ops)


def launches(root: ModuleOp | FuncOp) -> Iterator[LaunchOp]:
    for function in functions(root) if isinstance(root, ModuleOp) else [root]:
        yield from (op for block in function.body.blocks for op in block.ops if isinstance(op, LaunchOp))


def _buffers(ops: Iterable[AccessOp]) -> set[SSAValue]:
    return {buffer for op in ops for buffer, _ in choices(op.buffer)}
