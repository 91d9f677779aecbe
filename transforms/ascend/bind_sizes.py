"""`ascend-bind-sizes`: replaces the names of sizes with numbers. With `sizes="n=8"`:

%y = ascend.neg %x : !ascend.tensor<[2*n, m], f32>     =>     %y = ascend.neg %x : !ascend.tensor<[16, m], f32>
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.binding import bind_sizes, size_names
from ...dialects.locations import placing_errors
from ...dialects.signature import functions
from ...hardware.errors import CompileError, suggest
from .inline import inline_calls


@dataclass(frozen=True)
class BindSizesPass(ModulePass):
    """Replaces names with numbers and verifies again: `ascend-bind-sizes{sizes="n=8,m=3"}`."""

    name = "ascend-bind-sizes"

    sizes: tuple[str, ...] = ()

    @placing_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not (values := parse_bindings(self.sizes)):
            return
        inline_calls(op)  # a call would stop verifying between the binding of its caller and of its callee
        used = {function: size_names(function) for function in functions(op)}
        check_names(values, set[str]().union(*used.values()))
        for function, names in used.items():
            if names:
                bind_sizes(function, {name: values[name] for name in names & values.keys()})


def parse_bindings(entries: Sequence[str]) -> dict[str, int]:
    """Entries such as `n=8`, several of which may share a string, with commas between."""
    values: dict[str, int] = {}
    for entry in (part for text in entries for part in text.split(",") if part.strip()):
        name, _, number = map(str.strip, entry.partition("="))
        if not (name and number.isascii() and number.isdigit() and len(number) < 20):
            raise CompileError(f"error: a size is given as NAME=N with a whole N of 0 or more, not '{entry}'")
        values[name] = int(number)
    return values


def check_names(values: Mapping[str, object], known: set[str]) -> None:
    for name in map(str, values):
        if name not in known:
            listed = f"its sizes are {', '.join(sorted(known))}" if known else "all its sizes are numbers"
            raise CompileError(
                f"error: the program has no size '{name}': {listed}{suggest(name, sorted(known))}"
            )
