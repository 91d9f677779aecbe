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
from xdsl.ir import Region
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)
from xdsl.rewriter import InsertPoint
from xdsl.transforms.common_subexpression_elimination import cse

from ...dialects.fusion import GroupOp, IteratorType, LaunchOp, ScatterOp, Unit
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
        for group in filter(_may_change, op.groups):
            keys = list(_large_reads(group))
            earlier = next((readers[key] for key in keys if key in readers), None)
            if earlier and _can_merge(earlier, group):
                _merge(group, earlier, rewriter)
                self.grown.add(group := earlier)
            readers |= dict.fromkeys(keys, group)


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
    return len(writes) <= _MAX_WRITES and all(w.access.dense_from(a.extents) <= shared_rank for w in writes)


def _merge(group: GroupOp, into: GroupOp, rewriter: PatternRewriter) -> None:
    pairs = zip(into.iterators, group.iterators, strict=True)
    into.iterators = [a if a is b else IteratorType.WHOLE for a, b in pairs]
    rewriter.inline_block(group.body.block, InsertPoint.at_end(into.body.block))
    rewriter.erase(group)
