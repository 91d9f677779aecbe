"""Translates the ATen ops that work along axes: sums, extremes, statistics, softmax and the norms."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ascend
from ...dialects.arithmetic import Predicate
from ...dialects.ascend import Reduction
from ...dialects.elements import Element
from ...dialects.guards import SizeComparison
from ...dialects.sizes import Size, product
from ...dialects.tensor import tensor_type
from ..shapes import normal_axis
from .calls import AtenCall, TranslationTable, computed_in

Dims = int | Sequence[int] | None

translates = TranslationTable()


@translates("sum", "sum.dim_IntList")
def total(call: AtenCall, x: SSAValue, dim: Dims = None, *_: Any, **__: Any) -> SSAValue:
    kind = Reduction.MAX if call.element is Element.I1 else Reduction.ADD
    return call.as_result(_reduce(call, kind, call.cast(x, call.element), dim))


@translates("mean", "mean.dim")
def mean(call: AtenCall, x: SSAValue, dim: Dims = None, *_: Any, **__: Any) -> SSAValue:
    return call.as_result(_mean(call, call.cast(x, computed_in(call.element)), dim))


@translates("var_mean.correction")
def variance_and_mean(
    call: AtenCall, x: SSAValue, dim: Dims = None, *, correction: float | None = None, keepdim: bool = False
) -> list[SSAValue]:
    x = call.cast(x, computed_in(call.element))
    centre = _mean(call, x, dim)
    offsets = call.graph.elementwise(ascend.SubOp, x, centre)
    squares = call.graph.elementwise(ascend.MulOp, offsets, offsets)
    variance = _mean(call, squares, dim, 1 if correction is None else correction)
    return [call.as_result(variance), call.as_result(centre)]


@translates("var.correction")
def variance(call: AtenCall, *args: Any, **kwargs: Any) -> SSAValue:
    return variance_and_mean(call, *args, **kwargs)[0]


def extreme(kind: Reduction, call: AtenCall, x: SSAValue, dim: Dims = None, *_: Any, **__: Any) -> SSAValue:
    shape = tensor_type(x).shape
    for axis in _axes(x, dim) if shape else ():
        call.graph.require(SizeComparison(shape[axis], Predicate.NE, 0))  # as torch does
    return call.as_result(_reduce(call, kind, x, dim))


def any_or_all(
    kind: Reduction, call: AtenCall, x: SSAValue, dim: Dims = None, *_: Any, **__: Any
) -> SSAValue:
    """Unlike other reductions, these take an empty list for no axes."""
    x = call.cast(x, Element.I1)
    return call.as_result(x if dim == [] else _reduce(call, kind, x, dim))


def position(
    op_type: type[ascend.ArgReduceOp], call: AtenCall, x: SSAValue, dim: int | None = None, *_: Any, **__: Any
) -> SSAValue:
    if dim is None or not tensor_type(x).rank:
        x, dim = call.graph.reshape(x, [tensor_type(x).count]), 0
    if tensor_type(x).element is Element.I1:
        x = call.cast(x, Element.UI8)
    return call.graph.reshape(call.graph.add(op_type(x, _axes(x, dim)[0])).result, call.shape)


def extreme_and_position(
    op_type: type[ascend.ArgReduceOp], call: AtenCall, x: SSAValue, dim: int, *_: Any, **__: Any
) -> list[SSAValue]:
    return [extreme(op_type.KIND, call, x, dim), position(op_type, call, x, dim)]


for _op, _logical in ((ascend.ArgMaxOp, "any"), (ascend.ArgMinOp, "all")):
    translates(f"a{_op.KIND}", f"{_op.KIND}")(partial(extreme, _op.KIND))
    translates(f"arg{_op.KIND}")(partial(position, _op))
    translates(f"{_op.KIND}.dim")(partial(extreme_and_position, _op))
    translates(_logical, f"{_logical}.dim", f"{_logical}.dims")(partial(any_or_all, _op.KIND))


@translates("cumsum")
def running_total(call: AtenCall, x: SSAValue, dim: int, **_: Any) -> SSAValue:
    x = call.promoted(x)
    return call.graph.add(ascend.CumSumOp(x, *_axes(x, dim))).result if call.shape else x


def softmax(log: bool, call: AtenCall, x: SSAValue, dim: int, *_: Any, **__: Any) -> SSAValue:
    x = call.graph.reshape(call.promoted(x), call.shape or [1])
    return call.as_result(call.graph.add(ascend.SoftmaxOp(x, *_axes(x, dim), log=log)).result)


translates("_softmax")(partial(softmax, False))
translates("_log_softmax")(partial(softmax, True))


@translates("native_layer_norm")
def layer_norm(
    call: AtenCall,
    x: SSAValue,
    shape: Sequence[Size],
    weight: SSAValue | None,
    bias: SSAValue | None,
    eps: float,
) -> list[SSAValue]:
    return [call.graph.add(ascend.LayerNormOp(x, len(call.shape) - len(shape), eps, weight, bias)).result]


@translates("rms_norm")
def rms_norm(
    call: AtenCall,
    x: SSAValue,
    shape: Sequence[Size],
    weight: SSAValue | None = None,
    eps: float | None = None,
) -> SSAValue:
    eps = float(np.finfo(computed_in(call.element).dtype).eps) if eps is None else eps
    return call.as_result(
        call.graph.add(ascend.RmsNormOp(x, len(call.shape) - len(shape), eps, weight)).result
    )


@translates("native_group_norm")
def group_norm(
    call: AtenCall,
    x: SSAValue,
    weight: SSAValue | None,
    bias: SSAValue | None,
    batch: Size,
    channels: Size,
    area: Size,
    groups: int,
    eps: float,
) -> list[SSAValue]:
    """A layer norm of each group, and then a weight and a bias for each channel."""
    graph, wide = call.graph, computed_in(call.element)
    x = graph.reshape(call.cast(x, wide), [batch, groups, channels // groups, area])
    x = graph.add(ascend.LayerNormOp(x, 2, eps)).result
    for op_type, operand in ((ascend.MulOp, weight), (ascend.AddOp, bias)):
        if operand is not None:
            by_channel = graph.reshape(call.cast(operand, wide), [groups, channels // groups, 1])
            x = graph.elementwise(op_type, x, by_channel)
    return [call.as_result(x)]


def _axes(x: SSAValue, dim: Dims) -> list[int]:
    """No `dim`, or an empty list, means all axes."""
    rank, dims = tensor_type(x).rank, [dim] if isinstance(dim, int) else dim
    return [normal_axis(each, rank) for each in dims or range(rank)]


def _reduce(call: AtenCall, kind: Reduction, x: SSAValue, dim: Dims) -> SSAValue:
    return call.graph.add(ascend.ReduceOp(kind, x, _axes(x, dim))).result if tensor_type(x).rank else x


def _mean(call: AtenCall, x: SSAValue, dim: Dims, correction: float = 0) -> SSAValue:
    """The sum over the count less `correction`, with the reduced axes kept."""
    shape, sums = tensor_type(x).shape, _reduce(call, Reduction.ADD, x, dim)
    count = product(shape[axis] for axis in _axes(x, dim)) if shape else 1
    step = call.intermediate(tensor_type(sums).element, tensor_type(sums).shape)
    if isinstance(count, int):
        return step.apply(ascend.DivOp, sums, max(count - correction, 0))
    return step.apply(
        ascend.DivOp, sums, step.apply(ascend.ReluOp, step.apply(ascend.SubOp, count, correction))
    )
