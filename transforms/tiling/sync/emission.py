"""Writes a block's schedule into the IR, with an event id for each flag."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ....dialects import tiling
from ....dialects.locations import located
from ....dialects.tiling.linear import Index, Linear
from .accesses import Accesses
from .schedule import Carried, Edge, Schedule

_FIRST_SYSTEM_ID = 6


class Emitter:
    """A flag within an iteration is clear again at once, so all such flags of two pipes share the lowest ids.

    A flag between iterations stays set, so it takes ids of its own, above all that the loop's body uses.
    Where too few are left, it waits for a nearer iteration, or for all earlier work: slower, and still right.
    """

    def __init__(self, loop: scf.ForOp | None, used: Counter[Edge], accesses: Accesses) -> None:
        """`used` counts the ids that the blocks within this one use. This block's are added to it."""
        self._loop, self._used, self._indices = loop, used, accesses.indices
        self._limit = min(accesses.soc.event_ids, _FIRST_SYSTEM_ID)
        self._turns: dict[int, Index] = {1: 0}

    def emit(self, schedule: Schedule, ops: Sequence[Operation], starts: Sequence[Operation]) -> None:
        """`starts` has, for each op, the first of the ops that prime its flags, or else the op itself."""
        depth = max((flag.distance for flag in schedule.carried), default=1)
        # Taking turns keeps a pipe that runs ahead from setting a bit that is yet to be cleared.
        turns = depth if 2 * depth <= self._limit else 1
        for edge in {each for before in schedule.before for each in before if not isinstance(each, Carried)}:
            self._used[edge] = max(self._used[edge], turns)
        ids = {flag: self._reserve(flag) for flag in sorted(schedule.carried, key=lambda f: -f.distance)}
        sets: defaultdict[int, list[Operation]] = defaultdict(list)
        for position, op in enumerate(ops):
            waits: list[Operation] = []
            for each in schedule.before[position]:
                if not isinstance(each, Carried):
                    waits += self._join(each, turns)
                elif own := ids[each]:
                    event_id = self._turn(len(own)) + own.start
                    waits.append(tiling.WaitFlagOp.of(each.source, each.destination, event_id))
                    sets[each.set_after].append(tiling.SetFlagOp.of(each.source, each.destination, event_id))
                else:
                    waits += self._join((each.source, each.destination), 1)
            _insert(waits, InsertPoint.before(starts[position]), op)
            _insert(sets.get(position, ()), InsertPoint.after(op), op)

    def _join(self, edge: Edge, turns: int) -> Iterator[Operation]:
        if edge[0] is edge[1]:
            yield tiling.BarrierOp(edge[0])
        else:
            yield tiling.SetFlagOp.of(*edge, self._turn(turns))
            yield tiling.WaitFlagOp.of(*edge, self._turn(turns))

    def _reserve(self, flag: Carried) -> range:
        """Its ids, which are primed before the loop and drained after it. Id 0 stays free for the fallback."""
        edge, loop = (flag.source, flag.destination), self._loop
        assert loop is not None
        first = max(self._used[edge], 1)
        own = range(first, min(first + flag.distance, self._limit))
        self._used[edge] = max(first, own.stop)
        _insert([tiling.SetFlagOp.of(*edge, each) for each in own], self._priming_point, loop)
        _insert([tiling.WaitFlagOp.of(*edge, each) for each in own], InsertPoint.after(loop), loop)
        return own

    @cached_property
    def _priming_point(self) -> InsertPoint:
        """Ahead of the instructions that lead up to the loop, so that its first loads need not wait for them.

        Those use only id 0, unless they are in a loop themselves.
        """
        first: Operation | None = self._loop
        assert first is not None
        if not isinstance(first.parent_op(), scf.ForOp):
            while (op := first.prev_op) and not op.regions and not isinstance(op, tiling.FlagOp):
                first = op
        while not isinstance(first, tiling.Instruction | scf.ForOp) and first.next_op:
            first = first.next_op
        return InsertPoint.before(first)

    def _turn(self, count: int) -> Index:
        """The number of the iteration modulo `count`, from any start."""
        if count not in self._turns:
            loop = self._loop
            assert loop is not None
            number: SSAValue = loop.body.block.args[0]
            ops: list[Operation] = []
            if self._indices.of(loop.step) != 1 or count & (count - 1):
                ops.append(travelled := arith.SubiOp(number, loop.lb))
                ops.append(quotient := arith.DivUIOp(travelled, loop.step))
                number = quotient.result
            modulus = arith.ConstantOp(IntegerAttr(count, IndexType()))
            turn = arith.RemUIOp(number, modulus)
            modulus.result.name_hint, turn.result.name_hint = "turns", "turn"
            _insert([modulus], InsertPoint.before(loop), loop)
            _insert([*ops, turn], InsertPoint.at_start(loop.body.block), loop)
            self._turns[count] = Linear.of(turn.results[0])
        return self._turns[count]


def _insert(ops: Sequence[Operation], where: InsertPoint, like: Operation) -> None:
    if ops:
        Rewriter.insert_op([located(op, like) for op in ops], where)
