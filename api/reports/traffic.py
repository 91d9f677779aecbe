"""The least `gm` traffic with which any compiler could compute a graph."""

from collections.abc import Sequence
from math import prod

import numpy as np
from numpy.lib.stride_tricks import as_strided
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...dialects.ascend import AsStridedScatterOp
from ...dialects.elements import Array
from ...dialects.interfaces import ElementwiseInterface, PiecewiseInterface, StridedInterface
from ...dialects.layout import Layout
from ...dialects.tensor import static, tensor_type

MAX_ELEMENTS = 1 << 31
"""Of any one tensor, since each element gets a mark."""


def least_traffic(function: FuncOp) -> tuple[int, int] | None:
    """The bytes of the arguments' elements that the results depend on, and the bytes of the results.

    All sizes must be bound. An op whose interfaces do not say what it reads counts as reading everything.
    None if a tensor is too large to tell.
    """
    *body, terminator = function.body.block.ops
    if any(prod(tensor_type(value).static_shape) > MAX_ELEMENTS for op in body for value in op.results):
        return None
    needed: dict[SSAValue, Array] = {}

    def mask(value: SSAValue) -> Array:
        if value not in needed:
            needed[value] = np.zeros(tensor_type(value).static_shape, bool)
        return needed[value]

    for value in terminator.operands:
        mask(value)[...] = True
    for op in reversed(body):
        results = [mask(result) for result in op.results]
        if any(result.any() for result in results):
            _mark_operands(op, results, [mask(operand) for operand in op.operands])
        for result in op.results:
            del needed[result]
    read = sum(tensor_type(arg).element.bytes_for(int(np.count_nonzero(mask(arg)))) for arg in function.args)
    return read, sum(tensor_type(value).device_bytes for value in terminator.operands)


def _mark_operands(op: Operation, results: Sequence[Array], operands: Sequence[Array]) -> None:
    if isinstance(op, ElementwiseInterface):
        for operand in operands:
            operand |= results[0]
    elif isinstance(op, StridedInterface):
        layouts = op.restride(Layout.dense(operands[0].shape), [result.shape for result in results])
        for layout, result in zip(layouts or (), results, strict=True):
            np.copyto(_view(operands[0], layout), True, where=result)
    elif isinstance(op, PiecewiseInterface):
        whole = Layout.dense(results[0].shape)
        for operand, corner in zip(operands, op.corners(), strict=True):
            operand |= _view(results[0], whole.window(corner, operand.shape))
    elif isinstance(op, AsStridedScatterOp):
        (piece, base), replaced = operands, _view(results[0], op.layout)
        piece |= replaced
        replaced[...] = False
        base |= results[0]
    else:
        for operand in operands:
            operand[...] = True


def _view(mask: Array, layout: Layout) -> Array:
    offset, *strides = static((layout.offset, *layout.strides))
    return as_strided(mask.reshape(-1)[offset:], static(layout.shape), strides)
