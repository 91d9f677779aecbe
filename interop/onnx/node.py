"""One node of an ONNX graph, read against what is known of its inputs."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import onnx
from onnx import NodeProto, helper
from xdsl.dialects.builtin import FileLineColLoc

from ...dialects.elements import Array
from ...dialects.sizes import Size, spell
from ..stack_traces import innermost_line
from ..unsupported import Unsupported
from .model import STANDARD_DOMAINS, first_line, names_read, subgraphs
from .values import Value

_STACK_TRACE = "pkg.torch.onnx.stack_trace"


class Node:
    def __init__(self, proto: NodeProto, opset: int, values: Mapping[str, Value]) -> None:
        self.proto = proto
        self.opset = opset
        self.kind = (
            str(proto.op_type) if proto.domain in STANDARD_DOMAINS else f"{proto.domain}.{proto.op_type}"
        )
        self.inputs: Sequence[str] = list(proto.input)
        self.outputs: Sequence[str] = list(proto.output)
        self.name = str(proto.name or next(iter(self.outputs), self.kind))
        self._values = values

    @property
    def place(self) -> FileLineColLoc | None:
        """The line of the user's Python that the node came from, if torch's exporter recorded it."""
        trace = next((str(each.value) for each in self.proto.metadata_props if each.key == _STACK_TRACE), "")
        return innermost_line(trace)

    @cached_property
    def data_inputs(self) -> list[str]:
        """The values whose elements the node reads, where it needs only the type of the others."""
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

    def value(self, index: int) -> Value:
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
