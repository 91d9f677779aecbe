"""xDSL's verifier, made to name places and to check that each value precedes its uses."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp
from xdsl.ir import Block, Operation, OpResult, SSAValue

from ..dialects.locations import error_at, place, printable
from ..hardware.errors import AscendError

MAX_REGION_DEPTH = 16
_CALL_NOTE = "\nnote: a call has exactly its callee's types, with the same names for sizes"


def verify(module: ModuleOp) -> None:

    _verify_op(module, set(), 0)


def foreign_cause(error: Exception) -> str:
    """One line for an exception of xDSL's own."""
    if "sys.set_int_max_str_digits" in str(error):
        return "a number has thousands of digits"
    return printable(" ".join(str(error).split())[:1000]) or "this is not valid IR"


def _verify_op(op: Operation, defined: set[SSAValue], depth: int) -> None:
    for operand in op.operands:
        if operand not in defined:
            name = f"%{operand.name_hint}" if operand.name_hint else "a value"
            origin = f" at {place(operand.op)}" if isinstance(operand, OpResult) else ""
            raise error_at(op, f"{op.name} uses {name} before its definition{origin}, or outside its region")
    if op.regions and depth >= MAX_REGION_DEPTH:
        raise error_at(op, f"regions are nested more than {MAX_REGION_DEPTH} deep")
    for block in (block for region in op.regions for block in region.blocks):
        _verify_block(block, defined, depth + 1)
    try:
        op.verify_()
        if op.regions or op.next_op is None:
            op.verify(verify_nested_ops=False)
    except (AscendError, MemoryError):
        raise
    except Exception as error:
        # Verifiers of xDSL's own dialects raise plain exceptions too.
        note = _CALL_NOTE if isinstance(op, CallOp) and "type mismatch" in str(error) else ""
        raise error_at(op, foreign_cause(error) + note) from None


def _verify_block(block: Block, defined: set[SSAValue], depth: int) -> None:
    local: list[SSAValue] = list(block.args)
    defined.update(local)
    for op in block.ops:
        _verify_op(op, defined, depth)
        defined.update(op.results)
        local += op.results
    defined.difference_update(local)
