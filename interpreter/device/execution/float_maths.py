"""The `arith` ops on floats that the scalar unit runs. A kernel holds a float as the integer with the same bits.

S computes in `f32`, and converts between that and `f16`, `bf16` and integers. That its arithmetic is IEEE's is
an assumption, and so is that a float out of an integer's range is clamped.
"""

from __future__ import annotations

import math as host_math
import operator
from collections.abc import Callable
from functools import partial

import numpy as np
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import FloatAttr, IndexType, i32
from xdsl.ir import Attribute, Operation

from ....dialects.arithmetic import Function, compute
from ....dialects.casts import cast
from ....dialects.elements import Array, Element
from ....dialects.literals import encode
from ....dialects.locations import error_at
from ....dialects.tiling.operands import SCALAR_FLOATS, scalar_bytes, scalar_literal
from ....hardware.soc import Soc

FLOAT_TYPES = tuple(element.ir_type for element in SCALAR_FLOATS)

_ARITHMETIC: dict[type[Operation], Callable[..., Array]] = {
    arith.AddfOp: np.add,
    arith.SubfOp: np.subtract,
    arith.MulfOp: np.multiply,
    arith.DivfOp: np.divide,
    arith.NegfOp: np.negative,
    arith.MaximumfOp: partial(compute, Function.MAX),
    arith.MinimumfOp: partial(compute, Function.MIN),
    arith.MaxnumfOp: np.fmax,
    arith.MinnumfOp: np.fmin,
    math.AbsFOp: np.abs,
    math.SqrtOp: np.sqrt,
}
_CONVERSIONS = (arith.ExtFOp, arith.TruncFOp, arith.SIToFPOp, arith.FPToSIOp)
_CONVERTIBLE = (Element.F16, Element.BF16, Element.I32, Element.I64)
"""What `f32` converts to and from."""

_RELATIONS = {"eq": operator.eq, "gt": operator.gt, "ge": operator.ge, "lt": operator.lt, "le": operator.le}


def float_constant(op: arith.ConstantOp) -> int | None:
    """The bits of a constant, if it is a float that S can hold."""
    element = Element.from_type(op.result.type)
    if element is None or element not in SCALAR_FLOATS or not isinstance(op.value, FloatAttr):
        return None
    return scalar_literal(encode(op.value.value.data, element))


def float_function(op: Operation, soc: Soc) -> Callable[..., int] | None:
    """A function from the op's operands to its result, if it computes on floats or converts for them."""
    if type(op) in _ARITHMETIC or isinstance(op, arith.CmpfOp):
        if (kind := op.operands[0].type) != Element.F32.ir_type:
            raise error_at(op, f"the scalar unit computes in f32, not {kind}; convert with arith.extf")
        if isinstance(op, arith.CmpfOp):
            return partial(_compare, arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data])
        if isinstance(op, math.SqrtOp) and not soc.has_instruction("scalar_sqrt", Element.F32):
            raise error_at(op, f"the scalar unit of {soc.name} has no square root; use tiling.vector sqrt")
        return partial(_apply, _ARITHMETIC[type(op)], Element.F32)
    if isinstance(op, (*_CONVERSIONS, arith.BitcastOp)):
        return _conversion(op, op.operands[0].type, op.results[0].type)
    if isinstance(op, arith.IndexCastOp) and {op.input.type, op.result.type} == {i32, IndexType()}:
        return partial(_apply, np.asarray, Element.I32)
    return None


def _conversion(op: Operation, source_type: Attribute, result_type: Attribute) -> Callable[[int], int]:
    source, to = Element.from_type(source_type), Element.from_type(result_type)
    if source is None or to is None or {source, to} not in [{Element.F32, each} for each in _CONVERTIBLE]:
        others = ", ".join(map(str, _CONVERTIBLE))
        raise error_at(
            op, f"the scalar unit converts between f32 and {others}, not {source_type} to {result_type}"
        )
    if isinstance(op, arith.BitcastOp):
        return partial(_apply, np.asarray, to)
    return partial(_apply, partial(cast, to=to), source)


def _apply(function: Callable[..., Array], element: Element, *operands: int) -> int:
    with np.errstate(all="ignore"):
        result = function(*(np.frombuffer(scalar_bytes(each, element), element.dtype) for each in operands))
    return int.from_bytes(result.tobytes(), "little", signed=result.dtype.kind == "i")


def _compare(predicate: str, *operands: int) -> int:
    """MLIR's predicates start with `o` if a NaN makes them false, and with `u` if it makes them true."""
    a, b = (float(np.uint32(each).view(np.float32)) for each in operands)
    if predicate in ("true", "false"):
        return int(predicate == "true")
    if host_math.isnan(a) or host_math.isnan(b):
        return int(predicate.startswith("u"))
    if predicate in ("ord", "uno"):
        return int(predicate == "ord")
    return int(_RELATIONS.get(predicate[1:], operator.ne)(a, b))
