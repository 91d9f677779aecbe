"""The ops that compile as other ops: softmax, the norms, gelu, attention and iota.

They stay whole until then so that a pass can recognise them. On 16-bit floats they compute in `f32` and round once.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import inf, pi, sqrt
from typing import ClassVar

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects.builtin import I64, Float64Type, FloatAttr, IntegerAttr, UnitAttr, f64, i64
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    ParsePropInAttrDict,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import Memory
from ..arithmetic import Function, Predicate, compute, narrowed, widened
from ..casts import FORMATS, cast
from ..elements import Array, Element
from ..interfaces import Approximate, DecomposeInterface, GmOnly
from ..sizes import Size, ceil_divide, differ, exceeds, minimum, product, spell
from ..tensor import TensorType, tensor_type
from .base import (
    FLOATS,
    INDICES,
    AscendOp,
    require_axis,
    require_element,
    require_gm,
    require_memory,
    require_one_memory,
    require_shape,
)
from .constant import ConstantOp
from .directives import Axis
from .elementwise import AddOp, DivOp, ErfOp, ExpOp, LogOp, MaxOp, MulOp, RsqrtOp, SubOp
from .expansion import Expansion
from .logic import CompareOp, SelectOp
from .matmul import MatmulOp
from .reductions import Reduction
from .strides import TransposeOp
from .windows import ViewOp

MAX_IOTA_LITERAL = 1 << 16
"""The longest iota that becomes a literal."""

_TANH_LOGIT = (2 * sqrt(2 / pi), 2 * sqrt(2 / pi) * 0.044715)
"""From Hendrycks and Gimpel, "Gaussian Error Linear Units", as `(1 + tanh(y)) / 2` is `sigmoid(2 * y)`."""
_NORMAL_LOGIT = (
    *(1.59577062, 0.0726641297, -6.34829457e-05, -0.000111207904),
    *(8.02520216e-06, -2.71460885e-07, 3.69332366e-09),
)
"""A minimax fit, in powers of `x * x`, to the logit of the normal distribution function over `x`."""

_WEIGHT, _BIAS, _MASK = (
    f"(`{name}` `(` ${name}^ `:` type(${name}) `)`)?" for name in ("weight", "bias", "mask")
)
_NORM_CLAUSES = "`dim` custom<Axis>($dim) `epsilon` $epsilon attr-dict `:` type($result)"


class _ActivationOp(AscendOp, DecomposeInterface, ABC):
    """A function of a float tensor that keeps its type."""

    T: ClassVar = VarConstraint("T", base(TensorType))

    result = result_def(T)

    def verify_types(self) -> None:
        require_one_memory(self)
        require_memory(self, "operand", self.result.type, Memory.GM, Memory.UB)
        require_element(self, "operand", self.result.type, *FLOATS)


@irdl_op_definition
class SoftmaxOp(_ActivationOp):
    """`exp(x)` over its sum along an axis, or with `log` the logarithm of that. A row of -infinity gives NaN.

    ```mlir
    %b = ascend.softmax %a dim 1 : !ascend.tensor<[n, 1024], f16>
    ```
    """

    name = "ascend.softmax"

    input = operand_def(_ActivationOp.T)
    dim = prop_def(IntegerAttr[I64])
    log = opt_prop_def(UnitAttr)

    traits = traits_def(Approximate())
    irdl_options = (ParsePropInAttrDict(),)
    custom_directives = (Axis,)
    assembly_format = "$input `dim` custom<Axis>($dim) attr-dict `:` type($result)"

    def __init__(self, input: SSAValue, axis: int, log: bool = False) -> None:
        properties = {"dim": IntegerAttr(axis, i64), "log": UnitAttr() if log else None}
        super().__init__(operands=[input], properties=properties, result_types=[input.type])

    @property
    def axis(self) -> int:
        return self.dim.value.data

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        x = widened(operands[0])
        with np.errstate(all="ignore"):
            shifted = x - x.max(self.axis, keepdims=True, initial=-inf)
            powers = np.exp(shifted)
            total = Reduction.ADD.apply(powers, (self.axis,))
            result = powers / total if self.log is None else shifted - np.log(total)
        return [narrowed(result, self.result.type.element)]

    def decompose(self, builder: Builder) -> Sequence[SSAValue]:
        ops = Expansion(builder, self.result.type)
        x = ops.widen(self.input)
        shifted = ops.apply(SubOp, x, ops.reduce(Reduction.MAX, x, [self.axis]))
        powers = ops.apply(ExpOp, shifted)
        total = ops.reduce(Reduction.ADD, powers, [self.axis])
        if self.log is None:
            return ops.finish(ops.apply(MulOp, powers, ops.apply(DivOp, ops.like(total, 1), total)))
        return ops.finish(ops.apply(SubOp, shifted, ops.apply(LogOp, total)))

    def verify_types(self) -> None:
        super().verify_types()
        require_axis(self.axis, self.result.type)


class NormOp(_ActivationOp, ABC):
    """Scales each slice that spans the axes from `dim` to the last. `weight` and `bias` have a slice's shape."""

    CENTRES: ClassVar[bool]
    """Whether the mean is subtracted first."""

    dim = prop_def(IntegerAttr[I64])
    epsilon = prop_def(FloatAttr[Float64Type])

    traits = traits_def(Approximate(sum_length=lambda op: _slice_count(op)))
    custom_directives = (Axis,)

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(range(self.dim.value.data, self.result.type.rank))

    @abstractmethod
    def _affine_steps(self) -> list[Function]:
        """What is done with each operand after the first."""

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        x, count = widened(operands[0]), _slice_count(self)
        with np.errstate(all="ignore"):
            if self.CENTRES:
                x = x - Reduction.ADD.apply(x, self.axes) / count
            x = x / np.sqrt(Reduction.ADD.apply(x * x, self.axes) / count + self.epsilon.value.data)
        for step, operand in zip(self._affine_steps(), operands[1:], strict=True):
            x = compute(step, x, np.broadcast_to(cast(operand, Element.of(x)), x.shape))
        return [narrowed(x, self.result.type.element)]

    def decompose(self, builder: Builder) -> Sequence[SSAValue]:
        ops = Expansion(builder, self.result.type)
        x = ops.widen(self.operands[0])
        if self.CENTRES:
            x = ops.apply(SubOp, x, ops.mean(x, self.axes))
        mean_square = ops.mean(ops.apply(MulOp, x, x), self.axes)
        x = ops.apply(MulOp, x, ops.apply(RsqrtOp, ops.apply(AddOp, mean_square, self.epsilon.value.data)))
        for step, operand in zip(self._affine_steps(), self.operands[1:], strict=True):
            x = ops.apply(MulOp if step is Function.MUL else AddOp, x, operand)
        return ops.finish(x)

    def verify_types(self) -> None:
        super().verify_types()
        require_axis(self.dim.value.data, self.result.type)
        if not self.epsilon.value.data >= 0:
            raise VerifyException(f"epsilon must be 0 or more, not {self.epsilon.value.data}")
        for step, operand in zip(self._affine_steps(), self.operands[1:], strict=True):
            role = "weight" if step is Function.MUL else "bias"
            require_element(self, role, tensor_type(operand), *FLOATS)
            require_shape(self, role, tensor_type(operand), self.result.type.shape[self.axes[0] :])


def _slice_count(op: Operation) -> Size:
    assert isinstance(op, NormOp)
    return product(op.result.type.shape[op.axes[0] :])


@irdl_op_definition
class LayerNormOp(NormOp):
    """`(x - mean) / sqrt(variance + epsilon) * weight + bias`, over the axes from `dim` to the last.

    ```mlir
    %y = ascend.layer_norm %x weight(%w : !ascend.tensor<[768], f16>) bias(%b : !ascend.tensor<[768], f16>)
        dim 1 epsilon 1.0e-05 : !ascend.tensor<[n, 768], f16>
    ```

    `weight` and `bias` are optional, and of any float type. The variance is taken around the mean.
    """

    name = "ascend.layer_norm"
    CENTRES: ClassVar = True

    input = operand_def(_ActivationOp.T)
    weight = opt_operand_def(TensorType)
    bias = opt_operand_def(TensorType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    assembly_format = f"$input {_WEIGHT} {_BIAS} {_NORM_CLAUSES}"

    def __init__(
        self,
        input: SSAValue,
        axis: int,
        epsilon: float,
        weight: SSAValue | None = None,
        bias: SSAValue | None = None,
    ) -> None:
        properties = {"dim": IntegerAttr(axis, i64), "epsilon": FloatAttr(epsilon, f64)}
        super().__init__(operands=[input, weight, bias], properties=properties, result_types=[input.type])

    def _affine_steps(self) -> list[Function]:
        return [step for step, operand in ((Function.MUL, self.weight), (Function.ADD, self.bias)) if operand]


@irdl_op_definition
class RmsNormOp(NormOp):
    """`x / sqrt(mean(x * x) + epsilon) * weight`, over the axes from `dim` to the last.

    ```mlir
    %y = ascend.rms_norm %x weight(%w : !ascend.tensor<[4096], bf16>) dim 1 epsilon 1.0e-06
        : !ascend.tensor<[n, 4096], bf16>
    ```

    `weight` is optional, and of any float type.
    """

    name = "ascend.rms_norm"
    CENTRES: ClassVar = False

    input = operand_def(_ActivationOp.T)
    weight = opt_operand_def(TensorType)

    assembly_format = f"$input {_WEIGHT} {_NORM_CLAUSES}"

    def __init__(self, input: SSAValue, axis: int, epsilon: float, weight: SSAValue | None = None) -> None:
        properties = {"dim": IntegerAttr(axis, i64), "epsilon": FloatAttr(epsilon, f64)}
        super().__init__(operands=[input, weight], properties=properties, result_types=[input.type])

    def _affine_steps(self) -> list[Function]:
        return [Function.MUL] if self.weight else []


@irdl_op_definition
class GeluOp(_ActivationOp):
    """`x/2 * (1 + erf(x / sqrt(2)))`, or with `tanh` the usual approximation of that.

    ```mlir
    %b = ascend.gelu %a {tanh} : !ascend.tensor<[n, 1024], f16>
    ```

    Both are computed as `x / (1 + exp(-x * p(x * x)))` for a polynomial `p`, which takes half the time of `erf` or
    `tanh` and runs on every chip. In `f32` the error is under `2e-7 * max(1, |x|)`. On `f64` the first calls `erf`.
    """

    name = "ascend.gelu"

    input = operand_def(_ActivationOp.T)
    tanh = opt_prop_def(UnitAttr)

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$input attr-dict `:` type($result)"

    def __init__(self, input: SSAValue, tanh: bool = False) -> None:
        properties = {"tanh": UnitAttr() if tanh else None}
        super().__init__(operands=[input], properties=properties, result_types=[input.type])

    @property
    def _logit(self) -> Sequence[float] | None:
        """The coefficients of `p`. None is precise enough for `f64`."""
        if self.tanh is not None:
            return _TANH_LOGIT
        return None if self.result.type.element is Element.F64 else _NORMAL_LOGIT

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        """Takes the steps of `decompose`, so that the bits are the same."""
        x, element = widened(operands[0]), self.result.type.element
        with np.errstate(all="ignore"):
            if (logit := self._logit) is None:
                return [np.asarray(x * 0.5 * (compute(Function.ERF, np.asarray(x * sqrt(0.5))) + 1))]
            square = x * x
            terms = square * -logit[-1]
            for coefficient in reversed(logit[1:-1]):
                terms = (terms + -coefficient) * square
            odds = compute(Function.EXP, np.asarray((terms + -logit[0]) * x))
            return [narrowed(x / (odds + 1), element)]

    def decompose(self, builder: Builder) -> Sequence[SSAValue]:
        ops = Expansion(builder, self.result.type)
        x = ops.widen(self.input)
        if (logit := self._logit) is None:
            step = ops.apply(ErfOp, ops.apply(MulOp, x, sqrt(0.5)))
            return ops.finish(ops.apply(MulOp, ops.apply(MulOp, x, 0.5), ops.apply(AddOp, step, 1)))
        square = ops.apply(MulOp, x, x)
        terms = ops.apply(MulOp, square, -logit[-1])
        for coefficient in reversed(logit[1:-1]):
            terms = ops.apply(MulOp, ops.apply(AddOp, terms, -coefficient), square)
        odds = ops.apply(ExpOp, ops.apply(MulOp, ops.apply(AddOp, terms, -logit[0]), x))
        return ops.finish(ops.apply(DivOp, x, ops.apply(AddOp, odds, 1)))


@irdl_op_definition
class AttentionOp(AscendOp, DecomposeInterface):
    """`softmax(query · keyᵀ * scale + bias) · value`, over the keys that `mask` and `causal` allow.

    ```mlir
    %y = ascend.attention %q, %k, %v mask(%m : !ascend.tensor<[2, 1, n, s], i1>) scale 0.125 {causal}
        : (!ascend.tensor<[2, 8, n, 64], f16>, !ascend.tensor<[2, 2, s, 64], f16>, !ascend.tensor<[2, 2, s, 64], f16>)
        -> !ascend.tensor<[2, 8, n, 64], f16>
    ```

    The axes are batch, heads, tokens and features. With fewer key heads than query heads, each serves a run of them.
    The optional `mask` (true to keep) and `bias` broadcast to [batch, heads, queries, keys]. With `causal`, query `i`
    sees keys 0 to `i`. A query that sees no key gives zeros. Scores are `f32`, and the weights of the values may be
    rounded to the operands' type.
    """

    name = "ascend.attention"

    query = operand_def(TensorType)
    key = operand_def(TensorType)
    value = operand_def(TensorType)
    mask = opt_operand_def(TensorType)
    bias = opt_operand_def(TensorType)
    scale = prop_def(FloatAttr[Float64Type])
    causal = opt_prop_def(UnitAttr)
    result = result_def(TensorType)

    traits = traits_def(GmOnly(), Approximate(rounds_terms=True))
    irdl_options = (AttrSizedOperandSegments(as_property=True), ParsePropInAttrDict())
    assembly_format = (
        f"$query `,` $key `,` $value {_MASK} {_BIAS} `scale` $scale "
        "attr-dict `:` `(` type($query) `,` type($key) `,` type($value) `)` `->` type($result)"
    )

    def __init__(
        self,
        query: SSAValue,
        key: SSAValue,
        value: SSAValue,
        scale: float,
        *,
        mask: SSAValue | None = None,
        bias: SSAValue | None = None,
        causal: bool = False,
    ) -> None:
        source = tensor_type(query)
        super().__init__(
            operands=[query, key, value, mask, bias],
            properties={"scale": FloatAttr(scale, f64), "causal": UnitAttr() if causal else None},
            result_types=[source.with_(shape=(*source.shape[:-1], *tensor_type(value).shape[-1:]))],
        )

    @property
    def scores_shape(self) -> tuple[Size, ...]:
        """[batch, heads, queries, keys]"""
        return (*tensor_type(self.query).shape[:3], tensor_type(self.key).shape[2])

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        query, key, value, *extras = map(widened, operands)
        key, value = (x.repeat(query.shape[1] // max(x.shape[1], 1), axis=1) for x in (key, value))
        with np.errstate(all="ignore"):
            scores = query @ key.swapaxes(2, 3) * self.scale.value.data
            if self.bias:
                scores += extras[-1]
            if self.mask:
                scores = np.where(extras[0], scores, -inf)
            if self.causal is not None:
                scores = np.where(np.tri(scores.shape[2], scores.shape[3], dtype=bool), scores, -inf)
            powers = np.exp(scores - scores.max(3, keepdims=True, initial=np.finfo(scores.dtype).min))
            result = powers @ value / np.maximum(powers.sum(3, keepdims=True), 1)
        return [narrowed(result, self.result.type.element)]

    def decompose(self, builder: Builder) -> Sequence[SSAValue]:
        ops, element = Expansion(builder, self.result.type), self.result.type.element
        batch, heads, queries, keys = shape = self.scores_shape

        def multiply(lhs: SSAValue, rhs: SSAValue) -> SSAValue:
            """The query heads that share a key head get a batch axis of their own, along which `rhs` broadcasts."""
            _, key_heads, depth, width = tensor_type(rhs).shape
            if key_heads not in (heads, 1):
                lhs = ops.reshape(lhs, (batch, key_heads, heads // key_heads, queries, depth))
                rhs = ops.reshape(rhs, (batch, key_heads, 1, depth, width))
            return ops.reshape(ops.add(MatmulOp(lhs, rhs)), (batch, heads, queries, width))

        def masked(scores: SSAValue, mask: SSAValue) -> SSAValue:
            return ops.add(SelectOp(ops.broadcast(mask, shape), scores, ops.like(scores, -inf)))

        scores = multiply(self.query, ops.add(TransposeOp(self.key, (0, 1, 3, 2))))
        scores = ops.apply(MulOp, scores, self.scale.value.data)
        if self.bias:
            scores = ops.apply(AddOp, scores, self.bias)
        if self.mask:
            scores = masked(scores, self.mask)
        if self.causal is not None:
            rows = ops.reshape(ops.add(IotaOp(queries, Element.I32)), (queries, 1))
            columns = ops.add(IotaOp(keys, Element.I32))
            grid = (ops.broadcast(each, (queries, keys)) for each in (columns, rows))
            scores = masked(scores, ops.add(CompareOp(Predicate.LE, *grid)))
        # In a wholly masked row, a finite peak makes every power 0. Any other row's powers sum to 1 or more.
        lowest = -FORMATS[tensor_type(scores).element].largest
        peak = ops.apply(MaxOp, ops.reduce(Reduction.MAX, scores, [3]), lowest)
        powers = ops.apply(ExpOp, ops.apply(SubOp, scores, peak))
        total = ops.apply(MaxOp, ops.reduce(Reduction.ADD, powers, [3]), 1)
        return ops.finish(ops.apply(DivOp, multiply(ops.cast(powers, element), self.value), total))

    def verify_types(self) -> None:
        query, key, value = map(tensor_type, (self.query, self.key, self.value))
        require_gm(self)
        require_element(self, "query", query, *FLOATS)
        for role, tensor in (("query", query), ("key", key), ("value", value), ("result", self.result.type)):
            require_element(self, role, tensor, query.element)
            if tensor.rank != 4:
                raise VerifyException(
                    f"the {role} of {self.name} must have axes [batch, heads, tokens, features], "
                    f"not shape {spell(tensor.shape)}"
                )
        batch, heads, queries, keys = self.scores_shape
        key_heads = key.shape[1]
        if key_heads != heads and (key_heads == 0 or differ(heads % key_heads, 0)):
            raise VerifyException(f"{heads} query heads cannot share {key_heads} key heads evenly")
        require_shape(self, "key", key, (batch, key_heads, keys, query.shape[3]))
        require_shape(self, "value", value, (batch, key_heads, keys, value.shape[3]))
        require_shape(self, "result", self.result.type, (batch, heads, queries, value.shape[3]))
        for role, operand, elements in (("mask", self.mask, [Element.I1]), ("bias", self.bias, FLOATS)):
            if operand:
                require_element(self, role, tensor := tensor_type(operand), *elements)
                pairs = zip(tensor.shape, self.scores_shape, strict=False)
                if tensor.rank != 4 or any(differ(have, 1) and differ(have, want) for have, want in pairs):
                    raise VerifyException(
                        f"the {role} of {self.name} must have rank 4 and broadcast to "
                        f"{spell(self.scores_shape)}, not shape {spell(tensor.shape)}"
                    )


@irdl_op_definition
class IotaOp(AscendOp, DecomposeInterface):
    """0, 1, 2 and so on, in `i32` or `i64`. Unlike a constant, it may have a symbolic extent.

    ```mlir
    %positions = ascend.iota : !ascend.tensor<[n], i32>
    ```
    """

    name = "ascend.iota"

    result = result_def(TensorType)

    traits = traits_def(GmOnly())
    assembly_format = "attr-dict `:` type($result)"

    def __init__(self, count: Size, element: Element = Element.I64) -> None:
        super().__init__(result_types=[TensorType([count], element)])

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [np.arange(self.result.type.static_shape[0], dtype=self.result.type.element.dtype)]

    def decompose(self, builder: Builder) -> Sequence[SSAValue]:
        """A literal, or for a long iota the sum of three short ones, which are its digits in base 2048."""
        ops, count = Expansion(builder, self.result.type), self.result.type.count
        if isinstance(count, int) and count <= MAX_IOTA_LITERAL:
            return ops.finish(ops.add(ConstantOp(self.evaluate()[0])))
        units, radices = (1 << 22, 1 << 11, 1), (1 << 9, 1 << 11, 1 << 11)
        shape = [minimum(ceil_divide(count, unit), radix) for unit, radix in zip(units, radices, strict=True)]
        digits: list[SSAValue] = []
        for axis, (unit, radix) in enumerate(zip(units, radices, strict=True)):
            literal = ops.add(ConstantOp(np.arange(radix, dtype=np.int32) * unit))
            needed = ops.add(ViewOp(literal, [0], [shape[axis]]))
            digits.append(ops.broadcast(ops.reshape(needed, (shape[axis], *[1] * (2 - axis))), shape))
        total = ops.add(AddOp(ops.add(AddOp(digits[0], digits[1])), digits[2]))
        return ops.finish(ops.add(ViewOp(ops.reshape(total, [product(shape)]), [0], [count])))

    def verify_types(self) -> None:
        result = self.result.type
        require_gm(self)
        require_element(self, "result", result, *INDICES)
        if result.rank != 1 or exceeds(result.count, 1 << 31):
            raise VerifyException(
                f"the result of {self.name} must have one axis of at most 2^31 elements, "
                f"not shape {spell(result.shape)}"
            )
