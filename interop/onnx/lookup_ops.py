"""Translates the ONNX ops that pick or replace elements by their positions."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise

from xdsl.ir import SSAValue

from ...dialects import ascend
from ...dialects.ascend import Predicate, Update
from ...dialects.elements import Element
from ...dialects.layout import replaced
from ...dialects.sizes import Size, ceil_divide, exceeds, maximum
from ..shapes import normal_axis, normal_index
from ..unsupported import Unsupported
from .nodes import OnnxNode, Scope

_UPDATES = {"none": Update.REPLACE, "add": Update.ADD}


def _gather(node: OnnxNode, scope: Scope) -> SSAValue:
    """Constant indices that are evenly spaced are a view."""
    builder, shape, indices = scope.builder, node.value(0).shape, node.value(1)
    axis = normal_axis(node.attribute("axis", 0), len(shape))
    if indices.data is not None:
        places = [normal_index(at, shape[axis]) for at in node.sizes(1, "indices")]
        if any(exceeds(0, at) or exceeds(at + 1, shape[axis]) for at in places):
            raise Unsupported(f"an index is outside an axis of {shape[axis]} elements")
        step, *others = {after - before for before, after in pairwise(places)} or {1}
        if not others and step != 0 and isinstance(step, int):
            picked = builder.window(scope.operand(node), axis, places[0] if places else 0, len(places), step)
            return builder.reshape(picked, replaced(shape, axis, *indices.shape))
    return _picked(scope, scope.operand(node), [scope.operand(node, 1)], axis)


def _gather_elements(node: OnnxNode, scope: Scope) -> SSAValue:
    shape = node.value(1).shape
    if len(shape) != len(node.value(0).shape):
        raise Unsupported("the data and the indices differ in rank")
    axis = normal_axis(node.attribute("axis", 0), len(shape))
    indices = scope.builder.element_indices(scope.operand(node, 1), axis)
    return _picked(scope, scope.operand(node), indices, 0)


def _gather_nd(node: OnnxNode, scope: Scope) -> SSAValue:
    shape, batch = node.value(1).shape[:-1], node.attribute("batch_dims", 0)
    if not 0 <= batch <= len(shape):
        raise Unsupported(f"batch_dims is {batch}, and the indices have rank {len(shape) + 1}")
    own = [scope.builder.positions(shape, axis) for axis in range(batch)]
    return _picked(scope, scope.operand(node), [*own, *_coordinates(node, scope)], 0)


def _scatter_nd(node: OnnxNode, scope: Scope) -> SSAValue:
    if (reduction := node.attribute("reduction", "none")) not in _UPDATES:
        raise Unsupported(f"reduction is '{reduction}', not 'none' or 'add'")
    updates, base, indices = scope.operand(node, 2), scope.operand(node), _coordinates(node, scope)
    return scope.builder.add(ascend.ScatterOp(_UPDATES[reduction], updates, base, indices, 0, True)).result


def _coordinates(node: OnnxNode, scope: Scope) -> list[SSAValue]:
    """Input 1 as one index tensor for each entry of its last axis."""
    builder, (*shape, count) = scope.builder, node.value(1).shape or (0,)
    if not isinstance(count, int) or not 1 <= count <= len(node.value(0).shape):
        raise Unsupported(f"the last axis of the indices has {count} entries")
    windows = (builder.window(scope.operand(node, 1), len(shape), axis, 1) for axis in range(count))
    return [builder.reshape(each, shape) for each in windows]


def _picked(scope: Scope, table: SSAValue, indices: Sequence[SSAValue], axis: int) -> SSAValue:
    return scope.builder.add(ascend.GatherOp(table, indices, axis, negative_indices=True)).result


def _triangle(node: OnnxNode, scope: Scope) -> SSAValue:
    builder, source = scope.builder, node.value(0)
    if len(source.shape) < 2:
        raise Unsupported("the input has no two axes")
    rows, columns = (builder.positions(source.shape[-2:], axis) for axis in (0, 1))
    diagonals, first = builder.elementwise(ascend.SubOp, columns, rows), builder.number(0, Element.I32)
    if node.has(1):
        diagonals, first = builder.cast(diagonals, Element.I64), builder.reshape(scope.operand(node, 1), ())
    predicate = Predicate.GE if node.attribute("upper", 1) else Predicate.LE
    is_kept = builder.elementwise(partial(ascend.CompareOp, predicate), diagonals, first)
    return builder.elementwise(
        ascend.SelectOp, is_kept, scope.operand(node), builder.number(0, source.element)
    )


def _range(node: OnnxNode, scope: Scope) -> SSAValue:
    """A range of integers that is too long to fold, or whose ends are symbolic."""
    builder, element = scope.builder, node.value(0).element
    start, limit, delta = (_one(node, index, role) for index, role in enumerate(("start", "limit", "delta")))
    if not isinstance(delta, int) or not delta:
        raise Unsupported(f"delta is {delta}")
    count = maximum(ceil_divide(limit - start if delta > 0 else start - limit, abs(delta)), 0)
    result = builder.cast(builder.iota(count, Element.I32 if element.bits < 64 else Element.I64), element)
    for step, number, neutral in ((ascend.MulOp, delta, 1), (ascend.AddOp, start, 0)):
        result = (
            result
            if number == neutral
            else builder.elementwise(step, result, builder.number(number, element))
        )
    return result


def _one(node: OnnxNode, index: int, role: str) -> Size:
    if len(sizes := node.sizes(index, role)) != 1:
        raise Unsupported(f"'{role}' has {len(sizes)} elements")
    return sizes[0]


LOOKUP_OPS: Mapping[str, Callable[[OnnxNode, Scope], SSAValue]] = {
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "ScatterND": _scatter_nd,
    "Trilu": _triangle,
    "Range": _range,
}
