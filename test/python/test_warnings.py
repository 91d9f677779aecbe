"""Warnings reach the Python API, the commands and xdsl-opt, and `strict` makes them errors."""

import json
import pickle

import numpy as np
import pytest
from xdsl.irdl import IRDLOperation, irdl_op_definition
from xdsl_ascend import api
from xdsl_ascend.api.cli import main
from xdsl_ascend.api.source import new_context, parse
from xdsl_ascend.dialects.warnings import HasChipWarnings, collect_warnings, warn_of_missing_forms
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.lowering.pipeline import CompilePass

X, Y = "!ascend.tensor<[n], f32>", "!ascend.tensor<[n], i32>"


def cast(attributes):
    return f"""func.func @main(%x: {X}) -> {Y} {{
  %dead = ascend.cast %x {{{attributes}}} : {X} -> {Y}
  %y = ascend.cast %x : {X} -> {Y}
  func.return %y : {Y}
}}"""


MISSPELT = cast('rounding = "floor"')
MESSAGE = "ascend.cast has no attribute 'rounding', so it has no effect; did you mean 'round'?"


def test_an_unknown_attribute_is_named_once_even_on_an_op_that_is_dropped():
    program = api.compile(MISSPELT)
    for n in (3, 4):
        program.run(np.ones(n, np.float32))
    assert program.warnings == (f"<text>:2:3: warning: {MESSAGE}",)
    assert pickle.loads(pickle.dumps(program)).warnings == program.warnings


def test_known_and_prefixed_attributes_get_none():
    text = cast('round = "floor", subgraph = 1, dont_touch, my.note')
    assert api.compile(text, sizes={"n": 4}, strict=True).warnings == ()


def test_a_kernel_gets_warnings_too():
    lowered = api.compile(cast(""), sizes={"n": 4}).ir.split("\n")
    line = next(index for index, text in enumerate(lowered) if "tiling.set_flag" in text)
    lowered[line] += ' {colour = "red"}'
    (warning,) = api.compile("\n".join(lowered)).warnings
    assert warning.startswith(f"<text>:{line + 1}:")
    assert "tiling.set_flag has no attribute 'colour'" in warning


def test_strict_makes_an_error():
    with pytest.raises(api.CompileError, match=r"<text>:2:3: error: ascend\.cast has no attribute"):
        api.compile(MISSPELT, strict=True)
    with pytest.raises(api.CompileError, match="rounding"):
        CompilePass(sizes=("n=4",), strict=True).apply(new_context(), parse(MISSPELT))


def test_the_pass_prints_on_standard_error(capsys):
    CompilePass(sizes=("n=4",)).apply(new_context(), parse(MISSPELT))
    assert capsys.readouterr().err == f"<text>:2:3: warning: {MESSAGE}\n"


@pytest.mark.parametrize("command", ["run --json", "estimate --json --soc 910B2,910B3", "check"])
def test_commands(command, tmp_path, capsys):
    (path := tmp_path / "cast.mlir").write_text(MISSPELT)
    words = [*command.split(), str(path), "--size", "n=4"]
    assert main(words) == 0
    out, err = capsys.readouterr()
    assert err == f"{path}:2:3: warning: {MESSAGE}\n"
    if "--json" in command:
        facts = json.loads(out)
        assert (facts[0] if isinstance(facts, list) else facts)["warnings"] == [err.strip()]
    assert main([*words, "--strict"]) == 2
    assert f"error: {MESSAGE}" in capsys.readouterr().err


def test_an_op_says_what_the_chip_lacks():
    @irdl_op_definition
    class FancyOp(IRDLOperation, HasChipWarnings):
        name = "my.fancy"

        def warnings(self, soc):
            yield f"{soc.name} is not fancy"

    module = parse(cast(""))
    module.body.block.add_ops([FancyOp(), FancyOp()])
    with collect_warnings() as lines:
        warn_of_missing_forms(module, load_soc("910B2"))
    assert list(lines) == ["my.fancy: warning: Ascend910B2 is not fancy"]
