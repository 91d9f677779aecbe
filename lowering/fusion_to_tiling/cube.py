"""Lowers a group on the cube, op by op and on one core, as each op is a single tile that fits.

Every tensor there is row-major with rows padded to whole blocks. The chip's fractal layouts are not modelled.
"""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from ...dialects import fusion, tiling
from ...dialects.ascend import MatmulOp
from ...dialects.fusion import Access, Extents
from ...dialects.interfaces import StridedInterface
from ...dialects.layout import Layout
from ...dialects.locations import error_at
from ...dialects.tensor import TensorType, static, tensor_type
from ...dialects.tiling import HostBuilder, KernelBuilder
from ...dialects.tiling.attributes import memory_of
from ...dialects.tiling.instruction import Place
from ...hardware.units import round_up
from .copy_axes import CopyAxis, as_block_copies
from .launch_lowering import HostBuffers
from .untiled import UntiledLowering


class _Placed(NamedTuple):
    """A tensor in a buffer. `access` is in bytes."""

    buffer: SSAValue
    access: Access


class PlacedCubeLowering(UntiledLowering):
    @classmethod
    def handles(cls, group: fusion.GroupOp) -> bool:
        return group.unit is fusion.Unit.CUBE and not group.is_tiled

    def emit(self, host: HostBuilder, host_buffer: HostBuffers) -> Operation:
        builder, ops = self.kernel_builder(host, self._cores()), list(self.group.body.ops)
        products = sum(isinstance(op, MatmulOp) for op in ops)
        builder.describe([f"{len(ops)} ops of the cube side, {products} of them products, each as one tile"])
        emitter = _CubeEmitter(builder, host_buffer, ops)
        for op in ops:
            emitter.emit(op)
        return builder.launch


def padded_rows(shape: Extents, size: int) -> Access:
    """In bytes, a row-major tensor with each row padded to whole blocks. Rank 0 counts as one row."""
    *outer, columns = shape or (1,)
    pitch = round_up(columns * size)
    return Access(0, (*(stride * pitch for stride in Access.dense(outer).strides), size))


def padded_bytes(shape: Extents, size: int) -> int:
    return round_up(padded_rows(shape, size).bounds(shape or (1,))[1] + size)


class _CubeEmitter:
    def __init__(self, builder: KernelBuilder, host_buffer: HostBuffers, ops: list[Operation]) -> None:
        self._builder, self._host_buffer, self._soc = builder, host_buffer, builder.soc
        self._placed: dict[SSAValue, _Placed] = {}
        self._last_reader = {value: op for op in ops for value in op.operands}
        self._viewed: set[SSAValue] = set()

    def emit(self, op: Operation) -> None:
        self._builder.location = op.location
        if op.results and not any(tensor_type(result).count for result in op.results):
            return
        if isinstance(op, MatmulOp):
            self._matmul(op)
        elif isinstance(op, fusion.ReadOp):
            self._placed[op.result] = self._copy(op, op.tensor, self._in_gm(op), self._new(op.result))
        elif isinstance(op, fusion.WriteOp):
            self._copy(op, op.tensor, self._placed[op.value], self._in_gm(op))
        elif isinstance(op, StridedInterface):
            for result, window in zip(op.results, self._windows(op), strict=True):
                self._placed[result] = self._delivered(op, result, window)
        else:
            memory = tensor_type(op.results[0]).memory
            raise error_at(op, f"{op.name} in {memory} is not modelled; do it in gm or ub")

    def _in_gm(self, op: fusion.AccessOp) -> _Placed:
        size, (offset, strides) = op.tensor.element.size, op.access
        return _Placed(
            self._host_buffer(op.buffer), Access(offset * size, tuple(s * size for s in strides or (1,)))
        )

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

    def _delivered(self, op: Operation, result: SSAValue, window: _Placed) -> _Placed:
        if tensor_type(result).memory is tensor_type(op.operands[0]).memory:
            self._viewed.add(window.buffer)
            return window
        return self._copy(op, tensor_type(result), window, self._new(result))

    def _new(self, value: SSAValue) -> _Placed:
        tensor = tensor_type(value)
        shape, size = tensor.static_shape, tensor.element.size
        buffer = self._builder.alloc(
            tensor.memory, padded_bytes(shape, size), value.name_hint or str(tensor.memory)
        )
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
        axes = list(map(CopyAxis, outer, source.access.strides, destination.access.strides))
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
            result = self._new(op.result)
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
