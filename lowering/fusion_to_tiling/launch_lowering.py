"""The interface between the lowering's passes and each kind of launch. `kinds.py` lists the implementations."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

from xdsl.ir import Operation, SSAValue

from ...dialects import fusion, tiling
from ...dialects.locations import located
from ...dialects.tiling import HostBuilder, KernelBuilder
from ...dialects.tiling.attributes import LaunchKind
from ...hardware.soc import Soc

HostBuffers = Callable[[SSAValue], SSAValue]
"""Gives the host's buffer for a `gm` value of the `fusion` program."""


class LaunchLowering(ABC):
    """Schedules one launch, or writes its kernel. Of several equal launches, only the first is asked."""

    def __init__(self, launch: fusion.LaunchOp, soc: Soc) -> None:
        self.launch, self.soc = launch, soc
        self.group = launch.groups[0]
        """The only group, unless the launch is on the vector unit."""

    @classmethod
    @abstractmethod
    def handles(cls, group: fusion.GroupOp) -> bool:
        """Whether a launch that starts with this group is of this kind."""

    @abstractmethod
    def select_schedule(self, cores: int | None) -> dict[fusion.GroupOp, str]:
        """Completes each group's schedule, and returns the reason for it. A field that is given is kept, or refused.

        `cores` is for the groups that do not give theirs, as far as there is work for them.
        """

    @abstractmethod
    def emit(self, host: HostBuilder, host_buffer: HostBuffers) -> Operation:
        """The `tiling.launch` or `tiling.aicpu`, not yet inserted. It may declare workspace and tables on `host`.

        What a schedule leaves out is chosen as `select_schedule` would.
        """

    def kernel_builder(self, host: HostBuilder, cores: int, kind: LaunchKind | None = None) -> KernelBuilder:
        """For an empty kernel with the launch's name and location."""
        kernel = tiling.LaunchOp(self.launch.kernel_name.data, cores, kind=kind)
        return KernelBuilder(located(kernel, self.launch), host)


def vector_cores_each(soc: Soc) -> int:
    """How many vector cores work with one cube core in a mixed launch."""
    return 2 if LaunchKind.mixed_on(soc) is LaunchKind.MIXED_1_2 else 1
