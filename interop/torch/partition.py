"""Cuts an FX graph of ATen ops into the parts that a chip can run and the nodes that stay with torch.

a = mm(x, w)                 a = mm(x, w)
b = relu(a)          =>      d = run_part(a, x)     # relu, mul and cat, as one program
c = mul(b, 0.5)
d = cat([c, x])
"""

import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import torch
from torch._subclasses import FakeTensorMode
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from ...dialects.arithmetic import TRANSCENDENTAL
from ...dialects.ascend import ArithmeticOp
from ...dialects.interfaces import Approximate
from ..unsupported import NO_SUCH_OP, Unsupported, short_name
from .nodes import Translator, op_name, source_line
from .tensors import TensorLayout
from .translations import TRANSLATIONS

ONLY_A_VIEW = "a view moves no data"
NOT_EXACT = "its last bit may differ from torch's; see the option `exact`"
_HIDDEN_VIEWS = ("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes")
"""Views that autograd is not told of."""

Runner = Callable[..., Sequence[torch.Tensor]]
Obstacle = Callable[[ModuleOp], str | None]
"""Says why the chip or the compiler cannot take a module, if it cannot."""


@dataclass(frozen=True, eq=False)
class TorchPart:
    """Two parts are equal if they do the same at the same lines, as the layers of a model do."""

    nodes: Sequence[Node]
    inputs: Sequence[Node]
    """Tensors and sizes."""
    outputs: Sequence[Node]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TorchPart) and self._structure == other._structure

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

    def translate(
        self, inputs: Sequence[TensorLayout | int], exact: bool
    ) -> tuple[ModuleOp, list[TensorLayout]]:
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
            if exact and not translator.is_exact:  # for these sizes, though not for the traced ones
                graph.unsupported.note(op_name(node), node.name, NOT_EXACT)
                break
        graph.unsupported.check()
        layouts = [TensorLayout.of(examples[node]) for node in self.outputs]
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


def partition(
    module: GraphModule, obstacle: Obstacle, exact: bool, runner: Callable[[TorchPart], Runner]
) -> tuple[GraphModule, Counter[tuple[str, str]]]:
    """`module` with a call to a runner in place of each part, and the tensor ops left, by op and reason.

    A part is a connected group of nodes that compute or copy, with the views that they read. A view that a node
    of torch's reads is left to torch as well, so that results alias each other as they do in eager.
    """
    partitioner, reasons, taken = _Partitioner(runner), dict[Node, str](), set[Node]()
    for node in cast(Iterable[Node], module.graph.nodes):
        if node.target is operator.getitem and node.args[0] in taken:
            continue
        if node.target is operator.getitem and node.args[0] in partitioner.views:
            partitioner.defer_view(node)
        elif not _is_tensor_op(node):
            partitioner.leave(node)
        elif reason := _reason_to_leave_out(node, obstacle, exact):
            reasons[node] = reason
            partitioner.leave(node)
        elif _is_view(node):
            reasons[node] = ONLY_A_VIEW
            partitioner.defer_view(node)
        else:
            taken.add(node)
            for each in (node, *(user for user in node.users if user.target is operator.getitem)):
                partitioner.take(each)
    left = Counter((op_name(node), reason) for node, reason in reasons.items() if node in partitioner.copies)
    return GraphModule(module, partitioner.graph), left


class _Partitioner:
    """Copies a graph in order, and merges each supported node into the open parts that it reads.

    A part is closed, and becomes one call, when a node that stays with torch reads one of its values. This keeps
    torch's nodes in their order, which random numbers depend on, and cannot create a cycle between parts.
    """

    def __init__(self, runner: Callable[[TorchPart], Runner]) -> None:
        self.graph = Graph()
        self.copies: dict[Node, Node] = {}
        self.views: dict[Node, Node] = {}
        """For each view, the node whose storage it aliases."""
        self._runner = runner
        self._open_parts: dict[Node, list[Node]] = {}

    def leave(self, node: Node) -> None:
        self.copies[node] = self.graph.node_copy(node, self._copy_of)

    def defer_view(self, node: Node) -> None:
        source = node.all_input_nodes[0]
        self.views[node] = self.views.get(source, source)

    def take(self, node: Node) -> None:
        part = self._open_parts[node] = [node]
        for source in node.all_input_nodes:
            other = self._open_parts.get(self.views.get(source, source), part)
            if other is not part:
                smaller, part = sorted((other, part), key=len)
                part += smaller
                self._open_parts.update(dict.fromkeys(smaller, part))

    def _copy_of(self, node: Node) -> Node:
        if node in self._open_parts:
            self._close(self._open_parts[node])
        elif node not in self.copies:
            self.leave(node)
        return self.copies[node]

    def _close(self, computing: list[Node]) -> None:
        """Replaces these nodes, and the views that they read, with one call."""
        members, pending = set(computing), list(computing)
        while pending:
            found = {node for node in pending.pop().all_input_nodes if node in self.views} - members
            members |= found
            pending += found
        nodes, taken = sorted(members), set(computing)
        inputs = dict.fromkeys(each for node in nodes for each in node.all_input_nodes if each not in members)
        outputs = [node for node in nodes if node in taken and self._is_read_outside(node, taken)]
        for node in computing:
            del self._open_parts[node]
        run = self._runner(TorchPart(nodes, list(inputs), outputs))
        call = self.graph.call_function(run, tuple(map(self._copy_of, inputs)))
        for index, node in enumerate(outputs):
            self.copies[node] = self.graph.call_function(operator.getitem, (call, index))

    def _is_read_outside(self, node: Node, computing: set[Node]) -> bool:
        return any(
            self._is_read_outside(user, computing) if user in self.views else user not in computing
            for user in node.users
        )


def _is_tensor_op(node: Node) -> bool:
    is_call = node.op == "call_function" and node.target is not operator.getitem
    return is_call and isinstance(node.meta.get("val"), torch.Tensor | list | tuple)


def _is_view(node: Node) -> bool:
    return getattr(node.target, "is_view", False) or short_name(op_name(node)) in _HIDDEN_VIEWS


def _reason_to_leave_out(node: Node, obstacle: Obstacle, exact: bool) -> str | None:
    """Why the node stays with torch, judged on the sizes that it was traced with."""
    if op_name(node) not in TRANSLATIONS:
        return NO_SUCH_OP
    for example in (each.meta.get("val") for each in (node, *node.all_input_nodes)):
        if isinstance(example, torch.Tensor) and example.device.type != "cpu":
            return f"a tensor is on the {example.device.type} device"
    translator = Translator(node.name, _traced_size)
    try:
        made = translator.translation(node, node.meta["val"])
    except VerifyException as error:
        return str(error)
    module = translator.graph.finish(cast(list[Any], made) if isinstance(made, list) else [made])
    if exact and (not translator.is_exact or any(map(_is_inexact, module.walk()))):
        return NOT_EXACT
    return obstacle(module)


def _is_inexact(op: Operation) -> bool:
    """Torch sums in an order of its own, and its maths libraries do not round correctly."""
    if (trait := op.get_trait(Approximate)) is not None:
        return trait.tolerance_of(op) > 0
    return isinstance(op, ArithmeticOp) and op.FUNCTION in TRANSCENDENTAL


def _traced_size(size: Any) -> int:
    """Reads the example's value directly, since `int(size)` would make torch recompile for every other."""
    if (number := size if isinstance(size, int) else size.node.hint) is None:
        raise Unsupported("a size depends on the data")
    return int(number)
