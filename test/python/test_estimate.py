"""The estimate plays only a few iterations of a long loop, and must still agree with a run."""

import numpy as np
import pytest
from hand_kernels import completed, device, program
from sketch import sketch
from xdsl_ascend import api
from xdsl_ascend.interpreter.device.timing import launch as launch_timing


def doubling(elements, cores, tile=512):
    """Each core takes a run of tiles, and the last tile is short."""
    share = -(-elements // (cores * tile)) * tile * 4
    body = f"""
        %share = arith.constant {share} : index
        %tile = arith.constant {tile * 4} : index
        %total = arith.constant {elements * 4} : index
        %start = arith.muli %core, %share : index
        %next = arith.addi %start, %share : index
        %end = arith.minsi %next, %total : index
        %queue = tiling.alloc ub {tile * 4} copies 2
        scf.for %at = %start to %end step %tile {{
          %left = arith.subi %end, %at : index
          %length = arith.minsi %left, %tile : index
          %count = arith.divui %length, %c4 : index
          %number = arith.divui %at, %tile : index
          %a = tiling.slot %queue[%number]
          tiling.copy_pad %x[%at] to %a length %length
          tiling.vector mul f32 %a, 2.0 to %a count %count
          tiling.copy_pad %a to %y[%at] length %length
        }}
    """
    return completed(program(body, f"[{elements}], f32", cores=cores))


@pytest.mark.parametrize(("elements", "cores"), [(5, 3), (9000, 2), (150_001, 1), (150_001, 5)])
def test_the_estimate_agrees_with_a_run(monkeypatch, elements, cores):
    monkeypatch.setattr(launch_timing, "WHOLE_LAUNCH", 0)
    loaded, x = device(doubling(elements, cores)), np.arange(elements, dtype=np.float32)
    (result,), report = loaded.run([x])
    estimate = loaded.estimate()
    assert np.array_equal(result, 2 * x)
    assert estimate.gm_read_bytes == report.gm_read_bytes == x.nbytes
    assert estimate.gm_write_bytes == report.gm_write_bytes == x.nbytes
    assert estimate.time_us == pytest.approx(report.time_us, rel=0.02)


@pytest.mark.parametrize(
    ("soc", "function", "argument"),
    [
        (
            "310B1",
            lambda x: x.permute(2, 1, 0)[:, :, 1:],
            ("ui8", 32768, 16, 16),
        ),  # only the first tiles are aligned
        ("950PR_9589", lambda x: x.T, ("ui8", 83887, 100)),  # two kinds of tile, and two rare ones
        ("910B2", lambda x: x[::2], ("f32", 64, 257, 257)),  # every fifth tile is short
    ],
)
def test_a_sample_stands_for_tiles_that_differ(monkeypatch, soc, function, argument):
    lowered = api.compile(sketch(function, argument), soc=soc, cores=1).ir
    whole = api.compile(lowered).estimate()
    monkeypatch.setattr(launch_timing, "WHOLE_LAUNCH", 0)
    assert api.compile(lowered).estimate().time_us == pytest.approx(whole.time_us, rel=0.05)


def test_the_estimate_of_600_million_elements_plays_a_few_thousand_instructions():
    loaded = device(doubling(600_000_001, 48, tile=8192), max_instructions=5000)
    assert loaded.estimate().gm_write_bytes == 2_400_000_004
    (launch,) = loaded.timeline()
    assert launch.shortened
    assert launch.end_us == pytest.approx(loaded.estimate().time_us)


def test_the_timeline_keeps_each_pipe_in_order_and_each_tile_in_stages():
    (launch,) = device(doubling(2048, 1)).timeline()
    loads, sums, stores = ([s for s in launch.spans if s.pipe == pipe] for pipe in ("mte2", "v", "mte3"))
    assert len(loads) == 4
    for load, compute, store in zip(loads, sums, stores, strict=True):
        assert launch.start_us < load.start_us < load.end_us <= compute.start_us < compute.end_us
        assert compute.end_us <= store.start_us < store.end_us <= launch.end_us
    assert loads[1].start_us < stores[0].end_us <= loads[2].start_us
    assert [(each.name, each.address) for each in launch.buffers] == [("%queue[0]", 0), ("%queue[1]", 2048)]


def counted_by(maths):
    body = f"""
        %a = tiling.alloc ub 1024
        %trips = arith.constant 40 : index
        %ones = arith.constant {2**64 - 1} : index
        tiling.copy %x to %a length 1024
        scf.for %i = %c0 to %trips step %c1 {{
          %count = {maths} : index
          tiling.vector mul f32 %a, 2.0 to %a count %count
        }}
        tiling.copy %a to %y length 1024
    """
    return api.compile(completed(program(body)))


def test_a_division_by_zero_in_a_sampled_loop_is_a_fault():
    with pytest.raises(api.DeviceFault, match=r"arith.divui .* divides by 0"):
        counted_by("arith.divui %c8, %core").estimate()


@pytest.mark.parametrize("maths", ["arith.andi %i, %ones", "arith.maxsi %i, %ones"])
def test_a_constant_with_all_64_bits_set_is_minus_one(maths):
    assert counted_by(maths).estimate().time_us == counted_by("arith.addi %i, %c0").estimate().time_us
