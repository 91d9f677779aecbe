"""Translates ONNX's casts, arithmetic, comparisons and logic."""

from collections.abc import Callable, Mapping
from functools import partial, reduce

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ascend
from ...dialects.arithmetic import accumulator_for
from ...dialects.ascend import Predicate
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


def _unary(op_type: type[ascend.UnaryElementwiseOp], node: OnnxNode, scope: Scope) -> SSAValue:
    return scope.builder.elementwise(op_type, scope.operand(node))


def _chain(op_type: type[ascend.BinaryOp], node: OnnxNode, scope: Scope) -> SSAValue:
    _require_one_type(node)
    return reduce(partial(scope.builder.elementwise, op_type), scope.operands(node))


def _reciprocal(node: OnnxNode, scope: Scope) -> SSAValue:
    one = scope.builder.constant(np.ones((), node.value(0).element.dtype))
    return scope.builder.elementwise(ascend.DivOp, one, scope.operand(node))


def _pow(node: OnnxNode, scope: Scope) -> SSAValue:
    """A square or a cube is multiplied out. Other powers are computed as floats, those of integers in `f64`."""
    builder, base, exponent, element = (
        scope.builder,
        scope.operand(node),
        node.value(1).data,
        node.value(0).element,
    )
    if exponent is not None and exponent.size == 1 and exponent.item() in (2, 3):
        shape = node.value(0).shape
        wide = (
            builder.cast(base, accumulator_for(element))
            if exponent.item() == 3 and element.is_float
            else base
        )
        power = reduce(partial(builder.elementwise, ascend.MulOp), [wide] * int(exponent.item()))
        return builder.reshape(builder.cast(power, element), (*[1] * (exponent.ndim - len(shape)), *shape))
    wide = accumulator_for(element) if element.is_float else Element.F64
    power = builder.elementwise(ascend.PowOp, *(builder.cast(each, wide) for each in scope.operands(node)))
    if not element.is_float:  # a whole power that comes out a hair too low must not be truncated
        power = builder.elementwise(ascend.MulOp, power, builder.number(1 + 2.0**-44, wide))
    return builder.cast(power, element)


def _compare(predicate: Predicate, node: OnnxNode, scope: Scope) -> SSAValue:
    _require_one_type(node)
    return scope.builder.elementwise(partial(ascend.CompareOp, predicate), *scope.operands(node))


def _is_nan(node: OnnxNode, scope: Scope) -> SSAValue:
    return scope.builder.elementwise(partial(ascend.CompareOp, Predicate.NE), *[scope.operand(node)] * 2)


def _where(node: OnnxNode, scope: Scope) -> SSAValue:
    _require_one_type(node, first_input=1)
    return scope.builder.elementwise(ascend.SelectOp, *scope.operands(node))


def _gelu(node: OnnxNode, scope: Scope) -> SSAValue:
    if (form := node.attribute("approximate", "none")) not in ("none", "tanh"):
        raise Unsupported(f"approximate is '{form}', not 'none' or 'tanh'")
    return scope.builder.add(ascend.GeluOp(scope.operand(node), tanh=form == "tanh")).result


def _leaky_relu(node: OnnxNode, scope: Scope) -> SSAValue:
    builder, x = scope.builder, scope.operand(node)
    zero, slope = (builder.number(n, node.value(0).element) for n in (0, node.attribute("alpha", 0.01)))
    is_negative = builder.elementwise(partial(ascend.CompareOp, Predicate.LT), x, zero)
    return builder.elementwise(ascend.SelectOp, is_negative, builder.elementwise(ascend.MulOp, x, slope), x)


def _clip(node: OnnxNode, scope: Scope) -> SSAValue:
    _require_one_type(node)
    value = scope.operand(node)
    for index, op_type in ((1, ascend.MaxOp), (2, ascend.MinOp)):
        if node.has(index):
            bound = scope.builder.reshape(scope.operand(node, index), ())
            value = scope.builder.elementwise(op_type, value, bound)
    return value


def _require_one_type(node: OnnxNode, first_input: int = 0) -> None:
    first, *others = (
        node.value(index).element
        for index in range(first_input, len(node.inputs))
        if node.has(index) or index == first_input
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
    "Erf": partial(_unary, ascend.ErfOp),
    "Floor": partial(_unary, ascend.FloorOp),
    "Ceil": partial(_unary, ascend.CeilOp),
    "Round": partial(_unary, ascend.RoundOp),
    "Not": partial(_unary, ascend.NotOp),
    "And": partial(_chain, ascend.AndOp),
    "Or": partial(_chain, ascend.OrOp),
    "Xor": partial(_chain, ascend.XorOp),
    "Equal": partial(_compare, Predicate.EQ),
    "Less": partial(_compare, Predicate.LT),
    "LessOrEqual": partial(_compare, Predicate.LE),
    "Greater": partial(_compare, Predicate.GT),
    "GreaterOrEqual": partial(_compare, Predicate.GE),
    "IsNaN": _is_nan,
    "Where": _where,
    "Gelu": _gelu,
    "LeakyRelu": _leaky_relu,
    "Clip": _clip,
    "Pow": _pow,
    "Reciprocal": _reciprocal,
}
