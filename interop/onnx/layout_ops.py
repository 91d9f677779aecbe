"""Translates the ONNX ops that only move elements."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from xdsl.ir import SSAValue

from ...dialects.ascend import SplitOp
from ...dialects.elements import Element
from ...dialects.sizes import (
    Proof,
    at_most,
    ceil_divide,
    differ,
    exceeds,
    maximum,
    multiple_of,
    product,
    spell,
)
from ..shapes import broadcast_shape, normal_axis, normal_index
from ..unsupported import Unsupported
from .nodes import OnnxNode, OnnxValue, Scope


def _concat(node: OnnxNode, scope: Scope) -> SSAValue:
    ranks = {len(node.value(index).shape) for index in range(len(node.inputs))}
    if len(ranks) != 1:
        raise Unsupported(f"the inputs have ranks {spell(sorted(ranks))}")
    return scope.builder.concat(scope.operands(node), normal_axis(node.attribute("axis"), ranks.pop()))


def _split(node: OnnxNode, scope: Scope) -> Sequence[SSAValue]:
    shape, count = node.value(0).shape, len(node.outputs)
    axis = normal_axis(node.attribute("axis", 0), len(shape))
    extents = node.sizes(1, "split")
    if (declared := node.attribute("num_outputs")) is not None:
        if node.has(1):
            raise Unsupported("it has both 'split' and 'num_outputs'")
        if declared != count:
            raise Unsupported(f"num_outputs is {declared}, but it has {count} outputs")
        each = ceil_divide(shape[axis], count)
        extents = [*[each] * (count - 1), shape[axis] - each * (count - 1)]
    elif not extents:
        if multiple_of(shape[axis], count) is Proof.NO:
            raise Unsupported(f"{shape[axis]} does not split into {count} equal parts")
        extents = [shape[axis] // count] * count
    if len(extents) != count:
        raise Unsupported(f"split {spell(extents)} does not give {count} outputs")
    return scope.builder.add(SplitOp(scope.operand(node), axis, extents)).outputs


def _slice(node: OnnxNode, scope: Scope) -> SSAValue:
    shape, starts, ends = node.value(0).shape, node.sizes(1, "starts"), node.sizes(2, "ends")
    axes = distinct_axes(node.numbers(3, "axes") or range(len(starts)), len(shape))
    steps = node.numbers(4, "steps") or [1] * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise Unsupported("starts, ends, axes and steps differ in length")
    # Going backwards from before the first element, Python takes nothing and ONNX takes that element.
    starts = [
        start if step > 0 or at_most(0, start) is Proof.YES else maximum(normal_index(start, shape[axis]), 0)
        for axis, start, step in zip(axes, starts, steps, strict=True)
    ]
    return scope.builder.slice(scope.operand(node), zip(axes, starts, ends, steps, strict=True))


def _reshape(node: OnnxNode, scope: Scope) -> SSAValue:
    old, new = node.value(0).shape, node.sizes(1, "shape")
    if not node.attribute("allowzero", 0):
        new = [old[normal_axis(axis, len(old))] if extent == 0 else extent for axis, extent in enumerate(new)]
    return scope.builder.reshape(scope.operand(node), new)


def _flatten(node: OnnxNode, scope: Scope) -> SSAValue:
    shape, axis = node.value(0).shape, node.attribute("axis", 1)
    axis = axis if axis == len(shape) else normal_axis(axis, len(shape))
    return scope.builder.reshape(scope.operand(node), (product(shape[:axis]), product(shape[axis:])))


def _squeeze(node: OnnxNode, scope: Scope) -> SSAValue:
    shape = node.value(0).shape
    axes = distinct_axes(node.numbers(1, "axes"), len(shape))
    if not axes and not node.has(1):
        if any(extent != 1 and not differ(extent, 1) for extent in shape):
            raise Unsupported(f"without axes, the rank of the result depends on the sizes in {spell(shape)}")
        axes = [axis for axis, extent in enumerate(shape) if extent == 1]
    if any(differ(shape[axis], 1) for axis in axes):
        raise Unsupported(f"axes {spell(axes)} of shape {spell(shape)} are not all 1")
    return scope.builder.reshape(scope.operand(node), [n for axis, n in enumerate(shape) if axis not in axes])


def _unsqueeze(node: OnnxNode, scope: Scope) -> SSAValue:
    shape, axes = list(node.value(0).shape), node.numbers(1, "axes")
    for axis in sorted(distinct_axes(axes, len(shape) + len(axes))):
        shape.insert(axis, 1)
    return scope.builder.reshape(scope.operand(node), shape)


def _transpose(node: OnnxNode, scope: Scope) -> SSAValue:
    rank = len(node.value(0).shape)
    return scope.builder.transpose(
        scope.operand(node), distinct_axes(node.attribute("perm", range(rank)[::-1]), rank)
    )


def _expand(node: OnnxNode, scope: Scope) -> SSAValue:
    shape = broadcast_shape([node.value(0).shape, node.sizes(1, "shape")])
    return scope.builder.broadcast(scope.operand(node), shape)


def _tile(node: OnnxNode, scope: Scope) -> SSAValue:
    shape, repeats = node.value(0).shape, node.sizes(1, "repeats")
    if len(repeats) != len(shape) or any(exceeds(0, count) for count in repeats):
        raise Unsupported(f"repeats {spell(repeats)} do not suit shape {spell(shape)}")
    return scope.builder.tile(scope.operand(node), repeats)


def _pad(node: OnnxNode, scope: Scope) -> SSAValue:
    if (mode := node.attribute("mode", "constant")) != "constant":
        raise Unsupported(f"mode is '{mode}', not 'constant'")
    builder, source, pads = scope.builder, node.value(0), node.sizes(1, "pads")
    axes = distinct_axes(
        node.numbers(3, "axes") if node.has(3) else range(len(source.shape)), len(source.shape)
    )
    if len(pads) != 2 * len(axes):
        raise Unsupported(f"pads {spell(pads)} do not have two entries for each of {len(axes)} axes")
    fill = scope.operand(node, 2) if node.has(2) else builder.constant(np.zeros((), source.element.dtype))
    fill, result = builder.reshape(fill, ()), scope.operand(node)
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        result = builder.pad(result, axis, before, after, fill)
    return result


def _constant_of_shape(node: OnnxNode, scope: Scope) -> SSAValue:
    fill = node.attribute("value")
    value = OnnxValue.of(np.zeros(()), Element.F32) if fill is None else OnnxValue.from_proto(fill)
    if value.data is None or value.data.size != 1:
        raise Unsupported(f"'value' must be one element of {value.element}")
    return scope.builder.constant(value.data.reshape(()), node.sizes(0, "shape"))


def distinct_axes(axes: Sequence[int], rank: int) -> list[int]:
    normal = [normal_axis(axis, rank) for axis in axes]
    if len(set(normal)) != len(normal):
        raise Unsupported(f"axes {spell(axes)} repeat an axis")
    return normal


LAYOUT_OPS: Mapping[str, Callable[[OnnxNode, Scope], SSAValue | Sequence[SSAValue]]] = {
    "Concat": _concat,
    "ConstantOfShape": _constant_of_shape,
    "Expand": _expand,
    "Flatten": _flatten,
    "Identity": lambda node, scope: scope.operand(node),
    "Pad": _pad,
    "Reshape": _reshape,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
