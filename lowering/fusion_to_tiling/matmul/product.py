"""A product as its lowering sees it, and what a chip's cube can do to the sums besides adding them up."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple, TypeVar

from xdsl.ir import Operation, SSAValue

from ....dialects.arithmetic import accumulator_for
from ....dialects.ascend import CastOp, LoadOp, ReluOp
from ....dialects.casts import Rounding
from ....dialects.elements import Element
from ....dialects.fusion import Access, Extents, GroupOp, Img2ColOp, ProductBody, ReadOp, WriteOp
from ....dialects.fusion.products import conversions
from ....dialects.locations import error_at
from ....dialects.sizes import spell
from ....dialects.tensor import tensor_type
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, Memory, round_up
from ..cube.builder import stores_any_row
from ..cube.operands import MatrixOperand, Operand
from .windows import ImageAxis, WindowsOperand, why_no_img2col

_T = TypeVar("_T")


class Conversion(NamedTuple):
    """What happens to the sums on their way out of L0C."""

    element: Element
    relu: bool = False

    def then(self, op: Operation, soc: Soc, sums: Element) -> Conversion | None:
        """With `op` applied to its result as well, if the chip can do that."""
        if isinstance(op, ReluOp):
            return self._replace(relu=True) if soc.cube.has_l0c_relu else None
        if not isinstance(op, CastOp) or op.saturates or op.rounding not in (None, Rounding.RINT):
            return None
        element = op.result.type.element
        return (
            self._replace(element=element)
            if self.element is sums and can_narrow(soc, sums, element)
            else None
        )


def can_narrow(soc: Soc, sums: Element, element: Element) -> bool:
    """Whether sums can leave L0C as `element`."""
    return sums is element or "plain" in soc.cube.conversions.get((sums.spelling, element.spelling), ())


def can_start_from(soc: Soc, sums: Element, element: Element, shape: Extents, access: Access) -> bool:
    """Whether this `acc` is a bias that `bt` can hold: one contiguous row for all rows of a matrix."""
    (m, n), (row_stride, column_stride) = shape[-2:], access.strides[-2:]
    has_type = element is sums or element.spelling in soc.cube.bias_types
    return (
        bool(soc.capacity[Memory.BT])
        and has_type
        and (m == 1 or not row_stride)
        and (n == 1 or column_stride == 1)
    )


def can_store(soc: Soc, buffer: SSAValue, element: Element, shape: Extents, access: Access) -> bool:
    """Whether the cube can write its tiles straight to this box."""
    (m, n), (pitch, column_stride), size = shape[-2:], access.strides[-2:], element.size
    if (n > 1 and column_stride != 1) or (m > 1 and not 0 < pitch <= soc.cube.limits.fixpipe_pitch):
        return False
    if stores_any_row(soc) or n * size % BLOCK == 0:
        return True
    padded = (*shape[:-1], round_up(n * size) // size)
    is_padded = access.offset == 0 and all(
        extent == 1 or ours == dense
        for extent, ours, dense in zip(shape, access.strides, Access.dense(padded).strides, strict=True)
    )
    return is_padded and tensor_type(buffer).device_bytes == prod(padded) * size


def writes_columns(body: Iterable[Operation]) -> set[bool]:
    """For each write of a matrix from `ub`, whether it is contiguous along m, and not along n."""
    return {
        op.access.strides[-2] == 1 != op.access.strides[-1]
        for op in body
        if isinstance(op, WriteOp) and op.tensor.memory is Memory.UB and min(op.tensor.static_shape[-2:]) > 1
    }


@dataclass(frozen=True)
class Product:
    """A group with the extents `[*batch, m, n, k]`. Another way to load an operand needs only another `Operand`."""

    group: GroupOp
    lhs: Operand
    rhs: Operand
    bias: ReadOp | None
    result: SSAValue
    stores: Sequence[WriteOp]
    epilogue: Sequence[Operation]

    @staticmethod
    def of(group: GroupOp, soc: Soc) -> Product:
        """Of a group that holds an `ascend.matmul`."""
        body = ProductBody.of(group.body.ops, group.extents)
        lhs = _windows(body.windows, body.lhs, soc) if body.windows else _operand(body.lhs, Memory.L0A, soc)
        rhs = _operand(body.rhs, Memory.L0B, soc)
        product = Product(group, lhs, rhs, body.bias, body.product.result, body.stores, body.epilogue)
        product._check(soc)
        return product

    @property
    def batch(self) -> Extents:
        return self.group.extents[:-3]

    @property
    def mnk(self) -> tuple[int, int, int]:
        *_, m, n, k = self.group.extents
        return m, n, k

    @property
    def sums(self) -> Element:
        return accumulator_for(self.lhs.element)

    @property
    def loads(self) -> list[LoadOp]:
        """Where the epilogue takes the product from the cube."""
        return [op for op in self.epilogue if isinstance(op, LoadOp)]

    @cached_property
    def is_transposed(self) -> bool:
        """Whether the vector cores write columns, as they do to give a convolution its channels first."""
        return writes_columns(self.epilogue) == {True}

    def as_written(self, values: Sequence[_T]) -> tuple[_T, ...]:
        """Values for the batch axes, m and n, in the order of the vector cores' loops. It is its own inverse."""
        return (*values[:-2], values[-1], values[-2]) if self.is_transposed else tuple(values)

    def conversion(self, value: SSAValue, soc: Soc) -> Conversion:
        """How the cube gives a `gm` value of the body."""
        product, *ops = conversions(value)
        element = tensor_type(self.result).element
        if not can_narrow(soc, self.sums, element):
            raise error_at(
                product,
                f"the cube of {soc.name} cannot give {element}; give {self.sums}, and cast that in ub",
            )
        conversion: Conversion | None = Conversion(element)
        for op in ops:
            if (conversion := conversion.then(op, soc, self.sums)) is None:
                raise error_at(
                    op,
                    f"the cube of {soc.name} cannot apply this {op.name}; do it in ub, after an ascend.load",
                )
        return conversion

    def _check(self, soc: Soc) -> None:
        """Refuses what the body asks of the cube and the chip cannot do."""
        for op in (*self.stores, *self.loads):
            self.conversion(op.operands[0], soc)
        for write in self.stores:
            pitch, most = write.access.strides[-2], soc.cube.limits.fixpipe_pitch
            if write.tensor.static_shape[-2] > 1 and pitch > most:
                cause = f"the rows of this product are {pitch:,} elements apart"
                raise error_at(
                    write, f"{cause}, and the cube of {soc.name} writes them at most {most:,} apart"
                )
            if not can_store(
                soc, write.buffer, write.tensor.element, write.tensor.static_shape, write.access
            ):
                rows = "contiguous rows" + ("" if stores_any_row(soc) else f" of whole {BLOCK}-byte blocks")
                raise error_at(
                    write, f"the cube of {soc.name} writes {rows}; write this from ub, after an ascend.load"
                )
        if (bias := self.bias) and not can_start_from(
            soc, self.sums, bias.tensor.element, bias.tensor.static_shape, bias.access
        ):
            raise error_at(
                bias,
                f"the cube of {soc.name} cannot start a sum from {bias.tensor.element} with strides "
                f"{spell(bias.access.strides)}; add it in ub, after an ascend.load",
            )


def _windows(op: Img2ColOp, image: ReadOp, soc: Soc) -> WindowsOperand:
    if problem := why_no_img2col(soc, image.tensor.element, op.sliding_axes):
        raise error_at(op, problem)
    pixels = _operand(image, Memory.L0A, soc, may_transpose=False)
    return WindowsOperand(pixels.element, False, pixels, *map(ImageAxis.of, op.sliding_axes))


def _operand(read: ReadOp, memory: Memory, soc: Soc, may_transpose: bool = True) -> MatrixOperand:
    tensor = read.tensor
    operand = MatrixOperand.of(
        soc, read.buffer, tensor.element, tensor.static_shape, read.access, memory, may_transpose
    )
    if operand is None:
        raise error_at(
            read,
            f"the cube of {soc.name} cannot load {tensor.element} with strides {spell(read.access.strides)}; "
            "let an earlier launch copy it, with a stride of 1 along k",
        )
    return operand
