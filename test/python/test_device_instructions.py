"""Each instruction of the device, against plain NumPy."""

import ml_dtypes
import numpy as np
import pytest
from hand_kernels import run, type_of

A910, A950 = "Ascend910A", "Ascend950PR_9589"
BYTES = np.random.default_rng(0).integers(0, 256, 2048, np.uint8)


def through_ub(instructions, x, expected, **options):
    """Loads `x` into `%a`, and checks what the instructions leave at the start of `%b`."""
    body = f"""
        %a = tiling.alloc ub 4096
        %b = tiling.alloc ub 4096
        tiling.copy_pad %x to %a length {x.nbytes}
        {instructions}
        tiling.copy_pad %b to %y length {expected.nbytes}
    """
    assert run(body, x, type_of(expected), **options).tobytes() == expected.tobytes()


def test_copy_skips_the_gaps_on_both_sides():
    body = """
        %a = tiling.alloc ub 1024
        tiling.copy %x[3] to %a bursts 4 length 64 gaps [32, 64]
        tiling.copy %a[32] to %y bursts 4 length 32 gaps [96, 0]
    """
    assert np.array_equal(run(body, BYTES, "[4, 32], ui8"), BYTES[3:387].reshape(4, 96)[:, 32:64])


def test_padded_bursts_start_on_blocks():
    body = """
        %a = tiling.alloc ub 1024
        tiling.copy_pad %x[1] to %a bursts 5 length 35 gaps [2, 32]
        tiling.copy_pad %a[32] to %y bursts 5 length 3 gaps [64, 0]
    """
    assert np.array_equal(run(body, BYTES, "[5, 3], ui8"), BYTES[1:186].reshape(5, 37)[:, 32:35])


def test_compact_bursts_lie_back_to_back():
    load = "tiling.copy_pad %x to %b bursts 7 length 5 gaps [3, 0] {compact}"
    through_ub(load, BYTES, BYTES[:56].reshape(7, 8)[:, :5], soc=A950)


def test_strided_load():
    load = "tiling.load_strided %x to %b length 2 shape [4, 8] from [2, 8] into [16, 2]"
    through_ub(load, BYTES, BYTES[:64].reshape(8, 4, 2).swapaxes(0, 1), soc=A950)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int16, np.int32])
def test_vector_arithmetic(dtype):
    x = np.arange(-32, 32).astype(dtype)
    element, half = type_of(x).split(", ")[1], x.nbytes // 2
    instructions = f"""
        tiling.vector sub {element} %a[{half}], %a to %b count 32
        tiling.vector mul {element} %b, %a to %b count 32
        tiling.vector max {element} %b, -100 to %b count 32
    """
    through_ub(instructions, x, np.maximum((x[32:] - x[:32]) * x[:32], dtype(-100)))


@pytest.mark.parametrize(("mask", "block_stride"), [(64, 1), (20, 1), (5, 2), (16, 2), (20, 2), (20, 0)])
def test_repeats_follow_their_mask_and_strides(mask, block_stride):
    x, expected = np.arange(512, dtype=np.float32), np.full(192, 7, np.float32)
    for repeat, lane in np.ndindex(3, mask):
        expected[repeat * 64 + lane] = -x[repeat * 80 + lane // 8 * 8 * block_stride + lane % 8]
    strides = f"block_strides [{block_stride}, 1] repeat_strides [10, 8]"
    instructions = f"""
        tiling.fill f32 7.0 to %b repeats 3
        tiling.vector neg f32 %a to %b repeats 3 mask {mask} {strides}
    """
    through_ub(instructions, x, expected)


def test_compare_and_select():
    x = np.array([3, -1, 4, -1, 5, -9, 2, 6, 0, 0, 9, -9, 5, 0, 0, 9], np.float32)
    instructions = """
        tiling.vector lt f32 %a, %a[32] to %a[64] count 8
        tiling.vector select f32 %a[64], %a, %a[32] to %b count 8
    """
    through_ub(instructions, x, np.minimum(x[:8], x[8:]))


def test_cast_rounds_as_asked():
    x = np.array([-1.5, -0.5, 0.5, 2.5, 2.75], np.float32)
    through_ub('tiling.cast f32 -> i32 %a to %b count 5 {round = "floor"}', x, np.floor(x).astype(np.int32))


def test_four_bit_values_share_a_byte_the_first_one_low():
    x = np.array([0.5, 6, -1, 1.5], ml_dtypes.bfloat16)
    cast = "tiling.cast bf16 -> f4E2M1FN %a to %b count 4"
    through_ub(cast, x, np.array([0x71, 0x3A], np.uint8), soc=A950)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32])
def test_gather_and_scatter_go_by_byte_offsets(dtype):
    x, order = np.arange(8).astype(dtype), [5, 0, 7, 1, 2, 6, 4, 3]
    element, host = type_of(x).split(", ")[1], f"%table = tiling.table i32 {[n * x.itemsize for n in order]}"
    for name, expected in (("gather", x[order]), ("scatter", x[np.argsort(order)])):
        instructions = f"""
            %offsets = tiling.alloc ub 32
            tiling.copy %table to %offsets length 32
            tiling.{name} {element} %a, %offsets to %b count 8
        """
        through_ub(instructions, x, expected, soc=A950, host=host)


@pytest.mark.parametrize(("dtype", "columns"), [(np.int16, 16), (np.int32, 8)])
def test_transpose(dtype, columns):
    x = BYTES[:1024].view(dtype).reshape(16, 2, columns)
    pitch, element = 16 * x.itemsize, type_of(x).rpartition(" ")[2]
    transpose = f"tiling.transpose {element} %a to %b repeats 2 pitches [64, {pitch}] steps [32, 512]"
    through_ub(transpose, x, x.transpose(1, 2, 0))


def test_transpose_of_bytes_takes_half_of_each_block():
    x = BYTES[:512].reshape(16, 2, 16)
    instructions = """
        tiling.transpose ui8 %a[16] to %b pitches [32, 32]
        tiling.transpose ui8 %a to %b[16] pitches [32, 32]
    """
    through_ub(instructions, x, x[:, ::-1].transpose(2, 1, 0))


def test_scalar_reads_decide_addresses_anew_in_each_run():
    body = """
        %a = tiling.alloc ub 32
        tiling.copy %x to %a length 32
        %at = tiling.read i32 %a
        tiling.move_scalar i32 %a[%at * 4] to %y
        %last = tiling.read i32 %x[28]
        tiling.write i32 to %y[4] value %last * 2 - 1
    """
    for first in (3, 5):
        x = np.array([first, 11, 12, 13, 14, 15, 16, -17], np.int32)
        assert run(body, x, "[2], i32").tolist() == [10 + first, -35]


def test_a_table_picks_from_a_list():
    host = """
        %other = tiling.table i32 [70, 80]
        %choices = tiling.table i32 [1, 0]
        %both = tiling.list %x, %other
    """
    body = """
        %a = tiling.alloc ub 32
        %choice = tiling.read i32 %choices[%core * 4]
        %source = tiling.pick %both[%choice]
        tiling.copy_pad %source to %a length 8
        tiling.copy_pad %a to %y[%core * 8] length 8
    """
    assert run(body, np.array([1, 2], np.int32), "[4], i32", cores=2, host=host).tolist() == [70, 80, 1, 2]


@pytest.mark.parametrize(
    ("op", "expected"),
    {
        "divsi": -2, "floordivsi": -3, "ceildivsi": -2, "remsi": -1, "remui": (2**64 - 7) % 3,
        "minsi": -7, "minui": 3, "maxsi": 3, "maxui": -7, "shrsi": -1, "shli": -56, "andi": 1, "xori": -6,
        "ceildivui": (2**64 - 7) // 3,
    }.items(),
)  # fmt: skip
def test_index_maths_of_minus_seven_and_three(op, expected):
    body = f"""
        %a = arith.subi %core, %c7 : index
        %b = arith.{op} %a, %c3 : index
        tiling.write i64 to %y value %b
    """
    assert run(body, BYTES, "[], i64") == expected


@pytest.mark.parametrize(
    ("op", "expected"),
    {
        "addi": [0, -1, -1, 0], "subi": [0, -1, -1, 0], "muli": [0, 0, 0, -1], "xori": [0, -1, -1, 0],
        "minsi": [0, -1, -1, -1], "maxsi": [0, 0, 0, -1], "minui": [0, 0, 0, -1], "maxui": [0, -1, -1, -1],
        "cmpi slt,": [0, -1, 0, 0], "cmpi ult,": [0, 0, -1, 0], "cmpi eq,": [-1, 0, 0, -1],
    }.items(),
)  # fmt: skip
def test_an_i1_is_one_signed_bit(op, expected):
    body = f"""
        tiling.for %i = 0 to 4 {{
          %half = arith.shrui %i, %c1 : index
          %a = arith.index_cast %i : index to i1
          %b = arith.index_cast %half : index to i1
          %bit = arith.{op} %a, %b : i1
          %number = arith.index_cast %bit : i1 to index
          tiling.write i64 to %y[%i * 8] value %number
        }}
    """
    assert run(body, BYTES, "[4], i64").tolist() == expected


def test_loops_and_branches_yield_values():
    body = """
        %total = scf.for %i = %c1 to %c8 step %c2 iter_args(%sum = %c0) -> (index) {
          %small = arith.cmpi slt, %i, %c4 : index
          %term = scf.if %small -> (index) { scf.yield %i : index } else { scf.yield %c8 : index }
          %next = arith.addi %sum, %term : index
          scf.yield %next : index
        }
        tiling.write i64 to %y value %total
    """
    assert run(body, BYTES, "[], i64") == 1 + 3 + 8 + 8


@pytest.mark.parametrize(
    ("soc", "way_out"),
    [
        ("Ascend910B2", "tiling.copy %sum to %y length 1024"),
        (
            A910,
            "%u = tiling.alloc ub 1024\ntiling.copy %sum to %u length 1024\ntiling.copy %u to %y length 1024",
        ),
    ],
)
def test_matmul_accumulates_over_steps_of_k(soc, way_out):
    x = np.random.default_rng(0).integers(-4, 5, (2, 2, 16, 16)).astype(np.float16)
    step = """
        tiling.copy %staged[{0}] to %left length 512
        tiling.copy %staged[{0} + 512] to %right length 512
        tiling.matmul f16 %left, %right to %sum shape [16, 16, 16] {1}
    """
    body = f"""
        %staged = tiling.alloc l1 2048
        %left = tiling.alloc l0a 512
        %right = tiling.alloc l0b 512
        %sum = tiling.alloc l0c 1024
        tiling.copy %x to %staged length 2048
        {step.format(0, "")} {step.format(1024, "{accumulate}")} {way_out}
    """
    wide = x.astype(np.float32)
    assert np.array_equal(run(body, x, "[16, 16], f32", soc), (wide[:, 0] @ wide[:, 1]).sum(axis=0))


def test_the_ai_cpu_computes_in_gm():
    x = np.array([0.1, 1e200, -3], np.float64)
    host = """
        %w = tiling.workspace 24
        tiling.aicpu {
          tiling.vector mul f64 %x, 3.0 to %w count 3
          tiling.cast f64 -> f16 %w to %y count 3 {saturate}
        }
    """
    assert run("", x, "[3], f16", host=host).tolist() == [np.float16(0.3), 65504, -9]
