"""The ops that order the pipes of a core, and the cores of a launch."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterator
from enum import IntEnum
from typing import Self

from xdsl.dialects.builtin import I64, IntegerAttr, UnitAttr, i64
from xdsl.irdl import IRDLOperation, irdl_op_definition, opt_prop_def, prop_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasAncestor
from xdsl.utils.exceptions import VerifyException

from ...hardware.soc import Soc
from ...hardware.units import CoreKind, Pipe
from ..warnings import HasChipWarnings
from .attributes import PipeAttr
from .cores import kind_of_core, verify_in_mixed_launch
from .effects import Synchronises
from .host import LaunchOp
from .kernel_op import KernelOp, parse_expression, print_expression
from .linear import Index
from .syntax import parse_amount, parse_word


class FlagOp(KernelOp, HasChipWarnings, ABC):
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

    def warnings(self, soc: Soc) -> Iterator[str]:
        pipes = source, destination = self.source.data, self.destination.data
        if soc.has_flag(*pipes, CoreKind.CUBE) or soc.has_flag(*pipes, kind_of_core(self)):
            return
        if soc.cores.are_split and {*map(CoreKind.owning, pipes)} == {*CoreKind}:
            way = "they are in different cores, so use a mixed launch and tiling.set_cross_flag"
        else:
            way = "use tiling.barrier all, or two flags by way of another pipe"
        where = "a cube core of " if soc.has_flag(*pipes, None) else ""
        yield f"{where}{soc.name} has no flag from {source.name} to {destination.name}; {way}"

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

    No flag joins V with FIX, or S with any other pipe of a cube core. Such a flag runs with a warning that names
    the native way, as does `tiling.barrier s`.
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
class BarrierOp(IRDLOperation, HasChipWarnings):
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

    def warnings(self, soc: Soc) -> Iterator[str]:
        if self.pipe is not None and self.pipe.data is Pipe.S:
            yield f"{soc.name} has no barrier on S, which orders itself; leave it out, or use tiling.barrier all"

    @classmethod
    def parse(cls, parser: Parser) -> BarrierOp:
        op = cls(None if parser.parse_optional_keyword_in(("all", "ALL")) else parse_word(parser, Pipe))
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {'all' if self.pipe is None else self.pipe.data}")
        printer.print_op_attributes(self.attributes)


class CrossMode(IntEnum):
    """Who must set a cross-core flag, and whose counters then go up by 1. The numbers are Ascend C's."""

    ALL = 0
    """All cores of the setter's kind, for each of them."""
    SIBLINGS = 1
    """The vector cores of a block, for each of them."""
    BLOCK = 2
    """The cube core for its vector cores, or all of those for the cube core."""
    PAIR = 4
    """The cube core for one vector core, or the reverse. The cube core adds 16 to the id for the second."""


class CrossFlagOp(KernelOp, ABC):
    """An op on a cross-core flag, which is a counter in the core that waits. The id is 0 if left out."""

    pipe = prop_def(PipeAttr)
    mode = prop_def(IntegerAttr[I64])

    traits = traits_def(Synchronises())

    @classmethod
    def of(cls, pipe: Pipe, mode: int, flag_id: Index = 0) -> Self:
        return cls.assemble([], [[flag_id]], {"pipe": PipeAttr(pipe), "mode": IntegerAttr(int(mode), i64)})

    @property
    def flag_id(self) -> Index:
        return self.field(0)[0]

    @property
    def cross_mode(self) -> CrossMode:
        return CrossMode(self.mode.value.data)

    def verify_(self) -> None:
        self.verify_fields(0, [1])
        verify_in_mixed_launch(self)
        if self.mode.value.data not in list(CrossMode):
            raise VerifyException(f"a cross-core flag has mode 0, 1, 2 or 4, not {self.mode.value.data}")
        if isinstance(self, SetCrossFlagOp) and self.pipe.data is Pipe.S:
            raise VerifyException("a cross-core flag is set by a pipe other than s")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        pipe = parse_word(parser, Pipe)
        parser.parse_keyword("mode")
        mode = parse_amount(parser)
        op = cls.of(pipe, mode, parse_expression(parser) if parser.parse_optional_keyword("id") else 0)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.pipe.data} mode {self.mode.value.data} id ")
        print_expression(printer, self.flag_id)
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class SetCrossFlagOp(CrossFlagOp):
    """Signals other cores once this pipe's earlier work is done (`CrossCoreSetFlag`).

    ```mlir
    tiling.set_cross_flag fix mode 2 id 0
    ```

    | Mode | Once all of these have set it | The counter goes up on |
    |---|---|---|
    | 0 | All cube cores, or all vector cores | Each of them |
    | 1 | A block's vector cores | Each of them |
    | 2 | A block's cube core; or its vector cores | Its vector cores; or its cube core |
    | 4 | The cube core, or one vector core | The other. The cube core adds 16 to the id for the second vector core. |

    The flag is a counter, with an id from 0 to 15, in the core that waits. Only the 950 has mode 4. Unordered
    sets or waits of one id on different pipes may pass in either order.
    """

    name = "tiling.set_cross_flag"


@irdl_op_definition
class WaitCrossFlagOp(CrossFlagOp):
    """Stalls a pipe until this core's counter is positive, then subtracts 1 (`CrossCoreWaitFlag`).

    ```mlir
    tiling.wait_cross_flag mte2 mode 2 id 0
    ```

    Before the 950 it stalls `s`, and so all further issue, whichever pipe it names. Mode 4 has counters of its
    own, and the other modes share theirs.
    """

    name = "tiling.wait_cross_flag"


@irdl_op_definition
class SyncAllOp(IRDLOperation):
    """A barrier on all pipes of all cores of a mixed launch, or with `vector`, of its vector cores (`SyncAll`).

    ```mlir
    tiling.sync_all
    tiling.sync_all vector
    ```

    It is made of the cross-core flags with ids 11 to 14.

    The 310B has neither form.
    """

    name = "tiling.sync_all"

    vector_only = opt_prop_def(UnitAttr)

    traits = traits_def(Synchronises())
    assembly_format = "(`vector` $vector_only^)? attr-dict"

    def __init__(self, vector_only: bool = False) -> None:
        super().__init__(properties={"vector_only": UnitAttr() if vector_only else None})

    def verify_(self) -> None:
        verify_in_mixed_launch(self)
