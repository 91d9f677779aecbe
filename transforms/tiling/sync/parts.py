"""Sees through the cube and vector parts of a kernel, and inserts ops so that the right cores run them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint, Rewriter

from ....dialects import tiling
from ....dialects.locations import located
from ....dialects.tiling.cores import enclosing_part
from ....hardware.units import CoreKind


def ops_of(block: Block, kind: CoreKind | None) -> Iterator[Operation]:
    """The ops of a block, with each part that this kind of core runs replaced by its ops. None runs all parts."""
    for op in block.ops:
        if not isinstance(op, tiling.CorePartOp):
            yield op
        elif kind in (None, op.KIND):
            yield from op.body.block.ops


def outside_parts(op: Operation) -> Operation:
    """The op, or the part that it stands directly in."""
    return part if isinstance(part := op.parent_op(), tiling.CorePartOp) else op


def enclosing_op(op: Operation) -> Operation | None:
    """The loop, branch or launch around an op."""
    return outside_parts(op).parent_op()


class Insertions:
    """The ops that are inserted into one launch. An equal launch can take copies of them."""

    def __init__(self, key: tiling.LaunchKey) -> None:
        self._key = key
        self._like: dict[Operation, Operation] = {}
        """Each new op, with the op whose location it takes."""

    def add(
        self, ops: Sequence[Operation], where: InsertPoint, like: Operation, kind: CoreKind | None = None
    ) -> None:
        """With `kind`, ops that would be outside all parts get a part of their own."""
        if not ops:
            return
        like, parent = self._like.get(like, like), where.block.parent_op()
        self._like |= {located(op, like): like for op in ops}
        if kind and parent and not isinstance(parent, tiling.CorePartOp) and not enclosing_part(parent):
            part = tiling.OnCubeOp() if kind is CoreKind.CUBE else tiling.OnVectorOp()
            part.body.block.add_ops(ops)
            self._like[located(part, like)], ops = like, [part]
        Rewriter.insert_op(ops, where)

    def merge_parts(self) -> None:
        """Moves the ops of each new part into a neighbour of its kind."""
        for part in [op for op in self._like if isinstance(op, tiling.CorePartOp)]:
            if isinstance(before := part.prev_op, type(part)):
                Rewriter.inline_block(
                    part.body.block, InsertPoint.at_end(before.body.block), before.body.block.args
                )
            elif isinstance(after := part.next_op, type(part)):
                Rewriter.inline_block(
                    part.body.block, InsertPoint.at_start(after.body.block), after.body.block.args
                )
            else:
                continue
            del self._like[part]
            Rewriter.erase_op(part)

    @cached_property
    def _anchored(self) -> list[tuple[Operation, Operation | None]]:
        """Each inserted op in order, with the next op of its block that was there before."""
        found: list[tuple[Operation, Operation | None]] = []
        for op in filter(self._like.__contains__, self._key.launch.walk()):
            anchor = op.next_op
            while anchor is not None and anchor in self._like:
                anchor = anchor.next_op
            found.append((op, anchor))
        return found

    def copy_into(self, key: tiling.LaunchKey) -> None:
        ops = dict(zip((self._key.launch, *self._key.ops), (key.launch, *key.ops), strict=True))
        values = dict(zip(self._key.values, key.values, strict=True))
        for op, anchor in self._anchored:
            parent, region = op.parent_op(), op.parent_region()
            assert parent is not None
            assert region is not None
            copy = (
                type(op)()
                if isinstance(op, tiling.OnCubeOp | tiling.OnVectorOp)
                else op.clone_without_regions(values)
            )
            ops[op] = located(copy, ops[self._like[op]])
            block = ops[parent].regions[parent.get_region_index(region)].block
            Rewriter.insert_op(copy, InsertPoint(block, anchor and ops[anchor]))
