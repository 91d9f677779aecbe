"""Attention in one launch: right on awkward cases, fused as promised, and steered by its schedule."""

import re

import numpy as np
import pytest
from agreement import ARCHITECTURES, assert_device_agrees
from graphs import random_graph
from random_attention import assert_close, random_attention, random_inputs
from random_products import scheduled
from sketch import cat, sketch
from xdsl_ascend import api
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.interpreter.device.timing import launch

FUSING = ("Ascend910B2", "Ascend950PR_9589")


def attention(queries, keys, causal=False):
    shapes = (("f16", *shape) for shape in (queries, keys, keys))
    return sketch(lambda q, k, v: q.attend(k, v, 2, causal=causal), *shapes)


@pytest.mark.parametrize("seed", range(6))
def test_the_device_is_close_to_the_reference_on_a_random_attention(seed):
    text, options = random_attention(seed)
    assert_close(text, **options)


@pytest.mark.parametrize("seed", range(5))
def test_the_device_agrees_with_the_reference_on_a_random_graph_with_attention(seed):
    soc = load_soc(ARCHITECTURES[seed % len(ARCHITECTURES)])
    graph = random_graph(seed, families=["attention"], products=soc.matmul_types, steps=3, max_count=2_000)
    assert_device_agrees(graph.text, graph.inputs, soc=soc.name, strict=True)


@pytest.mark.parametrize(
    ("soc", "causal", "fields"),
    [
        (
            FUSING[0],
            True,
            "cores = 1, tile = [1, 1, 40, 64], buffers = 2, split = 1, lead = 1, vector_tile = [8]",
        ),
        (
            FUSING[1],
            False,
            "cores = 5, tile = [1, 1, 120, 64], buffers = 1, split = 2, lead = 3, vector_tile = [24]",
        ),
    ],
)
def test_a_given_schedule_is_kept(soc, causal, fields):
    text = scheduled(attention((1, 2, 190, 24), (1, 1, 150, 24), causal), soc, fields)
    assert fields in "\n".join(assert_close(text).remarks)


def test_the_weights_skip_gm_where_ub_reaches_l1():
    text = attention((1, 2, 100, 32), (1, 2, 150, 32), causal=True)
    fields = "tile = [1, 1, 64, 128], vector_tile = [32]"
    through_gm, on_chip = (assert_close(scheduled(text, soc, fields)).estimate() for soc in FUSING)
    assert on_chip.gm_write_bytes == 2 * 100 * 32 * 2 < through_gm.gm_write_bytes


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("cores = 25", "cores = 25 is more than the 24 cube cores"),
        ("tile = [1, 4, 256, 64]", "must have a number of heads that divides 2"),
        ("tile = [1, 2, 16, 64]", "has several heads, so it must have all 256 queries"),
        ("tile = [1, 1, 16, 100]", "all of them, or a multiple of 64"),
        ("tile = [1, 1, 128, 512], buffers = 2", "needs 819,200 bytes of L1"),
        ("tile = [1, 1, 16, 512], split = 3", "split = 3 is more than the 2 tiles of keys"),
        ("tile = [1, 1, 128, 64], vector_tile = [12]", "or a smaller multiple of 8"),
        ("lead = 5", "lead = 5 must be from 1 to 4"),
        (
            "band = 2",
            "the schedule of an attention has cores, tile, buffers, split, lead, vector_tile, not band",
        ),
    ],
)
def test_a_schedule_that_cannot_work_is_refused(fields, message):
    with pytest.raises(api.CompileError, match=re.escape(message)):
        api.compile(scheduled(attention((1, 4, 256, 128), (1, 2, 1024, 128)), FUSING[0], fields))


@pytest.mark.parametrize("soc", FUSING)
def test_hidden_scores_do_not_count_and_a_wholly_masked_row_gives_zeros(soc):
    shapes = ("f16", 1, 1, 5, 8), ("f16", 1, 1, 70, 8), ("f16", 1, 1, 70, 8), ("i1", 1, 1, 5, 70)
    text = sketch(lambda q, k, v, mask: q.attend(k, v, mask=mask), *shapes)
    _, keys, _, mask = inputs = random_inputs(text)
    keys[..., 3, :], mask[..., 3], mask[..., 2, :] = np.nan, False, False
    (result,) = assert_close(text, inputs, soc=soc).run(*inputs).outputs
    assert np.isfinite(result).all()
    assert not result[..., 2, :].any()


def test_one_token_stacks_its_heads_and_splits_the_keys():
    program = assert_close(attention((1, 4, 1, 32), (1, 1, 5000, 32)))
    assert "4 rows of 4 heads" in program.ir
    assert re.search(r"the keys are split into \d+ parts", program.ir)
    assert program.estimate().launches == 1


def test_heads_are_split_and_merged_without_a_launch():
    def layer(x):
        q, k, v = (x.reshape(2, 9, 6, 16).permute(0, 2, 1, 3)[:, n : n + 2] for n in (0, 2, 4))
        return q.attend(k, v).permute(0, 2, 1, 3).reshape(2, 9, 32)

    assert assert_close(sketch(layer, ("f16", 2, 9, 96))).estimate().launches == 1


def test_a_result_that_is_read_twice_is_stored_as_it_is():
    def layer(x):
        y = x.attend(x, x)
        return y.permute(0, 2, 1, 3), cat([y, x], 2)

    assert assert_close(sketch(layer, ("f16", 1, 2, 9, 16))).estimate().launches == 2


def test_an_argmax_in_the_same_function_leaves_it_whole():
    text = sketch(lambda x: (x.attend(x, x), x.argmax(3)), ("f16", 1, 2, 40, 16))
    assert sorted(each.name for each in api.compile(text).estimate().kernels) == ["argmax", "attention"]


def test_a_head_that_does_not_fit_is_decomposed():
    program = api.compile(attention((1, 1, 4, 4096), (1, 1, 4, 4096)))
    assert "this attention holds all of its scores in gm" in "\n".join(program.remarks)


def test_neither_the_kernel_nor_its_workspace_grows_with_the_tokens():
    small, large = (
        api.compile(attention(*[(1, 8, n, 128)] * 2, causal=True), cores=4).ir for n in (4096, 65536)
    )
    assert large.count("\n") <= 1.1 * small.count("\n")
    assert re.findall(r"workspace \d+", large) == re.findall(r"workspace \d+", small)


def test_an_estimate_times_teams_of_nearly_equal_work_as_one(monkeypatch):
    graph = attention((1, 10, 1024, 64), (1, 10, 1024, 64), causal=True)
    simulated, extrapolate = [], launch._extrapolate
    monkeypatch.setattr(launch, "_extrapolate", lambda *args: simulated.append(1) or extrapolate(*args))
    monkeypatch.setattr(launch, "WHOLE_LAUNCH", 1000)
    quick, teams = api.compile(graph, cores=6).estimate(), len(simulated)
    monkeypatch.setattr(launch, "_stand_ins", lambda work: {})
    each_alone = api.compile(graph, cores=6).estimate()
    assert teams < len(simulated) - teams
    assert quick.time_us == pytest.approx(each_alone.time_us, rel=0.03)
