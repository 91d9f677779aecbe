"""`ascend-unify-concat-inputs`: lets a concat's inputs lie back to back, so that one gather can join them.

%a = ascend.load %x                         %a = ascend.load %x
%b = ascend.neg %a                  =>      %b = ascend.neg %a
%c = ascend.concat %a, %b dim 1             %copy = ascend.ub2ub %a
                                            %c = ascend.concat %copy, %b dim 1 {no_reuse_inputs}
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)

from ...dialects.ascend import ConcatOp, Ub2UbOp
from ...dialects.interfaces import dont_touch, in_subgraph_of
from ...dialects.locations import located
from ...dialects.sizes import Proof
from ...dialects.tensor import tensor_type
from ...hardware.units import Memory
from ..remarks import Remarks
from .concat_rules import (
    ALIGNMENT,
    Row,
    all_loads,
    positions_to_copy,
    row_too_long,
    too_many_copies,
    unequal_widths,
)


@dataclass(frozen=True)
class Skip:
    rule: int
    reason: str

    def __str__(self) -> str:
        return f"left by rule {self.rule}: {self.reason}"


@dataclass(frozen=True)
class Unify:
    row: Row
    copies: list[int]

    def __str__(self) -> str:
        positions = f"position{'s' * (len(self.copies) > 1)} {', '.join(map(str, self.copies))}"
        action = f"copied {positions}" if self.copies else "no position needs a copy"
        return f"unified by rule 7: rows of {self.row}; {action}"


def decide(concat: ConcatOp) -> Skip | Unify:
    """The first rule that applies."""
    inputs, axis = concat.inputs, concat.axis
    row = Row.of(inputs[0], axis)
    if reason := unequal_widths(concat):
        return Skip(1, reason)
    if len(inputs) == 1:
        return Skip(2, "there is one input")
    if all(extent == 1 for value in inputs for extent in tensor_type(value).extents[:axis]):
        return Skip(2, f"no extent before dim {axis} is other than 1, so each input is a single row")
    if row.aligned is Proof.YES:
        return Skip(3, f"rows of {row} are already aligned to {ALIGNMENT}")
    if reason := row_too_long(concat):
        return Skip(4, reason)
    if all_loads(concat):
        return Skip(5, f"all {len(inputs)} inputs are loads")
    if reason := too_many_copies(concat):
        return Skip(6, reason)
    return Unify(row, positions_to_copy(concat))


@dataclass
class UnifyInputs(RewritePattern):
    remarks: Remarks

    @op_type_rewrite_pattern
    def match_and_rewrite(self, concat: ConcatOp, rewriter: PatternRewriter) -> None:
        if concat.result.type.memory is not Memory.UB or dont_touch(concat):
            return
        decision = decide(concat)
        self.remarks.emit(concat, str(decision))
        if isinstance(decision, Skip):
            return
        inputs = list(concat.inputs)
        for position in decision.copies:
            copy = rewriter.insert(located(in_subgraph_of(Ub2UbOp(inputs[position]), concat), concat))
            if name := inputs[position].name_hint:
                copy.result.name_hint = f"{name}_input_{position}_ub_cpy"
            inputs[position] = copy.result
        concat.operands = inputs
        concat.no_reuse_inputs = UnitAttr()
        rewriter.notify_op_modified(concat)


@dataclass(frozen=True)
class UnifyConcatInputsPass(ModulePass):
    """Gives the inputs of a concat of short, unaligned rows private buffers of one kind.

    One gather can join inputs that are equally wide and lie back to back in UB. Loads (`ascend.load` and
    `ascend.copy_in`) land in double-buffered slots and computed tensors in plain buffers, so a mix of the two
    cannot.

    An input's *row* is the product of its extents from the concat's `dim` onward. It counts reserved extents,
    never `valid` ones; an `i1` is a byte, and a 4-bit value half of one. A position of the concat *needs a copy*
    if it holds a load, or a value that an earlier position holds. For each concat in `ub` that is not
    `dont_touch`, the first rule that applies decides:

    | Rule | Condition | Action |
    |---|---|---|
    | 1 | An input's extent on `dim` provably differs from input 0's. | None: a gather has one pitch. |
    | 2 | There is one input, or every extent before `dim` is 1. | None: there are no rows to interleave. |
    | 3 | Input 0's row is provably a multiple of 4 bytes. | None: a scatter is fast enough. |
    | 4 | Input 0's row is a constant over 128 bytes. | None: too long for a gather. |
    | 5 | Every input is a load. | None: they are of one kind already. |
    | 6 | More than 3 positions need a copy. | None: CANN's limit. |
    | 7 | Otherwise. | Set `no_reuse_inputs`, and give each position that needs a copy its own `ascend.ub2ub`. |

    The copy of `%v` for position 2 is named `%v_input_2_ub_cpy` and takes the concat's `subgraph`. Other readers
    of `%v` are left alone, and a second run changes nothing.
    """

    name = "ascend-unify-concat-inputs"

    remarks: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pattern = UnifyInputs(Remarks(self.name, self.remarks))
        PatternRewriteWalker(pattern, apply_recursively=False).rewrite_module(op)
