"""Translates the ONNX ops that combine elements along axes: reductions, running sums, softmax and the norms."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from xdsl.ir import SSAValue

from ...dialects import ascend
from ...dialects.arithmetic import accumulator_for
from ...dialects.ascend import Reduction
from ...dialects.elements import Element
from ...dialects.sizes import product
from ...dialects.tensor import tensor_type
from ..graph_builder import GraphBuilder
from ..shapes import normal_axis
from ..unsupported import Unsupported
from .layout_ops import distinct_axes
from .nodes import OnnxNode, Scope, element_of

_Combine = Callable[[GraphBuilder, SSAValue, Sequence[int]], SSAValue]
"""Reduces a value along some axes, which stay with extent 1. With no axes, each element is a set of its own."""


def _fold(kind: Reduction, builder: GraphBuilder, x: SSAValue, axes: Sequence[int]) -> SSAValue:
    return builder.add(ascend.ReduceOp(kind, x, axes)).result if axes else x


def _mean(builder: GraphBuilder, x: SSAValue, axes: Sequence[int]) -> SSAValue:
    count = product(tensor_type(x).shape[axis] for axis in axes)
    total = _fold(Reduction.ADD, builder, _widened(builder, x), axes)
    return builder.elementwise(ascend.DivOp, total, builder.number(count, tensor_type(total).element))


def _length(builder: GraphBuilder, x: SSAValue, axes: Sequence[int]) -> SSAValue:
    x = _widened(builder, x if tensor_type(x).element.is_float else builder.cast(x, Element.F64))
    squares = _fold(Reduction.ADD, builder, builder.elementwise(ascend.MulOp, x, x), axes)
    return builder.elementwise(ascend.SqrtOp, squares)


def _widened(builder: GraphBuilder, x: SSAValue) -> SSAValue:
    """A 16-bit float as `f32`, and anything else as it is."""
    element = tensor_type(x).element
    return builder.cast(x, accumulator_for(element)) if element.is_float else x


def _reduce(combine: _Combine, node: OnnxNode, scope: Scope) -> SSAValue:
    source = node.value(0)
    axes = distinct_axes(node.numbers(1, "axes"), len(source.shape))
    if not axes and not node.attribute("noop_with_empty_axes", 0):
        axes = list(range(len(source.shape)))
    result = scope.builder.cast(combine(scope.builder, scope.operand(node), axes), source.element)
    return _without_axes(node, scope, result, axes)


def _global_pool(combine: _Combine, node: OnnxNode, scope: Scope) -> SSAValue:
    source = node.value(0)
    pooled = combine(scope.builder, scope.operand(node), range(2, len(source.shape)))
    return scope.builder.cast(pooled, source.element)


def _without_axes(node: OnnxNode, scope: Scope, result: SSAValue, axes: Sequence[int]) -> SSAValue:
    if node.attribute("keepdims", 1):
        return result
    shape = tensor_type(result).shape
    return scope.builder.reshape(result, [extent for axis, extent in enumerate(shape) if axis not in axes])


def _position(op_type: type[ascend.ArgReduceOp], node: OnnxNode, scope: Scope) -> SSAValue:
    builder, shape, x = scope.builder, node.value(0).shape, scope.operand(node)
    axis = normal_axis(node.attribute("axis", 0), len(shape))
    if node.attribute("select_last_index", 0):
        from_end = builder.add(op_type(builder.flip(x, [axis]), axis)).result
        found = builder.elementwise(ascend.SubOp, builder.number(shape[axis] - 1, Element.I64), from_end)
    else:
        found = builder.add(op_type(x, axis)).result
    return _without_axes(node, scope, found, [axis])


def _cumsum(node: OnnxNode, scope: Scope) -> SSAValue:
    builder, source, axes = scope.builder, node.value(0), node.numbers(1, "axis")
    if len(axes) != 1:
        raise Unsupported(f"'axis' has {len(axes)} elements")
    axis = normal_axis(axes[0], len(source.shape))
    flipped = [axis] if node.attribute("reverse", 0) else []
    x = builder.flip(scope.operand(node), flipped)
    if node.attribute("exclusive", 0):
        x = builder.pad(x, axis, 1, -1, builder.number(0, source.element))
    return builder.flip(builder.add(ascend.CumSumOp(x, axis)).result, flipped)


def _softmax(log: bool, node: OnnxNode, scope: Scope) -> SSAValue:
    """Before opset 13, it spans all axes from `axis` on."""
    builder, shape, x = scope.builder, node.value(0).shape, scope.operand(node)
    axis = normal_axis(node.attribute("axis", -1 if node.opset >= 13 else 1), len(shape))
    if node.opset < 13:
        x = builder.reshape(x, (*shape[:axis], product(shape[axis:])))
    return builder.reshape(builder.add(ascend.SoftmaxOp(x, axis, log)).result, shape)


def _norm(node: OnnxNode, scope: Scope) -> Sequence[SSAValue]:
    """A scale or a bias that varies along the leading axes is applied afterwards."""
    builder, shape, x = scope.builder, node.value(0).shape, scope.operand(node)
    axis, epsilon = normal_axis(node.attribute("axis", -1), len(shape)), node.attribute("epsilon", 1e-5)
    factors = [scope.operand(node, index) for index in (1, 2) if node.has(index)]
    are_slices = all(tensor_type(each).rank <= len(shape) - axis for each in factors)
    own = [builder.broadcast(each, shape[axis:]) for each in factors] if are_slices else []
    op_type = ascend.LayerNormOp if node.kind == "LayerNormalization" else ascend.RmsNormOp
    result = builder.cast(builder.add(op_type(x, axis, epsilon, *own)).result, node.value(1).element)
    for step, factor in zip((ascend.MulOp, ascend.AddOp), [] if are_slices else factors, strict=False):
        result = builder.elementwise(step, result, factor)
    if len(node.outputs) == 1:
        return [result]
    axes, x = range(axis, len(shape)), builder.cast(x, Element.F32)
    centred = builder.elementwise(ascend.SubOp, x, mean := _mean(builder, x, axes))
    variance = _mean(builder, builder.elementwise(ascend.MulOp, centred, centred), axes)
    stashed = element_of(node.attribute("stash_type", 1))
    statistics = [
        builder.cast(each, stashed) for each in (mean, _inverse_deviation(builder, variance, epsilon))
    ]
    return [result, *statistics][: len(node.outputs)]


def _inverse_deviation(builder: GraphBuilder, variance: SSAValue, epsilon: float) -> SSAValue:
    shifted = builder.elementwise(
        ascend.AddOp, variance, builder.number(epsilon, tensor_type(variance).element)
    )
    return builder.elementwise(ascend.RsqrtOp, shifted)


def _batch_norm(node: OnnxNode, scope: Scope) -> Sequence[SSAValue]:
    builder, source, x = scope.builder, node.value(0), _widened(scope.builder, scope.operand(node))
    rank, wide = len(source.shape), tensor_type(x).element
    scale, bias, mean, variance = (
        builder.reshape(builder.cast(scope.operand(node, index), wide), [-1, *[1] * (rank - 2)])
        for index in range(1, 5)
    )
    running: list[SSAValue] = []
    if node.attribute("training_mode", 0):
        axes, momentum = [axis for axis in range(rank) if axis != 1], node.attribute("momentum", 0.9)
        centred = builder.elementwise(ascend.SubOp, x, batch_mean := _mean(builder, x, axes))
        batch_variance = _mean(builder, builder.elementwise(ascend.MulOp, centred, centred), axes)
        for old, new in ((mean, batch_mean), (variance, batch_variance)):
            shares = zip((old, new), (momentum, 1 - momentum), strict=True)
            terms = (
                builder.elementwise(ascend.MulOp, each, builder.number(share, wide)) for each, share in shares
            )
            blended = builder.reshape(builder.elementwise(ascend.AddOp, *terms), [-1])
            running.append(builder.cast(blended, node.value(3).element))
        mean, variance = batch_mean, batch_variance
    if len(node.outputs) > 1 + len(running):
        raise Unsupported("it has outputs for training, without training_mode")
    factor = builder.elementwise(
        ascend.MulOp, scale, _inverse_deviation(builder, variance, node.attribute("epsilon", 1e-5))
    )
    for step, operand in ((ascend.SubOp, mean), (ascend.MulOp, factor), (ascend.AddOp, bias)):
        x = builder.elementwise(step, x, operand)
    return [builder.cast(x, source.element), *running][: len(node.outputs)]


REDUCTION_OPS: Mapping[str, Callable[[OnnxNode, Scope], SSAValue | Sequence[SSAValue]]] = {
    "ReduceSum": partial(_reduce, partial(_fold, Reduction.ADD)),
    "ReduceMax": partial(_reduce, partial(_fold, Reduction.MAX)),
    "ReduceMin": partial(_reduce, partial(_fold, Reduction.MIN)),
    "ReduceMean": partial(_reduce, _mean),
    "ReduceL2": partial(_reduce, _length),
    "GlobalAveragePool": partial(_global_pool, _mean),
    "GlobalMaxPool": partial(_global_pool, partial(_fold, Reduction.MAX)),
    "ArgMax": partial(_position, ascend.ArgMaxOp),
    "ArgMin": partial(_position, ascend.ArgMinOp),
    "CumSum": _cumsum,
    "Softmax": partial(_softmax, False),
    "LogSoftmax": partial(_softmax, True),
    "LayerNormalization": _norm,
    "RMSNormalization": _norm,
    "BatchNormalization": _batch_norm,
}
