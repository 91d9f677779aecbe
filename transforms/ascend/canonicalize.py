"""The patterns that the stock `canonicalize` pass applies to `ascend` ops.

They change ops in place, so that locations and unknown attributes stay. A join rebuilds its own operands,
all at once, because xDSL copies every operand of an op to change one.
"""

from functools import cache

from xdsl.ir import Operation, SSAValue, Use
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.ascend import (
    AssembleOp,
    AsStridedOp,
    BroadcastOp,
    CastOp,
    ConcatOp,
    ReshapeOp,
    SplitOp,
    TransposeOp,
    ViewOp,
)
from ...dialects.elements import Kind
from ...dialects.interfaces import dont_touch, subgraph
from ...dialects.size_syntax import MAX_SIZE
from ...dialects.sizes import Size
from ...dialects.tensor import SizesAttr, tensor_type


def is_identity(op: Operation) -> bool:
    """Whether the one result is the one operand, in type and in every bit, and may stand for it."""
    if len(op.operands) != 1 or len(op.results) != 1 or op.operands[0].type != op.results[0].type:
        return False
    if dont_touch(op) or _has_private_inputs(op):
        return False
    match op:
        case ReshapeOp() | BroadcastOp() | SplitOp() | ConcatOp() | AssembleOp():
            return True
        case ViewOp():
            axes = zip(op.corner, op.steps, op.result.type.shape, strict=True)
            return all(first == 0 and (step == 1 or extent == 1) for first, step, extent in axes)
        case TransposeOp():
            order = [axis for axis in op.axes if op.result.type.shape[axis] != 1]
            return order == sorted(order)
        case AsStridedOp():
            return op.layout.offset == 0 and op.layout.strides == (1,)
        case CastOp():  # `saturate` clamps infinities
            return not (op.saturates and op.result.type.element.kind in (Kind.FLOAT, Kind.COMPLEX))
        case _:
            return False


class FoldIdentity(RewritePattern):
    """Readers of an identity read its operand. Joins see to that themselves."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if not is_identity(op):
            return
        source, name = op.operands[0], op.operands[0].name_hint
        rewriter.replace_uses_with_if(
            op.results[0], source, lambda use: not isinstance(use.operation, ConcatOp | AssembleOp)
        )
        source.name_hint = name  # or an unnamed argument would take the result's name


class BypassIdentities(RewritePattern):
    """`FoldIdentity` for all of a join's operands. Private inputs stay, or two might become one value."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ConcatOp | AssembleOp, rewriter: PatternRewriter) -> None:
        sources = [
            owner.operands[0] if isinstance(owner := value.owner, Operation) and is_identity(owner) else value
            for value in op.inputs
        ]
        if sources != list(op.inputs) and not _has_private_inputs(op):
            op.operands = sources
            # Not queued again: `FlattenConcat` must wait for the next sweep, when whole trees are in view.
            rewriter.has_done_action = True


class FoldViewOfView(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ViewOp, rewriter: PatternRewriter) -> None:
        inner = op.input.owner
        if not isinstance(inner, ViewOp) or not _may_join(inner, op):
            return
        start: list[Size] = []
        steps: list[Size] = []
        for axis, (first, extent) in enumerate(zip(op.corner, op.result.type.shape, strict=True)):
            start.append(inner.start.data[axis] + (0 if extent == 0 else first * inner.steps[axis]))
            steps.append(1 if extent in (0, 1) else op.steps[axis] * inner.steps[axis])
        if all(map(_is_modest, steps)):
            op.start = SizesAttr(tuple(start))
            op.step = SizesAttr(tuple(steps)) if any(step != 1 for step in steps) else None
            _set_operands(op, [inner.input], rewriter)


class FoldReshapeOfReshape(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ReshapeOp, rewriter: PatternRewriter) -> None:
        inner = op.input.owner
        if isinstance(inner, ReshapeOp) and _may_join(inner, op):
            _set_operands(op, [inner.input], rewriter)


class FlattenConcat(RewritePattern):
    """Drops empty inputs, and takes in the inputs of each concat on the same axis that nothing else reads.

    The outermost concat does this for its whole tree. From the inside out, a chain would cost the square of its length.
    """

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ConcatOp, rewriter: PatternRewriter) -> None:
        if dont_touch(op) or _has_private_inputs(op) or _outer_use(op):
            return
        kept = [op]
        for concat in kept:
            leaves, shared = _leaves(concat)
            filled = [value for value in leaves if tensor_type(value).shape[op.axis] != 0]
            _set_operands(concat, filled or leaves[:1], rewriter)
            kept += shared


@cache
def patterns_for(op_type: type[Operation]) -> tuple[RewritePattern, ...]:
    own: dict[type[Operation], tuple[RewritePattern, ...]] = {
        ViewOp: (FoldViewOfView(),),
        ReshapeOp: (FoldReshapeOfReshape(),),
        ConcatOp: (BypassIdentities(), FlattenConcat()),
        AssembleOp: (BypassIdentities(),),
    }
    return (*own.get(op_type, ()), FoldIdentity())


def _may_join(inner: Operation, outer: Operation) -> bool:
    if any(dont_touch(op) or _has_private_inputs(op) for op in (inner, outer)):
        return False
    return subgraph(inner) == subgraph(outer)


def _has_private_inputs(op: Operation) -> bool:
    return isinstance(op, ConcatOp) and op.no_reuse_inputs is not None


def _outer_use(concat: ConcatOp) -> Use | None:
    """The concat's latest use, if that is by a concat that could take in its inputs."""
    use = concat.result.first_use
    outer = use and use.operation
    takes_in = isinstance(outer, ConcatOp) and outer.axis == concat.axis and _may_join(concat, outer)
    return use if takes_in else None


def _leaves(concat: ConcatOp) -> tuple[list[SSAValue], list[ConcatOp]]:
    """The inputs of a tree of concats, and the concats of the tree that stay because they have other readers."""
    leaves: list[SSAValue] = []
    shared: list[ConcatOp] = []
    pending = [(concat, index) for index in reversed(range(len(concat.operands)))]
    while pending:
        outer, position = pending.pop()
        value = outer.operands[position]
        inner = value.owner
        if isinstance(inner, ConcatOp) and (use := _outer_use(inner)):
            if value.has_one_use():
                pending += ((inner, index) for index in reversed(range(len(inner.operands))))
                continue
            if use.operation is outer and use.index == position:
                shared.append(inner)
        leaves.append(value)
    return leaves, shared


def _is_modest(step: Size) -> bool:
    """Steps multiply along a chain, and must not outgrow what a size can hold."""
    terms = [((), step)] if isinstance(step, int) else step.terms
    return len(terms) == 1 and len(terms[0][0]) <= 2 and abs(terms[0][1]) <= MAX_SIZE


def _set_operands(op: Operation, operands: list[SSAValue], rewriter: PatternRewriter) -> None:
    if operands != list(op.operands):
        op.operands = operands
        rewriter.notify_op_modified(op)
