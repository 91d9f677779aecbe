"""Pipelines of passes, as `xdsl-opt -p` spells them."""

from collections.abc import Iterable, Iterator, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec, parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from ...dialects.target import target
from ...hardware.errors import AscendError, CompileError, suggest
from ...lowering.fusion_to_tiling.conversion import FusionToTilingPass
from ...lowering.pipeline import AscendToTilingPass, CompilePass
from ...transforms.ascend.bind_sizes import BindSizesPass, parse_bindings
from ...transforms.tiling.allocate import AllocatePass
from ...transforms.tiling.insert_sync import InsertSyncPass
from ..parameters import one_or_many
from ..source import new_context, universe


def parse_passes(pipeline: str | Iterable[str | ModulePass]) -> list[ModulePass]:
    """Any installed package's passes may be named."""
    passes: list[ModulePass] = []
    try:
        for each in one_or_many(pipeline):
            if not isinstance(each, str | ModulePass):
                raise CompileError(f"error: a pipeline holds text and instances of passes, not {each!r}")
            passes += map(_build, parse_pipeline(each)) if isinstance(each, str) else [each]
    except ArgSpecParseError as error:
        raise CompileError(f"error: {str(error).strip()}") from None
    return passes


def split_compile_pass(passes: Iterable[ModulePass], module: ModuleOp) -> Iterator[ModulePass]:
    """The passes, with `ascend-compile` as those that it consists of. Its chip is recorded on `module`."""
    soc: str | None = None
    for step in passes:
        soc = getattr(step, "soc", None) or soc  # an earlier pass may be the one that names the chip
        if isinstance(step, CompilePass):
            if step.sizes:
                yield BindSizesPass(step.sizes)
            yield from step.passes(target(module, soc, step.ub_reserve))
        else:
            yield step


def apply_pass(step: ModulePass, module: ModuleOp) -> ModuleOp:
    try:
        step.apply(new_context(), module)
    except (AscendError, MemoryError):
        raise
    except Exception as error:  # other packages' passes raise what they like
        raise CompileError(f"error: {step.name} raised {type(error).__name__}: {error}") from error
    return module


def sizes_bound_by(passes: Sequence[ModulePass]) -> dict[str, int]:
    """The sizes that the pipeline itself binds."""
    binders = (step for step in reversed(passes) if isinstance(step, BindSizesPass))
    return parse_bindings([entry for step in binders for entry in step.sizes])


def finishing_passes(passes: Sequence[ModulePass], done: int) -> list[ModulePass]:
    """What kernels still need, after the first `done` passes, before the device can run them.

    A pass that has run is not repeated, so that it cannot repair what a later one broke.
    """
    lowers = any(isinstance(step, AscendToTilingPass | FusionToTilingPass) for step in passes)
    steps: list[ModulePass] = []
    for kind in (AllocatePass, InsertSyncPass):
        if not any(isinstance(step, kind) for step in passes[:done]):
            steps += [step for step in passes if isinstance(step, kind)][:1] or [kind()] * lowers
    return steps


def _build(spec: ArgSpec) -> ModulePass:
    known = universe().all_passes
    if spec.name not in known:
        raise CompileError(f"error: there is no pass '{spec.name}'{suggest(spec.name, known)}")
    try:
        return known[spec.name]().from_spec(spec)
    except ValueError as error:
        raise CompileError(f"error: bad options in '{spec}': {error}") from None
