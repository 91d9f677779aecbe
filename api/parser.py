"""xDSL's parser, made to keep places and to refuse at once what would take it hours."""

import re
from collections.abc import Sequence
from contextlib import suppress
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import AnyDenseElement, ModuleOp, RankedStructure, UnknownLoc
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, Region
from xdsl.parser import Parser, ParserState, UnresolvedOperand
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input, Position, Span, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

from ..dialects.locations import location_at
from ..dialects.signature import argument_names, name_arguments, require_distinct_names
from ..hardware.errors import suggest

MAX_ALIAS_GROWTH = 1 << 16
MAX_DENSE_ELEMENTS = 1 << 26

_ALIAS = re.compile(r"[#!][\w$.-]+")
_CLOSED_STRING = re.compile(r'"(?:[^"\\\n\v\f]++|\\["nt\\]|\\[0-9A-Fa-f]{2})*+"')


class SourceParser(Parser):
    """Notes each op's place and the arguments' names in full, both of which the stock parser drops."""

    def __init__(self, context: Context, text: str, name: str) -> None:
        super().__init__(context, "", name)
        self._resume_from(ParserState(_Lexer(Input(text, name))))
        self._argument_names: Sequence[str] = ()
        self._alias_lengths: dict[str, int] = {}
        self._first_uses: dict[str, Span[str]] = {}

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        if self._current_token.kind is MLIRTokenKind.EOF:
            self.raise_error("the program is empty")
        try:
            return super().parse_module(allow_implicit_module)
        except ParseError as error:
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
            if len(hints) == len(self._argument_names):
                if hints != self._argument_names:
                    name_arguments(op, self._argument_names)
                require_distinct_names(op, argument_names(op))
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

    def _get_op_by_name(self, name: str) -> type[Operation]:
        try:
            return super()._get_op_by_name(name)
        except ParseError:
            self.raise_error(
                f"there is no op '{name}'{suggest(name, (op.name for op in self.ctx.loaded_ops))}"
            )

    def _parse_alias_def(self) -> None:
        """Aliases that each name the last one twice would double in size with every line."""
        start, name = self.pos, self._current_token.text
        super()._parse_alias_def()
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
