"""Writes graphs as NumPy-like expressions."""

import inspect
from math import prod

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region
from xdsl_ascend.api.source import print_module
from xdsl_ascend.dialects import ascend
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.tensor import TensorType


class Operators:
    def __neg__(self):
        return self.apply("neg")

    def __add__(self, other):
        return self.apply("add", other)

    def __sub__(self, other):
        return self.apply("sub", other)

    def __mul__(self, other):
        return self.apply("mul", other)


class Tensor(Operators):
    def __init__(self, value, block):
        self.value, self.block = value, block
        self.shape, self.element = value.type.static_shape, value.type.element

    def _new(self, op):
        self.block.add_op(op)
        return Tensor(op.results[0], self.block)

    def __getitem__(self, slices):
        slices = slices if isinstance(slices, tuple) else (slices,)
        if slices[0] is Ellipsis:
            slices = (slice(None),) * (len(self.shape) - len(slices) + 1) + slices[1:]
        slices += (slice(None),) * (len(self.shape) - len(slices))
        ranges = [range(extent)[each] for extent, each in zip(self.shape, slices, strict=True)]
        starts, steps = [r.start for r in ranges], [r.step for r in ranges]
        return self._new(ascend.ViewOp(self.value, starts, map(len, ranges), steps))

    def updated(self, slices, update):
        """This tensor with `update` in the place of these slices of its leading axes."""
        slices += (slice(None),) * (len(self.shape) - len(slices))
        ranges = [range(extent)[each] for extent, each in zip(self.shape, slices, strict=True)]
        pitches = [prod(self.shape[axis + 1 :]) for axis in range(len(ranges))]
        strides = [r.step * pitch for r, pitch in zip(ranges, pitches, strict=True)]
        offset = sum(r.start * pitch for r, pitch in zip(ranges, pitches, strict=True))
        op = ascend.AsStridedScatterOp(update.value, self.reshape(-1).value, strides, offset)
        return self._new(op).reshape(*self.shape)

    def reshape(self, *shape):
        return self._new(ascend.ReshapeOp(self.value, np.broadcast_to(0, self.shape).reshape(shape).shape))

    def permute(self, *axes):
        return self._new(ascend.TransposeOp(self.value, axes))

    def expand(self, *shape):
        return self if shape == self.shape else self._new(ascend.BroadcastOp(self.value, shape))

    def to(self, element):
        return self._new(ascend.CastOp(self.value, Element.from_spelling(element)))

    def full(self, number, *shape):
        """A constant of this tensor's element type."""
        return self._new(ascend.ConstantOp(np.array(number, self.element.dtype), shape))

    def apply(self, name, *others):
        others = [each if isinstance(each, Tensor) else self.full(each) for each in others]
        shape = np.broadcast_shapes(self.shape, *(each.shape for each in others))
        operands = [each.expand(*shape).value for each in (self, *others)]
        return self._new(getattr(ascend, f"{name.capitalize()}Op")(*operands))

    def reduce(self, kind, *axes):
        return self._new(ascend.ReduceOp(ascend.Reduction(kind), self.value, axes))

    def argmax(self, axis, element="i64"):
        return self._new(ascend.ArgMaxOp(self.value, axis, Element.from_spelling(element)))

    def cumsum(self, axis):
        return self._new(ascend.CumSumOp(self.value, axis))

    def softmax(self, axis):
        return self._new(ascend.SoftmaxOp(self.value, axis))

    def rms_norm(self, weight):
        return self._new(ascend.RmsNormOp(self.value, len(self.shape) - 1, 1e-6, weight.value))

    def matmul(self, other, acc=None, to=None):
        """`acc` is broadcast. The result has this tensor's type, unless `to` names another."""
        shape = (*np.broadcast_shapes(self.shape[:-2], other.shape[:-2]), self.shape[-2], other.shape[-1])
        element = Element.from_spelling(to) if to else self.element
        return self._new(ascend.MatmulOp(self.value, other.value, acc and acc.expand(*shape).value, element))

    __matmul__ = matmul

    def attend(self, key, value, scale=0.25, mask=None, bias=None, causal=False):
        extras = {"mask": mask and mask.value, "bias": bias and bias.value}
        return self._new(
            ascend.AttentionOp(self.value, key.value, value.value, scale, causal=causal, **extras)
        )

    @property
    def T(self):
        return self.permute(*range(len(self.shape) - 2), len(self.shape) - 1, len(self.shape) - 2)

    def joined(self, tensors, dim):
        return self._new(ascend.ConcatOp([each.value for each in tensors], dim))


def cat(tensors, dim):
    return tensors[0].joined(tensors, dim % len(tensors[0].shape))


def stack(tensors):
    """Along a new last axis."""
    return cat([each.reshape(*each.shape, 1) for each in tensors], -1)


def sketch(function, *arguments):
    """The text of `function` on arguments such as `("f16", 8, 64)`. It returns a tensor or a tuple of them."""
    block = Block(arg_types=[TensorType(shape, Element.from_spelling(name)) for name, *shape in arguments])
    for argument, name in zip(block.args, inspect.signature(function).parameters, strict=False):
        argument.name_hint = name
    results = function(*(Tensor(argument, block) for argument in block.args))
    values = [each.value for each in (results if isinstance(results, tuple) else (results,))]
    block.add_op(ReturnOp(*values))
    types = (block.arg_types, [value.type for value in values])
    return print_module(ModuleOp([FuncOp(function.__name__.strip("<>"), types, Region(block))]))
