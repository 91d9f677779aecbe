"""What the `fusion` dialect means, for the reference interpreter. Schedules change no result, so they are ignored."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from xdsl.ir import Operation, SSAValue

from ..dialects import fusion
from ..dialects.ascend.lookups import index_out_of_range
from ..dialects.elements import Array
from ..dialects.locations import error_at, place
from ..dialects.packing import from_device_bytes, to_device_bytes
from ..dialects.tensor import TensorType


class GmBuffer:
    """The bytes of a `fusion.buffer`, and which of them have been written."""

    def __init__(self, op: fusion.BufferOp, initial: Array | None) -> None:
        self._tensor, size = op.result.type, op.result.type.device_bytes
        self.data = np.zeros(size, np.uint8) if initial is None else to_device_bytes(initial).copy()
        self.is_defined = np.full(size, initial is not None)

    def as_array(self, reader: Operation) -> Array:
        if not self.is_defined.all():
            raise error_at(reader, f"byte {self.is_defined.argmin():,} of a fusion.buffer is never written")
        return _elements(self.data, self._tensor)


def run_launch(
    launch: fusion.LaunchOp,
    buffers: Mapping[SSAValue, Array | GmBuffer],
    run_op: Callable[[Operation, Sequence[Array]], Sequence[Array]],
) -> None:
    """Runs each instance of each group on whole tensors. `run_op` evaluates the ops between reads and writes."""
    as_bytes: dict[SSAValue, Array] = {}

    def bytes_of(value: SSAValue) -> Array:
        if value not in as_bytes:
            held = buffers[value]
            as_bytes[value] = held.data if isinstance(held, GmBuffer) else to_device_bytes(held)
        return as_bytes[value]

    for group in launch.groups:
        choices = {op: fusion.choices(op.buffer) for op in (*group.reads, *group.writes)}
        for instance in range(group.instances):
            values: dict[SSAValue, Array] = {}
            for op in group.body.ops:
                if isinstance(op, fusion.LookupOp):
                    _run_lookup(op, values, bytes_of(op.buffer), buffers[op.buffer])
                elif isinstance(op, fusion.ReadOp | fusion.WriteOp):
                    buffer, shift = choices[op][instance % len(choices[op])]
                    held, box = buffers[buffer], _box(op, bytes_of(buffer), shift)
                    is_defined = (
                        _box(op, held.is_defined, shift) if isinstance(held, GmBuffer) else np.array(True)
                    )
                    if isinstance(op, fusion.WriteOp):
                        box[...], is_defined[...] = to_device_bytes(values[op.value]).reshape(box.shape), True
                    elif is_defined.all():
                        values[op.result] = _elements(np.ascontiguousarray(box), op.tensor)
                    else:
                        raise error_at(op, "this reads bytes that no earlier launch has written")
                elif not isinstance(op, fusion.PickOp):
                    results = run_op(op, [values[operand] for operand in op.operands])
                    values.update(zip(op.results, results, strict=True))


def _run_lookup(
    op: fusion.LookupOp, values: dict[SSAValue, Array], memory: Array, held: Array | GmBuffer
) -> None:
    element = op.tensor.element
    size = len(memory) // element.size * element.size
    elements, at = memory[:size].view(element.dtype), _addresses(op, values)
    is_replaced = isinstance(op, fusion.ScatterOp) and not op.adds
    if isinstance(held, GmBuffer):
        is_defined = held.is_defined[:size].reshape(-1, element.size)
        if not (is_replaced or is_defined[at].all()):
            raise error_at(op, "this reads bytes that no earlier launch has written")
        is_defined[at] = True
    if not isinstance(op, fusion.ScatterOp):
        values[op.results[0]] = elements[at].reshape(op.tensor.static_shape)
    elif is_replaced:
        distinct, from_end = np.unique(at[::-1], return_index=True)
        elements[distinct] = values[op.value].reshape(-1)[::-1][from_end]
    else:
        with np.errstate(all="ignore"):
            np.add.at(elements, at, values[op.value].reshape(-1))


def _addresses(op: fusion.LookupOp, values: Mapping[SSAValue, Array]) -> Array:
    """The element of the buffer for each point, in row-major order."""
    points, indexing = np.indices(op.tensor.static_shape, sparse=True), op.indexing

    def walk(access: fusion.Access) -> Array:
        terms = (point * stride for point, stride in zip(points, access.strides, strict=True))
        return np.reshape(sum(terms, np.array(access.offset)), -1)

    addresses = walk(op.access)
    for value, axis in zip(op.index_values, indexing.axes, strict=True):
        index: Array = values[value].reshape(-1).astype(np.int64)
        if (outside := (index < op.lowest(axis)) | (index >= axis.extent)).any():
            positions = walk(indexing.position)[outside]
            found, position = index[outside][positions.argmin()], positions.min()
            coordinates = tuple(map(int, np.unravel_index(int(position), indexing.shape)))
            raise index_out_of_range(place(op), int(found), coordinates, axis.number, axis.extent)
        addresses = addresses + index % axis.extent * axis.stride
    return addresses


def _box(op: fusion.AccessOp, memory: Array, shift: int) -> Array:
    """A view of the bytes that an op reads or writes, with those of one element along the last axis."""
    tensor, (offset, strides) = op.tensor, op.access
    shape, size = tensor.static_shape, tensor.element.size
    if tensor.element.bits < 8 or 0 in shape:
        return memory[: tensor.device_bytes]
    steps = [stride * size * (extent > 1) for extent, stride in zip(shape, strides, strict=True)]
    return np.ndarray((*shape, size), memory.dtype, memory, shift + offset * size, (*steps, 1))


def _elements(data: Array, tensor: TensorType) -> Array:
    shape = tensor.static_shape
    return from_device_bytes(data.reshape(-1), tensor.element, int(np.prod(shape))).reshape(shape)
