"""Gathers the groups of a function into launches, in an order that respects what each reads and writes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects.builtin import StringAttr, UnknownLoc
from xdsl.ir import Operation, SSAValue

from ...dialects import fusion
from ...dialects.fusion import Access, Extents, GroupOp, WriteOp
from ...dialects.interfaces import PART_OF
from ...dialects.locations import located
from ...dialects.tensor import TensorType
from ...hardware.soc import Soc
from .group_builder import GroupBuilder, Unfusable
from .nodes import Node, Source, is_costly
from .refinements import Nest

_MAX_NAMED_OPS = 4

NewBuilder = Callable[[Node, Operation, Soc, int], GroupBuilder]


class Cause(NamedTuple):
    """Why a value is written to `gm`, and by whom."""

    op: Operation
    """The op that gives the value."""
    kernel: Hashable
    """Work shares a launch only if this is equal."""
    reason: str


@dataclass(eq=False)
class PendingLaunch:
    depth: int
    """How many launches must run one after another up to this one."""
    groups: dict[int, list[GroupOp]] = field(default_factory=dict[int, list[GroupOp]])
    """By their fallback level."""
    writes: dict[SSAValue, int] = field(default_factory=dict[SSAValue, int])
    """The number of the write that fills each buffer."""
    written: set[SSAValue] = field(default_factory=set[SSAValue])
    causes: list[Cause] = field(default_factory=list[Cause])
    ops: dict[Operation, None] = field(default_factory=dict[Operation, None])
    """What it computes."""

    @property
    def name(self) -> str:
        """Such as `relu_concat`. The parts of a decomposed op count as one, and a long name leaves out casts."""
        wholes = {
            op.location: whole.data
            for op in self.ops
            if isinstance(whole := op.attributes.get(PART_OF), StringAttr) and op.location != UnknownLoc()
        }
        names = list(dict.fromkeys(wholes.get(op.location) or _short_name(op) for op in self.ops))
        if len(names) > _MAX_NAMED_OPS:
            names = [name for name in names if name != "cast"]
        reads = any(group.reads for group in self.all_groups)
        return "_".join(names[:_MAX_NAMED_OPS]) or ("copy" if reads else "fill")

    @property
    def all_groups(self) -> list[GroupOp]:
        return [group for level in sorted(self.groups) for group in self.groups[level]]


def _short_name(op: Operation) -> str:
    whole = op.attributes.get(PART_OF)
    return whole.data if isinstance(whole, StringAttr) else op.name.partition(".")[2]


def absorb_groups(
    launches: Sequence[PendingLaunch],
    results: Iterable[SSAValue],
    absorb: Callable[[GroupOp, PendingLaunch, Sequence[PendingLaunch], Counter[SSAValue]], bool],
) -> list[PendingLaunch]:
    """Removes each group whose work `absorb` has moved into an earlier launch, and each launch that this empties.

    It is given a group, its launch, the launches before that, and the number of readers of each buffer.
    """
    ops = (op for launch in launches for group in launch.all_groups for op in group.body.ops)
    readers = Counter(
        [*results, *(value for op in ops if not isinstance(op, WriteOp) for value in op.operands)]
    )
    kept: list[PendingLaunch] = []
    for launch in launches:
        for groups in launch.groups.values():
            groups[:] = [group for group in groups if not absorb(group, launch, kept, readers)]
        launch.groups = {level: groups for level, groups in launch.groups.items() if groups}
        if launch.groups:
            kept.append(launch)
    return kept


class LaunchList:
    """Work joins the earliest launch of its kernel that comes after all that it depends on.

    The values that are written are numbered in order. `fallback_levels` says which of them to fuse less boldly.
    """

    def __init__(self, soc: Soc, fallback_levels: Mapping[int, int]) -> None:
        self.soc = soc
        self._fallback_levels, self._writes = fallback_levels, 0
        self._launches: dict[Hashable, PendingLaunch] = {}
        self._depths: dict[SSAValue, int] = {}
        """Of the last launch that writes each buffer."""
        self._first_computed: dict[Node, int] = {}
        """The depth of the first launch that computes each node for a reduction, or by a slow op."""
        self._is_interleaved = False

    def in_order(self) -> list[PendingLaunch]:
        """In program order, which frees workspace soonest, unless a launch took more work after a later one began."""
        launches = list(self._launches.values())
        return sorted(launches, key=lambda launch: launch.depth) if self._is_interleaved else launches

    def copy(self, node: Node, name: str, cause: Cause, shape: Extents | None = None) -> Source:
        """The node in a new buffer."""
        self._writes += 1
        return self._copy(node, name, cause, shape)

    def write(
        self, node: Node, nest: Nest, buffer: SSAValue, cause: Cause, builder: NewBuilder = GroupBuilder
    ) -> None:
        """Puts the node's elements where `nest` says, after any earlier write to `buffer`."""
        self._writes += 1
        self._write(node, nest, buffer, cause, builder)

    def add(self, group: GroupOp, cause: Cause, ops: Iterable[Operation]) -> None:
        """A group that is not on the vector unit, as a launch of its own."""
        launch = self.launch_for(
            cause, [read.buffer for read in group.reads], [w.buffer for w in group.writes]
        )
        launch.groups[0] = [located(group, cause.op)]
        launch.ops |= dict.fromkeys(ops)

    def launch_for(
        self, cause: Cause, reads: Iterable[SSAValue], writes: Sequence[SSAValue]
    ) -> PendingLaunch:
        depth = 1 + max((self._depths.get(buffer, 0) for buffer in (*reads, *writes)), default=0)
        self._depths |= dict.fromkeys(writes, depth)
        launch = self._launches.setdefault((depth, cause.kernel), PendingLaunch(depth))
        self._is_interleaved |= launch is not next(reversed(self._launches.values()))
        launch.causes.append(cause)
        launch.written.update(writes)
        return launch

    def _copy(self, node: Node, name: str, cause: Cause, shape: Extents | None = None) -> Source:
        tensor, dense = TensorType((node.count,) if shape is None else shape, node.element), Access(0, (1,))
        buffer = new_buffer(tensor, name, cause.op)
        self._write(node, Nest((node.count,), dense, dense), buffer, cause)
        return Source(node.count, node.element, buffer)

    def _write(
        self, node: Node, nest: Nest, buffer: SSAValue, cause: Cause, new_builder: NewBuilder = GroupBuilder
    ) -> None:
        if not node.count:
            return
        level = self._fallback_levels.get(self._writes, 0)
        while True:
            try:
                builder = new_builder(node, cause.op, self.soc, level)
                groups = builder.groups(nest, buffer)
                if not self._reuse_earlier_value(builder, groups, cause):
                    break
                for group in groups:
                    group.drop_all_references()
            except Unfusable as problem:
                spill = cause._replace(reason=f"a value on the way here goes through gm, as {problem.reason}")
                problem.node.spilled = self._copy(problem.node, "between", spill)
        launch = self.launch_for(cause, (read.buffer for group in groups for read in group.reads), [buffer])
        launch.groups.setdefault(level, []).extend(groups)
        launch.writes[buffer] = self._writes
        launch.ops |= builder.fused
        reduces = any(group.reduction_axes for group in groups)
        for each in builder.computed:
            if reduces or each.follows_slow_op:
                self._first_computed.setdefault(each, launch.depth)

    def _reuse_earlier_value(self, builder: GroupBuilder, groups: Sequence[GroupOp], cause: Cause) -> bool:
        """Makes a costly value that an earlier launch computes one more result of that launch.

        Otherwise each layer of a model would add up its residual stream from the start, and take the cosines of
        its positions again.
        """
        reads = (read.buffer for group in groups for read in group.reads)
        depth = 1 + max((self._depths.get(buffer, 0) for buffer in reads), default=0)
        for node, count in reversed(builder.computed.items()):
            is_earlier = self._first_computed.get(node, depth) < depth
            if is_earlier and not node.spilled and 2 * count >= node.count and is_costly(node):
                del self._first_computed[node]
                reason = "a value on the way here is kept from the launch that first computes it"
                node.spilled = node.stored or self._copy(node, "kept", cause._replace(reason=reason))
                return True
        return False


def new_buffer(tensor: TensorType, name: str, origin: Operation, initial: SSAValue | None = None) -> SSAValue:
    """A `fusion.buffer` that is not yet in the function."""
    buffer = located(fusion.BufferOp(tensor, initial), origin).result
    buffer.name_hint = name
    return buffer
