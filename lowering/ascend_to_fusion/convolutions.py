"""Builds the group of a product whose left operand is a `fusion.img2col`.

Its image is read in place if the channels come last, as an earlier convolution leaves them. Otherwise a vector launch
copies it first, the same that reorders the weights.
"""

from __future__ import annotations

from collections.abc import Hashable

from xdsl.ir import Operation, SSAValue

from ...dialects import fusion
from ...dialects.ascend import MatmulOp
from ...dialects.fusion import GroupOp, Img2ColOp, Unit, WriteOp
from ...dialects.layout import Layout
from ...dialects.locations import located
from ...dialects.tensor import TensorType
from ...hardware.units import Memory
from .products import ProductGroups
from .views import NodeView


class ConvolutionGroups(ProductGroups):
    def _computed(self, op: MatmulOp) -> list[Operation]:
        assert isinstance(op.lhs.owner, Img2ColOp)
        return [op.lhs.owner, op]

    def _operand(self, op: MatmulOp, value: SSAValue, memory: Memory, kernel: Hashable) -> NodeView:
        """For the windows, their image."""
        image = value.owner.input if isinstance(value.owner, Img2ColOp) else value
        return super()._operand(op, image, memory, kernel)

    def _may_transpose(self, view: NodeView, memory: Memory) -> bool:
        return memory is Memory.L0B and super()._may_transpose(view, memory)

    def _packs_rows(self, memory: Memory) -> bool:
        """A pixel is a short row, which is slow to store by itself."""
        return self._soc.cube.has_nd_to_nz

    def _group(
        self, op: MatmulOp, lhs: NodeView, rhs: NodeView, bias: NodeView | None, product: NodeView
    ) -> GroupOp:
        windows, product = op.lhs.owner, _squeezed(product)
        assert isinstance(windows, Img2ColOp)
        image, *others = (_squeezed(view).read() for view in (lhs, rhs, bias) if view)
        matrix = located(Img2ColOp(image.result, windows.sliding_axes), op)
        operands = [matrix.result, *(read.result for read in others)]
        new = fusion.retyped(op, operands, TensorType(product.shape, product.base.element))
        write = WriteOp.of(new.results[0], product.buffer, product.access)
        body = [located(each, op) for each in (image, matrix, *others, new, write)]
        extents = (*product.shape, rhs.shape[-2])
        return GroupOp.of(body, extents, fusion.product_iterators(len(extents)), Unit.CUBE)


def _squeezed(view: NodeView) -> NodeView:
    """Without the batch axes of extent 1."""
    shape, (offset, strides) = view.shape, view.access
    kept = [axis for axis, extent in enumerate(shape) if extent > 1 or axis >= len(shape) - 2]
    layout = Layout(tuple(shape[axis] for axis in kept), tuple(strides[axis] for axis in kept), offset)
    return NodeView(view.base, layout)
