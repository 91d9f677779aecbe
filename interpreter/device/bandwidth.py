"""Prices a launch's bytes, by whether they come from memory, from L2, or from under other cores' hands."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import repeat

from ...dialects.tiling.copies import TransferOp
from ...hardware.costs import write_ns_per_byte
from ...hardware.soc import Soc
from .buffers import Buffer
from .sampling import Sample
from .trace import Trace


def weights_of(trace: Trace) -> Sequence[int] | repeat[int]:
    return trace.weights if isinstance(trace, Sample) else repeat(1)


class Traffic:
    """The `gm` bytes of one launch."""

    def __init__(self, traces: Sequence[Trace]) -> None:
        self.read: Counter[Buffer] = Counter()
        self.written: Counter[Buffer] = Counter()
        self._bypassed = 0
        self._first_reads: Counter[tuple[Buffer, int]] = Counter()
        self._readers: Counter[Buffer] = Counter()
        for trace in traces:
            first: dict[Buffer, int] = {}
            for (step, buffer, offset, _), weight in zip(trace.events, weights_of(trace), strict=False):
                if buffer is None:
                    continue
                size = step.gm_footprint.size * weight
                (self.written if step.gm_writes else self.read)[buffer] += size
                if not step.gm_writes:
                    first.setdefault(buffer, offset)
                    self._bypassed += size if isinstance(step.op, TransferOp) and step.op.bypass_l2 else 0
            self._first_reads.update(first.items())
            self._readers.update(first.keys())

    @property
    def reads_again(self) -> bool:
        return any(size > buffer.size for buffer, size in self.read.items())

    def ns_per_byte(self, soc: Soc, typical: Trace, resident: Collection[Buffer]) -> tuple[float, float]:
        """For reads and for writes. `resident` is what earlier launches left in L2."""
        timing = soc.timing
        distances, cores = _reuse_distances(typical), typical.kernel.cores
        in_step = {
            buffer for (buffer, _), count in self._first_reads.items() if count == self._readers[buffer]
        }
        time, brought = 0.0, 0
        for buffer, size in self.read.items():
            once, again = min(size, buffer.size), max(size - buffer.size, 0)
            time += once / (timing.l2_gbps if buffer in resident else timing.memory_read_gbps)
            brought += 0 if buffer in resident else once
            if buffer not in distances:
                time += again / (timing.memory_read_gbps * timing.shared_read_efficiency[buffer in in_step])
            elif min(distances[buffer] * cores, buffer.size) <= soc.l2_bytes:
                time += again / timing.l2_gbps
            else:
                time += again / timing.memory_read_gbps
        brought = max(brought - self._bypassed, 0) + self.written.total()
        return time / max(self.read.total(), 1), write_ns_per_byte(soc, brought)


def fair_shares(demands: Sequence[float]) -> list[float]:
    """How many times slower than alone each core is served, if those still at work share evenly."""
    factors, served = dict[float, float](), 0.0
    for rank, demand in enumerate(sorted(demands)):
        factors.setdefault(demand, served / demand + len(demands) - rank if demand else 1.0)
        served += demand
    return [factors[demand] for demand in demands]


def _reuse_distances(trace: Trace) -> dict[Buffer, int]:
    """For each buffer that a core reads twice at one offset, the bytes that it reads in between."""
    seen, distances, total = dict[tuple[Buffer, int], int](), dict[Buffer, int](), 0
    for (step, buffer, offset, _), weight in zip(trace.events, weights_of(trace), strict=False):
        if buffer is not None and not step.gm_writes:
            if (earlier := seen.setdefault((buffer, offset), total)) < total:
                distances.setdefault(buffer, total - earlier)
            total += step.gm_footprint.size * weight
    return distances
