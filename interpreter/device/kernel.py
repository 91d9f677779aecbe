"""A launch, ready to list the events of any of its cores."""

from __future__ import annotations

from collections.abc import Callable

from ...dialects import tiling
from ...hardware.units import Memory
from .dataflow import deciding, sources
from .faults import FaultKind, fault
from .host import Host, Task
from .translation import Tracer, Translator

_CUBE_MEMORIES = frozenset(Memory) - {Memory.GM, Memory.UB}


class Kernel:
    def __init__(self, task: Task, launch: tiling.LaunchOp, host: Host) -> None:
        self.task, self.op, self.soc, self.cores = task, launch, host.soc, launch.cores.value.data
        translator = Translator(host)
        self.trace: Callable[[Tracer, int], None] = translator.translate(launch)
        self.buffers = translator.buffers
        self.loop_sizes = translator.loop_sizes
        """The ops in the body of each loop."""
        self.data_reads = translator.data_reads
        """The scalar reads from anything but a table. With none, the events do not depend on data."""
        deciders = sources(deciding(launch)) if self.data_reads else ()
        self.decisive = {value.owner for value in deciders}
        """What addresses and branches depend on, in a kernel that reads data."""
        self.extent: dict[Memory, int] = {}
        """How far into each memory its buffers reach."""
        for buffer in self.buffers:
            end = min(buffer.address + buffer.size, self.soc.capacity[buffer.memory])
            self.extent[buffer.memory] = max(self.extent.get(buffer.memory, 0), end)

    def require_cores(self) -> None:
        uses_cube = any(buffer.memory in _CUBE_MEMORIES for buffer in self.buffers)
        most = self.soc.cube_cores if uses_cube else self.soc.vector_cores
        if not 1 <= self.cores <= most:
            allowed = f"{self.soc.name} allows 1 to {most} for it"
            raise fault(FaultKind.LIMIT, self.op, f"this launch asks for {self.cores} cores, and {allowed}")
