"""Pipelines of passes, as `xdsl-opt -p` spells them."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec, parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from ..hardware.errors import AscendError, CompileError, suggest
from ..lowering.pipeline import CompilePass
from ..transforms.bind_sizes import BindSizesPass, parse_bindings
from .source import new_context, universe

_LOWERS = "convert-ascend-to-tiling"
_FINISH = ("tiling-allocate", "tiling-insert-sync")


def parse_passes(pipeline: str) -> list[ModulePass]:
    """Any installed package's passes may be named."""
    try:
        return [_build(spec) for spec in parse_pipeline(pipeline)]
    except ArgSpecParseError as error:
        raise CompileError(f"error: {str(error).strip()}") from None


def spell_passes(passes: Sequence[ModulePass]) -> str:
    return ",".join(str(step.spec()) for step in passes)


def apply_pass(step: ModulePass, module: ModuleOp) -> ModuleOp:
    try:
        step.apply(new_context(), module)
    except (AscendError, MemoryError):
        raise
    except Exception as error:  # other packages' passes raise what they like
        raise CompileError(f"error: {step.name} raised {type(error).__name__}: {error}") from error
    return module


def bound_by(passes: Sequence[ModulePass]) -> dict[str, int]:
    """The sizes that the pipeline itself binds."""
    binders = (step for step in reversed(passes) if isinstance(step, BindSizesPass | CompilePass))
    return parse_bindings([entry for step in binders for entry in step.sizes])


def owed(passes: Sequence[ModulePass], done: int) -> list[ModulePass]:
    """What kernels still need, after the first `done` passes, before the device can run them.

    A pass that has run is never owed again, so that it cannot repair what a later one broke.
    """
    names = [step.name for step in passes]
    missing = [_build(ArgSpec(name, {})) for name in _FINISH if _LOWERS in names and name not in names]
    steps = [step for step in (*passes[done:], *missing) if step.name in _FINISH]
    return sorted(steps, key=lambda step: _FINISH.index(step.name))


def _build(spec: ArgSpec) -> ModulePass:
    known = universe().all_passes
    if spec.name not in known:
        raise CompileError(f"error: there is no pass '{spec.name}'{suggest(spec.name, known)}")
    try:
        return known[spec.name]().from_spec(spec)
    except ValueError as error:
        raise CompileError(f"error: bad options in '{spec}': {error}") from None
