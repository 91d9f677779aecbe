"""The child process that runs the user's C++. runtime.cpp is the other end."""

from __future__ import annotations

import mmap
import os
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...dialects.elements import Array
from ...hardware.errors import CompileError
from .build import INCLUDE, RUNTIME
from .calls.forms import Site, parse_argument

_GRACE_SECONDS = 2.0
_LOWEST_ADDRESS = 1 << 22
"""Where an executable starts. A crash below it comes from a null pointer or from an on-chip address."""


class Call(NamedTuple):
    form: str
    name: str
    site: Site
    arguments: list[Any]


class Crash(Exception):
    """The process died of a signal, or was stopped since it had gone silent."""

    def __init__(self, number: int, address: int | None = None, site: Site | None = None) -> None:
        super().__init__(number, address, site)
        self.number, self.address, self.site = number, address, site

    @property
    def timed_out(self) -> bool:
        return self.number == signal.SIGXCPU

    @property
    def is_bad_access(self) -> bool:
        return self.number in (signal.SIGSEGV, signal.SIGBUS)

    def __str__(self) -> str:
        if self.number == signal.SIGFPE:
            return "divides by 0"
        if not self.is_bad_access:
            return f"is ended by a signal: {signal.strsignal(self.number)}"
        if self.address is not None and 0 <= self.address < _LOWEST_ADDRESS:
            return f"crashes on address {self.address}: a null pointer, or a raw pointer to on-chip memory"
        return "crashes: it follows a bad pointer, or its stack overflows"


class Process:
    def __init__(
        self, executable: Path, child: subprocess.Popen[bytes], channel: socket.socket, memory: mmap.mmap
    ) -> None:
        self._executable, self._child, self._channel, self._memory = executable, child, channel, memory
        self.memory: Array = np.frombuffer(memory, np.uint8)
        """The device's global memory, which both processes see."""
        self.patience: float | None = None
        """For how many seconds the process may be silent."""
        self._files: list[str] = []
        self.lines = self._read_lines()
        """What it sends, until it exits. Raises `Crash`."""

    def send(self, *words: int, data: bytes = b"") -> None:
        with suppress(ConnectionError):  # the next read finds out why
            self._channel.sendall(struct.pack(f"{len(words)}Q", *(word % (1 << 64) for word in words)) + data)

    def parse(self, description: bytes) -> Call:
        return self.parse_head(description)._replace(
            arguments=[parse_argument(word, self._files) for word in description.decode().split()[3:]]
        )

    def parse_head(self, description: bytes) -> Call:
        """A call without its arguments."""
        form, name, place = description.decode().split(maxsplit=3)[:3]
        file, line = map(int, place.split(":"))
        return Call(form, name, Site(self._files[file], line), [])

    def discard(self, start: int, size: int) -> None:
        """Gives the pages of a range of memory back to the host. They read as zeros afterwards."""
        self._memory.madvise(mmap.MADV_REMOVE, start, size)

    def release(self) -> None:
        """The mapping goes as soon as no array views it."""
        del self.memory, self._memory

    def exit_status(self) -> int:
        if (status := self._child.wait()) < 0:
            raise Crash(-status)
        return status

    def _read_lines(self) -> Iterator[bytes]:
        rest = b""
        while received := self._receive():
            *lines, rest = (rest + received).split(b"\n")
            for line in lines:
                if line[0] > ord("#"):
                    yield line
                elif line.startswith(b"#"):
                    self._files.append(os.fsdecode(line[1:]))
                else:
                    number, address, *frames = map(int, line[1:].split())
                    raise Crash(number, address, self._innermost_site(frames))
        self.exit_status()

    def _receive(self) -> bytes:
        if self.patience is not None and not self._is_ready(self.patience):
            self._child.send_signal(signal.SIGXCPU)  # it answers with where it is
            if not self._is_ready(_GRACE_SECONDS):
                raise Crash(signal.SIGXCPU)
        try:
            return self._channel.recv(1 << 16)
        except ConnectionError:
            return b""

    def _is_ready(self, seconds: float) -> bool:
        poll = select.poll()
        poll.register(self._channel, select.POLLIN)
        return bool(poll.poll(min(seconds * 1000, 2**31 - 1)))

    def _innermost_site(self, frames: Sequence[int]) -> Site | None:
        """The first two frames are the signal handler's. Those after the third are just past their calls."""
        if (tool := shutil.which("addr2line")) is None:
            return None
        addresses = [hex(frame - (at > 0)) for at, frame in enumerate(frames[2:])]
        found = subprocess.run(
            [tool, "-e", self._executable, *addresses], capture_output=True, stdin=subprocess.DEVNULL
        )
        for place in os.fsdecode(found.stdout).splitlines():
            file, _, line = place.partition(" (")[0].rpartition(":")
            if line.isdecimal() and int(line) and not file.startswith((str(INCLUDE), str(RUNTIME), "/usr/")):
                known = (each for each in self._files if os.path.abspath(each) == os.path.abspath(file))
                return Site(next(known, file), int(line))
        return None


@contextmanager
def start(
    executable: Path, command: Sequence[str], memory_bytes: int, output: int | None = None
) -> Generator[Process, None, None]:
    """The process lives no longer than the block. `output` is a descriptor for what it prints."""
    if not hasattr(os, "memfd_create"):
        raise CompileError("error: running Ascend C needs Linux")
    with ExitStack() as stack:
        ours, theirs = map(stack.enter_context, socket.socketpair())
        file = os.memfd_create("gm")
        stack.callback(os.close, file)
        try:
            os.ftruncate(file, memory_bytes)  # sparse, so only the pages that are touched take memory
            memory = mmap.mmap(file, memory_bytes)
        except (OSError, OverflowError):
            raise CompileError(
                f"{command[0]}: error: the chip's gm takes {memory_bytes:,} bytes of address space, which the host "
                "refuses\nnote: lift `ulimit -v` and `ulimit -f`, or describe a chip with a smaller capacity.gm"
            ) from None
        sys.stdout.flush()
        child = subprocess.Popen(
            command,
            executable=executable,
            stdout=output,
            pass_fds=(theirs.fileno(), file),
            env=os.environ | {"XDSL_ASCEND_CHANNEL": f"{theirs.fileno()} {file} {memory_bytes}"},
        )
        stack.callback(child.wait)
        stack.callback(child.kill)
        theirs.close()
        process = Process(executable, child, ours, memory)
        stack.callback(process.release)
        yield process
