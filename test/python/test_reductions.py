"""Reductions: that they are right under any schedule, and what they promise about launches and traffic."""

import re
from random import Random

import numpy as np
import pytest
from agreement import ARCHITECTURES, assert_device_agrees, assert_same_bits
from graphs import COMMON, random_graph
from sketch import cat, sketch
from xdsl_ascend import api
from xdsl_ascend.api.source import load_module, new_context, print_module
from xdsl_ascend.dialects import fusion
from xdsl_ascend.dialects.signature import entry_function
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.hardware.units import Memory
from xdsl_ascend.lowering.ascend_to_fusion.conversion import AscendToFusionPass


def small_numbers(text, seed=0):
    """Whole numbers, whose sums are the same in any order."""
    rng, types = np.random.default_rng(seed), entry_function(load_module(text)).function_type.inputs
    return [rng.integers(-3, 4, each.static_shape).astype(each.element.dtype) for each in types]


def fused(text, soc):
    AscendToFusionPass(soc=soc).apply(new_context(), module := load_module(text))
    return module, [group for launch in fusion.launches(module) for group in launch.groups]


@pytest.mark.parametrize("seed", range(15))
def test_the_device_equals_the_reference_on_a_random_graph(seed):
    soc, rng = load_soc(ARCHITECTURES[seed % len(ARCHITECTURES)]), Random(seed)
    elements = soc.types if seed % 3 == 0 else COMMON
    graph = random_graph(seed, elements, families=["reductions"], steps=4, max_count=3_000)
    small_ub = {"ub_reserve": soc.capacity[Memory.UB] - 32_768}
    options = rng.choice([{}, {"optimize": False}, {"cores": 1}, small_ub])
    assert_device_agrees(graph.text, graph.inputs, soc=soc.name, **options)


def two_reductions(x, axes):
    centred = x - x.reduce("max", *axes)
    return centred - centred.reduce("add", *axes), centred.reduce("min", *axes), -x


@pytest.mark.parametrize("seed", range(20))
def test_any_schedule_is_kept_or_refused_and_gives_the_same_bits(seed):
    soc, rng = load_soc(ARCHITECTURES[seed % len(ARCHITECTURES)]), Random(seed)
    shape = [rng.choice([2, 3, 9, 20]) for _ in range(rng.randrange(3))]
    shape.insert(rng.choice([0, len(shape)]), rng.choice([5, 64, 77, 300]))
    axes = sorted(rng.sample(range(len(shape)), rng.randint(1, len(shape))))
    is_running = rng.random() < 0.25
    text = sketch(
        lambda x: x.cumsum(axes[0]) - x.reduce("max", axes[0]) if is_running else two_reductions(x, axes),
        (rng.choice(["f32", "f32", "i32", "i16"]), *shape),
    )
    module, groups = fused(text, soc.name)
    for group in (group for group in groups if group.reduction_axes):
        tile = tuple(max(-(-extent // rng.choice([1, 1, 2, 3, 7])), 1) for extent in group.extents)
        group.schedule = fusion.Schedule(
            tile=tile, buffers=rng.choice([None, 1, 3]), split=rng.choice([None, None, 1, 2, 3])
        )
    steered, inputs = print_module(module), small_numbers(text, seed)
    expected = api.evaluate(text, *inputs)
    assert_same_bits(api.evaluate(steered, *inputs), expected)
    try:
        program = api.compile(steered, strict=True)
    except api.CompileError as error:
        if not re.search(r"split = [23] cannot work|tile = .* bytes of UB", str(error)):
            raise
    else:
        assert_same_bits(program.run(*inputs).outputs, expected)


SHAPES = {
    "rows of one": (lambda x: x.reduce("add", 1), ("f16", 100, 1)),
    "empty rows": (lambda x: x.reduce("max", 1), ("i32", 5, 0)),
    "rows of three": (lambda x: x - x.reduce("min", 1), ("f32", 700, 3)),
    "columns": (lambda x: x.reduce("add", 0), ("f16", 600, 77)),
    "a row longer than UB": (lambda x: x - x.reduce("max", 1), ("f32", 1, 70_001)),
    "a joined row": (lambda a, b: cat([a, -b], 1).reduce("max", 1), ("f16", 40, 33), ("f16", 40, 7)),
    "a transposed operand": (lambda x: x.T.reduce("add", 1, 2), ("i8", 40, 5, 13)),
    "the first of equals": (lambda x: x.argmax(1, "i32"), ("f16", 9, 1000)),
    "a running sum": (lambda x: x.cumsum(1), ("i16", 5, 300)),
}


@pytest.mark.parametrize("soc", ["Ascend910A", "Ascend910B2", "Ascend950PR_9589"])
@pytest.mark.parametrize("name", SHAPES)
def test_each_method_is_one_launch(name, soc):
    text = sketch(*SHAPES[name])
    report = assert_device_agrees(text, small_numbers(text), soc=soc).estimate()
    assert (report.launches, report.aicpu_tasks) == (1, 0)


def test_a_long_running_sum_is_taken_in_blocks():
    text = sketch(lambda x: x.cumsum(1), ("f32", 2, 20_001))
    program, inputs = api.compile(text, strict=True), small_numbers(text)
    assert_same_bits(program.run(*inputs).outputs, [inputs[0].cumsum(1)])
    assert any(128 in group.extents for group in fused(text, "910B2")[1])


@pytest.mark.parametrize("soc", ARCHITECTURES)
def test_extremes_keep_nan_and_the_order_of_zeros(soc):
    x = np.full((4, 150), -0.0, np.float32)
    x[1, 149], x[2, 70], x[3, 5], x[3, 9] = 0.0, np.nan, np.nan, np.nan
    text = sketch(lambda x: (x.reduce("max", 1), (-x).reduce("min", 1), x.argmax(1)), ("f32", 4, 150))
    peaks = np.array([[-0.0], [0.0], [np.nan], [np.nan]], np.float32)
    outputs = api.compile(text, soc=soc).run(x).outputs
    assert_same_bits(outputs, [peaks, -peaks, np.array([[0], [0], [70], [5]])])


def test_a_sum_of_halves_does_not_overflow_on_the_way():
    x = np.array([[60_000] * 200 + [-60_000] * 200 + [1]], np.float16)
    (total,) = api.compile(sketch(lambda x: x.reduce("add", 1), ("f16", *x.shape))).run(x).outputs
    assert total.item() == 1


def test_a_residual_and_its_norm_read_their_inputs_once():
    def layer(x, residual, weight):
        return (total := x + residual), total.rms_norm(weight)

    rows = ("f16", 4096, 1024)
    report = api.compile(sketch(layer, rows, rows, ("f16", 1024))).estimate()
    assert report.launches == 1
    assert report.gm_read_bytes < 1.02 * 2 * 4096 * 1024 * 2


def test_a_residual_stream_is_not_added_up_again_in_each_layer():
    def model(x, weight, matrix):
        for _ in range(6):
            x = x + x.rms_norm(weight) @ matrix
        return x

    text = sketch(model, ("f16", 16, 64), ("f16", 64), ("f16", 64, 64))
    reads = [len(group.reads) for group in fused(text, "910B2")[1] if group.unit is fusion.Unit.VECTOR]
    assert reads == [2, 3, 3, 3, 3, 3]


def test_few_long_rows_are_split_among_the_cores_of_one_launch():
    program = api.compile(sketch(lambda x: x.softmax(1), ("f32", 2, 150_000)))
    assert program.estimate().launches == 1
    assert program.ir.count("tiling.sync_all") == 2


@pytest.mark.parametrize("soc", ["Ascend310P3", "Ascend910B2", "Ascend950PR_9589"])
def test_long_integers_wrap_and_stay_off_the_ai_cpu(soc):
    x = np.random.default_rng(0).integers(-(2**63), 2**63, (3, 21))
    x[1] = x[1] % 2**32 - 2**32  # the high halves tie
    text = sketch(
        lambda x: (x.reduce("add", 1), x.reduce("max", 1), x.reduce("min", 1), x.cumsum(1)), ("i64", *x.shape)
    )
    for optimize in (True, False) if soc == "Ascend910B2" else (True,):
        assert assert_device_agrees(text, [x], soc=soc, optimize=optimize).estimate().aicpu_tasks == 0


def test_a_long_sum_is_split_even_if_its_largest_tile_fills_ub():
    text = sketch(lambda x: x.reduce("add", 0), ("f32", 78_643_200))
    assert api.compile(text, soc="Ascend910B1").estimate().kernels[0].cores == 48


@pytest.mark.parametrize("shape", [(16, 4), (4, 16), (8, 8), (3, 5, 4)])
@pytest.mark.parametrize("rows", [1, 6])
def test_a_row_that_is_a_transposed_block_is_read_in_memory_order(shape, rows):
    def flattened(x):
        return x.permute(0, *range(len(shape), 0, -1)).reshape(rows, int(np.prod(shape))).reduce("add", 1)

    text = sketch(flattened, ("f32", rows, *shape))
    assert_device_agrees(text, small_numbers(text))
    ((read,),) = (group.reads for group in fused(text, "Ascend910B2")[1])
    assert list(read.access.strides) == sorted(read.access.strides, reverse=True)


def test_a_merge_of_parts_with_more_axes_than_it_has():
    def centred(x):
        x = x.reshape(8, 4, 2)[:, ::-1].permute(1, 0, 2)
        x = cat([x, -x], 1).reshape(128)
        return x - x.reduce("min", 0)

    text = sketch(centred, ("f32", 64))
    assert_device_agrees(text, small_numbers(text))


def test_nested_merges_still_fit_once_their_methods_are_recorded():
    def nested(x):
        x = -cat([x, -x[:, :123]], 1)
        y = cat([x, -x[:, :44]], 1).reshape(885, 3)
        y = y - y.reduce("min", 0)
        return x.argmax(1, "i32"), cat([y, -y[:, :1]], 1).reshape(-1).reduce("max", 0)

    assert api.compile(sketch(nested, ("f32", 9, 128)), soc="950PR_9589").estimate().aicpu_tasks == 0
