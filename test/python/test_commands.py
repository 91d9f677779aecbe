"""`run`, `estimate` and `socs`, and what all commands share."""

import json
import os
import pty
import select
import signal
import sys
from dataclasses import asdict
from importlib.metadata import version

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from programs import JOIN, KERNEL, ROOT, command, negation
from xdsl_ascend import api
from xdsl_ascend.api.cli import main
from xdsl_ascend.api.commands import run, terminal
from xdsl_ascend.api.files import tensor_files
from xdsl_ascend.hardware.catalog import soc_names

ROPE = ROOT / "examples" / "rope.mlir"
X = np.arange(12, dtype=np.float32).reshape(4, 3)
Y = np.arange(8, dtype=np.float32).reshape(4, 2) - 3


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "join.mlir").write_text(JOIN)
    (tmp_path / "kernel.mlir").write_text(KERNEL)
    np.save("x.npy", X)
    np.save("x64.npy", X.astype(np.float64))
    Y.tofile("the y.bin")
    safetensors.numpy.save_file({"x": X, "y": Y}, "both.safetensors")
    return tmp_path


def as_json(*words):
    status, out, err = command(*words, "--json")
    assert (status, err) == (0, "")
    return json.loads(out)


def as_in_json(report):
    return json.loads(json.dumps(asdict(report)))


def test_the_demo():
    status, out, err = command("run", ROOT / "examples" / "decoder_layer.mlir")
    assert (status, err) == (0, "")
    assert "equal to the reference" in out
    names = [line.split()[0] for line in out.splitlines() if "decoder_layer.mlir:" in line]
    assert {"rms_norm", "attention", "matmul"} <= set(names)


def test_the_summary_of_a_run():
    status, out, err = command("run", ROPE, "--soc", "910b2", "--cores", 48, "--explain")
    assert (status, err) == (0, "")
    assert out.startswith("llama2_rope_prefill on Ascend910B2\n")
    for words in ("equal to the reference, bit for bit", "bottleneck", "of the memory's peak", "on 48 cores"):
        assert words in out
    assert out.count("assumed") == 1
    assert "behind these instructions: shuffle" in out


def test_a_chip_without_timings_says_so():
    assert "time constants of Ascend910B2C are assumed" in command("run", "kernel.mlir", "--soc", "910B2C")[1]


@pytest.mark.parametrize(
    "given", [("--input", "x=x.npy", "--input", "%y=the y.bin"), ("--inputs", "both.safetensors")]
)
def test_files_in_and_out(given):
    facts = as_json("run", "join.mlir", *given, "--output", "the result.npy")
    assert np.array_equal(np.load("the result.npy"), np.hstack([X, np.maximum(Y, 0)]))
    assert (facts["sizes"], facts["comparison"], facts["difference"]) == ({"n": 4}, "equal", None)
    assert facts["results"] == [{"shape": [4, 5], "type": "f32"}]
    expected = as_in_json(api.compile(JOIN).run(X, Y).report)
    expected["kernels"][0]["source"] = facts["kernels"][0]["source"]
    assert facts.items() >= expected.items()


def test_bf16_from_numpy_to_safetensors(folder):
    (folder / "neg.mlir").write_text(negation("4, 3", "bf16"))
    np.save("x.npy", X.astype(ml_dtypes.bfloat16))
    as_json("run", "neg.mlir", "--input", "x=x.npy", "--output", "y.safetensors")
    assert np.array_equal(safetensors.numpy.load_file("y.safetensors")["result0"], -X)


def test_random_arguments_depend_on_the_seed_alone():
    def result(*words):
        as_json("run", "join.mlir", "--size", "n=4", "--output", "out.npy", *words)
        return np.load("out.npy")

    assert np.array_equal(result(), result("--seed", 0))
    assert not np.array_equal(result(), result("--seed", 1))
    assert np.array_equal(result()[:, 3:], result("--input", "x=x.npy")[:, 3:])


def test_options_reach_the_compiler(folder):
    (folder / "two.mlir").write_text(JOIN + negation())
    words = ("run", "two.mlir", "--function", "join", "--size", "n=3000")
    assert [as_json(*words, *more)["launches"] for more in ((), ("--no-optimize",))] == [1, 2]
    assert as_json(*words, "--ub-reserve", 196608 - 4096)["ub_peak_bytes"] <= 4096
    assert as_json(*words, "--cores", 3, "--explain")["plans"][0] == "relu_concat on 3 cores"


def test_a_fault_has_status_1_and_writes_nothing(folder):
    (folder / "race.mlir").write_text(KERNEL.replace("tiling.barrier all", ""))
    status, out, err = command("run", "race.mlir", "--output", "out.npy", "--json")
    assert (status, out) == (1, "")
    assert err.startswith("race.mlir:9:7: error: race")
    assert not (folder / "out.npy").exists()
    assert as_json("run", "race.mlir", "--no-check")["comparison"] == "skipped"


def test_a_mismatch_has_status_1(monkeypatch):
    monkeypatch.setattr(run, "evaluate", lambda *args: [api.evaluate(*args)[0] + np.eye(4, 5, 4, "f4")])
    status, out, _ = command("run", "join.mlir", "--inputs", "both.safetensors")
    assert status == 1
    assert "DIFFERENT from the reference: result 0 at [0, 4] is 0.0 (0x00000000), but should be 1.0" in out


MISTAKES = {
    "": "commands:\n  run ",
    "rnu": "unknown command 'rnu'; did you mean 'run'?",
    "join.mlir": "did you mean 'run join.mlir'?",
    "run": "required: FILE",
    "run missing.mlir": "missing.mlir: error: cannot read the program: No such file",
    "run join.mlir": "no value for the size n",
    "run join.mlir --sise n=3": "unknown option '--sise'; did you mean '--size'?",
    "run join.mlir extra": "unexpected argument 'extra'",
    "run join.mlir --size N=3": "did you mean 'n'?",
    "run join.mlir --size n=2**3": "NAME=N with a whole N",
    "run kernel.mlir --soc 910B22": "did you mean 'Ascend910B2'?",
    "run kernel.mlir --seed -1": "whole number of 0 or more, not '-1'",
    "run join.mlir --size n=3 --cores 49": "Ascend910B2 has 1 to 48",
    "run join.mlir --input x.npy": "--input takes NAME=FILE",
    "run join.mlir --input xx=x.npy": "no argument 'xx'; did you mean 'x'?",
    "run join.mlir --input x=x.npy --inputs both.safetensors": "'x' is given twice",
    "run join.mlir --input x=~nobody-at-all/x.npy": "cannot read the tensor file: No such file",
    "run join.mlir --inputs x.npy": "give it as --input NAME=FILE",
    "run join.mlir --input x=x64.npy": "type f64; convert it with .astype(float32)",
    "run join.mlir --input y=x.npy": "x.npy: error: argument 'y' must have shape [n, 2] = [4, 2] and type f32",
    "run join.mlir --input x=x.npy --size n=5": "must have shape [n, 3] = [5, 3]",
    "run kernel.mlir --output out.txt": "ends in one of .npy",
    "run kernel.mlir --report nowhere/a.html": "there is no folder nowhere",
    "run kernel.mlir --trace .": "this is a folder",
    "run kernel.mlir --report ./kernel.mlir": "--report names the same file as the program",
    "run kernel.mlir --report a --trace a": "--report names the same file as --trace",
    "estimate join.mlir": "no value for the size n",
    "estimate kernel.mlir --soc 910B2,H100": "unknown chip 'H100'",
    "socs 910B9": "did you mean",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_has_status_2_and_writes_nothing(folder, line):
    before = set(folder.iterdir())
    status, out, err = command(*line.split())
    assert (status, out) == (2, "")
    assert MISTAKES[line] in err
    assert set(folder.iterdir()) == before


def test_version_and_help():
    assert command("--version") == (0, f"xdsl-ascend {version('xdsl-ascend')}\n", "")
    assert "--trace FILE" in command("run", "--help")[1]


def test_socs():
    assert [line.split()[0] for line in command("socs")[1].splitlines()] == ["chip", *soc_names()]
    (chip,) = as_json("socs", "910b2")
    assert (chip["name"], chip["vector_cores"], chip["capacity"]["ub"]) == ("Ascend910B2", 48, 196608)


def test_estimate_compares_chips():
    words = ("estimate", ROPE, "--soc", "310B1,910A", "--soc", "910B2")
    small, refused, large = as_json(*words)
    assert large == as_in_json(api.compile(ROPE).estimate()) | {"warnings": []}
    assert small["time_us"] > large["time_us"]
    assert "Ascend910A has no bf16" in refused["error"]
    _, *rows, note = (line.split() for line in command(*words)[1].splitlines())
    assert rows[0][:2] == ["Ascend310B1", f"{small['time_us']:.2f}*"]
    assert rows[1] == ["Ascend910A", "Ascend910A", "has", "no", "bf16"]
    assert rows[2][:2] == ["Ascend910B2", f"{large['time_us']:.2f}*"]
    assert note[0] == "*"
    assert command("estimate", ROPE, "--soc", "910A")[0] == 2


def test_estimate_takes_the_programs_chip_or_else_all(folder):
    (folder / "any.mlir").write_text(negation())
    (folder / "one.mlir").write_text(f'module attributes {{ascend.soc = "Ascend310P3"}} {{\n{negation()}}}')
    assert [report["soc"] for report in as_json("estimate", "any.mlir")] == soc_names()
    assert [report["soc"] for report in as_json("estimate", "one.mlir")] == ["Ascend310P3"]


def test_names_are_neither_markup_nor_code(folder):
    name = r'"[bold]\1B[2J\"+1//0+\"\0A)"'
    text = (
        KERNEL.replace("@double", f"@{name}").replace('"double"', name).replace('"64 elements a tile"', name)
    )
    (folder / "names.mlir").write_text(text)
    status, out, _ = command("run", "names.mlir", "--explain")
    assert (status, out.count(r'[bold]\x1b[2J"+1//0+"\n)')) == (0, 3)
    assert "\x1b" not in command("run", "names.mlir", "--function", "\x1b[2J")[2]


def test_ctrl_c_in_the_middle_of_a_write(folder, monkeypatch):
    def write_half(stream, _):
        stream.write(b"half")
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(tensor_files, "_write_npy", write_half)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores SIGINT
    try:
        for name in ("x.npy", "new.npz"):
            assert command("run", "kernel.mlir", "--output", name) == (130, "", "interrupted\n")
    finally:
        signal.signal(signal.SIGINT, handler)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_closed_pipe_is_no_error(monkeypatch, capsys):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as stream:
        monkeypatch.setattr(sys, "stdout", stream)
        assert main(["socs"]) == 141
    assert capsys.readouterr().err == ""


def test_a_terminal_that_lacks_a_letter(folder, monkeypatch):
    (folder / "accent.mlir").write_text(negation(name='"café"'), encoding="utf-8")
    with open("out.txt", "w", encoding="ascii") as stream:
        monkeypatch.setattr(sys, "stdout", stream)
        assert main(["run", "accent.mlir"]) == 0
    assert (folder / "out.txt").read_text().startswith(r"caf\xe9 on ")


def test_a_full_disk(monkeypatch, capsys):
    with open("/dev/full", "w") as stream:
        monkeypatch.setattr(sys, "stdout", stream)
        assert main(["socs"]) == 2
    assert "No space left on device" in capsys.readouterr().err


def test_long_work_shows_a_bar_on_a_terminal(monkeypatch):
    screen, device = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    with open(device, "w") as stream, open(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", stream)
        seen = b""
        with terminal.progress_bar("running") as progress:
            progress(0.25)
            while b"25%" not in seen and select.select([shown], [], [], 30)[0]:
                seen += shown.read(4096)
    assert b"running" in seen
    assert b"25%" in seen
