"""What each graph pass costs beside the stock `cse`, and what it gains or loses in modelled time."""

import gc
import time

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region
from xdsl_ascend.api.pipelines import parse_passes
from xdsl_ascend.api.source import new_context
from xdsl_ascend.dialects import ascend
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.tensor import TensorType

PASSES = (
    "ascend-cse",
    "ascend-unify-concat-inputs",
    "ascend-optimize-casts{algorithm=transpose}",
    "ascend-optimize-casts{algorithm=gather}",
)


class Graph:
    def __init__(self):
        self.block = Block()

    def add(self, op):
        self.block.add_op(op)
        return op.results[0]

    def load(self, shape, element):
        return self.add(
            ascend.LoadOp(self.block.insert_arg(TensorType(shape, element), len(self.block.args)))
        )

    def returning(self, value):
        result = self.add(ascend.StoreOp(value))
        self.block.add_op(ReturnOp(result))
        return ModuleOp([FuncOp("main", (self.block.arg_types, [result.type]), Region(self.block))])


def chain(ops):
    """Links of seven ops, with a duplicate, a mixed concat and a narrowing cast in each."""
    graph = Graph()
    first = last = graph.load((8, 3), Element.F16)
    for _ in range(ops // 7):
        twice = graph.add(ascend.MulOp(graph.add(ascend.AbsOp(last)), graph.add(ascend.AbsOp(last))))
        narrow = graph.add(ascend.CastOp(graph.add(ascend.ConcatOp([first, twice], 1)), Element.I8))
        last = graph.add(ascend.CastOp(graph.add(ascend.ViewOp(narrow, (0, 1), (8, 3))), Element.F16))
    return graph.returning(last)


def fan(ops):
    """One concat of duplicates, each a reverse cast."""
    graph = Graph()
    source = graph.load((8, 3), Element.I8)
    joined = graph.add(
        ascend.ConcatOp([graph.add(ascend.CastOp(source, Element.F16)) for _ in range(ops)], 1)
    )
    return graph.returning(graph.add(ascend.CastOp(joined, Element.I8)))


def microseconds_an_op(pipeline, module, tries):
    (step,) = parse_passes(pipeline)
    least = float("inf")
    for _ in range(tries):
        copy, context = module.clone(), new_context()
        gc.disable()
        start = time.process_time()
        step.apply(context, copy)
        least = min(least, time.process_time() - start)
        gc.enable()
    return least * 1e6 / sum(1 for _ in module.walk())


def print_costs():
    modules = {
        "chain of 1,000": (chain(1_000), 3),
        "of 10,000": (chain(10_000), 2),
        "of 100,000": (chain(100_000), 1),
        "concat of 1,000": (fan(1_000), 3),
        "of 20,000": (fan(20_000), 1),
    }
    stock = microseconds_an_op("cse", *modules["of 10,000"])
    print(f"the stock cse takes {stock:.1f} us an op on a chain of 10,000; in multiples of that:")
    print(f"{'':44}" + "".join(f"{label:>17}" for label in modules))
    for pipeline in PASSES:
        shares = (microseconds_an_op(pipeline, *entry) / stock for entry in modules.values())
        print(f"{pipeline:44}" + "".join(f"{share:17.1f}" for share in shares), flush=True)


def main():
    print_costs()


if __name__ == "__main__":
    main()
