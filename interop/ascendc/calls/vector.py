"""The forms of the vector unit's calls."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeAlias

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute

from ....dialects import tiling
from ....dialects.arithmetic import Function, Predicate
from ....dialects.casts import Rounding
from ....dialects.tiling.shuffles import OFFSET_BYTES
from ....dialects.tiling.vector import can_overflow, native_roundings
from ....hardware.units import BLOCK, LANES, REPEAT_BYTES, Pipe, round_up
from .forms import (
    CAST_WRAPS,
    FLOAT_OVERFLOWS,
    Answer,
    CoreState,
    Count,
    InstructionStep,
    Invalid,
    NotModelled,
    Order,
    Repeats,
    Scalar,
    Steps,
    Tensor,
    VectorMask,
    form,
    unit,
)

Extent: TypeAlias = Count | Repeats

ROUNDINGS = (None, Rounding.RINT, Rounding.FLOOR, Rounding.CEIL, Rounding.AWAY, Rounding.TRUNC, Rounding.ODD)
"""By the header's `RoundMode`."""
_REDUCTIONS = (Function.ADD, Function.MAX, Function.MIN)
_PREDICATES = (Predicate.LT, Predicate.LE, Predicate.GT, Predicate.GE, Predicate.EQ, Predicate.NE)
_AFTER_V = Order(Pipe.V, Pipe.V)
_WORD = 1 << 64


@form
def set_mask_mode(core: CoreState, counts_all: int) -> Steps:
    return core.set(mask_counts_all=bool(counts_all))


@form
def set_mask(core: CoreState, low: int, high: int) -> Steps:
    return core.set(mask=VectorMask(True, low, high))


@form
def set_mask_length(core: CoreState, counts_all: int, elements: int) -> Steps:
    return core.set(mask=VectorMask(False, elements, 0))


def _mask_in_force(core: CoreState, extent: Extent) -> Extent:
    """Applies a call's mask to the core's, and returns what the call then works on. Most calls set their own."""
    if isinstance(extent, Count) and extent.sets_mask:
        core.set(mask=VectorMask(), mask_counts_all=False)
        return extent
    if isinstance(extent, Repeats) and extent.sets_mask:
        core.set(mask=extent.mask)
    if core.modes.mask_counts_all:
        return Count(core.modes.mask.low)
    return extent._replace(mask=core.modes.mask) if isinstance(extent, Repeats) else extent


def _mask_clauses(mask: VectorMask, per_repeat: int) -> dict[str, int | Sequence[int]]:
    if not mask.is_bits:
        return {} if mask.low == per_repeat else {"mask": mask.low}
    lanes = min(per_repeat, 128)
    bits = (mask.low % _WORD + mask.high % _WORD * _WORD) % (1 << lanes)
    if bits == (1 << lanes) - 1:
        return {}
    if bits & (bits + 1) == 0:
        return {"mask": bits.bit_length()}
    return {"bits": (bits % _WORD, bits // _WORD)}


def _repeated(
    core: CoreState,
    instruction: InstructionStep,
    extent: Extent,
    per_repeat: int,
    steps: Sequence[int],
    dense_steps: Sequence[int],
    **strides: Sequence[int],
) -> Iterator[InstructionStep]:
    """`instruction` over an extent. `steps` are the bytes from repeat to repeat at each place.

    A count with strides, which the mask's counter mode allows, is whole repeats and then a masked one.
    """
    extent = _mask_in_force(core, extent)
    if isinstance(extent, Repeats):
        yield instruction.with_clauses(
            repeats=extent.repeats, **_mask_clauses(extent.mask, per_repeat), **strides
        )
    elif extent.elements < 0 or (steps == dense_steps and set(strides["block_strides"]) <= {1}):
        yield instruction.with_clauses(count=extent.elements)
    else:
        (whole, rest), most = divmod(extent.elements, per_repeat), core.soc.limits.repeats
        parts = [(start, min(whole - start, most), per_repeat) for start in range(0, whole, most)]
        for start, repeats, mask in parts + [(whole, 1, rest)] * bool(rest):
            places = [place.skip(start * step) for place, step in zip(instruction.places, steps, strict=True)]
            yield replace(instruction, places=places).with_clauses(repeats=repeats, mask=mask, **strides)


def _elementwise(
    core: CoreState,
    instruction: InstructionStep,
    extent: Extent,
    strides: Sequence[int],
    bit_mask: int | None = None,
) -> Iterator[InstructionStep]:
    """`strides` has the block strides and then the repeat strides. The place at `bit_mask` has neither."""
    strided = [place for at, place in enumerate(instruction.places) if at != bit_mask]
    per_repeat = REPEAT_BYTES * 8 // max(place.bits for place in strided)
    dense = [per_repeat * place.bits // 8 for place in strided]
    inner, outer = strides[: len(strides) // 2], strides[len(strides) // 2 :]
    steps = [stride * BLOCK for stride in outer] or dense[:]
    if bit_mask is not None:
        steps.insert(bit_mask, per_repeat // 8)
        dense.insert(bit_mask, per_repeat // 8)
    return _repeated(
        core, instruction, extent, per_repeat, steps, dense, block_strides=inner, repeat_strides=outer
    )


def _without(strides: Sequence[int], position: int) -> list[int]:
    """Both kinds of stride, less those of one operand."""
    return [stride for at, stride in enumerate(strides) if at % (len(strides) // 2) != position]


def _instruction(
    op_type: type[tiling.Instruction], operands: Sequence[Tensor | Scalar], **properties: Attribute | None
) -> InstructionStep:
    """Its type is that of the first operand, unless the properties name one."""
    places = [each for each in operands if isinstance(each, Tensor)]
    clauses = {"runtime_scalar": [each.bits for each in operands if isinstance(each, Scalar)]}
    return InstructionStep(
        op_type, places, clauses, {"element_type": operands[0].element.ir_type} | properties
    )


def _saturates(core: CoreState, result: Tensor) -> bool:
    return result.element.is_float and result.bits <= 16 and not core.modes.control & FLOAT_OVERFLOWS


def _function(core: CoreState, function: str, *operands: Tensor | Scalar) -> InstructionStep:
    saturate = unit(_saturates(core, Tensor(operands[0].spelling)))
    return _instruction(
        tiling.VectorOp, operands, function=tiling.FunctionAttr(Function(function)), saturate=saturate
    )


@form
def unary(core: CoreState, function: str, to: Tensor, source: Tensor, extent: Extent, *strides: int) -> Steps:
    return _elementwise(core, _function(core, function, source, to), extent, strides)


@form
def binary(
    core: CoreState, function: str, to: Tensor, a: Tensor, b: Tensor | Scalar, extent: Extent, *strides: int
) -> Steps:
    return _elementwise(core, _function(core, function, a, b, to), extent, strides)


@form
def binary_relu(
    core: CoreState, function: str, to: Tensor, a: Tensor, b: Tensor, extent: Extent, *strides: int
) -> Steps:
    """One instruction on the chip, and two here."""
    yield from binary(core, function, to, a, b, extent, *strides)
    yield _AFTER_V
    in_place = [stride for stride in strides[2::3] for _ in range(2)]
    yield from binary(core, "max", to, to, Scalar(to.spelling, 0), extent, *in_place)


@form
def reciprocal(core: CoreState, to: Tensor, source: Tensor, extent: Extent, *strides: int) -> Steps:
    return _elementwise(core, _instruction(tiling.ReciprocalOp, [source, to]), extent, strides)


@form
def leaky_relu(
    core: CoreState, to: Tensor, source: Tensor, slope: Scalar, extent: Extent, *strides: int
) -> Steps:
    return _elementwise(core, _instruction(tiling.LeakyReluOp, [source, slope, to]), extent, strides)


@form
def copy_vector(core: CoreState, to: Tensor, source: Tensor, extent: Extent, *strides: int) -> Steps:
    """Adding the integer 0 keeps every bit."""
    source, to = source.as_integers(source.bits), to.as_integers(to.bits)
    return binary(core, "add", to, source, Scalar(to.spelling, 0), extent, *strides)


@form
def fill(core: CoreState, to: Tensor, value: Scalar, extent: Extent, *strides: int) -> Steps:
    return _elementwise(core, _instruction(tiling.FillOp, [value, to]), extent, strides)


@form
def mul_add(
    core: CoreState, to: Tensor, a: Tensor, b: Tensor | Scalar, extent: Extent, *strides: int
) -> Steps:
    return _elementwise(core, _instruction(tiling.MulAddOp, [a, b, to], result_type=to.type), extent, strides)


@form
def cast(core: CoreState, to: Tensor, source: Tensor, mode: int, extent: Extent, *strides: int) -> Steps:
    rounding = ROUNDINGS[mode] or Rounding.RINT
    is_lossless_or_fixed = not mode or (source.spelling, to.spelling) == ("i32", "f16")
    has_mode = not is_lossless_or_fixed or rounding in native_roundings(core.soc, source.element, to.element)
    clamps = can_overflow(source.element, to.element) and not core.modes.control & CAST_WRAPS
    instruction = _instruction(
        tiling.CastOp,
        [source, to],
        result_type=to.type,
        round=StringAttr(rounding) if has_mode else None,
        saturate=unit(clamps or _saturates(core, to)),
    )
    return _elementwise(core, instruction, extent, strides)


@form
def round_whole(core: CoreState, to: Tensor, source: Tensor, mode: int, scratch: Tensor, count: int) -> Steps:
    if source.spelling == "f32":
        yield from cast(core, to, source, mode, Count(count))
        return
    wide = scratch._replace(spelling="f32")
    assert wide.buffer is not None
    most = max((wide.buffer.size - wide.offset) // REPEAT_BYTES, 1) * REPEAT_BYTES // 4
    for start in range(0, count, most):
        part, skipped = Count(min(count - start, most)), start * source.element.size
        yield from (*cast(core, wide, source.skip(skipped), 0, part), _AFTER_V)
        yield from (*cast(core, wide, wide, mode, part), _AFTER_V)
        yield from (*cast(core, to.skip(skipped), wide, 0, part), _AFTER_V)


@form
def routine(
    core: CoreState, function: str, count: int, to: Tensor, scratch: Tensor, size: int, *sources: Tensor
) -> Steps:
    if not core.soc.scratch_factor(function, to.bits):
        yield _function(core, function, *sources, to).with_clauses(count=count)
    else:
        instruction = _instruction(
            tiling.RoutineOp, [*sources, scratch, to], function=tiling.FunctionAttr(Function(function))
        )
        yield instruction.with_clauses(count=count, scratch=size)


@form
def compare(
    core: CoreState, to: Tensor, a: Tensor, b: Tensor | Scalar, mode: int, extent: Extent, *strides: int
) -> Steps:
    """A comparison works on whole repeats, whatever the mask."""
    instruction = _instruction(
        tiling.CompareOp, [a, b, to], predicate=tiling.PredicateAttr(_PREDICATES[mode])
    )
    last = len(instruction.places) - 1
    for each in _elementwise(core, instruction, extent, _without(strides, last), bit_mask=last):
        yield replace(
            each, clauses={key: n for key, n in each.clauses.items() if key not in ("mask", "bits")}
        )


@form
def select(
    core: CoreState,
    to: Tensor,
    bits: Tensor,
    a: Tensor,
    b: Tensor | Scalar,
    mode: int,
    extent: Extent,
    *strides: int,
) -> Steps:
    if isinstance(b, Scalar) != (mode == 1):
        raise Invalid("Select takes a scalar with VSEL_TENSOR_SCALAR_MODE, and a tensor with the other modes")
    instruction = _instruction(
        tiling.SelectOp, [bits, a, b, to], element_type=a.type, reuse_bits=unit(mode == 0)
    )
    return _elementwise(core, instruction, extent, _without(strides, 1) if mode == 1 else strides, bit_mask=0)


def _reduction(
    core: CoreState,
    instruction: InstructionStep,
    function: int,
    extent: Extent,
    strides: Sequence[int],
    written: int,
) -> Steps:
    """`written` is the size of the results of one repeat, which the destination's stride counts."""
    source = instruction.places[0]
    saturate = unit(_REDUCTIONS[function] is Function.ADD and _saturates(core, source))
    properties = {
        **instruction.properties,
        "function": tiling.FunctionAttr(_REDUCTIONS[function]),
        "saturate": saturate,
    }
    inner, outer, step = strides or (1, REPEAT_BYTES // BLOCK, 1)
    return _repeated(
        core,
        replace(instruction, properties=properties),
        extent,
        REPEAT_BYTES * 8 // source.bits,
        (outer * BLOCK, step * written),
        (REPEAT_BYTES, written),
        block_strides=[inner],
        repeat_strides=[outer, step],
    )


@form
def reduce(
    core: CoreState, function: int, order: int, to: Tensor, source: Tensor, extent: Extent, *strides: int
) -> Steps:
    kind = list(tiling.ReduceOrder)[order if function else 0]
    sizes = {tiling.ReduceOrder.VALUE: to.element.size, tiling.ReduceOrder.INDEX: 4}
    attribute = None if kind is tiling.ReduceOrder.VALUE else tiling.ReduceOrderAttr(kind)
    instruction = _instruction(tiling.ReduceOp, [source, to], order=attribute)
    return _reduction(core, instruction, function, extent, strides, sizes.get(kind, 2 * to.element.size))


@form
def reduce_blocks(
    core: CoreState, function: int, order: int, to: Tensor, source: Tensor, extent: Extent, *strides: int
) -> Steps:
    instruction = _instruction(tiling.ReduceBlocksOp, [source, to])
    return _reduction(core, instruction, function, extent, strides, REPEAT_BYTES // BLOCK * to.element.size)


@form
def reduce_pairs(
    core: CoreState, function: int, order: int, to: Tensor, source: Tensor, extent: Extent, *strides: int
) -> Steps:
    return _reduction(
        core, _instruction(tiling.ReducePairsOp, [source, to]), function, extent, strides, REPEAT_BYTES // 2
    )


@form
def sum_to_scalar(core: CoreState, source: Tensor, extent: Count) -> Steps:
    return _elementwise(core, _instruction(tiling.SumToScalarOp, [source]), extent, ())


@form
def write_sum(core: CoreState, to: Tensor, total: Scalar) -> Steps:
    yield Order(Pipe.V, Pipe.S)
    yield InstructionStep(tiling.WriteOp, [to], {"value": total.bits}, {"element_type": to.type})
    yield from (Order(Pipe.S, Pipe.V), Order(Pipe.S, Pipe.MTE3))


@form
def broadcast(core: CoreState, to: Tensor, source: Tensor, repeats: int, inner: int, outer: int) -> Steps:
    yield _instruction(tiling.BroadcastOp, [source, to]).with_clauses(
        repeats=repeats, block_stride=inner, repeat_stride=outer
    )


def _runs(core: CoreState, extent: Extent, size: int, stride: int) -> Iterator[tuple[int, int, int]]:
    """A gather or a scatter as runs: the bytes before each at its strided place and its offsets, and its count."""
    per_repeat = REPEAT_BYTES // max(size, 2)
    extent = _mask_in_force(core, extent)
    if isinstance(extent, Count):
        extent, count = Repeats(1, VectorMask()), extent.elements
    else:
        clauses = _mask_clauses(extent.mask, per_repeat)
        count = clauses.get("bits", clauses.get("mask", per_repeat))
        if not isinstance(count, int):
            raise NotModelled("with a mask that has holes")
    if count == per_repeat and stride * BLOCK == per_repeat * size:
        yield 0, 0, count * extent.repeats
    else:
        yield from (
            (at * stride * BLOCK, at * per_repeat * OFFSET_BYTES, count) for at in range(extent.repeats)
        )


@form
def gather(
    core: CoreState, to: Tensor, source: Tensor, offsets: Tensor, base: int, extent: Extent, stride: int = 0
) -> Steps:
    for start, first, count in _runs(core, extent, to.element.size, stride):
        yield _instruction(
            tiling.GatherOp, [source.skip(base), offsets.skip(first), to.skip(start)]
        ).with_clauses(count=count)


@form
def scatter(
    core: CoreState, to: Tensor, source: Tensor, offsets: Tensor, base: int, extent: Extent, stride: int = 0
) -> Steps:
    for start, first, count in _runs(core, extent, to.element.size, stride):
        places = [source.skip(start), offsets.skip(first), to.skip(base)]
        yield _instruction(tiling.ScatterOp, places).with_clauses(count=count)


def _compaction(
    core: CoreState, instruction: InstructionStep, count: int | None, repeats: int, inner: int, outer: int
) -> InstructionStep:
    core.set(mask=VectorMask(), mask_counts_all=False)
    instruction = instruction.with_clauses(repeats=repeats, block_stride=inner, repeat_stride=outer)
    return instruction if count is None else instruction.with_clauses(count=count)


@form
def gather_mask(
    core: CoreState, to: Tensor, source: Tensor, bits: Tensor, has_count: int, count: int, *params: int
) -> Steps:
    instruction = _instruction(tiling.GatherMaskOp, [bits, source, to], element_type=source.type)
    yield _compaction(core, instruction, count if has_count else None, *params[:3]).with_clauses(
        bit_stride=params[3]
    )


@form
def gather_pattern(
    core: CoreState, to: Tensor, source: Tensor, number: int, has_count: int, count: int, *params: int
) -> Steps:
    if not 1 <= number <= len(tiling.Pattern):
        raise Invalid(f"GatherMask has the patterns 1 to {len(tiling.Pattern)}, not {number}")
    pattern = list(tiling.Pattern)[number - 1]
    instruction = _instruction(tiling.GatherPatternOp, [source, to], pattern=tiling.PatternAttr(pattern))
    yield _compaction(core, instruction, count if has_count else None, *params[:3])
    yield Answer(
        params[0] * len(range(count if has_count else REPEAT_BYTES // source.element.size)[pattern.kept])
    )


def _pitch(rows: Sequence[Tensor]) -> int:
    addresses = [row.offset + (row.buffer.address if row.buffer else 0) for row in rows]
    pitches = {after - before for before, after in pairwise(addresses)}
    if len(pitches) > 1:
        raise NotModelled("on rows that are not evenly spaced")
    return pitches.pop()


@form
def transpose_rows(
    core: CoreState, to_high: int, from_high: int, repeats: int, to_step: int, from_step: int, *rows: Tensor
) -> Steps:
    """`rows` has the destination's 16 blocks and then the source's. A lone repeat starts one step late."""
    written, read, size = rows[:LANES], rows[LANES:], rows[0].element.size
    if size == 4 and any(_pitch(written[at : at + 2]) != BLOCK for at in range(0, LANES, 2)):
        raise NotModelled("on 32-bit rows whose two blocks lie apart")
    pitches = _pitch(read), _pitch(written[:: round_up(size, 2) // 2])
    steps = from_step * BLOCK, to_step * BLOCK
    halves = (from_high * LANES, to_high * LANES) if size == 1 else (0, 0)
    places = [
        first.skip(half + step * (repeats == 1))
        for first, half, step in zip((read[0], written[0]), halves, steps, strict=True)
    ]
    yield _instruction(tiling.TransposeOp, places).with_clauses(
        repeats=repeats, pitches=pitches, steps=steps if repeats > 1 else (0, 0)
    )


@form
def transpose_square(core: CoreState, to: Tensor, source: Tensor) -> Steps:
    yield _instruction(tiling.TransposeOp, [source, to]).with_clauses(pitches=(BLOCK, BLOCK))
