"""Translates the upstream ops that only arrange elements."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from xdsl.dialects import arith, tensor
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from ...dialects.ascend import AssembleOp
from ...dialects.layout import replaced
from ...dialects.sizes import Size, product, total
from ...dialects.tensor import tensor_type
from ..unsupported import Unsupported
from .accesses import loop_index, read, window, write
from .loop_nests import read_element, spread
from .reader import LinalgReader
from .types import element_of, extents_of


def read_layout(reader: LinalgReader, op: Operation) -> SSAValue | None:
    """The translation of the op's one result, or None if it is not such an op."""
    graph, values = reader.graph, reader.values
    match op:
        case arith.ConstantOp():
            return reader.constant(op.value, op.result.type)
        case tensor.EmptyOp():
            shape = reader.completed(extents_of(op.tensor.type), op.dynamic_sizes)
            return graph.constant(np.zeros((), element_of(op.tensor.type).dtype), shape)
        case tensor.SplatOp():
            return spread(reader, op.input, reader.completed(extents_of(op.result.type), op.dynamicSizes))
        case tensor.CastOp():
            element_of(op.dest.type)
            pairs = zip(extents_of(op.dest.type), reader.shape(op.source), strict=False)
            return reader.conform(values[op.source], [old if new is None else new for new, old in pairs])
        case tensor.ConcatOp():
            return _concat(reader, [values[value] for value in op.inputs], op.dim.value.data)
        case tensor.CollapseShapeOp():
            extents = iter(reader.shape(op.src))
            return graph.reshape(
                values[op.src], [product(next(extents, 1) for _ in run) for run in op.reassociation]
            )
        case tensor.ExpandShapeOp():
            return graph.reshape(
                values[op.src], reader.mixed(op.static_output_shape, op.dynamic_output_shape)
            )
        case tensor.ReshapeOp():
            listed = op.shape.owner.elements if isinstance(op.shape.owner, tensor.FromElementsOp) else ()
            extents = extents_of(op.result.type)
            dynamic = [value for value, extent in zip(listed, extents, strict=False) if extent is None]
            return graph.reshape(values[op.source], reader.completed(extents, dynamic))
        case tensor.ExtractSliceOp():
            corner, shape, steps = _slice(reader, op, op.source)
            return graph.reshape(
                window(graph, values[op.source], corner, shape, steps), _reduced_shape(op, shape)
            )
        case tensor.InsertSliceOp():
            return _insert(reader, op)
        case tensor.ExtractOp():
            return read_element(reader, op, ())
        case tensor.InsertOp():
            return write(graph, values[op.scalar], values[op.dest], list(map(reader.size, op.indices)))
        case tensor.FromElementsOp() if op.elements:
            flat = _concat(reader, [graph.reshape(values[value], [1]) for value in op.elements], 0)
            return graph.reshape(flat, reader.completed(extents_of(op.result.type), ()))
        case tensor.PadOp():
            return _pad(reader, op)
        case linalg.BroadcastOp() if op.result:
            shape = list(reader.shape(op.init))
            kept = [axis for axis in range(len(shape)) if axis not in op.dimensions.get_values()]
            for axis, extent in zip(kept, reader.shape(op.input), strict=True):
                reader.equate(shape[axis], extent)
            return read(graph, values[op.input], list(map(loop_index, kept)), shape)
        case _:
            return None


def _concat(reader: LinalgReader, parts: Sequence[SSAValue], axis: int) -> SSAValue:
    first = tensor_type(parts[0])
    if not 0 <= axis < first.rank:
        raise Unsupported(f"{axis} is not an axis of a tensor of rank {first.rank}")
    fitted: list[SSAValue] = []
    for part in parts:
        shape = replaced(first.shape, axis, *tensor_type(part).shape[axis : axis + 1])
        fitted.append(reader.graph.cast(reader.conform(part, shape), first.element))
    return reader.graph.concat(fitted, axis)


def _slice(
    reader: LinalgReader, op: tensor.ExtractSliceOp | tensor.InsertSliceOp, whole: SSAValue
) -> tuple[list[Size], list[Size], list[Size]]:
    lists = (
        reader.mixed(op.static_offsets, op.offsets),
        reader.mixed(op.static_sizes, op.sizes),
        reader.mixed(op.static_strides, op.strides),
    )
    if any(len(entries) != len(reader.shape(whole)) for entries in lists):
        raise Unsupported("it needs an offset, a size and a stride for each axis")
    return lists


def _reduced_shape(op: tensor.ExtractSliceOp, shape: Sequence[Size]) -> list[Size]:
    """The extents that are left once the slice has dropped axes of extent 1."""
    wanted, kept = extents_of(op.result.type), list[Size]()
    for extent, static in zip(shape, op.static_sizes.get_values(), strict=True):
        if static != 1 or wanted[len(kept) : len(kept) + 1] == (1,):
            kept.append(extent)
    return kept


def _insert(reader: LinalgReader, op: tensor.InsertSliceOp) -> SSAValue:
    graph, base = reader.graph, reader.values[op.dest]
    whole = tensor_type(base)
    corner, shape, steps = _slice(reader, op, op.dest)
    piece = graph.reshape(reader.values[op.source], shape)
    if set(steps) - {1}:
        places = zip(corner, steps, strict=True)
        return write(
            graph, piece, base, [at + step * loop_index(axis) for axis, (at, step) in enumerate(places)]
        )
    pieces = [] if isinstance(op.dest.owner, tensor.EmptyOp) else reader.inserted_pieces.pop(op.dest, None)
    if pieces is not None:
        pieces.append((piece, corner))
        reader.inserted_pieces[op.result] = pieces
        if total(tensor_type(value).count for value, _ in pieces) == whole.count:
            parts = [graph.cast(value, tensor_type(piece).element) for value, _ in pieces]
            with suppress(VerifyException):  # the pieces overlap
                return graph.add(AssembleOp(parts, [at for _, at in pieces], whole.shape)).result
    return _concat_around(reader, piece, base, corner)


def _concat_around(reader: LinalgReader, piece: SSAValue, base: SSAValue, corner: Sequence[Size]) -> SSAValue:
    """Inserts `piece` into `base` by concatenation: on each axis, last first, adds what `base` has on each side."""
    whole = tensor_type(base).shape
    for axis in reversed(range(len(whole))):
        shape = tensor_type(piece).shape
        end = corner[axis] + shape[axis]
        parts = [piece]
        for position, start, extent in ((1, end, whole[axis] - end), (0, 0, corner[axis])):
            if extent != 0:
                at = [*corner[:axis], start, *[0] * len(whole[axis + 1 :])]
                margin = window(reader.graph, base, at, [*shape[:axis], extent, *whole[axis + 1 :]])
                parts.insert(position, margin)
        piece = _concat(reader, parts, axis)
    return piece


def _pad(reader: LinalgReader, op: tensor.PadOp) -> SSAValue:
    *body, terminator = op.region.block.ops
    for each in body:
        if not isinstance(each, arith.ConstantOp):
            raise Unsupported("the padding is not one value")
        reader.values[each.result] = reader.constant(each.value, each.result.type)
    value = reader.values[op.source]
    margins = zip(reader.mixed(op.static_low, op.low), reader.mixed(op.static_high, op.high), strict=True)
    for axis, (low, high) in enumerate(margins):
        shape, fill = tensor_type(value).shape, terminator.operands[0]
        before, after = (
            [] if extent == 0 else [spread(reader, fill, replaced(shape, axis, extent))]
            for extent in (low, high)
        )
        value = _concat(reader, [*before, value, *after], axis)
    return value
