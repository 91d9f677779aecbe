"""Finds the first pass of a pipeline that changes a program's results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.passes import ModulePass

from ...dialects.elements import Array
from ...dialects.signature import entry_function
from ...dialects.target import target
from ...dialects.tiling import is_lowered
from ...hardware.catalog import ChipSource
from ...hardware.errors import AscendError, CompileError, InputError
from ...interpreter.reference import has_meaning
from ..arguments import Signature, no_argument
from ..host_memory import within_host_limits
from ..parameters import checked_mapping, checked_whole
from ..source import Source, load_module, print_module, verify
from .baseline import Baseline, Mismatch, bound_copy
from .pipelines import apply_pass, finishing_passes, parse_passes, sizes_bound_by, split_compile_pass
from .trials import bindings, spell_sizes


class Outcome(Enum):
    """What became of the program in one pass, from the least news to the most."""

    UNCHANGED = "left the program as it was"
    EQUAL = "same results on the reference interpreter"
    EQUAL_ON_DEVICE = "same results on the device"
    NOT_COMPARED = "not compared: neither interpreter runs this form"
    FAILED = "FAILED"


@dataclass(frozen=True)
class Failure:
    """The first pass at fault. The same check fails in the same way when it is given these `sizes`."""

    pass_name: str
    cause: str
    """The element and both values, a device fault, or a verifier's message."""
    sizes: Mapping[str, int]
    inputs: tuple[Array, ...] | None
    """None if the program is wrong whatever its inputs."""

    def __str__(self) -> str:
        sizes = f" with {spell_sizes(self.sizes)}" if self.sizes else ""
        return f"after {self.pass_name}{sizes}: {self.cause}"


@dataclass(frozen=True)
class Verdict:
    """True if no pass changed a result."""

    outcomes: tuple[tuple[str, Outcome], ...]
    """Each pass that ran, by name."""
    bindings: tuple[Mapping[str, int], ...]
    runs: int
    """The sets of inputs that were drawn, over all bindings."""
    failure: Failure | None

    def __bool__(self) -> bool:
        return self.failure is None


@within_host_limits
def check(
    source: Source,
    pipeline: str | Sequence[str | ModulePass] = "ascend-compile",
    *,
    soc: ChipSource | None = None,
    sizes: Mapping[str, int] | None = None,
    seed: int = 0,
    function: str | None = None,
    inputs: Mapping[str, Array] | None = None,
) -> Verdict:
    """Runs the passes one by one, and after each compares the program's results with the original's.

    Names that `sizes` leaves open get several values. A pass that refuses the program raises `CompileError`.
    `inputs` fixes arguments by name, such as indices that must be in range. Their shapes bind sizes.

    `pipeline` is text as for `xdsl-opt`, or a list of passes and their names.
    """
    seed = checked_whole("seed", seed, 0, error=InputError)
    module = load_module(source, function)
    target(module, soc)
    passes = list(split_compile_pass(parse_passes(pipeline), module))
    if not passes:
        raise CompileError("error: the pipeline has no pass to check")
    baselines = _baselines(module, passes, sizes, seed, checked_mapping("inputs", inputs, "arrays"))
    versions = dict.fromkeys(baselines, module)
    outcomes: list[tuple[str, Outcome]] = []
    failure = None
    for done, step in enumerate(passes, 1):
        before, versions = versions, _apply(step, versions)
        outcome, failure = _judge(before, versions, passes, done)
        outcomes.append((step.name, outcome))
        if failure:
            break
    if not failure and (op := next(filter(None, map(_uninterpretable_op, versions.values())), None)):
        raise CompileError(f"error: the pipeline's result cannot be compared: no interpreter runs {op}")
    runs = sum(len(baseline.runs) for baseline in baselines)
    return Verdict(tuple(outcomes), tuple(baseline.sizes for baseline in baselines), runs, failure)


def _baselines(
    module: ModuleOp,
    passes: Sequence[ModulePass],
    sizes: Mapping[str, int] | None,
    seed: int,
    inputs: Mapping[str, Array],
) -> list[Baseline]:
    """One for each binding under which the original is a valid program."""
    signature = Signature.of(entry_function(module))
    given, fixed = signature.checked_sizes(sizes), signature.checked_sizes(sizes_bound_by(passes))
    arrays: dict[int, Array] = {}
    for name, array in inputs.items():
        if name not in signature.names:
            raise InputError(f"error: {no_argument(name, signature.names)}")
        index = signature.names.index(name)
        arrays[index] = signature.as_array(index, array)
    given = signature.bind(arrays, given) if arrays else given
    for name in given.keys() & fixed.keys():
        if given[name] != fixed[name]:
            raise CompileError(f"error: size '{name}' is {given[name]}, but a pass binds it to {fixed[name]}")
    left_open = sorted(signature.size_names - given.keys() - fixed.keys())
    baselines: list[Baseline] = []
    refusals: list[CompileError] = []
    for chosen in bindings(left_open):
        try:
            original = bound_copy(module, binding := given | fixed | chosen)
        except CompileError as error:
            refusals.append(error)
        else:
            baselines.append(
                Baseline.of(_completed(original, finishing_passes(passes, 0)), binding, seed, arrays)
            )
    if not baselines:
        hint = f"\nnote: no small sizes suit this program; give {', '.join(left_open)} with --size or sizes="
        raise CompileError(f"{refusals[0]}{hint if left_open else ''}")
    return baselines


def _apply(step: ModulePass, versions: Mapping[Baseline, ModuleOp]) -> dict[Baseline, ModuleOp]:
    """Sizes stay symbolic, in one module for all bindings, until a pass refuses them as the lowering does."""
    after: dict[Baseline, ModuleOp] = {}
    for module in dict.fromkeys(versions.values()):
        sharing = [baseline for baseline in versions if versions[baseline] is module]
        try:
            after |= dict.fromkeys(sharing, apply_pass(step, module.clone()))
        except CompileError:
            if _uninterpretable_op(module) or not Signature.of(entry_function(module)).size_names:
                raise
            after |= {baseline: apply_pass(step, bound_copy(module, baseline.sizes)) for baseline in sharing}
    return after


def _judge(
    before: Mapping[Baseline, ModuleOp],
    after: Mapping[Baseline, ModuleOp],
    passes: Sequence[ModulePass],
    done: int,
) -> tuple[Outcome, Failure | None]:
    found = {Outcome.UNCHANGED}
    for baseline, module in after.items():
        result = _compare(before[baseline], module, baseline, finishing_passes(passes, done))
        if isinstance(result, Mismatch):
            inputs = result.sample and result.sample.inputs
            return Outcome.FAILED, Failure(passes[done - 1].name, result.cause, baseline.sizes, inputs)
        found.add(result)
    return max(found, key=list(Outcome).index), None


def _compare(
    before: ModuleOp, after: ModuleOp, baseline: Baseline, finishing: Sequence[ModulePass]
) -> Outcome | Mismatch:
    try:
        verify(after)
        if print_module(before) == print_module(after):
            return Outcome.UNCHANGED
        if _uninterpretable_op(after):
            return Outcome.NOT_COMPARED
        module = bound_copy(after, baseline.sizes)
    except AscendError as error:
        return Mismatch(f"the program is not valid: {error}", None)
    equal = Outcome.EQUAL_ON_DEVICE if is_lowered(module) else Outcome.EQUAL
    return baseline.compare(_completed(module, finishing)) or equal


def _completed(module: ModuleOp, finishing: Sequence[ModulePass]) -> ModuleOp:
    for step in finishing if is_lowered(module) else ():
        apply_pass(step, module)
    return module


def _uninterpretable_op(module: ModuleOp) -> str | None:
    """The name of an op that keeps both interpreters from running the module, if there is one."""
    if is_lowered(module):
        return None
    bodies = (op.body.ops if isinstance(op, FuncOp) else [op] for op in module.ops)
    ops = (op for body in bodies for op in body if not isinstance(op, ReturnOp))
    return next((op.name for op in ops if not has_meaning(op)), None)
