"""Dependence analysis for one block: which earlier work, on which pipe, each op must wait for.

    0: tiling.copy %x to %a length 256                 // MTE2 writes %a
    1: tiling.vector abs f32 %a to %b count 64         // needs {(MTE2, V): 0}
    2: tiling.copy %b to %y length 256                 // needs {(V, MTE3): 1}

Each access is approximated by one range of bytes that holds for every core and iteration.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from ....dialects import tiling
from ....dialects.tiling.attributes import memory_of
from ....dialects.tiling.buffers import MAX_COPIES, origins
from ....hardware.soc import Soc
from ....hardware.units import CoreKind, Memory, Pipe
from .indices import UNBOUNDED, IndexAnalysis, Interval, Terms, split


class CorePipe(NamedTuple):
    """A pipe of one kind of core. The kind is None where only one core is looked at."""

    kind: CoreKind | None
    pipe: Pipe


class Ring(NamedTuple):
    """A term of an offset in `gm`, such as `(%i mod 2) * 4096`, that makes slots of a buffer."""

    copies: int
    pitch: int
    reach: Interval
    """The least and the most that the term can be."""


class ByteRange(NamedTuple):
    """An access to bytes `base + low` up to `base + high` of one buffer."""

    buffer: SSAValue
    slot: tuple[Terms, int] | None
    """Which copy of the buffer, if that is known."""
    base: Terms
    low: int
    high: int
    pipe: Pipe
    writes: bool
    commutes: Hashable
    """Unless it is None, writes of one pipe for which this is equal need no order."""
    orders_its_pipe: bool = False
    unit_flag: bool = False
    """Whether the unit flag orders it with the accesses of the other pipe that have one."""
    kind: CoreKind | None = None
    ring: Ring | None = None
    """If set, `slot` stands for this term, which `base` leaves out."""

    def without_slot(self) -> ByteRange:
        """The same access, to any of the copies."""
        low, high = self.ring.reach if self.ring else (0, 0)
        return self._replace(slot=None, ring=None, low=self.low + low, high=self.high + high)


class _AccessKind(NamedTuple):
    """What decides, besides their bytes, whether a later access must wait for an earlier one."""

    core_pipe: CorePipe
    writes: bool
    commutes: Hashable
    orders_its_pipe: bool
    unit_flag: bool

    @staticmethod
    def of(access: ByteRange) -> _AccessKind:
        return _AccessKind(
            CorePipe(access.kind, access.pipe),
            access.writes,
            access.commutes,
            access.orders_its_pipe,
            access.unit_flag,
        )

    def must_precede(self, later: ByteRange) -> bool:
        if not (self.writes or later.writes):
            return False
        if self.core_pipe == (later.kind, later.pipe):
            commutes = self.commutes is not None and self.commutes == later.commutes
            return not (self.orders_its_pipe or commutes)
        return not (self.unit_flag and later.unit_flag)


class AccessAnalysis:
    def __init__(self, launch: tiling.LaunchOp, soc: Soc) -> None:
        self.soc, self.indices, self._launch = soc, IndexAnalysis(launch), launch
        instructions = (op for op in launch.walk() if isinstance(op, tiling.Instruction))
        written = {buffer for op in instructions for at, buffer in enumerate(op.buffers) if op.writes(at)}
        self._written = {origin for buffer in written for origin in origins(buffer)}

    def of(self, op: tiling.Instruction) -> Iterator[ByteRange]:
        """The accesses of an instruction, except those to `gm` buffers that the kernel never writes."""
        pipe, kind = op.pipe(self.soc), op.atomic or op.disjoint
        places, least = zip(op.places, self._reaches(op), strict=True), self._bounds(op, 0)
        is_ordered = op.orders_its_pipe(self.soc, least)
        is_flagged = isinstance(op, tiling.UnitFlagOp) and op.has_unit_flag
        for position, ((buffer, offset), reach) in enumerate(places):
            (base, low), writes, slot = split(self.indices.expanded(offset)), op.writes(position), None
            copy = buffer.owner.choices if isinstance(buffer.owner, tiling.PeerOp) else buffer
            if isinstance(copy.owner, tiling.SlotOp):
                slot = split(self.indices.expanded(copy.owner.index))
            for origin in origins(buffer) if reach else ():
                if origin in self._written or isinstance(origin.owner, tiling.AllocOp):
                    order = (
                        kind if writes else None,
                        is_ordered,
                        is_flagged and memory_of(buffer) is Memory.L0C,
                    )
                    access = ByteRange(origin, slot, base, low, low + reach, pipe, writes, *order)
                    yield self._in_ring(access) if self._launch.is_mixed else access

    def _in_ring(self, access: ByteRange) -> ByteRange:
        """Takes a remainder that changes from one iteration to the next as the choice of a slot in `gm`."""
        rings = [
            (term, cycle)
            for term in (access.base if memory_of(access.buffer) is Memory.GM else ())
            if (cycle := self.indices.cycle(term[0]))
            and any(each is not self._launch.core for each, _ in cycle.terms)
        ]
        if len(rings) != 1 or rings[0][1].period > MAX_COPIES:
            return access
        term, (terms, constant, copies) = rings[0]
        ring = Ring(copies, abs(term[1]), self.indices.range(frozenset([term])))
        return access._replace(slot=(terms, constant), ring=ring, base=access.base - {term})

    def seen_from_outside(self, found: Iterable[ByteRange], op: Operation) -> Iterator[ByteRange]:
        """The accesses within a loop or a branch, in terms of the values that are defined before it."""
        for access in found:
            if access.slot and any(op.is_ancestor(value.owner) for value, _ in access.slot[0]):
                access = access.without_slot()
            inner = frozenset(term for term in access.base if op.is_ancestor(term[0].owner))
            yield self.widened(access, inner)

    def widened(self, access: ByteRange, terms: Terms) -> ByteRange:
        """Drops these terms from the base, and widens the range to cover every value that they can take."""
        if not terms:
            return access
        low, high = self.indices.range(terms)
        return access._replace(base=access.base - terms, low=access.low + low, high=access.high + high)

    def _reaches(self, op: tiling.Instruction) -> list[int]:
        """The most bytes past its offset that `op` touches in each buffer.

        Footprints grow with their clauses, so the upper bounds of the clauses give that.
        """
        values = self._bounds(op, 1)
        for clause in op.clause_defs():
            if clause.is_bits:  # any bit may be set in a word that is not a constant
                values[clause.keyword] = tuple(
                    word if isinstance(word, int) else -1 for word in op.clause(clause.keyword)
                )
        if any(each.most is not None and each.value > each.most for each in op.limits(self.soc, values)):
            return [UNBOUNDED] * len(op.buffers)
        return [UNBOUNDED if each is None else each.end for each in op.widest_footprints(values)]

    def _bounds(self, op: tiling.Instruction, end: int) -> dict[str, tuple[int, ...]]:
        """The least value of each clause if `end` is 0, or the greatest if it is 1."""
        return {
            keyword: tuple(
                max(self.indices.range(*split(self.indices.expanded(index)))[end], 0) for index in indices
            )
            for keyword, indices in op.clauses.items()
        }


Dependences: TypeAlias = dict[tuple[CorePipe, CorePipe], int]
"""For a source and a destination pipe, the position of the op whose work on the source must be done first.

A negative position is in an earlier iteration of the loop: -1 is the last op of the previous one.
"""

_PositionedAccesses: TypeAlias = list[tuple[int, ByteRange]]
"""Accesses, each with the position of its op, in that order."""


class _AliasSet(NamedTuple):
    """Accesses that may overlap each other and no others, with offsets that count from one origin."""

    accesses: _PositionedAccesses
    copies: int
    slot_advance: int | None
    """What each iteration adds to the slot index, or None if iterations have no byte in common."""


def dependences(
    ops: Sequence[Sequence[ByteRange]], loop: scf.ForOp | None, accesses: AccessAnalysis
) -> list[Dependences]:
    """`ops` has the accesses of each op of a block, which is the body of `loop` if there is one."""
    by_buffer: defaultdict[SSAValue, _PositionedAccesses] = defaultdict(list)
    for position, found in enumerate(ops):
        for access in found:
            by_buffer[access.buffer].append((position, access))
    result = [Dependences() for _ in ops]
    for overlapping in overlapping_buffers(list(by_buffer), accesses):
        if len(overlapping) == 1:
            aliases = _single_buffer_set(by_buffer[overlapping[0]], loop, accesses)
        else:
            shared = sorted((each for buffer in overlapping for each in by_buffer[buffer]), key=itemgetter(0))
            by_address = [(at, _by_address(access, accesses)) for at, access in shared]
            aliases = _AliasSet(by_address, 1, 0 if loop else None)
        _find_dependences(aliases, result)
    return result


def overlapping_buffers(buffers: Sequence[SSAValue], accesses: AccessAnalysis) -> Iterator[list[SSAValue]]:
    """Groups the buffers whose addresses overlap."""
    placed: list[tuple[str, int, int, SSAValue]] = []
    for buffer in buffers:
        if isinstance(alloc := buffer.owner, tiling.AllocOp) and alloc.address is not None:
            placed.append((alloc.memory, alloc.address.value.data, alloc.extent(accesses.soc), buffer))
        else:
            yield [buffer]
    group, end = list[SSAValue](), ("", 0)
    for memory, address, extent, buffer in sorted(placed, key=lambda each: each[:2]):
        if group and (memory, address) >= end:
            yield group
            group = []
        group.append(buffer)
        end = max(end, (memory, address + extent))
    if group:
        yield group


def _by_address(access: ByteRange, accesses: AccessAnalysis) -> ByteRange:
    """The range of its memory that holds the access, whichever copy it is in."""
    alloc, wide = access.buffer.owner, accesses.widened(access, access.base)
    assert isinstance(alloc, tiling.AllocOp)
    assert alloc.address is not None
    first = alloc.address.value.data
    last = first + alloc.extent(accesses.soc) - alloc.pitch(accesses.soc)
    low, high = max(wide.low, 0), min(wide.high, alloc.size.value.data)
    return wide._replace(slot=None, low=first + low, high=last + high, commutes=None)


def _single_buffer_set(
    placed: _PositionedAccesses, loop: scf.ForOp | None, accesses: AccessAnalysis
) -> _AliasSet:
    """The alias set of one buffer. Slots and offsets are kept apart only where they differ by constants."""
    advance = accesses.indices.advance
    common = frozenset[tuple[SSAValue, int]].intersection(*(access.base for _, access in placed))
    placed = [(position, accesses.widened(access, access.base - common)) for position, access in placed]
    first, alloc = placed[0][1], placed[0][1].buffer.owner
    stride = advance(common, loop) if loop else 0
    span = max(access.high for _, access in placed) - min(access.low for _, access in placed)
    copies, slot_advance = 1, 0
    if first.slot and len({access.slot and access.slot[0] for _, access in placed}) == 1:
        found = advance(first.slot[0], loop) if loop else 0
        rings = {access.ring and access.ring[:2] for _, access in placed}
        if found is not None and isinstance(alloc, tiling.AllocOp):
            copies, slot_advance = alloc.copies.value.data, found
        elif (
            found is not None and first.ring and len(rings) == 1 and stride == 0 and span <= first.ring.pitch
        ):
            return _AliasSet(placed, first.ring.copies, found if loop else None)
    if any(access.ring for _, access in placed):
        return _single_buffer_set([(at, access.without_slot()) for at, access in placed], loop, accesses)
    if loop is None or (stride is not None and abs(stride) >= span):
        return _AliasSet(placed, copies, None)
    if stride != 0:
        placed = [(position, accesses.widened(access, common)) for position, access in placed]
    return _AliasSet(placed, copies, slot_advance)


def _find_dependences(aliases: _AliasSet, result: Sequence[Dependences]) -> None:
    """Adds the dependences within one alias set to `result`.

    The ends of all ranges cut the bytes into segments. A sweep over the ops keeps, for each segment and pipe,
    the position of the latest read and of the latest write.
    """
    cuts = sorted({end for _, access in aliases.accesses for end in (access.low, access.high)})
    segment = {cut: number for number, cut in enumerate(cuts)}
    latest: defaultdict[int, dict[_AccessKind, list[int]]] = defaultdict(dict)

    def slot(access: ByteRange, moved: int = 0) -> int:
        return (access.slot[1] - moved) % aliases.copies if access.slot else 0

    def record(position: int, access: ByteRange, moved: int = 0) -> None:
        kinds, kind = latest[slot(access, moved)], _AccessKind.of(access)
        if kind not in kinds:
            kinds[kind] = [-UNBOUNDED] * len(cuts)
        low, high = segment[access.low], segment[access.high]
        kinds[kind][low:high] = [position] * (high - low)

    if aliases.slot_advance is not None:
        for distance in range(aliases.copies, 0, -1):
            for position, access in aliases.accesses:
                record(position - distance * len(result), access, distance * aliases.slot_advance)
    for position, group in groupby(aliases.accesses, key=lambda each: each[0]):
        found, wanted = [access for _, access in group], result[position]
        for access in found:
            for earlier, positions in latest[slot(access)].items():
                if earlier.must_precede(access):
                    pipes = earlier.core_pipe, CorePipe(access.kind, access.pipe)
                    source = max(positions[segment[access.low] : segment[access.high]], default=-UNBOUNDED)
                    if source > wanted.get(pipes, -UNBOUNDED):
                        wanted[pipes] = source
        for access in found:
            record(position, access)
