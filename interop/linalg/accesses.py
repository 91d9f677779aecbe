"""Turns reads and writes at indices that are linear in some loops into layout ops."""

from collections.abc import Sequence

from xdsl.ir import SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)

from ...dialects.ascend import AsStridedOp, AsStridedScatterOp, ViewOp
from ...dialects.layout import Layout
from ...dialects.sizes import Size, substitute, symbol, total
from ...dialects.tensor import tensor_type
from ..graph_builder import GraphBuilder
from ..unsupported import Unsupported

LOOP_PREFIX = "#"


def loop_index(loop: int) -> Size:
    """The index of a loop, under a name that no size can have."""
    return symbol(f"{LOOP_PREFIX}{loop}")


def affine_size(expression: AffineExpr, dimensions: Sequence[Size], symbols: Sequence[Size] = ()) -> Size:
    match expression:
        case AffineConstantExpr():
            return expression.value
        case AffineDimExpr():
            return dimensions[expression.position]
        case AffineSymExpr():
            return symbols[expression.position]
        case AffineBinaryOpExpr(kind=AffineBinaryOpKind.Add | AffineBinaryOpKind.Mul):
            a, b = (affine_size(side, dimensions, symbols) for side in (expression.lhs, expression.rhs))
            return a + b if expression.kind is AffineBinaryOpKind.Add else a * b
        case _:
            raise Unsupported(f"the index {expression} is not linear")


def read(graph: GraphBuilder, source: SSAValue, indices: Sequence[Size], loops: Sequence[Size]) -> SSAValue:
    """A tensor with one axis for each loop, of the elements of `source` at `indices`."""
    shape = tensor_type(source).shape
    axes = [_linear(index, loops) for index in indices]
    drivers = [[loop for loop, stride in enumerate(axis.strides) if stride != 0] for axis in axes]
    used = [loop for driver in drivers for loop in driver]
    if len(set(used)) < len(used) or any(len(driver) > 1 for driver in drivers):
        layout = _flat_layout(shape, indices, loops)
        flat = graph.reshape(source, [-1])
        return graph.add(AsStridedOp(flat, loops, layout.strides, layout.offset)).result
    extents = [loops[driver[0]] if driver else 1 for driver in drivers]
    steps = [axis.strides[driver[0]] if driver else 1 for axis, driver in zip(axes, drivers, strict=True)]
    value = window(graph, source, [axis.offset for axis in axes], extents, steps)
    if used != sorted(used):
        value = graph.transpose(value, sorted(range(len(axes)), key=drivers.__getitem__))
    spread = tuple(extent if loop in used else 1 for loop, extent in enumerate(loops))
    have = tensor_type(value).shape
    if (*[1] * (len(spread) - len(have)), *have) != spread:
        value = graph.reshape(value, spread)
    return graph.broadcast(value, loops)


def write(graph: GraphBuilder, value: SSAValue, base: SSAValue, indices: Sequence[Size]) -> SSAValue:
    """`base` with `value`, which has one axis for each loop, put at `indices`."""
    whole = tensor_type(base)
    layout = _flat_layout(whole.shape, indices, tensor_type(value).shape)
    flat = graph.reshape(base, [whole.count])
    op = AsStridedScatterOp(graph.cast(value, whole.element), flat, layout.strides, layout.offset)
    return graph.reshape(graph.add(op).result, whole.shape)


def window(
    graph: GraphBuilder,
    source: SSAValue,
    corner: Sequence[Size],
    shape: Sequence[Size],
    steps: Sequence[Size] = (),
) -> SSAValue:
    if tuple(shape) == tensor_type(source).shape and set(corner) <= {0} and set(steps) <= {1}:
        return source
    return graph.add(ViewOp(source, corner, shape, steps)).result


def _flat_layout(shape: Sequence[Size], indices: Sequence[Size], loops: Sequence[Size]) -> Layout:
    strides = Layout.dense(shape).strides
    return _linear(total(index * stride for index, stride in zip(indices, strides, strict=True)), loops)


def _linear(index: Size, loops: Sequence[Size]) -> Layout:
    names = [str(loop_index(loop)) for loop in range(len(loops))]
    start = dict.fromkeys(names, 0)
    offset = substitute(index, start)
    strides = tuple(substitute(index, start | {name: 1}) - offset for name in names)
    if offset + total(stride * loop_index(loop) for loop, stride in enumerate(strides)) != index:
        raise Unsupported("an index is not linear in the loops")
    return Layout(tuple(loops), strides, offset)
