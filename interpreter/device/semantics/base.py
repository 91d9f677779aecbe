"""The interface through which an instruction, built in or not, states what it does on the device."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, ClassVar, Generic, Protocol, TypeAlias, TypeVar

from xdsl.ir import Operation

from ....dialects import tiling
from ....dialects.elements import Array
from ....dialects.locations import error_at
from ..events import BufferAccess, DecodedOp, MemoryPlace
from .marks import CONSTANT

Action: TypeAlias = Callable[[Array, int], None]
"""Executes an instruction once. It takes the bytes of the instruction's `gm` buffer, if any, and the offset."""

MarkAction: TypeAlias = Callable[[Array, int], Sequence[BufferAccess] | None]
"""An `Action` on marks. If the instruction's accesses depend on data, it returns those of this execution."""

_Op = TypeVar("_Op", bound=tiling.Instruction)
_Class = TypeVar("_Class", bound="type[Semantics[Any]]")


class MarkTracker(Protocol):
    """What the check for undefined bytes offers to `Semantics.bind_marks`."""

    saw_input_offsets: bool
    """Set it when input data decides which marks go where, so that another run's verdict may differ."""

    def data_places(self, decoded: DecodedOp) -> list[MemoryPlace]:
        """The places of an instruction's data, for an instruction whose accesses depend on it."""
        ...

    def undefined_mark(self, origin: Operation) -> int:
        """The mark for bytes that this op leaves undefined."""
        ...

    def require_defined(self, access: BufferAccess, decides: str) -> None:
        """Raises a fault if these bytes, which decide something such as "addresses", are undefined."""
        ...


class Semantics(ABC, Generic[_Op]):
    """What an instruction does, given numbers for its clauses. `ArraySemantics` is the easy way to write one.

    The device binds an instruction to its on-chip places once, and calls the `Action` for each execution. By
    then it has checked the limits, bounds and alignment. An action reports a fault by raising `PendingFault`.
    """

    ONLY_MOVES: ClassVar[bool] = False
    """Whether it only moves bytes, whatever their values, so that the same action can move their marks."""

    def __init__(self, op: _Op, decoded: DecodedOp) -> None:
        assert decoded.sized is not None
        self.op, self.decoded, self.values = op, decoded, decoded.sized.values
        self.soc = decoded.sized.soc
        self.footprints = [access.footprint for access in decoded.on_chip]
        """One for each buffer. One that depends on data reaches to the end of its buffer."""
        if decoded.gm_position is not None:
            self.footprints.insert(decoded.gm_position, decoded.gm_footprint)

    @abstractmethod
    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        """`places` has one entry for each buffer, except for the one in `gm`, which the action is given."""

    def bind_marks(self, places: Sequence[MemoryPlace], tracker: MarkTracker) -> MarkAction:
        """The same for marks. By default, one undefined byte among those read makes all that are written so."""
        if self.ONLY_MOVES:
            return self.bind(places)
        op, footprints = self.op, self.footprints

        def spread(gm: Array, offset: int) -> None:
            operands = list(enumerate(zip(footprints, self.all_places(places, gm, offset), strict=True)))
            read = [
                int(each.read(*place).max(initial=CONSTANT)) for at, (each, place) in operands if op.reads(at)
            ]
            mark = max([self.scalar_mark, *read])
            for at, (footprint, place) in operands:
                if op.writes(at):
                    footprint.write(*place, mark)

        return spread

    def result(self, data: bytes) -> int:
        """For an instruction with a result: its value, from the bytes of the first buffer's footprint."""
        raise error_at(self.op, f"{self.op.name} has a result, so its semantics must define `result`")

    @property
    def scalar_mark(self) -> int:
        """The mark of the scalars that this execution computes with."""
        return self.decoded.scalar_mark

    def all_places(self, places: Sequence[MemoryPlace], gm: Array, offset: int) -> Sequence[MemoryPlace]:
        """`places`, with the one in `gm` put in."""
        at = self.decoded.gm_position
        return places if at is None else [*places[:at], (gm, offset), *places[at:]]

    def views(self, places: Sequence[MemoryPlace]) -> list[Array]:
        """The bytes of each footprint, for an instruction that has no buffer in `gm` and only `Box`es."""
        return [footprint.read(*place) for footprint, place in zip(self.footprints, places, strict=True)]


class ArraySemantics(Semantics[_Op], ABC):
    """Semantics as one function on NumPy arrays."""

    @abstractmethod
    def execute(self, operands: Sequence[Array]) -> None:
        """Takes the bytes of each buffer, in the shape of its footprint, and assigns to those that it writes."""

    def bind(self, places: Sequence[MemoryPlace]) -> Action:
        writes = [self.op.writes(at) for at in range(len(self.footprints))]

        def run(gm: Array, offset: int) -> None:
            located = list(zip(self.footprints, self.all_places(places, gm, offset), strict=True))
            # Copies, so that an instruction that works in place reads its sources as they were.
            operands = [footprint.read(*place).copy() for footprint, place in located]
            self.execute(operands)
            for (footprint, place), operand in compress(zip(located, operands, strict=True), writes):
                footprint.write(*place, operand)

        return run


_REGISTERED: dict[type[Operation], type[Semantics[Any]]] = {}


def implements(*op_types: type[tiling.Instruction]) -> Callable[[_Class], _Class]:
    """Registers a `Semantics` class for these ops. It does not apply to their subclasses."""

    def register(semantics: _Class) -> _Class:
        _REGISTERED.update(dict.fromkeys(op_types, semantics))
        return semantics

    return register


def semantics_class(op: tiling.Instruction) -> type[Semantics[Any]]:
    if type(op) not in _REGISTERED:
        hint = f"note: register a Semantics class for it with @implements({type(op).__name__})"
        raise error_at(op, f"the device does not know what {op.name} does\n{hint}")
    return _REGISTERED[type(op)]


def semantics_of(decoded: DecodedOp) -> Semantics[Any]:
    assert isinstance(decoded.op, tiling.Instruction)
    return semantics_class(decoded.op)(decoded.op, decoded)
