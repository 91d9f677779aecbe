"""Takes numbers from one type to another by steps that lose nothing.

The steps are found as a shortest path: on the 910B, `i8` reaches `f32` through `f16`. Where a chip has no cast for
a step, a few are built from arithmetic.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from ....dialects.casts import FORMATS, default_rounding, integer_range
from ....dialects.elements import Element, Kind
from ....dialects.tiling.vector import can_overflow, native_roundings
from .candidates import Candidate, NotLegalizable, cheapest

_IEEE = (Element.F16, Element.BF16, Element.F32, Element.F64)


def is_integral(element: Element) -> bool:
    return element.is_integer or element.kind is Kind.BOOL


@cache
def holds(wide: Element, domain: Element) -> bool:
    """Whether every value of `domain` is one of `wide`."""
    if is_integral(domain) and is_integral(wide):
        (low, high), (least, most) = integer_range(domain), integer_range(wide)
        return least <= low and high <= most
    if wide not in _IEEE or domain is Element.C64:
        return wide is domain
    if is_integral(domain):
        return integer_range(domain)[1] < 2 << FORMATS[wide].fraction_bits
    inner, outer = FORMATS[domain], FORMATS[wide]
    return (
        inner.fraction_bits <= outer.fraction_bits
        and inner.largest <= outer.largest
        and _least_exponent(domain) >= _least_exponent(wide)
    )


def cast_exactly(x: Candidate, to: Element, domain: Element | None = None) -> Candidate:
    """`x` as `to`, given that its numbers are values of `domain`, which by default is its own type."""
    for form in exact_forms(x, domain):
        if form.element is to:
            return form
    raise NotLegalizable


def exact_forms(x: Candidate, domain: Element | None = None) -> Iterator[Candidate]:
    """`x` in each type that exact steps reach, the cheapest first."""
    domain = domain or x.element
    remaining = [
        element
        for element in Element
        if holds(element, domain) and element is not x.element and element.spelling in x.soc.types
    ]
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


def low_half(x: Candidate) -> Candidate:
    """The low 16 bits of an `i32`, on a chip with no cast to `i16`: as the bits of two `f16`, both finite."""
    top = (x * (1 << 16) & -1 << 30).view(Element.F32)  # a zero or a two, of either sign
    rest = ((x & 0x3FFF) * (1 << 13)).view(Element.F32) * 2.0**112  # the two biases are 112 apart
    return top.convert(Element.F16).bits | rest.convert(Element.F16).bits


def _least_exponent(element: Element) -> int:
    layout = FORMATS[element]
    return layout.min_exponent - (0 if element is Element.HIF8 else layout.fraction_bits)


def _step(x: Candidate, to: Element, domain: Element) -> Candidate:
    source = x.element
    if is_integral(source) and is_integral(to) and source.bits == to.bits:
        return x.view(to)
    if modes := native_roundings(x.soc, source, to):
        rounding = None if default_rounding(to) in modes else min(modes)
        is_narrowing = can_overflow(source, to) or (source.is_float and to.kind is Kind.UNSIGNED)
        return x.narrow(to, rounding) if is_narrowing else x.convert(to, rounding)
    match source, to:
        case Element.F8E8M0FNU, Element.F32:
            return _power_of_two(cast_exactly(x.view(Element.UI8), Element.I32))
        case Element.UI32, Element.I64:
            return cheapest(lambda: x.bits.convert(to) & 0xFFFFFFFF, lambda: x.bits.paired(x.bits.like(0)))
        case Element.I32, Element.I64:
            return x.paired(x.at_least(-1).at_most(0))
        case Element.I16, Element.F32 if domain is Element.I16:
            # Either byte by itself has few enough digits for an f16.
            return (x & -256).convert(Element.F16).convert(to) + (x & 255).convert(Element.F16).convert(to)
        case Element.F16, Element.I16 if domain in (Element.I1, Element.UI8):
            return (x + 1024).bits & 255  # from 1024 to 2048, the bits of an f16 count in ones
        case Element.I32, Element.I16:
            return low_half(x)
        case _:
            raise NotLegalizable


def _power_of_two(exponent: Candidate) -> Candidate:
    """The `f32` with this exponent field, but for 0 and 255, which stand for 2^-127 and NaN."""
    is_nan = exponent + 1 >> 8
    return ((exponent << 23).at_least(1 << 22) | is_nan).view(Element.F32)
