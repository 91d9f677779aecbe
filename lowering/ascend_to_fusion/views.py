"""Tracks each value of a graph as a view of a node, and writes it to `gm` when a reader needs it there.

No copy moves half a byte, so a 4-bit value is unpacked to `bf16` by one launch when it is first read, and packed
by another when it has to lie in `gm` as the device lays it out.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from xdsl.ir import Operation, SSAValue

from ...dialects import fusion
from ...dialects.elements import Element
from ...dialects.fusion import UNPACKED, Access, Extents, ReadOp
from ...dialects.layout import Layout
from ...dialects.locations import located, place
from ...dialects.tensor import TensorType, static, tensor_type
from ...hardware.units import BLOCK, round_up
from .launches import Cause, LaunchList, new_buffer
from .nodes import Map, Node, Source, Splat, joined, strided

ANY_KERNEL = object()
"""The kernel of a value that is only a view of `gm`, which any kernel can read."""


@dataclass(frozen=True)
class NodeView:
    """A value as a strided view of a node, with the kernel that has to compute the node."""

    base: Node
    layout: Layout
    kernel: Hashable = ANY_KERNEL
    ops: tuple[Operation, ...] = ()
    """The first few layout ops between the node and the value, which may name a launch."""

    @property
    def shape(self) -> Extents:
        return static(self.layout.shape)

    @property
    def access(self) -> Access:
        offset, *strides = static((self.layout.offset, *self.layout.strides))
        return Access(offset, tuple(strides))

    @cached_property
    def node(self) -> Node:
        return strided(self.base, self.shape, self.access, self.ops)

    @property
    def buffer(self) -> SSAValue:
        """Of a view that is known to be of `gm`."""
        assert isinstance(self.base, Source)
        return self.base.buffer

    def transposed(self) -> NodeView:
        """With the last two axes exchanged."""
        shape, strides = ((*each[:-2], *each[:-3:-1]) for each in (self.shape, self.access.strides))
        return replace(self, layout=Layout(shape, strides, self.access.offset))

    def read(self, shape: Extents | None = None, strides: Sequence[int] | None = None) -> ReadOp:
        """A `fusion.read` that leaves the elements in `gm`, by default with the view's own shape and strides."""
        access = self.access if strides is None else Access(self.access.offset, tuple(strides))
        return ReadOp.of(self.buffer, access, TensorType(shape or self.shape, self.base.element))


class Views:
    """A `cause` here is that of the reader. What it needs written is written by the value's own kernel, if any."""

    def __init__(self, launches: LaunchList) -> None:
        self._launches = launches
        self._views: dict[SSAValue, NodeView] = {}
        self._stored: dict[SSAValue, NodeView] = {}
        self._buffers: dict[SSAValue, SSAValue] = {}

    def __getitem__(self, value: SSAValue) -> NodeView:
        if value not in self._views:
            self._views[value] = self._view_of_buffer(value)
        return self._views[value]

    def __setitem__(self, value: SSAValue, view: NodeView) -> None:
        self._views[value] = view

    def define(self, value: SSAValue, node: Node, kernel: Hashable = ANY_KERNEL) -> None:
        self._views[value] = NodeView(node, Layout.dense(tensor_type(value).shape), kernel)

    def define_buffer(self, value: SSAValue, buffer: SSAValue | None = None) -> SSAValue:
        """Records that the value is what `buffer` holds, by default a new one."""
        if buffer is None:
            tensor = tensor_type(value)
            buffer = new_buffer(TensorType(tensor.shape, tensor.element), _name(value), _producer(value))
        self._buffers[value] = buffer
        return buffer

    def seen_from(self, value: SSAValue, reader: Operation, kernel: Hashable) -> NodeView:
        """The value as `kernel` can read it: through workspace, if another kernel computes it."""
        if self[value].kernel in (kernel, ANY_KERNEL):
            return self[value]
        return self.stored(value, Cause(reader, kernel, in_another_subgraph(reader)))

    def stored(self, value: SSAValue, cause: Cause) -> NodeView:
        """The value as a dense buffer of elements that copies can move."""
        view = self[value]
        if value not in self._stored:
            node = view.node if isinstance(view.node, Source) else self.copy(value, cause)
            view.node.stored = node
            self._stored[value] = NodeView(node, Layout.dense(view.shape))
        return self._stored[value]

    def copy(self, value: SSAValue, cause: Cause) -> Source:
        """As `stored`, but in a buffer that nothing else uses."""
        return self._launches.copy(self[value].node, _name(value), self._own(value, cause), self[value].shape)

    def buffer(self, value: SSAValue, cause: Cause) -> SSAValue:
        """A buffer that holds just the value, as the device lays it out."""
        if value not in self._buffers:
            if tensor_type(value).element.bits < 8:
                self._buffers[value] = self.new_buffer(value, cause)
            else:
                source = self.stored(value, cause).node
                assert isinstance(source, Source)
                self._buffers[value] = source.buffer
        return self._buffers[value]

    def new_buffer(self, value: SSAValue, cause: Cause) -> SSAValue:
        """As `buffer`, but one that nothing else uses."""
        if (element := tensor_type(value).element).bits >= 8:
            return self.copy(value, cause).buffer
        node, cause = self[value].node, self._own(value, cause)
        if node.count % 2:
            node = joined([node, Splat(1, UNPACKED, bytes(UNPACKED.size))], 1, False, cause.op)
        if not isinstance(node, Source):
            unpacked = cause._replace(reason=f"{element} values are packed by a launch of their own")
            node = self._launches.copy(node, "unpacked", unpacked)
        pairs = Source(node.count // 2, Element.UI32, node.buffer)
        return self._launches.copy(
            _repacked(fusion.PackOp, pairs, element, cause.op), _name(value), cause
        ).buffer

    def _own(self, value: SSAValue, cause: Cause) -> Cause:
        kernel = cause.kernel if self[value].kernel is ANY_KERNEL else self[value].kernel
        return Cause(_producer(value), kernel, cause.reason)

    def _view_of_buffer(self, value: SSAValue) -> NodeView:
        tensor, buffer = tensor_type(value), self._buffers[value]
        element, size = movable(tensor.element), tensor.device_bytes
        if element is not tensor.element and size:
            cause = Cause(
                _producer(value), None, f"{tensor.element} values are unpacked by a launch of their own"
            )
            pairs = _repacked(fusion.UnpackOp, Source(size, Element.UI8, buffer), tensor.element, cause.op)
            buffer, size = self._launches.copy(pairs, "unpacked", cause).buffer, size * Element.UI32.size
        return NodeView(Source(size // element.size, element, buffer), Layout.dense(tensor.shape))


def new_rows(
    shape: Extents, element: Element, name: str, origin: Operation, is_dense: bool = False
) -> NodeView:
    """A new buffer for a tensor. Unless it `is_dense`, each row is padded to whole blocks. Rank 0 is one row."""
    *outer, columns = shape or (1,)
    padded = (*outer, columns if is_dense else round_up(columns, BLOCK // element.size))
    buffer = new_buffer(TensorType(padded, element), name, origin)
    layout = Layout(shape, Access.dense(padded).strides[: len(shape)])
    return NodeView(Source(prod(padded), element, buffer), layout)


def movable(element: Element) -> Element:
    """The type in which copies move values of `element`."""
    return UNPACKED if element.bits < 8 else element


def in_another_subgraph(reader: Operation) -> str:
    return f"the {reader.name} at {place(reader)} that reads this value is in another subgraph"


def _repacked(op_type: type[fusion.SubbyteOp], source: Source, packed: Element, origin: Operation) -> Node:
    return Map(
        source.count, op_type.TO, [source], lambda values: [located(op_type.of(values[0], packed), origin)]
    )


def _name(value: SSAValue) -> str:
    return value.name_hint or "between"


def _producer(value: SSAValue) -> Operation:
    """For an argument, its function."""
    op = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
    assert op is not None
    return op
