"""The general lowering: that it is right on any graph, and the properties that its kernels promise."""

import re
from functools import reduce
from itertools import product
from random import Random

import numpy as np
import pytest
from agreement import ARCHITECTURES, assert_device_agrees
from graphs import COMMON, FAMILIES, STEPS, random_graph, random_values
from sketch import cat, sketch, stack
from workloads import WORKLOADS
from xdsl_ascend import api
from xdsl_ascend.api.source import load_module, new_context
from xdsl_ascend.dialects import fusion
from xdsl_ascend.dialects.ascend import ASCEND
from xdsl_ascend.dialects.signature import entry_function
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.lowering.ascend_to_fusion.conversion import AscendToFusionPass

SEEDS = range(120)


def graph_for(seed):
    soc = load_soc(ARCHITECTURES[seed % len(ARCHITECTURES)])
    return soc, random_graph(seed, soc.types if seed % 3 == 0 else COMMON, max_count=5_000)


def agreeing(text, **options):
    types, rng = entry_function(load_module(text)).function_type.inputs, np.random.default_rng(0)
    return assert_device_agrees(
        text, [random_values(rng, t.static_shape, t.element) for t in types], **options
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_the_device_equals_the_reference_on_a_random_graph(seed):
    (soc, graph), rng = graph_for(seed), Random(seed)
    cores, optimize = rng.choice([None, None, 1, min(soc.vector_cores, 5)]), rng.random() < 0.85
    assert_device_agrees(graph.text, graph.inputs, soc=soc.name, cores=cores, optimize=optimize)


def test_the_random_graphs_cover_every_op_but_the_moves_of_the_cube():
    text = "".join(graph_for(seed)[1].text for seed in SEEDS)
    for family, seed in product(FAMILIES, range(20)):
        text += random_graph(seed, families=[family], without=list(STEPS), max_count=100).text
    wanted = {op.name for op in ASCEND.operations} - {"ascend.move"} | {"valid", "origin"}
    assert not {word for word in wanted if f"{word} " not in text}


SMALL_MODELS = {
    "interleave": (lambda a, b: stack([a, -b]), ("f16", 37, 50), ("f16", 37, 50)),
    "bytes to planes": (lambda x: x[..., ::-1].permute(2, 0, 1), ("ui8", 40, 48, 3)),
    "byte matrix": (lambda x: x.permute(1, 0), ("i8", 64, 96)),
    "odd byte matrix": (lambda x: x.permute(1, 0), ("i8", 23, 41)),
    "word matrix": (lambda x: x.permute(0, 2, 1), ("f32", 3, 48, 70)),
    "scale by channel": (lambda x, s: x * s, ("f16", 4, 24, 160), ("f16", 24, 1)),
    "bias by column": (lambda x, b: x + b, ("f32", 300, 13), ("f32", 13)),
    "wide odd rows": (lambda a, b: cat([a, b, a], 1), ("f16", 101, 77), ("f16", 101, 3)),
    "one short column": (lambda a, b: cat([a, b], 1), ("f32", 9, 3001), ("f32", 9, 1)),
    "long reversal": (lambda x: x[::-1], ("i16", 1009, 16)),
    "many thin inputs": (lambda *xs: cat(xs, 1), *(("f16", 40, 1 + i % 3) for i in range(70))),
}


@pytest.mark.parametrize("soc", ARCHITECTURES)
@pytest.mark.parametrize("name", SMALL_MODELS)
def test_each_way_to_rearrange(name, soc):
    report = agreeing(sketch(*SMALL_MODELS[name]), soc=soc).estimate()
    assert (report.launches, report.aicpu_tasks) == (1, 0)


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_model_is_one_launch_that_reads_little_twice(name):
    program = api.compile(WORKLOADS[name].text)
    report = program.estimate()
    assert (report.launches, report.aicpu_tasks) == (1, 0)
    assert (
        report.gm_read_bytes <= 1.5 * sum(tensor.device_bytes for tensor in program.signature.types) + 200_000
    )
    assert "barrier all" not in program.ir


def test_the_text_does_not_grow_with_the_data():
    def lines(rows):
        text = sketch(lambda a, b: cat([a, -b], 1), ("f16", rows, 5), ("f16", rows, 6))
        return api.compile(text).ir.count("\n")

    assert lines(100_000_003) == lines(1_000_003) < 100


def test_many_inputs_of_one_shape_share_their_code():
    def lines(inputs):
        return api.compile(sketch(lambda *xs: cat(xs, 0), *[("f32", 4000)] * inputs)).ir.count("\n")

    assert max(lines(100), lines(1000)) < 50


def test_loads_overlap_the_vector_work_of_the_tile_before():
    (launch,) = api.compile(sketch(lambda x: x.apply("tanh"), ("f32", 100_000)), cores=1).timeline()
    loads, work = ([span for span in launch.spans if span.pipe == pipe] for pipe in ("mte2", "v"))
    assert loads[1].start_us < work[0].end_us


@pytest.mark.parametrize(
    "model",
    [
        (lambda x: x.permute(0, 2, 1), ("f16", 6, 1001, 999)),
        (lambda a, b: cat([a, b], 1), ("f32", 3125, 300), ("f32", 3125, 20)),
        (lambda a, b: cat([a.permute(1, 0), b], 1), ("f16", 768, 1000), ("f16", 1000, 768)),
        (lambda a, b: cat([a, b], 1), ("f16", 768, 1000), ("f16", 768, 1000)),
    ],
    ids=["odd transpose", "short last tile", "transposed member", "unaligned start"],
)
def test_tiles_avoid_slow_copies(model):
    report = api.compile(sketch(*model)).estimate()
    copy = api.compile(sketch(lambda x: x, ("i8", report.gm_write_bytes))).estimate()
    assert report.time_us < 2.5 * copy.time_us


def test_unfused_is_one_launch_for_each_op_that_moves_data():
    text = sketch(lambda x: cat([-x[:, :3], x[:, 3:]], 1).to("f16").permute(1, 0), ("f32", 6, 8))
    assert agreeing(text, optimize=False).estimate().launches == 4
    assert agreeing(text).estimate().launches == 1


def test_a_reshape_that_no_few_boxes_express_goes_through_workspace():
    text = sketch(lambda x: x.permute(1, 0).reshape(101, 97).permute(1, 0), ("f16", 101, 97))
    report = agreeing(text).estimate()
    assert report.launches == 2
    assert report.workspace_bytes >= 101 * 97 * 2


def test_a_chain_deeper_than_the_stack_is_cut():
    text = sketch(lambda x: reduce(lambda y, _: (y + x)[::-1], range(300), x), ("i32", 8))
    assert 1 < agreeing(text).estimate().launches < 50


@pytest.mark.parametrize("cores", [1, 7, 48])
def test_cores_fixes_the_cores_as_far_as_there_is_work(cores):
    for count, expected in ((1 << 20, cores), (8, 1)):
        (launch,) = api.compile(sketch(lambda x: -x, ("f32", count)), cores=cores).timeline()
        assert launch.cores == len({span.core for span in launch.spans}) == expected


def test_tiles_shrink_to_the_ub_that_is_left():
    text = sketch(lambda a, b: cat([a, b], 1).to("f16"), ("f32", 70, 100), ("f32", 70, 45))
    assert agreeing(text, ub_reserve=196_608 - 8192).estimate().ub_peak_bytes <= 8192
    message = r"smallest tile .* needs \d+ bytes of UB, and Ascend910B2 has 196,608 less a reserve of 196,576"
    with pytest.raises(api.CompileError, match=message):
        api.compile(text, ub_reserve=196_576)


def test_rows_too_wide_to_transpose_are_not_moved_byte_by_byte():
    def time_us(width):
        text = sketch(lambda a, b: cat([a, b], 1), *[("i8", 8000, width)] * 2)
        return api.compile(text, soc="Ascend910A").estimate().time_us

    assert time_us(257) < 20 * time_us(256)


def test_a_gather_gives_way_when_its_table_does_not_fit():
    x, base = "!ascend.tensor<[40, 3], i8>", "!ascend.tensor<[365], i8>"
    text = f"""
        func.func @spread(%x: {x}, %base: {base}) -> {base} {{
          %y = ascend.as_strided_scatter %x into %base offset 3 strides [9, 2] : ({x}, {base}) -> {base}
          func.return %y : {base}
        }}"""
    agreeing(text, ub_reserve=196_608 - 4096)


@pytest.mark.parametrize("soc", ["310P3", "910B"])
@pytest.mark.parametrize("limits", ["gap_blocks = 1", "copy_blocks = 128", "padded_bytes = 4095"])
def test_copies_keep_to_the_limits_of_a_users_chip(tmp_path, soc, limits):
    (chip := tmp_path / "chip.toml").write_text(f'extends = "{soc}"\n[limits]\n{limits}')
    text = sketch(lambda a, b: cat([-a, b[:, 16:]], 1), ("f32", 60, 32), ("f32", 60, 40))
    agreeing(text, soc=str(chip), cores=1)


def test_the_compact_copy_goes_with_the_padded_one(tmp_path):
    (chip := tmp_path / "chip.toml").write_text('extends = "950PR_9589"\nhas_padded_copy = false')
    agreeing(sketch(lambda x: x[:, :3], ("f16", 40, 100)), soc=str(chip))


def test_four_bit_values_move_by_halves_of_a_byte():
    text = sketch(lambda a, b: cat([a[:, 1:], b], 1), ("f4E2M1FN", 7, 4), ("f4E2M1FN", 7, 2))
    assert agreeing(text, soc="Ascend950PR_9589").estimate().aicpu_tasks == 0


def test_a_four_bit_value_may_share_its_byte_with_padding():
    agreeing(sketch(lambda x: -x, ("f4E2M1FN", 297)), soc="Ascend950PR_9589", cores=2)


def test_only_what_the_vector_unit_lacks_goes_to_the_ai_cpu():
    program = agreeing(sketch(lambda x: cat([x * x, x], 0), ("f64", 5, 3)))
    assert program.estimate().aicpu_tasks == 1
    assert re.findall(r"tiling\.vector (\w+ \w+)", program.ir) == ["mul f64"]


def test_a_gather_of_bytes_is_cut_where_its_offsets_would_pass_their_range():
    x, y = "!ascend.tensor<[100000], i8>", "!ascend.tensor<[20000], i8>"
    view = f"%y = ascend.view %x from [99999] step [-5] : {x} -> {y}"
    module = load_module(f"func.func @f(%x: {x}) -> {y} {{\n{view}\nfunc.return %y : {y}\n}}")
    AscendToFusionPass(soc="950PR_9589").apply(new_context(), module)
    (group,) = (op for op in module.walk() if isinstance(op, fusion.GroupOp))
    group.schedule = fusion.Schedule(cores=1, tile=(20000,), buffers=1)
    program, data = (
        api.compile(module, strict=True),
        np.random.default_rng(0).integers(-128, 128, 100000, np.int8),
    )
    assert program.ir.count("tiling.gather i8") == 2
    assert np.array_equal(program.run(data).outputs[0], data[::-5])
