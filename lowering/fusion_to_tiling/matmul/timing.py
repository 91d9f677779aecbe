"""A closed form of the timing model for a product under one schedule, to compare schedules by.

Loads, multiplications, stores and the vector cores' work overlap from tile to tile. So a launch takes its first tile
from end to end, and then the slowest of those stages for each further tile of a core.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import gcd, prod
from typing import NamedTuple

from ....dialects.elements import Element
from ....dialects.fusion import WriteOp
from ....hardware.costs import launch_ns, mmad_cost, nanoseconds, on_chip_cost, store_cost, sync_all_ns
from ....hardware.cube import FRACTAL_ROWS
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, Memory, ceil_div, round_up
from ..cube.builder import block_elements, operand_bytes, stores_any_row
from ..launch_lowering import vector_cores_each
from .epilogue import TileEpilogue
from .product import Product

_OPS_A_STEP = 12
"""About how many instructions and flags the scalar unit issues for each step along k."""
_PROBE_ROWS, _PROBE_COLUMNS = 16, 128


@dataclass(frozen=True)
class CubeTiling:
    """A whole schedule but for the vector cores' tile. `k` is what one load of the right operand covers."""

    m: int
    n: int
    k: int
    lhs_depth: int
    step: int
    buffers: int
    inner_buffers: int
    split: int
    cores: int = 1
    unit_flag: bool = False
    sum_buffers: int = 1


class ElementCost(NamedTuple):
    """What one element of an epilogue takes of a vector core."""

    ns: float
    ub_bytes: float


class ProductTiming:
    def __init__(self, product: Product, soc: Soc) -> None:
        self.product, self._soc = product, soc

    def tiles(self, m: int, n: int) -> int:
        total_m, total_n, _ = self.product.mnk
        return prod(self.product.batch) * ceil_div(total_m, m) * ceil_div(total_n, n)

    def kept_sides(self, tiling: CubeTiling) -> tuple[bool, bool]:
        """For each operand, whether it stays in L1 from tile to tile, because one load covers all of it."""
        product, (m, n, k) = self.product, self.product.mnk
        if self.tiles(tiling.m, tiling.n) <= tiling.cores or tiling.split > 1:
            return False, False
        return (
            product.lhs.is_one_matrix and (tiling.m, tiling.lhs_depth) == (m, k),
            product.rhs.is_one_matrix and (tiling.n, tiling.k) == (n, k),
        )

    @cached_property
    def per_element(self) -> ElementCost:
        """Found by planning one small tile of the epilogue."""
        if not self.product.epilogue:
            return ElementCost(0.0, 0.0)
        height, width = self.product.as_written(self.product.mnk[:2])
        columns = min(_PROBE_COLUMNS, width)
        rows = min(_PROBE_ROWS * (_PROBE_COLUMNS // round_up(columns, FRACTAL_ROWS)), height)
        epilogue = TileEpilogue(self.product, self._soc, *self.product.as_written((rows, columns)))
        program = epilogue.programs(rows)[0]
        work, count = program.work, rows * columns
        store = 0.0 if self.product.is_transposed else work.store  # `_vector_ns` prices it for each tile
        return ElementCost(
            max(work.load, work.compute, store) / count, program.with_copies(2).ub_bytes / count
        )

    @property
    def epilogue_ns(self) -> float:
        """The time that one vector core would take for all of the epilogue."""
        return self.per_element.ns * prod(self.product.group.extents[:-1])

    def time_ns(self, tiling: CubeTiling) -> float:
        soc, product, work = self._soc, self.product, self.tiles(tiling.m, tiling.n) * tiling.split
        rounds, busy = ceil_div(work, tiling.cores), min(work, tiling.cores)
        depth = max(tiling.k, tiling.lhs_depth)
        loads = ceil_div(ceil_div(product.mnk[2], depth), tiling.split)
        covered = min(loads * depth, product.mnk[2])
        first_load, loading = self._loading_ns(tiling, busy)
        feed, multiply = _step_ns(soc, product.lhs.element, tiling.m, tiling.n, tiling.step)
        issue = nanoseconds(soc, _OPS_A_STEP * soc.timing.issue_cycles)
        steps, drain = covered / tiling.step, nanoseconds(soc, soc.cube.timing.mmad_latency_cycles)
        if tiling.inner_buffers == 1:
            computing = steps * max(feed + multiply + drain, issue)
        else:
            computing = steps * max(feed, multiply, issue)
        # A buffer in L1 is held from the start of its load to the end of its last step.
        held = first_load + feed + max(feed, multiply) * (depth / tiling.step - 1)
        loading = max(loading, held / tiling.buffers) * covered / depth
        rest = covered % depth
        if 0 < rest * product.lhs.element.size < BLOCK:  # such short rows are slow to load
            loading += self._loading_ns(replace(tiling, k=rest, lhs_depth=rest), busy)[1]
        storing = self._storing_ns(tiling, busy)
        if tiling.buffers == 1:
            latency = max(loading, computing) + multiply
        else:
            latency = first_load + max(computing, loading + computing / loads - loading / loads)
        # The next tile's first load overlaps this one's last steps, unless a deeper load holds up the others.
        overlaps = loads == 1 or tiling.k == tiling.lhs_depth
        period = max(loading, computing, latency / tiling.buffers) if overlaps else latency
        if tiling.sum_buffers > 1 or tiling.unit_flag:
            period = max(period, storing)
        else:
            period = max(period, storing + (latency - first_load if loads > 1 else computing))
        each = vector_cores_each(soc)
        handover = nanoseconds(soc, soc.cores.cross_latency_cycles) + 2 * soc.timing.transfer_latency_ns
        if tiling.split > 1:
            partials = prod(product.group.extents[:-1]) * tiling.split * product.sums.size
            reading = max(
                partials / soc.timing.load_gbps / (tiling.cores * each), partials / soc.timing.l2_gbps
            )
            meeting = sync_all_ns(soc, soc.cores.are_split) + 6 * soc.timing.transfer_latency_ns
            last = meeting + reading + tiling.split * issue + self.epilogue_ns / (tiling.cores * each)
        else:
            vector = self._vector_ns(tiling, busy * each)
            last = vector + handover * bool(vector)
            period = max(period, last / 2, vector)
            if vector and not soc.cores.are_split:  # the next tile's loads queue behind those of the epilogue
                period = latency + storing + last
        is_mixed = soc.cores.are_split and (tiling.split > 1 or bool(product.epilogue))
        launch = launch_ns(soc, tiling.cores * (1 + each * is_mixed), tiling.cores)
        return launch + latency + storing + (rounds - 1) * period + last

    def _vector_ns(self, tiling: CubeTiling, cores: int) -> float:
        """What a tile takes of one vector core. Short columns that split a block are far slower to store."""
        product, each = self.product, vector_cores_each(self._soc)
        if not product.is_transposed:
            return self.per_element.ns * tiling.m * tiling.n / min(each, tiling.m)
        columns, storing = min(round_up(ceil_div(tiling.n, each), FRACTAL_ROWS), tiling.n), 0.0
        for write in (op for op in product.epilogue if isinstance(op, WriteOp)):
            size, (offset, strides) = write.tensor.element.size, write.access
            alignment = gcd(self._soc.timing.line_bytes, gcd(offset, tiling.m, strides[-1]) * size)
            lengths = tiling.m, product.mnk[0] % tiling.m or tiling.m
            storing += max(
                store_cost(self._soc, columns, n * size, alignment, cores).busy_ns for n in lengths
            )
        return max(self.per_element.ns * tiling.m * columns, storing)

    def _loading_ns(self, tiling: CubeTiling, cores: int) -> tuple[float, float]:
        """For both operands and the depth of the deeper load: until they are in L1, and what that takes of MTE2."""
        soc, product, (m, n, k) = self._soc, self.product, self.product.mnk
        depth, busy, charged, latency = max(tiling.k, tiling.lhs_depth), 0.0, 0.0, 0.0
        sides = (product.lhs, tiling.m, tiling.lhs_depth), (product.rhs, tiling.n, tiling.k)
        for (operand, outer, own), is_kept in zip(sides, self.kept_sides(tiling), strict=True):
            cost = operand.load_cost(soc, outer, own)
            loads = cores / self.tiles(tiling.m, tiling.n) if is_kept else depth / own
            busy, charged = busy + cost.busy_ns * loads, charged + cost.read_bytes * loads
            latency = max(latency, cost.latency_ns)
        read = prod(product.batch) * k * (m * ceil_div(n, tiling.n) + n * ceil_div(m, tiling.m))
        cold = min((product.lhs.gm_bytes + product.rhs.gm_bytes) / (read * product.lhs.element.size), 1)
        byte_ns = cold / soc.timing.memory_read_gbps + (1 - cold) / soc.timing.l2_gbps
        loading = max(busy, charged * byte_ns * cores)
        return loading + latency, loading

    def _storing_ns(self, tiling: CubeTiling, cores: int) -> float:
        soc, product, total = self._soc, self.product, 0.0
        ends = [(write.tensor.element.size, write.access.strides[-2]) for write in product.stores]
        ends += [(load.result.type.element.size, 0) for load in product.loads]
        for size, pitch in ends if tiling.split == 1 else [(product.sums.size, 0)]:
            alignment = (
                pitch * size | tiling.n * size * (tiling.n < product.mnk[1])
            ) or soc.timing.line_bytes
            bursts, columns = (tiling.m, tiling.n)
            if not stores_any_row(soc):
                bursts, columns = tiling.m * ceil_div(tiling.n, FRACTAL_ROWS), FRACTAL_ROWS
            elif pitch == tiling.n:  # whole rows are one burst
                bursts, columns, alignment = 1, tiling.m * tiling.n, tiling.m * alignment
            cost = store_cost(soc, bursts, columns * size, alignment & -alignment, cores, Memory.L0C)
            cycles = tiling.m * tiling.n / soc.cube.timing.fixpipe_elements_per_cycle
            total += max(
                cost.busy_ns, nanoseconds(soc, cycles), cost.write_bytes * cores / soc.timing.l2_gbps
            )
        return total


@cache
def _step_ns(soc: Soc, element: Element, m: int, n: int, k: int) -> tuple[float, float]:
    """What one step along k takes of MTE1, and of M."""
    sides = ((Memory.L0A, m), (Memory.L0B, n))
    feed = sum(
        on_chip_cost(soc, (Memory.L1, to), operand_bytes(element, outer, k, False)).busy_ns
        for to, outer in sides
    )
    rows, columns = ceil_div(m, FRACTAL_ROWS), ceil_div(n, FRACTAL_ROWS)
    cost = mmad_cost(soc, rows * columns * ceil_div(k, block_elements(element)), element is Element.F32)
    return feed, cost.busy_ns + cost.latency_ns * (rows * columns < soc.cube.pipelined_fractals)
