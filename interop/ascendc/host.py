"""Serves a running program's host calls: its allocations, its transfers and its launches."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ...dialects import tiling
from ...dialects.tiling import LaunchKind
from ...dialects.warnings import warn
from ...hardware.errors import CompileError
from ...hardware.soc import Soc
from ...interpreter.device import DeviceFault, FaultKind
from ...interpreter.device.events import BufferInstance
from ...interpreter.device.execution.blas import BLAS_THREADS
from ...interpreter.device.execution.cores import LaunchRunner
from ...interpreter.device.execution.tracing import CoreTrace, InstructionBudget
from ...interpreter.device.semantics.marks import INPUT
from ...interpreter.device.timing.program import ProgramTime
from .build import Executable
from .kernel import RunOptions, SourceKernel
from .memory import SourceMemory, address_space
from .messages import at_site, reword, variable_at
from .process import Call, Crash, Process, start

_KINDS = {
    1: LaunchKind.VECTOR,
    4: LaunchKind.CUBE,
    17: LaunchKind.MIXED_0_1,
    20: LaunchKind.MIXED_1_0,
    21: LaunchKind.MIXED_1_1,
    22: LaunchKind.MIXED_1_2,
}
"""By the header's `KernelMetaType`."""
_AS_MIXED = {
    LaunchKind.VECTOR: LaunchKind.MIXED_0_1,
    LaunchKind.CUBE: LaunchKind.MIXED_1_0,
    None: LaunchKind.MIXED_1_1,
}


class Launched(NamedTuple):
    kernel: SourceKernel
    traces: Sequence[CoreTrace]


class Host:
    def __init__(self, executable: Executable, soc: Soc, options: RunOptions, process: Process) -> None:
        self._source, self._soc, self._options, self.process = executable.source, soc, options, process
        self.memory = SourceMemory(soc, process)
        self._budget = InstructionBudget(options.max_instructions)
        self.time = ProgramTime(self.memory.host, self._budget)
        self.launches: list[Launched] = []

    def serve(self, on_signature: Callable[[Sequence[str]], None] | None = None) -> int:
        """Returns the program's exit status. `on_signature` sends the arguments of a kernel that Python launches."""
        handlers = {"allocate": self._allocate, "free": self._free, "transfer": self._transfer}
        for line in self.process.lines:
            if line == b"?":
                continue
            call = self.process.parse_head(line.partition(b"@")[0])
            if call.form in ("launch", "signature", "fail", *handlers):
                call = self.process.parse(line)
                next(self.process.lines)
            if call.form in handlers:
                self.process.send(handlers[call.form](call, *call.arguments))
            elif call.form == "launch":
                self._launch(call, *call.arguments)
            elif call.form == "signature" and on_signature:
                on_signature(call.arguments)
            elif call.form == "fail" and call.arguments[0] == "unsupported":
                raise CompileError(f"{call.site}: error: {call.name} {call.arguments[1]} is unsupported")
            elif call.form == "fail":
                raise _host_fault(FaultKind(call.arguments[0]), call, call.arguments[1])
            else:
                raise CompileError(
                    f"{call.site}: error: {call.name} is for kernels, and the host calls it here"
                )
        return self.process.exit_status()

    def _allocate(self, call: Call, size: int) -> int:
        found = self.memory.allocate(variable_at(call.site), size, call.site) if size > 0 else None
        if found is None:
            self._warn(call, f"fails: {self._soc.name} has no room for {size % (1 << 64):,} more bytes")
        return found[1] if found else 0

    def _free(self, call: Call, address: int) -> int:
        found = self.memory.find(address)
        if found is None or found[1] != address:
            raise _host_fault(FaultKind.OUT_OF_BOUNDS, call, "is given no live result of aclrtMalloc")
        self.memory.free(found[0])
        return 0

    def _transfer(self, call: Call, size: int, room: int, to: int, source: int) -> int:
        """Moves the marks of a copy or a fill. The process moves the bytes, unless this returns 1."""
        if not 0 <= size <= room % (1 << 64):
            self._warn(call, f"fails: it is given {size:,} bytes, and room for {room:,}")
            return 1
        written, read = self._range(call, to, size), self._range(call, source, size)
        marks = self.memory.shadow[read[0]][read[1] : read[1] + size] if read else INPUT
        if written:
            self.memory.shadow[written[0]][written[1] : written[1] + size] = marks
        elif read:
            self._warn_of_undefined_bytes(call, *read, size)
        return 0

    def _range(self, call: Call, address: int, size: int) -> tuple[BufferInstance, int] | None:
        """The buffer and the offset of a transfer's end, or None if that is in the host's own memory."""
        if not 0 <= address < len(self.process.memory):
            return None
        if (found := self.memory.find(address)) is None:
            raise _host_fault(FaultKind.OUT_OF_BOUNDS, call, "is given device memory that is not allocated")
        buffer, offset = found[0], address - found[1]
        if not 0 <= offset <= buffer.size - size:
            cause = f"covers {buffer.describe(offset, offset + size)}, but {buffer.name} has bytes [0, {buffer.size})"
            raise _host_fault(FaultKind.OUT_OF_BOUNDS, call, cause)
        return buffer, offset

    def _warn_of_undefined_bytes(self, call: Call, buffer: BufferInstance, offset: int, size: int) -> None:
        """No fault, as the host may well ignore them. Bytes that only a raw pointer wrote still look unwritten."""
        shadow, part = self.memory.shadow, slice(offset, offset + size)
        marks, unwritten = shadow[buffer][part], shadow.undefined_mark(buffer.op)
        if marks.max() <= INPUT:
            return
        is_junk = (marks > INPUT) & (marks != unwritten)
        if not is_junk.any() and not self.memory.arrays[buffer.index][part][marks == unwritten].any():
            is_junk = marks == unwritten
        if is_junk.any():
            first = int(np.argmax(is_junk))
            end = first + int(np.argmax(np.append(marks[first:], 0) != marks[first]))
            span = buffer.describe(offset + first, offset + end)
            self._warn(
                call, f"copies {span} to the host, which are undefined: {shadow.origin(int(marks[first]))}"
            )

    def _warn(self, call: Call, cause: str) -> None:
        warn(at_site(tiling.WorkspaceOp(0), call.site), f"{call.name} {cause}")

    @np.errstate(all="ignore")
    @BLAS_THREADS.only_one()
    def _launch(self, call: Call, blocks: int, kernel_type: int, *parameters: str | int) -> None:
        for name, address in zip(parameters[::2], parameters[1::2], strict=True):
            if found := self.memory.find(int(address)):
                found[0].name = str(name)
        op = at_site(tiling.LaunchOp(call.name, blocks, kind=self._kind(call, kernel_type)), call.site)
        kernel = SourceKernel(op, call.site, self._source, self.memory, self.process, self._options)
        self.process.send(sum(map(len, kernel.teams)))
        self.process.patience = self._options.timeout
        record = LaunchRunner(self.memory, self.memory.shadow, self._budget, lambda: None, []).run(
            kernel.task, kernel
        )
        self.process.patience = None
        self.process.send(-1)
        for message in op.warnings(self._soc):
            warn(op, message)
        self.time.add_launch(kernel.task, kernel, record.traces)
        self.launches.append(Launched(kernel, record.traces))

    def _kind(self, call: Call, kernel_type: int) -> LaunchKind | None:
        """A kernel that states no type gets the cores that its source uses, as the vendor's compiler infers."""
        source = self._source
        if kernel_type and kernel_type not in _KINDS:
            raise CompileError(f"{call.site}: error: __mix__ takes (1, 2), (1, 1), (1, 0) or (0, 1)")
        if kernel_type:
            kind = _KINDS[kernel_type]
        elif source.uses_cube and source.uses_vector:
            kind = LaunchKind.MIXED_1_2 if source.asks_core_kind or source.has_cross_flags else None
        else:
            kind = LaunchKind.CUBE if source.uses_cube else LaunchKind.VECTOR
        if kind is LaunchKind.MIXED_1_2 and not self._soc.cores.are_split:
            return LaunchKind.MIXED_1_1
        return _AS_MIXED.get(kind, kind) if source.has_cross_flags else kind


def _host_fault(kind: FaultKind, call: Call, cause: str) -> DeviceFault:
    return DeviceFault(kind, f"{call.site}: error: {kind}: {call.name} on the host {cause}")


@contextmanager
def running(
    executable: Executable, soc: Soc, options: RunOptions, command: Sequence[str], output: int | None = None
) -> Generator[Host, None, None]:
    """Starts the program. An error within the block ends it, and is put in the terms of its source."""
    try:
        with start(executable.path, command, address_space(soc), output) as process:
            host = Host(executable, soc, options, process)
            try:
                yield host
            finally:
                host.memory.release()
    except Crash as crash:
        kind = FaultKind.OUT_OF_BOUNDS if crash.is_bad_access else FaultKind.LIMIT
        raise DeviceFault(
            kind, reword(f"{crash.site or command[0]}: error: the host's code {crash}")
        ) from None
    except DeviceFault as found:
        raise type(found)(found.kind, reword(str(found))) from None
    except CompileError as error:
        raise CompileError(reword(str(error))) from None
