"""`tiling-insert-sync`: orders the instructions that touch the same bytes, with flags and barriers.

    tiling.copy %x to %a length 256
    tiling.vector abs f32 %a to %a count 64
    tiling.vector exp f32 %a to %a count 64

becomes

    tiling.copy %x to %a length 256
    tiling.set_flag mte2 -> v id 0
    tiling.wait_flag mte2 -> v id 0
    tiling.vector abs f32 %a to %a count 64
    tiling.barrier v
    tiling.vector exp f32 %a to %a count 64
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from ...dialects import tiling
from ...dialects.locations import error_at
from ...dialects.target import target
from ...dialects.tiling.roles import check_roles, roles
from ...hardware.soc import Soc
from .sync.cross_core import CrossCoreSync
from .sync.dependences import AccessAnalysis, ByteRange, dependences
from .sync.existing import CoreFlags, PipePair
from .sync.parts import Insertions, ops_of
from .sync.placement import SyncInserter, SyncPlan
from .sync.queues import find_queues, has_flags, insert_flags


@dataclass(frozen=True)
class InsertSyncPass(ModulePass):
    """Inserts the flags and barriers that each kernel lacks. Those that it has are kept and relied on.

    The block around a loop or a branch treats it as one op. So a set and its wait always run equally often,
    whichever branch is taken and however few the iterations are. Only the flags of a queue span loops.
    """

    name = "tiling-insert-sync"

    soc: str | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        soc = target(op, self.soc)
        done: dict[tiling.LaunchKey, Insertions] = {}
        for key in map(tiling.LaunchKey, tiling.launches(op)):
            if (earlier := done.get(key)) is not None:
                earlier.copy_into(key)
            else:
                done[key] = _synchronise(key, soc)


def _synchronise(key: tiling.LaunchKey, soc: Soc) -> Insertions:
    launch, insertions = key.launch, Insertions(key)
    for op in key.ops:
        if isinstance(op, tiling.Instruction) and (problem := op.unsupported(soc)):
            raise error_at(op, problem)
    check_roles(launch, soc)
    accesses = AccessAnalysis(launch, soc)
    kinds = list(dict.fromkeys(role.kind for role in roles(launch, soc)))
    if len(kinds) > 1:
        CrossCoreSync(launch, accesses, insertions).run()
    for kind in kinds if len(kinds) > 1 else [None]:
        flags, queues = CoreFlags(launch, kind, soc, accesses.indices), find_queues(launch, kind, accesses)
        kept = [each for each in queues if not soc.counts_flags and has_flags(each, accesses.indices)]
        # A kernel that has flags of its own between two pipes may order its buffers in another way.
        bare = [each for each in queues if not flags.has_any(each.producer, each.consumer)]
        if added := insert_flags(bare, flags, insertions):
            accesses = AccessAnalysis(launch, soc)
            flags = CoreFlags(launch, kind, soc, accesses.indices)
        queued = {buffer: each.block for each in kept + added for buffer in each.buffers}
        _CoreSync(accesses, flags, insertions, queued).run(launch.body.block)
    insertions.merge_parts()
    return insertions


@dataclass(frozen=True)
class _CoreSync:
    """Orders the pipes of one kind of core."""

    accesses: AccessAnalysis
    flags: CoreFlags
    insertions: Insertions
    queued: Mapping[SSAValue, Block]
    """The buffers of queues, each with its block. All that is left to order is the writes within one pass of that."""

    def run(self, block: Block) -> tuple[list[ByteRange], Counter[PipePair]]:
        """Works from the innermost blocks out. Returns the block's accesses, and the event ids that it uses."""
        ops, used = list(ops_of(block, self.flags.kind)), Counter[PipePair]()
        found: list[list[ByteRange]] = []
        starts: list[Operation] = []
        for op in ops:
            previous, parent = op.prev_op, op.parent
            found.append(self._accesses_of(op, used))
            starts.append((previous.next_op if previous else parent and parent.first_op) or op)
        loop = around if isinstance(around := block.parent_op(), scf.ForOp) else None
        local = [[access for access in each if self.queued.get(access.buffer) is block] for each in found]
        found = [[access for access in each if self.queued.get(access.buffer) is not block] for each in found]
        needs = dependences(found, loop, self.accesses)
        for ours, theirs in zip(needs, dependences(local, None, self.accesses), strict=True):
            ours |= {lanes: max(source, ours.get(lanes, source)) for lanes, source in theirs.items()}
        plan = SyncPlan(needs, self.flags.existing(ops, loop), self.flags)
        SyncInserter(loop, used, self.flags, self.insertions).emit(plan, ops, starts)
        return [access for each in found for access in each], used

    def _accesses_of(self, op: Operation, used: Counter[PipePair]) -> list[ByteRange]:
        """Synchronises the op's own blocks on the way, and adds their event ids to `used`."""
        if isinstance(op, tiling.Instruction):
            return [each for each in self.accesses.of(op) if each.writes or each.buffer not in self.queued]
        within: dict[ByteRange, None] = {}
        for block in (block for region in op.regions for block in region.blocks):
            theirs, ids = self.run(block)
            within |= dict.fromkeys(self.accesses.seen_from_outside(theirs, op))
            used |= ids
        return list(within)
