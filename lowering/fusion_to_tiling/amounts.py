"""Offsets and lengths that differ from tile to tile."""

from __future__ import annotations

from dataclasses import dataclass
from math import gcd
from typing import TypeAlias

from ...dialects.tiling import Linear
from ...hardware.units import round_up


@dataclass(frozen=True)
class Start:
    """The index at which the tile starts on an axis."""

    axis: int


@dataclass(frozen=True)
class Live:
    """The tile's extent on an axis whose last tile is short. Only copies to and from `gm` depend on it."""

    axis: int


@dataclass(frozen=True)
class Padded:
    """An amount of bytes, rounded up to whole blocks."""

    amount: Amount


@dataclass(frozen=True)
class Clamped:
    """An amount, kept from 0 to `most`."""

    amount: Amount
    most: int


Variable: TypeAlias = Start | Live | Padded | Clamped

Amount: TypeAlias = int | Linear[Variable]


def variable(name: Variable) -> Amount:
    return Linear.of(name)


def padded(amount: Amount) -> Amount:
    return round_up(amount) if isinstance(amount, int) else variable(Padded(amount))


def common_factor(amount: Amount) -> int:
    """A number that divides the amount in every tile."""
    if isinstance(amount, int):
        return amount
    return gcd(amount.constant, *(factor for _, factor in amount.terms))
