"""Translates the ATen ops that read and write at positions that are data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.ir import SSAValue

from ...dialects.ascend import GatherOp, MulOp, ScatterOp, Update
from ...dialects.elements import Element
from ...dialects.sizes import Size
from ...dialects.tensor import tensor_type
from ..graph_builder import GraphBuilder
from ..shapes import broadcast_shape, normal_axis
from ..unsupported import Unsupported
from .calls import AtenCall, Operand, TranslationTable, computed_in

translates = TranslationTable()

_MASKS = (Element.I1, Element.UI8)


@dataclass(frozen=True)
class _Lookup:
    """Index tensors of one shape, for adjacent axes of `table` from `axis`."""

    table: SSAValue
    indices: Sequence[SSAValue]
    axis: int
    negative_indices: bool = False

    @property
    def picked_shape(self) -> tuple[Size, ...]:
        shape = tensor_type(self.table).shape
        end = self.axis + len(self.indices)
        return (*shape[: self.axis], *tensor_type(self.indices[0]).shape, *shape[end:])

    def gather(self, call: AtenCall) -> SSAValue:
        op = GatherOp(self.table, self.indices, self.axis, self.negative_indices)
        return call.as_result(call.graph.add(op).result)

    def scatter(self, call: AtenCall, kind: Update, updates: Operand) -> SSAValue:
        """16-bit floats add up in `f32`."""
        element = computed_in(call.element) if kind is Update.ADD else call.element
        if kind is Update.ADD and element.is_float:
            call.is_exact = False  # torch's order and rounding depend on its threads and on the shapes
        updates = call.intermediate(element, self.picked_shape).promoted(updates)
        table = call.cast(self.table, element)
        op = ScatterOp(kind, updates, table, self.indices, self.axis, self.negative_indices)
        return call.cast(call.graph.add(op).result, call.element)


@translates("embedding")
def embedding(call: AtenCall, weight: SSAValue, indices: SSAValue, *_: Any, **__: Any) -> SSAValue:
    return _Lookup(weight, [indices], 0).gather(call)


@translates("index_select")
def index_select(call: AtenCall, x: SSAValue, dim: int, index: SSAValue) -> SSAValue:
    return _slices(call.graph, x, dim, index).gather(call)


@translates("index_copy")
def index_copy(call: AtenCall, x: SSAValue, dim: int, index: SSAValue, source: SSAValue) -> SSAValue:
    return call.as_result(_slices(call.graph, x, dim, index).scatter(call, Update.REPLACE, source))


@translates("index_add")
def index_add(
    call: AtenCall, x: SSAValue, dim: int, index: SSAValue, source: SSAValue, alpha: Operand = 1
) -> SSAValue:
    if alpha != 1:
        source = call.intermediate(computed_in(call.element), tensor_type(source).shape).apply(
            MulOp, source, alpha
        )
    return call.as_result(_slices(call.graph, x, dim, index).scatter(call, Update.ADD, source))


@translates("gather")
def gather(call: AtenCall, x: SSAValue, dim: int, index: SSAValue, **_: Any) -> SSAValue:
    return _elements(call.graph, x, dim, index).gather(call)


@translates("scatter.src", "scatter.value")
def scatter(
    call: AtenCall, x: SSAValue, dim: int, index: SSAValue, source: Operand, kind: Update = Update.REPLACE
) -> SSAValue:
    if isinstance(source, SSAValue):  # it may be larger than the index
        for axis, extent in enumerate(tensor_type(index).shape[: tensor_type(source).rank]):
            source = call.graph.window(source, axis, 0, extent)
    return call.as_result(_elements(call.graph, x, dim, index).scatter(call, kind, source))


@translates("scatter_add")
def scatter_add(call: AtenCall, x: SSAValue, dim: int, index: SSAValue, source: SSAValue) -> SSAValue:
    return scatter(call, x, dim, index, source, Update.ADD)


@translates("scatter_reduce.two")
def scatter_reduce(
    call: AtenCall,
    x: SSAValue,
    dim: int,
    index: SSAValue,
    source: SSAValue,
    reduce: str,
    include_self: bool = True,
) -> SSAValue:
    if reduce != "sum":
        raise Unsupported(f"reduce='{reduce}'")
    return scatter_add(call, x if include_self else scatter(call, x, dim, index, 0), dim, index, source)


@translates("index.Tensor", "_unsafe_index.Tensor")
def index(call: AtenCall, x: SSAValue, indices: Sequence[SSAValue | None]) -> SSAValue:
    return _advanced(call.graph, x, indices)[0].gather(call)


@translates("index_put", "_unsafe_index_put")
def index_put(
    call: AtenCall,
    x: SSAValue,
    indices: Sequence[SSAValue | None],
    values: SSAValue,
    accumulate: bool = False,
) -> SSAValue:
    given = {axis: each for axis, each in enumerate(indices) if each is not None}
    (axis, first), *others = given.items()
    if (
        tensor_type(first).element in _MASKS
        and not others
        and not accumulate
        and tensor_type(values).count == 1
    ):
        shape = tensor_type(first).shape
        mask = call.graph.reshape(first, (*shape, *[1] * (len(call.shape) - axis - len(shape))))
        return call.select(mask, call.graph.reshape(values, ()), x)
    lookup, order = _advanced(call.graph, x, indices)
    extra_axes = max(tensor_type(values).rank - len(lookup.picked_shape), 0)
    values = call.graph.reshape(values, tensor_type(values).shape[extra_axes:])
    result = lookup.scatter(call, Update.ADD if accumulate else Update.REPLACE, values)
    return call.graph.transpose(result, [order.index(axis) for axis in range(len(order))])


def _with_an_axis(graph: GraphBuilder, x: SSAValue) -> SSAValue:
    return graph.reshape(x, tensor_type(x).shape or [1])


def _slices(graph: GraphBuilder, x: SSAValue, dim: int, index: SSAValue) -> _Lookup:
    """One index for each slice along an axis."""
    x = _with_an_axis(graph, x)
    return _Lookup(x, [_with_an_axis(graph, index)], normal_axis(dim, tensor_type(x).rank))


def _elements(graph: GraphBuilder, x: SSAValue, dim: int, index: SSAValue) -> _Lookup:
    """One index for each element. Along the other axes, an element keeps its position."""
    x, index = _with_an_axis(graph, x), _with_an_axis(graph, index)
    return _Lookup(x, graph.element_indices(index, normal_axis(dim, tensor_type(index).rank)), 0)


def _advanced(
    graph: GraphBuilder, x: SSAValue, indices: Sequence[SSAValue | None]
) -> tuple[_Lookup, list[int]]:
    """NumPy's advanced indexing, and the order of the table's axes: indexed ones that are apart go first."""
    given = {axis: each for axis, each in enumerate(indices) if each is not None}
    if any(tensor_type(each).element in _MASKS for each in given.values()):
        raise Unsupported("how many elements a mask picks depends on the data; use torch.where")
    shape = broadcast_shape(tensor_type(each).shape for each in given.values())
    first, order = min(given), list(range(tensor_type(x).rank))
    if max(given) - first >= len(given):
        first, order = 0, [*given, *(axis for axis in order if axis not in given)]
    spread = [graph.broadcast(each, shape) for each in given.values()]
    return _Lookup(graph.transpose(x, order), spread, first, negative_indices=True), order
