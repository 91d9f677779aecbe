"""A program keeps its chip and its names when it is printed, parsed and pickled."""

import os
import pickle

import numpy as np
import pytest
from programs import negation
from xdsl.parser import Parser
from xdsl_ascend import api
from xdsl_ascend.api.checking.pipelines import apply_pass
from xdsl_ascend.api.source import new_context, print_module
from xdsl_ascend.dialects import fusion
from xdsl_ascend.interop.graph_builder import GraphBuilder
from xdsl_ascend.lowering.ascend_to_fusion.conversion import AscendToFusionPass
from xdsl_ascend.transforms.ascend.place import PlacePass

X = np.ones(200_000, np.float32)


@pytest.fixture
def chip(tmp_path):
    (path := tmp_path / "昇腾.toml").write_text(
        'extends = "910B"  # 核\nvector_cores = 32\n', encoding="utf-8"
    )
    return path


def test_a_program_does_not_read_its_chip_again(chip):
    program, sized = (api.compile(negation("n"), soc=chip, sizes=sizes) for sizes in (None, {"n": X.size}))
    expected = sized.estimate()
    assert expected.soc == "昇腾"
    plan = api.aclnn.plan_cat([X[:8], X[:8]], 0, X[:16], soc=str(chip))
    chip.write_text('extends = "910B"\nvector_cores = 2\n')
    assert program.run(X).report == expected
    with pytest.raises(api.CompileError, match="whose text differs from the one in the module"):
        api.compile(sized.ir, soc=chip)
    chip.unlink()
    assert pickle.loads(pickle.dumps(program)).run(X).report == expected
    assert api.compile(sized.ir).estimate() == expected
    assert plan.program.estimate().soc == "昇腾"


def test_a_description_needs_a_file_name():
    text = f'builtin.module attributes {{ascend.soc = "910B", ascend.soc_description = ""}} {{{negation()}}}'
    with pytest.raises(api.CompileError, match=r"must name a \.toml file"):
        api.compile(text)


@pytest.mark.parametrize("file", ["größe.mlir", os.fsdecode(b"\xff.mlir")], ids=["Unicode", "not UTF-8"])
def test_names_beyond_ascii(chip, file):
    text = negation(name='"größe"').replace("f32>)", 'f32> {ascend.name = "é"})', 1)
    (path := chip.with_name(file)).write_text(text, encoding="utf-8")
    program = api.compile(path, soc=chip)
    by_stock_parser = Parser(new_context(), program.ir).parse_module()
    for copy in (pickle.loads(pickle.dumps(program)), api.compile(program.ir), api.compile(by_stock_parser)):
        assert (copy.ir, copy.signature.names, copy.soc.name) == (program.ir, ("é",), "昇腾")


@pytest.mark.parametrize("stem", ["größe", os.fsdecode(b"\xff")], ids=["Unicode", "not UTF-8"])
def test_weights_in_a_file_beyond_ascii(tmp_path, stem):
    graph = GraphBuilder("ramp")
    api.save(graph.finish([graph.constant(ramp := np.arange(100))]), path := tmp_path / f"{stem}.mlir")
    program = api.compile(path)
    for copy in (pickle.loads(pickle.dumps(program)), api.compile(program.ir)):
        assert np.array_equal(copy.run().outputs[0], ramp)


def test_the_stock_parser_reads_back_the_name_of_a_launch():
    module = apply_pass(PlacePass(), Parser(new_context(), negation()).parse_module())
    text = print_module(apply_pass(AscendToFusionPass(), module)).replace('"neg"', r'"n\C3\A9"')
    (launch,) = fusion.launches(Parser(new_context(), text).parse_module())
    assert launch.kernel_name.data == "né"


def test_a_module_that_could_not_be_read_back_is_refused():
    rows = "!ascend.tensor<[4], f32>"
    text = negation(4).replace(f"{rows})", f'{rows}, %w: {rows} {{ascend.name = "x"}})', 1)
    with pytest.raises(api.CompileError, match="2 arguments are called 'x'"):
        api.compile(Parser(new_context(), text).parse_module())


def test_guards_travel_with_a_program_and_out_of_a_callee():
    rows = "!ascend.tensor<[n], f32>"
    callee = negation("n", name="g").replace(
        "> {", "> attributes {ascend.guards = #ascend.guards<[n le 5]>} {"
    )
    caller = negation("n", name="main").replace(
        f"ascend.neg %x : {rows}", f"func.call @g(%x) : ({rows}) -> {rows}"
    )
    program = pickle.loads(pickle.dumps(api.compile(callee + caller)))
    assert program.run(X[:5]).outputs[0].tolist() == [-1] * 5
    with pytest.raises(api.InputError, match="with n = 6, the guard n <= 5 does not hold"):
        program.run(X[:6])
