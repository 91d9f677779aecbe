"""Where the operands and the result of an attention lie in `gm`, and the strides that its kernel can take."""

from __future__ import annotations

from typing import NamedTuple

from xdsl.ir import SSAValue

from ....dialects.elements import Element
from ....dialects.fusion import Access, AccessOp, GroupOp
from ....dialects.fusion.attention import AttentionBody
from ....dialects.locations import error_at
from ....dialects.sizes import spell
from ....hardware.soc import Soc
from ....hardware.units import Memory
from ..cube.operands import MatrixOperand


class RowOperand(NamedTuple):
    """A tensor in `gm` with a row for each query. An axis of extent 1 has a stride of 0."""

    buffer: SSAValue
    element: Element
    access: Access

    @staticmethod
    def of(op: AccessOp) -> RowOperand:
        pairs = zip(op.tensor.static_shape, op.access.strides, strict=True)
        strides = tuple(stride if extent > 1 else 0 for extent, stride in pairs)
        return RowOperand(op.buffer, op.tensor.element, Access(op.access.offset, strides))


class Operands(NamedTuple):
    """Where the operands and the result of a group lie."""

    query: MatrixOperand
    query_rows: RowOperand
    key: MatrixOperand
    value: MatrixOperand
    mask: RowOperand | None
    bias: RowOperand | None
    result: RowOperand

    @staticmethod
    def of(group: GroupOp, soc: Soc) -> Operands:
        body = AttentionBody.of(group.body.ops, group.extents)
        query, key, value, *extras = body.reads

        def matrix(read: AccessOp, memory: Memory, is_transposed: bool = False) -> MatrixOperand:
            shape, (offset, strides) = read.tensor.static_shape, read.access
            if is_transposed:
                shape, strides = ((*each[:2], each[3], each[2]) for each in (shape, strides))
            access = Access(offset, strides)
            if found := MatrixOperand.of(soc, read.buffer, read.tensor.element, shape, access, memory):
                return found
            raise error_at(
                read,
                f"the cube needs a stride of 1 on one of the last two axes, not {spell(read.access.strides)}",
            )

        for op, allowed in ((body.write, (1,)), *((extra, (0, 1)) for extra in extras)):
            if op.tensor.static_shape[3] > 1 and (last := op.access.strides[3]) not in allowed:
                raise error_at(
                    op, f"the last stride must be {' or '.join(map(str, allowed))} here, not {last}"
                )
        return Operands(
            query=matrix(query, Memory.L0A),
            query_rows=RowOperand.of(query),
            key=matrix(key, Memory.L0B, is_transposed=True),
            value=matrix(value, Memory.L0B),
            mask=RowOperand.of(extras[0]) if body.attention.mask else None,
            bias=RowOperand.of(extras[-1]) if body.attention.bias else None,
            result=RowOperand.of(body.write),
        )
