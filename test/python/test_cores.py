"""Cube, vector and mixed launches, and the flags between their cores."""

import re

import numpy as np
import pytest
from hand_kernels import completed, device, program
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl_ascend import api
from xdsl_ascend.api.source import print_module
from xdsl_ascend.dialects import tiling
from xdsl_ascend.dialects.arithmetic import Function
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.tiling.builder import HostBuilder, KernelBuilder
from xdsl_ascend.dialects.warnings import collect_warnings
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.hardware.units import Memory

A910, B910, B310, A950 = "Ascend910A", "Ascend910B2", "Ascend310B1", "Ascend950PR_9589"
X = np.arange(256, dtype=np.float32)
BUFFERS = "%u = tiling.alloc ub 1024 at 0\n%l = tiling.alloc l1 1024 at 0\n"


def mixed(cube, vector, kind="mixed 1:2", cores=1, y="[0], f32", shared=BUFFERS):
    body = f"{shared}tiling.on_cube {{\n{cube}\n}}\ntiling.on_vector as %sub {{\n{vector}\n}}"
    return program(body, y=y, cores=cores, host="%w = tiling.workspace 65536", kind=kind)


def verdict(text, soc=B910):
    try:
        api.compile(text, soc=soc).run(X)
    except api.DeviceFault as fault:
        return fault.kind
    return "clean"


def flags(*lines):
    """From "set fix 2 0" to the op with that pipe, mode and id. Other lines stay as they are."""
    return "\n".join(
        re.sub(r"^(set|wait) (\w+) (\d) (.*)", r"tiling.\1_cross_flag \2 mode \3 id \4", line)
        for line in lines
    )


@pytest.mark.parametrize(
    ("text", "soc", "message"),
    [
        (
            program("%a = tiling.alloc l1 32 at 0", kind="vector"),
            B910,
            "a vector core runs this, and has no l1",
        ),
        (program("tiling.barrier v", kind="cube"), A950, "a cube core runs this, and has no pipe V"),
        (mixed("tiling.copy %x to %u length 32", ""), B910, "has no ub; put it in tiling.on_vector"),
        (
            mixed("", "", shared=BUFFERS + "tiling.copy %x to %l length 32\n"),
            B910,
            "put it in tiling.on_cube",
        ),
        (mixed("tiling.print_buffer f32 %u count 1", ""), B910, "has no ub"),
        (mixed("", "%p = tiling.peer %u[0]"), A950, "tiling.peer is for a cube core"),
        (mixed("", ""), A910, "use `mixed 1:1`"),
        (mixed(flags("set fix 2 0"), "", "mixed 1:1"), B310, "has no cross-core flags"),
        (mixed(flags("set fix 4 0"), ""), B910, "flags of mode 0, 1, 2, not 4"),
        (mixed(flags("set fix 1 0"), ""), B910, "mode 1 joins the vector cores"),
        (mixed(flags("set s 2 0"), ""), B910, "set by a pipe other than s"),
        (mixed(flags("set fix 3 0"), ""), B910, "has mode 0, 1, 2 or 4, not 3"),
        (mixed("tiling.on_vector {}", ""), B910, "cannot stand within tiling.on_cube"),
        (mixed("", "", "mixed 0:1"), B910, "mixed 0:1 has no cube cores"),
        (mixed("", "", "mixed 2:1"), B910, "1:2, 1:1, 1:0 or 0:1"),
        (program(flags("set v 2 0"), kind="mixed 0:1"), B910, "this launch has only one kind"),
        (program("tiling.sync_all", kind="vector"), B910, "needs a mixed launch"),
        (program("tiling.sync_all", kind="mixed 0:1"), B310, "has no barrier across cores"),
    ],
    ids=lambda value: "" if "func" in value else value,
)
def test_what_a_core_lacks_is_refused(text, soc, message):
    with pytest.raises(api.CompileError, match=re.escape(message)):
        api.compile(text, soc=soc)


@pytest.mark.parametrize(
    ("body", "soc", "message"),
    [
        (BUFFERS, B910, "use a launch that is `mixed 1:1`"),
        (BUFFERS, A910, None),
        ("%l = tiling.alloc l1 32 at 0\nFLAG mte2 -> mte1", B910, None),
        ("tiling.barrier s", A910, "no barrier on S"),
        ("FLAG v -> m", B910, "tiling.set_cross_flag"),
        ("FLAG v -> m", A910, None),
        ("FLAG v -> fix", B310, "no flag from V to FIX; use tiling.barrier all"),
        ("%u = tiling.alloc ub 32 at 0\nFLAG mte2 -> mte3", A950, None),
        (
            "%l = tiling.alloc l1 32 at 0\nFLAG mte2 -> mte3",
            A950,
            "a cube core of Ascend950PR_9589 has no flag",
        ),
    ],
)
def test_forms_that_the_chip_lacks_run_with_a_warning(body, soc, message):
    text = program(re.sub("FLAG (.*)", r"tiling.set_flag \1\ntiling.wait_flag \1", body), y="[0], f32")
    assert verdict(text, soc) == "clean"
    warnings = "\n".join(api.compile(text, soc=soc).warnings)
    assert message in warnings if message else not warnings


def test_a_mixed_kernel_has_less_l1():
    text = mixed("", "", shared="%l = tiling.alloc l1 524288 at 0\n")
    assert "524,032" in api.compile(text).warnings[0]
    assert not api.compile(program("%l = tiling.alloc l1 524288 at 0", kind="cube")).warnings


STORE, LOAD = "tiling.copy %u to %w[%sub * 32] length 32", "tiling.copy %w to %l length 64"
TWICE = ("wait mte2 2 0", "wait mte2 2 0")


@pytest.mark.parametrize(
    ("cube", "vector", "on_910b", "on_950"),
    [
        (("wait mte2 2 0", LOAD), (STORE, "set mte3 2 0"), "clean", "clean"),
        (("wait mte2 2 0", LOAD), (STORE, "set v 2 0"), "race", "race"),
        # A wait stalls all issue on the 910B, and only its pipe on the 950.
        (("wait fix 2 0", LOAD), (STORE, "set mte3 2 0"), "clean", "race"),
        (("wait fix 2 0", "set mte2 2 1"), ("wait v 2 1", "set v 2 0"), "deadlock", "clean"),
        # Either of two sets on different pipes may be the first to arrive.
        (("wait mte2 2 0", LOAD, "wait mte2 2 0"), (STORE, "set mte3 2 0", "set v 2 0"), "race", "race"),
        ((*TWICE, LOAD), (STORE, "set mte3 2 0", "set v 2 0"), "clean", "clean"),
        # So may either of two waits on different pipes be the first to pass.
        (("wait fix 2 0", "wait mte2 2 0", LOAD), ("set mte3 2 0", STORE, "set mte3 2 0"), "clean", "race"),
        # A round trip orders two pipes of one core.
        (
            ("wait fix 2 0", "set fix 2 0"),
            (STORE, "set mte3 2 0", "wait v 2 0", "tiling.fill f32 0.0 to %u count 8"),
            "clean",
            "clean",
        ),
        (("set fix 2 0",), (), "flag", "flag"),
        (("set fix 2 0",), ("set v 1 0", "wait v 1 0", "wait v 2 0"), "flag", "flag"),
        (("set fix 2 16",), (), "limit", "limit"),
        (("set fix 2 0",) * 15, ("wait v 2 0",) * 15, "clean", "clean"),
        (("set fix 2 0",) * 16, ("wait v 2 0",) * 16, "limit", "limit"),
        (
            (),
            (STORE, "set mte3 1 0", "wait mte2 1 0", "tiling.copy %w to %u[64] length 64"),
            "clean",
            "clean",
        ),
        (("tiling.sync_all vector", LOAD), (STORE, "tiling.sync_all vector"), "race", "race"),
        (("tiling.sync_all", LOAD), (STORE, "tiling.sync_all"), "clean", "clean"),
    ],
)
def test_order_between_cores(cube, vector, on_910b, on_950):
    text = mixed(flags(*cube), flags(*vector))
    assert (verdict(text, B910), verdict(text, A950)) == (on_910b, on_950)


def test_mode_4_has_a_counter_for_each_vector_core():
    vector = flags(STORE, "set mte3 4 3")
    assert verdict(mixed(flags("wait mte2 4 3", "wait mte2 4 19", LOAD), vector), A950) == "clean"
    assert verdict(mixed(flags("wait mte2 4 3", LOAD, "wait mte2 4 19"), vector), A950) == "race"


def test_blocks_are_limited_by_both_kinds_of_core():
    assert [verdict(mixed("", "", cores=n)) for n in (24, 25)] == ["clean", "limit"]
    assert verdict(program("", y="[0], f32", cores=48, kind="mixed 0:1")) == "clean"


@pytest.mark.parametrize("soc", [A910, B910])
def test_each_core_keeps_its_memory_across_a_barrier(soc):
    body = """%own = tiling.alloc ub 256
        %next = tiling.alloc ub 256
        tiling.copy %x[%core * 256] to %own length 256
        tiling.copy %own to %w[%core * 256] length 256
        tiling.sync_all
        tiling.copy %w[768 - %core * 256] to %next length 256
        tiling.vector sub f32 %own, %next to %own count 64
        tiling.copy %own to %y[%core * 256] length 256"""
    loaded = device(
        completed(program(body, cores=4, host="%w = tiling.workspace 1024", kind="mixed 0:1"), soc)
    )
    for x, check in ((X, True), (X * 3, True), (X * 5, False)):
        rows = x.reshape(4, 64)
        assert np.array_equal(loaded.run([x], check)[0][0], (rows - rows[::-1]).reshape(-1))


def test_a_branch_on_what_another_core_stored():
    body = """tiling.write i32 to %w[%core * 64] value %core + 2
        tiling.sync_all
        %theirs = tiling.read i32 %w[64 - %core * 64]
        tiling.for %i = 0 to 16 {
          tiling.write i32 to %y[%core * 64 + %i * 4] value %theirs
        }"""
    text = program(body, y="[32], i32", cores=2, host="%w = tiling.workspace 128", kind="mixed 0:1")
    assert api.compile(text).run(X).outputs[0].tolist() == [3] * 16 + [2] * 16


def test_the_cores_of_a_950_reach_into_each_other():
    """Each vector core puts half of the matrix into L1, and gets half of its product with its transpose."""
    body = """%l = tiling.alloc l1 512
        %rows = tiling.alloc ub 256
        %product = tiling.alloc ub 512
        tiling.on_vector as %sub {
          tiling.copy %x[%sub * 256] to %rows length 256
          tiling.copy %rows to %l[%sub * 256] length 256
        }
        tiling.on_cube {
          %a = tiling.alloc l0a 512
          %b = tiling.alloc l0b 512
          %c = tiling.alloc l0c 1024
          tiling.copy %l to %a length 512
          tiling.copy %l to %b length 512
          tiling.mmad f16 -> f32 %a, %b to %c shape [16, 16, 16]
          tiling.for %half = 0 to 2 {
            %theirs = tiling.peer %product[%half]
            tiling.fixpipe f32 -> f32 %c[%half * 512] to %theirs shape [8, 16]
          }
        }
        tiling.on_vector as %sub {
          tiling.copy %product to %y[%sub * 512] length 512
        }"""
    text = program(body, "[16, 16], f16", "[16, 16], f32", kind="mixed 1:2")
    x = (X % 7).reshape(16, 16)
    whole = print_module(completed(text, A950))
    assert np.array_equal(api.compile(whole).run(x.astype(np.float16)).outputs[0], x @ x.T)
    with pytest.raises(api.DeviceFault, match=r"race: RAW: .* of cube core 0 reads l1"):
        api.compile(re.sub(".*cross_flag.*", "", whole)).run(x.astype(np.float16))


def handing_over(soc, tiles, copies, launches=1):
    """Built as a generator would: the cube stores tiles to a ring, and the vector cores work on them as long."""
    chip, function = load_soc(soc), FuncOp("main", ((), ()))
    host = HostBuilder(chip, function.location)
    for _ in range(launches):
        kernel = KernelBuilder(launch := tiling.LaunchOp("k", 1, kind=tiling.LaunchKind.mixed_on(chip)), host)
        ring, share = kernel.ring(32768, "ring", copies), 32768 // kernel.vector_cores_per_block
        sums, queue = kernel.alloc(Memory.L0C, 32768, "sums"), kernel.alloc(Memory.UB, share, "queue", 2)
        with kernel.loop(0, tiles) as tile:
            buffer, offset = kernel.ring_slot(ring, tile)
            with kernel.on_cube():
                kernel.instruction(tiling.CopyOp, [(sums, 0), (buffer, offset)], length=32768)
            with kernel.on_vector() as sub:
                slot = kernel.slot(queue, tile)
                kernel.instruction(tiling.CopyOp, [(buffer, offset + sub * share), (slot, 0)], length=share)
                kernel.vector(Function.ABS, Element.F32, [(slot, 0)] * 2, count=share // 4)
        host.ops.append(launch)
    function.body.block.add_ops([*host.ops, ReturnOp()])
    return print_module(completed(print_module(ModuleOp([function])), soc))


@pytest.mark.parametrize("soc", [B910, A950, B310])
def test_a_ring_lets_the_cores_overlap(soc):
    single, double = (api.compile(handing_over(soc, 40, copies)).run().report.time_us for copies in (1, 2))
    assert double < (0.7 if soc != B310 else 1.0) * single


@pytest.mark.parametrize("soc", [B910, A950])
def test_the_estimate_of_a_long_mixed_launch_follows_its_run(soc):
    compiled = api.compile(handing_over(soc, 2000, 2))
    estimate, run = compiled.estimate(), compiled.run(check=False).report
    assert compiled.timeline()[0].shortened
    assert compiled.timeline()[0].core_names == ("cube core 0", "vector core 0", "vector core 1")
    assert estimate.gm_read_bytes == run.gm_read_bytes
    assert estimate.time_us == pytest.approx(run.time_us, rel=0.02)


def test_equal_mixed_launches_get_equal_flags():
    text = handing_over(B910, 20, 2, launches=2)
    first, second = (
        re.sub(r"%\w+", "%", each.partition("\n    }")[0]) for each in text.split("tiling.launch")[1:]
    )
    assert first == second
    assert api.compile(text).run().report.launches == 2


def test_the_pass_holds_back_a_core_that_has_only_a_flag_forward():
    loop = f"""tiling.for %i = 0 to 40 {{
        tiling.on_cube {{ {flags("set fix 2 0")} }}
        tiling.on_vector {{ {flags("wait v 2 0")} }}
      }}"""
    text = program(loop, y="[0], f32", kind="mixed 1:2")
    assert (verdict(text), verdict(print_module(completed(text)))) == ("limit", "clean")


def test_the_pass_says_when_it_leaves_cross_core_flags_to_their_author():
    text = mixed(flags("wait mte2 2 %core", LOAD), flags(STORE, "set mte3 2 %core"))
    with collect_warnings() as warnings:
        whole = print_module(completed(text))
    assert "cannot tell what this flag orders" in "".join(warnings)
    assert (whole.count("cross_flag"), verdict(whole)) == (2, "clean")
