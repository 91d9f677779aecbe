"""The bytes of one run: `gm`, and the memories of the block that is running."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from math import prod

import numpy as np

from ....dialects.elements import Array
from ....dialects.packing import from_device_bytes, to_device_bytes
from ....dialects.tensor import tensor_type
from ....hardware.units import BLOCK, CoreKind, Memory
from ..events import BufferInstance, Core, DecodedOp, Event, MemoryPlace
from ..semantics.base import Action, semantics_of
from .host import HostProgram, HostTask
from .translation import TranslatedKernel

POISON = 0xCD
"""What a core's memories hold at its start, so that it never sees the data of the core before it."""

NOTHING = np.empty(0, np.uint8)


class DeviceMemory:
    """The bytes of every buffer. Blocks take turns, so they share one array for each on-chip memory of a block.

    Later runs reuse those arrays, and the actions that are bound to them.
    """

    def __init__(self, host: HostProgram) -> None:
        self.host = host
        self.arrays: list[Array] = [NOTHING] * len(host.buffers)
        """The bytes of each buffer, by its index."""
        self._on_chip: dict[tuple[Memory, int], Array] = {}
        self._actions: dict[DecodedOp, Action] = {}

    def begin_run(self, arguments: Sequence[Array]) -> None:
        host = self.host
        for buffer, argument in zip(host.arguments, arguments, strict=True):
            self.arrays[buffer.index] = to_device_bytes(argument)
        for buffer in host.by_value.values():
            if buffer.constant is not None:
                self.arrays[buffer.index] = buffer.constant
            elif not buffer.read_only and buffer not in host.workspaces:
                self.arrays[buffer.index] = np.zeros(buffer.size + BLOCK, np.uint8)
        for output, argument in host.initial.items():
            self.arrays[output.index][: output.size] = self.arrays[argument.index][: output.size]

    def begin(self, task: HostTask, kernel: TranslatedKernel | None) -> None:
        for buffer in task.used & self.host.workspaces:
            if self.arrays[buffer.index] is NOTHING:
                self.arrays[buffer.index] = np.zeros(buffer.size + BLOCK, np.uint8)
        for buffer in kernel.buffers if kernel else ():
            if buffer.space not in self._on_chip:
                self._on_chip[buffer.space] = np.empty(self.host.soc.capacity[buffer.memory], np.uint8)
            memory = self._on_chip[buffer.space]
            self.arrays[buffer.index] = memory[buffer.address : buffer.address + buffer.size]

    @contextmanager
    def renamed(self, renaming: Mapping[BufferInstance, BufferInstance]) -> Generator[None, None, None]:
        """Within this, each key of `renaming` has the bytes of its value."""
        before = {buffer: self.arrays[buffer.index] for buffer in renaming}
        during = {buffer: self.arrays[actual.index] for buffer, actual in renaming.items()}
        for buffer, array in during.items():
            self.arrays[buffer.index] = array
        try:
            yield
        finally:
            for buffer, array in before.items():
                self.arrays[buffer.index] = array

    def on_chip(self, kernel: TranslatedKernel) -> list[Array]:
        """The part of each memory of a block that the kernel's buffers reach."""
        return [self._on_chip[space][: kernel.extent[space[0]]] for space in kernel.spaces]

    def seen_by(self, core: Core, kernel: TranslatedKernel) -> dict[str, Array]:
        """Copies of a core's memories and of the buffers that it can name. Its block must be the one entered."""
        found: dict[str, Array] = {}
        for memory, extent in kernel.extent.items():
            if core.role.kind in (None, CoreKind.owning(memory)):
                found[str(memory)] = np.full(self.host.soc.capacity[memory], POISON, np.uint8)
                found[str(memory)][:extent] = self._on_chip[memory, core.role.sub_block][:extent]
        own = [
            each for each in kernel.buffers if each.memory in found and each.sub_block == core.role.sub_block
        ]
        for buffer in (*own, *sorted(kernel.task.used, key=lambda buffer: buffer.index)):
            name = next(each for n in count(1) if (each := buffer.name + f"#{n}" * (n > 1)) not in found)
            found[name] = self.arrays[buffer.index][: buffer.size].copy()
        return found

    def places(self, decoded: DecodedOp) -> list[MemoryPlace]:
        return [(self.arrays[access.buffer.index], access.offset) for access in decoded.on_chip]

    def apply(self, script: Iterable[Event]) -> None:
        """Executes these instructions."""
        arrays, actions = self.arrays, self._actions
        for decoded, in_gm, offset, _ in script:
            if (action := actions.get(decoded)) is None:
                action = actions[decoded] = semantics_of(decoded).bind(self.places(decoded))
            if in_gm is None:
                action(NOTHING, offset)
            elif offset + decoded.gm_footprint.end <= len(data := arrays[in_gm.index]):
                action(data, offset)
            else:  # a load of whole blocks may read past the end of an argument or a table
                action(np.append(data[offset:], np.full(BLOCK, POISON, np.uint8)), 0)

    def end(self, task: HostTask) -> list[BufferInstance]:
        """Frees the workspace that no later task uses, and returns it."""
        freed = [buffer for buffer in task.used if self.host.last_use.get(buffer) is task]
        for buffer in freed:
            self.arrays[buffer.index] = NOTHING
        return freed

    def end_run(self) -> list[Array]:
        """Returns the results, and releases all `gm` buffers."""
        found: list[Array] = []
        for value in self.host.results:
            tensor, buffer = tensor_type(value), self.host.by_value[value]
            data, shape = self.arrays[buffer.index][: buffer.size], tensor.static_shape
            found.append(from_device_bytes(data, tensor.element, prod(shape)).reshape(shape))
        self.arrays = [NOTHING] * len(self.arrays)
        return found


class BlockSwitch:
    """Gives the shared arrays of on-chip bytes and marks to one block of a launch at a time."""

    def __init__(self, data: Sequence[Array], marks: Sequence[Array] = (), can_return: bool = False) -> None:
        """`marks` are as a block must find them at its start. With `can_return`, a block may be entered again."""
        self._data, self._arrays, self._can_return = data, [*data, *marks], can_return
        self._fresh = [(each, each.copy()) for each in marks]
        self._current: int | None = None
        self._saved: dict[int, list[Array]] = {}

    def enter(self, block: int) -> None:
        if block == self._current:
            return
        if self._can_return and self._current is not None:
            self._saved[self._current] = [array.copy() for array in self._arrays]
        self._current = block
        if block in self._saved:
            for array, saved in zip(self._arrays, self._saved.pop(block), strict=True):
                array[:] = saved
            return
        for array in self._data:
            array[:] = POISON
        for array, fresh in self._fresh:
            array[:] = fresh
