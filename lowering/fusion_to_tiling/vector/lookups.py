"""Plans one tile of a `fusion.gather` or a `fusion.scatter` that goes index by index.

The axes along which the indices differ become loops of the scalar unit. What is left of the tile is a *row*, which is
moved as any read or write is, at an address that the indices shift.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from math import gcd, prod

from ....dialects.arithmetic import Function
from ....dialects.fusion import Access, Extents, GatherOp, JoinMethod, LookupOp, ScatterOp
from ....dialects.locations import error_at
from ....dialects.tiling import AtomicAttr
from ....hardware.costs import Cost, load_cost, scalar_cost, store_cost
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, SCALAR_LINE, Pipe, round_up
from .computes import fill_steps
from .copy_axes import CopyAxis
from .load_spans import LoadSpan
from .lookup_steps import BATCH, STAMPS, IndexedStep, RowAction, RowLoop
from .moves import UbMove, word_by_word
from .rearrange import Rearranger
from .steps import Step, StepPlace, UbBuffer, UbView
from .tile import Tile
from .transfers import Transfer, TransferPlanner, span_transfer

_WIDE_RANGE = 512
"""Of so many rows, random indices pick one twice in a batch so seldom that an estimate can take it to be never."""
_STAMPING = 8
"""What it takes to look up and stamp a row, with the arithmetic, in accesses of the scalar unit."""


def row_start(op: LookupOp, shape: Extents, looped: Iterable[int]) -> int:
    """The first of the trailing axes that are one run in `gm`, whatever the indices are."""
    return max([op.access.dense_from(shape), *(axis + 1 for axis in looped if shape[axis] > 1)])


def scatter_method(op: ScatterOp, run: int, soc: Soc) -> JoinMethod:
    """For rows of `run` bytes. Those under a block are faster by scalars, as short stores are slow."""
    element, obstacle = op.tensor.element, None
    if op.adds:
        obstacle = soc.missing_instruction("atomic_add", element, "atomic add")
    if not soc.has_padded_copy and (run % BLOCK if op.adds else run < BLOCK):
        obstacle = obstacle or f"{soc.name} stores whole blocks of {BLOCK} bytes, and a row has {run}"
    if op.method is JoinMethod.COPY and obstacle:
        raise error_at(op, f"this scatter cannot work by copy: {obstacle}")
    return op.method or (JoinMethod.SCALAR if obstacle or run < BLOCK else JoinMethod.COPY)


class RowPlanner:
    """`shape` is the tile's part of the op's value. `indices` are in UB, and vary along the `looped` axes."""

    def __init__(
        self,
        op: LookupOp,
        tile: Tile,
        shape: Extents,
        indices: Sequence[UbView],
        looped: Collection[int],
        soc: Soc,
    ) -> None:
        self._op, self._tile, self._shape, self._indices, self._soc = op, tile, shape, indices, soc
        offset, strides = op.indexing.position
        self._position = Access(
            offset, tuple(stride * (axis in looped) for axis, stride in enumerate(strides))
        )
        """Where an index is repeated, an error names its first position."""
        self._looped = sorted(axis for axis in looped if shape[axis] > 1)
        self._row = tuple(1 if axis in self._looped else n for axis, n in enumerate(shape))
        self._size, self._transfers = op.tensor.element.size, TransferPlanner(soc)

    def load_into(self, view: UbView) -> list[Step] | None:
        """The loads of the rows straight to their places in `view`, unless that is impossible or slow."""
        transfer = self._transfer(view)
        is_aligned = all(view.strides[axis] % BLOCK == 0 for axis in self._looped)
        is_forwards = all(axis.source > 0 for axis in transfer.axes)
        is_scattered = transfer.axes and transfer.run < BLOCK
        if is_scattered or not (is_aligned and is_forwards and self._transfers.can_move(transfer)):
            return None
        return self._repeated(self._transfers.load(transfer), view.strides, transfer)

    def load(self) -> tuple[list[Step], UbView]:
        """The loads of the span of each row to a block of a new buffer, and where the elements then lie."""
        op, strides = self._op, self._op.access.strides
        assert isinstance(op, GatherOp)
        looped = Access(0, tuple(stride * (axis in self._looped) for axis, stride in enumerate(strides)))
        transfer, views = span_transfer(self._soc, self._tile, LoadSpan([op], op.access.plus(looped, -1)))
        transfer = replace(transfer, gm_offset=transfer.gm_offset + self._tile.offset(looped, self._size))
        pitch, in_ub = round_up(transfer.ub_end), list(views[op].strides)
        for axis in reversed(self._looped):
            in_ub[axis], pitch = pitch, pitch * self._shape[axis]
        steps = self._repeated(self._transfers.load(transfer), in_ub, transfer)
        return steps, views[op]._replace(strides=tuple(in_ub))

    def check(self, flag: StepPlace) -> Step:
        """Finds an index that is out of range, if the `i32` at `flag` is above 0."""
        step = word_by_word(self._soc, [flag, flag], (), 4, 4)
        return self._indexed(step, [0] * len(self._shape), step.cost, RowAction.CHECK)

    def store(self, view: UbView, method: JoinMethod, rearranger: Rearranger) -> Iterator[Step]:
        """A row may meet an earlier one, so each waits for those before it that may have its index."""
        op, transfer = self._op, self._transfer(view)
        assert isinstance(op, ScatterOp)
        if method is JoinMethod.SCALAR:
            yield self._scalar_store(op, view)
            return
        if not (self._soc.has_padded_copy or transfer.is_whole_blocks):
            transfer.require_fixed_length()
            if not op.adds:
                yield from self._store_with_tails(transfer, view, rearranger)
                return
        steps, element = self._transfers.store(transfer), op.tensor.element
        if op.adds:
            for step in steps:
                step.properties = {**step.properties, "atomic_mode": AtomicAttr.of(Function.ADD, element)}
        if not op.ordered_axes or (op.adds and not element.is_float):
            yield from self._repeated(steps, view.strides, transfer)
        elif len(steps) == 1 and self._rarely_repeats:
            yield from self._in_batches(steps, view, transfer)
        elif op.adds:
            yield from self._repeated(steps, view.strides, transfer, RowAction.ISSUE_AND_WAIT)
        else:
            ordered = [replace(step, disjoint=False) for step in steps]
            yield from self._repeated(ordered, view.strides, transfer)

    @property
    def _rarely_repeats(self) -> bool:
        """Whether the tile has a batch of rows, and the indices a range in which few of those should be equal."""
        axes, rows = self._op.indexing.axes, prod(self._shape[axis] for axis in self._looped)
        is_wide = prod(axis.extent for axis in axes) >= _WIDE_RANGE and all(axis.stride > 0 for axis in axes)
        return is_wide and rows >= BATCH and len(self._looped) == 1

    def _in_batches(self, steps: Sequence[Step], view: UbView, transfer: Transfer) -> Iterator[Step]:
        stamps = UbView(UbBuffer("stamps"), 0, ())
        yield from (zeros := fill_steps(self._soc, bytes(4), stamps, STAMPS))
        for step in self._repeated(steps, view.strides, transfer, RowAction.ISSUE_IN_BATCHES):
            step.places = [*step.places[:-1], *zeros[0].places, step.places[-1]]
            yield step

    def _store_with_tails(self, transfer: Transfer, view: UbView, rearranger: Rearranger) -> Iterator[Step]:
        """The whole blocks of each run, and then its last 32 bytes, which are moved onto a block first."""
        whole, shift = transfer.run // BLOCK * BLOCK, transfer.run - BLOCK
        counts = [*(self._shape[axis] for axis in self._looped), *(axis.count for axis in transfer.axes)]
        sources = [*(view.strides[axis] for axis in self._looped), *(a.destination for a in transfer.axes)]
        pitches, tails = [BLOCK * stride for stride in Access.dense(counts).strides], UbBuffer("tails")
        axes = list(map(CopyAxis, counts, sources, pitches))
        yield from rearranger.rearrange(UbMove(view.buffer, view.offset + shift, tails, 0, BLOCK, axes)).steps
        by_axis, inner = dict(zip(self._looped, pitches, strict=False)), pitches[len(self._looped) :]
        runs = [axis._replace(destination=pitch) for axis, pitch in zip(transfer.axes, inner, strict=True)]
        for part, strides in (
            (replace(transfer, run=whole, length=whole), view.strides),
            (
                Transfer(transfer.storage, transfer.gm_offset + shift, tails, 0, BLOCK, BLOCK, runs),
                [by_axis.get(axis, 0) for axis in range(len(self._shape))],
            ),
        ):
            steps = [replace(step, disjoint=False) for step in self._transfers.store(part)]
            yield from self._repeated(steps, strides, part)

    def _scalar_store(self, op: ScatterOp, view: UbView) -> Step:
        size = self._size
        reach = view.offset + size + Access(0, view.strides).bounds(self._row)[1]
        places = [
            StepPlace(view.buffer, view.offset, reach),
            StepPlace(op.buffer, self._tile.offset(op.access, size)),
        ]
        axes = [axis.swapped for axis in self._tile.axes(self._row, op.access, size, view.strides)]
        step = word_by_word(self._soc, places, axes, size, size)
        reads = len(self._indices) / step.executions
        cost = Cost(scalar_cost(self._soc, 1).busy_ns * (2 + op.adds + reads))
        step = self._indexed(step, view.strides, cost, RowAction.ADD if op.adds else RowAction.ISSUE)
        step.has_own_lines = self._has_own_lines(op)
        return step

    def _has_own_lines(self, op: ScatterOp) -> bool:
        """If each index that a cut axis takes has whole lines to itself, in a buffer that only this op writes."""
        (extents, (offset, strides)), tile = op.reachable(), self._tile
        cut = [axis for axis, count in enumerate(tile.counts) if count > 1 and strides[axis]]
        if not cut or tile.covered != extents[: len(tile.covered)] or min(strides) < 0:
            return False
        group = op.parent_op()
        users = [use.operation.parent_op() for use in op.buffer.uses if use.operation is not op]
        if any(user and group and user.parent is group.parent for user in users):
            return False
        finest = min(strides[axis] for axis in cut)
        walk = [(n, stride) for n, stride in zip(extents, strides, strict=True) if n > 1]
        within = sum((n - 1) * stride for n, stride in walk if stride < finest)
        coarse = gcd(offset, *(stride for _, stride in walk if stride >= finest))
        return within < finest and coarse * self._size % SCALAR_LINE == 0

    def _transfer(self, view: UbView) -> Transfer:
        op, tile, size = self._op, self._tile, self._size
        axes = tile.axes(self._row, op.access, size, view.strides)
        return Transfer.of(op.buffer, tile.offset(op.access, size), view, size, axes)

    def _repeated(
        self,
        steps: Iterable[Step],
        in_ub: Sequence[int],
        transfer: Transfer,
        action: RowAction = RowAction.ISSUE,
    ) -> list[Step]:
        """The steps of one row, for all rows. They are costed again, as the indices change their alignment."""
        soc, op, repeated = self._soc, self._op, list[Step]()
        strides = [*(axis.stride for axis in op.indexing.axes), *(op.access.strides[a] for a in self._looped)]
        alignment = gcd(soc.timing.line_bytes, *(stride * self._size for stride in strides))
        alignment = gcd(alignment, *(axis.source for axis in transfer.axes))
        for step in steps:
            bursts = max(prod(axis.count for axis in transfer.axes) // step.executions, 1)
            if step.pipe is Pipe.MTE2:
                cost = load_cost(soc, bursts, transfer.run, alignment)
            else:
                cost = store_cost(soc, bursts, transfer.run, alignment, soc.vector_cores)
            waits = action is RowAction.ISSUE_AND_WAIT or not step.disjoint
            accesses = len(self._indices)
            if action is RowAction.ISSUE_IN_BATCHES:
                waits, accesses = 1 / BATCH / step.executions, accesses + _STAMPING
            reading = scalar_cost(soc, accesses).busy_ns / step.executions
            cost = cost._replace(busy_ns=max(cost.busy_ns + cost.latency_ns * waits, reading))
            repeated.append(self._indexed(step, in_ub, cost, action))
        return repeated

    def _indexed(self, step: Step, in_ub: Sequence[int], cost: Cost, action: RowAction) -> IndexedStep:
        op, tile, position = self._op, self._tile, self._position
        rows = [
            RowLoop(
                extent=self._shape[axis],
                trips=tile.live(axis) or self._shape[axis],
                in_gm=op.access.strides[axis] * self._size,
                in_ub=in_ub[axis],
                in_indices=tuple(index.strides[axis] for index in self._indices),
                in_positions=position.strides[axis],
            )
            for axis in self._looped
        ]
        further = sum((row.extent - 1) * row.in_ub for row in rows)
        source, destination = (place._replace(reach=place.reach + further) for place in step.places)
        places = [source, *(StepPlace(index.buffer, index.offset) for index in self._indices), destination]
        return IndexedStep(
            step.op_type,
            places,
            step.clauses,
            step.pipe,
            cost,
            step.properties,
            step.loops,
            step.disjoint,
            lookup=op,
            rows=rows,
            position=tile.offset(position, 1),
            action=action,
        )
