"""Turns one node into `ascend` ops."""

from collections.abc import Callable, Mapping, Sequence

from xdsl.ir import SSAValue

from ...dialects.tensor import tensor_type
from ..unsupported import Unsupported
from .elementwise_ops import ELEMENTWISE_OPS
from .layout_ops import LAYOUT_OPS
from .lookup_ops import LOOKUP_OPS
from .nodes import OnnxNode, OnnxValue, Scope, code_of
from .product_ops import PRODUCT_OPS
from .reduction_ops import REDUCTION_OPS

TRANSLATIONS: Mapping[str, Callable[[OnnxNode, Scope], SSAValue | Sequence[SSAValue]]] = {
    **LAYOUT_OPS,
    **ELEMENTWISE_OPS,
    **REDUCTION_OPS,
    **PRODUCT_OPS,
    **LOOKUP_OPS,
}


def translate(node: OnnxNode, scope: Scope) -> list[OnnxValue]:
    """Adds the node's ops to the scope's function, and gives the types of its outputs."""
    if node.kind not in TRANSLATIONS:
        raise Unsupported()
    node.check()
    made = TRANSLATIONS[node.kind](node, scope)
    results = [made] if isinstance(made, SSAValue) else list(made)
    for name, result in zip(node.outputs, results, strict=True):
        scope.tensors[name] = scope.builder.name(result, name)
    return [OnnxValue(kind.shape, code_of(kind.element)) for kind in map(tensor_type, results)]
