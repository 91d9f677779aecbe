"""Decomposes an exported graph node by node, which is the quick way for most models.

    y = aten.to.dtype(x, float32)      =>      y = aten._to_copy(x, dtype=float32)

Torch's `run_decompositions` traces the whole model again, and takes twice as long as exporting did. Here only the
nodes without a translation are traced, and equal ones once. That is right if no op writes to a tensor and no size
is symbolic, since nothing then depends on aliases and no guard can be lost.
"""

import operator
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental import proxy_tensor
from torch.fx.node import map_arg

from .nodes import DECOMPOSED_FROM, op_name
from .translations import TRANSLATIONS, decompositions

_WITHOUT_EFFECT = ("aten._assert_tensor_metadata.default",)
_IDENTITIES = ("aten.detach_.default",)


class _NeedsFullTrace(Exception):
    """Only `run_decompositions` can handle the graph, or name what we lack for it."""


def decompose_nodes(module: GraphModule) -> Graph | None:
    """The graph in terms of ops that have a translation, if the quick way applies."""
    decomposer = _Decomposer()
    try:
        decomposer.graph.output(decomposer.inline(module, None))
    except _NeedsFullTrace:
        return None
    for node in reversed(cast(Sequence[Node], decomposer.graph.nodes)):
        if node.op == "call_function" and not node.users:
            decomposer.graph.erase_node(node)
    return decomposer.graph


class _Decomposer:
    def __init__(self) -> None:
        self.graph = Graph()
        self._definitions: dict[str, GraphModule] = {}

    def inline(self, module: GraphModule, arguments: Sequence[Any] | None, call: Node | None = None) -> Any:
        """Appends the module's nodes, and returns its results. If it defines `call`, they take that node's place."""
        values: dict[Node, Any] = {}
        given = iter(arguments or ())
        *nodes, output = cast(Sequence[Node], module.graph.nodes)
        for node in nodes:
            _require_fixed_sizes(node.meta.get("val"))
            if node.op == "placeholder":
                values[node] = self._copy(node, values, None) if arguments is None else next(given)
            elif node.op == "get_attr":
                values[node] = getattr(module, str(node.target), None)
                if not isinstance(values[node], GraphModule):
                    raise _NeedsFullTrace
            elif op_name(node) not in _WITHOUT_EFFECT:
                values[node] = self._decompose_call(node, values, call)
        return map_arg(output.args[0], values.__getitem__)

    def _decompose_call(self, node: Node, values: dict[Node, Any], call: Node | None) -> Any:
        name, args = op_name(node), cast(Sequence[Any], map_arg(node.args, values.__getitem__))
        if node.target is operator.getitem and not isinstance(args[0], Node):
            return args[0][args[1]]
        if name in TRANSLATIONS or node.target is operator.getitem:
            return self._copy(node, values, call)
        if name in _IDENTITIES:
            return args[0]
        if name == "wrap_with_set_grad_enabled":
            return self.inline(args[1], args[2:])
        schema = getattr(node.target, "_schema", None)
        if call is not None or schema is None or schema.is_mutable or node.meta.get("val") is None:
            raise _NeedsFullTrace
        return self.inline(self._definition(node), [values[each] for each in node.all_input_nodes], node)

    def _copy(self, node: Node, values: dict[Node, Any], call: Node | None) -> Node:
        args, kwargs = cast(tuple[Any, Any], map_arg((node.args, node.kwargs), values.__getitem__))
        copy = self.graph.create_node(node.op, node.target, args, kwargs, (call or node).name)
        if node.op == "placeholder":
            copy.name = node.name  # the signature has it, and a new graph would avoid names such as `input`
        copy.meta = (call or node).meta | {"val": node.meta.get("val"), DECOMPOSED_FROM: call or node}
        return copy

    def _definition(self, node: Node) -> GraphModule:
        """What the node does, as a function of the tensors that it reads."""
        inputs = node.all_input_nodes
        examples = [each.meta.get("val") for each in inputs]
        if not all(isinstance(each, torch.Tensor) and each.layout is torch.strided for each in examples):
            raise _NeedsFullTrace
        layouts = [(x.shape, x.stride(), x.dtype, x.device) for x in cast(list[torch.Tensor], examples)]
        numbered = map_arg((node.args, node.kwargs), lambda each: f"%{inputs.index(each)}")
        key = repr((node.target, numbered, layouts))
        if key not in self._definitions:
            self._definitions[key] = _trace(node, layouts)
        return self._definitions[key]


def _trace(node: Node, layouts: Sequence[tuple[Any, ...]]) -> GraphModule:
    def compute(*tensors: torch.Tensor) -> Any:
        values = dict(zip(node.all_input_nodes, tensors, strict=True))
        args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
        return cast(Any, node.target)(*args, **kwargs)

    with FakeTensorMode(), torch.no_grad():
        tensors = [
            torch.empty_strided(shape, strides, dtype=dtype, device=device)
            for shape, strides, dtype, device in layouts
        ]
        try:
            return cast(Any, proxy_tensor).make_fx(compute, decompositions())(*tensors)
        except Exception as error:  # such as a result that depends on data
            raise _NeedsFullTrace from error


def _require_fixed_sizes(example: Any) -> None:
    if isinstance(example, list | tuple):
        for each in cast(Sequence[Any], example):
            _require_fixed_sizes(each)
    elif isinstance(example, torch.Tensor):
        if not isinstance(example, FakeTensor):  # a subclass, which the full trace unwraps
            raise _NeedsFullTrace
        _require_fixed_sizes(example.shape)
    elif isinstance(example, torch.SymInt | torch.SymFloat | torch.SymBool):
        raise _NeedsFullTrace
