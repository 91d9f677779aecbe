"""How long a kernel of 50,000 instructions takes from Ascend C, beside the same program in `tiling`."""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from xdsl_ascend import api

CORES, TILES, TILE = 8, 1250, 64
INSTRUCTIONS = CORES * TILES * 5

SOURCE = f"""
using namespace AscendC;
__global__ __vector__ void scale(__gm__ float* x, __gm__ float* y) {{
    GlobalTensor<float> from, to;
    from.SetGlobalBuffer(x + GetBlockIdx() * {TILES * TILE});
    to.SetGlobalBuffer(y + GetBlockIdx() * {TILES * TILE});
    LocalTensor<float> a(TPosition::VECCALC, 0, {TILE});
    SetFlag<HardEvent::MTE3_MTE2>(0);
    for (int i = 0; i < {TILES}; ++i) {{
        WaitFlag<HardEvent::MTE3_MTE2>(0);
        DataCopy(a, from[i * {TILE}], {TILE});
        SetFlag<HardEvent::MTE2_V>(0);
        WaitFlag<HardEvent::MTE2_V>(0);
        Muls(a, a, 2.0f, {TILE});
        Adds(a, a, 1.0f, {TILE});
        Maxs(a, a, 0.0f, {TILE});
        SetFlag<HardEvent::V_MTE3>(0);
        WaitFlag<HardEvent::V_MTE3>(0);
        DataCopy(to[i * {TILE}], a, {TILE});
        SetFlag<HardEvent::MTE3_MTE2>(0);
    }}
    WaitFlag<HardEvent::MTE3_MTE2>(0);
}}
"""

TENSOR = f"!ascend.tensor<[{CORES * TILES * TILE}], f32>"
AT = f"%core * {TILES * TILE * 4} + %i * {TILE * 4}"
TILING = f"""
func.func @scale(%x: {TENSOR}) -> {TENSOR} {{
  %y = tiling.output : {TENSOR}
  tiling.launch "scale" vector cores {CORES} as %core {{
    %a = tiling.alloc ub {TILE * 4} at 0
    tiling.set_flag mte3 -> mte2
    tiling.for %i = 0 to {TILES} step 1 {{
      tiling.wait_flag mte3 -> mte2
      tiling.copy %x[{AT}] to %a length {TILE * 4}
      tiling.set_flag mte2 -> v
      tiling.wait_flag mte2 -> v
      tiling.vector mul f32 %a, 2.0 to %a count {TILE}
      tiling.barrier v
      tiling.vector add f32 %a, 1.0 to %a count {TILE}
      tiling.barrier v
      tiling.vector max f32 %a, 0.0 to %a count {TILE}
      tiling.set_flag v -> mte3
      tiling.wait_flag v -> mte3
      tiling.copy %a to %y[{AT}] length {TILE * 4}
      tiling.set_flag mte3 -> mte2
    }}
    tiling.wait_flag mte3 -> mte2
  }}
  func.return %y : {TENSOR}
}}
"""


def timed(function):
    """Its result, and the processor time of this process and of its children."""
    start = sum(os.times()[:4])
    return function(), sum(os.times()[:4]) - start


def main():
    if not shutil.which("g++"):
        print("skipped: there is no g++")
        return
    x = np.random.default_rng(0).standard_normal(CORES * TILES * TILE).astype(np.float32)
    y = np.zeros_like(x)
    with TemporaryDirectory() as folder:
        os.environ["XDSL_ASCEND_CACHE"] = folder
        path = Path(folder, "scale.cpp")
        path.write_text(SOURCE)
        _, first = timed(lambda: api.ascendc.load(path))
        built = {each: each.stat().st_ino for each in Path(folder).rglob("*.program")}
        kernel, second = timed(lambda: api.ascendc.load(path))
        is_reused = built == {each: each.stat().st_ino for each in Path(folder).rglob("*.program")}
        ours, theirs = [], []
        for _ in range(5):  # in turn, so that a slow spell of the host meets both
            ours.append(timed(lambda: kernel.launch(CORES, x, y)))
            theirs.append(timed(lambda: api.compile(TILING).run(x)))
    (run, from_source), (result, from_tiling) = (
        min(each, key=lambda pair: pair[1]) for each in (ours, theirs)
    )
    is_as_fast = np.isclose(run.report.time_us, result.report.time_us, rtol=0.02)  # arithmetic is free in C++
    if not (np.array_equal(y, result.outputs[0]) and is_as_fast):
        sys.exit("error: the two programs differ in their results or in their modelled time")
    print(f"{INSTRUCTIONS:,} instructions and their flags, in processor time:")
    print(
        f"  from Ascend C {from_source:.2f} s, from tiling {from_tiling:.2f} s: {from_source / from_tiling:.2f}x"
    )
    print(
        f"  first load {first:.2f} s, second {second:.2f} s ({'reused' if is_reused else 'COMPILED AGAIN'})"
    )


if __name__ == "__main__":
    main()
