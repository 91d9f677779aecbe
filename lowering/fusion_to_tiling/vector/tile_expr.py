"""Offsets and lengths that differ from tile to tile."""

from __future__ import annotations

from dataclasses import dataclass
from math import gcd
from typing import TypeAlias

from ....dialects.tiling import Linear
from ....hardware.units import round_up


@dataclass(frozen=True)
class TileStart:
    """The index at which the tile starts on an axis."""

    axis: int


@dataclass(frozen=True)
class TileExtent:
    """The tile's extent on an axis whose last tile is short. Only copies to and from `gm` depend on it."""

    axis: int


@dataclass(frozen=True)
class Padded:
    """A number of bytes, rounded up to whole blocks."""

    expr: TileExpr


@dataclass(frozen=True)
class Clamped:
    """An expression, kept from 0 to `most`."""

    expr: TileExpr
    most: int


Variable: TypeAlias = TileStart | TileExtent | Padded | Clamped

TileExpr: TypeAlias = int | Linear[Variable]


def variable(name: Variable) -> TileExpr:
    return Linear.of(name)


def padded(expr: TileExpr) -> TileExpr:
    return round_up(expr) if isinstance(expr, int) else variable(Padded(expr))


def common_factor(expr: TileExpr) -> int:
    """A number that divides the expression in every tile."""
    if isinstance(expr, int):
        return expr
    return gcd(expr.constant, *(factor for _, factor in expr.terms))
