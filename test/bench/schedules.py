"""The modelled times of the vendor's sample schedules, beside the times that the vendor measured."""

import statistics
from itertools import combinations

from vendor_cube_schedules import cube_schedules
from vendor_schedules import SCHEDULES, modelled_us


def compare(families):
    errors, in_order = [], []
    print(f"{'chip':18}{'schedule':44}{'vendor us':>12}{'modelled us':>14}{'error':>8}")
    for (soc, op), schedules in families.items():
        times = {schedule: modelled_us(soc, schedule) for schedule in schedules}
        for schedule, time in times.items():
            errors.append(time / schedule.vendor_us - 1)
            name = f"{op}: {schedule.name}"
            print(f"{soc:18}{name:44}{schedule.vendor_us:12,.1f}{time:14,.1f}{errors[-1]:+8.1%}")
        pairs = combinations(sorted(times, key=lambda each: each.vendor_us), 2)
        in_order += [times[a] < times[b] for a, b in pairs if b.vendor_us > 1.05 * a.vendor_us]
    sizes = [abs(error) for error in errors]
    print(f"{len(sizes)} schedules: median error {statistics.median(sizes):.1%}, worst {max(sizes):.1%}")
    print(f"{sum(in_order)} of the {len(in_order)} pairs that differ by over 5% are in the vendor's order\n")


def main():
    compare(SCHEDULES)
    compare(cube_schedules())


if __name__ == "__main__":
    main()
