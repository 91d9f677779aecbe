"""Conditions that the sizes of a function must meet, such as those that `torch.export` traced it under.

```mlir
func.func @main(...) attributes {ascend.guards = #ascend.guards<[n le 100, n lt 3 or m eq 2*n]>}
```

Binding sizes drops each guard that then holds, and refuses sizes for which one does not.
"""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from .arithmetic import Predicate
from .locations import error_at
from .size_syntax import parse_size
from .sizes import Size, exceeds, names, substitute

GUARDS = "ascend.guards"


_SIGNS = dict(zip(Predicate, ("==", "!=", "<", "<=", ">", ">="), strict=True))
"""For messages. The IR has words, since MLIR cannot lex `!=` and needs angle brackets to be balanced."""


@dataclass(frozen=True)
class SizeComparison:
    left: Size
    relation: Predicate
    right: Size

    @property
    def truth(self) -> bool | None:
        """Whether it holds, or None if that may depend on the names."""
        a, b = self.left, self.right
        ruled_out = {-1: exceeds(a + 1, b), 0: exceeds(a, b) or exceeds(b, a), 1: exceeds(b + 1, a)}
        compare = getattr(operator, self.relation)
        outcomes: set[bool] = {compare(sign, 0) for sign, is_out in ruled_out.items() if not is_out}
        return outcomes.pop() if len(outcomes) == 1 else None

    def __str__(self) -> str:
        return f"{self.left} {self.relation} {self.right}"


@dataclass(frozen=True)
class Guard:
    """Holds if any of its comparisons does."""

    alternatives: tuple[SizeComparison, ...]

    @property
    def names(self) -> set[str]:
        return {name for each in self.alternatives for name in names(each.left) | names(each.right)}

    @property
    def explanation(self) -> str:
        return " or ".join(f"{each.left} {_SIGNS[each.relation]} {each.right}" for each in self.alternatives)

    def bound(self, values: Mapping[str, Size]) -> "Guard | None":
        """What is left to ask of the other names, or None if it holds. Raises `VerifyException` if it cannot."""
        left: list[SizeComparison] = []
        for each in self.alternatives:
            each = SizeComparison(
                substitute(each.left, values), each.relation, substitute(each.right, values)
            )
            if truth := each.truth:
                return None
            if truth is None:
                left.append(each)
        if not left:
            raise VerifyException(f"the guard {self.explanation} does not hold")
        return Guard(tuple(left))

    def __str__(self) -> str:
        return " or ".join(map(str, self.alternatives))


@irdl_attr_definition
class GuardsAttr(Data[tuple[Guard, ...]]):
    """Conditions on sizes, such as `#ascend.guards<[n le 100, n lt 3 or m eq 2*n]>`.

    As the attribute `ascend.guards` of a function, they make binding refuse any sizes that do not meet them.
    """

    name = "ascend.guards"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Guard, ...]:
        with parser.in_angle_brackets():
            return parse_guards(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{spell_guards(self.data)}>")


def guards_of(function: FuncOp) -> tuple[Guard, ...]:
    guards = function.attributes.get(GUARDS, GuardsAttr(()))
    if not isinstance(guards, GuardsAttr):
        raise error_at(function, f"`{GUARDS}` must be written as #ascend.guards<[n le 100]>, not {guards}")
    return guards.data


def set_guards(function: FuncOp, guards: Iterable[Guard]) -> None:
    function.attributes.pop(GUARDS, None)
    if distinct := tuple(dict.fromkeys(guards)):
        function.attributes[GUARDS] = GuardsAttr(distinct)


def bind_guards(guards: Iterable[Guard], values: Mapping[str, Size]) -> list[Guard]:
    """The guards that are still open. Raises `VerifyException` at the first that fails."""
    return [left for guard in guards if (left := guard.bound(values)) is not None]


def spell_guards(guards: Iterable[Guard]) -> str:
    return f"[{', '.join(map(str, guards))}]"


def parse_guards(parser: AttrParser) -> tuple[Guard, ...]:
    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: _parse_guard(parser)))


def _parse_guard(parser: AttrParser) -> Guard:
    start, alternatives = parser.pos, list[SizeComparison]()
    while not alternatives or parser.parse_optional_keyword("or"):
        left, relation = parse_size(parser), parser.parse_optional_keyword_in(tuple(Predicate))
        if relation is None:
            parser.raise_error(f"expected one of {', '.join(Predicate)}")
        alternatives.append(SizeComparison(left, Predicate(relation), parse_size(parser)))
    if not (guard := Guard(tuple(alternatives))).names:
        parser.raise_error("a guard must depend on the name of a size", start)
    return guard
