"""The rules for the body of a vector group that has `reduction` axes.

Each value there is *full*, with the group's extents, or *reduced*, with 1 on the reduction axes. `ascend.reduce`
leads from the first kind to the second, and `ascend.broadcast` back.
"""

from collections.abc import Iterable, Sequence

from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from ..ascend import BroadcastOp, CumSumOp, ReduceOp
from ..sizes import spell
from ..tensor import tensor_type
from .attributes import Extents
from .memory import AccessOp


def reduced_extents(extents: Extents, axes: Sequence[int]) -> Extents:
    return tuple(1 if axis in axes else extent for axis, extent in enumerate(extents))


def verify_reductions(body: Iterable[Operation], extents: Extents, axes: tuple[int, ...]) -> None:
    """`axes` are the group's reduction axes, of which there may be none."""
    reduced = reduced_extents(extents, axes)
    for op in body:
        if isinstance(op, ReduceOp | CumSumOp):
            own = op.axes if isinstance(op, ReduceOp) else (op.axis,)
            if own != axes:
                raise VerifyException(
                    f"{op.name} works along {spell(own)}, and the group's reduction axes are {spell(axes)}"
                )
            if (shape := tensor_type(op.input).shape) != extents:
                raise VerifyException(f"{op.name} of shape {spell(shape)} is in a group of {spell(extents)}")
        elif isinstance(op, BroadcastOp):
            if (tensor_type(op.input).shape, op.result.type.shape) != (reduced, extents):
                raise VerifyException(
                    f"in this group, {op.name} can only turn {spell(reduced)} into {spell(extents)}; "
                    "give a read strides of 0 instead"
                )
        elif isinstance(op, AccessOp) and op.tensor.shape == reduced:
            moves = any(op.access.strides[axis] for axis in axes if extents[axis] > 1)
            if moves:
                raise VerifyException(
                    f"{op.name} of a reduced value needs strides of 0 on axes {spell(axes)}, "
                    f"not {spell(op.access.strides)}"
                )
