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
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass

from ...dialects import tiling
from ...dialects.locations import error_at
from ...dialects.target import target
from .sync.dependences import AccessAnalysis, ByteRange, dependences
from .sync.placement import InsertedOps, PipePair, SyncInserter, SyncPlan


@dataclass(frozen=True)
class InsertSyncPass(ModulePass):
    """Inserts flags and barriers in each kernel that has no flags. Existing barriers are kept and relied on.

    The block around a loop or a branch treats it as one op. So a set and its wait always run equally often,
    whichever branch is taken and however few the iterations are.
    """

    name = "tiling-insert-sync"

    soc: str | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        soc = target(op, self.soc)
        done: dict[tiling.LaunchKey, InsertedOps] = {}
        for key in map(tiling.LaunchKey, tiling.launches(op)):
            if (earlier := done.get(key)) is not None:
                earlier.copy_into(key)
            elif not any(isinstance(each, tiling.FlagOp) for each in key.ops):
                inserted: dict[Operation, Operation] = {}
                _synchronise(key.launch.body.block, AccessAnalysis(key.launch, soc), inserted)
                done[key] = InsertedOps(key, inserted)


def _synchronise(
    block: Block, accesses: AccessAnalysis, inserted: dict[Operation, Operation]
) -> tuple[list[ByteRange], Counter[PipePair]]:
    """Works from the innermost blocks out. Returns the block's accesses, and the event ids that it uses."""
    ops, used = list(block.ops), Counter[PipePair]()
    found: list[list[ByteRange]] = []
    starts: list[Operation] = []
    for op in ops:
        previous = op.prev_op
        found.append(_accesses_of(op, accesses, used, inserted))
        starts.append((block.first_op if previous is None else previous.next_op) or op)
    loop = parent if isinstance(parent := block.parent_op(), scf.ForOp) else None
    barriers = {at: op.pipe and op.pipe.data for at, op in enumerate(ops) if isinstance(op, tiling.BarrierOp)}
    plan = SyncPlan(dependences(found, loop, accesses), barriers, accesses.soc)
    SyncInserter(loop, used, accesses, inserted).emit(plan, ops, starts)
    return [access for each in found for access in each], used


def _accesses_of(
    op: Operation, accesses: AccessAnalysis, used: Counter[PipePair], inserted: dict[Operation, Operation]
) -> list[ByteRange]:
    """Synchronises the op's own blocks on the way, and adds their event ids to `used`."""
    if isinstance(op, tiling.Instruction):
        if problem := op.unsupported(accesses.soc):
            raise error_at(op, problem)
        return list(accesses.of(op))
    within: dict[ByteRange, None] = {}
    for block in (block for region in op.regions for block in region.blocks):
        theirs, ids = _synchronise(block, accesses, inserted)
        within |= dict.fromkeys(accesses.seen_from_outside(theirs, op))
        used |= ids
    return list(within)
