"""Builds the group of an `ascend.matmul` on `gm` tensors.

                                                  fusion.group on cube [256, 32, 64] {
    %y = ascend.matmul %x, %w            =>         %a = fusion.read %x : [256, 64]
        : ([2, 128, 64], [64, 32])                  %b = fusion.read %w : [64, 32]
                                                    fusion.write (ascend.matmul %a, %b) to %y
                                                  }

An operand is read in place if the chip can load it with its strides, and else a vector launch copies it first. Batch
axes over which the right operand is the same become more rows. What the cube cannot do to the sums, such as adding an
`acc` that is no bias, is left as elementwise work on them, for `epilogues.py` to bring back into the launch.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from math import prod
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ...dialects import fusion
from ...dialects.arithmetic import accumulator_for
from ...dialects.ascend import AddOp, CastOp, MatmulOp
from ...dialects.elements import Element
from ...dialects.fusion import Access, Extents, GroupOp, Unit, WriteOp
from ...dialects.layout import Layout
from ...dialects.locations import located
from ...dialects.tensor import TensorType, tensor_type
from ...hardware.costs import SLOW_STORE_BYTES
from ...hardware.units import Memory
from ..fusion_to_tiling.cube.builder import can_transpose, stores_any_row
from ..fusion_to_tiling.cube.operands import MatrixOperand
from ..fusion_to_tiling.matmul.product import can_narrow, can_start_from
from .launches import Cause, LaunchList
from .nodes import Map, Node, ProductSource, Source, Splat, joined, strided
from .refinements import Nest
from .views import NodeView, Views, new_rows


class ProductKernel(NamedTuple):
    """Gives a product a launch of its own. Vector work may join it if that belongs to `kernel`."""

    op: Operation
    kernel: Hashable


class ProductGroups:
    def __init__(self, views: Views, launches: LaunchList) -> None:
        self._views, self._launches, self._soc = views, launches, launches.soc
        self._copies: dict[Hashable, NodeView] = {}

    def add(self, op: MatmulOp, kernel: Hashable) -> Node | None:
        """Defines the op's result, or else returns the elementwise work that is left to give it."""
        result, sums = op.result.type, accumulator_for(tensor_type(op.lhs).element)
        shape, acc = result.static_shape, op.acc and self._views.seen_from(op.acc, op, kernel)
        if not tensor_type(op.lhs).count:
            return _finished(op, Splat(prod(shape), sums, bytes(sums.size)), acc)
        is_bias = (
            acc is not None
            and isinstance(acc.base, Source)
            and can_start_from(self._soc, sums, acc.base.element, shape, acc.access)
        )
        bias, rest = (acc, None) if is_bias else (None, acc)
        element = result.element if rest is None and can_narrow(self._soc, sums, result.element) else sums
        lhs = self._operand(op, op.lhs, Memory.L0A, kernel)
        rhs = self._operand(op, op.rhs, Memory.L0B, kernel)
        product = new_rows(shape, element, op.result.name_hint or "product", op, stores_any_row(self._soc))
        product = NodeView(ProductSource(product.base.count, element, product.buffer), product.layout)
        cause = Cause(op, ProductKernel(op, kernel), "the cube stores a product in gm")
        self._launches.add(self._group(op, lhs, rhs, bias, product), cause, self._computed(op))
        if rest or element is not result.element:
            return _finished(op, product.node, rest)
        self._views[op.result] = product
        return None

    def _computed(self, op: MatmulOp) -> list[Operation]:
        """The ops that name the launch."""
        return [op]

    def _operand(self, op: MatmulOp, value: SSAValue, memory: Memory, kernel: Hashable) -> NodeView:
        """With all the batch axes of the result."""
        view = self.loadable(self._views.seen_from(value, op, kernel), memory, op, kernel)
        batch = op.result.type.static_shape[:-2]
        strides = [
            stride * (extent > 1)
            for extent, stride in zip(view.shape[:-2], view.access.strides, strict=False)
        ]
        strides = [0] * (len(batch) - len(strides)) + strides + list(view.access.strides[-2:])
        return NodeView(view.base, Layout((*batch, *view.shape[-2:]), tuple(strides), view.access.offset))

    def loadable(self, view: NodeView, memory: Memory, op: Operation, kernel: Hashable) -> NodeView:
        """The view if the cube can load it into `memory`, or else a copy, whose broadcast batch axes have extent 1."""
        if self._is_loadable(view, memory):
            return view
        if (key := (view.base, view.layout, memory)) not in self._copies:
            self._copies[key] = self._copied(view, memory, op, kernel)
        return self._copies[key]

    def _is_loadable(self, view: NodeView, memory: Memory) -> bool:
        if not isinstance(base := view.base, Source):
            return False
        turns = self._may_transpose(view, memory)
        operand = MatrixOperand.of(
            self._soc, base.buffer, base.element, view.shape, view.access, memory, turns
        )
        return operand is not None and operand.has_regular_rows(self._soc)

    def _may_transpose(self, view: NodeView, memory: Memory) -> bool:
        return can_transpose(self._soc, view.base.element, memory)

    def _packs_rows(self, memory: Memory) -> bool:
        """Whether the rows of a copied operand lie back to back, and so need not be whole blocks."""
        return False

    def _copied(self, view: NodeView, memory: Memory, op: Operation, kernel: Hashable) -> NodeView:
        """In rows of whole blocks, transposed only if the cube cannot do that. A broadcast batch is copied once."""
        element, strides = view.base.element, view.access.strides
        shape = tuple(
            n if stride or axis >= len(strides) - 2 else 1
            for axis, (n, stride) in enumerate(zip(view.shape, strides, strict=True))
        )
        is_transposed = abs(strides[-2]) < abs(strides[-1]) and strides[-2] != 0
        if not self._may_transpose(view, memory):
            is_transposed = memory is Memory.L0B
        order = [*range(len(shape) - 2), *((-1, -2) if is_transposed else (-2, -1))]
        rows = new_rows(tuple(shape[axis] for axis in order), element, "rows", op, self._packs_rows(memory))
        place = Access(0, tuple(rows.access.strides[axis] for axis in order))
        cause = Cause(op, kernel, "the cube reads its operands from gm, as matrices with contiguous rows")
        node, nest = view.base, Nest(shape, view.access, place).in_memory_order()
        count, columns = prod(rows.shape[:-1]), rows.shape[-1]
        if (padding := rows.base.count - count * columns) and columns * element.size <= SLOW_STORE_BYTES:
            # Short rows that split a block are slow to store, so their padding is written with them.
            access = Access(view.access.offset, tuple(strides[axis] for axis in order))
            members = strided(view.base, rows.shape, access), Splat(padding, element, bytes(element.size))
            node, whole = joined(members, count, False, op), Access(0, (1,))
            nest = Nest((node.count,), whole, whole)
        self._launches.write(node, nest, rows.buffer, cause)
        return NodeView(rows.base, Layout(shape, place.strides))

    def _group(
        self, op: MatmulOp, lhs: NodeView, rhs: NodeView, bias: NodeView | None, product: NodeView
    ) -> GroupOp:
        (*_, k), n = lhs.shape, product.shape[-1]
        # The strides of each operand along the batch axes and m:
        strides = [lhs.access.strides[:-1], (*rhs.access.strides[:-2], 0), product.access.strides[:-1]]
        strides += [(*bias.access.strides[:-2], 0)] if bias else []
        axes = _merged(product.shape[:-1], strides)
        if axes and not any(axes[-1].strides[1::2]):
            rows = NodeView(
                lhs.base, Layout((axes[-1].extent, k), (axes[-1].strides[0], lhs.access.strides[-1]))
            )
            has_rows = self._is_loadable(rows, Memory.L0A)
        else:
            has_rows = False
        if not has_rows:
            axes.append(_Axis(1, (0,) * len(strides)))
        outer = tuple(axis.extent for axis in axes)
        left, right, written, *biased = zip(*(axis.strides for axis in axes), strict=True)
        reads = [
            lhs.read((*outer, k), (*left, lhs.access.strides[-1])),
            rhs.read((*outer[:-1], k, n), (*right[:-1], *rhs.access.strides[-2:])),
            *([bias.read((*outer, n), (*biased[0], 1))] if bias else []),
        ]
        new = fusion.retyped(
            op, [read.result for read in reads], TensorType((*outer, n), product.base.element)
        )
        write = WriteOp.of(new.results[0], product.buffer, Access(0, (*written, 1)))
        body, extents = [located(each, op) for each in (*reads, new, write)], (*outer, n, k)
        return GroupOp.of(body, extents, fusion.product_iterators(len(extents)), Unit.CUBE)


class _Axis(NamedTuple):
    extent: int
    strides: tuple[int, ...]


def _merged(extents: Extents, strides: Sequence[Sequence[int]]) -> list[_Axis]:
    """Without axes of extent 1, and with neighbours merged where all lists of strides allow it."""
    axes: list[_Axis] = []
    for extent, steps in zip(extents, zip(*strides, strict=True), strict=True):
        if axes and axes[-1].strides == tuple(step * extent for step in steps):
            axes[-1] = _Axis(axes[-1].extent * extent, steps)
        elif extent > 1:
            axes.append(_Axis(extent, steps))
    return axes


def _finished(op: MatmulOp, sums: Node, acc: NodeView | None) -> Node:
    """The sums plus `acc`, in the op's result type."""

    def cast(node: Node, element: Element) -> Node:
        if node.element is element:
            return node
        return Map(node.count, element, [node], lambda values: [located(CastOp(values[0], element), op)])

    if acc:
        operands = [cast(acc.node, sums.element), sums]
        sums = Map(sums.count, sums.element, operands, lambda values: [located(AddOp(*values), op)])
    return cast(sums, op.result.type.element)
