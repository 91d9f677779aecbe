"""The reference interpreter against exact arithmetic, Python's `math` and values worked out by hand."""

import math
from bisect import bisect_left
from fractions import Fraction

import numpy as np
import pytest
from xdsl_ascend import api
from xdsl_ascend.dialects.elements import Element

NAN, INF = math.nan, math.inf
MODES = ("rint", "away", "floor", "ceil", "trunc", "odd")


def array(values, element):
    element = Element.from_spelling(element)
    return np.array(values, np.float64 if element.is_float else element.dtype).astype(element.dtype)


def spelled(values):
    """Tells -0.0 from 0.0, and makes NaN equal to itself."""
    if Element.of(values).is_float:
        values = values.astype(np.float64)
    return [repr(value) for value in values.tolist()]


def run(body, result, *arrays):
    """Evaluates `body`, in which the arguments are `%a` and `%b`, and the result `%r`."""
    types = [f"!ascend.tensor<{list(a.shape)}, {Element.of(a)}>" for a in arrays]
    arguments = ", ".join(f"%{name}: {kind}" for name, kind in zip("ab", types, strict=False))
    text = f"func.func @f({arguments}) -> R {{\n{body}\nfunc.return %r : R\n}}"
    text = text.replace(" A", f" {types[0]}").replace(" R", f" !ascend.tensor<{result}>")
    return api.evaluate(text, *arrays)[0]


def cast(values, to, attributes=""):
    return run(f"%r = ascend.cast %a {{{attributes}}} : A -> R", f"[{values.size}], {to}", values)


def apply(name, element, *operands):
    body = f"%r = ascend.{name} {', '.join(['%a', '%b'][: len(operands)])} : A"
    return run(body, f"[{len(operands[0])}], {element}", *(array(values, element) for values in operands))


def choose(x, below, above, below_is_even, mode):
    """Which of its two neighbours the exact number `x` rounds to."""
    if x in (below, above):
        return x
    inwards, outwards = (below, above) if x > 0 else (above, below)
    even, odd = (below, above) if below_is_even else (above, below)
    if mode in ("rint", "away") and x - below != above - x:
        return below if x - below < above - x else above
    return {"rint": even, "away": outwards, "floor": below, "ceil": above, "trunc": inwards, "odd": odd}[mode]


@pytest.mark.parametrize(
    "to", ["f16", "bf16", "f8E4M3FN", "f8E5M2", "f4E2M1FN", "!ascend.hif8", "!ascend.f4e1m2"]
)
def test_every_mode_picks_the_right_neighbour(to):
    element = Element.from_spelling(to)
    codes = np.arange(1 << element.bits, dtype=f"u{element.size}")
    with np.errstate(all="ignore"):
        decoded = codes.view(element.dtype).astype(np.float64).tolist()
    code_of = {value: code for code, value in enumerate(decoded) if math.isfinite(value)}
    grid = sorted(code_of)
    gaps = np.random.default_rng(0).integers(len(grid) - 1, size=60).tolist()
    gaps += [0, len(grid) // 2 - 1, len(grid) // 2, len(grid) - 2]
    shares = (0, 0.25, 0.499, 0.5, 0.501, 0.75)
    inputs = np.float32([grid[at] + share * (grid[at + 1] - grid[at]) for at in gaps for share in shares])
    # The least and the greatest values of hif8 have no fraction bit to be even or odd.
    for mode in [mode for mode in MODES if element is not Element.HIF8 or mode not in ("rint", "odd")]:
        expected = []
        for x in inputs.tolist():
            at = max(bisect_left(grid, x), 1)
            below, above = grid[at - 1 : at + 1]
            expected.append(choose(*map(Fraction, (x, below, above)), code_of[below] % 2 == 0, mode))
        assert cast(inputs, to, f'round = "{mode}"').astype(np.float64).tolist() == expected, mode


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_rounds_to_integers(mode):
    inputs = [*np.arange(-4, 4, 0.25), 0.49999997, -0.49999997, 8388607.5]
    exact = [Fraction(float(np.float32(x))) for x in inputs]
    expected = [choose(x, math.floor(x), math.ceil(x), math.floor(x) % 2 == 0, mode) for x in exact]
    assert cast(np.float32(inputs), "i32", f'round = "{mode}"').tolist() == expected


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("to", "digits"), [("f32", 24), ("f64", 53)])
def test_wide_integers_round_once(to, digits, mode):
    unit = 1 << (63 - digits)
    rests = (0, 1, unit // 2 - 1, unit // 2, unit // 2 + 1, unit - 1)
    inputs = [sign * (2**62 + odd * unit + rest) for sign in (1, -1) for odd in (0, 1) for rest in rests]
    expected = [choose(x, x - x % unit, x - x % unit + unit, x // unit % 2 == 0, mode) for x in inputs]
    assert list(map(int, cast(np.int64(inputs), to, f'round = "{mode}"'))) == expected


@pytest.mark.parametrize(
    ("source", "to", "attributes", "inputs", "expected"),
    [
        ("f32", "f16", "", [2049, 2051, 65519, 65520, -1e-10, NAN], [2048, 2052, 65504, INF, -0.0, NAN]),
        ("f32", "f16", "saturate", [70000, -INF, NAN], [65504, -65504, NAN]),
        ("f16", "f16", "saturate", [INF, 1], [65504, 1]),
        ("f32", "f16", 'round = "floor"', [70000, -70000, INF], [65504, -INF, INF]),
        ("f32", "f8E4M3FN", "", [464, 465, INF], [448, NAN, NAN]),
        ("f32", "f8E4M3FN", "saturate", [465, -INF], [448, -448]),
        ("f32", "f8E5M2", "", [61439, 61440], [57344, INF]),
        ("f32", "f4E2M1FN", "", [100, -INF, 5], [6, -6, 4]),
        ("f32", "f8E8M0FNU", "", [1.25, 1.75, 0, -1], [1, 2, NAN, NAN]),
        ("f32", "!ascend.hif8", "", [1.0625, -1.0625], [1.125, -1.125]),
        # The first rounding, to f32, makes a tie of each of these.
        ("f64", "f16", "", [1 + 2**-11 + 2**-40], [1]),
        ("i32", "bf16", "", [2**30 + 2**22 + 1], [2**30]),
        ("f32", "i8", "", [1.9, -1.9, 200, -INF, NAN], [1, -1, 127, -128, 0]),
        ("f32", "ui8", "", [-3, 255.9, 256], [0, 255, 255]),
        ("f64", "i64", "", [2.0**63, -(2.0**63), 2.0**63 - 1024], [2**63 - 1, -(2**63), 2**63 - 1024]),
        ("f32", "ui64", "", [2.0**64, 2.0**63], [2**64 - 1, 2**63]),
        ("i32", "i8", "", [128, -129, 256], [-128, 127, 0]),
        ("i8", "ui16", "", [-1], [65535]),
        ("f16", "i1", "", [-0.0, 6e-8, NAN], [0, 1, 1]),
        ("i32", "i1", "", [256, 0], [1, 0]),
        ("i1", "bf16", "", [1, 0], [1, 0]),
        ("complex<f32>", "f16", "", [1.5 + 2j], [1.5]),
        ("complex<f32>", "i1", "", [2j, 0], [1, 0]),
        ("i16", "complex<f32>", "", [3], [3]),
    ],
)
def test_casts(source, to, attributes, inputs, expected):
    assert spelled(cast(array(inputs, source), to, attributes)) == spelled(array(expected, to))


@pytest.mark.parametrize(
    ("name", "element", "operands", "expected"),
    [
        ("relu", "f16", [[-1, -0.0, NAN, 2]], [0.0, -0.0, NAN, 2]),
        ("neg", "bf16", [[0.0, -INF]], [-0.0, INF]),
        ("abs", "f32", [[-0.0, -2]], [0.0, 2]),
        ("abs", "i8", [[-128, -3]], [-128, 3]),
        ("neg", "ui8", [[1]], [255]),
        ("min", "f32", [[0.0, -0.0, NAN, 1], [-0.0, 0.0, 1, NAN]], [-0.0, -0.0, NAN, NAN]),
        ("max", "bf16", [[0.0, -0.0, NAN, 1], [-0.0, 0.0, 1, NAN]], [0.0, 0.0, NAN, NAN]),
        ("add", "f16", [[2048, 65504, -0.0], [1, 16, 0.0]], [2048, INF, 0.0]),
        ("add", "i8", [[127], [1]], [-128]),
        ("sub", "ui8", [[0], [1]], [255]),
        ("mul", "i64", [[2**62], [6]], [-(2**63)]),
        ("div", "i32", [[7, -7, 7, 5, -(2**31)], [2, 2, -2, 0, -1]], [3, -3, -3, 0, -(2**31)]),
        ("div", "f32", [[1, 1, 0], [0.0, -0.0, 0]], [INF, -INF, NAN]),
        ("add", "i1", [[1, 1, 0], [1, 0, 0]], [1, 1, 0]),
        ("mul", "complex<f32>", [[1 + 2j], [3 + 4j]], [-5 + 10j]),
        ("sqrt", "f32", [[-0.0, -1]], [-0.0, NAN]),
        ("rsqrt", "f32", [[0.0, -0.0, INF]], [INF, -INF, 0.0]),
        ("sigmoid", "f32", [[-200, 200, 0]], [0.0, 1, 0.5]),
    ],
)
def test_arithmetic(name, element, operands, expected):
    assert spelled(apply(name, element, *operands)) == spelled(array(expected, element))


@pytest.mark.parametrize(("element", "tolerance"), [("f64", 1e-14), ("f32", 1e-6), ("f16", 2**-11)])
def test_transcendentals(element, tolerance):
    functions = {name: getattr(math, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh")}
    functions |= {"rsqrt": lambda x: x**-0.5, "sigmoid": lambda x: (1 + math.tanh(x / 2)) / 2}
    inputs = [0.125, 0.75, 2.5, 9]
    for name, function in functions.items():
        expected = pytest.approx(list(map(function, inputs)), rel=tolerance)
        assert apply(name, element, inputs).tolist() == expected, name


def test_each_op_rounds():
    body = "%sum = ascend.add %a, %b : A\n%r = ascend.sub %sum, %a : A"
    assert run(body, "[1], f16", np.float16([2048]), np.float16([1])).tolist() == [0]


@pytest.mark.parametrize(
    ("body", "shape", "expected"),
    [
        ("%r = ascend.view %a from [5] step [-2] : A -> R", [3], [5, 3, 1]),
        ("%r = ascend.as_strided %a offset 2 strides [-1, 3] : A -> R", [2, 2], [[2, 5], [1, 4]]),
        ("%r = ascend.broadcast %a : A -> R", [2, 6], [[0, 1, 2, 3, 4, 5]] * 2),
        (
            "%m = ascend.reshape %a : A -> !ascend.tensor<[4, 4], i8, valid [2, 3]>\n"
            "%r = ascend.transpose %m perm [1, 0] : !ascend.tensor<[4, 4], i8, valid [2, 3]> -> R",
            [3, 2],
            [[0, 3], [1, 4], [2, 5]],
        ),
        (
            "%w = ascend.view %a from [2] : A -> !ascend.tensor<[4], i8, origin [100]>\n"
            "%r = ascend.view %w from [101] : !ascend.tensor<[4], i8, origin [100]> -> R",
            [2],
            [3, 4],
        ),
        (
            "%p, %q = ascend.split %a dim 0 : ( A) -> (!ascend.tensor<[2], i8>, !ascend.tensor<[4], i8>)\n"
            "%r = ascend.assemble %p, %q at [[4], [0]] : (!ascend.tensor<[2], i8>, !ascend.tensor<[4], i8>) -> R",
            [6],
            [2, 3, 4, 5, 0, 1],
        ),
        (
            "%c = ascend.constant dense<[7, 8]> : !ascend.tensor<[2], i8>\n"
            "%s = ascend.as_strided_scatter %c into %a offset 4 strides [-3] : (!ascend.tensor<[2], i8>, A) -> A\n"
            "%r = ascend.concat %s, %a dim 0 : ( A, A) -> R",
            [12],
            [0, 8, 2, 3, 7, 5, 0, 1, 2, 3, 4, 5],
        ),
    ],
    ids=["view", "as_strided", "broadcast", "valid", "origin", "assemble", "scatter"],
)
def test_moves(body, shape, expected):
    assert run(body, f"{shape}, i8", np.arange(6, dtype=np.int8)).tolist() == expected


def test_moves_keep_the_bits_of_a_nan():
    bits = np.uint16([0x7C01, 0xFE55])
    result = run("%r = ascend.concat %a, %a dim 0 : ( A, A) -> R", "[4], f16", bits.view(np.float16))
    assert result.view(np.uint16).tolist() == [0x7C01, 0xFE55] * 2


def test_matmul_accumulates_in_a_wide_type():
    l1, l0a, l0b = (f"!ascend.tensor<[2, 2], i8, {memory}>" for memory in ("l1", "l0a", "l0b"))
    l0c = "!ascend.tensor<[2, 2], i32, l0c>"
    body = f"""%in = ascend.copy_in %a from [0, 0] : A -> {l1}
        %left = ascend.move %in from [0, 0] : {l1} -> {l0a}
        %right = ascend.move %in from [0, 0] : {l1} -> {l0b}
        %once = ascend.matmul %left, %right : ({l0a}, {l0b}) -> {l0c}
        %twice = ascend.matmul %left, %right acc %once : ({l0a}, {l0b}, {l0c}) -> {l0c}
        %r = ascend.store %twice : {l0c} -> R"""
    assert run(body, "[2, 2], i32", np.int8([[100, 2], [3, 4]])).tolist() == [[20012, 416], [624, 44]]
