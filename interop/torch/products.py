"""Translates the ATen ops that multiply matrices or slide windows: matmul, attention, convolution and pooling."""

from collections.abc import Sequence
from math import sqrt
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ascend
from ...dialects.arithmetic import accumulator_for
from ...dialects.ascend import Pooling
from ...dialects.elements import Element
from ...dialects.sizes import Size, product
from ...dialects.tensor import tensor_type
from ..graph_builder import GraphBuilder
from ..shapes import broadcast_shape
from ..unsupported import Unsupported
from .calls import AtenCall, Operand, TranslationTable

translates = TranslationTable()


@translates("matmul", "mm", "bmm", "mv", "dot", "_int_mm")
def matmul(call: AtenCall, x: SSAValue, other: SSAValue, bias: SSAValue | None = None) -> SSAValue:
    graph = call.graph
    x, other = graph.as_matrices(x, other)
    if bias is not None:
        a, b = tensor_type(x).shape, tensor_type(other).shape
        shape = (*broadcast_shape((a[:-2], b[:-2])), a[-2], b[-1])
        if len(shape) != len(call.shape) and tensor_type(bias).rank > 1:
            bias = graph.reshape(graph.broadcast(bias, call.shape), shape)
        bias = graph.broadcast(bias, shape)
    return call.as_result(graph.add(ascend.MatmulOp(x, other, bias, call.element)).result)


@translates("linear")
def linear(call: AtenCall, x: SSAValue, weight: SSAValue, bias: SSAValue | None = None) -> SSAValue:
    return matmul(call, x, call.graph.transpose(weight, range(tensor_type(weight).rank)[::-1]), bias)


@translates("addmm", "baddbmm")
def add_product(
    call: AtenCall, x: SSAValue, lhs: SSAValue, rhs: SSAValue, beta: Operand = 1, alpha: Operand = 1
) -> SSAValue:
    if beta == 1 and alpha == 1:
        return matmul(call, lhs, rhs, x)
    wide = call.intermediate(accumulator_for(call.element))
    result = wide.apply(ascend.MulOp, matmul(wide, lhs, rhs), alpha)
    if beta != 0:  # otherwise torch ignores even a NaN in `x`
        result = wide.apply(ascend.AddOp, result, wide.apply(ascend.MulOp, x, beta))
    return call.as_result(result)


@translates("scaled_dot_product_attention")
def attention(
    call: AtenCall,
    query: SSAValue,
    key: SSAValue,
    value: SSAValue,
    attn_mask: SSAValue | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> SSAValue:
    if dropout_p:
        raise Unsupported("dropout is random; call eval() on the module")
    graph, depth = call.graph, tensor_type(query).shape[-1]
    if scale is None:
        if not isinstance(depth, int):
            raise Unsupported(f"the default scale depends on the size {depth}; give `scale`")
        scale = 1 / sqrt(max(depth, 1))
    *batch, heads, _, _ = (1, 1, *call.shape)

    def with_four_axes(x: SSAValue, heads: Size | None = None, may_share_batch: bool = False) -> SSAValue:
        *own_batch, own_heads, rows, columns = (1, 1, 1, *tensor_type(x).shape)
        if may_share_batch and product(own_batch) == 1:
            return graph.reshape(x, (1, own_heads, rows, columns))
        tail = (own_heads if heads is None else heads, rows, columns)
        x = graph.reshape(x, (*[1] * len(batch), *own_batch, own_heads, rows, columns)[-len(call.shape) :])
        return graph.reshape(graph.broadcast(x, (*batch, *tail)[-len(call.shape) :]), (product(batch), *tail))

    query, key, value = with_four_axes(query, heads), with_four_axes(key), with_four_axes(value)
    shared = _before_repeating_heads(graph, key), _before_repeating_heads(graph, value)
    if tensor_type(shared[0]).shape[1] == tensor_type(shared[1]).shape[1]:
        key, value = shared
    mask = bias = None
    if attn_mask is not None and tensor_type(attn_mask).element is not Element.I1:
        bias = with_four_axes(_before_broadcast(attn_mask), may_share_batch=True)
    elif attn_mask is not None:
        mask = with_four_axes(_before_broadcast(attn_mask), may_share_batch=True)
        if (known := graph.known_values(mask)) is not None:
            queries, keys = tensor_type(query).shape[2], tensor_type(key).shape[2]
            if known.all():
                mask = None
            elif known.shape[2:] == (queries, keys) and (known == np.tri(*known.shape[2:], dtype=bool)).all():
                mask, is_causal = None, True
    op = ascend.AttentionOp(query, key, value, scale, mask=mask, bias=bias, causal=is_causal)
    return call.as_result(graph.add(op).result)


@translates("_scaled_dot_product_flash_attention_for_cpu")
def flash_attention(
    call: AtenCall,
    query: SSAValue,
    key: SSAValue,
    value: SSAValue,
    dropout_p: float = 0,
    is_causal: bool = False,
    **options: Any,
) -> list[SSAValue]:
    """What `torch.compile` has made of attention by the time that a backend sees it."""
    return [attention(call, query, key, value, dropout_p=dropout_p, is_causal=is_causal, **options)]


def _before_broadcast(x: SSAValue) -> SSAValue:
    return x.owner.input if isinstance(x.owner, ascend.BroadcastOp) else x


def _before_repeating_heads(graph: GraphBuilder, x: SSAValue) -> SSAValue:
    """Undoes the way in which models spell grouped heads: [b, h, 1, s, d] expanded, then reshaped to four axes."""
    batch, _, *rest = tensor_type(x).shape
    if isinstance(x.owner, ascend.ReshapeOp) and isinstance(
        repeat := x.owner.input.owner, ascend.BroadcastOp
    ):
        before, after = tensor_type(repeat.input).shape, repeat.result.type.shape
        if len(after) == 5 and (after[0], *after[3:]) == (batch, *rest) and before == (*after[:2], 1, *rest):
            return graph.reshape(repeat.input, (*after[:2], *rest))
    return x


@translates("convolution")
def convolution(
    call: AtenCall,
    x: SSAValue,
    weight: SSAValue,
    bias: SSAValue | None,
    stride: Sequence[int],
    padding: Sequence[Size],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[Size],
    groups: int,
) -> SSAValue:
    graph, count = call.graph, len(call.shape) - 2
    stride, dilation = _for_each_axis(stride, count), _for_each_axis(dilation, count)
    margins = [(margin, margin) for margin in _for_each_axis(padding, count)]
    if transposed:  # the plain convolution of the input, spread out with zeros, with the weight turned around
        inputs, outputs, *window = tensor_type(weight).shape
        weight = graph.reshape(weight, (groups, inputs // groups, outputs, *window))
        weight = graph.flip(graph.transpose(weight, (0, 2, 1, *range(3, count + 3))), range(3, count + 3))
        weight = graph.reshape(weight, (groups * outputs, inputs // groups, *window))
        for axis, (step, spacing, taps, (margin, _)) in enumerate(
            zip(stride, dilation, window, margins, strict=True), 2
        ):
            span = spacing * (taps - 1)
            x = _spread_out(call, x, axis, step, span - margin, call.shape[axis] + span)
        stride, margins = (), ()
    op = ascend.ConvOp(x, weight, bias, stride=stride, padding=margins, dilation=dilation, groups=groups)
    return call.as_result(graph.add(op).result)


def _spread_out(call: AtenCall, x: SSAValue, axis: int, step: int, first: Size, extent: Size) -> SSAValue:
    """`extent` zeros along an axis, but for the elements of `x`, which stand `step` apart from `first`."""
    graph, shape = call.graph, tensor_type(x).shape
    zero, length = call.intermediate(call.element, ()).promoted(0), shape[axis] * step
    x = graph.pad(graph.reshape(x, (*shape[: axis + 1], 1, *shape[axis + 1 :])), axis + 1, 0, step - 1, zero)
    x = graph.reshape(x, (*shape[:axis], length, *shape[axis + 1 :]))
    return graph.pad(x, axis, first, extent - first - length, zero)


@translates("max_pool2d_with_indices")
def max_pool(
    call: AtenCall,
    x: SSAValue,
    window: Sequence[Size],
    stride: Sequence[int] = (),
    padding: Sequence[Size] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> list[SSAValue]:
    options = {"dilation": _for_each_axis(dilation, 2), "ceil_mode": ceil_mode}
    return [_pool(call, Pooling.MAX, x, window, stride, padding, **options)]


@translates("avg_pool2d")
def average_pool(
    call: AtenCall,
    x: SSAValue,
    window: Sequence[Size],
    stride: Sequence[int] = (),
    padding: Sequence[Size] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> SSAValue:
    if divisor_override is not None:
        raise Unsupported("divisor_override")
    options = {"ceil_mode": ceil_mode, "count_padding": count_include_pad}
    return _pool(call, Pooling.AVERAGE, x, window, stride, padding, **options)


def _pool(
    call: AtenCall,
    kind: Pooling,
    x: SSAValue,
    window: Sequence[Size],
    stride: Sequence[int],
    padding: Sequence[Size],
    **options: Any,
) -> SSAValue:
    """Without a stride, windows abut. The batch axis is optional."""
    x = call.graph.reshape(x, (1, *tensor_type(x).shape)[-4:])
    margins = [(margin, margin) for margin in _for_each_axis(padding, 2)]
    steps = _for_each_axis(stride or window, 2)
    op = ascend.PoolOp(kind, x, _for_each_axis(window, 2), stride=steps, padding=margins, **options)
    return call.as_result(call.graph.add(op).result)


def _for_each_axis(values: Sequence[Any], count: int) -> list[Any]:
    """Torch lets one value stand for all axes."""
    return list(values) * count if len(values) == 1 else list(values)
