"""Each limit of docs/limits.md, under a cap on memory and processor time."""

import subprocess
import sys
from dataclasses import fields
from operator import matmul

import numpy as np
import pytest
from programs import JOIN, KERNEL, capped_command, negation
from random_windows import Network
from sketch import sketch
from xdsl.parser import Parser
from xdsl_ascend import api
from xdsl_ascend.api import aclnn, source
from xdsl_ascend.api.checking.pipelines import apply_pass, parse_passes
from xdsl_ascend.plugin.universe import UNIVERSE

T4 = "!ascend.tensor<[4], f32>"
FOR_EVER = KERNEL.replace("constant 2 ", f"constant {2**62} ")


def tensor(extents):
    return f"!ascend.tensor<[{extents}], f32>"


def annotated(value):
    return negation().replace("neg %x", f"neg %x {{note = {value}}}")


def sums(count, prefix=""):
    return "*".join(f"({prefix}a{i} + {prefix}b{i})" for i in range(count))


def function(argument, result, *lines):
    body = "\n".join(lines)
    return f"func.func @f(%x: {argument}) -> {result} {{\n{body}\nfunc.return %y : {result}\n}}"


def spinning(loops, trips):
    nest = "".join(f"scf.for %i{i} = %zero to %tiles step %one {{\n" for i in range(loops)) + "}" * loops
    text = KERNEL.replace("constant 2 ", f"constant {trips} ")
    return text[: text.index("scf.for")] + nest + text[text.index("  }\n  func.return") :]


def attention(query, key):
    return query.attend(key, key, causal=True)


ONE, VAST, WIDE = tensor(1), tensor(10**15), tensor(", ".join(sums(8, f"d{axis}") for axis in range(3)))
ONE_OF_MANY = function(
    ONE,
    ONE,
    f"%b = ascend.broadcast %x : {ONE} -> {VAST}",
    f"%n = ascend.neg %b : {VAST}",
    f"%y = ascend.view %n from [5] : {VAST} -> {ONE}",
)
CHAINED = "#a0 = 1\n" + "".join(f"#a{i + 1} = [#a{i}]\n" for i in range(2000))
DOUBLING = "#a0 = 1\n" + "".join(f"#a{i + 1} = [#a{i}, #a{i}]\n" for i in range(60))

PROGRAMS = {
    "empty": ("// nothing\n", "error: the program is empty"),
    "cut short": (JOIN[:200], "p.mlir:3:34: error: "),
    "binary": (bytes(range(256)), "is not UTF-8 text"),
    "zeros": (bytes(100_000), r"p.mlir:1:1: error: Unexpected character: \x00"),
    "an open string": (annotated('"' + "a" * 100), "p.mlir:2:30: error: this string is not closed"),
    "a mistyped op": (negation().replace(".neg", ".negg"), "no op 'ascend.negg'; did you mean 'ascend.neg'?"),
    "an unknown value": (negation().replace("neg %x", "neg %q"), "p.mlir:2:19: error: %q is never defined"),
    "two arguments of one name": (
        function(
            f'{T4} {{ascend.name = "z"}}, %w: {T4} {{ascend.name = "z"}}', T4, f"%y = ascend.neg %x : {T4}"
        ),
        "p.mlir:1:1: error: 2 arguments are called 'z'",
    ),
    "an argument named after another": (
        function(f'{T4} {{ascend.name = "w"}}, %w: {T4}', T4, f"%y = ascend.neg %x : {T4}"),
        "p.mlir:1:1: error: 2 arguments are called 'w'",
    ),
    "guards as a string": (
        negation("n").replace("> {", '> attributes {ascend.guards = "n"} {'),
        "p.mlir:1:1: error: `ascend.guards` must be written as",
    ),
    "an op that uses itself": (negation().replace("neg %x", "neg %y"), "uses %y before its definition"),
    "ops that use each other": (
        function(T4, T4, f"%z = ascend.neg %y : {T4}", f"%y = ascend.neg %z : {T4}"),
        "p.mlir:2:1: error: ascend.neg uses %y before its definition at p.mlir:3:1",
    ),
    "a value from a later region": (
        KERNEL.replace("%zero = ", "%first = ").replace(
            "tiling.barrier all", "%zero = arith.constant 0 : index"
        ),
        "p.mlir:8:5: error: scf.for uses a value before its definition",
    ),
    "a negative extent": (negation("-1"), "p.mlir:1:32: error: extent -1 is negative"),
    "an extent past 64 bits": (negation(2**63), "does not fit in 64 bits"),
    "a number without end": (negation("9" * 100_000), "p.mlir:1: error: a number has thousands of digits"),
    "bytes past 64 bits": (negation(f"{2**40}, {2**40}"), "span more than 2^63 bytes"),
    "rank": (negation(", ".join("1" * 9)), "rank 9 is over the limit of 8"),
    "python as a size": (negation("__import__('os').mkdir('evaluated')"), "p.mlir:1:44: error: "),
    "nested sizes": (negation("(" * 33 + "-1" + ")" * 33), "nested more than 32 deep"),
    "a high power": (negation("*".join("n" * 65)), "more than 64 names"),
    "a product of sums": (negation(sums(60)), "more than 1,000 terms"),
    "a product of extents": (
        function(WIDE, ONE, f"%y = ascend.reshape %x : {WIDE} -> {ONE}"),
        "p.mlir:2:1: error: a size has more than 50,000 terms",
    ),
    "nested regions": ("module {" * 17 + "}" * 17, "regions are nested more than 16 deep"),
    "regions past the stack": ("module {" * 10_000, "nested too deeply"),
    "attributes past the stack": (annotated("[" * 10_000), "p.mlir:2: error: the text is nested too deeply"),
    "aliases that double": (DOUBLING + annotated("#a60"), "stand for more than 65,536 characters"),
    "aliases past the stack": (CHAINED + annotated("#a2000"), "nested too deeply"),
    "a splat": (annotated("dense<1.0> : tensor<99999x99999xf32>"), "more than 67,108,864 elements"),
    "more than the chip holds": (negation(10**10), "needs 80,000,000,000 bytes of gm, and Ascend910B2 has"),
    "more than the reference can hold": (
        ONE_OF_MANY,
        "the reference interpreter needs 4,000,000,000,000,000",
    ),
    "more than the cap allows": (negation(3 * 10**8), "the host"),
    "an index past 64 bits": (
        KERNEL.replace("constant 2 ", f"constant {2**64} "),
        "p.mlir:6:5: error: this index does not fit in 64 bits",
    ),
    "an endless kernel": (FOR_EVER, "p.mlir:8:5: error: limit: this loop takes the launch past its budget"),
    "an endless empty loop": (spinning(1, 2**62), "budget of 5,000,000 instructions"),
    "endless nested loops": (spinning(6, 100_000), "--max-instructions"),
}


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "p.mlir"


@pytest.mark.parametrize("case", PROGRAMS)
def test_refused_with_the_place_and_the_cause(program, case):
    text, message = PROGRAMS[case]
    program.write_bytes(text if isinstance(text, bytes) else text.encode())
    status, out, err = capped_command("run", program.name, "--output", "out.npz")
    assert (status, out) == (2, "")
    assert message in err
    assert len(err) < 1000
    assert list(program.parent.iterdir()) == [program]


MANY = 2**40 + 15
VAST_LAYERS = {
    "rows of a product": (sketch(matmul, ("f16", MANY, 64), ("f16", 64, 64)), "budget of 5,000,000"),
    "columns of a product": (
        sketch(matmul, ("f16", 64, 64), ("f16", 64, MANY)),
        "at most 4,294,967,295 apart",
    ),
    "heads": (sketch(attention, ("f16", 1, MANY, 1, 64), ("f16", 1, 1, 32, 64)), "budget of 5,000,000"),
    "queries": (sketch(attention, ("f16", 1, 1, MANY, 64), ("f16", 1, 1, 64, 64)), "budget of 5,000,000"),
    "a running sum": (sketch(lambda x: x.cumsum(1), ("f32", 2, 64 * MANY)), "budget of 5,000,000"),
    "averages": (Network("f16", 1, 1, MANY).pool("average", [3]).text, "the limit is 67,108,864"),
}


@pytest.mark.parametrize("case", VAST_LAYERS)
def test_a_profile_refuses_what_it_could_never_finish(program, case):
    text, message = VAST_LAYERS[case]
    program.write_text(text)
    status, _, err = capped_command("profile", program.name, cpu_seconds=5)
    assert status == 2
    assert err.startswith("p.mlir:3:5: error: ")
    assert message in err


@pytest.mark.parametrize("key", ["cube_cores", "capacity.l1", "capacity.l0a", "capacity.l0c"])
def test_attention_on_a_chip_that_lacks_part_of_a_cube(tmp_path, key):
    (tmp_path / "chip.toml").write_text(f'extends = "910B2"\n{key} = 0')
    with pytest.raises(api.CompileError, match=r"^<text>:3:5: error: "):
        api.compile(sketch(attention, *[("f16", 1, 1, 16, 16)] * 2), soc=tmp_path / "chip.toml")


def test_a_file_too_long_to_be_a_program(program):
    with program.open("wb") as stream:
        stream.truncate(source.MAX_SOURCE_BYTES + 1)
    assert "over the limit of 268,435,456 bytes" in capped_command("run", program)[2]


def test_what_the_host_cannot_hold_can_still_be_estimated(program):
    program.write_text(negation(10**14))
    (program.parent / "vast.toml").write_text(f'extends = "910B2"\ncapacity.gm = {2**60}')
    status, _, err = capped_command("run", program, "--soc", "vast.toml")
    assert status == 2
    assert "this run needs 1,600,000,000,000,000 bytes of the host's memory" in err
    program.write_text(negation(8 * 10**9))
    assert "64,000,000,000" in capped_command("estimate", program, "--soc", "910B2")[1]


def test_the_reference_refuses_what_the_host_cannot_hold():
    with pytest.raises(api.InputError, match="of the host's memory"):
        api.evaluate(ONE_OF_MANY, np.ones(1, np.float32))


VAST_VIEW = np.broadcast_to(np.float32(1), (10**12,))
PYTHON_CALLS = {
    "a run on a vast view": (lambda: api.compile(negation("n")).run(VAST_VIEW), "of the host's memory"),
    "the reference on it": (lambda: api.evaluate(negation("n"), VAST_VIEW), "of the host's memory"),
    "a vast range": (lambda: api.evaluate(negation("n"), range(2**62)), "ran out of memory|NumPy array"),
    "chained aliases": (lambda: api.compile(CHAINED + annotated("#a2000")), "nested too deeply"),
    "a vast size": (lambda: api.compile(negation("n"), sizes={"n": 10**5000}), "does not fit in 64 bits"),
    "vast cores": (lambda: api.compile(negation(), cores=10**5000), "thousands of digits"),
    "a null in a folder": (lambda: api.compile(negation()).emit("a\0b"), "has a null byte"),
    "a null in a file's name": (lambda: api.save(negation(), "a\0b.mlir"), "has a null byte"),
    "a null in a path": (lambda: api.compile("a\0.onnx"), "has a null byte"),
    "no path to save to": (lambda: api.save(negation(), None), "is a path, not NoneType"),
    "no folder to emit to": (lambda: api.compile(negation()).emit(None), "is a path, not NoneType"),
    "an archive of torch": (lambda: api.compile("model.pt2"), "only `xdsl-ascend profile` reads"),
    "an array for sizes": (lambda: api.compile(negation("n"), sizes=np.ones(2)), "must map names to numbers"),
    "inputs by position": (lambda: api.check(negation(), inputs=[np.ones(4)]), "must map names to arrays"),
    "a ragged input": (lambda: api.check(negation(), inputs={"x": [[1], []]}), "must be a NumPy array"),
    "a number for a pass": (lambda: api.check(negation(), ["cse", 3]), "instances of passes, not 3"),
    "a number for launches": (lambda: api.compile(negation()).timeline(0), "must hold positions of launches"),
    "a number for shapes": (lambda: aclnn.concat_v2_tiling(3, "f16"), "must be a list, not int"),
    "a vast extent": (lambda: aclnn.Tensor([10**5000], "f16"), "fit in 64 bits"),
}


@pytest.mark.parametrize("case", PYTHON_CALLS)
def test_python_callers_get_our_errors(case):
    call, message = PYTHON_CALLS[case]
    with pytest.raises(api.AscendError, match=message):
        call()


BAD_OPTIONS = {"soc": '"nowhere"', "cores": 0, "ub_reserve": -1, "sizes": '"n=-1"', "algorithm": "none"}


def test_every_error_about_a_passes_options_has_a_place():
    tried = 0
    for name, getter in UNIVERSE.all_passes.items():
        for option in BAD_OPTIONS.keys() & {field.name for field in fields(getter())}:
            (step,) = parse_passes(f"{name}{{{option}={BAD_OPTIONS[option]}}}")
            with pytest.raises(api.CompileError, match=r"^<text>:1:1: error: .*\nnote: in the pass "):
                apply_pass(step, source.parse(negation()))
            tried += 1
    assert tried > 20


def test_an_op_that_the_stock_parser_gives_no_place_takes_its_functions():
    text = negation().replace("%y = ", "%one = arith.constant 1 : i32\n%y = ")
    module = Parser(source.new_context(), text, "p.mlir").parse_module()
    with pytest.raises(api.CompileError, match=r"^p\.mlir:1:1: error: arith\.constant cannot be lowered"):
        apply_pass(*parse_passes("convert-ascend-to-fusion"), module)


def test_ctrl_c_during_start_up_prints_no_traceback():
    script = """if True:
        import signal, sys
        from xdsl_ascend.plugin.command import main
        sys.addaudithook(lambda event, args: event == "import" and args[0] == "numpy" and signal.raise_signal(2))
        signal.signal(2, signal.default_int_handler)
        sys.exit(main())
    """
    done = subprocess.run([sys.executable, "-c", script, "socs"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "interrupted\n")


def test_an_endless_empty_loop_can_be_estimated(program):
    program.write_text(spinning(1, 2**62))
    assert capped_command("estimate", program)[0] == 0


def test_users_can_move_the_budget(program):
    program.write_text(KERNEL)
    assert [capped_command("run", program, "--max-instructions", n)[0] for n in (20, 200)] == [2, 0]


def test_the_cap_ends_a_command_that_passes_it(program):
    program.write_text(spinning(2, 10**6))
    with pytest.raises(AssertionError, match="passed a cap"):
        capped_command("run", program, "--max-instructions", 10**15, cpu_seconds=1)
