"""The instructions of one tile as plain data, so that plans can be costed and compared before any IR exists."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute

from ...dialects.elements import Element
from ...dialects.tiling import Instruction
from ...hardware.costs import Cost
from ...hardware.units import Pipe
from ..ascend_to_fusion.storage import Storage
from .amounts import Amount
from .axes import Axis


@dataclass(eq=False)
class Buffer:
    """Bytes in UB. Each step that uses it says how far it reaches, so it needs no size of its own."""

    name: str
    private: bool = False
    """Whether no other value may ever share its bytes."""


class View(NamedTuple):
    """Where the elements of a nest lie in a buffer, in bytes."""

    buffer: Buffer
    offset: int
    strides: tuple[int, ...]


class Place(NamedTuple):
    buffer: Buffer | Storage
    offset: Amount
    reach: int = 0
    """How far into a buffer in UB the step goes, over all its loops."""


@dataclass(eq=False)
class Step:
    """One instruction in a nest of loops, which advance its first and its last place."""

    op_type: type[Instruction]
    places: Sequence[Place]
    clauses: Mapping[str, Amount | Sequence[Amount]]
    pipe: Pipe
    cost: Cost
    """Of one execution, in a full tile."""
    properties: Mapping[str, Attribute | None] = field(default_factory=dict[str, Attribute | None])
    loops: Sequence[Axis] = ()
    disjoint: bool = True
    """Whether it writes no byte that an earlier step wrote and nothing has read since."""
    location: LocationAttr | None = None

    @property
    def executions(self) -> int:
        return prod(loop.count for loop in self.loops)

    def buffers(self) -> Iterator[Buffer]:
        return (place.buffer for place in self.places if isinstance(place.buffer, Buffer))


def of_width(word: int) -> dict[str, Attribute]:
    """The properties of an instruction that moves elements of so many bytes, whatever their type."""
    return {"element_type": Element.integer(8 * word).ir_type}
