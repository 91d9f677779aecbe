"""The vector instructions that compute a value."""

from collections.abc import Sequence

from xdsl.dialects.builtin import StringAttr

from ...dialects.arithmetic import COMMUTATIVE
from ...dialects.literals import BitsAttr
from ...dialects.tiling import CastOp, FillOp, FunctionAttr, VectorOp
from ...dialects.tiling.vector import TAKE_SCALAR
from ...hardware.costs import arithmetic_cost, cast_cost, vector_cost
from ...hardware.soc import Soc
from ...hardware.units import Pipe, ceil_div
from ..ascend_to_fusion.expressions import Apply, Expression, Fill
from ..vector.terms import Compute, Native
from .steps import Place, Step, View, of_width


def split_scalar(value: Apply) -> tuple[Sequence[Expression], bytes | None]:
    """The operands that need a buffer, and the one that the instruction can hold itself."""
    native = value.operator.native
    if isinstance(native, Compute) and native.function in TAKE_SCALAR:
        first, second = value.operands
        if isinstance(second, Fill):
            return [first], second.bits
        if isinstance(first, Fill) and native.function in COMMUTATIVE:
            return [second], first.bits
    return value.operands, None


def compute_step(soc: Soc, value: Apply, sources: Sequence[View], result: View, count: int) -> Step:
    """`sources` hold the operands that `split_scalar` left, laid out as `result` is."""
    operands, scalar = split_scalar(value)
    sized = zip((*sources, result), (*operands, value), strict=True)
    places = [Place(view.buffer, view.offset, view.offset + count * each.size) for view, each in sized]
    native = value.operator.native
    assert native is not None
    return native_step(soc, native, places, count * (2 if value.operator.pairs else 1), scalar)


def native_step(
    soc: Soc, native: Native, places: Sequence[Place], count: int, scalar: bytes | None = None
) -> Step:
    """One vector instruction on `count` consecutive values. `places` has its sources first."""
    element = native.element
    if isinstance(native, Compute):
        properties = {
            "function": FunctionAttr(native.function),
            "element_type": element.ir_type,
            "scalar": None if scalar is None else BitsAttr(scalar),
        }
        cost = arithmetic_cost(soc, native.function, len(places) - 1, element.bits, count)
        return Step(VectorOp, places, {"count": count}, Pipe.V, cost, properties)
    properties = {
        "element_type": element.ir_type,
        "result_type": native.result.ir_type,
        "round": StringAttr(str(native.rounding)) if native.rounding else None,
    }
    cost = cast_cost(soc, element.bits, native.result.bits, count)
    return Step(CastOp, places, {"count": count}, Pipe.V, cost, properties)


def fill_step(soc: Soc, value: Fill, result: View, count: int) -> Step:
    """The instruction takes 16 or 32 bits. A wider value is only ever here if its two halves are the same."""
    bits = (value.bits * 2)[: min(max(value.size, 2), 4)]
    count = ceil_div(count * value.size, len(bits))
    place = Place(result.buffer, result.offset, result.offset + count * len(bits))
    properties = {**of_width(len(bits)), "scalar": BitsAttr(bits)}
    cost = vector_cost(soc, "fill", 8 * len(bits), count)
    return Step(FillOp, [place], {"count": count}, Pipe.V, cost, properties)
