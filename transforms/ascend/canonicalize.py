"""The patterns that the stock `canonicalize` pass applies to `ascend` ops.

    %a = ascend.view %x from [2] : [8] -> [6]
    %b = ascend.view %a from [1] : [6] -> [4]      =>      %b = ascend.view %x from [3] : [8] -> [4]
    %c = ascend.reshape %b : [4] -> [4]

Ops are changed in place, which keeps their locations and unknown attributes. A join (a concat, an assemble, or
any other `PiecewiseInterface` op) updates all of its own operands at once, because xDSL copies every operand
of an op to change one.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from math import prod

import numpy as np
from xdsl.ir import Block, Operation, OpResult, SSAValue, Use
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.ascend import ConcatOp, ConstantOp, ReshapeOp, ViewOp
from ...dialects.elements import Array
from ...dialects.interfaces import (
    Approximate,
    ElementwiseInterface,
    IdentityInterface,
    PiecewiseInterface,
    StridedInterface,
    TensorOpInterface,
    dont_touch,
    subgraph,
)
from ...dialects.locations import located
from ...dialects.sizes import MAX_SIZE, Size
from ...dialects.tensor import SizesAttr, TensorType, tensor_type
from ...hardware.errors import CompileError
from ...hardware.units import Memory

MAX_FOLDED_ELEMENTS = 1 << 16
"""The largest constant that folding makes, unless all of its elements are the same."""
_MAX_MOVES_SEARCHED = 64
"""How many layout ops, joins and constants are searched for the value of one operand."""


@cache
def interface_patterns(op_type: type[Operation]) -> tuple[RewritePattern, ...]:
    """The patterns that an op gets for the interfaces that it implements."""
    patterns = {
        PiecewiseInterface: SimplifyJoinInputs(),
        IdentityInterface: FoldIdentity(),
        ElementwiseInterface: FoldConstants(),
    }
    return tuple(pattern for interface, pattern in patterns.items() if issubclass(op_type, interface))


class FoldIdentity(RewritePattern):
    """Makes the readers of an identity read its operand. Joins are left to `SimplifyJoinInputs`."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if _is_identity(op):
            source, name = op.operands[0], op.operands[0].name_hint
            rewriter.replace_uses_with_if(op.results[0], source, _is_outside_joins)
            source.name_hint = name  # or an unnamed argument would take the result's name


class FoldConstants(RewritePattern):
    """Replaces an elementwise op on constants with its result. Joins are left to `SimplifyJoinInputs`."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if any(map(_is_outside_joins, op.results[0].uses)) and (constant := _folded(op)):
            rewriter.replace_uses_with_if(op.results[0], rewriter.insert(constant).result, _is_outside_joins)


class SimplifyJoinInputs(RewritePattern):
    """Folds identities and constants for all of a join's operands. Private inputs stay: two might become one."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PiecewiseInterface, rewriter: PatternRewriter) -> None:
        if op.has_private_inputs:
            return
        simpler: dict[SSAValue, SSAValue] = {}
        for value in dict.fromkeys(op.operands):
            if isinstance(owner := value.owner, Operation) and _is_identity(owner):
                simpler[value] = owner.operands[0]
            elif isinstance(owner, Operation) and (constant := _folded(owner)):
                simpler[value] = rewriter.insert(constant).result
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


def _folded(op: Operation) -> ConstantOp | None:
    """The constant that an elementwise op gives, by its own `evaluate`, so that no bit changes."""
    if not isinstance(op, ElementwiseInterface) or op.has_trait(Approximate) or not _may_fold(op, op):
        return None
    operands: list[Array] = []
    try:
        for operand in op.operands:
            if (values := _constant_values(operand, op, iter(range(_MAX_MOVES_SEARCHED)))) is None:
                return None
            operands.append(values)
        if all(values.ndim == 0 for values in operands):
            folded = _evaluate_one_element(op, operands)
        elif (results := _evaluate_if_small(op, operands)) is not None:
            folded = results[0]
        else:
            return None
    except CompileError:  # an offset has no value yet, or the optional package for a type is missing
        return None
    constant = located(ConstantOp(folded, tensor_type(op.results[0]).shape), op)
    constant.attributes, constant.result.name_hint = dict(op.attributes), op.results[0].name_hint
    return constant if constant.result.type == op.results[0].type else None


def _constant_values(value: SSAValue, reader: Operation, budget: Iterator[int]) -> Array | None:
    """The elements of a constant, or of layout ops and joins of constants. Rank 0 stands for a splat."""
    if not isinstance(value, OpResult) or next(budget, None) is None:
        return None
    op = value.op
    if isinstance(op, ConstantOp):
        return op.values if _may_fold(op, reader) else None
    if not isinstance(op, StridedInterface | PiecewiseInterface) or not _may_fold(op, reader):
        return None
    operands: list[Array] = []
    for operand in op.operands:
        if (values := _constant_values(operand, reader, budget)) is None:
            return None
        operands.append(values)
    if isinstance(op, StridedInterface) and operands[0].ndim == 0:
        return operands[0]
    results = _evaluate_if_small(op, operands)
    return None if results is None else results[value.index]


def _may_fold(op: Operation, reader: Operation) -> bool:
    """A user who placed an op in `ub`, or in a `subgraph` apart from its reader, wants it to run there."""
    in_gm = all(isinstance(kind, TensorType) and kind.memory is Memory.GM for kind in op.result_types)
    return in_gm and not dont_touch(op) and subgraph(op) == subgraph(reader)


def _evaluate_if_small(op: TensorOpInterface, operands: Sequence[Array]) -> list[Array] | None:
    sources, results = ([tensor_type(value) for value in values] for values in (op.operands, op.results))
    sizes = [size for kind in (*sources, *results) for size in (*kind.shape, *kind.origin)]
    if not all(isinstance(size, int) for size in sizes):
        return None
    if any(prod(kind.static_shape) > MAX_FOLDED_ELEMENTS for kind in results):
        return None
    whole = (
        np.broadcast_to(values, kind.static_shape) for values, kind in zip(operands, sources, strict=True)
    )
    return [np.asarray(result) for result in op.evaluate(*whole)]


def _evaluate_one_element(op: ElementwiseInterface, splats: Sequence[Array]) -> Array:
    """Evaluates a copy of `op` on tensors of one element, which works whatever its own extents are."""
    *operands, result = (TensorType([1], tensor_type(value).element) for value in (*op.operands, *op.results))
    small = type(op).create(
        operands=Block(arg_types=operands).args,
        result_types=[result],
        properties=op.properties,
        attributes=op.attributes,
    )
    return np.asarray(small.evaluate(*(values.reshape(1) for values in splats))[0])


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
