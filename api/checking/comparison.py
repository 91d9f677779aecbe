"""Finds the first element at which two runs disagree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.ir import Operation

from ...dialects.casts import cast
from ...dialects.comparison import differing
from ...dialects.elements import Array, Element
from ...dialects.sizes import spell
from ...dialects.tensor import TensorType
from ...hardware.units import Memory

MATMUL_TOLERANCE = 1e-4
"""What another order of summing may change, as a share of the result's largest finite magnitude."""


@dataclass(frozen=True)
class Difference:
    """Where a result first differs. `index` is None if its shape or type does."""

    result: int
    index: tuple[int, ...] | None
    actual: str
    expected: str
    count: int = 0
    """How many elements of this result differ."""

    def __str__(self) -> str:
        if self.index is None:
            return f"result {self.result} is {self.actual}, but should be {self.expected}"
        return (
            f"result {self.result} at {spell(self.index)} is {self.actual}, but should be {self.expected} "
            f"({self.count:,} of its elements differ{'s' if self.count == 1 else ''})"
        )


def needs_tolerance(program: Operation) -> bool:
    """Whether a graph multiplies floats on the cube unit, the one place where results may differ."""
    types = (result.type for op in program.walk() for result in op.results)
    return any(isinstance(t, TensorType) and t.memory is Memory.L0C and t.element.is_float for t in types)


def first_difference(
    actual: Sequence[Array], expected: Sequence[Array], *, tolerant: bool = False
) -> Difference | None:
    """Compares two lists of results bit for bit, so that -0.0 is not 0.0, except that all NaNs are equal.

    If `tolerant`, floats may be off by `MATMUL_TOLERANCE` and by one rounding to their type.
    """
    for number, (given, wanted) in enumerate(zip(actual, expected, strict=True)):
        if (given.shape, given.dtype) != (wanted.shape, wanted.dtype):
            return Difference(number, None, _spell_type(given), _spell_type(wanted))
        a, b = (np.ascontiguousarray(array).reshape(-1) for array in (given, wanted))
        wrong = differing(a, b)
        if tolerant and Element.of(b).is_float and wrong.any():
            wrong &= ~_close(a, b)
        if wrong.any():
            at = int(wrong.argmax())
            index = tuple(map(int, np.unravel_index(at, wanted.shape)))
            return Difference(number, index, _spell_value(a, at), _spell_value(b, at), int(wrong.sum()))
    return None


def _close(a: Array, b: Array) -> Array:
    x, y = cast(a, Element.F64), cast(b, Element.F64)
    scale = np.abs(y[np.isfinite(y)]).max(initial=0)
    adjacent = np.maximum(_bits(a), _bits(b)) - np.minimum(_bits(a), _bits(b)) == 1
    near = np.isclose(x, y, rtol=0, atol=MATMUL_TOLERANCE * scale)
    return near | (adjacent & np.isfinite(x) & np.isfinite(y))


def _bits(array: Array) -> Array:
    return array.view(f"u{array.itemsize}")


def _spell_type(array: Array) -> str:
    return f"{spell(array.shape)} of {Element.from_dtype(array.dtype) or array.dtype}"


def _spell_value(flat: Array, at: int) -> str:
    if not Element.of(flat).is_float:
        return str(flat[at])
    return f"{flat[at]!s} (0x{int(_bits(flat)[at]):0{2 * flat.itemsize}X})"
