"""What the header sends for a call, and the steps that its *form* turns that into.

A form is a function from a call's arguments to its steps. It may read and replace the core's modes, and depends on
nothing else, so a call that is made again in the same modes is not translated again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

from xdsl.dialects.builtin import IntegerType, UnitAttr
from xdsl.ir import Attribute

from ....dialects import tiling
from ....dialects.elements import Element
from ....hardware.soc import Soc
from ....hardware.units import Memory, Pipe

MEMORIES = (Memory.GM, Memory.UB, Memory.L1, Memory.L0A, Memory.L0B, Memory.L0C, Memory.BT, Memory.FIX)
"""By the header's `Hardware`."""
PIPES = (Pipe.S, Pipe.V, Pipe.MTE1, Pipe.MTE2, Pipe.MTE3, Pipe.M, Pipe.FIX)
"""By the header's `pipe_t`, whose next value stands for all."""
FLOAT_OVERFLOWS, CAST_WRAPS = 1 << 48, 1 << 59
"""The bits of the control register that turn saturation off."""


class Site(NamedTuple):
    """A line of the user's source."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class LocalBuffer(NamedTuple):
    """The on-chip bytes that a tensor and its views may touch."""

    memory: Memory
    address: int
    size: int
    copy: int = -1
    """Which buffer of a queue it is, if that has several."""
    declared: Site | None = None
    """None for all of a memory, which is what a bare address lies in."""
    sub_block: int | None = None
    """Whose `ub` a cube core means."""


class Tensor(NamedTuple):
    """A place in a buffer. Without a buffer it is in `gm`, and its offset is from the address that the call gives."""

    spelling: str
    offset: int = 0
    buffer: LocalBuffer | None = None
    bypasses_l2: bool = False

    @property
    def memory(self) -> Memory:
        return self.buffer.memory if self.buffer else Memory.GM

    @property
    def bits(self) -> int:
        return 4 if self.spelling == "i4" else self.element.bits

    @property
    def element(self) -> Element:
        if (element := Element.from_spelling(self.spelling)) is None:
            raise NotModelled("on int4b_t")
        return element

    @property
    def type(self) -> Attribute:
        return IntegerType(4) if self.spelling == "i4" else self.element.ir_type

    def skip(self, size: int) -> Tensor:
        return self._replace(offset=self.offset + size)

    def as_integers(self, bits: int) -> Tensor:
        return self._replace(spelling=f"i{bits}")


class Scalar(NamedTuple):
    """One element, by its bits."""

    spelling: str
    bits: int

    @property
    def element(self) -> Element:
        return Tensor(self.spelling).element

    @property
    def data(self) -> bytes:
        return (self.bits % (1 << 64)).to_bytes(8, "little")[: self.element.size]


class VectorMask(NamedTuple):
    """A number of elements in `low`, or else 128 bits."""

    is_bits: bool = True
    low: int = -1
    high: int = -1


class Count(NamedTuple):
    elements: int
    sets_mask: bool = True


class Repeats(NamedTuple):
    repeats: int
    mask: VectorMask
    sets_mask: bool = True


class Modes(NamedTuple):
    """The registers of a core that change what later calls do."""

    mask: VectorMask = VectorMask()
    mask_counts_all: bool = False
    """Whether the mask is the number of elements of all repeats together."""
    atomic: tiling.AtomicAttr | None = None
    control: int = FLOAT_OVERFLOWS
    pad_value: int | None = None
    hf32: bool = False
    hf32_ties_to_zero: bool = False
    scale: int = 0
    scales: Tensor | None = None
    matrices: tuple[int, int, int] = (1, 0, 0)
    """For a move out of `l0c`: how many, with their strides in rows of 16 sums and in elements."""
    reserved: tuple[tuple[LocalBuffer, int], ...] = ()
    """The first buffer and the number of copies of each `InitBuffer`."""


@dataclass(frozen=True)
class InstructionStep:
    """One instruction. Its places are the sources, and then the destination."""

    op_type: type[tiling.Instruction]
    places: Sequence[Tensor]
    clauses: Mapping[str, int | Sequence[int]] = field(default_factory=dict[str, int])
    properties: Mapping[str, Attribute | None] = field(default_factory=dict[str, Attribute])

    def with_clauses(self, **clauses: int | Sequence[int]) -> InstructionStep:
        return replace(self, clauses={**self.clauses, **clauses})


class Flag(NamedTuple):
    op_type: type[tiling.FlagOp]
    source: Pipe
    destination: Pipe
    event_id: int


class CrossFlag(NamedTuple):
    op_type: type[tiling.CrossFlagOp]
    pipe: Pipe
    mode: int
    flag_id: int


class Barrier(NamedTuple):
    pipe: Pipe | None


class SyncAll(NamedTuple):
    vector_only: bool


class Order(NamedTuple):
    """A barrier, or a set and its wait on an id that is free, where the chip needs one."""

    earlier: Pipe
    later: Pipe


class Answer(NamedTuple):
    """What the call returns, where no instruction gives that."""

    bits: int


class Caveat(NamedTuple):
    """A warning about the call."""

    text: str


class Dump(NamedTuple):
    tensor: Tensor
    label: int
    elements: int


CallStep: TypeAlias = InstructionStep | Flag | CrossFlag | Barrier | SyncAll | Order | Answer | Caveat | Dump
Steps: TypeAlias = Iterable[CallStep]


class NotModelled(Exception):
    """A use of a call that is not modelled. Its text follows the call's name, as "on int4b_t" does."""


class Invalid(Exception):
    """A call that no chip could make. Its text is the whole cause."""


@dataclass
class CoreState:
    soc: Soc
    modes: Modes

    def set(self, **changes: Any) -> Steps:
        self.modes = self.modes._replace(**changes)
        return ()

    def all_of(self, memory: Memory, spelling: str) -> Tensor:
        return Tensor(spelling, 0, LocalBuffer(memory, 0, self.soc.capacity.get(memory, 0)))


FORMS: dict[str, Callable[..., Steps]] = {}
_Form = TypeVar("_Form", bound=Callable[..., Steps])


def form(function: _Form) -> _Form:
    """Registers a function under the name by which the header asks for it."""
    FORMS[function.__name__] = function
    return function


def unit(is_set: object) -> UnitAttr | None:
    return UnitAttr() if is_set else None


def parse_argument(word: str, files: Sequence[str]) -> Any:
    """One word of a description: a number, a name, or a tag with its fields."""
    if ":" not in word:
        return int(word) if word[0] in "-0123456789" else word
    match word.split(":"):
        case ["L", spelling, *fields]:
            offset, memory, address, size, copy, file, line = map(int, fields)
            if MEMORIES[memory] is Memory.GM:
                raise Invalid(
                    "a LocalTensor here has no memory; assign it one from a queue, a TBuf or an address"
                )
            declared = Site(files[file], line) if line else None
            return Tensor(spelling, offset, LocalBuffer(MEMORIES[memory], address, size, copy, declared))
        case ["G", spelling, bypasses_l2]:
            return Tensor(spelling, bypasses_l2=bypasses_l2 == "1")
        case ["S", spelling, bits]:
            return Scalar(spelling, int(bits))
        case ["C", elements, sets_mask]:
            return Count(int(elements), sets_mask == "1")
        case ["R", repeats, sets_mask, is_bits, low, high]:
            return Repeats(int(repeats), VectorMask(is_bits == "1", int(low), int(high)), sets_mask == "1")
        case ["T", text]:
            return bytes.fromhex(text).decode(errors="replace")
        case _:
            return word
