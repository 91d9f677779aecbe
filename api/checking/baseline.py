"""Holds what a program gave before any pass ran, to compare later versions of it with."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import TypeAlias

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ...dialects.binding import bind_sizes
from ...dialects.elements import Array
from ...dialects.signature import entry_function
from ...dialects.tiling import is_lowered
from ...hardware.errors import AscendError
from ...interpreter import reference
from ..arguments import Signature
from ..host_memory import require_run_memory
from ..program import compile
from ..samples import wrap_indices
from .comparison import first_difference, result_tolerances
from .trials import EDGE_VALUES, Sample, samples

_Runner: TypeAlias = Callable[[Sequence[Array]], Sequence[Array]]


@dataclass(frozen=True)
class Mismatch:
    cause: str
    sample: Sample | None
    """None if the program is wrong whatever its inputs."""


@dataclass(frozen=True, eq=False)
class Baseline:
    """The original's results under one binding of its sizes."""

    sizes: Mapping[str, int]
    runs: Sequence[tuple[Sample, Sequence[Array]]]
    tolerances: Sequence[float]
    """One for each result. They come from the original, so that no pass can excuse itself."""

    @staticmethod
    def of(module: ModuleOp, sizes: Mapping[str, int], seed: int, given: Mapping[int, Array]) -> Baseline:
        """`module` has `sizes` bound already."""
        function = entry_function(module)
        require_run_memory(function)
        run, types = _runner(module), Signature.of(function).types
        drawn = (_with_valid_indices(sample, function, given) for sample in samples(types, seed, given))
        runs = [(sample, run(sample.inputs)) for sample in drawn]
        return Baseline(sizes, runs, result_tolerances(function))

    def compare(self, module: ModuleOp) -> Mismatch | None:
        sample = None
        try:
            run = _runner(module)
            for sample, expected in self.runs:
                actual = run(sample.inputs)
                if len(actual) != len(expected):
                    return Mismatch(f"there are {len(actual)} results, but should be {len(expected)}", None)
                if difference := first_difference(actual, expected, self._tolerances_for(sample)):
                    return Mismatch(str(difference), sample)
        except AscendError as error:
            return Mismatch(str(error), sample)
        return None

    def _tolerances_for(self, sample: Sample) -> Sequence[float]:
        """Whether a sum of edge values overflows or cancels depends on its order, so no tolerance would do."""
        if sample.kind == EDGE_VALUES:
            return [inf if tolerance else 0.0 for tolerance in self.tolerances]
        return self.tolerances


def bound_copy(module: ModuleOp, sizes: Mapping[str, int]) -> ModuleOp:
    """A copy with these numbers for their names."""
    copy = module.clone()
    if sizes:
        bind_sizes(entry_function(copy), sizes)
    return copy


def _with_valid_indices(sample: Sample, function: FuncOp, given: Mapping[int, Array]) -> Sample:
    pairs = enumerate(zip(sample.inputs, function.args, strict=True))
    return Sample(sample.kind, tuple(x if at in given else wrap_indices(x, arg) for at, (x, arg) in pairs))


def _runner(module: ModuleOp) -> _Runner:
    if is_lowered(module):
        program = compile(module)
        return lambda inputs: program.run(*inputs, printer=lambda line: None).outputs
    function = entry_function(module)
    signature = Signature.of(function)
    return lambda inputs: reference.evaluate(module, function, signature.match(inputs, {})[0])
