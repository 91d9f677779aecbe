"""The `arith` ops that a kernel may use. Each formula works on one index and on a NumPy array of them alike.

A kernel holds an `i1` as 0 or 1. As a number, MLIR's `true` is -1, so arithmetic extends its sign and keeps the
lowest bit of the result.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import i1
from xdsl.ir import Operation

_HALF = 1 << 63


def _wrap(a: Any) -> Any:
    return (a + _HALF) % (2 * _HALF) - _HALF if isinstance(a, int) else a


def _unsigned(a: Any) -> Any:
    return a % (2 * _HALF) if isinstance(a, int) else a.astype(np.uint64)


def _signed(a: Any) -> Any:
    return _wrap(a) if isinstance(a, int) else a.astype(np.int64)


def _select(condition: Any, a: Any, b: Any) -> Any:
    return b + (a - b) * condition


def _divide(a: Any, b: Any) -> Any:
    return a // b + ((a % b != 0) & ((a < 0) != (b < 0)))


def _divide_up(a: Any, b: Any) -> Any:
    """`ceil_div` negates, which an unsigned array cannot."""
    return a // b + (a % b != 0)


HELPERS: dict[str, Callable[..., Any]] = {
    "wrap": _wrap,
    "unsigned": _unsigned,
    "signed": _signed,
    "select": _select,
    "divide": _divide,
    "divide_up": _divide_up,
}

_FORMULAS: dict[type[Operation], str] = {
    arith.AddiOp: "wrap({0} + {1})",
    arith.SubiOp: "wrap({0} - {1})",
    arith.MuliOp: "wrap({0} * {1})",
    arith.DivSIOp: "divide({0}, {1})",
    arith.RemSIOp: "{0} - divide({0}, {1}) * {1}",
    arith.FloorDivSIOp: "{0} // {1}",
    arith.CeilDivSIOp: "-(-{0} // {1})",
    arith.DivUIOp: "signed(unsigned({0}) // unsigned({1}))",
    arith.RemUIOp: "signed(unsigned({0}) % unsigned({1}))",
    arith.CeilDivUIOp: "signed(divide_up(unsigned({0}), unsigned({1})))",
    arith.MinSIOp: "select({0} < {1}, {0}, {1})",
    arith.MaxSIOp: "select({0} > {1}, {0}, {1})",
    arith.MinUIOp: "select(unsigned({0}) < unsigned({1}), {0}, {1})",
    arith.MaxUIOp: "select(unsigned({0}) > unsigned({1}), {0}, {1})",
    arith.AndIOp: "{0} & {1}",
    arith.OrIOp: "{0} | {1}",
    arith.XOrIOp: "{0} ^ {1}",
    arith.ShLIOp: "wrap({0} << ({1} & 63))",
    arith.ShRSIOp: "{0} >> ({1} & 63)",
    arith.ShRUIOp: "signed(unsigned({0}) >> unsigned({1} & 63))",
    arith.SelectOp: "select({0} & 1, {1}, {2})",
    arith.IndexCastOp: "{0}",
}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "<", "<=", ">", ">=")
_FIRST_UNSIGNED = 6

BITWISE = (arith.AndIOp, arith.OrIOp, arith.XOrIOp, arith.SelectOp)
"""The ops that are right on an `i1` as it is held."""


def formula(op: Operation) -> str | None:
    """Python for the op's result, with `{0}` and so on for its operands."""
    text = _wide_formula(op)
    if text is None or isinstance(op, BITWISE):
        return text
    if op.operands[0].type == i1:
        text = text.format("(-{0})", "(-{1})")
    return f"({text}) & 1" if op.results[0].type == i1 else text


def _wide_formula(op: Operation) -> str | None:
    if isinstance(op, arith.CmpiOp) and 0 <= (predicate := op.predicate.value.data) < len(_COMPARISONS):
        sides = ("unsigned({0})", "unsigned({1})") if predicate >= _FIRST_UNSIGNED else ("{0}", "{1}")
        return f"({sides[0]} {_COMPARISONS[predicate]} {sides[1]}) * 1"
    return _FORMULAS.get(type(op))
