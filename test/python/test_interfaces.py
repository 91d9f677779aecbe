"""A third party's ops get what the built-in ones do, through the same traits and interfaces."""

from dataclasses import dataclass

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.dialects.test import TestOp as RegionOp
from xdsl.ir import Block, Region
from xdsl.irdl import irdl_op_definition, operand_def, result_def, traits_def
from xdsl.passes import ModulePass
from xdsl.transforms.canonicalize import CanonicalizePass
from xdsl_ascend import api
from xdsl_ascend.api.checking.comparison import result_tolerances
from xdsl_ascend.api.source import new_context
from xdsl_ascend.dialects import ascend
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.interfaces import Approximate, CseInterface, DecomposeInterface, IdentityInterface
from xdsl_ascend.transforms.ascend.cse import CsePass


class Unary(ascend.AscendOp):
    input = operand_def()
    result = result_def()

    def __init__(self, x):
        super().__init__(operands=[x], result_types=[x.type])

    def evaluate(self, x):
        return [x]


@irdl_op_definition
class CopyOp(Unary, IdentityInterface, CseInterface):
    name = "my.copy"

    def is_identity(self):
        return True

    def why_not_merged(self):
        return "copies stay apart"


@irdl_op_definition
class SumOp(Unary):
    name = "my.sum"
    traits = traits_def(Approximate())

    def evaluate(self, x):
        with np.errstate(all="ignore"):
            return [np.cumsum(x, dtype=x.dtype)]


@irdl_op_definition
class OtherSumOp(Unary):
    """The running sum in another order."""

    name = "my.other_sum"

    def evaluate(self, x):
        with np.errstate(all="ignore"):
            return [np.array([x[: end + 1][::-1].sum() for end in range(x.size)], x.dtype)]


@irdl_op_definition
class RoughOp(Unary):
    name = "my.rough"
    traits = traits_def(Approximate(tolerance=0.01))


@irdl_op_definition
class WrapperOp(Unary, DecomposeInterface):
    name = "my.wrapper"

    def decompose(self, builder):
        return builder.insert(RoughOp(self.input)).results


def function_of(build, element=Element.F32, length=64):
    """`build` gets the argument, and a function that appends an op and gives its result."""
    block = Block(arg_types=[ascend.TensorType([length], element)])

    def add(op):
        block.add_op(op)
        return op.results[0]

    results = build(block.args[0], add)
    block.add_op(ReturnOp(*results))
    return FuncOp("main", (block.arg_types, [value.type for value in results]), Region(block))


def test_passes_ask_the_op():
    function = function_of(lambda x, add: [add(ascend.AddOp(add(CopyOp(x)), add(CopyOp(x))))])
    module = ModuleOp([function])
    CsePass().apply(new_context(), module)
    assert [op.name for op in function.body.ops] == ["my.copy", "my.copy", "ascend.add", "func.return"]
    CanonicalizePass().apply(new_context(), module)
    assert [op.name for op in function.body.ops] == ["ascend.add", "func.return"]


def test_only_results_that_depend_on_an_approximate_op_have_a_tolerance():
    def build(x, add):
        rough = add(RoughOp(x))
        return [add(ascend.NegOp(x)), rough, add(ascend.AddOp(x, rough)), add(WrapperOp(x))]

    assert result_tolerances(function_of(build)) == [0, 0.01, pytest.approx(0.01), 0.01]


def test_the_tolerance_of_a_sum_follows_from_its_type_and_length():
    def tolerance(*type_):
        return result_tolerances(function_of(lambda x, add: [add(SumOp(x))], *type_))[0]

    assert tolerance(Element.I32) == 0
    assert 0 < tolerance(Element.F64) < 1e-12 < tolerance(Element.F32) < tolerance(Element.F32, 4096) < 1e-3


def test_a_narrow_intermediate_widens_the_tolerance():
    def build(x, add):
        narrow = add(ascend.CastOp(add(SumOp(x)), Element.F16))
        return [narrow, add(ascend.CastOp(narrow, Element.F32))]

    narrow, widened = result_tolerances(function_of(build))
    assert narrow < 2**-10 < widened


@pytest.mark.parametrize(("nested", "expected"), [(RoughOp, 0.01), (ascend.NegOp, 0)])
def test_an_op_is_approximate_if_a_nested_one_is(nested, expected):
    def build(x, add):
        return [add(RegionOp(result_types=[x.type], regions=[Region(Block([nested(x)]))]))]

    assert result_tolerances(function_of(build)) == [expected]


@dataclass(frozen=True)
class Reorder(ModulePass):
    """Reorders every sum, whether or not it allows that."""

    name = "my-reorder"

    old: type[Unary]
    new: type[Unary]

    def apply(self, ctx, module):
        for op in [op for op in module.walk() if isinstance(op, self.old)]:
            op.parent.insert_op_before(new := self.new(op.input), op)
            op.result.replace_all_uses_with(new.result)
            op.parent.erase_op(op)


def test_check_allows_reordering_only_in_the_approximate_result():
    module = ModuleOp([function_of(lambda x, add: [add(SumOp(x)), add(OtherSumOp(x))])])
    assert api.check(module, [Reorder(SumOp, OtherSumOp)])
    assert "result 0" in api.check(module, [Reorder(SumOp, RoughOp)]).failure.cause
    assert "result 1" in api.check(module, [Reorder(OtherSumOp, SumOp)]).failure.cause
