"""Builds random programs of layout, join and elementwise ops. `graphs.random_graph` is the way in."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from random import Random

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, ModuleOp, UnitAttr, i64
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import Rewriter
from xdsl_ascend.api.source import print_module
from xdsl_ascend.dialects import ascend
from xdsl_ascend.dialects.casts import Rounding, cast
from xdsl_ascend.dialects.comparison import edge_values
from xdsl_ascend.dialects.elements import Array, Element
from xdsl_ascend.dialects.interfaces import DONT_TOUCH, SUBGRAPH, subgraph
from xdsl_ascend.dialects.layout import replaced
from xdsl_ascend.dialects.tensor import SizesAttr, TensorType, tensor_type
from xdsl_ascend.hardware.units import Memory

EXTENTS = (1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 13, 16, 17, 31, 33, 64)
_LONG = (1009, 2048, 4099)
LOGIC_AND_ROUNDING = (
    *(ascend.AndOp, ascend.OrOp, ascend.XorOp, ascend.NotOp),
    *(ascend.FloorOp, ascend.CeilOp, ascend.RoundOp, ascend.ErfOp),
)
_ARITHMETIC = [
    op
    for op in ascend.ASCEND.operations
    if issubclass(op, ascend.ArithmeticOp) and op not in LOGIC_AND_ROUNDING
]
_KEEP_THEIR_TYPE = (ascend.SameTypeOp, ascend.Ub2UbOp, ascend.SelectOp, ascend.CumSumOp, ascend.GeluOp)

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Graph:
    text: str
    inputs: list[Array]


def random_values(rng: np.random.Generator, shape: Shape, element: Element) -> Array:
    """Moderate numbers, with an edge value in about one place in eight."""
    count = prod(shape)
    numbers = rng.standard_normal(count) * (4 if element.is_float else 50)
    if element is Element.C64:
        values = (numbers + 1j * rng.standard_normal(count)).astype(np.complex64)
    else:
        values = numbers > 0 if element is Element.I1 else cast(numbers, element)
    chosen, edges = rng.random(count) < 0.125, edge_values(element)
    values[chosen] = edges[rng.integers(len(edges), size=chosen.sum())]
    return values.reshape(shape)


STEPS = {
    "arithmetic": 5,
    "cast": 3,
    "view": 3,
    "reshape": 2,
    "transpose": 2,
    "broadcast": 1,
    "concat": 5,
    "concat_and_cast": 2,
    "split": 2,
    "assemble": 2,
    "as_strided": 1,
    "scatter": 1,
    "copy": 1,
    "duplicate": 2,
}
"""How often each kind of step is taken. Each is a method of the builder."""


def shape_of(value: SSAValue) -> Shape:
    return tensor_type(value).static_shape


class LayoutGraphBuilder:
    def __init__(self, rng: Random, elements: list[Element], placed: bool, max_count: int) -> None:
        self.rng, self.max_count = rng, max_count
        self.data = np.random.default_rng(rng.getrandbits(32))
        self.elements = rng.sample(elements, min(len(elements), 3))
        self.memory = Memory.UB if placed else Memory.GM
        self.block = Block()
        self.values: list[SSAValue] = []
        self.inputs: dict[SSAValue, Array] = {}
        """The arguments that must not be random, such as indices."""
        self.approximate: list[SSAValue] = []
        """Results that no step may read, because it could magnify their error."""
        self.subgraph = 0 if self.chance(0.2) else None
        self.decorates = self.chance(0.4)

    def build(self, steps: int, weights: dict[str, int]) -> Graph:
        self.values.append(self.source(self.random_shape(), self.elements[0]))
        for name in self.rng.choices(list(weights), list(weights.values()), k=steps):
            if self.subgraph is not None and self.chance(0.3):
                self.subgraph += 1
            chosen = self.values[-1] if self.chance(0.6) else self.rng.choice(self.values)
            self.values.append(getattr(self, name)(self.usable(chosen)))
        wanted = [value for value in self.values[:-1] if self.chance(0.1 if value.uses else 0.8)]
        results = [
            self.in_gm(self.readable(value)) for value in (*wanted, *self.approximate, self.values[-1])
        ]
        self.block.add_op(ReturnOp(*results))
        function = FuncOp(
            "main", (self.block.arg_types, [value.type for value in results]), Region(self.block)
        )
        inputs = [random_values(self.data, shape_of(arg), arg.type.element) for arg in self.block.args]
        inputs = [self.inputs.get(arg, values) for arg, values in zip(self.block.args, inputs, strict=True)]
        return Graph(print_module(ModuleOp([function])), inputs)

    # Steps. Each takes a value that ops of the current subgraph can read, and returns a new one.

    def arithmetic(self, x: SSAValue) -> SSAValue:
        kind = self.rng.choice([op for op in _ARITHMETIC if op.FUNCTION.accepts(x.type.element)])
        if issubclass(kind, ascend.UnaryOp):
            return self.add(kind(x))
        return self.add(kind(*self.pair(x)))

    def cast(self, x: SSAValue, to: Element | None = None) -> SSAValue:
        rounding = self.rng.choice(list(Rounding)) if self.chance(0.3) else None
        return self.spell(ascend.CastOp(x, to or self.rng.choice(self.elements), rounding, self.chance(0.2)))

    def view(self, x: SSAValue) -> SSAValue:
        start, shape, steps = [], [], []
        for size in shape_of(x):
            step = self.rng.choice((1, 1, 1, 2, 3, -1, -1, -2))
            whole = range(size)[::step]
            skip = self.rng.randrange(len(whole)) if whole and self.chance(0.4) else 0
            extent = len(whole) - skip
            start.append(whole[skip] if whole else 0)
            shape.append(self.rng.randint(1, extent) if extent and self.chance(0.3) else extent)
            steps.append(step)
        return self.spell(ascend.ViewOp(x, start, shape, steps))

    def reshape(self, x: SSAValue) -> SSAValue:
        left, shape = prod(shape_of(x)), []
        for _ in range(self.rng.randrange(4)):
            shape.append(self.rng.choice([n for n in range(1, 66) if left % n == 0][:12]))
            left //= shape[-1]
        shape.insert(self.rng.randint(0, len(shape)), left)
        return self.spell(ascend.ReshapeOp(x, () if shape == [1] else shape))

    def transpose(self, x: SSAValue) -> SSAValue:
        return self.spell(ascend.TransposeOp(x, self.rng.sample(range(x.type.rank), x.type.rank)))

    def broadcast(self, x: SSAValue) -> SSAValue:
        shape = (1, *shape_of(x)) if x.type.rank < 4 and self.chance(0.6) else shape_of(x)
        for axis in range(len(shape)):
            if shape[axis] == 1 and prod(wider := replaced(shape, axis, self.extent())) <= self.max_count:
                shape = wider
        return self.spell(ascend.BroadcastOp(x, shape))

    def concat(self, x: SSAValue) -> SSAValue:
        inputs, axis = self.concat_inputs(x)
        private = self.memory is Memory.UB and self.chance(0.1)
        op = ascend.ConcatOp([self.add(ascend.Ub2UbOp(v)) if private else v for v in inputs], axis)
        if private:
            op.no_reuse_inputs = UnitAttr()
        return self.spell(op)

    def concat_and_cast(self, x: SSAValue) -> SSAValue:
        """A concat between casts, which is what the cast pass looks for."""
        inputs, axis = self.concat_inputs(x)
        middle = self.rng.choice(self.elements)
        inputs = [self.readable(self.cast(value, middle)) for value in inputs]
        if self.chance(0.4):
            inputs.append(self.operand(shape_of(inputs[0]), middle))
        return self.cast(
            self.add(ascend.ConcatOp(inputs, axis)), x.type.element if self.chance(0.7) else None
        )

    def split(self, x: SSAValue) -> SSAValue:
        x = self.with_an_axis(x)
        axis = self.rng.randrange(x.type.rank)
        size = shape_of(x)[axis]
        cuts = sorted(self.rng.randint(0, size) for _ in range(self.rng.randrange(4)))
        op = ascend.SplitOp(x, axis, [b - a for a, b in pairwise([0, *cuts, size])])
        self.spell(op)
        last, *others = self.rng.sample(op.results, len(op.results))
        self.values += others
        return last

    def assemble(self, x: SSAValue) -> SSAValue:
        """Grows a box around `x`, a side at a time."""
        x = self.with_an_axis(x)
        shape, pieces = shape_of(x), [(x, (0,) * x.type.rank)]
        for _ in range(self.rng.randrange(4)):
            axis = self.rng.randrange(len(shape))
            extent = self.extent()
            if prod(grown := replaced(shape, axis, shape[axis] + extent)) <= self.max_count:
                piece = self.operand(replaced(shape, axis, extent), x.type.element)
                pieces.append((piece, replaced((0,) * len(shape), axis, shape[axis])))
                shape = grown
        self.rng.shuffle(pieces)
        return self.spell(ascend.AssembleOp(*zip(*pieces, strict=True), shape))

    def as_strided(self, x: SSAValue) -> SSAValue:
        size = prod(shape_of(x))
        storage = self.add(ascend.ReshapeOp(self.in_gm(x), [size]))
        shape, strides, room = [], [], size - 1
        for _ in range(self.rng.randint(1, 3)):
            stride = self.rng.choice((0, 1, 1, 2, 3, 7, 16, -1, -5))
            shape.append(min(self.extent(), max(room, 0) // abs(stride) + 1 if stride else 5, size))
            strides.append(stride)
            room -= abs(stride) * max(shape[-1] - 1, 0)
        offset = self.rng.randint(0, max(room, 0)) + _reach_back(shape, strides)
        return self.spell(ascend.AsStridedOp(storage, shape, strides, offset))

    def scatter(self, x: SSAValue) -> SSAValue:
        strides, offset, size = self.disjoint_view(shape_of(x))
        base = self.in_gm(self.operand((size,), x.type.element, Memory.GM))
        return self.spell(ascend.AsStridedScatterOp(self.in_gm(x), base, strides, offset))

    def copy(self, x: SSAValue) -> SSAValue:
        """A copy in UB, or a trip through global memory."""
        if self.memory is Memory.GM:
            return self.spell(ascend.ReshapeOp(x, shape_of(x)))
        return self.add(ascend.Ub2UbOp(x)) if self.chance(0.5) else self.spell(ascend.StoreOp(x))

    def duplicate(self, x: SSAValue) -> SSAValue:
        """`x` joined to a second op just like one of those so far, but perhaps for its origin."""
        alike = [op for op in self.block.ops if subgraph(op) == self.subgraph]
        alike = [op for op in alike if op.results[0] not in self.approximate]
        if not alike:
            return x
        model = x.owner if x.owner in alike and self.chance(0.5) else self.rng.choice(alike)
        twin = model.clone()
        self.block.add_op(twin)
        if not isinstance(twin, _KEEP_THEIR_TYPE) and self.chance(0.4):
            self.move_origin(twin)
        index = self.rng.randrange(len(twin.results))
        pair = [self.with_an_axis(self.usable(op.results[index])) for op in (model, twin)]
        self.values.append(x)
        return self.add(ascend.ConcatOp(pair, 0)) if prod(shape_of(pair[0])) < self.max_count else pair[1]

    # Values to feed the steps.

    def pair(self, x: SSAValue) -> list[SSAValue]:
        """`x` and another value of its very type, in either order."""
        other = self.operand(shape_of(x), x.type.element)
        if other.type != x.type:
            other = self.add(ascend.ReshapeOp.create(operands=[other], result_types=[x.type]))
        return self.rng.sample([x, other], 2)

    def concat_inputs(self, x: SSAValue) -> tuple[list[SSAValue], int]:
        x = self.with_an_axis(x)
        shape, inputs, equal = shape_of(x), [x], self.chance(0.5)
        axis = len(shape) - 1 if self.chance(0.6) else self.rng.randrange(len(shape))
        for _ in range(self.rng.choice((0, 1, 1, 1, 2, 2, 3, 5))):
            part = shape if equal else replaced(shape, axis, 0 if self.chance(0.1) else self.extent())
            if prod(part) + sum(prod(shape_of(value)) for value in inputs) <= self.max_count:
                inputs.insert(self.rng.randint(0, len(inputs)), self.operand(part, x.type.element))
        return inputs, axis

    def operand(self, shape: Shape, element: Element, memory: Memory | None = None) -> SSAValue:
        """An old or a new value of this shape."""
        alike = [value for value in self.values if (shape_of(value), value.type.element) == (shape, element)]
        value = self.rng.choice(alike) if alike and self.chance(0.4) else self.source(shape, element)
        if memory is Memory.GM:
            return self.readable(value)
        value = self.usable(value)
        unary = [op for op in (ascend.NegOp, ascend.AbsOp) if op.FUNCTION.accepts(element)]
        return self.add(self.rng.choice(unary)(value)) if unary and self.chance(0.25) else value

    def source(self, shape: Shape, element: Element) -> SSAValue:
        """An argument or a constant, perhaps behind a layout op."""
        kinds = ("argument", "constant", "window", "transpose", "broadcast", "strided")
        match self.rng.choices(kinds, (8, 2, 2, 1, 1, 1))[0]:
            case "constant":
                values = random_values(
                    self.data, shape if 0 < prod(shape) < 200 and self.chance(0.5) else (), element
                )
                return self.spell(ascend.ConstantOp(values, shape))
            case "window":
                start = [self.rng.randrange(3) for _ in shape]
                whole = self.argument(
                    [at + n + self.rng.randrange(2) for at, n in zip(start, shape, strict=True)], element
                )
                if self.memory is Memory.UB and self.chance(0.6):
                    return self.spell(ascend.CopyInOp(whole, start, shape, Memory.UB))
                return self.spell(ascend.ViewOp(whole, start, shape))
            case "transpose":
                perm = self.rng.sample(range(len(shape)), len(shape))
                before = [shape[perm.index(axis)] for axis in range(len(shape))]
                return self.spell(ascend.TransposeOp(self.argument(before, element), perm))
            case "broadcast":
                before = [1 if self.chance(0.5) else n for n in shape[self.rng.randint(0, 1) :]]
                return self.spell(ascend.BroadcastOp(self.argument(before, element), shape))
            case "strided":
                strides, offset, size = self.disjoint_view(shape)
                return self.spell(ascend.AsStridedOp(self.argument([size], element), shape, strides, offset))
            case _:
                return self.argument(shape, element)

    def argument(self, shape: Sequence[int], element: Element) -> SSAValue:
        argument = self.block.insert_arg(TensorType(shape, element), len(self.block.args))
        argument.name_hint = f"x{argument.index}"
        return argument

    def disjoint_view(self, shape: Shape) -> tuple[list[int], int, int]:
        """Strides and an offset that do not overlap, and the size of a storage that holds them."""
        strides, span = [0] * len(shape), 1
        axes = range(len(shape))
        for axis in self.rng.sample(axes, len(shape)) if self.chance(0.3) else reversed(axes):
            stride = span + self.rng.choice((0, 0, 1, 3) if span > 1 else (0, 0, 0, 1))
            strides[axis] = -stride if self.chance(0.15) else stride
            span += stride * max(shape[axis] - 1, 0)
        before = self.rng.randrange(5)
        return strides, before + _reach_back(shape, strides), before + span + self.rng.randrange(5)

    def random_shape(self) -> Shape:
        shape = [self.extent() for _ in range(self.rng.choice((0, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4)))]
        if shape and self.chance(0.15):
            shape[0 if self.chance(0.7) else -1] = self.rng.choice(_LONG)
        while prod(shape) > self.max_count // 2:
            axis = max(range(len(shape)), key=lambda axis: (1 < shape[axis] < _LONG[0], shape[axis]))
            shape[axis] //= 2
        return tuple(shape)

    def extent(self) -> int:
        return 0 if self.chance(0.02) else self.rng.choice(EXTENTS)

    # Plumbing between memories, subgraphs and coordinate systems.

    def usable(self, value: SSAValue) -> SSAValue:
        """`value` without an origin, where the current subgraph computes."""
        if value.type.memory is Memory.UB and subgraph(value.owner) != self.subgraph:
            value = self.in_gm(self.readable(value))
        if value.type.memory is not self.memory and (value.type.has_origin or self.chance(0.2)):
            return self.add(ascend.CopyInOp(value, value.type.origin, shape_of(value), Memory.UB))
        value = self.readable(value)
        return value if value.type.memory is self.memory else self.readable(self.spell(ascend.LoadOp(value)))

    def readable(self, value: SSAValue) -> SSAValue:
        if not value.type.has_origin:
            return value
        return self.add(ascend.ViewOp(value, value.type.origin, shape_of(value)), like=value.owner)

    def in_gm(self, value: SSAValue) -> SSAValue:
        return value if value.type.memory is Memory.GM else self.add(ascend.StoreOp(value), like=value.owner)

    def with_an_axis(self, x: SSAValue) -> SSAValue:
        return x if x.type.rank else self.add(ascend.ReshapeOp(x, [1]))

    def spell(self, op: Operation) -> SSAValue:
        """Adds an op that spells out its result types, which may therefore get `valid` or an `origin`."""
        self.add(op)
        for result in op.results:
            if self.decorates and self.chance(0.2):
                shape, old = shape_of(result), result.type
                reserved = [extent + self.rng.choice((0, 1, 3)) for extent in shape]
                Rewriter.replace_value_with_new_type(
                    result, TensorType(reserved, old.element, old.memory, shape)
                )
        if self.decorates and self.chance(0.2):
            self.move_origin(op)
        return op.results[0]

    def move_origin(self, op: Operation) -> None:
        corners = op.corners() if isinstance(op, ascend.AssembleOp) else None
        for result in op.results:
            origin = [self.rng.choice((0, 1, 8, 100)) for _ in shape_of(result)]
            Rewriter.replace_value_with_new_type(result, result.type.with_(origin=origin))
        if corners is not None:
            op.at = ArrayAttr(SizesAttr(tuple(map(sum, zip(at, origin, strict=True)))) for at in corners)

    def add(self, op: Operation, like: Operation | None = None) -> SSAValue:
        if (id_ := self.subgraph if like is None else subgraph(like)) is not None:
            op.attributes[SUBGRAPH] = IntegerAttr(id_, i64)
        if self.decorates and self.chance(0.04):
            op.attributes[DONT_TOUCH] = UnitAttr()
        self.block.add_op(op)
        return op.results[0]

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability


def _reach_back(shape: Sequence[int], strides: Sequence[int]) -> int:
    """How far before its first element a view reaches."""
    return sum(-stride * max(n - 1, 0) for n, stride in zip(shape, strides, strict=True) if stride < 0)
