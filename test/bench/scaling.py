"""The host's processor time and peak memory for ten times the layers, rows and instructions. It needs Linux."""

import re
import time
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from hand_kernels import completed, program
from llama import llama
from sketch import sketch
from xdsl_ascend import api

TILE = """
    tiling.copy %x[{at}] to %a length 32
    tiling.vector neg f32 %a to %b count 8
    tiling.copy %b to %y[{at}] length 32"""


def decoder(layers):
    """Each workload yields the name of a stage once that is done. What comes before the first yield is not measured."""
    import torch

    with torch.device("meta"):
        model = llama(layers, 2048, 16, 4, 8192, 32000).half()
        ids = torch.zeros(1, 512, dtype=torch.long)
    yield
    with torch.no_grad():
        module = api.from_torch(model, (ids,))
    yield "import"
    compiled = api.compile(module)
    yield "compile"
    compiled.estimate()
    yield "estimate"


def softmax(rows):
    text, x = sketch(lambda x: x.softmax(1), ("f16", rows, 1024)), np.ones((rows, 1024), np.float16)
    yield
    api.compile(text).run(x)
    yield "compile and run"


def kernel(instructions, body):
    x = np.ones(instructions // 3 * 8, np.float32)
    text = program(f"%a = tiling.alloc ub 32\n%b = tiling.alloc ub 32\n{body}", f"[{x.size}], f32")
    yield
    compiled = api.compile(completed(text))
    yield "parse and synchronise"
    compiled.run(x)
    yield "run"


def looped(instructions):
    return kernel(instructions, f"tiling.for %i = 0 to {instructions // 3} {{{TILE.format(at='%i * 32')}\n}}")


def straight(instructions):
    return kernel(instructions, "".join(TILE.format(at=32 * tile) for tile in range(instructions // 3)))


def resident_mib(key):
    return int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def stages(workload, size):
    """For each stage, its seconds, and how far the process's memory has risen by its end."""
    steps, found = workload(size), {}
    next(steps)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = resident_mib("VmRSS"), time.process_time()
    for stage in steps:
        found[stage] = time.process_time() - start, resident_mib("VmHWM") - before
        start = time.process_time()
    return found


def compare(title, workload, size):
    list(workload(max(size // 100, 1)))  # imports and caches
    with get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        small, large = (pool.apply(stages, (workload, each)) for each in (size, 10 * size))
    print(f"{size:,} and {10 * size:,} {title}")
    for stage in small:
        (seconds, mib), (more_seconds, more_mib) = small[stage], large[stage]
        print(
            f"  {stage:22} {seconds:6.2f} {more_seconds:6.2f} s {more_seconds / seconds:5.1f}x"
            f"   {mib:5.0f} {more_mib:5.0f} MiB {more_mib / mib:5.1f}x",
            flush=True,
        )


def main():
    compare("rows of a softmax", softmax, 2048)
    compare("instructions in a loop", looped, 15_000)
    compare("instructions in a line", straight, 600)
    if find_spec("torch") and find_spec("transformers"):
        compare("layers of a decoder", decoder, 4)
    else:
        print("The decoder needs torch and transformers, which `make test-peers` installs.")


if __name__ == "__main__":
    main()
