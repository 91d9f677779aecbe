"""The instructions that spell each op: which they are, and that they give the bits of the op."""

import operator
import re
from itertools import product

import numpy as np
import pytest
from agreement import ARCHITECTURES, assert_device_agrees
from expected_casts import expected_cast, hard_values, wrong
from xdsl_ascend import api
from xdsl_ascend.api.source import load_module, new_context
from xdsl_ascend.dialects.arithmetic import Function, compute
from xdsl_ascend.dialects.casts import Rounding, cast, saturating_cast
from xdsl_ascend.dialects.elements import Element, Kind
from xdsl_ascend.dialects.fusion import launches
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.lowering.ascend_to_fusion.conversion import AscendToFusionPass
from xdsl_ascend.transforms.fusion.legalize.candidates import Candidate, InstructionCall, NotLegalizable
from xdsl_ascend.transforms.fusion.legalize.casts import cast_steps
from xdsl_ascend.transforms.fusion.legalize.functions import function_steps
from xdsl_ascend.transforms.fusion.legalize.instructions import Compare, Compute, Convert, Half, Pair, Select

CHIPS = ("910A", "310P3", "310B1", "910B2", "950PR_9589")


def real_types(soc):
    return [each for each in Element if each.spelling in load_soc(soc).types and each is not Element.C64]


def operands(soc, element, count=1):
    return [Candidate(load_soc(soc), position, element) for position in range(count)]


def calls(origin):
    """Each instruction once, after those that it reads."""
    found = {}

    def visit(origin):
        if isinstance(origin, InstructionCall) and origin not in found:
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
        step, origins = call.instruction, call.operands
        assert step.is_native(value.soc, isinstance(origins[-1], bytes))
        inputs = [read(origin, step.element) for origin in origins[isinstance(step, Select) :]]
        match step:
            case Compute():
                known[call] = compute(step.function, *inputs)
            case Compare():
                known[call] = step.predicate.holds(*inputs)
            case Select():
                known[call] = np.where(known[origins[0]], *inputs)
            case Half():
                known[call] = inputs[0].view(np.int32)[step.is_high :: 2].copy()
            case Pair():
                known[call] = np.stack(inputs, -1).view(np.int64).reshape(-1)
            case Convert():
                with np.errstate(all="ignore"):
                    assert step.result.kind is not Kind.UNSIGNED or not (inputs[0] < 0).any(), step
                known[call] = (saturating_cast if step.saturate else cast)(
                    *inputs, step.result, step.rounding
                )
    return read(value.origin, value.element)


def spelled(value):
    def name(step):
        if isinstance(step, Compare | Select):
            return type(step).__name__.lower()
        return str(step.function if isinstance(step, Compute) else step.result)

    return " ".join(name(call.instruction) for call in calls(value.origin))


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


ROUTINES = {"sin", "cos", "tanh", "erf"}
ON_THE_AI_CPU = {
    "910A": {*ROUTINES, "div i64"},
    "310P3": {"div i64"},
    "310B1": ROUTINES,
    "910B2": set(),
    "950PR_9589": set(),
}
"""Of all types but `f64`. A shift is by a number: only the 950 shifts by a tensor."""


@pytest.mark.parametrize("soc", CHIPS)
def test_every_function_that_an_op_may_ask_for(soc):
    missing, random = set(), np.random.default_rng(0)
    for element, function in product(real_types(soc), Function):
        if not function.accepts(element):
            continue
        arrays = list(random.choice(hard_values(element), (function.arity, 3000)))
        x, *others = operands(soc, element, function.arity)
        numbers = (
            (0, 3, 7, 9, 31, 40)
            if function in (Function.SHL, Function.SHR)
            else (None, 0, 1)[: 2 * function.arity - 1]
        )
        for number in numbers:
            given = others if number is None else [*others[:-1], x.like(number)]
            inputs = arrays if number is None else [*arrays[:-1], given[-1].literal.repeat(3000)]
            try:
                steps = function_steps(function, x, *given)
            except NotLegalizable:
                if element is not Element.F64:
                    missing.add(str(function) if function in ROUTINES else f"{function} {element}")
                continue
            assert not wrong(evaluate(steps, *arrays), compute(function, *inputs)).size, (
                function,
                element,
                number,
            )
    assert missing == ON_THE_AI_CPU[soc]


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
        ("910B2", "f32", "bf16", "odd", "bf16 and f32 compare bf16 select"),
        ("910B2", "i8", "ui8", None, ""),
        ("950PR_9589", "i32", "i8", None, "ui8"),
        ("910A", "ui8", "i16", None, "f16 add and"),
        ("910B2", "f16", "ui8", None, "max ui8"),
        ("910B2", "i32", "i16", None, "i16"),
        ("310P3", "i32", "i16", None, "add and add i16"),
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
        ("950PR_9589", "add", "i8", "add"),
        ("950PR_9589", "mul", "i64", "mul"),
        ("950PR_9589", "exp", "bf16", "f32 exp bf16"),
        ("950PR_9589", "div", "f16", "f32 f32 div f16"),
        ("950PR_9589", "div", "i32", "compare div select"),
        ("910B2", "neg", "f32", "mul"),
        ("910B2", "rsqrt", "f32", "sqrt div"),
        ("910B2", "lt", "i32", "max compare select"),
        ("310B1", "sigmoid", "f32", "mul exp add div"),
    ],
)
def test_the_steps_of_a_function(soc, function, element, expected):
    function, element = Function(function), Element.from_spelling(element)
    assert spelled(function_steps(function, *operands(soc, element, function.arity))) == expected


def test_a_constant_is_widened_once_and_comes_second():
    (x,) = operands("910B2", Element.BF16)
    _, product_, _ = calls(function_steps(Function.MUL, x.like(0.5), x).origin)
    assert product_.operands[1] == np.float32(0.5).tobytes()


@pytest.mark.parametrize("soc", CHIPS)
@pytest.mark.parametrize(("predicate", "element"), [("lt", "f32"), ("ne", "f32"), ("ge", "i32")])
def test_a_compare_and_a_select_share_one_mask(soc, predicate, element):
    def tensor(shape, element):
        return f"!ascend.tensor<[{shape}], {element}>"

    row, y = tensor(77, element), tensor("9, 77", "f16")
    text = f"""func.func @f(%r: {row}, %s: {row}, %a: {y}, %b: {y}) -> {y} {{
      %c = ascend.compare {predicate} %r, %s : {row} -> {tensor(77, "i1")}
      %w = ascend.broadcast %c : {tensor(77, "i1")} -> {tensor("9, 77", "i1")}
      %z = ascend.select %w, %a, %b : {tensor("9, 77", "i1")}, {y}
      func.return %z : {y}
    }}"""
    random = np.random.default_rng(0)
    r, s = random.choice(hard_values(Element.from_spelling(element)), (2, 77))
    a, b = random.normal(size=(2, 9, 77)).astype(np.float16)
    program = api.compile(text, soc=soc, strict=True)
    assert (
        program.run(r, s, a, b).outputs[0].tobytes()
        == np.where(getattr(operator, predicate)(r, s), a, b).tobytes()
    )
    names = set(re.findall(r"tiling\.(compare|select \w+|cast|fill)", program.ir))
    assert names - ({"cast", "fill"} if element == "i32" else set()) == {"compare", "select f16"}


def of_every_length(rng, element, count):
    top = 1 << element.bits - 1
    return (rng.integers(-top, top, count) >> rng.integers(element.bits, size=count)).astype(element.dtype)


@pytest.mark.parametrize(("soc", "element"), [("910B2", Element.I64), ("910A", Element.I32)])
def test_a_quotient_is_exact_at_and_beside_each_multiple_of_the_divisor(soc, element):
    rng, count = np.random.default_rng(0), 30_000
    a, b = (of_every_length(rng, element, count) for _ in range(2))
    a = compute(Function.DIV, a, b) * b + rng.integers(-1, 2, count).astype(element.dtype)
    steps = function_steps(Function.DIV, *operands(soc, element, 2))
    assert np.array_equal(evaluate(steps, a, b), compute(Function.DIV, a, b))


@pytest.mark.parametrize("soc", ARCHITECTURES)
def test_index_arithmetic_is_one_launch_and_stays_off_the_ai_cpu(soc):
    t, mask, narrow = (f"!ascend.tensor<[301], {element}>" for element in ("i64", "i1", "i32"))
    text = f"""func.func @f(%a: {t}, %b: {t}) -> ({t}, {narrow}) {{
      %product = ascend.mul %a, %b : {t}
      %less = ascend.compare lt %product, %a : {t} -> {mask}
      %one = ascend.cast %less : {mask} -> {t}
      %difference = ascend.sub %b, %one : {t}
      %magnitude = ascend.abs %difference : {t}
      %chosen = ascend.select %less, %magnitude, %product : {mask}, {t}
      %low = ascend.cast %chosen : {t} -> {narrow}
      func.return %chosen, %low : {t}, {narrow}
    }}"""
    rng = np.random.default_rng(0)
    inputs = [of_every_length(rng, Element.I64, 301) for _ in range(2)]
    report = assert_device_agrees(text, inputs, soc=soc, strict=True).estimate()
    assert (report.launches, report.aicpu_tasks) == (1, 0)


def test_a_long_sum_whose_steps_end_within_a_block():
    t, one = "!ascend.tensor<[2049], i64>", "!ascend.tensor<[1], i64>"
    text = f"""func.func @f(%a: {t}) -> {one} {{
      %sum = ascend.reduce add %a dims [0] : {t} -> {one}
      func.return %sum : {one}
    }}"""
    program = assert_device_agrees(text, [of_every_length(np.random.default_rng(0), Element.I64, 2049)])
    assert program.estimate().aicpu_tasks == 0


def test_a_chain_of_ops_that_each_take_many_instructions_is_cut_into_launches():
    t = "!ascend.tensor<[8], i64>"
    chain = "\n".join(f"%x{n + 1} = ascend.{('max', 'add')[n % 2]} %x{n}, %b : {t}" for n in range(96))
    module = load_module(f"func.func @f(%x0: {t}, %b: {t}) -> {t} {{\n{chain}\nfunc.return %x96 : {t}\n}}")
    AscendToFusionPass().apply(new_context(), module)
    assert 1 < len(list(launches(module))) < 6
