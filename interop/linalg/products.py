"""Reads a loop nest that sums products as one `ascend.matmul`."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from ...dialects import ascend
from ...dialects.arithmetic import accumulator_for
from ...dialects.elements import Element
from ...dialects.sizes import Size, names, product
from ...dialects.tensor import tensor_type
from ..graph_builder import GraphBuilder
from . import accesses
from .accesses import loop_index


class IndexedFactor(NamedTuple):
    """A tensor that a loop nest multiplies, and the indices that it is read at."""

    tensor: SSAValue
    indices: Sequence[Size]

    def uses(self, loop: int) -> bool:
        return any(str(loop_index(loop)) in names(index) for index in self.indices)


def read_product(
    graph: GraphBuilder,
    factors: Sequence[IndexedFactor],
    loops: Sequence[Size],
    kept: Sequence[int],
    start: SSAValue | None,
    element: Element,
) -> SSAValue | None:
    """The sum of products over the loops that are not `kept`, as one `matmul`, if the types allow.

    A kept loop counts rows if the right factor ignores it, columns if only the left does, and otherwise the batch.
    """
    lhs, rhs = factors
    narrow = [IndexedFactor(_before_widening(each.tensor, element), each.indices) for each in factors]
    if len({tensor_type(each.tensor).element for each in narrow}) == 1:
        lhs, rhs = narrow
    given = tensor_type(lhs.tensor).element
    if given is not tensor_type(rhs.tensor).element or element not in (given, accumulator_for(given)):
        return None
    rows = [loop for loop in kept if not rhs.uses(loop)]
    columns = [loop for loop in kept if loop not in rows and not lhs.uses(loop)]
    batch = [loop for loop in kept if loop not in rows + columns]
    depth = [loop for loop in range(len(loops)) if loop not in kept]

    def matrices(value: SSAValue, axes: Sequence[int], down: list[int], across: list[int]) -> SSAValue:
        """`value`, which has an axis for each of the loops in `axes`, as a batch of matrices."""
        order = [*batch, *down, *across]
        value = graph.transpose(
            value, [axes.index(loop) for loop in (*order, *sorted(set(axes) - set(order)))]
        )
        sides = (product(loops[loop] for loop in side) for side in (down, across))
        return graph.reshape(value, (*(loops[loop] for loop in batch), *sides))

    def operand(factor: IndexedFactor, down: list[int], across: list[int]) -> SSAValue:
        extents = [extent if loop in batch + down + across else 1 for loop, extent in enumerate(loops)]
        value = accesses.read(graph, factor.tensor, factor.indices, extents)
        return matrices(value, range(len(loops)), down, across)

    acc = None if start is None else matrices(start, kept, rows, columns)
    op = ascend.MatmulOp(operand(lhs, rows, depth), operand(rhs, depth, columns), acc, element)
    order = [*batch, *rows, *columns]
    result = graph.reshape(graph.add(op).result, [loops[loop] for loop in order])
    return graph.transpose(result, list(map(order.index, kept)))


def _before_widening(value: SSAValue, wide: Element) -> SSAValue:
    """The cube widens its operands itself."""
    if isinstance(op := value.owner, ascend.CastOp) and op.result.type.element is wide and not op.saturates:
        narrow = tensor_type(op.input).element
        if narrow.bits < wide.bits and narrow is not Element.I1 and accumulator_for(narrow) is wide:
            return op.input
    return value
