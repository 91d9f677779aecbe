"""Keeps track of where in the source text an op came from."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

from xdsl.context import Context
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, ModuleOp, NameLoc, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, ParametrizedAttribute
from xdsl.parser import Parser
from xdsl.passes import ModulePass
from xdsl.utils.lexer import Input

from ..hardware.errors import CompileError

_Op = TypeVar("_Op", bound=Operation)
_Apply = TypeVar("_Apply", bound=Callable[[Any, Context, ModuleOp], None])
_WRITTEN_AT = "_written_at"
_INDENT = re.compile(r"[ \t]*")


def location_at(parser: Parser, position: int) -> FileLineColLoc:
    """The start of the text on the line that holds `position`."""
    return _line_of(parser.lexer.input, position)


def _line_of(source: Input, position: int) -> FileLineColLoc:
    starts = _line_starts(source.content)
    line = bisect_right(starts, position)
    indent = _INDENT.match(source.content, starts[line - 1])
    column = len(indent[0]) + 1 if indent else 1
    return FileLineColLoc(StringAttr(source.name), IntAttr(line), IntAttr(column))


def record_locations(op_types: Iterable[type[Operation]]) -> None:
    """Makes these ops note their place as they are parsed, which xDSL's parser does not do.

    It wraps the public `parse` afterwards, because `irdl_op_definition` replaces that for an `assembly_format`.
    """
    for op_type in op_types:

        def parse(cls: type[Operation], parser: Parser, inner: Any = op_type.parse) -> Operation:
            start = parser.lexer.input.content.rfind(cls.name.partition(".")[2], 0, parser.pos)
            op = inner(parser)
            op.location = location_at(parser, start)
            return op

        op_type.parse = classmethod(parse)  # pyright: ignore[reportAttributeAccessIssue]


def note_position(part_of_type: Attribute, source: Input, position: int) -> None:
    """Lets `place` find the text of a type through its first parameter. Equality and hashing ignore the note.

    Under the stock `xdsl-opt`, a type is the only part of a function or of a generic op that our code parses.
    """
    object.__setattr__(part_of_type, _WRITTEN_AT, (source, position))


def located(op: _Op, like: Operation) -> _Op:
    """`op`, given the place of the op that it stands for."""
    op.location = like.location
    return op


def place(op: Operation) -> str:
    """`file:line:column`, or the name of an imported node, or failing those the name of the op."""
    return _own_place(op) or op.name


def function_place(function: FuncOp) -> str:
    """As `place`, but failing that the function's own name."""
    return _own_place(function) or f"@{function.sym_name.data}"


def _own_place(op: Operation) -> str | None:
    return spell_location(op.location) or _place_of_types(op)


def _place_of_types(op: Operation) -> str | None:
    """Where the op's own tensor types were written, or else those of an op within it.

    The stock parser gives no location to a function, to a call, or to any op in generic form.
    """
    for each in op.walk():
        signature = each.function_type if isinstance(each, FuncOp) else None
        for kind in (*signature.inputs, *signature.outputs) if signature else each.result_types:
            parameters = kind.parameters if isinstance(kind, ParametrizedAttribute) else ()
            if parameters and (written_at := getattr(parameters[0], _WRITTEN_AT, None)):
                return spell_location(_line_of(*written_at))
    return None


def spell_location(location: Attribute) -> str | None:
    match location:
        case FileLineColLoc():
            column = f":{location.column.data}" if location.column.data else ""
            return printable(f"{location.filename.data}:{location.line.data}{column}")
        case NameLoc():
            return spell_location(location.location) or printable(location.desc.data)
        case _:
            return None


def module_path(op: Operation) -> str:
    """The part of a model that an imported op is from, such as `layers.0.mlp`. Importers name ops `path/node`."""
    location = op.location
    return (
        printable(location.desc.data.rpartition("/")[0].strip("/")) if isinstance(location, NameLoc) else ""
    )


def printable(text: str) -> str:
    """`text` with control characters escaped, so that a name cannot steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def error_at(op: Operation, message: str) -> CompileError:
    """An op that has no place, as those of other dialects do under the stock parser, takes that of one around it."""
    return CompileError(f"{_nearest_place(op) or op.name}: error: {message}")


def _nearest_place(op: Operation) -> str | None:
    found, parent = _own_place(op), op.parent_op()
    return found if found or parent is None or isinstance(op, FuncOp) else _nearest_place(parent)


def placing_errors(apply: _Apply) -> _Apply:
    """For the `apply` of a pass. An error about its options, or the module's attributes, gets the module's place."""

    @wraps(apply)
    def placing(self: ModulePass, ctx: Context, op: ModuleOp) -> None:
        try:
            apply(self, ctx, op)
        except CompileError as error:
            if not str(error).startswith("error: "):
                raise
            raise CompileError(f"{place(op)}: {error}\nnote: in the pass {self.name}") from None

    return cast(_Apply, placing)


@lru_cache(maxsize=2)
def _line_starts(text: str) -> list[int]:
    return [0, *(newline.end() for newline in re.finditer("\n", text))]
