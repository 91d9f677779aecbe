"""The instructions that spell each op: which they are, and that they give the bits of the op."""

from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from expected_casts import expected_cast, hard_values, wrong
from xdsl_ascend.dialects.arithmetic import Function, compute
from xdsl_ascend.dialects.casts import Rounding, cast
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.transforms.fusion.legalize.candidates import Call, Candidate, NotLegalizable
from xdsl_ascend.transforms.fusion.legalize.casts import cast_steps
from xdsl_ascend.transforms.fusion.legalize.functions import function_steps
from xdsl_ascend.transforms.fusion.legalize.instructions import Compute

CHIPS = ("910A", "310P3", "310B1", "910B2", "950PR_9589")


def real_types(soc):
    return [each for each in Element if each.spelling in load_soc(soc).types and each is not Element.C64]


def operands(soc, element, count=1):
    return [Candidate(load_soc(soc), position, element) for position in range(count)]


def calls(origin):
    """Each instruction once, after those that it reads."""
    found = {}

    def visit(origin):
        if isinstance(origin, Call) and origin not in found:
            for operand in origin.operands:
                visit(operand)
            found[origin] = None

    visit(origin)
    return list(found)


def evaluate(value, *arrays):
    known = dict(enumerate(arrays))

    def read(origin, element):
        if isinstance(origin, bytes):
            return np.frombuffer(origin * arrays[0].size, element.dtype)
        return known[origin].view(element.dtype)

    for call in calls(value.origin):
        native, inputs = (
            call.instruction,
            [read(origin, call.instruction.element) for origin in call.operands],
        )
        if isinstance(native, Compute):
            known[call] = compute(native.function, *inputs)
        else:
            known[call] = cast(*inputs, native.result, native.rounding)
    return read(value.origin, value.element)


def spelled(value):
    natives = [call.instruction for call in calls(value.origin)]
    return " ".join(str(each.function if isinstance(each, Compute) else each.result) for each in natives)


@pytest.mark.parametrize("soc", CHIPS)
def test_every_cast_in_every_mode(soc):
    for source, to, mode in product(real_types(soc), real_types(soc), (None, *Rounding)):
        for saturate in {False, to.is_float}:
            try:
                steps = cast_steps(*operands(soc, source), to, mode, saturate)
            except NotLegalizable:
                assert 64 in (source.bits, to.bits), f"{source} to {to} by {mode} needs the AI CPU"
                continue
            x = hard_values(source)
            at = wrong(evaluate(steps, x), expected_cast(x, to, mode, saturate))
            assert not at.size, f"{source} to {to} by {mode}, saturate {saturate}: {x[at[:4]]}"


@pytest.mark.parametrize("soc", CHIPS)
def test_every_function_that_an_op_may_ask_for(soc):
    missing, random = set(), np.random.default_rng(0)
    for element, function in product(real_types(soc), Function):
        if element.bits < 64 and function.accepts(element):
            arrays = random.choice(hard_values(element), (function.arity, 3000))
            missing.add(f"{function} {element}")
            with suppress(NotLegalizable):
                steps = function_steps(function, *operands(soc, element, function.arity))
                assert not wrong(evaluate(steps, *arrays), compute(function, *arrays)).size, (
                    function,
                    element,
                )
                missing.remove(f"{function} {element}")
    assert missing == {"div i32"} | ({"div ui32", "shr ui32"} if soc == "950PR_9589" else set())


@pytest.mark.parametrize(
    ("soc", "source", "to", "mode", "expected"),
    [
        ("910B2", "f16", "bf16", None, "f32 bf16"),
        ("950PR_9589", "f16", "bf16", None, "bf16"),
        ("910B2", "i8", "f32", None, "f16 f32"),
        ("910B2", "i1", "bf16", None, "f16 f32 bf16"),
        ("910B2", "i64", "f32", None, "f32"),
        ("910B2", "i64", "f16", None, "f32 f16"),
        ("910B2", "f32", "i8", "rint", "f16 i8"),
        ("910B2", "f32", "bf16", "odd", "bf16 and bf16 select"),
        ("910B2", "i8", "ui8", None, ""),
        ("950PR_9589", "i32", "i8", None, "ui8"),
        ("910A", "ui8", "i16", None, "f16 add add"),
    ],
)
def test_the_steps_of_a_cast(soc, source, to, mode, expected):
    source, to = map(Element.from_spelling, (source, to))
    assert spelled(cast_steps(*operands(soc, source), to, mode and Rounding(mode))) == expected


@pytest.mark.parametrize(
    ("soc", "function", "element", "expected"),
    [
        ("910B2", "mul", "bf16", "f32 f32 mul bf16"),
        ("950PR_9589", "mul", "bf16", "mul"),
        ("910B2", "neg", "bf16", "add"),
        ("910B2", "relu", "i8", "f16 relu i8"),
        ("910B2", "abs", "ui8", ""),
        ("950PR_9589", "add", "ui32", "add"),
    ],
)
def test_the_steps_of_a_function(soc, function, element, expected):
    function, element = Function(function), Element.from_spelling(element)
    assert spelled(function_steps(function, *operands(soc, element, function.arity))) == expected


def test_a_constant_is_widened_once_and_comes_second():
    (x,) = operands("910B2", Element.BF16)
    _, product_, _ = calls(function_steps(Function.MUL, x.like(0.5), x).origin)
    assert product_.operands[1] == np.float32(0.5).tobytes()
