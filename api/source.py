"""Turns what a user hands over (a path, IR text or a module) into a verified module.

xDSL's parser and verifier are extended here. Every error names its place, each value must be defined before its
use, and text that would take xDSL hours is refused at once.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from io import StringIO
from math import prod
from typing import TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import AnyDenseElement, ModuleOp, RankedStructure, UnknownLoc
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, Operation, OpResult, Region, SSAValue
from xdsl.parser import AttrParser, Parser, ParserState, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.universe import Universe
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input, Position, Span, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

from ..dialects.locations import error_at, location_at, place, printable
from ..dialects.signature import entry_function, name_arguments
from ..hardware.errors import AscendError, CompileError, suggest
from ..hardware.text_files import read_text
from ..transforms.ascend.inline import inline_calls
from .host_memory import pausing_gc
from .parameters import checked_path

Source: TypeAlias = str | os.PathLike[str] | ModuleOp

MAX_SOURCE_BYTES = 1 << 28
_MAX_EXCERPT = 160

MAX_ALIAS_GROWTH = 1 << 16
MAX_DENSE_ELEMENTS = 1 << 26

_ALIAS = re.compile(r"[#!][\w$.-]+")
_UNKNOWN_OP = re.compile(r"Operation (.*) is not registered", re.DOTALL)
_CLOSED_STRING = re.compile(r'"(?:[^"\\\n\v\f]++|\\["nt\\]|\\[0-9A-Fa-f]{2})*+"')

MAX_REGION_DEPTH = 16
_CALL_NOTE = "\nnote: a call has exactly its callee's types, with the same names for sizes"


@cache
def universe() -> Universe:
    """Everything that installed packages register with xDSL."""
    return Universe.get_multiverse()


def new_context() -> Context:
    context = Context()
    for name, getter in universe().all_dialects.items():
        context.register_dialect(name, getter)
    return context


@pausing_gc()
def load_module(source: Source, function: str | None = None) -> ModuleOp:
    """A verified module of the caller's own that holds just the chosen function, with its calls inlined."""
    module = read_module(source)
    if module is source:
        module = module.clone()
    chosen = entry_function(module, None if function is None else str(function))
    inline_calls(module, only=chosen)
    for op in list(module.ops):
        if isinstance(op, FuncOp) and op is not chosen:
            module.body.block.erase_op(op)
    return module


def read_module(source: Source) -> ModuleOp:
    """The whole module, verified. A `ModuleOp` is not copied."""
    module = source if isinstance(source, ModuleOp) else _read(source)
    verify(module)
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
    path = checked_path("a program", source)
    if path.suffix.lower() == ".pt2":
        raise CompileError(
            f"{path}: error: only `xdsl-ascend profile` reads a .pt2 file; in Python, use from_torch"
        )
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


class SourceParser(Parser):
    """Notes each op's place and the arguments' names in full, both of which the stock parser drops.

    Two limits override private methods, because no public one runs between reading such a text and expanding it.
    """

    def __init__(self, context: Context, text: str, name: str) -> None:
        super().__init__(context, "", name)
        AttrParser.__init__(self, ParserState(_Lexer(Input(text, name))), context)  # `Parser` takes no lexer
        self._argument_names: Sequence[str] = ()
        self._alias_lengths: dict[str, int] = {}
        self._first_uses: dict[str, Span[str]] = {}

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        if self.pos >= len(self.lexer.input.content):
            self.raise_error("the program is empty")
        try:
            return super().parse_module(allow_implicit_module)
        except ParseError as error:
            if unknown := _UNKNOWN_OP.fullmatch(error.msg):
                hint = suggest(unknown[1], (op.name for op in self.ctx.loaded_ops))
                self.raise_error(f"there is no op '{unknown[1]}'{hint}")
            if not error.msg.startswith("values used but not defined"):
                raise
        name = next(iter(self.forward_ssa_references))
        self.raise_error(f"%{name} is never defined", self._first_uses.get(name))

    def parse_operation(self) -> Operation:
        start = self.pos
        op = super().parse_operation()
        if isinstance(op.location, UnknownLoc):
            op.location = location_at(self, start)
        if isinstance(op, FuncOp) and not op.is_declaration:
            hints = [argument.name_hint for argument in op.args]
            if len(hints) == len(self._argument_names) and hints != self._argument_names:
                name_arguments(op, self._argument_names)
        return op

    def parse_optional_region(self, arguments: Sequence[Parser.Argument] | None = None) -> Region | None:
        region = super().parse_optional_region(arguments)
        self._argument_names = [argument.name.text[1:] for argument in arguments or ()]
        return region

    def parse_optional_unresolved_operand(self) -> UnresolvedOperand | None:
        operand = super().parse_optional_unresolved_operand()
        if operand and operand.operand_name not in self.ssa_values:
            self._first_uses.setdefault(operand.operand_name, operand.span)
        return operand

    def _parse_alias_def(self) -> None:
        """Aliases that each name the last one twice would double in size with every line."""
        start = self.pos
        super()._parse_alias_def()
        name = next(reversed(self.attribute_aliases))
        used = _ALIAS.findall(self.lexer.input.content, start, self.pos)
        growth = sum(self._alias_lengths.get(other, 0) for other in used)
        if growth > MAX_ALIAS_GROWTH:
            self.raise_error(
                f"the aliases in {name} stand for more than {MAX_ALIAS_GROWTH:,} characters", start
            )
        self._alias_lengths[name] = self.pos - start + growth

    def _parse_dense_literal_type(self) -> RankedStructure[AnyDenseElement]:
        """xDSL stores a value for each element, even if the text gives one for all."""
        start, kind = self.pos, super()._parse_dense_literal_type()
        if prod(kind.get_shape()) > MAX_DENSE_ELEMENTS:
            self.raise_error(
                f"a builtin dense attribute has more than {MAX_DENSE_ELEMENTS:,} elements", start
            )
        return kind


class _Lexer(MLIRLexer):
    """Mends string literals. The public `lex` would do only by repeating xDSL's rules for blanks and comments."""

    def _lex_string_literal(self, start_pos: Position) -> MLIRToken:
        # On a string that is not closed, the stock pattern takes time exponential in its length.
        if not _CLOSED_STRING.match(self.input.content, start_pos):
            span = Span(start_pos, self.pos, self.input)
            raise ParseError(span, "this string is not closed on its line, or has an unknown escape")
        token = super()._lex_string_literal(start_pos)
        if token.kind is MLIRTokenKind.BYTES_LIT:
            # xDSL prints text beyond ASCII with escapes, and would read that back as bytes.
            with suppress(UnicodeDecodeError):
                StringLiteral.from_span(token.span).bytes_contents.decode()
                return Token(MLIRTokenKind.STRING_LIT, token.span)
        return token


def verify(module: ModuleOp) -> None:
    """As `module.verify()`, but an error names its op's place, and a use must come after its definition."""
    _verify_op(module, set(), 0)


def foreign_cause(error: Exception) -> str:
    """One line for an exception of xDSL's own."""
    if "sys.set_int_max_str_digits" in str(error):
        return "a number has thousands of digits"
    return printable(" ".join(str(error).split())[:1000]) or "this is not valid IR"


def _verify_op(op: Operation, defined: set[SSAValue], depth: int) -> None:
    for operand in op.operands:
        if operand not in defined:
            name = f"%{operand.name_hint}" if operand.name_hint else "a value"
            origin = f" at {place(operand.op)}" if isinstance(operand, OpResult) else ""
            raise error_at(op, f"{op.name} uses {name} before its definition{origin}, or outside its region")
    if op.regions and depth >= MAX_REGION_DEPTH:
        raise error_at(op, f"regions are nested more than {MAX_REGION_DEPTH} deep")
    for block in (block for region in op.regions for block in region.blocks):
        _verify_block(block, defined, depth + 1)
    try:
        op.verify_()
        if op.regions or op.next_op is None:
            op.verify(verify_nested_ops=False)
    except (AscendError, MemoryError):
        raise
    except Exception as error:
        # Verifiers of xDSL's own dialects raise plain exceptions too.
        note = _CALL_NOTE if isinstance(op, CallOp) and "type mismatch" in str(error) else ""
        raise error_at(op, foreign_cause(error) + note) from None


def _verify_block(block: Block, defined: set[SSAValue], depth: int) -> None:
    local: list[SSAValue] = list(block.args)
    defined.update(local)
    for op in block.ops:
        _verify_op(op, defined, depth)
        defined.update(op.results)
        local += op.results
    defined.difference_update(local)
