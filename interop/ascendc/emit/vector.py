"""The calls of the vector unit."""

from __future__ import annotations

from collections.abc import Sequence

from ....dialects import tiling
from ....dialects.arithmetic import Function
from ....dialects.casts import Rounding, default_rounding
from ....dialects.elements import Element
from ....dialects.literals import encode
from ....dialects.locations import error_at
from ....dialects.tiling.reductions import ReductionOp
from ....dialects.tiling.vector import ROUTINES, MaskedOp, RepeatingOp
from ....dialects.warnings import warn
from ....hardware.units import BLOCK, REPEAT_BLOCKS
from .calls import CallWriter, applied, write_call
from .code import CType, literal, unsigned
from .scalars import Expression, spell

_NAMES = {Function.LOG: "Ln", Function.SHL: "ShiftLeft", Function.SHR: "ShiftRight"}
"""The others are called as in the IR."""
_LEAST_SCRATCH = 2048
"""Enough for one repeat of `f32` in a full-range `Sin`, which needs 8 bytes for each byte of its source."""
_ROUNDINGS = {Rounding.AWAY: "ROUND"}
_REDUCTIONS: dict[type[ReductionOp], str] = {
    tiling.ReduceOp: "ReduceRepeat",
    tiling.ReduceBlocksOp: "ReduceDataBlock",
}
_ORDERS = {tiling.ReduceOrder.VALUE: "ONLY_VALUE", tiling.ReduceOrder.INDEX: "ONLY_INDEX"}


def _mask(op: MaskedOp, writer: CallWriter) -> str | Expression:
    if not op.bits:
        mask = op.per_repeat if op.mask is None else writer.units(op.mask)
        return "uint64_t(0)" if mask == 0 else mask  # a bare 0 is a null pointer too
    words = [writer.units(word) for word in op.bits]
    texts = [
        f"0x{each % (1 << 64):X}" if isinstance(each, int) else f"uint64_t({spell(each)})" for each in words
    ]
    name = writer.code.name("mask")
    writer.code.add(f"uint64_t {name}[] = {{{', '.join(texts)}}};")
    return name


def _strides(op: MaskedOp, writer: CallWriter, elements: Sequence[Element]) -> list[list[Expression]]:
    """The block strides and the repeat strides of operands with these types, in the order of the IR."""
    inner = op.block_strides or [1] * len(elements)
    outer = op.repeat_strides or [op.per_repeat * each.size // BLOCK for each in elements]
    return [[writer.units(stride) for stride in strides] for strides in (inner, outer)]


def _extent(op: MaskedOp, writer: CallWriter, strides: list[list[Expression]]) -> list[str | Expression]:
    """A count, or else a mask, repeats and a struct of strides, in which the destination comes first."""
    if op.repeats is None:
        return [writer.units(op.count or 0)]
    struct = "UnaryRepeatParams" if len(strides[0]) == 2 else "BinaryRepeatParams"
    fields = (stride for *sources, last in strides for stride in (last, *sources))
    return [_mask(op, writer), writer.units(op.repeats), applied(struct, *fields)]


def _elementwise(
    op: RepeatingOp, writer: CallWriter, name: str, *more: str, seen_as: Element | None = None
) -> None:
    elements = [seen_as or each for each in op.buffer_elements]
    *sources, destination = map(writer.at, op.places, elements)
    scalar = [writer.scalar(op, seen_as)] if op.has_scalar else []
    extent = _extent(op, writer, _strides(op, writer, elements))
    writer.call(name, destination, *sources, *scalar, *more, *extent)


@write_call.register
def _(op: tiling.VectorOp, writer: CallWriter) -> None:
    function = op.function.data
    name = _NAMES.get(function) or function.title() + ("s" if op.has_scalar else "")
    if function in ROUTINES and op.count is None:
        raise error_at(op, f"Ascend C's {function} takes a count, not repeats")
    if function is Function.XOR:
        _elementwise(op, writer, "BitwiseXor")
    elif function in ROUTINES:
        # Without a scratch of its own, a routine would ask a TPipe for one, even where it uses none.
        spare, size = writer.tensors.spare()
        _elementwise(op, writer, _routine_name(op, writer, size), spare)
    elif function is Function.DIV and op.element is Element.F32 and writer.is_3510:
        _elementwise(op, writer, f"Div<float, {'true, ' if op.count is None else ''}EXACT_DIV>")
    elif function is Function.NEG and op.count is None:  # Neg takes only a count
        _elementwise(op, writer, "Muls", literal(encode(-1, op.element), op.element))
    elif function is Function.SHL:  # a signed shift to the left is documented to keep the sign
        _elementwise(op, writer, name, seen_as=unsigned(op.element.bits))
    else:
        _elementwise(op, writer, name)


def _routine_name(op: tiling.VectorOp | tiling.RoutineOp, writer: CallWriter, scratch: int) -> str:
    """On 3510, `Sin` and `Cos` take any number if they have some bytes of scratch."""
    function = op.function.data
    if not writer.is_3510 or function not in (Function.SIN, Function.COS):
        return function.title()
    if scratch < _LEAST_SCRATCH:
        warn(
            op,
            f"no UB is left for the scratch of {function}, so on a chip its input must lie within ±65,504; "
            f"keep {_LEAST_SCRATCH:,} bytes or more free with ub_reserve",
        )
        return function.title()
    return f"{function.title()}<{CType.of(op.element)}, false, FULL_RANGE_{function.upper()}>"


@write_call.register
def _(op: tiling.RoutineOp, writer: CallWriter) -> None:
    *sources, scratch, destination = op.places
    tensors = [writer.at(place, op.element) for place in (destination, *sources)]
    size = writer.units(op.scratch)
    name = _routine_name(op, writer, int(max(writer.scalars.known(size).least, 0)))
    writer.call(
        name, *tensors, applied("Scratch", writer.at(scratch, Element.UI8), size), writer.units(op.count)
    )


@write_call.register
def _(op: tiling.ReciprocalOp, writer: CallWriter) -> None:
    _elementwise(op, writer, "Reciprocal")


@write_call.register
def _(op: tiling.LeakyReluOp, writer: CallWriter) -> None:
    _elementwise(op, writer, "LeakyRelu")


@write_call.register
def _(op: tiling.MulAddOp, writer: CallWriter) -> None:
    _elementwise(op, writer, "Axpy" if op.has_scalar else "MulAddDst")


@write_call.register
def _(op: tiling.CastOp, writer: CallWriter) -> None:
    source, to = op.elements
    rounding = op.rounding or default_rounding(to)
    is_offered = rounding in writer.soc.casts[source.spelling, to.spelling]
    mode = _ROUNDINGS.get(rounding, rounding.upper()) if is_offered else "NONE"
    if (source, to) == (Element.I32, Element.F16) and writer.soc.architecture != "3002":
        writer.call("SetDeqScale", "half(1.0f)")
    _elementwise(op, writer, "Cast", f"RoundMode::CAST_{mode}")


@write_call.register
def _(op: tiling.FillOp, writer: CallWriter) -> None:
    element = writer.moved_as("fill", op.element)
    if op.repeats is None:
        extent = [writer.units(op.count or 0)]
    else:
        inner, outer = _strides(op, writer, [element])
        extent = [_mask(op, writer), writer.units(op.repeats), *inner, *outer]
    writer.call("Duplicate", writer.at(op.destination, element), writer.scalar(op, element), *extent)


@write_call.register
def _(op: tiling.CompareOp, writer: CallWriter) -> None:
    sources = [writer.at(place, op.element) for place in op.sources]
    inner, outer = _strides(op, writer, [op.element] * len(sources))
    writer.call(
        "Compares" if op.has_scalar else "Compare",
        writer.at(op.destination, Element.UI8),
        *sources,
        *([writer.scalar(op)] if op.has_scalar else []),
        f"CMPMODE::{op.predicate.data.upper()}",
        *_extent(op, writer, [[*inner, 1], [*outer, REPEAT_BLOCKS]]),
    )


@write_call.register
def _(op: tiling.SelectOp, writer: CallWriter) -> None:
    element = writer.moved_as("select", op.element)
    *sources, destination = (writer.at(place, element) for place in op.places[1:])
    inner, outer = _strides(op, writer, [element] * (len(sources) + 1))
    mode = "CMPMASK_SPR" if op.reuse_bits else "TENSOR_TENSOR_MODE"
    if op.has_scalar:
        sources.append(writer.scalar(op, element))
        inner.insert(1, 1)
        outer.insert(1, REPEAT_BLOCKS)
        mode = "TENSOR_SCALAR_MODE"
    bits, extent = writer.at(op.bit_mask, Element.UI8), _extent(op, writer, [inner, outer])
    writer.call("Select", destination, bits, *sources, f"SELMODE::VSEL_{mode}", *extent)


@write_call.register
def _(op: ReductionOp, writer: CallWriter) -> None:
    function, source, result = op.function.data, CType.of(op.element), op.element
    order: list[str] = []
    if isinstance(op, tiling.ReduceOp):
        result = op.result_element
        if function is not Function.ADD:
            order.append(f"ReduceOrder::ORDER_{_ORDERS.get(op.written, op.written.upper())}")
    name = _REDUCTIONS.get(type(op), "ReducePairElem")
    kind = f"ReduceType::{'SUM' if function is Function.ADD else function.upper()}"
    places = writer.at(op.destination, result), writer.at(op.source, op.element)
    (inner,), (outer, step) = op.block_strides or (1,), op.repeat_strides or (REPEAT_BLOCKS, 1)
    strides = [writer.units(stride) for stride in (step, inner, outer)]
    if op.repeats is not None:
        mask = _mask(op, writer)
        writer.call(f"{name}<{kind}>", *places, mask, writer.units(op.repeats), *strides, *order)
        return
    writer.call("SetMaskCount")
    writer.call(f"SetVectorMask<{source}, MaskMode::COUNTER>", writer.units(op.count or 0))
    options = f"{kind}, {CType.of(result)}, {source}, false"
    writer.call(f"{name}<{options}>", *places, "MASK_PLACEHOLDER", 1, *strides, *order)
    writer.call("SetMaskNorm")
    writer.call("ResetMask")


@write_call.register
def _(op: tiling.SumToScalarOp, writer: CallWriter) -> None:
    raise error_at(
        op,
        "Ascend C sums into a register only by a call that also writes ub, so tiling.sum_to_scalar cannot be "
        "emitted; use tiling.reduce and tiling.read",
    )


@write_call.register
def _(op: tiling.BroadcastOp, writer: CallWriter) -> None:
    element = writer.moved_as("broadcast", op.element)
    strides = applied("BrcbRepeatParams", writer.units(op.block_stride), writer.units(op.repeat_stride))
    places = writer.at(op.destination, element), writer.at(op.source, element)
    writer.call("Brcb", *places, writer.units(op.repeats), strides)


@write_call.register
def _(op: tiling.GatherOp | tiling.ScatterOp, writer: CallWriter) -> None:
    """The offset of the indexed place is an argument of its own, which need not be a whole block."""
    is_gather = isinstance(op, tiling.GatherOp)
    name, indexed = ("Gather", op.source) if is_gather else ("Scatter", op.destination)
    element = writer.moved_as(name.lower(), op.element)
    whole = writer.tensors.view(indexed.buffer, element)
    places = (
        (writer.at(op.destination, element), whole) if is_gather else (whole, writer.at(op.source, element))
    )
    offsets = writer.at(op.offsets, Element.UI32)
    writer.call(name, *places, offsets, writer.units(indexed.offset), writer.units(op.count))


@write_call.register
def _(op: tiling.GatherMaskOp | tiling.GatherPatternOp, writer: CallWriter) -> None:
    element = writer.moved_as("gather_mask", op.element)
    if isinstance(op, tiling.GatherMaskOp):
        choice, bit_stride = writer.at(op.bits, unsigned(min(element.bits, 32))), op.bit_stride
    else:
        choice, bit_stride = f"{list(tiling.Pattern).index(op.pattern.data) + 1} /* {op.pattern.data} */", 0
    fields = map(writer.units, (op.block_stride, op.repeats, op.repeat_stride, bit_stride))
    places = writer.at(op.destination, element), writer.at(op.source, element)
    counted = op.count is not None, writer.units(op.count or 0)
    kept = writer.code.name("kept")
    writer.code.add(f"uint64_t {kept} = 0;")
    writer.call("GatherMask", *places, choice, *counted, applied("GatherMaskParams", *fields), kept)
    for result in op.results:
        writer.scalars.bind(result, writer.scalars.atom(f"int64_t({kept})"))


@write_call.register
def _(op: tiling.TransposeOp, writer: CallWriter) -> None:
    element = writer.moved_as("transpose", op.element)
    places = writer.at(op.destination, element), writer.at(op.source, element)
    pitches = (writer.units(pitch, element.size) for pitch in reversed(op.pitches))
    steps = (writer.units(step, BLOCK) for step in reversed(op.steps))
    writer.call("TransposeRows", *places, *pitches, writer.units(op.repeats), *steps)
