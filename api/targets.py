"""`xdsl-opt -t ascend-run`: runs a module on the device and prints what FileCheck can match."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import IO

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.target import Target

from ..dialects.elements import Array, Element
from ..dialects.signature import entry_function
from ..dialects.sizes import spell
from ..hardware.errors import InputError
from ..transforms.ascend.bind_sizes import parse_bindings
from .arguments import Signature
from .host_memory import require_run_memory
from .program import compile
from .samples import argument_stream, iota_array, random_array

MAX_PRINTED = 4096
"""The elements of a result past which only its edges are printed."""


@dataclass(frozen=True)
class RunTarget(Target):
    """Compiles the module unless it is tiling IR already, and runs it on made-up arguments.

    With `inputs=iota` the elements count from 0, going on from one argument to the next.
    """

    name = "ascend-run"

    soc: str | None = None
    function: str | None = None
    sizes: tuple[str, ...] = ()
    inputs: str = "iota"
    seed: int = 0
    cores: int | None = None
    ub_reserve: int | None = None
    optimize: bool = True
    check: bool = True
    strict: bool = False
    max_instructions: int | None = None

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        if self.inputs not in ("iota", "random"):
            raise InputError(f"error: inputs must be iota or random, not '{self.inputs}'")
        if self.seed < 0:
            raise InputError(f"error: seed must be 0 or more, not {self.seed}")
        sizes = parse_bindings(self.sizes)
        program = compile(
            module,
            soc=self.soc,
            sizes=sizes,
            cores=self.cores,
            optimize=self.optimize,
            ub_reserve=self.ub_reserve,
            function=self.function,
            max_instructions=self.max_instructions,
            strict=self.strict,
        )
        for line in program.warnings:
            print(line, file=sys.stderr)
        require_run_memory(entry_function(module, self.function), sizes)
        result = program.run(
            *self._arguments(program.signature, sizes), check=self.check, printer=partial(print, file=output)
        )
        for index, array in enumerate(result.outputs):
            print(f"result {index}: {spell(array.shape)} of {Element.of(array)}", file=output)
            print(_spell_values(array), file=output)
        for key, value in asdict(result.report).items():
            if key != "kernels" and (value or key != "assumptions"):
                print(f"{key}: {value:.3f}" if isinstance(value, float) else f"{key}: {value}", file=output)

    def _arguments(self, signature: Signature, sizes: Mapping[str, int]) -> Iterator[Array]:
        first = 0
        for index in range(len(signature.types)):
            tensor, rng = signature.bound_type(index, sizes), argument_stream(self.seed, index)
            array = iota_array(tensor, first) if self.inputs == "iota" else random_array(rng, tensor)
            first += array.size
            yield array


def _spell_values(array: Array) -> str:
    """A row a line, with no padding."""
    return np.array2string(array, 10**9, separator=", ", formatter={"all": str}, threshold=MAX_PRINTED)
