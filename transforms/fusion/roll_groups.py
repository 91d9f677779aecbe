"""`fusion-roll-groups`: rolls groups that differ only in their buffers and offsets into one, so that they share code.

    fusion.group [1000] {                        fusion.group [1000] instances 2 {
      fusion.write (fusion.read %a) to %y          %in = fusion.pick %a, %b shifts [0, 0]
    }                                      =>      %out = fusion.pick %y shifts [0, 2000]
    fusion.group [1000] {                          fusion.write (fusion.read %in) to %out
      fusion.write (fusion.read %b)              }
          to %y offset 1000
    }

This keeps the text of a concat of thousands of inputs short.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)
from xdsl.rewriter import InsertPoint

from ...dialects.fusion import AccessOp, GroupOp, LaunchOp, LookupOp, PickOp, WriteOp
from ...dialects.locations import located


@dataclass(frozen=True)
class RollGroupsPass(ModulePass):
    """Rolls the groups of a launch that differ only in their buffers and offsets into one with several instances."""

    name = "fusion-roll-groups"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        PatternRewriteWalker(RollGroups(), apply_recursively=False).rewrite_module(op)


class _Instance(NamedTuple):
    group: GroupOp
    bases: dict[SSAValue, int]
    """Each buffer in the order of its first use, with the byte at which that use starts."""


class RollGroups(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: LaunchOp, rewriter: PatternRewriter) -> None:
        if len(groups := op.groups) == 1:
            return
        alike: dict[Hashable, list[_Instance]] = {}
        for group in groups:
            if not any(isinstance(each, PickOp | LookupOp) for each in group.body.ops):
                instance = _Instance(group, {})
                alike.setdefault(_code_key(group, instance.bases), []).append(instance)
        for instances in alike.values():
            if len(instances) > 1:
                _roll(instances, rewriter)


def _code_key(group: GroupOp, bases: dict[SSAValue, int]) -> Hashable:
    """All that the group's code depends on. Offsets count from the first use of each buffer, which `bases` receives."""
    numbers: dict[SSAValue, int] = {}
    key: list[Hashable] = [*group.properties.items(), *group.attributes.items()]
    for op in group.body.ops:
        operands = tuple(numbers.setdefault(value, len(numbers)) for value in op.operands)
        numbers.update((value, len(numbers)) for value in op.results)
        properties = tuple(op.properties.items())
        if isinstance(op, AccessOp):
            start = op.access.offset * op.tensor.element.size
            properties = start - bases.setdefault(op.buffer, start), op.access.strides
        key.append((type(op), operands, properties, tuple(op.attributes.items()), op.result_types))
    return tuple(key)


def _roll(instances: list[_Instance], rewriter: PatternRewriter) -> None:
    (rolled, bases), *others = instances
    rolled.instances = len(instances)
    picks: dict[SSAValue, PickOp] = {}
    for uses in zip(*(instance.bases.items() for instance in instances), strict=True):
        if len(set(uses)) > 1:
            buffers, first = [buffer for buffer, _ in uses], uses[0][0]
            picks[first] = located(PickOp(buffers, [start - bases[first] for _, start in uses]), rolled)
    for op in rolled.body.ops:
        if isinstance(op, AccessOp) and (pick := picks.get(op.buffer)):
            op.operands[len(op.operands) - 1] = pick.result
            pick.result.name_hint = "out" if isinstance(op, WriteOp) else "in"
    rewriter.insert(list(picks.values()), InsertPoint.at_start(rolled.body.block))
    for group, _ in others:
        rewriter.erase(group)
