"""What one instruction costs. The timing model and the lowering's choices both rest on these formulas."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from math import gcd
from typing import NamedTuple

from .soc import Soc
from .units import BLOCK, REPEAT_BLOCKS, REPEAT_BYTES, Memory, ceil_div

SLOW_STORE_BYTES = 512
"""The longest row whose store is slow if it splits a block, in the vendor's performance model."""


class Cost(NamedTuple):
    busy_ns: float
    """How long the instruction occupies its pipe, with memory to itself."""
    latency_ns: float = 0.0
    """How much later its result is complete. The pipe is free meanwhile."""
    read_bytes: float = 0.0
    write_bytes: float = 0.0
    """With `read_bytes`, the bandwidth that it takes from all cores, overheads included."""
    issue_ns: float = 0.0
    """How long the scalar unit takes to get to it and issue it. Only the timing of a launch fills this in."""


def nanoseconds(soc: Soc, cycles: float) -> float:
    return cycles * 1000 / soc.clock_mhz


def load_cost(soc: Soc, bursts: int, length: int, alignment: int, into: Memory = Memory.UB) -> Cost:
    """A copy from `gm` whose bursts all start at multiples of `alignment`."""
    timing = soc.timing
    charged = bursts * _charged(soc, length, alignment)
    moved = bursts * timing.short_load_bytes if length < BLOCK else charged
    rate = soc.cube.timing.load_gbps if into is Memory.L1 else timing.load_gbps
    busy = max(timing.transfer_issue_ns, bursts * timing.burst_ns, moved / rate)
    return Cost(busy, timing.transfer_latency_ns, read_bytes=max(charged, moved))


def store_cost(
    soc: Soc, bursts: int, length: int, alignment: int, cores: int, source: Memory = Memory.UB
) -> Cost:
    """A copy to `gm`. Short rows that split a block are slow, and slower with more cores at work."""
    timing = soc.timing
    charged = bursts * _charged(soc, length, alignment)
    rate = soc.cube.timing.store_gbps if source is Memory.L0C else timing.store_gbps
    busy = max(timing.transfer_issue_ns, bursts * timing.burst_ns, charged / rate)
    if length < BLOCK:
        alone, crowded = timing.short_store_cycles
        cycles = alone + (crowded - alone) * (cores - 1) / max(soc.vector_cores - 1, 1)
        busy = max(busy, nanoseconds(soc, bursts * cycles))
    elif length <= SLOW_STORE_BYTES and gcd(length, alignment) % BLOCK:
        busy = max(busy, nanoseconds(soc, bursts * length * timing.unaligned_store_cycles_per_byte))
    return Cost(busy, timing.transfer_latency_ns, write_bytes=charged)


def vector_cost(soc: Soc, operation: str, bits: int, count: float) -> Cost:
    """`count` elements of this width. Without an entry for the width, the one for 32 bits stands."""
    table = soc.timing.vector
    if bits == 64:  # assumed: as two elements of 32 bits
        bits, count = 32, 2 * count
    keys = (f"{operation}.{bits}", operation, f"default.{bits}", "default")
    each, fixed = next(table[key] for key in keys if key in table)
    return Cost(nanoseconds(soc, each * count + fixed))


def arithmetic_cost(soc: Soc, function: str, tensors: int, bits: int, count: int) -> Cost:
    """An elementwise function that reads this many buffers."""
    known = function in soc.timing.vector or tensors > 1
    return vector_cost(soc, function if known else "unary", bits, count)


def bank_conflict_ns(soc: Soc, repeats: int, block_strides: Sequence[int]) -> float:
    """What a vector instruction loses because the 8 blocks of a repeat take turns at the banks of UB."""
    banks = soc.timing.ub_banks
    turns = (ceil_div(8 * gcd(stride, banks), banks) for stride in block_strides if stride and banks)
    return nanoseconds(soc, repeats * (max(turns, default=1) - 1))


class SourceBlocks(NamedTuple):
    """The blocks of UB that a vector instruction reads from one source."""

    first: int
    block_stride: int = 1
    repeat_stride: int = REPEAT_BLOCKS


def operand_conflict_ns(
    soc: Soc, unhindered_ns: float, repeats: int, blocks: int, sources: tuple[SourceBlocks, SourceBlocks]
) -> float:
    """What an instruction loses because its two sources take turns at the banks, with `blocks` blocks a repeat.

    `unhindered_ns` is what its repeats take anyway, so slow arithmetic hides the turns. Assumed: two sources that
    are the same are read once.
    """
    banks = soc.timing.ub_banks
    if not (banks and soc.timing.ub_sources_conflict) or sources[0] == sources[1]:
        return 0.0
    a, b = sources
    relative = a._replace(first=0), b._replace(first=(b.first - a.first) % banks)
    turns = _mean_turns(banks, min(repeats, banks), blocks, relative)
    return max(nanoseconds(soc, repeats * turns) - unhindered_ns, 0.0) if turns > 1 else 0.0


@lru_cache(maxsize=4096)
def _mean_turns(banks: int, repeats: int, blocks: int, sources: tuple[SourceBlocks, ...]) -> float:
    """A repeat takes a cycle for each block that it reads from its busiest bank."""
    turns = 0
    for repeat in range(repeats):
        reads = Counter[int]()
        for first, block_stride, repeat_stride in sources:
            start = first + repeat * repeat_stride
            reads.update((start + at * block_stride) % banks for at in range(blocks if block_stride else 1))
        turns += max(reads.values())
    return turns / repeats


def routine_cost(soc: Soc, routine: str, bits: int, count: int, scratch: int) -> Cost:
    """With less `scratch` than one pass takes, each further pass pays the fixed costs again."""
    passes = ceil_div(count * bits // 8 * soc.scratch_factor(routine, bits), max(scratch, 1))
    again = max(passes - 1, 0) * vector_cost(soc, routine, bits, 0).busy_ns
    return Cost(vector_cost(soc, routine, bits, count).busy_ns + again)


def cast_cost(soc: Soc, source_bits: int, result_bits: int, count: int) -> Cost:
    kind = "convert" if source_bits == result_bits else "widen" if source_bits < result_bits else "narrow"
    return vector_cost(soc, kind, min(max(min(source_bits, result_bits), 8), 32), count)


def block_copy_cost(soc: Soc, bursts: int, length: int) -> Cost:
    """A copy within UB. Assumed: each burst takes at least a cycle."""
    return vector_cost(soc, "copy", 32, bursts * max(length, 8 * BLOCK) / 4)


def transpose_cost(soc: Soc, repeats: int) -> Cost:
    """Each repeat turns 16 blocks, which is 128 words."""
    return vector_cost(soc, "transpose", 32, repeats * 128)


def on_chip_cost(soc: Soc, path: tuple[Memory, Memory], size: int) -> Cost:
    """A copy on the cube side that writes `size` bytes."""
    rate = soc.cube.timing.rates.get(path, soc.timing.on_chip_bytes_per_cycle)
    return Cost(nanoseconds(soc, size / rate), soc.timing.transfer_issue_ns)


def nd_to_nz_cost(soc: Soc, rows: int, length: int, pitch: int, alignment: int) -> Cost:
    """A load of rows into fractals. Assumed: rows of whole blocks that touch in `gm` are read as one burst."""
    if rows == 1 or (pitch == length and length % BLOCK == 0):
        rows, length, pitch = 1, rows * length, 0
    timing, cost = soc.cube.timing, load_cost(soc, rows, length, gcd(alignment, pitch), Memory.L1)
    converting = rows * (timing.nz_row_ns + length / timing.load_gbps)
    return cost._replace(busy_ns=max(cost.busy_ns, converting), latency_ns=timing.nz_latency_ns)


def mmad_cost(soc: Soc, steps: int, is_f32: bool) -> Cost:
    """`steps` products of one fractal with another. The latency is hidden when another `Mmad` follows."""
    timing = soc.cube.timing
    step = (timing.f32_cycles if is_f32 else 1) * 16**3 / soc.timing.matmul_macs_per_cycle
    return Cost(
        nanoseconds(soc, steps * step + timing.mmad_issue_cycles),
        nanoseconds(soc, timing.mmad_latency_cycles),
    )


def matmul_cost(soc: Soc, products: int, bits: int) -> Cost:
    return Cost(
        nanoseconds(soc, products * bits / 16 / soc.timing.matmul_macs_per_cycle),
        soc.timing.transfer_issue_ns,
    )


def cube_peak_tflops(soc: Soc, bits: int, cycles: float = 1) -> float:
    """Of all cube units together, on operands of this width, if a product of two fractals takes `cycles`."""
    per_cycle = 2 * soc.timing.matmul_macs_per_cycle * 16 / bits / cycles
    return per_cycle * soc.cube_cores * soc.clock_mhz / 1e6


def vector_peak_tflops(soc: Soc, bits: int) -> float:
    """Of all vector units together, at one repeat a cycle."""
    return REPEAT_BYTES * 8 / bits * soc.vector_cores * soc.clock_mhz / 1e6


def scalar_cost(soc: Soc, accesses: int) -> Cost:
    return Cost(nanoseconds(soc, accesses * soc.timing.scalar_access_cycles))


def launch_ns(soc: Soc, cores: int, cube_cores: int = 0) -> float:
    """`cube_cores` are among the `cores`."""
    timing = soc.timing
    return 1000 * (timing.launch_us + cores * timing.core_launch_us + cube_cores * timing.cube_launch_us)


def sync_all_ns(soc: Soc, is_mixed: bool) -> float:
    """From the last core's arrival until all go on. In a mixed launch, vector cores meet through their cube core."""
    return soc.cores.all_cores_latency_ns + 2 * is_mixed * nanoseconds(soc, soc.cores.cross_latency_cycles)


def aicpu_ns(soc: Soc, elements: int) -> float:
    return 1000 * soc.timing.aicpu_launch_us + elements * soc.timing.aicpu_ns_per_element


def write_ns_per_byte(soc: Soc, brought: float) -> float:
    """What a written byte costs a launch that brings this many bytes into L2, by reads and writes together.

    Writes stay in L2 for as long as all of that fits. Past that they are pushed out to memory in proportion.
    """
    timing = soc.timing
    kept = min(1.0, timing.l2_write_share * soc.l2_bytes / brought) if brought else 1.0
    return kept / timing.l2_gbps + (1 - kept) / timing.memory_write_gbps


def _charged(soc: Soc, length: int, alignment: int) -> float:
    line = min(soc.timing.line_bytes, 1 << max(length.bit_length() - 1, 0))
    return length + soc.timing.burst_bytes + (line if alignment < line else 0)
