"""`api.check` and its command, on passes that are right and passes that are wrong on purpose."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from programs import JOIN, KERNEL, ROOT, negation
from xdsl.dialects.builtin import StringAttr
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter
from xdsl_ascend import api
from xdsl_ascend.api.checking.trials import samples
from xdsl_ascend.api.checking.validation import Outcome
from xdsl_ascend.api.cli import main
from xdsl_ascend.api.source import parse, print_module
from xdsl_ascend.dialects.comparison import edge_values
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.tensor import TensorType
from xdsl_ascend.lowering.pipeline import CompilePass

ROUND_TRIP = ROOT / "examples" / "cast_round_trip.mlir"
LOSSY = "ascend-optimize-casts{algorithm=gather allow-lossy=true}"


@dataclass(frozen=True)
class Edit(ModulePass):
    """Replaces `old` with `new` in the module's text."""

    name = "edit"

    old: str
    new: str

    def apply(self, ctx, op):
        text = print_module(op)
        assert self.old in text
        op.body.block.erase_op(op.body.block.first_op)
        op.body.block.add_op(parse(text.replace(self.old, self.new)).body.block.first_op.clone())


def on_each(name: str, action: Callable) -> ModulePass:
    class OnEach(ModulePass):
        def apply(self, ctx, op):
            for found in [inner for inner in op.walk() if inner.name == name]:
                action(found)

    OnEach.name = "on-each"
    return OnEach()


def program(body, extents="4", element="f32"):
    text = f"func.func @f(%x: T, %y: T) -> T {{\n{body}\nfunc.return %r : T\n}}"
    return text.replace("T", f"!ascend.tensor<[{extents}], {element}>")


def test_the_three_passes_hold_at_several_sizes():
    verdict = api.check(ROUND_TRIP, "ascend-cse,ascend-optimize-casts,ascend-unify-concat-inputs")
    assert verdict
    assert [outcome for _, outcome in verdict.outcomes] == [*[Outcome.UNCHANGED] * 2, Outcome.EQUAL]
    assert {0, 1, 3, 8} <= {sizes["n"] for sizes in verdict.bindings}


def test_a_lossy_cancellation_is_caught_and_its_inputs_show_it():
    verdict = api.check(ROUND_TRIP, f"ascend-cse,{LOSSY},dce", sizes={"n": 64})
    assert not verdict
    assert [name for name, _ in verdict.outcomes] == ["ascend-cse", "ascend-optimize-casts"]
    first = verdict.failure.inputs[0][0, 0]
    assert f"result 0 at [0, 0] is {first!s} " in verdict.failure.cause
    assert f"should be {np.float32(np.float16(first))!s} " in verdict.failure.cause
    assert str(api.check(ROUND_TRIP, LOSSY, sizes=verdict.failure.sizes).failure) == str(verdict.failure)


@pytest.mark.parametrize(
    ("body", "element", "old", "new", "cause"),
    [
        (
            "%z = ascend.constant dense<0.0> : T\n%r = ascend.add %x, %z : T",
            "f32",
            "return %r",
            "return %x",
            "is -0.0 (0x80000000), but should be 0.0",
        ),
        (
            "%z = ascend.constant dense<0.0> : T\n%r = ascend.sub %x, %x : T",
            "bf16",
            "return %r",
            "return %z",
            "but should be nan",
        ),
        ("%r = ascend.cast %x {saturate} : T -> T", "f16", "{saturate}", "", "inf"),
        (
            "%n = ascend.cast %x : T -> !ascend.tensor<[4], i16>\n"
            "%r = ascend.cast %n : !ascend.tensor<[4], i16> -> T",
            "i32",
            "return %r",
            "return %x",
            "but should be",
        ),
        (
            '%n = ascend.cast %x {round = "rint"} : T -> !ascend.tensor<[4], bf16>\n'
            "%r = ascend.cast %n : !ascend.tensor<[4], bf16> -> T",
            "f32",
            "rint",
            "away",
            "but should be",
        ),
    ],
    ids=["signed zero", "nan", "infinity", "range", "tie"],
)
def test_rewrites_that_only_edge_values_expose(body, element, old, new, cause):
    assert cause in api.check(program(body, element=element), [Edit(old, new)]).failure.cause


@pytest.mark.parametrize("element", Element, ids=str)
def test_a_small_argument_meets_every_edge_value(element):
    drawn = [sample.inputs[0].reshape(-1) for sample in samples([TensorType((2, 3), element)], 0, {})]
    bits = f"u{element.size}"
    assert set(np.concatenate(drawn).view(bits)) >= set(edge_values(element).view(bits))


def test_a_rewrite_that_is_wrong_only_for_an_empty_tensor():
    text = program("%r = ascend.neg %x : T", "n")
    kind = "!ascend.tensor<[n], f32>"
    peek = f"%first = ascend.view %x from [0] : {kind} -> !ascend.tensor<[1], f32>\n%r = "
    failure = api.check(text, [Edit("%r = ", peek)]).failure
    assert failure.sizes == {"n": 0}
    assert "the program is not valid" in failure.cause


def test_a_pass_that_leaves_invalid_ir():
    spoil = on_each("ascend.neg", lambda op: op.attributes.update(subgraph=StringAttr("a")))
    failure = api.check(negation(), [spoil]).failure
    assert "subgraph must be an integer" in failure.cause
    assert failure.inputs is None


def test_bindings_that_the_original_refuses_are_passed_over():
    text = program("%r = ascend.neg %x : T", "200, n - 2")
    assert [sizes["n"] for sizes in api.check(text, "cse").bindings] == [3, 8, 2]
    with pytest.raises(api.CompileError, match="no small sizes suit this program; give n"):
        api.check(text.replace("n - 2", "n - 100"), "cse")


def test_sizes_that_the_pipeline_binds_are_the_ones_checked():
    verdict = api.check(JOIN, 'ascend-bind-sizes{sizes="n=5"}')
    assert verdict
    assert verdict.bindings == ({"n": 5},)
    with pytest.raises(api.CompileError, match="size 'n' is 4, but a pass binds it to 5"):
        api.check(JOIN, 'ascend-bind-sizes{sizes="n=5"}', sizes={"n": 4})


def test_the_callers_module_is_left_alone():
    module = parse(ROUND_TRIP.read_text())
    before = print_module(module)
    api.check(module, LOSSY, soc="Ascend950PR_9589", sizes={"n": 64})
    assert print_module(module) == before


def test_a_form_that_nothing_runs_is_never_called_equal():
    verdict = api.check(negation(), "convert-ascend-to-linalg,convert-linalg-to-ascend")
    assert [outcome for _, outcome in verdict.outcomes] == [Outcome.NOT_COMPARED, Outcome.EQUAL]
    with pytest.raises(api.CompileError, match="cannot be compared: no interpreter runs"):
        api.check(negation(), "convert-ascend-to-linalg")


def test_a_kernel_is_compared_with_itself_on_the_device():
    assert api.check(KERNEL, [Edit('"double"', '"twice"')]).outcomes == (("edit", Outcome.EQUAL_ON_DEVICE),)
    assert "but should be" in api.check(KERNEL, [Edit("vector mul", "vector add")]).failure.cause
    assert "race" in api.check(KERNEL, [on_each("tiling.barrier", Rewriter.erase_op)]).failure.cause


@pytest.mark.parametrize(("soc", "unifies"), [("Ascend910B2", False), ("Ascend950PR_9589", True)])
def test_the_whole_compiler_is_checked_pass_by_pass(soc, unifies):
    verdict = api.check(ROUND_TRIP, f'ascend-compile{{soc={soc} sizes="n=70"}}')
    outcomes = dict(verdict.outcomes)
    assert verdict
    assert ("ascend-unify-concat-inputs" in outcomes) == unifies
    assert outcomes["convert-ascend-to-fusion"] is outcomes["fusion-select-schedule"] is Outcome.EQUAL
    assert outcomes["convert-fusion-to-tiling"] is outcomes["tiling-insert-sync"] is Outcome.EQUAL_ON_DEVICE


def test_symbolic_sizes_are_bound_when_the_lowering_needs_them():
    verdict = api.check(negation("n, 200"), "convert-ascend-to-tiling")
    assert verdict.outcomes == (("convert-ascend-to-tiling", Outcome.EQUAL_ON_DEVICE),)
    assert {"n": 0} in verdict.bindings


def test_synchronisation_that_a_later_pass_removes_is_not_put_back():
    failure = api.check(
        negation("64"), [CompilePass(), on_each("tiling.set_flag", Rewriter.erase_op)]
    ).failure
    assert failure.pass_name == "on-each"
    assert "flag" in failure.cause


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ("ascend-cze", "there is no pass 'ascend-cze'; did you mean 'ascend-cse'"),
        ("ascend-cse{remark=true}", "bad options in"),
        ("ascend-cse{", "Error parsing pass pipeline"),
        ("", "no pass to check"),
        (
            "ascend-optimize-casts{algorithm=gahter}",
            "transpose or gather, not 'gahter'; did you mean 'gather'",
        ),
        ('ascend-bind-sizes{sizes="n=-1"}', "NAME=N with a whole N of 0 or more, not 'n=-1'"),
        ('ascend-bind-sizes{sizes="n=1"}', "the program has no size 'n': all its sizes are numbers"),
        ([on_each("ascend.neg", lambda op: 1 / 0)], "on-each raised ZeroDivisionError"),
    ],
)
def test_a_bad_pipeline_is_an_error_and_no_verdict(pipeline, message):
    with pytest.raises(api.CompileError, match=message):
        api.check(negation(), pipeline)


def test_the_command_prints_a_line_that_reproduces_the_failure(capsys, tmp_path):
    saved = tmp_path / "inputs.npz"
    words = ["check", str(ROUND_TRIP), "-p", f"{LOSSY},dce", "--seed", "3", "--save-inputs", str(saved)]
    assert main(words) == 1
    *_, cause, command, _ = capsys.readouterr().out.splitlines()
    assert cause.startswith("after ascend-optimize-casts with n=3: result 0 at [0, 0] is ")
    assert f"is {np.load(saved)['x'][0, 0]!s} " in cause
    assert main(shlex.split(command.removeprefix("to reproduce: "))[1:]) == 1
    assert cause in capsys.readouterr().out


def test_the_commands_other_statuses(capsys):
    assert main(["check", str(ROUND_TRIP), "-p", "canonicalize", "--size", "n=64"]) == 0
    assert "no pass changed a result" in capsys.readouterr().out
    assert main(["check", str(ROUND_TRIP), "-p", "canonicalize", "--size", "m=1"]) == 2
    assert "the program has no size 'm'" in capsys.readouterr().err


def test_a_list_may_name_its_passes():
    verdict = api.check(JOIN, ["canonicalize,ascend-place", "ascend-cse"], sizes={"n": 2})
    assert [name for name, _ in verdict.outcomes] == ["canonicalize", "ascend-place", "ascend-cse"]
