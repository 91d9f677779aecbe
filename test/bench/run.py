"""Runs the benchmarks named on the command line, or all. Each has a process of its own, so that none warms another."""

import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
BENCHMARKS = (
    "kernels",
    "cliffs",
    "reductions",
    "products",
    "convolutions",
    "attention",
    "lookups",
    "schedules",
    "passes",
    "simulator",
    "models",
    "scaling",
    "cat",
    "ascendc",
)


def main():
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(
            f"error: there is no benchmark {', '.join(sorted(unknown))}; choose from {', '.join(BENCHMARKS)}"
        )
    environment = os.environ | {"PYTHONPATH": str(FOLDER.parent / "support")}
    for name in sys.argv[1:] or BENCHMARKS:
        print(f"\n== {name}", flush=True)
        # Without -P, kernels.py would stand in for the package of that name, which transformers looks for.
        subprocess.run([sys.executable, "-P", FOLDER / f"{name}.py"], env=environment, check=True)


if __name__ == "__main__":
    main()
