"""Cuts the connected runs of supported nodes out of a model."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.utils.disjoint_set import IntDisjointSet
from xdsl.utils.exceptions import VerifyException

from ...dialects.ascend import ReshapeOp
from ...hardware.soc import Soc
from ..graph_builder import GraphBuilder
from ..unsupported import NO_SUCH_OP, lacking_type
from .nodes import OnnxNode, Scope
from .survey import Survey
from .translation import TRANSLATIONS, translate

UNKNOWN_SHAPE = "a shape is unknown"
ONLY_RESHAPES = "moves no data"


@dataclass(frozen=True)
class OnnxPart:
    """Nodes that can run as one program, because no path between two of them passes through any other node."""

    nodes: Sequence[OnnxNode]
    module: ModuleOp
    inputs: Sequence[str]
    """The model's value for each argument. Weights are arguments, so that layers give equal parts."""
    outputs: Sequence[str]


def cut_parts(survey: Survey, soc: Soc) -> tuple[list[OnnxPart], Counter[tuple[str, str]]]:
    """The parts in the model's order, and a count of the other nodes by op and reason."""
    nodes = survey.nodes
    reasons = {
        index: why for index, node in enumerate(nodes) if (why := _reason_to_leave_out(node, survey, soc))
    }
    producers = {name: index for index, node in enumerate(nodes) for name in node.outputs}
    readers: defaultdict[str, set[int]] = defaultdict(set)
    for index, node in enumerate(nodes):
        for name in node.data_inputs:
            readers[name].add(index)
    sources = [
        {producers[name] for name in node.data_inputs if name in producers} - {i}
        for i, node in enumerate(nodes)
    ]
    results = {info.name for info in survey.model.graph.output}
    parts: list[OnnxPart] = []
    for group in _groups(sources, set(reasons)):
        inside = set(group)
        made = (name for index in group for name in nodes[index].outputs)
        outputs = [name for name in made if name in results or not readers[name] <= inside]
        part = _build([nodes[index] for index in group], outputs, survey)
        if all(isinstance(op, ModuleOp | FuncOp | ReturnOp | ReshapeOp) for op in part.module.walk()):
            reasons |= dict.fromkeys(group, ONLY_RESHAPES)
        else:
            parts.append(part)
    return parts, Counter((nodes[index].kind, why) for index, why in reasons.items())


def _reason_to_leave_out(node: OnnxNode, survey: Survey, soc: Soc) -> str | None:
    if node.kind not in TRANSLATIONS:
        return NO_SUCH_OP
    if not node.is_typed:
        return UNKNOWN_SHAPE
    try:
        module = _build([node], node.outputs, survey).module
    except VerifyException as error:
        return str(error)
    return lacking_type(module, soc)


def _build(nodes: Sequence[OnnxNode], outputs: Sequence[str], survey: Survey) -> OnnxPart:
    builder = GraphBuilder(str(survey.model.path))
    scope = Scope(builder, survey.values, max_embedded=1)
    for node in nodes:
        builder.locate(node.name, node.place)
        translate(node, scope)
    return OnnxPart(
        nodes, builder.finish([scope.tensors[name] for name in outputs]), scope.arguments, outputs
    )


def _groups(sources: Sequence[set[int]], left_out: set[int]) -> list[list[int]]:
    """Groups the supported nodes, given the nodes that each node reads.

    A node's stage is the largest number of unsupported nodes on any path to it. Only nodes of one stage are
    grouped, so no path can leave a group and come back to it.
    """
    stages: list[int] = []
    readers: defaultdict[int, list[int]] = defaultdict(list)
    for index, earlier in enumerate(sources):
        stages.append(max((stages[each] + (each in left_out) for each in earlier), default=0))
        for each in earlier:
            readers[each].append(index)
    supported = [index for index in range(len(sources)) if index not in left_out]
    # A group that only supported nodes read, such as a table's slice, moves to its earliest reader's stage.
    for group in sorted(_connected(supported, sources, stages), key=lambda group: -stages[group[0]]):
        outside = {reader for index in group for reader in readers[index]}.difference(group)
        if outside and outside.isdisjoint(left_out):
            stage = min(stages[reader] for reader in outside)
            for index in group:
                stages[index] = stage
    return _connected(supported, sources, stages)


def _connected(nodes: Sequence[int], sources: Sequence[set[int]], stages: Sequence[int]) -> list[list[int]]:
    sets, members = IntDisjointSet(size=len(sources)), set(nodes)
    for index in nodes:
        for source in sources[index] & members:
            if stages[source] == stages[index]:
                sets.union(source, index)
    groups: defaultdict[int, list[int]] = defaultdict(list)
    for index in nodes:
        groups[sets[index]].append(index)
    return list(groups.values())
