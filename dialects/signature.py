"""Finds a module's entry function, checks its signature, and reads its arguments' names."""

from collections import Counter
from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Attribute

from ..hardware.errors import CompileError, suggest
from ..hardware.units import Memory
from .locations import error_at, printable
from .strings import string_value
from .tensor import TensorType

NAME = "ascend.name"
WEIGHT = "ascend.weight"
"""On an argument: it stands for a weight that was imported without its values."""
DONATED = "ascend.donated"
"""On an argument: its buffer may become a result's, so `as_strided_scatter` into it copies nothing."""


def functions(module: ModuleOp) -> list[FuncOp]:
    return [op for op in module.ops if isinstance(op, FuncOp) and not op.is_declaration]


def entry_function(module: ModuleOp, name: str | None = None) -> FuncOp:
    """The function called `name`, or else `main`, or else the only one that is not a helper of the others."""
    found = {function.sym_name.data: function for function in functions(module)}
    if not found:
        raise CompileError("error: the module has no function to run")
    if name is None and "main" not in found and len(candidates := _entry_candidates(found)) == 1:
        (name,) = candidates
    if function := found.get("main" if name is None else name.removeprefix("@")):
        check_signature(function)
        return function
    listed, first = ", ".join(map(printable, found)), next(iter(found.values()))
    if name is None:
        raise error_at(first, f"the module has several functions ({listed}); choose one by name")
    raise error_at(first, f"there is no function '{name}' among {listed}{suggest(name, found)}")


def is_private(function: FuncOp) -> bool:
    return function.sym_visibility is not None and function.sym_visibility.data == "private"


def _entry_candidates(found: Mapping[str, FuncOp]) -> list[str]:
    """The public functions. If that leaves a choice, only those that nothing calls."""
    public = [name for name, function in found.items() if not is_private(function)] or list(found)
    if len(public) == 1:
        return public
    ops = (op for function in found.values() for op in function.walk())
    called = {op.callee.string_value() for op in ops if isinstance(op, CallOp)}
    return [name for name in public if name not in called]


def check_signature(function: FuncOp) -> None:
    if len(function.body.blocks) != 1 or function.get_return_op() is None:
        raise error_at(function, "a function must be one block that ends in func.return")
    for role, types in (
        ("argument", function.function_type.inputs),
        ("result", function.function_type.outputs),
    ):
        for index, kind in enumerate(types):
            if not isinstance(kind, TensorType) or kind.memory is not Memory.GM:
                raise error_at(function, f"{role} {index} must be an !ascend.tensor in gm, not {kind}")
    given = [attributes[NAME] for attributes in argument_attributes(function) if NAME in attributes]
    for name in given:
        if string_value(name) is None:
            raise error_at(function, f"an argument's `{NAME}` must be a string, not {name}")
    # Name hints may be equal, since xDSL turns both `%x_1` and `%x_2` into `x`.
    counts = Counter(argument_names(function)) if given else Counter[str]()
    for name in filter(None, map(string_value, given)):
        if (count := counts[name]) > 1:
            raise error_at(
                function, f"{count} arguments are called '{printable(name)}'; change their `{NAME}`"
            )


def argument_attributes(function: FuncOp) -> list[dict[str, Attribute]]:
    if function.arg_attrs is None or len(function.arg_attrs) != len(function.args):
        return [{} for _ in function.args]
    return [dict(entry.data) for entry in function.arg_attrs]


def argument_names(function: FuncOp) -> list[str]:
    """Each argument's `ascend.name`, or else its name in the text."""
    return [
        string_value(attributes.get(NAME)) or arg.name_hint or str(arg.index)
        for arg, attributes in zip(function.args, argument_attributes(function), strict=True)
    ]


def name_arguments(function: FuncOp, names: Sequence[str]) -> None:
    """Records names that a name hint could not hold, such as `x_1`, on arguments that have none.

    A name that repeats came from such hints, and is not recorded.
    """
    counts = Counter(names)
    function.arg_attrs = ArrayAttr(
        DictionaryAttr({NAME: StringAttr(name)} | attributes if counts[name] == 1 else attributes)
        for name, attributes in zip(names, argument_attributes(function), strict=True)
    )


def attribute_list(entries: Sequence[dict[str, Attribute]]) -> ArrayAttr[DictionaryAttr] | None:
    """The attributes of each argument, or of each result, as a function holds them."""
    return ArrayAttr(map(DictionaryAttr, entries)) if any(entries) else None
