"""The ONNX importer: names, symbolic sizes, shape arithmetic, files and errors."""

import random
import subprocess
import sys
from contextlib import suppress
from itertools import product
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_models import parse_model, ramp, run_reference, write_model
from xdsl_ascend import api
from xdsl_ascend.api import cli
from xdsl_ascend.api.source import load_module, print_module
from xdsl_ascend.dialects.ascend import ConstantOp
from xdsl_ascend.interop.onnx.frontend import read_onnx
from xdsl_ascend.interop.onnx.importer import import_model
from xdsl_ascend.interop.onnx.model import load_model

ROTATE = """
rotate (float[batch, seq, 8] x, float[batch, past, 8] cache) => (float[batch, ?, 2, 4] y)
<float[8] scale = {1, 2, 3, 4, 5, 6, 7, 8}, int64[1] zero = {0}, int64[1] last = {-1}, int64 two = {2}> {
    shape = Shape(x)
    width = Gather(shape, two)
    half_width = Div(width, two)
    half = Unsqueeze(half_width, zero)
    end = Constant<value_ints = [9223372036854775807]>()
    low = Slice(x, zero, half, last)
    high = Slice(x, half, end, last)
    [negate] negated = Neg(high)
    turned = Concat<axis = -1>(negated, low)
    scaled = Mul(turned, scale)
    joined = Concat<axis = 1>(cache, scaled)
    batch = Shape<end = 1>(joined)
    pair = Constant<value_ints = [2]>()
    target = Concat<axis = 0>(batch, last, pair, half)
    y = Reshape(joined, target)
}
"""
SYMBOLIC = {
    "expand_as_torch_writes_it": """<int64[1] free = {-1}, int64 minus = {-1}> {
        rows = Shape<end = 1>(x)
        wanted = Concat<axis = 0>(rows, free, free)
        rank = Shape(wanted)
        ones = ConstantOfShape<value = int64[1] {1}>(rank)
        marks = Mul(ones, minus)
        is_free = Equal(wanted, marks)
        shape = Where(is_free, ones, wanted)
        y = Expand(x, shape)
    }""",
    "tile": "<int64[2] r = {2, 3}> { y = Tile(x, r) }",
    "tile_by_a_size": "{ r = Shape(x)  y = Tile(x, r) }",
    "flatten": "{ y = Flatten<axis = 0>(x) }",
    "reshape_to_size": "<int64[1] a = {0}> { n = Size(x)  s = Unsqueeze(n, a)  y = Reshape(x, s) }",
    "reshape_to_product": "{ s = Shape(x)  n = ReduceProd(s)  y = Reshape(x, n) }",
    "reverse": "<int64[1] a = {-1}, int64[1] b = {-9223372036854775807}, int64[1] c = {0}> "
    "{ y = Slice(x, a, b, c, a) }",
    "last_rows": "<int64[1] a = {-2}, int64[1] b = {9223372036854775807}> { y = Slice(x, a, b) }",
    "last_row": "<int64 a = {-1}> { y = Gather(x, a) }",
    "every_other_column": "<int64[2] a = {3, 1}> { y = Gather<axis = 1>(x, a) }",
    "halves": "{ t = Concat<axis = 0>(x, x)  a, b = Split<num_outputs = 2>(t)  y = Sub(b, a) }",
    "pad_by_a_size": "<int64[3] r = {1, 0, 2}> { n = Shape<end = 1>(x)  p = Concat<axis = 0>(n, r)  y = Pad(x, p) }",
    "zeros_like": "{ s = Shape(x)  z = ConstantOfShape(s)  y = Max(x, z) }",
    "first_rows": "<int64[1] a = {0}, int64[1] b = {3}> { y = Slice(x, a, b) }",
    "every_other_row": "<int64[1] a = {1}, int64[1] b = {99}, int64[1] c = {0}, int64[1] d = {2}> "
    "{ y = Slice(x, a, b, c, d) }",
    "first_half": "<int64[1] a = {0}, int64[1] b = {2}> { n = Shape<end = 1>(x)  h = Div(n, b)  y = Slice(x, a, h) }",
    "truncated_quotient": "<int64[1] a = {3}, int64[1] b = {2}> "
    "{ n = Shape<end = 1>(x)  d = Sub(n, a)  q = Div(d, b)  r = Add(q, b)  y = ConstantOfShape(r) }",
    "chosen_size": "<int64[1] a = {3}, int64[1] b = {7}> "
    "{ n = Shape<end = 1>(x)  c = Less(n, a)  e = Not(c)  r = Where(e, n, b)  y = ConstantOfShape(r) }",
    "ends_at_minus_n": "<int64[1] a = {0}, float[3] w = {1, 2, 3}> "
    "{ n = Shape<end = 1>(x)  m = Neg(n)  y = Slice(w, a, m) }",
    "uneven_halves": "{ a, b = Split<num_outputs = 2>(x)  y = Concat<axis = 0>(b, a) }",
    "pad_no_axes": "<int64[0] a = {}> { y = Pad(x, a, , a) }",
    "gather_no_indices": "<int64[0] a = {}> { y = Gather<axis = 1>(x, a) }",
    "outer_sum": "<int64[1] a = {1}> { u = Unsqueeze(x, a)  y = Add(x, u) }",
}
NEED_A_ROW = ("last_row", "flatten", "pad_by_a_size", "gather_no_indices")
"""For the op, or for `onnx.reference`."""


def assert_matches_reference(path, *arrays):
    outputs = api.compile(path).run(*arrays).outputs
    for actual, expected in zip(outputs, run_reference(path, *arrays), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def error_of(path):
    with pytest.raises(api.CompileError) as caught:
        load_module(path)
    return str(caught.value)


def test_shape_arithmetic_folds_and_names_stay(tmp_path):
    text = print_module(load_module(path := write_model(tmp_path, ROTATE)), locations=True)
    assert "-> !ascend.tensor<[batch, past + seq, 2, 4], f32>" in text
    assert '%negated = ascend.neg %high : !ascend.tensor<[batch, seq, 4], f32> loc("negate")' in text
    assert "ascend.broadcast %scale" in text
    assert "i64" not in text
    for batch, seq, past in ((2, 3, 5), (1, 1, 0)):
        assert_matches_reference(path, ramp(batch, seq, 8), ramp(batch, past, 8))


@pytest.mark.parametrize("name", SYMBOLIC)
def test_ops_on_symbolic_sizes(name, tmp_path):
    path = write_model(tmp_path, f"g (float[n, 4] x) => (float[] y) {SYMBOLIC[name]}")
    for rows in (1, 2, 5) if name in NEED_A_ROW else (0, 1, 2, 5):
        assert_matches_reference(path, ramp(rows, 4))


@pytest.mark.parametrize(
    "node",
    [
        'y, "" = MaxPool<kernel_shape = [2]>(x)',
        'y, "", "" = BatchNormalization<epsilon = 0.0>(x, s, s, s, s)',
    ],
)
def test_optional_outputs_may_have_empty_names(node, tmp_path):
    text = f"g (float[1, 2, 4] x) => (float[] y) <float[2] s = {{1, 4}}> {{ {node} }}"
    assert_matches_reference(write_model(tmp_path, text), ramp(1, 2, 4))


@pytest.mark.parametrize(
    "nodes",
    ["d = Sub(n, a)  u = Cast<to = 12>(d)", "m = Cast<to = 12>(n)  b = Cast<to = 12>(a)  u = Sub(m, b)"],
)
def test_a_symbolic_size_wraps_in_an_unsigned_type(nodes, tmp_path):
    body = f"<int64[1] a = {{3}}> {{ n = Shape(x)  {nodes}  y = Cast<to = 7>(u) }}"
    path = write_model(tmp_path, f"g (float[n] x) => (int64[] y) {body}")
    assert [api.evaluate(path, ramp(n))[0].item() for n in (1, 5)] == [2**32 - 2, 2]


def test_slices_clamp_as_the_reference_does(tmp_path):
    cuts = list(product((-5, -2, 0, 3, 9), (-9, -1, 0, 2, 9), (-2, -1, 1, 3)))
    outputs = ", ".join(f"float[] y{index}" for index in range(len(cuts)))
    numbers = ", ".join(f"int64[1] n{n + 9} = {{{n}}}" for n in range(-9, 10))
    nodes = (f"y{i} = Slice(x, n{a + 9}, n{b + 9}, n9, n{c + 9})" for i, (a, b, c) in enumerate(cuts))
    path = write_model(tmp_path, f"g (float[5] x) => ({outputs}) <{numbers}> {{ {' '.join(nodes)} }}")
    for actual, expected in zip(api.evaluate(path, ramp(5)), run_reference(path, ramp(5)), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_a_size_for_which_an_index_is_out_of_range_is_refused(tmp_path):
    path = write_model(tmp_path, f"g (float[n, 4] x) => (float[] y) {SYMBOLIC['last_row']}")
    with pytest.raises(api.CompileError, match="y: error: with n = 0, on axis 0"):
        api.evaluate(path, ramp(0, 4))


def test_two_dynamic_extents_broadcast(tmp_path):
    path = write_model(tmp_path, "g (float[n, 4] a, float[m, 4] b) => (float[] y) { y = Add(a, b) }")
    for n, m in ((1, 3), (3, 1), (3, 3), (0, 1), (1, 0)):
        assert_matches_reference(path, ramp(n, 4), ramp(m, 4))
    with pytest.raises(api.CompileError, match="with m = 3, n = 2, extents 2 and 3 do not broadcast"):
        api.evaluate(path, ramp(2, 4), ramp(3, 4))


@pytest.mark.parametrize("kind", ["double", "float"])
@pytest.mark.parametrize("bounds", [(0, 0.9, 0.3), (1, 0.1, -0.3), (0, 1, 0.1), (0, 0.7, 0.1), (2, 1, 0.5)])
def test_a_range_of_floats_has_the_length_that_onnx_defines(kind, bounds, tmp_path):
    constants = ", ".join(f"{kind} {name} = {{{float(n)}}}" for name, n in zip("abc", bounds, strict=True))
    path = write_model(tmp_path, f"g () => ({kind}[] y) <{constants}> {{ y = Range(a, b, c) }}")
    np.testing.assert_allclose(api.evaluate(path)[0], run_reference(path)[0], rtol=1e-12, strict=True)


def test_a_cast_to_the_same_type_saturates(tmp_path):
    path = write_model(tmp_path, "g (float8e5m2[3] x) => (float8e5m2[3] y) { y = Cast<to = 19>(x) }")
    x = np.array([np.inf, -np.inf, 2], ml_dtypes.float8_e5m2)
    assert api.compile(path, soc="Ascend950PR_9589").run(x).outputs[0].tolist() == [57344, -57344, 2]


def test_opset_11_takes_axes_as_attributes(tmp_path):
    graph = """g (float[1, 5] x) => (float[] y, float[] b) {
        s = Squeeze<axes = [0]>(x)
        a, b = Split<split = [2, 3]>(s)
        y = Unsqueeze<axes = [-1, 0]>(a)
    }"""
    assert_matches_reference(write_model(tmp_path, graph, opset=11), ramp(1, 5))
    assert "convert it with onnx.version_converter" in error_of(write_model(tmp_path, graph, opset=10))


def test_labels_of_dimensions_become_sizes(tmp_path):
    model = parse_model("g (float[a, b, c, d, e, ?] x) => (float[] y) { y = Neg(x) }")
    labels = ("past", "past + 1", "batch size", "past//2", "other + 1")
    for dim, label in zip(model.graph.input[0].type.tensor_type.shape.dim, labels, strict=False):
        dim.dim_param = label
    model.graph.input[0].name = model.graph.node[0].input[0] = "input.1"
    onnx.save(model, path := tmp_path / "labels.onnx")
    expected = '[past, past + 1, batch_size, past_2, other_1, input_1_dim5], f32> {ascend.name = "input.1"}'
    assert expected in print_module(load_module(path))


def test_local_functions_are_inlined(tmp_path):
    graph = """g (float[3] x) => (float[3] y) { y = local.Twice(x) }
    <domain: "local", opset_import: ["": 20]> Twice (a) => (b) { b = Add(a, a) }"""
    assert_matches_reference(write_model(tmp_path, graph), ramp(3))


def test_f64_reaches_f16_in_one_rounding(tmp_path):
    path = write_model(tmp_path, "g (double[3] x) => (float16[3] y) { y = Cast<to = 10>(x) }")
    x = np.array([1 + 2**-11 + 2**-40, 1e300, 65519.999999])
    assert api.compile(path).run(x).outputs[0].tolist() == [1 + 2**-10, np.inf, 65504]


@pytest.mark.parametrize("mode", ["up", "down", "nearest"])
def test_casts_to_scales_follow_the_round_mode(mode, tmp_path):
    graph = f'g (float[n] x) => (float8e8m0[n] y) {{ y = Cast<to = 24, round_mode = "{mode}">(x) }}'
    x = np.array([0, 1e-44, 0.75, 1, 1.25, 1.5, 3, 5, 3e38, np.nan], np.float32)
    (y,) = api.compile(write_model(tmp_path, graph, opset=24), soc="Ascend950PR_9589").run(x).outputs
    assert y.dtype == ml_dtypes.float8_e8m0fnu
    assert y.tobytes() == numpy_helper.to_float8e8m0(x, round_mode=mode).tobytes()


def test_symbolic_sizes_serve_as_data(tmp_path):
    graph = """g (float[n, 4] x) => (float[] y, int64[] r, int64[2] s) <int64 zero = {0}, int64 two = {2}> {
        s = Shape(x)
        n = Gather(s, zero)
        count = Cast<to = 1>(n)
        y = Div(x, count)
        r = Range(two, n, two)
    }"""
    assert_matches_reference(write_model(tmp_path, graph), ramp(9, 4))


def test_one_error_lists_every_unsupported_node(tmp_path):
    graph = """g (float[n, 4] x, int64[2] s, string[1] words) => (float[] y) <int64[1] a = {0}, float three = {3}> {
        [first] p = Hardmax(x)
        [fold] q = Mod<fmod = 1>(p, three)
        [own] r = local.Thing(q)
        negated = Neg(r)
        shape = Shape(negated)
        same = Equal(shape, a)
        [second] t = Hardmax(negated)
        [odd] m = Gelu<approximate = "rough">(x)
        [view] y = Reshape(x, s)
    }"""
    assert error_of(path := write_model(tmp_path, graph)).splitlines() == [
        f"{path}: error: 7 nodes are not supported",
        "  Gelu (approximate is 'rough', not 'none' or 'tanh'): odd",
        "  Hardmax: first, second",
        "  Mod (only as shape arithmetic, on small constants): fold",
        "  Reshape ('shape' is computed at run time): view",
        "  input (there is no element type for STRING): words",
        "  local.Thing: own",
        "note: `xdsl-ascend scan` cuts out and times the parts that are supported",
    ]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("<int64 t = {0}> { s = Shape(x)  h = Div(s, t)  y = Reshape(x, h) }", "divided by 0"),
        ("{ y = Squeeze(x) }", "the rank of the result depends on the sizes"),
        ("{ y, z = Split<num_outputs = 3>(x) }", "num_outputs is 3, but it has 2 outputs"),
        ("<int64[2] s = {1, 3}> { y, z = Split<axis = 1, num_outputs = 2>(x, s) }", "has both"),
        ("<int64[2] s = {-1, -1}> { y = Reshape(x, s) }", "4*n elements do not fill"),
        ("<float[3] w = {1, 2, 3}> { y = Add(x, w) }", "shapes [n, 4] and [3] do not broadcast"),
        ("<int64 w = {1}> { y = Add(x, w) }", "the inputs mix f32 and i64"),
        ("{ y = Concat(x, x) }", "'axis' is missing"),
        ("{ y = Transpose<perm = [0, 0]>(x) }", "repeat an axis"),
        ("<int64[2] r = {4000000000000, 4000000000000}> { y = ConstantOfShape(r) }", "more than 2^63 bytes"),
        ("<int64 a = {0}, int64 b = {4000000000000}, int64 c = {1}> { y = Range(a, b, c) }", "at most 2^31"),
        ("{ y = Neg(z)  z = Neg(y) }", "reads 'z', which no earlier node defines"),
        ("<float[1000000, 1000000] w = {1}> { y = Neg(w) }", "initializer 'w': the data does not fill"),
    ],
)
def test_what_has_no_exact_translation_is_refused(body, cause, tmp_path):
    assert cause in error_of(write_model(tmp_path, f"g (float[n, 4] x) => (float[] y) {body}"))


@pytest.fixture
def external(tmp_path):
    """A model in a folder of its own, with its weights in `weights.bin`."""
    model = parse_model("g (float[2000] x) => (float[2000] y) { t = Add(x, a)  y = Mul(t, b) }")
    model.graph.initializer.extend(numpy_helper.from_array(ramp(2000) * k, n) for k, n in enumerate("ab", 2))
    (path := tmp_path / "my model" / "model.onnx").parent.mkdir()
    onnx.save(model, path, save_as_external_data=True, location="weights.bin")
    return path


def test_external_data_is_read_beside_the_model(external):
    assert_matches_reference(external, ramp(2000))


def test_large_external_weights_are_held_once(tmp_path):
    model = parse_model("g (float[500000] x) => (float[500000] y) { y = Add(x, a) }")
    model.graph.initializer.append(numpy_helper.from_array(weight := ramp(500_000), "a"))
    onnx.save(model, path := tmp_path / "model.onnx", save_as_external_data=True, location="weights.bin")
    assert_matches_reference(path, weight)
    loaded = load_model(path, weights_apart=True)
    assert loaded.proto.ByteSize() < 1000
    (constant,) = (op for op in import_model(loaded).walk() if isinstance(op, ConstantOp))
    assert np.shares_memory(constant.values, np.frombuffer(loaded.weights["a"], np.uint8))


def test_external_data_needs_no_length(external):
    expected, model = print_module(load_module(external)), onnx.load(external, load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data.remove(next(each for each in tensor.external_data if each.key == "length"))
    external.write_bytes(model.SerializeToString())
    assert print_module(load_module(external)) == expected


def test_external_data_may_be_linked_as_in_a_model_cache(external, tmp_path):
    (snapshot := tmp_path / "snapshot").mkdir()
    for file in external.parent.iterdir():
        (snapshot / file.name).symlink_to(file)
    assert print_module(load_module(snapshot / external.name)) == print_module(load_module(external))


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_external_data_stays_within_the_folder(way, external, tmp_path):
    outside = (external.parent / "weights.bin").rename(tmp_path / "weights.bin")
    (external.parent / "link.bin").symlink_to(outside)
    model = onnx.load(external, load_external_data=False)
    locations = {"relative": "../weights.bin", "absolute": str(outside), "link": "link.bin"}
    model.graph.initializer[0].external_data[0].value = locations[way]
    external.write_bytes(model.SerializeToString())
    assert "is outside the model's folder" in error_of(external)


def test_damaged_files_name_the_cause(external):
    weights = external.parent / "weights.bin"
    weights.write_bytes(weights.read_bytes()[:9000])
    assert "is 8,000 bytes from 8,000, but the file has 9,000" in error_of(external)
    weights.unlink()
    assert "'a' in 'weights.bin' is missing" in error_of(external)
    for content in (external.read_bytes()[:40], b"", b"func.func @main()"):
        external.write_bytes(content)
        assert "or it is truncated" in error_of(external)
    external.unlink()
    assert "cannot read the model: No such file" in error_of(external)


def test_mutated_models_import_or_are_refused():
    graphs = [ROTATE, *(f"g (float[n, 4] x) => (float[] y) {body}" for body in SYMBOLIC.values())]
    seeds, rng, imported = [parse_model(graph).SerializeToString() for graph in graphs], random.Random(0), 0
    for _ in range(3000):
        content = bytearray(rng.choice(seeds))
        content[rng.randrange(len(content))] = rng.choice([rng.randrange(256), rng.randrange(12)])
        with suppress(api.CompileError):
            load_module(read_onnx(Path("mutant.onnx"), bytes(content)))
            imported += 1
    assert imported > 100


def test_the_command_runs_a_model(tmp_path, capsys):
    sizes = [f"--size={name}=3" for name in ("batch", "seq", "past")]
    assert cli.main(["run", str(write_model(tmp_path, ROTATE)), *sizes]) == 0
    assert "equal to the reference" in capsys.readouterr().out


def test_xdsl_opt_reads_a_model(external, tmp_path):
    def xdsl_opt(path):
        return subprocess.run(
            [Path(sys.executable).with_name("xdsl-opt"), path], capture_output=True, text=True
        )

    assert "%y = ascend.mul %t, %b" in xdsl_opt(external).stdout
    refused = xdsl_opt(write_model(tmp_path, "g (float[4] x) => (float[4] y) { y = Atan(x) }"))
    assert refused.returncode != 0
    assert "Atan: y" in refused.stderr
    assert "Traceback" not in refused.stderr
