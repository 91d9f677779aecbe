"""Builds the ops that another op decomposes into.

```python
ops = Expansion(builder, op.result.type)
x = ops.widen(op.input)
return ops.finish(ops.apply(SubOp, x, ops.mean(x, axes)))
```
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from xdsl.builder import Builder
from xdsl.ir import Operation, SSAValue

from ...hardware.units import Memory
from ..arithmetic import accumulator_for
from ..casts import cast
from ..elements import Element
from ..layout import replaced
from ..sizes import Size, product
from ..tensor import TensorType, tensor_type
from .constant import ConstantOp
from .elementwise import AddOp, CastOp, DivOp
from .joins import ConcatOp
from .reductions import ReduceOp, Reduction
from .strides import BroadcastOp, ReshapeOp
from .windows import LoadOp, ViewOp


class Expansion:
    """Inserts the ops of a decomposition. A step that would change nothing inserts none."""

    def __init__(self, builder: Builder, result: TensorType) -> None:
        self._builder, self._result = builder, result

    def add(self, op: Operation) -> SSAValue:
        return self._builder.insert(op).results[0]

    def reshape(self, x: SSAValue, shape: Iterable[Size]) -> SSAValue:
        """The result has no `valid` extents, so it can meet any other value of its shape."""
        wanted = tensor_type(x).with_(shape=shape)
        return x if x.type == wanted else self.add(ReshapeOp(x, wanted.shape))

    def cast(self, x: SSAValue, to: Element) -> SSAValue:
        return x if tensor_type(x).element is to else self.add(CastOp(x, to))

    def widen(self, x: SSAValue) -> SSAValue:
        source = tensor_type(x)
        return self.cast(self.reshape(x, source.shape), accumulator_for(source.element))

    def broadcast(self, x: SSAValue, shape: Sequence[Size]) -> SSAValue:
        return x if x.type == tensor_type(x).with_(shape=shape) else self.add(BroadcastOp(x, shape))

    def like(self, x: SSAValue, other: SSAValue | float) -> SSAValue:
        """`other` with the type of `x`."""
        model = tensor_type(x)
        if isinstance(other, SSAValue):
            return self.broadcast(self.cast(other, model.element), model.shape)
        return self.placed(self.add(ConstantOp(cast(np.array(other), model.element), model.shape)))

    def placed(self, x: SSAValue) -> SSAValue:
        """A `gm` value in the memory where the op computes."""
        return x if self._result.memory is Memory.GM else self.add(LoadOp(x))

    def apply(self, op_type: Callable[..., Operation], x: SSAValue, *others: SSAValue | float) -> SSAValue:
        return self.add(op_type(x, *(self.like(x, other) for other in others)))

    def reduce(self, kind: Reduction, x: SSAValue, axes: Iterable[int]) -> SSAValue:
        return self.add(ReduceOp(kind, x, axes))

    def mean(self, x: SSAValue, axes: Sequence[int]) -> SSAValue:
        shape = tensor_type(x).shape
        count = product(shape[axis] for axis in axes)
        divisor = count if isinstance(count, int) else self.reduce(Reduction.ADD, self.like(x, 1), axes)
        return self.apply(DivOp, self.reduce(Reduction.ADD, x, axes), divisor)

    def slice(self, x: SSAValue, axis: int, start: int, stop: int) -> SSAValue:
        shape = tensor_type(x).shape
        return self.add(
            ViewOp(x, replaced([0] * len(shape), axis, start), replaced(shape, axis, stop - start))
        )

    def running_sum_by_doubling(self, x: SSAValue, axis: int, length: int) -> SSAValue:
        """Hillis and Steele's scan: each round adds what lies twice as far back as in the round before."""
        for distance in (1 << level for level in range(max(length - 1, 0).bit_length())):
            sums = self.add(
                AddOp(self.slice(x, axis, distance, length), self.slice(x, axis, 0, length - distance))
            )
            x = self.add(ConcatOp([self.slice(x, axis, 0, distance), sums], axis))
        return x

    def finish(self, x: SSAValue) -> Sequence[SSAValue]:
        """`x` with the very type of the result."""
        x = self.cast(x, self._result.element)
        if x.type != self._result:
            x = self.add(ReshapeOp.create(operands=[x], result_types=[self._result]))
        return [x]
