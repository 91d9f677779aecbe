"""The `fusion` level of any graph means what the graph does, and any schedule is either kept or refused."""

import re
from io import StringIO
from random import Random

import numpy as np
import pytest
from agreement import ARCHITECTURES, assert_same_bits
from graphs import COMMON, random_graph
from sketch import cat, sketch
from xdsl.printer import Printer
from xdsl_ascend import api
from xdsl_ascend.api.checking.pipelines import apply_pass, parse_passes
from xdsl_ascend.api.source import load_module, print_module
from xdsl_ascend.dialects import fusion
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.lowering.fusion_to_tiling.vector.program import TileProgram


def after(source, pipeline):
    module = load_module(source)
    for step in parse_passes(pipeline):
        apply_pass(step, module)
    return module


def groups(module):
    return [group for launch in fusion.launches(module) for group in launch.groups]


def fused_graph(seed, options=""):
    soc = load_soc(ARCHITECTURES[seed % len(ARCHITECTURES)])
    graph = random_graph(seed, soc.types if seed % 3 == 0 else COMMON, max_count=1_500)
    return (
        soc,
        graph,
        after(graph.text, f"convert-ascend-to-fusion{{soc={soc.name} {options}}}".replace(" }", "}")),
    )


@pytest.mark.parametrize("seed", range(1000, 1020))
def test_each_pattern_keeps_the_results_and_the_ir_reads_back(seed):
    _, graph, module = fused_graph(seed, "rewrite=false")
    expected = api.evaluate(graph.text, *graph.inputs)
    for name in ("share-reads", "align-rows", "roll-groups", "legalize", "select-schedule"):
        assert_same_bits(api.evaluate(module, *graph.inputs), expected, f"before {name}")
        module = after(module, f"fusion-{name}")
    Printer(generic := StringIO(), print_generic_format=True).print_op(module)
    for text in (print_module(module), generic.getvalue()):
        assert_same_bits(api.evaluate(text, *graph.inputs), expected)
        assert [group.properties for group in groups(load_module(text))] == [
            g.properties for g in groups(module)
        ]


def steer(group, soc, rng):
    def maybe(value):
        return value if rng.random() < 0.5 else None

    axes = zip(group.extents, group.iterators, strict=True)
    tile = tuple(n if kind == "whole" else rng.choice([n, rng.randint(-(-n // 5), n)]) for n, kind in axes)
    group.schedule = fusion.Schedule(
        cores=maybe(rng.randint(1, soc.vector_cores)) if soc.has_padded_copy else None,
        tile=maybe(tile),
        buffers=maybe(rng.randint(1, 4)),
        order=maybe(tuple(rng.sample(range(len(tile)), len(tile)))),
    )
    methods = ["transpose", "scalar", *(name for name in ("gather", "scatter") if 8 in soc.widths(name))]
    for merge in group.merges:
        merge.method = maybe(fusion.JoinMethod(rng.choice(methods)))


def check_random_schedule(seed):
    (soc, graph, module), rng = fused_graph(seed), Random(seed)
    for group in groups(module):
        if group.unit is fusion.Unit.VECTOR:
            steer(group, soc, rng)
    scheduled = after(module, "fusion-select-schedule")
    for given, chosen in zip(groups(module), groups(scheduled), strict=True):
        assert given.schedule.given.items() <= chosen.schedule.given.items()
        assert all(a.method in (None, b.method) for a, b in zip(given.merges, chosen.merges, strict=True))
    assert_same_bits(
        api.compile(scheduled).run(*graph.inputs).outputs, api.evaluate(graph.text, *graph.inputs)
    )


@pytest.mark.parametrize("seed", range(2000, 2030))
def test_a_random_schedule_is_kept_and_gives_the_same_results(seed):
    check_random_schedule(seed)


def test_what_select_schedule_writes_is_all_that_it_decides():
    text = sketch(lambda a, b: cat([a.permute(1, 0), -b], 1), ("f16", 5, 3001), ("f16", 3001, 70))
    fused = after(text, "convert-ascend-to-fusion")
    scheduled = print_module(after(fused, "fusion-select-schedule"))
    assert print_module(after(scheduled, "convert-fusion-to-tiling")) == print_module(
        after(print_module(fused), "convert-fusion-to-tiling")
    )


@pytest.mark.parametrize("subgraph", [1, 2], ids=["in the same launch", "in another"])
def test_a_concat_that_does_not_fit_leaves_its_neighbours_alone(subgraph):
    z, a, c = (
        f"!ascend.tensor<{shape}>" for shape in ("[2000, 4096], f16", "[8000, 543], i8", "[8000, 2172], i8")
    )
    text = f"""func.func @main(%z: {z}, %a: {a}, %b: {a}, %d: {a}, %e: {a}) -> ({z}, {z}, {c}) {{
      %neg = ascend.neg %z {{subgraph = 1 : i64}} : {z}
      %abs = ascend.abs %z {{subgraph = 1 : i64}} : {z}
      %c = ascend.concat %a, %b, %d, %e dim 1 {{subgraph = {subgraph} : i64}} : ({a}, {a}, {a}, {a}) -> {c}
      func.return %neg, %abs, %c : {z}, {z}, {c}
    }}"""
    shared, concat = groups(after(text, "convert-ascend-to-fusion{soc=Ascend910A}"))
    assert (len(shared.reads), len(shared.writes)) == (1, 2)
    assert (concat.merges, concat.instances) == ([], 4)
    remarks = api.compile(text, soc="Ascend910A").remarks
    assert [line.split(":")[1] for line in remarks if "less boldly" in line] == ["4"]


def test_equal_launches_are_planned_once_and_keep_their_own_lines(monkeypatch):
    def layers(count):
        x = "!ascend.tensor<[64, 512], f16>"
        ops = [f"%v{i + 1} = ascend.relu %v{i} {{subgraph = {i} : i64}} : {x}" for i in range(count)]
        return "\n".join([f"func.func @main(%v0: {x}) -> {x} {{", *ops, f"func.return %v{count} : {x}", "}"])

    plans, plan = [], TileProgram.of
    monkeypatch.setattr(TileProgram, "of", lambda *args: plans.append(args) or plan(*args))
    api.compile(layers(1))
    for_one = len(plans)
    text = print_module(after(layers(5), "ascend-compile"), locations=True)
    assert len(plans) == 2 * for_one > 0
    assert re.findall(r'tiling\.vector relu .* loc\("<text>":(\d+)', text) == ["2", "3", "4", "5", "6"]


def test_the_reference_notices_bytes_that_no_group_writes():
    module = after(
        sketch(lambda a, b: cat([a, -b], 0), ("f32", 4000), ("f32", 4000)), "convert-ascend-to-fusion"
    )
    (second := groups(module)[1]).detach()
    second.erase()
    with pytest.raises(api.CompileError, match=r"byte 16,000 of a fusion\.buffer is never written"):
        api.evaluate(module, *[np.ones(4000, np.float32)] * 2)


def merging(rows, schedule, *merges):
    """A group with a write for each merge, whose two parts are each an offset, strides and a width."""
    width, lines = merges[0][0][2] + merges[0][1][2], []
    x, y = "!ascend.tensor<[1024], f32>", f"!ascend.tensor<[{len(merges) * rows}, {width}], f32>"
    for number, parts in enumerate(merges):
        for name, (offset, strides, length) in zip("ab", parts, strict=True):
            kind = f"!ascend.tensor<[{rows}, {length}], f32, ub>"
            lines.append(f"%{name}{number} = fusion.read %x offset {offset} strides {strides} : {kind}")
        lines += [
            f"%m{number} = fusion.merge %a{number}, %b{number} from axis 1 at [0, {parts[0][2]}]"
            f" : !ascend.tensor<[{rows}, {width}], f32, ub>",
            f"fusion.write %m{number} to %y offset {number * rows * width} strides [{width}, 1]",
        ]
    body = "\n".join(lines)
    return f"""
        func.func @merging(%x: {x}) -> {y} {{
          %y = fusion.buffer : {y}
          fusion.launch "merging" {{
            fusion.group [{rows}, {width}] [parallel, whole] aligned from 1 #fusion.schedule<{schedule}> {{
              {body}
            }}
          }}
          func.return %y : {y}
        }}"""


BACKWARDS = [0, -2]
AWKWARD_MERGES = {
    "parts that are padded for transposes which have no room": (
        "Ascend950PR_9589",
        merging(3, "cores = 1, tile = [3, 197], scratch = 256", [(0, [99, 1], 99), (400, [98, 1], 98)]),
    ),
    "a reversed read that goes further than an earlier one": (
        "Ascend910A",
        merging(
            3,
            "cores = 1",
            [(86, BACKWARDS, 44), (255, BACKWARDS, 95)],
            [(65, BACKWARDS, 33), (255, BACKWARDS, 106)],
        ),
    ),
}


@pytest.mark.parametrize("case", AWKWARD_MERGES)
def test_an_awkward_merge_keeps_every_element(case):
    (soc, text), x = AWKWARD_MERGES[case], np.arange(1024, dtype=np.float32)
    assert_same_bits(api.compile(text, soc=soc).run(x).outputs, api.evaluate(text, x))
