"""The body of a tiled group on the cube: one product of matrices, and what becomes of it.

    fusion.group on cube [512, 768, 1024] [parallel, parallel, reduction] {
      %a = fusion.read %x : !ascend.tensor<[512, 1024], f16>
      %b = fusion.read %w strides [1, 1024] : !ascend.tensor<[1024, 768], f16>
      %p = ascend.matmul %a, %b : (...) -> !ascend.tensor<[512, 768], f16>
      fusion.write %p to %y                                       // by the cube core
      %t = ascend.load %p : ... -> !ascend.tensor<[512, 768], f16, ub>
      %e = ascend.exp %t : !ascend.tensor<[512, 768], f16, ub>    // by the vector cores, on each tile
      fusion.write %e to %z strides [768, 1]
    }

The axes are the batch axes, then m, n and k. In a convolution, the left operand is a `fusion.img2col` of a read.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import Memory
from ..ascend import CastOp, LoadOp, MatmulOp, ReluOp
from ..interfaces import ElementwiseInterface
from ..sizes import spell
from ..tensor import tensor_type
from .attributes import Extents
from .img2col import Img2ColOp
from .instructions import Legalised
from .memory import ReadOp, WriteOp, static_type
from .values import FillOp


@dataclass(frozen=True)
class ProductBody:
    """The parts of such a body."""

    product: MatmulOp
    lhs: ReadOp
    rhs: ReadOp
    bias: ReadOp | None
    stores: list[WriteOp]
    """The writes of `gm` values: the product, or a relu or a cast of it, which the cube applies on the way out."""
    epilogue: list[Operation]
    """The ops on `ub` values, with the loads of the product and the writes."""
    windows: Img2ColOp | None
    """What stands between `lhs` and the product, in a convolution."""

    @staticmethod
    def of(ops: Iterable[Operation], extents: Extents) -> ProductBody:
        """Raises `VerifyException` if the body is not of this form."""
        ops = list(ops)
        product, *others = (op for op in ops if isinstance(op, MatmulOp))
        windows = product.lhs.owner if isinstance(product.lhs.owner, Img2ColOp) else None
        operands = [windows.input if windows else product.lhs, *product.operands[1:]]
        reads = [value.owner for value in operands if isinstance(value.owner, ReadOp)]
        if others or len(reads) != len(product.operands) or product.result.type.memory is not Memory.GM:
            raise VerifyException(
                "a tiled group on cube holds one ascend.matmul, whose operands are reads in gm"
            )
        if len(extents) < 3:
            raise VerifyException(f"a product's extents are its batch axes, m, n and k, not {spell(extents)}")
        *batch, m, n, k = extents
        for factor, shape in zip(
            map(tensor_type, product.operands), ((*batch, m, k), (*batch, k, n)), strict=False
        ):
            if factor.shape != shape:
                raise VerifyException(
                    f"in a group of {spell(extents)}, an operand is {spell(shape)}, not {spell(factor.shape)}"
                )
        stores, epilogue = list[WriteOp](), list[Operation]()
        for op in ops:
            if op is product or op is windows or op in reads:
                continue
            tensor = static_type((*op.results, *op.operands)[0])
            if tensor.shape != extents[:-1]:
                raise VerifyException(
                    f"beside a product of {spell(extents[:-1])}, {op.name} cannot have shape {spell(tensor.shape)}"
                )
            if isinstance(op, WriteOp | LoadOp) and tensor_type(op.operands[0]).memory is Memory.GM:
                if conversions(op.operands[0])[0] is not product:
                    raise VerifyException(
                        f"in gm, {op.name} takes the product, or an ascend.relu or an ascend.cast of it"
                    )
                if isinstance(op, WriteOp):
                    stores.append(op)
                else:
                    epilogue.append(op)
            elif tensor.memory is Memory.UB and isinstance(
                op, ReadOp | WriteOp | FillOp | ElementwiseInterface | Legalised
            ):
                epilogue.append(op)
            elif not isinstance(op, ReluOp | CastOp):
                raise VerifyException(
                    f"{op.name} in {tensor.memory} cannot follow a product; use elementwise ops in ub"
                )
        return ProductBody(
            product, reads[0], reads[1], reads[2] if product.acc else None, stores, epilogue, windows
        )


def is_product(ops: Iterable[Operation]) -> bool:
    return any(isinstance(op, MatmulOp) for op in ops)


def conversions(value: SSAValue) -> list[Operation]:
    """The op that a chain of relus and casts starts from, and then that chain up to `value`."""
    op = value.owner
    assert isinstance(op, Operation)
    return [*conversions(op.operands[0]), op] if isinstance(op, ReluOp | CastOp) else [op]
