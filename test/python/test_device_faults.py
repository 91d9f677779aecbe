"""The rules of the fault checks, each on a kernel that breaks it or only just keeps to it."""

import re

import numpy as np
import pytest
from hand_kernels import completed, device, program
from xdsl_ascend.hardware.errors import CompileError
from xdsl_ascend.interpreter.device import DeviceFault

A910, A310, A910B, A950 = "Ascend910A", "Ascend310P3", "Ascend910B2", "Ascend950PR_9589"
X = np.arange(64, dtype=np.int32)
HOST = """
    %w = tiling.workspace 1024
    %tiny = tiling.workspace 8
    %table = tiling.table i32 [0, 4, 8, 12, 0, 2, 0, 0, 0, 512, 0, 0, 0, 0, 0, 0]
    %late = tiling.table i32 [0, 0, 0, 0, 0, 0, 0, 0, 0, 64, 0, 0, 0, 0, 0, 0]
    %list = tiling.list %x, %w
"""
BUFFERS = "%a = tiling.alloc ub 512 at 0\n%b = tiling.alloc ub 512 at 512\n%t = tiling.alloc ub 64 at 1024\n"
LOAD = "tiling.copy %x to %a length 256"
TABLE = "tiling.copy %table to %t length 64; all"


def load(body, soc=A910B, cores=1, result=0, ub_reserve=None, **options):
    """`;` parts the lines of `body`, `all` is a barrier, and `p -> q` a set with its wait."""
    lines = [line.strip() for line in body.split(";")]
    lines = ["tiling.barrier all" if line == "all" else line for line in lines]
    lines = [
        re.sub(r"^\w+ -> \w+$", r"tiling.set_flag \g<0>\ntiling.wait_flag \g<0>", line) for line in lines
    ]
    text = program(BUFFERS + "\n".join(lines), "[64], i32", f"[{result}], i32", cores, HOST)
    return device(completed(text, soc, sync=False, ub_reserve=ub_reserve), **options)


def case(body, message=None, **options):
    return pytest.param(body, message, options)


FAULTY = {
    "out-of-bounds": {
        "past a buffer": case("tiling.fill i32 0 to %a[480] count 9", "[480, 516)), but %a has bytes [0, 512)"),
        "on only the last of several alike cores": case(
            "tiling.copy %x[%core * 128] to %a length 32", "core 2 reads gm %x bytes [256, 288)", cores=3
        ),
        "before a buffer": case("tiling.copy %x[-32] to %a length 32", "gm %x bytes [-32, 0)"),
        "past the memory": case(
            "%c = tiling.alloc ub 64 at 196576; tiling.fill i32 0 to %c count 16", "addresses [0, 196608) in ub"
        ),
        "in the reserve": case(
            "%c = tiling.alloc ub 64 at 188416; tiling.fill i32 0 to %c count 1",
            "[0, 188416) in ub outside the reserve",
            ub_reserve=8192,
        ),
        "a load past the end, with the padded copy": case("tiling.copy %x[228] to %a length 32", "[228, 260)"),
        "32 bytes past the end, without": case("tiling.copy %x[256] to %a length 32", "[256, 288)", soc=A910),
        "a store past a long buffer": case("tiling.copy %a to %w[1000] length 32", "[1000, 1032)", soc=A910),
        "a store past a short buffer's block": case("tiling.copy %a to %tiny[4] length 32", "[4, 36)", soc=A910),
        "a store past a short buffer, with the padded copy": case("tiling.copy %a to %tiny length 32", "[0, 8)"),
        "a store to an argument": case("tiling.copy %a to %x length 32", "only outputs and workspace"),
        "a gather's offset": case(f"{TABLE}; tiling.gather i32 %a, %t[32] to %b count 2", "offset of 512 bytes"),
        "a pick": case(
            "scf.for %i = %c0 to %c3 step %c1 {; %p = tiling.pick %list[%i]; }",
            "tiling.pick on S of core 0 (%i = 2) asks for buffer 2 of a list with [0, 2)",
        ),
    },
    "misaligned": {
        "a vector operand": case("tiling.fill i32 0 to %a[16] count 1", "multiple of 32 bytes"),
        "a plain copy in gm": case("tiling.copy %x[2] to %a length 32", "multiple of 4 bytes"),
        "a plain copy's length": case("tiling.copy %x to %a length 40", "has 40 for the length"),
        "a gather's offset": case(f"{TABLE}; tiling.gather i32 %a, %t to %b count 8", "offset of 2 bytes"),
        "l0a": case(
            "%l = tiling.alloc l1 64; %m = tiling.alloc l0a 1024; tiling.copy %l to %m[256] length 32",
            "multiple of 512 bytes",
        ),
        "l0c": case("%m = tiling.alloc l0c 128; tiling.copy %m[32] to %w length 32", "multiple of 64 bytes"),
    },
    "uninitialised": {
        "a result that is not written": case("", "%y bytes [0, 32) are undefined in a result", result=8),
        "a new buffer": case("tiling.copy %a to %y length 32", "never written in the buffer from", result=8),
        "workspace": case("tiling.copy %w to %a length 32; all; tiling.copy %a to %y length 32", result=8),
        "one element of a sum": case(
            f"{LOAD}; tiling.copy_pad %x to %b length 22; all; tiling.vector add i32 %a, %b to %a count 8; all;"
            "tiling.copy %a to %y length 32",
            "bytes [20, 32) undefined in a result: the padding of the load",
            result=8,
        ),
        "an element of a cast": case(
            "tiling.copy_pad %x to %a length 6; all; tiling.cast f16 -> f32 %a to %b count 8; all;"
            "tiling.copy %b to %y length 32",
            "bytes [12, 32)",
            result=8,
        ),
        "the other half of a byte": case(
            "tiling.copy_pad %x to %a length 2; all; tiling.cast bf16 -> f4E2M1FN %a to %b count 2; all;"
            "tiling.cast f4E2M1FN -> bf16 %b to %a count 2; all; tiling.copy_pad %a to %y length 4",
            "bytes [2, 4) undefined",
            soc=A950,
            result=1,
        ),
        "past the end": case(
            "tiling.copy %x[252] to %a length 32; all; tiling.copy %a to %y length 32",
            "[4, 32) undefined in a result: loaded from past the end",
            soc=A910,
            result=8,
        ),
        "past the end, on only the last of several alike cores": case(
            "tiling.copy %x[%core * 80] to %a length 32; all; tiling.copy %a to %y[%core * 32] length 32",
            "of core 3 leaves gm %y bytes [112, 128) undefined in a result: loaded from past the end",
            soc=A910,
            cores=4,
            result=32,
        ),
        "picked by the table of only the last of two alike cores": case(
            "tiling.copy %x to %a length 32; tiling.copy %late[%core * 32] to %t length 32; all;"
            "tiling.gather i32 %a, %t to %b count 8; all; tiling.copy %b to %y[%core * 32] length 32",
            "of core 1 leaves gm %y bytes [36, 40) undefined",
            cores=2,
            result=16,
        ),
        "a buffer that is new in each iteration": case(
            "scf.for %i = %c0 to %c2 step %c1 {; %n = tiling.alloc ub 32; tiling.copy %n to %y length 32; all;"
            "tiling.fill i32 0 to %n count 8; all; }",
            result=8,
        ),
        "an address": case("%n = tiling.read i32 %a; tiling.copy %x[%n] to %b length 32", "decide an address"),
        "a branch": case(
            "%n = tiling.read i32 %a; %if = arith.cmpi eq, %n, %c0 : index; scf.if %if {; all; }", "or a branch"
        ),
        "a gather's table": case("tiling.gather i32 %a, %t to %b count 8", "which decide addresses"),
        "through the scalar unit": case("%n = tiling.read i32 %a; tiling.write i32 to %y value %n", result=1),
    },
    "race": {
        "equal values": case(f"{LOAD}; {LOAD}", "WAW: tiling.copy on MTE2"),
        "outranks undefined bytes": case(f"tiling.copy %a to %y length 32; {LOAD}", "WAR", result=8),
        "outranks an undefined address": case(
            "tiling.gather i32 %a, %t to %b count 1; tiling.copy %table to %t length 32", "WAR"
        ),
        "a flag that is set too soon": case(
            f"tiling.set_flag mte2 -> v; {LOAD}; tiling.wait_flag mte2 -> v; tiling.fill i32 0 to %a count 1"
        ),
        "a barrier on another pipe": case(f"{LOAD}; tiling.barrier mte2; tiling.fill i32 0 to %a count 1"),
        "an older read": case(
            "tiling.copy %a to %w length 32; tiling.vector add i32 %a, 1 to %b count 8;" f"v -> mte2; {LOAD}",
            "put tiling.set_flag mte3 -> mte2",
        ),
        "the scalar unit's work": case("tiling.write i32 to %a value 1; tiling.copy %a to %w length 32", "s -> mte3"),
        "two buffers at one address": case(f"%c = tiling.alloc ub 32 at 32; {LOAD}; tiling.fill i32 0 to %c count 1"),
        "gm on one core": case("tiling.copy %a to %w length 32; tiling.copy %w to %b length 32", "RAW"),
        "two cores write": case("tiling.copy %a to %w[%core * 31] length 32", "cores of a launch", cores=2),
        "one byte, after whole blocks": case(
            "tiling.copy %a to %w[%core * 64] length 64; tiling.copy_pad %a to %w[%core * 131 + 127] length 1",
            "of core 0 writes gm %w bytes [127, 128)",
            cores=2,
        ),
        "a core reads what a later one writes": case(
            "tiling.copy %a to %w[%core * 32] length 32; tiling.copy %w[%core * 32 + 32] to %b length 32",
            "WAR: tiling.copy on MTE3 of core 1",
            cores=2,
        ),
        "a scalar store's line": case(
            "tiling.write i32 to %w[%core * 128] value 0; tiling.copy %w[160] to %b length 32", cores=2
        ),
    },
    "deadlock": {
        "the wrong id": case("tiling.set_flag v -> mte3 id 1; tiling.wait_flag v -> mte3 id 0"),
        "each waits for the other": case(
            "tiling.wait_flag v -> mte3; tiling.wait_flag mte3 -> v; tiling.set_flag v -> mte3;"
            "tiling.set_flag mte3 -> v",
            "note: tiling.wait_flag on V of core 0 waits for mte3 -> v id 0",
        ),
        "the set is never issued": case("tiling.wait_flag v -> s; tiling.set_flag v -> s"),
        "a barrier before the set": case("tiling.wait_flag v -> mte3; all; tiling.set_flag v -> mte3"),
    },
    "limit": {
        "an event id": case("tiling.set_flag v -> mte3 id 4", "Ascend910A allows 0 to 3", soc=A910),
        "a negative gap": case("tiling.copy %x to %a bursts 2 length 32 gaps [-32, 0]", "-32 for the source gap"),
        "a gap": case("tiling.copy %x to %a length 32 gaps [2097152, 0]", "0 to 2,097,120"),
        "a length": case("tiling.copy_pad %x to %a length 2097152", "0 to 2,097,151"),
        "repeats": case("tiling.fill i32 0 to %a repeats 256", "0 to 255"),
        "a repeat stride": case("tiling.fill i32 0 to %a repeats 1 repeat_strides [256]", "0 to 255"),
        "a mask": case("tiling.fill i32 0 to %a repeats 1 mask 65", "0 to 64"),
        "a negative count": case("tiling.fill i32 0 to %a count %core - 1", "allows 0 or more"),
        "no cores": case("", "asks for 0 cores", cores=0),
        "too many cores": case("", "allows 1 to 48", cores=49),
        "too many cube cores": case("%l = tiling.alloc l1 32", "allows 1 to 24", cores=25),
        "a step of 0": case("scf.for %i = %c0 to %c1 step %core {; }", "would never end"),
        "a division by 0": case("%q = arith.divsi %c1, %core : index", "divides by 0"),
        "a loop that is all but endless": case(
            "%many = arith.constant 1000000000000 : index; scf.for %i = %c0 to %many step %c1 {; all; }",
            "budget of 5,000,000 instructions",
        ),
        "the budget, over all cores": case(
            "scf.for %i = %c0 to %c8 step %c1 {; all; }", "raise max_instructions", cores=2, max_instructions=31
        ),
    },
    "overlap": {
        "a shifted destination": case("tiling.vector add i32 %a, 1 to %a[32] count 16", "coincide or be disjoint"),
        "repeats that add up in one place": case(
            "tiling.vector add i32 %b, %a to %b repeats 2 repeat_strides [0, 8, 0]", "that it has itself written"
        ),
        "a cast that widens in place": case("tiling.cast f16 -> f32 %a to %a count 16"),
        "a gather from its destination": case(f"{TABLE}; tiling.gather i32 %a, %t[32] to %a count 1;"
                                              "all; tiling.gather i32 %a, %t[32] to %a[32] count 1;"
                                              "all; tiling.gather i16 %a, %t to %a count 4"),
    },
}  # fmt: skip

CLEAN = {
    "order is transitive": case(f"{LOAD}; mte2 -> v; v -> mte3; tiling.copy %a to %y length 32", result=8),
    "a wait on S holds back all pipes": case(f"{LOAD}; mte2 -> s; tiling.copy %a to %y length 32", result=8),
    "a wait may be issued before its set": case(
        f"tiling.wait_flag mte2 -> mte3; tiling.copy %a to %y length 32; {LOAD}; tiling.set_flag mte2 -> mte3",
        result=8,
    ),
    "S orders itself": case("tiling.write i32 to %a value 1; tiling.move_scalar i32 %a to %y", result=1),
    "gaps are not accessed": case(
        "tiling.copy %x to %a bursts 4 length 32 gaps [0, 32]; tiling.copy %x to %a[32] bursts 4 length 32 gaps [0, 32]"
    ),
    "masked elements are not accessed": case(
        "tiling.fill i32 0 to %a repeats 2 mask 7; tiling.write i32 to %a[28] value 1"
    ),
    "a gather reads only what its table names": case(
        f"{TABLE}; tiling.gather i32 %a, %t to %b count 4; tiling.copy %x to %a[32] length 32"
    ),
    "an empty copy does nothing": case(
        f"{LOAD}; tiling.copy %x[999] to %a[4] length 0; tiling.copy %x to %a bursts 0 length 32"
    ),
    "cores may read the same bytes": case("tiling.copy %w to %a length 32", cores=3),
    "cores may write neighbouring bytes": case("tiling.copy_pad %a to %w[%core * 3] length 3", cores=3),
    "junk may be stored and then overwritten": case(
        f"tiling.copy %b to %y length 32; {LOAD}; all; tiling.copy %a to %y length 32", result=8
    ),
    "padding may be computed on": case(
        "tiling.copy_pad %x to %a length 20; all; tiling.vector add i32 %a, 1 to %a count 8; all;"
        "tiling.copy_pad %a to %y length 20",
        result=5,
    ),
    "an undefined value may be read and dropped": case("%n = tiling.read i32 %a"),
    "31 bytes past the end, without the padded copy": case("tiling.copy %w[1023] to %a length 32", soc=A310),
    "a store may overrun a short buffer": case(f"{LOAD}; all; tiling.copy %a to %y length 32", soc=A910, result=2),
    "a dead buffer may be overwritten": case(
        f"%c = tiling.alloc ub 32 at 0; {LOAD}; all; tiling.fill i32 0 to %c count 8; all; {LOAD}; all;"
        "tiling.copy %a to %y length 32",
        result=8,
    ),
    "just within the budget": case("scf.for %i = %c0 to %c8 step %c1 {; all; }", cores=2, max_instructions=32),
}  # fmt: skip


@pytest.mark.parametrize(
    ("kind", "body", "message", "options"),
    [
        pytest.param(kind, *each.values, id=f"{kind}: {name}")
        for kind, cases in FAULTY.items()
        for name, each in cases.items()
    ],
)
def test_is_a_fault(kind, body, message, options):
    with pytest.raises(DeviceFault, match=rf"^<text>:\d+:\d+: error: {kind}: ") as caught:
        load(body, **options).run([X])
    assert caught.value.kind == kind
    assert (message or "") in str(caught.value)


@pytest.mark.parametrize(("body", "message", "options"), CLEAN.values(), ids=CLEAN)
def test_is_no_fault(body, message, options):
    (result,), _ = load(body, **options).run([X])
    assert result.size == options.get("result", 0)
    assert set(result) <= set(X)


def test_a_message_names_both_lines_and_their_iterations():
    body = f"scf.for %i = %c0 to %c2 step %c1 {{; scf.for %j = %c3 to %c4 step %c1 {{; {LOAD}; }}; }}"
    with pytest.raises(DeviceFault) as caught:
        load(body).run([X])
    access = "writes ub %a bytes [0, 256) (addresses [0, 256))"
    assert str(caught.value).splitlines() == [
        f"<text>:25:1: error: race: WAW: tiling.copy on MTE2 of core 0 (%i = 1, %j = 3) {access}",
        f"<text>:25:1: note: tiling.copy on MTE2 of core 0 (%i = 0, %j = 3) {access}, and nothing orders the two",
        "note: put tiling.barrier mte2 between them",
    ]


def test_the_first_fault_goes_by_core_and_then_by_program_order():
    misaligned_on_core_1 = "tiling.fill i32 0 to %b[%core * 4] count 1"
    with pytest.raises(DeviceFault, match=r"race: .* of core 0"):
        load(f"{misaligned_on_core_1}; {LOAD}; {LOAD}; tiling.copy %x to %a length 1", cores=2).run([X])


def test_the_end_of_a_launch_orders_all_cores():
    first = """
        %w = tiling.workspace 64
        tiling.launch "first" cores 2 as %k {
          %u = tiling.alloc ub 32
          tiling.copy %x[%k * 32] to %u length 32
          tiling.copy %u to %w[32 - %k * 32] length 32
        }
    """
    body = "%a = tiling.alloc ub 64\ntiling.copy %w to %a length 64\ntiling.copy %a to %y length 64"
    (result,), report = device(completed(program(body, "[64], i32", "[16], i32", host=first))).run([X])
    assert result.tolist() == [*range(8, 16), *range(8)]
    assert report.launches == 2


def test_an_unchecked_run_skips_the_checks_and_does_not_excuse_a_checked_one():
    racy = load(f"{LOAD}; tiling.copy %a to %y length 32", result=8)
    assert racy.run([X], check=False)[0][0].tolist() == list(range(8))
    with pytest.raises(DeviceFault, match="race"):
        racy.run([X])


@pytest.mark.parametrize("check", [True, False])
def test_offsets_from_input_data_are_checked_in_every_run(check):
    gather = load(
        f"{LOAD}; all; tiling.gather i32 %a, %a to %b count 1; all; tiling.copy_pad %b to %y length 4",
        result=1,
    )
    assert gather.run([X + 8], check)[0][0] == 10
    with pytest.raises(DeviceFault, match=r"out-of-bounds: tiling\.gather on V of core 0"):
        gather.run([X + 512], check)


@pytest.mark.parametrize(
    ("body", "soc", "message"),
    [
        ("%l = tiling.alloc l1 32; tiling.copy %a to %l length 32", A910B, "its route is ub -> gm -> l1"),
        ("tiling.copy_pad %x to %a length 4", A310, "Ascend310P3 has no padded copy"),
        ("tiling.gather i32 %a, %t to %b count 1", A910, "has no gather of 32-bit elements"),
        ("fix -> v", A910, "Ascend910A has no pipe FIX"),
        ("tiling.barrier fix", A310, "Ascend310P3 has no pipe FIX"),
        ("tiling.scatter i32 %a, %t to %b count 1", A910B, "has no scatter"),
        ("tiling.vector add bf16 %a, %a to %b count 1", A910B, "has no vector add on bf16"),
        ("tiling.cast f16 -> bf16 %a to %b count 1", A910B, "has no cast from f16 to bf16"),
        (
            "%c = tiling.alloc bt 64 at 0",
            A910,
            "out-of-bounds: %c takes 64 bytes, and Ascend910A has 0 in bt",
        ),
        ("%f = arith.constant 1.0 : f64", A950, "a kernel cannot run arith.constant"),
    ],
)
def test_what_the_chip_lacks_is_a_compile_error(body, soc, message):
    with pytest.raises(CompileError, match=re.escape(message)):
        load(body, soc)
