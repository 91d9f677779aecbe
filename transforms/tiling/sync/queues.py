"""Flags that follow the copies of a buffer through a nest of loops, as those of Ascend C's `TQue` do.

    tiling.set_flag m -> mte1 id 4                  // both copies start free
    tiling.set_flag m -> mte1 id 5
    scf.for %i {
      scf.for %j {
        %a = tiling.slot %as[%i * 3 + %j]           // %copy is that index mod 2
        tiling.wait_flag m -> mte1 id %copy + 4
        tiling.load_2d ... to %a
        tiling.set_flag mte1 -> m id %copy + 4
        tiling.wait_flag mte1 -> m id %copy + 4
        tiling.mmad %a, ...
        tiling.set_flag m -> mte1 id %copy + 4
    } }
    tiling.wait_flag m -> mte1 id 4
    tiling.wait_flag m -> mte1 id 5

Each id belongs to one copy, so it is right whatever the order of the copies and however many the iterations. The
pipes thus run on from one inner loop into the next, where flags that belong to the inner loop would drain them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ....dialects import tiling
from ....dialects.tiling.cores import enclosing_part
from ....dialects.tiling.host import enclosing
from ....dialects.tiling.linear import Index, Linear
from ....hardware.units import CoreKind, Memory, Pipe
from .dependences import AccessAnalysis, overlapping_buffers
from .existing import CoreFlags
from .indices import Cycle, IndexAnalysis, Terms, split
from .parts import Insertions, outside_parts

_MEMORIES = Memory.L1, Memory.L0A, Memory.L0B
"""Those of the cube's operands, whose inner loops are too short to hide a drain."""
_SPARE_IDS = 2
"""How many ids of a pair of pipes are left for the kernel's other flags."""


@dataclass(frozen=True)
class Queue:
    """Buffers that one run of ops in a block fills on one pipe, and a later run reads on another."""

    buffers: tuple[SSAValue, ...]
    producer: Pipe
    consumer: Pipe
    slot: Index
    copy: Cycle
    """The slot's index modulo the copies, in its lowest terms."""
    ops: tuple[Operation, ...]
    """All those of the block."""
    fills: range
    reads: range

    @property
    def block(self) -> Block:
        """The block that is synchronised as a whole, which for a part is the one around it."""
        block = outside_parts(self.ops[0]).parent
        assert block
        return block

    def joined(self, other: Queue) -> Queue | None:
        """One queue for both, if they go in step."""
        fills, reads = _hull(self.fills, other.fills), _hull(self.reads, other.reads)
        ours, theirs = ((each.ops[0], each.producer, each.consumer, each.copy) for each in (self, other))
        if ours != theirs or fills.stop > reads.start:
            return None
        first = min(self, other, key=lambda each: each.fills.start)
        return replace(first, buffers=self.buffers + other.buffers, fills=fills, reads=reads)


def find_queues(launch: tiling.LaunchOp, kind: CoreKind | None, accesses: AccessAnalysis) -> list[Queue]:
    """Those in an inner loop of this kind of core. The flags of a single loop have nothing to drain for."""
    allocs = [op for op in launch.walk() if isinstance(op, tiling.AllocOp) and op.memory in _MEMORIES]
    alone = {
        each[0] for each in overlapping_buffers([op.results[0] for op in allocs], accesses) if not each[1:]
    }
    queues: list[Queue] = []
    for alloc in allocs:
        queue = _queue_of(alloc, accesses) if alloc.results[0] in alone else None
        if queue is None or len(enclosing(queue.ops[0], scf.ForOp)) < 2:
            continue
        if kind and ((part := enclosing_part(queue.ops[0])) is None or part.KIND is not kind):
            continue
        for at, other in enumerate(queues):
            if joined := other.joined(queue):
                queues[at] = joined
                break
        else:
            queues.append(queue)
    return queues


def _queue_of(alloc: tiling.AllocOp, accesses: AccessAnalysis) -> Queue | None:
    buffer, slot, copies = alloc.results[0], 0, 1
    if isinstance(only := buffer.get_user_of_unique_use(), tiling.SlotOp):
        buffer, slot, copies = only.results[0], only.index, alloc.copies.value.data
    users = [use.operation for use in buffer.uses]
    pipes: dict[bool, set[Pipe]] = {True: set(), False: set()}
    uses: list[tuple[Operation, bool]] = []
    for op in users:
        if not isinstance(op, tiling.Instruction):
            return None
        for writes in (op.writes(at) for at, each in enumerate(op.buffers) if each is buffer):
            pipes[writes].add(op.pipe(accesses.soc))
            uses.append((op, writes))
    if len(pipes[True]) != 1 or len(pipes[False]) != 1 or pipes[True] == pipes[False]:
        return None
    if copies & (copies - 1) and any(
        accesses.indices.range(frozenset([(v, 1)]))[0] < 0 for v, _ in split(slot)[0]
    ):
        return None  # an unsigned remainder would name another copy
    block = users[0].parent
    while block and not all(block.is_ancestor(op) for op in users):
        block = block.parent_block()
    assert block
    ops = tuple(block.ops)
    positions = [(at, writes) for op, writes in uses for at, each in enumerate(ops) if each.is_ancestor(op)]
    filled, read = ([at for at, writes in positions if writes is wanted] for wanted in (True, False))
    if max(filled) >= min(read):
        return None
    return Queue(
        buffers=(alloc.results[0],),
        producer=pipes[True].pop(),
        consumer=pipes[False].pop(),
        slot=slot,
        copy=_reduced(*split(accesses.indices.expanded(slot)), copies),
        ops=ops,
        fills=range(min(filled), max(filled) + 1),
        reads=range(min(read), max(read) + 1),
    )


def has_flags(queue: Queue, indices: IndexAnalysis) -> bool:
    """Whether the block already has all four flags of the queue."""
    ops, fills, reads = queue.ops, queue.fills, queue.reads

    def ids(among: Sequence[Operation], kind: type[tiling.FlagOp], *edge: Pipe) -> dict[int, int]:
        """The position of each flag whose id follows the copy, by its id for the first copy."""
        return {
            first: at
            for at, op in enumerate(among)
            if isinstance(op, kind) and (op.source.data, op.destination.data) == edge
            if (first := _first_id(op, queue.copy, indices)) is not None
        }

    back, between = (queue.consumer, queue.producer), ops[fills.stop : reads.start]
    taken = ids(ops[: fills.start], tiling.WaitFlagOp, *back)
    freed = ids(ops[reads.stop :], tiling.SetFlagOp, *back)
    sent, received = (ids(between, kind, *back[::-1]) for kind in (tiling.SetFlagOp, tiling.WaitFlagOp))
    return bool(taken.keys() & freed.keys()) and any(at < received.get(each, 0) for each, at in sent.items())


def _first_id(op: tiling.FlagOp, copy: Cycle, indices: IndexAnalysis) -> int | None:
    terms, first = split(indices.expanded(op.event_id))
    if not copy.terms:
        return None if terms else first
    cycles = [indices.cycle(value) if factor == 1 else None for value, factor in terms]
    return first if len(cycles) == 1 and cycles[0] and _reduced(*cycles[0]) == copy else None


def insert_flags(queues: Sequence[Queue], flags: CoreFlags, insertions: Insertions) -> list[Queue]:
    """Returns the queues for which there were ids. They take the highest, and the innermost choose first."""
    free: dict[tuple[Pipe, Pipe], range] = {}
    served: list[Queue] = []
    for queue in sorted(queues, key=lambda each: -len(enclosing(each.ops[0], scf.ForOp))):
        edges = (queue.producer, queue.consumer), (queue.consumer, queue.producer)
        count = queue.copy.period if queue.copy.terms else 1
        if any(len(free.setdefault(edge, flags.free_ids(edge))) < count + _SPARE_IDS for edge in edges):
            continue
        full, empty = (free[edge][-count:] for edge in edges)
        _insert(queue, full, empty, flags.kind, insertions)
        free |= {edge: free[edge][:-count] for edge in edges}
        served.append(queue)
    return served


def _insert(queue: Queue, full: range, empty: range, kind: CoreKind | None, insertions: Insertions) -> None:
    forth, back = (queue.producer, queue.consumer), (queue.consumer, queue.producer)
    nest = enclosing(queue.ops[0], scf.ForOp)[-1]

    def before(op: Operation, *new: Operation) -> None:
        insertions.add(new, InsertPoint.before(op), op, kind)

    def after(op: Operation, *new: Operation) -> None:
        insertions.add(new, InsertPoint.after(op), op, kind)

    first = queue.ops[queue.fills.start]
    copy = _copy_number(queue, nest, insertions) if queue.copy.terms else 0
    before(nest, *(tiling.SetFlagOp.of(*back, each) for each in empty))
    before(first, tiling.WaitFlagOp.of(*back, copy + empty.start))
    after(queue.ops[queue.fills[-1]], tiling.SetFlagOp.of(*forth, copy + full.start))
    before(queue.ops[queue.reads.start], tiling.WaitFlagOp.of(*forth, copy + full.start))
    after(queue.ops[queue.reads[-1]], tiling.SetFlagOp.of(*back, copy + empty.start))
    after(nest, *(tiling.WaitFlagOp.of(*back, each) for each in empty))


def _copy_number(queue: Queue, nest: scf.ForOp, insertions: Insertions) -> Index:
    """Computes the slot's index modulo the copies, before the first op that fills it."""

    def constant(value: int) -> SSAValue:
        op = arith.ConstantOp(IntegerAttr(value, IndexType()))
        insertions.add([op], InsertPoint.before(nest), nest)
        return op.result

    def computed(op: arith.SignlessIntegerBinaryOperation) -> SSAValue:
        first = queue.ops[queue.fills.start]
        insertions.add([op], InsertPoint.before(first), first)
        return op.result

    slot, copies = queue.slot, queue.copy.period
    assert isinstance(slot, Linear)
    summands = [
        value if factor % copies == 1 else computed(arith.MuliOp(value, constant(factor % copies)))
        for value, factor in slot.terms
        if factor % copies
    ]
    summands += [constant(slot.constant % copies)] if slot.constant % copies else []
    total = reduce(lambda left, right: computed(arith.AddiOp(left, right)), summands)
    number = computed(arith.RemUIOp(total, constant(copies)))
    number.name_hint = "copy"
    return Linear.of(number)


def _reduced(terms: Terms, constant: int, period: int) -> Cycle:
    kept = frozenset((value, factor % period) for value, factor in terms if factor % period)
    return Cycle(kept, constant % period, period)


def _hull(first: range, second: range) -> range:
    return range(min(first.start, second.start), max(first.stop, second.stop))
