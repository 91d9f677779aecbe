"""`act-find-leaky-relu`: `max(x, x * slope)` to `act.leaky_relu`."""

from dataclasses import dataclass

from xdsl.dialects.builtin import FloatAttr, f64
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriteWalker, RewritePattern, op_type_rewrite_pattern
from xdsl_ascend.dialects import ascend

from .ops import LeakyReluOp


@dataclass
class FindLeakyRelu(RewritePattern):
    max_slope: float

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ascend.MaxOp, rewriter):
        x, product = op.lhs, op.rhs.owner
        if op.attributes or not isinstance(product, ascend.MulOp) or product.lhs is not x:
            return  # an attribute may be `dont_touch` or `subgraph`
        factor = product.rhs.owner
        if not (isinstance(factor, ascend.ConstantOp) and factor.is_splat and x.type.element.is_float):
            return
        if not product.attributes and 0 < (slope := float(factor.values)) <= self.max_slope:
            properties = {"slope": FloatAttr(slope, f64)}
            rewriter.replace(op, LeakyReluOp(operands=[x], properties=properties, result_types=[x.type]))


@dataclass(frozen=True)
class FindLeakyReluPass(ModulePass):
    """A `max-slope` above 1 makes the rewrite wrong, which gives `xdsl-ascend check` something to catch."""

    name = "act-find-leaky-relu"

    max_slope: float = 1.0

    def apply(self, ctx, op):
        PatternRewriteWalker(FindLeakyRelu(self.max_slope)).rewrite_module(op)
