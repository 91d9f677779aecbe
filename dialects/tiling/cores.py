"""The parts of a mixed kernel that only one kind of core runs.

    tiling.launch "k" mixed 1:2 cores 24 as %block {
      scf.for %i = %zero to %tiles step %one {
        tiling.on_cube { ... }
        tiling.on_vector as %sub { ... }
      }
    }

Every core runs what is outside those parts, as it does around Ascend C's `if ASCEND_IS_AIC`.
"""

from __future__ import annotations

from abc import ABC
from typing import ClassVar

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, region_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoTerminator, RecursiveMemoryEffect
from xdsl.utils.exceptions import VerifyException

from ...hardware.units import CoreKind
from .host import LaunchOp, enclosing, enclosing_launch


class CorePartOp(IRDLOperation, ABC):
    """A region that only the cores of one kind run. On a chip with one kind of core, that core runs every part."""

    KIND: ClassVar[CoreKind]

    body = region_def("single_block")

    traits = traits_def(NoTerminator(), RecursiveMemoryEffect())

    def verify_(self) -> None:
        launch = verify_in_mixed_launch(self)
        if launch.kind and not launch.kind.data.cores_of(self.KIND):
            raise VerifyException(f"a launch that is {launch.kind.data.spelling} has no {self.KIND} cores")
        if outer := enclosing_part(self):
            raise VerifyException(f"{self.name} cannot stand within {outer.name}")
        if self.body.block.arg_types != (IndexType(),) * (self.KIND is CoreKind.VECTOR):
            raise VerifyException("tiling.on_vector has one argument, an index, and tiling.on_cube has none")

    @classmethod
    def parse(cls, parser: Parser) -> CorePartOp:
        is_named = cls.KIND is CoreKind.VECTOR and parser.parse_optional_keyword("as")
        arguments = [parser.parse_argument(expect_type=False).resolve(IndexType())] if is_named else []
        attributes = parser.parse_optional_attr_dict_with_keyword()
        body = parser.parse_region(arguments or None)
        if not body.blocks:
            body.add_block(Block())
        if cls.KIND is CoreKind.VECTOR and not body.blocks[0].args:
            body.blocks[0].insert_arg(IndexType(), 0)
        return cls.create(regions=[body], attributes=attributes.data if attributes else {})

    def print(self, printer: Printer) -> None:
        for argument in self.body.block.args:
            if argument.first_use is not None:
                printer.print_string(" as ")
                printer.print_ssa_value(argument)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False, print_empty_block=False)


@irdl_op_definition
class OnCubeOp(CorePartOp):
    """The part of a mixed kernel that the cube core of each block runs.

    ```mlir
    tiling.on_cube {
      tiling.copy %x to %l1 length 512
    }
    ```
    """

    name = "tiling.on_cube"

    KIND: ClassVar = CoreKind.CUBE

    def __init__(self) -> None:
        super().__init__(regions=[Region(Block())])


@irdl_op_definition
class OnVectorOp(CorePartOp):
    """The part of a mixed kernel that each vector core runs. `as` names its number within the block, 0 or 1.

    ```mlir
    tiling.on_vector as %sub {
      tiling.copy %x[%sub * 512] to %a length 512
    }
    ```
    """

    name = "tiling.on_vector"

    KIND: ClassVar = CoreKind.VECTOR

    def __init__(self) -> None:
        super().__init__(regions=[Region(Block(arg_types=[IndexType()]))])
        self.sub_block.name_hint = "sub"

    @property
    def sub_block(self) -> SSAValue:
        return self.body.block.args[0]


def verify_in_mixed_launch(op: Operation) -> LaunchOp:
    launch = enclosing_launch(op)
    if launch is None or not launch.is_mixed:
        raise VerifyException(
            f"{op.name} needs a mixed launch, such as `mixed 1:2`, or `mixed 0:1` for vector cores alone"
        )
    return launch


def enclosing_part(op: Operation) -> CorePartOp | None:
    return next(iter(enclosing(op, CorePartOp)), None)


def kind_of_core(op: Operation) -> CoreKind | None:
    """The kind of core that runs an op. None if both kinds do, or if nothing in the kernel tells."""
    if part := enclosing_part(op):
        return part.KIND
    launch = enclosing_launch(op)
    return launch and sole_kind(launch)


def sole_kind(launch: LaunchOp) -> CoreKind | None:
    """The kind of all the cores of a launch, if it has only one. Where it states none, its first use decides."""
    if launch.kind is None:
        return next(iter(launch.kinds_used()), None)
    kinds = [kind for kind in CoreKind if launch.kind.data.cores_of(kind)]
    return kinds[0] if len(kinds) == 1 else None
