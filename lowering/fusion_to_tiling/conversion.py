"""`convert-fusion-to-tiling`: from scheduled groups to kernels, with neither addresses nor flags.

fusion.launch "relu" {                                  tiling.launch "relu" cores 8 as %core {
  fusion.group [65536] [parallel]                         %in = tiling.alloc ub 8192 copies 2
      #fusion.schedule<cores = 8, tile = [2048], ...> {   scf.for %tile = %first to %last step %c1 {
    %a = fusion.read %x strides [1]               =>        tiling.copy %x[%tile * 8192] to %in_slot length 8192
    %b = ascend.relu %a                                     tiling.vector relu f32 %in_slot to %relu_slot count 2048
    fusion.write %b to %y strides [1]                       tiling.copy %relu_slot to %y[%tile * 8192] length 8192
"""

from dataclasses import dataclass
from math import prod

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter
from xdsl.transforms.common_subexpression_elimination import cse
from xdsl.transforms.loop_invariant_code_motion import move_loop_invariant_code

from ...dialects import fusion, tiling
from ...dialects.ascend import ConstantOp
from ...dialects.elements import Element
from ...dialects.fusion import FusionKey
from ...dialects.locations import error_at, located, placing_errors
from ...dialects.target import SOC, target
from ...dialects.tiling import HostBuilder
from ...dialects.tiling.host import GM_BUFFER
from ...hardware.soc import Soc
from .kinds import lowering_for
from .select_schedule import equal_launches, fused_functions


@dataclass(frozen=True)
class FusionToTilingPass(ModulePass):
    """Writes each launch as a kernel. What a schedule leaves out is chosen as `fusion-select-schedule` would."""

    name = "convert-fusion-to-tiling"

    soc: str | None = None
    ub_reserve: int | None = None

    @placing_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        soc = target(op, self.soc, self.ub_reserve)
        for function in fused_functions(op, soc, self.name):
            _FunctionLowering(function, soc).apply()
        op.attributes.setdefault(SOC, StringAttr(soc.name))


class _FunctionLowering:
    """The results are declared first, and each other buffer just before the first launch that uses it."""

    def __init__(self, function: FuncOp, soc: Soc) -> None:
        self._function, self._soc, self._host = function, soc, HostBuilder(soc, function.location)
        self._buffers: dict[SSAValue, SSAValue] = {argument: argument for argument in function.args}

    def apply(self) -> None:
        block = self._function.body.block
        *body, terminator = block.ops
        for op in body:
            if not isinstance(op, fusion.LaunchOp | fusion.BufferOp | ConstantOp):
                raise error_at(op, f"{op.name} cannot stand beside launches; put it in a fusion.group")
        results = [self._output(value, terminator) for value in terminator.operands]
        sets = equal_launches(self._function, self._soc)
        keys = {launch: (key, *members[0]) for members in sets for launch, key in members}
        kernels: dict[fusion.LaunchOp, Operation] = {}
        for launch in fusion.launches(self._function):
            key, first, first_key = keys[launch]
            if first is not launch:
                self._host.ops.append(self._cloned(kernels[first], first_key, launch, key))
            else:
                kernels[launch] = self._lowered(launch)
                self._host.ops.append(kernels[launch])
        for op in (terminator, *reversed(body)):
            Rewriter.erase_op(op)
        block.add_ops([*self._host.ops, located(ReturnOp(*results), terminator)])

    def _output(self, value: SSAValue, terminator: Operation) -> SSAValue:
        if not isinstance(buffer := value.owner, fusion.BufferOp) or value in self._buffers:
            raise error_at(terminator, "each result of a fusion program is a fusion.buffer of its own")
        self._buffers[value] = self._host.declare(
            tiling.OutputOp(buffer.result.type, buffer.initial), value.name_hint
        )
        return self._buffers[value]

    def _host_buffer(self, value: SSAValue) -> SSAValue:
        if value not in self._buffers:
            self._buffers[value] = self._host.declare(_declaration(value), value.name_hint)
        return self._buffers[value]

    def _lowered(self, launch: fusion.LaunchOp) -> Operation:
        kernel = lowering_for(launch, self._soc).emit(self._host, self._host_buffer)
        for loop in [op for op in kernel.walk(region_first=True) if isinstance(op, scf.ForOp)]:
            move_loop_invariant_code(loop)
        cse(kernel)
        return kernel

    def _cloned(
        self, kernel: Operation, first: FusionKey, launch: fusion.LaunchOp, key: FusionKey
    ) -> Operation:
        """The kernel of an equal launch, on this one's buffers and with its name and its places in the source."""
        pairs = zip(first.buffers, key.buffers, strict=True)
        values = {self._buffers[old]: self._host_buffer(new) for old, new in pairs if old in self._buffers}
        for op in kernel.walk():
            for operand in op.operands:
                self._counterpart(operand, values)
        locations = {id(old.location): new.location for old, new in zip(first.ops, key.ops, strict=True)}
        clone = kernel.clone(values)
        for op in clone.walk():
            op.location = locations.get(id(op.location), launch.location)
        if isinstance(clone, tiling.LaunchOp):
            clone.kernel_name = launch.kernel_name
        return clone

    def _counterpart(self, value: SSAValue, values: dict[SSAValue, SSAValue]) -> SSAValue:
        """Adds to `values` what a kernel declared for itself: its clone gets lists and workspace of its own."""
        if value not in values:
            if isinstance(op := value.owner, tiling.ListOp):
                values[value] = self._host.listed([self._counterpart(each, values) for each in op.buffers])
            elif isinstance(op, tiling.WorkspaceOp):
                values[value] = self._host.declare(op.clone(), value.name_hint)
        return values.get(value, value)


def _declaration(value: SSAValue) -> Operation:
    """The host's op for workspace or a constant. A constant's bytes are shared, not copied."""
    if isinstance(op := value.owner, fusion.BufferOp):
        if op.initial:
            raise error_at(op, "only a result can start as an argument")
        return tiling.WorkspaceOp(op.result.type.device_bytes)
    assert isinstance(op, ConstantOp)
    element = op.result.type.element
    if element.bits < 8 or op.values.size != prod(op.result.type.static_shape):
        raise error_at(
            op, "a group cannot read a constant of one repeated value, or of 4 bits; use fusion.fill"
        )
    spelled_as = element if element.is_integer else Element.UI8
    properties = {"element_type": spelled_as.ir_type, "value": op.value}
    return tiling.TableOp.create(properties=properties, result_types=[GM_BUFFER])
