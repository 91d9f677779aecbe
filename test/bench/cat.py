"""How much CPU time aclnnCat takes to plan and to run, beside the start of the stock `xdsl-opt`."""

import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from xdsl_ascend.api import aclnn

RUNS = [
    # The inputs' shape and types, the axis, the chip
    ((2, 16), ["f2"], 0, "Ascend910B2"),
    ((1, 3), ["f2"], 0, "Ascend910B2"),
    ((2, 3), ["f2"], 1, "Ascend950PR_9589"),
    ((2, 16), ["f2"], 1, "Ascend910B2"),
    ((2, 3), ["f2"], 1, "Ascend910B2"),
    ((2, 16), ["f2", "f4"], 0, "Ascend910B2"),
]


def cpu_time():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds(action):
    start = cpu_time()
    action()
    return cpu_time() - start


def start_xdsl_opt():
    command = [Path(sys.executable).with_name("xdsl-opt")]
    subprocess.run(command, input=b"builtin.module {}", capture_output=True, check=True)


def planning_seconds(count, rows):
    """Strided inputs of two types, so that all need a Contiguous and half of them a Cast."""
    inputs = [aclnn.Tensor((rows, 3), ("f16", "f32")[index % 2], strides=(8, 1)) for index in range(count)]
    out = aclnn.Tensor((rows, 3 * count), "f32")
    return seconds(lambda: aclnn.plan_cat(inputs, 1, out).workspace_bytes)


def running_seconds(shape, types, dim, soc):
    """The time from cold, and the number of steps."""
    inputs = [np.full(shape, index, types[index % len(types)]) for index in range(2048)]
    expected = np.concatenate(inputs, dim)
    out = np.empty_like(expected)
    taken = seconds(lambda: aclnn.cat(inputs, dim, out=out, soc=soc))
    np.testing.assert_array_equal(out, expected)
    return taken, len(aclnn.plan_cat(inputs, dim, out, soc=soc).steps)


def main():
    start = min(seconds(start_xdsl_opt) for _ in range(3))
    print(f"xdsl-opt starts in {start:.2f} s")
    for count in (200, 2_000, 20_000):
        # Each try has its own shape, so that none finds a cached plan.
        taken = min(planning_seconds(count, rows) for rows in (2, 3, 4))
        print(f"planning {count:>6,} inputs: {taken * 1e3:6.1f} ms, {taken / count * 1e6:.1f} us an input")
    for shape, types, dim, soc in RUNS:
        taken, steps = running_seconds(shape, types, dim, soc)
        names = " and ".join(np.dtype(each).name for each in types)
        print(
            f"2,048 of {shape} {names}, dim {dim}, {soc}, steps {steps:,}: "
            f"planned and run in {taken:.2f} s, {taken / start:.1f}x that start"
        )


if __name__ == "__main__":
    main()
