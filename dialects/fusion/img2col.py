"""The op that makes a product a convolution."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import BLOCK, round_up
from ..ascend.base import require_gm, require_one_element, require_shape
from ..ascend.convolution import WINDOW_CLAUSES, SlidingAxis, SlidingWindowOp, window_properties
from ..elements import Array
from ..sizes import spell
from ..tensor import SizesAttr, TensorType, static, tensor_type
from .memory import static_type


@irdl_op_definition
class Img2ColOp(SlidingWindowOp):
    """The windows of images [*batch, pixels, channels], as matrices with a row for each window.

    ```mlir
    %a = fusion.img2col %x image [28, 28] window [3, 3] stride [2, 2] padding [[1, 1], [1, 1]]
        : !ascend.tensor<[2, 784, 24], f16> -> !ascend.tensor<[2, 196, 288], f16>
    ```

    The channels are completed with zeros to whole blocks of 32 bytes. The columns count the blocks, then the taps,
    and then the channels of a block. It stands between a read and the left operand of a product, and is never
    stored: the cube forms each part on its way from `l1` to `l0a`.
    """

    name = "fusion.img2col"

    input = operand_def(TensorType)
    image = prop_def(SizesAttr)
    window = prop_def(SizesAttr)

    assembly_format = (
        f"$input `image` custom<Sizes>($image) `window` custom<Sizes>($window) {WINDOW_CLAUSES} "
        "attr-dict `:` type($input) `->` type($result)"
    )

    def __init__(self, input: SSAValue, axes: Sequence[SlidingAxis]) -> None:
        properties = window_properties(
            [axis.stride for axis in axes],
            [(axis.before, axis.after) for axis in axes],
            [axis.dilation for axis in axes],
        )
        properties["image"] = SizesAttr(tuple(axis.extent for axis in axes))
        properties["window"] = SizesAttr(tuple(axis.window for axis in axes))
        source = tensor_type(input)
        result = source.with_(shape=_matrix_shape(source, axes))
        super().__init__(operands=[input], properties=properties, result_types=[result])

    @property
    def image_shape(self) -> Sequence[int]:
        return static(self.image.data)

    @property
    def sliding_axes(self) -> list[SlidingAxis]:
        return self._slide(self.window.data)

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        x, block = operands[0], BLOCK // self.result.type.element.size
        channels = x.shape[-1]
        images = np.moveaxis(x.reshape(-1, *self.image_shape, channels), -1, 1)
        images = np.pad(images, [(0, 0), (0, -channels % block), (0, 0), (0, 0)])
        windows = self._windows(images, 0)
        by_block = windows.reshape(len(windows), -1, block, *windows.shape[2:])
        return [by_block.transpose(0, 3, 4, 1, 5, 6, 2).reshape(self.result.type.static_shape)]

    def verify_types(self) -> None:
        require_gm(self)
        require_one_element(self)
        source, image = static_type(self.input), self.image.data
        sizes = (*image, *self.window.data, *(n for pair in self.padding or () for n in pair.data))
        if not all(isinstance(size, int) for size in sizes):
            raise VerifyException(f"the sizes of {self.name} must be numbers")
        if source.rank < 2 or source.element.bits < 8:
            raise VerifyException(f"{self.name} takes [*batch, pixels, channels] of 8 bits or more")
        if len(image) != 2 or min(self.image_shape) < 1 or prod(self.image_shape) != source.shape[-2]:
            raise VerifyException(
                f"image {spell(image)} must be the height and the width of {source.shape[-2]} pixels"
            )
        self._verify_sliding(self.window.data)
        require_shape(self, "result", self.result.type, _matrix_shape(source, self.sliding_axes))


def _matrix_shape(source: TensorType, axes: Sequence[SlidingAxis]) -> tuple[int, ...]:
    *batch, _, channels = source.static_shape
    windows, taps = prod(static(axis.count for axis in axes)), prod(static(axis.window for axis in axes))
    return *batch, windows, round_up(channels, BLOCK // source.element.size) * taps
