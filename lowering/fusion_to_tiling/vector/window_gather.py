"""Plans one tile of a `fusion.gather` that works `by gather`, which suits short rows.

The tile's *window* is all that its indices could point at: the whole table, or some rows of it. That is loaded, the
indices become byte offsets into it, and the `Gather` instruction picks the elements. The indices are handled as
`f32`, which every such chip computes on and which holds any offset within UB exactly. The scalar unit reads only
their furthest distance out of range, and goes through them one by one only to name one that is.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from math import prod, sqrt

import numpy as np

from ....dialects import tiling
from ....dialects.arithmetic import Function
from ....dialects.elements import Element
from ....dialects.fusion import Access, Extents, GatherOp, IndexedAxis, JoinMethod
from ....dialects.literals import encode
from ....dialects.locations import error_at
from ....dialects.tensor import tensor_type
from ....dialects.tiling.reductions import ReduceOrder, ReduceOrderAttr
from ....dialects.tiling.shuffles import OFFSET_BYTES
from ....hardware.costs import load_cost, scalar_cost, vector_cost
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, REPEAT_BYTES, Memory, Pipe, ceil_div, round_up
from ....transforms.fusion.legalize.instructions import Compute, Convert, VectorInstruction
from .computes import compute_steps
from .load_spans import LoadSpan
from .lookups import RowPlanner, row_start
from .moves import UbMove
from .offset_tables import gather_steps
from .rearrange import Rearranger
from .steps import Step, StepPlace, UbBuffer, UbView
from .tile import NeedsPeeling, Tile, UbLayout
from .transfers import TransferPlanner, span_transfer

_F32, _I32 = Element.F32, Element.I32
_WIDEN, _NARROW = Convert(Element.UI8, Element.F16), Convert(Element.F16, Element.UI8, saturate=True)
_FIXED_NS = 400.0
"""About what the instructions that check the indices and make their offsets take, however few those are."""
_CYCLES_PER_INDEX = 0.25
"""The same for each index."""


def gather_method(op: GatherOp, looped: Collection[int], soc: Soc, may_take_room: bool) -> JoinMethod:
    """The faster method by a rough estimate. It is the same for every tile, so that tiles can be sized for it."""
    obstacle = _obstacle(op, soc)
    if op.method is JoinMethod.GATHER and obstacle:
        raise error_at(op, f"this lookup cannot work by gather: {obstacle}")
    if op.method or obstacle or not may_take_room:
        return op.method or JoinMethod.COPY
    shape, size, strides = op.tensor.static_shape, op.tensor.element.size, op.access.strides
    start = row_start(op, shape, looped)
    run, indices = prod(shape[start:]) * size, prod(shape[axis] for axis in looped)
    windows = prod(n for n, stride in zip(shape[:start], strides, strict=False) if stride)
    spread = min(abs(axis.stride) for axis in op.indexing.axes) * size
    window = prod(axis.extent for axis in op.indexing.axes) * max(run, min(spread, BLOCK))
    if window * _widening(size, soc) > soc.usable(Memory.UB) // (2 if windows == 1 else 6):
        return JoinMethod.COPY
    runs = prod(n for axis, n in enumerate(shape[:start]) if strides[axis] and axis not in looped)
    each = max(load_cost(soc, runs, run, size).busy_ns, scalar_cost(soc, len(op.indices)).busy_ns)
    picking = vector_cost(soc, "gather", 32, indices * runs * run / _word(size, soc)).busy_ns
    by_copy = indices * each + picking * (run % BLOCK != 0)
    cores = min(max(sqrt(by_copy / (1000 * soc.timing.core_launch_us + 1)), 1), soc.vector_cores)
    checking = indices * len(op.indices) * _CYCLES_PER_INDEX * 1000 / soc.clock_mhz
    loading = load_cost(soc, 1, window, BLOCK).busy_ns * max(windows / cores, 1)
    by_gather = _FIXED_NS + loading + (picking + checking) / cores
    return JoinMethod.GATHER if by_gather < by_copy / cores else JoinMethod.COPY


def _obstacle(op: GatherOp, soc: Soc) -> str | None:
    size = op.tensor.element.size
    if 8 * _word(size, soc) not in soc.gather_bits:
        return f"{soc.name} has no gather of {8 * size}-bit elements"
    needed: list[VectorInstruction] = [Convert(_I32, _F32), Convert(_F32, _I32), Compute(Function.ADD, _I32)]
    needed += [Compute(Function.ABS, _F32), *[_WIDEN, _NARROW] * (_widening(size, soc) > 1)]
    scaling = [Compute(each, _F32) for each in (Function.ADD, Function.MUL, Function.MIN, Function.MAX)]
    can_reduce = soc.has_instruction("reduce_max", _F32) and ReduceOrder.VALUE_INDEX in soc.reduce_orders
    if (
        can_reduce
        and all(each.is_native(soc) for each in needed)
        and all(s.takes_scalar(soc) for s in scaling)
    ):
        return None
    return f"{soc.name} lacks the f32 instructions that check the indices"


def _word(size: int, soc: Soc) -> int:
    """The bytes that one offset picks. A wider element takes several, and a byte may travel as an `f16`."""
    return size if 8 * size in soc.gather_bits else min(max(size, 2), 4)


def _widening(size: int, soc: Soc) -> int:
    return max(_word(size, soc) // size, 1)


class WindowGather:
    """`shape` is the tile's part of the result."""

    def __init__(self, op: GatherOp, tile: Tile, shape: Extents, soc: Soc, rearranger: Rearranger) -> None:
        self.steps: list[Step] = []
        self._op, self._tile, self._shape, self._soc, self._rearranger = op, tile, shape, soc, rearranger
        self._size = size = op.tensor.element.size
        self._word, self._widening = _word(size, soc), _widening(size, soc)
        extents, access = op.reachable()
        span = LoadSpan([op], access)
        span.shape = extents
        self._transfer, views = span_transfer(soc, tile, span)
        self._window, self._window_bytes = views[op], round_up(self._transfer.ub_end)

    @property
    def is_within_reach(self) -> bool:
        """Whether an offset can point at all of the window. It is an error if not, and the op asks for a gather."""
        needed, reach = self._window_bytes * self._widening, self._soc.limits.indexed_bytes(self._word)
        if needed > reach and self._op.method is JoinMethod.GATHER:
            limit = f"a gather of {self._soc.name} reaches {reach:,}"
            raise error_at(self._op, f"this tile's indices point into {needed:,} bytes, and {limit}")
        return needed <= reach

    def plan(self, indices: Sequence[tuple[UbView, Extents]], rows: RowPlanner) -> UbView:
        """Lists the steps, and returns the dense result. Each index is dense, with 1 on the axes where it repeats."""
        shape, rank, window = self._shape, len(self._shape), self._window
        for axis in range(rank):
            if self._tile.is_ragged(axis) and any(own[axis] > 1 for _, own in indices):
                raise NeedsPeeling(axis)  # or else the short tile would use offsets that nothing has loaded
        self.steps += TransferPlanner(self._soc).load(self._transfer)
        words = (*shape, self._size * self._widening // self._word)
        strides = [stride * self._widening for stride in window.strides]
        offsets = self._fixed_offsets(
            words, Access(window.offset * self._widening, (*strides[:rank], self._word))
        )
        walk = zip(indices, self._op.indices, self._op.indexing.axes, strides[rank:], strict=True)
        for (view, own), value, axis, stride in walk:
            count = prod(own)
            index = self._as_f32(view, tensor_type(value).element, count)
            self.steps.append(rows.check(self._excess(index, axis, count)))
            if self._op.negative_indices:
                wrapped = self._scalar(Function.MUL, self._is_negative(index, count), axis.extent, count)
                index = self._apply(Compute(Function.ADD, _F32), count, index, wrapped)
            term = self._apply(Convert(_F32, _I32), count, self._scalar(Function.MUL, index, stride, count))
            term = self._spread(term, (*own, 1), words)
            offsets = (
                self._apply(Compute(Function.ADD, _I32), prod(words), offsets, term) if offsets else term
            )
        assert offsets is not None
        return self._picked(offsets, prod(words))._replace(strides=UbLayout().strides(shape, self._size))

    def _picked(self, offsets: UbView, count: int) -> UbView:
        source, result = self._window._replace(offset=0), UbView(UbBuffer("picked"), 0, ())
        if self._widening > 1:
            source = self._apply(_WIDEN, self._window_bytes, source)
        window = StepPlace(source.buffer, 0, self._window_bytes * self._widening)
        table, end = StepPlace(offsets.buffer, 0, count * OFFSET_BYTES), count * self._word
        self.steps += gather_steps(self._soc, window, table, StepPlace(result.buffer, 0, end), self._word)
        return self._apply(_NARROW, count, result) if self._widening > 1 else result

    def _fixed_offsets(self, words: Extents, access: Access) -> UbView | None:
        """What each offset is if the indices are 0, unless that is 0 too."""
        points = np.indices(words, np.int32, sparse=True)
        offsets = sum((p * s for p, s in zip(points, access.strides, strict=True)), np.int32(access.offset))
        if not np.any(offsets):
            return None
        place, steps = self._rearranger.table(np.reshape(offsets, -1), set(Access.dense(words).strides))
        self.steps += steps
        assert isinstance(place.buffer, UbBuffer)
        return UbView(place.buffer, 0, ())

    def _as_f32(self, index: UbView, element: Element, count: int) -> UbView:
        """Exact for a small index. Any other stays far out of range."""
        if (cast := Convert(element, _F32)).is_native(self._soc):
            return self._apply(cast, count, index)
        halves = self._apply(Convert(_I32, _F32), 2 * count, index)
        low, high = (self._dense(UbView(halves.buffer, at, (8,)), (count,)) for at in (0, 4))
        beyond = self._apply(Compute(Function.ADD, _F32), count, high, self._is_negative(low, count))
        beyond = self._scalar(Function.MUL, beyond, 2**32, count)
        return self._apply(Compute(Function.ADD, _F32), count, low, beyond)

    def _is_negative(self, whole: UbView, count: int) -> UbView:
        """1 or 0, for whole numbers."""
        clamped = self._scalar(Function.MIN, self._scalar(Function.MAX, whole, -1, count), 0, count)
        return self._apply(Compute(Function.ABS, _F32), count, clamped)

    def _excess(self, index: UbView, axis: IndexedAxis, count: int) -> StepPlace:
        """An `i32` that is above 0 if an index is out of range.

        Some chips give a maximum only with its position. As an `f32` that is under 1, so it may join the next round.
        """
        lowest, highest = self._op.lowest(axis), axis.extent - 1
        centred = self._scalar(Function.ADD, index, -(lowest + highest) / 2, count)
        distance = self._apply(Compute(Function.ABS, _F32), count, centred)
        excess = self._scalar(Function.ADD, distance, -(highest - lowest) / 2, count)
        properties = {
            "function": tiling.FunctionAttr(Function.MAX),
            "element_type": _F32.ir_type,
            "order": ReduceOrderAttr(ReduceOrder.VALUE_INDEX),
        }
        while count > 1:
            repeats, folded = ceil_div(count * _F32.size, REPEAT_BYTES), UbView(UbBuffer("excess"), 0, ())
            places = [
                StepPlace(excess.buffer, 0, count * _F32.size),
                StepPlace(folded.buffer, 0, 8 * repeats),
            ]
            cost = vector_cost(self._soc, "reduce_max", 32, repeats * REPEAT_BYTES // _F32.size)
            self.steps.append(Step(tiling.ReduceOp, places, {"count": count}, Pipe.V, cost, properties))
            excess, count = folded, 2 * repeats - 1
        return StepPlace(self._apply(Convert(_F32, _I32), 1, excess).buffer, 0, _I32.size)

    def _spread(self, term: UbView, own: Extents, words: Extents) -> UbView:
        """Repeats offsets along the axes on which they have an extent of 1."""
        if own == words:
            return term
        dense = zip(UbLayout().strides(own, OFFSET_BYTES), own, strict=True)
        return self._dense(term._replace(strides=tuple(stride * (n > 1) for stride, n in dense)), words)

    def _dense(self, source: UbView, shape: Extents) -> UbView:
        view = UbView(UbBuffer("offsets"), 0, UbLayout().strides(shape, OFFSET_BYTES))
        self.steps += self._rearranger.rearrange(UbMove.between(source, view, shape, OFFSET_BYTES)).steps
        return view

    def _scalar(self, function: Function, operand: UbView, number: float, count: int) -> UbView:
        return self._apply(Compute(function, _F32), count, operand, scalar=encode(number, _F32))

    def _apply(
        self, instruction: VectorInstruction, count: int, *operands: UbView, scalar: bytes | None = None
    ) -> UbView:
        result = UbView(UbBuffer("offsets"), 0, ())
        self.steps += compute_steps(self._soc, instruction, [*operands, result], count, scalar)
        return result
