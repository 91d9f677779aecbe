"""Moves buffers of UB apart, so that the two sources of an instruction are in different banks.

A repeat reads 8 consecutive blocks of each source, and there are 16 banks. So the sources never meet if they are an
odd number of repeats apart. With `add %a, %b`, two buffers of 4,096 bytes go at 0 and 4,352, not at 0 and 4,096.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

from xdsl.ir import Operation

from ...dialects import tiling
from ...dialects.tiling.buffers import origins
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, REPEAT_BYTES

_LEAST_BYTES = 16 * REPEAT_BYTES
"""In a smaller buffer a conflict costs less than starting an instruction does."""


def stagger(
    addresses: Mapping[tiling.AllocOp, int], ops: Iterable[Operation], spare: int, soc: Soc
) -> dict[tiling.AllocOp, int]:
    """Adds up to `spare` bytes of gaps between buffers that lie side by side, in the order of `addresses`."""
    period = soc.timing.ub_banks * BLOCK
    if not (period and soc.timing.ub_sources_conflict):
        return dict(addresses)
    # Each buffer gets a distance from the leader of its set. The pairs that are read most are joined first.
    wanted = {alloc: (alloc, 0) for alloc in addresses}
    for (a, b, distance), _ in _pairs(ops).most_common():
        (leader, from_a), (other, from_b) = wanted[a], wanted[b]
        if leader is not other:
            move = from_a + distance - from_b
            wanted |= {each: (leader, at + move) for each, (old, at) in wanted.items() if old is other}
    moved, starts, shift = dict[tiling.AllocOp, int](), dict[tiling.AllocOp, int](), 0
    for alloc, address in addresses.items():
        leader, distance = wanted[alloc]
        gap = (starts.setdefault(leader, address + shift - distance) + distance - address - shift) % period
        shift += gap if shift + gap <= spare else 0
        moved[alloc] = address + shift
    return moved


def _pairs(ops: Iterable[Operation]) -> Counter[tuple[tiling.AllocOp, tiling.AllocOp, int]]:
    """The buffers that are read together, with how far the second should be from the first, and about how much."""
    pairs = Counter[tuple[tiling.AllocOp, tiling.AllocOp, int]]()
    for op in ops:
        if not isinstance(op, tiling.VectorOp) or len(op.sources) != 2:
            continue
        a, b = (origins(each.buffer)[0].owner for each in op.sources)
        if not (isinstance(a, tiling.AllocOp) and isinstance(b, tiling.AllocOp)):
            continue
        first, second = (each.offset if isinstance(each.offset, int) else 0 for each in op.sources)
        sizes = a.size.value.data, b.size.value.data
        if min(sizes) >= _LEAST_BYTES and (first - second) % BLOCK == 0:
            pairs[a, b, first - second + REPEAT_BYTES] += max(sizes)
    return pairs
