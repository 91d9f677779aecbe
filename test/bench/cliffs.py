"""Hunts with random programs for kernels far slower than a copy, and for estimates far from a run."""

import sys
from functools import cache, partial
from math import prod
from random import Random
from statistics import median
from unittest.mock import patch

from agreement import ARCHITECTURES
from graphs import FAMILIES, random_graph
from layouts import random_layout
from lookup_programs import Lookup
from sketch import sketch
from xdsl_ascend import api
from xdsl_ascend.interpreter.device.timing import launch as launch_timing

SIZE = 4 << 20
CLIFF = 15
TOLERANCE = 0.1


@cache
def copy_us(size, soc):
    return api.compile(sketch(lambda x: x, ("f16", size // 2)), soc=soc).estimate().time_us


def slowdowns(count):
    """Each program's modelled time over that of a copy of its result, whose size is rounded to 256 KiB."""
    print(f"{count} layout programs on {SIZE >> 20} MiB for each chip, in times a copy")
    for number, soc in enumerate(ARCHITECTURES):
        rows = []
        for seed in range(number, count * len(ARCHITECTURES), len(ARCHITECTURES)):
            text, words, size = random_layout(seed, SIZE)
            time = api.compile(text, soc=soc).estimate().time_us
            rows.append((time / copy_us(round(size / 2**18) << 18, soc), seed, words))
        ratios, cliffs = [row[0] for row in rows], [row for row in rows if row[0] > CLIFF]
        print(
            f"{soc:18}median {median(ratios):.1f}, worst {max(ratios):.1f}, {len(cliffs)} over {CLIFF}",
            flush=True,
        )
        for ratio, seed, words in cliffs:
            print(f"  {ratio:.0f} for seed {seed}: {words}")


def estimate_errors(kind, count, times_of):
    errors = {}
    for seed in range(count):
        estimate, run = times_of(seed, ARCHITECTURES[seed % len(ARCHITECTURES)])
        errors[seed] = abs(estimate / run - 1) if run else estimate
    inexact = sum(error > 1e-9 for error in errors.values())
    worst = max(errors.values())
    print(f"{count} {kind}: {inexact} estimates differ from the run, by at most {worst:.1%}", flush=True)
    for seed in (seed for seed, error in errors.items() if error > TOLERANCE):
        print(f"  {errors[seed]:.0%} for seed {seed}")


def graph(seed, soc, families=()):
    made = random_graph(seed, max_count=200_000, families=families)
    program = api.compile(made.text, soc=soc)
    return program.estimate().time_us, program.run(*made.inputs, check=False).report.time_us


def lookup(seed, soc):
    rng = Random(seed)
    table = (rng.choice((7, 100, 600, 5000)), *rng.choice(((), (3,), (16,), (77,))))
    kind, element = rng.choice(("gather", "replace", "add")), rng.choice(("f16", "f32", "i32", "i64"))
    made = Lookup(kind, table, element, (rng.randint(1000, 100_000 // prod(table[1:])) // 4,))
    program = api.compile(made.text, soc=soc)
    return program.estimate().time_us, program.run(*made.inputs(), check=False).report.time_us


def layout(seed, soc, size, most_events=launch_timing.WHOLE_LAUNCH, cores=None):
    """No address depends on data, so simulating every event without data gives the time of a run."""
    lowered, times = api.compile(random_layout(seed, size)[0], soc=soc, cores=cores).ir, []
    for limit in (most_events, 1 << 60):
        with patch.object(launch_timing, "WHOLE_LAUNCH", limit):
            times.append(api.compile(lowered).estimate().time_us)
    return times


def estimates(count=1000):
    """Only a long launch is extrapolated, so the last kind has that forced on it."""
    for kind, percent, times_of in (
        ("graphs of layout and elementwise ops", 45, graph),
        ("graphs with the ops of models", 30, partial(graph, families=list(FAMILIES))),
        ("long gathers and scatters", 5, lookup),
        ("layout programs on 128 MiB", 5, partial(layout, size=128 << 20)),
        ("layout programs on 8 MiB and one core", 15, partial(layout, size=8 << 20, most_events=0, cores=1)),
    ):
        estimate_errors(kind, count * percent // 100, times_of)


def main(count=100):
    slowdowns(count)
    estimates(10 * count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
