"""The ops that read and write at positions that are data: gather and scatter.

Both take index tensors of one shape, one for each of a run of adjacent axes that starts at `dim`. In the
gathered tensor, or in a scatter's updates, the axes of the indices take the place of that run:

    table [A, B, C, D]    with two indices of shape [P, Q, R] at dim 1    <=>    [A, P, Q, R, D]
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import auto
from math import prod

import numpy as np
from xdsl.dialects.builtin import I64, IntegerAttr, UnitAttr, i64
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, SpacedOpaqueSyntaxAttribute, SSAValue
from xdsl.irdl import (
    ParsePropInAttrDict,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from ...hardware.errors import InputError
from ..elements import Array
from ..interfaces import GmOnly
from ..locations import place
from ..sizes import Size
from ..tensor import TensorType, tensor_type
from .base import (
    FLOATS,
    INDICES,
    INTEGERS,
    AscendOp,
    require_axis,
    require_element,
    require_gm,
    require_shape,
)
from .directives import Axis


def index_out_of_range(where: str, value: int, position: Sequence[int], axis: int, extent: int) -> InputError:
    """The error for an index at `position` of its tensor. `where` is the place of the op."""
    return InputError(f"{where}: error: {out_of_range(str(value), list(map(str, position)), axis, extent)}")


def out_of_range(value: str, position: Sequence[str], axis: int, extent: int) -> str:
    """That error's words, which a kernel's assertion uses too."""
    return (
        f"index {value} at position [{', '.join(position)}] is out of range "
        f"for axis {axis}, which has {extent} elements"
    )


class LookupOp(AscendOp, ABC):
    """What `gather` and `scatter` share."""

    dim = prop_def(IntegerAttr[I64])
    negative_indices = opt_prop_def(UnitAttr)
    """Whether an index may be negative, and then counts from the end."""
    result = result_def(TensorType)

    traits = traits_def(GmOnly())
    irdl_options = (ParsePropInAttrDict(),)
    custom_directives = (Axis,)

    @property
    @abstractmethod
    def table(self) -> TensorType:
        """The type of the tensor that the indices point into."""

    @property
    @abstractmethod
    def index_types(self) -> Sequence[TensorType]: ...

    @property
    def axes(self) -> range:
        """The table's axis for each index tensor."""
        return range(self.dim.value.data, self.dim.value.data + len(self.index_types))

    def _rows(self, indices: Sequence[Array]) -> Array:
        """The flat position in the indexed axes for each index, in row-major order."""
        rows = np.zeros(indices[0].shape, np.int64)
        for axis, index in zip(self.axes, indices, strict=True):
            extent, wide = self.table.static_shape[axis], index.astype(np.int64)
            lowest = 0 if self.negative_indices is None else -extent
            if (outside := (wide < lowest) | (wide >= extent)).any():
                position = tuple(map(int, np.unravel_index(outside.argmax(), wide.shape)))
                raise index_out_of_range(place(self), int(wide[position]), position, axis, extent)
            rows = rows * extent + np.where(wide < 0, wide + extent, wide)
        return rows.reshape(-1)

    def _as_rows(self, x: Array, count: int | None = None) -> Array:
        """`x` with three axes: before the indexed ones, those or `count` in their place, and after them."""
        shape, first, end = self.table.static_shape, self.axes.start, self.axes.stop
        return x.reshape(
            prod(shape[:first]), prod(shape[first:end]) if count is None else count, prod(shape[end:])
        )

    def _verify_lookup(self, role: str, picked: TensorType) -> None:
        """`picked` holds the elements that the indices point at."""
        table, indices = self.table, self.index_types
        require_gm(self)
        if not indices:
            raise VerifyException(f"{self.name} needs at least one index tensor")
        require_axis(self.axes.start, table)
        if self.axes.stop > table.rank:
            raise VerifyException(
                f"{len(indices)} index tensors from dim {self.axes.start} need {self.axes.stop} axes, "
                f"not {table.rank}"
            )
        for index in indices:
            require_element(self, "indices", index, *INDICES)
            require_shape(self, "indices", index, indices[0].shape)
        require_element(self, role, picked, table.element)
        require_shape(self, role, picked, _picked_shape(table, indices, self.axes.start))


@irdl_op_definition
class GatherOp(LookupOp):
    """Picks along adjacent axes from `dim`, with one `i32` or `i64` index tensor for each, as `x[:, i, j]` does.

    ```mlir
    %rows = ascend.gather %table[%ids] dim 0
        : (!ascend.tensor<[5000, 64], f16>, !ascend.tensor<[2, n], i64>) -> !ascend.tensor<[2, n, 64], f16>
    ```

    The index tensors have one shape, whose axes replace the indexed ones. With `negative_indices`, -1 is the last
    element. An index out of range is an error that names its value and position.
    """

    name = "ascend.gather"

    source = operand_def(TensorType)
    indices = var_operand_def(TensorType)

    assembly_format = (
        "$source `[` $indices `]` `dim` custom<Axis>($dim) attr-dict `:` functional-type(operands, results)"
    )

    def __init__(
        self, source: SSAValue, indices: Sequence[SSAValue], axis: int = 0, negative_indices: bool = False
    ) -> None:
        table = tensor_type(source)
        super().__init__(
            operands=[source, indices],
            properties=_properties(axis, negative_indices),
            result_types=[table.with_(shape=_picked_shape(table, list(map(tensor_type, indices)), axis))],
        )

    @property
    def table(self) -> TensorType:
        return tensor_type(self.source)

    @property
    def index_types(self) -> Sequence[TensorType]:
        return list(map(tensor_type, self.indices))

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        source, *indices = operands
        return [self._as_rows(source)[:, self._rows(indices)].reshape(self.result.type.static_shape)]

    def verify_types(self) -> None:
        self._verify_lookup("result", self.result.type)


class Update(StrEnum):
    REPLACE = auto()
    ADD = auto()


@irdl_attr_definition
class UpdateAttr(EnumAttribute[Update], SpacedOpaqueSyntaxAttribute):
    """What `ascend.scatter` does to an element, such as `#ascend<update add>`."""

    name = "ascend.update"


@irdl_op_definition
class ScatterOp(LookupOp):
    """`base`, where `updates` either `replace` the elements that `gather` would pick, or `add` to them.

    ```mlir
    %new = ascend.scatter replace %rows into %cache[%slots] dim 1
        : (!ascend.tensor<[4, n, 64], f16>, !ascend.tensor<[4, 256, 64], f16>, !ascend.tensor<[n], i64>)
        -> !ascend.tensor<[4, 256, 64], f16>
    ```

    Updates apply one by one, in the row-major order of the indices. So of repeated indices the last one replaces,
    and each addition rounds as `ascend.add` does, which makes the result exact.
    """

    name = "ascend.scatter"

    kind = prop_def(UpdateAttr)
    updates = operand_def(TensorType)
    base = operand_def(TensorType)
    indices = var_operand_def(TensorType)

    assembly_format = (
        "$kind $updates `into` $base `[` $indices `]` `dim` custom<Axis>($dim) "
        "attr-dict `:` functional-type(operands, results)"
    )

    def __init__(
        self,
        kind: Update,
        updates: SSAValue,
        base: SSAValue,
        indices: Sequence[SSAValue],
        axis: int = 0,
        negative_indices: bool = False,
    ) -> None:
        super().__init__(
            operands=[updates, base, indices],
            properties={"kind": UpdateAttr(kind), **_properties(axis, negative_indices)},
            result_types=[base.type],
        )

    @property
    def table(self) -> TensorType:
        return tensor_type(self.base)

    @property
    def index_types(self) -> Sequence[TensorType]:
        return list(map(tensor_type, self.indices))

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        updates, base, *indices = operands
        rows = self._rows(indices)
        result, updates = self._as_rows(base.copy()), self._as_rows(updates, rows.size)
        if self.kind.data is Update.ADD:
            with np.errstate(all="ignore"):
                np.add.at(result.swapaxes(0, 1), rows, updates.swapaxes(0, 1))
        else:
            distinct, from_end = np.unique(rows[::-1], return_index=True)
            result[:, distinct] = updates[:, rows.size - 1 - from_end]
        return [result.reshape(base.shape)]

    def verify_types(self) -> None:
        self._verify_lookup("updates", tensor_type(self.updates))
        require_element(self, "result", self.result.type, self.table.element)
        require_shape(self, "result", self.result.type, self.table.shape)
        if self.kind.data is Update.ADD:
            require_element(self, "updates", self.table, *FLOATS, *INTEGERS)


def _properties(axis: int, negative_indices: bool) -> dict[str, Attribute | None]:
    return {"dim": IntegerAttr(axis, i64), "negative_indices": UnitAttr() if negative_indices else None}


def _picked_shape(table: TensorType, indices: Sequence[TensorType], axis: int) -> tuple[Size, ...]:
    return (*table.shape[:axis], *indices[0].shape, *table.shape[axis + len(indices) :])
