"""The modelled times of generated products, and of the vendor's schedules when they are given to the compiler."""

import statistics

from random_products import scheduled
from sketch import sketch
from xdsl_ascend import api
from xdsl_ascend.hardware.catalog import load_soc

_SINGLE = "buffers = 1, inner_buffers = 2, unit_flag = 0"
_DEEP = "tile = [128, 256, 256], lhs_depth = 512, inner_tile = [128, 256, 64], buffers = 2, inner_buffers = 2"
_DEEP_950 = "tile = [256, 256, 256], inner_tile = [256, 256, 64], buffers = 2, inner_buffers = 2"
# An f16 product of 8192 cubed with B stored N by K. The times are from the matmul samples of Huawei's asc-devkit.
VENDOR = (
    ("Ascend910B1", f"cores = 1, tile = [64, 64, 64], {_SINGLE}", 759_363.98),
    ("Ascend910B1", f"cores = 1, tile = [128, 256, 64], {_SINGLE}", 249_467.08),
    ("Ascend910B1", f"cores = 24, tile = [128, 256, 64], {_SINGLE}", 12_283.84),
    ("Ascend910B1", f"cores = 24, {_DEEP}, unit_flag = 0", 4_053.44),
    ("Ascend910B1", f"cores = 24, {_DEEP}, unit_flag = 1", 4_012.44),
    ("Ascend950PR_9589", f"cores = 1, tile = [64, 64, 64], {_SINGLE}", 1_096_626.43),
    ("Ascend950PR_9589", f"cores = 1, tile = [256, 256, 64], {_SINGLE}", 130_560.48),
    ("Ascend950PR_9589", f"cores = 32, tile = [256, 256, 64], {_SINGLE}", 4_332.56),
    ("Ascend950PR_9589", f"cores = 32, {_DEEP_950}, unit_flag = 0", 2_589.09),
    ("Ascend950PR_9589", f"cores = 32, {_DEEP_950}, unit_flag = 1", 2_558.16),
)


def time_us(soc, function, *shapes):
    return api.compile(sketch(function, *(("f16", *shape) for shape in shapes)), soc=soc).estimate().time_us


def generated(name):
    soc, square, weights = load_soc(name), (4096, 4096), 4096 * 14336
    peak_us = 4096**3 / (soc.cube_cores * soc.timing.matmul_macs_per_cycle * soc.clock_mhz)
    for label, function in (
        ("4096 cubed", lambda a, b: a @ b),
        ("with a GELU", lambda a, b: (a @ b).apply("gelu")),
    ):
        time = time_us(name, function, square, square)
        print(f"{name:18}{label:28}{time:9.1f} us, {peak_us / time:.1%} of the cube's peak")
    whole, half = (time_us(name, lambda x: x, (count,)) for count in (weights, weights // 2))
    for label, function, shape in (
        ("one token, weights K by N", lambda a, b: a @ b, (4096, 14336)),
        ("one token, weights N by K", lambda a, b: a @ b.T, (14336, 4096)),
    ):
        time = time_us(name, function, (1, 4096), shape)
        copies = f"{time / whole:.2f}x a copy of the weights, {time / half:.2f}x one of equal traffic"
        print(f"{name:18}{label:28}{time:9.1f} us, {copies}")


def main():
    for name in ("Ascend910B2", "Ascend950PR_9589"):
        generated(name)
    text, errors = sketch(lambda a, b: a @ b.T, ("f16", 8192, 8192), ("f16", 8192, 8192)), []
    print(f"\n{'chip':18}{'vendor us':>12}{'modelled us':>14}{'error':>8}  schedule")
    for soc, fields, vendor_us in VENDOR:
        time = api.compile(scheduled(text, soc, f"{fields}, split = 1")).estimate().time_us
        errors.append(abs(time / vendor_us - 1))
        print(f"{soc:18}{vendor_us:12,.1f}{time:14,.1f}{time / vendor_us - 1:+8.1%}  {fields}")
    print(f"{len(errors)} schedules: median error {statistics.median(errors):.1%}, worst {max(errors):.1%}")


if __name__ == "__main__":
    main()
