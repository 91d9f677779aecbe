"""Chooses the schedule of an attention: the fastest, by a rough model, that fits and keeps the given fields."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from ....dialects.ascend import AttentionOp
from ....dialects.elements import Element
from ....dialects.fusion import GroupOp, Schedule
from ....dialects.locations import error_at
from ....dialects.sizes import spell
from ....dialects.tensor import tensor_type
from ....hardware.costs import launch_ns, mmad_cost, nanoseconds, sync_all_ns, vector_cost, write_ns_per_byte
from ....hardware.cube import FRACTAL_ROWS
from ....hardware.soc import Soc
from ....hardware.units import REPEAT_BLOCKS, Memory, ceil_div, round_up
from ..matmul.epilogue import vector_cores_each
from .tiles import LANES, MAX_KEYS, SCORE, Attention, Tiling

_FLOATS = (Element.F16, Element.BF16, Element.F32)
_MAX_ROWS = 256
_MAX_LEAD = 4
_EXPOSED = 0.3
"""The part of a vector core's loads that its work does not hide, fitted to the timing model."""
_SCORE_WORK = ("unary", "reduce_blocks", "default", "exp", "reduce_blocks", "unary")
"""What the vector unit does to each score: scale, maximum, subtract, exp, sum and cast."""
_FIXED_INSTRUCTIONS = 10
"""About how many others a chunk takes, and a step, and the merge of a part."""


def why_unfused(op: AttentionOp, soc: Soc) -> str | None:
    """Why no kernel can be written for the op as a whole, if so."""
    tensors = [tensor_type(value) for value in op.operands]
    if not (soc.cores.are_split and soc.cube_cores and soc.cube.has_nd_to_nz):
        return f"{soc.name} has one kind of core"
    if lacking := [each for each in (Memory.L0A, Memory.L0B, Memory.L0C) if not soc.capacity[each]]:
        return f"{soc.name} has no {lacking[0]}"
    if not all(isinstance(extent, int) and extent for tensor in tensors for extent in tensor.shape):
        return "an operand is empty"
    if others := [each.element for each in tensors if each.element not in (*_FLOATS, Element.I1)]:
        return f"the vector unit has no {others[0]}"
    if tensors[0].element.spelling not in soc.matmul_types:
        return f"the cube of {soc.name} has no {tensors[0].element}"
    whole = Attention.of(op)
    smallest = Tiling(whole, soc, 1, 1, min(whole.queries, FRACTAL_ROWS), min(whole.keys, LANES))
    problem = smallest.with_largest_chunk().problem()
    return problem and f"the smallest tile {problem}"


class AttentionSearch:
    """`cores` is for a group that does not give its own. Without `may_stack_heads`, a tile has one head."""

    def __init__(
        self, group: GroupOp, op: AttentionOp, soc: Soc, may_stack_heads: bool, cores: int | None = None
    ) -> None:
        if reason := why_unfused(op, soc):
            raise error_at(group, f"this attention cannot be one launch: {reason}")
        self._group, self._given, self._soc, self._whole = group, group.schedule, soc, Attention.of(op)
        self._sharers = self._whole.sharers if may_stack_heads else 1
        self._fixed_cores = self._given.cores or cores
        if problem := self._given_problem():
            raise error_at(group, problem)
        candidates = list(self._candidates())
        if not (fitting := [each for each in candidates if not each.problem()]):
            raise error_at(group, f"{_schedule(candidates[-1])} {candidates[-1].problem()}")
        self.best = min(fitting, key=time_ns)
        self.schedule = _schedule(self.best)

    @property
    def reason(self) -> str:
        best = self.best
        pairs = ", each a pair of tiles from opposite ends of the diagonal" if best.is_paired else ""
        units = f"{best.units:,} units of {best.period:,} steps{pairs}"
        return f"{units}; the fastest that fits, at about {time_ns(best) / 1000:,.1f} us"

    def _given_problem(self) -> str | None:
        given, whole, soc = self._given, self._whole, self._soc
        if given.cores and given.cores > soc.cube_cores:
            return f"cores = {given.cores} is more than the {soc.cube_cores} cube cores of {soc.name}"
        if given.lead and given.lead > _MAX_LEAD:
            return f"lead = {given.lead} must be from 1 to {_MAX_LEAD}"
        if given.tile and (problem := self._tile_problem(*given.tile)):
            return f"tile = {spell(given.tile)} {problem}"
        if given.vector_tile and len(given.vector_tile) != 1:
            return f"vector_tile = {spell(given.vector_tile)} must be one number, the rows of scores"
        if given.split and given.split > 1 and whole.is_causal:
            return f"split = {given.split} cannot work: the keys of a causal attention are not split"
        if given.split and given.split > (
            tiles := ceil_div(whole.keys, given.tile[3] if given.tile else LANES)
        ):
            return f"split = {given.split} is more than the {tiles} tiles of keys"
        if not any(self._shapes()):
            return (
                f"vector_tile = {spell(given.vector_tile or ())} must be all of a vector core's rows of a tile, "
                f"or a smaller multiple of {REPEAT_BLOCKS}"
            )
        return None

    def _tile_problem(self, batch: int, heads: int, queries: int, keys: int) -> str | None:
        whole = self._whole
        if batch > 1:
            return "must have one entry of the batch"
        if self._sharers % heads:
            return f"must have a number of heads that divides {self._sharers}, as they share one key head"
        if heads > 1 and queries < whole.queries:
            return f"has several heads, so it must have all {whole.queries:,} queries"
        if keys > MAX_KEYS or (keys < whole.keys and keys % LANES):
            return f"must have at most {MAX_KEYS} keys: all of them, or a multiple of {LANES}"
        return None

    def _shapes(self) -> Iterator[tuple[int, ...]]:
        """The heads, queries and keys of a tile, from large to small."""
        whole, given = self._whole, self._given
        cuts = [min(whole.queries, _MAX_ROWS >> halvings) for halvings in range(5)]
        most = min(self._sharers, _MAX_ROWS // whole.queries)
        stacks = [n for n in range(most, 1, -1) if self._sharers % n == 0]
        rows = [
            *((heads, whole.queries) for heads in stacks),
            *((1, queries) for queries in dict.fromkeys(cuts)),
        ]
        seen = min(round_up(whole.queries, LANES), whole.keys) if whole.is_causal else whole.keys
        widths = dict.fromkeys(min(seen, keys) for keys in (MAX_KEYS, MAX_KEYS // 2, 2 * LANES, LANES))
        shapes = [(*each, keys) for each, keys in product(rows, widths)]
        for heads, queries, keys in [given.tile[1:]] if given.tile else shapes:
            share = ceil_div(heads * queries, vector_cores_each(self._soc))
            (chunk,) = given.vector_tile or (share,)
            has_chunk = chunk == share or (chunk < share and chunk % REPEAT_BLOCKS == 0)
            if has_chunk and (given.split or 1) <= ceil_div(whole.keys, keys):
                yield heads, queries, keys

    def _candidates(self) -> Iterator[Tiling]:
        given, soc = self._given, self._soc
        cores = min(self._fixed_cores or soc.cube_cores, soc.cube_cores)
        for (heads, queries, keys), buffers in product(
            self._shapes(), [given.buffers] if given.buffers else (2, 1)
        ):
            shape = Tiling(self._whole, soc, cores, heads, queries, keys, buffers=buffers)
            shape = replace(shape, lead=given.lead or shape.lead)
            for split in [given.split] if given.split else self._splits(shape):
                tiling = replace(shape, split=split)
                rounds = ceil_div(tiling.units, cores)
                used = given.cores or (
                    min(cores, tiling.units) if self._fixed_cores else ceil_div(tiling.units, rounds)
                )
                tiling = replace(tiling, cores=used)
                yield (
                    replace(tiling, chunk=given.vector_tile[0])
                    if given.vector_tile
                    else tiling.with_largest_chunk()
                )

    def _splits(self, shape: Tiling) -> list[int]:
        """Keys are split only to give idle cores work."""
        if self._whole.is_causal or shape.units >= 2 * shape.cores:
            return [1]
        most = min(shape.key_tiles, ceil_div(2 * shape.cores, shape.units))
        return sorted({ceil_div(shape.key_tiles, ceil_div(shape.key_tiles, n)) for n in range(1, most + 1)})


def _schedule(tiling: Tiling) -> Schedule:
    return Schedule(
        cores=tiling.cores,
        tile=(1, tiling.heads, tiling.queries, tiling.keys),
        buffers=tiling.buffers,
        split=tiling.split,
        lead=tiling.lead,
        vector_tile=(tiling.chunk,),
    )


def time_ns(tiling: Tiling) -> float:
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


def _busy_ns(tiling: Tiling, keys: int) -> _Busy:
    soc, whole, timing = tiling.soc, tiling.attention, tiling.soc.timing
    features, size = whole.depth + whole.width, whole.element.size
    operands, weights = keys * features * size, 0 if tiling.weights_go_to_l1 else tiling.rows * keys * size
    # What the cube stores, and the part of that which goes through gm:
    sums, products = tiling.rows * (keys + whole.width) * SCORE.size, 0
    products += 0 if tiling.scores_go_to_ub else tiling.rows * keys * SCORE.size
    products += 0 if tiling.stores_to_ub else tiling.rows * whole.width * SCORE.size
    fractals = ceil_div(tiling.rows, FRACTAL_ROWS) * keys * features // FRACTAL_ROWS**2
    work = [*_SCORE_WORK, *("default",) * 2 * (whole.has_mask + bool(whole.bias))]
    scores, chunks = tiling.share * round_up(keys, LANES), ceil_div(tiling.share, tiling.chunk)
    others = (chunks + 2) * _FIXED_INSTRUCTIONS + chunks * (len(work) + keys // LANES)
    vector = sum(vector_cost(soc, name, SCORE.bits, scores).busy_ns for name in work) + others * _fixed_ns(
        soc
    )
    vector += 2 * vector_cost(soc, "default", SCORE.bits, tiling.share * whole.width).busy_ns
    readers = tiling.query_tiles * whole.sharers // tiling.heads
    tensors = whole.batch * whole.heads * (whole.queries + whole.keys // whole.sharers) * features * size
    rings = tiling.cores * (tiling.lead + 1) * (weights + products)
    shared = operands / readers / timing.memory_read_gbps + (operands + weights + products) / timing.l2_gbps
    shared += (weights + products) * write_ns_per_byte(soc, tensors + rings)
    return _Busy(
        cube_load=(operands + weights) / soc.cube.timing.load_gbps,
        multiply=mmad_cost(soc, fractals * size // 2, whole.element is SCORE).busy_ns,
        cube_store=sums / soc.cube.timing.store_gbps,
        vector_load=products / vector_cores_each(soc) / timing.load_gbps,
        vector=vector,
        memory=shared * tiling.cores,
    )
