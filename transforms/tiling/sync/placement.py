"""Chooses the flags and barriers that meet the dependences of one block, and inserts them.

`SyncPlan` keeps a vector clock for each pipe, so that it can leave out a flag that others imply: after
`mte2 -> v` and `v -> mte3`, a store need not wait for the load. `SyncInserter` then assigns the event ids.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ....dialects import tiling
from ....dialects.tiling.host import enclosing
from ....dialects.tiling.linear import Index, Linear
from ....hardware.units import Pipe, ceil_div
from .dependences import Dependences
from .existing import CoreFlags, Existing, LoopCarriedFlag, PipePair
from .indices import UNBOUNDED
from .parts import Insertions, enclosing_op

_Clock: TypeAlias = Mapping[Pipe, int]
"""What a pipe has waited for: on each pipe, the work of all ops before this position."""
_FlagId: TypeAlias = tuple[Pipe, Pipe, int]
"""A source, a destination and an event id."""
_HALF_OF_IDS = 3


class SyncPlan:
    """The flags and barriers of one block.

    One sweep meets the dependences within an iteration. In a loop, two more meet those between iterations:
    first with flags, then with barriers.
    """

    def __init__(
        self, needs: Sequence[Dependences], existing: Mapping[int, Existing], flags: CoreFlags
    ) -> None:
        """`existing` has the barriers and waits that the block has already, by position."""
        self._needs = [{(a.pipe, b.pipe): source for (a, b), source in each.items()} for each in needs]
        self._existing, self._flags, self._soc = existing, flags, flags.soc
        self.before: list[list[PipePair | LoopCarriedFlag | None]] = [[] for _ in needs]
        """What goes before each op, in order. None is a barrier on all pipes, where no flag can join two."""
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
            if position in self._existing:
                self._pass(self._existing[position], position, history)
            for each in self.before[position]:
                self._pass(each, position, history)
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
        is_possible = pipe is waiter or bool(self._flags.free_ids(edge))
        if source >= 0 or pipe is waiter or not is_possible:
            self.before[position].append(edge if is_possible else None)
            self._pass(self.before[position][-1], position, ())
            return
        distance = ceil_div(-source, length)
        if (pipe, waiter, distance) not in self._carried:
            # A set that came before the wait in the body would find its flag still set.
            self._carried[pipe, waiter, distance] = LoopCarriedFlag(pipe, waiter, distance, position)
            self.before[position].append(self._carried[pipe, waiter, distance])
        flag = self._carried[pipe, waiter, distance]
        flag.set_after = max(flag.set_after, source + distance * length)
        self._wait(flag, self._history)

    def _wait(self, flag: LoopCarriedFlag, history: Sequence[dict[Pipe, _Clock]]) -> None:
        seen = {**history[flag.set_after][flag.source], flag.source: flag.set_after + 1}
        self._learn(flag.destination, _shifted(seen, flag.distance * len(self._needs)))

    def _join(self, edge: PipePair, position: int) -> None:
        pipe, waiter = edge
        self._learn(waiter, {**self._clocks[pipe], pipe: position})

    def _pass(self, sync: Existing, position: int, history: Sequence[dict[Pipe, _Clock]]) -> None:
        """`history` has the clocks after each op so far, in this sweep."""
        if sync is None:
            self._clocks = dict.fromkeys(Pipe, dict.fromkeys(Pipe, position))
        elif not isinstance(sync, LoopCarriedFlag):
            self._join(sync, position)
        elif history := self._history if sync.distance else history:
            self._wait(sync, history)

    def _learn(self, waiter: Pipe, seen: _Clock) -> None:
        """A wait on S holds back all pipes."""
        for each in Pipe if waiter is Pipe.S else (waiter,):
            clock = self._clocks[each]
            later = {pipe: at for pipe, at in seen.items() if at > clock.get(pipe, -UNBOUNDED)}
            self._clocks[each] = {**clock, **later}


def _shifted(clock: _Clock, by: int) -> _Clock:
    return {pipe: position - by for pipe, position in clock.items()}


class KernelWideFlags:
    """Primes and drains the loop-carried flags of a kernel's outermost loops once, for the whole kernel.

    A wait after a loop would hold the next loop's loads back until the last store is done. But a loop leaves its
    flags set, as it found them, so a later one can take them over. Neighbours take different halves of the ids,
    and thus overlap unless they share bytes.
    """

    def __init__(self, launch: tiling.LaunchOp, insertions: Insertions) -> None:
        self._body, self._insertions, self._loops = launch.body.block, insertions, 0
        self._carried: defaultdict[_FlagId, list[tuple[scf.ForOp, InsertPoint]]] = defaultdict(list)
        self._others: set[_FlagId] = set()
        self._work = [] if launch.is_mixed else list(filter(_does_work, self._body.ops))

    def includes(self, loop: scf.ForOp | None) -> bool:
        """Whether it is an outermost loop of a kernel in which some work follows a loop or a branch."""
        is_outermost = loop is not None and not enclosing(loop, scf.ForOp)
        return is_outermost and any(op.regions for op in self._work[:-1])

    def next_half(self) -> int:
        """The first id of the half that the next loop takes."""
        self._loops += 1
        return 0 if self._loops % 2 else _HALF_OF_IDS

    def carry(self, flags: Iterable[_FlagId], loop: scf.ForOp, priming_point: InsertPoint) -> None:
        for flag in flags:
            self._carried[flag].append((loop, priming_point))

    def exclude(self, flags: Iterable[_FlagId]) -> None:
        """These are used in some other way, so they cannot stay set between the loops."""
        self._others.update(flags)

    def insert(self) -> None:
        for flag, loops in self._carried.items():
            spans = [(loop, start, InsertPoint.after(loop)) for loop, start in loops]
            if flag not in self._others:
                spans = [(loops[0][0], InsertPoint.before(self._work[0]), InsertPoint.at_end(self._body))]
            for loop, start, end in spans:
                self._insertions.add([tiling.SetFlagOp.of(*flag)], start, loop)
                self._insertions.add([tiling.WaitFlagOp.of(*flag)], end, loop)


def _does_work(op: Operation) -> bool:
    return any(isinstance(each, tiling.Instruction) for each in op.walk())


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
        flags: CoreFlags,
        insertions: Insertions,
        wide: KernelWideFlags,
    ) -> None:
        """`used` counts the ids that the blocks within this one use. This block's are added to it."""
        self._loop, self._used, self._flags, self._insertions = loop, used, flags, insertions
        self._turns: dict[int, Index] = {1: 0}
        self._wide, self._lowest_id = wide, 0

    def emit(self, plan: SyncPlan, ops: Sequence[Operation], starts: Sequence[Operation]) -> None:
        """`starts` has, for each op, the first of the ops that prime its flags, or else the op itself."""
        depth = max((flag.distance for flag in plan.carried), default=1)
        edges = {each for before in plan.before for each in before if isinstance(each, tuple)}
        # Iterations rotate through ids, so that a pipe that runs ahead never sets a flag that is still set.
        turns = {edge: depth if 2 * depth <= len(self._flags.free_ids(edge)) else 1 for edge in edges}
        if plan.carried and self._wide.includes(self._loop):
            self._lowest_id = half if self._fits(plan, turns, half := self._wide.next_half()) else 0
        for edge in edges:
            self._used[edge] = max(self._used[edge], self._lowest_id + turns[edge])
        ids = {flag: self._reserve(flag) for flag in sorted(plan.carried, key=lambda f: -f.distance)}
        sets: defaultdict[int, list[Operation]] = defaultdict(list)
        for position, op in enumerate(ops):
            waits: list[Operation] = []
            for each in plan.before[position]:
                if each is None:
                    waits.append(tiling.BarrierOp(None))
                elif not isinstance(each, LoopCarriedFlag):
                    waits += self._join(each, turns[each])
                elif own := ids[each]:
                    event_id = self._turn(len(own)) + own.start
                    waits.append(tiling.WaitFlagOp.of(each.source, each.destination, event_id))
                    sets[each.set_after].append(tiling.SetFlagOp.of(each.source, each.destination, event_id))
                else:
                    waits += self._join((each.source, each.destination), 1)
            self._insert(waits, InsertPoint.before(starts[position]), op)
            self._insert(sets.get(position, ()), InsertPoint.after(op), op)

    def _fits(self, plan: SyncPlan, turns: Mapping[PipePair, int], lowest_id: int) -> bool:
        """Whether each flag gets all the ids that it wants, if they start at this one."""
        ends = {edge: lowest_id + count for edge, count in turns.items() if edge[0] is not edge[1]}
        for flag in plan.carried:
            edge = flag.source, flag.destination
            ends[edge] = max(ends.get(edge, lowest_id + 1), self._used[edge]) + flag.distance
        return all(end <= len(self._flags.free_ids(edge)) for edge, end in ends.items())

    def _join(self, edge: PipePair, turns: int) -> Iterator[Operation]:
        if edge[0] is edge[1]:
            yield tiling.BarrierOp(edge[0])
        else:
            first = self._flags.free_ids(edge).start + self._lowest_id
            self._wide.exclude((*edge, first + turn) for turn in range(turns))
            event_id = self._turn(turns) + first
            yield tiling.SetFlagOp.of(*edge, event_id)
            yield tiling.WaitFlagOp.of(*edge, event_id)

    def _reserve(self, flag: LoopCarriedFlag) -> range:
        """Takes ids for a flag, sets them before the loop and waits for them after it.

        The lowest id stays free for the flags that get no id of their own.
        """
        edge, loop = (flag.source, flag.destination), self._loop
        assert loop is not None
        first = max(self._used[edge], self._lowest_id + 1)
        own = self._flags.free_ids(edge)[first : first + flag.distance]
        self._used[edge] = first + len(own)
        if self._wide.includes(loop):
            self._wide.carry(((*edge, each) for each in own), loop, self._priming_point)
            return own
        self._wide.exclude((*edge, each) for each in own)
        self._insert([tiling.SetFlagOp.of(*edge, each) for each in own], self._priming_point, loop)
        self._insert([tiling.WaitFlagOp.of(*edge, each) for each in own], InsertPoint.after(loop), loop)
        return own

    @cached_property
    def _priming_point(self) -> InsertPoint:
        """Where the loop's flags are first set: above the instructions that precede the loop.

        Its first loads then need not wait for those. This is safe outside other loops, where they use one id.
        """
        first: Operation | None = self._loop
        assert first is not None
        if not isinstance(enclosing_op(first), scf.ForOp):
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
            if self._flags.indices.of(loop.step) != 1 or count & (count - 1):
                ops.append(travelled := arith.SubiOp(number, loop.lb))
                ops.append(quotient := arith.DivUIOp(travelled, loop.step))
                number = quotient.result
            modulus = arith.ConstantOp(IntegerAttr(count, IndexType()))
            turn = arith.RemUIOp(number, modulus)
            modulus.result.name_hint, turn.result.name_hint = "turns", "turn"
            self._insertions.add([modulus], InsertPoint.before(loop), loop)
            self._insertions.add([*ops, turn], InsertPoint.at_start(loop.body.block), loop)
            self._turns[count] = Linear.of(turn.results[0])
        return self._turns[count]

    def _insert(self, ops: Sequence[Operation], where: InsertPoint, like: Operation) -> None:
        self._insertions.add(ops, where, like, self._flags.kind)
