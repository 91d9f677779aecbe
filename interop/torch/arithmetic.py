"""Translates the elementwise ATen ops, rounding where eager's CPU kernels round."""

import math
from collections.abc import Callable
from functools import partial

from xdsl.ir import SSAValue

from ...dialects import ascend
from ...dialects.ascend import Predicate
from ...dialects.casts import cast
from ...dialects.elements import Element, Kind
from ...dialects.sizes import Polynomial
from ...dialects.tensor import tensor_type
from ..unsupported import Unsupported
from .calls import AtenCall, Operand, TranslationTable, computed_in, number_as

translates = TranslationTable()

_NAMED_ALIKE = (
    *(ascend.NegOp, ascend.ReluOp, ascend.ExpOp, ascend.LogOp, ascend.SqrtOp, ascend.RsqrtOp),
    *(ascend.SinOp, ascend.CosOp, ascend.TanhOp, ascend.SigmoidOp, ascend.ErfOp),
)
"""The ops of one operand that have the same name and meaning in ATen."""
_MAX_MULTIPLIED_OUT = 16
"""The largest exponent of a float that becomes products."""


def apply(op_type: type[ascend.SameTypeOp], call: AtenCall, *operands: Operand) -> SSAValue:
    return call.apply(op_type, *operands)


for _op in _NAMED_ALIKE:
    translates(_op.FUNCTION)(partial(apply, _op))
translates("minimum", "min.other", "clamp_max", "clamp_max.Tensor")(partial(apply, ascend.MinOp))
translates("maximum", "max.other")(partial(apply, ascend.MaxOp))


@translates("abs")
def magnitude(call: AtenCall, x: SSAValue) -> SSAValue:
    return call.graph.elementwise(ascend.AbsOp, x)


@translates("silu")
def silu(call: AtenCall, x: SSAValue) -> SSAValue:
    wide = call.intermediate(computed_in(call.element))
    below = wide.apply(ascend.AddOp, wide.apply(ascend.ExpOp, wide.apply(ascend.NegOp, x)), 1)
    return call.promoted(wide.apply(ascend.DivOp, x, below))


@translates("clamp", "clamp.Tensor", "clamp_min", "clamp_min.Tensor")
def clamp(call: AtenCall, x: SSAValue, min: Operand | None = None, max: Operand | None = None) -> SSAValue:
    if min is not None:
        # A clamp at 0 lets -0.0 pass, as `relu` does and `max` does not.
        is_relu = min == 0 and call.element.is_float
        x = call.apply(ascend.ReluOp, x) if is_relu else call.apply(ascend.MaxOp, x, min)
    return x if max is None else call.apply(ascend.MinOp, x, max)


@translates("hardtanh")
def hardtanh(call: AtenCall, x: SSAValue, min_val: Operand = -1, max_val: Operand = 1) -> SSAValue:
    return clamp(call, x, min_val, max_val)


@translates("add.Tensor", "add.Scalar")
def add(call: AtenCall, x: Operand, other: Operand, alpha: Operand = 1) -> SSAValue:
    if alpha == -1 and call.element is not Element.I1:
        return call.apply(ascend.SubOp, x, other)
    return call.apply(ascend.AddOp, x, _scaled(call, other, alpha))


@translates("sub.Tensor", "sub.Scalar")
def sub(call: AtenCall, x: Operand, other: Operand, alpha: Operand = 1) -> SSAValue:
    if alpha == -1:
        return call.apply(ascend.AddOp, x, other)
    return call.apply(ascend.SubOp, x, _scaled(call, other, alpha))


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
    if rounding_mode is not None and not call.element.is_integer:
        raise Unsupported(f"rounding_mode='{rounding_mode}' on {call.element}")
    quotient = _scale(ascend.DivOp, call, x, other)
    if rounding_mode != "floor" or call.element.kind is Kind.UNSIGNED:
        return quotient
    return call.apply(ascend.SubOp, quotient, _rounded_up(call, truncated_remainder(call, x, other), other))


@translates("floor_divide", "floor_divide.Scalar")
def floor_divide(call: AtenCall, x: Operand, other: Operand) -> SSAValue:
    return div(call, x, other, "floor")


@translates("fmod.Tensor", "fmod.Scalar")
def truncated_remainder(call: AtenCall, x: Operand, other: Operand) -> SSAValue:
    if not call.element.is_integer:
        raise Unsupported(f"no instruction gives the exact remainder of {call.element}")
    return call.apply(ascend.SubOp, x, call.apply(ascend.MulOp, call.apply(ascend.DivOp, x, other), other))


@translates("remainder.Tensor", "remainder.Scalar", "remainder.Scalar_Tensor")
def remainder(call: AtenCall, x: Operand, other: Operand) -> SSAValue:
    rest = truncated_remainder(call, x, other)
    return call.select(_rounded_up(call, rest, other), call.apply(ascend.AddOp, rest, other), rest)


def _rounded_up(call: AtenCall, rest: SSAValue, divisor: Operand) -> SSAValue:
    """Whether the truncating division that left `rest` gave more than the floor."""
    signs = (call.compare(Predicate.LT, each, 0) for each in (rest, divisor))
    differ = call.graph.elementwise(ascend.XorOp, *signs)
    return call.graph.elementwise(ascend.AndOp, differ, call.compare(Predicate.NE, rest, 0))


@translates("reciprocal")
def reciprocal(call: AtenCall, x: SSAValue) -> SSAValue:
    return div(call, 1, call.promoted(x))


@translates("pow.Tensor_Scalar", "pow.Tensor_Tensor", "pow.Scalar")
def power(call: AtenCall, x: Operand, exponent: Operand) -> SSAValue:
    if call.element.kind is Kind.COMPLEX:
        raise Unsupported("it is the power of a complex number")
    if exponent == 2:
        x = call.promoted(x)
        return call.apply(ascend.MulOp, x, x)
    call.is_exact = not call.element.is_float
    wide = call.intermediate(computed_in(call.element))
    if exponent in (0.5, -0.5):
        return call.as_result(wide.apply(ascend.SqrtOp if exponent == 0.5 else ascend.RsqrtOp, x))
    if (
        isinstance(exponent, int | float)
        and exponent % 1 == 0
        and (call.element.is_integer or abs(exponent) <= _MAX_MULTIPLIED_OUT)
    ):
        result = _multiplied_out(wide, wide.promoted(x), int(abs(exponent)))
        return call.as_result(wide.apply(ascend.DivOp, 1, result) if exponent < 0 else result)
    return call.as_result(wide.apply(ascend.PowOp, x, exponent))


def _multiplied_out(call: AtenCall, x: SSAValue, exponent: int) -> SSAValue:
    if exponent < 2:
        return x if exponent else call.promoted(1)
    root = _multiplied_out(call, x, exponent // 2)
    square = call.apply(ascend.MulOp, root, root)
    return call.apply(ascend.MulOp, square, x) if exponent % 2 else square


@translates("gelu")
def gelu(call: AtenCall, x: SSAValue, approximate: str = "none") -> SSAValue:
    call.is_exact = False
    return call.graph.add(ascend.GeluOp(x, tanh=approximate == "tanh")).result


@translates("leaky_relu")
def leaky_relu(call: AtenCall, x: SSAValue, negative_slope: Operand = 0.01) -> SSAValue:
    return call.select(call.compare(Predicate.GT, x, 0), x, mul(call, x, negative_slope))


def _formula(name: str) -> Callable[[Callable[[AtenCall, SSAValue], SSAValue]], object]:
    """Registers a function that torch takes from its maths library, and so cannot decompose."""

    def translate(formula: Callable[[AtenCall, SSAValue], SSAValue], call: AtenCall, x: SSAValue) -> SSAValue:
        wide = call.intermediate(computed_in(call.element))
        return call.as_result(formula(wide, wide.promoted(x)))

    return lambda formula: translates(name)(partial(translate, formula))


@_formula("log2")
def log2(call: AtenCall, x: SSAValue) -> SSAValue:
    return call.apply(ascend.DivOp, call.apply(ascend.LogOp, x), math.log(2))


@_formula("log10")
def log10(call: AtenCall, x: SSAValue) -> SSAValue:
    return call.apply(ascend.DivOp, call.apply(ascend.LogOp, x), math.log(10))


@_formula("log1p")
def log1p(call: AtenCall, x: SSAValue) -> SSAValue:
    """Kahan's way: `log(u) * x / (u - 1)` makes up for the rounding of `u = 1 + x`."""
    u = call.apply(ascend.AddOp, x, 1)
    kept = call.apply(ascend.SubOp, u, 1)
    ratio = call.select(call.compare(Predicate.EQ, kept, x), 1, call.apply(ascend.DivOp, x, kept))
    result = call.apply(ascend.MulOp, call.apply(ascend.LogOp, u), ratio)
    return call.select(call.compare(Predicate.EQ, u, 1), x, result)


@_formula("expm1")
def expm1(call: AtenCall, x: SSAValue) -> SSAValue:
    """`tanh(x/2) * (exp(x) + 1)`, which cancels nothing near 0."""
    tangent = call.apply(ascend.TanhOp, call.apply(ascend.MulOp, x, 0.5))
    return call.apply(ascend.MulOp, tangent, call.apply(ascend.AddOp, call.apply(ascend.ExpOp, x), 1))


@_formula("exp2")
def exp2(call: AtenCall, x: SSAValue) -> SSAValue:
    return call.apply(ascend.PowOp, 2, x)


@_formula("tan")
def tan(call: AtenCall, x: SSAValue) -> SSAValue:
    return call.apply(ascend.DivOp, call.apply(ascend.SinOp, x), call.apply(ascend.CosOp, x))


def _scaled(call: AtenCall, operand: Operand, alpha: Operand) -> Operand:
    if alpha == 1:
        return operand
    # On some processors, torch fuses this product into the sum.
    call.is_exact = call.element.is_integer
    return call.apply(ascend.MulOp, operand, alpha)


def _scale(op_type: type[ascend.BinaryOp], call: AtenCall, x: Operand, other: Operand) -> SSAValue:
    """On 16-bit floats, torch keeps a second operand that is a single value in `f32`."""
    if computed_in(call.element) is call.element or not _is_finer(other, call.element):
        return call.apply(op_type, x, other)
    wide = call.cast(call.promoted(x), Element.F32), call.promoted(other, Element.F32)
    return call.cast(call.graph.elementwise(op_type, *wide), call.element)


def _is_finer(operand: Operand, element: Element) -> bool:
    """Whether the operand is a single value that `element` may not hold."""
    if isinstance(operand, SSAValue):
        return tensor_type(operand).count == 1 and tensor_type(operand).element is not element
    if isinstance(operand, Polynomial):
        return True
    return bool(cast(number_as(operand, element), Element.F32) != number_as(operand, Element.F32))
