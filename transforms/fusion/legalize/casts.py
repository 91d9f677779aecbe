"""Spells a cast as the cheapest native steps that give exactly its result.

On the 910B, `i8` to `f32` is two casts that lose nothing, through `f16`. A rounding mode that the chip lacks is
built from arithmetic. The file goes from whole casts, to exact steps, to those roundings.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache, partial
from math import inf

from ....dialects.arithmetic import Function
from ....dialects.casts import FORMATS, Rounding, default_rounding, goes_through_f32, integer_range
from ....dialects.elements import Element, Kind
from ....dialects.tiling.vector import native_roundings
from .candidates import Candidate, NotLegalizable, cheapest

_IEEE = (Element.F16, Element.BF16, Element.F32, Element.F64)
_SIGN = -1 << 31
_EXPONENT = 0x7F800000
_WITHOUT_INFINITY = (Element.F8E4M3FN, Element.F8E8M0FNU, Element.F4E2M1FN, Element.F4E1M2)


@lru_cache(maxsize=4096)
def cast_steps(
    x: Candidate, to: Element, rounding: Rounding | None = None, saturate: bool = False
) -> Candidate:
    source = x.element
    if source is to and (_is_integral(to) or not saturate):
        return x
    if Element.C64 in (source, to):
        raise NotLegalizable
    if to is Element.I1:
        return _is_not_zero(x)
    if to.is_integer:
        return _wrap(x, to) if _is_integral(source) else _float_to_integer(x, to, rounding or Rounding.TRUNC)
    return _to_float(x, to, rounding, saturate and _can_exceed(source, to))


def _is_not_zero(x: Candidate) -> Candidate:
    def test(y: Candidate) -> Candidate:
        return cast_exactly(y.apply(Function.SELECT, 1, 0), Element.I1, Element.I1)

    if x.element.is_integer and x.element.bits == 64:
        return test(x.bits.convert(Element.F32))
    return cheapest(*(partial(test, y) for y in _exact_forms(x.bits if x.element.is_integer else x)))


def _wrap(x: Candidate, to: Element) -> Candidate:
    """An integer as another, modulo the range of `to`."""
    signed = Element.integer(to.bits)
    if x.element.bits <= to.bits:
        return (x if x.element.bits == to.bits else cast_exactly(x, signed)).view(to)
    x = x.bits
    if x.element is Element.I64:
        return _wrap(x.convert(Element.I32), to)
    if to.bits == 16:
        return cheapest(lambda: x.convert(signed), lambda: cast_exactly(x << 16 >> 16, signed, signed)).view(
            to
        )
    byte = Element.UI8
    return cheapest(
        lambda: x.convert(byte),
        lambda: cast_exactly(x & 255, byte, byte),
        lambda: _wrap(x.convert(Element.I16), byte),
    ).view(to)


def _rounded(x: Candidate, to: Element, rounding: Rounding) -> Candidate:
    """Exact steps, then one that rounds."""
    return cheapest(*(partial(_convert, y, to, rounding) for y in _exact_forms(x)))


def _float_to_integer(x: Candidate, to: Element, rounding: Rounding) -> Candidate:
    if to is Element.UI32:
        return _f32_to_ui32(cast_exactly(x, Element.F32), rounding)
    if to is Element.UI64:
        return _f32_to_ui64(cast_exactly(x, Element.F32), rounding)
    ways = [lambda: _rounded(x, to, rounding)]
    if to is Element.I64:
        ways.append(lambda: _to_whole(cast_exactly(x, Element.F32), rounding).convert(to))
    if to.bits < 32:
        low, high = integer_range(to)
        ways.append(
            lambda: cast_exactly(_rounded(x, Element.I32, rounding).at_least(low).at_most(high), to, to)
        )
    if to.bits == 8:
        # An f16 has three bits to spare, so rounding to odd leaves the second rounding what it needs to know.
        ways.append(lambda: _rounded(x, Element.F16, Rounding.ODD).convert(to, rounding))
    return cheapest(*ways)


def _f32_to_ui32(x: Candidate, rounding: Rounding) -> Candidate:
    upper_half = (x + -(2.0**31)).convert(Element.I32) + (-1 << 31)
    lower_half = _convert(x, Element.I32, rounding).at_least(0)
    return upper_half.where(x.reaches(2.0**31), lower_half).view(Element.UI32)


def _f32_to_ui64(x: Candidate, rounding: Rounding) -> Candidate:
    """Through the `i64` that has the same bits."""
    upper_half = (x + -(2.0**64)).at_most(-1.0)
    signed = upper_half.where(x.reaches(2.0**63), x.at_least(0.0))
    return _float_to_integer(signed, Element.I64, rounding).view(Element.UI64)


def _can_exceed(source: Element, to: Element) -> bool:
    if _is_integral(source):
        return integer_range(source)[1] > FORMATS[to].largest
    return source not in _WITHOUT_INFINITY or FORMATS[source].largest > FORMATS[to].largest


def _to_float(x: Candidate, to: Element, rounding: Rounding | None, saturate: bool) -> Candidate:
    mode = rounding or default_rounding(to)
    if saturate:
        return _round_once(_clamped(x, to, rounding), to, mode)
    if goes_through_f32(x.element, to) and not _holds(Element.F32, x.element):
        return cheapest(
            lambda: x.convert(to, rounding),
            lambda: _round_once(cast_steps(x, Element.F32, rounding), to, mode),
        )
    return _round_once(x, to, mode)


def _clamped(x: Candidate, to: Element, rounding: Rounding | None) -> Candidate:
    """`x` within the finite range of `to`, in a type that holds both the bounds and the numbers."""
    if to is Element.F64:
        raise NotLegalizable
    in_place = x.element.spelling in x.soc.vector_floats and _holds(x.element, to)
    wide = x if in_place else cast_steps(x, Element.F32, rounding)
    return wide.at_least(-FORMATS[to].largest).at_most(FORMATS[to].largest)


def _round_once(x: Candidate, to: Element, rounding: Rounding) -> Candidate:
    source = x.element
    if _holds(to, source):
        return cast_exactly(x, to)
    try:
        return _rounded(x, to, rounding)
    except NotLegalizable:
        match source, to:
            case Element.I32, Element.F32:
                return _i32_to_f32(x, rounding)
            case Element.UI32, Element.F32:
                return _ui32_to_f32(x.bits, rounding)
            case _:
                return _to_narrow_float(cast_exactly(x, Element.F32), to, rounding)


def _ui32_to_f32(x: Candidate, rounding: Rounding) -> Candidate:
    """A number too large for an `i32` is halved, and keeps a trace of the bit that it loses."""
    large = x.below(0)
    halved = x >> 1 & 0x7FFFFFFF | x & 1
    rounded = _round_once(halved.where(large, x), Element.F32, rounding)
    return (rounded * 2.0).where(large, rounded)


# Steps that lose nothing


def _is_integral(element: Element) -> bool:
    return element.is_integer or element.kind is Kind.BOOL


@cache
def _holds(wide: Element, domain: Element) -> bool:
    """Whether every value of `domain` is one of `wide`."""
    if _is_integral(domain) and _is_integral(wide):
        (low, high), (least, most) = integer_range(domain), integer_range(wide)
        return least <= low and high <= most
    if wide not in _IEEE or domain is Element.C64:
        return wide is domain
    if _is_integral(domain):
        return integer_range(domain)[1] < 2 << FORMATS[wide].fraction_bits
    inner, outer = FORMATS[domain], FORMATS[wide]
    return (
        inner.fraction_bits <= outer.fraction_bits
        and inner.largest <= outer.largest
        and _least_exponent(domain) >= _least_exponent(wide)
    )


def cast_exactly(x: Candidate, to: Element, domain: Element | None = None) -> Candidate:
    """`x` as `to`, given that its numbers are values of `domain`, which by default is its own type."""
    for form in _exact_forms(x, domain):
        if form.element is to:
            return form
    raise NotLegalizable


def _exact_forms(x: Candidate, domain: Element | None = None) -> Iterator[Candidate]:
    """`x` in each type that exact steps reach, the cheapest first."""
    domain = domain or x.element
    remaining = [element for element in Element if _holds(element, domain) and element is not x.element]
    frontier: list[tuple[float, Candidate]] = [(0.0, x)]
    while frontier:
        _, nearest = min(frontier, key=lambda entry: entry[0])
        yield nearest
        frontier = [entry for entry in frontier if entry[1].element is not nearest.element]
        remaining = [element for element in remaining if element is not nearest.element]
        for to in remaining:
            with suppress(NotLegalizable):
                step = _step(nearest, to, domain)
                frontier.append((step.time_ns(), step))


def _least_exponent(element: Element) -> int:
    layout = FORMATS[element]
    return layout.min_exponent - (0 if element is Element.HIF8 else layout.fraction_bits)


def _step(x: Candidate, to: Element, domain: Element) -> Candidate:
    source = x.element
    if _is_integral(source) and _is_integral(to) and source.bits == to.bits:
        return x.view(to)
    if modes := native_roundings(x.soc, source, to):
        return x.convert(to, None if default_rounding(to) in modes else min(modes))
    match source, to:
        case Element.F8E8M0FNU, Element.F32:
            return _power_of_two(cast_exactly(x.view(Element.UI8), Element.I32))
        case Element.F16, Element.I16 if _is_integral(domain) and domain.bits == 8:
            # From 1024 to 2048, the bits of an f16 count in ones. Those of 1536 are 0x6600.
            return (x + 1536).bits + -0x6600
        case (Element.I16, Element.F32) | (Element.I32, Element.I16) if domain is Element.I16:
            return cast_exactly(x >> 8, to, Element.I8) * 256 + cast_exactly(x & 255, to, Element.UI8)
        case _:
            raise NotLegalizable


def _power_of_two(exponent: Candidate) -> Candidate:
    """The `f32` with this exponent field, but for 0 and 255, which stand for 2^-127 and NaN."""
    return ((exponent << 23).at_least(1 << 22) | exponent.apply(Function.EQ, 255)).view(Element.F32)


# Rounding modes that a chip's casts lack


def _convert(x: Candidate, to: Element, rounding: Rounding) -> Candidate:
    """A native cast, or two of them for rounding to odd: of a number's two neighbours, one is odd."""
    try:
        return x.convert(to, rounding)
    except NotLegalizable:
        if rounding is not Rounding.ODD or to.bits not in (16, 32):
            raise
    below = x.convert(to, Rounding.FLOOR)
    return below.where(below.bits & 1, x.convert(to, Rounding.CEIL))


def _to_whole(x: Candidate, rounding: Rounding) -> Candidate:
    """An `f32` rounded to a whole `f32`. A zero loses its sign."""
    return _convert(x, Element.I32, rounding).convert(Element.F32).where(abs(x).below(2.0**23), x)


def _to_narrow_float(x: Candidate, to: Element, rounding: Rounding) -> Candidate:
    """An `f32` rounded to a whole number of the narrow type's steps, after which its cast is exact."""
    step = _spacing(x, to)
    rounded = _to_whole(x / step, rounding) * step
    rounded = (rounded.bits | x.bits & _SIGN).view(Element.F32)
    if rounding not in (Rounding.RINT, Rounding.AWAY):
        rounded = _kept_in_range(rounded, to, rounding).where(abs(x).below(inf), x)
    if to is Element.F8E8M0FNU:
        exponent = (rounded.bits >> 23).where(x.above(0.0), 255)
        return cast_exactly(exponent, Element.UI8, Element.UI8).view(to)
    return cast_exactly(rounded, to, to)


def _i32_to_f32(x: Candidate, rounding: Rounding) -> Candidate:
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


def _spacing(x: Candidate, to: Element) -> Candidate:
    """The distance between the values of `to` around `x`."""
    layout = FORMATS[to]
    binade = (x.bits & _EXPONENT).view(Element.F32).at_least(2.0**layout.min_exponent).at_most(2.0**127)
    step = binade * 2.0**-layout.fraction_bits
    if to is Element.HIF8:
        distance = binade.at_least(binade.like(1.0) / binade)
        for exponent in (4, 8, 16):
            step = step * (distance.reaches(2.0**exponent) + 1.0)
    return step


def _kept_in_range(x: Candidate, to: Element, rounding: Rounding) -> Candidate:
    """Rounding towards zero never overflows."""
    largest = FORMATS[to].largest
    x = x if rounding is Rounding.CEIL else x.at_most(largest)
    return x if rounding is Rounding.FLOOR else x.at_least(-largest)
