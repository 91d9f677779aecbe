"""Def-use analysis of a kernel's index values: which of them affect addresses, branches and the amount of work."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from ....dialects import tiling
from ....dialects.tiling.debugging import MessageOp
from ....dialects.tiling.kernel_op import KernelOp
from ....dialects.tiling.linear import variables


def backward_slice(values: Iterable[SSAValue], stop_at: Block | None = None) -> set[SSAValue]:
    """These values and all that they are computed from, up to those that `stop_at` defines."""
    found, waiting = set[SSAValue](), list(values)
    while waiting:
        value = waiting.pop()
        if value not in found:
            found.add(value)
            if stop_at is None or block_of(value) is not stop_at:
                waiting += _inputs(value)
    return found


def block_of(value: SSAValue) -> Block | None:
    return value.owner if isinstance(value.owner, Block) else value.owner.parent


def forward_slice(values: Iterable[SSAValue]) -> set[SSAValue]:
    """The scalars that may be computed from these values, through index maths, loops and branches."""
    found, waiting = set[SSAValue](), list(values)
    while waiting:
        if (value := waiting.pop()) in found:
            continue
        found.add(value)
        for use in value.uses:
            op = use.operation.parent_op() if isinstance(use.operation, scf.YieldOp) else use.operation
            if op is not None and not isinstance(op, KernelOp):
                waiting += [*op.results, *(op.body.block.args[1:] if isinstance(op, scf.ForOp) else ())]
    return found


def deciding_values(op: Operation) -> Iterable[SSAValue]:
    """The values that an op's addresses, sizes, flag ids and branches use directly."""
    if isinstance(op, tiling.Instruction):
        offsets = (value for place in op.places for value in variables(place.offset))
        return [*offsets, *clause_values(op, is_data=False)]
    if isinstance(op, MessageOp):
        return op.operands[: op.CONDITIONS]
    return op.operands if isinstance(op, KernelOp) else _control(op)


def work_values(body: Block) -> Iterator[SSAValue]:
    """The values that the amount of work within `body` depends on directly. Addresses are not among them."""
    for op in body.walk():
        if isinstance(op, tiling.Instruction):
            yield from clause_values(op, is_data=False)
        elif isinstance(op, tiling.PickOp):
            yield from variables(op.index)  # what a byte costs depends on its buffer
        else:
            yield from _control(op)


def clause_values(op: tiling.Instruction, is_data: bool) -> list[SSAValue]:
    clauses = (op.clause(clause.keyword) for clause in op.clause_defs() if clause.is_data == is_data)
    return [value for indices in clauses for index in indices for value in variables(index)]


def _control(op: Operation) -> Iterable[SSAValue]:
    if isinstance(op, scf.ForOp):
        return op.lb, op.ub, op.step
    return (op.cond,) if isinstance(op, scf.IfOp) else ()


def _inputs(value: SSAValue) -> list[SSAValue]:
    op = value.owner.parent_op() if isinstance(value.owner, Block) else value.owner
    if op is None or isinstance(op, tiling.HostOp) or op.parent_op() is None:
        return []
    if isinstance(op, scf.ForOp) and value is op.body.block.args[0]:
        return [op.lb, op.step]
    ends = (block.last_op for region in op.regions for block in region.blocks)
    return [
        *op.operands,
        *(operand for end in ends if isinstance(end, scf.YieldOp) for operand in end.operands),
    ]
