"""`convert-ascend-to-tiling`: from a graph to kernels, with neither addresses nor flags."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ..dialects import tiling
from ..dialects.binding import size_names
from ..dialects.locations import error_at, located
from ..dialects.signature import check_signature, functions
from ..dialects.target import SOC, target
from ..dialects.tensor import unbound
from ..hardware.soc import Soc
from ..hardware.units import Memory
from ..transforms.ascend.decompose import decompose
from .ascend_to_fusion.reader import Reader
from .ascend_to_fusion.schedule import Batch
from .ascend_to_fusion.tasks import AiCpuCall, AiCpuTask, ConcatV2Task, CubeTask
from .chip_checks import check_chip, check_cores
from .cube import emit_cube
from .fusion_to_tiling.concat_v2 import emit_concat_v2
from .fusion_to_tiling.emit import emit_launch
from .fusion_to_tiling.launch import plan_launch
from .fusion_to_tiling.tiler import DoesNotFit
from .host import Host
from .policy import Policy, policies


@dataclass(frozen=True)
class AscendToTilingPass(ModulePass):
    """Fuses, tiles and spreads over the cores any graph whose sizes are bound, placed or not.

    `cores` fixes the cores of each launch. With `fuse=false`, each op that moves data is a launch of its own.
    """

    name = "convert-ascend-to-tiling"

    soc: str | None = None
    cores: int | None = None
    ub_reserve: int | None = None
    fuse: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        soc = target(op, self.soc, self.ub_reserve)
        check_cores(self.cores, soc)
        decompose(op)
        for function in functions(op):
            if not tiling.is_lowered(function):
                check_signature(function)
                check_chip(function, soc)
                if names := size_names(function):
                    raise unbound(names)
                self._fitted(function, soc).replace_graph()
        op.attributes.setdefault(SOC, StringAttr(soc.name))

    def _fitted(self, function: FuncOp, soc: Soc) -> Host:
        needed = 0
        for policy in policies(soc):
            try:
                return self._lowered(function, policy)
            except DoesNotFit as problem:
                needed = problem.needed
        reserve = f" less a reserve of {soc.ub_reserve:,}" if soc.ub_reserve else ""
        longest = soc.limits.longest_copy
        limit = f", of which one copy can move {longest:,}" if longest < soc.usable(Memory.UB) else ""
        raise error_at(
            function,
            f"the smallest tile of this function needs {needed:,} bytes of UB, "
            f"and {soc.name} has {soc.capacity[Memory.UB]:,}{reserve}{limit}",
        )

    def _lowered(self, function: FuncOp, policy: Policy) -> Host:
        reader = Reader(function, policy, self.fuse)
        batches = reader.schedule.batches()
        # All are planned before any IR is made, so that a launch which does not fit leaves none behind.
        launches = [
            plan_launch(batch.groups, policy, self.cores) if batch.groups else None for batch in batches
        ]
        host = Host(function, reader.results, policy.soc)
        for batch, launch in zip(batches, launches, strict=True):
            if launch:
                emit_launch(launch, host)
            else:
                _emit_tasks(batch, host, self.cores)
        return host


def _emit_tasks(batch: Batch, host: Host, cores: int | None) -> None:
    match task := batch.tasks[0]:
        case CubeTask():
            emit_cube([each for each in batch.tasks if isinstance(each, CubeTask)], host)
        case ConcatV2Task():
            emit_concat_v2(task, host, cores)
        case AiCpuTask():
            instructions = [located(_aicpu_instruction(call, host), task.op) for call in task.calls]
            host.add(located(tiling.AiCpuOp(instructions), task.op))


def _aicpu_instruction(call: AiCpuCall, host: Host) -> tiling.Instruction:
    places = [(host.buffer(each), 0) for each in call.buffers]
    return call.op_type.of(places, {"count": call.elements}, **call.properties)
