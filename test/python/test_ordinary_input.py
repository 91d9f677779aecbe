"""Programs and arrays as people really have them."""

import ml_dtypes
import numpy as np
import pytest
from programs import JOIN, negation
from xdsl_ascend import api

X = np.arange(12, dtype=np.float32).reshape(4, 3)
Y = np.arange(8, dtype=np.float32).reshape(4, 2) - 3
JOINED = np.hstack([X, np.maximum(Y, 0)])

SAVED = {
    "crlf": JOIN.replace("\n", "\r\n"),
    "bom": "\ufeff" + JOIN,
    "tabs": JOIN.replace(" ", "\t"),
    "comments": "// 昇腾, café 🙂\n" + JOIN.replace("{\n", "{ // größer\n"),
    "one line": JOIN.replace("\n", " "),
    "in a module": f"module {{\n{JOIN}}}",
}


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


HELD = {
    "fortran": np.asfortranarray,
    "big-endian": lambda array: array.astype(">f4"),
    "read-only": read_only,
    "strided": lambda array: np.repeat(array[::-1], 2, axis=1)[::-1, ::2],
    "unaligned": lambda array: np.frombuffer(b"\0" + array.tobytes(), "f4", offset=1).reshape(array.shape),
}


@pytest.mark.parametrize("variant", SAVED)
def test_ways_to_save_a_program(tmp_path, variant):
    path = tmp_path / "a folder" / "my {first} prögram.mlir"
    path.parent.mkdir()
    path.write_bytes(SAVED[variant].encode())
    for source in (path, str(path), SAVED[variant]):
        assert np.array_equal(api.evaluate(source, X, Y)[0], JOINED)


def test_lines_that_end_in_a_carriage_return(tmp_path):
    (tmp_path / "old.mlir").write_bytes(SAVED["comments"].replace("\n", "\r").encode())
    assert np.array_equal(api.evaluate(tmp_path / "old.mlir", X, Y)[0], JOINED)


@pytest.mark.parametrize("variant", ["crlf", "bom", "tabs"])
def test_errors_keep_their_line(tmp_path, variant):
    (tmp_path / "bad.mlir").write_bytes(SAVED[variant].replace("dim", "axis").encode())
    with pytest.raises(api.CompileError, match=r"bad\.mlir:3:\d+: error: .*\n.*ascend\.concat"):
        api.compile(tmp_path / "bad.mlir")


@pytest.mark.parametrize("variant", HELD)
def test_ways_to_hold_an_array(variant):
    x, y = HELD[variant](X), HELD[variant](Y)
    assert np.array_equal(api.compile(JOIN).run(x, y).outputs[0], JOINED)
    assert np.array_equal(api.evaluate(JOIN, x, y)[0], JOINED)
    assert np.array_equal(y, Y)


def test_choosing_a_function():
    text = JOIN + negation("4, 3", name="flip")
    assert np.array_equal(api.compile(text, function="flip").run(X).outputs[0], -X)
    with pytest.raises(api.CompileError, match=r"several functions \(join, flip\); choose one by name"):
        api.compile(text)
    with pytest.raises(api.CompileError, match="did you mean 'flip'"):
        api.compile(text, function="flop")


def test_a_chip_of_ones_own(tmp_path):
    (tmp_path / "tiny.toml").write_text('extends = "910B2"\nvector_cores = 3\ncapacity.ub = 8192\n')
    x = np.arange(50_000, dtype=np.float32)
    result = api.compile(negation("n"), soc=tmp_path / "tiny.toml").run(x)
    assert np.array_equal(result.outputs[0], -x)
    assert result.report.soc == "tiny"
    assert 0 < result.report.ub_peak_bytes <= 8192


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ((X,), r"takes 2 arrays \(x, y\), not 1"),
        (
            (X.astype(np.float64), Y),
            r"'x' must have .* type f32, but has .* f64; convert it with .astype\(float32\)",
        ),
        ((X, Y[:3]), r"'y' must have shape \[n, 2\] = \[4, 2\] and type f32, but has shape \[3, 2\]"),
        ((X.ravel(), Y), r"'x' must have shape \[n, 3\] and type f32, but has shape \[12\]"),
        ((X, [[1], [2, 3]]), "'y' must be a NumPy array, not list"),
    ],
)
def test_wrong_arrays(arrays, message):
    with pytest.raises(api.InputError, match=message):
        api.evaluate(JOIN, *arrays)


def test_integers_are_not_guessed_to_be_bit_patterns():
    bits = np.ones(4, ml_dtypes.bfloat16).view(np.uint16)
    with pytest.raises(api.InputError, match=r"\.view\(bfloat16\) if it holds bit patterns"):
        api.evaluate(negation(element="bf16"), bits)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"N": 4}, "did you mean 'n'"),
        ({"n": -1}, "0 or more"),
        ({"n": 1.5}, "whole"),
        ([4], "must map names"),
    ],
)
def test_wrong_sizes(sizes, message):
    with pytest.raises(api.CompileError, match=message):
        api.evaluate(JOIN, X, Y, sizes=sizes)
