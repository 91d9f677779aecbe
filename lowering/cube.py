"""Lowers the ops of the cube side, one by one and on one core, as each is a single tile that fits.

Every tensor there is row-major with rows padded to whole blocks. The chip's fractal layouts are not modelled.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from ..dialects import tiling
from ..dialects.ascend import MatmulOp
from ..dialects.interfaces import StridedInterface
from ..dialects.layout import Layout
from ..dialects.locations import error_at, located
from ..dialects.tensor import TensorType, static, tensor_type
from ..dialects.tiling.attributes import memory_of
from ..dialects.tiling.builder import KernelBuilder
from ..dialects.tiling.instruction import Place
from ..hardware.units import Memory, round_up
from .ascend_to_fusion.affine import Access
from .ascend_to_fusion.cube import padded_bytes, padded_rows
from .ascend_to_fusion.tasks import CubeTask, Rows
from .fusion_to_tiling.axes import Axis, as_block_copies
from .host import Host


class _Placed(NamedTuple):
    """A tensor in a buffer. `access` is in bytes."""

    buffer: SSAValue
    access: Access


def emit_cube(ends: Sequence[CubeTask], host: Host) -> None:
    """One launch for these ops and for all of the cube side that they depend on."""
    tasks = _with_producers(ends)
    products = sum(isinstance(task.op, MatmulOp) for task in tasks)
    plan = [f"{len(tasks)} ops of the cube side, {products} of them products, each as one tile"]
    launch = located(tiling.LaunchOp(host.next_kernel_name(), 1, plan), ends[0].op)
    emitter = _Emitter(KernelBuilder(launch), host, tasks)
    for task in tasks:
        emitter.emit(task)
    host.add(launch)


def _with_producers(ends: Iterable[CubeTask]) -> list[CubeTask]:
    found, pending = set[CubeTask](), list(ends)
    while pending:
        if (task := pending.pop()) not in found:
            found.add(task)
            pending += task.producers
    return sorted(found, key=lambda task: task.number)


class _Emitter:
    def __init__(self, builder: KernelBuilder, host: Host, tasks: Sequence[CubeTask]) -> None:
        self._builder, self._host, self._soc = builder, host, host.soc
        self._placed: dict[SSAValue, _Placed] = {}
        self._last_reader = {value: task.op for task in tasks for value in task.op.operands}
        self._viewed: set[SSAValue] = set()

    def emit(self, task: CubeTask) -> None:
        op = task.op
        self._builder.location = op.location
        if isinstance(op, MatmulOp):
            self._matmul(op)
        elif isinstance(op, StridedInterface):
            windows = [self._entering(op, task.source)] if task.source else self._windows(op)
            for result, window in zip(op.results, windows, strict=True):
                self._placed[result] = self._delivered(op, result, window, task.result)
        else:
            raise error_at(
                op, f"{op.name} in {tensor_type(op.results[0]).memory} is not modelled; do it in gm or ub"
            )

    def _entering(self, op: Operation, rows: Rows) -> _Placed:
        """What the vector side made comes through `gm`, and is loaded again if the op reads it from `ub`."""
        outside, tensor = _Placed(self._host.buffer(rows.storage), rows.access), tensor_type(op.results[0])
        if tensor_type(op.operands[0]).memory is Memory.GM:
            return outside
        return self._copy(op, tensor, outside, self._new(tensor, Memory.UB, "staged"))

    def _windows(self, op: StridedInterface) -> list[_Placed]:
        tensor, (buffer, access) = tensor_type(op.operands[0]), self._placed[op.operands[0]]
        shapes = [tensor_type(result).shape for result in op.results]
        size = tensor.element.size
        layout = Layout(
            tensor.shape, tuple(s // size for s in access.strides[: tensor.rank]), access.offset // size
        )
        if (layouts := op.restride(layout, shapes)) is None:
            raise error_at(op, f"{op.name} would have to move data within {tensor.memory}; do it in gm or ub")
        places = (static((each.offset, *(each.strides or (1,)))) for each in layouts)
        return [
            _Placed(buffer, Access(at * size, tuple(s * size for s in strides))) for at, *strides in places
        ]

    def _delivered(self, op: Operation, result: SSAValue, window: _Placed, rows: Rows | None) -> _Placed:
        tensor = tensor_type(result)
        if tensor.memory is tensor_type(op.operands[0]).memory:
            self._viewed.add(window.buffer)
            return window
        if tensor.memory is not Memory.GM:
            window = self._copy(op, tensor, window, self._new(tensor, tensor.memory, result.name_hint))
        if rows:
            self._copy(op, tensor, window, _Placed(self._host.buffer(rows.storage), rows.access))
        return window

    def _new(self, tensor: TensorType, memory: Memory, name: str | None) -> _Placed:
        shape, size = tensor.static_shape, tensor.element.size
        buffer = self._builder.alloc(memory, padded_bytes(shape, size), name or str(memory))
        return _Placed(buffer, padded_rows(shape, size))

    def _copy(self, op: Operation, tensor: TensorType, source: _Placed, destination: _Placed) -> _Placed:
        *outer, columns = tensor.static_shape or (1,)
        if tensor.element.bits < 8:
            raise error_at(op, f"{tensor.element} is not modelled on the cube side")
        if columns > 1 and source.access.strides[-1] != tensor.element.size:
            raise error_at(
                op, f"{op.name} copies whole rows, and these are not contiguous; rearrange them in gm"
            )
        self._require_aligned(op, source)
        axes = list(map(Axis, outer, source.access.strides, destination.access.strides))
        for copy in as_block_copies(self._soc.limits, round_up(columns * tensor.element.size), axes):
            places: list[Place] = [
                (side.buffer, side.access.offset + offset)
                for side, offset in zip((source, destination), copy.offsets, strict=True)
            ]
            with self._builder.strided(
                places, [(loop.count, *loop.strides) for loop in copy.loops]
            ) as places:
                self._builder.insert(tiling.CopyOp.of(places, copy.clauses))
        return destination

    def _matmul(self, op: MatmulOp) -> None:
        """A product is added to its accumulator in place. If that is still needed, it is summed again instead."""
        chain = [op]
        if op.acc and self._last_reader[op.acc] is op and self._placed[op.acc].buffer not in self._viewed:
            result = self._placed[op.acc]
        else:
            result = self._new(op.result.type, Memory.L0C, op.result.name_hint)
            while acc := chain[-1].acc:
                if not isinstance(acc.owner, MatmulOp):
                    raise error_at(op, "the accumulator must be the whole result of another ascend.matmul")
                chain.append(acc.owner)
        for product in reversed(chain):
            self._multiply(product, result)
        self._placed[op.result] = result

    def _multiply(self, op: MatmulOp, result: _Placed) -> None:
        lhs, rhs = tensor_type(op.lhs), tensor_type(op.rhs)
        shape = (*lhs.static_shape, rhs.static_shape[1])
        if not prod(shape) or max(shape) > self._soc.limits.matmul_extent:
            raise error_at(
                op, f"a product's extents run from 1 to {self._soc.limits.matmul_extent}, not {list(shape)}"
            )
        operands = [self._placed[op.lhs], self._placed[op.rhs]]
        for tensor, operand in zip((lhs, rhs), operands, strict=True):
            self._require_aligned(op, operand)
            if operand.access.strides != padded_rows(tensor.static_shape, tensor.element.size).strides:
                raise error_at(
                    op, f"the operand in {tensor.memory} must be whole rows of a tensor that was moved there"
                )
        places = [(each.buffer, each.access.offset) for each in (*operands, result)]
        accumulate = UnitAttr() if op.acc else None
        self._builder.insert(
            tiling.MatmulOp.of(
                places, {"shape": shape}, element_type=lhs.element.ir_type, accumulate=accumulate
            )
        )

    def _require_aligned(self, op: Operation, placed: _Placed) -> None:
        alignment = self._soc.alignment[memory_of(placed.buffer)]
        if placed.access.offset % alignment:
            raise error_at(
                op,
                f"misaligned: this window starts {placed.access.offset:,} bytes into its buffer, "
                f"and addresses there are multiples of {alignment}",
            )
