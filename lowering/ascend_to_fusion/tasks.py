"""The work that is not a group, and so is not tiled by the general lowering."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from xdsl.ir import Attribute, Operation

from ...dialects.ascend import ConcatOp
from ...dialects.tiling import Instruction
from .affine import Access
from .storage import Storage


class AiCpuCall(NamedTuple):
    op_type: type[Instruction]
    buffers: Sequence[Storage]
    """Sources first."""
    elements: int
    properties: Mapping[str, Attribute | None]


@dataclass(frozen=True)
class AiCpuTask:
    """An elementwise op that the vector unit cannot compute."""

    op: Operation
    calls: Sequence[AiCpuCall]


@dataclass(frozen=True)
class ConcatV2Task:
    """A concat that asks for the ConcatDV2 kernel."""

    op: ConcatOp
    operands: Sequence[Storage]
    result: Storage


@dataclass(frozen=True)
class Rows:
    """A tensor in `gm` whose rows are whole blocks apart, as the cube side's copies need. `access` is in bytes."""

    storage: Storage
    access: Access


@dataclass(frozen=True, eq=False)
class CubeTask:
    """One op of the cube side, with what it takes from outside or leaves there."""

    op: Operation
    number: int
    """Its place in program order."""
    producers: Sequence[CubeTask]
    reads: frozenset[Storage]
    """By this op and all that it depends on."""
    source: Rows | None
    result: Rows | None


Task: TypeAlias = AiCpuTask | ConcatV2Task | CubeTask
