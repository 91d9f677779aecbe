"""`fusion-align-rows`: reshapes a group that merges rows which are not whole blocks, so that transposes can join them.

A transpose turns 16 *lanes* at once, and each lane must start a block in UB. So the rows are taken a few at a
time, and each such batch is padded to whole blocks. The rows that are left over get a group of their own.

    fusion.group [1003, 80] [parallel, whole]   =>   fusion.group [100, 10, 80] [parallel, whole, whole] aligned from 1
                                                     fusion.group [3, 80] [parallel, whole] aligned from 1
"""

from dataclasses import dataclass
from math import gcd, prod

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)

from ...dialects import fusion
from ...dialects.fusion import Extents, GroupOp, IteratorType, JoinMethod, MergeOp
from ...dialects.layout import replaced
from ...dialects.locations import located, placing_errors
from ...dialects.target import target
from ...dialects.tensor import MAX_RANK, TensorType, tensor_type
from ...hardware.costs import SLOW_STORE_BYTES
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, LANES, ceil_div
from ..ascend.concat_rules import MAX_ROW_BYTES

LANE_BYTES = 1536
_NARROW_ROW_BYTES = 64
"""Rows up to this need no help: 16 of them end on a block whatever their width, and 16 such lanes fit in UB."""


@dataclass(frozen=True)
class AlignRowsPass(ModulePass):
    """Pads the rows of the merges that transposes will join. A group with a tile or an order stays as it is."""

    name = "fusion-align-rows"

    soc: str | None = None

    @placing_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        PatternRewriteWalker(AlignRows(target(op, self.soc)), apply_recursively=False).rewrite_module(op)


@dataclass
class AlignRows(RewritePattern):
    soc: Soc
    lane_bytes: int = LANE_BYTES
    """About how much a lane holds. It is half as much again where there are many parts to share its cost."""
    has_short_lanes: bool = False
    """Halves that, as far as stores stay fast."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: GroupOp, rewriter: PatternRewriter) -> None:
        merges, schedule = list(filter(self._needs_lanes, op.merges)), op.schedule
        if not merges or op.aligned_from or schedule.tile is not None or schedule.order is not None:
            return
        if not (rank := op.shared_rank) or op.iterators[rank - 1] is IteratorType.WHOLE:
            return
        if any(isinstance(write, fusion.ScatterOp) for write in op.writes):
            return
        rows, lane = op.extents[rank - 1], 1 if op.reduction_axes else self._rows_per_lane(op, merges)
        if lane == 1:
            op.aligned_from = rank
            return rewriter.notify_op_modified(op)
        whole = rows - rows % lane
        pieces = [(0, whole, lane), (whole, rows, 1)]
        rewriter.replace(op, [_slice(op, start, stop, lane) for start, stop, lane in pieces if start < stop])

    def _needs_lanes(self, merge: MergeOp) -> bool:
        is_wide = merge.row_bytes > _NARROW_ROW_BYTES
        return is_wide and not merge.is_block_aligned and is_transposed(merge, self.soc)

    def _rows_per_lane(self, group: GroupOp, merges: list[MergeOp]) -> int:
        """About as many as fit. Best is a count that needs no padding, and next one that leaves no rows over."""
        rank = group.shared_rank
        rows, row = group.extents[rank - 1], prod(group.extents[rank:])
        parts = [(tensor_type(part), merge.axis) for merge in merges for part in merge.parts]
        narrowest = min(prod(part.static_shape[axis:]) * part.element.size for part, axis in parts)
        stored = row * min(write.tensor.element.size for write in group.writes)
        if narrowest >= _NARROW_ROW_BYTES and (stored % BLOCK == 0 or stored > SLOW_STORE_BYTES):
            return 1  # each row can be loaded and stored as a burst of its own
        if any(tensor.rank == MAX_RANK for op in group.body.ops for tensor in _tensors(op)):
            return 1
        lane_bytes = self.lane_bytes * 3 // 2 if len(parts) > LANES else self.lane_bytes
        fitting = lane_bytes // (row * max(part.element.size for part, _ in parts))
        # Bytes take twice the room in lanes. A lane still has to be long enough for a fast store.
        if self.has_short_lanes or all(part.element.size == 1 for part, _ in parts):
            fitting = min(fitting, max(fitting // 2, ceil_div(SLOW_STORE_BYTES + BLOCK, stored)))
        most = max(1, min(fitting, ceil_div(rows, LANES)))
        even = next((lane for lane in range(most, most * 2 // 3, -1) if rows % lane == 0), most)
        unpadded = LANES // gcd(LANES, row)
        return unpadded if unpadded <= most * 3 // 2 and even % unpadded else even


def is_transposed(merge: MergeOp, soc: Soc) -> bool:
    """Whether transposes will join its parts, if those are not whole blocks.

    A chip that joins by table does so for short parts, and for those that one gather could take if they were adjacent.
    """
    if merge.method or soc.concat_algorithm == "transpose":
        return merge.method in (None, JoinMethod.TRANSPOSE)
    widths = {prod(tensor_type(part).static_shape[merge.axis :]) for part in merge.parts}
    could_gather = len(widths) == 1 and merge.row_bytes <= MAX_ROW_BYTES * len(merge.parts)
    return merge.row_bytes > BLOCK * len(merge.parts) and not could_gather


def _tensors(op: Operation) -> list[TensorType]:
    return [kind for kind in op.result_types if isinstance(kind, TensorType)]


def _slice(group: GroupOp, start: int, stop: int, lane: int) -> GroupOp:
    """A copy of the group for the rows from `start` to `stop`, in lanes of so many rows."""
    axis, is_split = group.shared_rank - 1, lane > 1

    def reshaped(extents: Extents) -> Extents:
        return replaced(extents, axis, (stop - start) // lane, *[lane] * is_split)

    def moved(access: fusion.Access) -> fusion.Access:
        access = access.advanced(axis, start)
        return access.factored(axis, lane) if is_split else access

    body, values = list[Operation](), dict[SSAValue, SSAValue]()
    for op in group.body.ops:
        if tensors := _tensors(op):
            tensor = fusion.in_ub(reshaped(tensors[0].static_shape), tensors[0].element)
            new = fusion.retyped(op, [values.get(value, value) for value in op.operands], tensor)
            values[op.results[0]] = new.results[0]
        else:
            new = op.clone(values)
        if isinstance(new, fusion.AccessOp):
            new.remap(moved)
        elif isinstance(new, MergeOp):
            new.first_axis = IntegerAttr(new.axis + is_split, i64)
        body.append(new)
    iterators = [*group.iterators, *[IteratorType.WHOLE] * is_split]
    piece = located(GroupOp.of(body, reshaped(group.extents), iterators), group)
    piece.aligned_from, piece.instances, piece.schedule = axis + 1, group.instances, group.schedule
    piece.attributes |= group.attributes
    return piece
