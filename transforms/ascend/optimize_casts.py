"""`ascend-optimize-casts`: moves a cast from after a concat to before it, so that less is moved or converted.

    %c = ascend.concat %a, %b dim 1 : f32               %p = ascend.cast %a : f32 -> f16
    %y = ascend.cast %c : f32 -> f16            =>      %q = ascend.cast %b : f32 -> f16
                                                        %y = ascend.concat %p, %q dim 1 : f16

An input that was itself cast from the new type loses both casts, if that changes no value.
"""

from dataclasses import dataclass, field, replace
from functools import cache

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern
from xdsl.rewriter import Rewriter

from ...dialects.ascend import CastOp, ConcatOp
from ...dialects.casts import Rounding, all_values, cast
from ...dialects.comparison import differing, edge_values
from ...dialects.elements import Element
from ...dialects.interfaces import StridedInterface, dont_touch, is_load, subgraph
from ...dialects.layout import Layout
from ...dialects.locations import place, placing_errors
from ...dialects.sizes import Proof, Size, spell
from ...dialects.target import target
from ...dialects.tensor import tensor_type
from ...hardware.errors import CompileError, suggest
from ...hardware.units import Memory
from ..remarks import Remarks
from .concat_rules import ALIGNMENT, Row, gather_obstacle
from .substitution import Substitution

ALGORITHMS = ("transpose", "gather")


def discontinuities(layout: Layout) -> int:
    """Counts the axes, apart from the first, whose stride leaves a gap after the axes inside them."""
    count = 0
    expected: Size = 1
    for extent, stride in zip(layout.shape[:0:-1], layout.strides[:0:-1], strict=True):
        if extent != 1 and stride != 0:
            count += stride != expected
            expected = stride * extent
    return count


@dataclass(frozen=True)
class GappedLoad:
    """A load with more than one discontinuity."""

    op: Operation
    layout: Layout


class UpstreamLoads:
    """Tracks which ops depend on a `GappedLoad`. It must visit the ops in program order."""

    def __init__(self) -> None:
        self._layouts: dict[SSAValue, Layout] = {}
        self._gapped: dict[object, GappedLoad] = {}

    def gapped(self, op: Operation) -> GappedLoad | None:
        return self._gapped.get(op)

    def visit(self, op: Operation) -> None:
        if isinstance(op, StridedInterface) and tensor_type(op.operands[0]).memory is Memory.GM:
            shapes = [tensor_type(result).extents for result in op.results]
            if layouts := op.restride(self._layout(op.operands[0]), shapes):
                self._layouts.update(zip(op.results, layouts, strict=True))
        if is_load(op):
            if discontinuities(layout := self._layout(op.results[0])) > 1:
                self._gapped[op] = GappedLoad(op, layout)
        elif load := next(filter(None, (self._gapped.get(value.owner) for value in op.operands)), None):
            self._gapped[op] = load

    def _layout(self, value: SSAValue) -> Layout:
        return self._layouts.get(value) or Layout.dense(tensor_type(value).extents)


@dataclass(frozen=True)
class Leave:
    reason: str


@dataclass(frozen=True)
class Rewrite:
    reason: str


def cast_after(concat: ConcatOp) -> CastOp | None:
    """The cast that is the only reader of `concat`, if the pass may move it."""
    after = concat.result.get_user_of_unique_use()
    if not isinstance(after, CastOp) or concat.result.type.memory is not Memory.UB:
        return None
    if subgraph(concat) != subgraph(after) or dont_touch(concat) or dont_touch(after):
        return None
    return after if concat.no_reuse_inputs is None else None


def decide(
    concat: ConcatOp, after: CastOp, algorithm: str, allow_lossy: bool, gapped: GappedLoad | None
) -> Leave | Rewrite:
    """What to do with a candidate. `gapped` is a load upstream with more than one discontinuity."""
    source, to = concat.result.type.element, after.result.type.element
    if to.bits < source.bits:
        narrower = f"{to} is narrower than {source}"
        if algorithm == "transpose":
            return Rewrite(narrower)
        if not (lost := lost_alignment(concat, to)):
            return Rewrite(f"{narrower}, and no row loses its alignment")
        if obstacle := gather_obstacle(concat):
            return Leave(f"{lost}, and the concat cannot gather: {obstacle}")
        return Rewrite(f"{narrower}, and the concat can gather")
    wider = f"{to} is not narrower than {source}"
    if algorithm == "transpose":
        return Leave(f"{wider}, and a transpose's cost grows with the bytes")
    for index, value in enumerate(concat.inputs):
        if not (before := reverse_cast(value, after)):
            return Leave(f"{wider}, and input {index} is not a cast from {to}")
        if not (allow_lossy or cancels(before, after)):
            return Leave(f"{wider}, and input {index} does not cancel: {to} through {source} changes values")
    if gapped:
        return Leave(
            f"{wider}, and the load at {place(gapped.op)} has {discontinuities(gapped.layout)} discontinuities: "
            f"extents {spell(gapped.layout.shape)}, strides {spell(gapped.layout.strides)}"
        )
    return Rewrite("every input is a reverse cast that cancels")


def lost_alignment(concat: ConcatOp, to: Element) -> str | None:
    """Describes the first input whose row may be aligned now and unaligned in `to`, if there is one."""
    for index, value in enumerate(concat.inputs):
        row = Row.of(value, concat.axis)
        if row.aligned is not Proof.NO and (new := replace(row, element=to)).aligned is not Proof.YES:
            return f"input {index} may lose its alignment to {ALIGNMENT}, from rows of {row} to {new}"
    return None


def reverse_cast(value: SSAValue, after: CastOp) -> CastOp | None:
    """The cast that gives the concat input `value`, if it is from the type that `after` casts to."""
    before = value.owner
    if isinstance(before, CastOp) and tensor_type(before.input).element is after.result.type.element:
        return before
    return None


def cancels(before: CastOp, after: CastOp) -> bool:
    """Whether the two casts, one after the other, return every value unchanged."""
    return _round_trips(*((op.result.type.element, op.rounding, op.saturates) for op in (before, after)))


@cache
def _round_trips(
    there: tuple[Element, Rounding | None, bool], back: tuple[Element, Rounding | None, bool]
) -> bool:
    element = back[0]
    try:
        # A cast that changes any value of a wider type changes one at an end of its range or precision.
        values = all_values(element) if element.bits <= 16 else edge_values(element)
        return not differing(values, cast(cast(values, *there), *back)).any()
    except CompileError:  # the optional package for one of the types is missing, so there is no proof
        return False


@dataclass
class CastBeforeConcat(RewritePattern):
    """Applies `decide`. It must visit every op once, in program order; the casts in `moved` are then dead."""

    algorithm: str
    allow_lossy: bool
    remarks: Remarks
    moved: list[CastOp] = field(default_factory=list[CastOp])
    substitution: Substitution = field(default_factory=Substitution)
    loads: UpstreamLoads = field(default_factory=UpstreamLoads)

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        self.substitution.apply(op, rewriter)
        if self.algorithm == "gather":
            self.loads.visit(op)
        if not isinstance(op, ConcatOp) or not (after := cast_after(op)):
            return
        decision = decide(op, after, self.algorithm, self.allow_lossy, self.loads.gapped(op))
        if isinstance(decision, Leave):
            self.remarks.emit(op, f"left in {op.result.type.element}: {decision.reason}")
        else:
            tally = self._rewrite(op, after, rewriter)
            self.remarks.emit(op, f"now joins in {op.result.type.element}: {decision.reason}; {tally}")

    def _rewrite(self, concat: ConcatOp, after: CastOp, rewriter: PatternRewriter) -> str:
        to = after.result.type.element
        converted: dict[SSAValue, SSAValue] = {}
        types: dict[Attribute, Attribute] = {}
        cancelled: list[CastOp] = []
        for value in dict.fromkeys(concat.inputs):
            if (before := reverse_cast(value, after)) and (self.allow_lossy or cancels(before, after)):
                converted[value] = before.input
                cancelled.append(before)
                continue
            if (result_type := types.get(value.type)) is None:
                result_type = types[value.type] = tensor_type(value).with_(element=to)
            new = CastOp.create(
                operands=[value],
                result_types=[result_type],
                properties=after.properties,
                attributes=after.attributes,
                location=after.location,
            )
            converted[value] = rewriter.insert(new).results[0]
        concat.operands = [converted[value] for value in concat.inputs]
        self.substitution.replace(
            after.result, rewriter.replace_value_with_new_type(concat.result, after.result.type)
        )
        self.moved.append(after)
        lossy = sum(not cancels(before, after) for before in cancelled)
        for before in cancelled:
            if not before.result.uses and not dont_touch(before):
                rewriter.erase(before)
        tally = f"casts: {len(converted) - len(cancelled)} new, {len(cancelled)} cancelled"
        return f"{tally}, {lossy} of them changing values (allow-lossy)" if lossy else tally


@dataclass(frozen=True)
class OptimizeCastsPass(ModulePass):
    """Makes a concat that is then cast join its inputs in the cast's type.

    A *candidate* is a concat in `ub`, of type S, whose only use is a cast to D. The two must share a `subgraph`,
    neither may be `dont_touch`, and the concat may not be `no_reuse_inputs`. Each gets one turn, in program
    order.

    | | `transpose` | `gather` |
    |---|---|---|
    | D has fewer bytes than S | Rewrite. | Rewrite, unless alignment may be lost and the concat cannot gather. |
    | Otherwise | Leave. | Rewrite if every input is a reverse cast that cancels, and no load upstream is gapped. |

    - A *reverse cast* is an input that is a cast from D to S. It *cancels* if going from D to S and back, with
      each cast's own `round` and `saturate`, returns every value. `f16` through `f32` does. `f32` through `f16`
      does not, nor `f16` through `i32`, nor a pair that clamps infinity. This is found by casting every value of
      a type of 16 bits or fewer, and for wider types the values at the ends of each type's range and precision.
    - *Alignment may be lost* if some input's row is not provably unaligned to 4 bytes in S, and not provably
      aligned in D.
    - The concat *can gather* if rules 1 and 4 of `ascend-unify-concat-inputs` do not apply in S, and either all
      inputs are loads or at most 3 positions need a copy.
    - *Upstream* are the ops that the inputs depend on, as far back as loads. A load is *gapped* if it has more
      than one discontinuity: going from its last axis down to axis 1, an axis whose stride is not provably the
      expected one. That is 1 at first, and then the stride times the extent of the axis just visited. Axes of
      extent 1 or stride 0 are skipped.

    The rewrite makes the concat produce D and removes the cast after it. A reverse cast that cancels gives way to
    its source, and is deleted unless it has another reader or is `dont_touch`. Every other distinct input gets
    one copy of the removed cast.
    """

    name = "ascend-optimize-casts"

    algorithm: str | None = None
    """How the chip joins short rows, `transpose` or `gather`. By default the chip's own way."""
    allow_lossy: bool = False
    """Cancels every reverse cast as CANN does, even where that changes results."""
    remarks: bool = False
    soc: str | None = None

    @placing_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        soc = target(op, self.soc)
        algorithm = soc.concat_algorithm if self.algorithm is None else self.algorithm
        if algorithm not in ALGORITHMS:
            raise CompileError(
                f"error: algorithm must be {' or '.join(ALGORITHMS)}, not '{algorithm}'"
                + suggest(algorithm, ALGORITHMS)
            )
        pattern = CastBeforeConcat(algorithm, self.allow_lossy, Remarks(self.name, self.remarks))
        PatternRewriteWalker(pattern, apply_recursively=False).rewrite_module(op)
        for moved in pattern.moved:
            Rewriter.erase_op(moved)
