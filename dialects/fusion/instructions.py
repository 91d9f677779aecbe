"""The ops that stand for instructions with no counterpart in the `ascend` dialect. Legalisation writes these."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_prop_def, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ..arithmetic import Predicate
from ..casts import Rounding, rounding_of, saturating_cast
from ..elements import Array, Element
from ..tensor import TensorType, tensor_type
from ..tiling import PredicateAttr
from ..tiling.syntax import parse_word
from .memory import parse_result_type, parse_values, print_values
from .values import ValueOp


@irdl_op_definition
class CompareOp(ValueOp):
    """A bit mask. It has one bit for each element, so only `fusion.select` can read it.

    ```mlir
    %mask = fusion.compare lt %a, %b : !ascend.tensor<[4096], i1, ub>
    ```
    """

    name = "fusion.compare"

    lhs = operand_def(TensorType)
    rhs = operand_def(TensorType)
    predicate = prop_def(PredicateAttr)

    @classmethod
    def of(cls, predicate: Predicate, lhs: SSAValue, rhs: SSAValue) -> CompareOp:
        mask = tensor_type(lhs).with_(element=Element.I1)
        return cls.create(
            operands=[lhs, rhs], properties={"predicate": PredicateAttr(predicate)}, result_types=[mask]
        )

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [self.predicate.data.holds(*operands)]

    def verify_(self) -> None:
        source = tensor_type(self.lhs)
        if self.rhs.type != source or self.result.type != source.with_(element=Element.I1):
            raise VerifyException("fusion.compare takes two tensors of one type, and gives their shape in i1")
        if not all(isinstance(use.operation, SelectOp) and use.index == 0 for use in self.result.uses):
            raise VerifyException("a bit mask can only be the first operand of a fusion.select")

    @classmethod
    def parse(cls, parser: Parser) -> CompareOp:
        return cls.parse_from_operands(parser, {"predicate": PredicateAttr(parse_word(parser, Predicate))})

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.predicate.data}")
        super().print(printer)


@irdl_op_definition
class SelectOp(ValueOp):
    """The first source where the bit mask of a `fusion.compare` is set, and the second elsewhere.

    ```mlir
    %c = fusion.select %mask, %a, %b : !ascend.tensor<[4096], f32, ub>
    ```
    """

    name = "fusion.select"

    mask = operand_def(TensorType)
    if_set = operand_def(TensorType)
    if_clear = operand_def(TensorType)

    @classmethod
    def of(cls, mask: SSAValue, if_set: SSAValue, if_clear: SSAValue) -> SelectOp:
        return cls.create(operands=[mask, if_set, if_clear], result_types=[if_set.type])

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        mask, if_set, if_clear = operands
        return [np.where(mask, if_set, if_clear)]

    def verify_(self) -> None:
        tensor = self.result.type
        if not isinstance(self.mask.owner, CompareOp):
            raise VerifyException("the mask of a fusion.select is the result of a fusion.compare")
        if self.operand_types != (tensor.with_(element=Element.I1), tensor, tensor):
            raise VerifyException(
                "fusion.select takes a mask of its result's shape, and two of its result's type"
            )


@irdl_op_definition
class NarrowOp(ValueOp):
    """A cast to an integer as every chip has it: clamped to the range, where `ascend.cast` may wrap.

    ```mlir
    %b = fusion.narrow %a : !ascend.tensor<[4096], i16, ub>
    ```

    For an unsigned result, the chips take no negative number. A float is rounded as in `ascend.cast`.
    """

    name = "fusion.narrow"

    input = operand_def(TensorType)
    round = opt_prop_def(StringAttr)

    @classmethod
    def of(cls, input: SSAValue, to: Element, rounding: Rounding | None = None) -> NarrowOp:
        properties = {"round": StringAttr(str(rounding))} if rounding else {}
        return cls.create(
            operands=[input], properties=properties, result_types=[tensor_type(input).with_(element=to)]
        )

    @property
    def rounding(self) -> Rounding | None:
        return rounding_of(self.round)

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [saturating_cast(operands[0], self.result.type.element, self.rounding)]

    def verify_(self) -> None:
        source, to = tensor_type(self.input), self.result.type.element
        is_number = source.element.is_integer or source.element.is_float
        if not (is_number and to.is_integer) or self.result.type != source.with_(element=to):
            raise VerifyException("fusion.narrow turns integers or floats into integers of the same shape")
        rounding_of(self.round)

    @classmethod
    def parse(cls, parser: Parser) -> NarrowOp:
        operands, attributes = parse_values(parser), parser.parse_optional_attr_dict()
        properties = {"round": attributes.pop("round")} if "round" in attributes else {}
        types = [parse_result_type(parser)]
        return cls.create(operands=operands, properties=properties, attributes=attributes, result_types=types)

    def print(self, printer: Printer) -> None:
        print_values(printer, self.operands)
        printer.print_op_attributes(self.properties | self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)


@irdl_op_definition
class HalfOp(ValueOp):
    """The `low` or the `high` 32 bits of each `i64`, for a chip that computes on nothing wider.

    ```mlir
    %low = fusion.half low %a : !ascend.tensor<[4096], i32, ub>
    ```
    """

    name = "fusion.half"

    input = operand_def(TensorType)
    high = opt_prop_def(UnitAttr)

    @classmethod
    def of(cls, input: SSAValue, is_high: bool) -> HalfOp:
        types = [tensor_type(input).with_(element=Element.I32)]
        return cls.create(
            operands=[input], properties={"high": UnitAttr()} if is_high else {}, result_types=types
        )

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [np.asarray(operands[0] >> (32 if self.high else 0)).astype(np.int32)]

    def verify_(self) -> None:
        source = tensor_type(self.input)
        if source.element is not Element.I64 or self.result.type != source.with_(element=Element.I32):
            raise VerifyException("fusion.half turns a tensor of i64 into one of i32")

    @classmethod
    def parse(cls, parser: Parser) -> HalfOp:
        if (word := parser.parse_optional_keyword_in({"low", "high"})) is None:
            parser.raise_error("expected low or high")
        return cls.parse_from_operands(parser, {"high": UnitAttr()} if word == "high" else {})

    def print(self, printer: Printer) -> None:
        printer.print_string(" high" if self.high else " low")
        super().print(printer)


@irdl_op_definition
class PairOp(ValueOp):
    """The `i64` with these low and high halves.

    ```mlir
    %a = fusion.pair %low, %high : !ascend.tensor<[4096], i64, ub>
    ```
    """

    name = "fusion.pair"

    low = operand_def(TensorType)
    high = operand_def(TensorType)

    @classmethod
    def of(cls, low: SSAValue, high: SSAValue) -> PairOp:
        return cls.create(operands=[low, high], result_types=[tensor_type(low).with_(element=Element.I64)])

    def evaluate(self, *operands: Array) -> Sequence[Array]:
        return [np.stack(operands, -1).view(np.int64)[..., 0]]

    def verify_(self) -> None:
        result = self.result.type
        if (
            result.element is not Element.I64
            or self.operand_types != (result.with_(element=Element.I32),) * 2
        ):
            raise VerifyException("fusion.pair turns two tensors of i32 into one of i64")


Legalised: TypeAlias = CompareOp | SelectOp | NarrowOp | HalfOp | PairOp
