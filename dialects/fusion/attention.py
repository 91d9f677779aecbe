"""The body of a group on the cube that attends: one `ascend.attention`, between reads and a write in `gm`.

    fusion.group on cube [1, 8, 512, 512] [parallel, parallel, parallel, reduction] {
      %q = fusion.read %x strides [0, 64, 512, 1] : !ascend.tensor<[1, 8, 512, 64], f16>
      ...
      %a = ascend.attention %q, %k, %v scale 0.125 {causal} : (...) -> !ascend.tensor<[1, 8, 512, 64], f16>
      fusion.write %a to %y strides [0, 64, 512, 1]
    }

The axes are those of the scores: batch, heads, queries and keys.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from ..ascend import AttentionOp
from ..sizes import spell
from .attributes import Extents
from .memory import ReadOp, WriteOp

ATTENTION_FIELDS = ("cores", "tile", "buffers", "split", "lead", "vector_tile")
"""The fields of such a group's schedule."""


@dataclass(frozen=True)
class AttentionBody:
    """The parts of such a body."""

    attention: AttentionOp
    reads: list[ReadOp]
    """One for each operand."""
    write: WriteOp

    @staticmethod
    def of(ops: Iterable[Operation], extents: Extents) -> AttentionBody:
        """Raises `VerifyException` if the body is not of this form."""
        attention, *others = (op for op in ops if not isinstance(op, ReadOp))
        reads = [value.owner for value in attention.operands if isinstance(value.owner, ReadOp)]
        if not (
            isinstance(attention, AttentionOp)
            and len(reads) == len(attention.operands)
            and len(others) == 1
            and isinstance(write := others[0], WriteOp)
            and write.value is attention.result
        ):
            raise VerifyException(
                "a group that attends holds one ascend.attention, the reads of its operands and one write of its result"
            )
        if extents != attention.scores_shape:
            raise VerifyException(
                f"the extents must be those of the scores, {spell(attention.scores_shape)}, not {spell(extents)}"
            )
        return AttentionBody(attention, reads, write)


def is_attention(ops: Iterable[Operation]) -> bool:
    return any(isinstance(op, AttentionOp) for op in ops)
