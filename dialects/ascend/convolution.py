"""The ops that slide a window over the last one or two axes of an NCW or NCHW tensor: conv and pool."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import auto
from functools import reduce
from math import prod
from typing import cast

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from xdsl.dialects.builtin import I64, ArrayAttr, IntegerAttr, UnitAttr, i64
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, Operation, SpacedOpaqueSyntaxAttribute, SSAValue
from xdsl.irdl import (
    ParsePropInAttrDict,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from ..arithmetic import accumulator_for, multiply_matrices, narrowed, widened
from ..elements import Array, Element
from ..interfaces import Approximate, GmOnly
from ..sizes import Size, ceil_divide, differ, exceeds, minimum, product, spell
from ..tensor import SizesAttr, TensorType, static, tensor_type
from .base import FLOATS, INTEGERS, AscendOp, require_element, require_gm, require_one_element, require_shape
from .directives import Axis, SizeLists, Sizes
from .matmul import require_product_types
from .reductions import Reduction

Padding = Sequence[tuple[Size, Size]]
"""For each axis that a window slides along, the elements added before it and after it."""

WINDOW_CLAUSES = (
    "(`stride` custom<Sizes>($stride)^)? (`padding` custom<SizeLists>($padding)^)? "
    "(`dilation` custom<Sizes>($dilation)^)?"
)


@dataclass(frozen=True)
class SlidingAxis:
    """How a window slides along one axis. Tap `t` of window `i` reads element `i*stride + t*dilation - before`."""

    extent: Size
    window: Size
    stride: int = 1
    dilation: int = 1
    before: Size = 0
    after: Size = 0
    ceil_mode: bool = False
    """Whether a last window may run past the padding, as long as it starts before the end of the elements."""

    @property
    def span(self) -> Size:
        """The distance that one window covers."""
        return self.dilation * (self.window - 1) + 1

    @property
    def count(self) -> Size:
        """How many windows there are."""
        room = self.before + self.extent + self.after - self.span
        if not self.ceil_mode:
            return room // self.stride + 1
        return minimum(
            ceil_divide(room, self.stride) + 1, ceil_divide(self.before + self.extent, self.stride)
        )

    @property
    def reach(self) -> Size:
        """How far past the last element the last window ends. It is negative if some elements go unread."""
        return (self.count - 1) * self.stride + self.span - self.before - self.extent

    def taps_inside(self, with_padding: bool) -> Array:
        """For each window, how many of its taps read an element, or else an element or padding."""
        count, window, before, extent, after = static(
            (self.count, self.window, self.before, self.extent, self.after)
        )
        starts = np.arange(count) * self.stride - before
        ends = (-before, extent + after) if with_padding else (0, extent)
        first, last = (np.clip(-((starts - end) // self.dilation), 0, window) for end in ends)
        return last - first


class SlidingWindowOp(AscendOp, ABC):
    """What `conv` and `pool` share. Without its clause, a stride or a dilation is 1, and there is no padding."""

    stride = opt_prop_def(SizesAttr)
    padding = opt_prop_def(ArrayAttr[SizesAttr])
    dilation = opt_prop_def(SizesAttr)
    result = result_def(TensorType)

    traits = traits_def(GmOnly())
    custom_directives = (Axis, Sizes, SizeLists)

    @property
    @abstractmethod
    def sliding_axes(self) -> list[SlidingAxis]:
        """The axes after the batch and the channels."""

    @property
    def image_shape(self) -> Sequence[Size]:
        """The extents of those axes."""
        return tensor_type(self.operands[0]).shape[2:]

    def _slide(self, window: Sequence[Size], ceil_mode: bool = False) -> list[SlidingAxis]:
        return _sliding_axes(
            self.image_shape,
            window,
            static(self.stride.data) if self.stride else (),
            [(before, after) for before, after in (pair.data for pair in self.padding or ())],
            static(self.dilation.data) if self.dilation else (),
            ceil_mode,
        )

    def _windows(self, x: Array, fill: float) -> Array:
        """`x` as [batch, channels, *windows, *taps]."""
        axes = self.sliding_axes
        margins = [static((axis.before, axis.reach)) for axis in axes]
        padded = np.pad(x, [(0, 0), (0, 0), *((a, max(b, 0)) for a, b in margins)], constant_values=fill)
        spans = static(axis.span for axis in axes)
        words = padded.view(f"u{x.itemsize}")  # NumPy cannot rebuild an ml_dtypes type
        every = sliding_window_view(words, spans, tuple(range(2, x.ndim))).view(x.dtype)
        starts = (slice(0, axis.count * axis.stride, axis.stride) for axis in axes)
        taps = (slice(None, None, axis.dilation) for axis in axes)
        return every[:, :, *starts, *taps]

    def _verify_windows(self, window: Sequence[Size], channels: Size) -> None:
        self._verify_sliding(window)
        batch, counts = tensor_type(self.operands[0]).shape[0], (axis.count for axis in self.sliding_axes)
        require_shape(self, "result", self.result.type, (batch, channels, *counts))

    def _verify_sliding(self, window: Sequence[Size]) -> None:
        count = len(self.image_shape)
        if len(window) != count or any(exceeds(1, extent) for extent in window):
            raise VerifyException(f"window {spell(window)} must have {count} extents of 1 or more")
        for keyword, steps in (("stride", self.stride), ("dilation", self.dilation)):
            if steps and [isinstance(step, int) and step > 0 for step in steps.data] != [True] * count:
                raise VerifyException(f"{keyword} {spell(steps.data)} must have {count} numbers of 1 or more")
        if self.padding is not None:
            pairs = [pair.data for pair in self.padding]
            if list(map(len, pairs)) != [2] * count or any(exceeds(0, n) for pair in pairs for n in pair):
                raise VerifyException(f"padding must have {count} pairs [before, after] of 0 or more")
        for number, axis in enumerate(self.sliding_axes, 2):
            if exceeds(1, axis.count):
                raise VerifyException(
                    f"on axis {number} the window spans {axis.span} elements, "
                    f"but with padding there are {axis.before + axis.extent + axis.after}"
                )

    def _verify_input(self) -> None:
        require_gm(self)
        if (rank := tensor_type(self.operands[0]).rank) not in (3, 4):
            raise VerifyException(f"the input of {self.name} must have rank 3 (NCW) or 4 (NCHW), not {rank}")


def _products_summed(op: Operation) -> Size:
    return product(tensor_type(op.operands[1]).shape[1:])


@irdl_op_definition
class ConvOp(SlidingWindowOp):
    """The cross-correlation of an NCW or NCHW tensor with weights [outputs, channels / groups, *window].

    ```mlir
    %y = ascend.conv %x, %w bias %b stride [2, 2] padding [[1, 1], [1, 1]] dilation [1, 1] groups 4
        : (!ascend.tensor<[n, 32, 28, 28], f16>, !ascend.tensor<[48, 8, 3, 3], f16>, !ascend.tensor<[48], f16>)
        -> !ascend.tensor<[n, 48, 14, 14], f16>
    ```

    Every clause is optional. `padding` adds zeros before and after each axis. Products and the bias accumulate in
    `f32` or `i32`. The bias and the result have that type or the operands'.
    """

    name = "ascend.conv"

    input = operand_def(TensorType)
    weight = operand_def(TensorType)
    bias = opt_operand_def(TensorType)
    groups = opt_prop_def(IntegerAttr[I64])

    traits = traits_def(Approximate(sum_length=_products_summed))
    assembly_format = (
        f"$input `,` $weight (`bias` $bias^)? {WINDOW_CLAUSES} (`groups` custom<Axis>($groups)^)? "
        "attr-dict `:` functional-type(operands, results)"
    )

    def __init__(
        self,
        input: SSAValue,
        weight: SSAValue,
        bias: SSAValue | None = None,
        *,
        stride: Sequence[int] = (),
        padding: Padding = (),
        dilation: Sequence[int] = (),
        groups: int = 1,
        element: Element | None = None,
    ) -> None:
        """By default the result has the operands' type."""
        source, (outputs, _, *window) = tensor_type(input), tensor_type(weight).shape
        counts = (axis.count for axis in _sliding_axes(source.shape[2:], window, stride, padding, dilation))
        super().__init__(
            operands=[input, weight, bias],
            properties={
                **window_properties(stride, padding, dilation),
                "groups": None if groups == 1 else IntegerAttr(groups, i64),
            },
            result_types=[source.with_(shape=(source.shape[0], outputs, *counts), element=element)],
        )

    @property
    def group_count(self) -> int:
        return 1 if self.groups is None else self.groups.value.data

    @property
    def is_depthwise(self) -> bool:
        """Whether there are several groups, each of one input channel."""
        return self.group_count > 1 and tensor_type(self.weight).shape[1] == 1

    @property
    def sliding_axes(self) -> list[SlidingAxis]:
        return self._slide(tensor_type(self.weight).shape[2:])

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        x, weight, *bias = map(widened, operands)
        result, groups, wide = self.result.type, self.group_count, accumulator_for(Element.of(x))
        (batch, outputs, *counts), depth = result.static_shape, prod(weight.shape[1:])
        # The img2col matrix of each group: a row for each channel and tap, and a column for each window.
        order = (0, 1, *range(x.ndim, x.ndim + len(counts)), *range(2, x.ndim))
        columns = self._windows(x, 0).transpose(order).reshape(batch, groups, depth, prod(counts))
        sums = multiply_matrices(weight.reshape(groups, outputs // groups, depth), columns, wide)
        with np.errstate(all="ignore"):
            if bias:
                sums += bias[0].astype(wide.dtype).reshape(groups, outputs // groups, 1)
        return [narrowed(sums, result.element).reshape(result.static_shape)]

    def verify_types(self) -> None:
        source, weight, groups = tensor_type(self.input), tensor_type(self.weight), self.group_count
        self._verify_input()
        if weight.rank != source.rank:
            raise VerifyException(
                f"the weight of {self.name} must have rank {source.rank}, not {weight.rank}"
            )
        sums = {"result": self.result.type, **({"bias": tensor_type(self.bias)} if self.bias else {})}
        require_product_types(self, source, weight, sums)
        outputs, per_group, *window = weight.shape
        if groups < 1 or differ(outputs % groups, 0):
            raise VerifyException(f"{outputs} output channels do not form {groups} groups")
        if differ(source.shape[1], per_group * groups):
            raise VerifyException(
                f"the input has {source.shape[1]} channels, but the weight reads {groups} times {per_group}"
            )
        if self.bias:
            require_shape(self, "bias", tensor_type(self.bias), [outputs])
        self._verify_windows(window, outputs)


class Pooling(StrEnum):
    MAX = auto()
    AVERAGE = auto()


@irdl_attr_definition
class PoolingAttr(EnumAttribute[Pooling], SpacedOpaqueSyntaxAttribute):
    """What `ascend.pool` takes of each window, such as `#ascend<pooling max>`."""

    name = "ascend.pooling"


def _is_average(op: Operation) -> bool:
    return cast(PoolOp, op).kind.data is Pooling.AVERAGE


def _taps(op: Operation) -> Size:
    return product(cast(PoolOp, op).window.data)


@irdl_op_definition
class PoolOp(SlidingWindowOp):
    """The `max` or the `average` of each window of an NCW or NCHW tensor, channel by channel.

    ```mlir
    %y = ascend.pool max %x window [3, 3] stride [2, 2] padding [[1, 1], [1, 1]] {ceil_mode}
        : !ascend.tensor<[n, 20, 30, 30], f16> -> !ascend.tensor<[n, 20, 16, 16], f16>
    ```

    `stride`, `padding` and `dilation` are optional. With `ceil_mode`, a last window may run past the padding if it
    starts before the end of the elements. A `max` ignores padding. An `average` sums in `f32`, and divides by the
    number of elements in the window, which with `count_padding` includes the padding.
    """

    name = "ascend.pool"

    kind = prop_def(PoolingAttr)
    input = operand_def(TensorType)
    window = prop_def(SizesAttr)
    ceil_mode = opt_prop_def(UnitAttr)
    count_padding = opt_prop_def(UnitAttr)

    traits = traits_def(Approximate(sum_length=_taps, when=_is_average))
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = (
        f"$kind $input `window` custom<Sizes>($window) {WINDOW_CLAUSES} "
        "attr-dict `:` type($input) `->` type($result)"
    )

    def __init__(
        self,
        kind: Pooling,
        input: SSAValue,
        window: Sequence[Size],
        *,
        stride: Sequence[int] = (),
        padding: Padding = (),
        dilation: Sequence[int] = (),
        ceil_mode: bool = False,
        count_padding: bool = False,
    ) -> None:
        source = tensor_type(input)
        counts = (
            axis.count
            for axis in _sliding_axes(source.shape[2:], window, stride, padding, dilation, ceil_mode)
        )
        super().__init__(
            operands=[input],
            properties={
                "kind": PoolingAttr(kind),
                "window": SizesAttr(tuple(window)),
                **window_properties(stride, padding, dilation),
                "ceil_mode": UnitAttr() if ceil_mode else None,
                "count_padding": UnitAttr() if count_padding else None,
            },
            result_types=[source.with_(shape=(*source.shape[:2], *counts))],
        )

    @property
    def sliding_axes(self) -> list[SlidingAxis]:
        return self._slide(self.window.data, self.ceil_mode is not None)

    def divisors(self) -> Array:
        """What an average divides the sum of each window by. It has the result's axes after the channels."""
        taps = [axis.taps_inside(self.count_padding is not None) for axis in self.sliding_axes]
        return reduce(np.multiply.outer, taps)

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        x, result = widened(operands[0]), self.result.type
        reduction = Reduction.ADD if _is_average(self) else Reduction.MAX
        windows = self._windows(x, reduction.identity(result.element))
        pooled = reduction.apply(windows, tuple(range(x.ndim, windows.ndim))).reshape(result.static_shape)
        with np.errstate(all="ignore"):
            return [narrowed(pooled / self.divisors() if _is_average(self) else pooled, result.element)]

    def verify_types(self) -> None:
        source = tensor_type(self.input)
        self._verify_input()
        require_one_element(self)
        require_element(self, "input", source, *FLOATS, *(() if _is_average(self) else INTEGERS))
        if self.count_padding is not None and not _is_average(self):
            raise VerifyException("count_padding applies only to an average")
        self._verify_windows(self.window.data, source.shape[1])


def _sliding_axes(
    image: Sequence[Size],
    window: Sequence[Size],
    stride: Sequence[int],
    padding: Padding,
    dilation: Sequence[int],
    ceil_mode: bool = False,
) -> list[SlidingAxis]:
    ones, none = [1] * len(window), [(0, 0)] * len(window)
    columns = zip(image, window, stride or ones, dilation or ones, padding or none, strict=False)
    return [
        SlidingAxis(extent, taps, step, spacing, before, after, ceil_mode)
        for extent, taps, step, spacing, (before, after) in columns
    ]


def window_properties(
    stride: Sequence[int], padding: Padding, dilation: Sequence[int]
) -> dict[str, Attribute | None]:
    is_padded = any(margin != 0 for pair in padding for margin in pair)
    return {
        "stride": SizesAttr(tuple(stride)) if set(stride) - {1} else None,
        "padding": ArrayAttr(SizesAttr(tuple(pair)) for pair in padding) if is_padded else None,
        "dilation": SizesAttr(tuple(dilation)) if set(dilation) - {1} else None,
    }
