"""Translates the nodes of an FX graph of ATen ops, one at a time."""

import operator
from collections.abc import Callable
from typing import Any, cast

import torch
from torch.fx import Node
from torch.fx.node import map_arg
from xdsl.dialects.builtin import FileLineColLoc
from xdsl.ir import SSAValue

from ...dialects.sizes import Size
from ...dialects.tensor import TensorType
from ..graph_builder import GraphBuilder, innermost_line
from ..unsupported import Unsupported, short_name
from .calls import AtenCall
from .tensors import element_of
from .translations import TRANSLATIONS

DECOMPOSED_FROM = "xdsl_ascend.decomposed_from"
"""The key in `Node.meta` of the node that this one is a part of."""


class Translator:
    """`values` holds each node's translation: a tensor, a list of them, a size or another Python value."""

    def __init__(self, source: str, size_of: Callable[[Any], Size] = int) -> None:
        self.graph = GraphBuilder(source)
        self.values: dict[Node, Any] = {}
        self.is_exact = True
        """Whether every translation so far rounds where torch does."""
        self._size_of = size_of

    def type_of(self, example: torch.Tensor) -> TensorType:
        if example.layout is not torch.strided:
            raise Unsupported(f"a tensor has the layout {example.layout}")
        return TensorType(map(self._size_of, example.shape), element_of(example.dtype))

    def argument(self, name: str, example: torch.Tensor) -> SSAValue:
        kind = self.type_of(example)
        return self.graph.argument(name, kind.shape, kind.element)

    def translate(self, node: Node, example: Any) -> None:
        """`example` is what the node returns, without data. A failure is noted in `graph.unsupported`."""
        name, op = _before_decomposition(node)
        label = short_name(op).strip("_")
        with self.graph.node(op_name(node), name, source_line(node), module_path(node), label):
            self.values[node] = self.translation(node, example)

    def translation(self, node: Node, example: Any) -> Any:
        if node.target is operator.getitem:
            whole, index = cast(tuple[Node, int], node.args)
            parts = self.values.get(whole, ())
            return self._named(parts[index], node) if index < len(parts) else None
        if isinstance(example, torch.SymInt):
            return self._size_of(example)
        if isinstance(example, torch.SymFloat | torch.SymBool):
            return None  # a size that follows from it has its own expression, and any other reader is refused
        if (translation := TRANSLATIONS.get(str(node.target))) is None:
            raise Unsupported()
        examples = [example] if isinstance(example, torch.Tensor) else example
        call = AtenCall(self.graph, tuple(map(self.type_of, examples)))
        args, kwargs = map_arg((node.args, node.kwargs), self._operand)
        made = translation(call, *args, **kwargs)
        self.is_exact &= call.is_exact
        for user in node.users if isinstance(made, list) else ():
            # Some translations leave out the results that only training reads, such as a norm's statistics.
            if (
                user.target is operator.getitem
                and user.users
                and cast(int, user.args[1]) >= len(cast(list[Any], made))
            ):
                raise Unsupported(f"its result {user.args[1]} is read")
        return self._named(made, node)

    def _operand(self, node: Node) -> Any:
        """The node's translation. If it has none, a placeholder lets us report errors in its readers too."""
        if self.values.get(node) is not None:
            return self.values[node]
        example = node.meta.get("val")
        if isinstance(example, torch.Tensor):
            return self.argument(node.name, example)
        if isinstance(example, torch.SymInt | int):
            return self._size_of(example)
        raise Unsupported(f"it reads {node.name}, which is not a tensor or a size")

    def _named(self, value: Any, node: Node) -> Any:
        return self.graph.name(cast(SSAValue, value), node.name) if isinstance(value, SSAValue) else value


def op_name(node: Node) -> str:
    """Such as `aten.cat.default`."""
    name = str(node.target)
    return getattr(node.target, "__name__", name) if name.startswith("<") else name


def _before_decomposition(node: Node) -> tuple[str, str]:
    """The name and the op of the exported node that this one is a part of, which may be itself."""
    if whole := node.meta.get(DECOMPOSED_FROM):
        return whole.name, op_name(whole)
    sources = ((each.name, each.target) for each in node.meta.get("from_node", ()))  # torch's own record
    return next((each for each in sources if each[1].startswith("aten.")), (node.name, op_name(node)))


def source_line(node: Node) -> FileLineColLoc | None:
    return innermost_line(node.stack_trace or "")


def module_path(node: Node) -> str:
    """The innermost submodule that the node ran in, such as `layers.0.mlp`. It is empty for the root."""
    stack = cast(dict[str, tuple[str, Any]], node.meta.get("nn_module_stack") or {})
    return next((path for path, _ in reversed(stack.values())), "")
