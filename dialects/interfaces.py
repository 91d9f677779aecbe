"""How an op tells the interpreters and the compiler what it means.

The built-in ops use these as a third party's do, so no pass keeps a list of op names.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from math import sqrt
from typing import TYPE_CHECKING, Protocol, TypeGuard, TypeVar

from xdsl.builder import Builder
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue
from xdsl.traits import EffectInstance, MemoryEffect, OpTrait
from xdsl.utils.hints import isa

from ..hardware.soc import Soc
from ..hardware.units import Memory
from .arithmetic import Function
from .casts import FORMATS, Rounding
from .elements import Array, Element
from .layout import Layout
from .sizes import Size
from .tensor import TensorType, tensor_type

if TYPE_CHECKING:
    from .tiling import KernelBuilder

SUBGRAPH = "subgraph"
DONT_TOUCH = "dont_touch"
PART_OF = "ascend.part_of"
"""The short name of the op that this one, and all others with its location, were decomposed from. It names launches."""

_SUM_MARGIN = 32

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


@dataclass(frozen=True)
class Approximate(OpTrait):
    """The op's kernel may differ from its `evaluate`, because it reorders a sum or approximates a function.

    Results that depend on such an op are compared within a tolerance, and all others bit for bit.

    ```python
    traits = traits_def(Approximate())  # a sum along an axis of an operand
    traits = traits_def(Approximate(sum_length=lambda op: tensor_type(op.operands[0]).count))
    traits = traits_def(Approximate(tolerance=1e-3))  # an approximation that knows its own error
    ```

    The tolerance of a result is a root of a sum of squares. A sum of `n` terms adds `32 * sqrt(n)` steps of `f32`
    (2^-23), or of `f64`, and nothing if they are integers. Each later op that computes adds one step of its
    narrowest float operand. One more rounding to the result's type is allowed, which is 1 for an integer; an `i1`
    must still be equal. An op with regions is approximate if any nested op is.
    """

    tolerance: float | None = None
    """The error, as a share of the result's largest finite magnitude. By default that of a reordered sum."""
    sum_length: Callable[[Operation], Size] | None = None
    """How many terms one element of a result adds up. By default the longest extent of any operand."""
    rounds_terms: bool = False
    """Whether the terms of the sum may be rounded to the result's type first, as attention's weights are."""
    when: Callable[[Operation], bool] | None = None
    """Which ops of this type are approximate, if not all are: a sum is, and a maximum is not."""

    def tolerance_of(self, op: Operation) -> float:
        """The tolerance of an op whose sizes are bound. It is 0 for a sum of integers, which any order gets right."""
        if self.when is not None and not self.when(op):
            return 0.0
        if self.tolerance is not None:
            return self.tolerance
        tensors = [kind for kind in (*op.operand_types, *op.result_types) if isinstance(kind, TensorType)]
        floats = {t.element for t in tensors if t.element.is_float or t.element is Element.C64}
        if not floats:
            return 0.0
        lengths = [self.sum_length(op)] if self.sum_length else [n for t in tensors for n in t.shape]
        length = max([1, *(n for n in lengths if isinstance(n, int))])
        epsilon = 2.0**-52 if floats == {Element.F64} else 2.0**-23  # narrower floats accumulate in f32
        # Rounding errors add up as a random walk. The margin is for terms that are larger than their sum.
        reordering = _SUM_MARGIN * epsilon * sqrt(length)
        if not self.rounds_terms:
            return reordering
        return reordering + 2 * 2.0 ** -FORMATS[tensor_type(op.results[0]).element].fraction_bits


class GmOnly(OpTrait):
    """The op works only on `gm` tensors, so `ascend-place` never moves it into `ub`."""


class TensorOpInterface(Operation, ABC):
    """An op on `!ascend.tensor` values that the reference interpreter can run."""

    @abstractmethod
    def evaluate(self, *operands: Array) -> Sequence[Array]:
        """The results for these operands, which must stay unchanged. All sizes are bound by now."""


class VectorBuilder(Protocol[V]):
    """Records the vector instructions of an elementwise op. `V` is a handle to a value.

    The compiler widens what a chip cannot compute directly, or sends it to the AI CPU.
    """

    def apply(self, function: Function, *operands: V) -> V:
        """`function` of operands of one element type, rounded to that type.

        It is that of any built-in op, or `NOT`, `SHL`, `SHR`, `LT`, `LE`, `EQ` or `SELECT`. A comparison gives 1
        or 0 in the operands' type, and a `SELECT` on that costs one compare and one select.
        """
        ...

    def cast(self, value: V, to: Element, rounding: Rounding | None = None, saturate: bool = False) -> V:
        """What `ascend.cast` gives."""
        ...

    def constant(self, number: float, element: Element) -> V:
        """That number in every element."""
        ...

    def bitcast(self, value: V, to: Element) -> V:
        """The same bits as another type of the same width, which is 8 bits or more."""
        ...


class ElementwiseInterface(TensorOpInterface, ABC):
    """An op with one result, each element of which depends on the same element of every operand."""

    @abstractmethod
    def emit_vector(self, vector: VectorBuilder[V], *operands: V) -> V:
        """The op as vector instructions. They must give the bits of `evaluate`, unless the op is `Approximate`."""


class DecomposeInterface(TensorOpInterface, ABC):
    """An op that compiles as other ops."""

    @abstractmethod
    def decompose(self, builder: Builder) -> Sequence[SSAValue]:
        """Inserts those ops with `builder`, and returns the values that replace the results."""


class KernelInterface(TensorOpInterface, ABC):
    """An op that writes its own kernel for the vector cores. It is a launch by itself, on dense `gm` buffers."""

    def choose_cores(self, soc: Soc, most: int) -> int:
        """How many cores the kernel has work for, from 1 to `most`."""
        return 1

    @abstractmethod
    def emit_kernel(
        self, builder: "KernelBuilder", inputs: Sequence[SSAValue], outputs: Sequence[SSAValue]
    ) -> None:
        """Writes the instructions that fill `outputs`. Addresses and flags are added by later passes."""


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

    @property
    def has_private_inputs(self) -> bool:
        """Whether each operand needs a buffer of its own, so that no rewrite may make two of them one value."""
        return False


class IdentityInterface(TensorOpInterface, ABC):
    """An op that sometimes changes nothing, such as a reshape to the same shape. `canonicalize` removes it then.

    xDSL's `HasFolderInterface` works on tensor ops too, but it ignores `dont_touch`, and it replaces uses one
    at a time, which is quadratic when the reader is a concat of thousands.
    """

    @abstractmethod
    def is_identity(self) -> bool:
        """Whether the result has every bit of the operand. Asked only when there is one of each, of one type."""


class CseInterface(TensorOpInterface, ABC):
    """An op that `ascend-cse` must treat in its own way. Override either method."""

    def cse_key(self) -> Hashable | None:
        """What two duplicates share, in place of equal operands and properties. None keeps those."""
        return None

    def why_not_merged(self) -> str | None:
        """The reason that the op must stay beside its duplicates, if it must. A remark quotes it."""
        return None


def is_load(op: object) -> bool:
    """Whether `op` copies elements of a `gm` tensor onto the chip."""
    return _reads_gm(op) and tensor_type(op.results[0]).memory is not Memory.GM


def is_gm_view(op: object) -> bool:
    """Whether `op` is a layout op on a `gm` tensor, which moves no data by itself."""
    return _reads_gm(op) and tensor_type(op.results[0]).memory is Memory.GM


def _reads_gm(op: object) -> TypeGuard[StridedInterface]:
    return isinstance(op, StridedInterface) and tensor_type(op.operands[0]).memory is Memory.GM
