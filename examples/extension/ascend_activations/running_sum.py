"""`act.running_sum`: an op that is neither elementwise nor decomposable, so it writes its own kernel."""

from typing import ClassVar

import numpy as np
from xdsl.irdl import VarConstraint, base, irdl_op_definition, operand_def, result_def, traits_def
from xdsl.utils.exceptions import VerifyException
from xdsl_ascend.dialects import ascend, tiling
from xdsl_ascend.dialects.arithmetic import Function
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.interfaces import Approximate, KernelInterface
from xdsl_ascend.hardware.units import BLOCK, Memory

STRIP = 1024
"""The bytes of each row that a core sums at a time."""


@irdl_op_definition
class RunningSumOp(ascend.AscendOp, KernelInterface):
    """Each row of a matrix plus all the rows above it."""

    name = "act.running_sum"

    T: ClassVar = VarConstraint("T", base(ascend.TensorType))
    input = operand_def(T)
    result = result_def(T)

    # The kernel rounds to f32 after every row, and `evaluate` only once.
    traits = traits_def(Approximate(sum_length=lambda op: op.result.type.shape[0]))

    assembly_format = "$input attr-dict `:` type($result)"

    def verify_types(self):
        matrix = self.result.type
        if matrix.rank != 2 or matrix.element is not Element.F32:
            raise VerifyException(f"{self.name} needs a matrix of f32")
        if isinstance(matrix.shape[1], int) and self.row_bytes % BLOCK:
            raise VerifyException(f"{self.name} needs rows that are whole blocks of {BLOCK} bytes")

    @property
    def row_bytes(self):
        return self.result.type.shape[1] * 4

    @property
    def strips(self):
        return -(-self.row_bytes // STRIP)

    def evaluate(self, x):
        with np.errstate(all="ignore"):
            return [x.cumsum(axis=0, dtype=np.float64).astype(np.float32)]

    def choose_cores(self, soc, most):
        return min(most, self.strips)

    def emit_kernel(self, builder, inputs, outputs):
        (x,), (y,), rows = inputs, outputs, self.result.type.shape[0]
        loaded, total = (
            builder.alloc(Memory.UB, STRIP, "row", copies=2),
            builder.alloc(Memory.UB, STRIP, "total"),
        )
        first, last = (
            builder.quotient(core * self.strips, builder.cores) for core in (builder.core, builder.core + 1)
        )
        with builder.loop(first, last, "strip") as strip:
            start = strip * STRIP
            length = builder.minimum(self.row_bytes - start, STRIP)
            builder.instruction(tiling.CopyOp, [(x, start), (total, 0)], length=length)
            builder.instruction(tiling.CopyOp, [(total, 0), (y, start)], length=length)
            with builder.loop(1, rows, "row") as row:
                at, slot = start + row * self.row_bytes, builder.slot(loaded, row)
                builder.instruction(tiling.CopyOp, [(x, at), (slot, 0)], length=length)
                builder.vector(
                    Function.ADD, Element.F32, [(total, 0), (slot, 0), (total, 0)], count=STRIP // 4
                )
                builder.instruction(tiling.CopyOp, [(total, 0), (y, at)], length=length)
