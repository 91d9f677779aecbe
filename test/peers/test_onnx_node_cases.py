"""The onnx package's own backend node cases, on the device."""

import re
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests
from xdsl_ascend import api
from xdsl_ascend.interop.onnx.translation import TRANSLATIONS

OPS = {*TRANSLATIONS, "Constant", "Shape", "Size"}
INDEX_INPUTS = {
    "ConstantOfShape": [0],
    "Expand": [1],
    "Gather": [1],
    "Pad": [1, 3],
    "Pow": [1],
    "Reshape": [1],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "Squeeze": [1],
    "Tile": [1],
    "Unsqueeze": [1],
}
LEFT_OUT = {
    "FNUZ": "there is no element type for FLOAT8E.M.FNUZ",
    "INT[24]": "there is no element type for U?INT[24]",
    "identity_(sequence|opt)": "it is not a tensor",
    "(edge|reflect|wrap)_pad|negative_pad_(axes|reflect|wrap)": "not 'constant'",
    "pow(?!_bcast_scalar)": "the exponent is not 2",
    "gather_(0|1|negative_indices)$": "the indices are not evenly spaced",
}
"""The cases that must be refused, each with its reason."""


def node_cases():
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    kinds = ({node.op_type for node in case.model.graph.node} for case in cases)
    return [case for case, ops in zip(cases, kinds, strict=True) if len(ops) == 1 and ops <= OPS]


CASES = node_cases()


def kind_left_out(case):
    return next((pattern for pattern in LEFT_OUT if re.search(pattern, case.name)), None)


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else value


def prepare(case, path):
    """Writes the model with its shape and index inputs as initializers, and gives the other inputs."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    inputs = dict(zip((info.name for info in model.graph.input), case.data_sets[0][0], strict=True))
    for node in model.graph.node:
        for index in INDEX_INPUTS.get(node.op_type, ()):
            if index < len(node.input) and (name := node.input[index]):
                model.graph.initializer.append(numpy_helper.from_array(np.asarray(inputs.pop(name)), name))
    onnx.save(model, path)
    return list(map(as_array, inputs.values()))


@pytest.mark.parametrize("case", [c for c in CASES if not kind_left_out(c)], ids=lambda case: case.name)
def test_case_passes_on_the_device(case, tmp_path):
    inputs = prepare(case, path := tmp_path / "case.onnx")
    outputs = api.compile(path, soc="Ascend950PR_9589").run(*inputs).outputs
    is_transcendental = case.model.graph.node[0].op_type in ("Cos", "Exp", "Log", "Sigmoid", "Sin", "Tanh")
    for actual, expected in zip(outputs, map(as_array, case.data_sets[0][1]), strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if is_transcendental:
            np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=case.atol)
        elif actual.dtype.kind in "biu":
            np.testing.assert_array_equal(actual, expected)
        else:
            np.testing.assert_array_equal(actual.astype(np.float64), expected.astype(np.float64))


@pytest.mark.parametrize("case", list(filter(kind_left_out, CASES)), ids=lambda case: case.name)
def test_case_left_out_is_refused_with_its_reason(case, tmp_path):
    prepare(case, path := tmp_path / "case.onnx")
    with pytest.raises(api.CompileError, match=LEFT_OUT[kind_left_out(case)]):
        api.compile(path)


def test_the_manual_lists_every_op_and_the_counts():
    page = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text()
    assert [op for op in OPS if f"`{op}`" not in page] == []
    counts = Counter(map(kind_left_out, CASES))
    assert counts[None] >= 244
    if f"onnx {onnx.__version__}" in page:
        assert f"{counts[None]} of the {len(CASES)}" in page
        assert all(f"| {counts[pattern]} |" in page for pattern in LEFT_OUT)
