"""What each graph pass costs beside the stock `cse`, and what it gains or loses in modelled time."""

import gc
import time

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region
from xdsl_ascend import api
from xdsl_ascend.api.checking.pipelines import apply_pass, parse_passes
from xdsl_ascend.api.source import new_context
from xdsl_ascend.dialects import ascend
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.target import target
from xdsl_ascend.dialects.tensor import TensorType
from xdsl_ascend.lowering.pipeline import CompilePass

PASSES = (
    "ascend-cse",
    "ascend-unify-concat-inputs",
    "ascend-optimize-casts{algorithm=transpose}",
    "ascend-optimize-casts{algorithm=gather}",
)
BOTH = ("Ascend910B2", "Ascend950PR_9589")
ROWS = 262_144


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


def duplicates():
    graph = Graph()
    source = graph.load((ROWS, 64), Element.F32)
    return graph.returning(graph.add(ascend.MulOp(*(graph.add(ascend.TanhOp(source)) for _ in range(2)))))


def mixed_concat(width):
    graph = Graph()
    loaded, other = (graph.load((ROWS, width), Element.F16) for _ in range(2))
    return graph.returning(graph.add(ascend.ConcatOp([loaded, graph.add(ascend.ReluOp(other))], 1)))


def concat_then_cast(*widths):
    graph = Graph()
    joined = graph.add(ascend.ConcatOp([graph.load((ROWS, width), Element.F32) for width in widths], 1))
    return graph.returning(graph.add(ascend.CastOp(joined, Element.F16)))


def modelled_microseconds(module, soc, without):
    copy = module.clone()
    for step in CompilePass().passes(target(copy, soc)):
        if step.name != without:
            apply_pass(step, copy)
    return api.compile(copy).estimate().time_us


def print_gains():
    print(f"modelled us for {ROWS:,} rows, from ascend-compile without the pass and with it:")
    for name, label, module, socs in (
        ("ascend-cse", "tanh(x) * tanh(x), 64 f32", duplicates(), BOTH),
        ("ascend-unify-concat-inputs", "a load beside a relu, 3 f16 each", mixed_concat(3), BOTH[1:]),
        ("ascend-unify-concat-inputs", "a load beside a relu, 15 f16 each", mixed_concat(15), BOTH[1:]),
        ("ascend-unify-concat-inputs", "a load beside a relu, 63 f16 each", mixed_concat(63), BOTH[1:]),
        ("ascend-optimize-casts", "15 + 15 f32, then to f16", concat_then_cast(15, 15), BOTH),
        ("ascend-optimize-casts", "4 + 6 f32, then to f16", concat_then_cast(4, 6), BOTH),
        ("ascend-optimize-casts", "8 + 8 f32, then to f16", concat_then_cast(8, 8), BOTH),
    ):
        for soc in socs:
            before, after = (modelled_microseconds(module, soc, without) for without in (name, None))
            print(f"{name:28}{label:36}{soc:18}{before:8.1f}{after:8.1f}{before / after:7.2f}x", flush=True)


def main():
    print_costs()
    print_gains()


if __name__ == "__main__":
    main()
