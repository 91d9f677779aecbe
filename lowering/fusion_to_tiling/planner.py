"""Lists the steps that load, rearrange, compute and store one tile."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from math import prod

from xdsl.dialects.builtin import LocationAttr

from ...hardware.costs import SLOW_STORE_BYTES
from ...hardware.units import BLOCK, LANES, round_up
from ..ascend_to_fusion.affine import Access, Extents
from ..ascend_to_fusion.expressions import Apply, Expression, Fill, Merge, Read, Use, operands
from ..ascend_to_fusion.lanes import is_aligned
from ..ascend_to_fusion.nodes import Operator
from ..policy import Policy
from ..vector.terms import Compute
from .arrange import Arrangement, Arranger, Method
from .blocks import block_copies
from .computes import compute_step, fill_step, split_scalar
from .hulls import Hull, ReadUse, hulls, staged
from .moves import Move
from .steps import Buffer, Step, View
from .stores import store_steps
from .tile import Tile
from .timing import Work
from .transfers import Transfer, TransferPlanner
from .ub_layout import UbLayout

_LONG_RUN = SLOW_STORE_BYTES
"""Unaligned runs longer than this are padded in UB. Shorter ones are packed, as their stores would be slow."""

_FEW_BURSTS = 4
"""So few that even short ones take less time than any rearrangement."""
_STAGING_GAIN = 0.85
"""A load that costs a block copy in UB must take under this share of the bandwidth of one that does not."""


class TilePlanner:
    """A value is named by an expression and its nest in the group. `shape` is the part of that which it holds."""

    def __init__(self, tile: Tile, policy: Policy) -> None:
        self._is_cautious = policy.caution > 0
        self.steps: list[Step] = []
        self.notes: dict[str, None] = {}
        """How elements are rearranged, in words."""
        self._tile, self._soc = tile, policy.soc
        self._transfers, self._arranger = TransferPlanner(policy.soc), Arranger(policy)
        group = tile.group
        self._hulls = {use: hull for hull in hulls(group) for use in hull.reads}
        self._staged: dict[ReadUse, View] = {}
        self._values: dict[tuple[Use, tuple[int, ...]], View] = {}
        self._readers = Counter(operand for use in group.uses for operand in operands(*use))
        self._readers.update((write.value, group.extents) for write in group.writes)
        self._varies: dict[Use, frozenset[int]] = {}
        for use in group.uses:
            self._varies[use] = self._axes_of_change(use)
        narrowest = min(value.size for value, _ in group.uses)
        self._unit = max(BLOCK // narrowest, LANES if group.lane_axis else 1)
        self._location = group.writes[0].location
        self._store_all()

    def _store_all(self) -> None:
        tile, nest = self._tile, self._tile.group.extents
        shape, layout = tile.extents(nest), UbLayout(self._row_axis(), self._unit)
        for storage, access, value, location in tile.group.writes:
            self._location = location
            view = self._value((value, nest), shape, layout)
            axes = tile.axes(shape, access, value.size, view.strides)
            transfer = Transfer.of((storage, tile.offset(access, value.size)), view[:2], value.size, axes)
            self._add(store_steps(self._arranger, self._transfers, transfer, value.size))

    def _row_axis(self) -> int:
        """The layout is padded wherever a store, or a long load, starts a new burst."""
        group = self._tile.group
        shape = self._tile.extents(group.extents)
        breaks = [group.lane_axis, *(write.access.dense_from(shape) for write in group.writes)]
        for read, nest in group.reads():
            axis = read.access.dense_from(shape) if nest == group.extents else 0
            if axis <= group.outer and prod(shape[axis:]) * read.size > _LONG_RUN:
                breaks.append(axis)
        return max(breaks)

    def _axes_of_change(self, use: Use) -> frozenset[int]:
        value, nest = use
        if isinstance(value, Read):
            return frozenset(axis for axis, stride in enumerate(value.access.strides) if stride)
        axes = frozenset[int]().union(*(self._varies[operand] for operand in operands(*use)))
        joined = range(self._tile.group.outer, len(nest)) if isinstance(value, Merge) else ()
        return axes.union(joined)

    def _distinct(self, use: Use, shape: Extents) -> Extents:
        """`shape` without the axes along which the value is only repeated."""
        if isinstance(use[0], Fill):
            return shape
        return tuple(extent if axis in self._varies[use] else 1 for axis, extent in enumerate(shape))

    def _value(self, use: Use, shape: Extents, layout: UbLayout) -> View:
        """The value, laid out so, in bytes that nothing overwrites within the tile."""
        value, strides = use[0], layout.strides(shape, use[0].size)
        key = use, (*shape, *(stride for stride, extent in zip(strides, shape, strict=True) if extent > 1))
        if key not in self._values:
            view = View(Buffer(_name(value), private=_is_private_copy(value)), 0, strides)
            if not self._make_in(use, shape, layout, view):
                source = self._somewhere(use, shape, layout)
                move = Move.between(source, view, shape, value.size)
                same_strides = all(axis.source == axis.destination for axis in move.axes if axis.count > 1)
                if same_strides and source.offset % BLOCK == 0:
                    view = source._replace(strides=strides)
                else:
                    self._arranged("rearranged", self._arranger.rearrange(move))
            self._values[key] = view
        return self._values[key]

    def _make_in(self, use: Use, shape: Extents, layout: UbLayout, view: View) -> bool:
        """Loads or computes the value straight into `view`, which has that layout, if it can be."""
        value = use[0]
        if self._distinct(use, shape) != shape:
            return False
        match value:
            case Read():
                return self._load_into(value, use[1], shape, view)
            case Fill():
                self._add([fill_step(self._soc, value, view, layout.count(shape))])
            case Apply():
                self._apply(value, use[1], shape, layout, view)
            case Merge():
                self._merge(value, use[1], shape, view)
        return True

    def _somewhere(self, use: Use, shape: Extents, layout: UbLayout) -> View:
        """The value with any strides. One that is repeated along some axes is computed once, and not spread."""
        value, nest = use
        distinct = self._distinct(use, shape)
        if isinstance(value, Read) and (distinct == shape or len(self._hulls[value, nest].reads) > 1):
            return self._stage(value, nest)
        keeps_rows = distinct[layout.row_axis :] == shape[layout.row_axis :]
        view = self._value(use, distinct, layout if keeps_rows else UbLayout())
        return view._replace(
            strides=tuple(s * (extent > 1) for s, extent in zip(view.strides, distinct, strict=True))
        )

    def _load_into(self, read: Read, nest: Extents, shape: Extents, view: View) -> bool:
        tile, hull = self._tile, self._hulls[read, nest]
        if len(hull.reads) > 1:
            return False
        axes = tile.axes(shape, read.access, read.size, view.strides)
        transfer = Transfer.of((read.storage, tile.offset(read.access, read.size)), view[:2], read.size, axes)
        is_forwards = all(axis.source > 0 for axis in transfer.axes)
        if not (is_forwards and self._transfers.can_move(transfer)):
            return False
        steps = self._transfers.load(transfer)
        if transfer.axes and transfer.run < _LONG_RUN and self._is_better_staged(hull, transfer, steps):
            return False
        self._add(steps)
        return True

    def _is_better_staged(self, hull: Hull, direct: Transfer, steps: list[Step]) -> bool:
        """Whether loading a longer span, and then rearranging it, beats these steps."""
        if prod(axis.count for axis in direct.axes) <= _FEW_BURSTS:
            return False
        span, _ = staged(self._soc, self._tile, hull)
        if span.run <= direct.run:
            return False
        if direct.run < BLOCK:
            return True
        if not self._soc.has_padded_copy and direct.axes[-1].source % BLOCK:
            # With no room for transposes, a copy for each row beats the scalar unit.
            return not self._is_cautious
        needs_no_shuffle = direct.is_whole_blocks and all(axis.source % BLOCK == 0 for axis in direct.axes)
        staged_ns, direct_ns = (Work.of(self._soc, each).read for each in (self._transfers.load(span), steps))
        return needs_no_shuffle and staged_ns < _STAGING_GAIN * direct_ns

    def _stage(self, read: Read, nest: Extents) -> View:
        if (read, nest) not in self._staged:
            transfer, views = staged(self._soc, self._tile, self._hulls[read, nest])
            self._add(self._transfers.load(transfer))
            self._staged |= views
        return self._staged[read, nest]

    def _apply(self, value: Apply, nest: Extents, shape: Extents, layout: UbLayout, view: View) -> None:
        sources = [self._value((operand, nest), shape, layout) for operand in split_scalar(value)[0]]
        if value.operator.native:
            self._add([compute_step(self._soc, value, sources, view, layout.count(shape))], value.location)
        else:
            whole = Move(*sources[0][:2], *view[:2], layout.count(shape) * value.size, ())
            self._add(block_copies(self._soc, whole), value.location)

    def _merge(self, merge: Merge, nest: Extents, shape: Extents, view: View) -> None:
        pieces: list[tuple[Use, Extents, View]] = []
        for extents, place, value in merge.parts:
            strides = view.strides[: merge.axis] + tuple(stride * merge.size for stride in place.strides)
            target = View(view.buffer, view.offset + place.offset * merge.size, strides)
            pieces.append(((value, nest[: merge.axis] + extents), shape[: merge.axis] + extents, target))
        what = f"{len(pieces)} parts of {prod(nest[merge.axis :]) * merge.size}-byte rows joined"
        if is_aligned(merge, nest):
            self.notes[f"{what} by {Method.BLOCKS}"] = None
            for use, part, target in pieces:
                self._put(use, part, target, merge.location)
        else:
            sources = self._join_sources(merge, [piece[:2] for piece in pieces])
            moves = [
                Move.between(a, b, part, merge.size) for a, (_, part, b) in zip(sources, pieces, strict=True)
            ]
            self._arranged(what, self._arranger.join(moves, merge.axis), merge.location)

    def _join_sources(self, merge: Merge, parts: list[tuple[Use, Extents]]) -> list[View]:
        """Parts that one gather can join lie back to back in one buffer."""
        if not (merge.gathers and self._soc.concat_algorithm == "gather"):
            layout = UbLayout(self._tile.group.lane_axis, self._unit)
            return [self._value(use, shape, layout) for use, shape in parts]
        arena, offset, views = Buffer("inputs", private=True), 0, list[View]()
        for use, shape in parts:
            views.append(View(arena, offset, UbLayout().strides(shape, merge.size)))
            self._put(use, shape, views[-1], merge.location)
            offset += round_up(prod(shape) * merge.size)
        return views

    def _put(self, use: Use, shape: Extents, view: View, location: LocationAttr) -> None:
        """Fills a part of a shared buffer, whose runs are whole blocks or end where the part does."""
        value, dense = use[0], UbLayout()
        is_dense = Access(0, tuple(s // value.size for s in view.strides)).dense_from(shape) == 0
        is_direct = isinstance(value, Read) or (is_dense and not isinstance(value, Merge))
        if self._readers[use] == 1 and is_direct and self._make_in(use, shape, dense, view):
            return
        is_shared = isinstance(value, Read) and len(self._hulls[value, use[1]].reads) > 1
        if is_shared or self._distinct(use, shape) != shape:
            move = Move.between(self._somewhere(use, shape, dense), view, shape, value.size).coalesced()
            if move.grain == BLOCK and (move.run % BLOCK == 0 or not move.axes):
                return self._add(block_copies(self._soc, move), location)
        move = Move.between(self._value(use, shape, dense), view, shape, value.size)
        self._add(block_copies(self._soc, move), location)

    def _arranged(self, what: str, arrangement: Arrangement, location: LocationAttr | None = None) -> None:
        self.notes[f"{what} by {arrangement.method}"] = None
        self._add(arrangement.steps, location)

    def _add(self, steps: Iterable[Step], location: LocationAttr | None = None) -> None:
        for step in steps:
            step.location = location or self._location
            self.steps.append(step)


def _is_private_copy(value: Expression) -> bool:
    return isinstance(value, Apply) and value.operator.native is None


def _name(value: Expression) -> str:
    match value:
        case Read():
            return value.storage.name or "in"
        case Apply(operator=Operator(native=Compute(function))):
            return str(function)
        case Apply():
            return "cast" if value.operator.native else "copy"
        case Merge():
            return "joined"
        case Fill():
            return "filled"
