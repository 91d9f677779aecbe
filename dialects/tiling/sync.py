"""The ops that order the pipes of a core."""

from __future__ import annotations

from abc import ABC
from typing import Self

from xdsl.irdl import IRDLOperation, irdl_op_definition, opt_prop_def, prop_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasAncestor
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import Pipe
from .attributes import PipeAttr
from .effects import Synchronises
from .host import LaunchOp
from .kernel_op import KernelOp, parse_expression, print_expression
from .linear import Index
from .syntax import parse_word


class FlagOp(KernelOp, ABC):
    """An op on a flag: one bit, named by a source pipe, a destination pipe and an id, which is 0 if left out."""

    source = prop_def(PipeAttr)
    destination = prop_def(PipeAttr)

    traits = traits_def(Synchronises())

    @classmethod
    def of(cls, source: Pipe, destination: Pipe, event_id: Index = 0) -> Self:
        pipes = {"source": PipeAttr(source), "destination": PipeAttr(destination)}
        return cls.assemble([], [[event_id]], pipes)

    @property
    def event_id(self) -> Index:
        return self.field(0)[0]

    def verify_(self) -> None:
        self.verify_fields(0, [1])
        if self.source == self.destination:
            raise VerifyException(f"a flag joins two pipes; tiling.barrier {self.source.data} orders one")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parse_word(parser, Pipe)
        parser.parse_punctuation("->")
        destination = parse_word(parser, Pipe)
        event_id = parse_expression(parser) if parser.parse_optional_keyword("id") else 0
        op = cls.of(source, destination, event_id)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.source.data} -> {self.destination.data} id ")
        print_expression(printer, self.event_id)
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class SetFlagOp(FlagOp):
    """Sets a flag once the source pipe's earlier work is done.

    ```mlir
    tiling.set_flag mte2 -> v id %slot
    ```
    """

    name = "tiling.set_flag"


@irdl_op_definition
class WaitFlagOp(FlagOp):
    """Stalls the destination pipe until a flag is set, then clears it. A wait on `s` holds back all pipes.

    ```mlir
    tiling.wait_flag mte2 -> v id %slot
    ```
    """

    name = "tiling.wait_flag"


@irdl_op_definition
class BarrierOp(IRDLOperation):
    """Lets the earlier work of one pipe, or of all, finish before any later work there starts.

    ```mlir
    tiling.barrier v
    tiling.barrier all
    ```
    """

    name = "tiling.barrier"

    pipe = opt_prop_def(PipeAttr)

    traits = traits_def(HasAncestor(LaunchOp), Synchronises())

    def __init__(self, pipe: Pipe | None) -> None:
        super().__init__(properties={"pipe": None if pipe is None else PipeAttr(pipe)})

    @classmethod
    def parse(cls, parser: Parser) -> BarrierOp:
        op = cls(None if parser.parse_optional_keyword_in(("all", "ALL")) else parse_word(parser, Pipe))
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {'all' if self.pipe is None else self.pipe.data}")
        printer.print_op_attributes(self.attributes)
