"""Translates the ATen ops that arrange, copy or convert elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from ...dialects.ascend import AsStridedOp, AsStridedScatterOp, SplitOp, ViewOp
from ...dialects.layout import Layout, replaced
from ...dialects.sizes import Proof, Size, at_most, exceeds
from ...dialects.tensor import tensor_type
from ..shapes import normal_axis
from ..unsupported import Unsupported
from .calls import Call, Operand, Registry, number_as

translates = Registry()


@translates(
    "view",
    "_unsafe_view",
    "reshape",
    "unsqueeze",
    "squeeze",
    "squeeze.dim",
    "squeeze.dims",
    "alias",
    "detach",
)
def reshape(call: Call, x: SSAValue, *_: Any) -> SSAValue:
    return call.graph.reshape(x, call.shape)


@translates("_to_copy", "clone", "lift_fresh_copy", "expand")
def convert(call: Call, x: SSAValue, *_: Any, **__: Any) -> SSAValue:
    return call.promoted(x)


@translates("copy", "fill.Scalar", "fill.Tensor", "full", "full_like")
def overwrite(call: Call, _: Any, source: Operand, *__: Any, **___: Any) -> SSAValue:
    return call.promoted(source)


@translates("scalar_tensor")
def scalar_tensor(call: Call, number: Operand, **_: Any) -> SSAValue:
    return call.promoted(number)


@translates("new_full")
def new_full(call: Call, _: SSAValue, __: Any, number: Operand, **___: Any) -> SSAValue:
    return call.promoted(number)


@translates("zero", "zeros", "zeros_like", "new_zeros", "empty.memory_format", "empty_like", "new_empty")
def zeros(call: Call, *_: Any, **__: Any) -> SSAValue:
    return call.promoted(0)


@translates("ones", "ones_like", "new_ones")
def ones(call: Call, *_: Any, **__: Any) -> SSAValue:
    return call.promoted(1)


@translates("arange", "arange.start", "arange.start_step")
def arange(call: Call, *bounds: Operand, **_: Any) -> SSAValue:
    numbers = [bound for bound in bounds if isinstance(bound, int)]
    if len(numbers) != len(bounds) or not call.element.is_integer:
        raise Unsupported("only a range of integers with fixed bounds is a constant")
    return call.graph.constant(np.array(range(*numbers), np.int64).astype(call.element.dtype))


@translates("permute")
def permute(call: Call, x: SSAValue, dims: Sequence[int]) -> SSAValue:
    return call.graph.transpose(x, [_axis(x, dim) for dim in dims])


@translates("transpose.int", "t")
def transpose(call: Call, x: SSAValue, dim0: int = 0, dim1: int = -1) -> SSAValue:
    swapped = {_axis(x, dim0): _axis(x, dim1), _axis(x, dim1): _axis(x, dim0)}
    return call.graph.transpose(x, [swapped.get(axis, axis) for axis in range(len(call.shape))])


@translates("slice.Tensor")
def slice_(
    call: Call, x: SSAValue, dim: int = 0, start: Size | None = None, end: Any = None, step: Size = 1
) -> SSAValue:
    axis = _axis(x, dim)
    if call.shape == tensor_type(x).shape:
        return x
    return _window(
        call, x, axis, 0 if call.shape[axis] == 0 else _index(x, axis, start or 0), call.shape, step
    )


@translates("select.int")
def select(call: Call, x: SSAValue, dim: int, index: Size) -> SSAValue:
    axis = _axis(x, dim)
    row = _window(call, x, axis, _index(x, axis, index), (*call.shape[:axis], 1, *call.shape[axis:]))
    return call.graph.reshape(row, call.shape)


@translates("unfold")
def unfold(call: Call, x: SSAValue, dimension: int, size: Size, step: Size) -> SSAValue:
    axis, strides = _axis(x, dimension), Layout.dense(tensor_type(x).shape).strides
    if not strides:
        return call.graph.broadcast(x, call.shape)
    return _strided(call, x, (*replaced(strides, axis, strides[axis] * step), strides[axis]), 0)


@translates("diagonal")
def diagonal(call: Call, x: SSAValue, offset: Size = 0, dim1: int = 0, dim2: int = 1) -> SSAValue:
    strides = dict(enumerate(Layout.dense(tensor_type(x).shape).strides))
    row, column = strides.pop(_axis(x, dim1)), strides.pop(_axis(x, dim2))
    start = -offset * row if at_most(offset, 0) is Proof.YES else offset * column
    return _strided(call, x, (*strides.values(), row + column), 0 if 0 in call.shape else start)


@translates("split.Tensor", "split_with_sizes", "unsafe_split.Tensor", "unsafe_split_with_sizes")
def split(call: Call, x: SSAValue, _: Any, dim: int = 0) -> list[SSAValue]:
    axis = _axis(x, dim)
    return list(call.graph.add(SplitOp(x, axis, [part.shape[axis] for part in call.results])).outputs)


@translates("unbind.int")
def unbind(call: Call, x: SSAValue, dim: int = 0) -> list[SSAValue]:
    rows = call.graph.add(SplitOp(x, _axis(x, dim), [1] * len(call.results))).outputs
    return [call.graph.reshape(row, call.shape) for row in rows]


@translates("cat")
def cat(call: Call, tensors: Sequence[SSAValue], dim: int = 0) -> SSAValue:
    # torch lets a tensor of shape [0] stand beside tensors of any rank.
    parts = [call.cast(x, call.element) for x in tensors if tensor_type(x).shape != (0,)]
    return call.graph.concat(parts, _axis(parts[0], dim)) if parts else call.promoted(0)


@translates("stack")
def stack(call: Call, tensors: Sequence[SSAValue], dim: int = 0) -> SSAValue:
    axis = normal_axis(dim, len(call.shape))
    row = replaced(call.shape, axis, 1)
    return call.graph.concat([call.graph.reshape(call.cast(x, call.element), row) for x in tensors], axis)


@translates("repeat")
def repeat(call: Call, x: SSAValue, repeats: Sequence[Size]) -> SSAValue:
    return call.graph.tile(x, repeats)


@translates("flip")
def flip(call: Call, x: SSAValue, dims: Sequence[int]) -> SSAValue:
    return call.graph.flip(x, [_axis(x, dim) for dim in dims]) if call.shape else x


@translates("roll")
def roll(call: Call, x: SSAValue, shifts: Sequence[Size], dims: Sequence[int] = ()) -> SSAValue:
    x = x if dims else call.graph.reshape(x, [-1])
    for shift, dim in zip(shifts, dims or [0], strict=True):
        axis = _axis(x, dim)
        extent = tensor_type(x).shape[axis]
        if isinstance(shift, int) and isinstance(extent, int):
            shift %= max(extent, 1)
        if shift != 0:
            head = -shift if exceeds(0, shift) else extent - shift
            x = call.graph.concat(call.graph.add(SplitOp(x, axis, [head, extent - head])).outputs[::-1], axis)
    return call.graph.reshape(x, call.shape)


@translates("constant_pad_nd")
def pad(call: Call, x: SSAValue, pad: Sequence[Size], value: Operand = 0) -> SSAValue:
    fill = call.graph.constant(number_as(value, call.element))
    for axis, before, after in zip(reversed(range(len(call.shape))), pad[::2], pad[1::2], strict=False):
        x = call.graph.pad(x, axis, before, after, fill)
    return x


@translates("slice_scatter")
def slice_scatter(
    call: Call,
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
    first, src = _index(x, axis, start or 0), call.cast(src, call.element)
    if step != 1 and count != 1:
        view = Layout.dense(call.shape).window(
            replaced([0] * len(call.shape), axis, first),
            tensor_type(src).shape,
            replaced([1] * len(call.shape), axis, step),
        )
        op = AsStridedScatterOp(src, call.graph.reshape(x, [-1]), view.strides, view.offset)
        return call.graph.reshape(call.graph.add(op).result, call.shape)
    before, after = (
        [_window(call, x, axis, at, replaced(call.shape, axis, extent))] if extent != 0 else []
        for at, extent in ((0, first), (first + count, call.shape[axis] - first - count))
    )
    return call.graph.concat([*before, src, *after], axis)


@translates("select_scatter")
def select_scatter(call: Call, x: SSAValue, src: SSAValue, dim: int, index: Size) -> SSAValue:
    return slice_scatter(call, x, call.graph.reshape(src, replaced(call.shape, _axis(x, dim), 1)), dim, index)


def _axis(x: SSAValue, dim: int) -> int:
    return normal_axis(dim, max(tensor_type(x).rank, 1))


def _index(x: SSAValue, axis: int, index: Size) -> Size:
    """An index that may count from the end. If a name's value puts it out of range, binding the name fails."""
    if index != 0 and at_most(index, 0) is Proof.YES:
        index += tensor_type(x).shape[axis]
    return 0 if exceeds(0, index) else index


def _strided(call: Call, x: SSAValue, strides: Sequence[Size], offset: Size) -> SSAValue:
    return call.graph.add(AsStridedOp(call.graph.reshape(x, [-1]), call.shape, strides, offset)).result


def _window(
    call: Call, x: SSAValue, axis: int, first: Size, shape: Sequence[Size], step: Size = 1
) -> SSAValue:
    corner = replaced([0] * len(shape), axis, first)
    steps = replaced([1] * len(shape), axis, 1 if shape[axis] in (0, 1) else step)
    return call.graph.add(ViewOp(x, corner, shape, steps)).result
