"""Replaces each op that compiles as other ops with those ops."""

from xdsl.builder import Builder
from xdsl.dialects.builtin import UnknownLoc
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from ...dialects.interfaces import DONT_TOUCH, SUBGRAPH, DecomposeInterface
from ...dialects.locations import error_at

_MAX_NESTING = 64


def decompose(root: Operation) -> None:
    """The new ops inherit the old one's place in the source, its `subgraph` and its `dont_touch`."""
    pending = [(op, 0) for op in root.walk(reverse=True) if isinstance(op, DecomposeInterface)]
    while pending:
        op, nesting = pending.pop()
        if nesting > _MAX_NESTING:
            raise error_at(op, f"{op.name} still decomposes after {_MAX_NESTING} rounds")
        pending += [(new, nesting + 1) for new in _replace(op) if isinstance(new, DecomposeInterface)]


def _replace(op: DecomposeInterface) -> list[Operation]:
    inserted: list[Operation] = []
    results = op.decompose(Builder(InsertPoint.before(op), operation_insertion_handler=[inserted.append]))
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
    Rewriter.replace_op(op, [], results)
    return inserted
