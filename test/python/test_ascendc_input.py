"""What `ascendc.load` refuses before it needs a compiler. The tests that compile are in test/peers."""

import pytest
from programs import ROOT
from xdsl_ascend import api

EXAMPLE = ROOT / "examples" / "scale.asc"


def test_a_missing_compiler_says_what_to_install(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(api.CompileError, match=r"there is no 'no-such-compiler'\nnote: install g\+\+"):
        api.ascendc.load(EXAMPLE)


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        (ROOT / "missing.cpp", {}, "there is no such file"),
        (ROOT, {}, "this is a folder"),
        (3, {}, "is a path, not int"),
        (EXAMPLE, {"tiling": "f4"}, "must be a structured NumPy dtype"),
        (EXAMPLE, {"defines": ["TILE"]}, "must map names to values"),
        (EXAMPLE, {"include_dirs": ["a\0"]}, "has a null byte"),
        (EXAMPLE, {"timeout": 0}, "timeout must be"),
        (EXAMPLE, {"soc": "Ascend911"}, "Ascend911"),
    ],
)
def test_bad_options_are_named(path, options, message):
    with pytest.raises(api.AscendError, match=message):
        api.ascendc.load(path, **options)
