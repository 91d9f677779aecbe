"""What each elementwise function computes, on every element type that it is defined for."""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import auto
from functools import cache
from typing import Any

import numpy as np
from xdsl.utils.str_enum import StrEnum

from .casts import cast
from .elements import Array, Element, Kind


class Function(StrEnum):
    """An elementwise function. The operands and the result share one element type."""

    NEG = auto()
    ABS = auto()
    RELU = auto()
    EXP = auto()
    LOG = auto()
    SQRT = auto()
    RSQRT = auto()
    SIN = auto()
    COS = auto()
    TANH = auto()
    SIGMOID = auto()
    ERF = auto()
    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()
    MIN = auto()
    MAX = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    NOT = auto()
    SHL = auto()
    SHR = auto()
    """Keeps the sign of a signed integer."""
    LT = auto()
    """Like `LE` and `EQ`, gives 1 where it holds and 0 elsewhere."""
    LE = auto()
    EQ = auto()
    SELECT = auto()
    """The second operand where the first is not zero, and the third elsewhere."""

    @property
    def arity(self) -> int:
        return 3 if self is Function.SELECT else 1 if self in _UNARY else 2

    def accepts(self, element: Element) -> bool:
        match element.kind:
            case Kind.FLOAT:
                return self not in BITWISE
            case Kind.SIGNED | Kind.UNSIGNED:
                return self not in TRANSCENDENTAL
            case Kind.BOOL:
                return self in _ON_TRUTH_VALUES
            case Kind.COMPLEX:
                return self in (Function.NEG, Function.ADD, Function.SUB, Function.MUL, Function.DIV)


_ON_TRUTH_VALUES = frozenset(map(Function, ("add", "mul", "min", "max", "and", "or", "xor")))

COMMUTATIVE = frozenset(map(Function, ("add", "mul", "min", "max")))
LOGIC = frozenset(map(Function, ("and", "or", "xor", "not")))
BITWISE = LOGIC | {Function.SHL, Function.SHR}
TRANSCENDENTAL = frozenset(
    map(Function, ("exp", "log", "sqrt", "rsqrt", "sin", "cos", "tanh", "sigmoid", "erf"))
)
_UNARY = TRANSCENDENTAL | {Function.NEG, Function.ABS, Function.RELU, Function.NOT}


class Predicate(StrEnum):
    """What a comparison tests. Only `ne` holds where an operand is NaN."""

    EQ = auto()
    NE = auto()
    LT = auto()
    LE = auto()
    GT = auto()
    GE = auto()

    @property
    def swapped(self) -> Predicate:
        """The predicate that says the same with its operands exchanged."""
        return Predicate({"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}.get(self, self))

    def holds(self, a: Array, b: Array) -> Array:
        with np.errstate(all="ignore"):
            return _TESTS[self](widened(a), widened(b))


_TESTS: dict[Predicate, np.ufunc] = {
    Predicate.LT: np.less,
    Predicate.LE: np.less_equal,
    Predicate.GT: np.greater,
    Predicate.GE: np.greater_equal,
    Predicate.EQ: np.equal,
    Predicate.NE: np.not_equal,
}


def compute(function: Function, *operands: Array) -> Array:
    """`function` of arrays of one shape and element type. Floats under 32 bits compute in `f32`."""
    element = Element.of(operands[0])
    # NumPy may round a transcendental differently on strided data, so all callers give it dense data.
    flat = [np.ascontiguousarray(widened(x)).reshape(-1) for x in operands]
    with np.errstate(all="ignore"):
        result = _FUNCTIONS[function](*flat)
    return cast(result, element).reshape(operands[0].shape)


def widened(x: Array) -> Array:
    """`x` in `f32` if it is a narrower float, and otherwise as it is."""
    element = Element.of(x)
    return cast(x, Element.F32) if element.is_float and element.bits < 32 else x


def narrowed(x: Array, element: Element) -> Array:
    """The outcome of some NumPy arithmetic, which may be a scalar, as an array of `element`."""
    return cast(np.asarray(x), element)


def sum_dtype(element: Element) -> np.dtype[Any]:
    """What the reference interpreter sums in. NumPy adds in sequence, which in `f32` is worse than any kernel."""
    return (Element.F64 if element.is_float else element).dtype


def accumulator_for(element: Element) -> Element:
    """The type in which products of `element` are summed."""
    if element.bits == 64:
        return element
    return Element.F32 if element.is_float else Element.I32


def multiply_matrices(a: Array, b: Array, to: Element) -> Array:
    with np.errstate(all="ignore"):
        return cast(a, to) @ cast(b, to)


def _extreme(pick: np.ufunc, merge_signs: np.ufunc) -> Callable[[Array, Array], Array]:
    def extreme(a: Array, b: Array) -> Array:
        result = pick(a, b)
        if a.dtype.kind == "f" and (tied := a == b).any():  # -0.0 ties with 0.0, and is the lesser
            bits = f"u{a.itemsize}"
            result[tied] = merge_signs(a[tied].view(bits), b[tied].view(bits)).view(a.dtype)
        return result

    return extreme


def _multiply(a: Array, b: Array) -> Array:
    if a.dtype.kind != "c":
        return a * b
    # Spelled out, because NumPy fuses these products on some processors.
    (ar, ai), (br, bi) = (x.view(np.float32).reshape(-1, 2).T for x in (a, b))
    return np.stack([ar * br - ai * bi, ar * bi + ai * br], axis=1).view(a.dtype).reshape(-1)


def _divide(a: Array, b: Array) -> Array:
    if a.dtype.kind in "fc":
        return a / b
    return (a - np.fmod(a, b)) // b  # NumPy's quotient by zero is 0 already


def _relu(x: Array) -> Array:
    return np.where(x < 0, np.zeros((), x.dtype), x)


def _rsqrt(x: Array) -> Array:
    return 1 / np.sqrt(x)


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


_ERF_STEPS, _ERF_END = 256, 6
"""Points in each unit of the table, and where it ends: from there on, `erf` is 1 in `f64`."""


@cache
def _erf_series() -> Array:
    """The Taylor coefficients of `erf` around each point, the highest first."""
    x = np.arange(_ERF_STEPS * _ERF_END + 1) / _ERF_STEPS
    derivatives = [np.array([math.erf(point) for point in x]), 2 / math.sqrt(math.pi) * np.exp(-x * x)]
    for n in range(1, 6):
        derivatives.append(-2 * x * derivatives[n] - 2 * (n - 1) * derivatives[n - 1])
    return np.array([each / math.factorial(n) for n, each in enumerate(derivatives)][::-1])


def _erf(x: Array) -> Array:
    """NumPy has none. This one is computed in `f64`, from the nearest point of a table."""
    size = np.minimum(np.abs(x.astype(np.float64)), _ERF_END)
    nearest = np.rint(np.nan_to_num(size) * _ERF_STEPS).astype(np.intp)
    offset, result = size - nearest / _ERF_STEPS, np.zeros_like(size)
    for coefficients in _erf_series():
        result = result * offset + coefficients[nearest]
    return np.copysign(result, x).astype(x.dtype)


_FUNCTIONS: dict[Function, Callable[..., Array]] = {
    Function.NEG: np.negative,
    Function.ABS: np.abs,
    Function.EXP: np.exp,
    Function.LOG: np.log,
    Function.SQRT: np.sqrt,
    Function.SIN: np.sin,
    Function.COS: np.cos,
    Function.TANH: np.tanh,
    Function.ADD: np.add,
    Function.SUB: np.subtract,
    Function.MUL: _multiply,
    Function.DIV: _divide,
    Function.MIN: _extreme(np.minimum, np.bitwise_or),
    Function.MAX: _extreme(np.maximum, np.bitwise_and),
    Function.AND: np.bitwise_and,
    Function.OR: np.bitwise_or,
    Function.XOR: np.bitwise_xor,
    Function.NOT: np.invert,
    Function.SHL: np.left_shift,
    Function.SHR: np.right_shift,
    Function.LT: np.less,
    Function.LE: np.less_equal,
    Function.EQ: np.equal,
    Function.SELECT: np.where,
    Function.RELU: _relu,
    Function.RSQRT: _rsqrt,
    Function.SIGMOID: _sigmoid,
    Function.ERF: _erf,
}
