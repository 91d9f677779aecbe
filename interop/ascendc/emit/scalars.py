"""The scalars of a kernel as C++ expressions.

A value that has a name becomes a variable. The others are folded into their users where that stays short:

    %0 = arith.muli %tile, %cm3
    %1 = arith.addi %0, %c128                 const int64_t extent = Smaller(128 - tile * 3, 3);
    %extent = arith.minsi %1, %c3

What is known of each value's range and divisors lets `/` and `%` stand for rounding down, and a byte offset become
an offset in elements.
"""

from __future__ import annotations

from math import gcd, inf
from typing import NamedTuple, TypeAlias

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, i1, i32, i64
from xdsl.ir import Operation, SSAValue
from xdsl.utils.hints import isa

from ....dialects.elements import Element
from ....dialects.literals import encode
from ....dialects.locations import error_at
from ....dialects.tiling.linear import Index, Linear, spell_index, substitute
from ....dialects.tiling.operands import scalar_bytes
from ....interpreter.device.execution.index_maths import BITWISE
from .code import Code, CType, integer_literal, literal

Expression: TypeAlias = int | Linear[str]
"""Each variable is C++ that needs no parentheses around it."""

_LONGEST_FOLDED = 48
_UNSIGNED = {
    arith.DivUIOp: "uint64_t({0}) / uint64_t({1})",
    arith.RemUIOp: "uint64_t({0}) % uint64_t({1})",
    arith.CeilDivUIOp: "uint64_t({0}) / uint64_t({1}) + (uint64_t({0}) % uint64_t({1}) != 0)",
    arith.MinUIOp: "uint64_t({0}) < uint64_t({1}) ? {0} : {1}",
    arith.MaxUIOp: "uint64_t({0}) > uint64_t({1}) ? {0} : {1}",
    arith.ShRUIOp: "uint64_t({0}) >> ({1} & 63)",
}
_FORMULAS: dict[type[Operation], str] = {
    **{kind: f"int64_t({formula})" for kind, formula in _UNSIGNED.items()},
    arith.DivSIOp: "({0} / {1})",
    arith.RemSIOp: "({0} % {1})",
    arith.FloorDivSIOp: "DivideDown({0}, {1})",
    arith.CeilDivSIOp: "DivideUp({0}, {1})",
    arith.AndIOp: "({0} & {1})",
    arith.OrIOp: "({0} | {1})",
    arith.XOrIOp: "({0} ^ {1})",
    arith.ShLIOp: "int64_t(uint64_t({0}) << ({1} & 63))",
    arith.ShRSIOp: "(int64_t({0}) >> ({1} & 63))",
    arith.AddfOp: "({0} + {1})",
    arith.SubfOp: "({0} - {1})",
    arith.MulfOp: "({0} * {1})",
    arith.DivfOp: "({0} / {1})",
    arith.NegfOp: "(-({0}))",
    # NaN wins, and -0.0 is below 0.0.
    arith.MaximumfOp: "({0} != {0} || {0} > {1} || ({0} == {1} && ToBits({0}) == 0) ? {0} : {1})",
    arith.MinimumfOp: "({0} != {0} || {0} < {1} || ({0} == {1} && ToBits({0}) != 0) ? {0} : {1})",
    arith.MaxnumfOp: "({1} != {1} || {0} > {1} ? {0} : {1})",
    arith.MinnumfOp: "({1} != {1} || {0} < {1} ? {0} : {1})",
    math.AbsFOp: "FromBits<float>(ToBits({0}) & 0x7FFFFFFF)",
    math.SqrtOp: "float(sqrt({0}))",
}
_DIVISIONS = (arith.DivSIOp, arith.DivUIOp, arith.FloorDivSIOp)
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_MIRRORED = str.maketrans("<>", "><")
_OPPOSITES = {"lt": ">=", "le": ">", "gt": "<=", "ge": "<"}
_OTHER_FLOAT_TESTS = {
    "false": "false",
    "true": "true",
    "ord": "{0} == {0} && {1} == {1}",
    "uno": "{0} != {0} || {1} != {1}",
    "one": "{0} < {1} || {0} > {1}",
    "ueq": "!({0} < {1} || {0} > {1})",
    "une": "{0} != {1}",
}
_HINTS: dict[type[Operation], str] = {
    **dict.fromkeys((*_DIVISIONS, arith.CeilDivSIOp, arith.CeilDivUIOp), "quotient"),
    **dict.fromkeys((arith.RemSIOp, arith.RemUIOp), "remainder"),
    **dict.fromkeys((arith.MinSIOp, arith.MaxSIOp), "bound"),
    **dict.fromkeys((arith.CmpiOp, arith.CmpfOp), "holds"),
}


class Known(NamedTuple):
    """What holds for every value of an integer."""

    least: float = -inf
    most: float = inf
    divisor: int = 1


def spell(expression: Expression) -> str:
    if isinstance(expression, int):
        return integer_literal(expression)
    (first, factor), *rest = expression.terms
    if not rest and factor == 1 and not expression.constant:
        return first[1:-1] if first.startswith("(") else first
    if factor < 0 < expression.constant:
        return f"{expression.constant} - {spell_index(Linear(expression.terms), str)[1:]}"
    return spell_index(expression, str)


def operand(expression: Expression) -> str:
    """The text, in parentheses if an operator beside it would need them."""
    if isinstance(expression, int):
        return spell(expression)
    first = expression.terms[0][0]
    return first if expression == Linear.of(first) else f"({spell(expression)})"


def compared(expression: Expression) -> str:
    """The text, for one side of a comparison. Arithmetic binds more tightly than that, and needs no parentheses."""
    text = spell(expression)
    return operand(expression) if any(sign in text for sign in "?&|^<>=") else text


def type_name(value: SSAValue) -> str:
    element = Element.from_type(value.type)
    if element and element.is_float:
        return CType.of(element).name
    return "bool" if value.type == i1 else "int64_t"


class Scalars:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._values: dict[SSAValue, Expression] = {}
        self._known: dict[str, Known] = {}

    def __getitem__(self, index: Index | SSAValue) -> Expression:
        return (
            self._values[index]
            if isinstance(index, SSAValue)
            else substitute(index, self._values.__getitem__)
        )

    def atom(self, text: str, known: Known | None = None) -> Expression:
        self._known[text] = known or Known()
        return Linear.of(text)

    def bind(self, value: SSAValue, expression: Expression) -> None:
        self._values[value] = expression

    def variable(self, value: SSAValue, hint: str, known: Known | None = None) -> str:
        """Names a value. The caller declares it."""
        name = self._code.name(value.name_hint or hint)
        self.bind(value, self.atom(name, known))
        return name

    def declare(self, value: SSAValue, hint: str, text: str, known: Known | None = None) -> None:
        self._code.add(f"const {type_name(value)} {self.variable(value, hint, known)} = {text};")

    def known(self, expression: Expression) -> Known:
        if isinstance(expression, int):
            return Known(expression, expression, abs(expression))
        least, most, divisor = self.known(expression.constant)
        for text, factor in expression.terms:
            each = self._known[text]
            low, high = sorted((each.least * factor, each.most * factor))
            least, most, divisor = least + low, most + high, gcd(divisor, each.divisor * factor)
        return Known(least, most, divisor)

    def divide(self, expression: Expression, unit: int) -> Expression:
        """For a multiple of `unit`, or a number that is not negative."""
        if isinstance(expression, int):
            return expression // unit
        if not gcd(expression.constant, *(factor for _, factor in expression.terms)) % unit:
            terms = tuple((text, factor // unit) for text, factor in expression.terms)
            return Linear(terms, expression.constant // unit)
        least, most, divisor = self.known(expression)
        bounds = (bound if abs(bound) == inf else bound // unit for bound in (least, most))
        known = Known(next(bounds), next(bounds), 1 if divisor % unit else divisor // unit)
        return self.atom(f"({operand(expression)} / {unit})", known)

    def divide_up(self, expression: Expression, unit: int) -> Expression:
        is_exact = not self.known(expression).divisor % unit
        return self.divide(expression if is_exact else expression + (unit - 1), unit)

    def modulo(self, expression: Expression, unit: int) -> Expression:
        """The remainder that is not negative."""
        known = self.known(expression)
        if isinstance(expression, int) or not known.divisor % unit:
            return expression % unit if isinstance(expression, int) else 0
        if known.least >= 0 and known.most < unit:
            return expression
        if known.least >= 0:
            text = f"({operand(expression)} % {unit})"
        elif unit & (unit - 1) == 0:
            text = f"({operand(expression)} & {unit - 1})"
        else:
            text = f"(({operand(expression)} % {unit} + {unit}) % {unit})"
        return self.atom(text, Known(0, unit - 1, gcd(known.divisor, unit)))

    def element(self, index: Index, element: Element, seen_as: Element | None = None) -> str:
        """An instruction's scalar, for a call on its own type or on another of that width."""
        expression, seen_as = self[index], seen_as or element
        if isinstance(expression, int):
            return literal(scalar_bytes(expression, element), seen_as)
        text, kind = spell(expression), CType.of(seen_as)
        if element.is_float:
            return text if seen_as is element else f"FromBits<{kind}>(ToBits({text}))"
        return f"FromBits<{kind}>({text})" if seen_as.is_float else f"{kind}({text})"

    def compute(self, op: Operation) -> None:
        """Gives the result of an `arith` or `math` op its expression."""
        if len(op.results) != 1:
            raise error_at(op, f"{op.name} has no counterpart in Ascend C")
        result, expression = op.results[0], self._expression(op)
        text = spell(expression)
        is_folded = not result.name_hint and result.has_one_use() and len(text) <= _LONGEST_FOLDED
        is_plain = isinstance(expression, int) or isinstance(op, arith.ConstantOp) or text.isidentifier()
        if is_folded or is_plain or result.first_use is None:
            self.bind(result, expression)
        else:
            self.declare(result, _HINTS.get(type(op), "value"), text, self.known(expression))

    def _expression(self, op: Operation) -> Expression:
        """An `i1` is held as 0 or 1, and as a number MLIR's `true` is -1."""
        is_bitwise = isinstance(op, BITWISE)
        operands = [self[each] * (-1 if each.type == i1 and not is_bitwise else 1) for each in op.operands]
        result = self._wide_expression(op, operands)
        return self.modulo(result, 2) if op.results[0].type == i1 and not is_bitwise else result

    def _wide_expression(self, op: Operation, operands: list[Expression]) -> Expression:
        texts, element = list(map(operand, operands)), Element.from_type(op.results[0].type)
        match op:
            case arith.ConstantOp() if isa(op.value, IntegerAttr):
                number = i64.normalized_value(op.value.value.data)
                assert number is not None  # the device has refused a wider one
                return number
            case arith.ConstantOp() if isinstance(op.value, FloatAttr) and element:
                return self.atom(literal(encode(op.value.value.data, element), element))
            case arith.IndexCastOp():
                return self.atom(f"int64_t(int32_t({texts[0]}))") if op.result.type == i32 else operands[0]
            case arith.CmpiOp() | arith.CmpfOp():
                return self.atom(f"({self._comparison(op, *operands)})", Known(0, 1))
            case arith.SelectOp():
                a, b = map(self.known, operands[1:])
                known = Known(min(a.least, b.least), max(a.most, b.most), gcd(a.divisor, b.divisor))
                is_narrow = type_name(op.result) == "int64_t" and all(
                    isinstance(n, int) for n in operands[1:]
                )
                return self.atom("{}({} ? {} : {})".format("int64_t" * is_narrow, *texts), known)
            case arith.ExtFOp() | arith.TruncFOp() | arith.SIToFPOp() | arith.FPToSIOp() if element:
                # The scalar unit converts bfloat16_t only through this call.
                has_bf16 = Element.BF16.ir_type in (*op.operand_types, element.ir_type)
                return self.atom(f"{'Cast' if has_bf16 else CType.of(element)}({spell(operands[0])})")
            case arith.BitcastOp() if element:
                bits = spell(operands[0]) if element.is_float else f"ToBits({spell(operands[0])})"
                return self.atom(f"FromBits<{CType.of(element)}>({bits})")
            case _ if len(operands) == 2 and (found := self._simplified(op, *operands)) is not None:
                return found
            case _ if type(op) in _FORMULAS:
                is_bit = element is Element.I1 and isinstance(op, BITWISE)
                return self.atom(_FORMULAS[type(op)].format(*texts), Known(0, 1) if is_bit else None)
            case _:
                raise error_at(op, f"{op.name} has no counterpart in Ascend C")

    def _simplified(self, op: Operation, a: Expression, b: Expression) -> Expression | None:
        """Integer arithmetic of which something can be known."""
        left, right = self.known(a), self.known(b)
        is_natural = left.least >= 0 and right.least >= 0
        match op:
            case arith.AddiOp():
                return a + b
            case arith.SubiOp():
                return a - b
            case arith.MuliOp() if isinstance(b, int):
                return a * b
            case arith.MuliOp() if isinstance(a, int):
                return b * a
            case arith.MuliOp():
                least = left.least * right.least if is_natural else -inf
                return self.atom(
                    f"({operand(a)} * {operand(b)})", Known(least, inf, left.divisor * right.divisor)
                )
            case arith.MinSIOp() | arith.MaxSIOp():
                name, pick = ("Smaller", min) if isinstance(op, arith.MinSIOp) else ("Larger", max)
                bounds = pick(left.least, right.least), pick(left.most, right.most)
                return self.atom(
                    f"{name}({spell(a)}, {spell(b)})", Known(*bounds, gcd(left.divisor, right.divisor))
                )
            case arith.RemSIOp() | arith.RemUIOp() if isinstance(b, int) and b > 0:
                is_low_bits = isinstance(op, arith.RemUIOp) and b & (b - 1) == 0
                return self.modulo(a, b) if is_natural or is_low_bits else None
            case arith.RemSIOp() | arith.RemUIOp() if is_natural:
                return self.atom(f"({operand(a)} % {operand(b)})", Known(0, right.most - 1))
            case arith.CeilDivSIOp() | arith.CeilDivUIOp() if is_natural and isinstance(b, int) and b:
                return self.divide_up(a, b)
            case _ if isinstance(op, _DIVISIONS) and is_natural:
                if isinstance(b, int) and b:
                    return self.divide(a, b)
                return self.atom(f"({operand(a)} / {operand(b)})", Known(0, left.most))
            case _:
                return None

    def _comparison(self, op: arith.CmpiOp | arith.CmpfOp, a: Expression, b: Expression) -> str:
        left, right = compared(a), compared(b)
        if isinstance(op, arith.CmpiOp):
            predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
            if predicate.startswith("u") and min(self.known(a).least, self.known(b).least) < 0:
                left, right = f"uint64_t({spell(a)})", f"uint64_t({spell(b)})"
            relation = _RELATIONS[predicate[-2:]]
            if isinstance(a, int):
                return f"{right} {relation.translate(_MIRRORED)} {left}"
            return f"{left} {relation} {right}"
        predicate = arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data]
        if predicate in _OTHER_FLOAT_TESTS:
            return _OTHER_FLOAT_TESTS[predicate].format(left, right)
        if predicate.startswith("u"):
            return f"!({left} {_OPPOSITES[predicate[1:]]} {right})"
        return f"{left} {_RELATIONS[predicate[1:]]} {right}"
