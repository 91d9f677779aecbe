"""Properties of the graph passes that a single case cannot show."""

import re
import sys
import threading
from itertools import product
from random import Random

import pytest
from graphs import COMMON, FAMILIES, random_graph
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region
from xdsl.transforms.canonicalize import CanonicalizePass
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination
from xdsl.transforms.dead_code_elimination import DeadCodeElimination
from xdsl_ascend import api
from xdsl_ascend.api.source import new_context, parse, print_module, verify
from xdsl_ascend.dialects import ascend
from xdsl_ascend.dialects.casts import Rounding
from xdsl_ascend.dialects.comparison import differing
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.interfaces import dont_touch
from xdsl_ascend.dialects.locations import spell_location
from xdsl_ascend.hardware.units import Memory
from xdsl_ascend.transforms.ascend.cse import CsePass
from xdsl_ascend.transforms.ascend.optimize_casts import OptimizeCastsPass, cancels
from xdsl_ascend.transforms.ascend.unify_concat_inputs import UnifyConcatInputsPass
from xdsl_ascend.transforms.remarks import collect_remarks

ALL = [element.spelling for element in Element]
PASSES = [
    CsePass(remarks=True),
    UnifyConcatInputsPass(remarks=True),
    OptimizeCastsPass("transpose", remarks=True),
    OptimizeCastsPass("gather", remarks=True),
    CanonicalizePass(),
    CommonSubexpressionElimination(),
    DeadCodeElimination(),
]


def check_any_order(seed: int) -> list[str]:
    graph = random_graph(seed, ALL if seed % 2 else COMMON, placed=seed % 4 > 0, steps=10, max_count=2000)
    module = parse(graph.text)
    expected = api.evaluate(module, *graph.inputs)
    protected = sum(map(dont_touch, module.walk()))
    order = Random(seed).sample(PASSES, len(PASSES))
    with collect_remarks() as remarks:
        for step in order:
            step.apply(new_context(), module)
            verify(module)
    for before, after in zip(expected, api.evaluate(module, *graph.inputs), strict=True):
        assert not differing(before, after).any(), f"seed {seed}: {order}"
    assert sum(map(dont_touch, module.walk())) == protected
    assert all(spell_location(op.location) for op in module.walk() if isinstance(op, ascend.AscendOp))
    return remarks


def test_passes_in_any_order_keep_every_result():
    remarks = "\n".join(line for seed in range(80) for line in check_any_order(seed))
    for action in ("merged into", "readers move", "now joins in", "[1-9] cancelled", "copied position"):
        assert re.search(action, remarks), f"no graph exercised '{action}'"


def test_generated_graphs_cover_every_op_but_the_move_between_tiles_of_the_cube():
    text = "".join(random_graph(seed, max_count=500).text for seed in range(100))
    for family in FAMILIES:
        text += "".join(random_graph(seed, max_count=500, families=[family]).text for seed in range(60))
    missing = {op.name for op in ascend.ASCEND.operations} - set(re.findall(r"= (ascend\.\w+)", text))
    assert missing == {"ascend.move"}
    for feature in ("valid [", "origin [", "step [-", "round =", "saturate", "subgraph", "dont_touch", "<[0"):
        assert feature in text


def test_a_seed_always_gives_the_same_graph():
    first, second = random_graph(7), random_graph(7)
    assert first.text == second.text
    assert [array.tobytes() for array in first.inputs] == [array.tobytes() for array in second.inputs]


def test_unifying_twice_changes_nothing():
    for seed in range(40):
        module = parse(random_graph(seed, placed=True, max_count=200).text)
        UnifyConcatInputsPass().apply(new_context(), module)
        once = print_module(module)
        UnifyConcatInputsPass().apply(new_context(), module)
        assert print_module(module) == once


WIDE_ROUND_TRIPS = {
    "i32": {"i32", "ui32", "i64", "ui64", "f64"},
    "ui32": {"i32", "ui32", "i64", "ui64", "f64"},
    "i64": {"i64", "ui64"},
    "ui64": {"i64", "ui64"},
    "f32": {"f32", "f64", "complex<f32>"},
    "f64": {"f64"},
    "complex<f32>": {"complex<f32>"},
}


@pytest.mark.parametrize("name", WIDE_ROUND_TRIPS)
def test_types_too_wide_to_enumerate_cancel_only_through_types_that_hold_them(name):
    element = Element.from_spelling(name)
    value = ascend.ConstantOp(element.dtype.type(0).reshape(())).result
    for middle, rounding in product(Element, (None, *Rounding)):
        there = ascend.CastOp(value, middle, rounding)
        back = ascend.CastOp(there.result, element, rounding)
        assert cancels(there, back) == (middle.spelling in WIDE_ROUND_TRIPS[name]), (middle, rounding)


def test_each_thread_collects_its_own_remarks(capsys):
    text = """func.func @f(%x: !ascend.tensor<[2], f32>) {
      %a = ascend.neg %x : !ascend.tensor<[2], f32>
      func.return
    }"""
    both_inside, found = threading.Barrier(2), {}

    def work(name, module):
        with collect_remarks() as found[name]:
            both_inside.wait()
            CsePass(remarks=True).apply(new_context(), module)
            both_inside.wait()

    threads = [threading.Thread(target=work, args=(name, parse(text, name))) for name in "ab"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    line = ":2:7: remark: [ascend-cse] ascend.neg removed: no result depends on it"
    assert found == {"a": ["a" + line], "b": ["b" + line]}
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("step", PASSES[:5], ids=lambda step: step.name)
def test_a_chain_longer_than_the_stack_is_deep(step):
    block = Block(arg_types=[ascend.TensorType((2, 3), Element.F32, Memory.UB)])
    ends = []
    for _ in range(2):
        value = block.args[0]
        for _ in range(sys.getrecursionlimit()):
            block.add_op(op := ascend.NegOp(value))
            value = op.result
        ends.append(value)
    block.add_op(joined := ascend.ConcatOp(ends, 1))
    block.add_op(narrow := ascend.CastOp(joined.result, Element.F16))
    block.add_op(ReturnOp(narrow))
    module = ModuleOp([FuncOp("f", (block.arg_types, narrow.result_types), Region(block))])
    with collect_remarks():
        step.apply(new_context(), module)
    chains = 1 if isinstance(step, CsePass) else 2
    assert sum(isinstance(op, ascend.NegOp) for op in block.ops) == chains * sys.getrecursionlimit()
