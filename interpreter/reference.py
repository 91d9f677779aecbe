"""The reference interpreter: what a graph means, op by op, whatever the chip."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.interpreter import Interpreter, InterpreterFunctions, PythonValues, impl, register_impls
from xdsl.ir import Operation, SSAValue

from ..dialects import fusion
from ..dialects.elements import Array
from ..dialects.interfaces import TensorOpInterface
from ..dialects.locations import error_at
from ..dialects.tensor import tensor_type
from .fused import GmBuffer, run_launch


def evaluate(module: ModuleOp, function: FuncOp, arguments: Sequence[Array]) -> list[Array]:
    """The results of a function whose sizes are bound, each in a dense array of its own."""
    *body, terminator = function.body.block.ops
    for op in body:
        if not has_meaning(op):
            raise error_at(op, f"{op.name} has no reference meaning: it does not implement TensorOpInterface")
    interpreter = Interpreter(module)
    op_types = {type(op) for op in function.body.walk() if isinstance(op, TensorOpInterface)}
    interpreter.register_implementations(tensor_functions(op_types))

    def run_op(op: Operation, operands: Sequence[Array]) -> Sequence[Array]:
        results = interpreter.run_op(op, tuple(operands))
        _check_results(op, results)
        return results

    def operands_of(op: Operation) -> list[Array]:
        held = (values[operand] for operand in op.operands)
        return [each.as_array(op) if isinstance(each, GmBuffer) else each for each in held]

    # The values are kept here, not in the interpreter's scope, so that each is freed after its last use.
    values: dict[SSAValue, Array | GmBuffer] = dict(zip(function.args, arguments, strict=True))
    readers = Counter(operand for op in function.body.walk() for operand in op.operands)
    for op in body:
        if isinstance(op, fusion.LaunchOp):
            run_launch(op, values, run_op)
        elif isinstance(op, fusion.BufferOp):
            values[op.result] = GmBuffer(op, next(iter(operands_of(op)), None))
        else:
            values.update(zip(op.results, run_op(op, operands_of(op)), strict=True))
        used = [operand for each in op.walk() for operand in each.operands]
        readers.subtract(used)
        for value in (*used, *op.results):
            if not readers[value]:
                values.pop(value, None)
    return [np.array(array, order="C") for array in operands_of(terminator)]


def has_meaning(op: Operation) -> bool:
    """Whether this interpreter can run an op that stands in a function's body."""
    return isinstance(op, TensorOpInterface | fusion.LaunchOp | fusion.BufferOp)


def tensor_functions(op_types: Iterable[type[Operation]]) -> InterpreterFunctions:
    """Implementations for xDSL's `Interpreter` of ops that have `TensorOpInterface`."""
    return _functions_class(frozenset(op_types))()


@lru_cache(maxsize=256)
def _functions_class(op_types: frozenset[type[Operation]]) -> type[InterpreterFunctions]:
    """Making one takes longer than evaluating a small graph."""
    methods = {op_type.name: impl(op_type)(_run) for op_type in op_types}
    return register_impls(type("TensorFunctions", (InterpreterFunctions,), methods))


def _run(_: InterpreterFunctions, __: Interpreter, op: Operation, operands: PythonValues) -> PythonValues:
    assert isinstance(op, TensorOpInterface)
    return tuple(np.asarray(result) for result in op.evaluate(*operands))


def _check_results(op: Operation, results: Sequence[Array]) -> None:
    for value, array in zip(op.results, results, strict=True):
        declared = tensor_type(value)
        if (array.shape, array.dtype) != (declared.static_shape, declared.element.dtype):
            raise error_at(op, f"{op.name} evaluated to {array.dtype}{list(array.shape)}, not to {declared}")
