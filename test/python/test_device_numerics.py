"""Casts and arithmetic on the device of each architecture, against values from outside the project's own code.

Every mode with every pair of types takes three minutes, so it runs only with `ALL_CASTS=1` in the environment.
test_legalize.py always covers them all, without the device.
"""

import operator
import os
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from agreement import ARCHITECTURES
from expected_casts import every_value, expected_cast, hard_values, wrong
from xdsl_ascend import api
from xdsl_ascend.dialects.comparison import edge_values
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.hardware.catalog import load_soc

ALL_CASTS = os.environ.get("ALL_CASTS") == "1"
MODES = (None, "rint", "away", "floor", "ceil", "trunc", "odd")


def types_of(soc):
    return [
        element for element in Element if element.spelling in load_soc(soc).types and element != Element.C64
    ]


def on_each_chip(wanted):
    pairs = [(soc, element) for soc in ARCHITECTURES for element in types_of(soc) if wanted(element)]
    return pytest.mark.parametrize(("soc", "element"), pairs, ids=str)


def run(soc, arrays, lines):
    """Runs one program with a result for each line, which is an op on `%x0` and `%x1` and its element type."""

    def tensor(element):
        return f"!ascend.tensor<[{arrays[0].size}], {element}>"

    source, results = tensor(Element.of(arrays[0])), ", ".join(tensor(to) for _, to in lines)
    ops = "\n".join(
        f"%r{at} = ascend.{op} : {source}" + (f" -> {tensor(to)}" if op.startswith("cast") else "")
        for at, (op, to) in enumerate(lines)
    )
    arguments = ", ".join(f"%x{at}: {source}" for at in range(len(arrays)))
    returned = ", ".join(f"%r{at}" for at in range(len(lines)))
    text = f"func.func @f({arguments}) -> ({results}) {{\n{ops}\nfunc.return {returned} : {results}\n}}"
    return api.compile(text, soc=soc, cores=1).run(*arrays)


def check_casts(soc, x, casts):
    """Each cast is a type, a mode and `saturate`. Returns the number of AI CPU tasks."""

    def line(to, mode, saturate):
        attributes = [f'round = "{mode}"'] * bool(mode) + ["saturate"] * saturate
        return f"cast %x0 {{{', '.join(attributes)}}}", to

    result = run(soc, [x], [line(*cast) for cast in casts])
    for cast, actual in zip(casts, result.outputs, strict=True):
        expected = expected_cast(x, *cast)
        at = wrong(actual, expected)[:4]
        assert not at.size, f"{cast} of {x[at]} gives {actual[at]}, not {expected[at]}"
    return result.report.aicpu_tasks


def variants(targets):
    return [
        (to, mode, saturate)
        for to in targets
        for mode in MODES
        for saturate in (False, True)[: 1 + to.is_float]
    ]


@on_each_chip(lambda element: element.bits <= 16)
def test_narrow_casts_on_all_bit_patterns(soc, element):
    targets = [to for to in types_of(soc) if to.bits <= 16]
    casts = variants(targets) if ALL_CASTS else [(to, None, False) for to in targets]
    assert check_casts(soc, every_value(element), casts) == 0


@on_each_chip(lambda element: element.bits > 16)
def test_wide_casts_on_ties_and_at_the_ends_of_each_range(soc, element):
    # 9 shares no factor with the number of modes, so the sample moves through them.
    check_casts(soc, hard_values(element), variants(types_of(soc))[:: 1 if ALL_CASTS else 9])


def on_floats(name, a, b):
    tied = np.where(np.signbit(a) == (name == "min"), a, b)
    return {
        "neg": lambda: -a,
        "abs": lambda: abs(a),
        "relu": lambda: np.where(a < 0, 0, a),
        "add": lambda: a + b,
        "sub": lambda: a - b,
        "mul": lambda: a * b,
        "div": lambda: a / b,
        "min": lambda: np.where(a == b, tied, np.minimum(a, b)),
        "max": lambda: np.where(a == b, tied, np.maximum(a, b)),
        "rsqrt": lambda: 1 / np.sqrt(a),
        "sigmoid": lambda: 1 / (1 + np.exp(-a)),
    }.get(name, lambda: getattr(np, name)(a))()


ON_INTEGERS = {
    "neg": lambda a, _: -a,
    "abs": lambda a, _: abs(a),
    "relu": lambda a, _: max(a, 0),
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda a, b: int(Fraction(a, b)) if b else 0,
    "min": min,
    "max": max,
}
BINARY = ("add", "sub", "mul", "div", "min", "max")


def expected_result(name, a, b):
    element = Element.of(a)
    if element.is_float:
        wide = np.float64 if element.bits == 64 else np.float32
        with np.errstate(all="ignore"):
            return expected_cast(on_floats(name, a.astype(wide), b.astype(wide)), element)
    numbers = map(ON_INTEGERS[name], a.tolist(), b.tolist())
    return np.array([number % 2**64 for number in numbers], np.uint64).astype(a.dtype)


@on_each_chip(lambda element: True)
def test_arithmetic(soc, element):
    if element is Element.I1:
        names = ["add", "mul", "min", "max"]
    else:
        names = [
            *ON_INTEGERS,
            *["exp", "log", "sqrt", "rsqrt", "sin", "cos", "tanh", "sigmoid"] * element.is_float,
        ]
    corners = np.array(list(product(edge_values(element)[:12], repeat=2)), element.dtype).T
    a, b = np.concatenate([corners, np.random.default_rng(0).choice(hard_values(element), (2, 1000))], axis=1)
    result = run(soc, [a, b], [(f"{name} %x0{', %x1' * (name in BINARY)}", element) for name in names])
    for name, actual in zip(names, result.outputs, strict=True):
        expected = expected_result(name, a, b)
        at = wrong(actual, expected)[:4]
        assert not at.size, f"{name} of {a[at]} and {b[at]} gives {actual[at]}, not {expected[at]}"
    lacks_routines = element.is_float and soc in ("Ascend910A", "Ascend310B1")
    lacks_division = element is Element.I64 and soc in ("Ascend910A", "Ascend310P3")
    needs_aicpu = element in (Element.F64, Element.C64) or lacks_routines or lacks_division
    assert bool(result.report.aicpu_tasks) == needs_aicpu
