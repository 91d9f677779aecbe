"""`tiling-allocate`: gives each on-chip buffer an address.

    %a = tiling.alloc ub 40 copies 2
    %b = tiling.alloc ub 64

becomes

    %a = tiling.alloc ub 40 copies 2 at 0
    %b = tiling.alloc ub 64 at 128
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ...dialects import tiling
from ...dialects.locations import error_at, place, placing_errors, printable
from ...dialects.target import target
from ...dialects.tiling.cores import enclosing_part
from ...dialects.warnings import warn
from ...hardware.errors import CompileError
from ...hardware.soc import Soc
from ...hardware.units import CoreKind, Memory, round_up
from .banks import stagger


@dataclass(frozen=True)
class AllocatePass(ModulePass):
    """Keeps the addresses that are given, and fills in the others.

    Buffers share addresses only if they would not fit otherwise, because sharing costs synchronisation. In a
    kernel that has flags or barriers already, that gets a warning, as those may not cover the sharing.

    A buffer then takes the place of dead ones. It lives from its first use to its last, and through the whole of
    any loop that uses it and does not allocate it. One that is `exclusive`, or that another core reaches into,
    never shares. An overflow is an error that lists each buffer that is live at the peak.

    If UB has room and no address is given, small gaps keep the two sources of an instruction in different banks.
    """

    name = "tiling-allocate"

    soc: str | None = None
    ub_reserve: int | None = None

    @placing_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        soc = target(op, self.soc, self.ub_reserve)
        addresses: dict[Operation, int] = {}
        originals: dict[tiling.LaunchKey, tiling.LaunchKey] = {}
        for key in map(tiling.LaunchKey, tiling.launches(op)):
            if (original := originals.setdefault(key, key)) is key:
                addresses |= _allocate(key.launch, soc)
                continue
            for theirs, ours in zip(original.ops, key.ops, strict=True):
                if theirs in addresses:
                    addresses[ours] = addresses[theirs]
        attributes = cache(partial(IntegerAttr, value_type=i64))
        for alloc, address in addresses.items():
            alloc.properties["address"] = attributes(address)


@dataclass(frozen=True, eq=False)
class _LiveRange:
    """A buffer is live from the op at position `first` of its kernel to the one at `last`."""

    alloc: tiling.AllocOp
    size: int
    first: int
    last: int


def _allocate(launch: tiling.LaunchOp, soc: Soc) -> dict[tiling.AllocOp, int]:
    ops = list(launch.walk())
    is_synchronised = any(isinstance(op, tiling.FlagOp | tiling.BarrierOp | tiling.CrossFlagOp) for op in ops)
    by_memory: defaultdict[Memory, list[tiling.AllocOp]] = defaultdict(list)
    for op in ops:
        if isinstance(op, tiling.AllocOp):
            by_memory[op.memory].append(op)
    addresses: dict[tiling.AllocOp, int] = {}
    for memory, allocs in by_memory.items():
        lives = [_LiveRange(alloc, alloc.extent(soc), 0, len(ops)) for alloc in allocs]
        found = _side_by_side(lives, soc.alignment[memory])
        spare = launch.usable(memory, soc) - _end(found)
        if memory is Memory.UB and spare >= 0 and not _given(lives):
            addresses |= stagger({life.alloc: address for life, address in found.items()}, ops, spare, soc)
            continue
        if spare < 0:
            shared = list(_live_ranges(allocs, ops, soc))
            # A kernel's own flags hold as long as nothing is shared, so there it is the last resort.
            if not is_synchronised or _end(found) > soc.addressable(memory):
                lives, found = shared, min(found, _first_fit(shared, soc.alignment[memory]), key=_end)
                if is_synchronised and _end(found) <= soc.addressable(memory):
                    cause = (
                        f"buffers share addresses in {memory}, which this kernel's own flags may not cover"
                    )
                    warn(launch, f"{cause}; run tiling-insert-sync next")
        if _end(found) > soc.addressable(memory):
            raise _overflow(launch, soc, lives, _end(found))
        addresses |= {life.alloc: address for life, address in found.items()}
    return addresses


def _end(addresses: dict[_LiveRange, int]) -> int:
    return max((address + life.size for life, address in addresses.items()), default=0)


def _given(lives: Sequence[_LiveRange]) -> list[tuple[int, _LiveRange]]:
    return [(life.alloc.address.value.data, life) for life in lives if life.alloc.address is not None]


def _lowest_gap(taken: Sequence[tuple[int, _LiveRange]], size: int, alignment: int, start: int = 0) -> int:
    for address, life in sorted(taken, key=lambda each: each[0]):
        if start + size <= address:
            break
        start = max(start, round_up(address + life.size, alignment))
    return start


def _side_by_side(lives: Sequence[_LiveRange], alignment: int) -> dict[_LiveRange, int]:
    given, addresses, end = _given(lives), dict[_LiveRange, int](), 0
    for life in lives:
        if life.alloc.address is None:
            addresses[life] = _lowest_gap(given, life.size, alignment, end)
            end = addresses[life] + life.size
    return addresses


def _first_fit(lives: Sequence[_LiveRange], alignment: int) -> dict[_LiveRange, int]:
    given, live, addresses = _given(lives), list[tuple[int, _LiveRange]](), dict[_LiveRange, int]()
    for life in sorted(lives, key=lambda life: (life.first, -life.last)):
        if life.alloc.address is None:
            live = [each for each in live if each[1].last >= life.first]
            fixed = [each for each in given if each[1].last >= life.first and each[1].first <= life.last]
            addresses[life] = _lowest_gap(live + fixed, life.size, alignment)
            live.append((addresses[life], life))
    return addresses


def _live_ranges(
    allocs: Sequence[tiling.AllocOp], ops: Sequence[Operation], soc: Soc
) -> Iterator[_LiveRange]:
    positions = {op: position for position, op in enumerate(ops)}
    for alloc in allocs:
        holders = {_enclosing_loop_or_user(user, alloc) for user in _users(alloc)} or {alloc}
        first = min(positions[holder] for holder in holders)
        last = max(positions[_last_within(holder)] for holder in holders)
        # Another core's accesses keep to no order with those of the core that has the memory.
        is_remote = any(
            part.KIND is not CoreKind.owning(alloc.memory)
            for part in map(enclosing_part, _users(alloc))
            if part
        )
        is_kept = alloc.exclusive or (is_remote and soc.cores.are_split)
        yield _LiveRange(alloc, alloc.extent(soc), *((0, len(ops)) if is_kept else (first, last)))


def _last_within(op: Operation) -> Operation:
    return next(op.walk(reverse=True, region_first=True))


def _users(op: Operation) -> Iterator[Operation]:
    for use in op.results[0].uses:
        yield from (
            _users(use.operation)
            if isinstance(use.operation, tiling.SlotOp | tiling.PeerOp)
            else [use.operation]
        )


def _enclosing_loop_or_user(user: Operation, alloc: tiling.AllocOp) -> Operation:
    """The outermost loop that carries the buffer's data from one iteration to the next, or else the user."""
    holder, parent = user, user.parent_op()
    while parent is not None and not parent.is_ancestor(alloc):
        holder, parent = (parent if isinstance(parent, scf.ForOp) else holder), parent.parent_op()
    return holder


def _overflow(launch: tiling.LaunchOp, soc: Soc, lives: Sequence[_LiveRange], needed: int) -> CompileError:
    memory, peak = lives[0].alloc.memory, _live_at_peak(lives)
    has = f"{soc.addressable(memory):,}"
    if reserve := soc.capacity.get(memory, 0) - soc.addressable(memory):
        has += f" after a reserve of {reserve:,}"
    lines = [f"this kernel needs {needed:,} bytes of {memory.name}, and {soc.name} has {has}"]
    lines += _listing(sorted(peak, key=lambda life: -life.size))
    if sum(life.size for life in peak) <= soc.addressable(memory):
        lines.append("note: these would fit but for the gaps between them; give them addresses with `at`")
    elif any(life.alloc.copies.value.data > 1 for life in peak):
        lines.append("note: halve the tile, or turn off double buffering")
    else:
        lines.append("note: make the tile smaller" + (", or reserve less" if reserve else ""))
    return error_at(launch, "\n".join(lines))


def _live_at_peak(lives: Sequence[_LiveRange]) -> list[_LiveRange]:
    changes = [0] * (max(life.last for life in lives) + 2)
    for life in lives:
        changes[life.first] += life.size
        changes[life.last + 1] -= life.size
    totals = list(accumulate(changes))
    peak = totals.index(max(totals))
    return [life for life in lives if life.first <= peak <= life.last]


def _listing(lives: Sequence[_LiveRange]) -> Iterator[str]:
    for life in lives:
        alloc, copies = life.alloc, life.alloc.copies.value.data
        name = printable(f"%{alloc.result.name_hint or 'buffer'}")
        count = "1 copy  " if copies == 1 else f"{copies} copies"
        yield f"  {name:<8} {alloc.size.value.data:>7,} bytes, {count}   {place(alloc)}"
