"""Where the passes say what they decided, and why."""

import sys
from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from xdsl.ir import Operation

from ..dialects.locations import place

_collected: ContextVar[list[str] | None] = ContextVar("remarks", default=None)


@dataclass(frozen=True)
class Remarks:
    """One pass's voice: a line on standard error for each decision, or silence if it is not `enabled`."""

    pass_name: str
    enabled: bool

    def emit(self, op: Operation, message: str) -> None:
        if not self.enabled:
            return
        line = f"{place(op)}: remark: [{self.pass_name}] {message}"
        if (lines := _collected.get()) is None:
            print(line, file=sys.stderr)
        else:
            lines.append(line)


@contextmanager
def collect_remarks() -> Generator[list[str], None, None]:
    """A list that receives this thread's remarks in place of standard error."""
    lines: list[str] = []
    token = _collected.set(lines)
    try:
        yield lines
    finally:
        _collected.reset(token)
