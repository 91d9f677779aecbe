"""`tiling-insert-sync`: orders the instructions that touch the same bytes, with flags and barriers."""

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
from .sync.accesses import Access, Accesses
from .sync.dependences import needs
from .sync.emission import Emitter
from .sync.schedule import Edge, Schedule


@dataclass(frozen=True)
class InsertSyncPass(ModulePass):
    """Leaves a kernel that has flags alone. Barriers that a kernel has are kept and counted on.

    A loop or a branch is one op to the block around it, so a set and its wait always run equally often,
    whichever branch is taken and however few the iterations are.
    """

    name = "tiling-insert-sync"

    soc: str | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        soc = target(op, self.soc)
        for launch in tiling.launches(op):
            if not any(isinstance(each, tiling.FlagOp) for each in launch.walk()):
                _synchronise(launch.body.block, Accesses(launch, soc))


def _synchronise(block: Block, accesses: Accesses) -> tuple[list[Access], Counter[Edge]]:
    """Works from the innermost blocks out. Returns the block's accesses, and the event ids that it uses."""
    ops, used = list(block.ops), Counter[Edge]()
    found: list[list[Access]] = []
    starts: list[Operation] = []
    for op in ops:
        previous = op.prev_op
        found.append(_accesses_of(op, accesses, used))
        starts.append((block.first_op if previous is None else previous.next_op) or op)
    loop = parent if isinstance(parent := block.parent_op(), scf.ForOp) else None
    barriers = {at: op.pipe and op.pipe.data for at, op in enumerate(ops) if isinstance(op, tiling.BarrierOp)}
    schedule = Schedule(needs(found, loop, accesses), barriers, accesses.soc)
    Emitter(loop, used, accesses).emit(schedule, ops, starts)
    return [access for each in found for access in each], used


def _accesses_of(op: Operation, accesses: Accesses, used: Counter[Edge]) -> list[Access]:
    """Synchronises the op's own blocks on the way, and adds their event ids to `used`."""
    if isinstance(op, tiling.Instruction):
        if problem := op.unsupported(accesses.soc):
            raise error_at(op, problem)
        return list(accesses.of(op))
    within: dict[Access, None] = {}
    for block in (block for region in op.regions for block in region.blocks):
        theirs, ids = _synchronise(block, accesses)
        within |= dict.fromkeys(accesses.seen_from_outside(theirs, op))
        used |= ids
    return list(within)
