"""Cuts an FX graph into the parts that a chip can run and the nodes that stay with torch."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

import torch
from torch.fx import Graph, GraphModule, Node
from xdsl.utils.disjoint_set import DisjointSet

from ...dialects.target import missing_type
from ...hardware.soc import Soc
from .nodes import TRANSLATIONS, Translator
from .tensors import element_of


def partition(module: GraphModule, soc: Soc, wrap: Callable[[Graph], torch.nn.Module]) -> GraphModule:
    """`module`, with each part replaced by a call to what `wrap` makes of it.

    A part is a connected group of nodes that compute or copy, with the views between and before them. A view
    that torch reads is taken by torch as well, so every result of a part is a new tensor, as it is in eager.
    """
    nodes = list(cast(Iterable[Node], module.graph.nodes))
    accepted = {node for node in nodes if _is_supported(node, soc)}
    views = {node for node in accepted if _is_view(node)}
    views |= {node for node in nodes if node.target is operator.getitem and node.args[0] in views}
    workers = accepted - views
    # What each view shows: the nearest node before it that is not a view.
    base: dict[Node, Node] = {}
    for node in nodes:
        base[node] = base[node.all_input_nodes[0]] if node in views else node

    stage = _stages(nodes, workers, views, base)
    groups = DisjointSet([node for node in nodes if node in workers])
    for node in workers:
        for source in map(base.__getitem__, node.all_input_nodes):
            if source in workers and stage[source] == stage[node]:
                groups.union(source, node)
    parts: defaultdict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        if node in workers:
            parts[groups.find(node)].append(node)

    # In each stage torch's nodes come first, in their old order, and then the parts.
    order = {node: index for index, node in enumerate(nodes)}
    steps = [(stage[node] + (base[node] in workers), False, order[node], [node]) for node in nodes if node not in workers]
    steps += [(stage[part[0]], True, order[part[0]], part) for part in parts.values()]
    steps.sort(key=lambda step: (step[3][0].op == "output", *step[:3]))
    graph, copies = Graph(), dict[Node, Node]()
    for _, is_part, _, members in steps:
        if not is_part:
            copies[members[0]] = graph.node_copy(members[0], copies.__getitem__)
            continue
        inner, inputs, outputs = _extract(members, views, order)
        name = f"ascend_{members[0].name}"
        module.add_module(name, wrap(inner))
        call = graph.call_module(name, tuple(copies[node] for node in inputs))
        copies.update((node, graph.call_function(operator.getitem, (call, at))) for at, node in enumerate(outputs))
    return GraphModule(module, graph)
