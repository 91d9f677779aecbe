"""The targets of `xdsl-opt`: `-t ascend-run` runs a module on the device, and `-t ascend-c` prints it as Ascend C."""

from abc import ABC
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import IO

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.utils.target import Target

from ..dialects.binding import bind_sizes
from ..dialects.elements import Array, Element
from ..dialects.signature import entry_function
from ..dialects.sizes import spell
from ..dialects.tensor import tensor_type
from ..hardware.errors import InputError
from ..transforms.ascend.bind_sizes import parse_bindings
from .commands.terminal import print_warnings
from .host_memory import require_run_memory
from .program import Program, compile
from .samples import argument_stream, iota_array, random_array, wrap_indices
from .source import load_module

MAX_PRINTED = 4096
"""The elements of a result past which only its edges are printed."""


@dataclass(frozen=True)
class _CompilingTarget(Target, ABC):
    """A target whose options include those of `api.compile`."""

    soc: str | None = None
    function: str | None = None
    sizes: tuple[str, ...] = ()
    cores: int | None = None
    ub_reserve: int | None = None
    optimize: bool = True
    strict: bool = False

    def _compile(self, module: ModuleOp, max_instructions: int | None = None) -> Program:
        return compile(
            module,
            soc=self.soc,
            sizes=parse_bindings(self.sizes),
            cores=self.cores,
            optimize=self.optimize,
            ub_reserve=self.ub_reserve,
            function=self.function,
            max_instructions=max_instructions,
            strict=self.strict,
        )


@dataclass(frozen=True)
class AscendCTarget(_CompilingTarget):
    """Compiles the module unless it is tiling IR already, and prints its kernels and a `main` as one file."""

    name = "ascend-c"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        program = self._compile(module)
        output.write(program.ascend_c)
        print_warnings(program.warnings)


@dataclass(frozen=True)
class RunTarget(_CompilingTarget):
    """Compiles the module unless it is tiling IR already, and runs it on made-up arguments.

    With `inputs=iota` the elements count from 0, going on from one argument to the next. The indices of a gather
    or a scatter wrap round at the end of its table.

    With `inputs=random` they are drawn by `seed`. A result of over 4,096 elements shows only its edges.
    """

    name = "ascend-run"

    inputs: str = "iota"
    seed: int = 0
    check: bool = True
    max_instructions: int | None = None

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        if self.inputs not in ("iota", "random"):
            raise InputError(f"error: inputs must be iota or random, not '{self.inputs}'")
        if self.seed < 0:
            raise InputError(f"error: seed must be 0 or more, not {self.seed}")
        program = self._compile(module, self.max_instructions)
        print_warnings(program.warnings)
        function, sizes = entry_function(load_module(module, self.function)), parse_bindings(self.sizes)
        if sizes:
            bind_sizes(function, sizes)
        require_run_memory(function)
        result = program.run(
            *self._arguments(function), check=self.check, printer=partial(print, file=output)
        )
        for index, array in enumerate(result.outputs):
            print(f"result {index}: {spell(array.shape)} of {Element.of(array)}", file=output)
            print(_spell_values(array), file=output)
        for key, value in asdict(result.report).items():
            if key != "kernels" and (value or key != "assumptions"):
                print(f"{key}: {value:.3f}" if isinstance(value, float) else f"{key}: {value}", file=output)

    def _arguments(self, function: FuncOp) -> Iterator[Array]:
        first = 0
        for argument in function.args:
            tensor, rng = tensor_type(argument), argument_stream(self.seed, argument.index)
            array = iota_array(tensor, first) if self.inputs == "iota" else random_array(rng, tensor)
            first += array.size
            yield wrap_indices(array, argument)


def _spell_values(array: Array) -> str:
    """A row a line, with no padding."""
    return np.array2string(array, 10**9, separator=", ", formatter={"all": str}, threshold=MAX_PRINTED)
