"""`fusion-share-reads`: merges the groups of a launch that read the same bytes, so that a tile loads those once.

fusion.group [4096] {                       fusion.group [4096] {
  %a = fusion.read %x                         %a = fusion.read %x
  fusion.write (ascend.neg %a) to %y          fusion.write (ascend.neg %a) to %y
}                                     =>      fusion.write (ascend.abs %a) to %z
fusion.group [4096] {                       }
  %b = fusion.read %x
  fusion.write (ascend.abs %b) to %z
}
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)
from xdsl.rewriter import InsertPoint
from xdsl.transforms.common_subexpression_elimination import cse

from ...dialects.fusion import (
    Access,
    AccessOp,
    Extents,
    GroupOp,
    IteratorType,
    LaunchOp,
    ScatterOp,
    Unit,
    in_ub,
    retyped,
)
from ...dialects.locations import located
from ...dialects.tensor import tensor_type
from ...hardware.units import BLOCK

_MAX_WRITES = 8


@dataclass(frozen=True)
class ShareReadsPass(ModulePass):
    """Merges the groups of a launch that read the same bytes. One with a schedule stays as it is."""

    name = "fusion-share-reads"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        share_reads(op.body)


def share_reads(region: Region) -> None:
    """Merges the groups, and then lets the stock `cse` merge their equal reads and what is computed from those."""
    pattern = ShareReads()
    PatternRewriteWalker(pattern, apply_recursively=False).rewrite_region(region)
    for group in pattern.grown:
        cse(group)


@dataclass
class ShareReads(RewritePattern):
    grown: set[GroupOp] = field(default_factory=set[GroupOp])

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: LaunchOp, rewriter: PatternRewriter) -> None:
        readers: dict[Hashable, GroupOp] = {}
        for group in filter(_may_change, _in_reduction_nests(op, rewriter)):
            keys = list(_large_reads(group))
            earlier = next((readers[key] for key in keys if key in readers), None)
            if earlier and _can_merge(earlier, group):
                _merge(group, earlier, rewriter)
                self.grown.add(group := earlier)
            readers |= dict.fromkeys(keys, group)


def _in_reduction_nests(launch: LaunchOp, rewriter: PatternRewriter) -> list[GroupOp]:
    """The groups. One that reads the same bytes as a reduction gets that one's axes, if they subdivide its own."""
    reductions = [group for group in launch.groups if group.reduction_axes and _may_change(group)]
    for group in launch.groups if reductions else ():
        if _may_change(group) and set(group.iterators) == {IteratorType.PARALLEL}:
            for other in (each for each in reductions if each.extents != group.extents):
                if new := _subdivided(group, other.extents):
                    if set(_large_reads(new)) & set(_large_reads(other)) and _can_merge(new, other):
                        rewriter.replace(group, new)
                        break
                    new.drop_all_references()
    return launch.groups


def _subdivided(group: GroupOp, extents: Extents) -> GroupOp | None:
    """A copy of an elementwise group whose axes are each cut into a run of `extents`."""
    old, new = Access.dense(group.extents).strides, Access.dense(extents).strides
    if prod(extents) != prod(group.extents) or not set(old) <= set(new):
        return None
    within = [next(axis for axis, step in enumerate(old) if step <= stride) for stride in new]

    def moved(access: Access) -> Access:
        steps = zip(within, new, strict=True)
        return Access(
            access.offset, tuple(access.strides[axis] * (step // old[axis]) for axis, step in steps)
        )

    body, values = list[Operation](), dict[SSAValue, SSAValue]()
    for op in group.body.ops:
        types = [in_ub(extents, tensor_type(result).element) for result in op.results]
        body.append(copy := retyped(op, [values.get(value, value) for value in op.operands], *types))
        values.update(zip(op.results, copy.results, strict=True))
        if isinstance(copy, AccessOp):
            copy.remap(moved)
    return located(GroupOp.of(body, extents, [IteratorType.PARALLEL] * len(extents)), group)


def _may_change(group: GroupOp) -> bool:
    is_plain = group.instances == 1 and not group.aligned_from and not group.schedule.given
    scatters = any(isinstance(write, ScatterOp) for write in group.writes)
    return group.unit is Unit.VECTOR and is_plain and not scatters


def _large_reads(group: GroupOp) -> Iterator[Hashable]:
    """A key for each read that is not mostly a broadcast. Reads that interleave within a block get the same key."""
    extents = group.extents
    shared = extents[: group.shared_rank]
    for read in group.reads:
        strides = read.access.strides[: len(shared)]
        if 4 * prod(extent for extent, stride in zip(shared, strides, strict=True) if stride) >= prod(shared):
            yield extents, read.buffer, strides, read.access.offset * read.tensor.element.size // BLOCK


def _can_merge(a: GroupOp, b: GroupOp) -> bool:
    """A row that either group joins in UB is stored in one piece, so it must be contiguous in every write."""
    writes, shared_rank = a.writes + b.writes, min(a.shared_rank, b.shared_rank)
    if a.reduction_axes or b.reduction_axes:
        plain = [group for group in (a, b) if not group.reduction_axes]
        is_free = all(set(group.iterators) == {IteratorType.PARALLEL} for group in plain)
        if not is_free or not (plain or a.reduction_axes == b.reduction_axes):
            return False
        writes = [write for write in writes if write.tensor.shape == a.extents or len(writes) > _MAX_WRITES]
    return len(writes) <= _MAX_WRITES and all(w.access.dense_from(a.extents) <= shared_rank for w in writes)


def _merged_iterator(a: IteratorType, b: IteratorType) -> IteratorType:
    if IteratorType.REDUCTION in (a, b):
        return IteratorType.REDUCTION
    return a if a is b else IteratorType.WHOLE


def _merge(group: GroupOp, into: GroupOp, rewriter: PatternRewriter) -> None:
    pairs = zip(into.iterators, group.iterators, strict=True)
    into.iterators = [_merged_iterator(a, b) for a, b in pairs]
    rewriter.inline_block(group.body.block, InsertPoint.at_end(into.body.block))
    rewriter.erase(group)
