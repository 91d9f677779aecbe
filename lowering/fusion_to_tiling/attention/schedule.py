"""Chooses the schedule of an attention: the fastest that fits and keeps the given fields."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from ....dialects.ascend import AttentionOp
from ....dialects.elements import Element
from ....dialects.fusion import GroupOp, Schedule
from ....dialects.locations import error_at
from ....dialects.sizes import spell
from ....dialects.tensor import tensor_type
from ....hardware.cube import FRACTAL_ROWS
from ....hardware.soc import Soc
from ....hardware.units import REPEAT_BLOCKS, Memory, ceil_div, round_up
from ..launch_lowering import vector_cores_each
from .tiles import MAX_KEYS, PER_REPEAT, Attention, AttentionTiling
from .timing import time_ns

_FLOATS = (Element.F16, Element.BF16, Element.F32)
_MAX_ROWS = 256
_MAX_LEAD = 4


def why_unfused(op: AttentionOp, soc: Soc) -> str | None:
    """Why no kernel can be written for the op as a whole, if so."""
    tensors = [tensor_type(value) for value in op.operands]
    if not (soc.cores.are_split and soc.cube_cores):
        return f"{soc.name} has one kind of core"
    if not soc.cube.has_nd_to_nz:
        return f"{soc.name} has no ND-to-NZ copy"
    if lacking := [each for each in (Memory.L0A, Memory.L0B, Memory.L0C) if not soc.capacity[each]]:
        return f"{soc.name} has no {lacking[0]}"
    if not all(isinstance(extent, int) and extent for tensor in tensors for extent in tensor.shape):
        return "an operand is empty"
    if others := [each.element for each in tensors if each.element not in (*_FLOATS, Element.I1)]:
        return f"the vector unit has no {others[0]}"
    if tensors[0].element.spelling not in soc.matmul_types:
        return f"the cube of {soc.name} has no {tensors[0].element}"
    attention = Attention.of(op)
    smallest = AttentionTiling(
        attention, soc, 1, 1, min(attention.queries, FRACTAL_ROWS), min(attention.keys, PER_REPEAT)
    )
    problem = smallest.with_largest_chunk().problem()
    return problem and f"the smallest tile {problem}"


class AttentionSearch:
    """`cores` is for a group that does not give its own. Without `may_stack_heads`, a tile has one head."""

    def __init__(
        self, group: GroupOp, op: AttentionOp, soc: Soc, may_stack_heads: bool, cores: int | None = None
    ) -> None:
        if reason := why_unfused(op, soc):
            raise error_at(group, f"this attention cannot be one launch: {reason}")
        self._group, self._given, self._soc, self._attention = group, group.schedule, soc, Attention.of(op)
        self._stackable_heads = self._attention.heads_per_key if may_stack_heads else 1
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
        given, attention, soc = self._given, self._attention, self._soc
        if given.cores and given.cores > soc.cube_cores:
            return f"cores = {given.cores} is more than the {soc.cube_cores} cube cores of {soc.name}"
        if given.lead and given.lead > _MAX_LEAD:
            return f"lead = {given.lead} must be from 1 to {_MAX_LEAD}"
        if given.tile and (problem := self._tile_problem(*given.tile)):
            return f"tile = {spell(given.tile)} {problem}"
        if given.vector_tile and len(given.vector_tile) != 1:
            return f"vector_tile = {spell(given.vector_tile)} must be one number, the rows of scores"
        if given.split and given.split > 1 and attention.is_causal:
            return f"split = {given.split} cannot work: the keys of a causal attention are not split"
        if given.split and given.split > (
            tiles := ceil_div(attention.keys, given.tile[3] if given.tile else PER_REPEAT)
        ):
            return f"split = {given.split} is more than the {tiles} tiles of keys"
        if not any(self._shapes()):
            return (
                f"vector_tile = {spell(given.vector_tile or ())} must be all of a vector core's rows of a tile, "
                f"or a smaller multiple of {REPEAT_BLOCKS}"
            )
        return None

    def _tile_problem(self, batch: int, heads: int, queries: int, keys: int) -> str | None:
        attention = self._attention
        if batch > 1:
            return "must have one entry of the batch"
        if self._stackable_heads % heads:
            return f"must have a number of heads that divides {self._stackable_heads}, as they share one key head"
        if heads > 1 and queries < attention.queries:
            return f"has several heads, so it must have all {attention.queries:,} queries"
        if keys > MAX_KEYS or (keys < attention.keys and keys % PER_REPEAT):
            return f"must have at most {MAX_KEYS} keys: all of them, or a multiple of {PER_REPEAT}"
        return None

    def _shapes(self) -> Iterator[tuple[int, ...]]:
        """The heads, queries and keys of a tile, from large to small."""
        attention, given = self._attention, self._given
        cuts = [min(attention.queries, _MAX_ROWS >> halvings) for halvings in range(5)]
        most = min(self._stackable_heads, _MAX_ROWS // attention.queries)
        stacks = [n for n in range(most, 1, -1) if self._stackable_heads % n == 0]
        rows = [
            *((heads, attention.queries) for heads in stacks),
            *((1, queries) for queries in dict.fromkeys(cuts)),
        ]
        seen = (
            min(round_up(attention.queries, PER_REPEAT), attention.keys)
            if attention.is_causal
            else attention.keys
        )
        widths = dict.fromkeys(
            min(seen, keys) for keys in (MAX_KEYS, MAX_KEYS // 2, 2 * PER_REPEAT, PER_REPEAT)
        )
        shapes = [(*each, keys) for each, keys in product(rows, widths)]
        for heads, queries, keys in [given.tile[1:]] if given.tile else shapes:
            share = ceil_div(heads * queries, vector_cores_each(self._soc))
            (chunk,) = given.vector_tile or (share,)
            has_chunk = chunk == share or (chunk < share and chunk % REPEAT_BLOCKS == 0)
            if has_chunk and (given.split or 1) <= ceil_div(attention.keys, keys):
                yield heads, queries, keys

    def _candidates(self) -> Iterator[AttentionTiling]:
        given, soc = self._given, self._soc
        cores = min(self._fixed_cores or soc.cube_cores, soc.cube_cores)
        for (heads, queries, keys), buffers in product(
            self._shapes(), [given.buffers] if given.buffers else (2, 1)
        ):
            shape = AttentionTiling(self._attention, soc, cores, heads, queries, keys, buffers=buffers)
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

    def _splits(self, shape: AttentionTiling) -> list[int]:
        """Keys are split only to give idle cores work."""
        if self._attention.is_causal or shape.units >= 2 * shape.cores:
            return [1]
        most = min(shape.key_tiles, ceil_div(2 * shape.cores, shape.units))
        return sorted({ceil_div(shape.key_tiles, ceil_div(shape.key_tiles, n)) for n in range(1, most + 1)})


def _schedule(tiling: AttentionTiling) -> Schedule:
    return Schedule(
        cores=tiling.cores,
        tile=(1, tiling.heads, tiling.queries, tiling.keys),
        buffers=tiling.buffers,
        split=tiling.split,
        lead=tiling.lead,
        vector_tile=(tiling.chunk,),
    )
