"""What a cast must give, from NumPy, ml_dtypes, en_dtypes and exact fractions. None of our cast code is used."""

from fractions import Fraction
from functools import cache

import ml_dtypes
import numpy as np
from xdsl_ascend.dialects.elements import Element


def every_value(element):
    count = 2 if element is Element.I1 else 1 << element.bits
    return np.arange(count, dtype=f"u{element.size}").view(element.dtype)


@cache
def hard_values(element):
    """Ties and their neighbours, subnormals, the ends of every type's range, NaN and -0.0."""
    if element.bits <= 8:
        return every_value(element)
    bits = np.dtype(f"u{element.size}")
    if element.is_integer:
        tops = (top for top in (0, 7, 8, 9, 11, 15, 16, 24, 25, 30, 31, 32, 53, 62, 63) if top < element.bits)
        codes = [2**top + tie for top in tops for tie in _ties(top)]
        codes += [-code for code in codes]
    else:
        ends = [_magnitudes(each)[[1, -2]] for each in Element if each.is_float and each.bits <= 16]
        powers = np.ldexp(1.0, [-149, -126, -14, -6, -1, 0, 4, 7, 8, 15, 16, 23, 31, 32, 63, 64, 128])
        with np.errstate(all="ignore"):
            numbers = np.concatenate([*ends, powers, [0, np.finfo(np.float32).max, np.inf, np.nan]])
            tops = numbers.astype(element.dtype).view(bits).tolist()
        codes = [top + tie for top in tops for tie in _ties(ml_dtypes.finfo(element.dtype).nmant)]
        codes += [code ^ 1 << element.bits - 1 for code in codes]
    around = {(code + step) % 2**element.bits for code in codes for step in (-1, 0, 1)}
    return np.array(sorted(around), bits).view(element.dtype)


def _ties(top):
    """With the bit `top` set, these are halfway between two values of some float, after an even and an odd one."""
    halves = [top - digits for digits in (1, 2, 3, 4, 5, 8, 11, 24, 53) if digits <= top]
    return [0, *(k << half for half in halves for k in (1, 3))]


def expected_cast(x, to, mode=None, saturate=False):
    with np.errstate(all="ignore"):
        source = Element.of(x)
        x = x.astype(np.float32) if source.is_float and source.bits < 32 else x
        if to is Element.I1:
            return x != 0
        if to.is_integer:
            return _to_integer(x, to, mode or "trunc") if source.is_float else x.astype(to.dtype)
        if to.bits > 16:
            return _to_wide_float(x, to.dtype, mode, saturate)
        return _to_narrow_float(_to_wide_float(x, np.dtype(np.float32), mode, False), to, mode, saturate)


def wrong(actual, expected):
    """The positions at which the bits differ. All NaNs are equal."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    differ = actual.view(f"u{actual.itemsize}") != expected.view(f"u{actual.itemsize}")
    at = np.flatnonzero(differ)
    with np.errstate(all="ignore"):
        return at[~(np.isnan(actual[at].astype(np.float64)) & np.isnan(expected[at].astype(np.float64)))]


def _goes_outwards(mode, negative, inner_is_odd, excess, gap):
    """Whether a magnitude that is `excess` past one value of a type rounds to the next, which is `gap` past."""
    tie = 2 * excess == gap
    return (excess > 0) & {
        "rint": (2 * excess > gap) | (tie & inner_is_odd),
        "away": 2 * excess >= gap,
        "floor": negative,
        "ceil": np.logical_not(negative),
        "trunc": False,
        "odd": np.logical_not(inner_is_odd),
    }[mode]


def _to_integer(x, to, mode):
    x, limits = np.nan_to_num(x.astype(np.float64)), np.iinfo(to.dtype)
    excess, inner = np.modf(np.minimum(abs(x), 2.0**65))
    whole = np.copysign(inner + _goes_outwards(mode, x < 0, inner % 2 == 1, excess, 1), x)
    if to.bits < 64:
        return np.clip(whole, limits.min, limits.max).astype(to.dtype)
    return np.array([min(max(int(n), limits.min), limits.max) for n in whole], to.dtype)


def _to_wide_float(x, dtype, mode, saturate):
    largest = np.finfo(dtype).max
    is_exact = x.itemsize < dtype.itemsize or x.dtype == dtype
    result = x.astype(dtype) if is_exact or not mode else _rounded(x.tobytes(), x.dtype, dtype, mode)
    return np.clip(result, -largest, largest) if saturate else result


@cache
def _rounded(data, source, dtype, mode):
    x = np.frombuffer(data, source)
    result, largest = x.astype(dtype), np.finfo(dtype).max
    for at in np.flatnonzero(np.isfinite(x) & (x != 0)):
        result[at] = _round_exactly(Fraction(x[at].item()), min(abs(result[at]), largest), mode)
    return result


def _round_exactly(number, near, mode):
    """`near` is one of the two floats around the magnitude of `number`."""
    inner = near if Fraction(near.item()) <= abs(number) else np.nextafter(near, near * 0)
    outer = np.nextafter(inner, np.inf)
    gap = outer - inner if np.isfinite(outer) else inner - np.nextafter(inner, 0)
    is_odd = inner.view(f"u{inner.itemsize}") % 2 == 1
    excess = abs(number) - Fraction(inner.item())
    magnitude = outer if _goes_outwards(mode, number < 0, is_odd, excess, Fraction(gap.item())) else inner
    return -magnitude if number < 0 else magnitude


@cache
def _magnitudes(element):
    """Zero and the finite values above it, then the next value that a wider exponent would give."""
    with np.errstate(all="ignore"):
        values = every_value(element).astype(np.float64)
    grid = np.unique([0.0, *values[np.isfinite(values) & (values > 0)]])
    starts_a_binade = np.frexp(grid[-1])[0] == 0.5
    return np.append(grid, grid[-1] + (grid[-1] - grid[-2]) * (2 if starts_a_binade else 1))


def _to_narrow_float(x, to, mode, saturate):
    grid = _magnitudes(to)
    x = np.clip(x, -np.float32(grid[-2]), np.float32(grid[-2])) if saturate else x
    if mode:
        size = abs(x.astype(np.float64))
        at = np.minimum(np.searchsorted(grid, size, "right") - 1, len(grid) - 2)
        gap = grid[at + 1] - grid[at]
        rounded = grid[at + _goes_outwards(mode, x < 0, grid[at] / gap % 2 == 1, size - grid[at], gap)]
        if mode == "odd":  # it never overflows
            rounded = np.minimum(rounded, grid[-2])
        if to is Element.F8E8M0FNU:  # it has no zero
            rounded = np.where(size > 0, np.maximum(rounded, grid[1]), rounded)
        x = np.where(np.isfinite(x), np.copysign(rounded, x), x).astype(np.float32)
    if to.bits == 4:  # these have no NaN
        x = np.where(np.isnan(x), np.float32(0), x)
    return x.astype(to.dtype)
