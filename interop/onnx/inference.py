"""Finds the types of the outputs of a node that has no translation."""

from collections.abc import Mapping

import onnx
from onnx import helper, numpy_helper

from .dimensions import Dimensions
from .model import Model
from .node import Node
from .values import Value


def declared_types(model: Model, dimensions: Dimensions) -> dict[str, Value]:
    """The values inside the graph whose shapes the exporter wrote down in terms of the inputs'."""
    infos = (*model.graph.value_info, *model.graph.output)
    return {info.name: value for info in infos if (value := dimensions.value(info.type))}


def inferred_types(
    model: Model, dimensions: Dimensions, node: Node, values: Mapping[str, Value]
) -> dict[str, Value]:
    """The outputs whose shapes ONNX's rule for the op gives."""
    if not node.is_typed:
        return {}
    types: dict[str, onnx.TypeProto] = {}
    data: dict[str, onnx.TensorProto] = {}
    try:
        for name in filter(None, node.inputs):
            value = values[name]
            shape = [extent if isinstance(extent, int) else str(extent) for extent in value.shape]
            types[name] = helper.make_tensor_type_proto(value.code, shape)
            if value.data is not None and value.is_foldable and not value.is_symbolic:
                data[name] = numpy_helper.from_array(value.data)
        schema, opsets = onnx.defs.get_schema(node.kind, node.opset), list(model.proto.opset_import)
        found = onnx.shape_inference.infer_node_outputs(schema, node.proto, types, data, opset_imports=opsets)
    except Exception:  # each op's rule is C++ with errors of its own
        return {}
    return {name: value for name, kind in found.items() if (value := dimensions.value(kind))}
