"""What the timing model charges for, one effect at a time."""

import numpy as np
import pytest
from hand_kernels import completed, device, program
from sketch import sketch
from xdsl_ascend import api
from xdsl_ascend.hardware.catalog import all_socs, load_soc
from xdsl_ascend.interpreter.device.timing import launch as launch_timing

TIMING = load_soc("Ascend910B2").timing


@pytest.fixture
def extrapolating(monkeypatch):
    monkeypatch.setattr(launch_timing, "WHOLE_LAUNCH", 0)


def load_us(cores, body, size=1 << 26):
    """The time of a kernel that loads into `%a`, without its launch."""
    text = program(f"%a = tiling.alloc ub 131072\n{body}", f"[{size}], i8", cores=cores)
    time = device(completed(text, sync=False)).estimate().time_us
    return time - TIMING.launch_us - cores * TIMING.core_launch_us


@pytest.mark.parametrize(("cores", "gbps"), [(1, 82.7), (8, 82.7), (48, 1400 / 48)])
def test_cores_keep_their_own_rate_until_memory_is_saturated(cores, gbps):
    time = load_us(cores, "tiling.copy %x[%core * 131072] to %a length 131072")
    assert time == pytest.approx(131072 / gbps / 1000 + 0.13, rel=0.01)


def test_a_row_under_one_block_costs_as_much_as_one_of_512_bytes():
    short, long = (
        load_us(1, f"tiling.copy_pad %x to %a bursts 200 length {length} gaps [{1024 - length}, 0]")
        for length in (4, 512)
    )
    assert short == pytest.approx(long, rel=0.03)


@pytest.mark.parametrize(("elements", "is_kept"), [(1 << 22, True), (1 << 26, False)])
def test_a_launch_finds_in_l2_what_the_last_one_wrote_if_it_fits(elements, is_kept):
    tensor = f"!ascend.tensor<[{elements}], f32>"
    text = f"""func.func @twice(%x: {tensor}) -> {tensor} {{
        %y = ascend.neg %x : {tensor}
        %z = ascend.abs %y : {tensor}
        func.return %z : {tensor}
    }}"""
    first, second = (each.end_us - each.start_us for each in api.compile(text, optimize=False).timeline())
    assert second < 0.7 * first if is_kept else second == pytest.approx(first, rel=0.01)


@pytest.mark.parametrize(("first_reads", "is_kept"), [(1 << 22, True), (1 << 21, False)])
def test_a_launch_finds_in_l2_what_an_earlier_one_read_whole(first_reads, is_kept):
    def reading(size):
        copy = f"tiling.copy %x[%core * {size // 32}] to %a length {size // 32}"
        return f'tiling.launch "k" cores 32 as %core {{\n%a = tiling.alloc ub 131072\n{copy}\n}}'

    def last_us(*sizes):
        body = "\n".join(map(reading, sizes))
        text = f"func.func @f(%x: !ascend.tensor<[{1 << 22}], i8>) {{\n{body}\nfunc.return\n}}"
        return device(completed(text)).estimate().kernels[-1].time_us

    assert (last_us(first_reads, 1 << 22) < last_us(1 << 22)) == is_kept


def test_warm_arguments_are_read_from_l2():
    text = sketch(lambda a, b: a + b, ("f32", 1 << 21), ("f32", 1 << 21))
    cold, one, both = (api.compile(text, warm=warm) for warm in (False, ["a"], True))
    assert cold.estimate().time_us > one.estimate().time_us > both.estimate().time_us
    assert cold.ir == both.ir
    assert both.run(*np.zeros((2, 1 << 21), np.float32)).report.time_us == pytest.approx(
        both.estimate().time_us
    )


def test_a_warm_argument_must_exist_and_one_that_cannot_fit_is_reported():
    text = sketch(lambda x: x, ("f32", 1 << 26))
    with pytest.raises(api.CompileError, match="has no argument 'y'"):
        api.compile(text, warm="y")
    with pytest.raises(api.CompileError, match="warm must be True, False or names"):
        api.compile(text, warm=[0])
    assert "these start cold: %x" in api.compile(text, warm=True).estimate().assumptions


@pytest.mark.parametrize(("stride", "cycles"), [(0, 1), (2, 1), (4, 2), (8, 4), (16, 8), (17, 1)])
def test_blocks_in_one_bank_take_turns(stride, cycles):
    def time_us(stride):
        body = f"""
            %a = tiling.alloc ub 8192
            %b = tiling.alloc ub 32768
            tiling.vector abs f32 %a to %b repeats 90 mask 64 block_strides [{stride}, 1] repeat_strides [1, 8]"""
        return device(completed(program(body))).estimate().time_us

    assert (time_us(stride) - time_us(1)) * 1800 == pytest.approx(90 * (cycles - 1), abs=1e-6)


def adding_cycles(first="", second="", function="add", sources="%a, %b", soc="Ascend910B2"):
    """Of one repeat."""
    body = f"""
        %a = tiling.alloc ub 16384 {first}
        %b = tiling.alloc ub 16384 {second}
        tiling.vector {function} f32 {sources} to %b count COUNT"""
    long, short = (device(completed(program(body.replace("COUNT", n)), soc)) for n in ("4096", "2048"))
    return (long.estimate().time_us - short.estimate().time_us) * load_soc(soc).clock_mhz / 32


def test_two_sources_in_one_bank_take_turns():
    """The vendor measures 2 cycles a repeat with the first pair of addresses, and no conflict with the second."""
    assert adding_cycles("at 0", "at 16384") == pytest.approx(2)
    apart = adding_cycles("at 0", "at 65792")
    assert apart == pytest.approx(64 * TIMING.vector["default"][0])
    assert adding_cycles("at 0", "at 16384", sources="%b, %b") == pytest.approx(apart)
    assert adding_cycles("at 0", "at 16384", soc="Ascend950PR_9589") == pytest.approx(apart)
    assert adding_cycles("at 0", "at 16384", "div") == adding_cycles("at 0", "at 65792", "div")


def test_allocation_keeps_two_sources_in_different_banks():
    assert adding_cycles() == pytest.approx(adding_cycles("at 0", "at 65792"))


def cycles_of(body, **options):
    return device(completed(program(body, **options), sync=False)).estimate().time_us * 1800


@pytest.mark.parametrize(
    ("maths", "cycles"),
    [
        ("arith.addi %i, %eight", 1),
        ("arith.remui %i, %eight", 1),
        ("arith.remui %i, %seven", 4),
        ("arith.remui %eight, %i", 20),
    ],
)
def test_index_arithmetic_takes_time_if_something_uses_it(maths, cycles):
    def loop(offset):
        return cycles_of(f"""
            %a = tiling.alloc ub 4096
            %seven = arith.constant 7 : index
            %eight = arith.constant 8 : index
            tiling.for %i = 1 to 101 {{
                %at = {maths} : index
                tiling.write i32 to %a[{offset} * 4] value %i
            }}""")

    assert loop("%at") - loop("%i") == pytest.approx(100 * cycles)


def test_a_square_root_takes_as_long_as_a_division():
    def scaled_by(maths):
        body = f"""
            %a = tiling.alloc ub 4096
            %two = arith.constant 2.0 : f32
            %sum = arith.addf %two, %two : f32
            %factor = {maths} : f32
            tiling.vector mul f32 %a, %factor to %a count 64"""
        return api.compile(completed(program(body), "Ascend950PR_9589")).estimate().time_us

    assert scaled_by("math.sqrt %sum") == scaled_by("arith.divf %two, %sum")


def test_all_cores_take_a_microsecond_to_meet():
    once, twice = (cycles_of("tiling.sync_all\n" * count, cores=8, kind="mixed 0:1") for count in (1, 2))
    assert (twice - once) / 1800 == pytest.approx(1.0, abs=0.02)


def test_a_cube_core_takes_longer_to_start_than_a_vector_core():
    cube, vector = (cycles_of(f"%a = tiling.alloc {memory} 512", cores=10) for memory in ("l1", "ub"))
    assert (cube - vector) / 1800 == pytest.approx(10 * TIMING.cube_launch_us) != 0


@pytest.mark.usefixtures("extrapolating")
def test_the_estimate_tells_the_buffers_of_a_list_apart():
    count, tensor = 40, "!ascend.tensor<[65536], i8>"
    arguments = ", ".join(f"%x{at}: {tensor}" for at in range(count))
    text = f"""func.func @many({arguments}) {{
        %all = tiling.list {", ".join(f"%x{at}" for at in range(count))}
        tiling.launch "many" cores 20 as %core {{
            %zero = arith.constant 0 : index
            %one = arith.constant 1 : index
            %count = arith.constant {count} : index
            %a = tiling.alloc ub 3072 copies 2
            scf.for %i = %zero to %count step %one {{
                %x = tiling.pick %all[%i]
                %slot = tiling.slot %a[%i]
                tiling.copy %x[%core * 3072] to %slot length 3072
            }}
        }}
        func.return
    }}"""
    loaded = device(completed(text, sync=False))
    _, report = loaded.run([np.zeros(65536, np.int8)] * count, check=False)
    assert loaded.estimate().time_us == pytest.approx(report.time_us, rel=0.01)


@pytest.mark.usefixtures("extrapolating")
def test_the_estimate_and_a_run_agree_on_what_is_read_again():
    body = """
        %a = tiling.alloc ub 8192
        %count = arith.constant 100 : index
        %rows = arith.constant 25 : index
        scf.for %i = %c0 to %count step %c1 {
            %row = arith.remui %i, %rows : index
            tiling.copy %x[%core * 204800 + %row * 8192] to %a length 8192
        }"""
    loaded = device(completed(program(body, f"[{48 * 204800}], i8", cores=48), sync=False))
    _, report = loaded.run([np.zeros(48 * 204800, np.int8)], check=False)
    assert loaded.estimate().time_us == pytest.approx(report.time_us, rel=0.01)
    assert report.time_us < 0.6 * report.gm_read_bytes / 1400 / 1000


def test_the_bottleneck_is_the_launch_where_that_takes_longer_than_any_pipe():
    short, long = (
        api.compile(sketch(lambda x: x.apply("tanh"), ("f32", n)), cores=1).estimate()
        for n in (4096, 1 << 20)
    )
    assert (short.bottleneck, long.bottleneck) == ("launch", "V")
    assert short.launch_share > 0.5 > 0.1 > long.launch_share


@pytest.mark.usefixtures("extrapolating")
def test_each_loop_is_extrapolated_by_its_own_bottleneck():
    body = """
        %a = tiling.alloc ub 16384 copies 2
        %b = tiling.alloc ub 16384 copies 2
        %few = arith.constant 20 : index
        %many = arith.constant 200 : index
        scf.for %i = %c0 to %few step %c1 {
            %rows = tiling.slot %a[%i]
            tiling.copy %x to %rows length 16384
            tiling.copy_pad %rows to %y[%i * 16384] bursts 32 length 408
        }
        scf.for %j = %c0 to %many step %c1 {
            %tile = tiling.slot %b[%j]
            tiling.copy %x[%j * 16392] to %tile length 16384
            tiling.copy %tile to %y[%j * 16392 + 327680] length 16384
        }"""
    loaded = device(completed(program(body, f"[{1 << 22}], i8")))
    _, report = loaded.run([np.zeros(1 << 22, np.int8)], check=False)
    assert loaded.timeline()[0].shortened
    assert loaded.estimate().time_us == pytest.approx(report.time_us, rel=0.02)


def test_only_chips_with_timings_behind_them_say_fitted():
    fitted = [soc.name.removeprefix("Ascend") for soc in all_socs() if soc.timing.basis == "fitted"]
    assert fitted == ["910A", "910B1", "910B2", "910B3", "910B4", "950PR_9589"]
    assert device(completed(program(""), "310P3")).estimate().time_basis == "assumed"


def test_bytes_that_some_of_the_cores_share_come_from_l2():
    size, chunk = 1 << 26, 1 << 16
    body = f"""
        %tile = tiling.alloc l1 {chunk} copies 2
        %four = arith.constant 4 : index
        %part = arith.divui %core, %four : index
        tiling.for %i = 0 to {size // 4 // chunk} {{
            %slot = tiling.slot %tile[%i]
            tiling.copy %x[%part * {size // 4} + %i * {chunk}] to %slot length {chunk} {{disjoint}}
        }}"""
    report = device(completed(program(body, f"[{size}], i8", cores=16))).estimate()
    assert report.gm_read_bytes == 4 * size
    assert report.time_us == pytest.approx((size / 1400 + 3 * size / 5200) / 1000, rel=0.1)
