"""The keys with which a user's description states its instructions in brief, without an `[instructions]` table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

_INTEGERS = ("i16", "ui16", "i32", "ui32")
_BASIC = ("add", "sub", "mul", "min", "max", "compare", "select", "select_stream")
_WITH_SCALAR = tuple(f"{name}_scalar" for name in ("add", "mul", "min", "max", "compare"))
_ON_FLOATS = ("div", "neg", "abs", "relu", "exp", "log", "sqrt", "rsqrt")
_ROUTINES = ("sin", "cos", "tanh", "sigmoid", "erf")
_BITWISE = ("and", "or", "xor", "not", "shl", "shr", "shl_scalar", "shr_scalar")
_ARITHMETIC = (*_BASIC, *_WITH_SCALAR, *_ON_FLOATS, *_ROUTINES)

_WITHOUT_A_TABLE = {
    **dict.fromkeys((*_BASIC, *_WITH_SCALAR), ("i16", "i32")),
    **dict.fromkeys((*_BITWISE, "fill"), _INTEGERS),
    "transpose": ("i8", "i16", "i32"),
}
"""What a chip that neither gives nor inherits a table can do on integers."""


@dataclass(frozen=True)
class Shorthands:
    """Keys that are short for rows of `[instructions]`.

    A chip with no such table has every function on its `vector_floats`, and the basic ones on `i16` and `i32`.
    """

    KEYS: ClassVar = ("vector_floats", "gather_bits", "has_scatter")

    vector_floats: tuple[str, ...] | None = None
    """The floats that the vector unit computes on. One that the parent lacks gets every function."""
    gather_bits: tuple[int, ...] | None = None
    has_scatter: bool | None = None

    def applied_to(self, table: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        rows: dict[str, tuple[str, ...]] = dict(table)
        if "add" not in table:
            rows = Shorthands(("f16", "f32"), (16, 32)).applied_to(_WITHOUT_A_TABLE) | rows
        if self.vector_floats is not None:
            added = [element for element in self.vector_floats if element not in rows.get("add", ())]
            for name in _ARITHMETIC:
                kept = [each for each in rows.get(name, ()) if "f" not in each or each in self.vector_floats]
                rows[name] = (*kept, *added)
        if self.gather_bits is not None:
            rows["gather"] = tuple(f"i{bits}" for bits in self.gather_bits)
        if self.has_scatter is not None:
            rows["scatter"] = ("i8", "i16", "i32") if self.has_scatter else ()
        return rows
