"""A loop whose bounds are index expressions. It is only a spelling: parsing a launch turns it into `scf.for`."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.dialects.utils import parse_assignment
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import irdl_op_definition, region_def, var_result_def
from xdsl.parser import Parser
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import VerifyException

from .kernel_op import KernelOp, parse_expression
from .linear import Index, materialize
from .syntax import Shorthand


@irdl_op_definition
class ForOp(KernelOp, Shorthand):
    """An `scf.for` whose bounds are index expressions. It becomes one, with its constants, as it is parsed.

    ```mlir
    tiling.for %i = 0 to 8 {
      ...
    }
    %last = tiling.for %row = %core * 4 to %rows + 1 step 2 iter_args(%sum = %zero) -> (f32) {
      ...
    }
    ```
    """

    name = "tiling.for"

    carried = var_result_def()
    body = region_def("single_block")

    def verify_(self) -> None:
        raise VerifyException(
            "tiling.for is only a spelling within the custom syntax of a launch; use scf.for"
        )

    @classmethod
    def parse(cls, parser: Parser) -> ForOp:
        arguments = [parser.parse_argument(expect_type=False).resolve(IndexType())]
        parser.parse_punctuation("=")
        start = parse_expression(parser)
        parser.parse_keyword("to")
        stop = parse_expression(parser)
        step = parse_expression(parser) if parser.parse_optional_keyword("step") else 1
        initial: Sequence[SSAValue] = ()
        if parser.parse_optional_keyword("iter_args"):
            position = parser.pos
            pairs = parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, lambda: parse_assignment(parser)
            )
            parser.parse_punctuation("->")
            types = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
            initial = parser.resolve_operands([operand for _, operand in pairs], types, position)
            arguments += (argument.resolve(kind) for (argument, _), kind in zip(pairs, types, strict=True))
        op = cls.assemble(initial, [[start, stop, step]], {}, [value.type for value in initial])
        position = parser.pos
        op.add_region(parser.parse_region(arguments))
        if len(op.regions[0].blocks) != 1:
            parser.raise_error("the body of a loop is one block", position)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def expand(self) -> None:
        new: list[Operation] = []
        start, stop, step = (_materialize(bound, new) for bound in self.field(0))
        body = self.detach_region(self.regions[0])
        if not isinstance(body.block.last_op, scf.YieldOp):
            body.block.add_op(scf.YieldOp())
        new.append(scf.ForOp(start, stop, step, self.operands[: len(self.results)], body))
        new[-1].attributes |= self.attributes
        for op in new:
            op.location = self.location
        Rewriter.replace_op(self, new)


def _materialize(index: Index, new: list[Operation]) -> SSAValue:
    """An index expression as one value. The ops that compute it are appended to `new`."""

    def add(op: Operation) -> Operation:
        new.append(op)
        return op

    def constant(number: int) -> SSAValue:
        value = add(arith.ConstantOp(IntegerAttr(number, IndexType()))).results[0]
        value.name_hint = f"c{number}".replace("-", "m")
        return value

    return materialize(index, constant, add)
