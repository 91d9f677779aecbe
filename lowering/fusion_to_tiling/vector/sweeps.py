"""Plans and writes a reduction group whose tiles hold only part of each row.

The row is *swept* once for each reduction that needs an earlier one, and once more for the full values that need
the last. A result is carried in UB from tile to tile. With a `split`, cores share a row, and meet after each sweep:

    fill %peak with -inf
    for each tile of this core's part:  %peak = max(%peak, reduce max (load x))
    store %peak in workspace; tiling.sync_all; load all parts' and combine them in order
    ... the same for %sum of exp(x - %peak)
    for each tile of this core's part:  store exp((load x) - %peak) / %sum
"""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from math import prod

import numpy as np
from xdsl.ir import SSAValue

from ....dialects import tiling
from ....dialects.ascend import CumSumOp, ReduceOp
from ....dialects.ascend.reductions import Reduction
from ....dialects.sizes import spell
from ....dialects.tensor import tensor_type
from ....dialects.tiling import Index, KernelBuilder
from ....hardware.costs import load_cost, sync_all_ns
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, ceil_div
from ..launch_lowering import HostBuffers
from .computes import fill_steps
from .emit import LoopEmitter, allocate
from .program import TileProgram, UbAllocation, buffering_notes
from .reduction_planner import ReductionPlanner, TileWork, carried_bytes
from .steps import Step, UbBuffer, UbView
from .tile import BodyValue, Tile, TiledGroup
from .tile_expr import TileStart


@dataclass(frozen=True)
class Sweep:
    start: TileProgram
    """Fills what the sweep carries with its identity."""
    boxes: Sequence[TileProgram]
    """One loop for each. No tile may be short on a reduction axis, so a last one that would be has its own."""
    results: Sequence[BodyValue]
    meeting: TileProgram | None = None
    """With a split, combines the results of all parts."""


@dataclass(frozen=True, eq=False)
class SweptRows:
    """The code for one box of the parallel axes. An *item* is one part of one tile of those."""

    group: TiledGroup
    tile: Tile
    soc: Soc
    sweeps: Sequence[Sweep]
    finish: TileProgram
    """Writes the reduced values."""
    work: TileWork
    """What is carried and gathered."""

    @staticmethod
    def of(group: TiledGroup, tile: Tile, soc: Soc, scratch_bytes: int | None) -> SweptRows:
        carried = {value: UbBuffer("carried", private=True) for value in group.reductions}
        full = [write for write in group.writes if write.tensor.shape == group.op.extents]

        def plan(box: Tile, work: TileWork) -> TileProgram:
            steps = ReductionPlanner(group, box, soc, scratch_bytes, replace(work, carried=carried))
            running = [carried[each] for each in carried if each in work.accumulated or _is_running(each)]
            return TileProgram.planned(steps, _tiles_in_row(group, box) > 1, running)

        sweeps = list[Sweep]()
        for done in range(1 + max(value.sweeps for value in group.writes.values())):
            results = [each for each in carried if each.sweeps == done + 1 and not _is_running(each)]
            writes = [write for write in full if group.writes[write].sweeps == done]
            if results or writes:
                boxes = [plan(box, TileWork(writes, results)) for box in _even_boxes(group, tile)]
                started = {each: carried[each] for each in carried if each in results or _is_running(each)}
                sweeps.append(Sweep(_identities(group, tile, soc, started), boxes, results))
        finish = plan(tile, TileWork([write for write in group.writes if write not in full]))
        return SweptRows(group, tile, soc, sweeps, finish.with_copies(1), TileWork(carried=carried))

    def with_split(self, parts: int) -> SweptRows:
        if parts == 1:
            return self
        gathered = {value: UbBuffer("parts", private=True) for value in self.work.carried}
        work, sweeps = replace(self.work, gathered=gathered, parts=parts), list[Sweep]()
        for sweep in self.sweeps:
            own = replace(work, gathered={value: gathered[value] for value in sweep.results})
            planner = ReductionPlanner(self.group, self.tile, self.soc, None, own)
            sweeps.append(
                replace(sweep, meeting=TileProgram.planned(planner, False) if sweep.results else None)
            )
        return replace(self, sweeps=sweeps, work=work)

    def with_copies(self, copies: int) -> SweptRows:
        def changed(box: TileProgram) -> TileProgram:
            return box.with_copies(copies if _tiles_in_row(self.group, box.tile) > 1 else 1)

        return replace(self, sweeps=[replace(s, boxes=list(map(changed, s.boxes))) for s in self.sweeps])

    @property
    def programs(self) -> list[TileProgram]:
        parts = [each for sweep in self.sweeps for each in (sweep.start, *sweep.boxes, sweep.meeting)]
        return [each for each in (*parts, self.finish) if each]

    @property
    def copies(self) -> int:
        return max(program.copies for program in self.programs)

    @property
    def needs_one_core(self) -> bool:
        return any(program.needs_one_core for program in self.programs)

    @property
    def tiles_in_row(self) -> int:
        return _tiles_in_row(self.group, self.tile)

    @property
    def items(self) -> int:
        return self.group.instances * prod(self.tile.counts) // self.tiles_in_row * self.work.parts

    @cached_property
    def allocations(self) -> dict[UbAllocation, UbAllocation]:
        """From those of the programs to those of the kernel. The programs take turns, so they share their bytes."""
        lasting: dict[UbBuffer, UbAllocation] = {}
        for buffers, count in ((self.work.carried, 1), (self.work.gathered, self.work.parts)):
            for value, buffer in buffers.items():
                lasting[buffer] = UbAllocation(buffer.name, count * self.bytes_of(value), 1, False)
        shared, own = dict[UbAllocation, UbAllocation](), list[list[UbAllocation]]()
        for program in self.programs:
            for buffer in (buffer for buffer in lasting if buffer in program.allocations):
                kept = shared[program.allocations[buffer]] = lasting[buffer]
                kept.size = max(kept.size, program.allocations[buffer].size)  # a transpose reads whole lanes
            others = dict.fromkeys(each for each in program.allocations.values() if each not in shared)
            own.append(sorted(others, key=lambda each: -each.size))
        for copies in sorted({each.copies for row in own for each in row}):
            for alike in zip_longest(*([each for each in row if each.copies == copies] for row in own)):
                present = [each for each in alike if each]
                shared |= dict.fromkeys(present, replace(max(present, key=lambda a: a.size), private=False))
        return shared

    @property
    def ub_bytes(self) -> int:
        return sum(each.size * each.copies for each in set(self.allocations.values()))

    def bytes_of(self, value: BodyValue) -> int:
        return carried_bytes(self.group, self.tile, value)

    def time_ns(self, cores: int) -> float:
        """Of the slowest core, without the launch."""
        soc, parts, sharers, total = self.soc, self.work.parts, min(cores, self.items), 0.0
        for sweep in self.sweeps:
            left = ceil_div(self.tiles_in_row, parts)
            for box in reversed(sweep.boxes):
                if tiles := min(left, _tiles_in_row(self.group, box.tile)):
                    total += box.setup_work.load + box.setup_work.compute
                    total += box.work.repeated(soc, tiles, sharers, box.copies)
                left -= tiles
            if sweep.meeting:
                size = parts * sum(map(self.bytes_of, sweep.results))
                loading = max(load_cost(soc, 1, size, BLOCK).busy_ns, size * sharers / soc.timing.l2_gbps)
                waiting = 2 * soc.timing.transfer_latency_ns + sync_all_ns(soc, is_mixed=False)
                total += waiting + loading + sweep.meeting.work.compute
        return ceil_div(self.items, cores) * (total + self.finish.work.repeated(soc, 1, sharers))

    def __str__(self) -> str:
        row = self.group.op.extents[len(self.tile.shape) :]
        sweeps = f"{len(self.sweeps)} sweep{'s' * (len(self.sweeps) > 1)}"
        words = [f"{spell(self.tile.covered + row)} in {sweeps} over tiles of {spell(self.tile.shape + row)}"]
        words += [f"each row split among {self.work.parts} cores"] * (self.work.parts > 1)
        words += buffering_notes(self.copies)
        return ", ".join([*words, *dict.fromkeys(note for each in self.programs for note in each.notes)])


def _is_running(value: BodyValue) -> bool:
    return isinstance(value.op, CumSumOp)


def _tiles_in_row(group: TiledGroup, tile: Tile) -> int:
    return prod(count for axis, count in enumerate(tile.counts) if axis in group.reduction_axes)


def _even_boxes(group: TiledGroup, tile: Tile) -> Iterator[Tile]:
    axis = next((axis for axis in group.reduction_axes if tile.is_ragged(axis)), None)
    if axis is None:
        yield tile
        return
    whole = tile.covered[axis] - tile.covered[axis] % tile.shape[axis]
    yield from _even_boxes(group, tile.peeled(axis, 0, whole))
    yield from _even_boxes(group, tile.peeled(axis, whole, tile.covered[axis]))


def _identities(
    group: TiledGroup, tile: Tile, soc: Soc, buffers: Mapping[BodyValue, UbBuffer]
) -> TileProgram:
    steps: list[Step] = []
    for value, buffer in buffers.items():
        kind = value.op.kind.data if isinstance(value.op, ReduceOp) else Reduction.ADD
        element = tensor_type(value.op.results[0]).element
        bits = np.array(kind.identity(element), element.dtype).tobytes()
        count = carried_bytes(group, tile, value) // value.size
        steps += (
            replace(step, disjoint=False) for step in fill_steps(soc, bits, UbView(buffer, 0, ()), count)
        )
    return TileProgram(group, tile, soc, [], steps, [], [], 1)


class SweepEmitter:
    """With a split, each core has at most one item, so what it carries outlasts the barriers."""

    def __init__(self, rows: SweptRows, cores: int, builder: KernelBuilder, host_buffer: HostBuffers) -> None:
        self._rows, self._cores, self._builder, self._host_buffer = rows, cores, builder, host_buffer
        builder.location = rows.group.op.location
        allocs = allocate(rows.allocations.values(), builder)
        self._allocs = {own: allocs[shared] for own, shared in rows.allocations.items()}
        order = rows.group.op.schedule.order or range(len(rows.tile.shape))
        order = [axis for axis in order if axis < len(rows.tile.shape)]
        self._reduced = [axis for axis in order if axis in rows.group.reduction_axes]
        self._parallel = [axis for axis in order if axis not in self._reduced]
        # Of the current item:
        self._instance: Index = 0
        self._part: Index = 0
        self._starts: dict[int, Index] = {}

    def emit(self) -> None:
        rows, builder = self._rows, self._builder
        if rows.work.parts > 1:
            return self._emit_split()
        first, last = (builder.quotient((builder.core + end) * rows.items, self._cores) for end in (0, 1))
        first, last = (0, rows.items) if builder.cores == 1 else (first, builder.minimum(last, rows.items))
        with builder.loop(first, last, "rows") as number:
            self._locate(number)
            for sweep in rows.sweeps:
                self._sweep(sweep)
            self._once(rows.finish)

    def _emit_split(self) -> None:
        rows, builder, parts = self._rows, self._builder, self._rows.work.parts
        self._part = builder.remainder(builder.core, parts, "part")
        self._locate(builder.quotient(builder.core, parts))
        for sweep in rows.sweeps:
            spaces = {
                value: builder.host.workspace(rows.items * rows.bytes_of(value), "partials")
                for value in sweep.results
            }
            with self._if_it_has_an_item():
                self._sweep(sweep)
                for value, space in spaces.items():
                    carried, size = self._alloc(sweep.start, rows.work.carried[value]), rows.bytes_of(value)
                    builder.instruction(
                        tiling.CopyOp, [(carried, 0), (space, builder.core * size)], length=size
                    )
            if sweep.meeting:
                builder.sync_all()
                is_last = sweep is rows.sweeps[-1]
                with self._if_it_has_an_item(only_first_part=is_last):
                    for value, space in spaces.items():
                        gathered = self._alloc(sweep.meeting, rows.work.gathered[value])
                        size = rows.bytes_of(value)
                        places = [(space, (builder.core - self._part) * size), (gathered, 0)]
                        builder.instruction(tiling.CopyOp, places, length=parts * size)
                    self._once(sweep.meeting)
        if rows.finish.body:
            with self._if_it_has_an_item(only_first_part=True):
                self._once(rows.finish)

    @contextmanager
    def _if_it_has_an_item(self, only_first_part: bool = False) -> Generator[None, None, None]:
        builder, items = self._builder, self._rows.items
        if only_first_part or builder.cores > items:
            with builder.when_less(builder.core + self._part * (items * only_first_part), items):
                yield
        else:
            yield

    def _locate(self, number: Index) -> None:
        tile = self._rows.tile
        counts = [self._rows.group.instances, *(tile.counts[axis] for axis in self._parallel)]
        self._instance, *digits = self._builder.digits(number, counts)
        self._starts = {axis: n * tile.shape[axis] for axis, n in zip(self._parallel, digits, strict=True)}

    def _sweep(self, sweep: Sweep) -> None:
        """The tiles of a row are numbered box after box, and each part takes a run of them."""
        rows, builder, before = self._rows, self._builder, 0
        self._once(sweep.start)
        first, last = (
            builder.quotient((self._part + n) * rows.tiles_in_row, rows.work.parts) for n in (0, 1)
        )
        for box in sweep.boxes:
            tiles, emitter = _tiles_in_row(rows.group, box.tile), self._emitter(box)
            start = builder.maximum(first - before, 0) if before else first
            stop = builder.minimum(last - before, tiles) if len(sweep.boxes) > 1 else last
            emitter.steps(box.setup)
            with builder.loop(start, stop, "tile") as number:
                digits = builder.digits(number, [box.tile.counts[axis] for axis in self._reduced])
                emitter.move_to(number, zip(self._reduced, digits, strict=True))
                emitter.steps(box.body)
            before += tiles

    def _once(self, program: TileProgram) -> None:
        self._emitter(program).steps([*program.setup, *program.body])

    def _emitter(self, program: TileProgram) -> _BoxEmitter:
        emitter = _BoxEmitter(program, self._builder, self._host_buffer, self._allocs)
        emitter.enter_item(self._instance, self._starts)
        return emitter

    def _alloc(self, program: TileProgram, buffer: UbBuffer) -> SSAValue:
        return self._allocs[program.allocations[buffer]]


class _BoxEmitter(LoopEmitter):
    def enter_item(self, instance: Index, starts: Mapping[int, Index]) -> None:
        self._instance = instance
        self._variables |= {TileStart(axis): start for axis, start in starts.items()}

    def move_to(self, number: Index, digits: Iterable[tuple[int, Index]]) -> None:
        self._number = number
        self._variables |= {TileStart(axis): n * self._program.tile.shape[axis] for axis, n in digits}
