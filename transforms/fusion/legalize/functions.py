"""Spells an elementwise function in the instructions of a chip that may lack it, or lack it on that type.

On the 910B, `neg` is a product with -1, and `add` on `i8` is done on `i16` and wrapped.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial

from ....dialects.arithmetic import Function, Predicate
from ....dialects.casts import Rounding
from ....dialects.elements import Element, Kind
from .candidates import Candidate, NotLegalizable, cheapest
from .casts import cast_steps
from .conditions import compare, is_not_zero, one_or_zero, select
from .exact import cast_exactly
from .instructions import Compute
from .long_integers import LongArithmetic

_COMPARISONS = {Function.LT: Predicate.LT, Function.LE: Predicate.LE, Function.EQ: Predicate.EQ}
_ON_BOOLEANS = {
    Function.ADD: Function.OR,
    Function.MAX: Function.OR,
    Function.MUL: Function.AND,
    Function.MIN: Function.AND,
}
_NEVER_OVERFLOW = (Function.MIN, Function.MAX, Function.RELU)
_SHIFTS = (Function.SHL, Function.SHR)
_IGNORE_SIGN = (Function.ADD, Function.SUB, Function.MUL, Function.NEG, Function.SHL)
_WIDER_INTEGERS = (Element.I16, Element.I32)


@lru_cache(maxsize=4096)
def function_steps(function: Function, x: Candidate, *others: Candidate) -> Candidate:
    element = x.element
    if x.truth and _is_negation(function, *others):
        return one_or_zero(~x.truth, element)
    if function in _COMPARISONS:
        return one_or_zero(compare(x, _COMPARISONS[function], *others), element)
    if function is Function.SELECT:
        return select(is_not_zero(x), *others)
    if element is Element.I1:
        return function_steps(_ON_BOOLEANS.get(function, function), *(y.unsigned for y in (x, *others))).view(
            element
        )
    if element.kind is Kind.UNSIGNED and function in (Function.ABS, Function.RELU):
        return x
    if function is Function.DIV and element.is_integer:
        return _quotient(x, *others)
    if function in _SHIFTS and (amount := others[0].unsigned.literal) is not None:
        others = (x.like(min(int(amount[0]), element.bits)),)  # any more has the same result
    with suppress(NotLegalizable):
        return x.apply(function, *others)
    if element.is_float:
        return cheapest(*_ways_on_floats(function, x, *others))
    if element.is_integer:
        return cheapest(*_ways_on_integers(function, x, *others))
    raise NotLegalizable


def _is_negation(function: Function, *others: Candidate) -> bool:
    """Whether this exchanges 1 and 0."""
    operand = {Function.EQ: 0, Function.XOR: 1}.get(function)
    return operand is not None and others[0].origin == others[0].like(operand).origin


def _widened(wide: Element, function: Function, *operands: Candidate) -> Candidate:
    element = operands[0].element
    result = function_steps(function, *(cast_exactly(x, wide) for x in operands))
    if function in _NEVER_OVERFLOW and element.is_integer:
        return cast_exactly(result, element, element)
    return cast_steps(result, element)


def _ways_on_floats(
    function: Function, x: Candidate, *others: Candidate
) -> Iterator[Callable[[], Candidate]]:
    element = x.element
    if function is Function.NEG:
        yield lambda: x * -1.0
    if function is Function.NEG and element.bits == 16:
        yield lambda: (x.bits + -0x8000).view(element)  # flips the sign, and unlike xor takes a scalar
    if function is Function.ABS and element.bits == 16:
        yield lambda: (x.bits & 0x7FFF).view(element)
    if element.bits < 32:
        yield partial(_widened, Element.F32, function, x, *others)
    elif function is Function.RELU:
        yield lambda: _relu_from_max(x)
    elif function is Function.RSQRT:
        yield lambda: x.like(1.0) / x.apply(Function.SQRT)
    elif function is Function.SIGMOID:
        yield lambda: x.like(1.0) / ((x * -1.0).apply(Function.EXP) + 1.0)


def _relu_from_max(x: Candidate) -> Candidate:
    """`max` turns -0.0 into 0.0, so its sign is put back. As an integer it is the only number below `sign + 1`."""
    sign = -1 << x.element.bits - 1
    kept = (x.bits.at_most(sign + 1) + 1) * sign
    return (x.at_least(0.0).bits | kept).view(x.element)


def _ways_on_integers(
    function: Function, x: Candidate, *others: Candidate
) -> Iterator[Callable[[], Candidate]]:
    element = x.element
    if element.kind is Kind.UNSIGNED and function in _IGNORE_SIGN:
        yield lambda: function_steps(function, x.bits, *(y.bits for y in others)).view(element)
    if element.bits == 8 and function in _NEVER_OVERFLOW:
        yield partial(_widened, Element.F16, function, x, *others)
    yield from (
        partial(_widened, wide, function, x, *others) for wide in _WIDER_INTEGERS if wide.bits > element.bits
    )
    if element.bits == 64:
        yield partial(LongArithmetic(function_steps).from_halves, function, x, *others)
    amount = others[0].literal if function in _SHIFTS else None
    match function:
        case Function.NEG:
            yield lambda: x * -1
        case Function.ABS:
            yield lambda: x.at_least(x * -1)
        case Function.RELU:
            yield lambda: x.at_least(0)
        case Function.XOR:
            yield lambda: (x | others[0]) & ~(x & others[0])
        case Function.SHL if amount is not None:
            yield lambda: x * (x.like(1) << int(amount[0]))
        case Function.SHR if amount is not None and element is Element.I32:
            yield lambda: _scaled_down(x, int(amount[0]))
        case _:
            pass


def _scaled_down(x: Candidate, amount: int) -> Candidate:
    """An `i32` shifted right without a shift. Its last byte, and the rest, are each exact as an `f32`."""

    def shifted(part: Candidate) -> Candidate:
        return (part.convert(Element.F32) * 2.0**-amount).convert(Element.I32, Rounding.FLOOR)

    upper = shifted(x & -256)
    return upper if amount >= 8 else upper + shifted(x & 255)


def _quotient(dividend: Candidate, divisor: Candidate) -> Candidate:
    """The chip's own division says nothing of a zero divisor, so that quotient is replaced."""
    element = dividend.element
    ways = [lambda: select(is_not_zero(divisor), dividend / divisor, 0)]
    if element.bits == 8:
        ways.append(partial(_widened, Element.I16, Function.DIV, dividend, divisor))
        ways.append(partial(_float_quotient, dividend, divisor, Element.F16))
    if element.bits <= 16:
        ways.append(partial(_float_quotient, dividend, divisor, Element.F32))
    elif not Compute(Function.DIV, element).is_native(dividend.soc):
        ways.append(partial(LongArithmetic(function_steps).quotient, dividend, divisor))
    return cheapest(*ways)


def _float_quotient(dividend: Candidate, divisor: Candidate, wide: Element) -> Candidate:
    """A float with bits to spare never rounds a quotient up to the next whole number."""
    element, a, b = dividend.element, cast_exactly(dividend, wide), cast_exactly(divisor, wide)

    def without_a_mask() -> Candidate:
        unless_zero = abs(b).at_most(1.0)
        return a * unless_zero / (b + (b.like(1.0) - unless_zero))

    quotient = cheapest(lambda: select(is_not_zero(b), a / b, 0.0), without_a_mask)
    if element.kind is Kind.UNSIGNED:
        return cast_steps(quotient, element)
    return cast_steps(cast_steps(quotient, Element.I32), element)  # the least value over -1 wraps
