"""`xdsl-ascend scan`, on small graphs and on a tiny Llama exported from torch."""

import json
import warnings
from graphlib import TopologicalSorter

import numpy as np
import onnx
import pytest
from onnx_models import ramp, write_model
from xdsl_ascend import api
from xdsl_ascend.api import cli
from xdsl_ascend.api.source import print_module
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.interop.onnx.model import load_model
from xdsl_ascend.interop.onnx.parts import cut_parts
from xdsl_ascend.interop.onnx.survey import Surveyor, run_reference

TOKENS = np.arange(8).reshape(1, 8) * 7
DATA_DEPENDENT = """g (float[n] x) => (float[] y) {
    places = NonZero(x)
    f = Cast<to = 1>(places)
    y = Neg(f)
}"""


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    import torch
    from torch_models import tiny_llama

    class Logits(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = tiny_llama(use_cache=False)

        def forward(self, tokens):
            return self.model(tokens).logits

    path, dynamic = tmp_path_factory.mktemp("llama") / "llama.onnx", ({1: torch.export.Dim("seq", max=64)},)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Logits().eval(), (torch.tensor(TOKENS),), path, dynamic_shapes=dynamic, verbose=False
        )
    return path


@pytest.fixture
def scan(capsys):
    def run(*words):
        capsys.readouterr()
        assert cli.main(["scan", *map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def groups(found):
    return sorted(copy["nodes"] for part in found["parts"] for copy in part["copies"])


def left_out(found):
    return {(entry["op"], entry["reason"]): entry["nodes"] for entry in found["left_out"]}


def test_a_part_never_surrounds_a_node_that_is_left_out(scan, tmp_path):
    graph = """g (float[64] x, float[64] table) => (float[64] y) {
        early = Abs(table)
        a = Neg(x)
        b = Atan(a)
        c = Add(a, b)
        y = Mul(c, early)
    }"""
    found = scan(write_model(tmp_path, graph))
    assert groups(found) == [["a"], ["early", "c", "y"]]
    assert left_out(found) == {("Atan", "no such op here"): 1}


def test_a_value_that_a_branch_reads_is_an_output_of_its_part(scan, tmp_path):
    graph = """g (float[64] x, bool flag) => (float[64] b, float[64] y) {
        a = Neg(x)
        b = Abs(a)
        y = If(flag) <then_branch = yes () => (float[64] t) { t = Atan(a) },
                      else_branch = no () => (float[64] e) { e = Atan(x) }>
    }"""
    (part,) = scan(write_model(tmp_path, graph))["parts"]
    assert part["copies"][0]["outputs"] == ["a", "b"]


def test_each_node_left_out_has_a_reason(scan, tmp_path):
    graph = """g (bfloat16[8] x, float[8] f, int64[2] s) => (bfloat16[8] y, float[] z, float[] w) {
        y = Neg(x)
        z = Reshape(f, s)
        w = Flatten(f)
    }"""
    assert left_out(scan(write_model(tmp_path, graph), "--soc", "310p3")) == {
        ("Neg", "Ascend310P3 has no bf16"): 1,
        ("Reshape", "'shape' is computed at run time"): 1,
        ("Flatten", "moves no data"): 1,
    }


def test_parts_are_ranked_and_the_flops_left_out_are_counted(scan, tmp_path):
    graph = """g (float[32, 64] x, float[64, 16] w, float[16, 48] v) => (float[32, 48] y) {
        h = MatMul(x, w)
        a = Einsum<equation = "ij,jk->ik">(h, v)
        b = Neg(a)
        c = Atan(b)
        y = Neg(c)
    }"""
    found = scan(write_model(tmp_path, graph))
    product, einsum, each = 2 * 32 * 64 * 16, 2 * 32 * 16 * 48, 32 * 48
    assert found["flops_left_out"] == pytest.approx((einsum + each) / (product + einsum + 3 * each))
    assert sorted((part["ops"], len(part["copies"])) for part in found["parts"]) == [
        (["MatMul"], 1),
        (["Neg"], 2),
    ]
    times = [part["fused_us"] for part in found["parts"]]
    assert times == sorted(times, reverse=True)


def test_inputs_give_the_shapes_that_inference_cannot(scan, tmp_path, capsys):
    path = write_model(tmp_path, DATA_DEPENDENT)
    assert cli.main(["scan", str(path), "--size", "n=9"]) == 0
    printed = capsys.readouterr().out
    assert "2  a shape is unknown: Cast, Neg" in printed
    assert "note: give real inputs" in printed
    np.savez(tmp_path / "in.npz", x=ramp(9))
    assert groups(scan(path, "--inputs", tmp_path / "in.npz", "--save", tmp_path / "parts")) == [["f", "y"]]
    (y,) = api.evaluate(tmp_path / "parts" / "part-1.mlir", ramp(1, 8, dtype=np.int64))
    np.testing.assert_array_equal(y, -ramp(1, 8))


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        (None, "no value for the size n"),
        ({"x": ramp(4)}, "give at too"),
        ({"x": ramp(4), "at": np.array([9])}, "onnx.reference cannot run the model on these inputs"),
        ({"x": ramp(4, dtype=float), "at": np.array([0])}, "convert it with .astype(float32)"),
    ],
)
def test_bad_inputs_are_refused(inputs, cause, tmp_path, capsys):
    path = write_model(tmp_path, "g (float[n] x, int64[1] at) => (float[1] y) { y = Gather(x, at) }")
    np.savez(file := tmp_path / "in.npz", **inputs or {})
    assert cli.main(["scan", str(path), "--inputs", str(file)]) == 2
    assert cause in capsys.readouterr().err


def test_llama_is_ranked_and_every_node_counted(llama, scan, tmp_path):
    found = scan(llama, "--size", "seq=8")
    assert found["timed"] + found["folded"] + sum(left_out(found).values()) == len(
        onnx.load(llama).graph.node
    )
    assert not found["left_out"]
    assert found["flops_left_out"] == 0
    (whole,) = found["parts"]
    assert whole["ops"].count("MatMul") >= 2 * 9 + 1
    assert whole["fused_us"] < whole["unfused_us"] / 2
    np.savez(tmp_path / "in.npz", tokens=TOKENS)
    assert scan(llama, "--inputs", tmp_path / "in.npz") == found


def test_llama_parts_compute_on_the_device_what_the_model_does(llama):
    model = load_model(llama)
    survey, seen = Surveyor(model).infer({"seq": 8}), run_reference(model, {"tokens": TOKENS})
    parts, _ = cut_parts(survey, load_soc("Ascend910B2"))
    for part in parts:
        outputs = api.compile(part.module).run(*(seen[name] for name in part.inputs)).outputs
        for name, actual in zip(part.outputs, outputs, strict=True):
            np.testing.assert_allclose(actual, seen[name], rtol=1e-5, atol=1e-7, strict=True, err_msg=name)
    assert any("modeling_llama.py" in print_module(part.module, locations=True) for part in parts)
    unit = {node: node for node in survey.nodes} | {
        node: part.nodes[0] for part in parts for node in part.nodes
    }
    maker = {name: unit[node] for node in survey.nodes for name in node.outputs}
    order = TopologicalSorter()
    for node in survey.nodes:
        order.add(unit[node], *{maker[name] for name in node.data_inputs if name in maker} - {unit[node]})
    assert len(list(order.static_order())) == len(set(unit.values()))
