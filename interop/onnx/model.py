"""Reads an ONNX file that may be damaged, with its external data."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from pathlib import Path

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto

from ...dialects.blobs import MAX_COPIED_BYTES
from ...dialects.locations import printable
from ...hardware.errors import CompileError

MIN_OPSET = 11
STANDARD_DOMAINS = ("", "ai.onnx")


@dataclass(frozen=True)
class Model:
    """A model whose functions are inlined, whose data is in memory and whose nodes are in order."""

    path: Path
    proto: ModelProto
    weights: dict[str, bytes] = field(default_factory=dict[str, bytes])
    """The data of large initializers that stays out of `proto`, which would copy it on the way in and out."""

    @property
    def graph(self) -> GraphProto:
        return self.proto.graph

    @property
    def opset(self) -> int:
        return next((each.version for each in self.proto.opset_import if each.domain in STANDARD_DOMAINS), 0)

    @property
    def inputs(self) -> list[ValueInfoProto]:
        """The inputs that a caller gives. One that has an initializer counts as a constant."""
        initialized = {tensor.name for tensor in self.graph.initializer}
        return [info for info in self.graph.input if info.name not in initialized]

    def error(self, message: str) -> CompileError:
        return CompileError(printable(f"{self.path}: error: {message}"))


def load_model(path: Path, content: bytes | None = None, *, weights_apart: bool = False) -> Model:
    """With `weights_apart`, large initializers in external files are read into `Model.weights`."""
    model = Model(path, ModelProto())
    try:
        model.proto.ParseFromString(path.read_bytes() if content is None else content)
    except OSError as error:
        raise model.error(f"cannot read the model: {error.strerror}") from None
    except ValueError as error:
        raise model.error(f"cannot read the model: {error}") from None
    except DecodeError:
        raise model.error("this is not an ONNX model, or it is truncated") from None
    _check_header(model)
    if model.proto.functions:
        try:
            model = Model(path, onnx.inliner.inline_local_functions(model.proto))
        except (onnx.checker.ValidationError, RuntimeError, ValueError) as error:
            raise model.error(f"cannot inline the model's functions: {first_line(error)}") from None
    _check_names(model)
    for tensor in model.graph.initializer if weights_apart else ():
        if tensor.data_location == TensorProto.EXTERNAL and prod(tensor.dims) > MAX_COPIED_BYTES:
            model.weights[tensor.name] = _take_external(model, tensor)
    for tensor in _tensors(model.graph):
        if tensor.data_location == TensorProto.EXTERNAL:
            tensor.raw_data = _take_external(model, tensor)
    return model


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [graph for each in node.attribute for graph in ([each.g] if each.HasField("g") else each.graphs)]


def names_read(node: NodeProto) -> list[str]:
    """The node's inputs, then all that its subgraphs read, which may come from the graph around them."""
    names = list(filter(None, node.input))
    for graph in subgraphs(node):
        names += (name for inner in graph.node for name in names_read(inner))
        names += (info.name for info in graph.output)
    return names


def first_line(error: Exception) -> str:
    """The gist of an error from the `onnx` package, which may go on to print a whole node."""
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


def _check_header(model: Model) -> None:
    if not model.graph.output or not model.opset:
        raise model.error("this is not an ONNX model with outputs and a standard opset, or it is truncated")
    if model.opset < MIN_OPSET and not all(_is_unchanged(node, model.opset) for node in model.graph.node):
        raise model.error(
            f"the model has opset {model.opset}, and {MIN_OPSET} or later is needed; "
            "convert it with onnx.version_converter"
        )
    if model.opset > (newest := onnx.defs.onnx_opset_version()):
        raise model.error(f"the model has opset {model.opset}, but onnx knows only {newest}; upgrade onnx")
    if model.graph.sparse_initializer:
        raise model.error("sparse initializers are not supported; store them as dense tensors")


def _is_unchanged(node: NodeProto, opset: int) -> bool:
    """Whether the node's op has the same definition in this older opset as in the oldest that is translated."""
    try:
        return onnx.defs.get_schema(node.op_type, MIN_OPSET).since_version <= opset
    except (onnx.defs.SchemaError, TypeError):
        return False


def _check_names(model: Model) -> None:
    defined: set[str] = set()

    def define(name: object) -> None:
        if not isinstance(name, str):  # protobuf hands over text that is not UTF-8 as bytes
            raise model.error(f"the name {name!r} is not UTF-8 text")
        if name in defined:
            raise model.error(f"'{name}' is defined twice")
        defined.add(name)

    for each in (*model.graph.initializer, *model.inputs):
        define(each.name)
    for node in model.graph.node:
        for name in filter(None, node.input):
            if name not in defined:
                raise model.error(f"a {node.op_type} node reads '{name}', which no earlier node defines")
        for name in filter(None, node.output):
            define(name)
    for info in model.graph.output:
        if info.name not in defined:
            raise model.error(f"no node defines the output '{info.name}'")


def _tensors(graph: GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    for node in graph.node:
        for each in node.attribute:
            yield from (each.t, *each.tensors, each.sparse_tensor.values, each.sparse_tensor.indices)
        for inner in subgraphs(node):
            yield from _tensors(inner)


def _byte_count(tensor: TensorProto) -> int:
    """The length of the tensor's raw data. Types such as `INT4` and `FLOAT4E2M1` are packed."""
    packed = re.search(r"(?:INT|FLOAT)([246])(?!\d)", TensorProto.DataType.Name(tensor.data_type))
    bits = int(packed[1]) if packed else 8 * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    return -(-prod(tensor.dims) * bits // 8)


def _take_external(model: Model, tensor: TensorProto) -> bytes:
    """Reads the tensor's data, and removes its reference to the file."""
    entries = {entry.key: str(entry.value) for entry in tensor.external_data}
    location = entries.get("location", "")
    what = f"the data of '{tensor.name}' in '{location}'"
    try:
        file = (model.path.parent / location).resolve()
        # In a Hugging Face cache, the model and its data are both links into one other folder.
        if not any(map(file.is_relative_to, (model.path.parent.resolve(), model.path.resolve().parent))):
            raise model.error(f"{what} is outside the model's folder; move it there")
        if not file.is_file():
            raise model.error(f"{what} is missing; keep that file beside the model")
        size, offset = file.stat().st_size, int(entries.get("offset", 0))
        length = int(entries["length"]) if "length" in entries else _byte_count(tensor)
        if not 0 <= offset <= offset + length <= size:
            raise model.error(f"{what} is {length:,} bytes from {offset:,}, but the file has {size:,}")
        with file.open("rb") as stream:
            stream.seek(offset)
            data = stream.read(length)
    except (KeyError, OSError, RuntimeError, ValueError) as error:
        raise model.error(f"cannot read {what}: {first_line(error)}") from None
    tensor.data_location = TensorProto.DEFAULT
    del tensor.external_data[:]
    return data
