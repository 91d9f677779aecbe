"""Rewrites the ops along axes into those that a group can hold: `reduce` and `cumsum`, on types that suit the chip.

                                              %w = ascend.cast %x : f16 -> f32
%y = ascend.reduce add %x dims [1]     =>     %s = ascend.reduce add %w dims [1]
                                              %y = ascend.cast %s : f32 -> f16

An arg-reduction becomes the least index at which the extreme stands. Where the vector unit cannot combine two
elements of a type, the op becomes a tree of elementwise ops, which the AI CPU runs.
"""

from collections.abc import Callable
from math import prod

import numpy as np
from xdsl.builder import Builder
from xdsl.ir import Operation, SSAValue

from ...dialects import ascend, fusion
from ...dialects.arithmetic import Function, accumulator_for
from ...dialects.ascend import CastOp, CumSumOp, ReduceOp
from ...dialects.ascend.expansion import Expansion
from ...dialects.ascend.logic import Predicate
from ...dialects.ascend.reductions import ArgReduceOp, Reduction
from ...dialects.casts import integer_range
from ...dialects.elements import Element
from ...dialects.interfaces import ElementwiseInterface
from ...dialects.layout import replaced
from ...dialects.tensor import MAX_RANK, tensor_type
from ...hardware.soc import Soc
from ...hardware.units import ceil_div
from ...transforms.ascend.decompose import decompose, replace_by_ops
from ...transforms.fusion.legalize.pattern import legalized_work

_EXACT_IN_F32 = 1 << 24
"""Up to this, `f32` holds every whole number. Most chips reduce floats in one instruction, and integers in many."""
_LONG_RUNNING_SUM = 8192
_FEW_ROWS = 64
_BLOCK_LENGTH = 128
"""A long running sum of few rows would leave most cores and lanes idle, so it is taken in blocks of this length."""


def expand_reductions(root: Operation, soc: Soc) -> None:
    """Sizes must be bound."""
    found = [op for op in root.walk() if isinstance(op, ReduceOp | ArgReduceOp | CumSumOp)]
    for op in found:
        if op.result.type.count:
            _expand(op, soc)
    if any(isinstance(op, ArgReduceOp) for op in found):
        decompose(root, only=lambda op: isinstance(op, ascend.IotaOp))  # their indices


def _expand(op: ReduceOp | ArgReduceOp | CumSumOp, soc: Soc) -> None:
    def build(builder: Builder) -> list[SSAValue]:
        ops = _Reductions(builder, op, soc)
        x = ops.reshape(op.input, tensor_type(op.input).shape)
        if isinstance(op, ReduceOp):
            return [*ops.finish(ops.reduced(op.kind.data, x, op.axes))]
        return [*ops.finish(ops.running_sum(x, op.axis) if isinstance(op, CumSumOp) else ops.index(op, x))]

    replace_by_ops(op, build)


class _Reductions(Expansion):
    def __init__(self, builder: Builder, op: Operation, soc: Soc) -> None:
        super().__init__(builder, tensor_type(op.results[0]))
        self._soc = soc

    def reduced(self, kind: Reduction, x: SSAValue, axes: tuple[int, ...]) -> SSAValue:
        tensor = tensor_type(x)
        shape, element = tensor.static_shape, tensor.element
        length = prod(shape[axis] for axis in axes)
        if length == 0:
            identity = np.array(kind.identity(element), element.dtype)
            return self.placed(self.add(ascend.ConstantOp(identity, fusion.reduced_extents(shape, axes))))
        if length == 1:
            return x
        x = self._to_working_type(kind, x, length)
        if self._works_on_halves(x, length):
            if kind is Reduction.ADD:
                return self._sum_by_digits(x, length, lambda digit: self.reduce(kind, digit, axes))
            return self._extreme_by_halves(kind, x, axes)
        if self._can_combine(kind.function, x):
            return self._back_to(self.reduce(kind, x, axes), element)
        for axis in axes:
            x = self._tree(kind.function, x, axis)
        return self._back_to(x, element)

    def running_sum(self, x: SSAValue, axis: int) -> SSAValue:
        length, element = tensor_type(x).static_shape[axis], tensor_type(x).element
        if length == 1:
            return x
        x = self._to_working_type(Reduction.ADD, x, length)
        if self._works_on_halves(x, length):
            return self._sum_by_digits(x, length, lambda digit: self.running_sum(digit, axis))
        if self._can_combine(Function.ADD, x):
            is_serial = length > max(_LONG_RUNNING_SUM, prod(tensor_type(x).static_shape) // _FEW_ROWS)
            is_serial &= tensor_type(x).rank < MAX_RANK
            sums = self._running_sum_in_blocks(x, axis) if is_serial else self.add(CumSumOp(x, axis))
            return self._back_to(sums, element)
        return self._back_to(self.running_sum_by_doubling(x, axis, length), element)

    def _running_sum_in_blocks(self, x: SSAValue, axis: int) -> SSAValue:
        """Sums within blocks, which any core can take, and adds to each the total of those before it."""
        shape, element = tensor_type(x).static_shape, tensor_type(x).element

        def zeros(shape: tuple[int, ...], count: int) -> SSAValue:
            return self.placed(
                self.add(ascend.ConstantOp(np.zeros((), element.dtype), replaced(shape, axis, count)))
            )

        blocks = ceil_div(shape[axis], _BLOCK_LENGTH)
        if padding := blocks * _BLOCK_LENGTH - shape[axis]:
            x = self.add(ascend.ConcatOp([x, zeros(shape, padding)], axis))
        x = self.reshape(x, replaced(shape, axis, blocks, _BLOCK_LENGTH))
        totals = self.running_sum(self.reduce(Reduction.ADD, x, [axis + 1]), axis)
        parts = [zeros(tensor_type(totals).static_shape, 1), self.slice(totals, axis, 0, blocks - 1)]
        sums = self.apply(
            ascend.AddOp, self.add(CumSumOp(x, axis + 1)), self.add(ascend.ConcatOp(parts, axis))
        )
        return self.slice(
            self.reshape(sums, replaced(shape, axis, blocks * _BLOCK_LENGTH)), axis, 0, shape[axis]
        )

    def index(self, op: ArgReduceOp, x: SSAValue) -> SSAValue:
        shape, is_float = tensor_type(x).static_shape, tensor_type(x).element.is_float
        length = shape[op.axis]
        x = self._to_working_type(op.KIND, x, length)
        extreme = self.like(x, self.reduced(op.KIND, x, (op.axis,)))
        indices = self.placed(self.add(ascend.IotaOp(length, Element.I32)))
        indices = self.cast(indices, Element.F32 if length <= _EXACT_IN_F32 else Element.I32)
        indices = self.broadcast(self.reshape(indices, replaced((1,) * len(shape), op.axis, length)), shape)
        is_found = self.add(ascend.CompareOp(Predicate.EQ, x, extreme))
        candidates = self.add(ascend.SelectOp(is_found, indices, self.like(indices, length - 1)))
        if is_float:  # a NaN is the extreme of its row; a second select is cheaper than an `or` of two masks
            is_number = self.add(ascend.CompareOp(Predicate.EQ, x, x))
            candidates = self.add(ascend.SelectOp(is_number, candidates, indices))
        return self.cast(self.reduced(Reduction.MIN, candidates, (op.axis,)), Element.I32)

    def _works_on_halves(self, x: SSAValue, length: int) -> bool:
        """Whether `x` is `i64` and the chip computes on its halves. Those are then better split just once."""
        is_long = tensor_type(x).element is Element.I64 and not self._soc.has_instruction("add", Element.I64)
        has_shifts = self._soc.has_instruction("shr_scalar", Element.I32)
        return is_long and has_shifts and length <= 1 << 27 and self._can_combine(Function.ADD, x)

    def _sum_by_digits(self, x: SSAValue, length: int, add_up: Callable[[SSAValue], SSAValue]) -> SSAValue:
        """The low half is cut into digits so short that their sums fit in `i32`. The high half may wrap."""
        (low, high), bits = self._halves(x), 31 - length.bit_length()
        total = self._with(Function.MUL, self.cast(add_up(high), Element.I64), 1 << 32)
        for shift in range(0, 32, bits):
            digit = self._with(Function.SHR, low, shift) if shift else low
            digit = self._with(Function.AND, digit, (1 << min(bits, 32 - shift)) - 1)
            part = self.cast(add_up(digit), Element.I64)
            total = self.apply(
                ascend.AddOp, total, self._with(Function.MUL, part, 1 << shift) if shift else part
            )
        return total

    def _extreme_by_halves(self, kind: Reduction, x: SSAValue, axes: tuple[int, ...]) -> SSAValue:
        """The extreme high half, and then the extreme low half beside it. With its top bit flipped, that is signed."""
        low, high = self._halves(x)
        top = self.reduce(kind, high, axes)
        is_top = self.add(ascend.CompareOp(Predicate.EQ, high, self.like(high, top)))
        low, neutral = self._with(Function.ADD, low, -1 << 31), self.like(low, kind.identity(Element.I32))
        rest = self.reduce(kind, self.add(ascend.SelectOp(is_top, low, neutral)), axes)
        rest = self._with(Function.ADD, self.cast(rest, Element.I64), 1 << 31)
        return self.apply(ascend.AddOp, self._with(Function.MUL, self.cast(top, Element.I64), 1 << 32), rest)

    def _halves(self, x: SSAValue) -> tuple[SSAValue, SSAValue]:
        return self.cast(x, Element.I32), self.cast(self._with(Function.SHR, x, 32), Element.I32)

    def _with(self, function: Function, x: SSAValue, number: int) -> SSAValue:
        return self.add(fusion.function_op(function, [x, self.like(x, number)]))

    def _to_working_type(self, kind: Reduction, x: SSAValue, length: int) -> SSAValue:
        """`x` in the type that combines `length` of its elements fastest, and gives the same result."""
        element = tensor_type(x).element
        if element.is_float:
            keeps = element is Element.F16 and kind is not Reduction.ADD
            return x if keeps else self.cast(x, accumulator_for(element))
        source = _before_widening(x)
        largest = max(map(abs, integer_range(tensor_type(source).element))) * (
            length if kind is Reduction.ADD else 1
        )
        if largest <= _EXACT_IN_F32:
            is_narrow = kind is not Reduction.ADD and tensor_type(source).element.bits <= 8
            return self.cast(source, Element.F16 if is_narrow else Element.F32)
        fits = largest <= 1 << 31 and tensor_type(source).element is not Element.UI32
        return self.cast(source, Element.I32) if fits or element.bits < 32 else x

    def _back_to(self, x: SSAValue, element: Element) -> SSAValue:
        """A sum that was taken as a float wraps only if it passes through `i32`."""
        if tensor_type(x).element is Element.F32 and not element.is_float:
            x = self.cast(x, Element.I32)
        return self.cast(x, element)

    def _can_combine(self, function: Function, x: SSAValue) -> bool:
        op = fusion.function_op(function, [x, x])
        can = isinstance(op, ElementwiseInterface) and legalized_work(op, self._soc) is not None
        op.erase()
        return can

    def _tree(self, function: Function, x: SSAValue, axis: int) -> SSAValue:
        while (length := tensor_type(x).static_shape[axis]) > 1:
            half = length // 2
            halves = [self.slice(x, axis, 0, half), self.slice(x, axis, half, 2 * half)]
            parts = [self.add(fusion.function_op(function, halves))]
            if length % 2:
                parts.append(self.slice(x, axis, length - 1, length))
            x = self.add(ascend.ConcatOp(parts, axis)) if length % 2 else parts[0]
        return x


def _before_widening(x: SSAValue) -> SSAValue:
    """The narrowest integers that `x` is an exact cast of, such as a mask that is counted in `i64`."""
    while isinstance(op := x.owner, CastOp):
        source = tensor_type(op.input)
        if not (source.element.is_integer or source.element is Element.I1) or source.valid is not None:
            break
        (low, high), (least, most) = integer_range(source.element), integer_range(tensor_type(x).element)
        if low < least or high > most or source.has_origin:
            break
        x = op.input
    return x
