"""Counts the arithmetic of an ONNX node from its shapes, whether or not the node can be translated.

A product counts two operations for each multiply-add. Any other op that computes counts one for each element of its
largest input or output, which is rough, but small beside the products.
"""

from collections.abc import Mapping
from math import prod

from .layout_ops import LAYOUT_OPS
from .lookup_ops import LOOKUP_OPS
from .nodes import OnnxNode, OnnxValue

_MOVES = frozenset({*LAYOUT_OPS, *LOOKUP_OPS, "Shape", "Size", "Dropout", "DepthToSpace", "SpaceToDepth"})


def count_flops(node: OnnxNode, values: Mapping[str, OnnxValue]) -> int | None:
    """None if a shape is unknown. The sizes of `values` must be bound."""
    kind = node.proto.op_type
    if kind in _MOVES:
        return 0
    names = [list(filter(None, each)) for each in (node.inputs, node.outputs)]
    if not all(name in values for each in names for name in each):
        return None
    inputs, outputs = (
        [[n for n in values[name].shape if isinstance(n, int)] for name in each] for each in names
    )
    try:
        return 2 * _multiply_adds(node, kind, inputs, prod(outputs[0]))
    except (LookupError, ValueError):  # it is no product, or not one of a form that is known here
        return max(map(prod, inputs + outputs), default=0)


def _multiply_adds(node: OnnxNode, kind: str, inputs: list[list[int]], results: int) -> int:
    if "MatMul" in kind or kind == "Gemm":
        return results * inputs[0][-2 if node.attribute("transA", 0) else -1]
    if kind == "ConvTranspose":
        return prod(inputs[0]) * prod(inputs[1][1:])
    if "Conv" in kind:
        return results * prod(inputs[3 if kind == "QLinearConv" else 1][1:])
    if kind in ("RNN", "GRU", "LSTM"):
        return prod(inputs[0][:2]) * (prod(inputs[1]) + prod(inputs[2]))
    if "Attention" in kind:
        return (prod(inputs[0]) + results) * inputs[1][-2]
    if kind == "Einsum":
        terms = node.attribute("equation").partition("->")[0].replace(" ", "").split(",")
        extents: dict[object, int] = {}
        for term, shape in zip(terms, inputs, strict=True):
            head, _, tail = term.partition("...")
            batch = range(len(head) + len(tail) - len(shape), 0)
            extents |= zip([*head, *batch, *tail], shape, strict=True)
        return prod(extents.values())
    raise LookupError(kind)
