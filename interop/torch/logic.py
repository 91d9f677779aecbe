"""Translates the ATen ops that compare, choose, combine bits and round."""

from functools import partial
from math import inf
from typing import Any

from xdsl.ir import SSAValue

from ...dialects import ascend
from ...dialects.ascend import Predicate
from ...dialects.elements import Element
from ...dialects.tensor import tensor_type
from .arithmetic import apply
from .calls import AtenCall, Operand, TranslationTable
from .tensors import common_element

translates = TranslationTable()


def compare(predicate: Predicate, call: AtenCall, x: Operand, other: Operand) -> SSAValue:
    return call.intermediate(common_element(x, other)).compare(predicate, x, other)


def rounded(op_type: type[ascend.RoundingOp], call: AtenCall, x: SSAValue) -> SSAValue:
    return call.apply(op_type, x) if call.element.is_float else x


for _predicate in Predicate:
    translates(f"{_predicate}.Tensor", f"{_predicate}.Scalar")(partial(compare, _predicate))
# Promoting to the result's type makes truth values for the `logical` ops, and keeps integers for the others.
for _name, _op in (("and", ascend.AndOp), ("or", ascend.OrOp), ("xor", ascend.XorOp)):
    _overloads = (f"bitwise_{_name}.{overload}" for overload in ("Tensor", "Scalar", "Scalar_Tensor"))
    translates(f"logical_{_name}", *_overloads)(partial(apply, _op))
translates("logical_not", "bitwise_not")(partial(apply, ascend.NotOp))
for _name, _op in (("floor", ascend.FloorOp), ("ceil", ascend.CeilOp), ("round", ascend.RoundOp)):
    translates(_name)(partial(rounded, _op))


@translates("trunc")
def trunc(call: AtenCall, x: SSAValue) -> SSAValue:
    if not call.element.is_float:
        return x
    is_negative = call.compare(Predicate.LT, x, 0)
    return call.select(is_negative, call.apply(ascend.CeilOp, x), call.apply(ascend.FloorOp, x))


@translates("where.self")
def where(call: AtenCall, condition: SSAValue, x: Operand, other: Operand) -> SSAValue:
    return call.select(condition, x, other)


@translates("masked_fill.Scalar", "masked_fill.Tensor")
def masked_fill(call: AtenCall, x: SSAValue, mask: SSAValue, value: Operand) -> SSAValue:
    return call.select(mask, value, x)


@translates("isnan")
def is_nan(call: AtenCall, x: SSAValue) -> SSAValue:
    return compare(Predicate.NE, call, x, x)


@translates("isinf")
def is_infinite(call: AtenCall, x: SSAValue) -> SSAValue:
    if not tensor_type(x).element.is_float:
        return call.promoted(False)
    return compare(Predicate.EQ, call, call.graph.elementwise(ascend.AbsOp, x), inf)


@translates("sign")
def sign(call: AtenCall, x: SSAValue) -> SSAValue:
    if call.element is Element.I1:
        return x
    return call.apply(ascend.SubOp, call.compare(Predicate.GT, x, 0), call.compare(Predicate.LT, x, 0))


@translates("view.dtype")
def view_as_type(call: AtenCall, x: SSAValue, _: Any) -> SSAValue:
    if tensor_type(x).element is Element.I1:
        x = call.cast(x, Element.UI8)
    if tensor_type(x).element.bits == call.element.bits:
        return call.graph.add(ascend.BitcastOp(x, call.element)).result
    return call.graph.add(ascend.ReinterpretOp(x, call.shape, call.element)).result
