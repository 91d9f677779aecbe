"""The cube side, from `ascend` ops to the device."""

import math
import random
import re

import numpy as np
import pytest
from agreement import ARCHITECTURES
from hand_kernels import completed, program
from programs import ROOT
from xdsl_ascend import api
from xdsl_ascend.api.source import load_module
from xdsl_ascend.dialects import tiling
from xdsl_ascend.dialects.arithmetic import accumulator_for
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.hardware.units import Memory
from xdsl_ascend.lowering.fusion_to_tiling.cube.builder import CubeBuilder, GmMatrix, can_transpose

EXAMPLE = ROOT / "examples" / "matmul.mlir"


def tensor(shape, element, memory="gm"):
    return f"!ascend.tensor<{list(shape)}, {element}, {memory}>"


def function(arguments, lines, results):
    signature = ", ".join(f"{name}: {kind}" for name, kind in arguments.items())
    types = ", ".join(results.values())
    returned = f"func.return {', '.join(results)} : {types}"
    return "\n".join([f"func.func @f({signature}) -> ({types}) {{", *lines, returned, "}"])


def product(m, k, n, element="f16", through_ub=False, tail=()):
    """`%c` is the product in L0C, and `%y` that in gm. `through_ub` takes the way that has no FIX pipe."""
    wide = "i32" if element == "i8" else "f32"
    lines = []
    for name, shape, memory in (("a", (m, k), "l0a"), ("b", (k, n), "l0b")):
        gm, l1, l0 = (tensor(shape, element, each) for each in ("gm", "l1", memory))
        lines += [
            f"%{name}1 = ascend.copy_in %{name} from [0, 0] : {gm} -> {l1}",
            f"%{name}0 = ascend.move %{name}1 from [0, 0] : {l1} -> {l0}",
        ]
    operands = f"{tensor((m, k), element, 'l0a')}, {tensor((k, n), element, 'l0b')}"
    y, c, ub = (tensor((m, n), wide, each) for each in ("gm", "l0c", "ub"))
    lines.append(f"%c = ascend.matmul %a0, %b0 : ({operands}) -> {c}")
    lines += [line.format(operands=operands, c=c, y=y) for line in tail]
    if through_ub:
        lines += [f"%u = ascend.move %c from [0, 0] : {c} -> {ub}", f"%y = ascend.store %u : {ub} -> {y}"]
    else:
        lines.append(f"%y = ascend.store %c : {c} -> {y}")
    results = {"%y": y} | ({"%z": y} if any("%z =" in line for line in tail) else {})
    return function({"%a": tensor((m, k), element), "%b": tensor((k, n), element)}, lines, results)


def native(text, soc):
    """The lowered program, read back."""
    return api.compile(api.compile(text, soc=soc).ir, strict=True)


def integers(dtype, *shapes):
    """Small whole numbers, whose products are exact in any order."""
    rng = np.random.default_rng(0)
    return [rng.integers(-4, 5, shape).astype(dtype) for shape in shapes]


@pytest.mark.parametrize("soc", ARCHITECTURES[2:])
def test_the_example_accumulates_and_applies_a_vector_op(soc):
    a, b = integers(np.float16, (32, 96), (96, 48))
    program = api.compile(EXAMPLE, soc=soc)
    result = api.compile(program.ir).run(a, b)
    np.testing.assert_array_equal(
        result.outputs[0], np.maximum(a.astype(np.float32) @ b.astype(np.float32), 0)
    )
    assert result.report.launches == 2
    assert {str(span.pipe) for span in program.timeline()[0].spans} == {"mte2", "mte1", "m", "fix"}


@pytest.mark.parametrize("soc", ARCHITECTURES)
@pytest.mark.parametrize(
    ("shape", "element"), [((16, 32, 16), "f16"), ((5, 7, 3), "f16"), ((17, 40, 33), "i8")]
)
def test_products_of_any_shape(soc, shape, element):
    m, k, n = shape
    a, b = integers(np.int8 if element == "i8" else np.float16, (m, k), (k, n))
    text = product(m, k, n, element, through_ub=soc in ARCHITECTURES[:2])
    (found,) = native(text, soc).run(a, b).outputs
    np.testing.assert_array_equal(found, a.astype(np.int64) @ b.astype(np.int64))


def test_an_accumulator_that_is_read_again_keeps_its_value():
    tail = [
        "%d = ascend.matmul %a0, %b0 acc %c : ({operands}, {c}) -> {c}",
        "%z = ascend.store %d : {c} -> {y}",
    ]
    a, b = integers(np.float16, (16, 16), (16, 16))
    once, twice = api.compile(product(16, 16, 16, tail=tail)).run(a, b).outputs
    np.testing.assert_array_equal(once, a.astype(np.float32) @ b.astype(np.float32))
    np.testing.assert_array_equal(twice, 2 * once)


def test_values_cross_between_ub_and_l1_where_the_chip_has_the_path():
    gm, ub, l1 = (tensor((5, 9), "f16", memory) for memory in ("gm", "ub", "l1"))
    part_ub, part_gm = tensor((2, 9), "f16", "ub"), tensor((2, 9), "f16")
    lines = [
        f"%a = ascend.load %x : {gm} -> {ub}",
        f"%n = ascend.neg %a : {ub}",
        f"%l = ascend.move %n from [0, 0] : {ub} -> {l1}",
        f"%u = ascend.move %l from [3, 0] : {l1} -> {part_ub}",
        f"%y = ascend.store %u : {part_ub} -> {part_gm}",
    ]
    text, (x,) = function({"%x": gm}, lines, {"%y": part_gm}), integers(np.float16, (5, 9))
    np.testing.assert_array_equal(api.compile(text, soc="Ascend310P3").run(x).outputs[0], -x[3:])
    with pytest.raises(
        api.CompileError, match=r"<text>:4:1: .* no path from ub to l1; its route is ub -> gm -> l1"
    ):
        api.compile(text, soc="Ascend910B2")


@pytest.mark.parametrize(("memory", "pipe"), [("bt", "mte1"), ("fix", "fix")])
def test_bias_and_fix_buffers_have_a_pipe_and_a_capacity(memory, pipe):
    def text(count):
        gm, l1, end = (tensor((count,), "f32", each) for each in ("gm", "l1", memory))
        lines = [
            f"%l = ascend.copy_in %x from [0] : {gm} -> {l1}",
            f"%t = ascend.move %l from [0] {{dont_touch}} : {l1} -> {end}",
        ]
        return function({"%x": gm}, lines, {"%x": gm})

    program = api.compile(text(64))
    program.run(np.zeros(64, np.float32))
    assert pipe in {str(span.pipe) for launch in program.timeline() for span in launch.spans}
    with pytest.raises(api.CompileError, match=f"needs 4,096 bytes of {memory.upper()}"):
        api.compile(text(1024))


@pytest.mark.parametrize(
    ("text", "soc", "message"),
    [
        (product(16, 16, 16), "Ascend910A", "no path from l0c to gm; its route is l0c -> ub -> gm"),
        (product(16, 16, 16, through_ub=True), "Ascend910B2", "its route is l0c -> gm -> ub"),
        (product(256, 256, 16), "Ascend910B2", "needs 131,072 bytes of L0A, and Ascend910B2 has 65,536"),
        (product(16, 16, 16, "f32", through_ub=True), "Ascend910A", "multiplies f16, i8, not f32"),
    ],
    ids=["no FIX pipe", "no path to UB", "capacity", "type"],
)
def test_what_the_chip_lacks_is_named(text, soc, message):
    with pytest.raises(api.CompileError, match=re.escape(message)):
        api.compile(text, soc=soc)


def test_a_chip_without_cube_cores_says_so(tmp_path):
    (chip := tmp_path / "chip.toml").write_text('extends = "910B"\ncube_cores = 0')
    with pytest.raises(api.CompileError, match="chip has no cube cores"):
        api.compile(EXAMPLE, soc=str(chip))


class Graph:
    """A graph placed by hand, built beside the NumPy values that it must give."""

    def __init__(self, element, seed):
        self.rng, self.element = np.random.default_rng(seed), element
        self.arguments, self.inputs, self.lines, self.results, self.expected = {}, [], [], {}, []
        self.values = {}

    def kind(self, name):
        array, memory = self.values[name]
        return tensor(array.shape, Element.of(array), memory)

    def argument(self, *shape, element=None):
        name, array = (
            f"%x{len(self.inputs)}",
            self.rng.integers(-4, 5, shape).astype((element or self.element).dtype),
        )
        self.values[name] = array, "gm"
        self.arguments[name] = self.kind(name)
        self.inputs.append(array)
        return name

    def op(self, text, source, array, memory=None):
        name = f"%v{len(self.lines)}"
        self.values[name] = array, memory or self.values[source][1]
        self.lines.append(f"{name} = ascend.{text.format(source)} : {self.kind(source)} -> {self.kind(name)}")
        return name

    def window(self, op, source, memory, start=None, shape=None, step=None):
        array = self.values[source][0]
        start, shape, steps = start or [0] * array.ndim, shape or array.shape, step or [1] * array.ndim
        window = array[tuple(slice(a, a + n * s, s) for a, n, s in zip(start, shape, steps, strict=True))]
        return self.op(f"{op} {{}} from {list(start)}" + f" step {step}" * bool(step), source, window, memory)

    def transpose(self, source):
        return self.op("transpose {} perm [1, 0]", source, self.values[source][0].T)

    def operand(self, shape, memory, way):
        """One of the ways in which a graph can bring a matrix to L0."""
        margins = self.rng.choice([0, 3, 16, 32], (2, 2)).tolist() if "window" in way else [[0, 0], [0, 0]]
        whole = [extent + sum(each) for extent, each in zip(shape, margins, strict=True)]
        if "reshaped" in way:
            value = self.window("copy_in", self.argument(whole[0] * whole[1]), "l1")
            value = self.op("reshape {}", value, self.values[value][0].reshape(whole))
        elif "turned" in way:
            value = self.argument(*whole[::-1])
            value = self.window("copy_in", self.transpose(value) if "gm" in way else value, "l1")
            value = value if "gm" in way else self.transpose(value)
        elif "stepped" in way:
            value = self.window("copy_in", self.argument(whole[0], 2 * whole[1]), "l1")
            value = self.window("view", value, "l1", shape=whole, step=[1, 2])
        else:
            value = self.window("copy_in", self.argument(*whole), "l1")
        return self.window("move", value, memory, [each[0] for each in margins], shape)

    def matmul(self, a, b, acc=None):
        name, wide = f"%v{len(self.lines)}", np.int32 if self.element.is_integer else np.float32
        sums = self.values[a][0].astype(wide) @ self.values[b][0].astype(wide)
        self.values[name] = sums + self.values[acc][0] if acc else sums, "l0c"
        types = ", ".join(map(self.kind, filter(None, (a, b, acc))))
        self.lines.append(
            f"{name} = ascend.matmul {a}, {b}{f' acc {acc}' * bool(acc)} : ({types}) -> {self.kind(name)}"
        )
        return name

    def product(self, m, k, n, ways=("", ""), acc=None):
        return self.matmul(self.operand((m, k), "l0a", ways[0]), self.operand((k, n), "l0b", ways[1]), acc)

    def check(self, soc, *sums):
        for value in sums:
            value = self.window("move", value, "ub") if soc in ARCHITECTURES[:2] else value
            name = self.op("store {}", value, self.values[value][0], "gm")
            self.results[name] = self.kind(name)
        text = function(self.arguments, self.lines, self.results)
        program = native(text, soc)
        for found, name in zip(program.run(*self.inputs).outputs, self.results, strict=True):
            np.testing.assert_array_equal(found, self.values[name][0], text)
        return program


def multiplied_types(soc):
    return [Element.from_spelling(name) for name in load_soc(soc).matmul_types if "hif8" not in name]


WAYS = ("", "window", "turned", "turned window", "turned in gm", "reshaped", "stepped")


@pytest.mark.parametrize("soc", ARCHITECTURES)
@pytest.mark.parametrize("seed", range(4))
def test_random_sums_of_products_are_native(soc, seed):
    rng, types = random.Random(seed), multiplied_types(soc)
    graph, sums = Graph(types[seed % len(types)], seed), None
    m, n = rng.choices([1, 5, 16, 33, 48, 70], k=2)
    for k in rng.choices([1, 7, 8, 31, 32, 40, 65], k=2):
        sums = graph.product(m, k, n, rng.choices(WAYS, k=2), sums)
    row, column = rng.randrange(m), rng.choice([0, 16 * (n > 16), n // 2])
    part = graph.window("view", sums, "l0c", [row, column], [m - row, n - column])
    graph.check(soc, sums, rng.choice([part, graph.transpose(part)]))


@pytest.mark.parametrize("soc", ARCHITECTURES[2:])
@pytest.mark.parametrize("element", [Element.F16, Element.I8])
def test_transposes_in_l1_and_a_bias_need_no_other_launch(soc, element):
    graph = Graph(element, 0)
    bias = graph.argument(21, element=Element.I32 if element.is_integer else Element.F32)
    bias = graph.window("move", graph.window("copy_in", bias, "l1"), "bt")
    program = graph.check(soc, graph.product(19, 37, 21, ("turned", "turned"), bias))
    assert program.estimate().launches == 1


@pytest.mark.parametrize("soc", ARCHITECTURES)
def test_a_product_over_no_k_is_its_accumulator_or_zero(soc):
    graph = Graph(Element.F16, 0)
    graph.check(soc, graph.product(5, 0, 20), graph.product(5, 0, 20, acc=graph.product(5, 3, 20)))


@pytest.mark.parametrize("soc", [ARCHITECTURES[1], ARCHITECTURES[3]])
@pytest.mark.parametrize("shape", [(2, 2047, 3), (3, 2, 2100), (2048, 1, 1)])
def test_thin_products_that_fit_only_without_padding(soc, shape):
    graph = Graph(Element.I8, 0)
    graph.check(soc, graph.product(*shape))


@pytest.mark.parametrize("soc", ARCHITECTURES[2:])
def test_a_product_can_feed_another_through_l1(soc):
    graph = Graph(Element.F32, 0)
    first = graph.window("move", graph.window("move", graph.product(5, 9, 12), "l1"), "l0a")
    graph.check(soc, graph.matmul(first, graph.operand((12, 7), "l0b", "")))


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize(
    ("soc", "element"),
    [
        (soc, each)
        for soc in ARCHITECTURES
        for each in multiplied_types(soc)
        if str(each) in ("i8", "f16", "f32")
    ],
)
def test_the_cube_builder_takes_run_time_starts_and_extents(soc, turned, element):
    """A loop over tiles of 32 by 32 by 64, with ragged edges, a bias where there is a `bt`, and two k steps a load."""
    chip, (m, k, n) = load_soc(soc), (40, 101, 56)
    wide = accumulator_for(element)
    a, b, bias = *integers(element.dtype, (m, k), (k, n)), *integers(wide.dtype, (1, n))
    rows_are_k = [turned and can_transpose(chip, element, memory) for memory in (Memory.L0A, Memory.L0B)]
    inputs = [
        np.ascontiguousarray(x.T if flip else x) for x, flip in zip((a, b.T), rows_are_k, strict=True)
    ] + [bias]
    arguments = ", ".join(f"%x{at}: {tensor(x.shape, Element.of(x))}" for at, x in enumerate(inputs))
    y = tensor((m, n), wide)
    module = load_module(
        f"func.func @f({arguments}) -> {y} {{\n%y = tiling.output : {y}\n"
        f'tiling.launch "k" cores 1 as %core {{}}\nfunc.return %y : {y}\n}}'
    )
    (launch,) = tiling.launches(module)
    builder = tiling.KernelBuilder(launch, tiling.HostBuilder(chip, launch.location))
    cube, has_bias = CubeBuilder(builder), bool(chip.capacity[Memory.BT])
    buffers = [*launch.parent.args, launch.prev_op.results[0]]
    *operands, bias_row, result = (
        GmMatrix(buffer, 0, Element.of(x), x.shape, x[0].nbytes)
        for buffer, x in zip(buffers, [*inputs, np.zeros((m, n), wide.dtype)], strict=True)
    )

    def oriented(side, outer, along_k):
        return (along_k, outer) if rows_are_k[side] else (outer, along_k)

    tiles = [cube.alloc_tile(element, oriented(side, 32, 64), "tile") for side in range(2)]
    l0 = [builder.alloc(memory, 32 * 32 * element.size, "l0") for memory in (Memory.L0A, Memory.L0B)]
    l0c = builder.alloc(Memory.L0C, 32 * 32 * 4, "sums")
    with builder.loop(0, 2) as i, builder.loop(0, 2) as j:
        corner, extents = (i * 32, j * 32), (builder.minimum(m - i * 32, 32), builder.minimum(n - j * 32, 32))
        if table := has_bias and builder.alloc(Memory.BT, 128, "bias"):
            cube.load_table(bias_row, corner[1], extents[1], builder.alloc(Memory.L1, 128, "row"), table)
        with builder.loop(0, 2) as load:
            depth = builder.minimum(k - load * 64, 64)
            for side, tile in enumerate(tiles):
                window = oriented(side, corner[side], load * 64), oriented(side, extents[side], depth)
                cube.load(operands[side], *window, tile, rows_are_k[side])
            with builder.loop(0, 2) as step:
                part = builder.minimum(depth - step * 32, 32)
                lhs, rhs = (
                    cube.load_operand(
                        tile,
                        oriented(side, 0, step * 32),
                        oriented(side, extents[side], part),
                        l0[side],
                        rows_are_k[side],
                    )
                    for side, tile in enumerate(tiles)
                )
                cube.multiply(lhs, rhs, l0c, accumulate=load + step, bias=(table, 0) if table else None)
        sums = cube.sums(l0c, element, extents[0], rows_are_k[0])
        cube.store(sums, (0, 0), extents, result, corner, most_rows=32)
    (found,) = api.compile(completed(str(module), soc), strict=True).run(*inputs).outputs
    np.testing.assert_array_equal(found, a.astype(wide.dtype) @ b.astype(wide.dtype) + bias * has_bias)


def test_the_row_major_forms_keep_their_meaning_and_get_warnings():
    body = """%l1 = tiling.alloc l1 512
        %a = tiling.alloc l0a 512
        %b = tiling.alloc l0b 512
        %c = tiling.alloc l0c 1024
        %bias = tiling.alloc bt 64
        tiling.copy %x to %l1 length 512
        tiling.copy %l1 to %bias length 64
        tiling.copy %l1 to %bias length 32
        tiling.copy %l1 to %a length 512
        tiling.copy %l1 to %b length 512
        tiling.matmul f16 %a, %b to %c shape [16, 16, 16]
        tiling.copy %c to %y length 1024"""
    (x,), compiled = (
        integers(np.float16, (16, 16)),
        api.compile(completed(program(body, "[16, 16], f16", "[16, 16], f32"))),
    )
    np.testing.assert_array_equal(compiled.run(x).outputs[0], x.astype(np.float32) @ x.astype(np.float32))
    remedies = [line.rpartition("; ")[2] for line in compiled.warnings]
    assert remedies == [
        "round the length and the gap up",
        *["use tiling.load_2d"] * 2,
        "use tiling.mmad",
        "use tiling.fixpipe",
    ]


@pytest.mark.parametrize("soc", ARCHITECTURES[3:])
def test_the_matmul_with_bias_and_gelu_example(soc):
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(shape).astype(np.float16) / 4 for shape in ((512, 256), (256, 512)))
    bias = rng.standard_normal(512).astype(np.float32)
    compiled = api.compile(completed((ROOT / "examples" / "matmul_gelu.mlir").read_text(), soc), strict=True)
    result = compiled.run(a, b, bias)
    x = a.astype(np.float64) @ b.astype(np.float64) + bias
    expected = x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))
    np.testing.assert_allclose(result.outputs[0], expected, rtol=1e-3, atol=1e-4)
    assert result.report.launches == 1


@pytest.mark.parametrize(("shape", "memory"), [((2, 70_000), "l1"), ((2, 4000), "l0a"), ((3, 5, 7), "l0b")])
def test_a_value_that_nothing_reads_is_still_loaded(shape, memory):
    gm, l1, end = (tensor(shape, "f16", each) for each in ("gm", "l1", memory))
    lines = [f"%l = ascend.copy_in %x from {[0] * len(shape)} {{dont_touch}} : {gm} -> {l1}"]
    lines += [f"%t = ascend.move %l from {[0] * len(shape)} {{dont_touch}} : {l1} -> {end}"] * (
        memory != "l1"
    )
    x = np.zeros(shape, np.float16)
    compiled = native(function({"%x": gm}, lines, {"%x": gm}), "Ascend910B2")
    assert "tiling.load_nz" in compiled.ir
    assert compiled.run(x).report.gm_read_bytes >= 2 * x.nbytes


def test_rows_further_apart_than_the_converting_copy_can_step():
    graph = Graph(Element.I8, 0)
    a = graph.window("copy_in", graph.argument(3, 70_001), "l1", [0, 5], [3, 40])
    graph.check(
        "Ascend910B2", graph.matmul(graph.window("move", a, "l0a"), graph.operand((40, 8), "l0b", ""))
    )
