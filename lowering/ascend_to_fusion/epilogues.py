"""Moves elementwise work on a product into the product's launch.

    launch { cube: write (matmul a, b) to %p }       =>      launch { cube: %t = load (matmul a, b)
    launch { write (add (read %p), (read %x)) to %y }                       write (add %t, (read %x)) to %y }

A vector group can move if it reads each element of the product once, in any order of axes. Where it sees an axis of
the product as two, as a split into heads does, the outer one becomes a batch axis. That makes tiles narrower, so the
group moves only if the launch stays about as fast as the two were. A relu, a cast and a plain copy are left to the
cube, and a product that nothing else reads is no longer written.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from math import prod
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ...dialects import fusion
from ...dialects.ascend import LoadOp
from ...dialects.fusion import Access, Extents, FillOp, GroupOp, IteratorType, ReadOp, Unit, WriteOp
from ...dialects.interfaces import ElementwiseInterface
from ...dialects.locations import located
from ...dialects.tensor import MAX_RANK, TensorType, tensor_type
from ...hardware.costs import launch_ns
from ...hardware.errors import CompileError
from ...hardware.soc import Soc
from ...hardware.units import Memory
from ..fusion_to_tiling.matmul.product import Product, can_store, writes_columns
from ..fusion_to_tiling.matmul.schedule import ProductSearch
from .launches import PendingLaunch, absorb_groups
from .products import ProductKernel

_TOLERATED = 1.2
"""How much slower than the two launches, by a rough estimate, the one may be."""


class EpilogueFusion:
    """It remembers the time of each product that it has tried, as a model repeats its layers."""

    def __init__(self, soc: Soc) -> None:
        self._soc = soc
        self._times: dict[Hashable, tuple[float, float] | None] = {}

    def apply(self, launches: Sequence[PendingLaunch], results: Collection[SSAValue]) -> list[PendingLaunch]:
        """Takes launches in an order that they can run in, and gives such a list."""
        if not any(map(_product_of, launches)):
            return list(launches)
        return absorb_groups(launches, results, self._try_move)

    def _try_move(
        self,
        group: GroupOp,
        origin: PendingLaunch,
        earlier: Sequence[PendingLaunch],
        readers: Counter[SSAValue],
    ) -> bool:
        """Only the last launch that the group depends on can take it."""
        if not _is_elementwise(group):
            return False
        used = _buffers((*group.reads, *group.writes))
        launch = next((each for each in reversed(earlier) if used & each.written), None)
        cube = launch and _product_of(launch)
        if not (
            launch
            and cube
            and launch.causes[0].kernel == ProductKernel(launch.causes[0].op, origin.causes[0].kernel)
        ):
            return False
        reduced = _buffers(read for each in origin.all_groups if each.reduction_axes for read in each.reads)
        if used & launch.written & reduced:
            return False  # the reduction loads the product anyway, and can share that with this group
        if _buffers(group.writes) & _buffers((*cube.reads, *cube.writes)):
            return False
        taken = Counter(read.buffer for read in group.reads if read.buffer in launch.written)
        unread = {buffer for buffer, count in taken.items() if readers[buffer] == count}
        if (fused := _fused(cube, group, unread, self._soc)) is None:
            return False
        if len(writes_columns(fused.body.ops)) > 1 or not self._is_worthwhile(cube, fused):
            fused.drop_all_references()
            return False
        readers.subtract(taken)
        launch.groups, launch.written = {0: [fused]}, _buffers(fused.writes)
        _hand_over_names(group, origin, launch)
        cube.drop_all_references()
        group.drop_all_references()
        return True

    def _is_worthwhile(self, cube: GroupOp, fused: GroupOp) -> bool:
        before, after, soc = self._time(cube), self._time(fused), self._soc
        if before is None or after is None:
            return False
        moved = 2 * prod(cube.extents[:-1]) * cube.writes[0].tensor.element.size
        vector_ns = max((after[1] - before[1]) / soc.vector_cores, moved / soc.timing.l2_gbps)
        return after[0] <= _TOLERATED * (before[0] + launch_ns(soc, soc.vector_cores) + vector_ns)

    def _time(self, group: GroupOp) -> tuple[float, float] | None:
        """Of the launch, and of its vector work on one core. None if it has no schedule."""
        if (key := fusion.FusionKey(group)) not in self._times:
            try:
                search = ProductSearch(Product.of(group, self._soc), self._soc)
                self._times[key] = search.time_ns, search.timing.epilogue_ns
            except CompileError:
                self._times[key] = None
        return self._times[key]


def _product_of(launch: PendingLaunch) -> GroupOp | None:
    return launch.groups[0][0] if isinstance(launch.causes[0].kernel, ProductKernel) else None


def _buffers(ops: Iterable[fusion.AccessOp]) -> set[SSAValue]:
    return {op.buffer for op in ops}


def _is_elementwise(group: GroupOp) -> bool:
    return (
        group.unit is Unit.VECTOR
        and all(kind is IteratorType.PARALLEL for kind in group.iterators)
        and all(isinstance(op, ReadOp | WriteOp | FillOp | ElementwiseInterface) for op in group.body.ops)
    )


def _hand_over_names(group: GroupOp, origin: PendingLaunch, launch: PendingLaunch) -> None:
    """The ops that name a launch, and the causes that its remarks give."""
    for op in group.body.ops:
        if op in origin.ops:
            launch.ops[op] = origin.ops.pop(op)
    launch.causes[1:] += [cause for cause in origin.causes if cause.op.location is group.location]


class _FusedAxis(NamedTuple):
    """An axis of the fused nest: so many steps along an axis of the product, and along one of the vector group."""

    extent: int
    axis: int
    step: int
    reader_axis: int = 0
    reader_step: int = 0


def _common_axes(shape: Extents, written: Access, extents: Extents, read: Access) -> list[_FusedAxis] | None:
    """Axes that refine both nests, with the innermost of m and of n last. None unless they cover the same elements."""
    if written.offset != read.offset:
        return None
    ours, theirs = (
        sorted(
            ((stride, axis, 1, n) for axis, (n, stride) in enumerate(zip(*nest, strict=True)) if n > 1),
            reverse=True,
        )
        for nest in ((shape, written.strides), (extents, read.strides))
    )
    pieces: list[_FusedAxis] = []
    while ours and theirs:
        stride, axis, step, left = ours.pop()
        other_stride, other_axis, other_step, other_left = theirs.pop()
        extent = min(left, other_left)
        if stride != other_stride or max(left, other_left) % extent:
            return None
        pieces.append(_FusedAxis(extent, axis, step, other_axis, other_step))
        if left > extent:
            ours.append((stride * extent, axis, step * extent, left // extent))
        if other_left > extent:
            theirs.append((stride * extent, other_axis, other_step * extent, other_left // extent))
    if ours or theirs:
        return None
    inner = [
        next((each for each in pieces if each.axis == axis), _FusedAxis(1, axis, 1))
        for axis in range(len(shape))[-2:]
    ]
    outer = sorted((each for each in pieces if each not in inner), key=lambda each: (each.axis, -each.step))
    return [*outer, *inner] if len(outer) + len(inner) < MAX_RANK else None


def _fused(cube: GroupOp, group: GroupOp, unread: Collection[SSAValue], soc: Soc) -> GroupOp | None:
    """A new group with the work of both, but for the writes to `unread` buffers."""
    writes = {write.buffer: write for write in cube.writes}
    handed = [read for read in group.reads if read.buffer in writes]
    if len(writes) < len(cube.writes) or any(
        r.tensor.element is not writes[r.buffer].tensor.element for r in handed
    ):
        return None
    pieces = _common_axes(cube.extents[:-1], writes[handed[0].buffer].access, group.extents, handed[0].access)
    if pieces is None:
        return None
    is_convolution = any(isinstance(op, fusion.Img2ColOp) for op in cube.body.ops)
    if is_convolution and pieces[-2].extent != cube.extents[-3]:
        return None  # its rows are windows, which no stride steps over
    body = _FusedBody(cube, pieces, soc)
    if any(body.of_reader(read.access) != body.of_product(writes[read.buffer].access) for read in handed):
        return None
    return body.group(group, {read.result: writes[read.buffer].value for read in handed}, unread)


class _FusedBody:
    def __init__(self, cube: GroupOp, pieces: Sequence[_FusedAxis], soc: Soc) -> None:
        self._cube, self._pieces, self._soc, self._product = cube, pieces, soc, Product.of(cube, soc)
        self._body = fusion.ProductBody.of(cube.body.ops, cube.extents)
        self._shape = tuple(piece.extent for piece in pieces)
        self._ops: list[Operation] = []
        self._values: dict[SSAValue, SSAValue] = {}
        self._loads: dict[SSAValue, SSAValue] = {}

    def of_product(self, access: Access) -> Access:
        """An access along the product's batch axes, m and n, along the new axes."""
        strides = (access.strides[each.axis] * each.step * (each.extent > 1) for each in self._pieces)
        return Access(access.offset, tuple(strides))

    def of_reader(self, access: Access) -> Access:
        strides = (
            access.strides[each.reader_axis] * each.reader_step if each.extent > 1 else 0
            for each in self._pieces
        )
        return Access(access.offset, tuple(strides))

    def group(
        self, reader: GroupOp, handed: dict[SSAValue, SSAValue], unread: Collection[SSAValue]
    ) -> GroupOp:
        for op in self._cube.body.ops:
            if not (isinstance(op, WriteOp) and op.buffer in unread):
                self._add_from_cube(op)
        self._values |= {read: self._values[value] for read, value in handed.items()}
        conversions = self._left_to_cube(reader, handed)
        for op in reader.body.ops:
            if not (op.results and op.results[0] in handed):
                self._add_from_reader(op, op in conversions)
        extents = (*self._shape, self._cube.extents[-1])
        group = GroupOp.of(self._ops, extents, fusion.product_iterators(len(extents)), Unit.CUBE)
        return located(group, self._cube)

    def _add_from_cube(self, op: Operation) -> None:
        body, (*batch, m, n), k = self._body, self._shape, self._cube.extents[-1]
        if isinstance(op, ReadOp) and op in (body.lhs, body.rhs):
            offset, (*strides, rows, columns) = op.access
            if op is body.lhs:
                *strides, _ = self.of_product(Access(0, (*strides, rows, 0))).strides
                shape, strides = (*batch, m, k), (*strides, columns)
                if body.windows:
                    shape, strides = (*batch, *op.tensor.static_shape[-2:]), (*strides[:-2], rows, columns)
            else:
                *strides, _, along_n = self.of_product(Access(0, (*strides, 0, columns))).strides
                shape, strides = (*batch, k, n), (*strides, rows, along_n)
            self._add(op, ReadOp.of(op.buffer, Access(offset, strides), TensorType(shape, op.tensor.element)))
            return
        if isinstance(op, fusion.Img2ColOp):
            self._add(op, fusion.Img2ColOp(self._values[op.input], op.sliding_axes))
            return
        memory = tensor_type((*op.results, *op.operands)[0]).memory
        access = self.of_product(op.access) if isinstance(op, fusion.AccessOp) else None
        self._add(op, self._copy(op, [self._values.get(each, each) for each in op.operands], memory, access))
        if isinstance(op, LoadOp):
            self._loads[self._values[op.input]] = self._values[op.result]

    def _add_from_reader(self, op: Operation, is_on_cube: bool) -> None:
        access = self.of_reader(op.access) if isinstance(op, fusion.AccessOp) else None
        operands = [
            each if each not in self._values else self._values[each] if is_on_cube else self._in_ub(each, op)
            for each in op.operands
        ]
        self._add(op, self._copy(op, operands, Memory.GM if is_on_cube else Memory.UB, access))

    def _left_to_cube(self, reader: GroupOp, handed: dict[SSAValue, SSAValue]) -> set[Operation]:
        """All of the reader's ops if the cube can do them as it stores the product, or else none."""
        read, *ops, write = reader.body.ops
        source = handed.get(read.results[0])
        if source is None or tensor_type(source).memory is not Memory.GM or not isinstance(write, WriteOp):
            return set()
        conversion = self._product.conversion(source, self._soc)
        for op in ops:
            conversion = conversion and conversion.then(op, self._soc, self._product.sums)
        access = self.of_reader(write.access)
        if conversion and can_store(self._soc, write.buffer, conversion.element, self._shape, access):
            return {*ops, write}
        return set()

    def _in_ub(self, old: SSAValue, reader: Operation) -> SSAValue:
        if tensor_type(value := self._values[old]).memory is Memory.UB:
            return value
        if value not in self._loads:
            self._ops.append(located(LoadOp(value), reader))
            self._loads[value] = self._ops[-1].results[0]
        return self._loads[value]

    def _copy(
        self, op: Operation, operands: Sequence[SSAValue], memory: Memory, access: Access | None
    ) -> Operation:
        types = (TensorType(self._shape, tensor_type(result).element, memory) for result in op.results)
        new = fusion.retyped(op, operands, *types)
        if access is not None:
            new.properties = {**new.properties, "access": fusion.AccessAttr(access)}
        return new

    def _add(self, old: Operation, new: Operation) -> None:
        self._ops.append(located(new, old))
        self._values.update(zip(old.results, new.results, strict=True))
