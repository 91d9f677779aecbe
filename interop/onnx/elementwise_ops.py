"""Translates ONNX's casts and arithmetic."""

from collections.abc import Callable, Mapping
from functools import partial, reduce

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ascend
from ...dialects.casts import FORMATS, Rounding
from ...dialects.elements import Element
from ..graph_builder import GraphBuilder
from ..unsupported import Unsupported
from .nodes import OnnxNode, Scope, element_of

_ROUND_MODES = {"up": Rounding.CEIL, "down": Rounding.FLOOR, "nearest": Rounding.AWAY}


def _cast(node: OnnxNode, scope: Scope) -> SSAValue:
    builder, source, value = scope.builder, node.value(0).element, scope.operand(node)
    to = node.value(1).element if node.kind == "CastLike" else element_of(node.attribute("to"))
    if source is Element.F64 and to.is_float and to.bits <= 16:
        # ONNX rounds once where `ascend.cast` goes through f32. Rounding to odd there comes to the same.
        value = builder.cast(value, Element.F32, Rounding.ODD)
    saturate = to.is_float and to.bits == 8 and bool(node.attribute("saturate", 1))
    if to is Element.F8E8M0FNU:
        if source is to:
            return value
        return _cast_to_scale(builder, value, node.attribute("round_mode", "up"), saturate)
    return builder.cast(value, to, saturate=saturate)


def _cast_to_scale(builder: GraphBuilder, value: SSAValue, mode: str, saturate: bool) -> SSAValue:
    if mode not in _ROUND_MODES:
        raise Unsupported(f"round_mode is '{mode}', not one of {', '.join(_ROUND_MODES)}")
    value = builder.cast(value, Element.F32)
    if saturate:  # the type has no zero, so ONNX saturates at its low end too
        least = np.array(2.0 ** FORMATS[Element.F8E8M0FNU].min_exponent, np.float32)
        value = builder.elementwise(ascend.MaxOp, value, builder.constant(least))
    return builder.cast(value, Element.F8E8M0FNU, _ROUND_MODES[mode], saturate)


def _unary(op_type: type[ascend.UnaryOp], node: OnnxNode, scope: Scope) -> SSAValue:
    return scope.builder.elementwise(op_type, scope.operand(node))


def _chain(op_type: type[ascend.BinaryOp], node: OnnxNode, scope: Scope) -> SSAValue:
    _require_one_type(node)
    return reduce(partial(scope.builder.elementwise, op_type), scope.operands(node))


def _reciprocal(node: OnnxNode, scope: Scope) -> SSAValue:
    one = scope.builder.constant(np.ones((), node.value(0).element.dtype))
    return scope.builder.elementwise(ascend.DivOp, one, scope.operand(node))


def _pow(node: OnnxNode, scope: Scope) -> SSAValue:
    exponent = node.data(1, "the exponent")
    if exponent.size != 1 or exponent.item() != 2:
        raise Unsupported("the exponent is not 2")
    base, shape = scope.operand(node), node.value(0).shape
    square = scope.builder.elementwise(ascend.MulOp, base, base)
    return scope.builder.reshape(square, (*[1] * (exponent.ndim - len(shape)), *shape))


def _clip(node: OnnxNode, scope: Scope) -> SSAValue:
    _require_one_type(node)
    value = scope.operand(node)
    for index, op_type in ((1, ascend.MaxOp), (2, ascend.MinOp)):
        if node.has(index):
            bound = scope.builder.reshape(scope.operand(node, index), ())
            value = scope.builder.elementwise(op_type, value, bound)
    return value


def _require_one_type(node: OnnxNode) -> None:
    first, *others = (
        node.value(index).element for index in range(len(node.inputs)) if node.has(index) or not index
    )
    for other in others:
        if other is not first:
            raise Unsupported(f"the inputs mix {first} and {other}, and ONNX does not promote")


ELEMENTWISE_OPS: Mapping[str, Callable[[OnnxNode, Scope], SSAValue]] = {
    "Cast": _cast,
    "CastLike": _cast,
    "Abs": partial(_unary, ascend.AbsOp),
    "Cos": partial(_unary, ascend.CosOp),
    "Exp": partial(_unary, ascend.ExpOp),
    "Log": partial(_unary, ascend.LogOp),
    "Neg": partial(_unary, ascend.NegOp),
    "Relu": partial(_unary, ascend.ReluOp),
    "Sigmoid": partial(_unary, ascend.SigmoidOp),
    "Sin": partial(_unary, ascend.SinOp),
    "Sqrt": partial(_unary, ascend.SqrtOp),
    "Tanh": partial(_unary, ascend.TanhOp),
    "Add": partial(_chain, ascend.AddOp),
    "Div": partial(_chain, ascend.DivOp),
    "Max": partial(_chain, ascend.MaxOp),
    "Min": partial(_chain, ascend.MinOp),
    "Mul": partial(_chain, ascend.MulOp),
    "Sub": partial(_chain, ascend.SubOp),
    "Sum": partial(_chain, ascend.AddOp),
    "Clip": _clip,
    "Pow": _pow,
    "Reciprocal": _reciprocal,
}
