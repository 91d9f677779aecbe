"""Warnings: what compiles and keeps its meaning, but is probably not what the author wants.

```
cast.mlir:2:3: warning: ascend.cast has no attribute 'rounding', so it has no effect; did you mean 'round'?
```
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from contextvars import ContextVar

from xdsl.ir import Operation
from xdsl.irdl import IRDLOperation, OptionalDef

from ..hardware.errors import CompileError, suggest
from ..hardware.soc import Soc
from .interfaces import DONT_TOUCH, SUBGRAPH
from .locations import place, printable

_OUR_DIALECTS = ("ascend", "aclnn", "fusion", "tiling")
_COMMON_ATTRIBUTES = (SUBGRAPH, DONT_TOUCH, "concat_v2")
"""Known on every op. An op declares any other with `opt_prop_def` or `opt_attr_def`."""

_collected: ContextVar[dict[str, None] | None] = ContextVar("warnings", default=None)


class HasChipWarnings(Operation, ABC):
    """An op with forms that some chips lack. It is asked once the module is lowered."""

    @abstractmethod
    def warnings(self, soc: Soc) -> Iterable[str]:
        """A message for each thing that `soc` lacks, which names the native way. The place is added to it."""


def warn(op: Operation, message: str) -> None:
    """Adds a line to the innermost `collect_warnings`, or else prints it on standard error."""
    _emit([f"{place(op)}: warning: {printable(message)}"])


def warn_of_unknown_attributes(root: Operation) -> None:
    """Call it before any rewrite, which may drop the op. A name with a dialect prefix is never unknown."""
    for op in root.walk():
        if not op.attributes or not isinstance(op, IRDLOperation) or op.dialect_name() not in _OUR_DIALECTS:
            continue
        definition = op.get_irdl_definition()
        for name in op.attributes:
            if "." in name or name in _COMMON_ATTRIBUTES or name in definition.attributes:
                continue
            if name in definition.properties:
                warn(op, f"{op.name} takes '{name}' in its own syntax, so this attribute has no effect")
                continue
            optional = (key for key, kind in definition.properties.items() if isinstance(kind, OptionalDef))
            hint = suggest(name, (*optional, *definition.attributes, *_COMMON_ATTRIBUTES))
            warn(op, f"{op.name} has no attribute '{name}', so it has no effect{hint}")


def warn_of_missing_forms(root: Operation, soc: Soc) -> None:
    """Asks each op that implements `HasChipWarnings`."""
    for op in root.walk():
        if isinstance(op, HasChipWarnings):
            for message in op.warnings(soc):
                warn(op, message)


@contextmanager
def collect_warnings(strict: bool = False) -> Generator[dict[str, None], None, None]:
    """Gathers this thread's warnings as the keys of a dict: in order, and each once.

    If `strict`, any warning is a `CompileError` at the end of the block.
    """
    lines: dict[str, None] = {}
    token = _collected.set(lines)
    try:
        yield lines
    finally:
        _collected.reset(token)
    if strict and lines:
        errors = "\n".join(line.replace(": warning: ", ": error: ", 1) for line in lines)
        raise CompileError(f"{errors}\nnote: a warning is an error because `strict` is set")


@contextmanager
def report_warnings(strict: bool = False) -> Generator[None, None, None]:
    """As `collect_warnings`, but passes the lines on as `warn` does."""
    with collect_warnings(strict) as lines:
        yield
    _emit(lines)


def _emit(lines: Iterable[str]) -> None:
    if (collected := _collected.get()) is not None:
        collected.update(dict.fromkeys(lines))
        return
    for line in lines:
        print(line, file=sys.stderr)
