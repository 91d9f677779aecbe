"""How a schedule cuts an attention into steps, and the buffers that a step needs.

A *step* is one tile of scores: some query rows against some keys. A *unit* is the steps that one core takes in a
row, and the cores take the units in turn. A unit is

- the keys of one tile of rows, or one part of them if the keys are split; or
- under a causal mask, two tiles of rows from opposite ends. Each stops at the diagonal, so all units are about
  equally long.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ....dialects.ascend import AttentionOp
from ....dialects.elements import Element
from ....dialects.tensor import static, tensor_type
from ....hardware.cube import FRACTAL_ROWS
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, REPEAT_BLOCKS, REPEAT_BYTES, Memory, ceil_div, round_up
from ..cube.builder import sums_bytes, tile_bytes
from ..launch_lowering import vector_cores_each

SCORE = Element.F32
PER_REPEAT = REPEAT_BYTES // SCORE.size
"""The scores in one repeat. Rows of scores are padded to whole repeats."""
MAX_KEYS = PER_REPEAT * REPEAT_BLOCKS
"""The longest row whose blocks have one repeat of results."""


@dataclass(frozen=True)
class Attention:
    """The sizes and types of an `ascend.attention`, which decide whether a schedule fits."""

    batch: int
    heads: int
    queries: int
    keys: int
    heads_per_key: int
    """How many query heads share a key head."""
    depth: int
    """The features of a query or a key."""
    width: int
    """The features of a value."""
    element: Element
    is_causal: bool
    has_mask: bool
    bias: Element | None

    @staticmethod
    def of(op: AttentionOp) -> Attention:
        batch, heads, queries, keys = static(op.scores_shape)
        key, value = tensor_type(op.key), tensor_type(op.value)
        return Attention(
            batch=batch,
            heads=heads,
            queries=queries,
            keys=keys,
            heads_per_key=heads // key.static_shape[1],
            depth=key.static_shape[3],
            width=value.static_shape[3],
            element=key.element,
            is_causal=op.causal is not None,
            has_mask=op.mask is not None,
            bias=tensor_type(op.bias).element if op.bias else None,
        )

    @property
    def padded_width(self) -> int:
        return round_up(self.width, FRACTAL_ROWS)


class Buffer(NamedTuple):
    memory: Memory
    size: int
    copies: int = 1


class InnerTile(NamedTuple):
    """How one of the two products goes through L0: so many columns at a time, each summed so much at a time."""

    n: int
    k: int
    instructions: int
    """The instructions that a whole tile takes."""
    lhs: Buffer
    rhs: Buffer
    sums: Buffer


@dataclass(frozen=True)
class AttentionTiling:
    """An attention with all of its schedule. A tile has several heads only if it has all their queries."""

    attention: Attention
    soc: Soc
    cores: int
    heads: int
    queries: int
    keys: int
    split: int = 1
    buffers: int = 1
    lead: int = 2
    chunk: int = REPEAT_BLOCKS
    """The rows of scores that a vector core takes at a time."""

    @property
    def rows(self) -> int:
        return self.heads * self.queries

    @property
    def share(self) -> int:
        """The rows of each vector core."""
        return ceil_div(self.rows, vector_cores_each(self.soc))

    @property
    def stores_to_ub(self) -> bool:
        """Whether the cube hands its second product straight to the vector cores, and not through `gm`."""
        return (Memory.L0C, Memory.UB) in self.soc.paths

    @property
    def scores_go_to_ub(self) -> bool:
        """Whether it does so with the scores too, for which a vector core must take all its rows at once."""
        return self.stores_to_ub and self.chunk == self.share

    @property
    def weights_go_to_l1(self) -> bool:
        """Whether the vector cores write the weights into L1, and not through `gm`.

        The cast to 16 bits then puts them in fractals, which pays unless the rows are few.
        """
        element, soc = self.attention.element, self.soc
        size = tile_bytes(element, (self.rows, self.padded_keys)) * (self.lead + 1)
        has_room = (Memory.UB, Memory.L1) in soc.paths and 2 * size <= soc.usable(Memory.L1)
        return has_room and element.bits == 16 and self.share >= FRACTAL_ROWS

    @property
    def column_pitch(self) -> int:
        """The blocks from one column of a chunk's fractals to the next. An odd number spreads them over the banks."""
        return self.chunk | 1

    @property
    def padded_keys(self) -> int:
        return round_up(self.keys, PER_REPEAT)

    @property
    def query_tiles(self) -> int:
        return ceil_div(self.attention.queries, self.queries)

    @property
    def head_tiles(self) -> int:
        """Those of all of the batch."""
        return self.attention.batch * self.attention.heads // self.heads

    @property
    def is_paired(self) -> bool:
        """Tiles are not paired while each can have a core of its own."""
        return (
            self.attention.is_causal
            and self.query_tiles > 1
            and self.head_tiles * self.query_tiles > self.cores
        )

    @property
    def query_units(self) -> int:
        return ceil_div(self.query_tiles, 2) if self.is_paired else self.query_tiles

    @property
    def units(self) -> int:
        return self.head_tiles * self.query_units * self.split

    def seen_keys(self, query_tile: int) -> int:
        """The keys that a tile of rows goes through: under a causal mask, up to the diagonal, in whole repeats."""
        attention = self.attention
        end = round_up(min((query_tile + 1) * self.queries, attention.queries), PER_REPEAT)
        return min(end, attention.keys) if attention.is_causal else attention.keys

    @property
    def key_tiles(self) -> int:
        """The most that a tile of rows has."""
        return ceil_div(self.seen_keys(self.query_tiles - 1), self.keys)

    @cached_property
    def period(self) -> int:
        """The steps of a unit. A shorter unit ends with idle steps."""
        if not self.is_paired:
            return ceil_div(self.key_tiles, self.split)
        # Pairs get no shorter towards the middle, apart from rounding, which repeats within `keys` tiles.
        pairs, last = self.query_tiles // 2, self.query_tiles - 1
        return max(
            ceil_div(self.seen_keys(tile), self.keys) + ceil_div(self.seen_keys(last - tile), self.keys)
            for tile in range(max(pairs - self.keys, 0), pairs)
        )

    @cached_property
    def scoring(self) -> InnerTile:
        return self._inner_tile(self.keys, self.attention.depth)

    @cached_property
    def weighing(self) -> InnerTile:
        return self._inner_tile(self.attention.width, self.keys)

    def _inner_tile(self, n: int, k: int) -> InnerTile:
        """The fewest instructions within half of each memory, so that neither product waits for the other's buffers."""
        element, options = self.attention.element, list[InnerTile]()
        for n_step in _steps(n):
            for k_step in _steps(k):
                count = ceil_div(n, n_step) * ceil_div(k, k_step)
                lhs = Buffer(Memory.L0A, tile_bytes(element, (self.rows, k_step)), 1 + (k_step < k))
                rhs = Buffer(Memory.L0B, tile_bytes(element, (n_step, k_step)), 1 + (count > 1))
                sums = Buffer(Memory.L0C, sums_bytes(self.rows, n_step), 1 + (n_step < n))
                options.append(InnerTile(n_step, k_step, count, lhs, rhs, sums))

        def rank(tile: InnerTile) -> tuple[float, int, bool]:
            buffers = tile.lhs, tile.rhs, tile.sums
            fill = max(2 * each.size * each.copies / self.soc.usable(each.memory) for each in buffers)
            return max(fill, 1), tile.instructions, tile.n < n and tile.k < k

        return min(options, key=rank)

    @property
    def column_bytes(self) -> int:
        """Of one number for each row of a vector core."""
        return round_up(self.share * SCORE.size)

    @property
    def block_bytes(self) -> int:
        """Of one block for each."""
        return self.column_bytes * REPEAT_BLOCKS

    @property
    def sums_bytes(self) -> int:
        """Of a vector core's rows of the result, before they are divided."""
        return self.share * self.attention.padded_width * SCORE.size

    @property
    def has_result_buffer(self) -> bool:
        """Where rows take several steps, their result is rare, and is stored from the buffer of the last product."""
        return self.key_tiles == 1 or self.stores_to_ub

    def all_buffers(self) -> dict[str, Buffer]:
        """By name. The search adds them up, and the kernel allocates those that it uses."""
        attention, element = self.attention, self.attention.element
        buffers = {
            name: Buffer(Memory.L1, tile_bytes(element, shape), copies)
            for name, shape, copies in (
                ("queries_l1", (self.rows, attention.depth), 1),
                ("keys_l1", (self.keys, attention.depth), self.buffers),
                ("values_l1", (self.keys, attention.width), self.buffers),
                ("weights_l1", (self.rows, self.padded_keys), self.lead + 1)
                if self.weights_go_to_l1
                else ("weights_l1", (self.rows, self.keys), self.buffers),
            )
        }
        for name, tile in (("scoring", self.scoring), ("weighing", self.weighing)):
            buffers |= {f"{name}_lhs": tile.lhs, f"{name}_rhs": tile.rhs, f"{name}_sums": tile.sums}
        return buffers | self._vector_buffers()

    def _vector_buffers(self) -> dict[str, Buffer]:
        attention, size = self.attention, self.attention.element.size
        rows, copies = round_up(self.chunk, REPEAT_BLOCKS), 1 + (self.chunk < self.share)
        count = round_up(self.chunk * self.padded_keys, 2 * PER_REPEAT)
        sizes = {
            "block_results": count * SCORE.size // REPEAT_BLOCKS,
            "row_blocks": rows * BLOCK,
            "blocks": self.block_bytes,
            "peaks": self.column_bytes,
            "totals": self.column_bytes,
            "inverses": self.column_bytes,
            "sums": self.sums_bytes,
        }
        weights = self.column_pitch * self.padded_keys if self.weights_go_to_l1 else count
        buffers = {
            "scores": Buffer(Memory.UB, count * SCORE.size, 2 if self.stores_to_ub else copies),
            "weights": Buffer(Memory.UB, weights * size, copies),
            "incoming": Buffer(Memory.UB, self.sums_bytes, 1 + self.stores_to_ub),
            "statistics": Buffer(Memory.UB, 3 * self.column_bytes, self.lead + 1),
        }
        if self.has_result_buffer:
            sizes["result"] = self.sums_bytes // SCORE.size * size
        if self.split > 1:
            sizes["part_statistics"] = 3 * self.column_bytes
        if attention.is_causal:
            sizes |= dict.fromkeys(("ramp", "positions"), self.padded_keys * SCORE.size + self.column_bytes)
            sizes |= {
                "limits": self.column_bytes,
                "limit_blocks": self.block_bytes,
                "visible": rows * PER_REPEAT // 8,
            }
        if attention.has_mask:
            buffers["mask"] = Buffer(Memory.UB, count, copies)
            sizes |= {"mask_f16": count * 2, "mask_bits": count // 8, "mask_blocks": rows * BLOCK}
        if attention.bias:
            buffers["bias"] = Buffer(Memory.UB, count * attention.bias.size, copies)
            sizes |= {"bias_blocks": rows * BLOCK} | (
                {} if attention.bias is SCORE else {"bias_f32": count * SCORE.size}
            )
        if attention.has_mask or attention.bias:
            sizes |= {"row_floats": rows * BLOCK * SCORE.size, "row_values": rows * SCORE.size}
        return buffers | {name: Buffer(Memory.UB, size) for name, size in sizes.items()}

    def problem(self) -> str | None:
        """Why it does not fit the chip."""
        soc, needs = self.soc, dict[Memory, int]()
        for memory, size, copies in self.all_buffers().values():
            needs[memory] = needs.get(memory, 0) + round_up(size, soc.alignment[memory]) * copies
        for memory, size in needs.items():
            usable = soc.usable(memory, is_mixed=True)
            if size > usable:
                return f"needs {size:,} bytes of {memory.name}, and {soc.name} has {usable:,}"
        if self.share > soc.limits.repeats:
            return f"gives a vector core {self.share} rows, and an instruction repeats {soc.limits.repeats} times"
        if self.attention.padded_width * SCORE.size > soc.limits.repeat_stride * BLOCK:
            return f"has rows of {self.attention.width:,} features, which is more than a repeat can step over"
        return None

    def with_largest_chunk(self) -> AttentionTiling:
        """The smallest, if none fits."""
        counts = range(1, ceil_div(self.share, REPEAT_BLOCKS) + 1)
        chunks = dict.fromkeys(
            min(round_up(ceil_div(self.share, n), REPEAT_BLOCKS), self.share) for n in counts
        )
        *larger, smallest = (replace(self, chunk=chunk) for chunk in chunks)
        return next((each for each in larger if not each.problem()), smallest)


def _steps(extent: int) -> list[int]:
    """The extent, and the powers of two below it that are whole fractals."""
    return [extent, *(step for power in range(8) if (step := FRACTAL_ROWS << power) < extent)]
