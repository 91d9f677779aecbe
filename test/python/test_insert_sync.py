"""What `tiling-allocate` and `tiling-insert-sync` make of a kernel, as the device judges it."""

import re

import numpy as np
import pytest
from hand_kernels import completed, device, program
from random_kernels import RandomKernel, RandomMixedKernel
from xdsl_ascend.api.source import load_module, print_module
from xdsl_ascend.dialects.target import target
from xdsl_ascend.dialects.warnings import collect_warnings, warn_of_missing_forms
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.hardware.errors import CompileError
from xdsl_ascend.interpreter.device import DeviceFault

ZEROS = np.zeros(4096, np.float32)


def pipeline(copies, loop="%core to %tiles step %c1", slot="%i", before=""):
    """Loads, computes and stores in each iteration, at about the same cost."""
    body = f"""
        %tiles = arith.constant 60 : index
        %ins = tiling.alloc ub 16384 copies {copies}
        %outs = tiling.alloc ub 16384 copies {copies}
        scf.for %i = {loop} {{
          {before}
          %a = tiling.slot %ins[{slot}]
          %b = tiling.slot %outs[{slot}]
          tiling.copy %x[%i * 16384] to %a length 16384
          tiling.vector tanh f32 %a to %b count 4096
          tiling.copy %b to %w[%i * 16384] length 16384
        }}
    """
    return program(body, "[60, 4096], f32", "[0], f32", host="%w = tiling.workspace 983040")


def busiest_share(text, soc="Ascend910B2"):
    """How much of the kernel's time its busiest pipe is at work, in a run that passes the checks."""
    loaded = device(completed(text, soc))
    loaded.run([np.zeros((60, 4096), np.float32)])
    spans = loaded.timeline()[0].spans
    busy = [sum(s.end_us - s.start_us for s in spans if s.pipe is pipe) for pipe in {s.pipe for s in spans}]
    return max(busy) / (max(s.end_us for s in spans) - min(s.start_us for s in spans))


def chip_warnings(module):
    with collect_warnings() as lines:
        warn_of_missing_forms(module, target(module))
    return list(lines)


@pytest.mark.parametrize("name", ["Ascend910B2", "Ascend950PR_9589", "Ascend310B1"])
def test_random_mixed_kernels_run_clean(name):
    soc, with_flags = load_soc(name), 0
    for seed in range(8 if soc.cores.are_split else 2):
        module = completed(RandomMixedKernel(seed, soc).text, name)
        printed, loaded = print_module(module), device(module)
        assert loaded.run([ZEROS])[1].time_us == pytest.approx(loaded.estimate().time_us)
        assert not [line for line in chip_warnings(module) if "no flag" in line]
        assert print_module(completed(printed, name)) == printed
        with_flags += "cross_flag" in printed
    assert with_flags >= 5 if soc.cores.are_split else not with_flags


@pytest.mark.parametrize("copies", [1, 2, 3])
def test_each_flag_of_a_queue_is_needed_and_a_second_pass_adds_none(copies):
    body = f"""
        %tiles = tiling.alloc l1 512 copies {copies}
        %a = tiling.alloc l0a 8192
        tiling.for %i = 0 to 4 {{
          tiling.for %j = 0 to %i {{
            %tile = tiling.slot %tiles[%i * 5 + %j + 1]
            tiling.copy %x[%j * 512] to %tile length 512
            tiling.load_2d f16 %tile to %a[%i * 1536 + %j * 512] repeats 1 {{disjoint}}
          }}
        }}"""
    whole = print_module(completed(program(body, "[4096], f32", "[0], f32", kind="cube")))
    device(load_module(whole)).run([ZEROS])
    assert print_module(completed(whole)) == whole
    flags = list(re.finditer(r".*_flag .*\n", whole))
    assert len(flags) == 4 + 2 * copies
    for flag in flags:
        with pytest.raises(DeviceFault):
            device(load_module(whole[: flag.start()] + whole[flag.end() :])).run([ZEROS])


def test_kernels_that_have_lost_some_flags_are_completed():
    soc, faulty = load_soc("Ascend910B2"), 0
    for seed in range(6):
        whole = print_module(completed(RandomKernel(seed, soc).text))
        damaged = re.sub(r".*(barrier|_flag (mte2 ->|v -> mte3)).*\n", "", whole)
        try:
            device(load_module(damaged)).run([ZEROS])
        except DeviceFault:
            faulty += 1
        device(completed(damaged)).run([ZEROS])
    assert faulty >= 4


@pytest.mark.parametrize("name", ["Ascend910B2", "Ascend910A", "Ascend950PR_9589"])
def test_random_kernels_run_clean(name):
    soc, ran, shared = load_soc(name), 0, 0
    for seed in range(16):
        text = RandomKernel(f"{name} {seed}", soc).text
        try:
            module = completed(text, name, ub_reserve=soc.capacity["ub"] - 6144 if seed % 2 else 0)
        except CompileError as error:
            assert "this kernel needs" in str(error)  # noqa: PT017
            continue
        device(module).run([ZEROS])
        printed = print_module(module)
        addresses = re.findall(r"alloc ub .* at (\d+)", printed)
        ran, shared = ran + 1, shared + (len(set(addresses)) < len(addresses))
        assert not [line for line in chip_warnings(module) if "no flag" in line]
        assert seed > 3 or print_module(completed(printed, name)) == printed
        assert not re.search(r" id [67]\b", printed)
    assert ran >= 12
    assert shared


@pytest.mark.parametrize("soc", ["Ascend910B2", "Ascend910A"])
def test_double_buffering_overlaps_the_pipes(soc):
    assert busiest_share(pipeline(1), soc) < 0.72
    assert busiest_share(pipeline(2), soc) > 0.8


def test_tiles_that_are_dealt_round_the_cores_overlap_too():
    dealt = pipeline(2, "%core to %tiles step %c2", "%turn", "%turn = arith.divui %i, %c2 : index")
    assert busiest_share(dealt) > 0.8
    assert busiest_share(pipeline(2, "%core to %tiles step %c2")) < 0.7  # always the same slot


@pytest.mark.parametrize(("soc", "highest"), [("Ascend910A", 3), ("Ascend910B2", 5)])
def test_more_copies_than_event_ids(soc, highest):
    text = pipeline(8).replace("alloc ub 16384", "alloc ub 8192").replace("length 16384", "length 8192")
    text = text.replace("count 4096", "count 2048")
    assert busiest_share(text, soc) > 0.7
    assert max(map(int, re.findall(r" id (\d+)", print_module(completed(text, soc))))) == highest


def test_nested_loops_that_use_up_the_event_ids():
    copy = "tiling.copy %x to %a length 32\ntiling.copy %a to %y length 32"
    loops = "".join(f"scf.for %i{depth}x = %c0 to %c2 step %c1 {{\n" for depth in range(5))
    body = f"%a = tiling.alloc ub 32\n{loops}{copy}\n{'}' * 5}"
    (result,), _ = device(completed(program(body, "[8], f32"), "Ascend910A")).run([ZEROS[:8] + 3])
    assert result.tolist() == [3] * 8


def test_an_outer_flag_is_clear_before_an_inner_loop_primes_the_same_id():
    body = """
        %queue = tiling.alloc ub 32 copies 2
        %b = tiling.alloc ub 32
        scf.for %i = %c0 to %c4 step %c1 {
          %a = tiling.slot %queue[%i]
          tiling.copy %x to %a length 32
          tiling.vector neg f32 %a to %a count 8
          tiling.copy %b to %w[32] length 32
          scf.for %j = %c0 to %c2 step %c1 {
            tiling.copy %x to %b length 32
            tiling.copy %b to %y length 32
          }
        }
    """
    module = completed(program(body, "[8], f32", host="%w = tiling.workspace 64"))
    assert device(module).run([ZEROS[:8] + 3])[0][0].tolist() == [3] * 8


def test_the_device_misses_each_flag_and_barrier_of_a_pipeline():
    text = pipeline(1, "%c0 to %c3 step %c1").replace(
        "tiling.copy %b", "tiling.vector neg f32 %b to %b count 8\ntiling.copy %b"
    )
    lines = print_module(completed(text)).splitlines()
    sync = [n for n, line in enumerate(lines) if re.search(r"_flag|barrier", line)]
    assert len(sync) == 13
    for dropped in sync:
        with pytest.raises(DeviceFault):
            device(load_module("\n".join(lines[:dropped] + lines[dropped + 1 :]))).run([np.tile(ZEROS, 60)])
