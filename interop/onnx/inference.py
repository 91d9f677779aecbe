"""Finds the types of an ONNX graph's values, from what the model declares or from ONNX's shape inference."""

from collections.abc import Mapping

import onnx
from onnx import TypeProto, helper, numpy_helper
from xdsl.context import Context
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError

from ...dialects.size_syntax import RESERVED_WORDS, parse_size
from ...dialects.sizes import Size, names, sole_name, symbol
from ..graph_builder import identifier
from ..unsupported import Unsupported
from .model import Model
from .nodes import OnnxNode, OnnxValue

_UNNAMED = ("", "?")


class Dimensions:
    """The sizes behind the labels of a model's inputs."""

    def __init__(self, model: Model) -> None:
        dims = (dim for info in model.inputs for dim in info.type.tensor_type.shape.dim)
        labels = {label: _parse(label) for dim in dims if (label := str(dim.dim_param)) not in _UNNAMED}
        self.names = {name for size in labels.values() if size is not None and (name := sole_name(size))}
        # `past + 1` stays a sum only if a run can bind `past`, which takes an extent of its own.
        self._sizes = {
            label: size for label, size in labels.items() if size is not None and names(size) <= self.names
        }
        for label in labels:
            if label not in self._sizes:
                self._sizes[label] = self._fresh(label)

    def input(self, name: str, declared: TypeProto) -> OnnxValue:
        """An input. Each of its dimensions that has no label gets a name such as `x_dim0`."""
        if not declared.HasField("tensor_type"):
            raise Unsupported("it is not a tensor")
        if not declared.tensor_type.HasField("shape"):
            raise Unsupported("its rank is not declared")
        shape = (
            self._fresh(f"{name}_dim{axis}") if n is None else n
            for axis, n in enumerate(self._shape(declared))
        )
        return OnnxValue(tuple(shape), declared.tensor_type.elem_type)

    def value(self, declared: TypeProto) -> OnnxValue | None:
        """Any other tensor, if its whole shape follows from the inputs' sizes."""
        shape = self._shape(declared)
        known = tuple(extent for extent in shape if extent is not None)
        if not declared.tensor_type.HasField("shape") or len(known) != len(shape):
            return None
        return OnnxValue(known, declared.tensor_type.elem_type)

    def _shape(self, declared: TypeProto) -> list[Size | None]:
        return [
            dim.dim_value
            if dim.HasField("dim_value") and dim.dim_value >= 0
            else self._size(str(dim.dim_param))
            for dim in declared.tensor_type.shape.dim
        ]

    def _size(self, label: str) -> Size | None:
        size = self._sizes[label] if label in self._sizes else _parse(label)
        return size if size is not None and names(size) <= self.names else None

    def _fresh(self, label: str) -> Size:
        name = identifier(label)
        while name in self.names or name in RESERVED_WORDS:
            name += "_"
        self.names.add(name)
        return symbol(name)


def _parse(label: str) -> Size | None:
    if "/" in label:  # to the lexer, a floor division starts a comment
        return None
    try:
        parser = Parser(Context(), label)
        size = parse_size(parser)
    except (ParseError, ValueError):
        return None
    is_whole = parser.pos >= len(label.rstrip())
    return size if is_whole and not (isinstance(size, int) and size < 0) else None


def declared_types(model: Model, dimensions: Dimensions) -> dict[str, OnnxValue]:
    """The values inside the graph whose shapes the exporter wrote down in terms of the inputs'."""
    infos = (*model.graph.value_info, *model.graph.output)
    return {info.name: value for info in infos if (value := dimensions.value(info.type))}


def inferred_types(
    model: Model, dimensions: Dimensions, node: OnnxNode, values: Mapping[str, OnnxValue]
) -> dict[str, OnnxValue]:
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
