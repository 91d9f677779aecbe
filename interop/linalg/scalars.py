"""Spells vector instructions as scalar ops of MLIR's `arith`, `math` and `complex` dialects."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from xdsl.dialects import arith, complex, math
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IntegerAttr, IntegerType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.hints import isa

from ...dialects import ascend
from ...dialects.arithmetic import Function
from ...dialects.casts import FORMATS, Rounding, default_rounding, goes_through_f32, integer_range
from ...dialects.elements import Element, Kind
from ...dialects.interfaces import ElementwiseInterface
from ...dialects.literals import encode
from ..unsupported import Unsupported
from .types import scalar_type

_INTEGER: dict[Function, type[Operation]] = {
    Function.ADD: arith.AddiOp,
    Function.SUB: arith.SubiOp,
    Function.MUL: arith.MuliOp,
    Function.AND: arith.AndIOp,
    Function.OR: arith.OrIOp,
    Function.XOR: arith.XOrIOp,
}
SINGLE_OPS: dict[Kind, dict[Function, type[Operation]]] = {
    Kind.FLOAT: {
        Function.NEG: arith.NegfOp,
        Function.ABS: math.AbsFOp,
        Function.EXP: math.ExpOp,
        Function.LOG: math.LogOp,
        Function.SQRT: math.SqrtOp,
        Function.RSQRT: math.RsqrtOp,
        Function.SIN: math.SinOp,
        Function.COS: math.CosOp,
        Function.TANH: math.TanhOp,
        Function.ERF: math.ErfOp,
        Function.ADD: arith.AddfOp,
        Function.SUB: arith.SubfOp,
        Function.MUL: arith.MulfOp,
        Function.DIV: arith.DivfOp,
        Function.MIN: arith.MinimumfOp,
        Function.MAX: arith.MaximumfOp,
    },
    Kind.SIGNED: {
        **_INTEGER,
        Function.ABS: math.AbsIOp,
        Function.MIN: arith.MinSIOp,
        Function.MAX: arith.MaxSIOp,
    },
    Kind.UNSIGNED: {**_INTEGER, Function.MIN: arith.MinUIOp, Function.MAX: arith.MaxUIOp},
    Kind.BOOL: {
        Function.ADD: arith.OrIOp,
        Function.MUL: arith.AndIOp,
        Function.MIN: arith.AndIOp,
        Function.MAX: arith.OrIOp,
        Function.AND: arith.AndIOp,
        Function.OR: arith.OrIOp,
        Function.XOR: arith.XOrIOp,
    },
    Kind.COMPLEX: {
        Function.NEG: complex.NegOp,
        Function.ADD: complex.AddOp,
        Function.SUB: complex.SubOp,
        Function.MUL: complex.MulOp,
        Function.DIV: complex.DivOp,
    },
}
"""The functions that one MLIR op computes for every input."""

_TO_WHOLE: dict[Rounding, type[Operation]] = {
    Rounding.RINT: math.RoundEvenOp,
    Rounding.AWAY: math.RoundOp,
    Rounding.FLOOR: math.FloorOp,
    Rounding.CEIL: math.CeilOp,
}

MATH_OPS: dict[type[ascend.SameTypeOp], type[Operation]] = {
    ascend.FloorOp: math.FloorOp,
    ascend.CeilOp: math.CeilOp,
    ascend.RoundOp: math.RoundEvenOp,
    ascend.PowOp: math.PowFOp,
}
"""The ops that are one op in MLIR, though a chip needs several instructions."""


class TypedScalar(NamedTuple):
    """A value with the element type that it stands for, since MLIR's integers have no sign."""

    value: SSAValue
    element: Element


class ScalarBuilder:
    """A `VectorBuilder` that fills a block. It defines the cases that MLIR's ops leave undefined."""

    def __init__(self, elements: Iterable[Element]) -> None:
        elements = tuple(elements)
        self.block = Block(arg_types=map(scalar_type, elements))
        self.arguments = list(map(TypedScalar, self.block.args, elements))

    def elementwise(self, op: ElementwiseInterface) -> TypedScalar:
        """`op` of the block's arguments."""
        match op:
            case ascend.CompareOp():
                return self.holds(op.predicate.data, *self.arguments)
            case ascend.SelectOp():
                return self.select(*self.arguments)
            case ascend.SameTypeOp() if type(op) in MATH_OPS:
                return self.op(MATH_OPS[type(op)], op.result.type.element, *self.arguments)
            case _:
                return op.emit_vector(self, *self.arguments)

    def holds(self, predicate: ascend.Predicate, a: TypedScalar, b: TypedScalar) -> TypedScalar:
        """As `ascend.compare`."""
        if a.element.is_float:
            prefix = "u" if predicate is ascend.Predicate.NE else "o"
        elif predicate in (ascend.Predicate.EQ, ascend.Predicate.NE):
            prefix = ""
        else:
            prefix = "s" if a.element.kind is Kind.SIGNED else "u"
        return self.compare(prefix + predicate, a, b)

    def apply(self, function: Function, *operands: TypedScalar) -> TypedScalar:
        x, element = operands[0], operands[0].element
        if op_type := SINGLE_OPS[element.kind].get(function):
            return self.op(op_type, element, *operands)
        zero = self.constant(0, element)
        match function:
            case Function.ABS | Function.RELU if element.kind is Kind.UNSIGNED:
                return x
            case Function.RELU if element.is_integer:
                return self.apply(Function.MAX, x, zero)
            case Function.RELU:
                return self.select(self.compare("olt", x, zero), zero, x)
            case Function.NEG:
                return self.apply(Function.SUB, zero, x)
            case Function.SIGMOID:
                x = self._widened(x)
                one = self.constant(1, x.element)
                below = self.apply(Function.ADD, self.apply(Function.EXP, self.apply(Function.NEG, x)), one)
                return self.cast(self.apply(Function.DIV, one, below), element)
            case Function.DIV:
                return self._divide(*operands)
            case Function.SHL | Function.SHR:
                return self._shift(function, *operands)
            case Function.SELECT:
                return self.select(self.cast(x, Element.I1), *operands[1:])
            case _:
                return self.cast(self.holds(ascend.Predicate(function.value), *operands), element)

    def cast(
        self, value: TypedScalar, to: Element, rounding: Rounding | None = None, saturate: bool = False
    ) -> TypedScalar:
        source = value.element
        if source is Element.C64:
            real, imaginary = (self.op(part, Element.F32, value) for part in (complex.ReOp, complex.ImOp))
            if to is Element.I1:
                return self.apply(Function.MAX, self.cast(real, to), self.cast(imaginary, to))
            if to is Element.C64:
                parts = (self.cast(part, Element.F32, None, saturate) for part in (real, imaginary))
                return self.op(complex.CreateOp, to, *parts)
            return self.cast(real, to, rounding, saturate)
        if to is Element.C64:
            real = self.cast(value, Element.F32, rounding, saturate)
            return self.op(complex.CreateOp, to, real, self.constant(0, Element.F32))
        if to.is_float:
            return self._to_float(value, to, rounding or default_rounding(to), saturate)
        if scalar_type(source) == scalar_type(to):
            return TypedScalar(value.value, to)
        if to is Element.I1:
            return self.compare("une" if source.is_float else "ne", value, self.constant(0, source))
        if source.is_float:
            return self._to_integer(self._widened(value), to, rounding or Rounding.TRUNC)
        if to.bits < source.bits:
            return self.op(arith.TruncIOp, to, value)
        return self.op(arith.ExtSIOp if source.kind is Kind.SIGNED else arith.ExtUIOp, to, value)

    def bitcast(self, value: TypedScalar, to: Element) -> TypedScalar:
        if Element.C64 in (value.element, to) and value.element is not to:
            raise Unsupported(f"MLIR cannot read the bits of {value.element} as {to}")
        if scalar_type(value.element) == scalar_type(to):
            return TypedScalar(value.value, to)
        return self.op(arith.BitcastOp, to, value)

    def constant(self, number: float, element: Element) -> TypedScalar:
        kind = scalar_type(element)
        if isa(kind, IntegerType):
            attribute = IntegerAttr(int(number), kind, truncate_bits=True)
        elif isinstance(kind, AnyFloat):
            attribute = FloatAttr(float(np.frombuffer(encode(number, element), element.dtype)[0]), kind)
        else:
            return self.cast(self.constant(number, Element.F32), element)
        return self._add(arith.ConstantOp(attribute), element)

    def op(self, op_type: type[Operation], result: Element, *operands: TypedScalar) -> TypedScalar:
        values = [operand.value for operand in operands]
        return self._add(op_type.create(operands=values, result_types=[scalar_type(result)]), result)

    def compare(self, predicate: str, a: TypedScalar, b: TypedScalar) -> TypedScalar:
        op_type = arith.CmpfOp if a.element.is_float else arith.CmpiOp
        return self._add(op_type(a.value, b.value, predicate), Element.I1)

    def select(self, condition: TypedScalar, a: TypedScalar, b: TypedScalar) -> TypedScalar:
        return self.op(arith.SelectOp, a.element, condition, a, b)

    def _add(self, op: Operation, element: Element) -> TypedScalar:
        self.block.add_op(op)
        return TypedScalar(op.results[0], element)

    def _widened(self, x: TypedScalar) -> TypedScalar:
        return self.op(arith.ExtFOp, Element.F32, x) if x.element.bits < 32 else x

    def _divide(self, a: TypedScalar, b: TypedScalar) -> TypedScalar:
        """MLIR's divisions trap on a divisor of 0, and on the least integer over -1."""
        element = a.element
        zero, one = self.constant(0, element), self.constant(1, element)
        by_zero = self.compare("eq", b, zero)
        divisor = self.select(by_zero, one, b)
        if element.kind is Kind.UNSIGNED:
            return self.select(by_zero, zero, self.op(arith.DivUIOp, element, a, divisor))
        negates = self.compare("eq", b, self.constant(-1, element))
        quotient = self.op(arith.DivSIOp, element, a, self.select(negates, one, divisor))
        return self.select(by_zero, zero, self.select(negates, self.apply(Function.NEG, a), quotient))

    def _shift(self, function: Function, x: TypedScalar, amount: TypedScalar) -> TypedScalar:
        """MLIR's shifts by the width or more give poison."""
        element = x.element
        longest = self.constant(element.bits - 1, element)
        if function is Function.SHR and element.kind is Kind.SIGNED:
            return self.op(arith.ShRSIOp, element, x, self.op(arith.MinUIOp, element, amount, longest))
        shifted = self.op(arith.ShLIOp if function is Function.SHL else arith.ShRUIOp, element, x, amount)
        return self.select(self.compare("ule", amount, longest), shifted, self.constant(0, element))

    def _to_integer(self, x: TypedScalar, to: Element, rounding: Rounding) -> TypedScalar:
        wide, (low, high) = x.element, integer_range(to)
        if rounding is Rounding.ODD:
            whole = self.op(math.TruncOp, wide, x)
            half = self.apply(Function.MUL, whole, self.constant(0.5, wide))
            is_even = self.compare("oeq", self.op(math.TruncOp, wide, half), half)
            outer = self.select(
                self.compare("olt", x, whole), self.op(math.FloorOp, wide, x), self.op(math.CeilOp, wide, x)
            )
            x = self.select(is_even, outer, whole)
        elif rounding is not Rounding.TRUNC:
            x = self.op(_TO_WHOLE[rounding], wide, x)
        raised = self.apply(Function.MAX, x, self.constant(low, wide))
        inside = self.op(arith.FPToSIOp if low else arith.FPToUIOp, to, raised)
        above = self.compare("oge", x, self.constant(high + 1, wide))
        clamped = self.select(above, self.constant(high, to), inside)
        return self.select(self.compare("uno", x, x), self.constant(0, to), clamped)

    def _to_float(self, x: TypedScalar, to: Element, rounding: Rounding, saturate: bool) -> TypedScalar:
        source = x.element
        if not source.is_float:
            convert = arith.SIToFPOp if source.kind is Kind.SIGNED else arith.UIToFPOp
            if rounding is Rounding.RINT or source.bits < 32:
                x = self.op(convert, Element.F64 if to is Element.F64 else Element.F32, x)
            elif source.bits == 32:
                x = self.op(convert, Element.F64, x)
            elif to is not Element.F64:
                x = self.op(convert, Element.F64, self._round_to_odd(x))
            else:
                raise Unsupported(f'MLIR cannot convert {source} to {to} with round = "{rounding}"')
        if goes_through_f32(x.element, to):
            x = self._narrow(x, Element.F32, rounding)
        if x.element is to and not saturate:
            return x
        if to.bits > x.element.bits and to.bits >= 32:
            x = self.op(arith.ExtFOp, to, x)
        x = self._widened(x)
        if saturate:
            largest = FORMATS[to].largest
            x = self.apply(Function.MAX, x, self.constant(-largest, x.element))
            x = self.apply(Function.MIN, x, self.constant(largest, x.element))
        return x if x.element is to else self._narrow(x, to, rounding)

    def _round_to_odd(self, x: TypedScalar) -> TypedScalar:
        """A 64-bit integer rounded to odd, so that `f64` holds it and a later rounding is not misled."""
        element = x.element
        low = self.constant(2047, element)
        carried = self.apply(Function.ADD, self.apply(Function.AND, x, low), low)
        odd = self.apply(Function.AND, self.apply(Function.OR, x, carried), self.constant(-2048, element))
        return self.select(
            self.compare("ult", self.apply(Function.ABS, x), self.constant(2**53, element)), x, odd
        )

    def _narrow(self, x: TypedScalar, to: Element, rounding: Rounding) -> TypedScalar:
        """Rounds to nearest, then steps to the neighbour where another mode asks for that one."""
        nearest = self.op(arith.TruncFOp, to, x)
        if rounding is Rounding.RINT:
            return nearest
        if to is Element.F8E4M3FN:
            raise Unsupported(f'MLIR cannot convert to {to} with round = "{rounding}"')
        wide, word = x.element, Element.integer(to.bits)

        def magnitude(narrow: TypedScalar) -> TypedScalar:
            return self.apply(Function.ABS, self.op(arith.ExtFOp, wide, narrow))

        exact, rounded = self.apply(Function.ABS, x), magnitude(nearest)
        bits, one = self.op(arith.BitcastOp, word, nearest), self.constant(1, word)
        fell_short = self.compare("olt", rounded, exact)
        inner = self.select(self.compare("ogt", rounded, exact), self.apply(Function.SUB, bits, one), bits)
        outer = self.select(fell_short, self.apply(Function.ADD, bits, one), bits)
        match rounding:
            case Rounding.TRUNC:
                bits = inner
            case Rounding.FLOOR | Rounding.CEIL:
                outwards = "olt" if rounding is Rounding.FLOOR else "ogt"
                bits = self.select(self.compare(outwards, x, self.constant(0, wide)), outer, inner)
            case Rounding.ODD:
                inexact = self.compare("one", rounded, exact)
                bits = self.select(inexact, self.apply(Function.OR, inner, one), bits)
            case Rounding.AWAY:
                below = self.apply(Function.SUB, exact, rounded)
                above = self.apply(Function.SUB, magnitude(self.op(arith.BitcastOp, to, outer)), exact)
                bits = self.select(self.compare("oeq", below, above), outer, bits)
        return self.op(arith.BitcastOp, to, bits)
