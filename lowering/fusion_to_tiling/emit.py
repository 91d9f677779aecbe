"""Writes a planned launch as a `tiling.launch`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import pairwise

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import SSAValue

from ...dialects import tiling
from ...dialects.sizes import spell
from ...dialects.tiling import Index
from ...dialects.tiling.builder import KernelBuilder
from ...dialects.tiling.linear import substitute
from ...hardware.units import BLOCK, Memory
from ..ascend_to_fusion.grouping import Binding
from ..ascend_to_fusion.storage import Storage
from ..host import Host
from .allocations import Allocation
from .amounts import Amount, Clamped, Live, Padded, Start, Variable
from .dealing import Launch, Share
from .program import TileProgram
from .steps import Buffer, Step

_MAX_DESCRIBED = 16


def emit_launch(launch: Launch, host: Host) -> None:
    programs = launch.programs
    op = tiling.LaunchOp(host.next_kernel_name(), launch.cores, list(_plan(programs)))
    op.location = programs[0].tile.group.writes[0].location
    builder = KernelBuilder(op)
    exclusive = _has_room_for_private_buffers(launch)
    for program, share in zip(programs, launch.shares, strict=True):
        builder.location = program.tile.group.writes[0].location
        first, last = _bounds(builder, launch, share, program.tiles)
        _Emitter(program, builder, host, exclusive).emit(first, last, may_be_idle=len(programs) > 1)
    host.add(op)


def _has_room_for_private_buffers(launch: Launch) -> bool:
    """If not, families share them. Each is still private within its own loop, as they run one after another."""
    programs = launch.programs
    private = sum(a.size * a.copies for each in programs for a in set(each.allocations.values()) if a.private)
    largest = max(each.ub_bytes for each in programs)
    return len(programs) == 1 or private + largest <= launch.soc.usable(Memory.UB)


def _plan(programs: Sequence[TileProgram]) -> Iterator[str]:
    for program in programs[:_MAX_DESCRIBED]:
        group, instances = program.tile.group, program.family.instances
        shape = spell(program.tile.extents(group.extents))
        tiles = f"{program.tiles} tile{'s' * (program.tiles > 1)} of {shape}"
        buffering = ["double-buffered"] if program.copies > 1 else []
        boxes = f"{instances} x {spell(group.extents)}" if instances > 1 else spell(group.extents)
        yield ", ".join([f"{boxes} in {tiles}", *buffering, *program.notes])
    if rest := programs[_MAX_DESCRIBED:]:
        notes = dict.fromkeys(note for each in rest for note in each.notes)
        yield ", ".join([f"and {len(rest)} more", *notes])


def _bounds(builder: KernelBuilder, launch: Launch, share: Share, tiles: int) -> tuple[Index, Index]:
    """This core's first tile, and the one past its last."""
    if launch.cores == 1:
        return 0, tiles
    first, last = (core * share.step + share.shift for core in (builder.core, builder.core + 1))
    if len(launch.programs) == 1:
        return builder.quotient(first, share.weight, "first"), builder.quotient(last, share.weight, "last")
    first, last = builder.quotient(first, share.weight), builder.quotient(last, share.weight)
    return builder.maximum(first, 0, "first"), builder.minimum(last, tiles, "last")


class _Emitter:
    def __init__(self, program: TileProgram, builder: KernelBuilder, host: Host, exclusive: bool) -> None:
        self._program, self._builder, self._host = program, builder, host
        self._allocs = {
            each: builder.alloc(Memory.UB, each.size, each.name, each.copies, each.private and exclusive)
            for each in dict.fromkeys(program.allocations.values())
        }
        self._slots: dict[Allocation, SSAValue] = {}
        self._bound: dict[Storage, tuple[SSAValue, Index]] = {}
        self._starts: list[Index] = []
        self._number: Index = 0
        self._instance: Index = 0

    def emit(self, first: Index, last: Index, may_be_idle: bool) -> None:
        program, builder = self._program, self._builder
        with ExitStack() as regions:
            if not isinstance(first, int) and (program.tiles == 1 or may_be_idle):
                regions.enter_context(builder.when_less(first, last))
            for step in program.setup:
                self._step(step)
            if program.tiles > 1:
                self._locate(regions.enter_context(builder.loop(first, last, "tile")))
            for step in program.body:
                self._step(step)

    def _locate(self, number: Index) -> None:
        """Tiles are numbered in row-major order, one instance after another."""
        builder, self._number = self._builder, number
        counts = (self._program.family.instances, *self._program.tile.counts)
        outermost = next(axis for axis, count in enumerate(counts) if count > 1)
        digits: list[Index] = [0] * len(counts)
        for axis in reversed(range(outermost + 1, len(counts))):
            digits[axis] = builder.remainder(number, counts[axis])
            number = builder.quotient(number, counts[axis])
        digits[outermost] = number
        self._instance = digits[0]
        self._starts = [
            digit * extent for digit, extent in zip(digits[1:], self._program.tile.shape, strict=True)
        ]

    def _step(self, step: Step) -> None:
        builder = self._builder
        builder.location = step.location or builder.location
        places = [self._place(buffer, offset) for buffer, offset, _ in step.places]
        clauses = {
            name: list(map(self._index, given)) if isinstance(given, Sequence) else self._index(given)
            for name, given in step.clauses.items()
        }
        loops = [(self._index(loop.trips), *loop.strides) for loop in step.loops if loop.count > 1]
        with builder.strided(places, loops) as places:
            disjoint = UnitAttr() if step.disjoint else None
            builder.insert(step.op_type.of(places, clauses, disjoint=disjoint, **step.properties))

    def _place(self, buffer: Buffer | Storage, offset: Amount) -> tuple[SSAValue, Index]:
        if isinstance(buffer, Storage):
            if buffer not in self._bound:
                self._bound[buffer] = self._bind(self._program.family.bindings.get(buffer, [(buffer, 0)]))
            return self._bound[buffer][0], self._index(offset) + self._bound[buffer][1]
        allocation = self._program.allocations[buffer]
        if allocation.copies > 1 and allocation not in self._slots:
            slot = tiling.SlotOp.of(self._allocs[allocation], self._number)
            self._slots[allocation] = self._builder.insert(slot, f"{allocation.name}_slot").result
        return self._slots.get(allocation, self._allocs[allocation]), self._index(offset)

    def _bind(self, bindings: Sequence[Binding]) -> tuple[SSAValue, Index]:
        """Each instance finds its buffer in a list, and its offset in a table unless those are evenly spaced."""
        builder, host = self._builder, self._host
        storages, shifts = [storage for storage, _ in bindings], [shift for _, shift in bindings]
        if len(set(storages)) == 1:
            buffer = host.buffer(storages[0])
        else:
            buffer = builder.insert(tiling.PickOp.of(host.listed(storages), self._instance), "picked").result
        spacings = {b - a for a, b in pairwise(shifts)} or {0}
        if len(spacings) == 1:
            return buffer, self._instance * spacings.pop()
        return buffer, builder.entry(host.table(shifts, "shifts"), self._instance, "shift")

    def _index(self, amount: Amount) -> Index:
        return substitute(amount, self._variable)

    def _variable(self, variable: Variable) -> Index:
        builder, tile = self._builder, self._program.tile
        match variable:
            case Start(axis):
                return self._starts[axis]
            case Live(axis):
                left = tile.group.extents[axis] - self._starts[axis]
                return builder.minimum(left, tile.shape[axis], "extent")
            case Padded(amount):
                return builder.quotient(self._index(amount) + BLOCK - 1, BLOCK, "blocks") * BLOCK
            case Clamped(amount, most):
                return builder.maximum(builder.minimum(self._index(amount), most), 0, "bursts")
