"""Computes shape arithmetic while a model is imported, on numbers and on symbolic sizes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...dialects.arithmetic import Function
from ...dialects.ascend import ArithmeticOp, CastOp
from ...dialects.elements import Array, Element, Kind
from ...dialects.interfaces import PiecewiseInterface, StridedInterface, TensorOpInterface
from ...dialects.signature import entry_function
from ...dialects.sizes import (
    Proof,
    Size,
    at_most,
    is_less,
    magnitude,
    maximum,
    minimum,
    product,
    truncating_divide,
)
from ...dialects.tensor import tensor_type
from ..graph_builder import GraphBuilder
from ..shapes import broadcast_shape, normal_axis
from ..unsupported import Unsupported
from .model import first_line
from .nodes import MAX_FOLDED, OnnxNode, OnnxValue, Scope, is_small
from .translation import TRANSLATIONS, translate


class _NotFoldable(Unsupported):
    """The node has to be computed at run time, if it has a translation."""


def fold(node: OnnxNode, values: Mapping[str, OnnxValue]) -> list[OnnxValue] | None:
    """The node's outputs, if they follow from small constants and from shapes."""
    if node.kind not in FOLDS and node.kind not in TRANSLATIONS:
        return None
    if not all(values[name].is_foldable for name in node.data_inputs):
        return None
    try:
        if node.kind not in FOLDS:
            return _evaluate_translation(node, values)
        node.check()
        return [_fold_by_rule(node)]
    except _NotFoldable:
        if node.kind not in TRANSLATIONS:
            raise
        return None


def _fold_by_rule(node: OnnxNode) -> OnnxValue:
    try:
        with np.errstate(all="ignore"):
            return FOLDS[node.kind](node)
    except (ArithmeticError, IndexError, TypeError, ValueError) as error:
        raise Unsupported(f"its constant inputs are not valid: {first_line(error)}") from None


def _evaluate_translation(node: OnnxNode, values: Mapping[str, OnnxValue]) -> list[OnnxValue] | None:
    """Folds by running the node's own `ascend` ops, so that folding never changes a result."""
    scope = Scope(GraphBuilder(node.name), values, max_embedded=0)
    translate(node, scope)
    function = entry_function(scope.builder.finish([scope.tensors[name] for name in node.outputs]))
    *body, terminator = function.body.block.ops
    if not all(is_small(tensor_type(result).shape) for op in body for result in op.results):
        return None
    known: dict[SSAValue, OnnxValue] = dict(
        zip(function.args, map(values.__getitem__, scope.arguments), strict=True)
    )
    for op in body:
        arrays = _evaluate(op, [known[operand] for operand in op.operands])
        for result, array in zip(op.results, arrays, strict=True):
            known[result] = OnnxValue.of(np.asarray(array), tensor_type(result).element)
            _require_no_wrapping(known[result])
    return [known[operand] for operand in terminator.operands]


def _evaluate(op: Operation, operands: Sequence[OnnxValue]) -> Sequence[Array]:
    assert isinstance(op, TensorOpInterface)
    arrays = [value.data for value in operands if value.data is not None]
    if not any(value.is_symbolic for value in operands):
        return op.evaluate(*arrays)
    if isinstance(op, CastOp) and (to := op.result.type.element).is_integer and to.bits >= 32:
        return arrays
    rules = _UNARY_ON_SIZES if len(arrays) == 1 else _BINARY_ON_SIZES
    if isinstance(op, ArithmeticOp) and op.FUNCTION in rules and op.result.type.element.is_integer:
        return [_each(rules[op.FUNCTION], *arrays)]
    if isinstance(op, StridedInterface | PiecewiseInterface):
        return op.evaluate(*(array.astype(object) for array in arrays))
    raise _NotFoldable(f"{op.name} has no rule for symbolic sizes")


def _require_no_wrapping(value: OnnxValue) -> None:
    """A symbolic size cannot wrap round, as a negative number does in an unsigned type."""
    if value.data is None or not value.is_symbolic or value.element.kind is not Kind.UNSIGNED:
        return
    if any(at_most(0, size) is not Proof.YES for size in value.data.flat):
        raise _NotFoldable(f"a size in {value.element} may be negative")


def _each(function: Callable[..., Any], *arrays: Array) -> Array:
    """`function` of the elements, as Python's numbers or as sizes."""
    _require_small(broadcast_shape(array.shape for array in arrays))
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*(a.astype(object) for a in arrays)), object)


def _require_small(shape: tuple[Size, ...]) -> None:
    if not is_small(shape):
        raise _NotFoldable(f"it is folded only up to {MAX_FOLDED} elements")


def _is_greater(a: Size, b: Size) -> Size:
    return is_less(b, a)


def _is_at_most(a: Size, b: Size) -> Size:
    return _is_false(is_less(b, a))


def _is_at_least(a: Size, b: Size) -> Size:
    return _is_false(is_less(a, b))


def _is_equal(a: Size, b: Size) -> Size:
    return _is_false(is_less(a, b) + is_less(b, a))


def _is_false(truth: Size) -> Size:
    return 1 - truth


_UNARY_ON_SIZES: Mapping[Function, Callable[[Size], Size]] = {
    Function.NEG: lambda a: -a,
    Function.ABS: magnitude,
    Function.RELU: lambda a: maximum(a, 0),
}
_BINARY_ON_SIZES: Mapping[Function, Callable[[Size, Size], Size]] = {
    Function.ADD: lambda a, b: a + b,
    Function.SUB: lambda a, b: a - b,
    Function.MUL: lambda a, b: a * b,
    Function.DIV: truncating_divide,
    Function.MIN: minimum,
    Function.MAX: maximum,
}


def _constant(node: OnnxNode) -> OnnxValue:
    if (tensor := node.attribute("value")) is not None:
        return OnnxValue.from_proto(tensor)
    for stem, element in (("value_int", Element.I64), ("value_float", Element.F32)):
        if (numbers := node.attribute(stem, node.attribute(f"{stem}s"))) is not None:
            return OnnxValue.of(np.array(numbers), element)
    raise Unsupported("the value is sparse or a string")


def _shape(node: OnnxNode) -> OnnxValue:
    extents = node.value(0).shape[node.attribute("start") : node.attribute("end")]
    return OnnxValue.of(np.array(extents, object), Element.I64)


def _gather(node: OnnxNode) -> OnnxValue:
    data, indices = node.data(0), np.array(node.numbers(1, "indices"), np.int64).reshape(node.data(1).shape)
    picked = data.take(indices, normal_axis(node.attribute("axis", 0), data.ndim))
    return OnnxValue.of(np.asarray(picked, data.dtype), node.value(0).element)


def _predicate(on_numbers: np.ufunc, on_sizes: Callable[..., Size], node: OnnxNode) -> OnnxValue:
    """A truth that depends on the sizes is itself a size, 1 or 0."""
    inputs = range(on_numbers.nin)
    is_symbolic = any(node.value(index).is_symbolic for index in inputs)
    if is_symbolic:
        return OnnxValue.of(_each(on_sizes, *map(node.data, inputs)), Element.I1)
    return OnnxValue.of(_each(on_numbers, *map(node.data, inputs)).astype(bool), Element.I1)


def _apply(function: np.ufunc, node: OnnxNode) -> OnnxValue:
    arrays = [node.data(index) for index in range(function.nin)]
    _require_small(broadcast_shape(array.shape for array in arrays))
    return OnnxValue.of(np.asarray(function(*arrays)), node.value(0).element)


def _select(condition: Size, chosen: Size, other: Size) -> Size:
    return other + condition * (chosen - other)


def _where(node: OnnxNode) -> OnnxValue:
    condition, chosen, other = (node.data(index) for index in range(3))
    if node.value(0).is_symbolic:
        if not (element := node.value(1).element).is_integer:
            raise _NotFoldable(f"a choice between values of {element} depends on the sizes")
        return OnnxValue.of(_each(_select, condition, chosen, other), element)
    _require_small(broadcast_shape([condition.shape, chosen.shape, other.shape]))
    return OnnxValue.of(np.where(condition, chosen, other), node.value(1).element)


def _mod(node: OnnxNode) -> OnnxValue:
    if not (node.value(0).is_symbolic or node.value(1).is_symbolic):
        return _apply(np.fmod if node.attribute("fmod", 0) else np.mod, node)

    def remainder(a: Size, b: Size) -> Size:
        return a - b * truncating_divide(a, b) if node.attribute("fmod", 0) else a % b

    return OnnxValue.of(_each(remainder, node.data(0), node.data(1)), node.value(0).element)


def _range(node: OnnxNode) -> OnnxValue:
    if any(node.value(index).is_symbolic for index in range(3)):
        raise _NotFoldable("an end is symbolic")
    start, limit, delta = (node.data(index).item() for index in range(3))
    # On floats ONNX rounds the quotient before it takes the ceiling, which Python's `//` does not.
    count = max(-((start - limit) // delta) if isinstance(delta, int) else ceil((limit - start) / delta), 0)
    _require_small((count,))
    return OnnxValue.of(np.array([start + index * delta for index in range(count)]), node.value(0).element)


def _reduce_prod(node: OnnxNode) -> OnnxValue:
    data, axes = node.data(0), tuple(node.numbers(1, "axes"))
    if axes or not node.attribute("noop_with_empty_axes", 0):
        data = np.asarray(data.prod(axes or None, keepdims=bool(node.attribute("keepdims", 1))))
    return OnnxValue.of(data, node.value(0).element)


FOLDS: Mapping[str, Callable[[OnnxNode], OnnxValue]] = {
    "Constant": _constant,
    "Shape": _shape,
    "Size": lambda node: OnnxValue.of(np.array(product(node.value(0).shape), object), Element.I64),
    "Gather": _gather,
    "Equal": partial(_predicate, np.equal, _is_equal),
    "Less": partial(_predicate, np.less, is_less),
    "LessOrEqual": partial(_predicate, np.less_equal, _is_at_most),
    "Greater": partial(_predicate, np.greater, _is_greater),
    "GreaterOrEqual": partial(_predicate, np.greater_equal, _is_at_least),
    "And": partial(_predicate, np.logical_and, minimum),
    "Or": partial(_predicate, np.logical_or, maximum),
    "Not": partial(_predicate, np.logical_not, _is_false),
    "Floor": partial(_apply, np.floor),
    "Ceil": partial(_apply, np.ceil),
    "Where": _where,
    "Mod": _mod,
    "Range": _range,
    "ReduceProd": _reduce_prod,
}
"""The ops that fold by a rule of their own. Most have a translation too, for data."""
