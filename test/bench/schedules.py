"""The modelled times of the vendor's sample schedules, beside the times that the vendor measured."""

import statistics

from vendor_schedules import SCHEDULES, modelled_us


def main():
    errors = []
    print(f"{'chip':18}{'schedule':38}{'vendor us':>12}{'modelled us':>14}{'error':>8}")
    for (soc, op), schedules in SCHEDULES.items():
        for schedule in schedules:
            time = modelled_us(soc, schedule)
            errors.append(time / schedule.vendor_us - 1)
            name = f"{op}: {schedule.name}"
            print(f"{soc:18}{name:38}{schedule.vendor_us:12,.1f}{time:14,.1f}{errors[-1]:+8.1%}")
    sizes = [abs(error) for error in errors]
    print(f"{len(sizes)} schedules: median error {statistics.median(sizes):.1%}, worst {max(sizes):.1%}")


if __name__ == "__main__":
    main()
