"""How long aclnnCat takes to plan and to run, beside the start of the stock `xdsl-opt`."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from xdsl_ascend.api import aclnn


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def planning_seconds(count, rows):
    """Strided inputs of two types, so that most need a Contiguous and half of them a Cast."""
    inputs = [aclnn.Tensor((rows, 3), ("f16", "f32")[index % 2], strides=(8, 1)) for index in range(count)]
    out = aclnn.Tensor((rows, 3 * count), "f32")
    return seconds(lambda: aclnn.plan_cat(inputs, 1, out).workspace_bytes)


def running_seconds(dim, soc):
    inputs = [np.full((2, 16), index, np.float16) for index in range(2048)]
    expected = np.concatenate(inputs, dim)
    out = np.empty_like(expected)
    taken = seconds(lambda: aclnn.cat(inputs, dim, out=out, soc=soc))
    np.testing.assert_array_equal(out, expected)
    return taken


def main():
    command = [Path(sys.executable).with_name("xdsl-opt")]
    start = min(
        seconds(lambda: subprocess.run(command, input=b"", capture_output=True, check=True)) for _ in range(3)
    )
    print(f"xdsl-opt starts in {start:.2f} s")
    for count in (200, 2_000, 20_000):
        # Each try has its own shape, so that none finds a cached plan.
        taken = min(planning_seconds(count, rows) for rows in (2, 3, 4))
        print(f"planning {count:>6,} inputs: {taken * 1e3:6.1f} ms, {taken / count * 1e6:.1f} us an input")
    for label, dim, soc in (
        ("one ConcatDV2", 0, "Ascend910B2"),
        ("67 ConcatD", 1, "Ascend910B2"),
        ("one ConcatD", 1, "Ascend950PR_9589"),
    ):
        taken = running_seconds(dim, soc)
        print(
            f"2,048 inputs planned and run, {label} on {soc}: {taken:.2f} s, {taken / start:.1f}x that start"
        )


if __name__ == "__main__":
    main()
