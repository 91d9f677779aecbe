"""Turns reductions and products of matrices into loop nests."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from ...dialects import ascend
from ...dialects.arithmetic import Function, accumulator_for
from ...dialects.ascend import Predicate, Reduction
from ...dialects.ascend.expansion import Expansion
from ...dialects.casts import integer_range
from ...dialects.layout import replaced
from ...dialects.sizes import Size
from ...dialects.tensor import tensor_type
from ...transforms.ascend.decompose import replace_by_ops
from ..unsupported import Unsupported
from .scalars import ScalarBuilder
from .writer import LinalgWriter


def write_reduce(writer: LinalgWriter, op: ascend.ReduceOp, operand: SSAValue) -> SSAValue:
    source, kind = tensor_type(op.input), op.kind.data
    wide = (
        accumulator_for(source.element)
        if source.element.is_float and kind is Reduction.ADD
        else source.element
    )
    kept = [axis for axis in range(source.rank) if axis not in op.axes]
    shape = [source.shape[axis] for axis in kept]
    body = ScalarBuilder([source.element, wide])
    term, running = body.arguments
    step = body.apply(kind.function, running, body.cast(term, wide))
    maps = AffineMap.identity(source.rank), AffineMap(source.rank, 0, tuple(map(AffineExpr.dimension, kept)))
    start = writer.constant(np.array(kind.identity(wide), wide.dtype), shape)
    result = writer.convert(
        writer.accumulate([operand], start, body, step, maps), shape, wide, source.element
    )
    return writer.reshape(result, shape, op.result.type.shape)


def write_matmul(writer: LinalgWriter, op: ascend.MatmulOp, operands: Sequence[SSAValue]) -> SSAValue:
    """Everything is widened first, since xDSL's `linalg.matmul` takes only one type."""
    result, sources = op.result.type, list(map(tensor_type, op.operands))
    wide = accumulator_for(sources[0].element)
    lhs, rhs, *acc = (
        writer.convert(operand, source.shape, source.element, wide)
        for operand, source in zip(operands, sources, strict=True)
    )
    start = acc[0] if acc else writer.constant(np.zeros((), wide.dtype), result.shape)
    if result.rank == 2:
        sums = writer.add(linalg.MatmulOp([lhs, rhs], [start])).res[0]
    else:
        *batch, row, column, depth = map(AffineExpr.dimension, range(result.rank + 1))
        left, right = (broadcast_indices(source.shape[:-2], result.shape[:-2]) for source in sources[:2])
        places = (*left, row, depth), (*right, depth, column), (*batch, row, column)
        body = ScalarBuilder([wide] * 3)
        a, b, running = body.arguments
        step = body.apply(Function.ADD, running, body.apply(Function.MUL, a, b))
        sums = writer.accumulate(
            [lhs, rhs], start, body, step, [AffineMap(result.rank + 1, 0, at) for at in places]
        )
    return writer.convert(sums, result.shape, wide, result.element)


def broadcast_indices(before: Sequence[Size], after: Sequence[Size]) -> tuple[AffineExpr, ...]:
    """Where a nest with a loop for each axis of `after` reads a tensor that broadcasts to that shape."""
    indices: list[AffineExpr] = []
    for axis, extent in enumerate(before, len(after) - len(before)):
        if extent not in (1, after[axis]):
            raise Unsupported(f"{extent} may be 1 or {after[axis]}; run ascend-bind-sizes first")
        indices.append(AffineExpr.dimension(axis) if extent == after[axis] else AffineExpr.constant(0))
    return tuple(indices)


def expand_scans(root: Operation) -> None:
    """Spells `argmax`, `argmin` and `cumsum`, which upstream lacks, with ops that it has."""
    for op in list(root.walk()):
        if isinstance(op, ascend.ArgReduceOp):
            replace_by_ops(op, partial(_first_extreme, op))
        elif isinstance(op, ascend.CumSumOp) and isinstance(extent := op.result.type.shape[op.axis], int):
            replace_by_ops(op, partial(_running_sums, op, extent))


def _running_sums(op: ascend.CumSumOp, extent: int, builder: Builder) -> Sequence[SSAValue]:
    ops = Expansion(builder, op.result.type)
    x = ops.widen(op.input) if op.result.type.element.is_float else op.input
    return ops.finish(ops.running_sum_by_doubling(x, op.axis, extent))


def _first_extreme(op: ascend.ArgReduceOp, builder: Builder) -> Sequence[SSAValue]:
    """The least index at which the extreme stands. If there is a NaN, the extreme is NaN and equals nothing."""
    ops = Expansion(builder, op.result.type)
    shape, element = tensor_type(op.input).shape, op.result.type.element
    x = ops.reshape(op.input, shape)
    extreme = ops.like(x, ops.reduce(op.KIND, x, [op.axis]))
    is_extreme, is_nan = ascend.CompareOp(Predicate.EQ, x, extreme), ascend.CompareOp(Predicate.NE, x, x)
    found = ops.add(ascend.OrOp(ops.add(is_extreme), ops.add(is_nan)))
    positions = ops.placed(ops.add(ascend.IotaOp(shape[op.axis], element)))
    positions = ops.broadcast(
        ops.reshape(positions, replaced([1] * len(shape), op.axis, shape[op.axis])), shape
    )
    never = ops.like(positions, integer_range(element)[1])
    return ops.finish(ops.reduce(Reduction.MIN, ops.add(ascend.SelectOp(found, positions, never)), [op.axis]))
