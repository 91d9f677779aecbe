import numpy as np
import pytest
from xdsl_ascend import api
from xdsl_ascend.api.source import parse
from xdsl_ascend.transforms.ascend.inline import inline_calls

T = "!ascend.tensor<[n, 5], f32>"
X = np.arange(10, dtype=np.float32).reshape(2, 5)
NEGATE = f"func.func private @f0(%x: {T}) -> {T} {{\n  %y = ascend.neg %x : {T}\n  func.return %y : {T}\n}}\n"


def calling(name, callee, times=1):
    calls = "".join(f"  %v{i + 1} = func.call @{callee}(%v{i}) : ({T}) -> {T}\n" for i in range(times))
    return f"func.func {name}(%v0: {T}) -> {T} {{\n{calls}  func.return %v{times} : {T}\n}}\n"


def test_every_entry_point_inlines():
    text = calling("@model", "f0", times=3) + NEGATE
    result = api.compile(text).run(X)
    assert result.report.launches == 1
    assert np.array_equal(result.outputs[0], -X)
    assert np.array_equal(api.evaluate(text, X)[0], -X)
    assert api.check(text, sizes={"n": 2})


def test_a_chain_may_be_deeper_than_the_stack():
    module = parse(NEGATE + "".join(calling(f"private @f{i + 1}", f"f{i}") for i in range(1100)))
    inline_calls(module)
    assert [op.name for op in module.walk()] == ["builtin.module", "func.func", "ascend.neg", "func.return"]


def test_exponential_growth_is_refused():
    text = NEGATE + "".join(calling(f"@f{i + 1}", f"f{i}", times=2) for i in range(60))
    with pytest.raises(api.CompileError, match=r"<text>:\d+:3: error: inlining this call of @f59 .* 200,000"):
        api.compile(text)


def test_only_what_the_chosen_function_reaches_matters():
    text = NEGATE + calling("@main", "f0") + calling("@endless", "endless")
    assert np.array_equal(api.evaluate(text, X)[0], -X)
    with pytest.raises(api.CompileError, match="@endless calls @endless"):
        api.evaluate(text, X, function="endless")


def test_a_call_must_have_the_types_of_its_callee():
    text = NEGATE.replace("[n,", "[m,") + calling("@main", "f0")
    with pytest.raises(
        api.CompileError, match=r"<text>:6:3: error: operand type mismatch.*\[m, 5\].*\[n, 5\].*\nnote: "
    ):
        api.compile(text)
