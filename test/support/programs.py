"""Small programs as text, and ways to call the command."""

import os
import resource
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
ENVIRONMENT = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "OPENBLAS_NUM_THREADS": "1"}

JOIN = """\
func.func @join(%x: !ascend.tensor<[n, 3], f32>, %y: !ascend.tensor<[n, 2], f32>) -> !ascend.tensor<[n, 5], f32> {
  %r = ascend.relu %y : !ascend.tensor<[n, 2], f32>
  %c = ascend.concat %x, %r dim 1
      : (!ascend.tensor<[n, 3], f32>, !ascend.tensor<[n, 2], f32>) -> !ascend.tensor<[n, 5], f32>
  func.return %c : !ascend.tensor<[n, 5], f32>
}
"""

KERNEL = """\
func.func @double(%x: !ascend.tensor<[256], f32>) -> !ascend.tensor<[256], f32> {
  %y = tiling.output : !ascend.tensor<[256], f32>
  tiling.launch "double" cores 2 as %core plan ["64 elements a tile"] {
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %tiles = arith.constant 2 : index
    %a = tiling.alloc ub 256 at 0
    scf.for %i = %zero to %tiles step %one {
      tiling.copy %x[%core * 512 + %i * 256] to %a length 256
      tiling.set_flag mte2 -> v
      tiling.wait_flag mte2 -> v
      tiling.vector mul f32 %a, 2.0 to %a count 64
      tiling.set_flag v -> mte3
      tiling.wait_flag v -> mte3
      tiling.copy %a to %y[%core * 512 + %i * 256] length 256
      tiling.barrier all
    }
  }
  func.return %y : !ascend.tensor<[256], f32>
}
"""


def negation(extents="4", element="f32", name="f"):
    tensor = f"!ascend.tensor<[{extents}], {element}>"
    return (
        f"func.func @{name}(%x: {tensor}) -> {tensor} {{\n"
        f"  %y = ascend.neg %x : {tensor}\n"
        f"  func.return %y : {tensor}\n}}\n"
    )


def run_capped(*command, cwd=None, memory=2 << 30, cpu_seconds=30):
    """Runs a command that the kernel ends if it takes more address space or processor time than this."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))

    words = list(map(str, command))
    return subprocess.run(words, cwd=cwd, env=ENVIRONMENT, preexec_fn=cap, capture_output=True, text=True)
