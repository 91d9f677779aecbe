"""Writes the pages in docs/dialects and docs/reference from the code. Run it as `python docs/generate.py`."""

import ast
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache, partial
from importlib import import_module
from inspect import cleandoc, getmodule, getsource, isclass, unwrap
from pathlib import Path
from textwrap import dedent, indent
from typing import get_type_hints

from xdsl.ir import Attribute, Operation, TypeAttribute
from xdsl.irdl import OptionalDef, VariadicDef
from xdsl_ascend import api
from xdsl_ascend.api.checking.validation import Failure
from xdsl_ascend.api.cli import COMMANDS, command_parser
from xdsl_ascend.api.torch import TorchReports, TorchRun
from xdsl_ascend.dialects import interfaces
from xdsl_ascend.hardware.shorthands import Shorthands
from xdsl_ascend.hardware.soc import Soc
from xdsl_ascend.interpreter.device.report import KernelReport
from xdsl_ascend.plugin.universe import UNIVERSE

FOLDER = Path(__file__).parent
_NOTICE = "<!-- Written by docs/generate.py from the docstrings in the code. Edit those, then run it. -->"
_RETURNED_TYPES = (KernelReport, Failure, TorchReports, TorchRun)


def page(path: str) -> str:
    return "\n\n".join(filter(None, [_NOTICE, *PAGES[path]()])) + "\n"


def _dialect_page(name: str) -> list[str]:
    module = import_module(f"xdsl_ascend.dialects.{name}")
    dialect = getattr(module, name.upper())
    ops, attributes = list(dialect.operations), list(dialect.attributes)
    parts = [
        f"# The `{name}` dialect",
        cleandoc(module.__doc__ or ""),
        "\n".join(["| Op | Meaning |", "|---|---|", *map(_index_row, ops)]),
    ]
    if attributes:
        parts += ["## Types and attributes", *map(_attribute_section, attributes)]
    return [*parts, "## Ops", *map(_op_section, ops)]


def _description(definition: type) -> str:
    if not definition.__doc__:
        raise ValueError(f"{definition.__name__} has no docstring")
    return cleandoc(definition.__doc__)


def _index_row(op: type[Operation]) -> str:
    summary = " ".join(_description(op).partition("\n\n")[0].split()).replace("|", "\\|")
    return f"| [`{op.name}`](#{op.name.replace('.', '')}) | {summary} |"


def _attribute_section(attribute: type[Attribute]) -> str:
    sigil = "!" if issubclass(attribute, TypeAttribute) else "#"
    return f"### `{sigil}{attribute.name}`\n\n{_description(attribute)}"


def _op_section(op: type[Operation]) -> str:
    parts = [f"### `{op.name}`", _description(op)]
    if "```" not in parts[1] and (form := _family_form(op)):
        parts.append(f"```mlir\n{form}\n```")
    return "\n\n".join([*parts, *filter(None, ["\n".join(_members(op))])])


def _family_form(op: type[Operation]) -> str | None:
    """The example that a base class gives for all its ops, as this op spells it."""
    for base in op.__mro__[1:]:
        if (example := base.__doc__ or "").startswith("`%"):
            result, equals, _, *rest = example.strip("`").split(" ")
            return " ".join([result, equals, op.name, *rest])
    return None


def _members(op: type[Operation]) -> Iterator[str]:
    """An instruction's clauses, or another op's operands, properties and results."""
    if clauses := getattr(op, "clause_defs", tuple)():
        yield f"- Clauses: {', '.join(map(_clause, clauses))}"
    if "fields" in (definition := op.get_irdl_definition()).properties:
        return  # such an op packs its operands into index expressions, and its example shows them
    for label, members in (
        ("Operands", definition.operands),
        ("Properties", definition.properties.items()),
        ("Results", definition.results),
    ):
        if spelled := [f"`{name}`{_multiplicity(member)}" for name, member in members]:
            yield f"- {label}: {', '.join(spelled)}"


def _clause(clause) -> str:
    return f"`{clause.keyword}`" + ("" if clause.default is None else f" (default {clause.default})")


def _multiplicity(member: object) -> str:
    if isinstance(member, OptionalDef):
        return " (optional)"
    return " (any number)" if isinstance(member, VariadicDef) else ""


def _passes_page() -> Iterator[str]:
    yield "# Passes and targets"
    yield "[Write a pipeline](../pipelines.md#passes) explains the options that several share."
    for prefix, getters in (("", UNIVERSE.all_passes), ("-t ", UNIVERSE.all_targets)):
        for name, getter in getters.items():
            definition = getter()
            yield f"## `{prefix}{name}`"
            yield _description(definition)
            if options := list(_field_items(definition)):
                yield "Options:\n\n" + "\n".join(options)
            introduction = cleandoc(getmodule(definition).__doc__)
            if introduction.startswith(f"`{name}`") and "\n\n" in introduction:
                yield f"```text\n{introduction}\n```"


def _commands_page() -> Iterator[str]:
    yield "# Commands"
    for name in COMMANDS:
        parser = command_parser(name)
        yield f"## `{parser.prog}`"
        yield cleandoc(import_module(f"xdsl_ascend.api.commands.{name}").__doc__)
        # argparse lists its arguments nowhere else, and its own layout differs between versions of Python.
        rows = (_argument_row(action) for action in parser._actions if action.dest != "help")
        yield "\n".join(["| Argument | Meaning |", "|---|---|", *rows])


def _argument_row(action) -> str:
    value = action.metavar or (f"{{{','.join(action.choices)}}}" if action.choices else action.dest.upper())
    spelled = " ".join(filter(None, [", ".join(action.option_strings), action.nargs != 0 and value]))
    return f"| `{spelled}` | {action.help % vars(action)} |"


def _python_page() -> Iterator[str]:
    yield "# Python"
    for module in (api, api.aclnn, api.ascendc):
        yield f"## `{module.__name__}`"
        for name in sorted(module.__all__, key=str.swapcase):  # functions first
            if callable(member := getattr(module, name)):
                yield from _python_section(name, member)
    yield "## Types that those return"
    for definition in _RETURNED_TYPES:
        yield from _python_section(definition.__name__, definition)
    yield f"## `{interfaces.__name__}`"
    for name, member in vars(interfaces).items():
        if isclass(member) and getmodule(member) is interfaces:
            yield from _python_section(name, member)


def _python_section(name: str, definition) -> Iterator[str]:
    """A function, or a class with its fields and its documented methods."""
    yield f"### `{name}`"
    if not isclass(definition):
        yield f"```py\n{_signature(_syntax(unwrap(definition)))}\n```"
    yield _description(definition)
    if isclass(definition) and (members := [*_field_items(definition), *_method_items(definition)]):
        yield "Members:\n\n" + "\n".join(members)


def _chip_keys_page() -> Iterator[str]:
    yield "# The keys of a chip description"
    yield "[Your own chip](../hardware.md#your-own-chip) shows how to write one."
    yield from _key_sections(Soc, ())
    yield from ["## Shorthands", _description(Shorthands), "\n".join(_field_items(Shorthands))]


def _key_sections(table: type, path: tuple[str, ...]) -> Iterator[str]:
    inner = {name: hint for name, hint in get_type_hints(table).items() if is_dataclass(hint)}
    yield f"## `[{'.'.join(path)}]`\n\n{_description(table)}" if path else "## The top level"
    yield "\n".join(_field_items(table, without=inner))
    for name, hint in inner.items():
        yield from _key_sections(hint, (*path, name))


@cache
def _syntax(definition) -> ast.ClassDef | ast.FunctionDef:
    return ast.parse(dedent(getsource(definition))).body[0]


def _is_ours(definition: type) -> bool:
    return definition.__module__.startswith("xdsl_ascend.")


def _signature(function: ast.FunctionDef) -> str:
    parameters = re.sub(r"^self(, )?", "", ast.unparse(function.args))
    return f"{function.name}({parameters}) -> {ast.unparse(function.returns)}"


def _item(term: str, text: str | None) -> str:
    return f"- `{term}`" + (f": {indent(cleandoc(text), '  ').lstrip()}" if text else "")


def _field_items(definition: type, without=()) -> Iterator[str]:
    """The fields of a dataclass, each with the string that follows it, or the members of an enum."""
    if issubclass(definition, Enum):
        yield from (_item(f"{member.name} = {member.value}", None) for member in definition)
    defaults = {field.name: field.default for field in fields(definition)} if is_dataclass(definition) else {}
    body = [each for base in definition.__mro__[::-1] if _is_ours(base) for each in _syntax(base).body]
    for statement, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(statement, ast.AnnAssign) and statement.target.id in defaults.keys() - set(without):
            term, default = statement.target.id, defaults[statement.target.id]
            term += f": {ast.unparse(statement.annotation)}"
            if default == () or isinstance(default, int | float | str | None):
                term += f" = {default!r}"
            yield _item(term, following.value.value if isinstance(following, ast.Expr) else None)


def _method_items(definition: type) -> Iterator[str]:
    for method in _syntax(definition).body:
        if isinstance(method, ast.FunctionDef) and method.name[0] != "_" and ast.get_docstring(method):
            is_property = any("property" in ast.unparse(each) for each in method.decorator_list)
            term = f"{method.name}: {ast.unparse(method.returns)}" if is_property else _signature(method)
            yield _item(term, ast.get_docstring(method))


PAGES = {
    **{
        f"dialects/{name}.md": partial(_dialect_page, name)
        for name in ("ascend", "aclnn", "fusion", "tiling")
    },
    "reference/passes.md": _passes_page,
    "reference/commands.md": _commands_page,
    "reference/python.md": _python_page,
    "reference/chip-keys.md": _chip_keys_page,
}

if __name__ == "__main__":
    for page_path in PAGES:
        (FOLDER / page_path).write_text(page(page_path), encoding="utf-8")
