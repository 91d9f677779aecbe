"""Translates the ATen ops that arrange, copy or convert elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from ...dialects.arithmetic import Predicate
from ...dialects.ascend import AddOp, AsStridedOp, AsStridedScatterOp, MulOp, SplitOp
from ...dialects.ascend.composites import MAX_IOTA_LITERAL
from ...dialects.casts import cast
from ...dialects.elements import Element
from ...dialects.guards import SizeComparison
from ...dialects.layout import Layout, replaced
from ...dialects.sizes import Polynomial, Proof, Size, at_most, ceil_divide, maximum
from ...dialects.tensor import static, tensor_type
from ..shapes import normal_axis, normal_index, slice_span
from .calls import AtenCall, Operand, TranslationTable, computed_in

translates = TranslationTable()


@translates("view", "_unsafe_view", "reshape", "unsqueeze", "alias", "detach")
def reshape(call: AtenCall, x: SSAValue, *_: Any) -> SSAValue:
    return call.graph.reshape(x, call.shape)


@translates("squeeze", "squeeze.dim", "squeeze.dims")
def squeeze(call: AtenCall, x: SSAValue, dim: int | Sequence[int] | None = None) -> SSAValue:
    """Torch traces as if no dynamic extent were 1, and records no guard for it."""
    shape = tensor_type(x).shape
    for each in range(len(shape)) if dim is None else [dim] if isinstance(dim, int) else dim:
        if shape and not isinstance(extent := shape[each], int):
            call.graph.require(SizeComparison(extent, Predicate.NE, 1))
    return call.graph.reshape(x, call.shape)


@translates("_to_copy", "clone", "lift_fresh_copy", "expand")
def convert(call: AtenCall, x: SSAValue, *_: Any, **__: Any) -> SSAValue:
    return call.promoted(x)


@translates("copy", "fill.Scalar", "fill.Tensor", "full", "full_like")
def overwrite(call: AtenCall, _: Any, source: Operand, *__: Any, **___: Any) -> SSAValue:
    return call.promoted(source)


@translates("scalar_tensor")
def scalar_tensor(call: AtenCall, number: Operand, **_: Any) -> SSAValue:
    return call.promoted(number)


@translates("new_full")
def new_full(call: AtenCall, _: SSAValue, __: Any, number: Operand, **___: Any) -> SSAValue:
    return call.promoted(number)


@translates("zero", "zeros", "zeros_like", "new_zeros", "empty.memory_format", "empty_like", "new_empty")
def zeros(call: AtenCall, *_: Any, **__: Any) -> SSAValue:
    return call.promoted(0)


@translates("ones", "ones_like", "new_ones")
def ones(call: AtenCall, *_: Any, **__: Any) -> SSAValue:
    return call.promoted(1)


@translates("arange", "arange.start", "arange.start_step")
def arange(call: AtenCall, *bounds: Operand, **_: Any) -> SSAValue:
    (count,) = call.shape
    start, step = bounds[0] if len(bounds) > 1 else 0, bounds[2] if len(bounds) > 2 else 1
    is_whole = all(isinstance(bound, int | Polynomial) for bound in (start, step))
    call.is_exact = is_whole and call.element.is_integer  # torch's rounding depends on its vector width
    is_short = isinstance(count, int) and count <= MAX_IOTA_LITERAL
    if is_short and isinstance(start, int | float) and isinstance(step, int | float):
        return call.graph.constant(cast(start + step * np.arange(*static(call.shape)), call.element))
    wide = call.intermediate(Element.I64 if is_whole else computed_in(call.element))
    values = call.graph.iota(count, Element.I64)
    values = values if step == 1 else wide.apply(MulOp, values, step)
    return call.as_result(values if start == 0 else wide.apply(AddOp, values, start))


@translates("permute")
def permute(call: AtenCall, x: SSAValue, dims: Sequence[int]) -> SSAValue:
    return call.graph.transpose(x, [_axis(x, dim) for dim in dims])


@translates("transpose.int", "t")
def transpose(call: AtenCall, x: SSAValue, dim0: int = 0, dim1: int = -1) -> SSAValue:
    swapped = {_axis(x, dim0): _axis(x, dim1), _axis(x, dim1): _axis(x, dim0)}
    return call.graph.transpose(x, [swapped.get(axis, axis) for axis in range(len(call.shape))])


@translates("slice.Tensor")
def slice_(
    call: AtenCall, x: SSAValue, dim: int = 0, start: Size | None = None, end: Any = None, step: Size = 1
) -> SSAValue:
    axis = _axis(x, dim)
    first = _slice_start(call, x, axis, start, end, step, call.shape[axis])
    return call.graph.window(x, axis, first, call.shape[axis], step)


@translates("select.int")
def select(call: AtenCall, x: SSAValue, dim: int, index: Size) -> SSAValue:
    axis = _axis(x, dim)
    row = call.graph.window(x, axis, normal_index(index, tensor_type(x).shape[axis]), 1)
    return call.graph.reshape(row, call.shape)


@translates("unfold")
def unfold(call: AtenCall, x: SSAValue, dimension: int, size: Size, step: Size) -> SSAValue:
    axis, strides = _axis(x, dimension), Layout.dense(tensor_type(x).shape).strides
    if not strides:
        return call.graph.broadcast(x, call.shape)
    return _strided(call, x, (*replaced(strides, axis, strides[axis] * step), strides[axis]), 0)


@translates("diagonal")
def diagonal(call: AtenCall, x: SSAValue, offset: Size = 0, dim1: int = 0, dim2: int = 1) -> SSAValue:
    strides = dict(enumerate(Layout.dense(tensor_type(x).shape).strides))
    row, column = strides.pop(_axis(x, dim1)), strides.pop(_axis(x, dim2))
    start = -offset * row if at_most(offset, 0) is Proof.YES else offset * column
    return _strided(call, x, (*strides.values(), row + column), 0 if 0 in call.shape else start)


@translates("split.Tensor", "split_with_sizes", "unsafe_split.Tensor", "unsafe_split_with_sizes")
def split(call: AtenCall, x: SSAValue, _: Any, dim: int = 0) -> list[SSAValue]:
    axis = _axis(x, dim)
    return list(call.graph.add(SplitOp(x, axis, [part.shape[axis] for part in call.results])).outputs)


@translates("unbind.int")
def unbind(call: AtenCall, x: SSAValue, dim: int = 0) -> list[SSAValue]:
    rows = call.graph.add(SplitOp(x, _axis(x, dim), [1] * len(call.results))).outputs
    return [call.graph.reshape(row, call.shape) for row in rows]


@translates("cat")
def cat(call: AtenCall, tensors: Sequence[SSAValue], dim: int = 0) -> SSAValue:
    # torch lets a tensor of shape [0] stand beside tensors of any rank.
    parts = [call.cast(x, call.element) for x in tensors if tensor_type(x).shape != (0,)]
    return call.graph.concat(parts, _axis(parts[0], dim)) if parts else call.promoted(0)


@translates("stack")
def stack(call: AtenCall, tensors: Sequence[SSAValue], dim: int = 0) -> SSAValue:
    axis = normal_axis(dim, len(call.shape))
    row = replaced(call.shape, axis, 1)
    return call.graph.concat([call.graph.reshape(call.cast(x, call.element), row) for x in tensors], axis)


@translates("repeat")
def repeat(call: AtenCall, x: SSAValue, repeats: Sequence[Size]) -> SSAValue:
    return call.graph.tile(x, repeats)


@translates("flip")
def flip(call: AtenCall, x: SSAValue, dims: Sequence[int]) -> SSAValue:
    return call.graph.flip(x, [_axis(x, dim) for dim in dims]) if call.shape else x


@translates("roll")
def roll(call: AtenCall, x: SSAValue, shifts: Sequence[Size], dims: Sequence[int] = ()) -> SSAValue:
    x = x if dims else call.graph.reshape(x, [-1])
    for shift, dim in zip(shifts, dims or [0], strict=True):
        axis = _axis(x, dim)
        extent = tensor_type(x).shape[axis]
        period = maximum(extent, 1)
        head = -shift % period if at_most(shift, 0) is Proof.YES else extent - shift % period
        if head not in (0, extent):
            x = call.graph.concat(call.graph.add(SplitOp(x, axis, [head, extent - head])).outputs[::-1], axis)
    return call.graph.reshape(x, call.shape)


@translates("constant_pad_nd")
def pad(call: AtenCall, x: SSAValue, pad: Sequence[Size], value: Operand = 0) -> SSAValue:
    fill = call.intermediate(call.element, ()).promoted(value)
    for axis, before, after in zip(reversed(range(len(call.shape))), pad[::2], pad[1::2], strict=False):
        x = call.graph.pad(x, axis, before, after, fill)
    return x


@translates("slice_scatter")
def slice_scatter(
    call: AtenCall,
    x: SSAValue,
    src: SSAValue,
    dim: int = 0,
    start: Size | None = None,
    end: Any = None,
    step: Size = 1,
) -> SSAValue:
    axis = _axis(x, dim)
    count = tensor_type(src).shape[axis]
    if count == 0:
        return x
    first, src = _slice_start(call, x, axis, start, end, step, count), call.cast(src, call.element)
    if step != 1 and count != 1:
        view = Layout.dense(call.shape).window(
            replaced([0] * len(call.shape), axis, first),
            tensor_type(src).shape,
            replaced([1] * len(call.shape), axis, step),
        )
        op = AsStridedScatterOp(src, call.graph.reshape(x, [-1]), view.strides, view.offset)
        return call.graph.reshape(call.graph.add(op).result, call.shape)
    before, after = (
        [call.graph.window(x, axis, at, extent)] if extent != 0 else []
        for at, extent in ((0, first), (first + count, call.shape[axis] - first - count))
    )
    return call.graph.concat([*before, src, *after], axis)


@translates("select_scatter")
def select_scatter(call: AtenCall, x: SSAValue, src: SSAValue, dim: int, index: Size) -> SSAValue:
    axis = _axis(x, dim)
    first, row = normal_index(index, call.shape[axis]), call.graph.reshape(src, replaced(call.shape, axis, 1))
    return slice_scatter(call, x, row, dim, first, first + 1)


def _axis(x: SSAValue, dim: int) -> int:
    return normal_axis(dim, max(tensor_type(x).rank, 1))


def _slice_start(
    call: AtenCall, x: SSAValue, axis: int, start: Size | None, end: Size | None, step: Size, length: Size
) -> Size:
    """The first index of a slice whose `length` torch has inferred.

    Torch takes each dynamic size to be 2 or more, so it reads `x[-n:]` as n rows, which is wrong when n is 0.
    Bounds that are numbers need no guard: where torch's length is wrong, it is negative or out of range.
    """
    first, span = slice_span(tensor_type(x).shape[axis], start, end, 1)
    if isinstance(start, Polynomial) or isinstance(end, Polynomial):
        call.graph.require(SizeComparison(ceil_divide(span, step), Predicate.EQ, length))
    return first


def _strided(call: AtenCall, x: SSAValue, strides: Sequence[Size], offset: Size) -> SSAValue:
    return call.graph.add(AsStridedOp(call.graph.reshape(x, [-1]), call.shape, strides, offset)).result
