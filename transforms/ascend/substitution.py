"""Replaces values during a forward walk, in time linear in the operands."""

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.ascend import WindowOp
from ...dialects.tensor import SizesAttr, tensor_type


class Substitution:
    """Pending replacements of values. Each reader applies them to all of its operands when the walk reaches it.

    xDSL copies all of an op's operands to change one, so replacing them singly is quadratic in a wide concat.
    """

    def __init__(self) -> None:
        self._new: dict[SSAValue, SSAValue] = {}

    def replace(self, old: SSAValue, new: SSAValue) -> None:
        self._new[old] = new

    def apply(self, op: Operation, rewriter: PatternRewriter) -> None:
        """Gives `op` its new operands. A window's `from` follows the origin of what it now reads."""
        if self._new.keys().isdisjoint(op.operands):
            return
        operands = [self._new.get(operand, operand) for operand in op.operands]
        if isinstance(op, WindowOp):
            origin = tensor_type(operands[0]).origin
            op.start = SizesAttr(tuple(a + b for a, b in zip(op.corner, origin, strict=True)))
        op.operands = operands
        rewriter.notify_op_modified(op)
