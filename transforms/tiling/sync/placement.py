"""Chooses the flags and barriers that meet the dependences of one block, and inserts them.

`SyncPlan` keeps a vector clock for each pipe, so that it can leave out a flag that others imply: after
`mte2 -> v` and `v -> mte3`, a store need not wait for the load. `SyncInserter` then assigns the event ids.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ....dialects import tiling
from ....dialects.locations import located
from ....dialects.tiling.linear import Index, Linear
from ....hardware.soc import Soc
from ....hardware.units import Pipe, ceil_div
from .dependences import AccessAnalysis, Dependences
from .indices import UNBOUNDED

PipePair: TypeAlias = tuple[Pipe, Pipe]
"""A source and a destination. It stands for a barrier if they are equal, or else a set followed by its wait."""

_Clock: TypeAlias = Mapping[Pipe, int]
"""What a pipe has waited for: on each pipe, the work of all ops before this position."""


@dataclass(eq=False)
class LoopCarriedFlag:
    """A flag that is set after the op at `set_after`, and waited for `distance` iterations later."""

    source: Pipe
    destination: Pipe
    distance: int
    set_after: int


class SyncPlan:
    """The flags and barriers of one block.

    One sweep meets the dependences within an iteration. In a loop, two more meet those between iterations:
    first with flags, then with barriers.
    """

    def __init__(self, needs: Sequence[Dependences], barriers: Mapping[int, Pipe | None], soc: Soc) -> None:
        """`barriers` are those that the block has already, by position. None stands for all pipes."""
        self._needs, self._barriers, self._soc = needs, barriers, soc
        self.before: list[list[PipePair | LoopCarriedFlag]] = [[] for _ in needs]
        """What goes before each op, in order."""
        self._carried: dict[tuple[Pipe, Pipe, int], LoopCarriedFlag] = {}
        self._clocks: dict[Pipe, _Clock] = {pipe: {} for pipe in Pipe}
        self._history: list[dict[Pipe, _Clock]] = []
        """The clocks after each op, in the sweep before this one."""
        self._sweep(lambda edge, source: source >= 0)
        if any(source < 0 for each in needs for source in each.values()):
            # Barriers come last, because the flags between iterations make most of them needless.
            self._sweep(lambda edge, source: edge[0] is not edge[1])
            self._sweep(lambda edge, source: True)

    @property
    def carried(self) -> list[LoopCarriedFlag]:
        return list(self._carried.values())

    def _sweep(self, is_due: Callable[[PipePair, int], bool]) -> None:
        self._clocks = {pipe: _shifted(clock, len(self._needs)) for pipe, clock in self._clocks.items()}
        history: list[dict[Pipe, _Clock]] = []
        for position, needs in enumerate(self._needs):
            if position in self._barriers:
                self._barrier(self._barriers[position], position)
            for each in self.before[position]:
                if isinstance(each, LoopCarriedFlag):
                    self._wait(each)
                else:
                    self._join(each, position)
            # Flags go before barriers, and later sources before earlier ones, as each may imply the rest.
            for edge, source in sorted(needs.items(), key=lambda need: (need[0][0] is need[0][1], -need[1])):
                if is_due(edge, source) and not self._is_met(edge, source):
                    self._meet(edge, source, position)
            history.append(dict(self._clocks))
        self._history = history

    def _is_met(self, edge: PipePair, source: int) -> bool:
        pipe, waiter = edge
        if pipe is waiter and self._soc.orders(pipe):
            return True
        return source < self._clocks[waiter].get(pipe, -UNBOUNDED)

    def _meet(self, edge: PipePair, source: int, position: int) -> None:
        (pipe, waiter), length = edge, len(self._needs)
        if source >= 0 or pipe is waiter:
            self.before[position].append(edge)
            self._join(edge, position)
            return
        distance = ceil_div(-source, length)
        if (pipe, waiter, distance) not in self._carried:
            # A set that came before the wait in the body would find its flag still set.
            self._carried[pipe, waiter, distance] = LoopCarriedFlag(pipe, waiter, distance, position)
            self.before[position].append(self._carried[pipe, waiter, distance])
        flag = self._carried[pipe, waiter, distance]
        flag.set_after = max(flag.set_after, source + distance * length)
        self._wait(flag)

    def _wait(self, flag: LoopCarriedFlag) -> None:
        seen = {**self._history[flag.set_after][flag.source], flag.source: flag.set_after + 1}
        self._learn(flag.destination, _shifted(seen, flag.distance * len(self._needs)))

    def _join(self, edge: PipePair, position: int) -> None:
        pipe, waiter = edge
        self._learn(waiter, {**self._clocks[pipe], pipe: position})

    def _barrier(self, pipe: Pipe | None, position: int) -> None:
        if pipe is None:
            self._clocks = dict.fromkeys(Pipe, dict.fromkeys(Pipe, position))
        elif pipe is not Pipe.S:
            self._join((pipe, pipe), position)

    def _learn(self, waiter: Pipe, seen: _Clock) -> None:
        """A wait on S holds back all pipes."""
        for each in Pipe if waiter is Pipe.S else (waiter,):
            clock = self._clocks[each]
            later = {pipe: at for pipe, at in seen.items() if at > clock.get(pipe, -UNBOUNDED)}
            self._clocks[each] = {**clock, **later}


def _shifted(clock: _Clock, by: int) -> _Clock:
    return {pipe: position - by for pipe, position in clock.items()}


_FIRST_SYSTEM_ID = 6


class SyncInserter:
    """Inserts the ops of a `SyncPlan`, and assigns their event ids.

    A flag within an iteration is cleared at once, so all such flags of two pipes share the lowest ids.
    A loop-carried flag stays set, so it takes ids of its own, above all that the loop's body uses. If too few
    are left, it waits for a nearer iteration or for all earlier work, which is slower but correct.
    """

    def __init__(
        self,
        loop: scf.ForOp | None,
        used: Counter[PipePair],
        accesses: AccessAnalysis,
        inserted: dict[Operation, Operation],
    ) -> None:
        """`used` counts the ids that the blocks within this one use. This block's are added to it.

        `inserted` receives each new op, with the op whose location it takes.
        """
        self._inserted = inserted
        self._loop, self._used, self._indices = loop, used, accesses.indices
        self._limit = min(accesses.soc.event_ids, _FIRST_SYSTEM_ID)
        self._turns: dict[int, Index] = {1: 0}

    def emit(self, plan: SyncPlan, ops: Sequence[Operation], starts: Sequence[Operation]) -> None:
        """`starts` has, for each op, the first of the ops that prime its flags, or else the op itself."""
        depth = max((flag.distance for flag in plan.carried), default=1)
        # Iterations rotate through ids, so that a pipe that runs ahead never sets a flag that is still set.
        turns = depth if 2 * depth <= self._limit else 1
        for edge in {
            each for before in plan.before for each in before if not isinstance(each, LoopCarriedFlag)
        }:
            self._used[edge] = max(self._used[edge], turns)
        ids = {flag: self._reserve(flag) for flag in sorted(plan.carried, key=lambda f: -f.distance)}
        sets: defaultdict[int, list[Operation]] = defaultdict(list)
        for position, op in enumerate(ops):
            waits: list[Operation] = []
            for each in plan.before[position]:
                if not isinstance(each, LoopCarriedFlag):
                    waits += self._join(each, turns)
                elif own := ids[each]:
                    event_id = self._turn(len(own)) + own.start
                    waits.append(tiling.WaitFlagOp.of(each.source, each.destination, event_id))
                    sets[each.set_after].append(tiling.SetFlagOp.of(each.source, each.destination, event_id))
                else:
                    waits += self._join((each.source, each.destination), 1)
            self._insert(waits, InsertPoint.before(starts[position]), op)
            self._insert(sets.get(position, ()), InsertPoint.after(op), op)

    def _join(self, edge: PipePair, turns: int) -> Iterator[Operation]:
        if edge[0] is edge[1]:
            yield tiling.BarrierOp(edge[0])
        else:
            yield tiling.SetFlagOp.of(*edge, self._turn(turns))
            yield tiling.WaitFlagOp.of(*edge, self._turn(turns))

    def _reserve(self, flag: LoopCarriedFlag) -> range:
        """Takes ids for a flag, sets them before the loop and waits for them after it.

        Id 0 stays free for the flags that get no id of their own.
        """
        edge, loop = (flag.source, flag.destination), self._loop
        assert loop is not None
        first = max(self._used[edge], 1)
        own = range(first, min(first + flag.distance, self._limit))
        self._used[edge] = max(first, own.stop)
        self._insert([tiling.SetFlagOp.of(*edge, each) for each in own], self._priming_point, loop)
        self._insert([tiling.WaitFlagOp.of(*edge, each) for each in own], InsertPoint.after(loop), loop)
        return own

    @cached_property
    def _priming_point(self) -> InsertPoint:
        """Where the loop's flags are first set: above the instructions that precede the loop.

        Its first loads then need not wait for those. This is safe outside other loops, where they use only id 0.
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
        """An index that cycles through 0 to `count - 1` with the loop's iterations. It may start at any of them."""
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
            self._insert([modulus], InsertPoint.before(loop), loop)
            self._insert([*ops, turn], InsertPoint.at_start(loop.body.block), loop)
            self._turns[count] = Linear.of(turn.results[0])
        return self._turns[count]

    def _insert(self, ops: Sequence[Operation], where: InsertPoint, like: Operation) -> None:
        if ops:
            Rewriter.insert_op([located(op, like) for op in ops], where)
            self._inserted |= dict.fromkeys(ops, like)


class InsertedOps:
    """The ops that were inserted into one launch, which an equal launch can take copies of."""

    def __init__(self, original: tiling.LaunchKey, inserted: Mapping[Operation, Operation]) -> None:
        """`original` is from before the insertion, and `inserted` is as `SyncInserter` has filled it in."""
        self._original, self._inserted = original, inserted

    @cached_property
    def _anchored(self) -> list[tuple[Operation, Operation | None]]:
        """Each inserted op in order, with the next op of its block that was there before."""
        found: list[tuple[Operation, Operation | None]] = []
        for op in filter(self._inserted.__contains__, self._original.launch.walk()):
            anchor = op.next_op
            while anchor is not None and anchor in self._inserted:
                anchor = anchor.next_op
            found.append((op, anchor))
        return found

    def copy_into(self, key: tiling.LaunchKey) -> None:
        ops = dict(zip(self._original.ops, key.ops, strict=True))
        values = dict(zip(self._original.values, key.values, strict=True))
        for op, anchor in self._anchored:
            like = ops[self._inserted[op]]
            block = (like if anchor is None else ops[anchor]).parent
            assert block is not None
            copy = located(op.clone_without_regions(values), like)
            if anchor is None:
                block.add_op(copy)
            else:
                block.insert_op_before(copy, ops[anchor])
