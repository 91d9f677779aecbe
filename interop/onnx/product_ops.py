"""Translates ONNX's matrix products, and the ops that slide a window: convolutions and pools."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from xdsl.ir import SSAValue

from ...dialects import ascend
from ...dialects.arithmetic import accumulator_for
from ...dialects.ascend import Pooling
from ...dialects.sizes import Size, ceil_divide, maximum, product, spell
from ...dialects.tensor import tensor_type
from ..shapes import broadcast_shape
from ..unsupported import Unsupported
from .nodes import OnnxNode, Scope


def _matmul(node: OnnxNode, scope: Scope) -> SSAValue:
    """As `numpy.matmul`: a vector is a matrix of one row or column, whose axis is then dropped."""
    builder, left, right = scope.builder, node.value(0).shape, node.value(1).shape
    if not (left and right):
        raise Unsupported("an input has rank 0")
    a, b = builder.as_matrices(*scope.operands(node))
    result = builder.add(ascend.MatmulOp(a, b, element=node.value(0).element)).result
    batch = broadcast_shape([left[:-2], right[:-2]])
    return builder.reshape(result, (*batch, *left[-2:-1], *(right[-1:] if len(right) > 1 else ())))


def _gemm(node: OnnxNode, scope: Scope) -> SSAValue:
    """From opset 29, A may have any rank. Its leading axes are just more rows."""
    builder, element, (a, b) = scope.builder, node.value(0).element, (scope.operand(node, i) for i in (0, 1))
    if not (rank := tensor_type(a).rank) or tensor_type(b).rank != 2:
        raise Unsupported("A must have rank 1 or more, and B rank 2")
    if node.attribute("transA", 0) and rank > 1:
        a = builder.transpose(a, [*range(rank - 2), rank - 1, rank - 2])
    b = builder.transpose(b, [1, 0] if node.attribute("transB", 0) else [0, 1])
    (*leading, depth), columns = tensor_type(a).shape, tensor_type(b).shape[1]
    a, shape = builder.reshape(a, (rows := product(leading), depth)), (*leading, columns)
    alpha, beta, addend = node.attribute("alpha", 1.0), node.attribute("beta", 1.0), None
    if node.has(2) and beta:
        addend = builder.reshape(builder.broadcast(scope.operand(node, 2), shape), (rows, columns))
    if alpha == 1 and (addend is None or beta == 1):
        return builder.reshape(builder.add(ascend.MatmulOp(a, b, addend, element)).result, shape)
    if not element.is_float:
        raise Unsupported("alpha or beta scales integers")
    wide = accumulator_for(element)
    result = builder.elementwise(
        ascend.MulOp, builder.add(ascend.MatmulOp(a, b)).result, builder.number(alpha, wide)
    )
    if addend:
        scaled = builder.elementwise(ascend.MulOp, builder.cast(addend, wide), builder.number(beta, wide))
        result = builder.elementwise(ascend.AddOp, result, scaled)
    return builder.reshape(builder.cast(result, element), shape)


class _Sliding:
    """The attributes that `Conv` and the pools share."""

    def __init__(self, node: OnnxNode, window: Sequence[Size]) -> None:
        extents = node.value(0).shape[2:]
        if not 1 <= (count := len(extents)) <= 2:
            raise Unsupported(f"it slides along {count} axes, not 1 or 2")
        self.stride: list[int] = node.attribute("strides", [1] * count)
        self.dilation: list[int] = node.attribute("dilations", [1] * count)
        pads, self.auto_pad = node.attribute("pads", [0] * 2 * count), node.attribute("auto_pad", "NOTSET")
        if not count == len(window) == len(self.stride) == len(self.dilation) == len(pads) / 2:
            raise Unsupported(f"the kernel, strides, dilations and pads do not suit {count} axes")
        if min(self.stride) < 1:
            raise Unsupported(f"strides {spell(self.stride)} must be 1 or more")
        self.padding: list[tuple[Size, Size]] = list(zip(pads[:count], pads[count:], strict=True))
        if self.auto_pad != "NOTSET":
            self.padding = list(map(self._automatic, extents, window, self.stride, self.dilation))

    def _automatic(self, extent: Size, window: Size, stride: int, dilation: int) -> tuple[Size, Size]:
        if self.auto_pad == "VALID":
            return 0, 0
        if self.auto_pad not in ("SAME_UPPER", "SAME_LOWER"):
            raise Unsupported(f"auto_pad is '{self.auto_pad}'")
        total = maximum((ceil_divide(extent, stride) - 1) * stride + (window - 1) * dilation + 1 - extent, 0)
        before = total // 2 if self.auto_pad == "SAME_UPPER" else total - total // 2
        return before, total - before


def _conv(node: OnnxNode, scope: Scope) -> SSAValue:
    sliding = _Sliding(node, node.value(1).shape[2:])
    op = ascend.ConvOp(
        scope.operand(node),
        scope.operand(node, 1),
        scope.operand(node, 2) if node.has(2) else None,
        stride=sliding.stride,
        padding=sliding.padding,
        dilation=sliding.dilation,
        groups=node.attribute("group", 1),
    )
    return scope.builder.add(op).result


def _pool(kind: Pooling, node: OnnxNode, scope: Scope) -> SSAValue:
    if len(node.outputs) > 1:
        raise Unsupported("it gives the positions of the maxima")
    sliding = _Sliding(node, window := node.attribute("kernel_shape"))
    op = ascend.PoolOp(
        kind,
        scope.operand(node),
        window,
        stride=sliding.stride,
        padding=sliding.padding,
        dilation=sliding.dilation,
        ceil_mode=bool(node.attribute("ceil_mode", 0)) and sliding.auto_pad == "NOTSET",
        count_padding=bool(node.attribute("count_include_pad", 0)),
    )
    return scope.builder.add(op).result


PRODUCT_OPS: Mapping[str, Callable[[OnnxNode, Scope], SSAValue]] = {
    "MatMul": _matmul,
    "Gemm": _gemm,
    "Conv": _conv,
    "MaxPool": partial(_pool, Pooling.MAX),
    "AveragePool": partial(_pool, Pooling.AVERAGE),
}
