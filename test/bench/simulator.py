"""The simulator's speed and memory on this host, each beside a baseline."""

import multiprocessing
import resource
import subprocess
import sys
import time
from statistics import geometric_mean

import numpy as np
from sketch import Operators, cat, sketch
from workloads import WORKLOADS
from xdsl_ascend import api
from xdsl_ascend.dialects.elements import Element

UFUNCS = {
    "neg": np.negative,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "sin": np.sin,
    "cos": np.cos,
}
UFUNCS["sigmoid"] = lambda x: 1 / (1 + np.exp(-x))

START = """
import importlib.metadata as metadata, sys
from xdsl.tools.xdsl_opt import main
if sys.argv.pop() == "hidden":
    found = metadata.entry_points
    metadata.entry_points = lambda **names: [each for each in found(**names) if each.name != "xdsl_ascend"]
main()
"""


class Plain(Operators):
    """Runs a workload's function in NumPy."""

    def __init__(self, array):
        self.array, self.shape = array, array.shape

    def __getitem__(self, slices):
        return Plain(self.array[slices])

    def reshape(self, *shape):
        return Plain(self.array.reshape(shape))

    def permute(self, *axes):
        return Plain(self.array.transpose(axes))

    def expand(self, *shape):
        return Plain(np.broadcast_to(self.array, shape))

    def to(self, element):
        return Plain(self.array.astype(Element.from_spelling(element).dtype))

    def full(self, number, *shape):
        return Plain(np.full(shape, number, self.array.dtype))

    def apply(self, name, *others):
        others = [each if isinstance(each, Plain) else self.full(each) for each in others]
        return Plain(UFUNCS[name](*(each.array for each in (self, *others))))

    def joined(self, tensors, dim):
        return Plain(np.concatenate([each.array for each in tensors], dim))


def seconds(action, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def against_numpy(workload):
    """The baseline, with 1 ms added, and the multiples of it: unchecked, checked and from cold."""
    rng, text = np.random.default_rng(0), workload.text
    arrays = [
        rng.uniform(0, 4, shape).astype(Element.from_spelling(name).dtype)
        for name, *shape in workload.arguments
    ]

    def in_numpy():
        results = workload.function(*map(Plain, arrays))
        return [
            np.ascontiguousarray(each.array)
            for each in (results if isinstance(results, tuple) else [results])
        ]

    if sum(result.nbytes for result in in_numpy()) < 1e6:
        return None
    baseline, start = seconds(in_numpy, 5) + 1e-3, time.perf_counter()
    program = api.compile(text)
    program.run(*arrays)
    cold = time.perf_counter() - start
    unchecked, checked = (seconds(lambda on=on: program.run(*arrays, check=on), 3) for on in (False, True))
    return baseline, unchecked / baseline, checked / baseline, cold / baseline


def join(rows):
    return sketch(lambda a, b: cat([a, -b], 1), ("f32", rows, 40), ("f32", rows, 24))


def time_and_peak(rows):
    a, b = np.ones((rows, 40), np.float32), np.ones((rows, 24), np.float32)
    taken = seconds(lambda: api.compile(join(rows)).run(a, b))
    return taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024, 2 * (a.nbytes + b.nbytes)


def start_seconds(mode):
    command = [sys.executable, "-c", START, mode]
    return seconds(
        lambda: subprocess.run(command, input=b"builtin.module {}", capture_output=True, check=True)
    )


def main():
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for taken, peak, tensors in pool.map(time_and_peak, (100_000, 1_000_000), 1):
            print(
                f"{tensors / 1e6:.0f} MB of tensors: a checked first run takes {taken:.2f} s, "
                f"and peaks at {peak / 1e6:.0f} MB"
            )
    print(f"\n{'':26}{'NumPy + 1 ms':>14}{'unchecked':>11}{'checked':>9}{'cold':>7}")
    rows = {name: row for name, workload in WORKLOADS.items() if (row := against_numpy(workload))}
    for name, (baseline, unchecked, checked, cold) in rows.items():
        print(f"{name:26}{baseline * 1e3:11.1f} ms{unchecked:10.1f}x{checked:8.1f}x{cold:6.0f}x")
    _, unchecked, checked, cold = map(geometric_mean, zip(*rows.values(), strict=True))
    print(
        f"geometric means of {len(rows)}: {unchecked:.1f}x unchecked, {checked:.1f}x checked, {cold:.0f}x from cold\n"
    )
    for elements in (6_000_000, 600_000_000):
        taken = min(seconds(api.compile(join(elements // 64)).estimate) for _ in range(5))
        print(f"estimate() of {elements:,} elements: {taken * 1e3:.0f} ms")
    hidden, seen = map(
        min, zip(*((start_seconds("hidden"), start_seconds("seen")) for _ in range(15)), strict=True)
    )
    print(
        f"xdsl-opt starts in {hidden:.3f} s without this package's entry point, and in {seen:.3f} s with it"
    )


if __name__ == "__main__":
    main()
