"""`convert-ascend-to-fusion`: from a graph to launches of groups, each of which is known to fit in UB.

    %r = ascend.relu %b                   %y = fusion.buffer
    %y = ascend.concat %a, %r dim 1       fusion.launch "relu_concat" {
    func.return %y                  =>      fusion.group [4096, 5] [parallel, whole] {
                                              ... fusion.read, ascend.relu, fusion.merge, fusion.write to %y
                                            }
                                          }

A value whose groups do not fit is fused again at the next *fallback level*, of which there are three. Each merges
rows a quarter as wide as the last and fewer values, and shares no reads. That may send a value through workspace and
so move later launches, which is why the function is read again from the start. All other values keep their level.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriteWalker
from xdsl.rewriter import Rewriter

from ...dialects import fusion, tiling
from ...dialects.ascend import AttentionOp
from ...dialects.binding import size_names
from ...dialects.fusion import GroupOp
from ...dialects.locations import error_at, located, placing_errors
from ...dialects.signature import check_signature, functions
from ...dialects.target import SOC, target
from ...dialects.tensor import TensorType, unbound
from ...hardware.soc import Soc
from ...transforms.ascend.decompose import decompose
from ...transforms.ascend.inline import inline_calls
from ...transforms.fusion.align_rows import LANE_BYTES, AlignRows
from ...transforms.fusion.legalize.pattern import legalize
from ...transforms.fusion.roll_groups import RollGroups
from ...transforms.fusion.share_reads import share_reads
from ...transforms.remarks import Remarks
from ..chip_checks import check_chip
from ..fusion_to_tiling.attention.schedule import why_unfused
from ..fusion_to_tiling.vector.reduction_search import reduction_overflow
from ..fusion_to_tiling.vector.tiler import FALLBACK_LEVELS, ub_overflow
from .attention import absorb_copies_of_attention
from .epilogues import EpilogueFusion
from .expand_reductions import expand_reductions
from .expand_windows import expand_windows
from .launches import LaunchList, PendingLaunch
from .reader import GraphReader


@dataclass(frozen=True)
class AscendToFusionPass(ModulePass):
    """Fuses any graph whose sizes are bound, placed or not, into launches of groups.

    With `fuse=false`, each op that moves data is a launch of its own. With `rewrite=false`, the groups are left as
    they are built, for `fusion-share-reads`, `fusion-align-rows`, `fusion-roll-groups` and `fusion-legalize`.

    A value goes through `gm` for one of these reasons, which `remarks` prints:

    - The function returns it, an `ascend.store` puts it there, or its reader is in another `subgraph`.
    - Its reader runs elsewhere: on the cube, on the AI CPU, or in a kernel of its own.
    - It is the table of a `gather`, or the copy of the base that a `scatter` or an `as_strided_scatter` writes
      into. A `scatter` needs no copy if its base is a donated argument with no other reader, and its result is
      returned.
    - A reshape would take over 32 cuts or over 8 loops to express, a chain is over 100 ops deep (fewer, if each
      takes many instructions), or a group would compute over 1,024 values.
    - It is a reduction over other axes than its group's, or one whose readers slice or join its rows.
    - It is costly, and a later launch needs it too, as with a residual stream or a table of cosines.
    - It has 4-bit elements. No copy moves half a byte, so one launch unpacks them to `bf16` and another packs
      them.

    Ops that are placed by hand in `l1` and `l0` run on one core. Layout ops there are views, with these costs:

    | The graph has | It costs |
    |---|---|
    | A window on whole fractals, or its transpose | Nothing |
    | Any other window with contiguous rows | A load of its own from `gm` |
    | Other strides, or a transpose that the chip cannot load | A launch that rearranges it on the vector unit |
    | A move between `ub` and the cube side, or from `l0c` to `l1` | A trip through `gm`, even if there is a path |
    """

    name = "convert-ascend-to-fusion"

    soc: str | None = None
    ub_reserve: int | None = None
    fuse: bool = True
    rewrite: bool = True
    remarks: bool = False

    @placing_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        soc = target(op, self.soc, self.ub_reserve)
        inline_calls(op)
        decompose(op, only=lambda each: self._is_decomposed(each, soc))
        for function in functions(op):
            if not (tiling.is_lowered(function) or fusion.is_fused(function)):
                check_signature(function)
                check_chip(function, soc)
                if names := size_names(function):
                    raise unbound(names)
                expand_windows(function, soc)
                expand_reductions(function, soc)
                self._convert(function, soc)
        op.attributes.setdefault(SOC, StringAttr(soc.name))

    def _is_decomposed(self, op: Operation, soc: Soc) -> bool:
        if not isinstance(op, AttentionOp):
            return True
        if isinstance(op.parent_op(), GroupOp) or not (reason := why_unfused(op, soc)):
            return False
        Remarks(self.name, self.remarks).emit(op, f"this attention holds all of its scores in gm: {reason}")
        return True

    def _convert(self, function: FuncOp, soc: Soc) -> None:
        fallback, epilogues = _Fallback(soc), EpilogueFusion(soc)
        while True:
            launches = LaunchList(soc, fallback.levels)
            results = GraphReader(function, launches, self.fuse).results
            pending = epilogues.apply(absorb_copies_of_attention(launches.in_order(), results), results)
            if not self.rewrite:
                break
            for launch in pending:
                launch.groups = {
                    level: _rewritten(groups, soc, level, fallback.has_short_lanes(launch))
                    for level, groups in launch.groups.items()
                }
            if not fallback.raise_levels(pending):
                break
            for launch in pending:
                for group in launch.all_groups:
                    group.drop_all_references()
        remarks = Remarks(self.name, self.remarks)
        for launch in pending if self.remarks else ():
            for cause in dict.fromkeys(cause._replace(kernel=None) for cause in launch.causes):
                remarks.emit(cause.op, f'launch "{launch.name}" ends here: {cause.reason}')
        for group, problem in fallback.reasons:
            remarks.emit(group, f"this value is fused less boldly than it could be: {problem}")
        _replace_body(function, pending, results)


def _rewritten(groups: list[GroupOp], soc: Soc, fallback_level: int, has_short_lanes: bool) -> list[GroupOp]:
    """Legalising comes last, as it then has only one of each set of lookalike groups to do."""
    if len(groups) > 1 or groups[0].merges:
        launch = fusion.LaunchOp.of("", groups)
        region = Region(Block([launch]))
        if not fallback_level:
            share_reads(region)
        aligning = AlignRows(soc, LANE_BYTES >> fallback_level, has_short_lanes and not fallback_level)
        for pattern in (aligning, RollGroups()):
            PatternRewriteWalker(pattern, apply_recursively=False).rewrite_region(region)
        for group in (groups := launch.groups):
            group.detach()
    for group in groups:
        legalize(group, soc)
    return groups


class _Fallback:
    """The fallback level of each value that has needed one, by the number of its write."""

    def __init__(self, soc: Soc) -> None:
        self.levels: dict[int, int] = {}
        self.reasons: list[tuple[GroupOp, str]] = []
        self._soc = soc
        self._overflows: dict[Hashable, str | None] = {}
        self._short_lanes: set[int] = set()
        """The writes whose lanes are halved. That is tried before a level is raised, as it keeps what is fused."""

    def has_short_lanes(self, launch: PendingLaunch) -> bool:
        return not self._short_lanes.isdisjoint(launch.writes.values())

    def raise_levels(self, launches: list[PendingLaunch]) -> bool:
        """Falls back a step for each value that has a group which does not fit. False if there is none."""
        before = len(self.reasons), len(self._short_lanes)
        for launch in launches:
            for level, groups in launch.groups.items():
                has_long_lanes = not (level or self.has_short_lanes(launch))
                for group in groups:
                    if not (problem := self._overflow(group, level)):
                        continue
                    if has_long_lanes and 0 < group.aligned_from < group.shared_rank:
                        self._short_lanes.update(launch.writes.values())
                        continue
                    if level + 1 == FALLBACK_LEVELS:
                        raise error_at(group, problem)
                    self.reasons.append((group, problem))
                    buffers = {buffer for write in group.writes for buffer, _ in fusion.choices(write.buffer)}
                    self.levels |= {launch.writes[buffer]: level + 1 for buffer in buffers}
        return (len(self.reasons), len(self._short_lanes)) != before

    def _overflow(self, group: GroupOp, level: int) -> str | None:
        if group.unit is not fusion.Unit.VECTOR:
            return None
        if (key := (fusion.FusionKey(group), level)) not in self._overflows:
            overflow = reduction_overflow if group.reduction_axes else ub_overflow
            self._overflows[key] = overflow(group, self._soc, level)
        return self._overflows[key]


def _replace_body(
    function: FuncOp, launches: list[PendingLaunch], results: dict[SSAValue, TensorType]
) -> None:
    """The results are declared first, and each other buffer just before the first launch that uses it."""
    block = function.body.block
    graph = list(block.ops)
    for op in reversed(graph):
        Rewriter.erase_op(op)

    def declare(buffers: Iterator[SSAValue]) -> None:
        for buffer in buffers:
            if isinstance(buffer.owner, Operation) and buffer.owner.parent is None:
                block.add_op(buffer.owner)

    declare(iter(results))
    for launch in launches:
        groups = launch.all_groups
        declare(value for group in groups for op in group.body.ops for value in op.operands)
        block.add_op(located(fusion.LaunchOp.of(launch.name, groups), groups[0]))
    returned = [
        buffer if buffer.type == tensor else Rewriter.replace_value_with_new_type(buffer, tensor)
        for buffer, tensor in results.items()
    ]
    block.add_op(located(ReturnOp(*returned), graph[-1]))
