"""Replaces the names of sizes with numbers throughout a function."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import cast

from xdsl.dialects.builtin import ArrayAttr, FunctionType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute
from xdsl.utils.exceptions import VerifyException

from .guards import bind_guards, guards_of, set_guards
from .locations import error_at
from .sizes import Size, names, substitute
from .tensor import SizesAttr, TensorType


def size_names(function: FuncOp) -> set[str]:
    """The names that the function's types, ops and guards use."""
    found = {name for guard in guards_of(function) for name in guard.names}

    def note(size: Size) -> Size:
        found.update(() if isinstance(size, int) else names(size))
        return size

    for op in function.walk():
        for attribute in (*op.properties.values(), *op.attributes.values(), *op.result_types):
            _map_sizes(attribute, note)
    return found


def bind_sizes(function: FuncOp, values: Mapping[str, int]) -> None:
    """Puts these numbers for their names, checks the guards and verifies each op again. Other names stay."""

    @cache
    def bound(attribute: Attribute) -> Attribute:
        return _map_sizes(attribute, lambda size: substitute(size, values))

    for op in function.walk():
        try:
            if op is function:
                set_guards(function, bind_guards(guards_of(function), values))
            op.properties = {key: bound(value) for key, value in op.properties.items()}
            op.attributes = {key: bound(value) for key, value in op.attributes.items()}
            for value in (*op.results, *(function.args if op is function else ())):
                # xDSL's way, a new value, copies all operands of each reader: quadratic in a wide concat.
                value._type = bound(value.type)  # pyright: ignore[reportPrivateUsage]
            op.verify_()
        except VerifyException as error:
            raise error_at(op, f"with {spell_binding(values)}, {error}") from None


def spell_binding(values: Mapping[str, int]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in sorted(values.items()))


def _map_sizes(attribute: Attribute, change: Callable[[Size], Size]) -> Attribute:
    """The attribute with each size changed, or the very same attribute if none is."""
    if isinstance(attribute, SizesAttr):
        sizes = tuple(map(change, attribute.data))
        return attribute if sizes == attribute.data else SizesAttr(sizes)
    if isinstance(attribute, TensorType):
        old = (attribute.extents, attribute.shape, attribute.origin)
        extents, shape, origin = new = tuple(tuple(map(change, sizes)) for sizes in old)
        if new == old:
            return attribute
        valid = None if attribute.valid is None else shape
        return TensorType(extents, attribute.element, attribute.memory, valid, origin)
    if isinstance(attribute, FunctionType):
        inputs = [_map_sizes(kind, change) for kind in attribute.inputs]
        outputs = [_map_sizes(kind, change) for kind in attribute.outputs]
        return FunctionType.from_lists(inputs, outputs)
    if isinstance(attribute, ArrayAttr):
        return ArrayAttr(_map_sizes(entry, change) for entry in cast(ArrayAttr[Attribute], attribute))
    return attribute
