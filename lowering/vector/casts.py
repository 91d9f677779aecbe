"""Spells a cast as the cheapest steps that give exactly its result."""

from functools import lru_cache, partial

from ...dialects.arithmetic import Function
from ...dialects.casts import FORMATS, Rounding, default_rounding, goes_through_f32, integer_range
from ...dialects.elements import Element
from .exact import carry, forms, holds, is_whole
from .rounding import convert, i32_to_f32, to_narrow_float, to_whole
from .values import NoSteps, Value, cheapest

_WITHOUT_INFINITY = (Element.F8E4M3FN, Element.F8E8M0FNU, Element.F4E2M1FN, Element.F4E1M2)


@lru_cache(maxsize=4096)
def cast_steps(x: Value, to: Element, rounding: Rounding | None = None, saturate: bool = False) -> Value:
    source = x.element
    if source is to and (is_whole(to) or not saturate):
        return x
    if Element.C64 in (source, to):
        raise NoSteps
    if to is Element.I1:
        return _is_not_zero(x)
    if to.is_integer:
        return _wrap(x, to) if is_whole(source) else _float_to_integer(x, to, rounding or Rounding.TRUNC)
    return _to_float(x, to, rounding, saturate and _can_exceed(source, to))


def _is_not_zero(x: Value) -> Value:
    def test(y: Value) -> Value:
        return carry(y.apply(Function.SELECT, 1, 0), Element.I1, Element.I1)

    if x.element.is_integer and x.element.bits == 64:
        return test(x.bits.convert(Element.F32))
    return cheapest(*(partial(test, y) for y in forms(x.bits if x.element.is_integer else x)))


def _wrap(x: Value, to: Element) -> Value:
    """An integer as another, modulo the range of `to`."""
    signed = Element.integer(to.bits)
    if x.element.bits <= to.bits:
        return (x if x.element.bits == to.bits else carry(x, signed)).view(to)
    x = x.bits
    if x.element is Element.I64:
        return _wrap(x.convert(Element.I32), to)
    if to.bits == 16:
        return cheapest(lambda: x.convert(signed), lambda: carry(x << 16 >> 16, signed, signed)).view(to)
    byte = Element.UI8
    return cheapest(
        lambda: x.convert(byte),
        lambda: carry(x & 255, byte, byte),
        lambda: _wrap(x.convert(Element.I16), byte),
    ).view(to)


def _rounded(x: Value, to: Element, rounding: Rounding) -> Value:
    """Exact steps, then one that rounds."""
    return cheapest(*(partial(convert, y, to, rounding) for y in forms(x)))


def _float_to_integer(x: Value, to: Element, rounding: Rounding) -> Value:
    if to is Element.UI32:
        return _f32_to_ui32(carry(x, Element.F32), rounding)
    if to is Element.UI64:
        return _f32_to_ui64(carry(x, Element.F32), rounding)
    ways = [lambda: _rounded(x, to, rounding)]
    if to is Element.I64:
        ways.append(lambda: to_whole(carry(x, Element.F32), rounding).convert(to))
    if to.bits < 32:
        low, high = integer_range(to)
        ways.append(lambda: carry(_rounded(x, Element.I32, rounding).at_least(low).at_most(high), to, to))
    if to.bits == 8:
        # An f16 has three bits to spare, so rounding to odd leaves the second rounding what it needs to know.
        ways.append(lambda: _rounded(x, Element.F16, Rounding.ODD).convert(to, rounding))
    return cheapest(*ways)


def _f32_to_ui32(x: Value, rounding: Rounding) -> Value:
    upper_half = (x + -(2.0**31)).convert(Element.I32) + (-1 << 31)
    lower_half = convert(x, Element.I32, rounding).at_least(0)
    return upper_half.where(x.reaches(2.0**31), lower_half).view(Element.UI32)


def _f32_to_ui64(x: Value, rounding: Rounding) -> Value:
    """Through the `i64` that has the same bits."""
    upper_half = (x + -(2.0**64)).at_most(-1.0)
    signed = upper_half.where(x.reaches(2.0**63), x.at_least(0.0))
    return _float_to_integer(signed, Element.I64, rounding).view(Element.UI64)


def _can_exceed(source: Element, to: Element) -> bool:
    if is_whole(source):
        return integer_range(source)[1] > FORMATS[to].largest
    return source not in _WITHOUT_INFINITY or FORMATS[source].largest > FORMATS[to].largest


def _to_float(x: Value, to: Element, rounding: Rounding | None, saturate: bool) -> Value:
    mode = rounding or default_rounding(to)
    if saturate:
        return _round_once(_clamped(x, to, rounding), to, mode)
    if goes_through_f32(x.element, to) and not holds(Element.F32, x.element):
        return cheapest(
            lambda: x.convert(to, rounding),
            lambda: _round_once(cast_steps(x, Element.F32, rounding), to, mode),
        )
    return _round_once(x, to, mode)


def _clamped(x: Value, to: Element, rounding: Rounding | None) -> Value:
    """`x` within the finite range of `to`, in a type that holds both the bounds and the numbers."""
    if to is Element.F64:
        raise NoSteps
    in_place = x.element.spelling in x.soc.vector_floats and holds(x.element, to)
    wide = x if in_place else cast_steps(x, Element.F32, rounding)
    return wide.at_least(-FORMATS[to].largest).at_most(FORMATS[to].largest)


def _round_once(x: Value, to: Element, rounding: Rounding) -> Value:
    source = x.element
    if holds(to, source):
        return carry(x, to)
    try:
        return _rounded(x, to, rounding)
    except NoSteps:
        match source, to:
            case Element.I32, Element.F32:
                return i32_to_f32(x, rounding)
            case Element.UI32, Element.F32:
                return _ui32_to_f32(x.bits, rounding)
            case _:
                return to_narrow_float(carry(x, Element.F32), to, rounding)


def _ui32_to_f32(x: Value, rounding: Rounding) -> Value:
    """A number too large for an `i32` is halved, and keeps a trace of the bit that it loses."""
    large = x.below(0)
    halved = x >> 1 & 0x7FFFFFFF | x & 1
    rounded = _round_once(halved.where(large, x), Element.F32, rounding)
    return (rounded * 2.0).where(large, rounded)
