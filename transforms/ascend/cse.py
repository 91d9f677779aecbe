"""`ascend-cse`: merges duplicate ops, also where their results differ in `origin`.

    %a = ascend.neg %x
    %b = ascend.neg %x          =>      %a = ascend.neg %x
    %c = ascend.add %a, %b              %c = ascend.add %a, %a

An op changes what counts as its duplicate, or refuses to merge, through `CseInterface`.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern
from xdsl.rewriter import Rewriter
from xdsl.traits import is_side_effect_free

from ...dialects.ascend import WindowOp
from ...dialects.interfaces import (
    DONT_TOUCH,
    PART_OF,
    SUBGRAPH,
    CseInterface,
    PiecewiseInterface,
    TensorOpInterface,
    dont_touch,
    subgraph,
)
from ...dialects.locations import place
from ...dialects.sizes import Size, spell
from ...dialects.tensor import TensorType
from ..remarks import Remarks
from .substitution import Substitution


def key(op: Operation) -> Hashable:
    """Equal for two ops exactly when they are duplicates. xDSL's floats already compare by their bits."""
    inputs = op.cse_key() if isinstance(op, CseInterface) else None
    if inputs is None:
        inputs = tuple(op.operands), frozenset(op.properties.items())
    attributes = frozenset(
        item for item in op.attributes.items() if item[0] not in (SUBGRAPH, DONT_TOUCH, PART_OF)
    )
    return op.parent, op.name, inputs, attributes, subgraph(op), *map(_without_origin, op.result_types)


def exemption(op: Operation) -> str | None:
    """The reason that `op` can neither be replaced by a duplicate nor replace one, if there is a reason."""
    if isinstance(op, CseInterface) and (reason := op.why_not_merged()):
        return reason
    if dont_touch(op):
        return "it is dont_touch"
    returns = [isinstance(reader, ReturnOp) for reader in _readers(op)]
    return "it is only returned" if returns and all(returns) else None


@dataclass
class MergeDuplicates(RewritePattern):
    """Replaces each op with its first duplicate, the survivor. It must visit every op once, in program order."""

    remarks: Remarks
    merged: set[Operation] = field(default_factory=set[Operation])
    survivors: dict[Hashable, Operation] = field(default_factory=dict[Hashable, Operation])
    exempt: dict[Hashable, Operation] = field(default_factory=dict[Hashable, Operation])
    """The first exempt op with each key. Only the remarks need it."""
    private_inputs: dict[Operation, set[SSAValue]] = field(default_factory=dict[Operation, set[SSAValue]])
    """The operands of each join with private inputs, including those that earlier merges will give it."""
    substitution: Substitution = field(default_factory=Substitution)

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        self.substitution.apply(op, rewriter)
        if not _only_computes(op):
            return
        if reason := exemption(op):
            if self.remarks.enabled:
                first = self.survivors.get(key(op)) or self.exempt.setdefault(key(op), op)
                self._keep(op, first, reason)
        elif (survivor := self.survivors.setdefault(key(op), op)) is op:
            if self.remarks.enabled and (first := self.exempt.get(key(op))):
                self._keep(op, first, f"that one cannot be the survivor ({exemption(first)})")
        elif reason := self._obstacle(op, survivor):
            self._keep(op, survivor, reason)
        else:
            self._merge(op, survivor)

    def _obstacle(self, op: Operation, survivor: Operation) -> str | None:
        """Which of its readers keeps `op` from merging, if any."""
        for old, new in zip(op.results, survivor.results, strict=True):
            moves = _origin(old) != _origin(new)
            for reader in (use.operation for use in old.uses):
                if isinstance(reader, ReturnOp):
                    return "the function returns it, and each output needs its own buffer"
                if moves and (dont_touch(reader) or not isinstance(reader, WindowOp)):
                    kind = f"dont_touch {reader.name}" if isinstance(reader, WindowOp) else reader.name
                    return f"the {kind} at {place(reader)} cannot follow it {_shift(old, new)}"
                if new in self._private_inputs(reader):
                    return f"the no_reuse_inputs concat at {place(reader)} would hold one value twice"
        return None

    def _merge(self, op: Operation, survivor: Operation) -> None:
        pairs = list(zip(op.results, survivor.results, strict=True))
        for old, new in pairs:
            self.substitution.replace(old, new)
            for use in old.uses:
                self._private_inputs(use.operation).add(new)
        self.merged.add(op)
        if self.remarks.enabled:
            shifts = "".join(
                f"; its readers move {_shift(a, b)}" for a, b in pairs if _origin(a) != _origin(b)
            )
            self.remarks.emit(op, f"{op.name} merged into its duplicate at {place(survivor)}{shifts}")

    def _keep(self, op: Operation, duplicate: Operation, reason: str) -> None:
        if duplicate is not op:
            self.remarks.emit(op, f"{op.name} kept beside its duplicate at {place(duplicate)}: {reason}")

    def _private_inputs(self, reader: Operation) -> set[SSAValue]:
        if not (isinstance(reader, PiecewiseInterface) and reader.has_private_inputs):
            return set()
        if reader not in self.private_inputs:
            self.private_inputs[reader] = set(reader.operands)
        return self.private_inputs[reader]


@dataclass(frozen=True)
class CsePass(ModulePass):
    """Merges duplicates, and chains of them, in one forward walk. Then dead ops are removed.

    Two ops are *duplicates* if they agree in name, operands, attributes, `subgraph` and result types, `origin`
    apart. Floats and constants compare by their bits, so 0.0 is not -0.0. Two `assemble` ops compare as sets of
    pieces, each with its offset from the origin. The first duplicate that may survive does, and its result `i`
    replaces result `i` of the others. If the origins differ, each reader's `from` moves by the difference. These
    are never merged:

    - A `view`, as it moves no data.
    - A `move` out of `l1`: holding a small L0 buffer for longer costs more than the copy.
    - A `ub2ub`, or an op whose merging would put one value twice into a `no_reuse_inputs` concat. That would undo
      `ascend-unify-concat-inputs`.
    - A `dont_touch` op. Its operand may still be replaced, unless that would change its `from`.
    - An op whose result is returned, as each output needs its own buffer. It may be the survivor if something
      else reads it too.
    - An op with another origin than the survivor's, if anything but `view`, `copy_in` or `move` reads it. Only
      those can follow an origin.
    """

    name = "ascend-cse"

    remarks: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        remarks = Remarks(self.name, self.remarks)
        pattern = MergeDuplicates(remarks)
        PatternRewriteWalker(pattern, apply_recursively=False).rewrite_module(op)
        for dead in reversed(_remove_dead_ops(op)):
            if dead not in pattern.merged:
                remarks.emit(dead, f"{dead.name} removed: no result depends on it")


def _remove_dead_ops(module: ModuleOp) -> list[Operation]:
    removed: list[Operation] = []
    for op in list(module.walk(reverse=True)):
        if not any(result.uses for result in op.results) and _only_computes(op) and not dont_touch(op):
            Rewriter.erase_op(op)
            removed.append(op)
    return removed


def _only_computes(op: Operation) -> bool:
    """Whether the op has no effect besides its results. That holds for every op on immutable tensors."""
    if not op.results or op.regions:
        return False
    return isinstance(op, TensorOpInterface) or is_side_effect_free(op)


def _readers(op: Operation) -> Iterator[Operation]:
    return (use.operation for result in op.results for use in result.uses)


def _without_origin(kind: Attribute) -> Hashable:
    return (kind.extents, kind.element, kind.memory, kind.valid) if isinstance(kind, TensorType) else kind


def _origin(value: SSAValue) -> tuple[Size, ...]:
    return value.type.origin if isinstance(value.type, TensorType) else ()


def _shift(old: SSAValue, new: SSAValue) -> str:
    return f"from origin {spell(_origin(old))} to {spell(_origin(new))}"
