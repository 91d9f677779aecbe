"""Prints, assertions, a fault's memories, undefined scalars, and launches that depend on data."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hand_kernels import program
from programs import JOIN, command
from xdsl_ascend import api
from xdsl_ascend.interpreter.device.execution.cores import LaunchRunner

X = np.arange(16, dtype=np.int32)
LOADED = "%a = tiling.alloc ub 128 at 64\ntiling.copy %x to %a length 64\ntiling.barrier all\n"


def kernel(body, y="[0], i32", **layout):
    return program(LOADED + body, "[16], i32", y, **layout)


def verdict(text, x=X, **options):
    try:
        api.compile(text, **options).run(x)
    except api.DeviceFault as fault:
        return fault.kind
    return "clean"


def test_prints_show_each_run_and_take_no_time(capsys):
    prints = """%junk = tiling.read i32 %a[64]
        %half = arith.constant 0.5 : f16
        tiling.print "{} and {}, {}", %core * 2 + 1, %half, %junk
        tiling.print_buffer i32 %a[56] count 3
        tiling.print_buffer ui8 %x[4] count 2"""
    compiled = api.compile(kernel(prints, cores=2))
    for x in (X, X + 1):
        report = compiled.run(x).report
        assert capsys.readouterr().out.splitlines()[3:] == [
            "core 1: 3 and 0.5, ?",
            f"core 1: %a[56] as i32: [{x[14]}, {x[15]}, ?]",
            f"core 1: %x[4] as ui8: [{x[1]}, 0]",
        ]
    assert report == api.compile(kernel("%junk = tiling.read i32 %a[64]", cores=2)).estimate()


def test_what_is_printed_before_a_fault_comes_once():
    launch = 'tiling.launch "k" cores 1 as %core { tiling.print "here"  tiling.print_buffer i32 %x count 17 }'
    lines = []
    with pytest.raises(api.DeviceFault, match="out-of-bounds"):
        api.compile(kernel("", host=f"{launch}\n{launch}")).run(X, printer=lines.append)
    assert lines == ["core 0: here"]


LOOKUP = """tiling.for %i = 0 to 16 {
      %index = tiling.read i32 %a[%i * 4]
      %rows = arith.constant 16 : index
      %fits = arith.cmpi ult, %index, %rows : index
      tiling.assert %fits, "index {} at position {} is out of range", %index, %i
      tiling.move_scalar i32 %a[%index * 4] to %y[%i * 4]
    }"""


def test_an_assertion_names_its_values():
    compiled, bad = api.compile(kernel(LOOKUP, "[16], i32")), np.where(X == 5, -3, X)
    assert np.array_equal(compiled.run(X).outputs[0], X)
    with pytest.raises(api.DeviceFault, match=r"core 0 \(%i = 5\) fails: index -3 at position 5") as caught:
        compiled.run(bad, check=False)
    assert caught.value.kind == "assertion"
    blaming = kernel(LOOKUP.replace("%index, %i", "%index, %i {blames_input}"), "[16], i32")
    with pytest.raises(
        api.InputError, match=r"^<text>:\d+:\d+: error: index -3 at position 5 is out of range$"
    ):
        api.compile(blaming).run(bad)


@pytest.mark.parametrize(
    "line", ['tiling.print "{} {}", %core', 'tiling.assert %core, "no"', 'tiling.print "{}", %a']
)
def test_a_malformed_message_is_refused(line):
    with pytest.raises(api.CompileError, match=r"message|condition"):
        api.compile(kernel(line))


RACY = """tiling.vector add i32 %a, 100 to %a count 16
    tiling.barrier v
    %is_second = arith.cmpi eq, %core, %c1 : index
    tiling.vector add i32 %a, %core to %a count 16
    scf.if %is_second {
      tiling.copy %x to %a length 64
    }"""


def test_a_fault_has_the_memories_of_its_core_before_the_instruction():
    with pytest.raises(api.DeviceFault, match="race") as caught:
        api.compile(kernel(RACY, cores=3)).run(X)
    memories = caught.value.memories
    assert memories.keys() == {"ub", "%a", "%x"}
    assert np.array_equal(memories["%a"].view(np.int32)[:16], X + 101)
    assert np.array_equal(memories["ub"][64:192], memories["%a"])
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_fault_on_a_vector_core_has_that_core_s_own_ub():
    body = """%l = tiling.alloc l1 32 at 0
        tiling.on_vector as %sub {
          %u = tiling.alloc ub 32 at 0
          tiling.fill i32 %core * 2 + %sub to %u count 8
          tiling.sync_all vector
          tiling.fill i32 9 to %u count 6 + %core * 2 + %sub
        }"""
    with pytest.raises(api.DeviceFault, match="vector core 3") as caught:
        api.compile(program(body, "[16], i32", "[0], i32", cores=2, kind="mixed 1:2")).run(X)
    assert caught.value.memories.keys() == {"ub", "%u"}
    assert caught.value.memories["%u"].view(np.int32).tolist() == [3] * 8


def test_the_command_dumps_the_memories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("racy.mlir").write_text(kernel(RACY, cores=3))
    np.save("x.npy", X)
    status, _, err = command("run", "racy.mlir", "--input", "x=x.npy", "--dump", "core.npz")
    assert (status, "are in core.npz" in err) == (1, True)
    assert np.array_equal(np.load("core.npz")["%a"].view(np.int32)[:16], X + 101)
    assert command("run", "racy.mlir", "--dump", "core.npy")[0] == 2


JUNK = "%junk = tiling.read i32 %a[64]\n%yes = arith.cmpi eq, %core, %c0 : index\n"
CARRIED = """%v = scf.for %i = %c0 to %c2 step %c1 iter_args(%sum = %c0) -> (index) {
      %each = tiling.read i32 %a[64 - %i * 4]
      %next = arith.addi %sum, %each : index
      scf.yield KEPT : index
    }"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (CARRIED.replace("KEPT", "%next"), "uninitialised"),
        (CARRIED.replace("KEPT", "%each"), "clean"),
        ("%v = arith.select %yes, %c1, %junk : index", "clean"),
        ("%v = arith.select %yes, %junk, %c1 : index", "uninitialised"),
        ("%b = arith.cmpi eq, %junk, %c0 : index\n%v = arith.select %b, %c1, %c1 : index", "uninitialised"),
        ("%v = scf.if %yes -> (index) { scf.yield %c1 : index } else { scf.yield %junk : index }", "clean"),
        (
            "%v = scf.if %yes -> (index) { scf.yield %junk : index } else { scf.yield %c1 : index }",
            "uninitialised",
        ),
    ],
)
def test_undefined_scalars_travel_as_their_values_do(body, expected):
    as_data, as_bound = "tiling.write i32 to %y value %v", "tiling.for %n = 0 to %v { tiling.barrier v }"
    assert verdict(kernel(f"{JUNK}{body}\n{as_data}", "[1], i32")) == expected
    assert verdict(kernel(f"{JUNK}{body}\n{as_bound}")) == expected


SCATTERED = "%b = tiling.alloc ub 32 at 256\ntiling.fill i32 0 to %b count 8\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("tiling.load_strided %x to %a length 32 shape [2] from [32] into [16]", "overlap"),
        ("tiling.load_strided %x to %a length 4 shape [2, 3] from [12, 4] into [12, 8]", "clean"),
        ("tiling.fill i32 0 to %a repeats 2 mask 8 repeat_strides [0]", "overlap"),
        (SCATTERED + "tiling.scatter i32 %b, %b to %a count 2", "overlap"),
        (
            SCATTERED + "%over = tiling.alloc ub 32 at 96\ntiling.fill i32 1 to %over count 8\n"
            "tiling.scatter i32 %b, %b to %a count 1\ntiling.vector abs i32 %a to %a count 16",
            "overlap",
        ),
        ("tiling.fill i32 0 to %a[262144] repeats 1 mask 0", "out-of-bounds"),
        ("tiling.vector abs i32 %a[-96] to %a repeats 1 mask 0", "out-of-bounds"),
        ("tiling.fill i32 0 to %a[262144] count 0", "clean"),
    ],
)
def test_writes_that_overlap_and_operands_that_are_masked(body, expected):
    assert verdict(kernel(body), soc="Ascend950PR_9589") == expected


def around(middle):
    """A launch that depends on data, from `%w` to `%v`, between two that do not."""

    def copying(name, source, destination):
        return f'''tiling.launch "{name}" cores 1 as %core {{
          %t = tiling.alloc ub 64 at 0
          tiling.copy {source} to %t length 64
          tiling.barrier all
          tiling.copy %t to {destination} length 64
        }}'''

    host = f"""%w = tiling.workspace 64
        %v = tiling.workspace 64
        {copying("before", "%x", "%w")}
        tiling.launch "middle" cores 1 as %core {{ {middle} }}
        {copying("after", "%v", "%y")}"""
    return program("", "[16], i32", host=host)


PERMUTE = (
    "tiling.for %i = 0 to 16 { %to = tiling.read i32 %w[%i * 4]  tiling.write i32 to %v[%to * 4] value %i }"
)
REPEAT = """%n = tiling.read i32 %w {assume = 300}
    tiling.for %i = 0 to %n { %again = tiling.read i32 %w }
    tiling.for %i = 0 to 16 { tiling.write i32 to %v[%i * 4] value 1 }"""


def test_only_the_launch_that_depends_on_data_is_checked_again(monkeypatch):
    compiled, names, run = api.compile(around(PERMUTE)), [], LaunchRunner.run
    compiled.run(X)
    monkeypatch.setattr(
        LaunchRunner, "run", lambda *each: names.append(each[1].op.kernel_name.data) or run(*each)
    )
    shuffled = np.random.default_rng(0).permutation(X)
    assert np.array_equal(compiled.run(shuffled).outputs[0], np.argsort(shuffled))
    assert names == ["middle"]
    with pytest.raises(api.DeviceFault, match=r"uninitialised: .* %y bytes \[60, 64\)"):
        compiled.run(np.minimum(X, 14))


def test_an_estimate_states_its_assumption_and_a_run_has_its_own_time():
    compiled = api.compile(around(REPEAT))
    estimate = compiled.estimate()
    assert (
        'launch "middle" depends on data; the estimate assumes that the values it reads are 300'
        in estimate.assumptions
    )
    short, assumed = compiled.run(X + 1, timeline=True), compiled.run(X + 300, timeline=True)
    assert short.report.time_us < assumed.report.time_us == estimate.time_us
    assert not assumed.report.assumptions
    assert [len(each.timeline[1].spans) for each in (short, assumed)] == [18, 317]
    assert short.timeline[-1].end_us == pytest.approx(short.report.time_us)


def test_an_assumption_that_is_a_fault_spares_the_other_launches():
    estimate = api.compile(
        around("%n = tiling.read i32 %w  tiling.write i32 to %v[%n - 4] value 1")
    ).estimate()
    assert "counts only the launch cost" in estimate.assumptions
    assert (estimate.launches, estimate.gm_read_bytes) == (4, 128)


def test_data_that_is_only_computed_on_needs_no_assumption():
    assert (
        not api.compile(around("%n = tiling.read i32 %w  tiling.write i32 to %v value %n"))
        .estimate()
        .assumptions
    )


def test_commands_on_a_launch_that_depends_on_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.mlir").write_text(around(PERMUTE))
    np.save("x.npy", X)
    assert "note: k.mlir:" in command("estimate", "k.mlir")[1]
    assert command("run", "k.mlir", "--input", "x=x.npy", "--trace", "t.json")[0] == 0
    assert sum(each.get("cat") == "S" for each in json.loads(Path("t.json").read_text())["traceEvents"]) == 32
    assert command("check", "k.mlir", "-p", "cse")[0] == 1  # random indices are out of range
    status, out, _ = command("check", "k.mlir", "-p", "cse", "--input", "x=x.npy")
    assert (status, "1 set of inputs" in out) == (0, True)


def test_check_takes_some_inputs_and_draws_the_others():
    x = np.ones((4, 3), np.float32)
    verdict = api.check(JOIN, "canonicalize", inputs={"x": x})
    assert verdict
    assert verdict.runs > 1
    with pytest.raises(api.InputError, match="argument"):
        api.check(JOIN, "canonicalize", inputs={"z": x})
    with pytest.raises(api.InputError, match="f32"):
        api.check(JOIN, "canonicalize", inputs={"x": x.astype(np.int8)})
