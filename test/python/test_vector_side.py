"""Reductions, compaction, multiply-add, pad values, atomic stores and float scalars.

Expected values are literals, or come from plain Python loops and exact fractions.
"""

import struct
from fractions import Fraction
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hand_kernels import completed, program, run, type_of
from xdsl_ascend import api
from xdsl_ascend.dialects import tiling

A910, P310, B310, B910, A950 = "Ascend910A", "Ascend310P3", "Ascend310B1", "Ascend910B2", "Ascend950PR_9589"
EXAMPLES = Path(__file__).parents[2] / "examples"
INF, NAN = float("inf"), float("nan")


def f32(*values):
    return np.array(values, np.float32).reshape(-1)


def f16(*values):
    return np.array(values, np.float16).reshape(-1)


def through(body, x, like, soc=B910):
    """Runs `body` with `x` in `%a`, and returns `%b`, which starts as the array `like`. `%u` is undefined."""
    sizes = [-(-each.nbytes // 32) * 32 for each in (x, like)]
    data = np.frombuffer(
        b"".join(v.tobytes().ljust(n, b"\0") for v, n in zip((x, like), sizes, strict=True)), np.uint8
    )
    kernel = f"""
        %a = tiling.alloc ub {sizes[0]}
        %b = tiling.alloc ub {sizes[1]}
        %u = tiling.alloc ub 1024
        tiling.copy %x to %a length {sizes[0]}
        tiling.copy %x[{sizes[0]}] to %b length {sizes[1]}
        {body}
        tiling.copy %b to %y length {sizes[1]}"""
    return run(kernel, data, f"[{sizes[1]}], ui8", soc)[: like.nbytes].view(like.dtype)


def assert_faults(kind, match, *arguments):
    with pytest.raises(api.DeviceFault, match=match) as caught:
        through(*arguments)
    assert caught.value.kind == kind


def halving_sum(values, code):
    """Sums each half and then adds the two, rounding as `struct` does."""
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    total = halving_sum(values[:half], code) + halving_sum(values[half:], code)
    return struct.unpack(code, struct.pack(code, total))[0]


@pytest.mark.parametrize(("name", "dtype", "code"), [("f16", np.float16, "e"), ("f32", np.float32, "f")])
@pytest.mark.parametrize("op", ["reduce", "reduce_blocks", "reduce_pairs"])
def test_sums_are_binary_trees(op, name, dtype, code):
    lanes = 256 // np.dtype(dtype).itemsize
    group = {"reduce": lanes, "reduce_blocks": lanes // 8, "reduce_pairs": 2}[op]
    x = (np.random.default_rng(0).standard_normal(3 * lanes) * 100).astype(dtype)
    expected = [halving_sum(x[at : at + group].tolist(), code) for at in range(0, len(x), group)]
    found = through(f"tiling.{op} add {name} %a to %b repeats 3", x, np.zeros(len(expected), dtype))
    assert found.tolist() == expected


def test_a_strided_and_masked_sum():
    body = "tiling.reduce add f32 %a to %b repeats 2 mask 10 block_strides [2] repeat_strides [1, 2]"
    first, second = sum([*range(8), 16, 17]), sum([*range(8, 16), 24, 25])
    assert through(body, f32(*range(32)), f32(-1, -1, -1)).tolist() == [first, -1, second]


def test_repeats_may_share_one_result():
    body = "tiling.reduce add f32 %a to %b repeats 2 mask 2 repeat_strides [1, 0]"
    assert through(body, f32(*range(16)), f32(-1, -1)).tolist() == [17, -1]


def test_a_count_gives_a_result_for_each_repeat():
    body = "tiling.reduce min f32 %a to %b count 70"
    assert through(body, f32(*range(100, 28, -1)), f32(0, 0, 0)).tolist() == [37, 31, 0]


def test_an_f16_sum_overflows_unless_it_saturates():
    x, body = f16(60000, 60000, -30000, 100), "tiling.reduce add f16 %a to %b count 4"
    assert through(body, x, f16(0)).tolist() == [INF]
    assert through(body + " {saturate}", x, f16(0)).tolist() == [35584]  # 65504 - 29904, rounded


def test_integers_are_summed_into_32_bits():
    x = np.full(128, -30000, np.int16)
    assert through("tiling.reduce add i16 %a to %b repeats 1", x, np.zeros(1, np.int32), A950) == -3_840_000


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("max value_index", [0x4700, 1]),
        ("max index_value", [1, 0x4700]),
        ("max value", [0x4700, 99]),
        ("min index", [2, 0]),
    ],
)
def test_extremes_and_their_first_index(words, expected):
    found = through(
        f"tiling.reduce {words} f16 %a to %b count 5", f16(3, 7, -2, 7, -2, 9), np.uint16([99, 99])
    )
    assert found.tolist() == expected


def test_extremes_of_special_values():
    x = np.tile(f32(-0.0, 0.0, 0, 0, 0, 0, 0, 0), 3)
    x[8:10], x[16:18] = (1, NAN), (-0.0, -5)
    for function, expected in (("max", ["0.0", "nan", "-0.0"]), ("min", ["-0.0", "nan", "-5.0"])):
        body = f"tiling.reduce {function} f32 %a to %b repeats 3 mask 2 repeat_strides [1, 1]"
        assert list(map(str, through(body, x, f32(1, 1, 1)))) == expected


def test_a_masked_element_never_gives_the_index():
    body = "tiling.reduce max index f32 %a to %b repeats 1 bits [0xC, 0]"
    assert through(body, f32(5, 5, -INF, -INF), np.uint32([9])) == 2


@pytest.mark.parametrize(("soc", "masked"), [(B910, 42), (A950, -INF), (B310, -65504)])
def test_a_wholly_masked_block(soc, masked):
    body = "tiling.reduce_blocks max f16 %a to %b repeats 1 bits [0x300000001, 0]"
    assert through(body, f16(*range(128)), f16(*[42] * 8), soc).tolist() == [0, masked, 33, *[masked] * 5]


def test_only_unmasked_undefined_elements_spoil_a_reduction():
    body = "tiling.fill f32 2.0 to %u count 5\ntiling.reduce add f32 %u to %b repeats 1 mask {}"
    assert through(body.format(5), f32(0), f32(0)) == 10
    assert_faults("uninitialised", "never written", body.format(6), f32(0), f32(0))
    one_block = """tiling.fill f32 2.0 to %u count 9
        tiling.reduce_blocks add f32 %u to %u repeats 1
        tiling.move_scalar f32 %u[{}] to %b"""
    assert through(one_block.format(0), f32(0), f32(0)) == 16
    assert_faults("uninitialised", "never written", one_block.format(4), f32(0), f32(0))


def test_the_sum_register():
    x = f32(2**24, *[0] * 63, 1, *[0] * 63, 1, 1)  # in order, the first 1 is lost and the 2 is not
    body = "%sum = tiling.sum_to_scalar f32 %a count 130\ntiling.write f32 to %b value %sum"
    assert through(body, x, f32(0)) == 2**24 + 2


def test_the_scalar_unit_waits_for_the_sum_register():
    def time(value):
        body = f"""%a = tiling.alloc ub 131072
            %zero = arith.constant 0.0 : f32
            %sum = tiling.sum_to_scalar f32 %a count 32768
            tiling.for %i = 0 to 200 {{
              tiling.write f32 to %y value {value}
            }}"""
        return api.compile(completed(program(body))).run(f32(*range(256)), check=False).report.time_us

    writes_us = 200 * 11 / 1800
    assert time("%sum") - time("%zero") > 0.9 * writes_us


def test_broadcast():
    body = "tiling.broadcast f32 %a to %b repeats 2 block_stride 2 repeat_stride 1"
    expected = [value for j in range(8) for value in (j, 8 + j) for _ in range(8)]
    assert through(body, f32(*range(16)), np.zeros(128, np.float32)).tolist() == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("even", [0, 2, 4, 8, 10, 12]),
        ("odd", [1, 3, 5, 9, 11, 13]),
        ("first", [0, 4, 8, 12]),
        ("second", [1, 5, 9, 13]),
        ("third", [2, 10]),
        ("fourth", [3, 11]),
        ("all", [0, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12, 13]),
    ],
)
def test_fixed_patterns(pattern, expected):
    body = f"tiling.gather_pattern {pattern} f32 %a to %b repeats 2 count 6 repeat_stride 1"
    assert through(body, f32(*range(16)), f32(*[-1] * 16)).tolist() == expected + [-1] * (16 - len(expected))


@pytest.mark.parametrize(
    ("clauses", "expected"),
    [
        ("repeats 2 count 10 repeat_stride 2", [0, 3, 9, 16, 19, 25, -1, 6]),
        ("repeats 2 count 10 repeat_stride 2 bit_stride 1", [0, 3, 9, 17, -1, -1, -1, 4]),
        ("repeats 0", [-1] * 7 + [0]),
    ],
)
def test_bit_masks_and_their_count(clauses, expected):
    body = f"""tiling.write i32 to %u value 0xE09
        tiling.write i32 to %u[32] value 2
        %kept = tiling.gather_mask i32 %u, %a to %b {clauses}
        tiling.write i32 to %b[28] value %kept"""
    assert through(body, np.arange(32, dtype=np.int32), np.full(8, -1, np.int32)).tolist() == expected


@pytest.mark.parametrize(("bits", "expected"), [(0b1010, [1, 3, 2, 3]), (0, [0, 1, 2, 3])])
def test_compaction_in_place(bits, expected):
    body = f"tiling.write i32 to %u value {bits}\ntiling.gather_mask f32 %u, %b to %b count 4"
    assert through(body, f32(0), f32(0, 1, 2, 3)).tolist() == expected


def nearest(exact, dtype):
    """The value of `dtype` nearest to a fraction, and of two the even one."""
    guess = np.array([float(exact)]).astype(dtype).view(f"u{np.dtype(dtype).itemsize}")
    near = np.concatenate([guess - 1, guess, guess + 1])
    pairs = zip(near.view(dtype).astype(float).tolist(), near.tolist(), strict=True)
    return min(pairs, key=lambda pair: (abs(Fraction(pair[0]) - exact), pair[1] % 2))[0]


@pytest.mark.parametrize(
    ("words", "source", "result", "second"),
    [
        ("f32", np.float32, np.float32, "%a[256]"),
        ("f16", np.float16, np.float16, "%a[128]"),
        ("f16 -> f32", np.float16, np.float32, "%a[128]"),
        ("f16 -> f32", np.float16, np.float32, "1.375"),
        ("bf16", ml_dtypes.bfloat16, ml_dtypes.bfloat16, "1.375"),
    ],
)
def test_multiply_add_rounds_once(words, source, result, second):
    random = np.random.default_rng(1)
    x, sums = random.standard_normal(128).astype(source), random.standard_normal(64).astype(result)
    factors = x[64:].astype(float).tolist() if "%" in second else [float(second)] * 64
    terms = zip(x[:64].astype(float).tolist(), factors, sums.astype(float).tolist(), strict=True)
    expected = [nearest(Fraction(a) * Fraction(b) + Fraction(c), result) for a, b, c in terms]
    found = through(f"tiling.mul_add {words} %a, {second} to %b repeats 1 mask 64", x, sums, A950)
    assert found.astype(float).tolist() == expected


def test_multiply_add_is_not_rounded_through_f64():
    # The product is 2^-24 - 2^-70, so the sum is just below a tie. In f64 it is the tie, which goes up.
    x = f32(1 + 2**-23, *[0] * 7, (1 - 2**-23) * 2**-24)
    assert through("tiling.mul_add f32 %a, %a[32] to %b count 1", x, f32(1 + 2**-23)) == 1 + 2**-23


def test_casts_with_strides_and_bit_masks():
    body = "tiling.cast f16 -> f32 %a to %b repeats 2 mask 2 repeat_strides [2, 1]"
    assert through(body, f16(*range(48)), f32(*[-1] * 10)).tolist() == [0, 1, *[-1] * 6, 32, 33]
    body = "tiling.cast f32 -> f16 %a to %b repeats 2 bits [0x8000000000000002, 0]"
    found = through(body, f32(*range(128)), np.zeros(128, np.float16))
    assert found.tolist() == [i if i in (1, 63, 65, 127) else 0 for i in range(128)]
    found = through("tiling.fill f16 3.0 to %b repeats 1 bits [0x4, 0x1]", f16(0), np.zeros(128, np.float16))
    assert found.tolist() == [3 if i in (2, 64) else 0 for i in range(128)]


def test_pad_values():
    body = "tiling.copy_pad f32 %x to %b bursts 2 length 12 padding [8, 4] value -inf"
    expected = [-INF, -INF, 1, 2, 3, -INF, -INF, -INF, -INF, -INF, 4, 5, 6, -INF, -INF, -INF]
    assert through(body, f32(1, 2, 3, 4, 5, 6), f32(*[0] * 16)).tolist() == expected
    body = "tiling.copy_pad i16 %x to %b length 30 padding [0, 4] value %c7"
    assert through(body, np.ones(15, np.int16), np.zeros(32, np.int16)).tolist() == [1] * 15 + [7] * 17
    body = "tiling.copy_pad f32 %x to %b bursts 2 length 8 gaps [4, 0] value 9.0 {compact}"
    assert through(body, f32(1, 2, 3, 4, 5), f32(*[0] * 8), A950).tolist() == [1, 2, 4, 5, 9, 9, 9, 9]


@pytest.mark.parametrize(
    ("function", "dtype", "expected"),
    [("add", np.int32, [16, 0, -4]), ("max", np.float16, [5, 3, 1]), ("min", np.int8, [1, -3, -5])],
)
def test_atomic_stores_of_several_cores(function, dtype, expected):
    x = np.zeros((4, 32), dtype)
    x[:, :3] = [[1, 3, -5], [5, -3, 0], [5, 0, 1], [5, 0, 0]]
    name, row = type_of(x).split()[-1], x[0].nbytes
    first = f"""tiling.launch "first" cores 1 as %only {{
        %a = tiling.alloc ub {row}
        tiling.copy %x to %a length {row}
        tiling.copy %a to %y length {row}
    }}"""
    body = f"""%a = tiling.alloc ub {row}
        tiling.copy %x[%core * {row} + {row}] to %a length {row}
        tiling.copy_pad atomic {function} {name} %a to %y length {3 * x.itemsize}"""
    assert run(body, x, f"[32], {name}", cores=3, host=first)[:3].tolist() == expected


@pytest.mark.parametrize(("second", "barriers"), [("add f32", 0), ("max f32", 1), ("add i32", 1)])
def test_only_equal_atomic_stores_need_no_order(second, barriers):
    body = f"""%a = tiling.alloc ub 32
        tiling.copy %x to %a length 32
        tiling.copy atomic add f32 %a to %y length 32
        tiling.copy atomic {second} %a to %y length 32"""
    text = program(body, "[8], f32").replace("tiling.output", "tiling.output from %x")
    module = completed(text)
    found = [op for op in module.walk() if isinstance(op, tiling.BarrierOp)]
    assert len(found) == barriers
    for op in found:
        op.detach()
    if barriers:
        with pytest.raises(api.DeviceFault, match="race: WAW"):
            api.compile(module).run(f32(*range(8)))
    else:
        assert api.compile(module).run(f32(*range(8))).outputs[0].tolist() == [3 * i for i in range(8)]


def test_float_scalars():
    body = """%half = tiling.read f16 %a[2]
        %wide = arith.extf %half : f16 to f32
        %one = arith.constant 1.0 : f32
        %sum = tiling.for %i = 0 to 3 iter_args(%so_far = %wide) -> (f32) {
          %next = arith.addf %so_far, %one : f32
          scf.yield %next : f32
        }
        %scale = arith.divf %one, %sum : f32
        tiling.vector mul f32 %b, %scale to %b count 2
        %is_less = arith.cmpf olt, %scale, %one : f32
        %negated = arith.negf %wide : f32
        %chosen = arith.select %is_less, %negated, %one : f32
        tiling.write f32 to %b[8] value %chosen
        %third = arith.constant -2.75 : f32
        %whole = arith.fptosi %third : f32 to i32
        %index = arith.index_cast %whole : i32 to index
        %back = arith.sitofp %whole : i32 to f32
        tiling.write f32 to %b[%index * 4 + 20] value %back
        tiling.write f32 to %b[16] value 25e-2"""
    assert through(body, f16(0, 5), f32(8, 20, 0, 0, 0)).tolist() == [1, 2.5, -5, -2, 0.25]


def test_integer_scalars_are_index_expressions():
    body = """%n = tiling.read i32 %a
        tiling.fill i32 %n * 2 - 1 to %b count 2
        tiling.vector add i32 %b, -%n to %b count 1"""
    assert through(body, np.int32([21]), np.int32([0, 0])).tolist() == [20, 41]


@pytest.mark.parametrize(
    "body",
    [
        "%s = tiling.read f32 %u\n%t = arith.mulf %s, %s : f32\ntiling.vector add f32 %b, %t to %b count 1",
        "%s = tiling.read f32 %u\ntiling.fill f32 %s to %b count 1",
        "%s = tiling.read f32 %u\ntiling.mul_add f32 %a, %s to %b count 1",
        "%s = tiling.read f32 %u\ntiling.copy_pad f32 %x to %b length 4 padding [0, 4] value %s",
        "%s = tiling.sum_to_scalar f32 %u count 1\ntiling.write f32 to %b value %s",
        "tiling.mul_add f32 %a, %a to %u count 8\ntiling.copy %u to %b length 32",
        "tiling.broadcast f32 %u to %u[256]\ntiling.copy %u[256] to %b length 32",
        "tiling.gather_pattern odd f32 %u to %b count 2",
        "tiling.gather_mask f32 %u, %a to %b count 8",
        "tiling.copy_pad f32 %x to %b length 4 value 0.0",
        "tiling.copy_pad %x to %b length 28 padding [4, 0]",
    ],
)
def test_undefined_bytes_spread(body):
    assert_faults("uninitialised", "undefined", body, f32(1), f32(1))


@pytest.mark.parametrize(
    ("kind", "match", "soc", "body"),
    [
        ("misaligned", "multiple of 8", B910, "reduce max value_index f32 %a to %b[4] count 8"),
        ("misaligned", "multiple of 16", B910, "reduce_blocks add f16 %a to %b[8] count 8"),
        ("misaligned", "multiple of 4", B910, "copy_pad atomic add f32 %a to %y length 6"),
        ("limit", "allows 1 to", A910, "reduce add f16 %a to %b repeats 2 repeat_strides [0, 0]"),
        ("limit", "allows 1 to", B910, "broadcast f32 %a to %u block_stride 0"),
        ("limit", "allows 0 to 32", B910, "copy_pad %x to %u length 4 padding [0, 36]"),
        ("limit", "allows 0 to 1", P310, "gather_pattern odd f32 %a to %u repeats 2 count 8"),
        ("overlap", "must be disjoint", B910, "broadcast f32 %u to %u"),
        ("overlap", "must be disjoint", B910, "mul_add f16 -> f32 %u, 1.0 to %u count 8"),
        ("overlap", "start at one address", B910, "reduce add f32 %u to %u[32] repeats 2"),
        ("overlap", "must be disjoint", B910, "reduce add f32 %u to %u repeats 2 repeat_strides [0, 1]"),
        ("overlap", "its own bits", B910, "gather_mask f32 %a, %u to %a"),
        ("out-of-bounds", "keeps 256 bytes", B910, "gather_mask f32 %a, %u to %b"),
    ],
)
def test_faults(kind, match, soc, body):
    assert_faults(kind, match, f"tiling.{body}", np.full(64, -1, np.int32), f32(0), soc)


@pytest.mark.parametrize(
    ("soc", "body", "message"),
    [
        (A910, "tiling.reduce add f32 %a to %b count 8", "tiling.reduce add on f32, only on f16"),
        (P310, "tiling.reduce max f32 %a to %b count 8", "tiling.reduce max value; it writes value_index or"),
        (B310, "tiling.broadcast f32 %a to %u", "tiling.broadcast"),
        (P310, "tiling.gather_pattern all f32 %u to %u", "tiling.gather_pattern all"),
        (A910, "tiling.mul_add f32 %a, %a to %b count 8", "tiling.mul_add"),
        (B310, "tiling.mul_add f16 -> f32 %a, %a to %b count 8", "widening tiling.mul_add"),
        (P310, "tiling.copy atomic max f32 %a to %y length 32", "atomic max"),
        (A950, "%s = tiling.sum_to_scalar f32 %a count 8", "tiling.sum_to_scalar"),
        (B910, "%s = tiling.read f32 %a\n%r = math.sqrt %s : f32", "square root"),
    ],
)
def test_what_a_chip_lacks_is_an_error(soc, body, message):
    with pytest.raises(api.CompileError, match=f"{soc} has no {message}"):
        through(body, f32(0), f32(0), soc)


def example(name, soc):
    return api.compile(completed((EXAMPLES / name).read_text(), soc), strict=True)


@pytest.mark.parametrize("soc", [B910, A950])
def test_the_softmax_example(soc):
    x = np.random.default_rng(2).standard_normal((128, 200)).astype(np.float32) * 5 + 90
    powers = np.exp(x.astype(np.float64))
    (found,) = example("softmax.mlir", soc).run(x).outputs
    np.testing.assert_allclose(found, powers / powers.sum(axis=1, keepdims=True), rtol=1e-5)


@pytest.mark.parametrize("soc", [A910, B910, A950])
def test_the_embedding_example(soc):
    random, lookup = np.random.default_rng(3), example("embedding.mlir", soc)
    table, ids = (
        random.standard_normal((1000, 96)).astype(np.float16),
        random.integers(0, 1000, 128, np.int32),
    )
    np.testing.assert_array_equal(lookup.run(ids, table).outputs[0], table[ids])
    ids[77] = 1001
    with pytest.raises(api.DeviceFault, match="out-of-bounds"):
        lookup.run(ids, table)
