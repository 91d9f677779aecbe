"""Lowers the groups that work in place in `gm`: tasks for the AI CPU, and ops that bring a kernel of their own."""

from abc import ABC
from math import prod

from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from ...dialects import fusion, tiling
from ...dialects.ascend import BitcastOp, ConcatOp
from ...dialects.fusion import GroupOp, Schedule, Unit
from ...dialects.interfaces import KernelInterface
from ...dialects.locations import error_at, located
from ...dialects.tensor import tensor_type
from ...dialects.tiling import HostBuilder
from ...hardware.units import Memory
from ...transforms.fusion.legalize.instructions import instruction_for
from ..aclnn_to_ascend.conversion import CONCAT_V2
from .concat_v2 import ConcatV2Kernel
from .launch_lowering import HostBuffers, LaunchLowering
from .vector.computes import instruction_syntax


def custom_kernel(op: Operation) -> KernelInterface | ConcatV2Kernel | None:
    """What writes the op's kernel, if the general lowering does not."""
    if isinstance(op, ConcatOp) and CONCAT_V2 in op.attributes and op.result.type.element.bits >= 8:
        return ConcatV2Kernel(op)
    return op if isinstance(op, KernelInterface) else None


class UntiledLowering(LaunchLowering, ABC):
    """A group whose schedule has only `cores`."""

    def select_schedule(self, cores: int | None) -> dict[GroupOp, str]:
        self.group.schedule = Schedule(self._cores(cores))
        return {self.group: f"a group on {self.group.unit} is not tiled"}

    def _usable_cores(self, most: int) -> int:
        return 1

    def _cores(self, most: int | None = None) -> int:
        """A schedule that gives others is refused."""
        group, given = self.group, self.group.schedule.cores
        cores = self._usable_cores(min(given or most or self.soc.vector_cores, self.soc.vector_cores))
        if given not in (None, cores):
            raise error_at(group, f"cores = {given} cannot work: this group on {group.unit} can use {cores}")
        return cores


class CustomLowering(UntiledLowering):
    @classmethod
    def handles(cls, group: GroupOp) -> bool:
        return group.unit is Unit.CUSTOM

    def _usable_cores(self, most: int) -> int:
        op, kernel = _custom_op(self.group)
        if not 1 <= (cores := kernel.choose_cores(self.soc, most)) <= most:
            raise error_at(op, f"{op.name} chose {cores} cores, and may have 1 to {most}")
        return cores

    def emit(self, host: HostBuilder, host_buffer: HostBuffers) -> Operation:
        builder = self.kernel_builder(host, self._cores())
        op, kernel = _custom_op(self.group)
        buffers = _buffers(self.group, host, host_buffer)
        kernel.emit_kernel(
            builder, [buffers[value] for value in op.operands], [buffers[value] for value in op.results]
        )
        for each in builder.launch.walk(region_first=True):
            try:
                each.verify_()
            except VerifyException as error:
                raise error_at(op, f"the kernel of {op.name} is not valid: {error}") from None
        return builder.launch


class AiCpuLowering(UntiledLowering):
    @classmethod
    def handles(cls, group: GroupOp) -> bool:
        return group.unit is Unit.AICPU

    def emit(self, host: HostBuilder, host_buffer: HostBuffers) -> Operation:
        self._cores()
        buffers, instructions = _buffers(self.group, host, host_buffer), list[tiling.Instruction]()
        for op in _computing(self.group):
            op_type, properties = instruction_syntax(instruction_for(op))
            places = [(buffers[value], 0) for value in (*op.operands, *op.results)]
            count = prod(tensor_type(op.results[0]).static_shape)
            instructions.append(located(op_type.of(places, {"count": count}, **properties), op))
        return located(tiling.AiCpuOp(instructions), self.group)


def _computing(group: GroupOp) -> list[Operation]:
    return [op for op in group.body.ops if not isinstance(op, fusion.AccessOp | BitcastOp)]


def _custom_op(group: GroupOp) -> tuple[Operation, KernelInterface | ConcatV2Kernel]:
    ops = _computing(group)
    if len(ops) != 1 or not (kernel := custom_kernel(ops[0])):
        raise error_at(
            group, "besides reads and writes, a group on custom holds one op, which has a kernel of its own"
        )
    return ops[0], kernel


def _buffers(group: GroupOp, host: HostBuilder, host_buffer: HostBuffers) -> dict[SSAValue, SSAValue]:
    """Where each value of the body lies: in the buffer that it is read from or written to, or else in workspace."""
    buffers: dict[SSAValue, SSAValue] = {read.result: host_buffer(read.buffer) for read in group.reads}
    for write in group.writes:
        if (written := fusion.without_bitcasts(write.value)) in buffers:
            raise error_at(
                write, f"a group on {group.unit} cannot copy: it writes each value that it computes once"
            )
        buffers[written] = host_buffer(write.buffer)
    for op in group.body.ops:
        for value in op.results:
            if (tensor := tensor_type(value)).memory is not Memory.GM:
                raise error_at(op, f"a group on {group.unit} works in gm, not in {tensor.memory}")
            if isinstance(op, BitcastOp):
                buffers[value] = buffers[op.input]
            elif value not in buffers:
                buffers[value] = host.workspace(tensor.device_bytes, "computed")
    return buffers
