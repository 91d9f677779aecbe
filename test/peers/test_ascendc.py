"""Ascend C through the host's compiler. One source holds many cases, chosen by the tiling key, to compile little."""

import json
import os
import re
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from programs import ENVIRONMENT, ROOT
from xdsl_ascend import api
from xdsl_ascend.api import ascendc
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.interop.ascendc import build

N = 256
X = (np.random.default_rng(0).integers(-64, 64, N) / 8).astype(np.float32)
ROWS = X.reshape(4, 64)

FRAME = """\
using namespace AscendC;
template <HardEvent event> void Sync() { SetFlag<event>(0); WaitFlag<event>(0); }
__global__ __vector__ void cases(__gm__ float* x, __gm__ float* y) {
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer(x);
    yGm.SetGlobalBuffer(y);
    LocalTensor<float> a(TPosition::VECIN, 0, 256);
    LocalTensor<float> b(TPosition::VECOUT, 1024, 256);
    LocalTensor<float> c(TPosition::VECCALC, 2048, 256);
    LocalTensor<uint8_t> bytes(TPosition::VECCALC, 4096, 4096);
    LocalTensor<float> fresh(TPosition::VECCALC, 8192, 256);
    DataCopy(a, xGm, 256);
    Duplicate(b, 0.0f, 256);
    Sync<HardEvent::MTE2_V>();
%s
    Sync<HardEvent::V_MTE3>();
    DataCopy(yGm, b, 256);
}
"""

RESULTS = {
    "Mul(b, a, a, 256); Adds(b, b, 1, 256);": X * X + 1,
    "LeakyRelu(b, a, 0.5f, 256);": np.where(X < 0, X / 2, X),
    "Adds(b, a, 9, 256); Reciprocal(b, b, 256);": 1 / (X + 9),
    "AddRelu(b, a, a, 256);": np.maximum(2 * X, 0),
    "Ceil(b, a, 256);": np.ceil(X),
    "Tanh(b, a, bytes, 256);": np.tanh(X),
    "Axpy(b, a, 3.0f, 256);": 3 * X,
    "CreateVecIndex(b, 5.0f, 100);": np.arange(5, 105),
    "Abs(b, a, 64, 2, {1, 1, 8, 16});": np.abs(ROWS[::2]),
    "uint64_t bits[2] = {0b101, 0}; Copy(b, a, bits, 1, {1, 1, 8, 8});": [X[0], 0, X[2]],
    "SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(70); Relu<float, false>(b, a, 0, 1, {1, 1, 8, 16});": (
        np.maximum([*X[:64], *X[128:134]], 0)
    ),
    "Compares(bytes, a, 0.0f, CMPMODE::GT, 256); Select(b, bytes, a, 7.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 256);": (
        np.where(X > 0, X, 7)
    ),
    "ReduceSum(b, a, c, 200);": [X[:200].sum()],
    "ReduceSum(b, a, c, 64, 4, 8);": [X.sum()],
    "ReduceMin(b, a, c, 256, true); b(1) = b.ReinterpretCast<uint32_t>().GetValue(1);": [X.min(), X.argmin()],
    "WholeReduceMax(b, a, 50, 4, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);": ROWS[:, :50].max(axis=1),
    "BlockReduceSum(b, a, 4, 64, 1, 1, 8);": X.reshape(-1, 8).sum(axis=1),
    "PairReduceSum(b, a, 4, 64, 1, 1, 8);": X[::2] + X[1::2],
    "Brcb(b, a, 2, {1, 8});": np.repeat(X[:16], 8),
    "uint64_t n; GatherMask(b, a, 2, false, 0, {1, 4, 8, 0}, n); b(128) = n;": [*X[1::2], 128],
    "auto o = c.ReinterpretCast<int32_t>(); CreateVecIndex(o, 0, 8); Muls(o, o, 12, 8);"
    " Gather(b, a, c.ReinterpretCast<uint32_t>(), 4, 8);": X[1:24:3],
    "LocalTensor<float> to[16], from[16]; for (int i = 0; i < 16; ++i) to[i] = b[8 * i], from[i] = a[16 * i];"
    " TransDataTo5HD(to, from, {});": X.reshape(16, 16)[:, :8].T,
    "Sync<HardEvent::V_MTE2>(); DataCopyPad(b, xGm, {1, 12, 0, 0, 0}, {true, 1, 2, 9.0f});"
    " Sync<HardEvent::MTE2_V>();": [9, *X[:3], 9, 9, 9, 9],
    "LocalTensor<float> alias(TPosition::VECCALC, 512, 128); Copy(b, alias, 128);": X[128:],
    "fresh(1) = fresh.GetValue(0); b(0) = a.GetValue(a.GetValue(0) < 100 ? 5 : 6);": [X[5]],
    "Sync<HardEvent::MTE2_MTE3>(); DataCopy(yGm, a, 8); PipeBarrier<PIPE_ALL>(); b(0) = y[3];": [X[3]],
}

QUEUE = "TPipe pipe; TQue<TPosition::VECIN, 1> q; pipe.InitBuffer(q, 2, 32); "
FAULTS = {
    "Abs(b, a, 264);": ("out-of-bounds", r"Abs on V of core 0 reads ub a bytes \[0, 1056\)"),
    "DataCopy(c, xGm[250], 8);": ("out-of-bounds", r"but x has bytes \[0, 1024\)"),
    "GlobalTensor<float> unset; DataCopy(c, unset, 8);": ("out-of-bounds", "outside all device memory"),
    "Abs(b[1], a, 8);": ("misaligned", "ub b"),
    "Abs(b, a, 64, 256, {1, 1, 0, 0});": ("limit", "256 for the number of repeats"),
    "Abs(a[8], a, 64);": ("overlap", "coincide or be disjoint"),
    "DataCopy(c, xGm, 8); Abs(b, c, 8);": ("race", r"SetFlag<HardEvent::MTE2_V>\(1\), then WaitFlag"),
    "WaitFlag<HardEvent::V_S>(3);": ("deadlock", "V_S id 3"),
    "SetFlag<HardEvent::V_MTE2>(1);": ("flag", r"add WaitFlag<HardEvent::V_MTE2>\(1\)"),
    "if (fresh.GetValue(0) > 0) Abs(b, a, 8);": ("uninitialised", "ub fresh"),
    "b(0) = fresh.GetValue(0); Sync<HardEvent::V_MTE3>(); DataCopy(yGm, b, 8); return;": (
        "uninitialised",
        "gm y",
    ),
    QUEUE + "q.DeQue<float>();": ("deadlock", "queue empty"),
    QUEUE + "for (;;) q.AllocTensor<float>();": ("deadlock", "every buffer of its queue in use"),
    QUEUE + "q.EnQue(q.AllocTensor<float>()); q.EnQue(q.AllocTensor<float>());": ("limit", "queue full"),
    QUEUE + "q.FreeTensor(c);": ("out-of-bounds", "not from this queue"),
    QUEUE + "Abs(q.AllocTensor<float>(), a[64], 16);": ("out-of-bounds", r"q\[0\] has bytes \[0, 32\)"),
    'assert(GetBlockNum() == 2, "%d blocks", 1);': ("assertion", r"GetBlockNum\(\) == 2"),
    "*(float*)a.GetPhyAddr() = 1;": ("out-of-bounds", "raw pointer to on-chip memory"),
    "for (volatile int i = 0;;) i = i + 0;": ("limit", "seems never to end"),
    "while (xGm.GetValue(0) != 99) DataSyncBarrier<MemDsbT::ALL>();": ("deadlock", "polling is unsupported"),
    "for (;;) PipeBarrier<PIPE_V>();": ("limit", "budget of 300,000 calls"),
}

REFUSALS = {
    "LocalTensor<float> unset; Abs(b, unset, 8);": "has no memory",
    "TPipe pipe; TBuf<> big; pipe.InitBuffer(big, 200000);": r"needs 200,000 bytes of UB[^$]*big   200,000 bytes",
    "auto h = c.ReinterpretCast<bfloat16_t>(); Exp(h, h, 8);": "no vector exp on bf16",
    "LocalTensor<float> l1(TPosition::A1, 0, 8); DataCopy(l1, xGm, 8);": "needs L1, which a vector core lacks",
    "SetCtrlSpr<53, 53>(1);": "SetCtrlSpr for bit 53 is unsupported",
}
BODIES = [*RESULTS, *FAULTS, *REFUSALS]


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDSL_ASCEND_CACHE", str(folder))
        yield folder


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    path = tmp_path_factory.mktemp("cases") / "cases.cpp"
    path.write_text(
        FRAME % "\n".join(f"if (TILING_KEY_IS({n})) {{ {body} }}" for n, body in enumerate(BODIES))
    )
    return path


@pytest.fixture(scope="module")
def kernel(cases):
    return ascendc.load(cases, timeout=2, max_instructions=300_000)


def line_of(body):
    return FRAME.split("\n").index("%s") + 1 + BODIES.index(body)


def load(folder, text, **options):
    (folder / "k.cpp").write_text(text)
    return ascendc.load(folder / "k.cpp", **options)


def command(folder, *arguments):
    environment = ENVIRONMENT | {"XDSL_ASCEND_CACHE": os.environ["XDSL_ASCEND_CACHE"]}
    words = ["xdsl-ascend", "ascendc", *map(str, arguments)]
    return subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)


def children():
    return "".join(each.read_text() for each in Path("/proc/self/task").glob("*/children")).split()


@pytest.mark.parametrize("body", RESULTS)
def test_a_call_computes_and_its_ir_does_the_same(kernel, body):
    y, expected = np.ones(N, np.float32), np.ravel(RESULTS[body])
    run = kernel.launch(1, X, y, tiling_key=BODIES.index(body))
    np.testing.assert_allclose(y, np.pad(expected, (0, N - len(expected))), rtol=1e-6)
    assert run.warnings == ()
    np.testing.assert_array_equal(api.compile(run.ir).run(X, np.ones_like(y)).outputs[0], y)


@pytest.mark.parametrize("body", FAULTS)
def test_a_fault_names_the_line_and_leaves_nothing_behind(kernel, body):
    (kind, text), y, before = FAULTS[body], np.ones(N, np.float32), children()
    with pytest.raises(api.DeviceFault, match=text) as caught:
        kernel.launch(1, X, y, tiling_key=BODIES.index(body))
    assert caught.value.kind == kind
    assert f"cases.cpp:{line_of(body)}: error" in str(caught.value)
    assert "tiling." not in str(caught.value)
    assert (y == 1).all()
    assert children() == before


@pytest.mark.parametrize("body", REFUSALS)
def test_what_cannot_run_is_refused_at_its_line(kernel, body):
    with pytest.raises(api.CompileError, match=REFUSALS[body]) as caught:
        kernel.launch(1, X, X.copy(), tiling_key=BODIES.index(body))
    assert f"cases.cpp:{line_of(body)}: error" in str(caught.value)


def test_automatic_synchronisation_can_be_turned_off(cases, kernel):
    with pytest.raises(api.DeviceFault, match=r"put PipeBarrier<PIPE_V>\(\) between"):
        ascendc.load(cases, auto_sync=False).launch(1, X, X.copy(), tiling_key=0)


def test_a_finished_run_keeps_no_descriptor(kernel):
    before = len(os.listdir("/proc/self/fd"))
    runs = [kernel.launch(1, X, X.copy()) for _ in range(3)]
    assert len(os.listdir("/proc/self/fd")) <= before
    assert len({run.report for run in runs}) == 1


def test_a_call_of_several_lines_is_named_by_its_first(tmp_path):
    loaded = load(tmp_path, FRAME % "DataCopy(c,\n xGm,\n 9); Sync<HardEvent::MTE2_V>();")
    (warning,) = loaded.launch(1, X, X.copy()).warnings
    assert "k.cpp:15: warning: DataCopy moves whole 32-byte blocks" in warning


def test_cores_that_write_the_same_bytes_race(kernel):
    with pytest.raises(api.DeviceFault, match="DataCopy on MTE3 of core 1 writes gm y"):
        kernel.launch(2, X, X.copy())


def test_an_unchanged_source_is_not_compiled_again(tmp_path, cache):
    def builds():
        return {each.stat().st_ino for each in cache.rglob("*.program")}

    text, y = '#include "v.h"\n__global__ void k(__gm__ int* y) { *y = V; }', np.zeros(1, np.int32)
    (tmp_path / "v.h").write_text("#define V 1")
    load(tmp_path, text)
    first = builds()
    load(tmp_path, text)
    assert builds() == first
    (tmp_path / "v.h").write_text("#define V 2")
    load(tmp_path, text).launch(1, y)
    assert y[0] == 2


def test_arguments_and_tiling_structs(tmp_path):
    layout = np.dtype([("n", "u1"), ("steps", "i8", 2)], align=True)
    text = """
    struct Pair { uint8_t a; double b; };
    __global__ void other() {}
    namespace ops { template <class T> __global__ __aicore__ void k(__gm__ T* y, half h, bfloat16_t w, Pair p, int8_t n,
                                                                   GM_ADDR tiling) {
        GET_TILING_DATA(t, tiling);
        T all[] = {h, w, p.a, p.b, n, t.n, t.steps[1], bfloat16_t(1.00390625f), bfloat16_t(1.01171875f),
                   min(M, sqrt(81.0f))};
        memcpy(y, all, sizeof all);
    } }"""
    loaded = load(tmp_path, text, name="k<float>", tiling=layout, defines={"M": 8})
    y, pair = np.zeros(20, np.float32), np.array((3, 4.5), [("a", "u1"), ("b", "f8")])[()]
    good = [y[::2], 1.5, ml_dtypes.bfloat16(2.5), pair, -5, np.array([(6, (0, 7))], layout)]
    loaded.launch(1, *good)
    assert y[::2].tolist() == [1.5, 2.5, 3, 4.5, -5, 6, 7, 1, 1.015625, 8]
    bad = [
        (0, [1.0], "takes a NumPy array"),
        (3, 1, "is a struct"),
        (4, 200, "holds -128 to 127"),
        (4, 0.5, "whole"),
    ]
    for position, value, cause in [*bad, (5, y[2:4], "shares part of its memory")]:
        with pytest.raises(api.InputError, match=f"argument {position} .*{cause}"):
            loaded.launch(1, *good[:position], value, *good[position + 1 :])
    with pytest.raises(api.InputError, match="takes 6 arguments, not 1"):
        loaded.launch(1, y)
    with pytest.raises(api.DeviceFault, match="reads a struct of 24 bytes, and tiling has 4"):
        loaded.launch(1, *good[:5], np.zeros(1, np.int32))
    with pytest.raises(api.CompileError, match="choose a kernel with `name`: other, k"):
        load(tmp_path, text, tiling=layout)


MIXED = """
using namespace AscendC;
__global__ __aicore__ void k(__gm__ half* a, __gm__ half* b, __gm__ float* workspace, __gm__ float* y) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    GlobalTensor<half> aGm, bGm;
    GlobalTensor<float> between, yGm;
    aGm.SetGlobalBuffer(a + 256 * block_idx), bGm.SetGlobalBuffer(b);
    between.SetGlobalBuffer(workspace), yGm.SetGlobalBuffer(y);
    if ASCEND_IS_AIC {
        LocalTensor<half> a1(TPosition::A1, 0, 256), b1(TPosition::B1, 512, 256);
        LocalTensor<half> a2(TPosition::A2, 0, 256), b2(TPosition::B2, 0, 256);
        LocalTensor<float> sums(TPosition::CO1, 0, 256);
        DataCopy(a1, aGm, Nd2NzParams{1, 16, 16, 0, 16, 16, 1, 0});
        DataCopy(b1, bGm, Nd2NzParams{1, 16, 16, 0, 16, 16, 1, 0});
        SetFlag<HardEvent::MTE2_MTE1>(0), WaitFlag<HardEvent::MTE2_MTE1>(0);
        LoadData(a2, a1, LoadData2DParams{0, 1, 1, 0, 0, false, 0});
        LoadData(b2, b1, LoadData2DParams{0, 1, 1, 0, 0, true, 0});
        SetFlag<HardEvent::MTE1_M>(0), WaitFlag<HardEvent::MTE1_M>(0);
        Mmad(sums, a2, b2, {16, 16, 16, 0, false, true});
        SetFlag<HardEvent::M_FIX>(0), WaitFlag<HardEvent::M_FIX>(0);
        Fixpipe(between[256 * GetBlockIdx()], sums, FixpipeParamsV220(16, 16, 16, 16, true));
        CrossCoreSetFlag<2, PIPE_FIX>(3);
    }
    if constexpr (g_coreType == AIV) {
        CrossCoreWaitFlag(3);
        if (!TILING_KEY_IS(1)) SyncAll();
        LocalTensor<float> half(TPosition::VECIN, 0, 128);
        DataCopy(half, between[128 * (3 - GetBlockIdx())], 128);
        SetFlag<HardEvent::MTE2_MTE3>(0), WaitFlag<HardEvent::MTE2_MTE3>(0);
        SetAtomicAdd<float>();
        DataCopy(yGm[128 * GetSubBlockIdx()], half, 128);
        SetAtomicNone();
    }
}"""


def test_a_mixed_kernel(tmp_path):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-4, 5, (rows, 16)).astype(np.float16) for rows in (32, 16))
    between, y = np.zeros(512, np.float32), np.zeros((2, 128), np.float32)
    loaded = load(tmp_path, MIXED)
    run = loaded.launch(2, a, b, between, y)
    np.testing.assert_array_equal(y, np.maximum(a @ b, 0).reshape(2, 2, 128).sum(axis=0)[::-1])
    again = api.compile(run.ir).run(a, b, between * 0, y * 0)
    np.testing.assert_array_equal(again.outputs[-1], y)
    assert again.report.time_us == run.report.time_us
    assert run.unneeded_sync == ()
    with pytest.raises(api.DeviceFault, match=r"Fixpipe on FIX of cube core[^$]*put SyncAll between"):
        loaded.launch(2, a, b, between, y, tiling_key=1)


def test_only_what_can_go_together_is_listed_as_unneeded(tmp_path):
    lines = [
        "Abs(b, a, 256);",
        "PipeBarrier<PIPE_V>();",
        "PipeBarrier<PIPE_V>();",
        "Abs(b, b, 256);",
        "SetFlag<HardEvent::V_MTE2>(1);",
        "WaitFlag<HardEvent::V_MTE2>(1);",
    ]
    text = FRAME % "\n".join(["PipeBarrier<PIPE_V>();", *lines])
    run = load(tmp_path, text, auto_sync=False).launch(1, X, X.copy())
    assert [re.findall(r"k.cpp:(\d+)", line) for line in run.unneeded_sync] == [["17"], ["20", "21"]]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("AscendC::Sort32(t, t, t, 1);", "Sort32 is unsupported"),
        ("MrgSort(t, t);", "MrgSort is not declared: it is unsupported"),
        ("AscendC::SoftMax<float>(t, t);", "SoftMax is unsupported"),
        ("AscendC::Reg::RegTensor<float> r;", "Reg is unsupported"),
        ("t.SetShapeInfo(0);", "SetShapeInfo is unsupported"),
        ("Add(t, t, t);", "this form of Add is unsupported"),
        ("Transpose(t, t);", "static assertion failed"),
        ('\n#include "lib/matmul_intf.h"', "cannot find the header lib/matmul_intf.h"),
        ("\n#ifdef __DAV_C220_VEC__\n#endif", "__DAV_C220_VEC__ is unsupported"),
        ("GET_TILING_DATA(data, nullptr);", "GET_TILING_DATA needs a struct"),
    ],
)
def test_what_does_not_compile_gets_a_short_message(tmp_path, statement, message):
    with pytest.raises(api.CompileError) as caught:
        load(tmp_path, f"__global__ void k() {{\nAscendC::LocalTensor<float> t;\n{statement}\n}}")
    assert f"k.cpp:{3 + statement.startswith(chr(10))}: error: {message}" in str(caught.value)
    assert str(caught.value).count("\n") <= 3


def test_calls_that_all_differ_have_a_smaller_budget(tmp_path, monkeypatch):
    monkeypatch.setattr("xdsl_ascend.interop.ascendc.kernel._MAX_PLANS", 100)
    endless = load(tmp_path, FRAME % "for (float n = 0;; ++n) c.SetValue(0, n);", max_instructions=2000)
    with pytest.raises(api.DeviceFault, match="budget of 200 different calls"):
        endless.launch(1, X, X.copy())


def test_a_chip_whose_memory_no_host_can_address(cases, tmp_path):
    (tmp_path / "vast.toml").write_text(f'extends = "910B2"\ncapacity.gm = {2**62}')
    with pytest.raises(api.CompileError, match="bytes of address space, which the host refuses"):
        ascendc.load(cases, soc=tmp_path / "vast.toml").launch(1, X, X.copy())


def test_macros_that_double_are_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "_MAX_FILE_BYTES", 4 << 20)
    macros = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(60))
    (tmp_path / "k.cpp").write_text(f"#define M0 {'x' * 1000}\n{macros}M60\n")
    with pytest.raises(api.CompileError, match=r"k.cpp: error: the C\+\+ compiler passed a limit: .* 4 MiB"):
        ascendc.load(tmp_path / "k.cpp")


def test_the_command_runs_a_program(tmp_path):
    done = command(tmp_path, ROOT / "examples/scale.asc", "--json", "--trace", "t.json", "--report", "r.html")
    summary = json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (0, "the last result is 65535\n")
    (kernel,) = summary["kernels"]
    assert (kernel["name"], kernel["cores"], kernel["time_us"]) == ("scale", 4, summary["time_us"])
    assert "Muls" in (tmp_path / "t.json").read_text()
    assert sorted(each.name for each in tmp_path.iterdir()) == ["r.html", "t.json"]


HOST = """\
#include "launch.h"
int main(int, char** words) {
    int *device, host[8] = {};
    aclrtMalloc((void**)&device, sizeof host, ACL_MEM_MALLOC_HUGE_FIRST);
    if (*words[1] == 'r') { LAUNCH(VALUE); aclrtMemcpy(host, 4, device, 4, ACL_MEMCPY_DEVICE_TO_HOST); }
    if (*words[1] == 'u') aclrtMemcpy(host, 32, device, 32, ACL_MEMCPY_DEVICE_TO_HOST);
    if (*words[1] == 'o') aclrtMemset(device + 1, 32, 0, 32);
    if (*words[1] == 'f') aclrtFree(device), aclrtFree(device);
    if (*words[1] == 'c') return *(volatile int*)nullptr;
    printf("<<<%d>>>(", host[0]);
    return *words[1] == 'e' ? 3 : 0;
}"""


@pytest.mark.parametrize(
    ("word", "status", "message"),
    [
        ("run", 0, "<<<7>>>("),
        ("undefined", 0, "main.asc:6: warning: aclrtMemcpy copies gm device bytes [0, 32) to the host"),
        (
            "outside",
            1,
            "main.asc:7: error: out-of-bounds: aclrtMemset on the host covers gm device bytes [4, 36)",
        ),
        ("free", 1, "main.asc:8: error: out-of-bounds: aclrtFree"),
        ("crash", 1, "main.asc:9: error: the host's code crashes"),
        ("exit", 1, "the program exits with status 3"),
    ],
)
def test_host_calls(tmp_path, word, status, message):
    (tmp_path / "main.asc").write_text(HOST)
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc/launch.h").write_text(
        "namespace n { template <int v> __global__ void put(__gm__ int* to) { *to = v; } }\n"
        "#define LAUNCH(v) n::put<v><<<1, nullptr, nullptr>>>(device)"
    )
    done = command(tmp_path, "main.asc", "-I", "inc", "-DVALUE=7", "--", word)
    assert done.returncode == status
    assert message in done.stdout + done.stderr


@pytest.mark.parametrize("soc", ["Ascend910B2", "Ascend950PR_9589"])
def test_our_cpp_has_no_warnings(cases, soc):
    flags = ["-std=c++20", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", f"-I{build.INCLUDE}"]
    flags += [*build.chip_defines(load_soc(soc)), "-include", "kernel_operator.h"]
    erased = ["-D__global__=", "-D__vector__=", "-x", "c++"]
    subprocess.run(["g++", *flags, *erased, build.RUNTIME, cases], check=True)
