"""Writes the kernel of a planned launch: for each group, one loop over this core's tiles."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import pairwise

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import SSAValue

from ....dialects import fusion
from ....dialects.sizes import spell
from ....dialects.tiling import Index, KernelBuilder
from ....dialects.tiling.linear import substitute
from ....hardware.units import BLOCK, Memory
from ..launch_lowering import HostBuffers
from .distribution import Distribution, Share
from .lookup_steps import IndexedStep, emit_indexed
from .program import TileProgram, UbAllocation, buffering_notes
from .steps import Step, StepPlace, Table, UbBuffer
from .tile_expr import Clamped, Padded, TileExpr, TileExtent, TileStart, Variable

_MAX_DESCRIBED = 16


def emit_tiles(
    distributions: Sequence[Distribution], builder: KernelBuilder, host_buffer: HostBuffers, others: int = 0
) -> None:
    """`others` is the most UB that any other part of the kernel takes."""
    programs = [program for each in distributions for program in each.programs]
    builder.describe(_plan(programs))
    exclusive = _has_room_for_private_buffers(programs, others, builder.soc.usable(Memory.UB))
    for distribution in distributions:
        for program, share in zip(distribution.programs, distribution.shares, strict=True):
            builder.location = program.group.op.location
            is_alone = len(programs) == 1 and distribution.cores == builder.cores
            may_be_idle = not is_alone or builder.cores > program.tiles
            first, last = _bounds(builder, share, program.tiles, is_alone)
            allocs = allocate(program.allocations.values(), builder, exclusive)
            LoopEmitter(program, builder, host_buffer, allocs).emit(first, last, may_be_idle)


def allocate(
    allocations: Iterable[UbAllocation], builder: KernelBuilder, exclusive: bool = False
) -> dict[UbAllocation, SSAValue]:
    return {
        each: builder.alloc(Memory.UB, each.size, each.name, each.copies, each.private and exclusive)
        for each in dict.fromkeys(allocations)
    }


def _has_room_for_private_buffers(programs: Sequence[TileProgram], others: int, capacity: int) -> bool:
    """If not, groups share them. Each is still private within its own loop, as the loops run one after another."""
    private = sum(a.size * a.copies for each in programs for a in set(each.allocations.values()) if a.private)
    is_alone = len(programs) == 1 and not others
    return is_alone or private + max([others, *(each.ub_bytes for each in programs)]) <= capacity


def _plan(programs: Sequence[TileProgram]) -> Iterator[str]:
    for program in programs[:_MAX_DESCRIBED]:
        tile, instances = program.tile, program.group.instances
        row = program.group.op.extents[len(tile.shape) :]
        count = program.tiles * program.rounds
        tiles = f"{count} tile{'s' * (count > 1)} of {spell(tile.shape + row)}"
        boxes = f"{instances} x " * (instances > 1) + spell(tile.covered + row)
        yield ", ".join([f"{boxes} in {tiles}", *buffering_notes(program.copies), *program.notes])
    if rest := programs[_MAX_DESCRIBED:]:
        notes = dict.fromkeys(note for each in rest for note in each.notes)
        yield ", ".join([f"and {len(rest)} more", *notes])


def _bounds(builder: KernelBuilder, share: Share, tiles: int, is_alone: bool) -> tuple[Index, Index]:
    """This core's first tile, and the one past its last."""
    if builder.cores == 1:
        return 0, tiles
    first, last = (core * share.step + share.shift for core in (builder.core, builder.core + 1))
    if is_alone:
        return builder.quotient(first, share.weight, "first"), builder.quotient(last, share.weight, "last")
    first, last = builder.quotient(first, share.weight), builder.quotient(last, share.weight)
    return builder.maximum(first, 0, "first"), builder.minimum(last, tiles, "last")


class LoopEmitter:
    def __init__(
        self,
        program: TileProgram,
        builder: KernelBuilder,
        host_buffer: HostBuffers,
        allocs: Mapping[UbAllocation, SSAValue],
    ) -> None:
        self._program, self._builder, self._host_buffer, self._allocs = program, builder, host_buffer, allocs
        self._slots: dict[UbAllocation, SSAValue] = {}
        self._picked: dict[SSAValue, tuple[SSAValue, Index]] = {}
        self._variables: dict[Variable, Index] = {}
        self._number: Index = 0
        self._instance: Index = 0

    def emit(self, first: Index, last: Index, may_be_idle: bool) -> None:
        program, builder = self._program, self._builder
        with ExitStack() as regions:
            if not isinstance(first, int) and (program.tiles == 1 or may_be_idle):
                regions.enter_context(builder.when_less(first, last))
            self.emit_setup()
            if program.tiles * program.rounds > 1:
                tiles = builder.loop(first * program.rounds, last * program.rounds, "tile")
                self._locate(regions.enter_context(tiles))
            self.steps(program.body)

    def steps(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self._step(step)

    def emit_setup(self) -> None:
        self.steps(self._program.setup)

    def emit_tile(
        self, start: Sequence[Index], number: Index, places: Mapping[SSAValue, tuple[SSAValue, Index]]
    ) -> None:
        """One tile, in turn `number` of the caller's loop. `places` has a buffer and a shift for some reads."""
        corner = self._program.tile.corner
        self._variables = {TileStart(axis): at - corner[axis] for axis, at in enumerate(start)}
        self._number, self._picked = number, dict(places)
        self.steps(self._program.body)

    def _locate(self, number: Index) -> None:
        """Tiles are numbered in the schedule's order of axes, one instance after another. An ordered axis is last."""
        builder, group, tile, self._number = self._builder, self._program.group, self._program.tile, number
        order = [axis for axis in group.op.schedule.order or range(len(tile.shape)) if axis < len(tile.shape)]
        order.sort(key=lambda axis: axis in group.ordered)
        counts = (group.instances, *(tile.counts[axis] for axis in order))
        self._instance, *digits = builder.digits(number, counts)
        for axis, digit in zip(order, digits, strict=True):
            self._variables[TileStart(axis)] = digit * tile.shape[axis]

    def _step(self, step: Step) -> None:
        builder = self._builder
        builder.location = step.location or builder.location
        places = list(map(self._place, step.places))
        clauses = {
            name: list(map(self._index, given)) if isinstance(given, Sequence) else self._index(given)
            for name, given in step.clauses.items()
        }
        if isinstance(step, IndexedStep):
            return emit_indexed(step, builder, places, clauses, self._index, self._number)
        loops = [
            (self._index(loop.trips), loop.source, *inner, loop.destination)
            for loop, inner in zip(step.loops, step.inner_strides or [()] * len(step.loops), strict=True)
            if loop.count > 1
        ]
        with builder.strided(places, loops) as places:
            disjoint = UnitAttr() if step.disjoint else None
            builder.insert(step.op_type.of(places, clauses, disjoint=disjoint, **step.properties))

    def _place(self, place: StepPlace) -> tuple[SSAValue, Index]:
        buffer, offset = place.buffer, self._index(place.offset)
        if isinstance(buffer, Table):
            return self._builder.host.table(buffer.values, buffer.name), offset
        if not isinstance(buffer, UbBuffer):
            if buffer not in self._picked:
                self._picked[buffer] = self._pick(buffer)
            picked, shift = self._picked[buffer]
            return picked, offset + shift
        allocation = self._program.allocations[buffer]
        if allocation.copies > 1 and allocation not in self._slots:
            self._slots[allocation] = self._builder.slot(self._allocs[allocation], self._number)
        return self._slots.get(allocation, self._allocs[allocation]), offset

    def _pick(self, value: SSAValue) -> tuple[SSAValue, Index]:
        """Each instance finds its buffer in a list, and its shift in a table unless those are evenly spaced."""
        builder, choices = self._builder, fusion.choices(value)
        buffers, shifts = (
            [self._host_buffer(buffer) for buffer, _ in choices],
            [shift for _, shift in choices],
        )
        buffer = buffers[0] if len(set(buffers)) == 1 else builder.pick(buffers, self._instance, "picked")
        spacings = {b - a for a, b in pairwise(shifts)} or {0}
        if len(spacings) == 1:
            return buffer, shifts[0] + self._instance * spacings.pop()
        return buffer, builder.entry(builder.host.table(shifts, "shifts"), self._instance, "shift")

    def _index(self, expr: TileExpr) -> Index:
        return substitute(expr, self._variable)

    def _variable(self, variable: Variable) -> Index:
        """Computed at its first use, which is never within a step's own loops."""
        if variable not in self._variables:
            self._variables[variable] = self._compute(variable)
        return self._variables[variable]

    def _compute(self, variable: Variable) -> Index:
        builder, tile = self._builder, self._program.tile
        match variable:
            case TileStart():
                return 0
            case TileExtent(axis):
                left = tile.covered[axis] - self._variable(TileStart(axis))
                return builder.minimum(left, tile.shape[axis], "extent")
            case Padded(expr):
                return builder.ceil_quotient(self._index(expr), BLOCK, "blocks") * BLOCK
            case Clamped(expr, most):
                return builder.maximum(builder.minimum(self._index(expr), most), 0, "bursts")
