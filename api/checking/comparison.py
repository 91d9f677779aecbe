"""Decides which results must be exact, and finds the first element at which two runs disagree."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import hypot, inf

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...dialects import fusion
from ...dialects.casts import FORMATS, cast
from ...dialects.comparison import differing
from ...dialects.elements import Array, Element
from ...dialects.interfaces import Approximate, DecomposeInterface, PiecewiseInterface, StridedInterface
from ...dialects.sizes import spell
from ...dialects.tensor import TensorType
from ...hardware.errors import CompileError
from ...transforms.ascend.decompose import decompose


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


def result_tolerances(function: FuncOp) -> list[float]:
    """How far each result may be off, as a share of its largest finite magnitude. 0 means that it is exact.

    Only a result that depends on an `Approximate` op has a tolerance. The sizes must be bound, and calls inlined.
    A `fusion.buffer` takes on the tolerance of what is written to it, and an op with regions that of its nested ops.
    """
    *body, terminator = _with_hidden_approximations(function).body.walk(region_first=True)
    tolerances: dict[SSAValue, float] = {}
    for op in body:
        inputs, outputs = list[SSAValue](op.operands), list[SSAValue](op.results)
        inputs += (value for region in op.regions for nested in region.walk() for value in nested.results)
        if isinstance(op, fusion.AccessOp):
            buffers = [buffer for buffer, _ in fusion.choices(inputs.pop())]
            (outputs if isinstance(op, fusion.WriteOp) else inputs).extend(buffers)
        before = max((tolerances.get(value, 0.0) for value in inputs), default=0.0)
        if tolerance := _tolerance_after(op, before):
            tolerances.update((value, max(tolerance, tolerances.get(value, 0.0))) for value in outputs)
    return [tolerances.get(value, 0.0) for value in terminator.operands]


def _with_hidden_approximations(function: FuncOp) -> FuncOp:
    """Decomposes the ops that do not declare `Approximate`, in a copy, since what they become may declare it."""

    def is_undeclared(op: Operation) -> bool:
        return isinstance(op, DecomposeInterface) and not op.has_trait(Approximate)

    if any(map(is_undeclared, function.walk())):
        with suppress(CompileError):  # the pass that needs the decomposition reports what is wrong with it
            decompose(copy := function.clone(), only=is_undeclared)
            return copy
    return function


def _tolerance_after(op: Operation, before: float) -> float:
    """The tolerance of an op's results, given that of its operands. Errors add as independent ones do."""
    trait = op.get_trait(Approximate)
    own = trait.tolerance_of(op) if trait else 0.0
    if (
        not before
        or op.regions
        or isinstance(op, StridedInterface | PiecewiseInterface | fusion.AccessOp | fusion.MergeOp)
    ):
        return hypot(before, own)
    # An operand that is slightly off may have been rounded the other way, by a whole step of its type.
    formats = (FORMATS.get(kind.element) for kind in op.operand_types if isinstance(kind, TensorType))
    return hypot(before, own, max((2.0**-each.fraction_bits for each in formats if each), default=0.0))


def first_difference(
    actual: Sequence[Array], expected: Sequence[Array], tolerances: Sequence[float] | None = None
) -> Difference | None:
    """Compares two lists of results bit for bit, so that -0.0 is not 0.0, except that all NaNs are equal.

    A result with a tolerance (see `result_tolerances`) may be off by that, and by one rounding to its type.
    With an infinite one, only its shape and type are compared.
    """
    tolerances = tolerances or [0.0] * len(expected)
    for number, (given, wanted, tolerance) in enumerate(zip(actual, expected, tolerances, strict=True)):
        if (given.shape, given.dtype) != (wanted.shape, wanted.dtype):
            return Difference(number, None, _spell_type(given), _spell_type(wanted))
        a, b = (np.ascontiguousarray(array).reshape(-1) for array in (given, wanted))
        wrong = differing(a, b)
        if tolerance and wrong.any():
            wrong &= ~_close(a, b, tolerance)
        if wrong.any():
            at = int(wrong.argmax())
            index = tuple(map(int, np.unravel_index(at, wanted.shape)))
            return Difference(number, index, _spell_value(a, at), _spell_value(b, at), int(wrong.sum()))
    return None


def _close(a: Array, b: Array, tolerance: float) -> Array:
    element = Element.of(b)
    if tolerance == inf or element is Element.I1:  # a truth value has no near miss
        return np.full(b.shape, tolerance == inf)
    if element is Element.C64:
        parts = a.view(np.float32), b.view(np.float32)
        near = _close(*parts, tolerance) | ~differing(*parts)
        return near[::2] & near[1::2]
    x, y = cast(a, Element.F64), cast(b, Element.F64)
    allowed = tolerance * np.abs(y[np.isfinite(y)]).max(initial=0)
    if not element.is_float:
        return np.abs(x - y) <= allowed + 1
    adjacent = np.maximum(_bits(a), _bits(b)) - np.minimum(_bits(a), _bits(b)) == 1
    with np.errstate(all="ignore"):
        return (adjacent | (np.abs(x - y) <= allowed)) & np.isfinite(x) & np.isfinite(y)


def _bits(array: Array) -> Array:
    return array.view(f"u{array.itemsize}")


def _spell_type(array: Array) -> str:
    return f"{spell(array.shape)} of {Element.from_dtype(array.dtype) or array.dtype}"


def _spell_value(flat: Array, at: int) -> str:
    if not Element.of(flat).is_float:
        return str(flat[at])
    return f"{flat[at]!s} (0x{int(_bits(flat)[at]):0{2 * flat.itemsize}X})"
