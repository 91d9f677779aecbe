"""Bit masks, saturation and library routines against plain Python, and the forms that a chip lacks."""

import math
import operator
import struct

import numpy as np
import pytest
from hand_kernels import completed, program, run, type_of
from xdsl_ascend import api
from xdsl_ascend.api import CompileError, DeviceFault

A910, A310P, A310B, A910B, A950 = "910A", "310P3", "310B1", "910B2", "950PR_9589"
BUFFERS = "\n".join(f"%{name} = tiling.alloc ub 4096" for name in ("a", "b", "m", "t"))


def through_ub(instructions, x, result, soc=A910B):
    """Loads `x` into `%a`, and returns the start of `%b` as an array like `result`."""
    copy = "tiling.copy" if soc == A910 else "tiling.copy_pad"
    body = f"{BUFFERS}\n{copy} %x to %a length {x.nbytes}\n{instructions}\n{copy} %b to %y length {result.nbytes}"
    return run(body, x, type_of(result), soc=soc)


def floats(count):
    special = [math.nan, 0.0, -0.0, math.inf, -math.inf, 1.0]
    return np.random.default_rng(0).choice([*special, -2.5, 1.0, 7.0], count).astype(np.float32)


def packed(bits):
    return [sum(bit << at for at, bit in enumerate(bits[byte : byte + 8])) for byte in range(0, len(bits), 8)]


@pytest.mark.parametrize("predicate", ["lt", "le", "gt", "ge", "eq", "ne"])
def test_compare_sets_the_lowest_bit_first(predicate):
    x, holds = floats(256), getattr(operator, predicate)
    a, b, like = x[:128].tolist(), x[128:].tolist(), np.empty(16, np.uint8)
    found = through_ub(f"tiling.compare {predicate} f32 %a, %a[512] to %b count 128", x, like)
    assert found.tolist() == packed(list(map(holds, a, b)))
    found = through_ub(f"tiling.compare {predicate} f32 %a, 1.0 to %b repeats 2 repeat_strides [16]", x, like)
    assert found.tolist() == packed([holds(each, 1.0) for each in a[:64] + b[:64]])


def test_select_reads_on_through_its_bits():
    x = np.random.default_rng(1).integers(0, 1 << 31, 256, np.int32)
    bits = [int(x[at // 32]) >> at % 32 & 1 for at in range(100)]
    found = through_ub("tiling.select f32 %a, %a[32], %a[512] to %b count 100", x, x[:100])
    assert found.tolist() == [x[8 + at] if bit else x[128 + at] for at, bit in enumerate(bits)]
    found = through_ub("tiling.select f32 %a, %a[32], -0.0 to %b count 100", x, x[:100])
    assert found.tolist() == [x[8 + at] if bit else -(1 << 31) for at, bit in enumerate(bits)]


def test_select_reuses_its_first_bits_in_each_repeat():
    x = np.random.default_rng(2).integers(0, 1 << 31, 264, np.int32)
    bits = [int(x[at // 32]) >> at % 32 & 1 for at in range(64)] * 2
    found = through_ub("tiling.select f32 %a, %a[32], %a[544] to %b repeats 2 {reuse_bits}", x, x[:128], A910)
    assert found.tolist() == [x[8 + at] if bit else x[136 + at] for at, bit in enumerate(bits)]


def test_each_bit_of_a_mask_is_defined_or_not_by_itself():
    x = np.array([-1, 2, -3, 4, 5], np.float32)
    steps = """
        tiling.compare lt f32 %a, 0.0 to %m count 64
        tiling.vector not i16 %m to %m count 4
        tiling.fill f32 9.0 to %t count 8
        tiling.select f32 %m, %t, 0.0 to %b count 8
    """
    assert through_ub(steps, x, x).tolist() == [0, 9, 0, 9, 9]
    with pytest.raises(DeviceFault, match=r"uninitialised.*\[20, 24\)"):
        through_ub(steps, x, np.empty(6, np.float32))


@pytest.mark.parametrize(
    "steps",
    [
        "tiling.compare gt f32 %a, 0.0 to %m count 64\ntiling.select f32 %m, %a, %t to %b count 64",
        "tiling.vector relu f32 %a to %m count 64\ntiling.vector select f32 %m, %a, %t to %b count 64",
    ],
)
def test_what_a_select_drops_may_be_undefined(steps):
    body = f"{BUFFERS}\ntiling.copy %x to %a length 256\n{steps}\ntiling.copy %b to %y length 256"
    kernel, x = api.compile(completed(program(body, "[64], f32"))), np.ones(64, np.float32)
    assert kernel.run(x).outputs[0].tolist() == [1] * 64
    with pytest.raises(DeviceFault, match="uninitialised"):
        kernel.run(-x)


@pytest.mark.parametrize(
    ("soc", "cast", "values", "expected"),
    [
        (A910B, "i32 -> i16", [70000, -70000, -3], [4464, -4464, -3]),
        (A910B, "i32 -> i16 saturate", [70000, -70000, -3], [32767, -32768, -3]),
        (A950, "i32 -> ui8 saturate", [300, 255, 7], [255, 255, 7]),
        (A910B, "i64 -> i32 saturate", [1 << 40, -1 << 40, 5], [(1 << 31) - 1, -1 << 31, 5]),
        (A910B, "f32 -> f16 saturate", [1e6, -math.inf, math.nan, 1.5], [65504, -65504, 0, 1.5]),
        (A910B, "f32 -> f16", [1e6, -math.inf, 1.5], [math.inf, -math.inf, 1.5]),
        (A910B, 'f32 -> f32 round="floor"', [-1.5, 2.5, 1e10], [-2, 2, 1e10]),
        (A910B, 'f32 -> f32 round="rint"', [-1.5, 2.5, 0.4], [-2, 2, 0]),
    ],
)
def test_casts_wrap_saturate_and_round(soc, cast, values, expected):
    source, _, to, *options = cast.split()
    dtypes = {"i16": "i2", "i32": "i4", "i64": "i8", "ui8": "u1", "f16": "f2", "f32": "f4"}
    step = f"tiling.cast {source} -> {to} %a to %b count {len(values)} {{{''.join(options)}}}"
    found = through_ub(step, np.array(values, dtypes[source]), np.empty(len(values), dtypes[to]), soc)
    assert found.tolist() == expected


def test_saturating_arithmetic():
    x = np.array([60000, -math.inf, math.nan, 3], np.float16)
    found = through_ub("tiling.vector mul f16 %a, 2.0 to %b count 4 {saturate}", x, x)
    assert found.tolist() == [65504, -65504, 0, 6]


@pytest.mark.parametrize("name", ["sin", "cos", "tanh", "erf", "sigmoid"])
def test_routines(name):
    x = np.linspace(-7, 7, 999, dtype=np.float32)
    function = getattr(math, name, lambda each: 1 / (1 + math.exp(-each)))
    found = through_ub(f"tiling.routine {name} f32 %a, %t to %b count 999 scratch 4096", x, x)
    assert found.tolist() == pytest.approx(list(map(function, x.tolist())), rel=3e-7, abs=1e-7)


def test_erf_is_correctly_rounded():
    x = np.array([0, -0.0, 1e-40, 1e-20, 0.001, 0.5, 3.9, 6, 1e30, -math.inf], np.float32)
    found = through_ub("tiling.routine erf f32 %a, %t to %b count 10 scratch 768", x, x)
    assert found.tobytes() == struct.pack("<10f", *map(math.erf, x.tolist()))


def test_xor_and_not():
    x = np.arange(-1000, 1240, 70, dtype=np.int16)
    steps = "tiling.routine xor i16 %a, %a[32], %t to %m count 16 scratch 256\ntiling.vector not i16 %m to %b count 16"
    assert through_ub(steps, x, x[:16]).tolist() == [~(a ^ b) for a, b in zip(x[:16], x[16:], strict=True)]


def test_less_scratch_costs_more_passes():
    def cycles(scratch):
        body = f"{BUFFERS}\ntiling.routine tanh f32 %a, %t to %b count 1024 scratch {scratch}"
        return api.compile(completed(program(body))).estimate().time_us * 1800

    assert cycles(1024) - cycles(4096) == pytest.approx(3 * 160, abs=2)


def test_the_950_moves_and_computes_on_64_bits():
    x = np.array([5, 1 << 40, -9, 3], np.int64)
    steps = """
        tiling.fill i64 1099511627776 to %t count 4
        tiling.vector sub i64 %a, %t to %t count 4
        tiling.fill i32 16 to %m count 4
        tiling.gather i64 %t, %m to %b count 4
    """
    assert through_ub(steps, x, x, A950).tolist() == [-9 - (1 << 40)] * 4


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("tiling.compare lt f32 %a, %a to %b count 32", "misaligned.*multiple of 256"),
        ("tiling.routine sin f32 %a, %t to %b count 64 scratch 512", "limit.*768 or more"),
        ("tiling.routine tanh f32 %a, %t to %a count 64 scratch 256", "overlap"),
        ("tiling.routine tanh f32 %a, %a to %b count 64 scratch 256", "overlap"),
        (
            "tiling.routine tanh f32 %a, %b to %t count 64 scratch 256",
            "uninitialised.*scratch of the routine",
        ),
        ("tiling.select f32 %m, %a, %a to %b count 64", "uninitialised"),
    ],
)
def test_faults(steps, message):
    with pytest.raises(DeviceFault, match=message):
        through_ub(steps, floats(64), floats(64))


@pytest.mark.parametrize(("element", "end"), [("i8", 1 << 16), ("i16", 1 << 17)])
def test_the_offsets_of_narrow_elements_have_a_range(element, end):
    def gather(offset):
        body = f"""{BUFFERS}
            %big = tiling.alloc ub 140000
            tiling.fill i32 0 to %big count 35000
            tiling.fill i32 {offset} to %m count 32
            tiling.gather {element} %big, %m to %b count 32
            tiling.copy %b to %y length 32"""
        return run(body, floats(8), soc=A950)

    assert not gather(end - 2).any()
    with pytest.raises(DeviceFault, match=f"limit.*{end:,} for an offset"):
        gather(end)


@pytest.mark.parametrize(
    ("soc", "line", "advice"),
    [
        (A910B, "tiling.vector neg f32 %a to %b count 64", "multiply by -1"),
        (A910B, "tiling.vector and i32 %a, %m to %b count 64", "same bytes as i16"),
        (A910B, "tiling.vector xor i16 %a, %m to %b count 64", "use tiling.routine"),
        (A910B, "tiling.vector shl i32 %a, %m to %b count 64", "as a scalar"),
        (A910B, "tiling.vector shl i32 %a, 40 to %b count 64", "by 0 to 32"),
        (A910B, "tiling.vector lt f32 %a, %m to %b count 3", "tiling.compare"),
        (A910B, "tiling.vector tanh f32 %a to %b count 64", "use tiling.routine"),
        (A910B, "tiling.vector add f32 %a, %m to %b repeats 1 mask 8 block_strides [256, 1, 1]", "up to 255"),
        (A910B, "tiling.transpose f16 %a to %b pitches [32, 32] steps [32, 32]", "leave out its steps"),
        (A910B, "tiling.gather f32 %a, %m to %b count 16384", "up to 65,535 bytes"),
        (A910B, "%top = tiling.alloc ub 64 at 188128", "has 188,160 bytes"),
        (A910B, "%top = tiling.alloc ub 196608", "has 188,160 bytes"),
        (A950, "tiling.vector tanh f32 %a to %a count 64", "apart from its source"),
        (A950, "tiling.vector exp bf16 %a to %b count 64", "cast to one of f16, f32"),
        (A950, "tiling.cast i32 -> ui8 %a to %b count 64", "with {saturate}"),
        (A950, "tiling.load_strided %x to %a length 4 shape [3, 2] from [4, 8] into [8, 12]", "interleave"),
        (A310P, "tiling.cast i32 -> i16 %a to %b count 64", "with {saturate}"),
        (A310B, "tiling.copy %x to %a length 32 {bypass_l2}", "cannot bypass"),
        (A910, "tiling.vector max f32 %a, 0.0 to %b count 64", "tiling.fill"),
        (A910, "tiling.transpose f32 %a to %b pitches [32, 64]", "halves as i16"),
    ],
)
def test_a_form_that_the_chip_lacks_gets_a_warning(soc, line, advice):
    module = completed(program(f"{BUFFERS}\n{line}"), soc, sync=False)
    (warning,) = api.compile(module).warnings
    assert advice in warning
    with pytest.raises(CompileError, match="because `strict` is set"):
        api.compile(module, strict=True)


@pytest.mark.parametrize(
    ("soc", "line", "message"),
    [
        (A910B, "tiling.compare lt i32 %a, %m to %b count 64", "no compare lt on i32; it compares f16, f32"),
        (A910B, "tiling.select i32 %m, %a, %a to %b count 64", "no select on i32"),
        (A910B, "tiling.fill i64 1 to %b count 4", "only with values of 16 or 32 bits"),
        (A910, "tiling.compare lt f32 %a, 0.0 to %b count 64", "cannot compare with a scalar"),
        (A910, "tiling.select f32 %m, %a, %a to %b count 64", "only with {reuse_bits}"),
        (A910, "tiling.routine sin f32 %a, %t to %b count 64 scratch 768", "no routine for sin"),
        (A310P, "tiling.cast f32 -> f16 %a to %b count 64 {saturate}", "no switch for saturation"),
        (A950, "tiling.vector add i8 %a, %m to %b repeats 1", "takes a count"),
    ],
)
def test_a_new_form_that_the_chip_lacks_is_an_error(soc, line, message):
    with pytest.raises(CompileError, match=message):
        run(f"{BUFFERS}\n{line}", floats(8), soc=soc)
