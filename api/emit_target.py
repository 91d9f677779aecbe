"""`xdsl-opt -t ascend-c`: prints a module as Ascend C."""

import sys
from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.target import Target

from ..transforms.ascend.bind_sizes import parse_bindings
from .program import compile


@dataclass(frozen=True)
class AscendCTarget(Target):
    """Compiles the module unless it is tiling IR already, and prints its kernels and a `main` as one file."""

    name = "ascend-c"

    soc: str | None = None
    function: str | None = None
    sizes: tuple[str, ...] = ()
    cores: int | None = None
    ub_reserve: int | None = None
    optimize: bool = True
    strict: bool = False

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        program = compile(
            module,
            soc=self.soc,
            sizes=parse_bindings(self.sizes),
            cores=self.cores,
            optimize=self.optimize,
            ub_reserve=self.ub_reserve,
            function=self.function,
            strict=self.strict,
        )
        output.write(program.ascend_c)
        for line in program.warnings:
            print(line, file=sys.stderr)
