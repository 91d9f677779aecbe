"""The errors that the device raises, and how they name the instruction at fault."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import auto
from functools import cached_property
from typing import Any, NamedTuple

from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.scf import ForOp
from xdsl.ir import Operation
from xdsl.utils.str_enum import StrEnum

from ...dialects.elements import Array
from ...dialects.locations import place
from ...dialects.tiling.host import enclosing
from ...hardware.errors import AscendError
from ...hardware.units import Pipe

CALL = "ascendc.call"
"""The attribute that names the call which an op stands for, if it came from Ascend C."""


class FaultKind(StrEnum):
    OUT_OF_BOUNDS = "out-of-bounds"
    MISALIGNED = auto()
    UNINITIALISED = auto()
    RACE = auto()
    DEADLOCK = auto()
    FLAG = auto()
    LIMIT = auto()
    OVERLAP = auto()
    ASSERTION = auto()


class FaultSite(NamedTuple):
    launch: Operation
    core: int
    position: int
    """In the core's program order."""


class DeviceFault(AscendError):
    """A program did what would hang a chip or corrupt its results. `kind` compares equal to its name."""

    def __init__(self, kind: FaultKind, message: str) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.site: FaultSite | None = None
        self.read_memories: Callable[[], dict[str, Array]] = dict

    def __str__(self) -> str:
        return self.args[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args

    @cached_property
    def memories(self) -> dict[str, Array]:
        """The bytes that the core at fault saw just before the instruction.

        The keys are its memories, such as `ub`, and the buffers of its launch, such as `%a` and `%queue[1]`. It
        is empty for a fault that is on no core. The first use runs the program again, so leave the arguments
        unchanged until then.
        """
        return self.read_memories()


class OverBudget(DeviceFault):
    """The simulator gave up on a run that a chip might well finish."""


class PendingFault(Exception):
    """A fault that does not yet name its op, core and iteration. The device adds those as it reports it."""

    def __init__(self, kind: FaultKind, cause: str) -> None:
        super().__init__(cause)
        self.kind, self.cause = kind, cause


class PendingScalarFault(PendingFault):
    """A fault in index maths, a loop bound or a pick. It knows its op and iterations, but not its core."""

    def __init__(self, kind: FaultKind, cause: str, op: Operation, iterations: Sequence[int]) -> None:
        super().__init__(kind, cause)
        self.op, self.iterations = op, iterations


class Finding(NamedTuple):
    core: int
    position: int
    """The position of the event at fault, in its core's program order."""
    fault: DeviceFault

    def raised_in(self, launch: Operation) -> DeviceFault:
        self.fault.site = FaultSite(launch, self.core, self.position)
        return self.fault


def fault(kind: FaultKind, op: Operation, cause: str, *notes: str) -> DeviceFault:
    return DeviceFault(kind, "\n".join([f"{place(op)}: error: {kind}: {cause}", *notes]))


def note(op: Operation, text: str) -> str:
    return f"{place(op)}: note: {text}"


def name_of(op: Operation) -> str:
    """What the user wrote for it."""
    call = op.attributes.get(CALL)
    return call.data if isinstance(call, StringAttr) else op.name


def describe_op(op: Operation, pipe: Pipe, core: str, iterations: Sequence[int]) -> str:
    """Such as "tiling.copy on MTE2 of core 3 (%i = 2)"."""
    names = [loop.body.block.args[0].name_hint or "index" for loop in reversed(enclosing(op, ForOp))]
    loops = ", ".join(f"%{name} = {value}" for name, value in zip(names, iterations, strict=False))
    return f"{name_of(op)} on {pipe.name} of {core}" + (f" ({loops})" if loops else "")
