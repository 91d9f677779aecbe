"""Spells an elementwise function on a type that the vector unit may not compute on."""

from functools import lru_cache

from ....dialects.arithmetic import Function
from ....dialects.elements import Element, Kind
from ....dialects.tiling.vector import has_function
from .candidates import Candidate, NotLegalizable, cheapest
from .casts import cast_exactly, cast_steps

_COMPARISONS = (Function.LT, Function.LE)
_EXTREMES = (Function.MIN, Function.MAX)
_NEVER_OVERFLOW = (*_COMPARISONS, *_EXTREMES, Function.RELU, Function.EQ, Function.SELECT)


@lru_cache(maxsize=4096)
def function_steps(function: Function, x: Candidate, *others: Candidate) -> Candidate:
    element = x.element
    if has_function(x.soc, function, element):
        return x.apply(function, *others)
    if element.kind is Kind.UNSIGNED and function in (Function.ABS, Function.RELU):
        return x
    if element.bits == 64:
        raise NotLegalizable
    if element.is_float:
        return _on_narrow_floats(function, x, *others)
    if element is Element.I1:
        function = {Function.ADD: Function.MAX, Function.MUL: Function.MIN}.get(function, function)
    if function is Function.DIV:
        return _quotient(x, *others)
    if element.bits == 8:
        return _on_bytes(function, x, *others)
    return _on_unsigned(function, x, *others) if element.kind is Kind.UNSIGNED else _on_signed(function, x)


def _widened(wide: Element, function: Function, *operands: Candidate) -> Candidate:
    result = function_steps(function, *(cast_exactly(x, wide) for x in operands))
    return cast_steps(result, operands[0].element)


def _on_narrow_floats(function: Function, x: Candidate, *others: Candidate) -> Candidate:
    if x.element is Element.F32:
        raise NotLegalizable
    if x.element.bits == 16 and function is Function.NEG:
        return (x.bits + -0x8000).view(x.element)  # flips the sign, and unlike xor takes a scalar
    if x.element.bits == 16 and function is Function.ABS:
        return (x.bits & 0x7FFF).view(x.element)
    return _widened(Element.F32, function, x, *others)


def _on_bytes(function: Function, *operands: Candidate) -> Candidate:
    if function in _NEVER_OVERFLOW:
        x, *others = (cast_exactly(operand, Element.F16) for operand in operands)
        element = operands[0].element
        return cast_exactly(x.apply(function, *others), element, element)
    return cheapest(
        lambda: _widened(Element.I16, function, *operands), lambda: _widened(Element.I32, function, *operands)
    )


def _on_signed(function: Function, x: Candidate) -> Candidate:
    """`neg`, `abs` and `relu`, which are all that `i16` and `i32` lack besides `div`."""
    if function is Function.RELU:
        return x.at_least(0)
    return x * -1 if function is Function.NEG else x.at_least(x * -1)


def _on_unsigned(function: Function, *operands: Candidate) -> Candidate:
    element = operands[0].element
    if function is Function.SHR:
        return _widened(Element.I32, function, *operands)
    if function not in _COMPARISONS + _EXTREMES:
        return function_steps(function, *(x.bits for x in operands)).view(element)
    top_bit = -1 << element.bits - 1  # with it flipped, signed order is unsigned order
    result = function_steps(function, *(x.bits + top_bit for x in operands))
    return (result + top_bit if function in _EXTREMES else result).view(element)


def _quotient(dividend: Candidate, divisor: Candidate) -> Candidate:
    """A float with bits to spare never rounds a quotient up to the next whole number."""
    element = dividend.element
    wide = Element.F16 if element.bits == 8 else Element.F32
    a, b = cast_exactly(dividend, wide), cast_exactly(divisor, wide)
    quotient = (a / b).where(b, 0.0)
    if element.kind is Kind.UNSIGNED:
        return cast_steps(quotient, element)
    return cast_steps(cast_steps(quotient, Element.I32), element)  # the least value over -1 wraps
