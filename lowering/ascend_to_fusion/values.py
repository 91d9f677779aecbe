"""What the lowering knows of each value of a graph, with the ways into and out of `gm`."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects.builtin import LocationAttr, UnknownLoc
from xdsl.ir import Operation, SSAValue

from ...dialects.layout import Layout
from ...dialects.tensor import static, tensor_type
from .affine import Access, Extents
from .carrier import CARRIER, carried_as, packing, unpacking
from .nodes import Node, Source, Splat, joined, strided
from .schedule import Schedule
from .storage import Storage

ANY_KERNEL = object()
"""The kernel of a value that is only a view of `gm`, which any kernel can read."""


@dataclass(frozen=True)
class Value:
    """A view of a node, in the kernel that has to compute it."""

    base: Node
    layout: Layout
    kernel: Hashable = ANY_KERNEL

    @property
    def shape(self) -> Extents:
        return static(self.layout.shape)

    @property
    def access(self) -> Access:
        offset, *strides = static((self.layout.offset, *self.layout.strides))
        return Access(offset, tuple(strides))

    @cached_property
    def node(self) -> Node:
        return strided(self.base, self.shape, self.access)


class Values:
    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._known: dict[SSAValue, Value] = {}
        self._stored: dict[SSAValue, Value] = {}
        self._buffers: dict[SSAValue, Storage] = {}

    def __getitem__(self, value: SSAValue) -> Value:
        if value not in self._known:
            self._known[value] = self._read(value, self._buffers[value])
        return self._known[value]

    def __setitem__(self, value: SSAValue, known: Value) -> None:
        self._known[value] = known

    def define(self, value: SSAValue, node: Node, kernel: Hashable = ANY_KERNEL) -> None:
        self._known[value] = Value(node, Layout.dense(tensor_type(value).shape), kernel)

    def define_buffer(self, value: SSAValue, storage: Storage) -> Storage:
        """The value is what `storage` holds."""
        self._buffers[value] = storage
        return storage

    def new_buffer(self, value: SSAValue) -> Storage:
        return self.define_buffer(value, Storage(tensor_type(value).device_bytes, _name(value)))

    def within(self, value: SSAValue, kernel: Hashable) -> Value:
        """The value as `kernel` sees it: through workspace, if it belongs to another."""
        return self[value] if self[value].kernel in (kernel, ANY_KERNEL) else self.stored(value, kernel)

    def stored(self, value: SSAValue, kernel: Hashable) -> Value:
        """The value as a dense buffer. If it is only a view, `kernel` is the one to copy it."""
        known = self[value]
        if value not in self._stored:
            node = known.node if isinstance(known.node, Source) else self.copy(value, kernel)
            self._stored[value] = Value(node, Layout.dense(known.shape))
        return self._stored[value]

    def copy(self, value: SSAValue, kernel: Hashable) -> Source:
        owner = self._owner(value, kernel)
        return self._schedule.copy(self[value].node, _name(value), owner, _location(value))

    def buffer(self, value: SSAValue, kernel: Hashable) -> Storage:
        """A buffer that holds just the value, as the device lays it out."""
        if value not in self._buffers:
            if tensor_type(value).element.bits < 8:
                self._buffers[value] = self.new_copy(value, kernel)
            else:
                source = self.stored(value, kernel).node
                assert isinstance(source, Source)
                self._buffers[value] = source.storage
        return self._buffers[value]

    def new_copy(self, value: SSAValue, kernel: Hashable) -> Storage:
        """As `buffer`, but one that nothing else uses."""
        element, location = tensor_type(value).element, _location(value)
        if element.bits >= 8:
            return self.copy(value, kernel).storage
        node, kernel = self[value].node, self._owner(value, kernel)
        if node.count % 2:
            node = joined([node, Splat(1, CARRIER.size, bytes(CARRIER.size))], 1, False, location)
        carried = node if isinstance(node, Source) else self._schedule.copy(node, "carried", kernel, location)
        packed = packing(carried, element, location)
        return self._schedule.copy(packed, _name(value), kernel, location).storage

    def _owner(self, value: SSAValue, reader: Hashable) -> Hashable:
        return reader if self[value].kernel is ANY_KERNEL else self[value].kernel

    def _read(self, value: SSAValue, storage: Storage) -> Value:
        tensor, location = tensor_type(value), _location(value)
        size = carried_as(tensor.element).size
        if tensor.element.bits < 8 and storage.size:
            pairs = unpacking(Source(storage.size, 1, storage), tensor.element, location)
            storage = self._schedule.copy(pairs, "carried", None, location).storage
        return Value(Source(storage.size // size, size, storage), Layout.dense(tensor.shape))


def _name(value: SSAValue) -> str:
    return value.name_hint or "between"


def _location(value: SSAValue) -> LocationAttr:
    op = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
    return op.location if op else UnknownLoc()
