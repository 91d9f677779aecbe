"""Seeded convolutions and pools with awkward shapes, layouts and neighbours."""

from functools import cached_property
from random import Random

from agreement import ARCHITECTURES
from xdsl_ascend.api.source import print_module
from xdsl_ascend.dialects import ascend
from xdsl_ascend.dialects.arithmetic import accumulator_for
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.interop.graph_builder import GraphBuilder


class Network:
    """A function whose layers declare their own weights."""

    def __init__(self, element, *shape, channels_last=False):
        self._builder, self._names = GraphBuilder("network"), (f"x{i}" for i in range(99))
        element = Element.from_spelling(element)
        if channels_last:
            self.x = self.argument((shape[0], *shape[2:], shape[1]), element)
            self.add(ascend.TransposeOp(self.x, (0, len(shape) - 1, *range(1, len(shape) - 1))))
        else:
            self.x = self.argument(shape, element)

    def argument(self, shape, element=None):
        return self._builder.argument(next(self._names), shape, element or self.x.type.element)

    def add(self, op):
        self.x = self._builder.add(op).result
        return self

    def conv(self, outputs, window, bias=False, groups=1, element=None, **options):
        weight = self.argument((outputs, self.x.type.shape[1] // groups, *window))
        bias = self.argument((outputs,), element) if bias else None
        return self.add(ascend.ConvOp(self.x, weight, bias, groups=groups, element=element, **options))

    def pool(self, kind, window, **options):
        return self.add(ascend.PoolOp(ascend.Pooling(kind), self.x, window, **options))

    def relu(self):
        return self.add(ascend.ReluOp(self.x))

    def residual(self):
        return self.add(ascend.AddOp(self.x, self.argument(self.x.type.shape)))

    def scaled(self):
        """By channel, as a folded batch norm is."""
        x, shape = self.x, self.x.type.shape
        self.add(ascend.BroadcastOp(self.argument((shape[1], *(1,) * (len(shape) - 2))), shape))
        return self.add(ascend.MulOp(x, self.x))

    @cached_property
    def text(self):
        return print_module(self._builder.finish([self.x]))


def random_network(seed):
    """Its text, and the options to compile it with. On small integers its results are exact."""
    rng, soc = Random(seed), load_soc(ARCHITECTURES[seed % len(ARCHITECTURES)])
    element = rng.choice([each for each in soc.matmul_types if "hif8" not in each])
    rank, kind = rng.choice([1, 2, 2]), rng.choice(["dense"] * 5 + ["depthwise", "max", "average"])
    window = [rng.choice([1, 2, 3, 3, 5, 8 if rank == 2 else 60]) for _ in range(rank)]
    dilation = [rng.choice([1, 1, 2]) for _ in window]
    options = {
        "stride": [rng.choice([1, 1, 2, 3, 7]) for _ in window],
        "padding": [(rng.randint(0, n // 2), rng.randint(0, n // 2)) for n in window],
        "dilation": dilation,
    }
    spare = [0, 1, 6, 14, 29] if rank == 2 else [0, 1, 15, 100, 700]
    extents = [step * (n - 1) + 1 + rng.choice(spare) for n, step in zip(window, dilation, strict=True)]
    groups, channels = rng.choice([1, 1, 1, 2, 3]), rng.choice([2, 3, 16, 17, 40, 70])
    element = "f16" if kind == "average" or (kind == "max" and "f8" in element) else element
    network = Network(
        element, rng.choice([1, 1, 2]), groups * channels, *extents, channels_last=rng.random() < 0.3
    )
    wide = accumulator_for(Element.from_spelling(element))
    result = wide if "8" in element else rng.choice([None, wide])
    if kind in ("dense", "depthwise"):
        groups, outputs = (
            (groups, rng.choice([1, 5, 16, 33, 70]))
            if kind == "dense"
            else (groups * channels, rng.choice([1, 2]))
        )
        options["padding"] = [
            (a * rng.choice([1, 1, 4]), b * rng.choice([1, 1, 4])) for a, b in options["padding"]
        ]
        network.conv(groups * outputs, window, rng.random() < 0.6, groups, result, **options)
        rng.choice([lambda: None, network.relu, network.residual, network.scaled])()
    else:
        counted = kind == "average" and rng.random() < 0.5
        network.pool(kind, window, ceil_mode=rng.random() < 0.4, count_padding=counted, **options)
    cores = rng.choice([None, None, 1, min(soc.cube_cores, 3)])
    return network.text, {"soc": soc.name, "cores": cores, "optimize": rng.random() < 0.9}
