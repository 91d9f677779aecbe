"""Writes the pages in docs/dialects from the definitions of the ops. Run it as `python docs/generate.py`."""

from collections.abc import Iterator
from importlib import import_module
from inspect import cleandoc
from pathlib import Path

from xdsl.ir import Attribute, Operation, TypeAttribute
from xdsl.irdl import OptionalDef, VariadicDef

DIALECTS = ("ascend", "aclnn", "fusion", "tiling")
FOLDER = Path(__file__).with_name("dialects")


def page(name: str) -> str:
    module = import_module(f"xdsl_ascend.dialects.{name}")
    dialect = getattr(module, name.upper())
    ops, attributes = list(dialect.operations), list(dialect.attributes)
    parts = [
        "<!-- Written by docs/generate.py from the docstrings in dialects/. Edit those, then run it. -->",
        f"# The `{name}` dialect",
        cleandoc(module.__doc__ or ""),
        "\n".join(["| Op | Meaning |", "|---|---|", *map(_index_row, ops)]),
    ]
    if attributes:
        parts += ["## Types and attributes", *map(_attribute_section, attributes)]
    return "\n\n".join([*parts, "## Ops", *map(_op_section, ops)]) + "\n"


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


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for dialect_name in DIALECTS:
        (FOLDER / f"{dialect_name}.md").write_text(page(dialect_name), encoding="utf-8")
