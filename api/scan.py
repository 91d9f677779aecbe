"""Ranks the parts of a model by their modelled time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ..dialects.signature import entry_function
from ..hardware.catalog import ChipSource, load_soc
from ..hardware.errors import CompileError
from ..interop.onnx.flops import count_flops
from ..interop.onnx.parts import OnnxPart, cut_parts
from ..interop.onnx.survey import Survey
from ..interpreter.device.report import Report
from .program import compile
from .reports.summary import cause


@dataclass(frozen=True)
class RankedPart:
    """Parts that are the same program, with the reports for one of them."""

    copies: Sequence[OnnxPart]
    fused: Report
    unfused: Report

    @property
    def fused_us(self) -> float:
        return self.fused.time_us * len(self.copies)

    @property
    def unfused_us(self) -> float:
        return self.unfused.time_us * len(self.copies)


@dataclass(frozen=True)
class Scan:
    """Each node of the model is in a part, folded or left out."""

    ranking: Sequence[RankedPart]
    """The slowest first, by the fused time of all copies."""
    folded: int
    """The nodes that depend only on constants and on shapes."""
    left_out: Counter[tuple[str, str]]
    """Nodes by op and reason."""
    flops_left_out: float
    """As a share of the FLOPs of all nodes whose shapes are known."""

    @property
    def timed(self) -> int:
        return sum(len(part.nodes) for ranked in self.ranking for part in ranked.copies)


def scan(survey: Survey, soc: ChipSource, progress: Callable[[float], None] | None = None) -> Scan:
    parts, left_out = cut_parts(survey, load_soc(soc))
    alike: defaultdict[Hashable, list[OnnxPart]] = defaultdict(list)
    for part in parts:
        alike[_structure(part.module)].append(part)
    ranking: list[RankedPart] = []
    for done, copies in enumerate(alike.values(), 1):
        try:
            fused, unfused = (
                compile(copies[0].module, soc=soc, optimize=on).estimate() for on in (True, False)
            )
            ranking.append(RankedPart(copies, fused, unfused))
        except CompileError as error:
            reason = f"its part fails: {cause(error)}"
            left_out.update((node.kind, reason) for part in copies for node in part.nodes)
        if progress:
            progress(done / len(alike))
    ranking.sort(key=lambda ranked: -ranked.fused_us)
    flops = {node: count_flops(node, survey.values) or 0 for node in survey.nodes}
    timed = sum(flops[node] for ranked in ranking for part in ranked.copies for node in part.nodes)
    share = 1 - timed / total if (total := sum(flops.values())) else 0.0
    return Scan(ranking, len(survey.model.graph.node) - len(survey.nodes), left_out, share)


def _structure(module: ModuleOp) -> Hashable:
    """Equal for modules that differ only in names and places."""
    function = entry_function(module)
    numbers: dict[SSAValue, int] = {argument: argument.index for argument in function.args}
    steps: list[Hashable] = [function.function_type]
    for op in function.body.block.ops:
        operands = tuple(numbers[operand] for operand in op.operands)
        steps.append((op.name, operands, tuple(op.properties.items()), tuple(op.result_types)))
        numbers.update({result: len(numbers) + result.index for result in op.results})
    return tuple(steps)
