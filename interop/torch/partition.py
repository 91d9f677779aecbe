"""Cuts an FX graph of ATen ops into the parts that a chip can run and the nodes that stay with torch."""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

import torch
from torch.fx import Graph, GraphModule, Node
from xdsl.utils.exceptions import VerifyException

from ...hardware.soc import Soc
from ..unsupported import NO_SUCH_OP, Unsupported, lacking_type
from .arithmetic import INEXACT
from .nodes import TRANSLATIONS, Translator, op_name
from .part import Part

ONLY_A_VIEW = "a view moves no data"
NOT_EXACT = "its last bit may differ from torch's; see the option `exact`"

Runner = Callable[..., Sequence[torch.Tensor]]


def partition(
    module: GraphModule, soc: Soc, exact: bool, runner: Callable[[Part], Runner]
) -> tuple[GraphModule, Counter[tuple[str, str]]]:
    """`module` with a call to a runner in place of each part, and the tensor ops left, by op and reason.

    A part is a connected group of nodes that compute or copy, with the views that they read. Torch takes each
    view that it reads itself, so results alias each other as they do in eager.
    """
    cutter, reasons = _Cutter(runner), dict[Node, str]()
    for node in cast(Iterable[Node], module.graph.nodes):
        if node.target is operator.getitem and node.args[0] in cutter.views:
            cutter.defer_view(node)
        elif not _is_tensor_op(node):
            cutter.leave(node)
        elif reason := _obstacle(node, soc, exact):
            reasons[node] = reason
            cutter.leave(node)
        elif _is_view(node):
            reasons[node] = ONLY_A_VIEW
            cutter.defer_view(node)
        else:
            cutter.take(node)
    left = Counter((op_name(node), reason) for node, reason in reasons.items() if node in cutter.copies)
    return GraphModule(module, cutter.graph), left


class _Cutter:
    """Copies a graph, node by node. A part grows until torch needs one of its values.

    So torch's own nodes keep their order, which random numbers depend on, and no part waits for itself.
    """

    def __init__(self, runner: Callable[[Part], Runner]) -> None:
        self.graph = Graph()
        self.copies: dict[Node, Node] = {}
        self.views: dict[Node, Node] = {}
        """What each view shows: the nearest node before it that is not a view."""
        self._runner = runner
        self._growing: dict[Node, list[Node]] = {}

    def leave(self, node: Node) -> None:
        self.copies[node] = self.graph.node_copy(node, self._copy_of)

    def defer_view(self, node: Node) -> None:
        source = node.all_input_nodes[0]
        self.views[node] = self.views.get(source, source)

    def take(self, node: Node) -> None:
        part = self._growing[node] = [node]
        for source in node.all_input_nodes:
            other = self._growing.get(self.views.get(source, source), part)
            if other is not part:
                smaller, part = sorted((other, part), key=len)
                part += smaller
                self._growing.update(dict.fromkeys(smaller, part))

    def _copy_of(self, node: Node) -> Node:
        if node in self._growing:
            self._close(self._growing[node])
        elif node not in self.copies:
            self.leave(node)
        return self.copies[node]

    def _close(self, workers: list[Node]) -> None:
        members, pending = set(workers), list(workers)
        while pending:
            found = {node for node in pending.pop().all_input_nodes if node in self.views} - members
            members |= found
            pending += found
        nodes, taken = sorted(members), set(workers)
        inputs = dict.fromkeys(each for node in nodes for each in node.all_input_nodes if each not in members)
        outputs = [node for node in nodes if node in taken and self._is_read_outside(node, taken)]
        for node in workers:
            del self._growing[node]
        run = self._runner(Part(nodes, list(inputs), outputs))
        call = self.graph.call_function(run, tuple(map(self._copy_of, inputs)))
        for index, node in enumerate(outputs):
            self.copies[node] = self.graph.call_function(operator.getitem, (call, index))

    def _is_read_outside(self, node: Node, workers: set[Node]) -> bool:
        return any(
            self._is_read_outside(user, workers) if user in self.views else user not in workers
            for user in node.users
        )


def _is_tensor_op(node: Node) -> bool:
    is_call = node.op == "call_function" and node.target is not operator.getitem
    return is_call and isinstance(node.meta.get("val"), torch.Tensor | list | tuple)


def _is_view(node: Node) -> bool:
    """The "unsafe" ops are views that hide it from autograd."""
    return getattr(node.target, "is_view", False) or "unsafe" in op_name(node)


def _obstacle(node: Node, soc: Soc, exact: bool) -> str | None:
    """Why the node stays with torch, judged on the sizes that it was traced with."""
    if op_name(node) not in TRANSLATIONS:
        return NO_SUCH_OP
    if exact and op_name(node) in INEXACT:
        return NOT_EXACT
    for example in (each.meta.get("val") for each in (node, *node.all_input_nodes)):
        if isinstance(example, torch.Tensor) and example.device.type != "cpu":
            return f"a tensor is on the {example.device.type} device"
    translator = Translator(node.name, _traced_size)
    try:
        made = translator.translation(node, node.meta["val"])
    except VerifyException as error:
        return str(error)
    module = translator.graph.finish(cast(list[Any], made) if isinstance(made, list) else [made])
    return lacking_type(module, soc)


def _traced_size(size: Any) -> int:
    """Reads the example's value directly, since `int(size)` would make torch recompile for every other."""
    if (number := size if isinstance(size, int) else size.node.hint) is None:
        raise Unsupported("a size depends on the data")
    return int(number)
