"""Builds the group of an `ascend.attention`, and lets it store its result where a later copy would have put it.

    launch { write (attention q, k, v) to %a }       =>      launch { write (attention q, k, v) to %y strides [...] }
    launch { write (read %a strides [...]) to %y }

Operands are read in place, as those of a product are. A mask or a bias is copied first only if it is computed, or
its keys are neither contiguous nor broadcast.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from math import prod
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...dialects import fusion
from ...dialects.ascend import AttentionOp
from ...dialects.fusion import Access, Extents, GroupOp, ReadOp, Unit, WriteOp
from ...dialects.layout import Layout
from ...dialects.locations import located
from ...dialects.tensor import TensorType, tensor_type
from ...hardware.units import Memory
from .launches import Cause, LaunchList, PendingLaunch, absorb_groups
from .nodes import Source, strided
from .products import ProductGroups
from .views import NodeView, Views


class _AttentionKernel(NamedTuple):
    """Gives an attention a launch of its own. It may take over a copy that belongs to `kernel`."""

    op: AttentionOp
    kernel: Hashable


def add_attention_group(
    op: AttentionOp, kernel: Hashable, views: Views, launches: LaunchList, products: ProductGroups
) -> None:
    query, key, value, *extras = (views.seen_from(operand, op, kernel) for operand in op.operands)
    operands = [
        products.loadable(query, Memory.L0A, op, kernel),
        products.loadable(key.transposed(), Memory.L0B, op, kernel).transposed(),
        products.loadable(value, Memory.L0B, op, kernel),
        *(_with_loadable_rows(view, op, kernel, launches) for view in extras),
    ]
    reads = [
        _read(view, tensor_type(old).static_shape) for view, old in zip(operands, op.operands, strict=True)
    ]
    result = TensorType(op.result.type.shape, op.result.type.element)
    new = fusion.retyped(op, [read.result for read in reads], result)
    write = WriteOp.of(new.results[0], views.define_buffer(op.result), Access.dense(result.static_shape))
    extents = (*query.shape[:3], key.shape[2])
    body = [located(each, op) for each in (*reads, new, write)]
    group = GroupOp.of(body, extents, fusion.product_iterators(len(extents)), Unit.CUBE)
    launches.add(group, Cause(op, _AttentionKernel(op, kernel), "attention stores its result in gm"), [op])


def _with_loadable_rows(view: NodeView, op: Operation, kernel: Hashable, launches: LaunchList) -> NodeView:
    """What is broadcast is copied once."""
    if isinstance(view.base, Source) and (view.shape[-1] == 1 or view.access.strides[-1] in (0, 1)):
        return view
    shape = tuple(n if stride else 1 for n, stride in zip(view.shape, view.access.strides, strict=True))
    cause = Cause(op, kernel, "attention reads its mask and its bias from gm, with contiguous keys")
    return NodeView(
        launches.copy(strided(view.base, shape, view.access), "rows", cause, shape), Layout.dense(shape)
    )


def _read(view: NodeView, shape: Extents) -> ReadOp:
    """The view, broadcast to `shape`."""
    axes = zip(view.shape, shape, view.access.strides, strict=True)
    return view.read(shape, [stride if have == want else 0 for have, want, stride in axes])


def absorb_copies_of_attention(
    launches: Sequence[PendingLaunch], results: Collection[SSAValue]
) -> list[PendingLaunch]:
    """Drops each group that only copies the result of an attention, is its only reader and keeps its rows whole."""
    if not any(isinstance(launch.causes[0].kernel, _AttentionKernel) for launch in launches):
        return list(launches)
    return absorb_groups(launches, results, _try_redirect)


def _try_redirect(
    copy: GroupOp, origin: PendingLaunch, earlier: Sequence[PendingLaunch], readers: Counter[SSAValue]
) -> bool:
    read, write, *others = *copy.body.ops, None
    if not (isinstance(read, ReadOp) and isinstance(write, WriteOp) and others == [None]):
        return False
    # The write moves ahead of later launches, so none of those may touch its buffer, or the argument that it reuses.
    launch = next((each for each in reversed(earlier) if {read.buffer, write.buffer} & each.written), None)
    is_in_place = isinstance(write.buffer.owner, fusion.BufferOp) and write.buffer.owner.initial
    if launch is None or is_in_place or readers[read.buffer] > 1:
        return False
    kernel = launch.causes[0].kernel
    if not (isinstance(kernel, _AttentionKernel) and kernel.kernel == origin.causes[0].kernel):
        return False
    (old,) = launch.groups[0][0].writes
    if old.buffer is not read.buffer or not old.is_dense or old.tensor.element is not read.tensor.element:
        return False
    if (access := _copied_access(old.tensor.static_shape, read, write)) is None:
        return False
    Rewriter.replace_op(old, located(WriteOp.of(old.value, write.buffer, access), old))
    launch.written = {write.buffer}
    copy.drop_all_references()
    return True


def _copied_access(shape: Extents, read: ReadOp, write: WriteOp) -> Access | None:
    """Where a copy puts a dense tensor. Each axis of that must lie within one axis of the copy."""
    extents = read.tensor.static_shape
    if read.access.offset or prod(extents) != prod(shape):
        return None
    axes = list(zip(extents, read.access.strides, write.access.strides, strict=True))
    strides: list[int] = []
    for extent, stride in zip(shape, Access.dense(shape).strides, strict=True):
        holding = (
            written * (stride // step)
            for count, step, written in axes
            if step > 0 and stride % step == 0 and count * step % (extent * stride) == 0
        )
        if (found := next(holding, None) if extent > 1 else stride) is None:
            return None
        strides.append(found)
    return Access(write.access.offset, tuple(strides)) if strides[-1] == 1 else None
