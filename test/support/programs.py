"""Small programs as text, and ways to call the command."""

import os
import resource
import sys
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from multiprocessing import Pipe, get_context
from pathlib import Path

from xdsl_ascend.api.cli import main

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


def command(*words):
    """Calls `xdsl-ascend` in this process, and gives its exit status, its output and its errors."""
    with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as err:
        try:
            status = main(list(map(str, words)))
        except SystemExit as stop:
            status = stop.code
    return status, out.getvalue(), err.getvalue()


def capped_command(*words, memory=1 << 30, cpu_seconds=20):
    """As `command`, in a fork that the kernel ends if it takes more address space or processor time than this."""

    def cap_and_run():
        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + memory,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds,) * 2)
        sender.send(command(*words))

    receiver, sender = Pipe(duplex=False)
    child = get_context("fork").Process(target=cap_and_run)
    child.start()
    child.join()
    assert child.exitcode == 0, "the command crashed, or passed a cap"
    return receiver.recv()
