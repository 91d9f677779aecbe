"""Runs the graphs that `torch.compile` captures, on the device as far as it has their ops."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache, partial
from typing import Any

import torch
from torch._dynamo.backends import common
from torch.fx import GraphModule
from xdsl.dialects.builtin import ModuleOp

from ..dialects.interfaces import (
    ElementwiseInterface,
    PiecewiseInterface,
    StridedInterface,
    TensorOpInterface,
)
from ..dialects.locations import spell_location
from ..dialects.signature import functions
from ..hardware.catalog import DEFAULT_SOC, ChipSource, read_chip
from ..hardware.errors import CompileError, suggest
from ..hardware.soc import Soc
from ..interop.graph_builder import GraphBuilder
from ..interop.torch.nodes import source_line
from ..interop.torch.partition import Runner, TorchPart, partition
from ..interop.torch.tensors import TensorLayout
from ..interop.torch.translations import decompositions
from ..interop.unsupported import lacking_type
from .program import Program, compile
from .reports.summary import cause
from .source import print_module
from .torch import RECORD, TorchRun

_MAX_KEPT = 256
"""Compiled parts. Each step of a decoder adds a few, for its new cache length."""
_LARGE_PART = 200
_MAX_LARGE_KEPT = 8
"""A part of more nodes than `_LARGE_PART`, such as a whole `forward`, takes far more memory once compiled."""


@dataclass(frozen=True)
class BackendOptions:
    """The `options` of `torch.compile`. All but `exact` are those of `api.compile` and of a run."""

    soc: ChipSource = DEFAULT_SOC
    cores: int | None = None
    optimize: bool = True
    check: bool = True
    exact: bool = True
    """Leaves to torch the ops, such as `exp` and sums of floats, whose last bit depends on who computes them."""

    def compile(self, module: ModuleOp | str) -> Program:
        return compile(module, soc=self.soc, cores=self.cores, optimize=self.optimize)


def compile_graph(
    module: GraphModule, examples: Sequence[Any], options: Mapping[str, Any]
) -> Callable[..., Any]:
    """Torch first turns the graph into ATen ops that mutate nothing, and derives the backward graph."""
    known = [each.name for each in fields(BackendOptions)]
    for name in options:
        if name not in known:
            hint = suggest(name, known)
            raise CompileError(f"error: there is no option '{name}' among {', '.join(known)}{hint}")
    chosen = BackendOptions(**options)
    chosen = replace(chosen, soc=read_chip(chosen.soc))
    # A bad option must be an error here, and not a reason to leave each part to torch.
    soc = chosen.compile(GraphBuilder("options").finish([])).soc
    aot_autograd: Any = common.aot_autograd  # pyright: ignore[reportUnknownMemberType]
    # A decomposition rounds differently from the op that it replaces.
    table = None if chosen.exact else decompositions()
    return aot_autograd(fw_compiler=partial(_compile_aten, chosen, soc), decompositions=table)(
        module, examples
    )


def _compile_aten(
    options: BackendOptions, soc: Soc, module: GraphModule, _: Sequence[Any]
) -> Callable[[list[Any]], Any]:
    mixed, left = partition(
        module, partial(_obstacle, options, soc), options.exact, partial(_runner, options)
    )

    def run(arguments: list[Any]) -> Any:
        RECORD.left_to_torch.update(left)
        return mixed(*arguments)

    run._boxed_call = True  # pyright: ignore[reportFunctionMemberAccess]
    return run


def _obstacle(options: BackendOptions, soc: Soc, module: ModuleOp) -> str | None:
    """Elementwise ops, layout ops and joins always compile. For any other op, the compiler is asked."""
    if problem := lacking_type(module, soc):
        return problem
    computing = (op for op in module.walk() if isinstance(op, TensorOpInterface) and op.operands)
    if all(isinstance(op, ElementwiseInterface | StridedInterface | PiecewiseInterface) for op in computing):
        return None
    for op in module.walk():  # without names, the same op in another layer has the same text
        for value in op.results:
            value.name_hint = None
    for function in functions(module):
        function.arg_attrs = None
        for value in function.args:
            value.name_hint = None
    return _compile_error(options, print_module(module))


@lru_cache(maxsize=_MAX_KEPT)
def _compile_error(options: BackendOptions, text: str) -> str | None:
    try:
        options.compile(text)
    except CompileError as error:
        return cause(error)
    return None


def _runner(options: BackendOptions, part: TorchPart) -> Runner:
    specialise = _specialise_large if len(part.nodes) > _LARGE_PART else _specialise_small

    def run_part(*inputs: torch.Tensor | int) -> Sequence[torch.Tensor]:
        layouts = tuple(each if isinstance(each, int) else TensorLayout.of(each) for each in inputs)
        return specialise(options, part, layouts)(*inputs)

    return run_part


def _specialise(options: BackendOptions, part: TorchPart, inputs: tuple[TensorLayout | int, ...]) -> Runner:
    try:
        module, outputs = part.translate(inputs, options.exact)
        program = options.compile(module)
    except CompileError as error:
        warnings.warn(f"torch runs a part that xdsl_ascend cannot compile:\n{error}", stacklevel=1)
        return partial(_run_in_torch, part, f"its part fails: {cause(error)}")
    line = source_line(part.outputs[-1])
    place = (line and spell_location(line)) or part.outputs[-1].name
    record = partial(TorchRun, part.ops, place, print_module(module, locations=True))

    def run(*given: torch.Tensor | int) -> Sequence[torch.Tensor]:
        tensors = [each for each in given if isinstance(each, torch.Tensor)]
        result = program.run(*(TensorLayout.of(each).read(each) for each in tensors), check=options.check)
        RECORD.runs.append(record(result.report))
        return list(map(TensorLayout.holding, outputs, result.outputs))

    return run


_specialise_small = lru_cache(_MAX_KEPT)(_specialise)
_specialise_large = lru_cache(_MAX_LARGE_KEPT)(_specialise)


def _run_in_torch(part: TorchPart, reason: str, *inputs: torch.Tensor | int) -> Sequence[torch.Tensor]:
    RECORD.left_to_torch.update((op, reason) for op in part.ops)
    values = part.interpret(inputs)
    return [values[node] for node in part.outputs]
