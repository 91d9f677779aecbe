import pytest
from programs import ROOT
from xdsl_ascend.api.reports.traffic import least_traffic
from xdsl_ascend.api.source import load_module
from xdsl_ascend.dialects.signature import entry_function


def t(*extents):
    return f"!ascend.tensor<{list(extents)}, f32>"


X, FLAT = t(4, 6), f"%f = ascend.reshape %x : {t(4, 6)} -> {t(24)}\n"
CASES = {
    "a window of a computed tensor": (
        f"%n = ascend.neg %x : {X}\n%y = ascend.view %n from [3, 0] step [-2, 2] : {X} -> {t(2, 3)}",
        (2, 3),
        6,
    ),
    "windows that overlap count once": (
        f"%a = ascend.view %x from [0, 0] : {X} -> {t(2, 6)}\n%b = ascend.view %x from [1, 0] : {X} -> {t(2, 6)}\n"
        f"%y = ascend.add %a, %b : {t(2, 6)}",
        (2, 6),
        18,
    ),
    "a broadcast": (
        f"%a = ascend.view %x from [0, 0] : {X} -> {t(4, 1)}\n%y = ascend.broadcast %a : {t(4, 1)} -> {t(5, 4, 9)}",
        (5, 4, 9),
        4,
    ),
    "the seam of a concat": (
        f"%c = ascend.concat %x, %x dim 1 : ({X}, {X}) -> {t(4, 12)}\n"
        f"%y = ascend.view %c from [0, 5] : {t(4, 12)} -> {t(4, 3)}",
        (4, 3),
        12,
    ),
    "one part of a split": (f"%a, %y = ascend.split %x dim 1 : ({X}) -> ({t(4, 5)}, {t(4, 1)})", (4, 1), 4),
    "what a scatter overwrites": (
        f"{FLAT}%k = ascend.constant dense<1.0> : {t(5)}\n"
        f"%y = ascend.as_strided_scatter %k into %f offset 1 strides [4] : ({t(5)}, {t(24)}) -> {t(24)}",
        (24,),
        19,
    ),
    "an empty result": (f"%y = ascend.view %x from [4, 0] : {X} -> {t(0, 6)}", (0, 6), 0),
}


@pytest.mark.parametrize("case", CASES)
def test_only_needed_elements_count(case):
    body, shape, elements = CASES[case]
    text = f"func.func @f(%x: {X}, %unused: {X}) -> {t(*shape)} {{\n{body}\nfunc.return %y : {t(*shape)}\n}}"
    function = entry_function(load_module(text))
    assert least_traffic(function) == (4 * elements, function.function_type.outputs.data[0].device_bytes)


def test_rotary_embedding():
    function = entry_function(load_module(ROOT / "examples" / "rope.mlir"))
    assert least_traffic(function) == (2 * (32 + 2) * 128 * 128, 2 * 32 * 128 * 128)
