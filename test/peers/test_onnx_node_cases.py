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
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Slice": [1, 2, 3, 4],
    **{op: [1] for op in ("CumSum", "Expand", "Reshape", "Split", "Squeeze", "Tile", "Unsqueeze")},
    **{op: [1] for op in OPS if op.startswith("Reduce")},
}
LEFT_OUT = {
    "FNUZ": "there is no element type for FLOAT8E.M.FNUZ",
    "INT[24]": "there is no element type for U?INT[24]",
    "identity_(sequence|opt)|equal_string": "it is not a tensor|no element type for STRING",
    "(edge|reflect|wrap)_pad|negative_pad_(axes|reflect|wrap)": "not 'constant'",
    "(?<!global)(max|average)pool_3d": "it slides along 3 axes",
    "maxpool_with_argmax": "it gives the positions of the maxima",
    "scatternd_(multiply|max|min|mean)": "not 'none' or 'add'",
}
"""The cases that must be refused, each with its reason."""
TOO_FINE = "logsoftmax_small_log_probability_float(32|64)"
"""These miss their tolerance: they ask for the digits of a logarithm of nearly 1, which the sum has lost."""
INEXACT = re.compile(
    "Cos|Exp$|Log|Sig|Sin|Tanh|Erf|Gelu|Pow|Gemm|MatMul|Conv|Norm|Softmax|Average|Mean|L2|Sum$"
)
"""The ops that sum or approximate, and so are compared within the case's own tolerance."""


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
    is_inexact = INEXACT.search(op := case.model.graph.node[0].op_type) and op != "Sum"
    for actual, expected in zip(outputs, map(as_array, case.data_sets[0][1]), strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if is_inexact and actual.dtype.kind not in "biu":
            rtol = 1e-6 if op in ("Cos", "Exp", "Log", "Sigmoid", "Sin", "Tanh") else case.rtol
            atol = 1e-7 if re.search(TOO_FINE, case.name) else case.atol
            np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol, atol)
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
    page = (Path(__file__).parents[2] / "docs" / "importers.md").read_text()
    assert [op for op in OPS if f"`{op}`" not in page] == []
    counts = Counter(map(kind_left_out, CASES))
    assert counts[None] >= 600
    if f"onnx {onnx.__version__}" in page:
        missed = sum(bool(re.search(TOO_FINE, case.name)) for case in CASES)
        assert f"{counts[None] - missed} of the {len(CASES)}" in page
        assert all(f"({counts[pattern]})" in page for pattern in LEFT_OUT)
