"""Without the onnx package, reading a model says what to install."""

import sys

import pytest
from xdsl_ascend.api import cli


@pytest.mark.parametrize("command", ["run", "scan"])
def test_a_missing_extra_is_named(command, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert cli.main([command, "model.onnx"]) == 2
    assert "install xdsl-ascend[onnx]" in capsys.readouterr().err
