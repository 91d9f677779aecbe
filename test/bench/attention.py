"""The modelled times of attention, beside the cube's peak and beside reading the keys and values once."""

from sketch import sketch
from xdsl_ascend import api
from xdsl_ascend.hardware.catalog import load_soc


def time_us(soc, queries, keys, causal):
    shapes = (("f16", *shape) for shape in (queries, keys, keys))
    text = sketch(lambda q, k, v: q.attend(k, v, 128**-0.5, causal=causal), *shapes)
    return api.compile(text, soc=soc).estimate().time_us


def main():
    for name in ("Ascend910B2", "Ascend950PR_9589"):
        soc, shape = load_soc(name), (1, 32, 4096, 128)
        # Two products, of which only the unmasked half counts.
        peak_us = 32 * 4096**2 * 128 / (soc.cube_cores * soc.timing.matmul_macs_per_cycle * soc.clock_mhz)
        time = time_us(name, shape, shape, causal=True)
        print(
            f"{name:18}{'causal, 32 heads of 4,096 by 128':38}{time:9.1f} us, {peak_us / time:.1%} of the cube's peak"
        )
        read_us = 2 * 8 * 32768 * 128 * 2 / soc.timing.memory_read_gbps / 1000
        time = time_us(name, (1, 32, 1, 128), (1, 8, 32768, 128), causal=False)
        print(
            f"{name:18}{'one token, 8 heads of 32,768 keys':38}{time:9.1f} us, {time / read_us:.2f}x reading them"
        )


if __name__ == "__main__":
    main()
