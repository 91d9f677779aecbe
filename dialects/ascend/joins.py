"""The ops that put tensors side by side, and the one that takes them apart."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate, combinations

import numpy as np
from xdsl.dialects.builtin import I64, ArrayAttr, IntegerAttr, UnitAttr, i64
from xdsl.ir import SSAValue
from xdsl.irdl import (
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    var_operand_def,
    var_result_def,
)
from xdsl.pattern_rewriter import RewritePattern
from xdsl.utils.exceptions import VerifyException

from ..elements import Array
from ..interfaces import CseInterface, IdentityInterface, PiecewiseInterface, StridedInterface
from ..layout import Layout, replaced
from ..sizes import Size, differ, exceeds, spell, total
from ..tensor import SizesAttr, TensorType, static, tensor_type
from .base import AscendOp, require_axis, require_one_element, require_one_memory, require_rank
from .directives import Axis, SizeLists

_MAX_SYMBOLIC_PIECES = 256


@irdl_op_definition
class ConcatOp(AscendOp, PiecewiseInterface, IdentityInterface):
    """Joins tensors of one element type along `dim`. Inputs may be empty.

    ```mlir
    %c = ascend.concat %a, %b dim 1
        : (!ascend.tensor<[n, 3], f32>, !ascend.tensor<[n, m], f32>) -> !ascend.tensor<[n, m + 3], f32>
    ```

    With `no_reuse_inputs`, each input owns a private buffer for the whole kernel, in input order.
    """

    name = "ascend.concat"

    inputs = var_operand_def(TensorType)
    dim = prop_def(IntegerAttr[I64])
    no_reuse_inputs = opt_prop_def(UnitAttr)
    result = result_def(TensorType)

    irdl_options = (ParsePropInAttrDict(),)
    custom_directives = (Axis,)
    assembly_format = "$inputs `dim` custom<Axis>($dim) attr-dict `:` functional-type(operands, results)"

    def __init__(self, inputs: Sequence[SSAValue], dim: int) -> None:
        first = tensor_type(inputs[0])
        shape = replaced(first.shape, dim, total(tensor_type(value).shape[dim] for value in inputs))
        super().__init__(
            operands=[inputs],
            properties={"dim": IntegerAttr(dim, i64)},
            result_types=[first.with_(shape=shape)],
        )

    @property
    def axis(self) -> int:
        return self.dim.value.data

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [np.concatenate(operands, self.axis)]

    def corners(self) -> Sequence[Sequence[Size]]:
        return _corners([tensor_type(value).shape for value in self.inputs], self.axis)

    @property
    def has_private_inputs(self) -> bool:
        return self.no_reuse_inputs is not None

    def is_identity(self) -> bool:
        return not self.has_private_inputs

    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        from ...transforms.ascend.canonicalize import FlattenConcat

        return *super().get_canonicalization_patterns(), FlattenConcat()

    def verify_types(self) -> None:
        parts = [tensor_type(value) for value in self.inputs]
        _verify_parts(self, "input", parts, self.result.type, self.axis)


@irdl_op_definition
class SplitOp(AscendOp, StridedInterface, IdentityInterface):
    """The inverse of `concat`.

    ```mlir
    %a, %b = ascend.split %c dim 1
        : (!ascend.tensor<[n, 5], f32>) -> (!ascend.tensor<[n, 3], f32>, !ascend.tensor<[n, 2], f32>)
    ```
    """

    name = "ascend.split"

    input = operand_def(TensorType)
    dim = prop_def(IntegerAttr[I64])
    outputs = var_result_def(TensorType)

    custom_directives = (Axis,)
    assembly_format = "$input `dim` custom<Axis>($dim) attr-dict `:` functional-type(operands, results)"

    def __init__(self, input: SSAValue, dim: int, extents: Iterable[Size]) -> None:
        whole = tensor_type(input)
        parts = [whole.with_(shape=replaced(whole.shape, dim, extent)) for extent in extents]
        super().__init__(operands=[input], properties={"dim": IntegerAttr(dim, i64)}, result_types=[parts])

    @property
    def axis(self) -> int:
        return self.dim.value.data

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        ends = list(accumulate(part.type.static_shape[self.axis] for part in self.outputs))
        return np.split(operands[0], ends[:-1], self.axis)

    def restride(self, operand: Layout, shapes: Sequence[Sequence[Size]]) -> Sequence[Layout]:
        return list(map(operand.window, _corners(shapes, self.axis), shapes))

    def is_identity(self) -> bool:
        return True

    def verify_types(self) -> None:
        parts = [part.type for part in self.outputs]
        _verify_parts(self, "result", parts, tensor_type(self.input), self.axis)


@irdl_op_definition
class AssembleOp(AscendOp, PiecewiseInterface, IdentityInterface, CseInterface):
    """One tensor from pieces that cover it and do not overlap. `at` is in the coordinates of its `origin`.

    ```mlir
    %c = ascend.assemble %a, %b at [[0, 0], [16, 0]]
        : (!ascend.tensor<[16, 8], f32>, !ascend.tensor<[4, 8], f32>) -> !ascend.tensor<[20, 8], f32>
    ```
    """

    name = "ascend.assemble"

    inputs = var_operand_def(TensorType)
    at = prop_def(ArrayAttr[SizesAttr])
    result = result_def(TensorType)

    custom_directives = (SizeLists,)
    assembly_format = "$inputs `at` custom<SizeLists>($at) attr-dict `:` functional-type(operands, results)"

    def __init__(
        self, inputs: Sequence[SSAValue], at: Sequence[Sequence[Size]], shape: Iterable[Size] | None = None
    ) -> None:
        """Without `shape`, the result ends where the pieces do. Symbolic pieces may need it."""
        first = tensor_type(inputs[0])
        if shape is None:
            ends: list[Size] = [0] * first.rank
            for value, corner in zip(inputs, at, strict=True):
                for axis, (start, extent) in enumerate(zip(corner, tensor_type(value).shape, strict=True)):
                    if not exceeds(ends[axis] + 1, start + extent):
                        ends[axis] = start + extent
            shape = ends
        corners = ArrayAttr(SizesAttr(tuple(corner)) for corner in at)
        super().__init__(
            operands=[inputs], properties={"at": corners}, result_types=[first.with_(shape=shape)]
        )

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        whole = np.empty(self.result.type.static_shape, self.result.type.element.dtype)
        for piece, corner in zip(operands, self.corners(), strict=True):
            whole[tuple(slice(at, at + n) for at, n in zip(static(corner), piece.shape, strict=True))] = piece
        return [whole]

    def corners(self) -> Sequence[Sequence[Size]]:
        origin = self.result.type.origin
        return [tuple(a - b for a, b in zip(at.data, origin, strict=True)) for at in self.at]

    def is_identity(self) -> bool:
        return True

    def cse_key(self) -> Hashable:
        """Neither the order of the pieces nor the origin matters."""
        return frozenset(zip(self.inputs, map(tuple, self.corners()), strict=True))

    def verify_types(self) -> None:
        whole, pieces = self.result.type, [tensor_type(value) for value in self.inputs]
        require_one_element(self)
        require_one_memory(self)
        if not pieces or len(self.at) != len(pieces):
            raise VerifyException(
                f"ascend.assemble has {len(pieces)} pieces and {len(self.at)} places for them"
            )
        for at, piece in zip(self.at, pieces, strict=True):
            require_rank("at", at.data, whole.rank)
            require_rank("a piece's shape", piece.shape, whole.rank)
        starts = self.corners()
        ends = [
            [a + n for a, n in zip(at, p.shape, strict=True)] for at, p in zip(starts, pieces, strict=True)
        ]
        for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
            if any(exceeds(0, at) for at in start) or any(map(exceeds, end, whole.shape)):
                raise VerifyException(
                    f"piece {index}, of shape {spell(pieces[index].shape)} at {spell(self.at.data[index].data)}, "
                    f"leaves a result of shape {spell(whole.shape)} from {spell(whole.origin)}"
                )
        if pair := _first_overlap(starts, ends):
            raise VerifyException(f"pieces {pair[0]} and {pair[1]} overlap")
        if differ(covered := total(piece.count for piece in pieces), whole.count):
            raise VerifyException(f"the pieces cover {covered} of the result's {whole.count} elements")


def _corners(shapes: Sequence[Sequence[Size]], axis: int) -> list[tuple[Size, ...]]:
    zeros = (0,) * len(shapes[0])
    starts = accumulate((shape[axis] for shape in shapes[:-1]), initial=0)
    return [replaced(zeros, axis, start) for start in starts]


def _verify_parts(op: AscendOp, role: str, parts: Sequence[TensorType], whole: TensorType, axis: int) -> None:
    if not parts:
        raise VerifyException(f"{op.name} needs at least one {role}")
    require_one_element(op)
    require_one_memory(op)
    require_axis(axis, whole)
    for index, part in enumerate(parts):
        if part.rank != whole.rank:
            raise VerifyException(f"{role} {index} has rank {part.rank}, but the whole has rank {whole.rank}")
        for other, extent in enumerate(part.shape):
            for name, like in ((f"{role} 0", parts[0]), ("the whole", whole)):
                if other != axis and differ(extent, like.shape[other]):
                    raise VerifyException(
                        f"on axis {other}, {role} {index} has extent {extent} but {name} has {like.shape[other]}"
                    )
    if differ(extent := total(part.shape[axis] for part in parts), whole.shape[axis]):
        raise VerifyException(f"on axis {axis} the {role}s add up to {extent}, not {whole.shape[axis]}")


def _first_overlap(
    starts: Sequence[Sequence[Size]], ends: Sequence[Sequence[Size]]
) -> tuple[int, int] | None:
    """Two boxes that provably share an element."""
    if all(isinstance(size, int) for corner in (*starts, *ends) for size in corner):
        low, high = np.array(starts, np.int64), np.array(ends, np.int64)
        for index in range(1, len(starts)):
            shared = np.maximum(low[:index], low[index]) < np.minimum(high[:index], high[index])
            if (found := np.flatnonzero(shared.all(axis=1))).size:
                return int(found[0]), index
        return None
    for pair in combinations(range(min(len(starts), _MAX_SYMBOLIC_PIECES)), 2):
        if all(all(map(exceeds, ends[a], starts[b])) for a in pair for b in pair):
            return pair
    return None
