"""Orders what the cube core and the vector cores of a block hand to each other, with flags of mode 2.

The kernel means what it would if its parts ran one after another, in the order written. With two slots in `%ring`,

    scf.for %i {
      tiling.on_cube { store to %ring[%i mod 2] }
      tiling.on_vector { load from %ring[%i mod 2] }
    }

becomes

    tiling.on_vector { set 0, set 0 }
    scf.for %i {
      tiling.on_cube { wait 0, store, set 0 }
      tiling.on_vector { wait 0, load, set 0 }
    }
    tiling.on_cube { wait 0, wait 0 }

Each direction has its own counters. A flag that is waited for N iterations later starts with N sets, once for the
whole kernel: what one run of an inner loop leaves in the counter starts the next.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint

from ....dialects import tiling
from ....dialects.locations import error_at
from ....dialects.tiling import CrossMode
from ....dialects.tiling.cores import enclosing_part
from ....dialects.tiling.host import enclosing
from ....dialects.warnings import warn
from ....hardware.units import CoreKind, Pipe, ceil_div
from .dependences import AccessAnalysis, ByteRange, CorePipe, Dependences, dependences
from .indices import UNBOUNDED, split
from .parts import Insertions, enclosing_op, ops_of, outside_parts

_SYNC_ALL_IDS = range(11, 15)
_RUN_AHEAD = 4
"""The iterations by which a core may lead where no buffer holds it back, and only the counter's limit does."""
_OTHER = {CoreKind.CUBE: CoreKind.VECTOR, CoreKind.VECTOR: CoreKind.CUBE}
_SET_AND_WAIT = tiling.SetCrossFlagOp, tiling.WaitCrossFlagOp
_STORE_PIPE = {CoreKind.CUBE: Pipe.FIX, CoreKind.VECTOR: Pipe.MTE3}


@dataclass(eq=False)
class _CrossFlag:
    """Set after the op at `set_after`, and waited for before the one at `wait_before`, `distance` iterations later.

    As its source, S stands for all pipes: the set follows a barrier on them. A wait on S holds back all pipes.
    """

    sender: CoreKind
    source: Pipe
    destination: Pipe
    set_after: int
    wait_before: int
    distance: int
    is_new: bool = True


class _BlockPlan(NamedTuple):
    ops: Sequence[Operation]
    flags: list[_CrossFlag]
    most_runs: int


class CrossCoreSync:
    """The cross-core flags of one launch that has both kinds of core."""

    def __init__(self, launch: tiling.LaunchOp, accesses: AccessAnalysis, insertions: Insertions) -> None:
        self._launch, self._accesses, self._insertions = launch, accesses, insertions
        self._rules = accesses.soc.cores
        self._plans: list[_BlockPlan] = []
        self._written = [op for op in launch.walk() if isinstance(op, tiling.CrossFlagOp)]
        self._pairs: dict[Operation, tuple[tiling.CrossFlagOp, int]] = {}
        """For each wait that the kernel has already: its set, and how many iterations earlier that runs."""

    def run(self) -> None:
        unclear = self._pair_written_flags()
        self._plan(self._launch.body.block)
        if not any(flag.is_new for plan in self._plans for flag in plan.flags):
            return
        if unclear:
            # The parts may rely on running side by side, and then a new flag could deadlock them.
            message = (
                "tiling-insert-sync cannot tell what this flag orders, so it adds no cross-core flags here"
            )
            warn(unclear, f"{message}; a run checks those that the kernel has")
        else:
            self._emit()

    def _pair_written_flags(self) -> Operation | None:
        """Matches waits with sets. Returns a flag that it could not match, if any."""
        channels: defaultdict[tuple[CoreKind, int], list[tiling.CrossFlagOp]] = defaultdict(list)
        for op in self._written:
            part, flag_id = enclosing_part(op), self._accesses.indices.expanded(op.flag_id)
            if op.cross_mode in (CrossMode.ALL, CrossMode.SIBLINGS):
                continue  # these join cores of one kind
            if part is None or op.cross_mode is CrossMode.PAIR or not isinstance(flag_id, int):
                return op
            channels[
                part.KIND if isinstance(op, tiling.SetCrossFlagOp) else _OTHER[part.KIND], flag_id
            ].append(op)
        return next((ops[0] for ops in channels.values() if not self._pair_channel(ops)), None)

    def _pair_channel(self, ops: Sequence[tiling.CrossFlagOp]) -> bool:
        """A channel may have any flags at the top level, and one set with its wait in one loop or branch."""
        nested = [op for op in ops if enclosing_op(op) is not self._launch]
        pending: list[tiling.CrossFlagOp] = []
        for op in ops:
            if op in nested[1:]:
                continue
            if op in nested:
                sets, waits = ([each for each in nested if isinstance(each, kind)] for kind in _SET_AND_WAIT)
                if (
                    len(sets) != 1
                    or len(waits) != 1
                    or outside_parts(sets[0]).parent is not outside_parts(waits[0]).parent
                ):
                    return False
                if not pending and op is waits[0]:
                    return False
                self._pairs[waits[0]] = sets[0], len(pending)
            elif isinstance(op, tiling.SetCrossFlagOp):
                pending.append(op)
            elif not pending:
                return False
            else:
                self._pairs[op] = pending.pop(0), 0
        return True

    def _plan(self, block: Block) -> list[ByteRange]:
        """Works from the innermost blocks out, and returns the block's accesses."""
        ops = list(ops_of(block, None))
        found = [list(self._accesses_of(op)) for op in ops]
        loop = parent if isinstance(parent := block.parent_op(), scf.ForOp) else None
        flags = list(self._flags_among(ops))
        if len({access.kind for each in found for access in each}) > 1:
            self._meet(dependences(found, loop, self._accesses), flags, len(ops))
        if flags:
            most_runs = prod(map(self._accesses.indices.most_trips, enclosing(ops[0], scf.ForOp)))
            self._plans.append(_BlockPlan(ops, flags, most_runs))
            self._hold_back(self._plans[-1])
        return [access for each in found for access in each]

    def _accesses_of(self, op: Operation) -> Iterator[ByteRange]:
        if isinstance(op, tiling.Instruction):
            kinds = [part.KIND] if (part := enclosing_part(op)) else CoreKind
            yield from (access._replace(kind=kind) for access in self._accesses.of(op) for kind in kinds)
        within = (access for region in op.regions for block in region.blocks for access in self._plan(block))
        yield from dict.fromkeys(self._accesses.seen_from_outside(within, op))

    def _flags_among(self, ops: Sequence[Operation]) -> Iterator[_CrossFlag]:
        """Those that the kernel has already."""
        positions = {op: position for position, op in enumerate(ops)}
        for op, at in positions.items():
            if isinstance(op, tiling.SyncAllOp) and not op.vector_only and not enclosing_part(op):
                yield from (_CrossFlag(kind, Pipe.S, Pipe.S, at, at, 0, is_new=False) for kind in CoreKind)
            elif op in self._pairs and isinstance(op, tiling.CrossFlagOp) and (part := enclosing_part(op)):
                sets, distance = self._pairs[op]
                follows_barrier = isinstance(sets.prev_op, tiling.BarrierOp) and sets.prev_op.pipe is None
                source = Pipe.S if follows_barrier else sets.pipe.data
                yield _CrossFlag(
                    _OTHER[part.KIND], source, op.pipe.data, positions[sets], at, distance, is_new=False
                )

    def _meet(self, needs: Sequence[Dependences], flags: list[_CrossFlag], length: int) -> None:
        """Adds a flag for each dependence that no other covers: first those within an iteration."""
        wanted = [
            (source < 0, position, -source, earlier, later)
            for position, each in enumerate(needs)
            for (earlier, later), source in each.items()
            if earlier.kind is not later.kind
        ]
        for _, position, negated, earlier, later in sorted(wanted):
            if all(self._reach(flag, earlier, later, position, length) < -negated for flag in flags):
                assert earlier.kind is not None
                distance = max(ceil_div(negated, length), 0)
                set_after, nearer = distance * length - negated, min(distance, self._farthest)
                flags.append(_CrossFlag(earlier.kind, earlier.pipe, later.pipe, set_after, position, nearer))

    def _reach(self, flag: _CrossFlag, earlier: CorePipe, later: CorePipe, position: int, length: int) -> int:
        """The latest op whose work on `earlier` the flag puts before the op at `position` on `later`."""
        if flag.sender is not earlier.kind or flag.source not in (Pipe.S, earlier.pipe):
            return -UNBOUNDED
        if not self._stalls(flag, later.pipe):
            return -UNBOUNDED
        return flag.set_after - (flag.distance + (flag.wait_before > position)) * length

    def _stalls(self, flag: _CrossFlag, pipe: Pipe) -> bool:
        return not self._rules.cross_wait_stalls_one_pipe or flag.destination in (Pipe.S, pipe)

    @property
    def _farthest(self) -> int:
        """Two flags that hold each other back keep both counters within the sum of their distances, plus 2."""
        return max((self._rules.cross_limit - 2) // 2, 1)

    def _hold_back(self, plan: _BlockPlan) -> None:
        """Adds a flag back for each flag whose counter could pass its limit."""
        for flag in list(plan.flags):
            is_held = any(
                other.sender is not flag.sender and self._follows(flag, other) and self._follows(other, flag)
                for other in plan.flags
            )
            if not is_held and plan.most_runs + flag.distance > self._rules.cross_limit:
                places = flag.wait_before, flag.set_after, min(_RUN_AHEAD, self._farthest)
                plan.flags.append(_CrossFlag(_OTHER[flag.sender], flag.destination, flag.source, *places))

    def _follows(self, sets: _CrossFlag, waits: _CrossFlag) -> bool:
        """Whether a set of the one cannot overtake an earlier wait for the other."""
        return sets.source is Pipe.S or self._stalls(waits, sets.source)

    def _emit(self) -> None:
        taken, indices = set(_SYNC_ALL_IDS), self._accesses.indices
        for op in self._written:
            low, high = indices.range(*split(indices.expanded(op.flag_id)))
            taken.update(range(max(low, 0), min(high + 1, self._rules.cross_ids)))
        free = [each for each in range(self._rules.cross_ids) if each not in taken]
        if not free:
            raise error_at(
                self._launch, "this kernel needs another cross-core flag, and uses every id already"
            )
        ids = {kind: iter(free[:-1]) for kind in CoreKind}
        for plan in self._plans:
            # The top level runs once, so flags between the same pipes can queue up in one counter.
            queues: dict[object, list[int]] = defaultdict(list)
            for flag in (flag for flag in plan.flags if flag.is_new):
                queue = queues[flag.sender, flag.source, flag.destination]
                is_top = enclosing_op(plan.ops[0]) is self._launch
                shares = is_top and len(queue) % self._rules.cross_limit
                if (flag_id := queue[-1] if shares else next(ids[flag.sender], None)) is None:
                    self._emit_rendezvous(plan.ops[flag.wait_before], free[-1])
                else:
                    queue.append(flag_id)
                    self._emit_flag(flag, flag_id, plan.ops)

    def _emit_flag(self, flag: _CrossFlag, flag_id: int, ops: Sequence[Operation]) -> None:
        add, sender, receiver = self._insertions.add, flag.sender, _OTHER[flag.sender]
        first, second = ops[flag.set_after], ops[flag.wait_before]
        outermost = self._launch.body.block.find_ancestor_op_in_block(first)
        assert outermost is not None
        add(_set(sender, flag.source, flag_id), InsertPoint.after(first), first, sender)
        add(_wait(flag.destination, flag_id), InsertPoint.before(second), second, receiver)
        for _ in range(flag.distance):
            add(_set(sender, flag.source, flag_id), InsertPoint.before(outermost), outermost, sender)
            add(
                _wait(flag.destination, flag_id),
                InsertPoint.at_end(self._launch.body.block),
                outermost,
                receiver,
            )

    def _emit_rendezvous(self, op: Operation, flag_id: int) -> None:
        """With no id left for a flag of its own, both kinds of core finish all their work before `op`'s part."""
        where = InsertPoint.before(outside_parts(op))
        for kind in CoreKind:
            self._insertions.add(_set(kind, Pipe.S, flag_id), where, op, kind)
            self._insertions.add(_wait(Pipe.S, flag_id), where, op, _OTHER[kind])


def _set(kind: CoreKind, pipe: Pipe, flag_id: int) -> list[Operation]:
    if pipe is Pipe.S:
        return [tiling.BarrierOp(None), *_set(kind, _STORE_PIPE[kind], flag_id)]
    return [tiling.SetCrossFlagOp.of(pipe, CrossMode.BLOCK, flag_id)]


def _wait(pipe: Pipe, flag_id: int) -> list[Operation]:
    return [tiling.WaitCrossFlagOp.of(pipe, CrossMode.BLOCK, flag_id)]
