"""The modelled times of generated convolutions, beside the times of the vendor's kernels on real devices."""

from random_windows import Network
from xdsl_ascend import api

CHIPS = ("Ascend910B2", "Ascend950PR_9589")
# 3 by 3 filters with a bias and padding of 1: the type, the input, the stride, the groups, and the time on each chip.
# The times are from Huawei's cann-bench.
VENDOR = (
    ("f16", (2, 64, 32, 32), 1, 1, (26.24, 7.61)),
    ("f16", (2, 64, 31, 31), 1, 1, (25.16, 7.61)),
    ("f16", (3, 63, 31, 31), 1, 1, (26.1, 8.6)),
    ("f16", (8, 512, 64, 64), 2, 1, (275.45, 197.1)),
    ("f32", (2, 63, 31, 31), 1, 1, (29.32, 9.43)),
    ("f32", (2, 127, 61, 61), 1, 127, (80.11, 16.62)),
)


def main():
    print(f"{'chip':18}{'input':24}{'groups':>6}{'vendor us':>11}{'modelled us':>13}{'ratio':>7}")
    for element, shape, stride, groups, times in VENDOR:
        options = {"stride": (stride, stride), "padding": [(1, 1), (1, 1)]}
        text = Network(element, *shape).conv(shape[1], (3, 3), True, groups, **options).text
        for soc, vendor_us in zip(CHIPS, times, strict=True):
            time, name = api.compile(text, soc=soc).estimate().time_us, f"{element} {shape}"
            print(f"{soc:18}{name:24}{groups:6}{vendor_us:11.1f}{time:13.1f}{time / vendor_us:7.2f}")


if __name__ == "__main__":
    main()
