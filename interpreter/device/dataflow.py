"""Which index values of a kernel decide what."""

from collections.abc import Iterable, Iterator

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from ...dialects import tiling
from ...dialects.tiling.linear import variables


def sources(values: Iterable[SSAValue], stop_at: Block | None = None) -> set[SSAValue]:
    """These values and all that they are computed from, looking no further than those of `stop_at`."""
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


def deciding(root: Operation) -> Iterator[SSAValue]:
    """The values that addresses, numbers and branches within `root` use directly."""
    for op in root.walk():
        if isinstance(op, tiling.WriteOp):
            yield from variables(op.indices[0][0])
        elif isinstance(op, tiling.Instruction | tiling.FlagOp | tiling.SlotOp | tiling.PickOp):
            yield from op.operands
        else:
            yield from _control(op)


def shaping(body: Block) -> Iterator[SSAValue]:
    """The values that the amount of work within `body` uses directly. Addresses are not among them."""
    for op in body.walk():
        if isinstance(op, tiling.Instruction) and not isinstance(op, tiling.WriteOp):
            yield from (
                op.operands[at] for field in op.fields.data[1:] for index in field for at in variables(index)
            )
        elif isinstance(op, tiling.PickOp):
            yield from op.operands[1:]  # what a byte costs depends on its buffer
        else:
            yield from _control(op)


def written_from(op: tiling.WriteOp) -> list[Operation]:
    """The scalar reads that the written value is computed from."""
    origins = (value.owner for value in sources(variables(op.indices[1][0])))
    return [origin for origin in origins if isinstance(origin, tiling.ReadOp)]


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
