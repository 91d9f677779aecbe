"""The patterns that the stock `canonicalize` pass applies to `ascend` ops."""

from xdsl.ir import Operation
from xdsl.pattern_rewriter import RewritePattern


def patterns_for(op_type: type[Operation]) -> tuple[RewritePattern, ...]:
    return ()
