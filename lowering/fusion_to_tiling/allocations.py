"""Gives the buffers of a tile their bytes in UB, reusing those whose last reader is done."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ...hardware.units import Pipe, round_up
from .steps import Buffer, Step


@dataclass(eq=False)
class Allocation:
    name: str
    size: int
    copies: int
    private: bool


def allocate(setup: Sequence[Step], body: Sequence[Step], copies: int) -> dict[Buffer, Allocation]:
    """A buffer that the body loads or stores has `copies` copies, and keeps them to itself."""
    steps = [*setup, *body]
    sizes = _sizes(steps)
    last = {buffer: index for index, step in enumerate(steps) for buffer in step.buffers()}
    made_once = {buffer for step in setup for buffer in step.buffers()}
    moved = {buffer for step in steps if step.pipe in (Pipe.MTE2, Pipe.MTE3) for buffer in step.buffers()}
    kept = moved | {b for b in last if b.private or (b in made_once and last[b] >= len(setup))}
    allocations, free = dict[Buffer, Allocation](), list[Allocation]()
    for index, step in enumerate(steps):
        buffers = dict.fromkeys(step.buffers())
        for buffer in (buffer for buffer in buffers if buffer not in allocations):
            if buffer in kept or not free:
                count = copies if buffer in moved and buffer not in made_once else 1
                allocations[buffer] = Allocation(buffer.name, sizes[buffer], count, buffer.private)
            else:
                allocations[buffer] = _take(free, sizes[buffer])
        free += (allocations[buffer] for buffer in buffers if last[buffer] == index and buffer not in kept)
    return allocations


def _sizes(steps: Sequence[Step]) -> Counter[Buffer]:
    sizes = Counter[Buffer]()
    for buffer, _, reach in (place for step in steps for place in step.places):
        if isinstance(buffer, Buffer):
            sizes[buffer] = max(sizes[buffer], round_up(reach))
    return sizes


def _take(free: list[Allocation], size: int) -> Allocation:
    """The smallest that is large enough, or else the largest, which grows."""
    best = min(free, key=lambda each: (each.size < size, abs(each.size - size)))
    free.remove(best)
    best.name, best.size = "scratch", max(best.size, size)
    return best
