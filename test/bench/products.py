"""The modelled times of generated products."""

from sketch import sketch
from xdsl_ascend import api
from xdsl_ascend.hardware.catalog import load_soc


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


if __name__ == "__main__":
    main()
