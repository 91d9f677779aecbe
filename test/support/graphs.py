"""Seeded random programs on awkward shapes, with every op of the `ascend` dialect but those on tiles of the cube."""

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
from xdsl_ascend.dialects.arithmetic import accumulator_for
from xdsl_ascend.dialects.ascend.base import FLOATS
from xdsl_ascend.dialects.casts import Rounding, cast
from xdsl_ascend.dialects.comparison import edge_values
from xdsl_ascend.dialects.elements import Array, Element
from xdsl_ascend.dialects.interfaces import DONT_TOUCH, SUBGRAPH, subgraph
from xdsl_ascend.dialects.layout import replaced
from xdsl_ascend.dialects.tensor import SizesAttr, TensorType, tensor_type
from xdsl_ascend.hardware.units import Memory

COMMON = ("i8", "ui8", "i16", "i32", "f16", "f32")

_EXTENTS = (1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 13, 16, 17, 31, 33, 64)
_LONG = (1009, 2048, 4099)
_LOGIC_AND_ROUNDING = (
    *(ascend.AndOp, ascend.OrOp, ascend.XorOp, ascend.NotOp),
    *(ascend.FloorOp, ascend.CeilOp, ascend.RoundOp, ascend.ErfOp),
)
_ARITHMETIC = [
    op
    for op in ascend.ASCEND.operations
    if issubclass(op, ascend.ArithmeticOp) and op not in _LOGIC_AND_ROUNDING
]
_KEEP_THEIR_TYPE = (ascend.SameTypeOp, ascend.Ub2UbOp, ascend.SelectOp, ascend.CumSumOp, ascend.GeluOp)

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Graph:
    text: str
    inputs: list[Array]


def random_graph(
    seed: int,
    elements: Sequence[str] = COMMON,
    *,
    placed: bool | None = None,
    steps: int = 8,
    max_count: int = 40_000,
    without: Sequence[str] = (),
    families: Sequence[str] = (),
    products: Sequence[str] = ("f16", "i8"),
) -> Graph:
    """A valid program with static sizes, and inputs for it that include NaN, infinities and signed zeros.

    `elements` are spelled as in the IR, so a chip's `types` will do. `placed` says whether the program has its
    own loads and stores; by default the seed decides. Each of up to `steps` adds an op with whatever feeds it,
    and none but the storage behind a view grows past about `max_count` elements. `without` names the kinds
    of step to leave out, which are the keys of `STEPS` and of each family's table.

    `families` are keys of `FAMILIES`, and add the ops of whole models. `products` are the types that matmul, conv
    and attention multiply. A sum that other steps read adds small whole numbers, so that any order gives the same
    bits. An op that may really be off, such as softmax, only gives a result: compare that within its tolerance.
    """
    rng = Random(seed)
    placed = rng.random() < 0.5 if placed is None else placed
    weights = STEPS | {name: weight for family in families for name, weight in FAMILIES[family].items()}
    kinds, factors = ([Element.from_spelling(name) for name in names] for names in (elements, products))
    return _ModelBuilder(rng, kinds, placed, max_count, factors).build(
        rng.randint(1, steps), {name: weight for name, weight in weights.items() if name not in without}
    )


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

FAMILIES = {
    "elementwise": {
        "logic": 6,
        "select": 5,
        "bitcast": 2,
        "reinterpret": 1,
        "iota": 1,
        "power": 1,
        "gelu": 1,
    },
    "reductions": {"reduce": 10, "arg_reduce": 3, "cumsum": 3, "softmax": 2, "norm": 3},
    "matmul": {"matmul": 15},
    "lookups": {"gather": 9, "update": 7},
    "windows": {"conv": 8, "pool": 7},
    "attention": {"attention": 12},
}
"""More kinds of step, for the ops of whole models."""


def _shape(value: SSAValue) -> Shape:
    return tensor_type(value).static_shape


class _Builder:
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
        inputs = [random_values(self.data, _shape(arg), arg.type.element) for arg in self.block.args]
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
        for size in _shape(x):
            step = self.rng.choice((1, 1, 1, 2, 3, -1, -1, -2))
            whole = range(size)[::step]
            skip = self.rng.randrange(len(whole)) if whole and self.chance(0.4) else 0
            extent = len(whole) - skip
            start.append(whole[skip] if whole else 0)
            shape.append(self.rng.randint(1, extent) if extent and self.chance(0.3) else extent)
            steps.append(step)
        return self.spell(ascend.ViewOp(x, start, shape, steps))

    def reshape(self, x: SSAValue) -> SSAValue:
        left, shape = prod(_shape(x)), []
        for _ in range(self.rng.randrange(4)):
            shape.append(self.rng.choice([n for n in range(1, 66) if left % n == 0][:12]))
            left //= shape[-1]
        shape.insert(self.rng.randint(0, len(shape)), left)
        return self.spell(ascend.ReshapeOp(x, () if shape == [1] else shape))

    def transpose(self, x: SSAValue) -> SSAValue:
        return self.spell(ascend.TransposeOp(x, self.rng.sample(range(x.type.rank), x.type.rank)))

    def broadcast(self, x: SSAValue) -> SSAValue:
        shape = (1, *_shape(x)) if x.type.rank < 4 and self.chance(0.6) else _shape(x)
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
            inputs.append(self.operand(_shape(inputs[0]), middle))
        return self.cast(
            self.add(ascend.ConcatOp(inputs, axis)), x.type.element if self.chance(0.7) else None
        )

    def split(self, x: SSAValue) -> SSAValue:
        x = self.with_an_axis(x)
        axis = self.rng.randrange(x.type.rank)
        size = _shape(x)[axis]
        cuts = sorted(self.rng.randint(0, size) for _ in range(self.rng.randrange(4)))
        op = ascend.SplitOp(x, axis, [b - a for a, b in pairwise([0, *cuts, size])])
        self.spell(op)
        last, *others = self.rng.sample(op.results, len(op.results))
        self.values += others
        return last

    def assemble(self, x: SSAValue) -> SSAValue:
        """Grows a box around `x`, a side at a time."""
        x = self.with_an_axis(x)
        shape, pieces = _shape(x), [(x, (0,) * x.type.rank)]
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
        size = prod(_shape(x))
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
        strides, offset, size = self.disjoint_view(_shape(x))
        base = self.in_gm(self.operand((size,), x.type.element, Memory.GM))
        return self.spell(ascend.AsStridedScatterOp(self.in_gm(x), base, strides, offset))

    def copy(self, x: SSAValue) -> SSAValue:
        """A copy in UB, or a trip through global memory."""
        if self.memory is Memory.GM:
            return self.spell(ascend.ReshapeOp(x, _shape(x)))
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
        return self.add(ascend.ConcatOp(pair, 0)) if prod(_shape(pair[0])) < self.max_count else pair[1]

    # Values to feed the steps.

    def pair(self, x: SSAValue) -> list[SSAValue]:
        """`x` and another value of its very type, in either order."""
        other = self.operand(_shape(x), x.type.element)
        if other.type != x.type:
            other = self.add(ascend.ReshapeOp.create(operands=[other], result_types=[x.type]))
        return self.rng.sample([x, other], 2)

    def concat_inputs(self, x: SSAValue) -> tuple[list[SSAValue], int]:
        x = self.with_an_axis(x)
        shape, inputs, equal = _shape(x), [x], self.chance(0.5)
        axis = len(shape) - 1 if self.chance(0.6) else self.rng.randrange(len(shape))
        for _ in range(self.rng.choice((0, 1, 1, 1, 2, 2, 3, 5))):
            part = shape if equal else replaced(shape, axis, 0 if self.chance(0.1) else self.extent())
            if prod(part) + sum(prod(_shape(value)) for value in inputs) <= self.max_count:
                inputs.insert(self.rng.randint(0, len(inputs)), self.operand(part, x.type.element))
        return inputs, axis

    def operand(self, shape: Shape, element: Element, memory: Memory | None = None) -> SSAValue:
        """An old or a new value of this shape."""
        alike = [value for value in self.values if (_shape(value), value.type.element) == (shape, element)]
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
        return 0 if self.chance(0.02) else self.rng.choice(_EXTENTS)

    # Plumbing between memories, subgraphs and coordinate systems.

    def usable(self, value: SSAValue) -> SSAValue:
        """`value` without an origin, where the current subgraph computes."""
        if value.type.memory is Memory.UB and subgraph(value.owner) != self.subgraph:
            value = self.in_gm(self.readable(value))
        if value.type.memory is not self.memory and (value.type.has_origin or self.chance(0.2)):
            return self.add(ascend.CopyInOp(value, value.type.origin, _shape(value), Memory.UB))
        value = self.readable(value)
        return value if value.type.memory is self.memory else self.readable(self.spell(ascend.LoadOp(value)))

    def readable(self, value: SSAValue) -> SSAValue:
        if not value.type.has_origin:
            return value
        return self.add(ascend.ViewOp(value, value.type.origin, _shape(value)), like=value.owner)

    def in_gm(self, value: SSAValue) -> SSAValue:
        return value if value.type.memory is Memory.GM else self.add(ascend.StoreOp(value), like=value.owner)

    def with_an_axis(self, x: SSAValue) -> SSAValue:
        return x if x.type.rank else self.add(ascend.ReshapeOp(x, [1]))

    def spell(self, op: Operation) -> SSAValue:
        """Adds an op that spells out its result types, which may therefore get `valid` or an `origin`."""
        self.add(op)
        for result in op.results:
            if self.decorates and self.chance(0.2):
                shape, old = _shape(result), result.type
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
            origin = [self.rng.choice((0, 1, 8, 100)) for _ in _shape(result)]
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


class _ModelBuilder(_Builder):
    """Adds the steps of `FAMILIES`."""

    def __init__(
        self, rng: Random, elements: list[Element], placed: bool, max_count: int, products: list[Element]
    ) -> None:
        super().__init__(rng, elements, placed, max_count)
        self.products = products

    def logic(self, x: SSAValue) -> SSAValue:
        x = self.real(x)
        kind = self.rng.choice([op for op in _LOGIC_AND_ROUNDING if op.accepts(x.type.element)])
        return self.add(kind(x) if issubclass(kind, ascend.UnaryElementwiseOp) else kind(*self.pair(x)))

    def select(self, x: SSAValue) -> SSAValue:
        holds = self.add(ascend.CompareOp(self.rng.choice(list(ascend.Predicate)), *self.pair(self.real(x))))
        if self.chance(0.4):
            holds = self.logic(holds)
        return holds if self.chance(0.25) else self.add(ascend.SelectOp(holds, *self.pair(x)))

    def bitcast(self, x: SSAValue) -> SSAValue:
        x = self.with_known_bits(x)
        alike = [
            to
            for to in (*self.elements, Element.integer(x.type.element.bits))
            if to.value_bits == x.type.element.bits
        ]
        return self.spell(ascend.BitcastOp(x, self.rng.choice(alike)))

    def reinterpret(self, x: SSAValue) -> SSAValue:
        x = self.with_known_bits(x)
        size = prod(_shape(x)) * x.type.element.size
        to = self.rng.choice(
            [to for to in (*self.elements, Element.UI8) if to.value_bits >= 8 and size % to.size == 0]
        )
        return self.spell(ascend.ReinterpretOp(self.in_gm(x), [size // to.size], to))

    def iota(self, x: SSAValue) -> SSAValue:
        x = self.with_an_axis(x)
        positions = self.usable(self.spell(ascend.IotaOp(_shape(x)[-1], self.index_type())))
        spread = self.add(ascend.BroadcastOp(self.converted(positions, x.type.element), _shape(x)))
        return self.add(ascend.ConcatOp([x, spread], 0)) if prod(_shape(x)) < self.max_count else spread

    def power(self, x: SSAValue) -> SSAValue:
        base = self.moderate(x)
        exponent = self.moderate(self.operand(_shape(x), base.type.element))
        return self.beside(
            x, ascend.PowOp(self.whole(base), self.whole(exponent) if self.chance(0.5) else exponent)
        )

    def gelu(self, x: SSAValue) -> SSAValue:
        return self.add(ascend.GeluOp(self.floating(x), self.chance(0.5)))

    def reduce(self, x: SSAValue) -> SSAValue:
        x, kind = self.with_an_axis(x), self.rng.choice(list(ascend.Reduction))
        axes = self.rng.sample(range(x.type.rank), self.rng.randint(1, x.type.rank))
        if kind is ascend.Reduction.ADD:
            x = self.whole(self.summable(x))
        elif x.type.element is not Element.I1:
            x = self.summable(x)
        op = ascend.ReduceOp(kind, x, axes if self.chance(0.6) else [x.type.rank - 1])
        reduced = self.without_negative_zero(self.add(op)) if kind is ascend.Reduction.ADD else self.spell(op)
        if self.chance(0.6):
            return reduced
        spread = self.add(ascend.BroadcastOp(self.readable(reduced), _shape(x)))
        return self.add(ascend.MaxOp(spread, self.plain(x)))

    def arg_reduce(self, x: SSAValue) -> SSAValue:
        x = self.summable(self.with_an_axis(x))
        if not (axes := [axis for axis, extent in enumerate(_shape(x)) if extent]):
            return x
        kind = self.rng.choice((ascend.ArgMaxOp, ascend.ArgMinOp))
        return self.spell(kind(x, self.rng.choice(axes), self.index_type()))

    def cumsum(self, x: SSAValue) -> SSAValue:
        x = self.whole(self.summable(self.with_an_axis(x)))
        return self.without_negative_zero(self.add(ascend.CumSumOp(x, self.rng.randrange(x.type.rank))))

    def softmax(self, x: SSAValue) -> SSAValue:
        scores = self.moderate(self.with_an_axis(x))
        return self.beside(
            x, ascend.SoftmaxOp(scores, self.rng.randrange(scores.type.rank), self.chance(0.3))
        )

    def norm(self, x: SSAValue) -> SSAValue:
        rows = self.whole(self.floating(self.with_an_axis(x)))
        axis = rows.type.rank - 1 if self.chance(0.7) else self.rng.randrange(rows.type.rank)
        weight, bias = (
            self.moderate(self.operand(_shape(rows)[axis:], rows.type.element)) if self.chance(0.7) else None
            for _ in range(2)
        )
        if self.chance(0.5):
            return self.beside(x, ascend.RmsNormOp(rows, axis, 1e-6, weight))
        return self.beside(x, ascend.LayerNormOp(rows, axis, 1e-5, weight, bias))

    def matmul(self, x: SSAValue) -> SSAValue:
        element = self.rng.choice(self.products)
        x = self.with_rank(x, max(x.type.rank, 2))
        *batch, rows, depth = _shape(x)
        columns = self.limited(self.rng.choice((*_EXTENTS, 130, 300)), max(depth, rows) * prod(batch))
        other_batch = [1 if self.chance(0.3) else n for n in batch[self.rng.randint(0, len(batch)) :]]
        lhs = self.factor(x, element)
        if self.chance(0.25):
            operands = self.new_factor((*other_batch, columns, rows), element), lhs
            shape = (*batch, columns, depth)
        else:
            operands = lhs, self.new_factor((*other_batch, depth, columns), element)
            shape = (*batch, rows, columns)
        result, acc = self.sum_type(element), None
        if self.chance(0.4):
            acc = self.new_factor(shape[-1:] if self.chance(0.7) else shape, self.sum_type(element))
            acc = self.add(ascend.BroadcastOp(acc, shape))
        return self.without_negative_zero(self.add(ascend.MatmulOp(*operands, acc, result)))

    def gather(self, x: SSAValue) -> SSAValue:
        x = self.in_gm(self.with_an_axis(x))
        return self.spell(ascend.GatherOp(x, *self.indices(x)))

    def update(self, x: SSAValue) -> SSAValue:
        x, kind = self.with_an_axis(x), self.rng.choice(list(ascend.Update))
        x = self.in_gm(self.summable(x) if kind is ascend.Update.ADD else x)
        indices, axis, negative = self.indices(x)
        shape = (*_shape(x)[:axis], *_shape(indices[0]), *_shape(x)[axis + len(indices) :])
        updates = self.in_gm(self.operand(shape, x.type.element, Memory.GM))
        return self.spell(ascend.ScatterOp(kind, updates, x, indices, axis, negative))

    def conv(self, x: SSAValue) -> SSAValue:
        element = self.rng.choice(self.products)
        x = self.factor(self.image(x), element)
        batch, channels, *extents = _shape(x)
        groups = self.rng.choice(
            [1, channels, self.rng.choice([n for n in range(1, 9) if channels % n == 0])]
        )
        window, options = self.window(extents)
        per_group = self.limited(self.rng.choice(_EXTENTS), groups * max(batch * prod(extents), channels))
        weight = self.new_factor((groups * per_group, channels // groups, *window), element)
        bias = self.new_factor((groups * per_group,), self.sum_type(element)) if self.chance(0.5) else None
        op = ascend.ConvOp(x, weight, bias, groups=groups, element=self.sum_type(element), **options)
        return self.without_negative_zero(self.add(op))

    def pool(self, x: SSAValue) -> SSAValue:
        image = self.image(x)
        window, options = self.window(_shape(image)[2:])
        options["ceil_mode"] = self.chance(0.4)
        if self.chance(0.5):
            return self.spell(
                ascend.PoolOp(ascend.Pooling.MAX, self.in_gm(self.summable(image)), window, **options)
            )
        image = self.in_gm(self.whole(self.floating(image)))
        return self.beside(
            x, ascend.PoolOp(ascend.Pooling.AVERAGE, image, window, count_padding=self.chance(0.5), **options)
        )

    def attention(self, x: SSAValue) -> SSAValue:
        element = self.rng.choice([each for each in self.products if each in FLOATS])
        query = self.factor(self.image(x, rank=4), element)
        batch, heads, queries, depth = _shape(query)
        key_heads = self.rng.choice([n for n in range(1, heads + 1) if heads % n == 0])
        keys = self.limited(self.rng.choice((*_EXTENTS, 130, 600)), batch * heads * max(queries, depth))
        width = depth if self.chance(0.7) else self.limited(self.extent(), batch * heads * max(queries, keys))
        key, value = (self.new_factor((batch, key_heads, keys, n), element) for n in (depth, width))
        shape = tuple(1 if self.chance(0.4) else n for n in (batch, heads, queries, keys))
        mask = self.argument(shape, Element.I1) if self.chance(0.5) else None
        bias = self.new_factor(shape, element) if self.chance(0.3) else None
        scale = 0.25 / depth**0.5
        return self.beside(
            x, ascend.AttentionOp(query, key, value, scale, mask=mask, bias=bias, causal=self.chance(0.4))
        )

    # Values to feed these steps.

    def beside(self, x: SSAValue, op: Operation) -> SSAValue:
        """Makes a result of an approximate op, and goes on from `x`."""
        self.approximate.append(self.add(op))
        return x

    def converted(self, x: SSAValue, to: Element) -> SSAValue:
        return x if x.type.element is to else self.add(ascend.CastOp(x, to))

    def plain(self, x: SSAValue) -> SSAValue:
        """`x` without reserved extents."""
        return x if x.type.valid is None else self.add(ascend.ReshapeOp(x, _shape(x)))

    def real(self, x: SSAValue) -> SSAValue:
        return self.converted(x, Element.F32) if x.type.element is Element.C64 else x

    def floating(self, x: SSAValue) -> SSAValue:
        return (
            x if x.type.element in FLOATS else self.converted(x, self.rng.choice((Element.F16, Element.F32)))
        )

    def summable(self, x: SSAValue) -> SSAValue:
        return x if x.type.element.is_integer else self.floating(x)

    def with_known_bits(self, x: SSAValue) -> SSAValue:
        """An integer, or an argument: the two interpreters may compute different NaNs."""
        if x.type.element.is_integer:
            return x
        if x.type.element.value_bits >= 8 and self.chance(0.5):
            return self.usable(self.argument(_shape(x), x.type.element))
        return self.converted(x, Element.I32)

    def with_number(self, kind: type[ascend.BinaryOp], x: SSAValue, number: float) -> SSAValue:
        constant = self.add(ascend.ConstantOp(cast(np.array(number), x.type.element), _shape(x)))
        constant = constant if x.type.memory is Memory.GM else self.add(ascend.LoadOp(constant))
        return self.add(kind(self.plain(x), constant))

    def moderate(self, x: SSAValue) -> SSAValue:
        """Floats from -4 to 4, or NaN."""
        return self.with_number(ascend.MinOp, self.with_number(ascend.MaxOp, self.floating(x), -4), 4)

    def whole(self, x: SSAValue) -> SSAValue:
        """A float as a whole number from -4 to 4. Integers stay as they are."""
        if x.type.element.is_integer:
            return x
        return self.converted(self.converted(self.moderate(x), Element.I32), x.type.element)

    def without_negative_zero(self, x: SSAValue) -> SSAValue:
        """The sign of a sum of zeros depends on what it starts from."""
        return self.with_number(ascend.AddOp, x, 0) if x.type.element.is_float else x

    def factor(self, x: SSAValue, element: Element) -> SSAValue:
        """`x` in `gm`, as numbers of this type whose products sum exactly."""
        x = self.converted(x, element) if element.is_integer else self.whole(self.floating(x))
        return self.in_gm(self.converted(x, element))

    def new_factor(self, shape: Shape, element: Element) -> SSAValue:
        """A new factor, at times transposed or cut out of a larger one."""
        if len(shape) > 1 and self.chance(0.3):
            swapped = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
            return self.add(
                ascend.TransposeOp(self.new_factor(tuple(shape[i] for i in swapped), element), swapped)
            )
        if self.chance(0.2):
            wider = self.new_factor((*shape[:-1], shape[-1] + 3), element)
            return self.add(ascend.ViewOp(wider, replaced([0] * len(shape), len(shape) - 1, 1), shape))
        return self.given(cast(self.data.integers(-4, 5, shape), element))

    def given(self, values: Array) -> SSAValue:
        """An argument that the graph's inputs give these values."""
        argument = self.argument(values.shape, Element.of(values))
        self.inputs[argument] = values
        return argument

    def sum_type(self, element: Element) -> Element:
        return element if element in FLOATS and self.chance(0.6) else accumulator_for(element)

    def index_type(self) -> Element:
        return self.rng.choice((Element.I32, Element.I64))

    def indices(self, table: SSAValue) -> tuple[list[SSAValue], int, bool]:
        """Index tensors that are in range, their first axis, and whether some are negative."""
        shape, negative = _shape(table), self.chance(0.3)
        axis = self.rng.randrange(len(shape))
        extents = shape[axis : axis + self.rng.choice((1, 1, 1, 2, 3))]
        count, picks = prod(shape[:axis]) * prod(shape[axis + len(extents) :]), [0] if 0 in extents else []
        for _ in range(self.rng.choice((0, 1, 1, 1, 2)) if len(shape) < 6 else 0):
            picks.append(self.limited(self.rng.choice((*_EXTENTS, 300)), count * prod(picks)))
        arrays = (
            self.data.integers(-n * negative, max(n, 1), picks).astype(self.index_type().dtype)
            for n in extents
        )
        return (
            [
                self.given(a) if self.chance(0.8) or not a.size else self.add(ascend.ConstantOp(a))
                for a in arrays
            ],
            axis,
            negative,
        )

    def with_rank(self, x: SSAValue, rank: int) -> SSAValue:
        shape = list(_shape(x))
        while len(shape) > rank:
            shape[:2] = [shape[0] * shape[1]]
        while len(shape) < rank:
            shape.insert(self.rng.randint(0, len(shape) // 2), 1)
        return x if tuple(shape) == _shape(x) else self.add(ascend.ReshapeOp(x, shape))

    def image(self, x: SSAValue, rank: int | None = None) -> SSAValue:
        """`x` with three or four axes, or often a new value, since few shapes make a good image."""
        rank = rank or self.rng.choice((3, 4, 4))
        if prod(_shape(x)) and self.chance(0.4):
            return self.with_rank(x, rank)
        shape = [self.rng.choice((1, 1, 2, 3))]
        while len(shape) < rank:
            shape.append(
                self.limited(self.rng.choice(_EXTENTS[2:]), prod(shape) * 4 ** (rank - len(shape) - 1))
            )
        return self.operand(tuple(shape), x.type.element)

    def window(self, extents: Sequence[int]) -> tuple[list[int], dict]:
        """A window that fits, with its stride, padding and dilation."""
        window, dilation, padding = [], [], []
        for extent in extents:
            taps = self.rng.choice((1, 2, 3, 3, 3, 5, 7))
            padding.append(tuple(self.rng.randint(0, taps // 2) for _ in range(2)))
            dilation.append(self.rng.choice((1, 1, 1, 2, 3)))
            window.append(min(taps, (extent + sum(padding[-1]) - 1) // dilation[-1] + 1))
        stride = [self.rng.choice((1, 1, 2, 3)) for _ in extents]
        return window, {"stride": stride, "padding": padding, "dilation": dilation}

    def limited(self, extent: int, others: int) -> int:
        """`extent`, or less if a tensor with `others` elements for each would be too large."""
        return min(extent, max(self.max_count // max(others, 1), 1))


def _reach_back(shape: Sequence[int], strides: Sequence[int]) -> int:
    """How far before its first element a view reaches."""
    return sum(-stride * max(n - 1, 0) for n, stride in zip(shape, strides, strict=True) if stride < 0)
