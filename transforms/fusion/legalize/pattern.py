"""`fusion-legalize`: rewrites each elementwise op of a vector group into ops that are one instruction each.

On a chip with no `bf16` arithmetic:

    %y = ascend.mul %x, %half : bf16      =>      %0 = ascend.cast %x : bf16 -> f32
                                                  %1 = fusion.fill 0.5 : f32
                                                  %2 = ascend.mul %0, %1 : f32
                                                  %y = ascend.cast %2 : f32 -> bf16

The new ops give exactly the bits of the old one. An op on nothing but fills is folded.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern
from xdsl.transforms.common_subexpression_elimination import cse
from xdsl.transforms.dead_code_elimination import region_dce

from ....dialects import fusion
from ....dialects.arithmetic import Function
from ....dialects.ascend import BitcastOp, CastOp
from ....dialects.casts import Rounding
from ....dialects.elements import Element
from ....dialects.interfaces import ElementwiseInterface
from ....dialects.literals import encode
from ....dialects.locations import error_at, located
from ....dialects.target import target
from ....dialects.tensor import tensor_type
from ....hardware.soc import Soc
from .candidates import Call, Candidate, NotLegalizable, Origin
from .casts import cast_steps
from .functions import function_steps
from .instructions import Compute, instruction_of


@dataclass(frozen=True)
class LegalizePass(ModulePass):
    """Rewrites the elementwise ops of vector groups into ops that are each one instruction of the chip."""

    name = "fusion-legalize"

    soc: str | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        soc = target(op, self.soc)
        for launch in fusion.launches(op):
            for group in launch.groups:
                legalize(group, soc)


def legalize(group: fusion.GroupOp, soc: Soc) -> bool:
    """Whether it changed the group. If so, equal new ops are merged and the fills that were folded are removed."""
    if group.unit is not fusion.Unit.VECTOR:
        return False
    pattern = LegalizeElementwise(soc)
    if changed := PatternRewriteWalker(pattern, apply_recursively=False).rewrite_region(group.body):
        cse(group)
        region_dce(group.body)
    for op in pattern.illegal:
        cause = f"{soc.name} has no vector instructions that give exactly this {op.name}"
        raise error_at(op, f"{cause}; put it in a group on aicpu")
    return changed


def is_legalizable(op: ElementwiseInterface, soc: Soc) -> bool:
    """Whether the vector unit can give exactly the bits of `op`. If not, it needs the AI CPU."""
    return _cheapest(op, soc, range(len(op.operands))) is not None


@dataclass
class LegalizeElementwise(RewritePattern):
    soc: Soc
    illegal: list[Operation] = field(default_factory=list[Operation])

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if not isinstance(op, ElementwiseInterface) or isinstance(op, BitcastOp):
            return
        producers = [fusion.without_bitcasts(value).owner for value in op.operands]
        origins = [fill.bits if isinstance(fill, fusion.FillOp) else at for at, fill in enumerate(producers)]
        instruction = instruction_of(op)
        if instruction and instruction.is_native(self.soc) and any(isinstance(each, int) for each in origins):
            return
        if (candidate := _cheapest(op, self.soc, origins)) is None:
            return self.illegal.append(op)
        writer = _CandidateWriter(op)
        result = writer.value(candidate.origin, candidate.element)
        rewriter.replace(op, writer.ops, [result])


def _cheapest(op: ElementwiseInterface, soc: Soc, origins: Sequence[Origin]) -> Candidate | None:
    elements = (tensor_type(value).element for value in op.operands)
    operands = [Candidate(soc, origin, element) for origin, element in zip(origins, elements, strict=True)]
    try:
        return op.emit_vector(_CandidateBuilder(soc), *operands)
    except NotLegalizable:
        return None


@dataclass(frozen=True)
class _CandidateBuilder:
    """A `VectorBuilder` that answers each request with the cheapest instructions that one chip has for it."""

    soc: Soc

    def apply(self, function: Function, *operands: Candidate) -> Candidate:
        return function_steps(function, *operands)

    def cast(
        self, value: Candidate, to: Element, rounding: Rounding | None = None, saturate: bool = False
    ) -> Candidate:
        return cast_steps(value, to, rounding, saturate)

    def bitcast(self, value: Candidate, to: Element) -> Candidate:
        return value.view(to)

    def constant(self, number: float, element: Element) -> Candidate:
        return Candidate(self.soc, encode(number, element), element)


class _CandidateWriter:
    """Lists the ops of the chosen candidate, which are to replace `original`."""

    def __init__(self, original: Operation) -> None:
        self.ops: list[Operation] = []
        self._original, self._extents = original, tensor_type(original.results[0]).static_shape
        self._values: dict[tuple[Origin, Element], SSAValue] = {}

    def value(self, origin: Origin, element: Element) -> SSAValue:
        if (origin, element) not in self._values:
            self._values[origin, element] = self._new_value(origin, element)
        return self._values[origin, element]

    def _new_value(self, origin: Origin, element: Element) -> SSAValue:
        tensor = fusion.in_ub(self._extents, element)
        if isinstance(origin, bytes):
            return self._add(fusion.FillOp.of(origin, tensor))
        if isinstance(origin, int):
            value = self._original.operands[origin]
        elif element is origin.instruction.result:
            value = self._add(self._op_for(origin))
        else:
            value = self.value(origin, origin.instruction.result)
        return value if value.type == tensor else self._add(BitcastOp(value, element))

    def _op_for(self, call: Call) -> Operation:
        instruction = call.instruction
        operands = [self.value(origin, instruction.element) for origin in call.operands]
        if isinstance(instruction, Compute):
            return fusion.function_op(instruction.function, operands)
        return CastOp(operands[0], instruction.result, instruction.rounding)

    def _add(self, op: Operation) -> SSAValue:
        self.ops.append(located(op, self._original))
        return op.results[0]
