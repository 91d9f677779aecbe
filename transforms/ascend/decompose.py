"""Replaces each `DecomposeInterface` op with the ops that it compiles as.

                            %a, %b = ascend.split %x dim 1
%y = act.glu %x     =>      %s = ascend.sigmoid %b
                            %y = ascend.mul %a, %s
"""

from collections.abc import Callable, Iterable, Sequence

from xdsl.builder import Builder
from xdsl.dialects.builtin import StringAttr, UnknownLoc
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from ...dialects.ascend import CastOp, CumSumOp, MatmulOp, ReduceOp
from ...dialects.interfaces import DONT_TOUCH, PART_OF, SUBGRAPH, DecomposeInterface, ElementwiseInterface
from ...dialects.locations import error_at

_MAX_NESTING = 64


def decompose(root: Operation, only: Callable[[Operation], bool] = lambda op: True) -> None:
    """Decomposes the ops that `only` accepts. New ops inherit the old one's location, `subgraph` and `dont_touch`."""

    def chosen(ops: Iterable[Operation]) -> list[DecomposeInterface]:
        return [op for op in ops if isinstance(op, DecomposeInterface) and only(op)]

    pending = [(op, 0) for op in chosen(root.walk(reverse=True))]
    while pending:
        op, nesting = pending.pop()
        if nesting > _MAX_NESTING:
            raise error_at(op, f"{op.name} still decomposes after {_MAX_NESTING} rounds")
        pending += [(new, nesting + 1) for new in chosen(replace_by_ops(op, op.decompose))]


def replace_by_ops(op: Operation, build: Callable[[Builder], Sequence[SSAValue]]) -> list[Operation]:
    """`build` inserts ops and returns the values that stand for the results. Returns those ops."""
    inserted: list[Operation] = []
    results = build(Builder(InsertPoint.before(op), operation_insertion_handler=[inserted.append]))
    if [value.type for value in results] != list(op.result_types):
        raise error_at(op, f"the decomposition of {op.name} does not give its result types")
    inherited = {name: op.attributes[name] for name in (SUBGRAPH, DONT_TOUCH) if name in op.attributes}
    for new in inserted:
        new.attributes = inherited | new.attributes
        new.location = op.location if isinstance(new.location, UnknownLoc) else new.location
        try:
            new.verify()
        except VerifyException as error:
            raise error_at(op, f"the decomposition of {op.name} is not valid: {error}") from None
    if isinstance(whole := op.attributes.get(PART_OF), StringAttr):
        mark_parts(inserted, whole.data)
    elif not isinstance(op, ReduceOp):
        mark_parts(inserted, op.name.partition(".")[2])
    Rewriter.replace_op(op, [], results)
    return inserted


def arithmetic_ops(ops: Iterable[Operation]) -> list[Operation]:
    """Those that do more than move or convert elements."""
    computes = ElementwiseInterface | ReduceOp | CumSumOp | MatmulOp
    return [op for op in ops if isinstance(op, computes) and not isinstance(op, CastOp)]


def mark_parts(ops: Iterable[Operation], whole: str) -> None:
    """Makes a launch of these ops, which share a location, take the name of the op that they stand for.

    One marked op in a launch is enough. A launch may end at a reduction or a product, or else holds the last op.
    """
    arithmetic = arithmetic_ops(ops)
    for op in arithmetic:
        if op is arithmetic[-1] or not isinstance(op, ElementwiseInterface):
            op.attributes[PART_OF] = StringAttr(whole)
