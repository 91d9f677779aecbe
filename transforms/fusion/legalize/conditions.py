"""Compares and selects on any type, with the bit masks of a chip that may have them for floats alone.

On the 910B, `i32` has a test for equality and nothing else, and no select. So `a < b ? x : y` becomes

    mask = compare eq (max a, b), a
    select f32 mask, y, x
"""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from ....dialects.arithmetic import Predicate
from ....dialects.casts import FORMATS, Rounding, cast
from ....dialects.elements import Element, Kind
from .candidates import Candidate, Condition, NotLegalizable, cheapest
from .exact import cast_exactly, exact_forms
from .instructions import Select

_NEGATIONS = {Predicate.NE: Predicate.EQ, Predicate.LT: Predicate.GE, Predicate.GT: Predicate.LE}
"""Integers have no NaN, so each of these is the inverse of another."""
_EXACT_IN_F32 = 2 << FORMATS[Element.F32].fraction_bits


@lru_cache(maxsize=4096)
def compare(a: Candidate, predicate: Predicate, b: Candidate | float) -> Condition:
    b = a.like(b)
    if a.literal is not None and b.literal is None:
        return compare(b, predicate.swapped, a)
    others = {form.element: form for form in exact_forms(b)}
    ways = [partial(x.compare, predicate, others[x.element]) for x in exact_forms(a) if x.element in others]
    if a.element.is_integer and a.element.bits >= 16:
        ways += [partial(_as_floats, a, predicate, b), partial(_by_equality, a, predicate, b)]
    if a.element.is_integer and a.element.bits == 64:
        ways.append(partial(_by_halves, a, predicate, b))
    return cheapest(*ways)


def is_not_zero(x: Candidate) -> Condition:
    return x.truth or compare(x.bits if x.element.is_integer else x, Predicate.NE, 0)


def select(condition: Condition, a: Candidate, b: Candidate | float) -> Candidate:
    """`a` where the condition holds, and `b` elsewhere. It keeps every bit."""
    element, b = a.element, a.like(b)
    if condition.is_inverted:
        return select(~condition, b, a)
    if isinstance(condition.origin, bytes):
        return a if any(condition.origin) else b
    if a.origin == b.origin:
        return a
    for view in (element, *Element):
        if view.bits == element.bits and (instruction := Select(view)).is_native(a.soc):
            return a.call(instruction, condition.origin, a.origin, b.origin).view(element)
    if element.bits == 64:
        return select(condition, a.low, b.low).paired(select(condition, a.high, b.high), element)
    if element.bits > 8:
        raise NotLegalizable
    domain, wide = (Element.UI8, Element.F16) if element.bits == 8 else (element, Element.BF16)
    chosen = select(condition, cast_exactly(a.view(domain), wide), cast_exactly(b.view(domain), wide))
    return cast_exactly(chosen, domain, domain).view(element)


def one_or_zero(condition: Condition, element: Element) -> Candidate:
    """The condition as numbers, which remember it: a select on them reads the mask, and they are never made."""

    def made_in(kind: Element) -> Candidate:
        one = Candidate.of(condition.soc, cast(np.array(1), kind))
        return select(condition, one, 0)

    numbers = cheapest(
        partial(made_in, element), lambda: cast_exactly(made_in(Element.I32), element, Element.I1)
    )
    return with_truth(numbers, condition)


def with_truth(numbers: Candidate, condition: Condition) -> Candidate:
    has_zero = numbers.element is not Element.F8E8M0FNU
    return replace(numbers, truth=condition) if has_zero else numbers


def nearest_f32(x: Candidate) -> Candidate:
    """An integer as a float that may be rounded. It keeps its order with all that an `f32` holds exactly."""
    return cheapest(lambda: x.convert(Element.F32, Rounding.RINT), lambda: cast_exactly(x, Element.F32))


def _as_floats(a: Candidate, predicate: Predicate, b: Candidate) -> Condition:
    if b.literal is None or abs(int(b.literal[0])) >= _EXACT_IN_F32:
        raise NotLegalizable
    return nearest_f32(a).compare(predicate, int(b.literal[0]))


def _by_halves(a: Candidate, predicate: Predicate, b: Candidate) -> Condition:
    """The high halves decide, unless they are equal."""
    tied = compare(a.high, Predicate.EQ, b.high)

    def deciding(x: Candidate) -> Candidate:
        high = x.high if x.element.kind is Kind.SIGNED else x.high.in_signed_order()
        return select(tied, x.low.in_signed_order(), high)

    return compare(deciding(a), predicate, deciding(b))


def _by_equality(a: Candidate, predicate: Predicate, b: Candidate) -> Condition:
    if predicate in _NEGATIONS:
        return ~_by_equality(a, _NEGATIONS[predicate], b)
    other = b if predicate is Predicate.EQ else a.at_least(b) if predicate is Predicate.GE else a.at_most(b)
    return cheapest(
        lambda: a.compare(Predicate.EQ, other), lambda: nearest_f32(a - other).compare(Predicate.EQ, 0)
    )
