"""The passes to and from upstream MLIR, against MLIR 19's own verifier and its code for this processor."""

import numpy as np
import pytest
from agreement import assert_same_bits, assert_same_results
from graphs import random_graph, random_values
from programs import ROOT
from upstream import execute, from_linalg, mlir_opt, to_linalg
from xdsl_ascend import api
from xdsl_ascend.dialects.casts import Rounding
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.interop.linalg.types import MISSING

SHARED = [str(element) for element in Element if element not in MISSING | {Element.F8E4M3FN}]
ON_THIS_PROCESSOR = ["i1", "i8", "ui8", "i32", "ui64", "f16", "f32", "f64"]
INEXACT = [f"ascend.{name} " for name in ("exp", "log", "sin", "cos", "tanh", "sigmoid", "erf", "gelu")]

T = "tensor<2x4xf32>"
BY_HAND = {
    "named ops": f"""
        %a = linalg.max ins(%x, %y : {T}, {T}) outs(%e : {T}) -> {T}
        %b = linalg.div ins(%a, %y : {T}, {T}) outs(%e : {T}) -> {T}
        %r = linalg.negf ins(%b : {T}) outs(%e : {T}) -> {T}""",
    "broadcast": f"""
        %row = tensor.extract_slice %x[1, 0] [1, 4] [1, 1] : {T} to tensor<4xf32>
        %r = linalg.broadcast ins(%row : tensor<4xf32>) outs(%e : {T}) dimensions = [0]""",
    "strided insert": f"""
        %part = tensor.extract_slice %x[1, 0] [1, 2] [1, 2] : {T} to tensor<2xf32>
        %r = tensor.insert_slice %part into %y[0, 1] [1, 2] [1, 2] : tensor<2xf32> into {T}""",
    "pad and reshape": f"""
        %part = tensor.extract_slice %x[0, 1] [2, 1] [1, 1] : {T} to tensor<2x1xf32>
        %padded = tensor.pad %part low[2, 0] high[0, 1] {{
        ^bb0(%i: index, %j: index):
          tensor.yield %zero : f32
        }} : tensor<2x1xf32> to tensor<4x2xf32>
        %shape = arith.constant dense<[2, 4]> : tensor<2xi64>
        %r = tensor.reshape %padded(%shape) : (tensor<4x2xf32>, tensor<2xi64>) -> {T}""",
    "implied casts": f"""
        %small = tensor.empty() : tensor<2x4xf16>
        %half = linalg.copy ins(%x : {T}) outs(%small : tensor<2x4xf16>) -> tensor<2x4xf16>
        %r = linalg.copy ins(%half : tensor<2x4xf16>) outs(%e : {T}) -> {T}""",
    "unordered comparisons": f"""
        %r = linalg.generic {{indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}}
            ins(%x : {T}) outs(%y : {T}) {{
        ^bb0(%a: f32, %b: f32):
          %below = arith.cmpf ult, %a, %b : f32
          %floor = math.floor %a : f32
          %chosen = arith.select %below, %floor, %b : f32
          linalg.yield %chosen : f32
        }} -> {T}""",
    "relu as torch-mlir writes it": f"""
        %r = linalg.generic {{indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}}
            ins(%x : {T}) outs(%y : {T}) {{
        ^bb0(%a: f32, %b: f32):
          %above = arith.cmpf ugt, %a, %zero : f32
          %relu = arith.select %above, %a, %zero : f32
          %two = arith.constant 2 : i32
          %square = math.fpowi %b, %two : f32, i32
          %sum = arith.addf %relu, %square : f32
          linalg.yield %sum : f32
        }} -> {T}""",
}


@pytest.mark.parametrize("seed", range(20))
def test_a_round_trip_through_mlir_opt_keeps_results(seed):
    graph = random_graph(seed, SHARED, max_count=2000)
    back = from_linalg(mlir_opt(to_linalg(graph.text)))
    assert_same_bits(api.evaluate(back, *graph.inputs), api.evaluate(graph.text, *graph.inputs))


def test_mlir_computes_what_the_reference_does(tmp_path):
    graphs = (random_graph(seed, ON_THIS_PROCESSOR, max_count=2000) for seed in range(100, 114))
    exact = [graph for graph in graphs if not any(op in graph.text for op in INEXACT)]
    assert len(exact) >= 8
    for graph in exact:
        expected = api.evaluate(graph.text, *graph.inputs)
        assert_same_bits(execute(to_linalg(graph.text), graph.inputs, expected, tmp_path), expected)


def model_graph(seed, elements):
    families = ["elementwise", "reductions", "matmul"]
    return random_graph(seed, elements, max_count=600, families=families, without=["reinterpret"], steps=5)


@pytest.mark.parametrize("seed", range(30))
def test_reductions_products_and_logic_survive_a_round_trip(seed):
    graph = model_graph(seed, SHARED)
    back = from_linalg(mlir_opt(to_linalg(graph.text)))
    assert_same_results(
        graph.text, api.evaluate(back, *graph.inputs), api.evaluate(graph.text, *graph.inputs)
    )


def test_mlir_computes_reductions_products_and_logic_as_the_reference_does(tmp_path):
    graphs = (model_graph(seed, ON_THIS_PROCESSOR) for seed in range(100, 116))
    exact = [graph for graph in graphs if not any(op in graph.text for op in INEXACT)]
    assert len(exact) >= 8
    for graph in exact:
        expected = api.evaluate(graph.text, *graph.inputs)
        assert_same_results(
            graph.text, execute(to_linalg(graph.text), graph.inputs, expected, tmp_path), expected
        )


@pytest.mark.parametrize(("source", "to"), [("f32", "f16"), ("f64", "f16"), ("f32", "ui8"), ("i64", "f32")])
def test_every_way_to_round_holds_in_mlir(source, to, tmp_path):
    x = random_values(np.random.default_rng(0), (999,), Element.from_spelling(source))
    before, after = (f"!ascend.tensor<[999], {element}>" for element in (source, to))
    options = [f'round = "{mode}"{extra}' for mode in Rounding for extra in ("", ", saturate")]
    casts = (f"%y{at} = ascend.cast %x {{{each}}} : {before} -> {after}" for at, each in enumerate(options))
    names, types = ", ".join(f"%y{at}" for at in range(len(options))), ", ".join([after] * len(options))
    text = f"func.func @f(%x: {before}) -> ({types}) {{ {' '.join(casts)} func.return {names} : {types} }}"
    expected = api.evaluate(text, x)
    assert_same_bits(execute(to_linalg(text), [x], expected, tmp_path), expected)
    assert_same_bits(api.evaluate(from_linalg(to_linalg(text)), x), expected)


@pytest.mark.parametrize("element", [each for each in Element if each not in MISSING], ids=str)
def test_constants_and_transposes_keep_every_bit(element):
    values = random_values(np.random.default_rng(0), (7, 33), element)
    before, after = (f"!ascend.tensor<{shape}, {element}>" for shape in ([7, 33], [33, 7]))
    text = f"""func.func @f() -> {after} {{
      %c = ascend.constant dense<"0x{values.tobytes().hex()}"> : {before}
      %y = ascend.transpose %c perm [1, 0] : {before} -> {after}
      func.return %y : {after}
    }}"""
    assert api.evaluate(from_linalg(mlir_opt(to_linalg(text))))[0].tobytes() == values.T.tobytes()


def test_symbolic_sizes_survive_and_run_on_both_sides(tmp_path):
    wide, half = (f"!ascend.tensor<[n, m, {width}], f32>" for width in (4, 2))
    flat = "!ascend.tensor<[m*n, 4], f32>"
    text = f"""func.func @f(%x: {wide}) -> {flat} {{
      %low, %high = ascend.split %x dim 2 : ({wide}) -> ({half}, {half})
      %back = ascend.view %high from [n - 1, 0, 0] step [-1, 1, 1] : {half} -> {half}
      %negated = ascend.neg %back : {half}
      %joined = ascend.concat %negated, %low dim 2 : ({half}, {half}) -> {wide}
      %y = ascend.reshape %joined : {wide} -> {flat}
      func.return %y : {flat}
    }}"""
    back = from_linalg(mlir_opt(written := to_linalg(text)))
    assert f"@f(%arg0: {wide}) -> {flat}" in back
    x = random_values(np.random.default_rng(0), (3, 5, 4), Element.F32)
    assert_same_bits(outputs := api.compile(back).run(x).outputs, api.evaluate(text, x))
    assert_same_bits(execute(written, [x], outputs, tmp_path), outputs)


def test_a_round_trip_costs_no_launch():
    text = (ROOT / "examples" / "rope.mlir").read_text()
    assert api.compile(from_linalg(mlir_opt(to_linalg(text)))).estimate().launches == 1


@pytest.mark.parametrize("name", BY_HAND)
def test_the_device_computes_what_mlir_does(name, tmp_path):
    text = f"""#same = affine_map<(i, j) -> (i, j)>
    func.func @f(%x: {T}, %y: {T}) -> {T} {{
        %e = tensor.empty() : {T}
        %zero = arith.constant 0.0 : f32
        {BY_HAND[name]}
        return %r : {T}
    }}"""
    text = mlir_opt(text, *(["--linalg-generalize-named-ops"] if name == "named ops" else []))
    inputs = list(np.random.default_rng(0).standard_normal((2, 2, 4), np.float32))
    outputs = api.compile(from_linalg(text)).run(*inputs).outputs
    assert_same_bits(outputs, execute(text, inputs, outputs, tmp_path))


@pytest.mark.parametrize(
    ("convert", "kind", "op"),
    [
        (from_linalg, T, f"%y = math.atan %x : {T}"),
        (to_linalg, "!ascend.tensor<[2], f32>", '%y = "test.op"() : () -> i32'),
    ],
)
def test_the_list_of_unsupported_ops_starts_with_the_line_of_the_function(convert, kind, op):
    text = f"// A comment.\nfunc.func @f(%x: {kind}) -> {kind} {{\n{op}\nfunc.return %x : {kind}\n}}"
    with pytest.raises(api.AscendError, match=r"^<text>:2:1: error: 1 node is not supported"):
        convert(text)
