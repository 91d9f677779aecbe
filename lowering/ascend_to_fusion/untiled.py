"""Builds the groups that are not tiled: those on the AI CPU, on the cube, and with a kernel of their own."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from math import prod

from xdsl.ir import Operation, SSAValue

from ...dialects import fusion
from ...dialects.arithmetic import Function
from ...dialects.ascend import BitcastOp, CastOp, MoveOp
from ...dialects.casts import Rounding
from ...dialects.elements import Element
from ...dialects.fusion import Access, GroupOp, ReadOp, Unit, WriteOp
from ...dialects.interfaces import SUBGRAPH, ElementwiseInterface, StridedInterface, subgraph
from ...dialects.layout import Layout
from ...dialects.literals import encode
from ...dialects.locations import located
from ...dialects.tensor import SizesAttr, TensorType, tensor_type
from ...hardware.units import BLOCK, Memory, round_up
from .launches import Cause, LaunchList, PendingLaunch, new_buffer
from .nodes import Source, Splat
from .refinements import Nest
from .views import NodeView, Views

_VECTOR_SIDE = (Memory.GM, Memory.UB)


def add_custom_group(op: Operation, kernel: Hashable, views: Views, launches: LaunchList) -> None:
    """For an op that brings a kernel of its own. It reads and writes dense buffers."""
    cause = Cause(op, kernel, f"{op.name} has a kernel of its own")
    reads = {value: _whole_read(value, views.buffer(value, cause)) for value in dict.fromkeys(op.operands)}
    new = fusion.retyped(op, [reads[value].result for value in op.operands], *map(_in_gm, op.results))
    writes = [
        _whole_write(ours, views.define_buffer(old))
        for old, ours in zip(op.results, new.results, strict=True)
    ]
    body = [located(each, op) for each in (*reads.values(), new, *writes)]
    launches.add(GroupOp.of(body, unit=Unit.CUSTOM), cause._replace(kernel=op), [op])


def add_aicpu_group(op: ElementwiseInterface, kernel: Hashable, views: Views, launches: LaunchList) -> None:
    """For an elementwise op that the vector unit cannot compute. Each op of the body is one instruction."""
    cause = Cause(
        op, kernel, f"{op.name} runs on the AI CPU, as the vector unit cannot give its exact result"
    )
    builder = _AiCpuBuilder(tensor_type(op.results[0]), launches, cause)
    operands = [builder.add(_whole_read(value, views.buffer(value, cause))) for value in op.operands]
    builder.ops.append(_whole_write(op.emit_vector(builder, *operands), views.define_buffer(op.results[0])))
    group = GroupOp.of([located(each, op) for each in builder.ops], unit=Unit.AICPU)
    launches.add(group, cause._replace(kernel=("aicpu", op)), [op])


@dataclass
class _AiCpuBuilder:
    """A `VectorBuilder` whose values all lie in `gm`. An earlier launch fills a buffer with each constant."""

    result: TensorType
    launches: LaunchList
    cause: Cause
    ops: list[Operation] = field(default_factory=list[Operation])

    def add(self, op: Operation) -> SSAValue:
        self.ops.append(op)
        return op.results[0]

    def apply(self, function: Function, *operands: SSAValue) -> SSAValue:
        return self.add(fusion.function_op(function, operands))

    def cast(
        self, value: SSAValue, to: Element, rounding: Rounding | None = None, saturate: bool = False
    ) -> SSAValue:
        return self.add(CastOp(value, to, rounding, saturate))

    def bitcast(self, value: SSAValue, to: Element) -> SSAValue:
        return self.add(BitcastOp(value, to))

    def constant(self, number: float, element: Element) -> SSAValue:
        if element.bits < 8:
            return self.cast(self.constant(number, Element.F32), element)
        shape = self.result.static_shape
        filled = self.launches.copy(
            Splat(prod(shape), element, encode(number, element)), "constant", self.cause, shape
        )
        return self.add(_whole_read(filled.buffer, filled.buffer))


def _whole_read(value: SSAValue, buffer: SSAValue) -> ReadOp:
    return ReadOp.of(buffer, Access.dense(tensor_type(value).static_shape), _in_gm(value))


def _in_gm(value: SSAValue) -> TensorType:
    return TensorType(tensor_type(value).shape, tensor_type(value).element)


def _whole_write(value: SSAValue, buffer: SSAValue) -> WriteOp:
    return WriteOp.of(value, buffer, Access.dense(tensor_type(value).static_shape))


def is_cube_side(op: Operation) -> bool:
    return any(tensor_type(value).memory not in _VECTOR_SIDE for value in (*op.operands, *op.results))


class CubeGroups:
    """The ops that are placed in `l1` and `l0`. They meet the rest of the graph in `gm`, in rows of whole blocks.

    An op whose result leaves the cube side, or is not read, is put in a launch with all the ops that lead to it.
    """

    def __init__(self, views: Views, launches: LaunchList) -> None:
        self._views, self._launches = views, launches
        self._read_buffers: dict[Operation, frozenset[SSAValue]] = {}
        """For each op in program order, the buffers that it and its producers read."""
        self._sources: dict[Operation, tuple[SSAValue, Access]] = {}
        self._destinations: dict[Operation, tuple[SSAValue, Access]] = {}
        self._ends: dict[PendingLaunch, list[Operation]] = {}

    def add(self, op: Operation, kernel: Hashable) -> None:
        if isinstance(op, StridedInterface) and tensor_type(op.operands[0]).memory in _VECTOR_SIDE:
            self._sources[op] = self._source(op, kernel)
        own = frozenset([self._sources[op][0]] if op in self._sources else ())
        self._read_buffers[op] = own.union(*(self._read_buffers[each] for each in self._producers(op)))
        written: list[SSAValue] = []
        if (tensor := tensor_type(result := op.results[0])).memory in _VECTOR_SIDE:
            buffer, access = self._destinations[op] = _new_rows(tensor, result.name_hint or "product", op)
            rows = Source(prod(tensor_type(buffer).static_shape), tensor.element, buffer)
            self._views[result] = NodeView(rows, Layout(tensor.shape, access.strides))
            written.append(buffer)
        if written or not any(value.uses for value in op.results):
            cause = Cause(op, ("cube", subgraph(op)), "the cube side hands its results over in gm")
            self._ends.setdefault(
                self._launches.launch_for(cause, self._read_buffers[op], written), []
            ).append(op)

    def finish(self) -> None:
        """Gives each launch its group."""
        order = {op: number for number, op in enumerate(self._read_buffers)}
        for launch, ends in self._ends.items():
            found, pending = set[Operation](), list(ends)
            while pending:
                if (op := pending.pop()) not in found:
                    found.add(op)
                    pending += self._producers(op)
            ops = sorted(found, key=order.__getitem__)
            launch.groups[0] = [located(GroupOp.of(self._body(ops), unit=Unit.CUBE), ends[0])]
            launch.ops |= dict.fromkeys(op for op in ops if not isinstance(op, StridedInterface))

    def _producers(self, op: Operation) -> Iterable[Operation]:
        owners = () if op in self._sources else (value.owner for value in op.operands)
        return [owner for owner in owners if isinstance(owner, Operation) and owner in self._read_buffers]

    def _body(self, ops: Sequence[Operation]) -> list[Operation]:
        body, values = list[Operation](), dict[SSAValue, SSAValue]()

        def add(new: Operation, op: Operation) -> Operation:
            new.attributes.pop(SUBGRAPH, None)
            body.append(located(new, op))
            return new

        for op in ops:
            tensor = tensor_type(op.results[0])
            if op in self._sources:
                is_from_gm = tensor_type(op.operands[0]).memory is Memory.GM
                staged = tensor if is_from_gm else tensor.with_(shape=tensor.shape, memory=Memory.UB)
                value = add(ReadOp.of(*self._sources[op], staged), op).results[0]
                if not is_from_gm:
                    start = {"from": SizesAttr((0,) * tensor.rank)}
                    move = MoveOp.create(operands=[value], properties=start, result_types=[tensor])
                    value = add(move, op).results[0]
                values[op.results[0]], value.name_hint = value, op.results[0].name_hint
                continue
            for empty in (value for value in op.operands if value not in values):
                kind = tensor_type(empty)
                values[empty] = add(fusion.FillOp.of(bytes(kind.element.size), kind), op).results[0]
            value = (
                values[op.operands[0]] if tensor.memory is Memory.GM else add(op.clone(values), op).results[0]
            )
            if op in self._destinations:
                add(WriteOp.of(value, *self._destinations[op]), op)
        return body

    def _source(self, op: StridedInterface, kernel: Hashable) -> tuple[SSAValue, Access]:
        """The window that the op reads from outside: in place if its rows are whole blocks, or else a copy."""
        outside, tensor = self._views.seen_from(op.operands[0], op, kernel), tensor_type(op.results[0])
        (layout,) = op.restride(outside.layout, [tensor.shape]) or [outside.layout]
        window, size = NodeView(outside.base, layout, ops=outside.ops), outside.base.element.size
        shape, access = window.shape, window.access
        if isinstance(window.base, Source) and access.strides[-1:] == (1,):
            pitches = [
                stride for stride, extent in zip(access.strides[:-1], shape, strict=False) if extent > 1
            ]
            if all(amount * size % BLOCK == 0 and amount >= 0 for amount in (shape[-1], *pitches)):
                return window.base.buffer, access
        buffer, rows = _new_rows(tensor.with_(element=window.base.element), "rows", op)
        cause = Cause(op, kernel, "the cube side reads its operands from gm, in rows of whole blocks")
        self._launches.write(window.node, Nest(shape, Access.dense(shape), rows).coalesced(), buffer, cause)
        return buffer, rows


def _new_rows(tensor: TensorType, name: str, origin: Operation) -> tuple[SSAValue, Access]:
    """A buffer for the tensor with each row padded to whole blocks. Rank 0 counts as one row."""
    *outer, columns = tensor.static_shape or (1,)
    padded = (*outer, round_up(columns, BLOCK // tensor.element.size))
    buffer = new_buffer(TensorType(padded, tensor.element), name, origin)
    return buffer, Access(0, Access.dense(padded).strides[: tensor.rank])
