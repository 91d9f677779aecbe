"""The timing model's error on profiles that are left out of its fit, beside that of a roofline.

    PYTHONPATH=test/support python test/bench/cross_validation.py PROFILES.csv

The file has the columns soc, op, elements, full_inputs, element, result, cores and time_us. Rows that repeat a size on
a chip share a fold. For each fold, every constant that came from profiles is fitted afresh to the other folds, from
a neutral start, and the real model then times the fold's kernels. To keep the search short, the fit itself uses a
power law through two of the real model's times for each row.
"""

import csv
import sys
from collections import defaultdict
from dataclasses import replace
from math import log, log1p

import numpy as np
from sketch import sketch
from xdsl_ascend import api
from xdsl_ascend.api.source import load_module
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.signature import entry_function
from xdsl_ascend.hardware.costs import launch_ns, write_ns_per_byte
from xdsl_ascend.interpreter.device import Device

FOLDS = 5
START = {"launch_us": 1.0, "core_launch_us": 0.05, "memory_write_gbps": 1000.0, "l2_write_share": 0.5}
WITHOUT_SCHEDULES = {"Ascend910A": ("memory_read_gbps", "l2_gbps"), "Ascend910B4": ("memory_read_gbps",)}
"""The constants that these chips take from profiles, and the others from schedules or documents."""
STARTS = START | {"memory_read_gbps": 1000.0, "l2_gbps": 5000.0}


class Profile:
    def __init__(self, row):
        op, count, element = row["op"], int(row["elements"]), row["element"]
        self.time_us, self.count = float(row["time_us"]), count
        self.family = "Ascend910B1 to B3" if row["soc"][-2:] in ("B1", "B2", "B3") else row["soc"]
        arguments = [(element, count)]
        if op in ("copy", "cast"):
            self.kind, function = "casts and copies", lambda x: x.to(row["result"]) if op == "cast" else x
        elif op in ("relu", "sigmoid"):
            self.kind, function = "unary", lambda x: x.apply(op)
        else:
            self.kind, function = "binary", lambda x, y: x.apply(op, y)
            arguments.append((element, count if row["full_inputs"] == "2" else 1))
        text = sketch(function, *arguments)
        program = api.compile(text, soc=row["soc"], cores=int(row["cores"]) if row["cores"] else None)
        self.soc, self._function = program.soc, entry_function(load_module(program.ir))
        self.read = sum(each for _, each in arguments) * Element.from_spelling(element).size
        self.written = count * Element.from_spelling(row["result"]).size
        report = program.estimate()
        self.shipped_us, self._cores = report.time_us, report.kernels[0].cores
        self._work_us = report.time_us - launch_ns(self.soc, self._cores) / 1000
        rates = ("memory_read_gbps", "memory_write_gbps", "l2_gbps")
        slower = self.modelled_us({name: getattr(self.soc.timing, name) / 1.5 for name in rates})
        self._power = log(1 + (slower - report.time_us) / self._work_us, 1.5)
        self._memory = self._memory_ns(self.soc)

    def chip(self, constants):
        return replace(self.soc, timing=replace(self.soc.timing, **constants))

    def _memory_ns(self, soc):
        writing = self.written * write_ns_per_byte(soc, self.read + self.written)
        return self.read / soc.timing.memory_read_gbps + writing

    def modelled_us(self, constants):
        return Device(self._function, self.chip(constants)).estimate().time_us

    def approximate_us(self, chip):
        work = self._work_us * (self._memory_ns(chip) / self._memory) ** self._power
        return launch_ns(chip, self._cores) / 1000 + work

    def roofline_us(self, constants):
        return constants["launch_us"] + (self.read + self.written) / constants["gbps"] / 1000


def fitted(constants, profiles, times):
    """A pattern search on a loss that discounts outliers. `times` gives the profiles' times for some constants."""

    def loss(candidate):
        if candidate.get("l2_write_share", 1) > 1:
            return float("inf")
        pairs = zip(times(candidate, profiles), profiles, strict=True)
        return sum(log1p((log(time / each.time_us) / 0.1) ** 2) for time, each in pairs)

    least = loss(constants)
    for step in (4, 2, 1.4, 1.15, 1.05, 1.02):
        while True:
            near = [constants | {name: constants[name] * by} for name in constants for by in (step, 1 / step)]
            found, best = min(zip(map(loss, near), near, strict=True), key=lambda each: each[0])
            if found > least - 1e-3:
                break
            least, constants = found, best
    return constants


def approximate(constants, profiles):
    chips = {each.soc.name: each for each in profiles}
    chips = {name: each.chip(constants) for name, each in chips.items()}
    return [each.approximate_us(chips[each.soc.name]) for each in profiles]


def roofline(constants, profiles):
    return [each.roofline_us(constants) for each in profiles]


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    families, errors = defaultdict(list), defaultdict(list)
    with open(sys.argv[1]) as file:
        for profile in map(Profile, csv.DictReader(file)):
            families[profile.family].append(profile)
    for family, profiles in families.items():
        start = {name: STARTS[name] for name in (*START, *WITHOUT_SCHEDULES.get(family, ()))}
        sizes = sorted({each.count for each in profiles})
        for fold in range(FOLDS):
            left_out = set(sizes[fold::FOLDS])
            rest = [each for each in profiles if each.count not in left_out]
            ours = fitted(start, rest, approximate)
            plain = fitted({"launch_us": 1.0, "gbps": 1000.0}, rest, roofline)
            for each in (each for each in profiles if each.count in left_out):
                times = np.array([each.modelled_us(ours), each.roofline_us(plain), each.shipped_us])
                for kind in (each.kind, "all"):
                    errors[kind].append(abs(times / each.time_us - 1))
    print(f"{'median and 90th percentile':28}{'rows':>5}{'left out':>16}{'roofline':>16}{'as shipped':>16}")
    for kind, rows in sorted(errors.items()):
        columns = (f"{middle:9.1%}{high:7.0%}" for middle, high in np.percentile(rows, [50, 90], axis=0).T)
        print(f"{kind:28}{len(rows):5}{''.join(columns)}")


if __name__ == "__main__":
    main()
