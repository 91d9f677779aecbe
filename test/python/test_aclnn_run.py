"""aclnnCat on the device interpreter."""

import pickle
import re

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl_ascend import api
from xdsl_ascend.api import aclnn
from xdsl_ascend.hardware import catalog
from xdsl_ascend.hardware.description import build_soc

REGBASE = "Ascend950PR_9589"


def numbers(*shape, dtype=np.float16):
    return (np.arange(np.prod(shape)) % 2039).astype(dtype).reshape(shape)


def planned_run(inputs, dim, out, soc=None):
    plan = aclnn.plan_cat(inputs, dim, out, soc=soc)
    report = plan.run(inputs, out)
    np.testing.assert_array_equal(out, np.concatenate(inputs, dim).astype(out.dtype))
    assert report.launches + report.aicpu_tasks == len(plan.steps)
    return plan, report


@pytest.mark.parametrize("soc", ["Ascend910A", "Ascend310P3", "Ascend910B2", REGBASE])
def test_every_step_is_a_launch_and_the_gaps_of_the_output_survive(soc):
    storage = np.full((4, 16), -1, np.float64)
    inputs = [numbers(3, 4).T, numbers(4, 9, dtype=np.float32)[::-1, ::2]]
    plan, _ = planned_run(inputs, 1, storage[:, ::2], soc)
    assert plan.steps == ("Contiguous", "Cast", "Contiguous", "ConcatD", "Cast", "ViewCopy")
    assert (storage[:, 1::2] == -1).all()


def test_strided_route_reads_in_place():
    inputs = [numbers(64, 256)[:, :64], numbers(64, 128)[:, 32:96]]
    out = np.empty((64, 128), np.float16)
    plan, report = planned_run(inputs, 1, out, REGBASE)
    assert (plan.steps, report.workspace_bytes) == (("ConcatD",), 0)
    assert report.gm_read_bytes == report.gm_write_bytes == out.nbytes


@pytest.mark.parametrize("soc", ["Ascend910A", "Ascend910B2", REGBASE])
def test_rows_further_apart_than_a_copy_can_stride(soc):
    x = aclnn.Tensor((2, 16), "f16", strides=(2**32 - 2, 1))
    plan = aclnn.plan_cat([x, x], 1, aclnn.Tensor((2, 32), "f16"), soc=soc)
    assert plan.program.estimate().launches == len(plan.steps)
    assert plan.fused_program.estimate().gm_write_bytes == 128


def test_workspace_is_what_the_device_uses():
    plan, report = planned_run([numbers(40, 32)[:, :16]] * 34, 1, np.empty((40, 544), np.float32))
    assert report.workspace_bytes == plan.workspace_bytes


@pytest.mark.parametrize("rows", [[1] * 33, [3, 900, 1, 40] * 10, [1] * 32 + [90_000]])
def test_concat_v2(rows):
    inputs = [numbers(count, 64) + index for index, count in enumerate(rows)]
    out = np.empty((sum(rows), 64), np.float16)
    plan, report = planned_run(inputs, 0, out)
    assert (plan.steps, report.gm_write_bytes) == (("ConcatDV2",), out.nbytes)


def marked_concat(rows, width=8, dim=0):
    types = [f"!ascend.tensor<[{count}, {width}], f32>" for count in rows]
    shape = [rows[0], width * len(rows)] if dim else [sum(rows), width]
    names, result = [f"%x{index}" for index in range(len(rows))], f"!ascend.tensor<{shape}, f32>"
    return f"""
    func.func @f({", ".join(map(": ".join, zip(names, types, strict=True)))}) -> {result} {{
      %y = ascend.concat {", ".join(names)} dim {dim} {{concat_v2}} : ({", ".join(types)}) -> {result}
      func.return %y : {result}
    }}"""


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.sampled_from([1, 0, 2, 3, 8, 21]), min_size=2, max_size=20).filter(
        lambda r: sum(map(bool, r)) > 1
    ),
    st.integers(1, 5),
    st.integers(1, 8),
)
def test_concat_v2_wherever_cores_and_rounds_cut_the_inputs(rows, cores, blocks):
    inputs = [numbers(count, 8, dtype=np.float32) + index / 32 for index, count in enumerate(rows)]
    program = api.compile(marked_concat(rows), cores=cores, ub_reserve=196_608 - 32 * blocks)
    result = program.run(*inputs)
    np.testing.assert_array_equal(result.outputs[0], np.concatenate(inputs))
    assert "ConcatDV2" in program.ir
    assert (result.report.launches, result.report.gm_write_bytes) == (1, 32 * sum(rows))
    assert program.estimate().gm_read_bytes == result.report.gm_read_bytes


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (marked_concat([2, 2], dim=1), "dim 0, not 1"),
        (marked_concat([8, 1], width=3), "input 1 has 12 bytes"),
    ],
    ids=["axis", "size"],
)
def test_a_concat_that_cannot_take_the_concat_v2_kernel(source, cause):
    with pytest.raises(api.CompileError, match=cause):
        api.compile(source)


def test_concat_v2_is_estimated_without_playing_every_round():
    plan = aclnn.plan_cat([aclnn.Tensor((2**23, 32), "f16")] * 40, 0, aclnn.Tensor((40 * 2**23, 32), "f16"))
    assert plan.tiling.loops * plan.tiling.block_dim > 100_000
    assert api.compile(plan.program.ir, max_instructions=50_000).estimate().gm_write_bytes == 40 << 29


def test_concat_v2_kernel_is_the_same_for_any_inputs():
    kernels = set()
    for count, rows in ((33, 1), (2048, 5000)):
        inputs = [aclnn.Tensor((rows, 16), "f16")] * count
        plan = aclnn.plan_cat(inputs, 0, aclnn.Tensor((rows * count, 16), "f16"))
        ir = plan.program.ir
        assert f"%end_tensor = tiling.table i64 {list(plan.tiling.end_tensor)}" in ir
        assert f"%end_offset = tiling.table i64 {list(plan.tiling.end_offset)}" in ir
        kernels.add(re.search(r"tiling\.alloc.*(?=func\.return)", ir, re.DOTALL)[0])
    assert len(kernels) == 1


def test_output_may_overlap_the_inputs():
    x = numbers(8, 4)
    expected = np.roll(x, 3, 0)
    assert aclnn.cat([x[5:], x[:5]], out=x) is x
    np.testing.assert_array_equal(x, expected)


def test_unusual_arrays():
    records = np.zeros((2, 3), [("tag", "i1"), ("value", "f4")])
    records["value"] = numbers(2, 3)
    inputs = [records["value"], numbers(2, 3, dtype=">f4"), np.broadcast_to(np.float32(7), (2, 3))]
    planned_run(inputs, 0, np.empty((6, 3), ">f4", order="F"))


def test_four_bit_values():
    x = (numbers(3, 8) % 4).astype(ml_dtypes.float4_e2m1fn)
    inputs = [x[:, 1:5], x[:, :2]]
    for dtype in (x.dtype, np.float32):
        out = aclnn.cat(inputs, 1, out=np.empty((3, 6), dtype), soc=REGBASE)
        np.testing.assert_array_equal(out, np.hstack(inputs).astype(dtype))


def test_results_that_cat_makes():
    assert aclnn.cat([numbers(2, dtype=np.int8), numbers(2, dtype=np.uint8)]).dtype == np.int16
    assert aclnn.cat([np.empty((0, 3)), np.empty((0, 2))], 1).shape == (0, 5)
    assert aclnn.cat([np.empty(0)], 5).shape == aclnn.cat([]).shape == (0,)
    assert aclnn.cat([np.float32([3])], out=np.empty((), np.float16)) == 3


def test_a_plan_runs_again_and_pickles():
    x = aclnn.Tensor((4, 3), "f16", strides=(8, 1))
    plan, out = aclnn.plan_cat([x, x], 1, aclnn.Tensor((4, 6), "f32")), np.empty((4, 6), np.float32)
    for a in (numbers(4, 8)[:, :3], numbers(4, 3)):
        plan.run([a, a + 1], out)
        np.testing.assert_array_equal(out, np.hstack([a, a + 1]))
        plan = pickle.loads(pickle.dumps(plan))


def test_a_refused_run_leaves_the_output_alone():
    a, storage = numbers(2, 3), np.zeros(12, np.float16)
    out = storage.reshape(4, 3)
    frozen = out.view()
    frozen.flags.writeable = False
    plan = aclnn.plan_cat([np.broadcast_to(a[0], (2, 3)), a], 0, out)
    row = np.broadcast_to(a[1], (2, 3))
    for inputs, target, cause in [
        ([row], out, "the plan is for 2 inputs, but 1 were given"),
        ([row, None], out, "input 1 is null"),
        ([row, a.astype(np.float32)], out, r"input 1 is \[2, 3\] f32, but the plan is for \[2, 3\] f16"),
        ([row, a.tolist()], out, "input 1 must be a NumPy array or a torch tensor, not list"),
        ([a, a], out, "input 0 has strides"),
        ([row, a], frozen, "read-only"),
        ([row, a], np.ndarray((4, 3), np.float16, storage, 0, (2, 2)), "the output overlaps itself"),
    ]:
        with pytest.raises(aclnn.AclnnError, match=cause):
            plan.run(inputs, target)
    assert not storage.any()


def test_the_op_compiles_to_its_reference_meaning():
    source = """
    func.func @f(%a: !ascend.tensor<[n, 3], i32>, %b: !ascend.tensor<[n, 2], f16>) -> !ascend.tensor<[n, 5], f32> {
      %y = aclnn.cat %a, %b dim -1 : (!ascend.tensor<[n, 3], i32>, !ascend.tensor<[n, 2], f16>) -> !ascend.tensor<[n, 5], f32>
      func.return %y : !ascend.tensor<[n, 5], f32>
    }"""  # noqa: E501
    arrays = np.full((4, 3), 2049, np.int32), numbers(4, 2)
    result = api.compile(source).run(*arrays)
    np.testing.assert_array_equal(result.outputs[0], api.evaluate(source, *arrays)[0])
    assert (result.outputs[0][0, 0], result.report.launches) == (2048, 3)  # rounded in the promoted f16


@pytest.mark.parametrize(
    ("dtype", "steps"), [(np.int32, ("ConcatD", "Cast", "Cast")), (np.int8, ("ConcatD", "Cast"))]
)
def test_strided_route_rounds_as_an_empty_input_promotes(dtype, steps):
    x = (np.arange(32).reshape(4, 8) + 2049).astype(dtype)[:, :3]
    inputs, out = [x, np.empty((4, 0), np.float16), x], np.empty((4, 6), np.float32)
    plan = aclnn.plan_cat(inputs, 1, out, soc=REGBASE)
    plan.run(inputs, out)
    assert (plan.route, plan.steps) == ("Strided", steps)
    np.testing.assert_array_equal(out, np.concatenate([x, x], 1).astype(np.float16))


@pytest.mark.parametrize(
    ("description", "route"),
    [
        (f'extends = "{REGBASE}"\narchitecture = "mine"', "Strided"),
        ('extends = "910B"\narchitecture = "3510"', "Batched"),
        ('extends = "910B"\nhas_strided_concat = true', "Strided"),
    ],
)
def test_routes_follow_features_and_not_the_label(tmp_path, description, route):
    chip = tmp_path / "chip.toml"
    chip.write_text(description)
    x = aclnn.Tensor((4, 3), "f16", strides=(8, 1))
    assert aclnn.plan_cat([x, x], 1, aclnn.Tensor((4, 6), "f16"), soc=str(chip)).route == route


@pytest.mark.parametrize("name", ["Ascend910A", "Ascend910B2", REGBASE])
def test_a_description_without_the_route_keys_keeps_its_routes(name):
    keys = ("has_strided_concat", "has_concat_v2", "concat_batch")
    table = catalog._inherited(name, name) | {"name": name}
    chip = build_soc({key: value for key, value in table.items() if key not in keys}, name)
    assert [getattr(chip, key) for key in keys] == [table[key] for key in keys]
