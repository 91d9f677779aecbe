"""Reads the ops of the cube side, which meets the rest of a graph in `gm`, as rows that are whole blocks apart."""

from collections.abc import Hashable

from xdsl.ir import Block, Operation

from ...dialects.interfaces import StridedInterface, subgraph
from ...dialects.layout import Layout
from ...dialects.tensor import tensor_type
from ...hardware.units import BLOCK, Memory, round_up
from .affine import Access, Extents, Nest
from .nodes import Source
from .schedule import Schedule
from .storage import Storage
from .tasks import CubeTask, Rows
from .values import Value, Values

_VECTOR_SIDE = (Memory.GM, Memory.UB)


def is_cube_side(op: Operation) -> bool:
    return any(tensor_type(value).memory not in _VECTOR_SIDE for value in (*op.operands, *op.results))


def padded_rows(shape: Extents, size: int) -> Access:
    """In bytes, a row-major tensor with each row padded to whole blocks. Rank 0 counts as one row."""
    *outer, columns = shape or (1,)
    pitch = round_up(columns * size)
    return Access(0, (*(stride * pitch for stride in Access.dense(outer).strides), size))


def padded_bytes(shape: Extents, size: int) -> int:
    return round_up(padded_rows(shape, size).bounds(shape or (1,))[1] + size)


class CubeReader:
    def __init__(self, values: Values, schedule: Schedule) -> None:
        self._values, self._schedule = values, schedule
        self._tasks: dict[Operation | Block, CubeTask] = {}

    def read(self, op: Operation, kernel: Hashable) -> None:
        """Only an op that leaves the cube side, or that nothing reads, is scheduled. It brings its producers."""
        source, result = self._entering(op, kernel), self._leaving(op)
        owners = () if source else (value.owner for value in op.operands)
        producers = [self._tasks[owner] for owner in owners if owner in self._tasks]
        reads = frozenset([source.storage] if source else ()).union(*(each.reads for each in producers))
        task = self._tasks[op] = CubeTask(op, len(self._tasks), producers, reads, source, result)
        if result or not any(value.uses for value in op.results):
            self._schedule.add(task, ("cube", subgraph(op)), reads, [result.storage] if result else [])

    def _entering(self, op: Operation, kernel: Hashable) -> Rows | None:
        """The window that the op reads from outside: in place if it lies as rows already, or else copied."""
        if not isinstance(op, StridedInterface) or tensor_type(op.operands[0]).memory not in _VECTOR_SIDE:
            return None
        outside = self._values.within(op.operands[0], kernel)
        (layout,) = op.restride(outside.layout, [tensor_type(op.results[0]).shape]) or [outside.layout]
        window, size = Value(outside.base, layout), outside.base.size
        shape, (offset, strides) = window.shape or (1,), window.access
        pitches = [stride * size for stride, extent in zip(strides[:-1], shape, strict=False) if extent > 1]
        in_blocks = all(amount % BLOCK == 0 and amount >= 0 for amount in (shape[-1] * size, *pitches))
        if isinstance(window.base, Source) and in_blocks and strides[-1] == 1:
            in_bytes = Access(offset * size, tuple(stride * size for stride in strides))
            return Rows(window.base.storage, in_bytes)
        rows = _new_rows(shape, size, "rows")
        nest = Nest(shape, Access.dense(shape), _in_elements(rows, size)).coalesced()
        self._schedule.write(window.node, nest, rows.storage, kernel, op.location)
        return rows

    def _leaving(self, op: Operation) -> Rows | None:
        result, tensor = op.results[0], tensor_type(op.results[0])
        if tensor.memory not in _VECTOR_SIDE:
            return None
        size = tensor.element.size
        rows = _new_rows(tensor.static_shape, size, result.name_hint or "product")
        layout = Layout(tensor.shape, _in_elements(rows, size).strides[: tensor.rank])
        self._values[result] = Value(Source(rows.storage.size // size, size, rows.storage), layout)
        return rows


def _new_rows(shape: Extents, size: int, name: str) -> Rows:
    return Rows(Storage(padded_bytes(shape, size), name), padded_rows(shape, size))


def _in_elements(rows: Rows, size: int) -> Access:
    return Access(0, tuple(stride // size for stride in rows.access.strides))
