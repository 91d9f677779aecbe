"""The "full" bit of each 512 bytes of L0C, on which `tiling.mmad` and `tiling.fixpipe` can wait for each other."""

from __future__ import annotations

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ...dialects import tiling
from ...dialects.tiling.cube import UNIT_FLAG_FLIP
from ...dialects.tiling.instruction import Values

UNIT = 512

_Stamp = TypeVar("_Stamp")


class UnitFlagUse(NamedTuple):
    """What one execution of an instruction does with the bits."""

    units: int
    """Bit i is set if it touches unit i of L0C."""
    needs_full: bool
    flips: bool

    @staticmethod
    def of(op: tiling.UnitFlagOp, values: Values, address: int, writes: bool) -> UnitFlagUse | None:
        """`address` is the instruction's place in L0C."""
        if not (value := values["unit_flag"][0]):
            return None
        box = op.flagged_bytes(values)
        starts = np.array([address])
        for count, stride in zip(box.shape[:-1], box.strides, strict=False):
            starts = np.add.outer(starts, np.arange(count) * stride).reshape(-1)
        units = 0
        for start in starts.tolist():
            units |= (2 << (start + box.run - 1) // UNIT) - (1 << start // UNIT)
        return UnitFlagUse(units, not writes, value == UNIT_FLAG_FLIP)

    def __str__(self) -> str:
        return f"the unit flag to mark its part of l0c {'full' if self.needs_full else 'empty'}"


class UnitFlags(Generic[_Stamp]):
    """The bits of one core. Each keeps a stamp of the instruction that last flipped it, such as a clock or a time."""

    def __init__(self) -> None:
        self._full = 0
        self._stamps: list[tuple[int, _Stamp]] = []

    def allow(self, use: UnitFlagUse) -> bool:
        return self._full & use.units == (use.units if use.needs_full else 0)

    def awaited(self, use: UnitFlagUse) -> list[_Stamp]:
        return [stamp for units, stamp in self._stamps if units & use.units]

    def finish(self, use: UnitFlagUse, stamp: _Stamp) -> None:
        if use.flips:
            self._full ^= use.units
            kept = ((units & ~use.units, each) for units, each in self._stamps)
            self._stamps = [*(entry for entry in kept if entry[0]), (use.units, stamp)]

    def left_full(self) -> list[_Stamp]:
        return [stamp for units, stamp in self._stamps if units & self._full]
