"""Programs that only move data stay near the modelled time of a copy, on every architecture."""

import re
from functools import cache
from math import prod

import pytest
from agreement import ARCHITECTURES, assert_device_agrees, assert_same_bits
from layouts import inputs_for, random_layout
from sketch import cat, sketch
from xdsl_ascend import api


@cache
def copy_us(size, soc):
    return api.compile(sketch(lambda x: x, ("f16", size // 2)), soc=soc).estimate().time_us


def times_a_copy(text, size, soc):
    return api.compile(text, soc=soc).estimate().time_us / copy_us(size, soc)


def strided_store(shape, strides, offset, count, element="f16", donated=False):
    x, base = f"!ascend.tensor<{shape}, {element}>", f"!ascend.tensor<[{count}], {element}>"
    return f"""
        func.func @store(%x: {x}, %base: {base}{" {ascend.donated}" * donated}) -> {base} {{
          %y = ascend.as_strided_scatter %x into %base offset {offset} strides {strides} : ({x}, {base}) -> {base}
          func.return %y : {base}
        }}"""


@pytest.mark.parametrize("soc", ARCHITECTURES)
@pytest.mark.parametrize("donated", [False, True])
def test_a_store_into_every_second_element(soc, donated):
    text = strided_store([500_000], [2], 1, 1_000_000, donated=donated)
    assert times_a_copy(text, 2_000_000, soc) < 8


def test_a_limit_on_scratch_does_not_win_a_tie():
    text = strided_store([969_148], [2], 1, 1_938_296, "f32")
    assert times_a_copy(text, 4 * 1_938_296, "Ascend910B2") < 8


STORES = {
    "with base before and after": ([300], [3], 70, 1100),
    "that ends the base within a gap": ([300], [3], 2, 900 + 1),
    "whose last gap is cut off": ([300], [3], 0, 898),
    "backwards": ([300], [-2], 601, 603),
    "of rows that end within a gap": ([90, 3], [5, 2], 1, 451),
    "of transposed runs": ([3, 200], [1, 7], 5, 1401),
    "of interleaved axes": ([3, 200], [2, 3], 0, 602),
    "of runs far apart": ([130], [700], 3, 91_000),
}


@pytest.mark.parametrize("soc", ["Ascend910A", "Ascend950PR_9589"])
@pytest.mark.parametrize("case", STORES)
def test_a_strided_store(case, soc):
    text = strided_store(*STORES[case])
    assert_device_agrees(text, inputs_for(text), soc=soc)


def test_a_strided_store_into_a_donated_base():
    text = strided_store([300], [3], 70, 1100, donated=True)
    program, inputs = api.compile(text), inputs_for(text)
    expected = api.evaluate(text, *inputs)
    assert_same_bits(program.run(*inputs).outputs, expected)
    assert program.estimate().gm_write_bytes == 2 * 2 * 898  # the span, to workspace and back


def test_a_mirrored_image_without_gather():
    text = sketch(lambda x: x[:, ::-1], ("ui8", 1080, 1920, 3))
    assert times_a_copy(text, 1080 * 1920 * 3, "Ascend910A") < 8


@pytest.mark.parametrize("shape", [("ui8", 1, 1001, 3), ("f16", 2, 515, 1), ("f32", 1, 4099, 1)])
def test_a_mirror_by_transposes(shape):
    text = sketch(lambda x: x[:, ::-1], shape)
    assert "by transpose" in assert_device_agrees(text, inputs_for(text), soc="Ascend910A", cores=1).ir


FEW_ROWS = {
    "a transpose of 32 bits": (lambda x: x.T, "f32", (100,)),
    "a cropped transpose": (lambda x: x[:, :, 1:].permute(2, 1, 0), "f32", (16, 16)),
    "every second short run of long rows": (lambda x: x[:, ::2], "f16", (627, 13)),
    "mirrored long rows": (lambda x: x[:, ::-2], "f32", (7, 471)),
}


@pytest.mark.parametrize("case", FEW_ROWS)
def test_tiles_of_few_rows_are_transposed_along_an_inner_axis(case):
    function, element, row = FEW_ROWS[case]
    large, small = (
        sketch(function, (element, count // prod(row) + 1, *row)) for count in (1_000_000, 50_000)
    )
    assert times_a_copy(large, 2_000_000, "Ascend910A") < 8
    assert_device_agrees(small, inputs_for(small), soc="Ascend910A", cores=2)


def side_by_side(*parts):
    return cat(list(parts), 1)


AWKWARD_ROWS = {
    "odd rows of bytes, mirrored": (lambda x: x[:, ::-1], "Ascend910A", "ui8", [(33,)]),
    "odd rows of bytes, joined": (lambda x: cat([x, x[:, :11]], 1), "Ascend910B2", "ui8", [(33,)]),
    "long odd rows of bytes, joined": (side_by_side, "Ascend910A", "i8", [(511,), (511,)]),
    "rows that only a small tile can gather": (lambda x: x[:, 13:], "Ascend910B2", "f16", [(169,)]),
    "a mirror of long rows": (lambda x: x[:, ::-1], "Ascend910A", "f16", [(5003,)]),
}


@pytest.mark.parametrize("case", AWKWARD_ROWS)
def test_awkward_rows(case):
    function, soc, element, rows = AWKWARD_ROWS[case]
    count = sum(map(prod, rows)) * (2 if element == "f16" else 1)
    large, small = (
        sketch(function, *((element, size // count, *row) for row in rows)) for size in (2_000_000, 30_000)
    )
    assert times_a_copy(large, 2_000_000, soc) < 5
    assert_device_agrees(small, inputs_for(small), soc=soc, cores=2)


@pytest.mark.parametrize(
    ("soc", "shape", "step"),
    [("Ascend910B2", (40, 192), 2), ("Ascend310P3", (5000,), 2), ("Ascend950PR_9589", (3, 1024), 4)],
)
def test_every_second_or_fourth_element_is_picked_by_a_pattern(soc, shape, step):
    text = sketch(lambda x: x[..., shape[-1] // 3 + 1 :: step], ("f32", *shape))
    assert "tiling.gather_pattern" in assert_device_agrees(text, inputs_for(text), soc=soc, cores=2).ir


def test_a_transpose_of_ragged_matrices_needs_no_gather():
    text = sketch(lambda x: x[:, :, :28].permute(0, 2, 1), ("f16", 3, 64, 256))
    assert "tiling.gather" not in assert_device_agrees(text, inputs_for(text), cores=1).ir


def test_a_concat_of_equal_members_is_computed_once():
    text = sketch(lambda x: cat([x, x], 1).apply("exp"), ("f32", 8, 64))
    assert assert_device_agrees(text, inputs_for(text), cores=1).estimate().kernels[0].flops == 8 * 64


def test_groups_overlap_on_a_core():
    text = sketch(lambda *parts: cat(list(parts), 0), *(("f16", n) for n in (64, 64, 128, 128, 192, 192)))
    program = assert_device_agrees(text, inputs_for(text), cores=1)
    between_loops = re.findall(r"^ {6}tiling.(\w+)_flag", program.ir.partition("scf.for")[2], re.MULTILINE)
    assert between_loops == ["wait"] * 4  # two ids for each of two neighbours, drained at the end


def test_an_estimate_follows_loops_within_a_tile():
    text = sketch(lambda x: x[::-1], ("f16", 100_000, 10))
    program = api.compile(text, soc="Ascend910A", cores=2)
    large = api.compile(sketch(lambda x: x[::-1], ("f16", 800_000, 10)), soc="Ascend910A", cores=2)
    run = program.run(*inputs_for(text)).report
    assert large.estimate().time_us == pytest.approx(8 * run.time_us, rel=0.1)


@pytest.mark.parametrize("seed", range(10))
def test_random_layouts_agree(seed):
    text, _, _ = random_layout(seed, 20_000)
    assert_device_agrees(text, inputs_for(text), soc=ARCHITECTURES[seed % len(ARCHITECTURES)])


BROADCASTS = {
    "of a row": ((300, 64), (1, 64)),
    "of a row that is no whole repeat": ((300, 72), (1, 72)),
    "along a middle axis": ((3, 40, 128), (3, 1, 128)),
    "of both operands": ((40, 1, 64), (1, 30, 64)),
}


@pytest.mark.parametrize("soc", ["Ascend910A", "Ascend910B2", "Ascend950PR_9589"])
@pytest.mark.parametrize("case", BROADCASTS)
def test_a_broadcast_is_read_in_place(case, soc):
    text = sketch(lambda x, y: x - y, *(("f32", *shape) for shape in BROADCASTS[case]))
    program = assert_device_agrees(text, inputs_for(text), soc=soc)
    assert re.search(r"tiling.vector sub .* repeat_strides \[(0, \d+|\d+, 0), \d+\]", program.ir)


@pytest.mark.parametrize("soc", ["Ascend910B2", "Ascend950PR_9589"])
@pytest.mark.parametrize("shapes", [((50, 128), (50, 1)), ((5, 1, 1), (5, 7, 131)), ((9, 1, 64), (1, 20, 1))])
def test_one_value_for_each_row_is_read_in_place(shapes, soc):
    text = sketch(lambda x, y: x - y, *(("f32", *shape) for shape in shapes))
    program = assert_device_agrees(text, inputs_for(text), soc=soc, cores=2)
    assert re.search(r"tiling.vector sub .* block_strides \[(0, 1|1, 0), 1\]", program.ir)


def test_lanes_get_shorter_before_a_concat_is_stored_part_by_part():
    text = sketch(lambda x: cat([x[:, :1], -x[:, 1:6], x[:, 7:].apply("relu")], 1), ("f32", 8962, 117))
    assert times_a_copy(text, 4 << 20, "Ascend910B2") < 2
