"""Spells a cast as the cheapest native steps that give exactly its result.

On the 310P, whose casts always saturate, `i32` to `i16` first sign-extends the low half. A rounding mode that the
chip lacks is built from arithmetic. The file goes from whole casts to those roundings.
"""

from contextlib import suppress
from functools import lru_cache, partial
from math import inf

from ....dialects.arithmetic import Predicate
from ....dialects.casts import FORMATS, Rounding, cast, default_rounding, goes_through_f32, integer_range
from ....dialects.elements import Element, Kind
from .candidates import Candidate, Condition, NotLegalizable, cheapest
from .conditions import compare, is_not_zero, nearest_f32, one_or_zero, select, with_truth
from .exact import cast_exactly, exact_forms, holds, is_integral, low_half

_SIGN = -1 << 31
_EXPONENT = 0x7F800000
_WITHOUT_INFINITY = (Element.F8E4M3FN, Element.F8E8M0FNU, Element.F4E2M1FN, Element.F4E1M2)


@lru_cache(maxsize=4096)
def cast_steps(
    x: Candidate, to: Element, rounding: Rounding | None = None, saturate: bool = False
) -> Candidate:
    source = x.element
    if source is to and (is_integral(to) or not saturate):
        return x
    if Element.C64 in (source, to):
        raise NotLegalizable
    if x.literal is not None:
        return Candidate.of(x.soc, cast(x.literal, to, rounding, saturate))
    if truth := x.truth:
        plain = Candidate(x.soc, x.origin, source)
        ways = (partial(cast_steps, plain, to, rounding, saturate), partial(one_or_zero, truth, to))
        return with_truth(cheapest(*ways), truth)
    if to is Element.I1:
        return _to_boolean(x)
    if to.is_integer:
        result = _wrap(x, to) if is_integral(source) else _float_to_integer(x, to, rounding or Rounding.TRUNC)
    else:
        result = _to_float(x, to, rounding, saturate and _can_exceed(source, to))
    if source is Element.I1:
        with suppress(NotLegalizable):
            return with_truth(result, is_not_zero(x))
    return result


def _to_boolean(x: Candidate) -> Candidate:
    """An integer needs no mask, as it has no NaN and nothing between 0 and 1."""

    def at_most_one(y: Candidate) -> Candidate:
        return cast_exactly(abs(y).at_most(1), Element.I1, Element.I1)

    truth = is_not_zero(x)
    ways = [lambda: one_or_zero(truth, Element.I1)]
    if x.element.is_integer:
        ways += [partial(at_most_one, y) for y in exact_forms(x.bits) if y.element.is_float]
        ways.append(lambda: at_most_one(nearest_f32(x.bits)))
    if x.element.is_integer and x.element.bits == 16:
        ways.append(lambda: at_most_one(x.bits.convert(Element.F16)))
    return with_truth(cheapest(*ways), truth)


def _wrap(x: Candidate, to: Element) -> Candidate:
    """An integer as another, modulo the range of `to`."""
    if x.element.bits == to.bits:
        return x.view(to)
    if x.element.bits < to.bits:
        return cast_exactly(x, Element.integer(to.bits)).view(to)
    x, signed, unsigned = x.bits, Element.integer(to.bits), Element[f"UI{to.bits}"]
    if x.element is Element.I64:
        return _wrap(cheapest(lambda: x.convert(Element.I32), lambda: _low_word(x), lambda: x.low), to)
    switched = (lambda: x.convert(signed), lambda: x.unsigned.convert(unsigned))
    if to.bits == 8:
        return cheapest(*switched, lambda: cast_exactly(x & 255, unsigned, unsigned)).view(to)
    return cheapest(
        *switched,
        lambda: (x << 16 >> 16).narrow(signed),
        lambda: (((x + 0x8000) & 0xFFFF) + -0x8000).narrow(signed),
        lambda: low_half(x),
    ).view(to)


def _low_word(x: Candidate) -> Candidate:
    """The low half of an `i64`, from casts that saturate. Its top bit alone gives the largest `i32`, which is odd."""
    top = (x & 1 << 31).narrow(Element.I32)
    return (x & 0x7FFFFFFF).narrow(Element.I32) | top + (top & 1)


def _rounded(x: Candidate, to: Element, rounding: Rounding) -> Candidate:
    """Exact steps, then one that rounds."""
    return cheapest(*(partial(_convert, y, to, rounding) for y in exact_forms(x)))


def _float_to_integer(x: Candidate, to: Element, rounding: Rounding) -> Candidate:
    if to is Element.UI32:
        return _f32_to_ui32(cast_exactly(x, Element.F32), rounding)
    if to is Element.UI64:
        return _f32_to_ui64(cast_exactly(x, Element.F32), rounding)

    def through_i32() -> Candidate:
        (low, high), wide = integer_range(to), _rounded(x, Element.I32, rounding)
        return cheapest(
            lambda: (wide.at_least(0) if to.kind is Kind.UNSIGNED else wide).narrow(to),
            lambda: cast_exactly(wide.at_least(low).at_most(high), to, to),
        )

    ways = [lambda: _rounded(x, to, rounding)]
    if to is Element.I64:
        ways.append(lambda: _to_whole(cast_exactly(x, Element.F32), rounding).convert(to))
    if to.bits < 32:
        ways.append(through_i32)
    if to.bits == 8:
        # An f16 has three bits to spare, so rounding to odd leaves the second rounding what it needs to know.
        ways.append(lambda: _convert(_rounded(x, Element.F16, Rounding.ODD), to, rounding))
    return cheapest(*ways)


def _f32_to_ui32(x: Candidate, rounding: Rounding) -> Candidate:
    upper_half = (x + -(2.0**31)).convert(Element.I32) + (-1 << 31)
    lower_half = _convert(x, Element.I32, rounding).at_least(0)
    return select(compare(x, Predicate.GE, 2.0**31), upper_half, lower_half).view(Element.UI32)


def _f32_to_ui64(x: Candidate, rounding: Rounding) -> Candidate:
    """Through the `i64` that has the same bits."""
    upper_half = (x + -(2.0**64)).at_most(-1.0)
    signed = select(compare(x, Predicate.GE, 2.0**63), upper_half, x.at_least(0.0))
    return _float_to_integer(signed, Element.I64, rounding).view(Element.UI64)


def _can_exceed(source: Element, to: Element) -> bool:
    if is_integral(source):
        return integer_range(source)[1] > FORMATS[to].largest
    return source not in _WITHOUT_INFINITY or FORMATS[source].largest > FORMATS[to].largest


def _to_float(x: Candidate, to: Element, rounding: Rounding | None, saturate: bool) -> Candidate:
    mode = rounding or default_rounding(to)
    if saturate:
        return _round_once(_clamped(x, to, rounding), to, mode)
    if goes_through_f32(x.element, to) and not holds(Element.F32, x.element):
        return _round_once(cast_steps(x, Element.F32, rounding), to, mode)
    return _round_once(x, to, mode)


def _clamped(x: Candidate, to: Element, rounding: Rounding | None) -> Candidate:
    """`x` within the finite range of `to`, in a type that holds both the bounds and the numbers.

    The chip's own saturation is of no use here, as it turns NaN into 0.
    """
    if to is Element.F64:
        raise NotLegalizable
    in_place = x.element.spelling in x.soc.vector_floats and holds(x.element, to)
    wide = x if in_place else cast_steps(x, Element.F32, rounding)
    return wide.at_least(-FORMATS[to].largest).at_most(FORMATS[to].largest)


def _round_once(x: Candidate, to: Element, rounding: Rounding) -> Candidate:
    source = x.element
    if holds(to, source):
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
    is_large = _is_negative(x)
    halved = x >> 1 & 0x7FFFFFFF | x & 1
    rounded = _round_once(select(is_large, halved, x), Element.F32, rounding)
    return select(is_large, rounded * 2.0, rounded)


# Rounding modes that a chip's casts lack


def _convert(x: Candidate, to: Element, rounding: Rounding) -> Candidate:
    """A native cast, or two of them for rounding to odd: of a number's two neighbours, one is odd."""
    if to.kind is Kind.UNSIGNED:
        return x.at_least(0).narrow(to, rounding)
    try:
        return x.convert(to, rounding)
    except NotLegalizable:
        if rounding is not Rounding.ODD or to.bits not in (16, 32):
            raise
    below = x.convert(to, Rounding.FLOOR)
    return select(_is_odd(below), below, x.convert(to, Rounding.CEIL))


def _to_whole(x: Candidate, rounding: Rounding) -> Candidate:
    """An `f32` rounded to a whole `f32`. A zero loses its sign."""
    whole = _convert(x, Element.I32, rounding).convert(Element.F32)
    return select(compare(abs(x), Predicate.LT, 2.0**23), whole, x)


def _to_narrow_float(x: Candidate, to: Element, rounding: Rounding) -> Candidate:
    """An `f32` rounded to a whole number of the narrow type's steps, after which its cast is exact."""
    step = _spacing(x, to)
    rounded = _to_whole(x / step, rounding) * step
    rounded = (rounded.bits | x.bits & _SIGN).view(Element.F32)
    if rounding not in (Rounding.RINT, Rounding.AWAY):
        rounded = select(compare(abs(x), Predicate.LT, inf), _kept_in_range(rounded, to, rounding), x)
    if to is Element.F8E8M0FNU:
        exponent = select(compare(x, Predicate.GT, 0.0), rounded.bits >> 23, 255)
        return cast_exactly(exponent, Element.UI8, Element.UI8).view(to)
    return cast_exactly(rounded, to, to)


def _i32_to_f32(x: Candidate, rounding: Rounding) -> Candidate:
    """Moves the nearest `f32` by one place where its exact error says so."""
    upper, lower = (x & -256).convert(Element.F32), (x & 255).convert(Element.F32)
    nearest = upper + lower
    error = upper - nearest + lower
    inwards = _is_negative(error * nearest)
    other = select(inwards, nearest.bits + -1, nearest.bits + 1).view(Element.F32)
    match rounding:
        case Rounding.RINT:
            return nearest
        case Rounding.FLOOR:
            return select(_is_negative(error), other, nearest)
        case Rounding.CEIL:
            return select(compare(error, Predicate.GT, 0.0), other, nearest)
        case Rounding.TRUNC:
            return select(inwards, other, nearest)
        case Rounding.AWAY:
            is_tied = compare(other - nearest, Predicate.EQ, error * 2.0)
            return select(is_tied, select(inwards, nearest, other), nearest)
        case Rounding.ODD:
            return select(is_not_zero(error), select(_is_odd(nearest), nearest, other), nearest)


def _spacing(x: Candidate, to: Element) -> Candidate:
    """The distance between the values of `to` around `x`."""
    layout = FORMATS[to]
    binade = (x.bits & _EXPONENT).view(Element.F32).at_least(2.0**layout.min_exponent).at_most(2.0**127)
    step = binade * 2.0**-layout.fraction_bits
    if to is Element.HIF8:
        distance = binade.at_least(binade.like(1.0) / binade)
        for exponent in (4, 8, 16):
            step = select(compare(distance, Predicate.GE, 2.0**exponent), step * 2.0, step)
    return step


def _kept_in_range(x: Candidate, to: Element, rounding: Rounding) -> Candidate:
    """Rounding towards zero never overflows."""
    largest = FORMATS[to].largest
    x = x if rounding is Rounding.CEIL else x.at_most(largest)
    return x if rounding is Rounding.FLOOR else x.at_least(-largest)


def _is_negative(x: Candidate) -> Condition:
    return compare(x, Predicate.LT, 0)


def _is_odd(x: Candidate) -> Condition:
    """Whether the last of its bits is set."""
    return is_not_zero(x.bits & 1)
