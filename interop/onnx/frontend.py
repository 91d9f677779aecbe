"""The ways in for an ONNX file. This module loads without the `onnx` package."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.frontend import Frontend

from ...hardware.errors import CompileError


@dataclass(frozen=True)
class OnnxFrontend(Frontend):
    """Lets `xdsl-opt model.onnx` read a model as a function of `ascend` ops."""

    name = "onnx"

    def parse(self, ctx: Context, input: IO[bytes], input_name: str) -> ModuleOp:
        try:
            return read_onnx(Path(input_name), input.read())
        except CompileError as error:
            raise SystemExit(str(error)) from None  # xdsl-opt shows a traceback for all but parse errors


def read_onnx(path: Path, content: bytes | None = None) -> ModuleOp:
    """The model at `path` as a function of `ascend` ops. `content` is the file, if it has been read already."""
    require_onnx(path)
    from .importer import import_model
    from .model import load_model

    return import_model(load_model(path, content, weights_apart=True))


def require_onnx(path: Path) -> None:
    if find_spec("onnx") is None:
        raise CompileError(f"{path}: error: reading ONNX needs the onnx package: pip install onnx")
