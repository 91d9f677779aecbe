"""The patterns that the stock `canonicalize` pass applies to `ascend` ops.

    %a = ascend.view %x from [2] : [8] -> [6]
    %b = ascend.view %a from [1] : [6] -> [4]      =>      %b = ascend.view %x from [3] : [8] -> [4]
    %c = ascend.reshape %b : [4] -> [4]

Ops are changed in place, which keeps their locations and unknown attributes. A join (a concat, an assemble, or
any other `PiecewiseInterface` op) updates all of its own operands at once, because xDSL copies every operand
of an op to change one.
"""

from functools import cache

from xdsl.ir import Operation, SSAValue, Use
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.ascend import ConcatOp, ReshapeOp, ViewOp
from ...dialects.interfaces import IdentityInterface, PiecewiseInterface, dont_touch, subgraph
from ...dialects.size_syntax import MAX_SIZE
from ...dialects.sizes import Size
from ...dialects.tensor import SizesAttr, tensor_type


@cache
def interface_patterns(op_type: type[Operation]) -> tuple[RewritePattern, ...]:
    """The patterns that an op gets for the interfaces that it implements."""
    patterns = {PiecewiseInterface: SimplifyJoinInputs(), IdentityInterface: FoldIdentity()}
    return tuple(pattern for interface, pattern in patterns.items() if issubclass(op_type, interface))


class FoldIdentity(RewritePattern):
    """Makes the readers of an identity read its operand. Joins are left to `SimplifyJoinInputs`."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if _is_identity(op):
            source, name = op.operands[0], op.operands[0].name_hint
            rewriter.replace_uses_with_if(op.results[0], source, _is_outside_joins)
            source.name_hint = name  # or an unnamed argument would take the result's name


class SimplifyJoinInputs(RewritePattern):
    """Applies `FoldIdentity` to all of a join's operands. Private inputs stay, or two might become one value."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PiecewiseInterface, rewriter: PatternRewriter) -> None:
        if op.has_private_inputs:
            return
        simpler: dict[SSAValue, SSAValue] = {}
        for value in dict.fromkeys(op.operands):
            if isinstance(owner := value.owner, Operation) and _is_identity(owner):
                simpler[value] = owner.operands[0]
        if simpler:
            op.operands = [simpler.get(value, value) for value in op.operands]
            # Not queued again: `FlattenConcat` must wait for the next sweep, when whole trees are in view.
            rewriter.has_done_action = True


class FoldViewOfView(RewritePattern):
    """Makes a view of a view read the inner view's operand."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ViewOp, rewriter: PatternRewriter) -> None:
        inner = op.input.owner
        if not isinstance(inner, ViewOp) or not _may_combine(inner, op):
            return
        start: list[Size] = []
        steps: list[Size] = []
        for axis, (first, extent) in enumerate(zip(op.corner, op.result.type.shape, strict=True)):
            start.append(inner.start.data[axis] + (0 if extent == 0 else first * inner.steps[axis]))
            steps.append(1 if extent in (0, 1) else op.steps[axis] * inner.steps[axis])
        if all(map(_is_small_step, steps)):
            op.start = SizesAttr(tuple(start))
            op.step = SizesAttr(tuple(steps)) if any(step != 1 for step in steps) else None
            _set_operands(op, [inner.input], rewriter)


class FoldReshapeOfReshape(RewritePattern):
    """Makes a reshape of a reshape read the inner reshape's operand."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ReshapeOp, rewriter: PatternRewriter) -> None:
        inner = op.input.owner
        if isinstance(inner, ReshapeOp) and _may_combine(inner, op):
            _set_operands(op, [inner.input], rewriter)


class FlattenConcat(RewritePattern):
    """Turns `concat(concat(a, b), c)` on one axis into `concat(a, b, c)`, and drops empty inputs.

    An inner concat that has other readers stays. The outermost concat flattens its whole tree, because working
    from the inside out would be quadratic in the length of a chain.
    """

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ConcatOp, rewriter: PatternRewriter) -> None:
        if dont_touch(op) or op.has_private_inputs or _outer_use(op):
            return
        kept = [op]
        for concat in kept:
            leaves, shared = _leaves(concat)
            filled = [value for value in leaves if tensor_type(value).shape[op.axis] != 0]
            _set_operands(concat, filled or leaves[:1], rewriter)
            kept += shared


def _is_identity(op: Operation) -> bool:
    if not isinstance(op, IdentityInterface) or len(op.operands) != 1 or len(op.results) != 1:
        return False
    return op.operands[0].type == op.results[0].type and not dont_touch(op) and op.is_identity()


def _is_outside_joins(use: Use) -> bool:
    return not isinstance(use.operation, PiecewiseInterface)


def _may_combine(inner: Operation, outer: Operation) -> bool:
    for op in (inner, outer):
        if dont_touch(op) or (isinstance(op, PiecewiseInterface) and op.has_private_inputs):
            return False
    return subgraph(inner) == subgraph(outer)


def _outer_use(concat: ConcatOp) -> Use | None:
    """The concat's most recent use, if the reader is a concat that it could be flattened into."""
    use = concat.result.first_use
    outer = use and use.operation
    takes_in = isinstance(outer, ConcatOp) and outer.axis == concat.axis and _may_combine(concat, outer)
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


def _is_small_step(step: Size) -> bool:
    """Steps multiply along a chain, and must not outgrow what a size can hold."""
    terms = [((), step)] if isinstance(step, int) else step.terms
    return len(terms) == 1 and len(terms[0][0]) <= 2 and abs(terms[0][1]) <= MAX_SIZE


def _set_operands(op: Operation, operands: list[SSAValue], rewriter: PatternRewriter) -> None:
    if operands != list(op.operands):
        op.operands = operands
        rewriter.notify_op_modified(op)
