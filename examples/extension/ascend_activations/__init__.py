"""What `xdsl-opt` and `xdsl-ascend` find through the `xdsl.universe` entry point."""

from importlib import import_module

from xdsl.universe import Universe

UNIVERSE = Universe(
    all_dialects={"act": lambda: import_module(".ops", __name__).ACT},
    all_passes={
        "act-find-leaky-relu": lambda: import_module(".rewrite", __name__).FindLeakyReluPass,
        "act-try-schedules": lambda: import_module(".tune", __name__).TrySchedulesPass,
    },
)
