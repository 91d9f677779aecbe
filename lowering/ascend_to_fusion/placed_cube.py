"""Builds the groups on the cube from the ops that are placed by hand in `l1` and `l0`.

The cube side meets the rest of the graph in `gm`, and L1 holds fractals. So each value there is tracked as a view of
what it came from: a matrix in `gm`, or a product. A group then has only what the chip can do directly:

    %a1 = fusion.read ... l1                     a matrix with contiguous rows
    %t = ascend.transpose %a1                    optional
    %a0 = ascend.move %t from [...] ... l0a      a window on whole fractals
    %c = ascend.matmul %a0, %b0 acc ...
    fusion.write %c ...                          or a window of it

Any other operand gets a read of its own, of a copy that the vector unit makes if need be. Any other use of a product
reads it back from `gm`.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ...dialects import fusion
from ...dialects.ascend import MatmulOp, MoveOp, TransposeOp, ViewOp
from ...dialects.fusion import Access, GroupOp, ReadOp, Unit, WriteOp
from ...dialects.interfaces import SUBGRAPH, StridedInterface, subgraph
from ...dialects.layout import Layout
from ...dialects.locations import error_at, located
from ...dialects.tensor import TensorType, tensor_type
from ...hardware.units import Memory, round_up
from ..fusion_to_tiling.cube.builder import can_transpose, stores_any_row, tile_bytes
from ..fusion_to_tiling.cube.placed import RowMatrix, operand_window, sums_window
from .launches import Cause, LaunchList, PendingLaunch
from .nodes import Source
from .refinements import Nest
from .views import NodeView, Views, new_rows

_VECTOR_SIDE = (Memory.GM, Memory.UB)


def is_cube_side(op: Operation) -> bool:
    return any(tensor_type(value).memory not in _VECTOR_SIDE for value in (*op.operands, *op.results))


@dataclass(eq=False)
class _LoadedMatrix:
    """A matrix in `gm` that an op brings into L1. `value` is its read, once something needs that."""

    source: Source
    rows: RowMatrix
    origin: Operation
    value: SSAValue | None = None


class _InGm(NamedTuple):
    """A value as a view of `gm`, and the tile that holds it, if one does."""

    view: NodeView
    tile: _LoadedMatrix | None


class _InSums(NamedTuple):
    """A value as a view of the dense result of a product."""

    sums: SSAValue
    layout: Layout


class CubeGroups:
    """An op whose result leaves the cube side, or is not read, is put in a launch with all that leads to it."""

    def __init__(self, views: Views, launches: LaunchList) -> None:
        self._views, self._launches, self._soc = views, launches, launches.soc
        self._values: dict[SSAValue, _InGm | _InSums] = {}
        self._loaded: dict[SSAValue, SSAValue] = {}
        """What stands for each of the graph's operands and biases in a group."""
        self._stored: dict[SSAValue, NodeView] = {}
        self._read_buffers: dict[Operation, frozenset[SSAValue]] = {}
        """The ops that groups are cloned from, in order, each with the buffers that it and its producers read."""
        self._ends: dict[PendingLaunch, list[Operation]] = {}

    def add(self, op: Operation, kernel: Hashable) -> None:
        if (element := tensor_type(op.results[0]).element).bits < 8:
            raise error_at(op, f"{element} is not modelled on the cube side")
        if isinstance(op, MatmulOp):
            self._matmul(op, kernel)
        elif isinstance(op, StridedInterface):
            self._restride(op, kernel)
        else:
            memory = tensor_type(op.results[0]).memory
            raise error_at(op, f"{op.name} in {memory} is not modelled; do it in gm or ub")
        if not any(value.uses for value in op.results):
            self._keep(op, kernel)

    def finish(self) -> None:
        """Gives each launch its group."""
        order = {op: number for number, op in enumerate(self._read_buffers)}
        for launch, ends in self._ends.items():
            found, pending = set[Operation](), list(ends)
            while pending:
                if (op := pending.pop()) not in found:
                    found.add(op)
                    pending += self._producers(op)
            ops, values = sorted(found, key=order.__getitem__), dict[SSAValue, SSAValue]()
            body = [located(op.clone(values), op) for op in ops]
            launch.groups[0] = [located(GroupOp.of(body, unit=Unit.CUBE), ends[0])]
            launch.ops |= dict.fromkeys(op for op in body if isinstance(op, MatmulOp))
        for op in reversed(order):
            op.erase()

    def _restride(self, op: StridedInterface, kernel: Hashable) -> None:
        operand, shapes = op.operands[0], [tensor_type(result).shape for result in op.results]
        if tensor_type(operand).memory in _VECTOR_SIDE:
            found = _InGm(self._views.seen_from(operand, op, kernel), None)
        else:
            found = self._values[operand]
        if isinstance(found, _InSums) and (layouts := op.restride(found.layout, shapes)):
            results = [_InSums(found.sums, layout) for layout in layouts]
        else:
            view, tile = found if isinstance(found, _InGm) else (self._in_gm(found, op), None)
            if (layouts := op.restride(view.layout, shapes)) is None:
                view, tile = NodeView(view.node, Layout.dense(view.shape)), None
                layouts = op.restride(view.layout, shapes) or []
            results = [_InGm(NodeView(view.base, layout, ops=view.ops), tile) for layout in layouts]
        for result, value in zip(op.results, results, strict=True):
            memory = tensor_type(result).memory
            if memory in _VECTOR_SIDE:
                self._views[result] = self._in_gm(value, op)
            elif memory is Memory.L1 and tensor_type(operand).memory is not Memory.L1:
                self._values[result] = self._entering(self._in_gm(value, op), op, kernel)
            else:
                self._values[result] = value

    def _entering(self, view: NodeView, op: Operation, kernel: Hashable) -> _InGm:
        """The view with a tile that holds it: in place if it is a matrix in `gm` already, or else of a copy."""
        if not (isinstance(view.base, Source) and RowMatrix.covering(view.layout)):
            view = self._copied(view, op, kernel)
        rows = RowMatrix.covering(view.layout)
        assert isinstance(view.base, Source)
        assert rows is not None
        return _InGm(view, _LoadedMatrix(view.base, rows, op))

    def _copied(self, view: NodeView, op: Operation, kernel: Hashable) -> NodeView:
        """The same elements, in rows of whole blocks that the vector unit writes."""
        copy = new_rows(view.shape, view.base.element, "rows", op)
        cause = Cause(
            op, kernel, "the cube side reads its operands from gm, as matrices with contiguous rows"
        )
        nest = Nest(view.shape, Access.dense(view.shape), copy.access).coalesced()
        self._launches.write(view.node, nest, copy.buffer, cause)
        return copy

    def _matmul(self, op: MatmulOp, kernel: Hashable) -> None:
        lhs, rhs = (self._operand(value, op, kernel) for value in (op.lhs, op.rhs))
        acc = op.acc and self._accumulator(op.acc, op, kernel)
        product = MatmulOp(lhs, rhs, acc)
        sums = self._add(product, op, op.result.name_hint)
        product.attributes |= {name: each for name, each in op.attributes.items() if name != SUBGRAPH}
        self._values[op.result] = _InSums(sums, Layout.dense(op.result.type.shape))

    def _accumulator(self, value: SSAValue, op: MatmulOp, kernel: Hashable) -> SSAValue:
        found = self._values[value]
        if isinstance(found, _InGm):
            return self._table(value, op, kernel)
        if found.layout != Layout.dense(tensor_type(found.sums).shape):
            raise error_at(op, "the accumulator must be the whole result of another ascend.matmul")
        return found.sums

    def _table(self, value: SSAValue, op: Operation, kernel: Hashable) -> SSAValue:
        """A value in `bt` or `fix`, as one row."""
        if value not in self._loaded:
            view, tensor = self._in_gm(self._values[value], op), tensor_type(value)
            flat = view.layout.reshaped((tensor.count,))
            if not (isinstance(view.base, Source) and flat and (flat.strides == (1,) or tensor.count == 1)):
                view = self._copied(NodeView(view.node, Layout.dense((tensor.count,))), op, kernel)
            row = TensorType((tensor.count,), tensor.element, Memory.L1)
            read = self._add(ReadOp.of(view.buffer, Access(view.access.offset, (1,)), row), op, "row")
            self._loaded[value] = self._add(MoveOp(read, (0,), row.shape, tensor.memory), op, value.name_hint)
        return self._loaded[value]

    def _operand(self, value: SSAValue, op: Operation, kernel: Hashable) -> SSAValue:
        """A value in L0A or L0B, from the first of these tiles that the chip can load it from."""
        tensor = tensor_type(value)
        if not tensor.count:
            return self._add(fusion.FillOp.of(bytes(tensor.element.size), tensor), op, value.name_hint)
        if value not in self._loaded:
            found, move = self._values[value], value.owner if isinstance(value.owner, Operation) else op
            assert isinstance(found, _InGm)
            view, own_rows = found.view, RowMatrix.covering(found.view.layout)
            own_tile = (
                _LoadedMatrix(view.base, own_rows, move)
                if own_rows and isinstance(view.base, Source)
                else None
            )
            shared_tile = found.tile if found.tile and self._is_worth_loading(found.tile) else None
            loaded = self._moved(value, _InGm(view, shared_tile), move) or self._moved(
                value, _InGm(view, own_tile), move
            )
            if loaded is None:
                is_transposed = tensor.memory is Memory.L0B and not can_transpose(
                    self._soc, tensor.element, Memory.L0B
                )
                copy = (
                    self._copied(view.transposed(), move, kernel).transposed()
                    if is_transposed
                    else self._copied(view, move, kernel)
                )
                loaded = self._moved(value, self._entering(copy, move, kernel), move)
            assert loaded
            self._loaded[value] = loaded
        return self._loaded[value]

    def _is_worth_loading(self, tile: _LoadedMatrix) -> bool:
        """False for a large tile that is mostly padding as fractals, which might no longer fit L1."""
        (rows, columns), element = tile.rows.shape, tile.source.element
        return tile_bytes(element, tile.rows.shape) <= max(
            rows * round_up(columns * element.size) * 9 // 8, self._soc.usable(Memory.L1) // 16
        )

    def _moved(self, value: SSAValue, found: _InGm, op: Operation) -> SSAValue | None:
        (view, tile), tensor = found, tensor_type(value)
        window = tile and operand_window(self._soc, tensor.element, tile.rows, view.layout, tensor.memory)
        if not (tile and window):
            return None
        source, start = self._read(tile), window.start
        if window.is_transposed:
            source, start = self._add(TransposeOp(source, (1, 0)), op, None), start[::-1]
        return self._add(MoveOp(source, start, tensor.shape, tensor.memory), op, value.name_hint)

    def _read(self, tile: _LoadedMatrix) -> SSAValue:
        if tile.value is None:
            (offset, shape, pitch), result = tile.rows, tile.origin.results[0]
            tensor = TensorType(shape, tensor_type(result).element, Memory.L1)
            read = ReadOp.of(tile.source.buffer, Access(offset, (pitch, 1)), tensor)
            tile.value = self._add(read, tile.origin, result.name_hint)
        return tile.value

    def _in_gm(self, value: _InGm | _InSums, op: Operation) -> NodeView:
        """Of a product, it writes just this window if the chip can, or else all of it."""
        if isinstance(value, _InGm):
            return value.view
        sums, layout = value
        tensor = tensor_type(sums)
        if window := sums_window(tensor.static_shape, layout):
            if window.extents != tensor.static_shape:
                sums = self._add(ViewOp(sums, window.start, window.extents), op, None)
            return self._written(sums, op)
        if sums not in self._stored:
            self._stored[sums] = self._written(sums, op)
        return NodeView(self._stored[sums].node, layout)

    def _written(self, value: SSAValue, op: Operation) -> NodeView:
        tensor, name = tensor_type(value), op.results[0].name_hint or "product"
        view = new_rows(tensor.static_shape, tensor.element, name, op, is_dense=stores_any_row(self._soc))
        write = WriteOp.of(value, view.buffer, view.access)
        self._register(write, op)
        self._end(write, op, [view.buffer])
        return view

    def _keep(self, op: Operation, kernel: Hashable) -> None:
        """Gives a launch to an op that nothing reads."""
        result = op.results[0]
        found, tensor = self._values.get(result), tensor_type(result)
        if found is None or not tensor.count:
            return
        if isinstance(found, _InSums):
            value = found.sums
        elif tensor.memory in (Memory.BT, Memory.FIX):
            value = self._table(result, op, kernel)
        elif (
            tensor.memory is not Memory.L1
            and tensor.rank == 2
            and tensor.element.spelling in self._soc.matmul_types
        ):
            value = self._operand(result, op, kernel)
        else:
            tile = found.tile or self._entering(found.view, op, kernel).tile
            assert tile
            value = self._read(tile)
        assert isinstance(value.owner, Operation)
        self._end(value.owner, op, [])

    def _end(self, end: Operation, op: Operation, written: list[SSAValue]) -> None:
        cause = Cause(op, ("cube", subgraph(op)), "the cube side hands its results over in gm")
        launch = self._launches.launch_for(cause, self._read_buffers[end], written)
        self._ends.setdefault(launch, []).append(end)

    def _add(self, new: Operation, origin: Operation, name: str | None) -> SSAValue:
        self._register(new, origin)
        new.results[0].name_hint = name
        return new.results[0]

    def _register(self, new: Operation, origin: Operation) -> None:
        own = frozenset([new.buffer] if isinstance(new, ReadOp) else ())
        self._read_buffers[located(new, origin)] = own.union(
            *(self._read_buffers[each] for each in self._producers(new))
        )

    def _producers(self, op: Operation) -> Iterable[Operation]:
        owners = (value.owner for value in op.operands)
        return [owner for owner in owners if isinstance(owner, Operation) and owner in self._read_buffers]
