"""Turns torch's symbolic sizes into polynomials, under the names that the user gave them."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

import torch

from ...dialects.size_syntax import RESERVED_WORDS
from ...dialects.sizes import Size, product, symbol, total
from ..graph_builder import identifier
from ..unsupported import Unsupported


class SizeNames:
    def __init__(self) -> None:
        self._names: dict[Any, str] = {}

    def learn(self, argument: str, example: torch.Tensor, dims: Mapping[int, Any]) -> None:
        """Names the symbols in an argument's shape after its `torch.export.Dim`s, or after the argument."""
        for axis, extent in enumerate(cast(Sequence[Any], example.shape)):
            dim = dims.get(axis, dims.get(axis - example.dim()))
            name = getattr(getattr(dim, "root", dim), "__name__", f"{argument}_dim{axis}")
            for each in () if isinstance(extent, int) else extent.node.expr.free_symbols - self._names.keys():
                name = identifier(name)
                while name in RESERVED_WORDS or name in self._names.values():
                    name += "_"
                self._names[each] = name

    def size_of(self, size: Any) -> Size:
        if isinstance(size, int):
            return size
        try:
            return self._polynomial(size.node.expr)
        except Unsupported:
            named = size.node.expr.subs({each: type(each)(name) for each, name in self._names.items()})
            raise Unsupported(f"the size {named} is not a polynomial in the arguments' extents") from None

    def _polynomial(self, expression: Any) -> Size:
        if expression.is_Integer:
            return int(expression)
        if expression in self._names:
            return symbol(self._names[expression])
        if expression.is_Add or expression.is_Mul:
            return (total if expression.is_Add else product)(map(self._polynomial, expression.args))
        if expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
            return product([self._polynomial(expression.base)] * int(expression.exp))
        raise Unsupported()


def declared_dims(module: torch.nn.Module, args: Sequence[Any], dynamic_shapes: Any) -> list[dict[int, Any]]:
    """What `dynamic_shapes` says about each axis of each tensor in `args`, in the order of flattening."""
    bound = inspect.signature(module.forward).bind(*args).arguments
    return list(_walk(bound if isinstance(dynamic_shapes, Mapping) else list(bound.values()), dynamic_shapes))


def _walk(value: Any, spec: Any) -> Iterator[dict[int, Any]]:
    entries: dict[Any, Any] = {}
    if isinstance(spec, Mapping):
        entries.update(cast(Mapping[Any, Any], spec))
    elif isinstance(spec, list | tuple):
        entries.update(enumerate(cast(Sequence[Any], spec)))
    if isinstance(value, torch.Tensor):
        yield entries
    elif isinstance(value, Mapping):
        for key, child in cast(Mapping[Any, Any], value).items():
            yield from _walk(child, entries.get(key))
    elif isinstance(value, list | tuple):
        for index, child in enumerate(cast(Sequence[Any], value)):
            yield from _walk(child, entries.get(index))
