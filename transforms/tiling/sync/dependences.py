"""Finds, for each op of a block, the latest work on each pipe that it must wait for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from xdsl.dialects import scf
from xdsl.ir import SSAValue

from ....dialects import tiling
from ....hardware.units import Pipe
from .accesses import Access, Accesses
from .indices import UNBOUNDED

Needs: TypeAlias = dict[tuple[Pipe, Pipe], int]
"""For a source and a destination pipe, the position of the op whose work on the source must be done first.

Positions count on through a loop's iterations, so that one in an earlier iteration is negative.
"""

_Placed: TypeAlias = list[tuple[int, Access]]
"""Accesses, each with the position of its op, in that order."""


class _Store(NamedTuple):
    """The accesses to bytes that no other store has, in one system of coordinates."""

    accesses: _Placed
    copies: int
    slot_advance: int | None
    """How far the slots move on with each iteration, or None if iterations have no byte in common."""


def needs(ops: Sequence[Sequence[Access]], loop: scf.ForOp | None, accesses: Accesses) -> list[Needs]:
    """`ops` has the accesses of each op of a block, which is the body of `loop` if there is one."""
    by_buffer: defaultdict[SSAValue, _Placed] = defaultdict(list)
    for position, found in enumerate(ops):
        for access in found:
            by_buffer[access.buffer].append((position, access))
    result = [Needs() for _ in ops]
    for sharers in _sharers(list(by_buffer), accesses):
        if len(sharers) == 1:
            store = _own_store(by_buffer[sharers[0]], loop, accesses)
        else:
            shared = sorted((each for buffer in sharers for each in by_buffer[buffer]), key=itemgetter(0))
            by_address = [(at, _by_address(access, accesses)) for at, access in shared]
            store = _Store(by_address, 1, 0 if loop else None)
        _scan(store, result)
    return result


def _sharers(buffers: Sequence[SSAValue], accesses: Accesses) -> Iterator[list[SSAValue]]:
    """The buffers, in groups that lie over one another."""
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


def _by_address(access: Access, accesses: Accesses) -> Access:
    """The range of its memory that holds the access, whichever copy it is in."""
    alloc, wide = access.buffer.owner, accesses.widened(access, access.base)
    assert isinstance(alloc, tiling.AllocOp)
    assert alloc.address is not None
    first = alloc.address.value.data
    last = first + alloc.extent(accesses.soc) - alloc.pitch(accesses.soc)
    low, high = max(wide.low, 0), min(wide.high, alloc.size.value.data)
    return wide._replace(slot=None, low=first + low, high=last + high, disjoint=False)


def _own_store(placed: _Placed, loop: scf.ForOp | None, accesses: Accesses) -> _Store:
    """Slots and offsets can be told apart only where they differ by constants."""
    first, alloc, advance = placed[0][1], placed[0][1].buffer.owner, accesses.indices.advance
    copies, slot_advance = 1, 0
    slots = {access.slot and access.slot[0] for _, access in placed}
    if isinstance(alloc, tiling.AllocOp) and first.slot and len(slots) == 1:
        found = advance(first.slot[0], loop) if loop else 0
        copies, slot_advance = (1, 0) if found is None else (alloc.copies.value.data, found)
    if all(access.base == first.base for _, access in placed):
        stride = advance(first.base, loop) if loop else None
        span = max(access.high for _, access in placed) - min(access.low for _, access in placed)
        if loop is None or (stride is not None and abs(stride) >= span):
            return _Store(placed, copies, None)
        if stride == 0:
            return _Store(placed, copies, slot_advance)
    placed = [(position, accesses.widened(access, access.base)) for position, access in placed]
    return _Store(placed, copies, slot_advance if loop else None)


def _scan(store: _Store, result: Sequence[Needs]) -> None:
    """Cuts the store at every end of a range, and keeps the latest access of each kind to each segment."""
    cuts = sorted({end for _, access in store.accesses for end in (access.low, access.high)})
    segment = {cut: number for number, cut in enumerate(cuts)}
    latest: defaultdict[int, dict[tuple[Pipe, bool, bool], list[int]]] = defaultdict(dict)

    def slot(access: Access, moved: int = 0) -> int:
        return (access.slot[1] - moved) % store.copies if access.slot else 0

    def record(position: int, access: Access, moved: int = 0) -> None:
        kinds, kind = latest[slot(access, moved)], (access.pipe, access.writes, access.disjoint)
        if kind not in kinds:
            kinds[kind] = [-UNBOUNDED] * len(cuts)
        low, high = segment[access.low], segment[access.high]
        kinds[kind][low:high] = [position] * (high - low)

    if store.slot_advance is not None:
        for distance in range(store.copies, 0, -1):
            for position, access in store.accesses:
                record(position - distance * len(result), access, distance * store.slot_advance)
    for position, group in groupby(store.accesses, key=lambda each: each[0]):
        found, wanted = [access for _, access in group], result[position]
        for access in found:
            for (pipe, wrote, disjoint), positions in latest[slot(access)].items():
                if (wrote or access.writes) and not (disjoint and access.disjoint and pipe is access.pipe):
                    source = max(positions[segment[access.low] : segment[access.high]], default=-UNBOUNDED)
                    if source > wanted.get((pipe, access.pipe), -UNBOUNDED):
                        wanted[pipe, access.pipe] = source
        for access in found:
            record(position, access)
