"""Recognises groups of MLIR's scalar ops as elementwise `ascend` ops.

The groups are those that `ScalarBuilder` writes, so the two directions cannot drift apart, and a few more that
other producers write.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import product

import numpy as np
from xdsl.dialects import arith, complex, math
from xdsl.ir import Operation, OpResult, SSAValue

from ...dialects.ascend import (
    ASCEND,
    ArithmeticOp,
    BitcastOp,
    CompareOp,
    ConstantOp,
    DivOp,
    MaxOp,
    MulOp,
    NotOp,
    OrOp,
    Predicate,
    SelectOp,
)
from ...dialects.casts import Rounding
from ...dialects.elements import Element, Kind
from ...dialects.tensor import tensor_type
from ..graph_builder import GraphBuilder
from ..unsupported import Unsupported
from .scalars import MATH_OPS, ScalarBuilder, TypedScalar
from .types import MISSING, element_of, signless

_OTHER_FLOAT_PREDICATES = {
    "one": (Predicate.LT, Predicate.GT),
    "ord": (Predicate.LT, Predicate.GE),
    "ueq": (Predicate.LT, Predicate.GT),
    "uno": (Predicate.LT, Predicate.GE),
    "ult": (Predicate.GE,),
    "ule": (Predicate.GT,),
    "ugt": (Predicate.LE,),
    "uge": (Predicate.LT,),
}
"""An ordered predicate holds where one of these does, and an unordered one where none does."""


@dataclass(frozen=True)
class Idiom:
    """Scalar ops from `arguments` to `root`, and how to build the same on tensors."""

    arguments: Sequence[TypedScalar]
    root: SSAValue
    size: int
    emit: Callable[..., SSAValue]

    def build(self, graph: GraphBuilder, operands: Sequence[SSAValue]) -> SSAValue:
        """An integer operand of the other signedness is cast first, which keeps its bits."""
        elements = (argument.element for argument in self.arguments)
        return self.emit(graph, *map(graph.cast, operands, elements))

    def mismatches(self, operands: Sequence[SSAValue]) -> int:
        pairs = zip(operands, self.arguments, strict=True)
        return sum(tensor_type(operand).element is not argument.element for operand, argument in pairs)


def recognise(
    value: SSAValue, sources: Iterable[Element], longest: int | None = None
) -> list[tuple[Idiom, list[SSAValue]]]:
    """The longest idioms that compute `value` from values of these types, each with its operands."""
    found: list[tuple[Idiom, list[SSAValue]]] = []
    to = element_of(value.type)
    for idiom in (idiom for source in sources for idiom in _idioms(source, to)):
        bound: dict[SSAValue, SSAValue] = {}
        if (longest is None or idiom.size <= longest) and _matches(idiom.root, value, bound):
            found.append((idiom, [bound[argument.value] for argument in idiom.arguments]))
    size = max((idiom.size for idiom, _ in found), default=0)
    return [match for match in found if match[0].size == size]


def _matches(pattern: SSAValue, value: SSAValue, bound: dict[SSAValue, SSAValue]) -> bool:
    if isinstance(pattern.owner, arith.ConstantOp):
        # As text, because -0.0 and 0.0 are equal as numbers.
        wanted = str(pattern.owner.value)
        return isinstance(value.owner, arith.ConstantOp) and str(value.owner.value) == wanted
    if pattern in bound:
        return bound[pattern] is value
    if isinstance(pattern, OpResult) and type(value.owner) is not type(pattern.op):
        return False
    if element_of(pattern.type) is not element_of(value.type):
        return False
    bound[pattern] = value
    if not isinstance(pattern, OpResult) or not isinstance(value, OpResult):
        return True
    return pattern.op.properties.get("predicate") == value.op.properties.get("predicate") and all(
        _matches(*pair, bound) for pair in zip(pattern.op.operands, value.op.operands, strict=True)
    )


@cache
def _idioms(source: Element, to: Element) -> list[Idiom]:
    """The idioms between two of MLIR's types, the signed readings of integers first."""
    idioms: list[Idiom] = []
    for before, after in product(_signed_and_unsigned(source), _signed_and_unsigned(to)):
        for arity, write, emit in _spellings(before, after):
            body = ScalarBuilder([before] * arity)
            with suppress(Unsupported):
                root = write(body, *body.arguments).value
                if isinstance(root, OpResult):
                    idioms.append(Idiom(body.arguments, root, len(body.block.ops), emit))
    if source is Element.I1:
        for element in _signed_and_unsigned(to):
            body = ScalarBuilder([source, element, element])
            idioms.append(
                Idiom(
                    body.arguments, body.select(*body.arguments).value, 1, partial(_emit_function, SelectOp)
                )
            )
    return idioms


def _signed_and_unsigned(element: Element) -> list[Element]:
    return [other for other in Element if signless(other) is element and other not in MISSING]


def _spellings(
    source: Element, to: Element
) -> Iterator[tuple[int, Callable[..., TypedScalar], Callable[..., SSAValue]]]:
    """The operand count of each idiom, what writes it in MLIR, and what builds it on tensors."""

    def single(op_type: type[Operation]) -> Callable[..., TypedScalar]:
        def write(body: ScalarBuilder, *operands: TypedScalar) -> TypedScalar:
            return body.op(op_type, to, *operands)

        return write

    if source is to:
        for op_type in ASCEND.operations:
            if issubclass(op_type, ArithmeticOp) and op_type.FUNCTION.accepts(to):
                write = partial(_write_function, op_type)
                yield op_type.FUNCTION.arity, write, partial(_emit_function, op_type)
        for op_type, math_op in MATH_OPS.items():
            if op_type.accepts(to):
                yield 2 if math_op is math.PowFOp else 1, single(math_op), partial(_emit_function, op_type)
    if to is Element.I1 and source is not Element.C64:
        for predicate in Predicate:
            yield (
                2,
                partial(_write_comparison, predicate),
                partial(_emit_function, partial(CompareOp, predicate)),
            )
    if to is Element.I1 and source.is_float:
        for name in _OTHER_FLOAT_PREDICATES:
            yield 2, partial(_write_float_comparison, name), partial(_emit_float_comparison, name)
    modes = [None, *Rounding] if source is not to and to is not Element.I1 else [None]
    for saturate, rounding in product([False, True] if to.is_float or to is Element.C64 else [False], modes):
        options = {"to": to, "rounding": rounding, "saturate": saturate}
        yield 1, partial(ScalarBuilder.cast, **options), partial(GraphBuilder.cast, **options)

    # Where these ops are undefined, any result will do.
    if source is to and to.is_integer:
        divide = arith.DivSIOp if to.kind is Kind.SIGNED else arith.DivUIOp
        yield 2, single(divide), partial(_emit_function, DivOp)
    if source.is_float and to.is_integer:
        convert = arith.FPToSIOp if to.kind is Kind.SIGNED else arith.FPToUIOp
        yield 1, single(convert), partial(GraphBuilder.cast, to=to)
    if to.is_float and to.bits <= 16 and source is Element.F64:
        yield 1, single(arith.TruncFOp), partial(_round_once, to)
    if to.is_float and to.bits <= 16 and (source.is_integer or source is Element.I1):
        convert = arith.SIToFPOp if source.kind is Kind.SIGNED else arith.UIToFPOp
        yield 1, single(convert), partial(_round_once, to)
    if source.is_float and to.is_float and source.bits < to.bits:
        yield 1, single(arith.ExtFOp), partial(GraphBuilder.cast, to=to)
    if source.is_float and to.is_float and to.bits < source.bits <= 16:
        yield 1, single(arith.TruncFOp), partial(GraphBuilder.cast, to=to)
    if source is to and to.is_float:
        yield 1, _write_rectifier, _emit_rectifier
        for exponent in (to, Element.I32, Element.I64):
            yield 1, partial(_write_square, exponent), _emit_square
    if source is not to and source.bits == to.bits:
        bitcast = complex.BitcastOp if Element.C64 in (source, to) else arith.BitcastOp
        yield 1, single(bitcast), partial(_reinterpret, to)


def _write_function(op_type: type[ArithmeticOp], body: ScalarBuilder, *operands: TypedScalar) -> TypedScalar:
    return body.apply(op_type.FUNCTION, *operands)


def _emit_function(op_type: Callable[..., Operation], graph: GraphBuilder, *operands: SSAValue) -> SSAValue:
    return graph.elementwise(op_type, *operands)


def _write_comparison(
    predicate: Predicate, body: ScalarBuilder, a: TypedScalar, b: TypedScalar
) -> TypedScalar:
    return body.holds(predicate, a, b)


def _write_float_comparison(name: str, body: ScalarBuilder, a: TypedScalar, b: TypedScalar) -> TypedScalar:
    return body.compare(name, a, b)


def _emit_float_comparison(name: str, graph: GraphBuilder, a: SSAValue, b: SSAValue) -> SSAValue:
    first, *others = (
        graph.add(CompareOp(predicate, a, b)).result for predicate in _OTHER_FLOAT_PREDICATES[name]
    )
    holds = graph.elementwise(OrOp, first, *others) if others else first
    return graph.elementwise(NotOp, holds) if name.startswith("u") else holds


def convert_signed(graph: GraphBuilder, value: SSAValue, to: Element) -> SSAValue:
    """The conversion that `linalg.copy` and `linalg.fill` imply."""
    source = signless(tensor_type(value).element)
    if not {source, to}.isdisjoint((Element.I1, Element.C64)):
        raise Unsupported(f"it converts {source} to {to}")
    value = graph.cast(value, source)
    return _round_once(to, graph, value) if to.is_float and to.bits <= 16 else graph.cast(value, to)


def _round_once(to: Element, graph: GraphBuilder, value: SSAValue) -> SSAValue:
    """MLIR rounds once where `ascend.cast` goes through `f32`. Rounding to odd there makes up for it."""
    if tensor_type(value).element.bits >= 32:
        value = graph.cast(value, Element.F32, Rounding.ODD)
    return graph.cast(value, to)


def _write_rectifier(body: ScalarBuilder, x: TypedScalar) -> TypedScalar:
    """A ReLU that turns -0.0 into 0.0, unlike `ascend.relu`."""
    zero = body.constant(0, x.element)
    return body.select(body.compare("ugt", x, zero), x, zero)


def _emit_rectifier(graph: GraphBuilder, value: SSAValue) -> SSAValue:
    kind = tensor_type(value)
    return graph.elementwise(MaxOp, value, graph.constant(np.zeros((), kind.element.dtype), kind.shape))


def _write_square(exponent: Element, body: ScalarBuilder, x: TypedScalar) -> TypedScalar:
    return body.op(
        math.PowFOp if exponent.is_float else math.FPowIOp, x.element, x, body.constant(2, exponent)
    )


def _emit_square(graph: GraphBuilder, value: SSAValue) -> SSAValue:
    return graph.elementwise(MulOp, value, value)


def _reinterpret(to: Element, graph: GraphBuilder, value: SSAValue) -> SSAValue:
    if not isinstance(value.owner, ConstantOp):
        return graph.add(BitcastOp(value, to)).result
    return graph.constant(value.owner.values.view(to.dtype), tensor_type(value).shape)
