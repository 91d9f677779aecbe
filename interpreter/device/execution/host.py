"""Reads the host's part of a `tiling` program: its buffers and its tasks."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from math import gcd

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue

from ....dialects import tiling
from ....dialects.blobs import bytes_of
from ....dialects.locations import error_at, printable
from ....dialects.signature import argument_names
from ....dialects.target import missing_type
from ....dialects.tensor import tensor_type
from ....dialects.tiling.buffers import origins
from ....hardware.soc import Soc
from ....hardware.units import Memory, workspace_footprint
from ..events import BufferInstance


@dataclass(frozen=True, eq=False)
class HostTask:
    """A launch or an AI CPU task."""

    op: tiling.LaunchOp | tiling.AiCpuOp
    written: frozenset[BufferInstance]
    """The `gm` buffers that it may write."""
    used: frozenset[BufferInstance]
    original: HostTask | None = None
    """An earlier, equal launch, whose kernel this one runs."""
    renaming: Mapping[BufferInstance, BufferInstance] = field(
        default_factory=dict[BufferInstance, BufferInstance]
    )
    """For each `gm` buffer of `original`, the one that this launch has in its place."""


class _EqualLaunches:
    """The launches with one key. Two of them share a kernel if no check can tell their buffers apart."""

    def __init__(self, key: tiling.LaunchKey, is_written: Sequence[bool]) -> None:
        self.originals: dict[Hashable, tuple[HostTask, list[BufferInstance]]] = {}
        """For each signature, the first launch that has it, with its buffers."""
        self._is_written = is_written
        scalar_sources = {
            origin
            for op in key.ops
            if isinstance(op, tiling.Instruction) and op.results
            for origin in origins(op.buffers[0])
        }
        self._is_read_as_scalars = [buffer in scalar_sources for buffer in key.buffers]
        self._gm_places = [
            (number, position, _known_divisor(place.offset))
            for number, op in enumerate(key.ops)
            if isinstance(op, tiling.Instruction) and Memory.GM in op.memories
            for position, place in enumerate(op.places)
            if op.memories[position] is Memory.GM
        ]

    def signature(self, key: tiling.LaunchKey, buffers: Sequence[BufferInstance], soc: Soc) -> Hashable:
        """What a check can see of a launch's buffers. Their types matter where they make an offset misaligned.

        The values in a table matter only if scalars are read from it, so layers with different weights share kernels.
        """
        found: list[Hashable] = [
            (buffer.size, buffer.constant is None, buffer.read_only and is_written)
            for buffer, is_written in zip(buffers, self._is_written, strict=True)
        ]
        found += [
            buffer.op.value
            for buffer in compress(buffers, self._is_read_as_scalars)
            if isinstance(buffer.op, tiling.TableOp)
        ]
        for number, position, divisor in self._gm_places:
            op = key.ops[number]
            assert isinstance(op, tiling.Instruction)
            alignment = op.alignments(soc)[position]
            found.append(alignment if divisor % alignment else 1)
        return tuple(found)


def _known_divisor(index: tiling.Index) -> int:
    """A number that divides every value of `index`."""
    return index if isinstance(index, int) else gcd(index.constant, *(factor for _, factor in index.terms))


class HostProgram:
    """The buffers and the tasks of one function. Kernels add their own buffers to `buffers`."""

    def __init__(self, function: FuncOp, soc: Soc, share_kernels: bool, warm: Sequence[int] = ()) -> None:
        """With `share_kernels`, a launch that equals an earlier one has that as its `original`."""
        launches = sum(isinstance(op, tiling.LaunchOp) for op in function.body.block.ops)
        self.soc, self._share_kernels = soc, share_kernels and launches > 1
        self._equal_launches: dict[tiling.LaunchKey, _EqualLaunches] = {}
        self.buffers: list[BufferInstance] = []
        self.by_value: dict[SSAValue, BufferInstance] = {}
        self.tasks: list[HostTask] = []
        self.workspaces: set[BufferInstance] = set()
        self.initial: dict[BufferInstance, BufferInstance] = {}
        """The argument that an output starts as a copy of."""
        self.results: list[SSAValue] = []
        self.arguments = [
            self._add_tensor(argument, name, function, read_only=True)
            for argument, name in zip(function.args, argument_names(function), strict=True)
        ]
        self.warm = [self.arguments[at] for at in warm]
        """The arguments that start in L2."""
        for op in function.body.block.ops:
            self._read(op)
        self.last_use = {buffer: task for task in self.tasks for buffer in task.used & self.workspaces}
        self.workspace_bytes = max(self._workspace_in_use(), default=0)
        self.gm_bytes = self.workspace_bytes + sum(b.size for b in self.buffers if b not in self.workspaces)
        self._function = function
        self.require_fit(soc)

    def require_fit(self, soc: Soc) -> None:
        if self.gm_bytes > soc.capacity[Memory.GM]:
            raise error_at(
                self._function,
                f"this program needs {self.gm_bytes:,} bytes of gm, and {soc.name} has {soc.capacity[Memory.GM]:,}",
            )

    def add(self, name: str, memory: Memory, size: int, op: Operation, address: int = 0) -> BufferInstance:
        self.buffers.append(
            BufferInstance(len(self.buffers), printable(f"%{name}"), memory, size, op, address)
        )
        return self.buffers[-1]

    def _add_gm(
        self, value: SSAValue, name: str, size: int, op: Operation, read_only: bool = False
    ) -> BufferInstance:
        buffer = self.by_value[value] = self.add(name, Memory.GM, size, op)
        buffer.read_only = read_only
        return buffer

    def _add_tensor(
        self, value: SSAValue, name: str, op: Operation, read_only: bool = False
    ) -> BufferInstance:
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
                data = bytes_of(op.value)
                self._add_gm(op.result, name, len(data), op, read_only=True).constant = data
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
        key = tiling.LaunchKey(op)
        buffers = [self.by_value[value] for value in key.buffers]
        if (equals := self._equal_launches.get(key)) is None:
            task = self._task(op)
            equals = self._equal_launches[key] = _EqualLaunches(
                key, [each in task.written for each in buffers]
            )
        elif (found := equals.originals.get(equals.signature(key, buffers, self.soc))) is None:
            task = self._task(op)
        else:
            original, theirs = found
            renaming = dict(zip(theirs, buffers, strict=True))
            written = frozenset(renaming[each] for each in original.written)
            return HostTask(
                op, written, frozenset(renaming[each] for each in original.used), original, renaming
            )
        equals.originals[equals.signature(key, buffers, self.soc)] = task, buffers
        return task

    def _task(self, op: tiling.LaunchOp | tiling.AiCpuOp) -> HostTask:
        used, written = set[BufferInstance](), set[BufferInstance]()
        for instruction in op.walk():
            if isinstance(instruction, tiling.PrintBufferOp):
                used |= {self.by_value[each] for each in origins(instruction.buffer) if each in self.by_value}
            elif isinstance(instruction, tiling.Instruction):
                for position, value in enumerate(instruction.buffers):
                    found = {self.by_value[origin] for origin in origins(value) if origin in self.by_value}
                    used |= found
                    written |= found if instruction.writes(position) else set()
        return HostTask(op, frozenset(written), frozenset(used))

    def _workspace_in_use(self) -> Iterator[int]:
        """The bytes of workspace that are held during each task."""
        sizes = {buffer: workspace_footprint(buffer.size) for buffer in self.workspaces}
        seen, live = set[BufferInstance](), 0
        for task in self.tasks:
            used = task.used & self.workspaces
            live += sum(sizes[buffer] for buffer in used - seen)
            seen |= used
            yield live
            live -= sum(sizes[buffer] for buffer in used if self.last_use[buffer] is task)
