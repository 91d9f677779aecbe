"""An ONNX graph as a translation sees it.

An `OnnxValue` is what is known of a tensor before the model runs, an `OnnxNode` reads a node's inputs and
attributes, and a `Scope` maps the graph's names to the values of the function that is being built.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, prod
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper
from xdsl.dialects.builtin import FileLineColLoc
from xdsl.ir import SSAValue

from ...dialects.elements import Array, Element
from ...dialects.packing import from_device_bytes
from ...dialects.sizes import Size, spell
from ..graph_builder import GraphBuilder, innermost_line
from ..unsupported import Unsupported
from .model import STANDARD_DOMAINS, Model, first_line, names_read, subgraphs

MAX_FOLDED = 1024
"""The most elements that a value may have to take part in shape arithmetic."""

_ELEMENTS: Mapping[str, Element] = {
    "BOOL": Element.I1,
    "INT8": Element.I8,
    "INT16": Element.I16,
    "INT32": Element.I32,
    "INT64": Element.I64,
    "UINT8": Element.UI8,
    "UINT16": Element.UI16,
    "UINT32": Element.UI32,
    "UINT64": Element.UI64,
    "FLOAT16": Element.F16,
    "BFLOAT16": Element.BF16,
    "FLOAT": Element.F32,
    "DOUBLE": Element.F64,
    "COMPLEX64": Element.C64,
    "FLOAT8E4M3FN": Element.F8E4M3FN,
    "FLOAT8E5M2": Element.F8E5M2,
    "FLOAT8E8M0": Element.F8E8M0FNU,
    "FLOAT4E2M1": Element.F4E2M1FN,
}
_TYPE_NAMES: Mapping[int, str] = {code: name for name, code in TensorProto.DataType.items()}
_CODES = {_ELEMENTS[name]: code for code, name in _TYPE_NAMES.items() if name in _ELEMENTS}

_STACK_TRACE = "pkg.torch.onnx.stack_trace"


@dataclass(frozen=True, eq=False)
class OnnxValue:
    shape: tuple[Size, ...]
    code: int
    """The element type as ONNX numbers it, since the dialect may not have it."""
    data: Array | None = None
    """The elements, if they are constant. An array of objects holds sizes, some of them symbolic."""

    @staticmethod
    def of(data: Array, element: Element) -> OnnxValue:
        if data.dtype != object or all(isinstance(size, int) for size in data.flat):
            data = _wrapped(data).astype(element.dtype)
        return OnnxValue(data.shape, code_of(element), data)

    @staticmethod
    def from_proto(tensor: TensorProto, raw: bytes | None = None) -> OnnxValue:
        """`raw` is the tensor's data, if that is held apart. The value then shares it."""
        shape = tuple(tensor.dims)
        if _TYPE_NAMES.get(tensor.data_type) not in _ELEMENTS:
            return OnnxValue(shape, tensor.data_type)
        element = element_of(tensor.data_type)
        if raw is not None and len(raw) != element.bytes_for(prod(shape)):
            raise Unsupported(f"{len(raw):,} bytes are not the data of shape {list(shape)}")
        try:
            if raw is not None:
                data = from_device_bytes(np.frombuffer(raw, np.uint8), element, prod(shape)).reshape(shape)
            else:
                data = numpy_helper.to_array(tensor).view(element.dtype)
        except (TypeError, ValueError, OverflowError) as error:
            raise Unsupported(f"the data does not fill shape {list(shape)}: {first_line(error)}") from None
        return OnnxValue(data.shape, tensor.data_type, data)

    @property
    def element(self) -> Element:
        return element_of(self.code)

    @property
    def is_foldable(self) -> bool:
        return self.data is not None and is_small(self.shape)

    @property
    def is_symbolic(self) -> bool:
        return self.data is not None and self.data.dtype == object


def initializers(model: Model) -> dict[str, OnnxValue]:
    values: dict[str, OnnxValue] = {}
    for tensor in model.graph.initializer:
        try:
            values[tensor.name] = OnnxValue.from_proto(tensor, model.weights.get(tensor.name))
        except Unsupported as error:
            raise model.error(f"initializer '{tensor.name}': {error}") from None
    return values


def element_of(code: int) -> Element:
    name = _TYPE_NAMES.get(code, str(code))
    if name not in _ELEMENTS:
        raise Unsupported(f"there is no element type for {name}")
    return _ELEMENTS[name]


def code_of(element: Element) -> int:
    return _CODES[element]


def is_small(shape: tuple[Size, ...]) -> bool:
    return prod(max(n, 1) if isinstance(n, int) else MAX_FOLDED + 1 for n in shape) <= MAX_FOLDED


def _wrapped(data: Array) -> Array:
    """Python's integers wrapped to 64 bits, as ONNX's are."""
    if data.dtype != object:
        return data
    return np.array([size % 2**64 for size in data.flat], np.uint64).reshape(data.shape)


class OnnxNode:
    def __init__(self, proto: NodeProto, opset: int, values: Mapping[str, OnnxValue]) -> None:
        self.proto = proto
        self.opset = opset
        self.kind = (
            str(proto.op_type) if proto.domain in STANDARD_DOMAINS else f"{proto.domain}.{proto.op_type}"
        )
        self.inputs: Sequence[str] = list(proto.input)
        self.outputs: Sequence[str] = list(proto.output)
        while self.kind != "Split" and self.outputs[-1:] == [""]:  # optional outputs that are left out
            self.outputs = self.outputs[:-1]
        self.name = str(proto.name or next(iter(self.outputs), self.kind))
        self._values = values

    @property
    def place(self) -> FileLineColLoc | None:
        """The line of the user's Python that the node came from, if torch's exporter recorded it."""
        trace = next((str(each.value) for each in self.proto.metadata_props if each.key == _STACK_TRACE), "")
        return innermost_line(trace)

    @cached_property
    def data_inputs(self) -> list[str]:
        """The names whose elements the node reads. `Shape`, for one, needs only the type of its input."""
        names = names_read(self.proto)
        return names[: {"Shape": 0, "Size": 0, "CastLike": 1}.get(self.kind)]

    @property
    def is_typed(self) -> bool:
        """Whether the shapes of all its inputs are known."""
        return all(name in self._values for name in filter(None, self.inputs))

    @property
    def is_deterministic(self) -> bool:
        """Whether constant inputs are known to give constant outputs."""
        is_random = self.kind.startswith("Random") or self.kind in ("Bernoulli", "Multinomial", "Dropout")
        return self.proto.domain in STANDARD_DOMAINS and not is_random and not subgraphs(self.proto)

    def check(self) -> None:
        """Refuses a node whose inputs, outputs or attributes are not those of its op."""
        context = onnx.checker.C.CheckerContext()
        context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": self.opset}
        self.proto.domain = ""
        try:
            onnx.checker.check_node(self.proto, context)
        except (onnx.checker.ValidationError, ValueError) as error:
            raise Unsupported(first_line(error)) from None

    def attribute(self, name: str, default: Any = None) -> Any:
        found = next((each for each in self.proto.attribute if each.name == name), None)
        if found is None:
            return default
        if found.ref_attr_name:
            raise Unsupported(f"attribute '{name}' refers to a function's attribute")
        value: Any = helper.get_attribute_value(found)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and bool(self.inputs[index])

    def value(self, index: int) -> OnnxValue:
        if not self.has(index):
            raise Unsupported(f"input {index} is missing")
        return self._values[self.inputs[index]]

    def data(self, index: int, role: str = "an input") -> Array:
        """The elements of an input that must be constant."""
        data = self.value(index).data
        if data is None:
            raise Unsupported(f"{role} is computed at run time")
        return data

    def sizes(self, index: int, role: str) -> list[Size]:
        """A constant list of sizes: input `index`, or in older opsets the attribute `role`. Empty if absent."""
        if not self.has(index):
            return list(self.attribute(role, ()))
        data = self.data(index, f"'{role}'")
        if not self.value(index).element.is_integer:
            raise Unsupported(f"'{role}' must hold integers, not {self.value(index).element}")
        return data.reshape(-1).tolist()

    def numbers(self, index: int, role: str) -> list[int]:
        """As `sizes`, where none may be symbolic."""
        sizes = self.sizes(index, role)
        numbers = [size for size in sizes if isinstance(size, int)]
        if len(numbers) != len(sizes):
            raise Unsupported(f"'{role}' is symbolic: {spell(sizes)}")
        return numbers


class Scope:
    """Maps ONNX names to SSA values. A name that no translated node defines becomes a constant or an argument."""

    def __init__(
        self, builder: GraphBuilder, values: Mapping[str, OnnxValue], max_embedded: float = inf
    ) -> None:
        """A constant of more than `max_embedded` elements becomes an argument."""
        self.builder = builder
        self.tensors: dict[str, SSAValue] = {}
        self.arguments: list[str] = []
        self._values = values
        self._max_embedded = max_embedded

    def tensor(self, name: str) -> SSAValue:
        if name not in self.tensors:
            value = self._values[name]
            if value.data is None or value.data.size > self._max_embedded:
                self.tensors[name] = self.builder.argument(name, value.shape, value.element)
                self.arguments.append(name)
            elif value.is_symbolic:
                self.tensors[name] = self.builder.name(self._sizes_as_data(value.data, value.element), name)
            else:
                self.tensors[name] = self.builder.name(self.builder.constant(value.data), name)
        return self.tensors[name]

    def _sizes_as_data(self, sizes: Array, element: Element) -> SSAValue:
        builder = self.builder
        numbers = [builder.reshape(builder.number(size, element), [1]) for size in sizes.flat]
        return builder.reshape(builder.concat(numbers, 0), sizes.shape)

    def operand(self, node: OnnxNode, index: int = 0) -> SSAValue:
        node.value(index)  # refuses an input that is missing
        return self.tensor(node.inputs[index])

    def operands(self, node: OnnxNode) -> list[SSAValue]:
        return [self.operand(node, index) for index in range(len(node.inputs))]
