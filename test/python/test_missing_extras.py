"""Without onnx or torch, reading a model says what to install."""

import sys

import pytest
from xdsl_ascend import api
from xdsl_ascend.api import cli


@pytest.mark.parametrize("command", ["run", "scan"])
def test_the_onnx_extra_is_named(command, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert cli.main([command, "model.onnx"]) == 2
    assert "pip install onnx" in capsys.readouterr().err


def test_the_torch_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(api.CompileError, match="pip install torch"):
        api.from_torch(object(), ())
