"""The tensors that stand for a graph's values in the function being built."""

from collections.abc import Mapping
from math import inf

from xdsl.ir import SSAValue

from ..graph_builder import GraphBuilder
from ..unsupported import Unsupported
from .node import Node
from .values import Value


class Scope:
    """A value that no translated node defines becomes a constant or an argument when it is first read."""

    def __init__(self, builder: GraphBuilder, values: Mapping[str, Value], max_embedded: float = inf) -> None:
        """A constant of more than `max_embedded` elements is passed in too."""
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
                raise Unsupported("a symbolic size is used as data")
            else:
                self.tensors[name] = self.builder.name(self.builder.constant(value.data), name)
        return self.tensors[name]

    def operand(self, node: Node, index: int = 0) -> SSAValue:
        node.value(index)  # refuses an input that is missing
        return self.tensor(node.inputs[index])

    def operands(self, node: Node) -> list[SSAValue]:
        return [self.operand(node, index) for index in range(len(node.inputs))]
