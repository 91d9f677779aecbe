"""The device's memory under Ascend C: allocations that come and go, and on-chip buffers that may share bytes."""

from __future__ import annotations

from bisect import bisect
from mmap import PAGESIZE

import numpy as np
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region

from ...dialects import tiling
from ...dialects.elements import Array
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, Memory, round_up
from ...interpreter.device.checks.undefined import ShadowMemory
from ...interpreter.device.events import BufferInstance
from ...interpreter.device.execution.host import HostProgram
from ...interpreter.device.execution.memory import NOTHING, DeviceMemory
from ...interpreter.device.execution.translation import TranslatedKernel
from ...interpreter.device.semantics.marks import INPUT
from .calls.forms import Site
from .messages import at_site
from .process import Process

_GAP = 1 << 24
"""The bytes between two allocations. A pointer that strays less than half of that is known by its allocation."""


def address_space(soc: Soc) -> int:
    """The size of the file that holds `gm`, with room for the gaps."""
    return round_up(2 * soc.capacity[Memory.GM] + 1024 * _GAP, PAGESIZE)


class SourceMemory(DeviceMemory):
    """Its `gm` buffers lie in the process's shared memory, so raw pointers and instructions see the same bytes."""

    def __init__(self, soc: Soc, process: Process) -> None:
        super().__init__(HostProgram(FuncOp("main", ((), ()), Region(Block([ReturnOp()]))), soc, False))
        self.shadow = _SharedMarks(self)
        self._process = process
        self._starts: list[int] = []
        self.allocations: list[BufferInstance] = []
        """The live `gm` buffers, in the order of their addresses."""
        self.wholes: dict[tuple[Memory, int], BufferInstance] = {}
        """For each on-chip memory of the running block, a buffer that covers it."""

    def allocate(self, name: str, size: int, site: Site) -> tuple[BufferInstance, int] | None:
        """A new buffer and its address, if the chip has room."""
        if size + sum(each.size for each in self.allocations) > self.host.soc.capacity[Memory.GM]:
            return None
        start, at = _GAP, 0
        while at < len(self._starts) and start + size + _GAP > self._starts[at]:
            start, at = round_up(self._starts[at] + self.allocations[at].size + _GAP, PAGESIZE), at + 1
        if start + size + _GAP > len(self._process.memory):
            return None
        op = at_site(tiling.WorkspaceOp(size), site)
        buffer = self._add(name, Memory.GM, op, 0, size, self._process.memory[start : start + size + BLOCK])
        self._starts.insert(at, start)
        self.allocations.insert(at, buffer)
        return buffer, start

    def free(self, buffer: BufferInstance) -> None:
        at = self.allocations.index(buffer)
        self._process.discard(self._starts.pop(at), round_up(self.allocations.pop(at).size + BLOCK, PAGESIZE))
        self.arrays[buffer.index] = NOTHING
        self.shadow.end_task([buffer])

    def release(self) -> None:
        """A finished run keeps its events for its reports, and should not keep its bytes."""
        self.shadow.end_task(self.host.buffers)
        self.arrays.clear()
        self._actions.clear()
        self._on_chip.clear()

    def find(self, address: int) -> tuple[BufferInstance, int] | None:
        """The allocation that an address is in or near, and where that starts."""
        at = bisect(self._starts, address + _GAP // 2) - 1
        if at < 0 or address - self._starts[at] > self.allocations[at].size + _GAP // 2:
            return None
        return self.allocations[at], self._starts[at]

    def define(self, buffer: BufferInstance, start: int, size: int) -> None:
        self.shadow[buffer][start : start + size] = INPUT

    def begin_launch(self, launch: tiling.LaunchOp, spaces: list[tuple[Memory, int]]) -> None:
        self._actions.clear()
        self.shadow.end_task([each for each in self.host.buffers if each.memory is not Memory.GM])
        self.wholes = {}
        for memory, sub_block in spaces:
            size = self.host.soc.capacity[memory]
            data = self._on_chip.setdefault((memory, sub_block), np.empty(size, np.uint8))
            whole = self.wholes[memory, sub_block] = self._add(memory.name, memory, launch, 0, size, data)
            whole.sub_block = sub_block

    def add_on_chip(self, name: str, op: tiling.AllocOp, address: int, sub_block: int) -> BufferInstance:
        size = op.size.value.data
        data = self._on_chip[op.memory, sub_block][address : address + size]
        buffer = self._add(name, op.memory, op, address, size, data)
        buffer.sub_block, buffer.is_view = sub_block, True
        return buffer

    def on_chip(self, kernel: TranslatedKernel) -> list[Array]:
        return [self._on_chip[space] for space in self.wholes]

    def _add(
        self, name: str, memory: Memory, op: Operation, address: int, size: int, data: Array
    ) -> BufferInstance:
        self.host.buffers.append(BufferInstance(len(self.arrays), name, memory, size, op, address))
        self.arrays.append(data)
        return self.host.buffers[-1]


class _SharedMarks(ShadowMemory):
    """What is written through one tensor is defined through any other at the same addresses."""

    def __init__(self, memories: SourceMemory) -> None:
        super().__init__(memories, {})
        self._source = memories

    def _new(self, buffer: BufferInstance) -> Array:
        if not buffer.is_view:
            return super()._new(buffer)
        whole = self._source.wholes[buffer.space]
        marks = self[whole][buffer.address : buffer.address + buffer.size]
        marks[marks == self.undefined_mark(whole.op)] = self.undefined_mark(buffer.op)
        return marks
