"""Searches for the schedule of a product.

The candidates are tiles in m and n that cut the product evenly, each with the deepest step that fits L0 and several
depths in L1. A product of few rows thus gets a narrow strip of weights for each core. Where the tiles are fewer than
the cores, k may be split too. The vector cores' work is priced by the element, and planned for the best candidate.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import ceil, prod, sqrt

from ....dialects.elements import Element
from ....dialects.fusion import Extents, Schedule
from ....dialects.locations import error_at
from ....dialects.sizes import spell
from ....hardware.cube import FRACTAL_ROWS
from ....hardware.errors import CompileError
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, Memory, ceil_div, round_up
from ..cube.builder import block_elements, operand_bytes, outer_unit, square_side, stores_any_row, sums_bytes
from ..launch_lowering import vector_cores_each
from ..vector.tiler import usable_ub
from .epilogue import SplitEpilogue, TileEpilogue
from .product import Product
from .timing import CubeTiling, ProductTiming

_EXTENTS = (16, 32, 64, 128, 256, 512, 1024)
"""What m and n are cut at, before the tiles are evened out."""
_TRANSPOSED_EXTENTS = (176, 208, 384)
"""More cuts of m where it is the length of each store, which is slow up to 512 bytes unless it is aligned."""
_STEPS_A_LOAD = (1, 2, 4, 8, 16)
_SPLIT_GAIN = 0.85
"""Splitting k costs workspace and a longer kernel, so it must take under this share of the time."""


class ProductSearch:
    """`cores` holds as far as there is work for them, unless the schedule gives its own."""

    def __init__(self, product: Product, soc: Soc, cores: int | None = None) -> None:
        self.product, self._soc, self._given = product, soc, product.group.schedule
        self._cores = self._given.cores or (cores and min(cores, soc.cube_cores))
        self._side = square_side(product.lhs.element)
        self._units = [outer_unit(each.element, each.rows_are_k) for each in (product.lhs, product.rhs)]
        self.timing = ProductTiming(product, soc)
        self._problem = ""
        self._check_given()
        self._times = {each: self.timing.time_ns(each) for each in self._candidates()}
        for tiling in sorted(self._times, key=self._rank):
            if planned := self._with_epilogue(tiling):
                self.best, self.epilogue, self.vector_tile = planned
                self.time_ns = self.timing.time_ns(self.best)
                return
        raise error_at(product.group, self._problem)

    @property
    def tile_counts(self) -> tuple[int, int]:
        """Along m and along n."""
        m, n, _ = self.product.mnk
        return ceil_div(m, self.best.m), ceil_div(n, self.best.n)

    @property
    def band(self) -> int:
        """By default the tiles that the cores work on at one time form a square, which reads the least."""
        (rows, columns), best = self.tile_counts, self.best
        tiles = best.cores // best.split
        square = max(sqrt(tiles * best.n / best.m), tiles / columns, 1)
        # A band that divides the rows needs no code for a short last one.
        near = range(ceil(square / 2), int(2 * square) + 1)
        even = min(
            (each for each in near if rows % each == 0), key=lambda each: abs(each - square), default=None
        )
        return self._given.band or min(even or round(square), rows)

    @property
    def schedule(self) -> Schedule:
        best, given, batch = self.best, self._given, (1,) * len(self.product.batch)
        return Schedule(
            cores=best.cores,
            tile=(*batch, best.m, best.n, best.k),
            buffers=best.buffers,
            inner_tile=(*batch, best.m, best.n, best.step),
            inner_buffers=best.inner_buffers,
            lhs_depth=given.lhs_depth or (best.lhs_depth if best.lhs_depth != best.k else None),
            split=best.split,
            band=self.band,
            unit_flag=int(best.unit_flag),
            vector_tile=self.vector_tile,
        )

    @property
    def reason(self) -> str:
        best, soc = self.best, self._soc
        clauses = [f"the launch takes {self.time_ns / 1000:.3f} us as modelled"]
        if given := self._given.given:
            clauses.append(f"{', '.join(given)} kept as given")
        if others := [each for each in self._times if replace(each, cores=best.cores) != best]:
            rival = min(others, key=self._rank)
            clauses.append(
                f"the runner-up of {len(self._times)} tried (cores = {rival.cores}, tile = "
                f"{spell((rival.m, rival.n, rival.k))}, split = {rival.split}) takes {self._times[rival] / 1000:.3f} us"
            )
        if best.split > 1 and not self._given.split:
            clauses.append("k is split, as the tiles are too few for the cores")
        needs = self._needs(best)
        uses = (
            f"{needs[each]:,} of {soc.usable(each):,} bytes of {each.name}"
            for each in (Memory.L1, Memory.L0C)
        )
        return "; ".join([*clauses, f"it takes {' and '.join(uses)}"])

    def _check_given(self) -> None:
        given, soc, group, (_, n, k) = self._given, self._soc, self.product.group, self.product.mnk
        if given.cores and given.cores > soc.cube_cores:
            raise error_at(
                group, f"cores = {given.cores} is too many: {soc.name} has {soc.cube_cores} cube cores"
            )
        if given.order or given.scratch:
            raise error_at(group, "a product's schedule has no order or scratch; band orders its tiles")
        if given.unit_flag and not soc.cube.has_unit_flag:
            raise error_at(group, f"unit_flag = 1 cannot work: {soc.name} has no unit flag")
        if (given.split or 1) > 1 and not soc.cores.has_sync_all:
            raise error_at(
                group, f"split = {given.split} cannot work: {soc.name} has no barrier across cores"
            )
        self._check_tile("tile", given.tile, group.extents)
        self._check_tile("inner_tile", given.inner_tile, given.tile or group.extents)
        if given.tile and given.inner_tile and given.tile[:-1] != given.inner_tile[:-1]:
            raise error_at(
                group,
                f"inner_tile = {spell(given.inner_tile)} must have the m and the n of tile = {spell(given.tile)}, "
                "as L0C holds the sums of a whole tile",
            )
        if given.vector_tile and not _lies_within(given.vector_tile, group.extents[:-1]):
            raise error_at(
                group,
                f"vector_tile = {spell(given.vector_tile)} does not lie within {spell(group.extents[:-1])}",
            )
        depth = given.lhs_depth
        if depth and depth != k and (depth > k or depth % self._side):
            raise error_at(
                group, f"lhs_depth = {depth} must be a multiple of {self._side} up to k, or all {k} of k"
            )
        tile = given.tile or given.inner_tile
        if tile and not stores_any_row(soc) and tile[-2] < n and tile[-2] % FRACTAL_ROWS:
            raise error_at(
                group, f"tile = {spell(tile)} cannot work: {soc.name} stores {FRACTAL_ROWS} columns at a time"
            )

    def _check_tile(self, name: str, tile: Extents | None, bounds: Extents) -> None:
        if tile is None:
            return
        if not _lies_within(tile, bounds):
            problem = f"does not lie within {spell(bounds)}"
        elif max(tile[:-3], default=1) > 1:
            problem = "must be 1 on the batch axes"
        elif tile[-1] % self._side and tile[-1] != self.product.mnk[2]:
            problem = f"cuts k within a fractal; use a multiple of {self._side}"
        else:
            return
        raise error_at(self.product.group, f"{name} = {spell(tile)} {problem}")

    def _candidates(self) -> Iterator[CubeTiling]:
        """One buffer is tried only if two never fit."""
        given = self._given
        for copies in (2, 1):
            found = [
                each
                for m, n in self._shapes()
                for each in self._tilings(m, n, given.buffers or copies, given.inner_buffers or copies)
            ]
            if found:
                return iter(dict.fromkeys(found))
        return iter(())

    def _shapes(self) -> Iterable[tuple[int, int]]:
        """The smallest comes last, so that the problem reported is its own."""
        if tile := self._given.tile or self._given.inner_tile:
            return [(tile[-3], tile[-2])]
        m, n, _ = self.product.mnk
        cores = self._cores or self._soc.cube_cores
        shapes = set[tuple[int, int]]()
        heights = (*_EXTENTS, *_TRANSPOSED_EXTENTS) if self.product.is_transposed else _EXTENTS
        for rows in {_even(m, ceil_div(m, most), self._units[0]) for most in heights}:
            others = prod(self.product.batch) * ceil_div(m, rows)
            counts = {ceil_div(n, most) for most in _EXTENTS}
            counts |= {max(round_up(count * others, cores) // others, 1) for count in counts}
            shapes |= {(rows, _even(n, count, self._units[1])) for count in counts}
            shapes |= {(rows, most) for most in _EXTENTS if self._units[1] <= most < n}
        return sorted(shapes, reverse=True)

    def _tilings(self, m: int, n: int, buffers: int, inner_buffers: int) -> Iterator[CubeTiling]:
        given, soc, total = self._given, self._soc, self.product.mnk[2]
        bound = min(given.tile[-1] if given.tile else total, given.lhs_depth or total)
        step = given.inner_tile[-1] if given.inner_tile else self._deepest_step(m, n, inner_buffers, bound)
        if step > bound:
            self._problem = f"inner_tile = {spell(given.inner_tile or ())} is deeper than lhs_depth = {bound}"
            return
        tiles = self.timing.tiles(m, n)
        free = (self._cores or soc.cube_cores) // tiles if soc.cores.has_sync_all else 1
        if self.product.is_transposed and self.product.stores:
            free = 1  # after a split, the vector cores would have to write both rows and columns
        depths = [given.tile[-1]] if given.tile else {min(step * count, total) for count in _STEPS_A_LOAD}
        pairs = {
            (depth, given.lhs_depth or min(lhs_depth, total))
            for depth in depths
            for lhs_depth in self.product.lhs.depths(depth)
        }
        for depth, lhs_depth in sorted(pairs, reverse=True):
            tiling = CubeTiling(m, n, depth, lhs_depth, step, buffers, inner_buffers, 1)
            loads = ceil_div(total, max(depth, tiling.lhs_depth))
            if (given.split or 1) > loads:
                self._problem = f"split = {given.split} is more than the {loads} loads that k = {total} takes"
            elif self._fits(tiling):
                for split in (
                    [given.split]
                    if given.split
                    else {1, max(min(free, loads), 1), max(min(free // 2, loads), 1)}
                ):
                    completed = self._completed(replace(tiling, split=split))
                    if completed and (split == 1 or self._fits(completed)):
                        yield completed

    def _deepest_step(self, m: int, n: int, copies: int, bound: int) -> int:
        """A power of two, so that loads keep their alignment, or all of `bound`."""
        soc, size = self._soc, self.product.lhs.element.size
        padded = (round_up(extent, unit) for extent, unit in zip((m, n), self._units, strict=True))
        rooms = zip((Memory.L0A, Memory.L0B), padded, strict=True)
        most = min(
            soc.limits.matmul_extent, *(soc.usable(each) // (copies * size * outer) for each, outer in rooms)
        )
        if round_up(bound, self._side) <= most:
            return bound
        return min(max(1 << max(most.bit_length() - 1, 0), self._side), bound)

    def _completed(self, tiling: CubeTiling) -> CubeTiling | None:
        """With its cores, the copies in L0C and the unit flag."""
        soc, given, work = self._soc, self._given, self.timing.tiles(tiling.m, tiling.n) * tiling.split
        rounds = ceil_div(work, self._cores or soc.cube_cores)
        cores = given.cores or (min(self._cores, work) if self._cores else ceil_div(work, rounds))
        room = soc.usable(Memory.L0C) // self._sums_bytes(tiling)
        copies = min(tiling.inner_buffers, room, rounds)
        # The store must read every fractal that the product writes, and a wider padding would leave some.
        reads_all = all(
            round_up(extent, unit) == round_up(extent, FRACTAL_ROWS)
            for total, size, unit in zip(self.product.mnk, (tiling.m, tiling.n), self._units, strict=False)
            for extent in (size, total % size)
        )
        if given.unit_flag and not reads_all:
            self._problem = f"unit_flag = 1 needs tiles that are multiples of {spell(self._units)} in m and n"
            return None
        is_useful = soc.cube.has_unit_flag and reads_all and copies == 1 and rounds > 1
        unit_flag = is_useful if given.unit_flag is None else bool(given.unit_flag)
        return replace(tiling, cores=cores, sum_buffers=copies, unit_flag=unit_flag)

    def _sums_bytes(self, tiling: CubeTiling) -> int:
        return sums_bytes(round_up(tiling.m, self._units[0]), round_up(tiling.n, self._units[1]))

    def _needs(self, tiling: CubeTiling) -> dict[Memory, int]:
        lhs, rhs, bias = self.product.lhs, self.product.rhs, self.product.bias
        table = bias_bytes(self._soc, round_up(tiling.n, self._units[1])) if bias else 0
        loaded = lhs.l1_bytes(tiling.m, tiling.lhs_depth) + rhs.l1_bytes(tiling.n, tiling.k)
        return {
            Memory.L0C: self._sums_bytes(tiling) * tiling.sum_buffers,
            Memory.L0A: operand_bytes(lhs.element, tiling.m, tiling.step, lhs.rows_are_k)
            * tiling.inner_buffers,
            Memory.L0B: operand_bytes(rhs.element, tiling.n, tiling.step, rhs.rows_are_k)
            * tiling.inner_buffers,
            Memory.L1: loaded * tiling.buffers + table,
            Memory.BT: table,
            Memory.UB: self._staging_bytes(tiling),
        }

    def _staging_bytes(self, tiling: CubeTiling) -> int:
        """At most what the cube's own loads and stores take of UB, on the chips where they pass through it."""
        soc, product, needed = self._soc, self.product, 0
        if not soc.cube.has_nd_to_nz:
            block = block_elements(product.lhs.element)
            for operand, outer, total in zip(
                (product.lhs, product.rhs), (tiling.m, tiling.n), product.mnk, strict=False
            ):
                rows, columns = (
                    (max(tiling.k, tiling.lhs_depth), total)
                    if operand.rows_are_k
                    else (outer, product.mnk[2])
                )
                needed += round_up(rows, self._side) * BLOCK if columns % block else 0
        if not stores_any_row(soc):
            needed += 2 * sums_bytes(tiling.m, FRACTAL_ROWS) * (len(product.stores) + len(product.loads))
        return needed

    def _fits(self, tiling: CubeTiling) -> bool:
        soc = self._soc
        if max(tiling.m, tiling.n, tiling.step) + self._side > soc.limits.matmul_extent:
            self._problem = (
                f"{self._spelled(tiling)} is too large: an extent in L0 is under {soc.limits.matmul_extent}"
            )
            return False
        for memory, needed in self._needs(tiling).items():
            is_mixed = memory is Memory.L1 and (tiling.split > 1 or bool(self.product.epilogue))
            if needed > (room := soc.usable(memory) - soc.cores.mixed_l1_withheld * is_mixed):
                self._problem = (
                    f"{self._spelled(tiling)} needs {needed:,} bytes of {memory.name}, and {soc.name} has "
                    f"{room:,}\nnote: make the tile smaller, or use fewer buffers"
                )
                return False
        return True

    def _spelled(self, tiling: CubeTiling) -> str:
        batch = (1,) * len(self.product.batch)
        tile, inner = ((*batch, tiling.m, tiling.n, k) for k in (tiling.k, tiling.step))
        return str(Schedule(None, tile, tiling.buffers, inner_tile=inner, inner_buffers=tiling.inner_buffers))

    def _rank(self, tiling: CubeTiling) -> tuple[int, float]:
        time = self._times[tiling] / (_SPLIT_GAIN if tiling.split > 1 else 1)
        busy_cores = min(tiling.cores, self.timing.tiles(tiling.m, tiling.n) * tiling.split)
        return -busy_cores if self._cores else 0, time

    def _with_epilogue(
        self, tiling: CubeTiling
    ) -> tuple[CubeTiling, TileEpilogue | SplitEpilogue | None, Extents | None] | None:
        product, given = self.product, self._given.vector_tile
        if tiling.split > 1:
            try:
                split = SplitEpilogue(product, self._soc, tiling.split, tiling.cores, given)
                return tiling, split, product.as_written(split.search.best.tilings[0].shape)
            except CompileError:
                if self._given.split:
                    raise
                return None
        if not product.epilogue:
            self._problem = (
                f"vector_tile = {spell(given or ())} is given, and the vector cores have no work here"
            )
            return None if given else (tiling, None, None)
        epilogue = TileEpilogue(product, self._soc, tiling.m, tiling.n)
        if (rows := self._vector_rows(tiling, epilogue)) is None:
            return None
        if any(program.needs_one_core for program in epilogue.programs(rows)):
            if (self._given.cores or 1) > 1:
                self._problem = (
                    f"cores = {self._given.cores} cannot work with {self._spelled(tiling)}: it stores runs of under "
                    f"{BLOCK} bytes, which {self._soc.name} can only do with the scalar unit of a single core"
                )
                return None
            tiling = replace(tiling, cores=1)
        _, width = product.as_written((tiling.m, tiling.n))
        return tiling, epilogue, product.as_written((*(1,) * len(product.batch), rows, width))

    def _vector_rows(self, tiling: CubeTiling, epilogue: TileEpilogue) -> int | None:
        """The most rows that fit UB, as long as each vector core has two turns to overlap."""
        room, given = usable_ub(self._soc) - self._staging_bytes(tiling), self._given.vector_tile
        product = self.product
        height, width = product.as_written((tiling.m, tiling.n))
        is_whole = height == product.as_written(product.mnk[:2])[0]
        options = [rows for rows in range(height, 0, -1) if is_whole or height % rows == 0]
        if given:
            *batch, rows, columns = product.as_written(given)
            if prod(batch) > 1 or columns != width or rows not in options:
                lines = "columns" if product.is_transposed else "rows"
                self._problem = (
                    f"vector_tile = {spell(given)} must be {lines} of one tile of {spell((tiling.m, tiling.n))}, "
                    "and divide it evenly"
                )
                return None
            options = [rows]
        else:
            shared = ceil_div(height, 2 * vector_cores_each(self._soc))
            if product.is_transposed:  # a transpose takes 16 rows at a time
                shared = round_up(shared, FRACTAL_ROWS)
            most = max(min(shared, int(room / self.timing.per_element.ub_bytes / width * 1.2)), 1)
            options = [rows for rows in options if rows <= most]
        while (needed := epilogue.ub_bytes(rows := options[0])) > room:
            if len(options) == 1:
                self._problem = (
                    f"vector_tile = {spell(product.as_written((rows, width)))} needs {needed:,} bytes of UB, "
                    f"and {self._soc.name} has {room:,} for it\nnote: make the tile smaller"
                )
                return None
            options = [each for each in options[1:] if each * needed <= rows * room] or options[-1:]
        return rows


def bias_bytes(soc: Soc, columns: int) -> int:
    """What a bias takes of `bt`, and of L1 on its way there. One of 16 bits is moved in whole units, then widened."""
    return round_up(columns * Element.F32.size, 2 * soc.cube.table_units[Memory.BT])


def _even(total: int, count: int, unit: int) -> int:
    """The extent that cuts `total` into at most `count` tiles of whole units."""
    return min(round_up(ceil_div(total, count), unit), total)


def _lies_within(tile: Extents, bounds: Extents) -> bool:
    return len(tile) == len(bounds) and all(a <= b for a, b in zip(tile, bounds, strict=True))
