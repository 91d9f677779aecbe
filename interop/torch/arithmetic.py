"""Translates the elementwise ATen ops, rounding where eager's CPU kernels round."""

from dataclasses import replace
from functools import partial

from xdsl.ir import SSAValue

from ...dialects import ascend
from ...dialects.casts import cast
from ...dialects.elements import Element, Kind
from ...dialects.tensor import tensor_type
from ..unsupported import Unsupported
from .calls import AtenCall, Operand, TranslationTable, number_as

translates = TranslationTable()

_FUNCTIONS = ("exp", "log", "sqrt", "rsqrt", "sin", "cos", "tanh", "sigmoid")
INEXACT = frozenset(f"aten.{name}.default" for name in (*_FUNCTIONS, "silu"))
"""The ops that torch's maths libraries do not round correctly, so that their last bit may differ from ours."""


def apply(op_type: type[ascend.ArithmeticOp], call: AtenCall, *operands: Operand) -> SSAValue:
    return call.graph.elementwise(op_type, *map(call.promoted, operands))


for _name in ("neg", "relu", *_FUNCTIONS):
    translates(_name)(partial(apply, getattr(ascend, f"{_name.capitalize()}Op")))
translates("minimum", "min.other", "clamp_max", "clamp_max.Tensor")(partial(apply, ascend.MinOp))
translates("maximum", "max.other")(partial(apply, ascend.MaxOp))


@translates("abs")
def magnitude(call: AtenCall, x: SSAValue) -> SSAValue:
    return call.graph.elementwise(ascend.AbsOp, x)


@translates("silu")
def silu(call: AtenCall, x: SSAValue) -> SSAValue:
    wide = replace(call, results=(call.results[0].with_(element=_accumulator(call.element)),))
    below = apply(ascend.AddOp, wide, apply(ascend.ExpOp, wide, apply(ascend.NegOp, wide, x)), 1)
    return call.promoted(apply(ascend.DivOp, wide, x, below))


@translates("clamp", "clamp.Tensor", "clamp_min", "clamp_min.Tensor")
def clamp(call: AtenCall, x: SSAValue, min: Operand | None = None, max: Operand | None = None) -> SSAValue:
    if min is not None:
        # A clamp at 0 lets -0.0 pass, as `relu` does and `max` does not.
        is_relu = min == 0 and call.element.is_float
        x = apply(ascend.ReluOp, call, x) if is_relu else apply(ascend.MaxOp, call, x, min)
    return x if max is None else apply(ascend.MinOp, call, x, max)


@translates("hardtanh")
def hardtanh(call: AtenCall, x: SSAValue, min_val: Operand = -1, max_val: Operand = 1) -> SSAValue:
    return clamp(call, x, min_val, max_val)


@translates("add.Tensor", "add.Scalar")
def add(call: AtenCall, x: Operand, other: Operand, alpha: Operand = 1) -> SSAValue:
    if alpha == -1 and call.element is not Element.I1:
        return apply(ascend.SubOp, call, x, other)
    return apply(ascend.AddOp, call, x, _scaled(call, other, alpha))


@translates("sub.Tensor", "sub.Scalar")
def sub(call: AtenCall, x: Operand, other: Operand, alpha: Operand = 1) -> SSAValue:
    if alpha == -1:
        return apply(ascend.AddOp, call, x, other)
    return apply(ascend.SubOp, call, x, _scaled(call, other, alpha))


@translates("rsub.Tensor", "rsub.Scalar")
def rsub(call: AtenCall, x: Operand, other: Operand, alpha: Operand = 1) -> SSAValue:
    return sub(call, other, x, alpha)


@translates("mul.Tensor", "mul.Scalar")
def mul(call: AtenCall, x: Operand, other: Operand) -> SSAValue:
    return _scale(ascend.MulOp, call, x, other)


@translates("div.Tensor", "div.Scalar", "div.Tensor_mode", "div.Scalar_mode")
def div(call: AtenCall, x: Operand, other: Operand, rounding_mode: str | None = None) -> SSAValue:
    if call.element.kind is Kind.COMPLEX:
        raise Unsupported("torch rounds complex quotients in its own way")
    truncates = rounding_mode == "trunc" or (rounding_mode == "floor" and call.element.kind is Kind.UNSIGNED)
    if rounding_mode is not None and not (call.element.is_integer and truncates):
        raise Unsupported(f"rounding_mode='{rounding_mode}' on {call.element}")
    return _scale(ascend.DivOp, call, x, other)


@translates("reciprocal")
def reciprocal(call: AtenCall, x: SSAValue) -> SSAValue:
    return div(call, 1, call.promoted(x))


@translates("pow.Tensor_Scalar")
def power(call: AtenCall, x: SSAValue, exponent: Operand) -> SSAValue:
    if exponent != 2 or call.element.kind is Kind.COMPLEX:
        raise Unsupported("it is not the square of a real number")
    x = call.promoted(x)
    return call.graph.elementwise(ascend.MulOp, x, x)


def _scaled(call: AtenCall, operand: Operand, alpha: Operand) -> Operand:
    if alpha == 1:
        return operand
    if not call.element.is_integer:
        raise Unsupported("torch fuses the product with alpha into the sum on some processors")
    return apply(ascend.MulOp, call, operand, alpha)


def _scale(op_type: type[ascend.BinaryOp], call: AtenCall, x: Operand, other: Operand) -> SSAValue:
    """On 16-bit floats, torch keeps a second operand that is a single value in `f32`."""
    if _accumulator(call.element) is call.element or not _is_finer(other, call.element):
        return apply(op_type, call, x, other)
    wide = call.cast(call.promoted(x), Element.F32), call.promoted(other, Element.F32)
    return call.cast(call.graph.elementwise(op_type, *wide), call.element)


def _accumulator(element: Element) -> Element:
    return Element.F32 if element in (Element.F16, Element.BF16) else element


def _is_finer(operand: Operand, element: Element) -> bool:
    """Whether the operand is a single value that `element` may not hold."""
    if isinstance(operand, SSAValue):
        return tensor_type(operand).count == 1 and tensor_type(operand).element is not element
    return bool(cast(number_as(operand, element), Element.F32) != number_as(operand, Element.F32))
