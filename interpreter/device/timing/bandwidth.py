"""The time that a byte of `gm` takes, which depends on whether L2 holds it and on how many cores read it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from ....hardware.costs import write_ns_per_byte
from ....hardware.soc import Soc
from ..events import BufferInstance, Event
from ..execution.tracing import CoreTrace
from .sampling import SampledTrace, weights_of


def transfers_of(trace: CoreTrace) -> list[tuple[Event, int]]:
    """The events that name a buffer in `gm`, with their weights."""
    events, positions = trace.events, trace.stream.in_gm
    if isinstance(trace, SampledTrace):
        return [(events[position], trace.weights[position]) for position in positions]
    return [(events[position], 1) for position in positions]


class GmTraffic:
    """The `gm` bytes of one launch."""

    def __init__(self, traces: Sequence[CoreTrace]) -> None:
        self.read: Counter[BufferInstance] = Counter()
        self.written: Counter[BufferInstance] = Counter()
        self.bypassed: Counter[BufferInstance] = Counter()
        """The part of `read` that L2 does not keep."""
        self._first_reads: Counter[tuple[BufferInstance, int]] = Counter()
        self._readers: Counter[BufferInstance] = Counter()
        for trace in traces:
            first: dict[BufferInstance, int] = {}
            for (decoded, buffer, offset, _), weight in transfers_of(trace):
                if buffer is None:
                    continue
                size = decoded.gm_footprint.size * weight
                if decoded.gm_writes:
                    self.written[buffer] += size
                    continue
                self.read[buffer] += size
                first.setdefault(buffer, offset)
                if decoded.sized and decoded.sized.op.bypasses_l2:
                    self.bypassed[buffer] += size
            self._first_reads.update(first.items())
            self._readers.update(first.keys())

    @property
    def reads_again(self) -> bool:
        return any(size > buffer.size for buffer, size in self.read.items())

    def ns_per_byte(
        self, soc: Soc, block: Sequence[CoreTrace], resident: Collection[BufferInstance]
    ) -> tuple[float, float]:
        """The mean time of a byte that is read, and of one written.

        `block` has the cores of a typical block, and `resident` is what earlier launches left in L2.
        """
        timing, kernel = soc.timing, block[0].kernel
        distances = {buffer: far for trace in block for buffer, far in _reuse_distances(trace).items()}
        cores = kernel.cores
        # What cores hand to each other stays in L2 if it fits, however often it is written.
        handed = (
            {each for each in self.read if each in self.written}
            if kernel.has_cross_flags
            else set[BufferInstance]()
        )
        if sum(min(self.written[buffer], buffer.size) for buffer in handed) > soc.l2_bytes:
            handed.clear()
        starts = Counter(buffer for buffer, _ in self._first_reads)
        time, brought = 0.0, 0
        for buffer, size in self.read.items():
            if buffer in handed:
                time += size / timing.l2_gbps
                continue
            once, again = min(size, buffer.size), max(size - buffer.size, 0)
            time += once / (timing.l2_gbps if buffer in resident else timing.memory_read_gbps)
            brought += 0 if buffer in resident else once
            readers = self._readers[buffer]
            is_read_by_all = buffer not in distances and readers >= cores and size >= readers * buffer.size
            if is_read_by_all and starts[buffer] in (1, readers):
                # Every core reads every byte, so they get in each other's way. This is the case that was measured.
                time += again / (timing.memory_read_gbps * timing.shared_read_efficiency[starts[buffer] == 1])
            elif min(distances.get(buffer, buffer.size) * cores, buffer.size) <= soc.l2_bytes:
                time += again / timing.l2_gbps
            else:
                # Of the cores that start at one place and so read side by side, only the first misses L2.
                missed = max(size * starts[buffer] / readers - once, 0)
                time += missed / timing.memory_read_gbps + (again - missed) / timing.l2_gbps
        brought = max(brought - self.bypassed.total(), 0) + self.written.total()
        brought -= sum(max(self.written[buffer] - buffer.size, 0) for buffer in handed)
        return time / max(self.read.total(), 1), write_ns_per_byte(soc, brought)


class L2Contents:
    """What L2 holds between launches, a whole buffer at a time. The least recently used leave first."""

    def __init__(self, soc: Soc, warm: Iterable[BufferInstance]) -> None:
        self._soc, self._total = soc, 0
        self._sizes: dict[BufferInstance, int] = {}
        self._hits: set[BufferInstance] = set()
        """Leaves out those that were read in part, which take room but may be read elsewhere next."""
        for buffer in warm:
            self._add(buffer, buffer.size, hits=True)

    def __contains__(self, buffer: BufferInstance) -> bool:
        return buffer in self._hits

    def add_launch(self, traffic: GmTraffic, actual: Mapping[BufferInstance, BufferInstance]) -> None:
        """`actual` renames the buffers of `traffic`. A launch that overflows L2 leaves nothing of use in it."""
        read = {each: min(size, each.size) for each, size in (traffic.read - traffic.bypassed).items()}
        written = {each: min(size, each.size) for each, size in traffic.written.items()}
        brought, capacity = sum((read | written).values()), self._soc.l2_bytes
        for each, size in read.items():
            buffer = actual.get(each, each)
            self._add(buffer, size, hits=brought <= capacity and (size == each.size or buffer in self))
        for each, size in written.items():
            self._add(
                actual.get(each, each), size, hits=brought <= self._soc.timing.l2_write_share * capacity
            )

    def _add(self, buffer: BufferInstance, size: int, hits: bool) -> None:
        before = self._sizes.pop(buffer, 0)
        self._sizes[buffer] = max(size, before)
        self._total += max(size - before, 0)
        (self._hits.add if hits else self._hits.discard)(buffer)
        while self._total > self._soc.l2_bytes:
            self._total -= self._sizes.pop(oldest := next(iter(self._sizes)))
            self._hits.discard(oldest)


def fair_shares(demands: Sequence[float]) -> list[float]:
    """The factor by which each core's transfers slow down, if the cores that are still running share evenly."""
    factors, served = dict[float, float](), 0.0
    for rank, demand in enumerate(sorted(demands)):
        factors.setdefault(demand, served / demand + len(demands) - rank if demand else 1.0)
        served += demand
    return [factors[demand] for demand in demands]


def _reuse_distances(trace: CoreTrace) -> dict[BufferInstance, int]:
    """For each buffer that a core reads twice at one offset, the bytes that it reads in between."""
    seen, distances, total = dict[tuple[BufferInstance, int], int](), dict[BufferInstance, int](), 0
    for (decoded, buffer, offset, _), weight in zip(trace.events, weights_of(trace), strict=False):
        if buffer is not None and not decoded.gm_writes:
            if (earlier := seen.setdefault((buffer, offset), total)) < total:
                distances.setdefault(buffer, total - earlier)
            total += decoded.gm_footprint.size * weight
    return distances
