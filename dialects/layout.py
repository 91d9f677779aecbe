"""Where the elements of a tensor lie in a flat buffer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import TypeVar

import numpy as np

from .sizes import Size, product, total

_MAX_ENUMERATED = 1 << 24
_Size = TypeVar("_Size", bound=Size)


@dataclass(frozen=True)
class Layout:
    """Element `i` of a tensor is at `offset + sum(i * strides)`, counted in elements."""

    shape: tuple[Size, ...]
    strides: tuple[Size, ...]
    offset: Size = 0

    @staticmethod
    def dense(shape: Sequence[Size]) -> Layout:
        return Layout(tuple(shape), tuple(product(shape[axis + 1 :]) for axis in range(len(shape))))

    def window(
        self, start: Sequence[Size], shape: Sequence[Size], step: Sequence[Size] | None = None
    ) -> Layout:
        offset = self.offset + total(a * b for a, b in zip(start, self.strides, strict=True))
        strides = self.strides if step is None else (a * b for a, b in zip(step, self.strides, strict=True))
        return Layout(tuple(shape), tuple(strides), offset)

    def reshaped(self, shape: Sequence[Size]) -> Layout | None:
        """The same elements in row-major order under a new shape, if strides can provably express that."""
        if 0 in shape:
            return Layout.dense(shape)
        runs: list[tuple[Size, Size]] = []  # the count and stride of each evenly spaced run of axes
        for extent, stride in zip(reversed(self.shape), reversed(self.strides), strict=True):
            if runs and stride == runs[-1][0] * runs[-1][1]:
                runs[-1] = (runs[-1][0] * extent, runs[-1][1])
            elif extent != 1:
                runs.append((extent, stride))
        strides: list[Size] = []
        taken: Size = 1
        run, runs = 0, runs or [(1, 1)]
        for extent in reversed(shape):
            if extent != 1 and taken == runs[run][0] and run + 1 < len(runs):
                run, taken = run + 1, 1
            strides.append(runs[run][1] * taken)
            taken = taken * extent
        if run + 1 < len(runs):
            return None
        return Layout(tuple(shape), tuple(reversed(strides)), self.offset)


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple([prod(shape[axis:]) for axis in range(1, len(shape) + 1)])


def overlaps_itself(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether two elements of a view coincide. Interleaved axes too long to enumerate count as doing so."""
    axes = sorted((abs(stride), extent) for extent, stride in zip(shape, strides, strict=True) if extent > 1)
    span, interleaved = 1, 0
    for index, (stride, extent) in enumerate(axes):
        if stride < span:
            interleaved = index + 1
        span += stride * (extent - 1)
    if 0 in shape or not interleaved:
        return False
    if prod(extent for _, extent in axes[:interleaved]) > _MAX_ENUMERATED:
        return True
    places = np.zeros(1, np.int64)
    for stride, extent in axes[:interleaved]:
        places = np.add.outer(places, np.arange(extent) * stride).reshape(-1)
    places.sort()
    return bool((places[1:] == places[:-1]).any())


def replaced(sizes: Sequence[_Size], axis: int, *new: _Size) -> tuple[_Size, ...]:
    """`sizes` with the entry on `axis` replaced by `new`, which may be several entries or none."""
    return (*sizes[:axis], *new, *sizes[axis + 1 :])
