"""Finds the stretches of `gm` that a group's reads lie in.

Copying just a read's elements can be slow or impossible: they may be reversed, or a few bytes each. Then the whole
span that holds them is loaded, and they are picked out in UB. Reads that interleave, such as `x[:, 0::2]` and
`x[:, 1::2]`, share one span, so their bytes are loaded once.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from ....dialects.fusion import Access, ReadingOp, ReadOp
from ....dialects.interfaces import dont_touch
from ....hardware.units import BLOCK


@dataclass(eq=False)
class LoadSpan:
    """Runs of `width` elements, from `access`. A span of several reads has just the group's shared axes."""

    reads: Sequence[ReadingOp]
    access: Access
    width: int = 1

    def __post_init__(self) -> None:
        first = self.reads[0]
        self.buffer = first.buffer
        self.size = first.tensor.element.size
        self.shape = first.tensor.static_shape

    @property
    def is_shared(self) -> bool:
        return len(self.reads) > 1


class _Row(NamedTuple):
    """The elements that some reads touch at the first point of the shared axes."""

    start: int
    stop: int
    reads: list[ReadOp]


def load_spans(reads: Sequence[ReadOp], shared_rank: int) -> Iterator[LoadSpan]:
    """Reads share a span if their rows overlap or nearly touch, unless a row is mostly gaps."""
    alike: dict[Hashable, list[_Row]] = {}
    for read in reads:
        access, size, row = read.access, read.tensor.element.size, read.tensor.static_shape[shared_rank:]
        low, high = Access(access.offset, access.strides[shared_rank:]).bounds(row)
        if (high - low) * size <= 4 * prod(row) * size + BLOCK and not dont_touch(read):
            alike.setdefault((read.buffer, size, access.strides[:shared_rank]), []).append(
                _Row(low, high + 1, [read])
            )
        else:
            yield LoadSpan([read], access)
    for rows in alike.values():
        for start, stop, members in _joined_where_touching(rows):
            access = members[0].access
            if len(members) == 1:
                yield LoadSpan(members, access)
            else:
                yield LoadSpan(members, Access(start, access.strides[:shared_rank]), stop - start)


def _joined_where_touching(rows: Sequence[_Row]) -> list[_Row]:
    joined, size = list[_Row](), rows[0].reads[0].tensor.element.size
    for row in sorted(rows, key=lambda row: (row.start, row.stop)):
        if joined and (row.start - joined[-1].stop) * size < BLOCK:
            before = joined.pop()
            row = _Row(before.start, max(before.stop, row.stop), before.reads + row.reads)
        joined.append(row)
    return joined
