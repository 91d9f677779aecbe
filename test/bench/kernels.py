"""How near the generated kernels come to the least traffic, and to the modelled time of a plain copy."""

from statistics import geometric_mean

from sketch import sketch
from workloads import WORKLOADS
from xdsl_ascend import api
from xdsl_ascend.api.reports.traffic import least_traffic
from xdsl_ascend.api.source import load_module
from xdsl_ascend.dialects.signature import entry_function


def figures(text, least, soc):
    """Traffic, launches, time, time against a copy, and the gain from fusing where there is anything to fuse."""
    fused, unfused = (api.compile(text, soc=soc, optimize=on).estimate() for on in (True, False))
    copy = api.compile(sketch(lambda x: x, ("f16", least // 4)), soc=soc).estimate()
    gain = unfused.time_us / fused.time_us if unfused.launches > 1 else None
    traffic = (fused.gm_read_bytes + fused.gm_write_bytes) / least
    return traffic, fused.launches + fused.aicpu_tasks, fused.time_us, fused.time_us / copy.time_us, gain


def main():
    texts = {name: workload.text for name, workload in WORKLOADS.items()}
    least = {name: sum(least_traffic(entry_function(load_module(text)))) for name, text in texts.items()}
    for soc in ("Ascend910B2", "Ascend950PR_9589"):
        print(f"{soc:26}{'traffic':>9}{'launches':>10}{'modelled us':>13}{'x copy':>8}{'x unfused':>11}")
        rows = {name: figures(text, least[name], soc) for name, text in texts.items()}
        for name, (traffic, launches, time, slowdown, gain) in rows.items():
            print(
                f"{name:26}{traffic:9.2f}{launches:10}{time:13.1f}{slowdown:8.2f}"
                + (f"{gain:11.1f}" if gain else "")
            )
        traffic, launches, _, slowdown, gains = zip(*rows.values(), strict=True)
        print(
            f"geometric means: traffic {geometric_mean(traffic):.2f}x the least, "
            f"time {geometric_mean(slowdown):.2f}x a copy, "
            f"{geometric_mean(filter(None, gains)):.1f}x faster than unfused; "
            f"{launches.count(1)} of {len(rows)} in one launch\n"
        )


if __name__ == "__main__":
    main()
