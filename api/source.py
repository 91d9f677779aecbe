"""Turns what a user hands over (a path, IR text or a module) into a verified module."""

import os
from functools import cache
from io import StringIO
from pathlib import Path
from typing import TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.printer import Printer
from xdsl.universe import Universe
from xdsl.utils.exceptions import ParseError

from ..dialects.locations import printable
from ..dialects.signature import entry_function
from ..hardware.errors import AscendError, CompileError
from ..hardware.text_files import read_text
from ..transforms.ascend.inline import inline_calls
from .parser import SourceParser
from .verifier import foreign_cause, verify

Source: TypeAlias = str | os.PathLike[str] | ModuleOp

MAX_SOURCE_BYTES = 1 << 28
_MAX_EXCERPT = 160


@cache
def universe() -> Universe:
    """Everything that installed packages register with xDSL."""
    return Universe.get_multiverse()


def new_context() -> Context:
    context = Context()
    for name, getter in universe().all_dialects.items():
        context.register_dialect(name, getter)
    return context


def load_module(source: Source, function: str | None = None) -> ModuleOp:
    """A verified module of the caller's own that holds just the chosen function, with its calls inlined."""
    if isinstance(source, ModuleOp):
        verify(source)
        module = source.clone()
    else:
        module = _read(source)
        verify(module)
    chosen = entry_function(module, None if function is None else str(function))
    inline_calls(module, only=chosen)
    for op in list(module.ops):
        if isinstance(op, FuncOp) and op is not chosen:
            module.body.block.erase_op(op)
    return module


def parse(text: str, name: str = "<text>") -> ModuleOp:
    """The module that `text` spells, with each op's place in it."""
    parser: SourceParser | None = None
    text = text.removeprefix("\ufeff")
    try:
        parser = SourceParser(new_context(), text, name)
        return parser.parse_module()
    except ParseError as error:
        where = error.span.get_location()
        lines = text.split("\n", where.line)
        excerpt = _excerpt(lines[min(where.line, len(lines)) - 1].rstrip("\r"), where.col - 1)
        raise CompileError(f"{where}: error: {printable(error.msg[:1000])}\n{excerpt}") from None
    except (AscendError, MemoryError):
        raise
    except Exception as error:
        # xDSL's parser and attribute verifiers report some bad input with built-in exceptions.
        line = text.count("\n", 0, parser.pos if parser else 0) + 1
        cause = "the text is nested too deeply" if isinstance(error, RecursionError) else foreign_cause(error)
        raise CompileError(f"{name}:{line}: error: {cause}") from None


class _Printer(Printer):
    def print_string_literal(self, string: str) -> None:
        """A file's name need not be Unicode, and Python then holds it with surrogates that UTF-8 refuses."""
        self.print_bytes_literal(string.encode(errors="backslashreplace"))


def print_module(module: ModuleOp, locations: bool = False) -> str:
    text = StringIO()
    _Printer(text, print_debuginfo=locations).print_op(module)
    return text.getvalue() + "\n"


def _read(source: str | os.PathLike[str]) -> ModuleOp:
    if isinstance(source, str) and ("\n" in source or "{" in source) and not os.path.isfile(source):
        return parse(source)
    if not isinstance(source, str | os.PathLike):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise CompileError(f"error: a program is a path, IR text or a ModuleOp, not {type(source).__name__}")
    path = Path(source)
    if path.suffix.lower() == ".onnx":
        from ..interop.onnx.frontend import read_onnx

        return read_onnx(path)
    return parse(read_text(path, "the program", MAX_SOURCE_BYTES), str(path))


def _excerpt(line: str, column: int) -> str:
    """The part of a line around a column, with a caret under it."""
    start = max(0, column - _MAX_EXCERPT // 2)
    line = line.replace("\t", " ")
    before = printable(line[start:column])
    return f"  {before}{printable(line[column : start + _MAX_EXCERPT])}\n  {' ' * len(before)}^"
