"""An instruction that no real chip has, defined outside the package. It reverses elements."""

import numpy as np
from xdsl.irdl import irdl_op_definition
from xdsl_ascend.dialects import tiling
from xdsl_ascend.hardware.costs import vector_cost
from xdsl_ascend.hardware.units import Memory
from xdsl_ascend.interpreter.device.semantics import ArraySemantics, implements


@irdl_op_definition
class ReverseOp(tiling.VectorUnitOp):
    """`demo.reverse f32 %a to %b count 64`"""

    name = "demo.reverse"

    source = tiling.place_def(0)
    count = tiling.clause_def()

    def footprints(self, values):
        return [tiling.Box(values["count"][0] * self.element.size)] * 2

    def limits(self, soc, values):
        yield tiling.Limit("the count", values["count"][0], most=4096)

    def cost(self, soc, values, gm_alignment, cores):
        return vector_cost(soc, "gather", self.element.bits, values["count"][0])

    def verify_instruction(self):
        self.require_buffers(Memory.UB, Memory.UB)


@implements(ReverseOp)
class ReverseSemantics(ArraySemantics):
    """The built-in instructions subclass `Semantics` instead, which binds to the buffers once and is faster."""

    # Undefined bytes move as the data does. Without this, one undefined byte among those read makes all that are
    # written undefined, unless the class overrides `bind_marks`.
    ONLY_MOVES = True

    def execute(self, operands):
        source, destination = (data.view(self.op.element.dtype) for data in operands)
        destination[:] = np.flip(source)
