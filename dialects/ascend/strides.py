"""The ops that rearrange a tensor by changing its strides: reshape, transpose, broadcast and as_strided."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, result_def, traits_def
from xdsl.pattern_rewriter import RewritePattern
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import Memory
from ..elements import Array, Element
from ..interfaces import GmOnly, IdentityInterface, StridedInterface
from ..layout import Layout, overlaps_itself
from ..sizes import Proof, Size, at_most, differ, exceeds, spell, total
from ..tensor import SizesAttr, TensorType, static, tensor_type
from .base import (
    AscendOp,
    require_gm,
    require_memory,
    require_one_element,
    require_one_memory,
    require_rank,
    require_shape,
    require_whole_bytes,
)
from .directives import OneSize, Sizes


class _RestrideOp(AscendOp, StridedInterface, IdentityInterface, ABC):
    input = operand_def(TensorType)
    result = result_def(TensorType)

    def __init__(self, input: SSAValue, shape: Iterable[Size]) -> None:
        super().__init__(operands=[input], result_types=[tensor_type(input).with_(shape=shape)])

    def verify_types(self) -> None:
        require_one_element(self)
        require_one_memory(self)


@irdl_op_definition
class ReshapeOp(_RestrideOp):
    """The same elements in row-major order.

    ```mlir
    %b = ascend.reshape %a : !ascend.tensor<[n, 64], f32> -> !ascend.tensor<[n, 32, 2], f32>
    ```
    """

    name = "ascend.reshape"

    assembly_format = "$input attr-dict `:` type($input) `->` type($result)"

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [operands[0].reshape(self.result.type.static_shape)]

    def restride(self, operand: Layout, shapes: Sequence[Sequence[Size]]) -> Sequence[Layout] | None:
        layout = operand.reshaped(shapes[0])
        return None if layout is None else [layout]

    def is_identity(self) -> bool:
        return True

    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        from ...transforms.ascend.canonicalize import FoldReshapeOfReshape

        return FoldReshapeOfReshape(), *super().get_canonicalization_patterns()

    def verify_types(self) -> None:
        super().verify_types()
        before, after = tensor_type(self.input).count, self.result.type.count
        if differ(before, after):
            raise VerifyException(f"ascend.reshape cannot turn {before} elements into {after}")


@irdl_op_definition
class ReinterpretOp(AscendOp, IdentityInterface):
    """The row-major, little-endian bytes of a `gm` tensor, as a tensor of any type and shape that has as many.

    ```mlir
    %b = ascend.reinterpret %a : !ascend.tensor<[n, 8], f32> -> !ascend.tensor<[n, 32], ui8>
    ```
    """

    name = "ascend.reinterpret"

    input = operand_def(TensorType)
    result = result_def(TensorType)

    traits = traits_def(GmOnly())
    assembly_format = "$input attr-dict `:` type($input) `->` type($result)"

    def __init__(self, input: SSAValue, shape: Iterable[Size], to: Element) -> None:
        super().__init__(operands=[input], result_types=[TensorType(shape, to)])

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        flat, result = np.ascontiguousarray(operands[0]).reshape(-1), self.result.type
        return [flat.view(result.element.dtype).reshape(result.static_shape)]

    def is_identity(self) -> bool:
        return True

    def verify_types(self) -> None:
        require_gm(self)
        require_whole_bytes(self)
        before, after = (
            each.count * each.element.size for each in (tensor_type(self.input), self.result.type)
        )
        if differ(before, after):
            raise VerifyException(f"ascend.reinterpret cannot turn {before} bytes into {after}")


@irdl_op_definition
class TransposeOp(_RestrideOp):
    """Axis `i` of the result is axis `perm[i]` of the operand, as in `numpy.transpose`.

    ```mlir
    %b = ascend.transpose %a perm [1, 0] : !ascend.tensor<[n, 64], f32> -> !ascend.tensor<[64, n], f32>
    ```
    """

    name = "ascend.transpose"

    perm = prop_def(SizesAttr)

    custom_directives = (Sizes,)
    assembly_format = "$input `perm` custom<Sizes>($perm) attr-dict `:` type($input) `->` type($result)"

    def __init__(self, input: SSAValue, perm: Sequence[int]) -> None:
        super().__init__(input, (tensor_type(input).shape[axis] for axis in perm))
        self.perm = SizesAttr(tuple(perm))

    @property
    def axes(self) -> tuple[int, ...]:
        return static(self.perm.data)

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [operands[0].transpose(self.axes)]

    def restride(self, operand: Layout, shapes: Sequence[Sequence[Size]]) -> Sequence[Layout]:
        return [Layout(tuple(shapes[0]), tuple(operand.strides[axis] for axis in self.axes), operand.offset)]

    def is_identity(self) -> bool:
        order = [axis for axis in self.axes if self.result.type.shape[axis] != 1]
        return order == sorted(order)

    def verify_types(self) -> None:
        super().verify_types()
        source = tensor_type(self.input)
        if len(self.perm.data) != source.rank or set(self.perm.data) != set(range(source.rank)):
            raise VerifyException(f"perm {spell(self.perm.data)} is not an order of the {source.rank} axes")
        require_shape(self, "result", self.result.type, [source.shape[axis] for axis in self.axes])


@irdl_op_definition
class BroadcastOp(_RestrideOp):
    """Repeats the operand along new leading axes and axes of extent 1, as `numpy.broadcast_to` does.

    ```mlir
    %b = ascend.broadcast %a : !ascend.tensor<[1, 64], f32> -> !ascend.tensor<[2, n, 64], f32>
    ```
    """

    name = "ascend.broadcast"

    assembly_format = "$input attr-dict `:` type($input) `->` type($result)"

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [np.broadcast_to(operands[0], self.result.type.static_shape)]

    def restride(self, operand: Layout, shapes: Sequence[Sequence[Size]]) -> Sequence[Layout]:
        added = len(shapes[0]) - len(operand.shape)
        kept = zip(operand.shape, shapes[0][added:], operand.strides, strict=True)
        strides = (0 if before == 1 != after else stride for before, after, stride in kept)
        return [Layout(tuple(shapes[0]), (*[0] * added, *strides), operand.offset)]

    def is_identity(self) -> bool:
        return True

    def verify_types(self) -> None:
        super().verify_types()
        before, after = tensor_type(self.input).shape, self.result.type.shape
        pairs = zip(reversed(before), reversed(after), strict=False)
        if len(before) > len(after) or any(differ(old, 1) and differ(old, new) for old, new in pairs):
            raise VerifyException(f"shape {spell(before)} does not broadcast to {spell(after)}")


@irdl_op_definition
class AsStridedOp(_RestrideOp):
    """Any strided view of a rank-1 `gm` tensor. The offset and strides count elements.

    ```mlir
    %b = ascend.as_strided %a offset 4 strides [8, 1] : !ascend.tensor<[64], f32> -> !ascend.tensor<[4, 3], f32>
    ```
    """

    name = "ascend.as_strided"

    offset = prop_def(SizesAttr)
    strides = prop_def(SizesAttr)

    traits = traits_def(GmOnly())
    custom_directives = (OneSize, Sizes)
    assembly_format = (
        "$input `offset` custom<OneSize>($offset) `strides` custom<Sizes>($strides) "
        "attr-dict `:` type($input) `->` type($result)"
    )

    def __init__(
        self, input: SSAValue, shape: Iterable[Size], strides: Iterable[Size], offset: Size = 0
    ) -> None:
        super().__init__(input, shape)
        self.offset, self.strides = SizesAttr((offset,)), SizesAttr(tuple(strides))

    @property
    def layout(self) -> Layout:
        return Layout(self.result.type.shape, self.strides.data, total(self.offset.data))

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [_strided_view(np.ascontiguousarray(operands[0]), self.layout)]

    def restride(self, operand: Layout, shapes: Sequence[Sequence[Size]]) -> Sequence[Layout]:
        (unit,) = operand.strides
        strides = tuple(stride * unit for stride in self.strides.data)
        return [Layout(tuple(shapes[0]), strides, operand.offset + self.layout.offset * unit)]

    def is_identity(self) -> bool:
        return self.layout.offset == 0 and self.layout.strides == (1,)

    def verify_types(self) -> None:
        super().verify_types()
        _verify_view(self, tensor_type(self.input), self.layout)


@irdl_op_definition
class AsStridedScatterOp(AscendOp):
    """`base` with one strided view of it replaced by `input`. The view must not overlap itself.

    ```mlir
    %b = ascend.as_strided_scatter %x into %base offset 4 strides [8, 1]
        : (!ascend.tensor<[4, 3], f32>, !ascend.tensor<[64], f32>) -> !ascend.tensor<[64], f32>
    ```
    """

    name = "ascend.as_strided_scatter"

    input = operand_def(TensorType)
    base = operand_def(TensorType)
    offset = prop_def(SizesAttr)
    strides = prop_def(SizesAttr)
    result = result_def(TensorType)

    custom_directives = (OneSize, Sizes)
    assembly_format = (
        "$input `into` $base `offset` custom<OneSize>($offset) `strides` custom<Sizes>($strides) "
        "attr-dict `:` functional-type(operands, results)"
    )

    def __init__(self, input: SSAValue, base: SSAValue, strides: Iterable[Size], offset: Size = 0) -> None:
        properties = {"offset": SizesAttr((offset,)), "strides": SizesAttr(tuple(strides))}
        super().__init__(operands=[input, base], properties=properties, result_types=[base.type])

    @property
    def layout(self) -> Layout:
        return Layout(tensor_type(self.input).shape, self.strides.data, total(self.offset.data))

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        result = operands[1].copy()
        _strided_view(result, self.layout)[...] = operands[0]
        return [result]

    def verify_types(self) -> None:
        require_one_element(self)
        require_one_memory(self)
        _verify_view(self, tensor_type(self.base), self.layout)
        require_shape(self, "result", self.result.type, tensor_type(self.base).shape)
        shape, strides = self.layout.shape, self.layout.strides
        is_static = all(isinstance(size, int) for size in shape + strides)
        if is_static and overlaps_itself(static(shape), static(strides)):
            raise VerifyException(
                f"strides {spell(strides)} make a view of shape {spell(shape)} overlap itself"
            )


def _strided_view(storage: Array, layout: Layout) -> Array:
    shape, (offset, *strides) = static(layout.shape), static((layout.offset, *layout.strides))
    if 0 in shape:
        return np.empty(shape, storage.dtype)
    words = storage.view(f"u{storage.itemsize}")[offset:]  # as_strided cannot rebuild an ml_dtypes type
    steps = [
        stride * storage.itemsize if extent > 1 else 0 for extent, stride in zip(shape, strides, strict=True)
    ]
    return as_strided(words, shape, steps).view(storage.dtype)


def _verify_view(op: AscendOp, storage: TensorType, layout: Layout) -> None:
    require_memory(op, "storage", storage, Memory.GM)
    if storage.rank != 1:
        raise VerifyException(f"the storage of {op.name} must have rank 1, not {storage.rank}")
    require_rank("strides", layout.strides, len(layout.shape))
    if not all(exceeds(extent, 0) for extent in layout.shape):
        return
    reaches = [(extent - 1) * stride for extent, stride in zip(layout.shape, layout.strides, strict=True)]
    lowest = layout.offset + total(reach for reach in reaches if at_most(reach, 0) is Proof.YES)
    highest = layout.offset + total(reach for reach in reaches if at_most(0, reach) is Proof.YES)
    if exceeds(0, lowest) or exceeds(highest + 1, storage.shape[0]):
        raise VerifyException(
            f"the view reaches from element {lowest} to {highest}, but the storage has {storage.shape[0]}"
        )
