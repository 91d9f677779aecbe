"""Programs that go out as Ascend C and come back through the host's compiler. Each case is one compilation."""

import subprocess

import numpy as np
import pytest
from graphs import random_graph
from hand_kernels import completed, program
from lookup_programs import Lookup
from programs import ENVIRONMENT, ROOT, command, negation
from random_attention import random_attention, random_inputs
from random_products import random_product, small_integers
from random_windows import random_network
from round_trip import assert_round_trip
from xdsl_ascend import api
from xdsl_ascend.api import ascendc

CHIPS = ("Ascend910B2", "Ascend950PR_9589")

# Each line leaves its own 64 elements of the result.
VECTOR_FORMS = """
%a = tiling.alloc ub 1024
%b = tiling.alloc ub 4096
%bits = tiling.alloc ub 256
tiling.copy %x to %a length 1024
tiling.fill f32 -inf to %b count 1024
tiling.vector mul f32 %a, 0.1 to %b repeats 1 bits [0xF0F0, 0x0]
tiling.vector div f32 %a, %a[256] to %b[256] repeats 2 mask 32 repeat_strides [4, 4, 4]
tiling.leaky_relu f32 %a, 0.01 to %b[512] count 64
tiling.reciprocal f32 %a to %b[768] count 64
tiling.mul_add f32 %a, 3.0 to %b[768] count 64
tiling.compare gt f32 %a, 0.0 to %bits repeats 2 repeat_strides [16]
tiling.select f32 %bits, %a, 7.0 to %b[1024] repeats 1 mask 50
tiling.reduce add f32 %a to %b[1280] count 200
tiling.reduce max value_index f32 %a to %b[1536] repeats 4 mask 50
tiling.reduce_blocks min f32 %a to %b[1792] repeats 4
tiling.reduce_pairs add f32 %a to %b[2048] count 128
tiling.broadcast f32 %a to %b[2304]
tiling.gather_pattern odd f32 %a to %b[2560] repeats 2
%kept = tiling.gather_mask f32 %bits, %a to %b[2816] count 64
tiling.vector shl i32 %a, %kept - 20 to %b[3072] count 64
tiling.cast i32 -> i16 %a to %b[3328] count 64
tiling.cast i32 -> i16 %a to %b[3456] count 64 {saturate}
tiling.cast f32 -> f32 %a to %b[3584] count 64 {round = "floor"}
tiling.copy_pad f32 %x to %b[3840] length 40 padding [8, 16] value 2.5
tiling.copy %b to %y length 4096
tiling.barrier all
tiling.copy atomic max f32 %a to %y[1280] length 64
"""

CUBE_FORMS = """
%l1 = tiling.alloc l1 8192
%a = tiling.alloc l0a 4096
%b = tiling.alloc l0b 4096
%c = tiling.alloc l0c 4096
%scales = tiling.alloc fix 256
tiling.load_nz f32 %x to %l1 shape [16, 8] matrices 2 matrix_strides [512, 512]
tiling.fill_matrix f32 0.5 to %l1[1024] length 1024
tiling.load_2d f32 %l1 to %a repeats 2
tiling.load_transposed f32 %l1 to %b stride 1024
tiling.mmad f32 -> f32 %a, %b to %c shape [16, 16, 16] {hf32 = "even"}
tiling.copy %l1[1024] to %scales length 128
tiling.fixpipe f32 -> f32 %c to %y shape [16, 16] {relu}
tiling.fixpipe f32 -> f16 %c to %y[1024] shape [16, 16] {layout = "nz"}
tiling.fixpipe f32 -> i8 %c to %y[1536] shape [16, 16] {scale = 4.0 : f32, offset = -3}
tiling.fixpipe f32 -> ui8 %c, %scales to %y[1792] shape [16, 16]
tiling.barrier all
tiling.fixpipe atomic add f32 -> f32 %c to %y shape [16, 16] """

# The 950's own copies.
COPY_FORMS = """
%a = tiling.alloc ub 1024
tiling.copy %x to %a length 1024 {bypass_l2}
tiling.load_strided %x to %a length 8 shape [4, 3] from [64, 16] into [24, 8]
tiling.load_strided %x to %a[256] length 4 shape [2, 2, 2, 2, 2] from [4, 8, 16, 32, 64] into [64, 32, 16, 8, 4]
tiling.copy_pad %x to %a[512] bursts 8 length 12 gaps [20, 0] {compact}
tiling.copy %a to %y length 1024
"""

SCALAR_FORMS = """
%a = tiling.alloc ub 1024
tiling.copy %x to %a length 1024
%zero = arith.constant 0.0 : f32
%sum, %last = scf.for %i = %c0 to %c8 step %c3 iter_args(%total = %zero, %before = %zero) -> (f32, f32) {
  %value = tiling.read f32 %a[%i * 4]
  %size = math.absf %value : f32
  %next = arith.addf %total, %size : f32
  scf.yield %next, %total : f32, f32
}
%less = arith.cmpf ult, %last, %sum : f32
%chosen = scf.if %less -> (f32) { scf.yield %last : f32 } else { scf.yield %sum : f32 }
tiling.write f32 to %a value %chosen
%negative = arith.negf %zero : f32
%larger = arith.maximumf %zero, %negative : f32
%smaller = arith.minimumf %negative, %zero : f32
tiling.write f32 to %a[64] value %larger
tiling.write f32 to %a[68] value %smaller
%ones = arith.constant 18446744073709551615 : index
%halved = arith.divsi %ones, %c2 : index
tiling.write i32 to %a[72] value %halved
tiling.for %int = 0 to 8 {
  %0 = arith.subi %int, %c5 : index
  %1 = arith.floordivsi %0, %c3 : index
  %2 = arith.ceildivsi %0, %c3 : index
  %3 = arith.remsi %0, %c3 : index
  %4 = arith.minui %0, %c2 : index
  tiling.write i32 to %a[%int * 4 + 4] value %1 * 1000 + %2 * 100 + %3 * 10 + %4
  %odd = arith.index_cast %0 : index to i1
  %early = arith.cmpi slt, %int, %c4 : index
  %5 = arith.addi %odd, %early : i1
  %6 = arith.minsi %odd, %early : i1
  %7 = arith.cmpi slt, %odd, %early : i1
  %8 = arith.index_cast %5 : i1 to index
  %9 = arith.index_cast %6 : i1 to index
  %10 = arith.index_cast %7 : i1 to index
  tiling.write i32 to %a[%int * 4 + 128] value %8 * 100 + %9 * 10 + %10 + 111
  %11 = arith.ceildivui %0, %c8 : index
  tiling.write i64 to %a[%int * 8 + 256] value %11
}
tiling.copy %a to %y length 1024
"""


@pytest.mark.parametrize("soc", CHIPS)
@pytest.mark.parametrize("name", ["decoder_layer", "matmul_gelu"])
def test_the_large_examples_come_back_the_same(name, soc, tmp_path):
    text = (ROOT / "examples" / f"{name}.mlir").read_text()
    source = completed(text, soc) if "tiling.launch" in text else text
    assert_round_trip(api.compile(source, soc=soc), random_inputs(text), tmp_path)


@pytest.mark.parametrize("name", ["kernel", "softmax", "embedding"])
def test_the_hand_written_examples_come_back_the_same(name, tmp_path):
    text = (ROOT / "examples" / f"{name}.mlir").read_text()
    assert_round_trip(api.compile(completed(text)), [abs(each) for each in small_integers(text)], tmp_path)


@pytest.mark.parametrize(
    ("body", "size", "soc"),
    [
        pytest.param(VECTOR_FORMS, 1024, CHIPS[0], id="vector-2201"),
        pytest.param(VECTOR_FORMS, 1024, CHIPS[1], id="vector-3510"),
        pytest.param(CUBE_FORMS, 512, CHIPS[0], id="cube-2201"),
        pytest.param(CUBE_FORMS + '{layout = "column_major"}', 512, CHIPS[1], id="cube-3510"),
        pytest.param(COPY_FORMS, 256, CHIPS[1], id="copies"),
        pytest.param(SCALAR_FORMS, 256, CHIPS[0], id="scalar"),
    ],
)
def test_forms_that_only_a_hand_writes(body, size, soc, tmp_path):
    x = np.random.default_rng(0).normal(size=256).astype(np.float32)
    assert_round_trip(api.compile(completed(program(body, y=f"[{size}], f32"), soc)), [x], tmp_path)


@pytest.mark.parametrize(("seed", "soc"), [(1, CHIPS[0]), (2, CHIPS[1])])
def test_generated_kernels_of_each_family(seed, soc, tmp_path):
    graph = random_graph(seed, families=["elementwise", "reductions"], max_count=3_000)
    lookup, attention = Lookup("gather", (50, 24), "f16", (3, 7)), random_attention(seed)[0]
    cases = [(graph.text, graph.inputs), (lookup.text, lookup.inputs())]
    cases += [(text, small_integers(text)) for text in (random_product(seed)[0], random_network(seed)[0])]
    for number, (text, inputs) in enumerate([*cases, (attention, random_inputs(attention))]):
        assert_round_trip(api.compile(text, soc=soc), inputs, tmp_path / str(number))


def test_the_printed_kernel_loads_and_launches(tmp_path):
    printed = subprocess.run(
        ["xdsl-opt", "-t", "ascend-c"],
        input=negation("64"),
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        check=True,
    )
    (path := tmp_path / "negation.cpp").write_text(printed.stdout)
    x, y = np.arange(64, dtype=np.float32), np.zeros(64, np.float32)
    ascendc.load(path, auto_sync=False).launch(1, x, y)
    np.testing.assert_array_equal(y, -x)


def test_main_refuses_a_file_of_the_wrong_size(tmp_path, monkeypatch, capfd):
    api.compile(negation("64")).emit(tmp_path)
    monkeypatch.chdir(tmp_path)
    np.zeros(65, np.float32).tofile("arg0.bin")
    assert command("ascendc", "main.asc")[0] == 1
    assert "arg0.bin: error: expected a file of 256 bytes" in capfd.readouterr().err
    assert not (tmp_path / "result0.bin").exists()
