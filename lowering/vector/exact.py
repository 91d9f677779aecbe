"""Carries numbers from one type to another by steps that lose nothing."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from ...dialects.arithmetic import Function
from ...dialects.casts import FORMATS, default_rounding, integer_range
from ...dialects.elements import Element, Kind
from ...dialects.tiling.vector import native_roundings
from .values import NoSteps, Value

_IEEE = (Element.F16, Element.BF16, Element.F32, Element.F64)


def is_whole(element: Element) -> bool:
    return element.is_integer or element.kind is Kind.BOOL


@cache
def holds(wide: Element, domain: Element) -> bool:
    """Whether every value of `domain` is one of `wide`."""
    if is_whole(domain) and is_whole(wide):
        (low, high), (least, most) = integer_range(domain), integer_range(wide)
        return least <= low and high <= most
    if wide not in _IEEE or domain is Element.C64:
        return wide is domain
    if is_whole(domain):
        return integer_range(domain)[1] < 2 << FORMATS[wide].fraction_bits
    inner, outer = FORMATS[domain], FORMATS[wide]
    return (
        inner.fraction_bits <= outer.fraction_bits
        and inner.largest <= outer.largest
        and _least_exponent(domain) >= _least_exponent(wide)
    )


def carry(x: Value, to: Element, domain: Element | None = None) -> Value:
    """`x` as `to`, given that its numbers are values of `domain`, which by default is its own type."""
    for form in forms(x, domain):
        if form.element is to:
            return form
    raise NoSteps


def forms(x: Value, domain: Element | None = None) -> Iterator[Value]:
    """`x` in each type that exact steps reach, the cheapest first."""
    domain = domain or x.element
    remaining = [element for element in Element if holds(element, domain) and element is not x.element]
    frontier: list[tuple[float, Value]] = [(0.0, x)]
    while frontier:
        _, nearest = min(frontier, key=lambda entry: entry[0])
        yield nearest
        frontier = [entry for entry in frontier if entry[1].element is not nearest.element]
        remaining = [element for element in remaining if element is not nearest.element]
        for to in remaining:
            with suppress(NoSteps):
                step = _step(nearest, to, domain)
                frontier.append((step.time_ns(), step))


def _least_exponent(element: Element) -> int:
    layout = FORMATS[element]
    return layout.min_exponent - (0 if element is Element.HIF8 else layout.fraction_bits)


def _step(x: Value, to: Element, domain: Element) -> Value:
    source = x.element
    if is_whole(source) and is_whole(to) and source.bits == to.bits:
        return x.view(to)
    if modes := native_roundings(x.soc, source, to):
        return x.convert(to, None if default_rounding(to) in modes else min(modes))
    match source, to:
        case Element.F8E8M0FNU, Element.F32:
            return _power_of_two(carry(x.view(Element.UI8), Element.I32))
        case Element.F16, Element.I16 if is_whole(domain) and domain.bits == 8:
            # From 1024 to 2048, the bits of an f16 count in ones. Those of 1536 are 0x6600.
            return (x + 1536).bits + -0x6600
        case (Element.I16, Element.F32) | (Element.I32, Element.I16) if domain is Element.I16:
            return carry(x >> 8, to, Element.I8) * 256 + carry(x & 255, to, Element.UI8)
        case _:
            raise NoSteps


def _power_of_two(exponent: Value) -> Value:
    """The `f32` with this exponent field, but for 0 and 255, which stand for 2^-127 and NaN."""
    return ((exponent << 23).at_least(1 << 22) | exponent.apply(Function.EQ, 255)).view(Element.F32)
