"""Adds the ops of whole models to the random programs: reductions, lookups, products, windows and attention."""

from collections.abc import Sequence
from math import prod
from random import Random

import numpy as np
from layout_graphs import EXTENTS, LOGIC_AND_ROUNDING, LayoutGraphBuilder, Shape, shape_of
from xdsl.ir import Operation, SSAValue
from xdsl_ascend.dialects import ascend
from xdsl_ascend.dialects.arithmetic import accumulator_for
from xdsl_ascend.dialects.ascend.base import FLOATS
from xdsl_ascend.dialects.casts import cast
from xdsl_ascend.dialects.elements import Array, Element
from xdsl_ascend.dialects.layout import replaced
from xdsl_ascend.hardware.units import Memory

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


class ModelGraphBuilder(LayoutGraphBuilder):
    """Adds the steps of `FAMILIES`."""

    def __init__(
        self, rng: Random, elements: list[Element], placed: bool, max_count: int, products: list[Element]
    ) -> None:
        super().__init__(rng, elements, placed, max_count)
        self.products = products

    def logic(self, x: SSAValue) -> SSAValue:
        x = self.real(x)
        kind = self.rng.choice([op for op in LOGIC_AND_ROUNDING if op.accepts(x.type.element)])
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
        size = prod(shape_of(x)) * x.type.element.size
        to = self.rng.choice(
            [to for to in (*self.elements, Element.UI8) if to.value_bits >= 8 and size % to.size == 0]
        )
        return self.spell(ascend.ReinterpretOp(self.in_gm(x), [size // to.size], to))

    def iota(self, x: SSAValue) -> SSAValue:
        x = self.with_an_axis(x)
        positions = self.usable(self.spell(ascend.IotaOp(shape_of(x)[-1], self.index_type())))
        spread = self.add(ascend.BroadcastOp(self.converted(positions, x.type.element), shape_of(x)))
        return self.add(ascend.ConcatOp([x, spread], 0)) if prod(shape_of(x)) < self.max_count else spread

    def power(self, x: SSAValue) -> SSAValue:
        base = self.moderate(x)
        exponent = self.moderate(self.operand(shape_of(x), base.type.element))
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
        spread = self.add(ascend.BroadcastOp(self.readable(reduced), shape_of(x)))
        return self.add(ascend.MaxOp(spread, self.plain(x)))

    def arg_reduce(self, x: SSAValue) -> SSAValue:
        x = self.summable(self.with_an_axis(x))
        if not (axes := [axis for axis, extent in enumerate(shape_of(x)) if extent]):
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
            self.moderate(self.operand(shape_of(rows)[axis:], rows.type.element))
            if self.chance(0.7)
            else None
            for _ in range(2)
        )
        if self.chance(0.5):
            return self.beside(x, ascend.RmsNormOp(rows, axis, 1e-6, weight))
        return self.beside(x, ascend.LayerNormOp(rows, axis, 1e-5, weight, bias))

    def matmul(self, x: SSAValue) -> SSAValue:
        element = self.rng.choice(self.products)
        x = self.with_rank(x, max(x.type.rank, 2))
        *batch, rows, depth = shape_of(x)
        columns = self.limited(self.rng.choice((*EXTENTS, 130, 300)), max(depth, rows) * prod(batch))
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
        shape = (*shape_of(x)[:axis], *shape_of(indices[0]), *shape_of(x)[axis + len(indices) :])
        updates = self.in_gm(self.operand(shape, x.type.element, Memory.GM))
        return self.spell(ascend.ScatterOp(kind, updates, x, indices, axis, negative))

    def conv(self, x: SSAValue) -> SSAValue:
        element = self.rng.choice(self.products)
        x = self.factor(self.image(x), element)
        batch, channels, *extents = shape_of(x)
        groups = self.rng.choice(
            [1, channels, self.rng.choice([n for n in range(1, 9) if channels % n == 0])]
        )
        window, options = self.window(extents)
        per_group = self.limited(self.rng.choice(EXTENTS), groups * max(batch * prod(extents), channels))
        weight = self.new_factor((groups * per_group, channels // groups, *window), element)
        bias = self.new_factor((groups * per_group,), self.sum_type(element)) if self.chance(0.5) else None
        op = ascend.ConvOp(x, weight, bias, groups=groups, element=self.sum_type(element), **options)
        return self.without_negative_zero(self.add(op))

    def pool(self, x: SSAValue) -> SSAValue:
        image = self.image(x)
        window, options = self.window(shape_of(image)[2:])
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
        batch, heads, queries, depth = shape_of(query)
        key_heads = self.rng.choice([n for n in range(1, heads + 1) if heads % n == 0])
        keys = self.limited(self.rng.choice((*EXTENTS, 130, 600)), batch * heads * max(queries, depth))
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
        return x if x.type.valid is None else self.add(ascend.ReshapeOp(x, shape_of(x)))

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
            return self.usable(self.argument(shape_of(x), x.type.element))
        return self.converted(x, Element.I32)

    def with_number(self, kind: type[ascend.BinaryOp], x: SSAValue, number: float) -> SSAValue:
        constant = self.add(ascend.ConstantOp(cast(np.array(number), x.type.element), shape_of(x)))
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
        shape, negative = shape_of(table), self.chance(0.3)
        axis = self.rng.randrange(len(shape))
        extents = shape[axis : axis + self.rng.choice((1, 1, 1, 2, 3))]
        count, picks = prod(shape[:axis]) * prod(shape[axis + len(extents) :]), [0] if 0 in extents else []
        for _ in range(self.rng.choice((0, 1, 1, 1, 2)) if len(shape) < 6 else 0):
            picks.append(self.limited(self.rng.choice((*EXTENTS, 300)), count * prod(picks)))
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
        shape = list(shape_of(x))
        while len(shape) > rank:
            shape[:2] = [shape[0] * shape[1]]
        while len(shape) < rank:
            shape.insert(self.rng.randint(0, len(shape) // 2), 1)
        return x if tuple(shape) == shape_of(x) else self.add(ascend.ReshapeOp(x, shape))

    def image(self, x: SSAValue, rank: int | None = None) -> SSAValue:
        """`x` with three or four axes, or often a new value, since few shapes make a good image."""
        rank = rank or self.rng.choice((3, 4, 4))
        if prod(shape_of(x)) and self.chance(0.4):
            return self.with_rank(x, rank)
        shape = [self.rng.choice((1, 1, 2, 3))]
        while len(shape) < rank:
            shape.append(
                self.limited(self.rng.choice(EXTENTS[2:]), prod(shape) * 4 ** (rank - len(shape) - 1))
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
