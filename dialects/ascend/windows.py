"""The ops that read all of a tensor, or a window of it, into the same memory or another."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterable, Sequence
from typing import ClassVar

import numpy as np
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import (
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.pattern_rewriter import RewritePattern
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import Memory
from ..elements import Array
from ..interfaces import CseInterface, IdentityInterface, StridedInterface
from ..layout import Layout
from ..sizes import Size, exceeds, spell
from ..tensor import SizesAttr, TensorType, static, tensor_type
from .base import (
    AscendOp,
    require_memory,
    require_one_element,
    require_one_memory,
    require_rank,
    require_shape,
)
from .directives import Sizes

_ON_CHIP = tuple(memory for memory in Memory if memory is not Memory.GM)


class WholeCopyOp(AscendOp, StridedInterface, ABC):
    """A copy of a whole tensor."""

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return operands

    def restride(self, operand: Layout, shapes: Sequence[Sequence[Size]]) -> Sequence[Layout]:
        return [Layout(tuple(shapes[0]), operand.strides, operand.offset)]


class _TransferOp(WholeCopyOp, ABC):
    SOURCES: ClassVar[tuple[Memory, ...]]
    DESTINATION: ClassVar[Memory]

    input = operand_def(TensorType)
    result = result_def(TensorType)

    assembly_format = "$input attr-dict `:` type($input) `->` type($result)"

    def __init__(self, input: SSAValue) -> None:
        super().__init__(operands=[input], result_types=[tensor_type(input).with_(memory=self.DESTINATION)])

    def verify_types(self) -> None:
        require_one_element(self)
        require_memory(self, "operand", tensor_type(self.input), *self.SOURCES)
        require_memory(self, "result", self.result.type, self.DESTINATION)
        require_shape(self, "result", self.result.type, tensor_type(self.input).shape)


@irdl_op_definition
class LoadOp(_TransferOp):
    """All of a `gm` tensor, in `ub`.

    ```mlir
    %a = ascend.load %x : !ascend.tensor<[n, 15], f32> -> !ascend.tensor<[n, 15], f32, ub>
    ```
    """

    name = "ascend.load"

    SOURCES: ClassVar = (Memory.GM,)
    DESTINATION: ClassVar = Memory.UB


@irdl_op_definition
class StoreOp(_TransferOp):
    """A tensor in `ub` or `l0c`, as a new tensor in `gm`.

    ```mlir
    %y = ascend.store %a : !ascend.tensor<[n, 15], f32, ub> -> !ascend.tensor<[n, 15], f32>
    ```
    """

    name = "ascend.store"

    SOURCES: ClassVar = (Memory.UB, Memory.L0C)
    DESTINATION: ClassVar = Memory.GM


class _AllocatesResult(MemoryEffect):
    """Keeps the stock `cse` from merging two such ops, and still lets `dce` remove one."""

    @classmethod
    def get_effects(cls, op: Operation) -> frozenset[EffectInstance]:
        return frozenset({EffectInstance(MemoryEffectKind.ALLOC, op.results[0])})


@irdl_op_definition
class Ub2UbOp(WholeCopyOp, CseInterface):
    """A copy into a `ub` buffer of its own. No rewrite merges two of them.

    ```mlir
    %b = ascend.ub2ub %a : !ascend.tensor<[n, 15], f32, ub>
    ```
    """

    name = "ascend.ub2ub"

    T: ClassVar = VarConstraint("T", base(TensorType))

    input = operand_def(T)
    result = result_def(T)

    traits = traits_def(_AllocatesResult())
    assembly_format = "$input attr-dict `:` type($result)"

    def __init__(self, input: SSAValue) -> None:
        super().__init__(operands=[input], result_types=[input.type])

    def why_not_merged(self) -> str:
        return "each ub2ub keeps a buffer of its own"

    def verify_types(self) -> None:
        require_memory(self, "operand", self.result.type, Memory.UB)


class WindowOp(AscendOp, StridedInterface, ABC):
    """A window of a tensor. `from` is in the coordinates of the operand's `origin`."""

    READS_WINDOWS: ClassVar = True

    input = operand_def(TensorType)
    start = prop_def(SizesAttr, prop_name="from")
    result = result_def(TensorType)

    custom_directives = (Sizes,)

    def __init__(self, input: SSAValue, start: Iterable[Size], shape: Iterable[Size], memory: Memory) -> None:
        super().__init__(
            operands=[input],
            properties={"from": SizesAttr(tuple(start))},
            result_types=[tensor_type(input).with_(shape=shape, memory=memory)],
        )

    @property
    def corner(self) -> tuple[Size, ...]:
        """The index in the operand of the window's first element."""
        return tuple(a - b for a, b in zip(self.start.data, tensor_type(self.input).origin, strict=True))

    @property
    def steps(self) -> tuple[Size, ...]:
        return (1,) * len(self.start.data)

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        shape = self.result.type.static_shape
        if 0 in shape:
            return [np.empty(shape, operands[0].dtype)]
        onwards = (
            slice(first, None, step)
            for first, step in zip(static(self.corner), static(self.steps), strict=True)
        )
        return [operands[0][(*onwards, ...)][(*map(slice, shape), ...)]]

    def restride(self, operand: Layout, shapes: Sequence[Sequence[Size]]) -> Sequence[Layout]:
        return [operand.window(self.corner, shapes[0], self.steps)]

    def verify_types(self) -> None:
        source, result = tensor_type(self.input), self.result.type
        require_one_element(self)
        require_rank("from", self.start.data, source.rank)
        require_rank("step", self.steps, source.rank)
        require_rank("the result's shape", result.shape, source.rank)
        if 0 in self.steps:
            raise VerifyException(f"step {spell(self.steps)} has a 0; ascend.broadcast repeats elements")
        spans = zip(self.corner, self.steps, result.shape, source.shape, source.origin, strict=True)
        for axis, (first, step, extent, size, origin) in enumerate(spans):
            last = first + step * (extent - 1)
            if exceeds(extent, 0) and any(exceeds(0, at) or exceeds(at + 1, size) for at in (first, last)):
                raise VerifyException(
                    f"on axis {axis} the window runs from {first + origin} to {last + origin}, "
                    f"but the operand has {size} elements from {origin}"
                )


@irdl_op_definition
class CopyInOp(WindowOp):
    """A window of a `gm` tensor, in `ub` or `l1`.

    ```mlir
    %a = ascend.copy_in %x from [8, 0] : !ascend.tensor<[32, 16], f16> -> !ascend.tensor<[16, 16], f16, l1>
    ```
    """

    name = "ascend.copy_in"

    assembly_format = "$input `from` custom<Sizes>($from) attr-dict `:` type($input) `->` type($result)"

    def verify_types(self) -> None:
        require_memory(self, "operand", tensor_type(self.input), Memory.GM)
        require_memory(self, "result", self.result.type, Memory.UB, Memory.L1)
        super().verify_types()


@irdl_op_definition
class MoveOp(WindowOp, CseInterface):
    """A window of a tensor in one on-chip memory, in another. The chip must have the path.

    ```mlir
    %b = ascend.move %a from [0, 0] : !ascend.tensor<[16, 32], f16, l1> -> !ascend.tensor<[16, 16], f16, l0a>
    ```
    """

    name = "ascend.move"

    assembly_format = "$input `from` custom<Sizes>($from) attr-dict `:` type($input) `->` type($result)"

    def why_not_merged(self) -> str | None:
        # Holding a small L0 buffer for longer costs more than the second copy.
        return "moves out of l1 never merge" if tensor_type(self.input).memory is Memory.L1 else None

    def verify_types(self) -> None:
        require_memory(self, "operand", tensor_type(self.input), *_ON_CHIP)
        require_memory(self, "result", self.result.type, *_ON_CHIP)
        if tensor_type(self.input).memory is self.result.type.memory:
            raise VerifyException(f"ascend.move stays in {self.result.type.memory}; use ascend.view for that")
        super().verify_types()


@irdl_op_definition
class ViewOp(WindowOp, IdentityInterface, CseInterface):
    """A window in the same memory. `step` is optional and may be negative.

    ```mlir
    %b = ascend.view %a from [0, 1] step [1, 2] : !ascend.tensor<[n, 64], f32> -> !ascend.tensor<[n, 32], f32>
    ```
    """

    name = "ascend.view"

    step = opt_prop_def(SizesAttr)

    assembly_format = (
        "$input `from` custom<Sizes>($from) (`step` custom<Sizes>($step)^)? "
        "attr-dict `:` type($input) `->` type($result)"
    )

    def __init__(
        self, input: SSAValue, start: Iterable[Size], shape: Iterable[Size], step: Sequence[Size] = ()
    ) -> None:
        super().__init__(input, start, shape, tensor_type(input).memory)
        if any(each != 1 for each in step):
            self.step = SizesAttr(tuple(step))

    @property
    def steps(self) -> tuple[Size, ...]:
        return super().steps if self.step is None else self.step.data

    def is_identity(self) -> bool:
        axes = zip(self.corner, self.steps, self.result.type.shape, strict=True)
        return all(first == 0 and (step == 1 or extent == 1) for first, step, extent in axes)

    def why_not_merged(self) -> str:
        return "views never merge"

    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        from ...transforms.ascend.canonicalize import FoldViewOfView

        return FoldViewOfView(), *super().get_canonicalization_patterns()

    def verify_types(self) -> None:
        require_one_memory(self)
        super().verify_types()
