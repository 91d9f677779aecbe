"""The cube side, from `ascend` ops to the device."""

import re

import numpy as np
import pytest
from agreement import ARCHITECTURES
from programs import ROOT
from xdsl_ascend import api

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
    (found,) = api.compile(text, soc=soc).run(a, b).outputs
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
        (EXAMPLE.read_text().replace("[0, 32]", "[0, 24]"), "Ascend910B2", "starts 48 bytes into its buffer"),
    ],
    ids=["no FIX pipe", "no path to UB", "capacity", "type", "alignment"],
)
def test_what_the_chip_lacks_is_named(text, soc, message):
    with pytest.raises(api.CompileError, match=re.escape(message)):
        api.compile(text, soc=soc)


def test_a_chip_without_cube_cores_says_so(tmp_path):
    (chip := tmp_path / "chip.toml").write_text('extends = "910B"\ncube_cores = 0')
    with pytest.raises(api.CompileError, match="chip has no cube cores"):
        api.compile(EXAMPLE, soc=str(chip))
