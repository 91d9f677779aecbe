"""A rough closed form of the time that an attention takes under one schedule, to compare schedules by."""

from __future__ import annotations

from typing import NamedTuple

from ....hardware.costs import launch_ns, mmad_cost, nanoseconds, sync_all_ns, vector_cost, write_ns_per_byte
from ....hardware.cube import FRACTAL_ROWS
from ....hardware.soc import Soc
from ....hardware.units import ceil_div, round_up
from ..launch_lowering import vector_cores_each
from .tiles import PER_REPEAT, SCORE, AttentionTiling

_EXPOSED = 0.3
"""The part of a vector core's loads that its work does not hide, fitted to the timing model."""
_SCORE_WORK = ("unary", "reduce_blocks", "default", "exp", "reduce_blocks", "unary")
"""What the vector unit does to each score: scale, maximum, subtract, exp, sum and cast."""
_FIXED_INSTRUCTIONS = 10
"""About how many others a chunk takes, and a step, and the merge of a part."""


def time_ns(tiling: AttentionTiling) -> float:
    """The longest unit sets the pace. Steps overlap, so all but the first cost what their busier core does."""
    soc, last = tiling.soc, tiling.query_tiles - 1
    tiles = [0, last] if tiling.is_paired else [last]
    steps = ceil_div(tiling.key_tiles, tiling.split) + tiling.is_paired
    keys = ceil_div(sum(map(tiling.seen_keys, tiles)), tiling.split * steps)
    if tiling.split > 1:
        keys = tiling.keys
    busy = _busy_ns(tiling, keys)
    latency = soc.timing.transfer_latency_ns
    # A step passes between the cores three times, each with a flag, and with a store and a load if through `gm`.
    in_gm = 3 - tiling.scores_go_to_ub - tiling.weights_go_to_l1 - tiling.stores_to_ub
    chain = (
        sum(busy) - busy.memory + 4 * latency * in_gm + 3 * nanoseconds(soc, soc.cores.cross_latency_cycles)
    )
    # With one buffer the cube's loads wait for its last product. A vector core's first load waits for its last step.
    loading, working = max(busy.cube_load, busy.memory), max(busy.multiply, busy.cube_store)
    cube = max(loading, working) + min(loading, working) / tiling.buffers
    step = max(cube, busy.vector + _EXPOSED * busy.vector_load, chain / (tiling.lead + 1))
    merge = 2 * latency + tiling.sums_bytes / soc.timing.load_gbps + 2 * _FIXED_INSTRUCTIONS * _fixed_ns(soc)
    merges = (
        tiling.split * ceil_div(tiling.units // tiling.split, tiling.cores) + 2 if tiling.split > 1 else 0
    )
    rounds = ceil_div(tiling.units, tiling.cores)
    launch = launch_ns(soc, tiling.cores * (1 + vector_cores_each(soc)), tiling.cores)
    meeting = sync_all_ns(soc, is_mixed=True) if tiling.split > 1 else 0.0
    return launch + chain + (rounds * steps - 1) * step + meeting + merges * merge


def _fixed_ns(soc: Soc) -> float:
    return vector_cost(soc, "default", SCORE.bits, 0).busy_ns + nanoseconds(soc, 2 * soc.timing.issue_cycles)


class _Busy(NamedTuple):
    """The nanoseconds that a step takes of each pipe, and of the memory that the cores share."""

    cube_load: float
    multiply: float
    cube_store: float
    vector_load: float
    vector: float
    memory: float


def _busy_ns(tiling: AttentionTiling, keys: int) -> _Busy:
    soc, attention, timing = tiling.soc, tiling.attention, tiling.soc.timing
    features, size = attention.depth + attention.width, attention.element.size
    operands, weights = keys * features * size, 0 if tiling.weights_go_to_l1 else tiling.rows * keys * size
    # What the cube stores, and the part of that which goes through gm:
    sums = tiling.rows * (keys + attention.width) * SCORE.size
    products = 0 if tiling.scores_go_to_ub else tiling.rows * keys * SCORE.size
    products += 0 if tiling.stores_to_ub else tiling.rows * attention.width * SCORE.size
    fractals = ceil_div(tiling.rows, FRACTAL_ROWS) * keys * features // FRACTAL_ROWS**2
    work = [*_SCORE_WORK, *("default",) * 2 * (attention.has_mask + bool(attention.bias))]
    scores, chunks = tiling.share * round_up(keys, PER_REPEAT), ceil_div(tiling.share, tiling.chunk)
    others = (chunks + 2) * _FIXED_INSTRUCTIONS + chunks * (len(work) + keys // PER_REPEAT)
    vector = sum(vector_cost(soc, name, SCORE.bits, scores).busy_ns for name in work) + others * _fixed_ns(
        soc
    )
    vector += 2 * vector_cost(soc, "default", SCORE.bits, tiling.share * attention.width).busy_ns
    readers = tiling.query_tiles * attention.heads_per_key // tiling.heads
    tensors = (
        attention.batch
        * attention.heads
        * (attention.queries + attention.keys // attention.heads_per_key)
        * features
        * size
    )
    rings = tiling.cores * (tiling.lead + 1) * (weights + products)
    shared = operands / readers / timing.memory_read_gbps + (operands + weights + products) / timing.l2_gbps
    shared += (weights + products) * write_ns_per_byte(soc, tensors + rings)
    return _Busy(
        cube_load=(operands + weights) / soc.cube.timing.load_gbps,
        multiply=mmad_cost(soc, fractals * size // 2, attention.element is SCORE).busy_ns,
        cube_store=sums / soc.cube.timing.store_gbps,
        vector_load=products / vector_cores_each(soc) / timing.load_gbps,
        vector=vector,
        memory=shared * tiling.cores,
    )
