"""`fusion-legalize`: rewrites each elementwise op of a vector group into ops that are one instruction each.

On a chip with no `bf16` arithmetic:

    %y = ascend.mul %x, %half : bf16      =>      %0 = ascend.cast %x : bf16 -> f32
                                                  %1 = fusion.fill 0.5 : f32
                                                  %2 = ascend.mul %0, %1 : f32
                                                  %y = ascend.cast %2 : f32 -> bf16

The new ops give exactly the bits of the old one. An op on nothing but fills is folded. A comparison becomes a
bit mask and a select between 1 and 0; a later select on those numbers reads the mask, which may leave them dead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern
from xdsl.transforms.common_subexpression_elimination import cse
from xdsl.transforms.dead_code_elimination import region_dce

from ....dialects import fusion
from ....dialects.arithmetic import Function
from ....dialects.ascend import BitcastOp, CastOp, ConstantOp, LoadOp
from ....dialects.casts import Rounding, cast
from ....dialects.elements import Array, Element
from ....dialects.interfaces import ElementwiseInterface, TensorOpInterface
from ....dialects.literals import encode
from ....dialects.locations import error_at, located, placing_errors
from ....dialects.target import target
from ....dialects.tensor import tensor_type
from ....hardware.costs import load_cost, store_cost
from ....hardware.soc import Soc
from .candidates import TYPICAL_TILE, Candidate, Condition, InstructionCall, NotLegalizable, Origin
from .casts import cast_steps
from .conditions import with_truth
from .functions import function_steps
from .instructions import Compare, Compute, Convert, Half, Pair, Select, VectorInstruction, instruction_of


@dataclass(frozen=True)
class LegalizePass(ModulePass):
    """Rewrites the elementwise ops of vector groups into ops that are each one instruction of the chip.

    The steps give exactly the bits of the reference interpreter, in the least modelled time:

    - A narrow float that the chip cannot compute on is widened to `f32`, and the result rounded back. An integer
      is widened, and the result wrapped. Logic works on the same bytes as `i16`.
    - `neg` is a product with -1 before 3510. `rsqrt`, and `div` on `f16` on 3510, are `sqrt` and `div` in `f32`,
      as the chip's own calls are estimates.
    - `sin`, `cos`, `tanh`, `sigmoid`, `erf` and `xor` are library routines, with scratch for one pass.
    - Integers of up to 16 bits are divided as floats, which is exact there. Before 3510, `i32` and `i64` take two
      or four `f32` estimates, each of what the last left over, and a correction. A select gives 0 for a divisor
      of 0.
    - Before 3510, `i64` is computed on its two `i32` halves, with carries.
    - A comparison writes a bit mask, on the 910A 64 elements at a time.
    - A cast that the chip lacks is exact steps, then one that rounds: `f16` to `bf16` goes through `f32` on 2201.
    - A narrowing between integers switches saturation off, or on a chip with no switch masks or sign-extends
      first.
    - A float takes `max` with 0 on its way to an unsigned integer, as a negative input is invalid. On its way to
      an 8-bit integer it is rounded to odd into `f16`, so that rounding twice does no harm.
    - `round = "odd"` takes the odd one of `floor` and `ceil`. For another mode that the chip lacks, the number is
      divided by the spacing of the result's values, rounded to an integer, and multiplied back.
    - `saturate` is `max` and `min` before the cast, as the chip's own saturation turns NaN into 0.

    Every cast between types of 32 bits or fewer thus runs on the vector unit of every chip, in every mode. These
    have no such steps, and are AI CPU tasks:

    - arithmetic on `f64` and `complex<f32>`, `div` on `i64` on 1001 and 2002, and before 3510 shifts by a tensor;
    - `sin`, `cos`, `tanh` and `erf` on 1001 and 3002;
    - casts to or from `complex<f32>`, and those to or from `f64` that the native casts of 3510 do not cover;
    - casts between `i64` and floats on 1001 and 2002, and `ui64` to a float.
    """

    name = "fusion-legalize"

    soc: str | None = None

    @placing_errors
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


class LegalizedWork(NamedTuple):
    depth: int = 1
    """The longest chain among an op's instructions."""
    is_slow: bool = False
    """Whether they take longer than to store the result and load it again, as a cosine's do."""


def legalized_work(op: ElementwiseInterface, soc: Soc) -> LegalizedWork | None:
    """What the instructions that give exactly the bits of `op` come to. None if it needs the AI CPU."""

    @cache
    def depth(origin: Origin) -> int:
        return 1 + max(map(depth, origin.operands)) if isinstance(origin, InstructionCall) else 0

    operands = [Candidate(soc, at, tensor_type(value).element) for at, value in enumerate(op.operands)]
    if isinstance(op, fusion.VectorOp):  # most chips shift only by a literal
        last = op.operands[-1].owner
        last = last.input.owner if isinstance(last, LoadOp) else last
        if isinstance(last, ConstantOp) and last.is_splat:
            operands[-1] = Candidate(soc, last.values.tobytes(), operands[-1].element)
    if (candidate := _cheapest(op, soc, operands)) is None:
        return None
    size = TYPICAL_TILE * candidate.element.size
    round_trip = store_cost(soc, 1, size, size, cores=1).busy_ns + load_cost(soc, 1, size, size).busy_ns
    return LegalizedWork(depth(candidate.origin), candidate.time_ns() > round_trip)


@dataclass
class LegalizeElementwise(RewritePattern):
    soc: Soc
    illegal: list[Operation] = field(default_factory=list[Operation])

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        is_instruction = isinstance(op, fusion.CompareOp | fusion.SelectOp | fusion.NarrowOp)
        if not (is_instruction or isinstance(op, ElementwiseInterface)) or isinstance(op, BitcastOp):
            return
        are_fills = [isinstance(fusion.without_bitcasts(value).owner, fusion.FillOp) for value in op.operands]
        if _is_native(op, self.soc, are_fills) and (is_instruction or not all(are_fills)):
            return
        if not isinstance(op, ElementwiseInterface):
            return self.illegal.append(op)
        values = list(op.operands)
        operands = [_operand(self.soc, position, values) for position in range(len(op.operands))]
        if (candidate := _cheapest(op, self.soc, operands)) is None:
            return self.illegal.append(op)
        writer = _CandidateWriter(op, values)
        result = writer.value(candidate.origin, candidate.element)
        rewriter.replace(op, writer.ops, [result])


def _is_native(op: Operation, soc: Soc, are_fills: Sequence[bool]) -> bool:
    if (instruction := instruction_of(op)) is None:
        return False
    if _divides_integers(instruction) and not isinstance(op, fusion.VectorOp):
        return False
    return instruction.is_native(soc, ends_in_literal=are_fills[-1])


def _divides_integers(instruction: VectorInstruction) -> bool:
    """The bare instruction is a `fusion.vector`. An `ascend.div` also needs a select, to give 0 for a divisor of 0."""
    return instruction == Compute(Function.DIV, instruction.element) and instruction.element.is_integer


def _operand(soc: Soc, position: int, values: list[SSAValue]) -> Candidate:
    """If it is 1 where a bit mask is set and 0 elsewhere, or the other way round, the mask is added to `values`."""
    value = values[position]
    element = tensor_type(value).element
    if isinstance(fill := fusion.without_bitcasts(value).owner, fusion.FillOp):
        return Candidate(soc, fill.bits, element)
    candidate = Candidate(soc, position, element)
    if isinstance(pair := fusion.without_bitcasts(value).owner, fusion.PairOp):
        values += pair.operands
        low, high = (_operand(soc, half, values) for half in (len(values) - 2, len(values) - 1))
        return low.paired(high, element)
    if (found := _two_numbers(value)) is None:
        return candidate
    mask, numbers = found
    for is_inverted, expected in ((False, [1, 0]), (True, [0, 1])):
        if numbers.tobytes() == cast(np.array(expected), element).tobytes():
            values.append(mask)
            return with_truth(candidate, Condition(soc, len(values) - 1, is_inverted))
    return candidate


def _two_numbers(value: SSAValue) -> tuple[SSAValue, Array] | None:
    """For casts of a select between fills: its mask, and the value where that is set and where it is clear."""
    casts: list[TensorOpInterface] = []
    while isinstance(owner := value.owner, BitcastOp | CastOp | fusion.NarrowOp):
        casts.append(owner)
        value = owner.operands[0]
    if not isinstance(owner, fusion.SelectOp):
        return None
    sources = [fusion.without_bitcasts(source).owner for source in (owner.if_set, owner.if_clear)]
    literals = [fill.bits for fill in sources if isinstance(fill, fusion.FillOp)]
    if len(literals) < len(sources):
        return None
    numbers: Array = np.frombuffer(b"".join(literals), owner.result.type.element.dtype)
    for op in reversed(casts):
        (numbers,) = op.evaluate(numbers)
    return owner.mask, numbers


def _cheapest(op: ElementwiseInterface, soc: Soc, operands: Sequence[Candidate]) -> Candidate | None:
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

    def __init__(self, original: Operation, given: Sequence[SSAValue]) -> None:
        """`given` has the values that the candidate refers to by position."""
        self.ops: list[Operation] = []
        self._given = given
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
            value = self._given[origin]
        elif element is origin.instruction.result:
            value = self._add(self._op_for(origin))
        else:
            value = self.value(origin, origin.instruction.result)
        return value if value.type == tensor else self._add(BitcastOp(value, element))

    def _op_for(self, call: InstructionCall) -> Operation:
        instruction = call.instruction
        elements = [instruction.element] * len(call.operands)
        if isinstance(instruction, Select):
            elements[0] = Element.I1
        operands = list(map(self.value, call.operands, elements))
        match instruction:
            case Compute() if _divides_integers(instruction):
                return fusion.VectorOp.of(instruction.function, operands)
            case Compute():
                return fusion.function_op(instruction.function, operands)
            case Convert(saturate=True):
                return fusion.NarrowOp.of(operands[0], instruction.result, instruction.rounding)
            case Convert():
                return CastOp(operands[0], instruction.result, instruction.rounding)
            case Half():
                return fusion.HalfOp.of(operands[0], instruction.is_high)
            case Pair():
                return fusion.PairOp.of(*operands)
            case Compare():
                return fusion.CompareOp.of(instruction.predicate, *operands)
            case Select():
                return fusion.SelectOp.of(*operands)

    def _add(self, op: Operation) -> SSAValue:
        self.ops.append(located(op, self._original))
        return op.results[0]
