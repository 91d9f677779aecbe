"""Finds the loads that read global memory with gaps."""

from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from ...dialects.interfaces import StridedInterface
from ...dialects.layout import Layout
from ...dialects.sizes import Size
from ...dialects.tensor import tensor_type
from ...hardware.units import Memory
from .concat_rules import is_load


def discontinuities(layout: Layout) -> int:
    """How many axes after the first do not carry on where the axes inside them end."""
    count = 0
    expected: Size = 1
    for extent, stride in zip(layout.shape[:0:-1], layout.strides[:0:-1], strict=True):
        if extent != 1 and stride != 0:
            count += stride != expected
            expected = stride * extent
    return count


@dataclass(frozen=True)
class GappedLoad:
    """A load with more than one discontinuity."""

    op: Operation
    layout: Layout


class UpstreamLoads:
    """Knows, of each op that it has visited in program order, whether it depends on a `GappedLoad`."""

    def __init__(self) -> None:
        self._layouts: dict[SSAValue, Layout] = {}
        self._gapped: dict[object, GappedLoad] = {}

    def gapped(self, op: Operation) -> GappedLoad | None:
        return self._gapped.get(op)

    def visit(self, op: Operation) -> None:
        if isinstance(op, StridedInterface) and tensor_type(op.operands[0]).memory is Memory.GM:
            shapes = [tensor_type(result).extents for result in op.results]
            if layouts := op.restride(self._layout(op.operands[0]), shapes):
                self._layouts.update(zip(op.results, layouts, strict=True))
        if is_load(op):
            if discontinuities(layout := self._layout(op.results[0])) > 1:
                self._gapped[op] = GappedLoad(op, layout)
        elif load := next(filter(None, (self._gapped.get(value.owner) for value in op.operands)), None):
            self._gapped[op] = load

    def _layout(self, value: SSAValue) -> Layout:
        return self._layouts.get(value) or Layout.dense(tensor_type(value).extents)
