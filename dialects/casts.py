"""What a cast computes, for every pair of element types, rounding mode and `saturate`."""

from __future__ import annotations

from dataclasses import dataclass
from enum import auto
from functools import cache
from typing import Any

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from .elements import Array, Element, Kind


class Rounding(StrEnum):
    RINT = auto()
    AWAY = auto()
    FLOOR = auto()
    CEIL = auto()
    TRUNC = auto()
    ODD = auto()


@dataclass(frozen=True)
class FloatFormat:
    fraction_bits: int
    """At the most: `hif8` has fewer away from 1."""
    min_exponent: int
    """Below this, numbers are subnormal."""
    largest: float


FORMATS = {
    Element.F64: FloatFormat(52, -1022, float(np.finfo(np.float64).max)),
    Element.F32: FloatFormat(23, -126, float(np.finfo(np.float32).max)),
    Element.F16: FloatFormat(10, -14, 65504.0),
    Element.BF16: FloatFormat(7, -126, 255 * 2.0**120),
    Element.F8E4M3FN: FloatFormat(3, -6, 448.0),
    Element.F8E5M2: FloatFormat(2, -14, 57344.0),
    Element.F8E8M0FNU: FloatFormat(0, -127, 2.0**127),
    Element.HIF8: FloatFormat(3, -22, 32768.0),
    Element.F4E2M1FN: FloatFormat(1, 0, 6.0),
    Element.F4E1M2: FloatFormat(2, 0, 1.75),
}


def rounding_of(attribute: StringAttr | None) -> Rounding | None:
    """The mode that the `round` of a cast names."""
    if attribute is not None and attribute.data not in list(Rounding):
        raise VerifyException(f"round must be one of {', '.join(Rounding)}, not {attribute}")
    return None if attribute is None else Rounding(attribute.data)


def default_rounding(to: Element) -> Rounding:
    if to.is_integer:
        return Rounding.TRUNC
    return Rounding.AWAY if to is Element.HIF8 else Rounding.RINT


def goes_through_f32(source: Element, to: Element) -> bool:
    """Whether a cast rounds twice by definition, as PyTorch's does."""
    return to.is_float and to.bits <= 16 and (source.is_integer or source is Element.F64)


def integer_range(element: Element) -> tuple[int, int]:
    """The least and the greatest value of an integer type or of `i1`."""
    if element.kind is Kind.SIGNED:
        return -(1 << element.bits - 1), (1 << element.bits - 1) - 1
    return 0, (1 << element.value_bits) - 1


def cast(x: Array, to: Element, rounding: Rounding | None = None, saturate: bool = False) -> Array:
    """`x` converted to `to`. The result may be `x` itself."""
    with np.errstate(all="ignore"):
        return _cast(x.reshape(-1), Element.of(x), to, rounding, saturate).reshape(x.shape)


def saturating_cast(x: Array, to: Element, rounding: Rounding | None = None) -> Array:
    """As the vector unit saturates: unlike `cast`, it clamps between integers too, and turns NaN into 0."""
    source = Element.of(x)
    if source.is_float:
        with np.errstate(all="ignore"):
            return cast(np.where(x != x, np.zeros((), x.dtype), x), to, rounding, saturate=True)
    if source.is_integer and to.is_integer:
        (low, high), (least, most) = integer_range(source), integer_range(to)
        x = np.clip(x, max(low, least), min(high, most))
    return cast(x, to, rounding, saturate=True)


def round_to_whole(x: Array, rounding: Rounding) -> Array:
    """Floats rounded to whole numbers of their own type."""
    with np.errstate(all="ignore"):
        return _to_whole(x, rounding)


def all_values(element: Element) -> Array:
    """Every bit pattern of a type of 16 bits or fewer."""
    return np.arange(1 << element.value_bits, dtype=f"u{element.size}").view(element.dtype)


def round_float(x: Array, to: Element, rounding: Rounding) -> Array:
    """`f64` values rounded once, to a narrower float.

    As in IEEE 754, a mode that rounds a finite value towards zero never makes it overflow.
    """
    layout = FORMATS[to]
    exponent = np.maximum(np.frexp(x)[1] - 1, layout.min_exponent)
    fraction_bits: Any = layout.fraction_bits
    if to is Element.HIF8:
        fraction_bits = fraction_bits - np.digitize(np.abs(exponent), (4, 8, 16))
    quantum = np.ldexp(1.0, exponent - fraction_bits)
    scaled = x / quantum
    scaled = np.where((scaled == 0) & (x != 0), np.copysign(0.25, x), scaled)  # the division underflowed
    result: Array = _to_whole(scaled, rounding) * quantum
    if rounding not in (Rounding.RINT, Rounding.AWAY):
        low = -np.inf if rounding is Rounding.FLOOR else -layout.largest
        high = np.inf if rounding is Rounding.CEIL else layout.largest
        result = np.where(np.isfinite(x), np.minimum(np.maximum(result, low), high), result)
    result = np.where(np.abs(result) > layout.largest, np.copysign(np.inf, x), result)
    if to is Element.F8E8M0FNU:
        result = np.where((result == 0) & (x > 0), 2.0**layout.min_exponent, result)
    return _from_f32(result.astype(np.float32), to)


def _cast(x: Array, source: Element, to: Element, rounding: Rounding | None, saturate: bool) -> Array:
    if to is Element.C64 and source is to:
        parts = np.ascontiguousarray(x).view(np.float32)
        return _cast(parts, Element.F32, Element.F32, None, saturate).view(x.dtype)
    if to is Element.C64:
        return _cast(x, source, Element.F32, rounding, saturate).astype(to.dtype)
    if source is to and not (saturate and to.is_float):
        return x
    if source is Element.C64 and to is not Element.I1:
        return _cast(np.ascontiguousarray(x).view(np.float32)[::2], Element.F32, to, rounding, saturate)
    if source.is_float and source.bits <= 16:
        x, source = _to_f32(x, source), Element.F32
    if to is Element.I1:
        return x != 0
    if source is Element.I1:
        x, source = x.astype(np.uint8), Element.UI8
    if to.is_integer:
        return _to_integer(x, to, rounding or Rounding.TRUNC) if source.is_float else x.astype(to.dtype)
    if goes_through_f32(source, to):
        x, source = _to_float(x, source, Element.F32, rounding or Rounding.RINT), Element.F32
    if saturate and source.is_float:
        x = x.astype(np.float64) if to is Element.F64 else x
        x = np.clip(x, -FORMATS[to].largest, FORMATS[to].largest)
    return _to_float(x, source, to, rounding or default_rounding(to))


def _to_float(x: Array, source: Element, to: Element, rounding: Rounding) -> Array:
    if source.is_integer and source.bits == 64 and rounding is not Rounding.RINT:
        # Rounding to odd first leaves the second rounding what it needs to know.
        x = _integer_to_f64(x, rounding if to is Element.F64 else Rounding.ODD)
    if source is to or to is Element.F64:
        return x.astype(to.dtype, copy=False)
    if rounding is not default_rounding(to):
        return round_float(x.astype(np.float64), to, rounding)
    return x.astype(np.float32) if to is Element.F32 else _from_f32(x, to)


def _to_f32(x: Array, source: Element) -> Array:
    if source is Element.F16:
        return _f16_table().take(x.view(np.uint16))  # several times faster than NumPy's own conversion
    return x.astype(np.float32)


@cache
def _f16_table() -> Array:
    return all_values(Element.F16).astype(np.float32)


def _from_f32(x: Array, to: Element) -> Array:
    if to.bits == 4:
        x = np.where(np.isnan(x), np.float32(0), x)  # these types have no NaN
    return x.astype(to.dtype, copy=False)


def _to_whole(x: Array, rounding: Rounding) -> Array:
    match rounding:
        case Rounding.RINT:
            return np.rint(x)
        case Rounding.FLOOR:
            return np.floor(x)
        case Rounding.CEIL:
            return np.ceil(x)
        case Rounding.TRUNC:
            return np.trunc(x)
        case Rounding.AWAY:
            whole = np.trunc(x)
            return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)
        case Rounding.ODD:
            whole = np.trunc(x)
            return np.where((x != whole) & (whole % 2 == 0), whole + np.sign(x), whole)


def _to_integer(x: Array, to: Element, rounding: Rounding) -> Array:
    low, high = integer_range(to)
    whole = _to_whole(x, rounding)
    above = whole >= float(high + 1)
    result = np.where(above | np.isnan(whole), 0, np.maximum(whole, float(low))).astype(to.dtype)
    result[above] = high
    return result


def _integer_to_f64(x: Array, rounding: Rounding) -> Array:
    """64-bit integers as `f64`, by correcting the nearest value with its exact error."""
    upper, lower = (x >> 11 << 11).astype(np.float64), (x & 2047).astype(np.float64)
    nearest = upper + lower
    error = (upper - nearest) + lower
    other = np.nextafter(nearest, np.copysign(np.inf, error))
    outwards = np.abs(other) > np.abs(nearest)
    switch = {
        Rounding.FLOOR: error < 0,
        Rounding.CEIL: error > 0,
        Rounding.TRUNC: ~outwards,
        Rounding.AWAY: outwards & (other - nearest == 2 * error),
        Rounding.ODD: nearest.view(np.int64) & 1 == 0,
    }[rounding]
    return np.where(switch & (error != 0), other, nearest)
