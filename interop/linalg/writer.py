"""Builds `tensor` and `linalg` ops from shapes that may be symbolic."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from xdsl.dialects import arith, complex, scf, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    BytesAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerAttr,
    i64,
)
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from ...dialects.casts import cast
from ...dialects.elements import Array, Element
from ...dialects.layout import Layout
from ...dialects.sizes import Derivation, Factor, Size, product
from ..unsupported import Unsupported
from .scalars import ScalarBuilder, TypedScalar
from .types import builtin_type, element_of, scalar_type

_Op = TypeVar("_Op", bound=Operation)
_INDEX = IndexType()
_LARGEST_DECIMAL = 1e4
_DERIVATIONS = {
    Derivation.FLOORDIV: arith.FloorDivSIOp,
    Derivation.MIN: arith.MinSIOp,
    Derivation.MAX: arith.MaxSIOp,
}


class LinalgWriter:
    """Appends upstream ops to one block."""

    def __init__(self, argument_types: Sequence[Attribute]) -> None:
        self.block = Block(arg_types=argument_types)
        self.dimensions: dict[str, tuple[SSAValue, int]] = {}
        """The tensor and the axis from which each size name can be read."""
        self._indices: dict[Size | str, SSAValue] = {}

    def add(self, op: _Op) -> _Op:
        self.block.add_op(op)
        return op

    def index(self, size: Size) -> SSAValue:
        if size not in self._indices:
            if isinstance(size, int):
                value = self.add(arith.ConstantOp(IntegerAttr(size, _INDEX))).result
            else:
                value = self._fold(arith.AddiOp, [self._term(*term) for term in size.terms])
            self._indices[size] = value
        return self._indices[size]

    def empty(self, shape: Sequence[Size], element: Element) -> SSAValue:
        return self.add(tensor.EmptyOp(self._dynamic(shape), builtin_type(shape, element))).tensor

    def fit(self, value: SSAValue, shape: Sequence[Size]) -> SSAValue:
        """`value`, with the `?` extents that `shape` calls for."""
        wanted = builtin_type(shape, element_of(value.type))
        return value if value.type == wanted else self.add(tensor.CastOp(value, wanted)).dest

    def generic(
        self,
        inputs: Sequence[SSAValue],
        shape: Sequence[Size],
        body: ScalarBuilder,
        result: TypedScalar,
        maps: Sequence[AffineMap] | None = None,
    ) -> SSAValue:
        """A tensor of `result`, where `body` has one argument for each input."""
        identity, output = AffineMap.identity(len(shape)), self.empty(shape, result.element)
        body.block.insert_arg(result.value.type, len(inputs))
        body.block.add_op(linalg.YieldOp(result.value))
        attributes = [AffineMapAttr(each) for each in (*(maps or [identity] * len(inputs)), identity)]
        loops = [IteratorTypeAttr.parallel()] * len(shape)
        op = linalg.GenericOp(inputs, [output], Region(body.block), attributes, loops, [output.type])
        return self.add(op).res[0]

    def accumulate(
        self,
        inputs: Sequence[SSAValue],
        start: SSAValue,
        body: ScalarBuilder,
        result: TypedScalar,
        maps: Sequence[AffineMap],
    ) -> SSAValue:
        """Updates `start`, whose element is the last argument of `body`. Loops that its map lacks are reductions."""
        body.block.add_op(linalg.YieldOp(result.value))
        kept = maps[-1].used_dims()
        loops = [
            IteratorTypeAttr.parallel() if loop in kept else IteratorTypeAttr.reduction()
            for loop in range(maps[-1].num_dims)
        ]
        op = linalg.GenericOp(
            inputs, [start], Region(body.block), list(map(AffineMapAttr, maps)), loops, [start.type]
        )
        return self.add(op).res[0]

    def convert(self, value: SSAValue, shape: Sequence[Size], source: Element, to: Element) -> SSAValue:
        body = ScalarBuilder([source])
        return value if source is to else self.generic([value], shape, body, body.cast(body.arguments[0], to))

    def constant(self, values: Array, shape: Sequence[Size]) -> SSAValue:
        """All the elements, or one to repeat. What xDSL would print inexactly is written as integers."""
        element = Element.of(values)
        stored_as = element if _prints_exactly(values) else Element.integer(element.bits)
        if values.ndim:
            kind = builtin_type(shape, stored_as)
            dense = DenseIntOrFPElementsAttr.new([kind, BytesAttr(values.tobytes())])
            value = self.add(arith.ConstantOp(dense)).result
        else:
            scalar = ScalarBuilder(()).constant(values.view(stored_as.dtype).item(), stored_as).value
            assert isinstance(scalar.owner, Operation)
            number = self.add(scalar.owner.clone()).results[0]
            value = self.add(linalg.FillOp([number], [self.empty(shape, stored_as)])).res[0]
        if stored_as is element or element is Element.I1:
            return self.convert(value, shape, stored_as, element)
        body = ScalarBuilder([stored_as])
        bitcast = complex.BitcastOp if element is Element.C64 else arith.BitcastOp
        return self.generic([value], shape, body, body.op(bitcast, element, *body.arguments))

    def transpose(self, value: SSAValue, before: Sequence[Size], axes: Sequence[int]) -> SSAValue:
        shape, element = [before[axis] for axis in axes], element_of(value.type)
        if shape and element is not Element.C64:  # xDSL's named op takes no others
            permutation = DenseArrayBase.from_list(i64, axes)
            return self.add(linalg.TransposeOp(value, self.empty(shape, element), permutation)).res[0]
        body = ScalarBuilder([element])
        reads = AffineMap(len(axes), 0, tuple(AffineExpr.dimension(axes.index(at)) for at in sorted(axes)))
        return self.generic([value], shape, body, body.arguments[0], [reads])

    def window(
        self, value: SSAValue, corner: Sequence[Size], shape: Sequence[Size], steps: Sequence[Size]
    ) -> SSAValue:
        if not all(isinstance(step, int) and step > 0 for step in steps):
            # MLIR's slices cannot run backwards.
            units = np.identity(len(shape), int).tolist()
            strides = [[unit * step for unit in row] for row, step in zip(units, steps, strict=True)]
            return self.gather(value, shape, corner, strides)
        kind = builtin_type(shape, element_of(value.type))
        places = self._mixed(corner), self._mixed(shape), self._mixed(steps)
        return self.add(tensor.ExtractSliceOp(value, *places, kind)).result

    def insert(
        self, piece: SSAValue, whole: SSAValue, corner: Sequence[Size], shape: Sequence[Size]
    ) -> SSAValue:
        op = tensor.InsertSliceOp.build(
            operands=[piece, whole, self._dynamic(corner), self._dynamic(shape), []],
            properties={
                "static_offsets": _static(corner),
                "static_sizes": _static(shape),
                "static_strides": _static([1] * len(shape)),
            },
            result_types=[whole.type],
        )
        return self.add(op).result

    def reshape(self, value: SSAValue, before: Sequence[Size], after: Sequence[Size]) -> SSAValue:
        """Goes through rank 1, since MLIR either only merges axes or only splits them."""
        element = element_of(value.type)
        if not before or not after:  # xDSL rejects the empty grouping that MLIR has for rank 0
            return self.gather(value, after, [0] * len(before), [[0] * len(after)] * len(before))
        if len(before) > 1:
            op = tensor.CollapseShapeOp.create(
                operands=[value],
                properties={"reassociation": _one_group(len(before))},
                result_types=[builtin_type([product(before)], element)],
            )
            value = self.add(op).result
        value = self.fit(value, [product(after)])
        if len(after) == 1:
            return value
        group, kind = _one_group(len(after)), builtin_type(after, element)
        return self.add(tensor.ExpandShapeOp(value, self._dynamic(after), group, _static(after), kind)).result

    def gather(
        self,
        value: SSAValue,
        shape: Sequence[Size],
        offsets: Sequence[Size],
        strides: Sequence[Sequence[Size]],
    ) -> SSAValue:
        """Element `i` of the result is at `offsets[axis] + sum(i * strides[axis])` on each axis of `value`."""
        body, element = ScalarBuilder(()), element_of(value.type)
        body.block.add_ops(loops := [linalg.IndexOp(axis) for axis in range(len(shape))])
        indices = [
            self._position(body.block, [loop.result for loop in loops], offset, row)
            for offset, row in zip(offsets, strides, strict=True)
        ]
        body.block.add_op(read := tensor.ExtractOp(value, indices, scalar_type(element)))
        return self.generic([], shape, body, TypedScalar(read.result, element))

    def scatter(self, value: SSAValue, base: SSAValue, layout: Layout) -> SSAValue:
        """Loops, since a `linalg.generic` that writes only part of its output may lose the rest."""

        def nest(block: Block, carried: SSAValue, loops: list[SSAValue]) -> SSAValue:
            if len(loops) == len(layout.shape):
                place = self._position(block, loops, layout.offset, layout.strides)
                block.add_op(read := tensor.ExtractOp(value, loops, scalar_type(element_of(value.type))))
                block.add_op(write := tensor.InsertOp(read.result, carried, [place]))
                return write.result
            inner = Block(arg_types=[_INDEX, base.type])
            inner.add_op(scf.YieldOp(nest(inner, inner.args[1], [*loops, inner.args[0]])))
            bounds = self.index(0), self.index(layout.shape[len(loops)]), self.index(1)
            block.add_op(loop := scf.ForOp(*bounds, [carried], inner))
            return loop.res[0]

        return nest(self.block, base, [])

    def _position(
        self, block: Block, loops: Sequence[SSAValue], offset: Size, strides: Sequence[Size]
    ) -> SSAValue:
        position = self.index(offset)
        for loop, stride in zip(loops, strides, strict=True):
            if stride != 0:
                block.add_op(step := arith.MuliOp(loop, self.index(stride)))
                block.add_op(reached := arith.AddiOp(step, position))
                position = reached.result
        return position

    def _term(self, names: Sequence[Factor], factor: int) -> SSAValue:
        number = [self.index(factor)] if factor != 1 or not names else []
        return self._fold(arith.MuliOp, [*map(self._dimension, names), *number])

    def _dimension(self, name: Factor) -> SSAValue:
        if not isinstance(name, str):
            if name.derivation not in _DERIVATIONS:
                raise Unsupported(f"{name} depends on which extents are 1; run ascend-bind-sizes first")
            return self._fold(_DERIVATIONS[name.derivation], list(map(self.index, name.operands)))
        if name not in self.dimensions:
            raise Unsupported(f"no argument has {name} alone as an extent; run ascend-bind-sizes first")
        if name not in self._indices:
            argument, axis = self.dimensions[name]
            self._indices[name] = self.add(tensor.DimOp(argument, self.index(axis))).result
            self._indices[name].name_hint = name
        return self._indices[name]

    def _fold(self, op_type: Callable[[SSAValue, SSAValue], Operation], values: list[SSAValue]) -> SSAValue:
        result, *others = values
        for value in others:
            result = self.add(op_type(result, value)).results[0]
        return result

    def _mixed(self, sizes: Sequence[Size]) -> list[SSAValue | int]:
        return [size if isinstance(size, int) else self.index(size) for size in sizes]

    def _dynamic(self, sizes: Sequence[Size]) -> list[SSAValue]:
        return [self.index(size) for size in sizes if not isinstance(size, int)]


def _static(sizes: Sequence[Size]) -> DenseArrayBase:
    return DenseArrayBase.from_list(i64, [size if isinstance(size, int) else DYNAMIC_INDEX for size in sizes])


def _one_group(rank: int) -> ArrayAttr[ArrayAttr[IntegerAttr]]:
    return ArrayAttr([ArrayAttr(IntegerAttr(axis, i64) for axis in range(rank))])


def _prints_exactly(values: Array) -> bool:
    """xDSL loses large floats, NaNs and the sign of zero, and does not pack `i1` as MLIR does."""
    element = Element.of(values)
    if not element.is_float:
        return element.is_integer or (element is Element.I1 and not values.ndim)
    wide = cast(values, Element.F64)
    return bool(np.all((np.abs(wide) < _LARGEST_DECIMAL) & ((wide != 0) | ~np.signbit(wide))))
