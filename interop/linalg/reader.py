"""What is known about the values of an upstream function while it is translated."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects import affine, arith, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    IntegerType,
)
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ...dialects.casts import cast
from ...dialects.elements import Array, Element
from ...dialects.literals import encode
from ...dialects.sizes import (
    Proof,
    Size,
    at_most,
    exact_quotient,
    floor_divide,
    maximum,
    minimum,
    names,
    sole_name,
    symbol,
)
from ...dialects.tensor import tensor_type
from ..graph_builder import GraphBuilder
from ..unsupported import Unsupported
from .accesses import LOOP_PREFIX, affine_size, loop_index
from .types import element_of, extents_of

_MAX_LISTED = 100
"""MLIR prints a longer literal as a string of bytes."""


class LinalgReader:
    """Maps tensors and scalars to `ascend` values, a scalar having rank 0, and `index` values to sizes."""

    def __init__(self, source: str) -> None:
        self.graph = GraphBuilder(source)
        self.values: dict[SSAValue, SSAValue] = {}
        self.sizes: dict[SSAValue, Size] = {}
        self.inserted_pieces: dict[SSAValue, list[tuple[SSAValue, Sequence[Size]]]] = {}
        """The pieces, with their corners, that have been inserted into a `tensor.empty` so far."""
        self.free_names: list[str] = []
        """The names that were made up for the `?` extents of arguments."""
        self.equalities: dict[str, Size] = {}
        """What the ops have shown such names to be equal to."""

    def shape(self, value: SSAValue) -> tuple[Size, ...]:
        return tensor_type(self.values[value]).shape

    def size(self, value: SSAValue) -> Size:
        if value not in self.sizes:
            raise Unsupported("an index does not follow from the arguments' extents")
        return self.sizes[value]

    def mixed(self, static: DenseArrayBase[IntegerType], dynamic: Sequence[SSAValue]) -> list[Size]:
        """Merges MLIR's static list of sizes with the operands that fill its dynamic entries."""
        return self.completed([None if n == DYNAMIC_INDEX else n for n in static.get_values()], dynamic)

    def completed(self, extents: Sequence[int | None], dynamic: Sequence[SSAValue]) -> list[Size]:
        if extents.count(None) != len(dynamic):
            raise Unsupported(f"{extents.count(None)} extents are dynamic, but {len(dynamic)} are given")
        operands = iter(dynamic)
        return [self.size(next(operands)) if extent is None else extent for extent in extents]

    def equate(self, a: Size, b: Size) -> None:
        """Notes that an op needs two sizes to be equal, so that one name can stand for both."""
        a, b = self.resolve(a), self.resolve(b)
        free = [name for name in self.free_names if symbol(name) in (a, b)]
        if a != b and free:
            other = b if a == symbol(free[-1]) else a
            if isinstance(other, int) or sole_name(other):
                self.equalities[free[-1]] = other

    def resolve(self, size: Size) -> Size:
        while (name := sole_name(size)) in self.equalities:
            size = self.equalities[name]
        return size

    def conform(self, value: SSAValue, shape: Sequence[Size]) -> SSAValue:
        """`value` reshaped to `shape`. Records that their extents must be equal."""
        if len(shape) != tensor_type(value).rank:
            raise Unsupported(
                f"a tensor has rank {tensor_type(value).rank} where rank {len(shape)} is needed"
            )
        for pair in zip(tensor_type(value).shape, shape, strict=True):
            self.equate(*pair)
        return self.graph.reshape(value, shape)

    def constant(self, attribute: Attribute, kind: Attribute) -> SSAValue:
        element = element_of(kind)
        if isa(attribute, IntegerAttr):
            values = np.array(attribute.value.data % 2**64, np.uint64).astype(element.dtype)
        elif isa(attribute, FloatAttr):
            values = np.frombuffer(encode(attribute.value.data, element), element.dtype).reshape(())
        elif isa(attribute, DenseIntOrFPElementsAttr) and _is_complete(attribute):
            data = np.frombuffer(attribute.data.data, np.uint8)
            values = data != 0 if element is Element.I1 else data.view(element.dtype)
            _refuse_misread(values)
            values = values.reshape(attribute.get_shape())
        else:
            raise Unsupported("its value is not a dense literal of a static shape")
        return self.graph.constant(values)

    def read_index(self, op: Operation) -> None:
        """Folds an op whose result is an `index`."""
        match op:
            case arith.ConstantOp(value=IntegerAttr(value=number)):
                size = number.data
            case linalg.IndexOp():
                size = loop_index(op.dim.value.data)
            case tensor.DimOp():
                axis, shape = self.size(op.index), self.shape(op.source)
                if not isinstance(axis, int) or not 0 <= axis < len(shape):
                    raise Unsupported(f"{axis} is not an axis of a tensor of rank {len(shape)}")
                size = shape[axis]
            case arith.AddiOp():
                size = self.size(op.lhs) + self.size(op.rhs)
            case arith.SubiOp():
                size = self.size(op.lhs) - self.size(op.rhs)
            case arith.MuliOp():
                size = self.size(op.lhs) * self.size(op.rhs)
            case arith.DivUIOp() | arith.DivSIOp() | arith.FloorDivSIOp():
                a, b = self.size(op.lhs), self.size(op.rhs)
                if (size := exact_quotient(a, b)) is None:
                    if not isinstance(op, arith.FloorDivSIOp) and not _are_natural(a, b):
                        raise Unsupported(f"{a} or {b} may be negative; use arith.floordivsi")
                    size = floor_divide(a, b)
                    _refuse_loop_indices(size)
            case arith.MinSIOp() | arith.MaxSIOp():
                size = (minimum if isinstance(op, arith.MinSIOp) else maximum)(*map(self.size, op.operands))
                _refuse_loop_indices(size)
            case affine.ApplyOp():
                operands, count = list(map(self.size, op.operands)), op.map.data.num_dims
                size = affine_size(op.map.data.results[0], operands[:count], operands[count:])
            case _:
                raise Unsupported()
        self.sizes[op.results[0]] = size

    def add_placeholder(self, value: SSAValue, name: str) -> None:
        """Stands in for a result that has no translation, so that errors in later ops are reported too."""
        self.sizes[value] = symbol(name)
        shape = [
            symbol(f"{name}_{axis}") if n is None else n for axis, n in enumerate(extents_of(value.type))
        ]
        try:
            self.values[value] = self.graph.argument(name, shape, element_of(value.type))
        except VerifyException:
            self.values[value] = self.graph.argument(name, (), Element.F32)


def _is_complete(literal: DenseIntOrFPElementsAttr) -> bool:
    return literal.shape_is_complete or 0 in literal.get_shape()


def _refuse_loop_indices(size: Size) -> None:
    if any(name.startswith(LOOP_PREFIX) for name in names(size)):
        raise Unsupported("an index is not linear in the indices of the loops")


def _are_natural(*sizes: Size) -> bool:
    return all(at_most(0, size) is Proof.YES for size in sizes)


def _refuse_misread(values: Array) -> None:
    """xDSL reads `dense<0xFF800000>`, which is how MLIR prints an infinity, as the number 4286578688."""
    element = Element.of(values)
    if (
        not element.is_float
        or element.bits < 16
        or (values.size > _MAX_LISTED and (values != values[0]).any())
    ):
        return
    specials = np.array([np.inf, -np.inf, np.nan, -np.nan], element.dtype).view(f"u{element.size}")
    if np.isin(cast(values, Element.F64), cast(cast(specials, element), Element.F64)).any():
        raise Unsupported(
            "xDSL may have read the bits of an infinity or a NaN as a number; "
            "write the constant with linalg.fill, or as integers and a bitcast"
        )
