"""`report.kernels` and `xdsl-ascend profile` on IR. test/peers/test_profile_models.py has the other kinds of model."""

import csv
import json
import sys

import numpy as np
import pytest
from programs import KERNEL, command, negation
from xdsl_ascend import api
from xdsl_ascend.api.reports.kernel_table import merged_path


def products(rows, features, count=1, element="f16"):
    """`count` products in a chain, each with a weight of its own."""
    x, w = (f"!ascend.tensor<[{extent}, {features}], {element}>" for extent in (rows, features))
    weights = "".join(f", %w{at}: {w} {{ascend.weight}}" for at in range(count))
    body = "".join(
        f"  %x{at + 1} = ascend.matmul %x{at}, %w{at} : ({x}, {w}) -> {x}\n" for at in range(count)
    )
    return f"func.func @chain(%x0: {x}{weights}) -> {x} {{\n{body}  func.return %x{count} : {x}\n}}\n"


@pytest.fixture
def profile(tmp_path):
    def run(text, *words):
        (tmp_path / "p.mlir").write_text(text)
        status, out, err = command("profile", tmp_path / "p.mlir", *words)
        assert status == 0, err
        return json.loads(out) if "--json" in words else out

    return run


@pytest.mark.parametrize(("form", "flops"), [("count 64", 256), ("repeats 1 mask 10", 40)])
def test_flops_are_those_of_the_instructions(form, flops):
    program = api.compile(KERNEL.replace("count 64", form))
    (kernel,) = program.run(np.ones(256, np.float32)).report.kernels
    assert (kernel.name, kernel.source, kernel.cores, kernel.flops) == ("double", "<text>:3:3", 2, flops)
    assert (kernel.gm_read_bytes, kernel.gm_write_bytes) == (1024, 1024)
    assert list(kernel.busy) == ["V", "MTE2", "MTE3"]
    assert program.estimate().kernels == (kernel,)


def test_an_estimate_counts_the_iterations_that_it_skips():
    (kernel,) = api.compile(products(4096, 4096)).estimate().kernels
    assert kernel.flops == 2 * 4096**3
    assert kernel.peak_tflops == pytest.approx(2 * 16**3 * 24 * 1.8e9 / 1e12)
    assert kernel.flops / kernel.time_us / 1e6 / kernel.peak_tflops <= kernel.busy["M"] <= 1


def test_a_time_is_fitted_only_for_the_kinds_of_instruction_that_were_timed():
    reports = [api.compile(text).estimate() for text in (negation(64), products(16, 16), negation(64, "f64"))]
    assert [report.time_basis for report in reports] == ["fitted", "assumed", "assumed"]
    assert [report.kernels[0].assumed_kinds for report in reports] == [(), ("cube",), ("aicpu",)]


@pytest.mark.parametrize(
    ("text", "bound"),
    [(negation(8), "launch"), (products(1, 4096), "memory"), (products(4096, 1024, element="f32"), "cube")],
    ids=["launch", "memory", "cube"],
)
def test_what_bounds_a_kernel(profile, text, bound):
    assert profile(text, "--json")[0]["kernels"][0]["bound"] == bound


def test_text_json_and_csv_agree_for_chips_side_by_side(profile):
    text, chips = products(64, 256, 3, "bf16"), ("--soc", "910B2,310P3,950PR_9589")
    first, refused, last = profile(text, *chips, "--json")
    assert "has no bf16" in refused["error"]
    lines, shown = list(csv.DictReader(profile(text, *chips, "--csv").splitlines())), profile(text, *chips)
    for entry, line in zip((first, last), lines, strict=True):
        (row,) = entry["kernels"]
        assert (row["calls"], row["flops"], row["share"]) == (3, 3 * 2 * 64 * 256**2, pytest.approx(1))
        assert (entry["memory"]["weights_bytes"], entry["memory"]["other_bytes"]) == (
            3 * 2 * 256**2,
            4 * 64 * 256,
        )
        assert (line["soc"], float(line["time_us"])) == (entry["soc"], row["time_us"])
        assert f"{entry['time_us']:.2f} us" in shown
    assert shown.splitlines()[2].split() == ["chip", "Ascend910B2", "Ascend950PR_9589"]
    assert "Ascend310P3 cannot take this model" in shown


def test_a_model_that_does_not_fit_gets_its_table_but_cannot_run(profile, tmp_path):
    (chip := tmp_path / "small.toml").write_text('extends = "Ascend910B2"\n[capacity]\ngm = 1048576\n')
    shown = profile(negation(1 << 19), "--soc", chip)
    assert "4.0 MiB of 1.0 MiB: DOES NOT FIT by 3.0 MiB" in shown
    assert "p.mlir:2" in shown
    with pytest.raises(api.CompileError, match="needs 4,194,304 bytes of gm"):
        api.compile(negation(1 << 19), soc=chip, must_fit=False).run(np.zeros(1 << 19, np.float32))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["p.mlir", "--tokens", 4], "--tokens applies to a Hugging Face model"),
        (["p.mlir", "--json", "--csv"], "not allowed with"),
        (["p.mlir", "--report", "p.mlir"], "names the same file as the program"),
        (["p.mlir", "--report", "r.html", "--soc", "910B2,910B4"], "show one chip"),
        (["missing.mlir"], "missing.mlir: error"),
        (["some/model", "--soc", "911"], "unknown chip"),
        (["some/model", "--dtype", "int3"], "invalid choice"),
        (["some/model", "--size", "n=1"], "--size applies to a file"),
        (["some/model"], "pip install torch transformers"),
        (["model.pt2"], "pip install torch"),
    ],
)
def test_bad_input(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for package in ("torch", "transformers"):
        monkeypatch.setitem(sys.modules, package, None)
    (tmp_path / "p.mlir").write_text(negation())
    status, out, err = command("profile", *words)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize(
    ("paths", "merged"),
    [
        (["h.0.mlp", "h.0.mlp", ""], "h.0.mlp"),
        (["h.0.fc1", "h.11.fc1"], "h.*.fc1"),
        (["h.0.attn.k_proj", "h.0.attn.v_proj", "h.1.attn.k_proj"], "h.*.attn.{k_proj,v_proj}"),
        (["a", "b", "c", "d"], "{a,b,c,...}"),
    ],
)
def test_the_modules_of_equal_kernels(paths, merged):
    assert merged_path(paths) == merged
