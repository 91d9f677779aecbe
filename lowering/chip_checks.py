"""Refuses what a graph asks of a chip that the chip does not have."""

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ..dialects.ascend import ConvOp, MatmulOp
from ..dialects.interfaces import StridedInterface
from ..dialects.locations import error_at
from ..dialects.target import missing_product, missing_type
from ..dialects.tensor import TensorType, tensor_type
from ..hardware.errors import CompileError
from ..hardware.soc import Soc
from ..hardware.units import Memory


def check_cores(cores: int | None, soc: Soc) -> None:
    if cores is not None and not 1 <= cores <= soc.vector_cores:
        raise CompileError(f"error: {cores} cores were asked for, and {soc.name} has 1 to {soc.vector_cores}")


def check_chip(function: FuncOp, soc: Soc) -> None:
    """Checks types and paths, on ops that no result depends on too."""
    for op in (function, *function.body.walk()):
        values = function.args if op is function else op.results
        for element in dict.fromkeys(v.type.element for v in values if isinstance(v.type, TensorType)):
            if problem := missing_type(soc, element):
                raise error_at(op, problem)
        if problem := _missing_unit(op, soc):
            raise error_at(op, problem)


def _missing_unit(op: Operation, soc: Soc) -> str | None:
    if isinstance(op, MatmulOp):
        return missing_product(soc, tensor_type(op.lhs).element)
    if isinstance(op, ConvOp) and not op.is_depthwise:
        return missing_product(soc, tensor_type(op.input).element)
    if isinstance(op, StridedInterface):
        path: tuple[Memory, Memory] = tensor_type(op.operands[0]).memory, tensor_type(op.results[0]).memory
        if path[0] is not path[1] and path not in soc.paths:
            return soc.missing_path(*path)
        if path[1] is Memory.L1 and not soc.cube_cores:
            return f"{soc.name} has no cube cores, so nothing reaches l1"
    return None
