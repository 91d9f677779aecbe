"""The cube side's instructions, against the vendor's layout formulas written as plain loops."""

import re
from itertools import product

import ml_dtypes
import numpy as np
import pytest
from hand_kernels import completed, device, program, run
from xdsl_ascend import api
from xdsl_ascend.dialects.elements import Element

A2, A5, OLD = "Ascend910B2", "Ascend950PR_9589", "Ascend310P3"
MEMORIES = ("ub", "l1", "l0a", "l0b", "l0c", "bt", "fix")
TYPES = {"i8": np.int8, "f16": np.float16, "f32": np.float32}


@pytest.fixture
def probe(tmp_path):
    """Runs lines on a chip whose memories all connect to gm, so that a test can set and see their raw bytes.

    Each memory has one buffer, named after it, that starts with `contents`. It returns `result` as an array `like`.
    """

    def result_of(lines, result, like, soc=A2, **contents):
        chip = tmp_path / "chip.toml"
        paths = "".join(f'"gm -> {name}" = "mte2"\n' for name in MEMORIES)
        paths += "".join(f'"{name} -> gm" = "mte3"\n' for name in ("l1", "l0a", "l0b"))
        paths += '"l0c -> gm" = "mte3"\n' * (soc == OLD)
        chip.write_text(f'extends = "{soc}"\n[paths]\n{paths}')
        data = {name: np.frombuffer(array.tobytes(), np.uint8) for name, array in contents.items()}
        body, start = [], len(data.get("gm", ()))
        for name in sorted(({*data, result} | set(re.findall(r"%(\w+)", lines))) & set(MEMORIES)):
            body.append(f"%{name} = tiling.alloc {name} {1024 if name in ('bt', 'fix') else 32768}")
        for name in (name for name in data if name != "gm"):
            body.append(f"tiling.copy %x[{start}] to %{name} length {len(data[name])}")
            start += len(data[name])
        body += lines.split("\n")
        body += [f"tiling.copy %{result} to %y length {like.nbytes}"] * (result != "y")
        x = np.concatenate([data.get("gm", np.zeros(0, np.uint8)), *(data[n] for n in data if n != "gm")])
        text = program("\ntiling.barrier all\n".join(body), f"[{len(x)}], ui8", f"[{like.nbytes}], ui8")
        (found,), _ = device(completed(text, str(chip), sync=False)).run([x])
        return found.view(like.dtype).reshape(like.shape)

    return result_of


def numbers(kind, *shape, seed=0):
    return np.random.default_rng(seed).integers(-9, 10, shape).astype(kind)


def up(amount, unit):
    return -(-amount // unit) * unit


def nz(matrix, c0=None):
    (rows, columns), c0 = matrix.shape, c0 or 32 // matrix.itemsize
    flat = np.zeros(up(rows, 16) * up(columns, c0), matrix.dtype)
    for r, c in product(range(rows), range(columns)):
        flat[c // c0 * up(rows, 16) * c0 + r * c0 + c % c0] = matrix[r, c]
    return flat


def zz(matrix, k1=None):
    (rows, columns), c0 = matrix.shape, 32 // matrix.itemsize
    k1 = k1 or up(columns, c0) // c0
    flat = np.zeros(up(rows, 16) * k1 * c0, matrix.dtype)
    for m, k in product(range(rows), range(columns)):
        flat[(m // 16 * k1 + k // c0) * 16 * c0 + m % 16 * c0 + k % c0] = matrix[m, k]
    return flat


def zn(matrix):
    (depth, columns), c0 = matrix.shape, 32 // matrix.itemsize
    flat = np.zeros(up(depth, c0) * up(columns, 16), matrix.dtype)
    for k, n in product(range(depth), range(columns)):
        flat[k // c0 * up(columns, 16) * c0 + n * c0 + k % c0] = matrix[k, n]
    return flat


def left(matrix, soc):
    return nz(matrix) if soc == A5 else zz(matrix)


def same(found, expected):
    assert found.tobytes() == expected.tobytes(), (found, expected)


@pytest.mark.parametrize("name", TYPES)
def test_load_nz_completes_rows_with_zeros_and_skips_padding_rows(probe, name):
    x, size = numbers(TYPES[name], 2, 6, 48), np.dtype(TYPES[name]).itemsize
    before, c0 = np.full(8192 // size, 77, x.dtype), 32 // size
    expected = before.copy()
    for i, r, c in product(range(2), range(5), range(up(37, c0))):
        expected[i * 4096 // size + (c // c0 * 20 + r * 2) * c0 + c % c0] = x[i, r, c + 1] if c < 37 else 0
    line = f"tiling.load_nz {name} %x[{size}] to %l1 shape [5, 37] pitch {48 * size} column_stride 640 row_stride 64"
    line += f" matrices 2 matrix_strides [{288 * size}, 4096]"
    same(probe(line, "l1", expected, gm=x, l1=before), expected)


def test_load_nz_defaults_to_plain_nz(probe):
    x = numbers(np.float16, 32, 40)
    same(probe("tiling.load_nz f16 %x to %l1 shape [32, 40]", "l1", nz(x), gm=x), nz(x))


@pytest.mark.parametrize("transpose", [False, True])
def test_load_2d(probe, transpose):
    x, expected = numbers(np.float16, 8, 16, 16), np.zeros((6, 16, 16), np.float16)
    for i, r, c in product(range(3), range(16), range(16)):
        expected[i * 2, r, c] = x[1 + i * 3, c, r] if transpose else x[1 + i * 3, r, c]
    line = "tiling.load_2d f16 %l1[512] to %l0b repeats 3 stride 1536 gap 512" + " {transpose}" * transpose
    same(probe(line, "l0b", expected, l1=x, l0b=np.zeros_like(expected)), expected)


@pytest.mark.parametrize("name", TYPES)
def test_load_transposed(probe, name):
    side = 32 if name == "i8" else 16
    squares = numbers(TYPES[name], 3, side, side)
    expected = np.zeros((8, 512 // squares.itemsize), squares.dtype)
    for i in range(2):
        for j, fractal in enumerate(nz(squares[2 * i].T).reshape(-1, expected.shape[1])):
            expected[i * 2 + j * 5] = fractal
    line = f"tiling.load_transposed {name} %l1 to %l0a repeats 2 stride {2 * squares[0].nbytes} gap 512"
    l1 = np.concatenate([nz(square) for square in squares])
    same(probe(f"{line} fractal_gap 2048", "l0a", expected, l1=l1, l0a=np.zeros_like(expected)), expected)


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("transpose", [False, True])
def test_load_2d_v2(probe, name, transpose):
    c0 = 32 // np.dtype(TYPES[name]).itemsize
    x = numbers(TYPES[name], 96, 5 * c0)
    window = x[16:80, c0 : 3 * c0].T if transpose else x[16:80, c0 : 3 * c0]
    line = f"tiling.load_2d_v2 {name} %l1[{96 * 32 + 512}] to %l0a fractals [4, 2]"
    line += f" strides [{96 * 32}, {len(window) * 32}]" + " {transpose}" * transpose
    same(probe(line, "l0a", nz(window), A5, l1=nz(x)), nz(window))


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("form", ["l0a", "l0a {transpose}", "l0b"])
@pytest.mark.parametrize("soc", [A2, A5])
def test_img2col(probe, name, form, soc):
    c0 = 32 // np.dtype(TYPES[name]).itemsize
    image = numbers(TYPES[name], 2, 13, 9, c0)
    out_height, out_width = (13 + 1 + 2 - 3) // 2 + 1, (9 + 2 + 0 - 3) // 1 + 1
    matrix = np.full((out_height * out_width, 2 * 3 * 2 * c0), 5, image.dtype)
    for ho, wo, c1, fh, fw in product(range(out_height), range(out_width), range(2), range(3), range(2)):
        h, w, column = ho * 2 + fh - 1, wo + fw * 2 - 2, ((c1 * 3 + fh) * 2 + fw) * c0
        if 0 <= h < 13 and 0 <= w < 9:
            matrix[ho * out_width + wo, column : column + c0] = image[c1, h, w]
    window, (memory, _, attributes) = matrix[3:35, 3 * c0 : 9 * c0], form.partition(" ")
    expected = zn(window) if memory == "l0b" else left(window.T if attributes else window, soc)
    line = f"tiling.img2col {name} %l1, 5 to %{memory} image [13, 9, {2 * c0}] filter [3, 2] strides [2, 1]"
    line += f" dilations [1, 2] padding [1, 2, 2, 0] from [3, {3 * c0}] shape [32, {6 * c0}] {attributes}"
    if (soc, name) == (A2, "i8") and form != "l0a":
        with pytest.raises(api.CompileError, match="has no img2col of i8"):
            probe(line, memory, expected, soc, l1=image)
    else:
        same(probe(line, memory, expected, soc, l1=image), expected)


def test_img2col_is_undefined_past_the_edge_of_its_matrix(probe):
    image = numbers(np.float16, 5, 16)
    line = "tiling.img2col f16 %l1 to %l0a image [1, 5, 16] shape [16, 16]"
    same(probe(line, "l0a", image, l1=image), image)
    with pytest.raises(api.DeviceFault, match=r"\[160, 192\) undefined .* the padding of the load"):
        probe(line, "l0a", np.zeros((6, 16), np.float16), l1=image)


def test_fill_matrix_and_load_bias(probe):
    expected = np.zeros((3, 48), np.float16)
    expected[:, :32] = 1.5
    line = "tiling.fill_matrix f16 1.5 to %l1 repeats 3 length 64 gap 32"
    same(probe(line, "l1", expected, l1=np.zeros_like(expected)), expected)
    bias = numbers(np.float16, 32) / np.float16(8)
    lines = """tiling.load_bias f16 %l1 to %bt length 64
        tiling.fill_matrix f16 0.0 to %l0a length 512
        tiling.fill_matrix f16 0.0 to %l0b length 1024
        tiling.mmad f16 -> f32 %l0a, %l0b, %bt to %l0c shape [16, 16, 32]"""
    expected = nz(np.tile(bias.astype(np.float32), (16, 1)), 16)
    same(probe(lines, "l0c", expected, l1=bias), expected)


def test_preload_l0c(probe):
    bias, expected = numbers(np.float32, 3, 16), np.zeros((3, 16, 16), np.float32)
    expected[0], expected[2] = bias[0], bias[2]
    line = "tiling.preload_l0c f32 %ub to %l0c bursts 2 fractals 1 gaps [64, 1024]"
    same(probe(line, "l0c", expected, OLD, ub=bias, l0c=np.zeros_like(expected)), expected)


def exact_product(a, b):
    return np.array([[sum(float(x) * float(y) for x, y in zip(r, c, strict=True)) for c in b.T] for r in a])


def multiply(probe, words, m, k, n, wide=np.float32, soc=A2, more="", **contents):
    """The valid part of the product, read back row by row."""
    sources = "%l0a, %l0b" + ", %bt" * ("bt" in contents)
    lines = f"tiling.mmad {words} -> {Element.of(np.zeros(0, wide))} {sources} to %l0c shape [{m}, {k}, {n}] {more}"
    kind = "f32" if wide is np.float32 else "i32"
    lines += f"\ntiling.fixpipe {kind} -> {kind} %l0c to %y shape [{m}, {n}]"
    return probe(lines, "y", np.zeros((m, n), wide), soc, **contents)


@pytest.mark.parametrize("soc", [A2, A5])
@pytest.mark.parametrize("kind", [np.int8, np.float16, ml_dtypes.bfloat16, np.float32])
def test_mmad_starts_from_zero_the_bias_or_l0c(probe, soc, kind):
    a, b, wide = (
        numbers(kind, 19, 37),
        numbers(kind, 37, 21, seed=1),
        np.int32 if kind is np.int8 else np.float32,
    )
    bias, before, exact = numbers(wide, 32), numbers(wide, 19, 21), exact_product(a, b)
    common = {"l0a": left(a, soc), "l0b": zn(b), "l0c": nz(before, 16)}
    for more, extra, start in (
        ("", {}, 0),
        ("", {"bt": bias}, bias[:21]),
        ("accumulate 7", {"bt": bias}, before),
    ):
        found = multiply(probe, Element.of(a), 19, 37, 21, wide, soc, more, **common, **extra)
        np.testing.assert_array_equal(found, exact + start)


def test_mmad_of_one_row_reads_consecutive_elements(probe):
    a, b = numbers(np.float16, 1, 48), numbers(np.float16, 48, 20)
    np.testing.assert_array_equal(multiply(probe, "f16", 1, 48, 20, l0a=a, l0b=zn(b)), exact_product(a, b))
    found = multiply(probe, "f16", 1, 48, 20, soc=A5, more="{no_gemv}", l0a=nz(a), l0b=zn(b))
    np.testing.assert_array_equal(found, exact_product(a, b))


def test_mmad_on_other_types(probe):
    a, b = numbers(ml_dtypes.float8_e4m3fn, 16, 32), numbers(ml_dtypes.float8_e5m2, 32, 16)
    found = multiply(probe, "f8E4M3FN", 16, 32, 16, soc=A5, more="{rhs_type = f8E5M2}", l0a=nz(a), l0b=zn(b))
    np.testing.assert_array_equal(found, exact_product(a, b))
    a, b = numbers(np.int8, 16, 128).clip(-8, 7), numbers(np.int8, 128, 16, seed=1).clip(-8, 7)
    pairs = {"l0a": zz(a[:, ::2] & 15 | a[:, 1::2] << 4), "l0b": zn(b[::2] & 15 | b[1::2] << 4)}
    np.testing.assert_array_equal(multiply(probe, "i4", 16, 128, 16, np.int32, **pairs), exact_product(a, b))
    a, b = numbers(np.float16, 16, 16), numbers(np.float16, 16, 16, seed=1)
    line = "tiling.mmad f16 -> f16 %l0a, %l0b to %l0c shape [16, 16, 16]"
    np.testing.assert_array_equal(probe(line, "l0c", a, OLD, l0a=a, l0b=zn(b)), exact_product(a, b))


def test_integer_sums_saturate(probe):
    ones, before = np.ones((16, 32), np.int8), np.full((16, 16), 2**31 - 5, np.int32)
    found = multiply(probe, "i8", 16, 32, 16, np.int32, more="accumulate 1", l0a=ones, l0b=ones, l0c=before)
    assert (found == 2**31 - 1).all()


@pytest.mark.parametrize(("soc", "bits"), [(A2, 11), (A5, 10)])
@pytest.mark.parametrize(("ties", "steps"), [("even", [0, 0, 1, 2, 2]), ("zero", [0, 0, 1, 1, 2])])
def test_hf32_rounds_the_operands(probe, soc, bits, ties, steps):
    a, b = np.zeros((5, 8), np.float32), np.eye(8, 1, dtype=np.float32)
    a[:, 0] = -1 - np.array([0.25, 0.5, 0.75, 1.5, 1.75]) / 2**bits
    found = multiply(probe, "f32", 5, 8, 1, soc=soc, more=f'{{hf32 = "{ties}"}}', l0a=zz(a), l0b=zn(b))
    np.testing.assert_array_equal(found[:, 0], -1 - np.array(steps) / 2**bits)


def test_k_align_skips_the_odd_fractal(probe):
    a, b = numbers(np.float32, 32, 20), numbers(np.float32, 20, 16)
    found = multiply(probe, "f32", 32, 20, 16, more="{k_align}", l0a=zz(a, k1=4), l0b=zn(b))
    np.testing.assert_array_equal(found, exact_product(a, b))


PADDED = """tiling.load_nz f16 %x to %l1 shape [5, 9]
    tiling.load_nz f16 %x to %l1[512] shape [{rows}, 9]
    tiling.load_2d f16 %l1 to %l0a
    tiling.load_2d f16 %l1[512] to %l0b {transpose}
    tiling.mmad f16 -> f32 %l0a, %l0b to %l0c shape [5, 9, {n}]
    tiling.fixpipe f32 -> f32 %l0c to %y shape [{m}, 7]"""


def test_the_padding_of_k_poisons_a_product_and_that_of_m_and_n_only_itself(probe):
    x = numbers(np.float16, 9, 9)

    def multiplied(rows=7, transpose="", m=5, n=7):
        lines = PADDED.format(rows=rows, transpose=transpose, m=m, n=n)
        return probe(lines, "y", np.zeros((m, 7), np.float32), gm=x)

    np.testing.assert_array_equal(multiplied(), exact_product(x[:5], x[:7].T))
    for changes, message in (
        ({"rows": 9, "transpose": "{transpose}"}, r"\[0, 140\) undefined in a result: never written"),
        ({"rows": 6}, r"\[24, 28\) undefined in a result: never written"),
        ({"m": 6}, r"\[140, 168\) undefined in a result: the padding of the product"),
        ({"n": 4}, r"\[16, 28\) undefined in a result: the padding of the product"),
    ):
        with pytest.raises(api.DeviceFault, match=message):
            multiplied(**changes)


@pytest.mark.parametrize(("key", "expected"), [("true", 16), ("false", 9)])
def test_a_chip_description_says_whether_the_padding_of_k_is_summed(tmp_path, key, expected):
    (chip := tmp_path / "chip.toml").write_text(f'extends = "910B"\ncube.sums_k_padding = {key}')
    body = """%a = tiling.alloc l0a 512
        %b = tiling.alloc l0b 512
        %c = tiling.alloc l0c 1024
        tiling.fill_matrix f16 1.0 to %a length 512
        tiling.fill_matrix f16 1.0 to %b length 512
        tiling.mmad f16 -> f32 %a, %b to %c shape [2, 9, 1]
        tiling.fixpipe f32 -> f32 %c to %y shape [1, 1]"""
    assert run(body, np.zeros(1, np.float32), soc=str(chip)).tolist() == [expected]


def test_fixpipe_layouts(probe):
    c = numbers(np.float32, 32, 64)
    for words, clauses, expected, soc in (
        ("f32", "shape [19, 21]", c[:19, :21], A2),
        ("f16", "shape [32, 64] {relu}", np.maximum(c, 0).astype(np.float16), A2),
        ("f32", 'shape [20, 5] {layout = "column_major"}', c[:20, :5].T, A5),
        ("bf16", 'shape [32, 48] {layout = "nz"}', nz(c[:, :48].astype(ml_dtypes.bfloat16)), A2),
        ("f32", 'shape [32, 24] {layout = "nz_split"}', nz(c[:, :24], 8), A2),
        ("i8", 'shape [32, 64] {layout = "nz", scale = 1.0 : f32}', nz(c.astype(np.int8)), A2),
        ("f32", "shape [3, 16] pitch 128 matrices 2 matrix_strides [4096, 64]", c[:3, np.r_[:16, 32:48]], A2),
        ("f32", "shape [4, 40] source_stride 2048", c[:4, :40], A2),
    ):
        line = f"tiling.fixpipe f32 -> {words} %l0c to %y {clauses}"
        same(probe(line, "y", expected, soc, l0c=nz(c, 16)), expected)
    expected = nz(c.astype(np.float16))
    line = 'tiling.fixpipe f32 -> f16 %l0c to %l1 shape [32, 64] {layout = "nz"}'
    same(probe(line, "l1", expected, l0c=nz(c, 16)), expected)
    same(probe("tiling.fixpipe f32 -> f32 %l0c to %ub shape [32, 64]", "ub", c, A5, l0c=nz(c, 16)), c)


def test_atomic_fixpipe_needs_a_defined_destination(probe):
    c, y = numbers(np.float32, 16, 16), numbers(np.float16, 3, 5, seed=1)
    first = "tiling.copy_pad %ub to %y length 30\n"
    for function, expected in (("add", y + c[:3, :5]), ("max", np.maximum(y, c[:3, :5]))):
        line = f"tiling.fixpipe atomic {function} f32 -> f16 %l0c to %y shape [3, 5]"
        same(probe(first + line, "y", y, l0c=c, ub=np.resize(y, 16)), expected.astype(np.float16))
    with pytest.raises(api.DeviceFault, match="uninitialised"):
        probe(line, "y", y, l0c=c)


@pytest.mark.parametrize(("split", "axis"), [("rows", 0), ("columns", 1)])
def test_fixpipe_gives_each_vector_core_a_half(split, axis):
    body = f"""%half = tiling.alloc ub 1024
        tiling.on_cube {{
          %l1 = tiling.alloc l1 1024
          %a = tiling.alloc l0a 512
          %b = tiling.alloc l0b 1024
          %c = tiling.alloc l0c 2048
          tiling.load_nz f16 %x to %l1 shape [32, 16]
          tiling.load_2d f16 %l1 to %a
          tiling.load_2d f16 %l1 to %b repeats 2
          tiling.mmad f16 -> f32 %a, %b to %c shape [16, 16, 32]
          %second = tiling.peer %half[1]
          tiling.fixpipe f32 -> f32 %c, %half to %second shape [16, 32] {{split = "{split}"}}
          tiling.set_cross_flag fix mode 2
        }}
        tiling.on_vector as %sub {{
          tiling.wait_cross_flag mte3 mode 2
          tiling.copy %half to %y[%sub * 1024] length 1024
        }}"""
    x, text = numbers(np.float16, 32, 16), program(body, "[32, 16], f16", "[512], f32")
    (found,) = (
        api.compile(completed(text.replace(" cores ", " mixed 1:2 cores "), A5), strict=True).run(x).outputs
    )
    np.testing.assert_array_equal(
        found, np.concatenate(np.split(exact_product(x[:16], x.T), 2, axis)).reshape(-1)
    )


def test_fixpipe_scales(probe):
    c = np.zeros((16, 16), np.int32)
    c[0, :8] = [1, 3, 5, -5, 2000, -2000, 300, -300]
    line = "tiling.fixpipe i32 -> i8 %l0c to %y shape [1, 8] {scale = 0.5001 : f32, offset = -130}"
    expected = np.array([-128, -128, -128, -128, 125, -128, 20, -128], np.int8)
    same(probe(line, "y", expected, l0c=c), expected)
    line = "tiling.fixpipe i32 -> ui8 %l0c to %y shape [1, 8] {scale = 0.5001 : f32, offset = 3}"
    expected = np.array([3, 5, 5, 1, 255, 0, 153, 0], np.uint8)
    same(probe(line, "y", expected, l0c=c), expected)
    entries = np.array([1, 2, 3, 4, 0.125, 0.25, 1, 1], np.float32).view(np.uint32).astype(np.uint64)
    entries[6] |= 1 << 36 | 1 << 32  # shifts right by 2 first
    expected = np.array([1, 6, 15, 0, 250, 0, 75, 0], np.float16)
    line = "tiling.fixpipe i32 -> f16 %l0c, %fix to %y shape [1, 8] {relu}"
    same(probe(line, "y", expected, l0c=c, fix=entries), expected)
    entries |= np.uint64(1 << 46 | (-2 & 0x1FF) << 37)
    expected = np.array([-1, 4, 13, -22, 127, -128, 73, -128], np.int8)
    same(
        probe("tiling.fixpipe i32 -> i8 %l0c, %fix to %y shape [1, 8]", "y", expected, l0c=c, fix=entries),
        expected,
    )


def test_copy_l0c_keeps_the_fractals(probe):
    c = numbers(np.float32, 3, 16, 16)
    expected = np.maximum(c[::2], 0).astype(np.float16)
    line = "tiling.copy_l0c f32 -> f16 %l0c to %ub bursts 2 fractals 1 gaps [1024, 0] {relu}"
    same(probe(line, "ub", expected, OLD, l0c=c), expected)


@pytest.mark.parametrize(
    ("line", "soc", "message"),
    [
        ("load_nz f16 %x to %l1 shape [1, 1]", OLD, "has no ND-to-NZ copy"),
        ("load_nz f16 %x to %l1 shape [1, 1] pitch 131072", A2, "limit: .* 131,072 for the pitch"),
        ("load_2d f16 %l1 to %l0a repeats 256 stride 0", A2, "limit: .* 256 for the number of repeats"),
        ("load_2d f16 %l1 to %l0a repeats 2 gap 512", A5, "limit: .* 512 for the gap"),
        ("load_2d f16 %l1 to %l0a[32]", A2, "misaligned: .* multiple of 512 bytes"),
        ("load_transposed i8 %l1 to %l0a stride 0", A5, "has no tiling.load_transposed into l0a"),
        ("load_2d_v2 i8 %l1 to %l0a fractals [1, 1] strides [0, 0]", A2, "has no tiling.load_2d_v2"),
        ("load_2d_v2 i8 %l1 to %l0a fractals [1, 1] strides [0, 0] {transpose}", A5, "multiple of 2$"),
        ("img2col f16 %l1 to %l0a image [8, 8, 16] shape [9, 16]", A2, "9 for the number of rows"),
        ("fill_matrix f16 0.0 to %l0a length 512", A5, "cannot fill l0a"),
        ("fill_matrix f16 0.0 to %l1 length 32", OLD, "multiple of 512 bytes"),
        ("load_bias bf16 %l1 to %bt length 64", A2, "cannot widen a bias of bf16"),
        ("mmad f16 -> f32 %l0a, %l0b to %l0c[512] shape [2, 2, 2]", A2, "multiple of 1024 bytes"),
        ("mmad f16 -> f16 %l0a, %l0b to %l0c shape [2, 2, 2]", A2, "has no product f16 x f16 -> f16"),
        ("mmad f16 -> f32 %l0a, %l0b to %l0c shape [2, 2, 2] unit_flag 1", A2, "allows 2 to 3"),
        ("mmad f16 -> f32 %l0a, %l0b to %l0c shape [2, 2, 2] unit_flag 3", OLD, "has no unit flag"),
        ("fixpipe f32 -> f32 %l0c to %y shape [1, 1]", OLD, "has no Fixpipe"),
        ("fixpipe f32 -> f32 %l0c to %l1 shape [16, 16]", A2, "writes l1 only with"),
        ("fixpipe i32 -> f16 %l0c to %y shape [1, 1]", A2, "cannot convert i32 to f16 without a scale"),
        ("copy_l0c f32 -> f32 %l0c to %ub fractals 1", A5, "use tiling.fixpipe"),
    ],
)
def test_limits_and_what_a_chip_lacks(probe, line, soc, message):
    data = np.zeros(32, np.uint8)
    with pytest.raises(api.AscendError, match=message):
        probe(f"tiling.{line}", "y", data, soc, gm=data)


def k_loop(m=128, flags=("", ""), soc=A2, sync=True, steps=8, kind="f16", tiles=1):
    """Sums `steps` products of `m` by 64 by 256 for each tile, and stores it."""
    body = f"""%l1 = tiling.alloc l1 65536
        %a = tiling.alloc l0a 32768
        %b = tiling.alloc l0b 65536
        %c = tiling.alloc l0c 131072
        tiling.fill_matrix f16 0.0 to %l1 length 65536
        tiling.load_2d f16 %l1 to %a repeats 64
        tiling.load_2d f16 %l1 to %b repeats 128
        {"" if sync else "tiling.barrier all"}
        scf.for %tile = %c0 to %c{tiles} step %c1 {{
          scf.for %k = %c0 to %c{steps} step %c1 {{
            %next = arith.addi %k, %c1 : index
            %is_last = arith.floordivsi %next, %c{steps} : index
            tiling.mmad {kind} -> f32 %a, %b to %c shape [{m}, 64, 256] accumulate %k {flags[0]}
          }}
          tiling.fixpipe f32 -> f16 %c to %y[%tile * {m * 512}] shape [{m}, 256] {flags[1]}
        }}"""
    if not sync:
        body = re.sub(r"(tiling.fill_matrix.*)", r"\1\ntiling.barrier all", body)
    return api.compile(completed(program(body, y=f"[{tiles * m}, 256], f16"), soc, sync))


UNIT_FLAGS = ("unit_flag %is_last + 2", "unit_flag 3")
X = np.zeros(256, np.float32)


def test_only_small_products_need_a_barrier():
    assert "barrier m" not in k_loop(m=16).ir
    assert "barrier m" in k_loop(m=15).ir
    k_loop(m=16, flags=UNIT_FLAGS, sync=False).run(X)
    with pytest.raises(api.DeviceFault, match=r"(?s)race: WAW.*tiling.barrier m"):
        k_loop(m=15, flags=UNIT_FLAGS, sync=False).run(X)


def test_the_unit_flag_replaces_flags_and_overlaps_the_pipes():
    flagged, plain = k_loop(flags=UNIT_FLAGS, tiles=4), k_loop(tiles=4)
    assert "m -> fix" in plain.ir
    assert "m -> fix" not in flagged.ir
    assert "fix -> m" not in flagged.ir
    store_us = 128 * 256 * 2 / 214e3
    assert plain.run(X).report.time_us - flagged.run(X).report.time_us > 4 * store_us


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("unit_flag 2", "unit_flag 3"), "deadlock: tiling.fixpipe .* l0c full"),
        (("unit_flag 3", "unit_flag 3"), "deadlock: tiling.mmad .* l0c empty"),
        ((UNIT_FLAGS[0], "unit_flag 2"), "flag: tiling.mmad .* still is when the kernel ends"),
        (("unit_flag 2", ""), "race: RAW: tiling.fixpipe"),
    ],
)
def test_a_misused_unit_flag_is_a_fault(flags, message):
    with pytest.raises(api.DeviceFault, match=message):
        k_loop(flags=flags, sync=False).run(X)


@pytest.mark.parametrize(
    ("soc", "kind", "cycles"), [(A2, "f16", 512), (A2, "f32", 2048), (A5, "f32", 8192), (A5, "bf16", 512)]
)
def test_products_run_back_to_back_at_the_documented_rate(soc, kind, cycles):
    short, long = (k_loop(soc=soc, kind=kind, steps=steps).estimate().time_us for steps in (4, 8))
    clock_mhz = {A2: 1800, A5: 1650}[soc]
    assert 3 <= (long - short) / 4 * clock_mhz - cycles <= 10
