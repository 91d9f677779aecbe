"""Reads the host's part of a `tiling` program: its buffers and its tasks."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue

from ....dialects import tiling
from ....dialects.locations import error_at, printable
from ....dialects.signature import argument_names
from ....dialects.target import missing_type
from ....dialects.tensor import tensor_type
from ....dialects.tiling.buffers import origins
from ....hardware.soc import Soc
from ....hardware.units import Memory, workspace_footprint
from ..events import DeviceBuffer


@dataclass(frozen=True, eq=False)
class HostTask:
    """A launch or an AI CPU task."""

    op: tiling.LaunchOp | tiling.AiCpuOp
    written: frozenset[DeviceBuffer]
    """The `gm` buffers that it may write."""
    used: frozenset[DeviceBuffer]
    original: HostTask | None = None
    """An earlier, equal launch, whose kernel this one runs."""
    renaming: Mapping[DeviceBuffer, DeviceBuffer] = field(default_factory=dict[DeviceBuffer, DeviceBuffer])
    """For each `gm` buffer of `original`, the one that this launch has in its place."""


class HostProgram:
    """The buffers and the tasks of one function. Kernels add their own buffers to `buffers`."""

    def __init__(self, function: FuncOp, soc: Soc, share_kernels: bool) -> None:
        """With `share_kernels`, a launch that equals an earlier one has that as its `original`."""
        self.soc, self._share_kernels = soc, share_kernels
        self._originals: dict[Hashable, tuple[HostTask, list[DeviceBuffer]]] = {}
        self.buffers: list[DeviceBuffer] = []
        self.by_value: dict[SSAValue, DeviceBuffer] = {}
        self.tasks: list[HostTask] = []
        self.workspaces: set[DeviceBuffer] = set()
        self.initial: dict[DeviceBuffer, DeviceBuffer] = {}
        """The argument that an output starts as a copy of."""
        self.results: list[SSAValue] = []
        self.arguments = [
            self._add_tensor(argument, name, function, read_only=True)
            for argument, name in zip(function.args, argument_names(function), strict=True)
        ]
        for op in function.body.block.ops:
            self._read(op)
        self.last_use = {buffer: task for task in self.tasks for buffer in task.used & self.workspaces}
        self.workspace_bytes = max(self._workspace_in_use(), default=0)
        gm_bytes = self.workspace_bytes + sum(b.size for b in self.buffers if b not in self.workspaces)
        if gm_bytes > soc.capacity[Memory.GM]:
            raise error_at(
                function,
                f"this program needs {gm_bytes:,} bytes of gm, and {soc.name} has {soc.capacity[Memory.GM]:,}",
            )

    def add(self, name: str, memory: Memory, size: int, op: Operation, address: int = 0) -> DeviceBuffer:
        self.buffers.append(DeviceBuffer(len(self.buffers), printable(f"%{name}"), memory, size, op, address))
        return self.buffers[-1]

    def _add_gm(
        self, value: SSAValue, name: str, size: int, op: Operation, read_only: bool = False
    ) -> DeviceBuffer:
        buffer = self.by_value[value] = self.add(name, Memory.GM, size, op)
        buffer.read_only = read_only
        return buffer

    def _add_tensor(self, value: SSAValue, name: str, op: Operation, read_only: bool = False) -> DeviceBuffer:
        if problem := missing_type(self.soc, tensor_type(value).element):
            raise error_at(op, problem)
        return self._add_gm(value, name, tensor_type(value).device_bytes, op, read_only)

    def _read(self, op: Operation) -> None:
        name = (op.results[0].name_hint if op.results else None) or op.name.partition(".")[2]
        match op:
            case tiling.OutputOp():
                buffer = self._add_tensor(op.result, name, op)
                if op.initial is not None:
                    self.initial[buffer] = self.by_value[op.initial]
            case tiling.WorkspaceOp():
                self.workspaces.add(self._add_gm(op.result, name, op.size.value.data, op))
            case tiling.TableOp():
                self._add_gm(op.result, name, len(op.value.data), op, read_only=True).constant = op.value.data
            case tiling.LaunchOp() if self._share_kernels:
                self.tasks.append(self._shared_task(op))
            case tiling.LaunchOp() | tiling.AiCpuOp():
                self.tasks.append(self._task(op))
            case ReturnOp():
                self.results = list(op.operands)
                is_output = all(isinstance(value.owner, tiling.OutputOp) for value in self.results)
                if not is_output or len(set(self.results)) < len(self.results):
                    raise error_at(op, "each result of a tiling program is a tiling.output of its own")
            case tiling.ListOp():
                pass
            case _:
                raise error_at(op, f"{op.name} cannot stand among the host's ops; put it in a tiling.launch")

    def _shared_task(self, op: tiling.LaunchOp) -> HostTask:
        """To the device, launches are equal only if their buffers agree in all that a check or the time reads."""
        key = tiling.LaunchKey(op)
        buffers = [self.by_value[value] for value in key.buffers]
        signature = (
            key,
            *(
                (value.type, buffer.size, buffer.read_only, buffer.constant)
                for value, buffer in zip(key.buffers, buffers, strict=True)
            ),
        )
        if (found := self._originals.get(signature)) is None:
            self._originals[signature] = (task := self._task(op)), buffers
            return task
        original, theirs = found
        renaming = dict(zip(theirs, buffers, strict=True))
        written, used = (
            frozenset(map(renaming.__getitem__, each)) for each in (original.written, original.used)
        )
        return HostTask(op, written, used, original, renaming)

    def _task(self, op: tiling.LaunchOp | tiling.AiCpuOp) -> HostTask:
        used, written = set[DeviceBuffer](), set[DeviceBuffer]()
        for instruction in op.walk():
            if isinstance(instruction, tiling.Instruction):
                for position, value in enumerate(instruction.buffers):
                    found = {self.by_value[origin] for origin in origins(value) if origin in self.by_value}
                    used |= found
                    written |= found if instruction.writes(position) else set()
        return HostTask(op, frozenset(written), frozenset(used))

    def _workspace_in_use(self) -> Iterator[int]:
        """The bytes of workspace that are held during each task."""
        sizes = {buffer: workspace_footprint(buffer.size) for buffer in self.workspaces}
        seen, live = set[DeviceBuffer](), 0
        for task in self.tasks:
            used = task.used & self.workspaces
            live += sum(sizes[buffer] for buffer in used - seen)
            seen |= used
            yield live
            live -= sum(sizes[buffer] for buffer in used if self.last_use[buffer] is task)
