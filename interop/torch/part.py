"""A group of FX nodes, which becomes a function of `ascend` ops for each layout of its inputs."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from torch._subclasses import FakeTensorMode
from torch.fx import Node
from torch.fx.node import map_arg
from xdsl.dialects.builtin import ModuleOp

from .nodes import Translator, op_name, source_line
from .tensors import Strided


@dataclass(frozen=True, eq=False)
class Part:
    """Two parts are equal if they do the same at the same lines, as the layers of a model do."""

    nodes: Sequence[Node]
    inputs: Sequence[Node]
    """Tensors and sizes."""
    outputs: Sequence[Node]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Part) and self._structure == other._structure

    def __hash__(self) -> int:
        return hash(self._structure)

    @property
    def ops(self) -> tuple[str, ...]:
        return tuple(op_name(node) for node in self.nodes if op_name(node) != "getitem")

    def interpret(self, inputs: Sequence[Any]) -> dict[Node, Any]:
        """Every node's value, as torch computes it."""
        values = dict(zip(self.inputs, inputs, strict=True))
        for node in self.nodes:
            args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = cast(Callable[..., Any], node.target)(*args, **kwargs)
        return values

    def translate(self, inputs: Sequence[Strided | int]) -> tuple[ModuleOp, list[Strided]]:
        """A function on the tensors' storage, and the layouts that torch expects of the outputs."""
        with FakeTensorMode():
            examples = self.interpret([each if isinstance(each, int) else each.empty() for each in inputs])
        translator = Translator(self.outputs[-1].name)
        graph, values = translator.graph, translator.values
        for node, each in zip(self.inputs, inputs, strict=True):
            graph.locate(node.name)
            values[node] = each if isinstance(each, int) else each.argument(graph, node.name)
        for node in self.nodes:
            translator.translate(node, examples[node])
        graph.unsupported.check()
        layouts = [Strided.of(examples[node]) for node in self.outputs]
        results = [
            graph.transpose(values[n], each.order) for n, each in zip(self.outputs, layouts, strict=True)
        ]
        return graph.finish(results), layouts

    @cached_property
    def _structure(self) -> Hashable:
        labels = {node: f"%{index}" for index, node in enumerate((*self.inputs, *self.nodes))}
        steps = (
            (
                op_name(node),
                repr(map_arg((node.args, node.kwargs), labels.__getitem__)),
                getattr(node.meta.get("val"), "dtype", None),
                source_line(node),
            )
            for node in self.nodes
        )
        return tuple(steps), tuple(labels[node] for node in self.outputs)
