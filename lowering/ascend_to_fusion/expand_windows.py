"""Rewrites `ascend.conv` and `ascend.pool` into ops that groups can hold.

                                         %w0 = ascend.view %x from [0, 0, 0] step [1, 1, 2]
%y = ascend.pool max %x window [2]  =>   %w1 = ascend.view %x from [0, 0, 1] step [1, 1, 2]
    stride [2]                           %y = ascend.max %w0, %w1

A pool or a depthwise convolution combines one shifted view for each tap, or reduces over a view of all its windows if
the taps are many. Any other convolution is a matmul. Where the cube can form the windows itself, they are a
`fusion.img2col` of the image with its channels last. Otherwise they are a strided view.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from math import prod

import numpy as np
from xdsl.builder import Builder
from xdsl.ir import Operation, SSAValue

from ...dialects import ascend, fusion
from ...dialects.ascend import ConvOp, Pooling, PoolOp, SlidingAxis, SlidingWindowOp
from ...dialects.ascend.expansion import Expansion
from ...dialects.ascend.reductions import Reduction
from ...dialects.fusion import Access, Extents
from ...dialects.layout import replaced
from ...dialects.locations import error_at
from ...dialects.tensor import static, tensor_type
from ...hardware.soc import Soc
from ...hardware.units import ceil_div
from ...transforms.ascend.decompose import replace_by_ops
from ..fusion_to_tiling.cube.builder import block_elements
from ..fusion_to_tiling.matmul.windows import why_no_img2col

MAX_AVERAGES = 1 << 26
_MAX_UNROLLED_TAPS = 49


def expand_windows(root: Operation, soc: Soc) -> None:
    """Sizes must be bound."""
    for op in [op for op in root.walk() if isinstance(op, ConvOp | PoolOp) and op.result.type.count]:
        replace_by_ops(op, lambda builder, op=op: _Windows(builder, op, soc).expanded())


class _Windows(Expansion):
    def __init__(self, builder: Builder, op: SlidingWindowOp, soc: Soc) -> None:
        super().__init__(builder, op.result.type)
        self._op, self._soc, self._axes = op, soc, op.sliding_axes
        self._window = static(axis.window for axis in self._axes)
        self._counts = static(axis.count for axis in self._axes)
        self._input = self.reshape(op.operands[0], _shape(op.operands[0]))

    def expanded(self) -> Sequence[SSAValue]:
        op = self._op
        if isinstance(op, PoolOp):
            return self.finish(self._pool(op))
        assert isinstance(op, ConvOp)
        if op.is_depthwise:
            return self.finish(self._depthwise(op))
        return self.finish(
            self._product_by_img2col(op) if self._suits_img2col() else self._product_of_views(op)
        )

    def _pool(self, op: PoolOp) -> SSAValue:
        if op.kind.data is Pooling.MAX:
            lowest = Reduction.MAX.identity(op.result.type.element)
            return self._combined(Reduction.MAX, list(self._taps(lowest)))
        sums = self._combined(Reduction.ADD, [self.widen(tap) for tap in self._taps(0)])
        return self.apply(ascend.DivOp, sums, self._divisors(op))

    def _divisors(self, op: PoolOp) -> SSAValue | float:
        """The product of a short constant for each axis, so that no constant is as large as an image."""
        if (most := max(self._counts)) > MAX_AVERAGES:
            raise error_at(
                op, f"this average has {most:,} windows along an axis, and the limit is {MAX_AVERAGES:,}"
            )
        taps = [axis.taps_inside(op.count_padding is not None) for axis in self._axes]
        if all(each.min() == each.max() for each in taps):
            return prod(int(each[0]) for each in taps)
        factors = (self.add(ascend.ConstantOp(each.astype(np.float32))) for each in np.ix_(*taps))
        return reduce(
            lambda a, b: self.add(ascend.MulOp(a, b)),
            [self.broadcast(each, self._counts) for each in factors],
        )

    def _depthwise(self, op: ConvOp) -> SSAValue:
        """Values are [batch, groups, outputs of a group, *windows], after the taps if those are reduced over."""
        batch, groups, *_ = _shape(self._input)
        each, ones = _shape(op.weight)[0] // groups, (1,) * len(self._axes)
        weights = self._transposed(self.reshape(op.weight, (groups, each, prod(self._window))), (2, 0, 1))
        terms: list[SSAValue] = []
        for number, tap in enumerate(self._taps(0)):
            taps = _shape(tap)[: -len(ones) - 2]
            weight = self.add(ascend.ViewOp(weights, (number, 0, 0), (prod(taps), groups, each)))
            weight = self.reshape(self.widen(weight), (*taps, 1, groups, each, *ones))
            tap = self.reshape(self.widen(tap), (*taps, batch, groups, 1, *self._counts))
            tap = self.broadcast(tap, (*taps, batch, groups, each, *self._counts))
            terms.append(self.apply(ascend.MulOp, tap, weight))
        sums = self._combined(Reduction.ADD, terms)
        if op.bias is None:
            return sums
        return self.apply(ascend.AddOp, sums, self.reshape(op.bias, (groups, each, *ones)))

    @property
    def _image_axes(self) -> list[SlidingAxis]:
        """A line is an image of one column, as a tile loads whole rows."""
        return [*self._axes, SlidingAxis(1, 1)][:2]

    def _suits_img2col(self) -> bool:
        """Windows that neither overlap nor have padding take no more bytes than the image, so a copy will do."""
        source = tensor_type(self._input)
        spans = static(axis.span for axis in self._axes)
        are_patches = all(
            (span <= axis.stride or axis.count == 1) and axis.before == axis.after == 0
            for span, axis in zip(spans, self._axes, strict=True)
        )
        if are_patches or not source.count:
            return False
        return why_no_img2col(self._soc, source.element, self._image_axes) is None

    def _product_by_img2col(self, op: ConvOp) -> SSAValue:
        """Windows times weights, which gives the channels last."""
        (batch, _, *image), groups = _shape(self._input), op.group_count
        outputs, channels, taps = _shape(op.weight)[0] // groups, _shape(op.weight)[1], prod(self._window)
        block = block_elements(tensor_type(op.input).element)
        planes, missing = ceil_div(channels, block), -channels % block
        pixels = self.reshape(self._input, (batch, groups, channels, prod(image)))
        if channels < block or not self._soc.cube.has_nd_to_nz:  # such pixels would be slow to load
            pixels = self._extended(pixels, 2, 0, missing)
        windows = self.add(fusion.Img2ColOp(self._transposed(pixels, (0, 1, 3, 2)), self._image_axes))
        weights = self._extended(self.reshape(op.weight, (groups * outputs, channels, taps)), 1, 0, missing)
        weights = self._transposed(
            self.reshape(weights, (groups * outputs, planes, block, taps)), (0, 1, 3, 2)
        )
        weights = self._transposed(self.reshape(weights, (groups, outputs, planes * taps * block)), (0, 2, 1))
        bias = op.bias and self.broadcast(
            self.reshape(op.bias, (groups, 1, outputs)), (batch, groups, prod(self._counts), outputs)
        )
        sums = self.add(ascend.MatmulOp(windows, weights, bias, op.result.type.element))
        return self._transposed(sums, (0, 1, 3, 2))

    def _product_of_views(self, op: ConvOp) -> SSAValue:
        """Weights times windows. Under a filter of one tap the windows are the input itself, which is read in place."""
        batch, groups, rank = _shape(self._input)[0], op.group_count, len(self._axes)
        outputs, depth = _shape(op.weight)[0] // groups, prod(_shape(op.weight)[1:])
        order = (rank, rank + 1, *range(rank), *range(rank + 2, 2 * rank + 2))
        windows = self._transposed(self._all_windows(self._padded(0)), order)
        windows = self.reshape(windows, (batch, groups, depth, prod(self._counts)))
        weights = self.reshape(op.weight, (groups, outputs, depth))
        bias = op.bias and self.broadcast(
            self.reshape(op.bias, (groups, outputs, 1)), (batch, groups, outputs, prod(self._counts))
        )
        return self.add(ascend.MatmulOp(weights, windows, bias, op.result.type.element))

    @property
    def _is_unrolled(self) -> bool:
        return prod(self._window) <= _MAX_UNROLLED_TAPS

    def _taps(self, fill: float) -> Iterator[SSAValue]:
        """For each tap, what it reads in every window. If they are many, one value with the taps as its first axes."""
        x = self._padded(fill)
        if not self._is_unrolled:
            yield self._all_windows(x)
            return
        shape, step = (*_shape(x)[:2], *self._counts), (1, 1, *(axis.stride for axis in self._axes))
        for tap in product(*map(range, self._window)):
            start = (at * axis.dilation for at, axis in zip(tap, self._axes, strict=True))
            yield self.add(ascend.ViewOp(x, (0, 0, *start), shape, step))

    def _combined(self, kind: Reduction, terms: Sequence[SSAValue]) -> SSAValue:
        """`terms` follow `_taps`."""
        if self._is_unrolled:
            return reduce(lambda a, b: self.add(fusion.function_op(kind.function, [a, b])), terms)
        rank = len(self._axes)
        return self.reshape(self.reduce(kind, terms[0], range(rank)), _shape(terms[0])[rank:])

    def _all_windows(self, padded: SSAValue) -> SSAValue:
        """As [*taps, batch, channels, *windows]."""
        shape = _shape(padded)
        batch, channel, *pitches = Access.dense(shape).strides
        taps = (pitch * axis.dilation for pitch, axis in zip(pitches, self._axes, strict=True))
        windows = (pitch * axis.stride for pitch, axis in zip(pitches, self._axes, strict=True))
        extents, strides = (*self._window, *shape[:2], *self._counts), (*taps, batch, channel, *windows)
        return self.add(ascend.AsStridedOp(self.reshape(padded, (prod(shape),)), extents, strides))

    def _padded(self, fill: float) -> SSAValue:
        """The input with all the padding that a window reads. It is stored, as each tap would cut it differently."""
        x = self._input
        for number, axis in enumerate(self._axes, 2):
            before, after = static((axis.before, axis.reach))
            x = self._extended(x, number, before, after, fill)
        return x if x is self._input else self.add(ascend.StoreOp(self.add(ascend.LoadOp(x))))

    def _extended(self, x: SSAValue, axis: int, before: int, after: int, fill: float = 0) -> SSAValue:
        def margin(extent: int) -> list[SSAValue]:
            value = np.array(fill, tensor_type(x).element.dtype)
            return (
                [self.add(ascend.ConstantOp(value, replaced(_shape(x), axis, extent)))] if extent > 0 else []
            )

        parts = [*margin(before), x, *margin(after)]
        return self.add(ascend.ConcatOp(parts, axis)) if len(parts) > 1 else x

    def _transposed(self, x: SSAValue, order: Sequence[int]) -> SSAValue:
        return self.add(ascend.TransposeOp(x, order))


def _shape(value: SSAValue) -> Extents:
    return tensor_type(value).static_shape
