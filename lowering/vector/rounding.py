"""Rounds in the modes that a chip's casts lack."""

from math import inf

from ...dialects.arithmetic import Function
from ...dialects.casts import FORMATS, Rounding
from ...dialects.elements import Element
from .exact import carry
from .values import NoSteps, Value

_SIGN = -1 << 31
_EXPONENT = 0x7F800000


def convert(x: Value, to: Element, rounding: Rounding) -> Value:
    """A native cast, or two of them for rounding to odd: of a number's two neighbours, one is odd."""
    try:
        return x.convert(to, rounding)
    except NoSteps:
        if rounding is not Rounding.ODD or to.bits not in (16, 32):
            raise
    below = x.convert(to, Rounding.FLOOR)
    return below.where(below.bits & 1, x.convert(to, Rounding.CEIL))


def to_whole(x: Value, rounding: Rounding) -> Value:
    """An `f32` rounded to a whole `f32`. A zero loses its sign."""
    return convert(x, Element.I32, rounding).convert(Element.F32).where(abs(x).below(2.0**23), x)


def to_narrow_float(x: Value, to: Element, rounding: Rounding) -> Value:
    """An `f32` rounded to a whole number of the narrow type's steps, after which its cast is exact."""
    step = _spacing(x, to)
    rounded = to_whole(x / step, rounding) * step
    rounded = (rounded.bits | x.bits & _SIGN).view(Element.F32)
    if rounding not in (Rounding.RINT, Rounding.AWAY):
        rounded = _kept_in_range(rounded, to, rounding).where(abs(x).below(inf), x)
    if to is Element.F8E8M0FNU:
        exponent = (rounded.bits >> 23).where(x.above(0.0), 255)
        return carry(exponent, Element.UI8, Element.UI8).view(to)
    return carry(rounded, to, to)


def i32_to_f32(x: Value, rounding: Rounding) -> Value:
    """Moves the nearest `f32` by one place where its exact error says so."""
    upper, lower = (x & -256).convert(Element.F32), (x & 255).convert(Element.F32)
    nearest = upper + lower
    error = upper - nearest + lower
    inwards = (error * nearest).below(0.0)
    other = (nearest.bits + -1).where(inwards, nearest.bits + 1).view(Element.F32)
    match rounding:
        case Rounding.RINT:
            return nearest
        case Rounding.FLOOR:
            return other.where(error.below(0.0), nearest)
        case Rounding.CEIL:
            return other.where(error.above(0.0), nearest)
        case Rounding.TRUNC:
            return other.where(inwards, nearest)
        case Rounding.AWAY:
            tied = (other - nearest).apply(Function.EQ, error * 2.0)
            return nearest.where(inwards, other).where(tied, nearest)
        case Rounding.ODD:
            return nearest.where(nearest.bits & 1, other).where(abs(error), nearest)


def _spacing(x: Value, to: Element) -> Value:
    """The distance between the values of `to` around `x`."""
    layout = FORMATS[to]
    binade = (x.bits & _EXPONENT).view(Element.F32).at_least(2.0**layout.min_exponent).at_most(2.0**127)
    step = binade * 2.0**-layout.fraction_bits
    if to is Element.HIF8:
        distance = binade.at_least(binade.like(1.0) / binade)
        for exponent in (4, 8, 16):
            step = step * (distance.reaches(2.0**exponent) + 1.0)
    return step


def _kept_in_range(x: Value, to: Element, rounding: Rounding) -> Value:
    """Rounding towards zero never overflows."""
    largest = FORMATS[to].largest
    x = x if rounding is Rounding.CEIL else x.at_most(largest)
    return x if rounding is Rounding.FLOOR else x.at_least(-largest)
