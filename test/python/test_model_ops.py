"""The ops of whole models: their edge cases, their decompositions, and their vector instructions."""

import math

import numpy as np
import pytest
from agreement import ARCHITECTURES, assert_device_agrees, assert_same_bits, assert_same_results
from graphs import COMMON, FAMILIES, random_graph
from xdsl_ascend import api
from xdsl_ascend.api.checking.comparison import result_tolerances
from xdsl_ascend.api.source import load_module, print_module
from xdsl_ascend.dialects import ascend
from xdsl_ascend.dialects.ascend import Pooling, Predicate, Reduction, Update
from xdsl_ascend.dialects.casts import cast
from xdsl_ascend.dialects.comparison import edge_values
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.signature import entry_function
from xdsl_ascend.dialects.sizes import symbol
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.interop.graph_builder import GraphBuilder
from xdsl_ascend.transforms.ascend.decompose import decompose

NAN, INF = np.nan, np.inf


def program(make, *arrays):
    """The text of a function that returns the op, or each of the ops, that `make` builds from its arguments."""
    builder = GraphBuilder("test")
    made = make(*(builder.argument(f"x{i}", x.shape, Element.of(x)) for i, x in enumerate(arrays)))
    return print_module(
        builder.finish([builder.add(op).result for op in (made if isinstance(made, list) else [made])])
    )


def evaluate(make, *arrays):
    return api.evaluate(program(make, *arrays), *arrays)[0]


def decomposed(text):
    decompose(module := load_module(text))
    module.verify()
    return module


def f32(values):
    return np.array(values, np.float32)


def all_pairs(values):
    return [np.ascontiguousarray(grid).reshape(-1) for grid in np.meshgrid(values, values)]


@pytest.mark.parametrize(
    ("kind", "rows", "expected"),
    [
        (Reduction.MAX, [[-0.0, 0.0], [-0.0, -1], [NAN, 1]], [[0.0], [-0.0], [NAN]]),
        (Reduction.MIN, [[0.0, -0.0], [0.0, 1], [1, NAN]], [[-0.0], [0.0], [NAN]]),
        (Reduction.MAX, [[]], [[-INF]]),
        (Reduction.MIN, [[]], [[INF]]),
        (Reduction.ADD, [[]], [[0]]),
    ],
)
def test_reductions_of_zeros_nan_and_nothing(kind, rows, expected):
    assert_same_bits([evaluate(lambda x: ascend.ReduceOp(kind, x, [1]), f32(rows))], [f32(expected)])


def test_sums_of_halves_round_once():
    ones = np.ones(4096, np.float16)  # adding in f16 would stop at 2048
    assert evaluate(lambda x: ascend.ReduceOp(Reduction.ADD, x, [0]), ones) == 4096
    assert evaluate(lambda x: ascend.CumSumOp(x, 0), ones)[-1] == 4096


def test_arg_reductions_give_the_first_nan_or_the_first_of_equals():
    rows = f32([[1, 3, 3, 1], [0, NAN, 9, NAN], [-0.0, 0, 0, -0.0]])
    assert evaluate(lambda x: ascend.ArgMaxOp(x, 1), rows).tolist() == [[1], [1], [0]]
    assert evaluate(lambda x: ascend.ArgMinOp(x, 1), rows).tolist() == [[0], [1], [0]]


def test_only_sums_of_floats_have_a_tolerance():
    def ops(x, n):
        pools = [ascend.PoolOp(kind, x, [2]) for kind in (Pooling.AVERAGE, Pooling.MAX)]
        exact = [ascend.ReduceOp(Reduction.MAX, x, [2]), ascend.ArgMaxOp(x, 2), ascend.GeluOp(x)]
        integer_sums = [ascend.ReduceOp(Reduction.ADD, n, [0]), ascend.CumSumOp(n, 0), ascend.MatmulOp(n, n)]
        return [ascend.ReduceOp(Reduction.ADD, x, [2]), ascend.CumSumOp(x, 2), *pools, *exact, *integer_sums]

    text = program(ops, np.zeros((1, 2, 8), np.float32), np.zeros((4, 4), np.int8))
    assert [each > 0 for each in result_tolerances(entry_function(load_module(text)))] == [True] * 3 + [
        False
    ] * 7


@pytest.mark.parametrize("tanh", [False, True])
def test_gelu_is_as_precise_as_f32_allows(tanh):
    x = np.concatenate([np.linspace(-12, 12, 4001), [-3e38, -1e10, -50, 50, 1e10, 3e38]]).astype(np.float32)
    wide = x.astype(np.float64)
    inner = math.sqrt(2 / math.pi) * (wide + 0.044715 * wide**3)
    step = np.tanh(inner) if tanh else np.array([math.erf(each / math.sqrt(2)) for each in wide])
    (result,) = api.evaluate(program(lambda x: [ascend.GeluOp(x, tanh)], x), x)
    assert (abs(result - wide / 2 * (1 + step)) < 2e-7 * np.maximum(abs(wide), 1)).all()


def test_repeated_indices_apply_in_order():
    updates, base, rows = (
        np.array([2048, 1, 1, 7], np.float16),
        np.zeros(3, np.float16),
        np.array([0, 0, 0, 2]),
    )
    results = {
        kind: evaluate(
            lambda u, b, i, kind=kind: ascend.ScatterOp(kind, u, b, [i]), updates, base, rows
        ).tolist()
        for kind in Update
    }
    assert results == {Update.REPLACE: [1, 0, 7], Update.ADD: [2048, 0, 7]}


@pytest.mark.parametrize(("index", "negative"), [(5, True), (-6, True), (-1, False), (2**40, False)])
def test_an_index_out_of_range_is_named(index, negative):
    table, indices = np.zeros((2, 5), np.float32), np.array([[0, 4], [index, 1]])
    message = rf"index {index} at position \[1, 0\] is out of range for axis 1, which has 5 elements"
    with pytest.raises(api.InputError, match=message):
        evaluate(lambda x, i: ascend.GatherOp(x, [i], 1, negative), table, indices)


def test_an_average_divides_by_the_taps_that_count():
    def averages(**options):
        def make(x):
            return ascend.PoolOp(Pooling.AVERAGE, x, [3], stride=[2], padding=[(1, 1)], **options)

        return evaluate(make, f32([[[6, 6, 6, 6]]])).ravel().tolist()

    assert averages() == [6, 6]
    assert averages(count_padding=True) == [4, 6]
    assert averages(count_padding=True, ceil_mode=True) == [4, 6, 3]


def test_a_query_that_sees_no_key_gives_zeros():
    x, mask = np.ones((1, 1, 2, 4), np.float16), np.array([False, True]).reshape(1, 1, 2, 1)
    text = program(lambda q, m: ascend.AttentionOp(q, q, q, 1.0, mask=m), x, mask)
    for source in (text, decomposed(text)):
        assert api.evaluate(source, x, mask)[0][0, 0].tolist() == [[0] * 4, [1] * 4]


@pytest.mark.parametrize("count", [0, 5, 2049, 2**22 + 3])
def test_composites_decompose_before_their_sizes_are_bound(count):
    builder = GraphBuilder("test")
    x = builder.argument("x", [symbol("n")], Element.F32)
    ops = ascend.IotaOp(symbol("n")), ascend.RmsNormOp(x, 0, 0.0)
    module = decomposed(builder.finish([builder.add(op).result for op in ops]))
    positions, normalised = api.evaluate(module, np.full(count, 2, np.float32))
    assert np.array_equal(positions, np.arange(count))
    assert (normalised == 1).all()


@pytest.mark.parametrize("seed", range(60))
def test_decomposing_a_random_graph_keeps_its_results(seed):
    elements = load_soc(ARCHITECTURES[-1]).types if seed % 3 == 0 else COMMON
    graph = random_graph(
        seed, elements, families=list(FAMILIES), products=("f16", "bf16", "f32", "i8"), max_count=3_000
    )
    results = (api.evaluate(source, *graph.inputs) for source in (decomposed(graph.text), graph.text))
    assert_same_results(graph.text, *results)


@pytest.mark.parametrize("seed", range(15))
def test_the_device_equals_the_reference_on_a_random_elementwise_graph(seed):
    soc = load_soc(ARCHITECTURES[seed % len(ARCHITECTURES)])
    graph = random_graph(
        seed, soc.types if seed % 3 == 0 else COMMON, families=["elementwise"], max_count=2_000
    )
    assert_device_agrees(graph.text, graph.inputs, soc=soc.name)


def test_bytes_are_read_as_a_narrower_and_a_wider_type():
    builder, x = GraphBuilder("test"), np.arange(24, dtype=np.int16).reshape(4, 6)
    negated = builder.add(
        ascend.NegOp(builder.transpose(builder.argument("x", x.shape, Element.I16), [1, 0]))
    ).result
    results = [
        builder.add(ascend.ReinterpretOp(negated, [48 // to.size], to)).result
        for to in (Element.UI8, Element.I32)
    ]
    outputs = api.compile(builder.finish([*results, builder.flip(results[1], [0])])).run(x).outputs
    flat = -x.T.ravel()
    assert_same_bits(outputs, [flat.view(np.uint8), flat.view(np.int32), flat.view(np.int32)[::-1]])


@pytest.mark.parametrize("soc", ARCHITECTURES)
@pytest.mark.parametrize(
    "element", [Element.I1, Element.UI8, Element.I32, Element.I64, Element.F16, Element.F32], ids=str
)
def test_elementwise_ops_give_their_bits_on_edge_values(element, soc):
    def ops(a, b, condition):
        unary = ascend.NotOp, ascend.FloorOp, ascend.CeilOp, ascend.RoundOp, ascend.ErfOp
        return [
            *(ascend.CompareOp(predicate, a, b) for predicate in Predicate),
            ascend.SelectOp(condition, a, b),
            *(kind(a) for kind in unary if kind.accepts(element)),
            *(kind(a, b) for kind in (ascend.AndOp, ascend.OrOp, ascend.XorOp) if kind.accepts(element)),
        ]

    values = edge_values(element)
    a, b = np.tile(values, 3), np.concatenate([values, np.roll(values, 1), values[::-1]])
    inputs = [a, b, np.arange(a.size) % 3 == 0]
    assert_device_agrees(program(ops, *inputs), inputs, soc=soc)


def test_pow_has_the_special_cases_of_c_and_keeps_its_tolerance_for_each_element():
    special = f32([0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 2.5, 2**24, 1e-40, 1e30, -1e30, INF, -INF, NAN])
    rng = np.random.default_rng(0)
    bases = np.exp(rng.uniform(-20, 20, 2000))
    ordinary = bases, rng.uniform(-85, 85, 2000) / np.log(bases)
    x, y = (
        cast(np.concatenate(parts), Element.F32) for parts in zip(all_pairs(special), ordinary, strict=True)
    )
    text = program(ascend.PowOp, x, y)
    (actual,), (expected,) = api.compile(text).run(x, y).outputs, api.evaluate(text, x, y)
    np.testing.assert_allclose(actual, expected, rtol=2**-15, atol=1e-44)
    assert np.array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))
