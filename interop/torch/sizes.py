"""Turns the symbolic sizes and the guards of `torch.export` into ours, under the names that the user gave them."""

import inspect
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, cast

import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.utils import _pytree as pytree

from ...dialects.arithmetic import Predicate
from ...dialects.guards import SizeComparison
from ...dialects.size_syntax import RESERVED_WORDS
from ...dialects.sizes import (
    Proof,
    Size,
    at_most,
    ceil_divide,
    floor_divide,
    magnitude,
    maximum,
    minimum,
    product,
    symbol,
    total,
    truncating_divide,
)
from ..graph_builder import GraphBuilder, identifier
from ..unsupported import Unsupported

_RELATIONS = dict(zip(("==", "!=", "<", "<=", ">", ">="), Predicate, strict=True))
_FUNCTIONS: Mapping[str, Callable[..., Size]] = {
    "Add": lambda *terms: total(terms),
    "Mul": lambda *factors: product(factors),
    "FloorDiv": floor_divide,
    "CleanDiv": floor_divide,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "Min": minimum,
    "Max": maximum,
    "Abs": magnitude,
    "Identity": lambda *sizes: sizes[0],
}
"""By the name of the class in sympy or in torch, whose modules are private."""
_ROUNDINGS: Mapping[str, Callable[[Size, Size], Size]] = {
    "FloorToInt": floor_divide,
    "floor": floor_divide,
    "CeilToInt": ceil_divide,
    "ceiling": ceil_divide,
    "TruncToInt": truncating_divide,
}
_MAX_EXACT_DENOMINATOR = 1 << 16
"""A float such as 0.25 scales a size exactly. One such as 0.3 has a huge denominator, and its products round."""
_TRACED_MINIMUM = 2
"""The least size that torch traces with. An exported module accepts 0 and 1 unless its range starts above this."""


class SizeNames:
    def __init__(self) -> None:
        self._names: dict[Any, str] = {}
        self._extents: list[Any] = []
        """The symbolic extents of the arguments."""

    def learn(self, argument: str, example: torch.Tensor, dims: Mapping[int, Any]) -> None:
        """Names the symbols in an argument's shape after its `torch.export.Dim`s, or after the argument."""
        for axis, extent in enumerate(cast(Sequence[Any], example.shape)):
            dim = dims.get(axis, dims.get(axis - example.dim()))
            name = getattr(getattr(dim, "root", dim), "__name__", f"{argument}_dim{axis}")
            if isinstance(extent, int):
                continue
            self._extents.append(extent)
            for each in extent.node.expr.free_symbols - self._names.keys():
                name = identifier(name)
                while name in RESERVED_WORDS or name in self._names.values():
                    name += "_"
                self._names[each] = name

    def size_of(self, size: Any) -> Size:
        if isinstance(size, int):
            return size
        try:
            return self._size(size.node.expr)
        except Unsupported:
            spelt = self._spell(size.node.expr)
            raise Unsupported(
                f"the size {spelt} is not integer arithmetic on the arguments' extents"
            ) from None

    def keep_guards(self, program: ExportedProgram, graph: GraphBuilder) -> None:
        """Requires of a binding all that torch's own module would: ranges, guards and assertions."""
        if not self._extents:
            return
        environment = self._extents[0].node.shape_env
        conditions = [guard.expr for guard in environment.guards]
        for node in cast(Sequence[Node], program.graph.nodes):
            if str(node.target).startswith("aten._assert_scalar") and isinstance(node.args[0], Node):
                asserted = node.args[0].meta.get("val")
                conditions += [cast(Any, asserted).node.expr] if isinstance(asserted, torch.SymBool) else []
        for condition in map(environment.replace, conditions):
            # Other symbols are strides, which a dense array does not have, or belong to unsupported nodes.
            if condition.free_symbols and condition.free_symbols <= self._names.keys():
                with graph.node("guard", self._spell(condition)):
                    for alternatives in self._clauses(condition.to_nnf()):
                        graph.require(*alternatives)
        for extent in self._extents:
            with graph.node("range", self._spell(extent.node.expr)):
                self._keep_range(program, extent.node.expr, graph)

    def _keep_range(self, program: ExportedProgram, extent: Any, graph: GraphBuilder) -> None:
        if (bounds := cast(Any, program).range_constraints.get(extent)) is None:
            return
        if bounds.lower.is_Integer and bounds.lower > _TRACED_MINIMUM:
            graph.require(SizeComparison(self._size(extent), Predicate.GE, int(bounds.lower)))
        if bounds.upper.is_Integer:
            graph.require(SizeComparison(self._size(extent), Predicate.LE, int(bounds.upper)))

    def _clauses(self, condition: Any) -> list[tuple[SizeComparison, ...]]:
        """The condition as a conjunction of disjunctions."""
        kind = type(condition).__name__
        if kind == "And":
            return [clause for part in condition.args for clause in self._clauses(part)]
        if kind == "Or":
            return [sum(choice, ()) for choice in itertools.product(*map(self._clauses, condition.args))]
        if not condition.is_Relational:
            raise Unsupported("it is not a comparison of sizes")
        (a, b), (c, d) = map(self._fraction, condition.args)
        return [(SizeComparison(a * d, _RELATIONS[condition.rel_op], c * b),)]

    def _size(self, expression: Any) -> Size:
        kind = type(expression).__name__
        if expression.is_Integer:
            return int(expression)
        if expression in self._names:
            return symbol(self._names[expression])
        if kind in _FUNCTIONS:
            return _FUNCTIONS[kind](*map(self._size, expression.args))
        if kind in _ROUNDINGS:
            return _ROUNDINGS[kind](*self._fraction(expression.args[0]))
        if kind in ("Pow", "PowByNatural") and expression.args[1].is_Integer and expression.args[1] >= 0:
            return product([self._size(expression.args[0])] * int(expression.args[1]))
        raise Unsupported(f"sizes have no {kind}")

    def _fraction(self, expression: Any) -> tuple[Size, Size]:
        """A numerator and a positive denominator, for the `n / 2` in `math.ceil(n / 2)`."""
        kind = type(expression).__name__
        if expression.is_Float or (expression.is_Rational and not expression.is_Integer):
            number = (
                Fraction(float(expression)) if expression.is_Float else Fraction(expression.p, expression.q)
            )
            if number.denominator > _MAX_EXACT_DENOMINATOR:
                raise Unsupported(f"products with {float(expression)} are rounded")
            return number.numerator, number.denominator
        if kind not in ("ToFloat", "IntTrueDiv", "FloatTrueDiv", "Add", "Mul"):
            return self._size(expression), 1
        (a, b), *others = map(self._fraction, expression.args)
        for c, d in others:
            if kind.endswith("Div"):
                if at_most(0, c) is not Proof.YES:
                    raise Unsupported(f"the divisor {c} may be negative")
                c, d = d, c
            a, b = (a * d + c * b if kind == "Add" else a * c), b * d
        return a, b

    def _spell(self, expression: Any) -> str:
        renamed = {each: type(each)(name, integer=True) for each, name in self._names.items()}
        return str(expression.xreplace(renamed))


def declared_dims(
    module: torch.nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any], dynamic_shapes: Any
) -> list[dict[int, Any]]:
    """What `dynamic_shapes` says about each axis of each tensor in `args` and `kwargs`, in the order of flattening."""
    bound = {**inspect.signature(module.forward).bind_partial(*args).arguments, **kwargs}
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
    elif not pytree.tree_is_leaf(value):  # a class of the user's, whose spec is a list of its children's
        children = pytree.tree_flatten(value, lambda each: each is not value)[0]
        yield from _walk(children, spec)
