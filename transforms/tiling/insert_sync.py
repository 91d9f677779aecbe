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
from ...dialects.locations import error_at, placing_errors
from ...dialects.target import target
from ...dialects.tiling.roles import check_roles, roles
from ...hardware.soc import Soc
from .sync.cross_core import CrossCoreSync
from .sync.dependences import AccessAnalysis, ByteRange, dependences
from .sync.existing import CoreFlags, PipePair
from .sync.parts import Insertions, ops_of
from .sync.placement import KernelWideFlags, SyncInserter, SyncPlan
from .sync.queues import find_queues, has_flags, insert_flags


@dataclass(frozen=True)
class InsertSyncPass(ModulePass):
    """Inserts the flags and barriers that each kernel lacks. Those that it has are kept and relied on.

    The block around a loop or a branch treats it as one op. So a set and its wait always run equally often,
    whichever branch is taken and however few the iterations are. Only the flags of a queue, and those that
    outermost loops carry, span loops.

    Run it after `tiling-allocate`. Where two instructions share bytes and one of them writes, it inserts:

    - on one pipe, a barrier, unless the pipe orders itself or an `mmad` is provably large enough to need none;
    - on two pipes, a set and its wait before the later instruction, or a barrier on all pipes if no flag joins
      them;
    - in different iterations, a set after the one and a wait before the other, primed before the loop and drained
      after it or, for an outermost loop that other work follows, once for the whole kernel;
    - where one pipe fills a buffer of L1, L0A or L0B in a nest of loops and another reads it, a flag each way for
      each copy, as in a `TQue`, primed before the whole nest and drained after it.

    It leaves out what its other flags imply. Of the kernel's own order, it relies on a set and a wait that stand
    in one block, and on the unit flag. It uses the free event ids up to 5, or as many as the chip has; where
    those run out, it waits for more work than it must.

    Iterations overlap when the pass can tell their slots apart. Index every `tiling.slot` of a buffer by the same
    expression plus constants, such as `%i` and `%i + 1`, or by `%i` divided by the loop's step.

    The pass sees an access as one range of bytes, so it orders writes that interleave. Mark such writes
    `{disjoint}` to save the barrier between them. The race check does not trust the mark.

    A mixed kernel means to the pass what it would if its parts ran one after another, so put them inside the loop
    that hands tiles over. It orders the cube core and its vector cores with flags of mode 2, and adds a flag back
    wherever a slot is reused or a counter could overflow. The parts overlap if they go through a ring: a
    workspace of its own, at offsets such as `%slot * 4096`, where `%slot` is the remainder of the loop's index
    plus a constant. It orders neither two blocks nor two vector cores. If it cannot match the kernel's own
    cross-core flags, it adds none, and warns.
    """

    name = "tiling-insert-sync"

    soc: str | None = None

    @placing_errors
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
        wide = KernelWideFlags(launch, insertions)
        _CoreSync(accesses, flags, insertions, wide, queued).run(launch.body.block)
        wide.insert()
    insertions.merge_parts()
    return insertions


@dataclass(frozen=True)
class _CoreSync:
    """Orders the pipes of one kind of core."""

    accesses: AccessAnalysis
    flags: CoreFlags
    insertions: Insertions
    wide: KernelWideFlags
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
            ours |= {pipes: max(source, ours.get(pipes, source)) for pipes, source in theirs.items()}
        plan = SyncPlan(needs, self.flags.existing(ops, loop), self.flags)
        SyncInserter(loop, used, self.flags, self.insertions, self.wide).emit(plan, ops, starts)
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
