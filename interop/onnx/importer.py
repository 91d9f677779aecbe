"""Imports a whole ONNX graph as one function."""

from collections.abc import Mapping

from xdsl.dialects.builtin import ModuleOp

from ..graph_builder import GraphBuilder
from ..unsupported import Unsupported
from .folding import FOLDS, fold
from .inference import Dimensions, declared_types, inferred_types
from .model import Model
from .nodes import OnnxNode, OnnxValue, Scope, initializers
from .translation import TRANSLATIONS, translate


def import_model(model: Model) -> ModuleOp:
    """The arguments are the model's inputs and the results its outputs, both in order."""
    builder, values, dimensions = GraphBuilder(str(model.path)), initializers(model), Dimensions(model)
    scope, constants = Scope(builder, values), set(values)
    for info in model.inputs:
        with builder.node("input", info.name):
            value = dimensions.input(info.name, info.type)
            scope.tensors[info.name] = builder.argument(info.name, value.shape, value.element)
            values[info.name] = value
    declared = declared_types(model, dimensions)
    for proto in model.graph.node:
        node = OnnxNode(proto, model.opset, values)
        if is_constant := node.is_deterministic and constants.issuperset(node.data_inputs):
            constants.update(node.outputs)
        with builder.node(node.kind, node.name, node.place, label=node.kind.lower()):
            values.update(zip(node.outputs, _import_node(node, scope, values, is_constant), strict=False))
        if not is_constant and not all(name in values for name in node.outputs):
            # The import has failed. With these types, the error can name what is wrong further on too.
            values.update({name: declared[name] for name in node.outputs if name in declared})
            values.update(inferred_types(model, dimensions, node, values))
    for info in model.graph.output:
        with builder.node("output", info.name):
            if not builder.unsupported:
                scope.tensor(info.name)
    builder.unsupported.check("`xdsl-ascend scan` cuts out and times the parts that are supported")
    return builder.finish([scope.tensor(info.name) for info in model.graph.output])


def _import_node(
    node: OnnxNode, scope: Scope, values: Mapping[str, OnnxValue], is_constant: bool
) -> list[OnnxValue]:
    """The node's outputs. The list is empty if an earlier, unsupported node left an input's type unknown."""
    if not node.is_typed and (node.kind in TRANSLATIONS or (is_constant and node.kind in FOLDS)):
        return []
    if node.is_typed and (folded := fold(node, values)) is not None:
        return folded
    if node.kind in FOLDS and node.kind not in TRANSLATIONS:
        raise Unsupported("only as shape arithmetic, on small constants")
    return translate(node, scope)
