"""How an op tells the interpreters and the compiler what it means.

The built-in ops use these as a third party's do, so no pass keeps a list of op names.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol, TypeVar

from xdsl.builder import Builder
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue
from xdsl.traits import EffectInstance, MemoryEffect
from xdsl.utils.hints import isa

from .arithmetic import Function
from .casts import Rounding
from .elements import Array, Element
from .layout import Layout
from .sizes import Size

SUBGRAPH = "subgraph"
DONT_TOUCH = "dont_touch"

V = TypeVar("V")
_Op = TypeVar("_Op", bound=Operation)


def subgraph(op: Operation) -> int | None:
    """Ops with different ids never share a kernel. Having none is an id like any other."""
    attribute = op.attributes.get(SUBGRAPH)
    return attribute.value.data if attribute is not None and isa(attribute, IntegerAttr) else None


def in_subgraph_of(op: _Op, member: Operation) -> _Op:
    """`op`, given the id of `member` if that has one."""
    if SUBGRAPH in member.attributes:
        op.attributes[SUBGRAPH] = member.attributes[SUBGRAPH]
    return op


def dont_touch(op: Operation) -> bool:
    return DONT_TOUCH in op.attributes


class PureUnlessDontTouch(MemoryEffect):
    """No effects, so that the stock `cse` and `dce` work, unless `dont_touch` keeps them away."""

    @classmethod
    def get_effects(cls, op: Operation) -> frozenset[EffectInstance] | None:
        return None if dont_touch(op) else frozenset()


class TensorOpInterface(Operation, ABC):
    """An op on `!ascend.tensor` values that the reference interpreter can run."""

    @abstractmethod
    def evaluate(self, *operands: Array) -> Sequence[Array]:
        """The results for these operands, which must stay unchanged. All sizes are bound by now."""


class VectorBuilder(Protocol[V]):
    """Takes down the vector instructions of an elementwise op. `V` is a handle to a value.

    The compiler widens what a chip cannot compute directly, or sends it to the AI CPU.
    """

    def apply(self, function: Function, *operands: V) -> V:
        """`function` of operands of one element type, rounded to that type."""
        ...

    def cast(self, value: V, to: Element, rounding: Rounding | None = None, saturate: bool = False) -> V: ...

    def constant(self, number: float, element: Element) -> V: ...


class ElementwiseInterface(TensorOpInterface, ABC):
    """An op with one result, each element of which depends on the same element of every operand."""

    @abstractmethod
    def emit_vector(self, vector: VectorBuilder[V], *operands: V) -> V:
        """The op as vector instructions. They must give the same bits as `evaluate`."""


class DecomposeInterface(TensorOpInterface, ABC):
    """An op that compiles as other ops."""

    @abstractmethod
    def decompose(self, builder: Builder) -> Sequence[SSAValue]:
        """Inserts those ops with `builder`, and returns the values that replace the results."""


class StridedInterface(TensorOpInterface, ABC):
    """An op whose results pick elements of its one operand, at an offset and strides."""

    @abstractmethod
    def restride(self, operand: Layout, shapes: Sequence[Sequence[Size]]) -> Sequence[Layout] | None:
        """Where each result lies if the operand lies as given, or None if no strides can say.

        `shapes` are the results' extents: the reserved ones or the valid ones, whichever `operand` has.
        A dense operand always has an answer.
        """


class PiecewiseInterface(TensorOpInterface, ABC):
    """An op whose one result is its operands side by side, with no gap and no overlap."""

    @abstractmethod
    def corners(self) -> Sequence[Sequence[Size]]:
        """The index in the result of each operand's first element."""
