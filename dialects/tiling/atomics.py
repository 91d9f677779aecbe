"""Atomic stores: copies to `gm` that combine their data with what is there."""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence

from xdsl.ir import Attribute, ParametrizedAttribute
from xdsl.irdl import irdl_attr_definition, opt_prop_def
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ...hardware.soc import Soc
from ...hardware.units import Memory
from ..arithmetic import Function
from ..elements import Element
from .attributes import FunctionAttr
from .instruction import Instruction
from .syntax import parse_element, parse_word


@irdl_attr_definition
class AtomicAttr(ParametrizedAttribute):
    """How a store combines with what is in `gm`, and as which type: `#tiling.atomic<add f32>`."""

    name = "tiling.atomic"

    function: FunctionAttr
    element_type: Attribute

    @staticmethod
    def of(function: Function, element: Element) -> AtomicAttr:
        return AtomicAttr(FunctionAttr(function), element.ir_type)

    @staticmethod
    def parse_words(parser: AttrParser) -> AtomicAttr:
        start = parser.pos
        function, element = parse_word(parser, Function), parse_element(parser)
        try:
            return AtomicAttr.of(function, element)
        except VerifyException as problem:
            parser.raise_error(str(problem), start)

    @property
    def element(self) -> Element:
        element = Element.from_type(self.element_type)
        assert element is not None
        return element

    @property
    def words(self) -> str:
        return f"{self.function.data} {self.element}"

    def verify(self) -> None:
        if self.function.data not in (Function.ADD, Function.MAX, Function.MIN):
            raise VerifyException(f"an atomic store does add, max or min, not {self.function.data}")
        if Element.from_type(self.element_type) is None:
            raise VerifyException(f"{self.element_type} is not an element type")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            return cls.parse_words(parser).parameters

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{self.words}>")


class MayStoreAtomically(Instruction, ABC):
    """An instruction whose first words may be `atomic add f32`.

    On the chip this is a mode of the core, set before the copy and cleared after it. A subclass lists
    `atomic_mode` in `WORDS`, and calls these methods from its own parser, printer, verifier and `unsupported`.
    """

    atomic_mode = opt_prop_def(AtomicAttr)

    @property
    def atomic(self) -> AtomicAttr | None:
        return self.atomic_mode

    def reads(self, position: int) -> bool:
        return self.atomic is not None or super().reads(position)

    @staticmethod
    def parse_atomic(parser: AttrParser) -> dict[str, Attribute]:
        return (
            {"atomic_mode": AtomicAttr.parse_words(parser)} if parser.parse_optional_keyword("atomic") else {}
        )

    def spell_atomic(self) -> str:
        return f"atomic {self.atomic.words}" if self.atomic else ""

    def verify_atomic(self) -> None:
        if self.atomic and self.memories[-1] is not Memory.GM:
            raise VerifyException(
                f"only a store to gm can be atomic, and this one goes to {self.memories[-1]}"
            )

    def missing_atomic(self, soc: Soc) -> str | None:
        if self.atomic is None:
            return None
        function, source = self.atomic.function.data, self.memories[0]
        row = "atomic_add" if function is Function.ADD else "atomic_max"
        if problem := soc.missing_instruction(row, self.atomic.element, f"atomic {function}"):
            return problem
        return None if source in soc.atomic_sources else f"{soc.name} has no atomic store from {source}"
