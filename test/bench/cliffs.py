"""Hunts with random programs for kernels far slower than a copy, and for estimates far from a run."""

import sys
from functools import cache
from statistics import median

from agreement import ARCHITECTURES
from graphs import random_graph
from layouts import inputs_for, random_layout
from sketch import sketch
from xdsl_ascend import api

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


def estimate_errors(kind, count, program_of):
    errors = {}
    for seed in range(count):
        text, inputs = program_of(seed)
        program = api.compile(text, soc=ARCHITECTURES[seed % len(ARCHITECTURES)])
        estimate, run = program.estimate().time_us, program.run(*inputs).report.time_us
        errors[seed] = abs(estimate / run - 1) if run else estimate
    missed = [seed for seed, error in errors.items() if error > TOLERANCE]
    print(f"{count} {kind}: the estimate is at most {max(errors.values()):.1%} from the run", flush=True)
    for seed in missed:
        print(f"  {errors[seed]:.0%} for seed {seed}")


def graph(seed):
    made = random_graph(seed, max_count=200_000)
    return made.text, made.inputs


def layout(seed):
    text, _, _ = random_layout(seed, SIZE)
    return text, inputs_for(text)


def main(count=100):
    slowdowns(count)
    estimate_errors("random graphs", count, graph)
    estimate_errors("layout programs", count, layout)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
