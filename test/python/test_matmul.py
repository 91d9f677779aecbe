"""Products of matrices in `gm`: right on awkward cases, fused as promised, and steered by their schedules."""

import re

import numpy as np
import pytest
from agreement import ARCHITECTURES, assert_device_agrees
from graphs import random_graph
from random_products import assert_exact, random_product, random_schedule, scheduled
from sketch import cat, sketch
from xdsl_ascend import api
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.interpreter.device.timing import launch as launch_timing


@pytest.mark.parametrize("seed", range(10, 25))
def test_the_device_equals_the_reference_on_a_random_product(seed):
    text, options = random_product(seed)
    assert_exact(text, **options)


@pytest.mark.parametrize("seed", range(15))
def test_the_device_equals_the_reference_on_a_random_graph_with_products(seed):
    soc = load_soc(ARCHITECTURES[seed % len(ARCHITECTURES)])
    graph = random_graph(seed, families=["matmul"], products=soc.matmul_types, steps=4, max_count=2_000)
    assert_device_agrees(graph.text, graph.inputs, soc=soc.name, strict=True)


@pytest.mark.parametrize("seed", range(10))
def test_a_random_schedule_is_kept_and_changes_no_result(seed):
    text, given = random_schedule(seed)
    remarks = "\n".join(assert_exact(text).remarks)
    assert [field for field in given if field not in remarks] == []


X, W, ROW, Y = ("f16", 96, 64), ("f16", 128, 64), ("f16", 128), ("f16", 96, 128)
LAUNCHES = {
    "bias and relu": (["cube"], lambda x, w, b: x.matmul(w.T, b).apply("relu"), X, W, ROW),
    "cast": (["cube"], lambda x, w: x.matmul(w.T, to="f32").to("f16"), X, W),
    "heads": (["cube"], lambda x, w: (x @ w.T).reshape(96, 2, 64).permute(1, 0, 2), X, W),
    "concat": (["cube", "cube"], lambda x, w, v: cat([x @ w.T, x @ v.T], 1), X, W, W),
    "residual": (["mixed"], lambda x, w, y: x @ w.T + y, X, W, Y),
    "gate": (["cube", "mixed"], lambda x, w, v: (x @ w.T).apply("relu") * (x @ v.T), X, W, W),
}


@pytest.mark.parametrize("name", LAUNCHES)
def test_what_follows_a_product_costs_no_launch(name):
    kinds, *graph = LAUNCHES[name]
    assert re.findall(r'tiling.launch "\w+" (\w+)', assert_exact(sketch(*graph)).ir) == kinds


def test_equal_launches_have_workspace_of_their_own():
    program = assert_exact(sketch(lambda x, w, v, y, z: (x @ w.T + y, x @ v.T + z), X, W, W, Y, Y))
    assert "scheduled like the equal launch" in "\n".join(program.remarks)
    assert program.ir.count("tiling.workspace") == 2


@pytest.mark.parametrize("soc", ["Ascend310P3", "Ascend910B2"])
def test_a_deep_product_splits_k_over_the_cores(soc):
    program = assert_exact(sketch(lambda a, b: a.T @ b, ("f16", 16384, 16), ("f16", 16384, 32)), soc=soc)
    assert re.search(r"k in \d+ parts", program.ir)
    assert program.estimate().launches == 1


@pytest.mark.parametrize(
    ("soc", "m", "k", "n", "kept"),
    [
        ("Ascend910A", 4000, 3, 3, "right"),
        ("Ascend310B1", 2000, 20, 10, "right"),
        ("Ascend310B1", 8, 24, 3000, "left"),
    ],
)
def test_the_small_operand_of_a_thin_product_is_loaded_once(soc, m, k, n, kept):
    program = assert_exact(sketch(lambda a, b: a @ b, ("f16", m, k), ("f16", k, n)), soc=soc, cores=1)
    assert f"the {kept} operand stays in L1" in program.ir
    assert "move_scalar" not in program.ir


def test_a_product_fits_a_small_ub():
    text = sketch(lambda x, w, y: x @ w.T + y, X, W, Y)
    small = f"builtin.module attributes {{ascend.ub_reserve = {262144 - 8192} : i64}}"
    assert (
        assert_exact(text.replace("builtin.module", small), soc="Ascend310P3").estimate().ub_peak_bytes
        <= 8192
    )


def test_a_kernel_does_not_grow_with_the_data():
    texts = (sketch(lambda a, b: a @ b, ("f16", n, n), ("f16", n, n)) for n in (4096, 32768))
    small, large = (api.compile(text).ir.count("\n") for text in texts)
    assert large <= 1.2 * small


def test_one_row_is_bound_by_reading_its_weights():
    report = api.compile(sketch(lambda a, b: a @ b.T, ("f16", 1, 4096), ("f16", 14336, 4096))).estimate()
    assert report.time_us < 1.1 * 14336 * 4096 * 2 / load_soc("Ascend910B2").timing.memory_read_gbps / 1000


def test_a_type_that_the_cube_lacks_names_the_chips_that_have_it():
    with pytest.raises(
        api.CompileError, match=r"multiplies f16, i8, not f32; the chips that do are .*Ascend910B2"
    ):
        api.compile(sketch(lambda a: a @ a, ("f32", 8, 8)), soc="Ascend910A")


@pytest.mark.parametrize(
    ("soc", "fields", "message"),
    [
        ("910B2", "cores = 25", "cores = 25 is too many: Ascend910B2 has 24 cube cores"),
        ("910B2", "tile = [256, 256, 64]", "needs 262,144 bytes of L0C, and Ascend910B2 has 131,072"),
        ("910B2", "tile = [128, 256, 512], buffers = 2", "needs 786,432 bytes of L1"),
        ("910B2", "inner_tile = [16, 256, 128], inner_buffers = 2", "needs 131,072 bytes of L0B"),
        ("910B2", "tile = [16, 16, 24]", "cuts k within a fractal; use a multiple of 16"),
        ("910B2", "tile = [32, 32, 32], inner_tile = [16, 32, 32]", "must have the m and the n of tile"),
        ("910B2", "tile = [32, 32, 256], split = 3", "split = 3 is more than the 2 loads"),
        ("910B2", "tile = [32, 32, 32], split = 1, vector_tile = [5, 32]", "and divide it evenly"),
        ("910B2", "order = [1, 0, 2]", "band orders its tiles"),
        ("310P3", "unit_flag = 1", "Ascend310P3 has no unit flag"),
        ("310B1", "split = 2", "Ascend310B1 has no barrier across cores"),
    ],
)
def test_a_schedule_that_cannot_work_is_refused(soc, fields, message):
    text = sketch(lambda a, b: a @ b + a, ("f16", 512, 512), ("f16", 512, 512))
    with pytest.raises(api.CompileError, match=re.escape(message)):
        api.compile(scheduled(text, soc, fields))


def test_an_estimate_keeps_the_balance_between_a_product_and_its_epilogue(monkeypatch):
    monkeypatch.setattr(launch_timing, "WHOLE_LAUNCH", 0)
    text = sketch(lambda a, b: (a @ b.T).apply("gelu"), ("f16", 640, 1024), ("f16", 128, 1024))
    text = scheduled(text, "950PR_9589", "cores = 1, tile = [32, 128, 16], split = 1")
    report = (
        api.compile(text)
        .run(np.zeros((640, 1024), np.float16), np.zeros((128, 1024), np.float16), check=False)
        .report
    )
    assert api.compile(text).estimate().time_us == pytest.approx(report.time_us, rel=0.03)
