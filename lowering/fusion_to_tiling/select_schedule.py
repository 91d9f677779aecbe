"""`fusion-select-schedule`: searches for the cores and the tiles that make each launch fastest, and writes them down.

fusion.group [4096, 5] [parallel, whole] #fusion.schedule<cores = 4> {
  %c = fusion.merge %a, %r from axis 1 at [0, 3]
=>
fusion.group [4096, 5] [parallel, whole] #fusion.schedule<cores = 4, tile = [1024, 5], buffers = 1> {
  %c = fusion.merge %a, %r from axis 1 at [0, 3] by transpose
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ...dialects import fusion, tiling
from ...dialects.fusion import FusionKey, LaunchOp
from ...dialects.locations import error_at, placing_errors
from ...dialects.signature import check_signature, functions
from ...dialects.target import target
from ...hardware.soc import Soc
from ...transforms.fusion.legalize.pattern import legalize
from ...transforms.remarks import Remarks
from ..chip_checks import check_chip, check_cores
from .kinds import lowering_for


@dataclass(frozen=True)
class SelectSchedulePass(ModulePass):
    """Completes the schedule of each group, and the `by` of each merge. What is given is kept, or refused.

    `cores` fixes the cores of the groups that do not give theirs, as far as there is work for them.
    """

    name = "fusion-select-schedule"

    soc: str | None = None
    cores: int | None = None
    ub_reserve: int | None = None
    remarks: bool = False

    @placing_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        soc, remarks = target(op, self.soc, self.ub_reserve), Remarks(self.name, self.remarks)
        check_cores(self.cores, soc)
        for function in fused_functions(op, soc, self.name):
            for (first, first_key), *others in equal_launches(function, soc):
                reasons = lowering_for(first, soc).select_schedule(self.cores)
                for group, reason in reasons.items():
                    remarks.emit(group, f"{group.schedule}: {reason}")
                for launch, key in others:
                    for chosen, same in zip(first_key.ops, key.ops, strict=True):
                        same.properties = dict(chosen.properties)
                    remarks.emit(
                        launch, f'scheduled like the equal launch "{first.kernel_name.data}" before it'
                    )


def fused_functions(module: ModuleOp, soc: Soc, pass_name: str) -> list[FuncOp]:
    """The functions that are not lowered yet. Each must be in the `fusion` dialect, and suit the chip."""
    found = [function for function in functions(module) if not tiling.is_lowered(function)]
    for function in found:
        check_signature(function)
        if not fusion.is_fused(function) and (
            len(function.body.block.ops) > 1 or function.function_type.outputs
        ):
            raise error_at(
                function, f"{pass_name} needs the fusion dialect; run convert-ascend-to-fusion first"
            )
        check_chip(function, soc)
    return found


def equal_launches(function: FuncOp, soc: Soc) -> list[list[tuple[LaunchOp, FusionKey]]]:
    """The function's launches in sets of equals. They are legalised, as a user's pass may have added any op."""
    alike: dict[FusionKey, list[tuple[LaunchOp, FusionKey]]] = {}
    for launch in fusion.launches(function):
        key = FusionKey(launch)
        alike.setdefault(key, []).append((launch, key))
    sets = list(alike.values())
    for members in sets:
        if _legalize(members[0][0], soc):
            for launch, _ in members[1:]:
                _legalize(launch, soc)
            members[:] = [(launch, FusionKey(launch)) for launch, _ in members]
    return sets


def _legalize(launch: LaunchOp, soc: Soc) -> bool:
    """Whether it changed anything."""
    return sum(legalize(group, soc) for group in launch.groups) > 0
